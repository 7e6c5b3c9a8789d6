//! The CFG, dominators and loops of a function, and the uses that are temporally divergent.
//!
//! Threads may leave a divergent loop in different iterations. A VGPR then keeps what each thread last wrote. An SGPR
//! keeps what the wave last wrote, so after the loop it is wrong for every thread that left early. A pass must
//! therefore not make such a use read an SGPR.
//!
//! [`crate::analysis::DivergentFlow`] answers the same question conservatively, for any graph. Lowering needs more: the
//! exact loops, which may share a header, and the latch of each, where it merges the threads' bits.

use std::cell::OnceCell;

use crate::analysis::{Cfg, Dominators, Loop, Loops};
use crate::ir::{Block, Function, IdVec, InstRef};
use crate::target::{Flags, op};

/// A loop that repeats while any thread is active.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct DivergentLoop {
    pub header: Block,
    pub latch: Block,
}

/// Where an operand is read: in `block`, or for a PHI on the edge from `block` to `towards`.
#[derive(Clone, Copy)]
pub(crate) struct UseLocation {
    block: Block,
    towards: Option<Block>,
}

impl UseLocation {
    pub fn within(block: Block) -> Self {
        Self { block, towards: None }
    }

    /// The location of operand `index` of `inst`, which is in `block`.
    pub fn of_operand(inst: InstRef, index: usize, block: Block) -> Self {
        match inst.is_phi().then(|| inst.operands().get(index + 1)?.block()).flatten() {
            Some(from) => Self { block: from, towards: Some(block) },
            None => Self::within(block),
        }
    }
}

/// A pass that only reorders blocks keeps this valid.
pub(crate) struct CfgInfo {
    pub cfg: Cfg,
    /// `None` if the function has no back edge.
    pub loops: Option<Loops>,
    dominators: OnceCell<Dominators>,
    /// For a block that dominates the latch of a divergent loop that it is in, the innermost such loop.
    innermost: IdVec<Block, Option<DivergentLoop>>,
    /// The parent of each divergent loop, indexed by the loop's latch.
    outer: IdVec<Block, Option<DivergentLoop>>,
}

impl CfgInfo {
    pub fn new(func: &Function) -> Self {
        let cfg = Cfg::new(func);
        let jumps_back = |&from: &Block| cfg.successors[from].iter().any(|&to| cfg.position(to) <= cfg.position(from));
        let dominators = OnceCell::new();
        let loops = cfg.order.iter().any(jumps_back);
        let loops = loops.then(|| Loops::new(&cfg, dominators.get_or_init(|| Dominators::new(&cfg))));
        let mut flow = Self { cfg, loops, dominators, innermost: IdVec::default(), outer: IdVec::default() };
        flow.find_divergent_loops(func);
        flow
    }

    fn find_divergent_loops(&mut self, func: &Function) {
        let mut found = self.cfg.order.iter().filter_map(|&latch| closed_by(func, latch)).peekable();
        if found.peek().is_none() {
            return;
        }
        let dominators = self.dominators();
        let mut innermost = IdVec::filled(self.cfg.block_count(), None);
        let mut outer = innermost.clone();
        // An inner latch dominates the outer one, so inner loops come first and can be stepped over.
        for this in found {
            let mut next = Some(this.latch);
            while let Some(block) = next.filter(|&block| dominators.dominates(this.header, block)) {
                let inner: DivergentLoop = *innermost[block].get_or_insert(this);
                if inner != this {
                    outer[inner.latch].get_or_insert(this);
                }
                next = dominators.parent(if inner == this { block } else { inner.header });
            }
        }
        (self.innermost, self.outer) = (innermost, outer);
    }

    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(&self.cfg))
    }

    /// How many loops the block is in.
    pub fn depth(&self, block: Block) -> u32 {
        self.loops.as_ref().map_or(0, |loops| loops.depth(block))
    }

    /// The only block from which the loop is entered, if that block leads nowhere else.
    pub fn preheader(&self, func: &Function, around: Loop) -> Option<Block> {
        let loops = self.loops.as_ref()?;
        let mut entries = self.cfg.predecessors[around.header].iter().filter(|&&from| !loops.contains(around, from));
        let entry = *entries.next().filter(|_| entries.next().is_none())?;
        func.terminators(entry).all(|branch| branch.opcode() == op::S_BRANCH).then_some(entry)
    }

    /// The divergent loops that lie between a definition in block `def` and its use at `place`, innermost first.
    pub fn exited_loops(&self, def: Block, place: UseLocation) -> impl Iterator<Item = DivergentLoop> {
        let loops = std::iter::successors(self.innermost.get(def).copied().flatten(), |inner| self.outer[inner.latch]);
        loops.take_while(move |around| match place.towards {
            _ if place.block != around.latch => self.dominators().dominates(around.latch, place.block),
            towards => towards.is_some_and(|to| to != around.header),
        })
    }

    /// Whether an SGPR that block `def` wrote still holds the right value for every thread at `place`.
    pub fn holds_value_at(&self, def: Block, place: UseLocation) -> bool {
        self.exited_loops(def, place).next().is_none()
    }
}

/// The divergent loop whose latch is `latch`, if there is one.
fn closed_by(func: &Function, latch: Block) -> Option<DivergentLoop> {
    let repeats = |inst: &InstRef| matches!(inst.opcode(), op::SI_LOOP | op::SI_WATERFALL_LOOP | op::S_CBRANCH_EXECNZ);
    let branch = func.block_insts(latch).rev().take_while(|inst| inst.is(Flags::TERMINATOR)).find(repeats)?;
    Some(DivergentLoop { header: branch.branch_target()?, latch })
}
