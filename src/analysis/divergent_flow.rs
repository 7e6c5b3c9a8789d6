//! Finds the joins of divergent branches, and the loops that threads leave in different iterations.
//!
//! Threads diverge only at an instruction that narrows EXEC and branches, such as `SI_IF` or `SI_LOOP`. A scalar branch
//! takes the whole wave one way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Cfg, Dominators, Lists, Loop, Loops};
use crate::ir::{Block, Function, IdSet, IdVec};
use crate::target::{Flags, PhysReg};

#[derive(Default)]
pub(crate) struct DivergentFlow {
    joins: IdSet<Block>,
    /// The loops, and the innermost divergent loop around each block. `None` if no loop is divergent.
    loops: Option<(Loops, IdVec<Block, Option<Loop>>)>,
}

impl DivergentFlow {
    pub fn new(func: &Function) -> Self {
        let branches: Vec<_> = func.layout.iter().copied().filter(|&block| splits_threads(func, block)).collect();
        if branches.is_empty() {
            return Self::default();
        }
        let cfg = Cfg::new(func);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut flow = Self::default();
        let frontiers = forward_frontiers(&cfg, &dominators);
        let branches: Vec<_> = branches.into_iter().filter(|&block| cfg.is_reachable(block)).collect();
        for &branch in &branches {
            flow.add_joins(&cfg, &frontiers, branch);
        }
        let divergent = flow.divergent_loops(&cfg, &loops, &branches);
        let mut nearest = IdVec::filled(cfg.block_count(), None);
        for &block in &cfg.order {
            nearest[block] = loops.innermost(block).and_then(|inner| match inner.header {
                header if divergent.contains(header) => Some(inner),
                _ => nearest[loops.parent(inner)?.header],
            });
            // In a cycle with two entries, threads can meet anywhere.
            if !loops.is_reducible {
                flow.joins.insert(block);
            }
        }
        flow.loops = divergent.iter().next().map(|_| (loops, nearest));
        flow
    }

    /// Whether threads can arrive at `block` together from different predecessors.
    pub fn is_join(&self, block: Block) -> bool {
        self.joins.contains(block)
    }

    pub fn has_divergent_loops(&self) -> bool {
        self.loops.is_some()
    }

    /// Whether threads in `to` may hold what different iterations of a loop computed in `from`.
    pub fn leaves_divergent_loop(&self, from: Block, to: Block) -> bool {
        self.loops
            .as_ref()
            .is_some_and(|(loops, nearest)| nearest[from].is_some_and(|outer| !loops.contains(outer, to)))
    }

    /// Marks the joins of the divergent branch that ends `branch`.
    ///
    /// Each successor gets its own label, and the labels are propagated forwards. A block that two different labels
    /// reach is a join. The blocks that a block dominates all share its label, so the walk jumps straight to its
    /// dominance frontier.
    fn add_joins(&mut self, cfg: &Cfg, frontiers: &Lists<Block, Block>, branch: Block) {
        let arrival = |block: Block, label: (Block, bool)| Reverse((cfg.position(block), block, label));
        let onwards = cfg.successors[branch].iter().filter(|&&next| cfg.position(next) > cfg.position(branch));
        let mut arrivals: BinaryHeap<_> = onwards.map(|&next| arrival(next, (next, false))).collect();
        while let Some(Reverse((_, block, mut label))) = arrivals.pop() {
            while let Some(&Reverse((_, _, other))) = arrivals.peek().filter(|Reverse((_, next, _))| *next == block) {
                arrivals.pop();
                if other != label {
                    self.joins.insert(block);
                    label = (block, true);
                }
            }
            if !arrivals.is_empty() {
                arrivals.extend(frontiers[block].iter().map(|&next| arrival(next, label)));
            }
        }
    }

    /// The headers of the divergent loops. A loop is divergent if the paths from a divergent branch in it do not meet
    /// again within the same iteration.
    fn divergent_loops(&mut self, cfg: &Cfg, loops: &Loops, branches: &[Block]) -> IdSet<Block> {
        let post = Dominators::post(cfg);
        let (mut divergent, mut holds_branch) = (IdSet::default(), IdSet::default());
        for &branch in branches {
            let around = || std::iter::successors(loops.innermost(branch), |&inner| loops.parent(inner));
            let meets_in = |outer: Loop| {
                post.parent(branch).is_some_and(|meeting| meeting != outer.header && loops.contains(outer, meeting))
            };
            for outer in around().take_while(|&outer| !meets_in(outer)) {
                divergent.insert(outer.header);
            }
            for outer in around().take_while(|outer| holds_branch.insert(outer.header)) {
                let latches = cfg.predecessors[outer.header].iter().filter(|&&from| loops.contains(outer, from));
                if latches.count() > 1 {
                    divergent.insert(outer.header);
                    self.joins.insert(outer.header);
                }
            }
        }
        // Threads that leave in different iterations meet at the exits.
        for &from in &cfg.order {
            let Some(inner) = loops.innermost(from).filter(|inner| divergent.contains(inner.header)) else { continue };
            for &to in cfg.successors[from].iter().filter(|&&to| !loops.contains(inner, to)) {
                if cfg.predecessors[to].iter().filter(|&&from| cfg.position(from) < cfg.position(to)).nth(1).is_some() {
                    self.joins.insert(to);
                }
            }
        }
        divergent
    }
}

fn splits_threads(func: &Function, block: Block) -> bool {
    let mut terminators = func.block_insts(block).rev().take_while(|inst| inst.is(Flags::TERMINATOR));
    terminators.any(|inst| inst.reads_phys(PhysReg::EXEC) || inst.writes_phys(PhysReg::EXEC))
        && func.blocks[block].successors.len() > 1
}

/// Dominance frontiers, leaving back edges out.
fn forward_frontiers(cfg: &Cfg, dominators: &Dominators) -> Lists<Block, Block> {
    let mut pairs = Vec::new();
    let mut latest = IdVec::filled(cfg.block_count(), None);
    for &join in &cfg.order {
        for &from in cfg.predecessors[join]
            .iter()
            .filter(|&&from| cfg.is_reachable(from) && cfg.position(from) < cfg.position(join))
        {
            let upwards = std::iter::successors(Some(from), |&block| dominators.parent(block));
            let below_dominator = upwards.take_while(|&block| Some(block) != dominators.parent(join));
            for block in below_dominator {
                if latest[block] == Some(join) {
                    break;
                }
                latest[block] = Some(join);
                pairs.push((block, join));
            }
        }
    }
    Lists::new(cfg.block_count(), &pairs)
}
