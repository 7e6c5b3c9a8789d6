//! Dominator trees, by Lengauer and Tarjan's algorithm with path compression.

use std::ops::Range;

use super::Lists;
use crate::entity::{Id, IdVec};

pub(crate) struct DominatorTree<Block> {
    parent: IdVec<Block, Option<Block>>,
    /// The blocks of the tree, each before those that it dominates.
    pub preorder: Vec<Block>,
    /// Where each block's subtree lies in `preorder`. Empty for a block outside the tree.
    subtree: IdVec<Block, Range<u32>>,
}

impl<Block: Id> DominatorTree<Block> {
    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    /// A block dominates itself, unless it is outside the tree.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        !self.subtree[below].is_empty() && self.subtree[above].contains(&self.subtree[below].start)
    }

    /// The block's place in [`DominatorTree::preorder`].
    pub fn preorder_position(&self, block: Block) -> u32 {
        self.subtree[block].start
    }

    /// For post-dominators, the roots are the exits and the edges are reversed.
    pub fn build(
        blocks: usize,
        roots: &[Block],
        forward: &Lists<Block, Block>,
        backward: &Lists<Block, Block>,
    ) -> Self {
        let walk = DfsTree::new(blocks, roots, forward);
        let idom = walk.immediate_dominators(backward);

        // A dominator is numbered before the blocks under it, so one sweep each way lays out the tree.
        let mut size = vec![1_u32; idom.len()];
        for node in (1..idom.len()).rev() {
            size[idom[node]] += size[node];
        }
        let mut next_free = vec![0; idom.len()];
        let mut tree = Self {
            parent: IdVec::filled(blocks, None),
            preorder: walk.blocks.clone(),
            subtree: IdVec::filled(blocks, 0..0),
        };
        for (node, &block) in (1..).zip(&walk.blocks) {
            let start = next_free[idom[node]];
            next_free[idom[node]] += size[node];
            next_free[node] = start + 1;
            tree.parent[block] = idom[node].checked_sub(1).map(|index| walk.blocks[index]);
            tree.subtree[block] = start..start + size[node];
            tree.preorder[start as usize] = block;
        }
        tree
    }
}

/// A depth-first numbering. Node 0 is a virtual root above the real ones.
struct DfsTree<Block> {
    /// Node `n` is `blocks[n - 1]`.
    blocks: Vec<Block>,
    /// Zero for a block that was not reached.
    node: IdVec<Block, usize>,
    parent: Vec<usize>,
}

impl<Block: Id> DfsTree<Block> {
    fn new(blocks: usize, roots: &[Block], forward: &Lists<Block, Block>) -> Self {
        let mut walk = Self {
            blocks: Vec::with_capacity(blocks),
            node: IdVec::filled(blocks, 0),
            parent: Vec::with_capacity(blocks + 1),
        };
        let mut path = Vec::with_capacity(blocks + 1);
        walk.parent.push(0);
        path.push((0, roots.iter()));
        while let Some((from, pending)) = path.last_mut() {
            let Some(&block) = pending.find(|&&block| walk.node[block] == 0) else {
                path.pop();
                continue;
            };
            walk.parent.push(*from);
            walk.blocks.push(block);
            walk.node[block] = walk.blocks.len();
            path.push((walk.blocks.len(), forward[block].iter()));
        }
        walk
    }

    fn immediate_dominators(&self, backward: &Lists<Block, Block>) -> Vec<usize> {
        let nodes = self.parent.len();
        let mut forest = Forest {
            ancestor: self.parent.clone(),
            best: (0..nodes).collect(),
            semi: (0..nodes).collect(),
            path: Vec::new(),
        };
        let mut idom = vec![0; nodes];
        // For each node, a linked list of those whose semidominator it is.
        let (mut first_waiting, mut next_waiting) = (vec![0; nodes], vec![0; nodes]);
        for node in (1..nodes).rev() {
            let mut waiting = first_waiting[node];
            while waiting != 0 {
                idom[waiting] = forest.lowest(waiting, node);
                waiting = next_waiting[waiting];
            }
            let mut semi = self.parent[node];
            for from in backward[self.blocks[node - 1]].iter().map(|&from| self.node[from]).filter(|&from| from != 0) {
                let lowest = forest.lowest(from, node);
                semi = semi.min(forest.semi[lowest]);
            }
            forest.semi[node] = semi;
            next_waiting[node] = std::mem::replace(&mut first_waiting[semi], node);
        }
        for node in 1..nodes {
            let semi = forest.semi[node];
            idom[node] = if semi == 0 || forest.semi[idom[node]] == semi { semi } else { idom[idom[node]] };
        }
        idom
    }
}

/// The nodes whose semidominators are known, linked to their ancestors in the walk.
struct Forest {
    ancestor: Vec<usize>,
    best: Vec<usize>,
    semi: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node with the least semidominator on the path from `node` up through those numbered above `floor`.
    fn lowest(&mut self, node: usize, floor: usize) -> usize {
        let mut top = node;
        while top > floor && self.ancestor[top] > floor {
            self.path.push(top);
            top = self.ancestor[top];
        }
        while let Some(below) = self.path.pop() {
            let above = self.ancestor[below];
            if self.semi[self.best[above]] < self.semi[self.best[below]] {
                self.best[below] = self.best[above];
            }
            self.ancestor[below] = self.ancestor[above];
        }
        self.best[node]
    }
}
