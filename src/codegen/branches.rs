//! Branches of any distance.
//!
//! Before: instructions have their final sizes. After: every branch is within the 128 KiB that its
//! encoding reaches. A longer one hops between islands of `S_BRANCH` that lie along the way, which
//! takes no register, spares SCC, and can be written in MIR.
//!
//! ```text
//! S_CBRANCH_SCC1 %bb.9     =>      S_CBRANCH_SCC1 %bb.11
//! ...                              ...
//!                                  S_BRANCH %bb.10
//!                                bb.11:
//!                                  S_BRANCH %bb.9
//!                                bb.10:
//! ...                              ...
//! ```

use rustc_hash::FxHashMap;

use super::assembly::encoded_bytes;
use super::blocks;
use crate::ir::{Block, Function, IdVec, InstRef};
use crate::source::{Diagnostic, Kind};

/// A branch holds a signed 16-bit count of dwords.
const REACH: i64 = 4 << 15;

pub(super) fn bring_in_range(func: &mut Function) -> Result<(), Diagnostic> {
    bring_within(func, REACH)
}

fn bring_within(func: &mut Function, reach: i64) -> Result<(), Diagnostic> {
    if first_too_far(func, reach).is_none() {
        return Ok(());
    }
    // A branch may span two stretches and an island, and a hop two islands and a stretch.
    let stretches = cut_into_stretches(func, reach / 4);
    let islands = Islands::build(func, &stretches);
    for (index, stretch) in stretches.iter().enumerate() {
        func.layout.extend(stretch);
        if let (Some(&last), Some(next)) = (stretch.last(), stretches.get(index + 1)) {
            lay_island(func, last, &islands[index], next[0]);
        }
    }
    match first_too_far(func, reach) {
        Some(branch) => Err(branch.diagnostic(Kind::Unsupported, "too many long branches cross this one")),
        None => Ok(()),
    }
}

fn first_too_far(func: &Function, reach: i64) -> Option<InstRef<'_>> {
    let (mut starts, mut address) = (IdVec::filled(func.blocks.len(), 0), 0);
    let mut branches = Vec::new();
    for &block in &func.layout {
        starts[block] = address;
        for inst in func.block_insts(block) {
            address += i64::from(encoded_bytes(inst));
            branches.extend(inst.branch_target().map(|target| (inst, address, target)));
        }
    }
    branches.into_iter().find(|&(_, end, target)| !(-reach..reach).contains(&(starts[target] - end))).map(|far| far.0)
}

/// Takes the layout apart into runs of blocks of about `bytes` each.
fn cut_into_stretches(func: &mut Function, bytes: i64) -> Vec<Vec<Block>> {
    let (mut stretches, mut stretch, mut filled) = (Vec::new(), Vec::new(), 0);
    for block in std::mem::take(&mut func.layout) {
        let (terminators, mut cuts) = (func.terminators_start(block), Vec::new());
        for (position, inst) in func.block_insts(block).enumerate() {
            if filled >= bytes && position <= terminators {
                cuts.push(position);
                filled = 0;
            }
            filled += i64::from(encoded_bytes(inst));
        }
        for (index, piece) in blocks::cut(func, block, &cuts).into_iter().enumerate() {
            if index > 0 {
                stretches.push(std::mem::take(&mut stretch));
            }
            stretch.push(piece);
        }
    }
    stretches.push(stretch);
    stretches
}

/// Island `i` follows stretch `i`. It has one hop for each target that long branches pass it for.
struct Islands {
    hops: Vec<Vec<Block>>,
    by_target: FxHashMap<(usize, Block), Block>,
    stretch_of: IdVec<Block, usize>,
}

impl Islands {
    /// Makes each long branch go to its first hop, and returns the hops of each island.
    fn build(func: &mut Function, stretches: &[Vec<Block>]) -> Vec<Vec<Block>> {
        let stretch_of = IdVec::filled(func.blocks.len(), 0);
        let mut islands = Self { hops: vec![Vec::new(); stretches.len()], by_target: FxHashMap::default(), stretch_of };
        let placed = || stretches.iter().enumerate().flat_map(|(at, blocks)| blocks.iter().map(move |&it| (at, it)));
        placed().for_each(|(stretch, block)| islands.stretch_of[block] = stretch);
        for (stretch, block) in placed() {
            for target in Vec::from_iter(func.terminators(block).filter_map(InstRef::branch_target)) {
                let hop = islands.route(func, stretch, target);
                func.redirect(block, target, hop);
            }
        }
        islands.hops
    }

    /// Where a branch in stretch `from` must go in order to reach `target`.
    fn route(&mut self, func: &mut Function, from: usize, target: Block) -> Block {
        let to = self.stretch_of[target];
        if from.abs_diff(to) < 2 {
            return target;
        }
        let island_at = |step: usize| if from < to { from + step } else { from - 1 - step };
        // Go only as far as the first island that already leads there.
        let known = |step| Some((step, *self.by_target.get(&(island_at(step), target))?));
        let (steps, mut next) = (0..from.abs_diff(to)).find_map(known).unwrap_or((from.abs_diff(to), target));
        for island in (0..steps).rev().map(island_at) {
            let hop = func.new_block();
            blocks::jump(func, hop, next);
            self.hops[island].push(hop);
            self.by_target.insert((island, target), hop);
            next = hop;
        }
        next
    }
}

/// Stretches end where a block was cut, so `before` falls through to `after` and has no branch.
fn lay_island(func: &mut Function, before: Block, hops: &[Block], after: Block) {
    if !hops.is_empty() {
        func.blocks[before].successors.clear();
        blocks::jump(func, before, after);
        func.layout.extend(hops);
    }
}
