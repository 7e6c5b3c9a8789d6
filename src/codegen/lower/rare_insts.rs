//! Recognizes the instructions that most compute kernels consist of.
//!
//! Many steps lower something that few functions have, and would each search every function for it. One search for
//! anything that is not listed here lets the pipeline skip them all.

use crate::ir::InstRef;
use crate::target::{Flags, op};

pub(crate) fn is_common(inst: InstRef) -> bool {
    match inst.opcode() {
        op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG | op::IMPLICIT_DEF | op::SI_RETURN => true,
        op::SI_IF | op::SI_ELSE | op::SI_IF_BREAK | op::SI_LOOP | op::SI_END_CF | op::ATOMIC_FENCE => true,
        op::S_MOV_B64_IMM_PSEUDO | op::V_MOV_B64_PSEUDO | op::V_CNDMASK_B64_PSEUDO => true,
        op::S_ADD_U64_PSEUDO | op::S_SUB_U64_PSEUDO | op::V_ADD_U64_PSEUDO | op::V_SUB_U64_PSEUDO => true,
        _ if inst.is(Flags::EXPORT | Flags::LDSDIR | Flags::DERIVATIVES | Flags::CALL) || inst.is_gds() => false,
        _ => inst.desc().is_real() || inst.is(Flags::VMEM | Flags::DS | Flags::SMEM),
    }
}
