//! LLVM's default calling convention for AMDGPU.

use super::{File, PhysReg};

pub(crate) const RETURN_ADDRESS: PhysReg = File::SGPR.tuple(30, 2);
/// A byte offset into each thread's scratch memory. The stack grows upwards.
pub(crate) const STACK_POINTER: PhysReg = File::SGPR.get(32);
pub(crate) const FRAME_POINTER: PhysReg = File::SGPR.get(33);
/// Keeps the incoming stack pointer when the frame is realigned.
pub(crate) const BASE_POINTER: PhysReg = File::SGPR.get(34);
pub(crate) const STACK_ALIGNMENT: u64 = 16;
/// A chain function takes its arguments from here on, and owes its caller nothing in the VGPRs below.
pub(crate) const FIRST_CHAIN_VGPR: u32 = 8;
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

/// The same under `amdgpu_gfx`.
pub(crate) fn is_callee_saved_in_graphics(reg: PhysReg) -> bool {
    match reg.place() {
        Some((File::SGPR, number)) => matches!(number, 4..=34 | 64..),
        _ => is_callee_saved(reg),
    }
}

/// Tells whether a call with the register mask that MIR spells as `mask` preserves a register, if the mask is known.
pub(crate) fn preserved_by(mask: &str) -> Option<Box<dyn Fn(PhysReg) -> bool>> {
    Some(match mask {
        REGISTER_MASK => Box::new(is_callee_saved),
        "csr_amdgpu_si_gfx" => Box::new(is_callee_saved_in_graphics),
        _ => {
            let names = mask.strip_prefix("CustomRegMask(")?.split([',', ')']);
            let mut listed = Vec::from_iter(names.filter_map(|name| PhysReg::named(name.trim().strip_prefix('$')?)));
            listed.sort();
            Box::new(move |reg| listed.binary_search(&reg).is_ok())
        }
    })
}
