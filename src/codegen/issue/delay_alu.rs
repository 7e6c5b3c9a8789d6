//! Puts `S_DELAY_ALU` before an ALU instruction whose input is still being computed.
//!
//! Without it the instruction stalls in the ALU, and holds up every other wave. With it the wave steps aside. The result
//! is the same either way.
//!
//! ```text
//! $vgpr0 = V_MUL_F32 ...            $vgpr0 = V_MUL_F32 ...
//!                             =>    S_DELAY_ALU instid0(VALU_DEP_1)
//! $vgpr1 = V_ADD_F32 $vgpr0         $vgpr1 = V_ADD_F32 $vgpr0
//! ```

use smallvec::SmallVec;

use super::dwords::DwordTable;
use crate::codegen::blocks;
use crate::codegen::latency::latency;
use crate::ir::{Function, InstRef, NewInst, Operand};
use crate::target::{Dependency, Flags, Role, op};

/// The immediate has a first delay, then the distance to the instruction that the second is for, and then the second.
const SKIP_SHIFT: u32 = 4;
const SECOND_SHIFT: u32 = 7;
const MAX_SKIP: usize = 5;

#[derive(Clone, Copy, Default)]
enum Unit {
    Transcendental,
    Valu,
    #[default]
    Salu,
}

/// The last write of a register.
#[derive(Clone, Copy, Default)]
struct Write {
    unit: Unit,
    /// How many instructions its unit had issued, counting this one.
    number: u32,
    /// The cycle in which it is complete.
    ready: u32,
}

pub(in crate::codegen) fn insert(func: &mut Function) {
    let mut pipelines = Pipelines { writes: DwordTable::new(), issued: [0; 3], awaited: [0; 3], now: 0 };
    let (mut delays, mut added) = (Vec::<(usize, i64)>::new(), Vec::new());
    for index in 0..func.layout.len() {
        let block = func.layout[index];
        // How many instructions have passed since the last delay, if that has room for a second.
        let mut since_open: Option<usize> = None;
        for (position, inst) in func.block_insts(block).enumerate().filter(|(_, inst)| !inst.is(Flags::META)) {
            match (&pipelines.visit(inst)[..], since_open.filter(|&skip| skip <= MAX_SKIP), delays.last_mut()) {
                ([], ..) => {}
                (&[delay], Some(skip), Some((_, open))) => {
                    *open |= (skip as i64) << SKIP_SHIFT | delay << SECOND_SHIFT;
                    since_open = None;
                }
                (&[first, ref rest @ ..], ..) => {
                    delays.push((position, first | rest.first().map_or(0, |second| second << SECOND_SHIFT)));
                    since_open = rest.is_empty().then_some(0);
                }
            }
            since_open = since_open.filter(|_| !inst.is_inline_asm() && !inst.is(Flags::CALL)).map(|skip| skip + 1);
        }
        for (position, immediate) in delays.drain(..) {
            added.push((position, func.add_inst(&NewInst::listing(func.isa(), op::S_DELAY_ALU, [immediate.into()]))));
        }
        blocks::insert(func, block, &added);
        added.clear();
        if !func.falls_through(block) {
            pipelines.awaited = pipelines.issued;
        }
    }
}

/// The state of the ALUs. The counts are indexed by [`Unit`], each of which completes its work in order.
struct Pipelines {
    writes: DwordTable<Write>,
    issued: [u32; 3],
    awaited: [u32; 3],
    now: u32,
}

impl Pipelines {
    /// Issues `inst`, and returns the codes of the delays that it needs, the longest first.
    fn visit(&mut self, inst: InstRef) -> SmallVec<[i64; 3]> {
        let drains =
            inst.opcode() == op::S_WAITCNT_DEPCTR && Dependency::ValuWritesVgpr.is_drained_by(inst.field(Role::Simm16));
        if drains || inst.is(Flags::VMEM | Flags::DS | Flags::EXPORT | Flags::CALL) {
            self.awaited = self.issued;
        }
        self.now += 1;
        if !inst.is(Flags::VALU | Flags::SALU) || inst.is(Flags::SOPP | Flags::TERMINATOR | Flags::CALL) {
            return SmallVec::new();
        }

        let is_vector = inst.is(Flags::VALU);
        let (results, sources) = inst.operands().split_at(inst.desc().result_count());
        let explicit = sources.iter().take(inst.desc().operands().len() - results.len());
        // A relocation counts the bytes from the `S_GETPC_B64` before it, so nothing may come in between.
        let is_relocated = !is_vector && explicit.clone().any(|source| matches!(source, Operand::Symbol(_)));
        let mut latest: [Option<Write>; 3] = [None; 3];
        for reg in explicit.filter(|_| !is_relocated).filter_map(|source| source.reg()?.physical_reg()) {
            // The SALU waits for a VALU result by itself.
            let is_pending = |write: &&Write| write.ready > self.now && (is_vector || matches!(write.unit, Unit::Salu));
            for &write in self.writes.of(reg).iter().filter(is_pending) {
                let latest = &mut latest[write.unit as usize];
                *latest = Some(latest.filter(|known| known.number > write.number).unwrap_or(write));
            }
        }
        let mut delays = SmallVec::new();
        latest.into_iter().flatten().for_each(|write| delays.extend(self.delay_for(write)));

        let unit = if inst.is(Flags::TRANS) {
            Unit::Transcendental
        } else if is_vector {
            Unit::Valu
        } else {
            Unit::Salu
        };
        self.issued[unit as usize] += 1;
        let write = Write { unit, number: self.issued[unit as usize], ready: self.now + latency(inst) };
        results
            .iter()
            .filter_map(|result| result.reg()?.physical_reg())
            .for_each(|reg| self.writes.of(reg).fill(write));
        delays
    }

    /// Waits for `write`, and returns the code that says so. `None` if it is complete, or too far back to name.
    fn delay_for(&mut self, write: Write) -> Option<i64> {
        let unit = write.unit as usize;
        let back = self.issued[unit] - write.number + 1;
        let (base, amount, most) = match write.unit {
            Unit::Valu => (0, back, 4),
            Unit::Transcendental => (4, back, 3),
            Unit::Salu => (8, write.ready.saturating_sub(self.now), 3),
        };
        (write.number > self.awaited[unit] && (1..=most).contains(&amount)).then(|| {
            (self.awaited[unit], self.now) = (write.number, self.now.max(write.ready));
            i64::from(base + amount)
        })
    }
}
