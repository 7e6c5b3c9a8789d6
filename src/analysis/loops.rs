//! Natural loops and how they nest.

use std::ops::Range;

use super::{Cfg, Dominators};
use crate::ir::{Block, IdVec};

/// A loop, known by its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Loop {
    pub header: Block,
}

pub(crate) struct Loops {
    innermost: IdVec<Block, Option<Loop>>,
    /// Indexed by the loop's header.
    nests: IdVec<Block, Nest>,
    /// Whether every cycle is one of these loops. A cycle with two entries is not.
    pub is_reducible: bool,
}

#[derive(Clone, Default)]
struct Nest {
    parent: Option<Loop>,
    depth: u32,
    /// The numbers of this loop and of those within it, in a preorder of the nesting.
    within: Range<u32>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let blocks = cfg.block_count();
        let mut loops = Self {
            innermost: IdVec::filled(blocks, None),
            nests: IdVec::filled(blocks, Nest::default()),
            is_reducible: true,
        };
        // A union-find structure. It maps a block to the header of the outermost loop found around it so far.
        let mut outermost: IdVec<Block, Block> = loops.nests.ids().collect();
        let (mut headers, mut pending) = (Vec::new(), Vec::new());
        for &header in cfg.order.iter().rev() {
            for &from in cfg.predecessors[header].iter().filter(|&&from| cfg.position(from) >= cfg.position(header)) {
                if dominators.dominates(header, from) {
                    pending.push(from);
                } else {
                    loops.is_reducible = false;
                }
            }
            if pending.is_empty() {
                continue;
            }
            let this = Some(Loop { header });
            headers.push(header);
            loops.innermost[header] = this;
            while let Some(block) = pending.pop() {
                let block = find(&mut outermost, block);
                if block != header {
                    outermost[block] = header;
                    match loops.innermost[block] {
                        Some(_) => loops.nests[block].parent = this,
                        None => loops.innermost[block] = this,
                    }
                    pending.extend(cfg.predecessors[block].iter().filter(|&&from| cfg.is_reachable(from)));
                }
            }
        }
        loops.number(&headers);
        loops
    }

    /// Numbers the loops in a preorder of their nesting. `headers` must list each loop before the loops around it.
    fn number(&mut self, headers: &[Block]) {
        let mut size = IdVec::filled(self.nests.len(), 1);
        for &header in headers {
            if let Some(parent) = self.nests[header].parent {
                size[parent.header] += size[header];
            }
        }
        let (mut next_inside, mut next_outermost) = (IdVec::filled(self.nests.len(), 0), 0);
        for &header in headers.iter().rev() {
            let parent = self.nests[header].parent;
            let next = parent.map_or(&mut next_outermost, |parent| &mut next_inside[parent.header]);
            let start = std::mem::replace(next, *next + size[header]);
            next_inside[header] = start + 1;
            let depth = parent.map_or(0, |parent| self.nests[parent.header].depth) + 1;
            self.nests[header] = Nest { parent, depth, within: start..start + size[header] };
        }
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    pub fn parent(&self, inner: Loop) -> Option<Loop> {
        self.nests[inner.header].parent
    }

    /// How many loops the block is in.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |inner| self.nests[inner.header].depth)
    }

    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        let within = &self.nests[outer.header].within;
        self.innermost[block].is_some_and(|inner| within.contains(&self.nests[inner.header].within.start))
    }
}

fn find(links: &mut IdVec<Block, Block>, mut block: Block) -> Block {
    while links[block] != block {
        links[block] = links[links[block]];
        block = links[block];
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;

    fn loops_of(successors: &[&str]) -> (Vec<Block>, Loops) {
        let blocks = successors.iter().enumerate().map(|(at, list)| format!("bb.{at}:\n successors: {list}\n"));
        let func = parse_function(&blocks.collect::<String>());
        let cfg = Cfg::new(&func);
        (func.layout, Loops::new(&cfg, &Dominators::new(&cfg)))
    }

    #[test]
    fn loops_nest() {
        let (blocks, loops) = loops_of(&["%bb.1", "%bb.2", "%bb.2, %bb.3", "%bb.1, %bb.4", "%bb.4, %bb.5", ""]);
        assert_eq!(Vec::from_iter(blocks.iter().map(|&block| loops.depth(block))), [0, 1, 2, 1, 1, 0]);
        let outer = Loop { header: blocks[1] };
        assert!(loops.is_reducible && loops.contains(outer, blocks[2]) && !loops.contains(outer, blocks[4]));
    }

    #[test]
    fn a_cycle_with_two_entries_is_no_loop() {
        let (blocks, loops) = loops_of(&["%bb.1, %bb.2", "%bb.2", "%bb.1"]);
        assert!(!loops.is_reducible && loops.depth(blocks[1]) == 0);
    }
}
