//! Walks all paths from one instruction, forwards or backwards, and carries a small state along each.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use crate::analysis::Cfg;
use crate::ir::{Block, Function, InstRef};
use crate::target::{Flags, op};

pub(super) struct Paths<'f> {
    pub func: &'f Function,
    pub cfg: Cfg,
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    block: Block,
    position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// The pairs of a block and a state that have been visited. Searches that share this set do not repeat each other's
/// work, which keeps their total time close to linear.
pub(super) type Seen<S> = FxHashSet<(Block, S)>;

fn is_executed(inst: InstRef) -> bool {
    !inst.is(Flags::META) && inst.opcode() != op::BUNDLE
}

impl<'f> Paths<'f> {
    pub fn new(func: &'f Function) -> Self {
        Self { func, cfg: Cfg::new(func) }
    }

    /// The reachable instructions that emit code.
    pub fn insts(&self) -> impl Iterator<Item = (Point, InstRef<'f>)> {
        let func = self.func;
        let placed = move |&block: &Block| {
            func.block_insts(block).enumerate().map(move |(position, inst)| (Point { block, position }, inst))
        };
        self.cfg.order.iter().flat_map(placed).filter(|&(_, inst)| is_executed(inst))
    }

    /// Calls `step` on each instruction of each path that leads on from `start`, until it returns `None`.
    pub fn follow<S: Clone + Eq + Hash>(
        &self,
        start: Point,
        direction: Direction,
        state: S,
        seen: &mut Seen<S>,
        mut step: impl FnMut(InstRef<'f>, S) -> Option<S>,
    ) {
        let all = |block: Block| &self.func.blocks[block].insts[..];
        let (first, neighbours) = match direction {
            Direction::Forward => (&all(start.block)[start.position + 1..], &self.cfg.successors),
            Direction::Backward => (&all(start.block)[..start.position], &self.cfg.predecessors),
        };
        let (mut next, mut pending) = (Some((start.block, first, state)), Vec::new());
        while let Some((block, insts, state)) = next {
            let mut insts = insts.iter().map(|&inst| self.func.inst(inst)).filter(|&inst| is_executed(inst));
            let end = match direction {
                Direction::Forward => insts.try_fold(state, |state, inst| step(inst, state)),
                Direction::Backward => insts.try_rfold(state, |state, inst| step(inst, state)),
            };
            if let Some(state) = end {
                let new = neighbours[block].iter().filter(|&&neighbour| seen.insert((neighbour, state.clone())));
                pending.extend(new.map(|&neighbour| (neighbour, all(neighbour), state.clone())));
            }
            next = pending.pop();
        }
    }
}
