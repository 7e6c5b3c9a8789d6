//! The forward data flow that places waits and hazard cures.

use smallvec::SmallVec;

use super::blocks;
use super::worklist::Worklist;
use crate::ir::{Block, Function, IdVec, NewInst};

/// What may be in flight at some point. The default is nothing.
pub(super) trait InFlight: Clone + Default {
    /// Adds what another path brings, and returns whether any of it is new.
    fn absorb(&mut self, other: &Self) -> bool;
}

/// Instructions to add to one block, each before the position that it comes with, in order.
pub(super) type Guards = Vec<(usize, NewInst)>;

/// Decides the guards of every block. `guard` takes the state from a block's start to its end.
///
/// The state at a block's start only ever grows, so the guards that its last visit chose cover all
/// paths, and each sweep visits only the blocks whose state has grown.
pub(super) fn plan<S: InFlight>(
    func: &Function,
    on_entry: S,
    mut guard: impl FnMut(Block, &mut S, &mut Guards),
) -> IdVec<Block, Guards> {
    let mut starts = IdVec::filled(func.blocks.len(), S::default());
    let mut guards = IdVec::filled(func.blocks.len(), Guards::new());
    let mut positions = IdVec::filled(func.blocks.len(), 0);
    func.layout.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    if let Some(&entry) = func.layout.first() {
        starts[entry] = on_entry;
    }
    let mut unsettled = Worklist::new(func.layout.len());
    while let Some(position) = unsettled.pop() {
        let block = func.layout[position];
        let mut state = starts[block].clone();
        guards[block].clear();
        guard(block, &mut state, &mut guards[block]);
        let grown = func.successors(block).filter(|&successor| starts[successor].absorb(&state));
        grown.for_each(|successor| unsettled.add(positions[successor]));
    }
    guards
}

pub(super) fn insert(func: &mut Function, guards: IdVec<Block, Guards>) {
    for (block, guards) in guards.iter().filter(|(_, guards)| !guards.is_empty()) {
        let added = guards.iter().map(|(position, guard)| (*position, func.add_inst(guard)));
        let added = SmallVec::<[_; 8]>::from_iter(added);
        blocks::insert(func, block, &added);
    }
}
