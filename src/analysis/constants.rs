//! Registers that hold a constant, or nothing at all.

use super::DefUse;
use crate::ir::{Function, Operand, RegFlags, RegOperand};
use crate::target::{Family, Flags, Role, op};

/// Longer chains of copies are not followed, which keeps a query cheap.
const MAX_COPIES: usize = 8;

impl DefUse {
    /// The operand's value, with its first lane lowest. Bits beyond its width mean nothing.
    pub fn constant(&self, func: &Function, mut operand: Operand) -> Option<i64> {
        use Family::*;
        let mut first_lane = 0;
        for _ in 0..=MAX_COPIES {
            let Operand::Reg(reg) = operand else { return operand.imm()?.checked_shr(16 * first_lane) };
            first_lane += reg.sub.offset();
            let def = self.defining_inst(func, reg.virtual_reg()?)?;
            let is_plain =
                def.result()?.sub.is_whole() && !def.is(Flags::DPP | Flags::SDWA) && def.field(Role::Src0Mods) == 0;
            operand = match def.opcode().family() {
                COPY if is_plain => def.operands()[1],
                S_MOV_B32 | S_MOV_B64 | S_MOV_B64_IMM_PSEUDO | V_MOV_B16 | V_MOV_B32 | V_MOV_B64 | V_MOV_B64_PSEUDO
                    if is_plain =>
                {
                    def.get(Role::Src0)?
                }
                _ => return None,
            };
        }
        None
    }

    /// Whether the operand is marked `undef`, or comes straight from an IMPLICIT_DEF.
    pub fn is_undefined(&self, func: &Function, operand: RegOperand) -> bool {
        let def = operand.virtual_reg().and_then(|vreg| self.defining_inst(func, vreg));
        operand.is(RegFlags::UNDEF) || def.is_some_and(|def| def.opcode() == op::IMPLICIT_DEF)
    }
}
