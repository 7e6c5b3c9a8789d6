//! How many cycles pass before an instruction's result can be read.
//!
//! The figures are those of LLVM's scheduling model for GFX11. They decide only the order of the code, never whether it
//! is right.

use crate::ir::InstRef;
use crate::target::{Family, Flags, OperandType, Role, op};

const VECTOR_MEMORY: u32 = 320;
/// This serves for scalar loads too.
const LDS: u32 = 20;
pub(super) const VALU: u32 = 5;
const SALU: u32 = 2;

/// It is zero for a copy that the register allocator can be expected to remove.
pub(super) fn latency(inst: InstRef) -> u32 {
    if inst.is(Flags::VALU) {
        valu_latency(inst)
    } else if inst.is(Flags::VMEM) {
        VECTOR_MEMORY
    } else if inst.is(Flags::DS | Flags::SMEM) {
        LDS
    } else if !inst.is(Flags::COPY_LIKE) {
        SALU
    } else if inst.opcode() == op::COPY && changes_bank(inst) {
        VALU
    } else {
        0
    }
}

fn valu_latency(inst: InstRef) -> u32 {
    use Family::*;
    let reads_double =
        || inst.desc().index_of(Role::Src0).and_then(|at| inst.spec(at)).is_some_and(|it| it.ty == OperandType::F64);
    match inst.opcode().family() {
        V_MUL_LO_U32 | V_MUL_HI_U32 | V_MUL_HI_I32 | V_MAD_U64_U32 | V_MAD_I64_I32 => 8,
        V_CVT_F64_F32 | V_CVT_F64_I32 | V_CVT_F64_U32 => 38,
        _ if reads_double() => 38,
        _ if inst.is(Flags::TRANS) => 10,
        _ if inst.is(Flags::WMMA) => 32,
        _ => VALU,
    }
}

fn changes_bank(copy: InstRef) -> bool {
    let bank = |index: usize| Some(copy.func.bank(copy.operands().get(index)?.reg()?.reg));
    bank(0) != bank(1)
}
