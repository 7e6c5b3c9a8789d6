//! Recognizes the instructions that few compute kernels have.
//!
//! Many steps lower one such thing, and would each search every function for it. One search lets the pipeline skip them
//! all. An opcode counts as rare unless it is known to need none of them.

use crate::codegen::abi::Abi;
use crate::ir::{Function, InstRef};
use crate::target::{Flags, op};

/// Any instruction that names a symbol counts as rare.
pub(crate) fn are_in(func: &Function) -> bool {
    func.has_symbols() || func.all_insts().any(is_rare)
}

fn is_rare(inst: InstRef) -> bool {
    match inst.opcode() {
        op::SI_RETURN => !Abi::of(inst.func).has_caller(),
        op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG | op::IMPLICIT_DEF => false,
        op::SI_IF | op::SI_ELSE | op::SI_IF_BREAK | op::SI_LOOP | op::SI_END_CF | op::ATOMIC_FENCE => false,
        op::S_MOV_B64_IMM_PSEUDO | op::V_MOV_B64_PSEUDO | op::V_CNDMASK_B64_PSEUDO => false,
        op::S_ADD_U64_PSEUDO | op::S_SUB_U64_PSEUDO | op::V_ADD_U64_PSEUDO | op::V_SUB_U64_PSEUDO => false,
        _ if inst.is(Flags::EXPORT | Flags::LDSDIR | Flags::DERIVATIVES | Flags::CALL) || inst.is_gds() => true,
        _ if inst.is(Flags::IMAGE | Flags::MUBUF) => inst.returns_status(),
        _ => !inst.desc().is_real() && !inst.is(Flags::VMEM | Flags::DS | Flags::SMEM),
    }
}
