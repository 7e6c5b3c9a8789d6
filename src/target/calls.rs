//! LLVM's calling conventions for AMDGPU.
//!
//! The constants hold for every release and generation. Which registers a callee saves depends on the release, so each
//! [`Isa`](super::Isa) has its own [`CalleeSaved`].

use std::sync::OnceLock;

use fixedbitset::FixedBitSet;

use super::reg_class::Members;
use super::table::Rows;
use super::{File, PhysReg};

pub(crate) const RETURN_ADDRESS: PhysReg = File::SGPR.tuple(30, 2);
/// A byte offset into each thread's scratch memory. The stack grows upwards.
pub(crate) const STACK_POINTER: PhysReg = File::SGPR.get(32);
pub(crate) const FRAME_POINTER: PhysReg = File::SGPR.get(33);
/// Keeps the incoming stack pointer when the frame is realigned.
pub(crate) const BASE_POINTER: PhysReg = File::SGPR.get(34);
/// Where a callee finds the buffer descriptor of the stack, unless the chip uses flat scratch.
pub(crate) const SCRATCH_DESCRIPTOR: PhysReg = File::SGPR.tuple(0, 4);
pub(crate) const STACK_ALIGNMENT: u64 = 16;
/// A chain function takes its arguments from here on, and owes its caller nothing in the VGPRs below.
pub(crate) const FIRST_CHAIN_VGPR: u32 = 8;
/// How MIR names the registers that a call preserves.
pub(crate) const REGISTER_MASK: &str = "csr_amdgpu";
pub(crate) const GRAPHICS_REGISTER_MASK: &str = "csr_amdgpu_si_gfx";

/// How MIR names the register masks of the default convention and of `amdgpu_gfx`.
pub(super) type MaskNames = [&'static str; 2];
pub(super) const MASKS: MaskNames = [REGISTER_MASK, GRAPHICS_REGISTER_MASK];
pub(super) const MASKS_WITH_AGPRS: MaskNames = ["csr_amdgpu_gfx90ainsts", "csr_amdgpu_si_gfx_gfx90ainsts"];

/// The registers that a function gives back as it found them.
pub(crate) struct CalleeSaved {
    /// The masks of the default convention and of `amdgpu_gfx`.
    pub conventions: MaskNames,
    rows: Rows,
    /// Each mask that has a name, with the first lane of each register that it preserves.
    masks: OnceLock<Vec<(&'static str, FixedBitSet)>>,
}

impl CalleeSaved {
    pub(super) const fn new(conventions: MaskNames, rows: Rows) -> Self {
        Self { conventions, rows, masks: OnceLock::new() }
    }

    fn mask(&self, name: &str) -> Option<impl Fn(PhysReg) -> bool + use<'_>> {
        let parse = |(name, list): (_, &str)| {
            let mut lanes = FixedBitSet::with_capacity(PhysReg::LANE_SPACE);
            lanes.extend(list.split_whitespace().filter_map(Members::parse).flat_map(Members::first_lanes));
            (name, lanes)
        };
        let masks = self.masks.get_or_init(|| self.rows.iter().map(parse).collect());
        let (_, lanes) = masks.iter().find(|(known, _)| *known == name)?;
        Some(|reg: PhysReg| reg.dwords().all(|dword| lanes.contains(dword.lane_range().start)))
    }

    /// Whether the default convention saves all of `reg`.
    pub fn contains(&self, reg: PhysReg) -> bool {
        self.mask(self.conventions[0]).is_some_and(|preserves| preserves(reg))
    }

    /// Whether both have the same conventions.
    pub fn is_like(&self, other: &Self) -> bool {
        let rows = |saved: &Self| saved.conventions.map(|name| saved.rows.iter().find(|row| row.0 == name));
        rows(self) == rows(other)
    }

    /// The same under `amdgpu_gfx`.
    pub fn contains_in_graphics(&self, reg: PhysReg) -> bool {
        self.mask(self.conventions[1]).is_some_and(|preserves| preserves(reg))
    }

    /// A test for the registers that a call preserves, if its register mask, as MIR spells it, is a known one.
    pub fn preserved_by(&self, mask: &str) -> Option<Box<dyn Fn(PhysReg) -> bool + '_>> {
        let Some(list) = mask.strip_prefix("CustomRegMask(") else {
            return Some(Box::new(self.mask(mask)?));
        };
        let names = list.split([',', ')']);
        let mut listed = Vec::from_iter(names.filter_map(|name| PhysReg::named(name.trim().strip_prefix('$')?)));
        listed.sort();
        Some(Box::new(move |reg| listed.binary_search(&reg).is_ok()))
    }
}
