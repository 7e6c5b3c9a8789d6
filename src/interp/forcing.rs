//! Comparisons that are told how to come out, so that a run enters a block which no input that we can find leads to.
//!
//! A comparison is known by its operands' values, since those are what two versions of a function share. It may be
//! commuted, inverted or on another unit in the other version, and it still takes the run the same way.

use crate::semantics::Word;
use crate::target::Relations;

/// Wherever these two values are compared, the first stands in `relation` to the second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forcing {
    pub operands: [Word; 2],
    pub relation: Relations,
}

impl Forcing {
    /// How `operands` are to relate, if they are the ones that this is about.
    pub(super) fn relation_of(&self, [a, b]: [Word; 2]) -> Option<Relations> {
        let mirrored = match self.relation {
            Relations::LESS => Relations::GREATER,
            Relations::GREATER => Relations::LESS,
            symmetric => symmetric,
        };
        [([a, b], self.relation), ([b, a], mirrored)].into_iter().find(|(own, _)| *own == self.operands).map(|it| it.1)
    }
}
