//! Removes empty blocks and needless branches, without reordering any block.
//!
//! Before: every block ends in explicit branches. After: a block falls through wherever it can.
//!
//! ```text
//! bb.0: S_CBRANCH_SCC1 %bb.2             bb.0: S_CBRANCH_SCC0 %bb.3
//!       S_BRANCH %bb.1             =>    bb.2: ...
//! bb.1: S_BRANCH %bb.3
//! bb.2: ...
//! ```

use smallvec::SmallVec;

use crate::ir::{Block, Edge, Function, IdVec, NewInst, Operand};
use crate::target::{Opcode, op};

const OPPOSITES: [(Opcode, Opcode); 3] = [
    (op::S_CBRANCH_SCC0, op::S_CBRANCH_SCC1),
    (op::S_CBRANCH_VCCZ, op::S_CBRANCH_VCCNZ),
    (op::S_CBRANCH_EXECZ, op::S_CBRANCH_EXECNZ),
];

fn opposite(opcode: Opcode) -> Option<Opcode> {
    OPPOSITES
        .into_iter()
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .find_map(|(this, other)| (this == opcode).then_some(other))
}

/// Removes each block that holds nothing but an `S_BRANCH`, and sends its predecessors to that branch's target.
pub(super) fn bypass_empty_blocks(func: &mut Function) {
    let onward = |block: Block| match func.blocks[block].insts[..] {
        [only] if func.inst(only).opcode() == op::S_BRANCH => func.inst(only).branch_target(),
        _ => None,
    };
    let mut destination: IdVec<Block, Option<Block>> = IdVec::filled(func.blocks.len(), None);
    for &block in func.layout.iter().skip(1).rev() {
        // If the next block is empty too and has no destination yet, the two may form a cycle. Then keep this one.
        destination[block] =
            onward(block).and_then(|next| destination[next].or(onward(next).is_none().then_some(next)));
    }
    func.layout.retain(|&block| destination[block].is_none());
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        if func.successors(block).all(|next| destination[next].is_none()) {
            continue;
        }
        for at in func.terminators_start(block)..func.blocks[block].insts.len() {
            for operand in func.operands_mut(func.blocks[block].insts[at]) {
                *operand = operand.block().and_then(|old| destination[old]).map_or(*operand, Operand::Block);
            }
        }
        relist_successors(func, block);
    }
}

/// Recomputes the successors of `block` from its branches. The block must not fall through.
pub(super) fn relist_successors(func: &mut Function, block: Block) {
    let mut targets: SmallVec<[Block; 2]> = func.terminators(block).filter_map(|inst| inst.branch_target()).collect();
    targets.sort_unstable();
    targets.dedup();
    func.blocks[block].successors = targets.into_iter().map(Edge::from).collect();
}

/// Removes each branch to the next block. Where a conditional branch leads there, it is inverted first.
pub(super) fn use_fall_through(func: &mut Function) {
    for position in 0..func.layout.len() {
        let (block, next) = (func.layout[position], func.layout.get(position + 1).copied());
        let mut last_two = func.block_insts(block).rev().map(|inst| (inst.id, inst.opcode(), inst.branch_target()));
        let Some((_, op::S_BRANCH, Some(mut otherwise))) = last_two.next() else { continue };
        let condition = last_two.next().and_then(|(id, opcode, target)| Some((id, opposite(opcode)?, target?)));
        drop(last_two);
        let length = func.blocks[block].insts.len();
        match condition {
            Some((_, _, taken)) if taken == otherwise => _ = func.blocks[block].insts.remove(length - 2),
            Some((id, opposite, taken)) if Some(taken) == next => {
                func.replace_inst(id, &NewInst::listing(func.isa(), opposite, [otherwise.into()]));
                otherwise = taken;
            }
            _ => {}
        }
        if Some(otherwise) == next {
            func.blocks[block].insts.pop();
        }
    }
}
