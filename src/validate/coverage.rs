//! Which blocks the compared runs exercised.

use fixedbitset::FixedBitSet;

use crate::interp::Program;
use crate::ir::{Block, Function, Id, InstRef};
use crate::source::Diagnostic;
use crate::target::Flags;

/// A diagnostic points at no more blocks than this.
const MAX_LABELS: usize = 4;

#[derive(Clone, Debug, Default, serde::Serialize)]
pub(crate) struct Coverage {
    /// The blocks that the compared runs reached, of those that a run could pass through.
    pub reached: usize,
    pub total: usize,
    /// The blocks that ran only because a comparison was forced.
    pub forced: usize,
    /// The blocks with work in them that did not run, or whose results reached nothing that was compared.
    pub unexercised: Vec<Gap>,
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub(crate) struct Gap {
    #[serde(skip)]
    block: Block,
    pub first_line: usize,
    pub last_line: usize,
    pub reached: bool,
}

/// A block that only branches does nothing that the blocks around it do not show.
fn work(func: &Function, block: Block) -> impl DoubleEndedIterator<Item = InstRef<'_>> {
    func.block_insts(block).filter(|inst| !inst.is(Flags::META | Flags::BRANCH) && !inst.is_phi())
}

impl Coverage {
    pub(super) fn new(program: &Program, reached: &FixedBitSet, forced: &FixedBitSet, idle: &FixedBitSet) -> Self {
        let (func, viable) = (program.func(), program.viable_blocks());
        let line = |inst: InstRef| func.source().line_and_column(inst.span()).0;
        let gap = |&block: &Block| {
            let reached = reached.contains(block.index()) || forced.contains(block.index());
            let is_gap = viable.contains(block.index()) && (!reached || idle.contains(block.index()));
            let first_line = line(work(func, block).next().filter(|_| is_gap)?);
            Some(Gap { block, first_line, last_line: line(work(func, block).next_back()?), reached })
        };
        let unexercised = func.layout.iter().filter_map(gap).collect();
        let forced = (&viable & forced).difference_count(reached);
        Self { forced, reached: viable.intersection_count(reached), total: viable.count_ones(..), unexercised }
    }

    /// Names the lines of `func`, which is one `side`, that were not exercised.
    pub(super) fn gap(&self, side: &str, func: &Function) -> Option<Diagnostic> {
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
            diagnostic.label(func.source(), work(func, gap.block).next().map_or(func.span, InstRef::span), text)
        };
        let diagnostic = Diagnostic::unsupported(format!("some lines of {side} were not exercised: {listed}"));
        (!self.unexercised.is_empty()).then(|| self.unexercised.iter().take(MAX_LABELS).fold(diagnostic, label))
    }
}
