//! The dominators and post-dominators of a machine function.

use super::Cfg;
use crate::graph::DominatorTree;
use crate::ir::Block;

pub(crate) type Dominators = DominatorTree<Block>;

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        Self::build(cfg.block_count(), cfg.order.get(..1).unwrap_or_default(), &cfg.successors, &cfg.predecessors)
    }

    /// Post-dominators. A block that reaches no exit is outside the tree.
    pub fn post(cfg: &Cfg) -> Self {
        let exits: Vec<_> = cfg.order.iter().copied().filter(|&block| cfg.successors[block].is_empty()).collect();
        Self::build(cfg.block_count(), &exits, &cfg.predecessors, &cfg.successors)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::syntax::parse_function;

    fn reaches(cfg: &Cfg, goal: Block, avoiding: Block) -> bool {
        let (mut seen, mut pending) = (vec![avoiding], vec![cfg.order[0]]);
        while let Some(block) = pending.pop() {
            if !seen.contains(&block) {
                seen.push(block);
                pending.extend(&cfg.successors[block]);
            }
        }
        seen[1..].contains(&goal)
    }

    proptest! {
        #[test]
        fn a_dominator_lies_on_every_path(edges in prop::collection::vec((0..10, 0..10), 10)) {
            let blocks = edges.iter().enumerate().map(|(at, (a, b))| format!("bb.{at}:\n successors: %bb.{a}, %bb.{b}\n"));
            let cfg = Cfg::new(&parse_function(&blocks.collect::<String>()));
            let tree = Dominators::new(&cfg);
            for &above in &cfg.order {
                for &below in &cfg.order {
                    prop_assert_eq!(tree.dominates(above, below), !reaches(&cfg, below, above));
                }
            }
        }
    }
}
