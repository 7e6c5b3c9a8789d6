//! One thread's share of a value, and the types of values.

use std::fmt;

use crate::semantics::bit_vector::BitVector;
use crate::semantics::format::Format;
use crate::semantics::word::Word;

/// Poison, or up to 64 bits that are each 0, 1 or undefined. The bits above the width of its type are defined zeros.
///
/// Masking can remove undefined bits, but nothing except `select` and `freeze` removes poison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Element(Word);

impl Element {
    /// No `Word` has a bit set where it is undefined, which leaves this pattern free.
    pub const POISON: Self = Self(Word { bits: 1, known: 0 });
    pub const ZERO: Self = Self::defined(0);

    pub const fn defined(bits: u64) -> Self {
        Self(Word::defined(bits))
    }

    /// `undef` of this many bits.
    pub fn undefined(bits: u32) -> Self {
        Self(Word::UNDEFINED.low(bits))
    }

    pub fn is_poison(self) -> bool {
        self.0.bits & !self.0.known != 0
    }

    /// Its bits. Poison has no defined one.
    pub fn word(self) -> Word {
        Word::new(self.0.bits, self.0.known)
    }

    /// The number, if it is wholly defined.
    pub fn value(self) -> Option<u64> {
        self.0.value()
    }
}

impl From<Word> for Element {
    fn from(word: Word) -> Self {
        Self(word)
    }
}

impl fmt::Debug for Element {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_poison() { out.write_str("poison") } else { self.0.fmt(out) }
    }
}

/// A pointer is an integer of its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ElementType {
    Integer(u32),
    Float(Format),
}

impl ElementType {
    pub fn bits(self) -> u32 {
        match self {
            Self::Integer(bits) => bits,
            Self::Float(format) => format.bits(),
        }
    }

    pub fn columns(self) -> usize {
        self.bits().div_ceil(64) as usize
    }

    /// How a float operation reads it. Generic MIR has only integers, and means half, float or double by their widths.
    pub(super) fn format(self) -> Option<Format> {
        match self {
            Self::Integer(bits) => Format::with_bits(bits),
            Self::Float(format) => Some(format),
        }
    }
}

/// A vector, or a scalar if `count` is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ValueType {
    pub element: ElementType,
    pub count: u32,
}

impl ValueType {
    pub const fn integer(bits: u32) -> Self {
        Self { element: ElementType::Integer(bits), count: 1 }
    }

    pub fn bits(self) -> u32 {
        self.element.bits() * self.count
    }

    pub fn columns(self) -> usize {
        self.element.columns() * self.count as usize
    }

    /// How many bits each of its columns holds.
    pub fn column_widths(self) -> impl Iterator<Item = u32> {
        let bits = self.element.bits();
        (0..self.count).flat_map(move |_| (0..bits).step_by(64).map(move |start| (bits - start).min(64)))
    }
}

impl From<ElementType> for ValueType {
    fn from(element: ElementType) -> Self {
        Self { element, count: 1 }
    }
}
