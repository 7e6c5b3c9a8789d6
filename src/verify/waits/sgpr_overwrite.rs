//! Finds RDNA4's hazard on SGPRs. Once the VALU has read either register of an aligned pair, hardware no longer makes
//! a read of that pair wait for a write.
//!
//! ```text
//! $vgpr0 = V_ADD_U32_e32 $sgpr4, $vgpr0
//! $sgpr5 = S_MOV_B32 1
//! $sgpr6 = S_NOT_B32 $sgpr5        ; needs `s_wait_alu sa_sdst(0)` first
//! ```

use rustc_hash::FxHashSet;

use super::hazards::awaits;
use super::paths::{Direction, Paths, Point, Seen};
use super::{Cause, MissingWait};
use crate::ir::{Convention, Inst, InstRef, RegFlags, RegOperand};
use crate::target::{Dependency, File, Flags, PhysReg, op};

pub(super) fn check(paths: &Paths, found: &mut Vec<MissingWait>) {
    let (exposed, mut seen) = (Exposed::in_function(paths), Seen::default());
    for (point, inst) in paths.insts() {
        for (_, reg) in sgprs(inst, RegOperand::is_def).filter(|&(_, reg)| exposed.includes(inst, reg)) {
            let write = match inst.is(Flags::VALU) {
                false => Dependency::SaluWritesSgpr,
                true if reg == PhysReg::VCC => Dependency::ValuWritesVcc,
                true => Dependency::ValuWritesSgpr,
            };
            follow_write(paths, point, inst.id, (reg, write), &mut seen, found);
        }
    }
}

/// The SGPRs that an ALU instruction really accesses, a dword at a time, with their positions. VCC counts as one.
fn sgprs(inst: InstRef<'_>, is_wanted: fn(RegOperand) -> bool) -> impl Iterator<Item = (usize, PhysReg)> {
    let is_alu = inst.is(Flags::VALU | Flags::SALU) && !inst.is(Flags::CALL | Flags::RETURN);
    let operands = inst.regs().filter(move |&(_, operand)| is_alu && is_wanted(operand));
    operands.flat_map(move |(index, operand)| {
        let (reg, is_named) = (operand.physical_reg().unwrap_or(PhysReg::NONE), !operand.is(RegFlags::IMPLICIT));
        let vcc = (reg.overlaps(PhysReg::VCC) && (is_named || inst.is(Flags::IMPLIES_VCC))).then_some(PhysReg::VCC);
        let is_numbered = is_named && matches!(reg.place(), Some((File::SGPR, _)));
        reg.dwords().filter(move |_| is_numbered).chain(vcc).map(move |reg| (index, reg))
    })
}

fn pair_of(reg: PhysReg) -> PhysReg {
    reg.place().map_or(reg, |(file, number)| file.tuple(number & !1, 2))
}

/// The writes of a pair that the VALU may have read before.
enum Exposed {
    /// A caller may have read any pair.
    All,
    Writes(FxHashSet<(Inst, PhysReg)>),
}

impl Exposed {
    fn in_function(paths: &Paths) -> Self {
        // A run of `ds_nop` makes hardware forget the reads. On request, llc puts one before each call and return.
        let forgets = |inst: InstRef| inst.opcode() == op::DS_NOP;
        let func = paths.func;
        if matches!(func.convention(), Convention::Callable | Convention::GraphicsCallable)
            && func.attribute("amdgpu-sgpr-hazard-boundary-cull").is_none()
            && !func.all_insts().any(forgets)
        {
            return Self::All;
        }
        let valu_reads = |inst: InstRef, pair| {
            inst.is(Flags::VALU) && sgprs(inst, RegOperand::reads).any(|(_, reg)| pair_of(reg) == pair)
        };
        let (mut writes, mut seen) = (FxHashSet::default(), Seen::default());
        for (point, reader) in paths.insts().filter(|(_, inst)| inst.is(Flags::VALU)) {
            for pair in sgprs(reader, RegOperand::reads).map(|(_, reg)| pair_of(reg)) {
                writes.insert((reader.id, pair));
                paths.follow(point, Direction::Forward, pair, &mut seen, |inst, pair| {
                    if inst.writes_phys(pair) {
                        writes.insert((inst.id, pair));
                    }
                    // Another read has a search of its own.
                    (!forgets(inst) && !valu_reads(inst, pair)).then_some(pair)
                });
            }
        }
        Self::Writes(writes)
    }

    fn includes(&self, writer: InstRef, reg: PhysReg) -> bool {
        match self {
            Self::All => true,
            Self::Writes(writes) => writes.contains(&(writer.id, pair_of(reg))),
        }
    }
}

type Write = (PhysReg, Dependency);

fn follow_write(
    paths: &Paths,
    point: Point,
    producer: Inst,
    write: Write,
    seen: &mut Seen<Write>,
    found: &mut Vec<MissingWait>,
) {
    paths.follow(point, Direction::Forward, write, seen, |inst, (reg, kind)| {
        let mut reads = sgprs(inst, RegOperand::reads);
        // Hardware does make the SALU wait for the VALU, and then for all its writes of that kind.
        if kind != Dependency::SaluWritesSgpr && !inst.is(Flags::VALU) {
            if reads.any(|(_, read)| (read == PhysReg::VCC) == (reg == PhysReg::VCC)) {
                return None;
            }
        } else if let Some((index, _)) = reads.find(|&(_, read)| read == reg) {
            found.push(MissingWait {
                producer,
                consumer: inst.id,
                operand: Some(index),
                cause: Cause::SgprOverwrite(kind),
            });
            return None;
        }
        // The other function cannot know of the write.
        if inst.is(Flags::CALL) || inst.opcode() == op::S_SETPC_B64_return {
            found.push(MissingWait { producer, consumer: inst.id, operand: None, cause: Cause::SgprOverwrite(kind) });
            return None;
        }
        // These memory instructions wait for all writes of SGPRs.
        let is_over =
            awaits(inst, kind) || inst.is(Flags::SMEM | Flags::VMEM.difference(Flags::FLAT)) || inst.writes_phys(reg);
        (!is_over).then_some((reg, kind))
    });
}
