//! Overrides the result of a comparison, so that a run enters a block for which we can find no input.
//!
//! We identify the comparison by the values of its operands, because BEFORE and AFTER have those in common. A pass may
//! commute it, invert it or move it from the SALU to the VALU, and both runs still take the same path.

use crate::semantics::{BitVector, Word};
use crate::target::Relations;

/// Whenever these two values are compared, pretend that the first is in `relation` to the second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forcing {
    pub operands: [Word; 2],
    pub relation: Relations,
    /// It also applies to the forms that selection gives a comparison: with its operands extended from 16 bits, or
    /// with a constant moved by one, as when `x > 5` becomes `x >= 6`.
    pub survives_selection: bool,
}

impl Forcing {
    /// The forced relation of `a` to `b`, if they are this forcing's operands in either order.
    pub(super) fn relation_of(&self, [a, b]: [Word; 2]) -> Option<Relations> {
        let mirrored = match self.relation {
            Relations::LESS => Relations::GREATER,
            Relations::GREATER => Relations::LESS,
            symmetric => symmetric,
        };
        [([a, b], self.relation), ([b, a], mirrored)].into_iter().find(|&(own, _)| self.applies_to(own)).map(|it| it.1)
    }

    fn applies_to(&self, operands: [Word; 2]) -> bool {
        let narrowed = |word: Word| if word.sign_extended(16).low(32) == word { word.low(16) } else { word };
        let distance =
            |side: usize| Some(narrowed(operands[side]).value()?.abs_diff(narrowed(self.operands[side]).value()?));
        let is_near = || match distance(0).zip(distance(1)) {
            Some((0, 0)) => true,
            Some((0, 1) | (1, 0)) => self.relation != Relations::EQUAL,
            _ => false,
        };
        operands == self.operands || self.survives_selection && is_near()
    }
}
