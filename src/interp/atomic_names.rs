//! The atomic operations that `atomicrmw`, the intrinsics and generic MIR name.

use crate::llvm_ir::RmwOp;
use crate::target::Atomic;

/// The operation that ends the name of an intrinsic, or the name of a generic opcode in lower case.
pub(super) fn rmw_named(name: &str) -> Option<RmwOp> {
    RmwOp::named(match name {
        "swap" => "xchg",
        "smin" => "min",
        "smax" => "max",
        "inc" => "uinc_wrap",
        "dec" => "udec_wrap",
        "fmin.num" => "fmin",
        "fmax.num" => "fmax",
        "csub" | "sub.clamp.u32" | "sub_clamp_u32" => "usub_sat",
        "cond.sub.u32" | "cond_sub_u32" => "usub_cond",
        name => name,
    })
}

/// The operation of the hardware that `op` is selected as. `None` if it must become a loop.
pub(super) fn native(op: RmwOp) -> Option<Atomic> {
    Some(match op {
        RmwOp::Xchg => Atomic::Swap,
        RmwOp::Add => Atomic::Add,
        RmwOp::Sub => Atomic::Sub,
        RmwOp::And => Atomic::And,
        RmwOp::Or => Atomic::Or,
        RmwOp::Xor => Atomic::Xor,
        RmwOp::Max => Atomic::SignedMax,
        RmwOp::Min => Atomic::SignedMin,
        RmwOp::UMax => Atomic::UnsignedMax,
        RmwOp::UMin => Atomic::UnsignedMin,
        RmwOp::UIncWrap => Atomic::Increment,
        RmwOp::UDecWrap => Atomic::Decrement,
        RmwOp::USubSat => Atomic::ClampedSub,
        RmwOp::USubCond => Atomic::ConditionalSub,
        RmwOp::FAdd => Atomic::FloatAdd,
        RmwOp::FMax => Atomic::FloatMax,
        RmwOp::FMin => Atomic::FloatMin,
        RmwOp::Nand | RmwOp::FSub | RmwOp::FMaximum | RmwOp::FMinimum => return None,
    })
}
