//! Helpers that put the operands of a pseudo-instruction in registers.
//!
//! An expansion reads only registers of the right bank, so it is always legal. Operand folding later brings back each
//! constant and SGPR that the encoding allows.

use crate::analysis::extract_lanes;
use crate::ir::{Emitter, NewInst, Operand, RegOperand, VReg};
use crate::target::{Bank, RegClass, SubReg, class, op};

/// Returns the 32-bit `operand` as a register of `bank`, and emits a move or a copy if it is not one.
pub(super) fn dword_in(out: &mut Emitter, bank: Bank, operand: Operand) -> RegOperand {
    let (class, mov) = match bank {
        Bank::Sgpr => (class::SREG_32_XM0_XEXEC, op::S_MOV_B32),
        _ => (class::VGPR_32, op::V_MOV_B32_e32),
    };
    match operand.reg() {
        Some(reg) if out.func.bank(reg.reg) == bank => reg.as_use(),
        Some(reg) => out.copy(class, reg).into(),
        None => out.define(class, NewInst::alu(out.isa(), mov, [operand])).into(),
    }
}

/// Dword `index` of a register or a number.
pub(super) fn dword_of(operand: Operand, index: u32) -> Option<Operand> {
    match operand {
        Operand::Reg(reg) => Some(reg.as_use().part(SubReg::dword(index))?.into()),
        Operand::Imm(value) => Some(extract_lanes(value, 2 * index, 2).into()),
        _ => None,
    }
}

/// The two dwords of `operand`, in registers of `bank`.
pub(super) fn pair_in(out: &mut Emitter, bank: Bank, operand: Operand) -> Option<[RegOperand; 2]> {
    Some([dword_of(operand, 0)?, dword_of(operand, 1)?].map(|dword| dword_in(out, bank, dword)))
}

/// Defines `to` from its dwords, lowest first.
pub(super) fn assemble(out: &mut Emitter, to: RegOperand, dwords: impl IntoIterator<Item = impl Into<RegOperand>>) {
    let parts = dwords.into_iter().zip(0..).map(|(dword, index)| (dword.into(), SubReg::dword(index)));
    let (bank, lanes) = (out.func.bank(to.reg), out.func.lanes(to));
    let class = if bank == Bank::Sgpr { RegClass::sgpr(lanes) } else { RegClass::vgpr(lanes) };
    // Only a virtual register can be the result of REG_SEQUENCE.
    match class.filter(|_| to.physical_reg().is_some()) {
        Some(class) => {
            let whole: VReg = out.func.new_vreg(class);
            out.emit(NewInst::reg_sequence(whole, parts));
            out.emit(NewInst::copy(to, whole))
        }
        None => out.emit(NewInst::reg_sequence(to, parts)),
    };
}
