//! Whether each thread that reaches a block's end has accessed some bytes, whichever way it came.
//!
//! The search goes backwards along the paths that one thread can take. An address is an expression
//! of SSA values, so no access can match it before they are defined: a path that gets as far as
//! their definitions goes on to the entry and fails, and a loop's earlier turns never count alone.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::address::{Addresses, Base, Place};
use super::paths::Paths;
use crate::ir::{Block, IdSet, InstRef};
use crate::target::{Flags, PhysReg, op};

/// Limits on one question, and on the accesses from one base that a block remembers.
const MAX_VISITS: usize = 512;
const MAX_RANGES: usize = 256;

pub(super) struct History<'a> {
    paths: Paths<'a>,
    /// What all the threads that leave a block have accessed in it, since it last forgot.
    accessed: FxHashMap<(Block, Base), SmallVec<[Range<i64>; 2]>>,
    /// The blocks across which nothing is known.
    forgetful: IdSet<Block>,
}

/// A step of the search: one bit for each byte of the place that is still unaccounted for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Visit {
    block: Block,
    successor: Option<Block>,
    missing: u64,
}

impl<'a> History<'a> {
    pub fn new(paths: Paths<'a>, addresses: &Addresses) -> Self {
        let Paths { func, cfg, .. } = paths;
        let mut history = Self { paths, accessed: FxHashMap::default(), forgetful: IdSet::default() };
        for &block in &cfg.order {
            if func.block_insts(block).any(forgets) {
                history.forgetful.insert(block);
            }
            // Only some threads may have run what stands before EXEC is restored.
            let restores = |inst: InstRef| matches!(inst.opcode(), op::SI_END_CF | op::SI_ELSE);
            let recent = func.block_insts(block).rev().take_while(|&inst| !forgets(inst) && !restores(inst));
            for place in recent.filter_map(|inst| addresses.of(inst)) {
                let ranges = history.accessed.entry((block, place.base)).or_default();
                ranges.extend((ranges.len() < MAX_RANGES).then_some(place.bytes));
            }
        }
        history
    }

    pub fn covers(&self, place: &Place, block: Block) -> bool {
        let Paths { func, cfg, .. } = self.paths;
        let start = Visit { block, successor: None, missing: byte_mask(&place.bytes, &place.bytes) };
        let (mut pending, mut seen) = (vec![start], FxHashSet::default());
        while let Some(Visit { block, successor, missing }) = pending.pop() {
            let ranges = self.accessed.get(&(block, place.base.clone())).into_iter().flatten();
            let missing = ranges.fold(missing, |missing, range| missing & !byte_mask(&place.bytes, range));
            if missing == 0 {
                continue;
            }
            let is_lost = self.forgetful.contains(block) || Some(&block) == func.layout.first();
            if is_lost || seen.len() + cfg.predecessors[block].len() > MAX_VISITS {
                return false;
            }
            let is_possible = |&&from: &&Block| {
                cfg.is_reachable(from) && successor.is_none_or(|to| self.paths.continues(from, block, to))
            };
            let origins = cfg.predecessors[block].iter().filter(is_possible);
            let visits = origins.map(|&from| Visit { block: from, successor: Some(block), missing });
            pending.extend(visits.filter(|&visit| seen.insert(visit)));
        }
        true
    }
}

/// Unknown code may free memory, and a raw write of EXEC may bring in other threads.
fn forgets(inst: InstRef) -> bool {
    let is_structured = matches!(inst.opcode(), op::SI_IF | op::SI_ELSE | op::SI_LOOP | op::SI_END_CF);
    inst.is(Flags::CALL) || inst.is_inline_asm() || inst.writes_phys(PhysReg::EXEC) && !is_structured
}

/// The bytes of `place`, which has at most 64, that lie in `range`.
fn byte_mask(place: &Range<i64>, range: &Range<i64>) -> u64 {
    let below = |end: i64| !u64::MAX.unbounded_shl((end.clamp(place.start, place.end) - place.start) as u32);
    below(range.end) & !below(range.start)
}
