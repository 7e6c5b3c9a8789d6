//! Follows each operation that `expcnt` counts, until a wait proves that it is complete.
//!
//! An export, or an access to the global data share, reads its VGPRs and EXEC long after it has issued. A load of
//! parameters writes its VGPR late.

use super::paths::{Direction, Paths, Seen};
use super::{Cause, MissingWait};
use crate::analysis::moved_constant;
use crate::ir::{InstRef, Operand, RegFlags, RegOperand};
use crate::target::{Events, Family, Flags, PhysReg, Role, op};

/// The counter cannot exceed this, so the next operation does not issue until an earlier one is complete.
const MAX_COUNT: u8 = 7;

/// The operations of one queue complete in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Queue {
    PositionExports,
    ParameterExports,
    OtherExports,
    GlobalDataShare,
    ParameterLoads,
}

impl Queue {
    fn of(inst: InstRef) -> Option<Self> {
        match inst.operands().first() {
            _ if inst.is(Flags::LDSDIR) => Some(Self::ParameterLoads),
            _ if inst.is_gds() => Some(Self::GlobalDataShare),
            _ if !inst.is(Flags::EXPORT) => None,
            Some(Operand::Imm(12..=16)) => Some(Self::PositionExports),
            Some(Operand::Imm(32..=63)) => Some(Self::ParameterExports),
            _ => Some(Self::OtherExports),
        }
    }
}

/// One register that an outstanding operation has yet to read or write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Held {
    reg: PhysReg,
    queue: Queue,
    /// How many operations have been issued since: to its own queue, and to any.
    younger: u8,
    issued: u8,
}

pub(super) fn check(paths: &Paths, found: &mut Vec<MissingWait>) {
    let mut seen = Seen::default();
    for (point, producer) in paths.insts() {
        let Some(queue) = Queue::of(producer) else { continue };
        for reg in held_registers(producer, queue) {
            let held = Held { reg, queue, younger: 0, issued: 0 };
            paths.follow(point, Direction::Forward, held, &mut seen, |inst, held| {
                // A callee starts with a wait.
                if held.is_complete_before(inst) || inst.is(Flags::CALL) {
                    return None;
                }
                let touched = inst.regs().find(|&(_, operand)| held.is_disturbed_by(inst, operand));
                if touched.is_none() && !matches!(inst.opcode(), op::SI_RETURN | op::S_SETPC_B64_return) {
                    return held.after(inst);
                }
                let cause = if queue == Queue::ParameterLoads { Cause::ParameterLoad } else { Cause::LateRead };
                let operand = touched.map(|(index, _)| index);
                found.push(MissingWait { producer: producer.id, consumer: inst.id, operand, cause });
                None
            });
        }
    }
}

fn held_registers(inst: InstRef, queue: Queue) -> Vec<PhysReg> {
    if queue == Queue::ParameterLoads {
        return Vec::from_iter(inst.result().and_then(RegOperand::physical_reg));
    }
    let sources = inst.reads().filter(|source| !source.is(RegFlags::IMPLICIT)).filter_map(RegOperand::physical_reg);
    sources.filter(|reg| reg.is_vector()).chain([inst.func.target.wave.exec()]).collect()
}

/// The count that `inst` waits for. An interpolation has it in its last field.
fn awaited_count(inst: InstRef) -> Option<i64> {
    let bits = inst.isa().counters.export_bits;
    match inst.opcode().family() {
        Family::S_WAITCNT => Some((inst.field(Role::Simm16) & bits) >> bits.trailing_zeros()),
        Family::S_WAITCNT_EXPCNT | Family::S_WAIT_EXPCNT => Some(inst.field(Role::Simm16)),
        _ if inst.is(Flags::VINTERP) => inst.explicit_operands().last()?.imm(),
        _ => None,
    }
}

impl Held {
    fn is_complete_before(self, inst: InstRef) -> bool {
        let drains_lds = || inst.wait().is_some_and(|wait| wait[inst.isa().counters.of(Events::LDS)] == 0);
        awaited_count(inst).is_some_and(|count| count <= self.younger.into())
            || self.queue == Queue::GlobalDataShare && drains_lds()
    }

    fn is_disturbed_by(self, inst: InstRef, operand: RegOperand) -> bool {
        // An implicit VGPR operand only records liveness.
        if !operand.overlaps(self.reg) || self.reg.is_vector() && operand.is(RegFlags::IMPLICIT) {
            return false;
        }
        match self.queue {
            Queue::ParameterLoads => !inst.is(Flags::LDSDIR) && (operand.is_def() || operand.reads()),
            _ if self.reg.is_vector() => operand.is_def(),
            // A wave whose threads have all been killed clears EXEC and ends. It no longer matters what it has exported.
            _ => operand.is_def() && moved_constant(inst) != Some(0),
        }
    }

    /// `None` once so many operations have followed that this one must be complete.
    fn after(self, inst: InstRef) -> Option<Self> {
        let Some(queue) = Queue::of(inst) else { return Some(self) };
        let later = Self { younger: self.younger + u8::from(queue == self.queue), issued: self.issued + 1, ..self };
        (later.issued < MAX_COUNT).then_some(later)
    }
}
