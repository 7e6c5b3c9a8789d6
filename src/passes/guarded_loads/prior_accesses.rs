//! Decides whether every thread that reaches the end of a block has already accessed some bytes, on whichever path it
//! came.
//!
//! The search goes backwards along the paths that a single thread can take. An address is an expression of SSA values,
//! so no access before their definitions can match it. A path that gets as far as those definitions therefore goes on
//! to the entry and fails. That is why an access in an earlier iteration of a loop is never enough by itself.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::address::{Addresses, Base, MemoryLocation};
use super::paths::ThreadPaths;
use crate::ir::{Block, IdSet, InstRef};
use crate::target::{Flags, PhysReg, op};

/// The most blocks that one query may visit.
const MAX_VISITS: usize = 512;
/// The most accesses from one base that are remembered for a block.
const MAX_RANGES: usize = 256;

pub(super) struct PriorAccesses<'a> {
    paths: ThreadPaths<'a>,
    /// The bytes that all threads leaving a block have accessed in it, after its last invalidating instruction.
    accessed: FxHashMap<(Block, Base), SmallVec<[Range<i64>; 2]>>,
    /// The blocks that contain an invalidating instruction. The search cannot pass them.
    invalidating: IdSet<Block>,
}

/// A state of the search. `missing` has one bit for each byte that no access on this path has covered yet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Visit {
    block: Block,
    successor: Option<Block>,
    missing: u64,
}

impl<'a> PriorAccesses<'a> {
    pub fn new(paths: ThreadPaths<'a>, addresses: &Addresses) -> Self {
        let ThreadPaths { func, cfg, .. } = paths;
        let mut history = Self { paths, accessed: FxHashMap::default(), invalidating: IdSet::default() };
        for &block in &cfg.order {
            if func.block_insts(block).any(invalidates) {
                history.invalidating.insert(block);
            }
            // Only some threads may have run what stands before EXEC is restored.
            let restores = |inst: InstRef| matches!(inst.opcode(), op::SI_END_CF | op::SI_ELSE);
            let recent = func.block_insts(block).rev().take_while(|&inst| !invalidates(inst) && !restores(inst));
            for place in recent.filter_map(|inst| addresses.of(inst)) {
                let ranges = history.accessed.entry((block, place.base)).or_default();
                ranges.extend((ranges.len() < MAX_RANGES).then_some(place.bytes));
            }
        }
        history
    }

    pub fn covers(&self, place: &MemoryLocation, block: Block) -> bool {
        let ThreadPaths { func, cfg, .. } = self.paths;
        let start = Visit { block, successor: None, missing: byte_mask(&place.bytes, &place.bytes) };
        let (mut pending, mut seen) = (vec![start], FxHashSet::default());
        while let Some(Visit { block, successor, missing }) = pending.pop() {
            let ranges = self.accessed.get(&(block, place.base.clone())).into_iter().flatten();
            let missing = ranges.fold(missing, |missing, range| missing & !byte_mask(&place.bytes, range));
            if missing == 0 {
                continue;
            }
            let is_lost = self.invalidating.contains(block) || Some(&block) == func.layout.first();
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

/// Whether earlier accesses prove nothing after `inst`. Unknown code may free memory, and a direct write of EXEC may
/// activate other threads.
fn invalidates(inst: InstRef) -> bool {
    let is_structured = matches!(inst.opcode(), op::SI_IF | op::SI_ELSE | op::SI_LOOP | op::SI_END_CF);
    inst.is(Flags::CALL) || inst.is_inline_asm() || inst.writes_phys(PhysReg::EXEC) && !is_structured
}

/// The bytes of `place`, which has at most 64, that lie in `range`.
fn byte_mask(place: &Range<i64>, range: &Range<i64>) -> u64 {
    let below = |end: i64| !u64::MAX.unbounded_shl((end.clamp(place.start, place.end) - place.start) as u32);
    below(range.end) & !below(range.start)
}
