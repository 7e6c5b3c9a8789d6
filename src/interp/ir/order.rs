//! The order in which a wave visits blocks, which decides where divergent threads meet again.
//!
//! A wave always runs the earliest block that some thread waits at. Blocks are in topological order, with each loop in
//! one piece, so threads wait at a join until no other can still get there. One that takes a back edge waits for the end
//! of the iteration, and one that leaves a loop waits for the end of the loop. LLVM's structurizer gives code that does
//! the same.

use smallvec::SmallVec;

use crate::entity::{IdSet, IdVec};
use crate::llvm_ir::{BlockId, Body, Operation};

/// Loops that are nested more deeply than this are not kept in one piece. Each thread still takes its own path.
const MAX_DEPTH: usize = 64;

pub(super) struct BlockOrder {
    /// The blocks that a run can reach.
    pub blocks: Vec<BlockId>,
    position: IdVec<BlockId, usize>,
    /// For the header of a loop, its last block.
    loop_end: IdVec<BlockId, Option<BlockId>>,
}

/// A branch to a block.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub target: BlockId,
    /// For a back edge, the block that must run before the threads go on.
    pub after: Option<BlockId>,
}

impl BlockOrder {
    pub fn new(body: &Body) -> Self {
        let mut blocks = reverse_postorder(body);
        let number = positions(&blocks, body);
        let mut predecessors = IdVec::<BlockId, Vec<BlockId>>::filled(body.blocks.len(), Vec::new());
        for &block in &blocks {
            successors(body, block).into_iter().for_each(|successor| predecessors[successor].push(block));
        }
        // Each block gets the numbers of the headers of its loops, from the outermost in, and then its own.
        let mut keys = IdVec::<BlockId, Vec<usize>>::filled(body.blocks.len(), Vec::new());
        for &header in &blocks {
            keys[header].push(number[header]);
            let is_later = |block: &&BlockId| number[**block] > number[header];
            let mut pending = Vec::from_iter(predecessors[header].iter().filter(is_later));
            while let Some(&block) = pending.pop().filter(|_| keys[header].len() < MAX_DEPTH) {
                if keys[block].last() != Some(&number[header]) {
                    keys[block].push(number[header]);
                    pending.extend(predecessors[block].iter().filter(is_later));
                }
            }
        }
        let (headers, mut loop_end) = (blocks.clone(), IdVec::filled(body.blocks.len(), None));
        blocks.sort_by_key(|&block| &keys[block]);
        for &block in &blocks {
            keys[block].iter().for_each(|&header| loop_end[headers[header]] = Some(block));
        }
        Self { position: positions(&blocks, body), blocks, loop_end }
    }

    pub fn edge(&self, from: BlockId, target: BlockId) -> Edge {
        Edge { target, after: self.loop_end[target].filter(|_| self.position[target] <= self.position[from]) }
    }
}

/// The blocks that `block` may branch to. A constant condition leaves only one.
pub(super) fn successors(body: &Body, block: BlockId) -> SmallVec<[BlockId; 2]> {
    match body.insts[body.blocks[block].terminator].operation {
        Operation::CondBr { condition, if_true, if_false } if let Some(truth) = body.immediate(condition) => {
            [if truth != 0 { if_true } else { if_false }].into_iter().collect()
        }
        _ => body.successors(block),
    }
}

fn positions(blocks: &[BlockId], body: &Body) -> IdVec<BlockId, usize> {
    let mut positions = IdVec::filled(body.blocks.len(), usize::MAX);
    blocks.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    positions
}

fn reverse_postorder(body: &Body) -> Vec<BlockId> {
    let (mut postorder, mut seen) = (Vec::new(), IdSet::default());
    let mut path = vec![(body.entry(), successors(body, body.entry()))];
    while let Some((block, unvisited)) = path.last_mut() {
        match unvisited.pop() {
            Some(next) => path.extend(seen.insert(next).then(|| (next, successors(body, next)))),
            None => {
                postorder.push(*block);
                path.pop();
            }
        }
    }
    postorder.reverse();
    postorder
}
