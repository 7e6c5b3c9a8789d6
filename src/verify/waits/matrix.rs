//! Says how many wait states an instruction needs after an MFMA or an SMFMAC.

use crate::ir::{InstRef, RegOperand};
use crate::target::{Flags, MatrixWaitStates, PhysReg, Role};

/// The wait states that a consumer needs after a producer.
pub(super) struct Need {
    pub states: u8,
    /// The position of the consumer's operand.
    pub operand: Option<usize>,
    pub message: &'static str,
}

/// A matrix product that has been issued.
#[derive(Clone, Copy)]
pub(super) struct Product {
    result: PhysReg,
    addend: Option<PhysReg>,
    states: MatrixWaitStates,
}

impl Product {
    pub fn of(inst: InstRef) -> Option<Self> {
        let (unit, result) = (inst.desc().matrix_unit()?, inst.result()?.physical_reg()?);
        // The `f8f6f4` products name the format of each factor, and take twice as long if either has eight bits.
        let passes = inst.desc().passes().unwrap_or_else(|| {
            let has_bytes = [Role::Cbsz, Role::Blgp].into_iter().any(|format| inst.field(format) < 2);
            (if result.lanes() > 8 { 8 } else { 4 }) << u8::from(has_bytes)
        });
        let addend = inst.reg(Role::Src2).and_then(|addend| addend.physical_reg());
        Some(Self { result, addend, states: inst.isa().matrix_wait_states?(unit, passes) })
    }

    /// No consumer needs more.
    pub fn most_states(self) -> u8 {
        self.states.read.max(self.states.read_by_memory)
    }

    /// Whether `inst` is another product with this result, which later instructions then depend on instead.
    pub fn is_replaced_by(self, inst: InstRef) -> bool {
        Self::of(inst).is_some_and(|later| later.result.contains(self.result))
    }

    pub fn need_of(self, consumer: InstRef) -> Option<Need> {
        let states = self.states;
        let need = |operand: Option<usize>, states, message| operand.map(|_| Need { states, operand, message });
        let needs = match consumer.desc().matrix_unit() {
            Some(unit) => {
                let addend_at = consumer.desc().index_of(Role::Src2);
                let addend = consumer.reg(Role::Src2).filter(|addend| addend.overlaps(self.result));
                let is_same = addend.and_then(|addend| addend.physical_reg()) == Some(self.result);
                let by_unit = if is_same { states.same_addend } else { states.overlapping_addend };
                let is_factor = |&(index, operand): &(usize, RegOperand)| {
                    Some(index) != addend_at && operand.reads() && operand.overlaps(self.result)
                };
                let factor =
                    consumer.regs().find(is_factor).map(|(index, _)| index).filter(|&at| consumer.spec(at).is_some());
                [
                    need(factor, states.read, "a matrix product reads the result of another as a factor too soon"),
                    need(
                        addend.and(addend_at),
                        by_unit[unit as usize],
                        "a matrix product adds to the result of another too soon",
                    ),
                    None,
                ]
            }
            None if uses_vgprs(consumer) => {
                let is_memory = consumer.is(Flags::VMEM | Flags::DS | Flags::EXPORT);
                let of_read = if is_memory { states.read_by_memory } else { states.read };
                let of_addend = self.addend.and_then(|addend| explicit_write(consumer, addend));
                [
                    need(
                        explicit_read(consumer, self.result),
                        of_read,
                        "the result of a matrix product is read too soon",
                    ),
                    need(
                        explicit_write(consumer, self.result),
                        states.write,
                        "the result of a matrix product is overwritten too soon",
                    ),
                    need(of_addend, states.write_of_addend, "the addend of a matrix product is overwritten too soon"),
                ]
            }
            None => return None,
        };
        needs.into_iter().flatten().max_by_key(|need| need.states)
    }
}

/// Whether `inst` accesses vector registers, and is no matrix product.
pub(super) fn uses_vgprs(inst: InstRef) -> bool {
    inst.is(Flags::VALU | Flags::VMEM | Flags::DS | Flags::EXPORT) && inst.desc().matrix_unit().is_none()
}

/// The position of the first explicit operand that reads part of `reg`.
pub(super) fn explicit_read(inst: InstRef, reg: PhysReg) -> Option<usize> {
    let reads = inst.regs().find(|&(_, operand)| operand.reads() && operand.overlaps(reg));
    reads.map(|(index, _)| index).filter(|&index| inst.spec(index).is_some())
}

pub(super) fn explicit_write(inst: InstRef, reg: PhysReg) -> Option<usize> {
    let writes = inst.regs().find(|&(_, operand)| operand.is_def() && operand.overlaps(reg));
    writes.map(|(index, _)| index).filter(|&index| inst.spec(index).is_some())
}
