//! A set of whole VGPRs.

use std::ops::BitOrAssign;

use bitvec::BitArr;

use crate::target::{File, PhysReg};

const VGPRS: usize = 256;

#[derive(Clone, Copy, Default)]
pub(super) struct VgprSet(BitArr!(for VGPRS, in u64));

impl VgprSet {
    /// Adds each VGPR that holds a part of `reg`. A scalar register adds none.
    pub fn insert(&mut self, reg: PhysReg) {
        numbers(reg).for_each(|number| self.0.set(number, true));
    }

    pub fn remove(&mut self, reg: PhysReg) {
        numbers(reg).for_each(|number| self.0.set(number, false));
    }

    pub fn overlaps(&self, reg: PhysReg) -> bool {
        numbers(reg).any(|number| self.0[number])
    }

    pub fn iter(&self) -> impl Iterator<Item = PhysReg> {
        self.0.iter_ones().map(|number| File::VGPR.get(number as u32))
    }

    /// The lowest register of `lanes` lanes that does not overlap the set.
    pub fn first_outside(&self, lanes: u32) -> Option<PhysReg> {
        let first = self.0.windows(lanes.div_ceil(2) as usize).position(|window| window.not_any())?;
        Some(File::VGPR.get(first as u32).slice(0, lanes))
    }
}

impl BitOrAssign for VgprSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

fn numbers(reg: PhysReg) -> std::ops::Range<usize> {
    match reg.place() {
        Some((File::VGPR, first)) => first as usize..(first as usize + reg.dwords().len()).min(VGPRS),
        _ => 0..0,
    }
}
