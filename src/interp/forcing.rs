//! Overrides the result of a comparison, so that a run enters a block for which we can find no input.
//!
//! We identify the comparison by the values of its operands, because BEFORE and AFTER have those in common. A pass may
//! commute it, invert it or move it from the SALU to the VALU, and both runs still take the same path.

use crate::semantics::Word;
use crate::target::Relations;

/// Whenever these two values are compared, pretend that the first is in `relation` to the second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forcing {
    pub operands: [Word; 2],
    pub relation: Relations,
}

impl Forcing {
    /// The forced relation of `a` to `b`, if they are this forcing's operands in either order.
    pub(super) fn relation_of(&self, [a, b]: [Word; 2]) -> Option<Relations> {
        let mirrored = match self.relation {
            Relations::LESS => Relations::GREATER,
            Relations::GREATER => Relations::LESS,
            symmetric => symmetric,
        };
        [([a, b], self.relation), ([b, a], mirrored)].into_iter().find(|(own, _)| *own == self.operands).map(|it| it.1)
    }
}
