//! The forward data flow that places waits and hazard cures.

use super::worklist::Worklist;
use crate::ir::{Block, Emitter, Function, IdVec, NewInst};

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

pub(super) fn insert(func: &mut Function, mut guards: IdVec<Block, Guards>) {
    let mut out = Emitter::new(func);
    for block in guards.ids() {
        if guards[block].is_empty() {
            continue;
        }
        let old = std::mem::take(&mut out.func.blocks[block].insts);
        let mut kept = 0;
        for (position, guard) in guards[block].drain(..) {
            out.insts.extend(&old[kept..position]);
            out.emit(guard);
            kept = position;
        }
        out.insts.extend(&old[kept..]);
        out.finish(block);
    }
}
