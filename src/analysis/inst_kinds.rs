//! Questions about a single instruction that several passes ask.

use crate::ir::{InstRef, Operand};
use crate::semantics;
use crate::target::{Flags, Role};

/// The flags of an instruction that must run even if nothing reads its results.
pub(crate) const EFFECTS: Flags = Flags::STORES.union(Flags::SIDE_EFFECTS).union(Flags::CALL).union(Flags::TERMINATOR);

/// Whether `inst` computes its results from its operands, and does nothing else.
pub(crate) fn is_pure(inst: InstRef) -> bool {
    !inst.is(Flags::LOADS | EFFECTS) && !inst.is_inline_asm()
}

/// Whether an ALU instruction has no modifiers and no DPP.
pub(crate) fn is_plain(inst: InstRef) -> bool {
    let mut operands = inst.desc().operands().iter().zip(inst.operands());
    operands.all(|(spec, &operand)| match spec.role {
        Role::Src0Mods | Role::Src1Mods | Role::Src2Mods | Role::Clamp | Role::Omod | Role::OpSel => {
            operand == Operand::Imm(0)
        }
        role => role != Role::Old,
    })
}

/// The source of `inst`, if it is a move such as `S_MOV_B32` that writes that source unchanged.
pub(crate) fn moved_operand(inst: InstRef) -> Option<Operand> {
    let is_move = semantics::is_move(inst.opcode()) && !inst.is(Flags::DPP | Flags::SDWA) && is_plain(inst);
    is_move.then(|| inst.get(Role::Src0))?
}

/// The number that `inst` writes, if it is a move of a constant.
pub(crate) fn moved_constant(inst: InstRef) -> Option<i64> {
    moved_operand(inst)?.imm()
}
