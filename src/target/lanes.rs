//! Lane masks and subregister indices. A lane is 16 bits of a register, never a thread.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Range};

use super::names::NameTable;

include!(concat!(env!("OUT_DIR"), "/subregs.rs"));

/// Bit `i` stands for bits `16i..16i+16` of a register. A 1024-bit tuple fills the mask.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct LaneMask(pub u64);

impl LaneMask {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);

    /// The lowest `count` lanes.
    pub const fn low(count: u32) -> Self {
        if count >= 64 { Self::ALL } else { Self((1 << count) - 1) }
    }

    pub const fn lane(index: u32) -> Self {
        Self(1).moved_up(index)
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub const fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub const fn moved_up(self, lanes: u32) -> Self {
        Self(self.0.unbounded_shl(lanes))
    }

    pub const fn moved_down(self, lanes: u32) -> Self {
        Self(self.0.unbounded_shr(lanes))
    }

    /// The positions of the set lanes, lowest first.
    pub fn iter(self) -> impl Iterator<Item = u32> {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(u64::trailing_zeros)
    }

    /// Converts to or from LLVM's numbering, which puts each dword's high half first.
    pub const fn with_halves_swapped(self) -> Self {
        const LOW_HALVES: u64 = 0x5555_5555_5555_5555;
        Self((self.0 & LOW_HALVES) << 1 | (self.0 >> 1) & LOW_HALVES)
    }
}

impl fmt::Debug for LaneMask {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "lanes {:#b}", self.0)
    }
}

impl BitOr for LaneMask {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for LaneMask {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Not for LaneMask {
    type Output = Self;
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl BitOrAssign for LaneMask {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAndAssign for LaneMask {
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

/// A subregister index: a run of lanes that LLVM has a name for, or [`SubReg::WHOLE`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct SubReg {
    offset: u8,
    lanes: u8,
}

impl SubReg {
    /// No index: all of a register, whatever its width.
    pub const WHOLE: Self = Self { offset: 0, lanes: 0 };
    pub const LO16: Self = Self { offset: 0, lanes: 1 };
    pub const HI16: Self = Self { offset: 1, lanes: 1 };
    pub const SUB0: Self = Self::dword(0);
    pub const SUB1: Self = Self::dword(1);

    /// `subN`, for `N` below 32.
    pub const fn dword(index: u32) -> Self {
        assert!(index < 32);
        Self { offset: index as u8 * 2, lanes: 2 }
    }

    /// The index of `lanes` lanes from `offset`, if LLVM has one.
    pub fn at(offset: u32, lanes: u32) -> Option<Self> {
        let id = *ID_BY_PLACE.get(offset as usize)?.get(lanes as usize)?;
        BY_ID.get(usize::from(id)).copied()
    }

    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        NAMES.id(name.as_ref()).map(|id| BY_ID[usize::from(id)])
    }

    pub fn suggest(name: &str) -> Option<&'static str> {
        NAMES.nearest(name)
    }

    /// Empty for [`SubReg::WHOLE`].
    pub fn name(self) -> &'static str {
        if self.is_whole() { "" } else { NAMES.name(ID_BY_PLACE[usize::from(self.offset)][usize::from(self.lanes)]) }
    }

    pub const fn is_whole(self) -> bool {
        self.lanes == 0
    }

    /// The first lane.
    pub const fn offset(self) -> u32 {
        self.offset as u32
    }

    /// How many lanes this selects from a register of `register_lanes`.
    pub const fn lanes_of(self, register_lanes: u32) -> u32 {
        if self.is_whole() { register_lanes } else { self.lanes as u32 }
    }

    pub const fn range_of(self, register_lanes: u32) -> Range<u32> {
        self.offset()..self.offset() + self.lanes_of(register_lanes)
    }

    /// The lanes that this names in a register of `register_lanes`; they may reach past its end.
    pub const fn mask_of(self, register_lanes: u32) -> LaneMask {
        LaneMask::low(self.lanes_of(register_lanes)).moved_up(self.offset())
    }

    /// Whether a register of `register_lanes` has this index. No index names a whole register.
    pub const fn fits(self, register_lanes: u32) -> bool {
        self.is_whole() || (self.range_of(register_lanes).end <= register_lanes && (self.lanes as u32) < register_lanes)
    }

    /// The part `inner` of this part: `sub1` then `hi16` is `sub1_hi16`.
    pub fn then(self, inner: Self) -> Option<Self> {
        match (self.is_whole(), inner.is_whole()) {
            (true, _) => Some(inner),
            (_, true) => Some(self),
            _ if inner.offset + inner.lanes > self.lanes => None,
            _ => Self::at(self.offset() + inner.offset(), inner.lanes.into()),
        }
    }
}

impl fmt::Debug for SubReg {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if self.is_whole() { "whole" } else { self.name() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sub(name: &str) -> SubReg {
        SubReg::named(name).unwrap()
    }

    #[test]
    fn every_index_has_llvms_lanes_once_halves_are_swapped() {
        for line in include_str!("tables.txt").split_once("[subregs]\n").unwrap().1.lines() {
            let words: Vec<_> = line.split(' ').skip(2).collect();
            let index = sub(words[0]);
            assert_eq!(index.name(), words[0]);
            assert_eq!(index.mask_of(64).with_halves_swapped().0.to_string(), words[3], "{index:?}");
        }
    }

    #[test]
    fn indices_compose_by_position() {
        assert_eq!(sub("sub1").then(SubReg::HI16), Some(sub("sub1_hi16")));
        assert_eq!(sub("sub0").then(SubReg::LO16), Some(SubReg::LO16));
        assert_eq!(sub("sub2_sub3").then(sub("sub1_lo16")), Some(sub("sub3_lo16")));
        assert_eq!(sub("sub2_sub3").then(sub("sub2")), None);
    }

    #[test]
    fn an_index_fits_only_a_wider_register() {
        assert!(SubReg::HI16.fits(2) && SubReg::SUB1.fits(4));
        assert!(!SubReg::SUB0.fits(2) && !SubReg::SUB1.fits(2) && !SubReg::LO16.fits(1));
    }
}
