//! LLVM's calling conventions for AMDGPU.
//!
//! The constants hold for every release and generation. Which registers a callee saves depends on the release, so each
//! [`Isa`](super::Isa) has its own [`CalleeSaved`].

use std::ops::RangeInclusive;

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
/// The same under `amdgpu_gfx`.
pub(crate) const GRAPHICS_REGISTER_MASK: &str = "csr_amdgpu_si_gfx";

/// The registers that a function gives back as it found them.
#[derive(Debug)]
pub(crate) struct CalleeSaved {
    sgprs: &'static [RangeInclusive<u32>],
    /// Under `amdgpu_gfx`.
    graphics_sgprs: &'static [RangeInclusive<u32>],
}

impl CalleeSaved {
    pub(super) const SINCE_LLVM_21: Self =
        Self { sgprs: &[30..=39, 48..=55, 64..=71, 80..=87, 96..=105], graphics_sgprs: &[4..=31, 64..=105] };

    /// Whether the default convention saves all of `reg`.
    pub fn contains(&self, reg: PhysReg) -> bool {
        reg.dwords().all(|dword| match dword.place() {
            Some((File::SGPR, number)) => self.sgprs.iter().any(|range| range.contains(&number)),
            // Blocks of eight alternate: v40 to v47 are saved, and v48 to v55 are not.
            Some((File::VGPR, number)) => number >= 40 && number % 16 >= 8,
            _ => false,
        })
    }

    /// The same under `amdgpu_gfx`.
    pub fn contains_in_graphics(&self, reg: PhysReg) -> bool {
        match reg.place() {
            Some((File::SGPR, number)) => self.graphics_sgprs.iter().any(|range| range.contains(&number)),
            _ => self.contains(reg),
        }
    }

    /// A test for the registers that a call preserves, if its register mask, as MIR spells it, is a known one.
    pub fn preserved_by(&self, mask: &str) -> Option<Box<dyn Fn(PhysReg) -> bool + '_>> {
        Some(match mask {
            REGISTER_MASK => Box::new(|reg| self.contains(reg)),
            GRAPHICS_REGISTER_MASK => Box::new(|reg| self.contains_in_graphics(reg)),
            _ => {
                let names = mask.strip_prefix("CustomRegMask(")?.split([',', ')']);
                let mut listed =
                    Vec::from_iter(names.filter_map(|name| PhysReg::named(name.trim().strip_prefix('$')?)));
                listed.sort();
                Box::new(move |reg| listed.binary_search(&reg).is_ok())
            }
        })
    }
}
