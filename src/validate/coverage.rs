//! Which blocks the compared runs exercised.

use fixedbitset::FixedBitSet;

use crate::interp::{BlockWork, Executable, Listing};
use crate::source::{Diagnostic, Span};

/// A diagnostic points at no more blocks than this.
const MAX_LABELS: usize = 4;

#[derive(Clone, Debug, Default, serde::Serialize)]
pub(crate) struct Coverage {
    /// How many of the `total` blocks the compared runs reached. Only viable blocks count: see
    /// `Summary::viable_blocks`.
    pub reached: usize,
    pub total: usize,
    /// How many more blocks ran only because a comparison was forced.
    pub forced: usize,
    /// The blocks that do real work but never ran, or whose results never flowed into anything that was compared.
    pub unexercised: Vec<Gap>,
}

/// The source lines of one unexercised block.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub(crate) struct Gap {
    #[serde(skip)]
    pub block: usize,
    #[serde(skip)]
    start: Span,
    pub first_line: usize,
    pub last_line: usize,
    pub reached: bool,
}

impl Coverage {
    pub(super) fn new(
        program: &dyn Executable,
        reached: &FixedBitSet,
        forced: &FixedBitSet,
        idle: &FixedBitSet,
        unreachable: &FixedBitSet,
    ) -> Self {
        let (summary, source) = (program.summary(), program.listing().source());
        let (viable, line) = (&FixedBitSet::from_iter(summary.viable_blocks.difference(unreachable)), |span| {
            source.line_and_column(span).0
        });
        let gap = |&BlockWork { block, first, last }: &BlockWork| {
            let reached = reached.contains(block) || forced.contains(block);
            let is_gap = viable.contains(block) && (!reached || idle.contains(block));
            is_gap.then(|| Gap { block, start: first, first_line: line(first), last_line: line(last), reached })
        };
        let unexercised = summary.work.iter().filter_map(gap).collect();
        let forced = (viable & forced).difference_count(reached);
        Self { forced, reached: viable.intersection_count(reached), total: viable.count_ones(..), unexercised }
    }

    /// A diagnostic that lists the unexercised lines of `func`, if it has any. `side` is "BEFORE" or "AFTER".
    pub(super) fn gap(&self, side: &str, func: &dyn Listing) -> Option<Diagnostic> {
        let lines = |gap: &Gap| match (gap.first_line, gap.last_line) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        let listed = Vec::from_iter(self.unexercised.iter().map(lines)).join(", ");
        let label = |diagnostic: Diagnostic, gap: &Gap| {
            let text = if gap.reached {
                "nothing that this block computed was compared"
            } else {
                "no input reached this block"
            };
            diagnostic.label(func.source(), gap.start, text)
        };
        let diagnostic = Diagnostic::unsupported(format!("some lines of {side} were not exercised: {listed}"));
        (!self.unexercised.is_empty()).then(|| self.unexercised.iter().take(MAX_LABELS).fold(diagnostic, label))
    }
}
