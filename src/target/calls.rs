//! LLVM's default calling convention for AMDGPU.

use super::{File, PhysReg};

pub(crate) const RETURN_ADDRESS: PhysReg = File::SGPR.tuple(30, 2);
/// A byte offset into each thread's scratch memory. The stack grows upwards.
pub(crate) const STACK_POINTER: PhysReg = File::SGPR.get(32);
pub(crate) const FRAME_POINTER: PhysReg = File::SGPR.get(33);
/// Keeps the incoming stack pointer when the frame is realigned.
pub(crate) const BASE_POINTER: PhysReg = File::SGPR.get(34);
pub(crate) const STACK_ALIGNMENT: u64 = 16;
/// How MIR names the registers that a call preserves.
pub(crate) const REGISTER_MASK: &str = "csr_amdgpu";

/// Whether a function gives all of `reg` back as it found it.
pub(crate) fn is_callee_saved(reg: PhysReg) -> bool {
    reg.dwords().all(|dword| match dword.place() {
        Some((File::SGPR, number)) => matches!(number, 30..=39 | 48..=55 | 64..=71 | 80..=87 | 96..),
        Some((File::VGPR, number)) => number >= 40 && number % 16 >= 8,
        _ => false,
    })
}
