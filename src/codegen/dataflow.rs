//! The forward dataflow solver that decides where to insert waits and hazard fixes.

use smallvec::SmallVec;

use super::blocks;
use super::worklist::Worklist;
use crate::ir::{Block, Function, IdVec, NewInst};

/// The operations that may be in flight at one point of the code. The default state has none.
pub(super) trait DataflowState: Clone + Default {
    /// Merges in the state from another predecessor, and returns whether `self` changed.
    fn join(&mut self, other: &Self) -> bool;
}

/// The instructions to add to one block, in order. Each is paired with the position that it goes before.
pub(super) type Insertions = Vec<(usize, NewInst)>;

/// Decides what to insert in every block. `visit_block` advances a state from the start of a block to its end, and
/// lists the instructions that the block needs on the way.
///
/// A block is visited again whenever the state at its start grows. That state never shrinks, so the insertions from the
/// last visit are right for all paths.
pub(super) fn plan<S: DataflowState>(
    func: &Function,
    on_entry: S,
    mut visit_block: impl FnMut(Block, &mut S, &mut Insertions),
) -> IdVec<Block, Insertions> {
    let mut starts = IdVec::filled(func.blocks.len(), S::default());
    let mut insertions = IdVec::filled(func.blocks.len(), Insertions::new());
    let mut positions = IdVec::filled(func.blocks.len(), 0);
    func.layout.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    if let Some(&entry) = func.layout.first() {
        starts[entry] = on_entry;
    }
    let mut unsettled = Worklist::new(func.layout.len());
    while let Some(position) = unsettled.pop() {
        let block = func.layout[position];
        let mut state = starts[block].clone();
        insertions[block].clear();
        visit_block(block, &mut state, &mut insertions[block]);
        for successor in func.successors(block) {
            if starts[successor].join(&state) {
                unsettled.add(positions[successor]);
            }
        }
    }
    insertions
}

pub(super) fn insert(func: &mut Function, insertions: IdVec<Block, Insertions>) {
    for (block, insertions) in insertions.iter().filter(|(_, insertions)| !insertions.is_empty()) {
        let added = insertions.iter().map(|(position, new)| (*position, func.add_inst(new)));
        let added = SmallVec::<[_; 8]>::from_iter(added);
        blocks::insert(func, block, &added);
    }
}
