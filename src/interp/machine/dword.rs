//! A 32-bit value with per-bit definedness, which is how registers store half of a [`Word`].

use crate::semantics::Word;

/// The value is in the low half and the mask of defined bits in the high half, so the host moves both as one SIMD
/// element. The default is undefined.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Dword(u64);

impl Dword {
    pub const ONES: Self = Self(u64::MAX);

    /// The bits that are set in both, and defined in both.
    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn low_of(word: Word) -> Self {
        Self(word.bits & 0xffff_ffff | word.known << 32)
    }

    /// This dword as a word whose high half is undefined.
    pub fn word(self) -> Word {
        Word { bits: self.0 & 0xffff_ffff, known: self.0 >> 32 }
    }

    pub fn known(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// This dword with the bits of `mask` taken from `other`.
    pub fn with_bits(self, mask: u32, other: Self) -> Self {
        let both_halves = u64::from(mask) << 32 | u64::from(mask);
        Self(self.0 & !both_halves | other.0 & both_halves)
    }

    pub fn rotated(self, amount: u32) -> Self {
        Self(u64::from(self.known().rotate_left(amount)) << 32 | u64::from((self.0 as u32).rotate_left(amount)))
    }

    /// The word that has this dword as its low half.
    pub fn below(self, high: Self) -> Word {
        let (low, high) = (self.word(), high.word());
        Word { bits: low.bits | high.bits << 32, known: low.known | high.known << 32 }
    }
}
