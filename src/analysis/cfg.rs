//! The control-flow graph: edges in both directions, and an order in which to visit blocks.

use super::Lists;
use crate::ir::{Block, Function, IdSet, IdVec};

pub(crate) struct Cfg {
    pub successors: Lists<Block, Block>,
    pub predecessors: Lists<Block, Block>,
    /// The reachable blocks in reverse postorder: each before its successors, back edges aside.
    pub order: Vec<Block>,
    position: IdVec<Block, Option<u32>>,
}

impl Cfg {
    pub fn new(func: &Function) -> Self {
        let mut edges = Vec::with_capacity(2 * func.layout.len());
        func.layout.iter().for_each(|&from| edges.extend(func.successors(from).map(|to| (from, to))));
        let reversed: Vec<_> = edges.iter().map(|&(from, to)| (to, from)).collect();
        let successors = Lists::new(func.blocks.len(), &edges);
        let order = reverse_postorder(func, &successors);
        let mut position = IdVec::filled(func.blocks.len(), None);
        for (at, &block) in order.iter().enumerate() {
            position[block] = Some(at as u32);
        }
        Self { successors, predecessors: Lists::new(func.blocks.len(), &reversed), order, position }
    }

    /// One past the largest block id.
    pub fn block_count(&self) -> usize {
        self.position.len()
    }

    /// The block's place in [`Cfg::order`], unless it is unreachable.
    pub fn position(&self, block: Block) -> Option<u32> {
        self.position[block]
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block].is_some()
    }
}

fn reverse_postorder(func: &Function, successors: &Lists<Block, Block>) -> Vec<Block> {
    let mut order = Vec::with_capacity(func.layout.len());
    let mut seen = IdSet::with_capacity(func.blocks.len());
    let mut path = Vec::with_capacity(func.layout.len());
    if let Some(&entry) = func.layout.first() {
        path.push((entry, successors[entry].iter()));
        seen.insert(entry);
    }
    while let Some((block, pending)) = path.last_mut() {
        match pending.rfind(|&&next| seen.insert(next)) {
            Some(&next) => path.push((next, successors[next].iter())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
