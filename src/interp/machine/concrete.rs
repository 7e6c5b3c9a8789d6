//! The two kinds of value that the interpreter computes with.

use crate::semantics::{Defined, Value, Word};

pub(super) trait Concrete: Value + PartialEq + Into<Word> {
    /// Whether this type can represent undefined bits.
    const HAS_UNDEFINED_BITS: bool;

    /// The caller must check that no undefined bit is lost.
    fn from_word(word: Word) -> Self;
}

impl Concrete for Word {
    const HAS_UNDEFINED_BITS: bool = true;

    fn from_word(word: Word) -> Self {
        word
    }
}

impl Concrete for Defined {
    const HAS_UNDEFINED_BITS: bool = false;

    fn from_word(word: Word) -> Self {
        Self(word.bits)
    }
}

/// Fills `column` from `words`. Returns `None` if one has an undefined bit and `V` cannot represent that.
#[inline]
pub(super) fn fill_column<V: Concrete>(column: &mut [V], words: impl Iterator<Item = Word>) -> Option<()> {
    let mut known = u64::MAX;
    for (value, word) in column.iter_mut().zip(words) {
        known &= word.known;
        *value = V::from_word(word);
    }
    (V::HAS_UNDEFINED_BITS || known == u64::MAX).then_some(())
}
