//! A bit set of the 16-bit lanes of one register file.

use std::ops::{BitAnd, BitOr, Not, Range};

use crate::target::{File, LaneMask, PhysReg};

/// The two register files. The scalar one includes the special registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RegFile {
    Scalar,
    Vector,
}

impl RegFile {
    pub fn of(reg: PhysReg) -> Self {
        if reg.is_vector() { Self::Vector } else { Self::Scalar }
    }

    fn first(self) -> PhysReg {
        match self {
            Self::Scalar => File::SGPR.get(0),
            Self::Vector => File::VGPR.get(0),
        }
    }

    /// The register of `lanes` lanes that starts at `lane` of this file.
    pub fn reg(self, lane: u32, lanes: u32) -> PhysReg {
        self.first().slice(lane, lanes)
    }
}

/// Where `reg` starts in its file.
pub(super) fn first_lane(reg: PhysReg) -> u32 {
    (reg.lane_range().start - RegFile::of(reg).first().lane_range().start) as u32
}

/// Splits `lanes`, moved up to start at lane `first`, into the words of a [`LaneSet`]. Yields each word's index and
/// bits.
pub(super) fn words(lanes: LaneMask, first: u32) -> impl Iterator<Item = (usize, u64)> {
    let (word, shift) = (first as usize / 64, first % 64);
    let parts = [(word, lanes.moved_up(shift).0), (word + 1, lanes.moved_down(64 - shift).0)];
    parts.into_iter().filter(|&(word, bits)| bits != 0 && word < LaneSet::WORDS)
}

pub(super) fn words_of(reg: PhysReg) -> impl Iterator<Item = (usize, u64)> {
    words(LaneMask::low(reg.lanes()), first_lane(reg))
}

/// A word with every `step`th bit set, from bit 0. The step is 1, 2, 4 or 8.
pub(super) fn every(step: u32) -> u64 {
    u64::from_le_bytes([[0xff, 0x55, 0x11, 0x01][step.ilog2() as usize]; 8])
}

/// One bit for each of the 512 lanes of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct LaneSet(pub [u64; Self::WORDS]);

impl LaneSet {
    pub const WORDS: usize = 8;
    pub const LANES: u32 = Self::WORDS as u32 * 64;

    pub fn range(lanes: Range<u32>) -> Self {
        let below = |end: u32, word: u32| !u64::MAX.unbounded_shl(end.saturating_sub(word * 64));
        Self(std::array::from_fn(|word| below(lanes.end, word as u32) & !below(lanes.start, word as u32)))
    }

    pub fn of(reg: PhysReg) -> Self {
        let mut set = Self::default();
        words_of(reg).for_each(|(word, bits)| set.0[word] = bits);
        set
    }

    /// The first lane of each dword.
    pub fn dword_starts() -> Self {
        Self([every(2); Self::WORDS])
    }

    pub fn count(self) -> usize {
        self.0.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    /// The lanes of `word` and of the next one.
    pub fn window(&self, word: usize) -> u128 {
        u128::from(self.0[word]) | u128::from(self.0.get(word + 1).copied().unwrap_or(0)) << 64
    }

    /// The lanes of `word` from which a run of `lanes` lanes, at most 64, starts and ends in the set.
    pub fn holding(&self, lanes: u32, word: usize) -> u64 {
        self.0[word] & (self.window(word) >> (lanes - 1)) as u64
    }

    /// The set with every lane moved down by `by`, which must be below 64.
    pub fn moved_down(self, by: u32) -> Self {
        let above = |word: usize| self.0.get(word + 1).map_or(0, |next| next.unbounded_shl(64 - by));
        Self(std::array::from_fn(|word| self.0[word] >> by | above(word)))
    }

    /// The lanes in ascending order.
    pub fn iter(self) -> impl Iterator<Item = u32> {
        let (mut rest, mut word) = (self.0, 0);
        std::iter::from_fn(move || {
            while *rest.get(word)? == 0 {
                word += 1;
            }
            let lane = 64 * word as u32 + rest[word].trailing_zeros();
            rest[word] &= rest[word] - 1;
            Some(lane)
        })
    }
}

impl BitAnd for LaneSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for LaneSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for LaneSet {
    type Output = Self;
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_cross_word_boundaries() {
        let pair = LaneSet::of(File::VGPR.tuple(31, 2));
        assert_eq!(pair, LaneSet::range(62..66));
        assert_eq!(Vec::from_iter(pair.moved_down(3).iter()), [59, 60, 61, 62]);
        assert_eq!(Vec::from_iter((pair & LaneSet::dword_starts()).iter()), [62, 64]);
        assert_eq!(pair.holding(4, 0), 1 << 62);
        assert_eq!(LaneSet::of(File::VGPR.get(300)), LaneSet::default());
    }
}
