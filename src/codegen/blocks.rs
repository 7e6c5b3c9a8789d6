//! Cutting blocks in pieces, and adding to their ends.

use crate::ir::{Block, Function, NewInst};
use crate::target::op;

/// Cuts `block` before each of `positions`, which ascend and precede its terminators. Returns the
/// pieces, `block` first, for the caller to lay out. Each falls through to the next.
pub(super) fn cut(func: &mut Function, block: Block, positions: &[usize]) -> Vec<Block> {
    let mut pieces = vec![block];
    pieces.extend(positions.iter().map(|_| func.new_block()));
    let mut successors = std::mem::take(&mut func.blocks[block].successors);
    for (&position, &piece) in positions.iter().zip(&pieces[1..]).rev() {
        func.blocks[piece].insts = func.blocks[block].insts.split_off(position);
        func.blocks[piece].successors = std::mem::replace(&mut successors, [piece.into()].into_iter().collect());
    }
    func.blocks[block].successors = successors;
    pieces
}

pub(super) fn append(func: &mut Function, block: Block, insts: impl IntoIterator<Item = NewInst>) {
    for new in insts {
        let inst = func.add_inst(&new);
        func.blocks[block].insts.push(inst);
    }
}

/// Ends `block` with a branch to `target`.
pub(super) fn jump(func: &mut Function, block: Block, target: Block) {
    append(func, block, [NewInst::listing(op::S_BRANCH, [target.into()])]);
    func.blocks[block].successors.push(target.into());
}
