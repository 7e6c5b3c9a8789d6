//! Pairs VALU instructions for dual issue, which wave32 has.
//!
//! Before: registers are physical, instructions have their shortest encodings, and there are no waits yet. An
//! instruction moves up to an earlier partner if its inputs are ready by then, so that the pair waits for nothing new.
//!
//! ```text
//! $vgpr0 = V_MUL_F32 $vgpr2, $vgpr4
//! $vgpr1 = V_ADD_F32 $vgpr3, $vgpr5    =>    $vgpr0, $vgpr1 = V_DUAL_MUL_F32_X_ADD_F32 $vgpr2, $vgpr4, $vgpr3, $vgpr5
//! ```

use compact_str::format_compact;
use smallvec::SmallVec;

use super::dwords::DwordTable;
use crate::codegen::latency::latency;
use crate::ir::{Function, Inst, InstRef, NewInst, Operand};
use crate::target::{File, Flags, Opcode, OperandType, PhysReg, Role, Wave, op};

/// How many earlier instructions wait for a partner at most.
const MAX_UNPAIRED: usize = 16;

pub(in crate::codegen) fn pair(func: &mut Function) {
    if func.target.wave != Wave::W32 {
        return;
    }
    let mut pairer = Pairer { accesses: DwordTable::new(), unpaired: SmallVec::new(), now: Slot::default() };
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        if func.block_insts(block).filter(|inst| has_y_form(inst.opcode())).nth(1).is_none() {
            continue;
        }
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        pairer.unpaired.clear();
        insts.retain(|&id| {
            pairer.visit(func.inst(id)).map(|(partner, dual)| func.replace_inst(partner, &dual)).is_none()
        });
        func.blocks[block].insts = insts;
    }
}

/// Where and when an instruction issues.
#[derive(Clone, Copy, Default)]
struct Slot {
    position: u32,
    cycle: u32,
}

/// The last accesses to a register, or to any of an instruction's registers.
#[derive(Clone, Copy, Default)]
struct LastAccess {
    written: u32,
    read: u32,
    /// The cycle in which the write is complete.
    ready: u32,
}

struct Pairer {
    accesses: DwordTable<LastAccess>,
    unpaired: SmallVec<[(Half, Slot); MAX_UNPAIRED]>,
    now: Slot,
}

impl Pairer {
    /// If `inst` can join an earlier instruction, returns that one and the pair to replace it with.
    fn visit(&mut self, inst: InstRef) -> Option<(Inst, NewInst)> {
        let mut is_boundary = inst.is(Flags::SIDE_EFFECTS | Flags::CALL) || inst.is_inline_asm();
        let mut last = LastAccess::default();
        let is_ambient = |reg: PhysReg| reg.overlaps(PhysReg::EXEC) || reg == PhysReg::MODE;
        for (reg, operand) in inst.physical_regs() {
            if is_ambient(reg) {
                is_boundary |= operand.is_def();
                continue;
            }
            for access in self.accesses.of(reg) {
                (last.written, last.ready) = (last.written.max(access.written), last.ready.max(access.ready));
                last.read = last.read.max(if operand.is_def() { access.read } else { 0 });
            }
        }

        let half = Half::of(inst);
        let can_join =
            |slot: Slot| last.written < slot.position && last.read <= slot.position && last.ready <= slot.cycle;
        let found = half.and_then(|half| {
            let mut partners = self.unpaired.iter().enumerate().filter(|(_, (_, slot))| can_join(*slot));
            partners.find_map(|(index, &(partner, _))| Some((index, combine(inst.func, partner, half)?)))
        });
        let (slot, pair) = match found {
            Some((index, dual)) => {
                let (partner, slot) = self.unpaired.remove(index);
                (slot, Some((partner.inst, dual)))
            }
            None => (self.issue_alone(half, last.ready, is_boundary), None),
        };

        let ready = slot.cycle + latency(inst);
        for (reg, operand) in inst.physical_regs().filter(|&(reg, _)| !is_ambient(reg)) {
            for access in self.accesses.of(reg) {
                if operand.is_def() {
                    (access.written, access.ready) = (slot.position, ready);
                } else {
                    access.read = access.read.max(slot.position);
                }
            }
        }
        pair
    }

    fn issue_alone(&mut self, half: Option<Half>, ready: u32, is_boundary: bool) -> Slot {
        self.now = Slot { position: self.now.position + 1, cycle: ready.max(self.now.cycle + 1) };
        if is_boundary {
            self.unpaired.clear();
        } else if let Some(half) = half {
            if self.unpaired.len() == MAX_UNPAIRED {
                self.unpaired.remove(0);
            }
            self.unpaired.push((half, self.now));
        }
        self.now
    }
}

/// An instruction that can be one half of a pair.
#[derive(Clone, Copy)]
struct Half {
    inst: Inst,
    opcode: Opcode,
    is_commuted: bool,
    result: u8,
    /// The VGPR that it reads through each of the three ports.
    ports: [Option<u8>; 3],
}

impl Half {
    fn of(inst: InstRef) -> Option<Self> {
        let (opcode, desc) = (inst.opcode(), inst.desc());
        if !has_y_form(opcode) {
            return None;
        }
        let vgpr = |role| match inst.reg(role)?.physical_reg()?.place()? {
            (File::VGPR, number) => u8::try_from(number).ok(),
            _ => None,
        };
        let ports = match opcode {
            op::V_FMAMK_F32 => [vgpr(Role::Src0), None, vgpr(Role::Src1)],
            _ => [Role::Src0, Role::Src1, Role::Src2].map(vgpr),
        };
        let is_plain = inst.operands().len() <= desc.operands().len() + desc.implicit_uses().len()
            && !inst.operands().iter().any(|operand| matches!(operand, Operand::Symbol(_)));
        is_plain.then_some(Self { inst: inst.id, opcode, is_commuted: false, result: vgpr(Role::Vdst)?, ports })
    }

    /// The half as it is, and with its first two sources swapped if they can be.
    fn forms(self) -> impl Iterator<Item = Self> + Clone {
        let opcode = match self.opcode {
            op::V_SUB_F32_e32 => Some(op::V_SUBREV_F32_e32),
            op::V_SUBREV_F32_e32 => Some(op::V_SUB_F32_e32),
            op::V_MOV_B32_e32 | op::V_CNDMASK_B32_e32 | op::V_LSHLREV_B32_e32 | op::V_FMAMK_F32 => None,
            own => Some(own),
        };
        let [first, second, third] = self.ports;
        let commuted =
            first.and(opcode).map(|opcode| Self { opcode, is_commuted: true, ports: [second, first, third], ..self });
        [self].into_iter().chain(commuted)
    }

    /// The explicit operands, without the result.
    fn sources(self, func: &Function) -> SmallVec<[Operand; 3]> {
        let mut sources = SmallVec::from_slice(&func.inst(self.inst).explicit_operands()[1..]);
        if self.is_commuted {
            sources.swap(0, 1);
        }
        sources
    }
}

/// Whether `opcode` can be the second half of a pair.
fn has_y_form(opcode: Opcode) -> bool {
    has_x_form(opcode) || matches!(opcode, op::V_ADD_U32_e32 | op::V_LSHLREV_B32_e32 | op::V_AND_B32_e32)
}

/// Whether `opcode` can be the first half of a pair.
fn has_x_form(opcode: Opcode) -> bool {
    matches!(
        opcode,
        op::V_FMAC_F32_e32
            | op::V_FMAAK_F32
            | op::V_FMAMK_F32
            | op::V_MUL_F32_e32
            | op::V_MUL_LEGACY_F32_e32
            | op::V_ADD_F32_e32
            | op::V_SUB_F32_e32
            | op::V_SUBREV_F32_e32
            | op::V_MAX_F32_e32
            | op::V_MIN_F32_e32
            | op::V_MOV_B32_e32
            | op::V_CNDMASK_B32_e32
    )
}

/// The pair of two independent instructions, if their registers allow one.
fn combine(func: &Function, earlier: Half, later: Half) -> Option<NewInst> {
    /// The VGPRs that go through each port must differ modulo this number.
    const BANKS: [u8; 3] = [4, 4, 2];
    if earlier.result % 2 == later.result % 2 {
        return None;
    }
    // Hardware reads both halves' sources first. This order would be right even if it did not.
    let is_ordered = |&(x, y): &(Half, Half)| has_x_form(x.opcode) && !y.ports.contains(&Some(x.result));
    let (x, y) = [(earlier, later), (later, earlier)].into_iter().find(is_ordered)?;
    let has_own_banks = |(x, y): &(Half, Half)| {
        (0..3).all(|port| x.ports[port].zip(y.ports[port]).is_none_or(|(x, y)| x % BANKS[port] != y % BANKS[port]))
    };
    let (x, y) = x.forms().flat_map(|x| y.forms().map(move |y| (x, y))).find(has_own_banks)?;
    let halves = [x, y].map(|half| func.inst(half.inst));
    if !share_constant_bus(halves) {
        return None;
    }

    let [x_name, y_name] = [x, y].map(|half| &half.opcode.name()["V_".len()..]);
    let opcode = Opcode::named(format_compact!("V_DUAL_{x_name}_X_{y_name}_gfx11"))?;
    let operands = halves.map(|half| half.operands()[0]).into_iter().chain(x.sources(func)).chain(y.sources(func));
    let dual = NewInst::listing(func.isa(), opcode, operands);
    Some(NewInst { flags: halves[0].flags() & halves[1].flags(), text: func.inst(earlier.inst).text(), ..dual })
}

/// Whether the two read at most two scalar values between them, of which at most one is a literal.
fn share_constant_bus(halves: [InstRef; 2]) -> bool {
    let mut scalars = SmallVec::<[Operand; 4]>::new();
    for half in halves {
        let first = half.get(Role::Src0).filter(|source| match source {
            Operand::Imm(value) => !OperandType::I32.is_inline(*value),
            _ => !source.reg().and_then(|reg| reg.physical_reg()).is_some_and(PhysReg::is_vector),
        });
        let mask = (half.opcode() == op::V_CNDMASK_B32_e32).then_some(PhysReg::VCC_LO.into());
        scalars.extend([first, half.get(Role::Imm), mask].into_iter().flatten().map(Operand::as_use));
    }
    let distinct = || scalars.iter().enumerate().filter(|&(index, scalar)| !scalars[..index].contains(scalar));
    distinct().count() <= 2 && distinct().filter(|(_, scalar)| scalar.imm().is_some()).count() <= 1
}
