//! Where a value leaves a loop that threads leave at different times.
//!
//! A VGPR keeps what each thread last wrote. An SGPR keeps what the wave last wrote, so past such
//! an exit it is stale for every thread that left early.

use crate::analysis::{Cfg, Dominators};
use crate::ir::{Block, Function, IdVec, InstRef};
use crate::target::op;

/// A loop that repeats while any thread is active.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct DivergentLoop {
    pub header: Block,
    pub latch: Block,
}

/// Where an operand is read: in `block`, or for a PHI on the edge from there to `towards`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    block: Block,
    towards: Option<Block>,
}

impl Place {
    pub fn within(block: Block) -> Self {
        Self { block, towards: None }
    }

    /// For operand `index` of an instruction that `block` lists.
    pub fn of_operand(inst: InstRef, index: usize, block: Block) -> Self {
        match inst.is_phi().then(|| inst.operands().get(index + 1)?.block()).flatten() {
            Some(from) => Self { block: from, towards: Some(block) },
            None => Self::within(block),
        }
    }
}

#[derive(Default)]
pub(super) struct Exits {
    /// Most functions have no divergent loop, and are spared the analysis.
    dominators: Option<Dominators>,
    /// For a block that dominates the latch of a loop that it is in, the innermost such loop.
    innermost: IdVec<Block, Option<DivergentLoop>>,
    /// The next loop out, by latch.
    outer: IdVec<Block, Option<DivergentLoop>>,
}

impl Exits {
    pub fn new(func: &Function) -> Self {
        if func.layout.iter().all(|&block| closed_by(func, block).is_none()) {
            return Self::default();
        }
        let cfg = Cfg::new(func);
        let dominators = Dominators::new(&cfg);
        let (mut innermost, mut outer) =
            (IdVec::filled(cfg.block_count(), None), IdVec::filled(cfg.block_count(), None));
        // An inner latch dominates the outer one, so inner loops come first and can be stepped over.
        for this in cfg.order.iter().filter_map(|&latch| closed_by(func, latch)) {
            let mut next = Some(this.latch);
            while let Some(block) = next.filter(|&block| dominators.dominates(this.header, block)) {
                let inner: DivergentLoop = *innermost[block].get_or_insert(this);
                if inner != this {
                    outer[inner.latch].get_or_insert(this);
                }
                next = dominators.parent(if inner == this { block } else { inner.header });
            }
        }
        Self { dominators: Some(dominators), innermost, outer }
    }

    /// The loops that a value from block `def` has left by the time it is read at `place`, innermost first.
    pub fn crossed(&self, def: Block, place: Place) -> impl Iterator<Item = DivergentLoop> {
        let loops = std::iter::successors(self.innermost.get(def).copied().flatten(), |inner| self.outer[inner.latch]);
        loops.take_while(move |around| match place.towards {
            _ if place.block != around.latch => {
                self.dominators.as_ref().is_some_and(|tree| tree.dominates(around.latch, place.block))
            }
            towards => towards.is_some_and(|to| to != around.header),
        })
    }

    /// Whether an SGPR from block `def` still holds each thread's value at `place`.
    pub fn is_current(&self, def: Block, place: Place) -> bool {
        self.crossed(def, place).next().is_none()
    }
}

fn closed_by(func: &Function, latch: Block) -> Option<DivergentLoop> {
    let repeats = |inst: &InstRef| matches!(inst.opcode(), op::SI_LOOP | op::SI_WATERFALL_LOOP | op::S_CBRANCH_EXECNZ);
    let branch = func.terminators(latch).find(repeats)?;
    Some(DivergentLoop { header: branch.branch_target()?, latch })
}
