//! Branch relaxation: makes every branch reach its target.
//!
//! Before: instructions have their final sizes. After: no branch spans more than the 128 KiB that its encoding allows.
//! A longer branch becomes a chain of hops through islands of `S_BRANCH` that lie along the way. Unlike `S_SETPC`, a
//! hop needs no register and does not clobber SCC.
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
use crate::target::{Role, op};

/// A branch holds a signed 16-bit count of dwords.
const REACH: i64 = 4 << 15;
const HOP_BYTES: i64 = 4;

pub(super) fn bring_in_range(func: &mut Function) -> Result<(), Diagnostic> {
    const LONGEST_INSTRUCTION: usize = 12;
    let count: usize = func.layout.iter().map(|&block| func.blocks[block].insts.len()).sum();
    let has_inline_asm = func.has_symbols() && func.all_insts().any(InstRef::is_inline_asm);
    if count * LONGEST_INSTRUCTION < REACH as usize && !has_inline_asm { Ok(()) } else { bring_within(func, REACH) }
}

fn bring_within(func: &mut Function, reach: i64) -> Result<(), Diagnostic> {
    if first_too_far(func, reach).is_none() {
        return Ok(());
    }
    // A direct branch may span two stretches and an island, and a hop may span two islands and a stretch. So a stretch
    // gets a quarter of the reach.
    let stretches = cut_into_stretches(func, reach / 4);
    let mut islands = Islands::new(func, &stretches);
    if let Some(branch) = islands.first_over_crowded(func, &stretches, 3 * reach / 4) {
        return Err(too_crowded(branch));
    }
    islands.build(func, &stretches);
    for (index, stretch) in stretches.iter().enumerate() {
        func.layout.extend(stretch);
        if let (Some(&last), Some(next)) = (stretch.last(), stretches.get(index + 1)) {
            lay_island(func, last, &islands.hops[index], next[0]);
        }
    }
    first_too_far(func, reach).map_or(Ok(()), |branch| Err(too_crowded(branch)))
}

fn too_crowded(branch: InstRef) -> Diagnostic {
    branch.diagnostic(Kind::Unsupported, "too many long branches cross this one")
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

/// Empties the layout, and returns its blocks as stretches of about `bytes` each. Blocks are split where needed.
fn cut_into_stretches(func: &mut Function, bytes: i64) -> Vec<Vec<Block>> {
    let (mut stretches, mut stretch, mut filled) = (Vec::new(), Vec::new(), 0);
    for block in std::mem::take(&mut func.layout) {
        let (terminators, mut cuts, mut clause_end) = (func.terminators_start(block), Vec::new(), 0);
        for (position, inst) in func.block_insts(block).enumerate() {
            if filled >= bytes && (clause_end..=terminators).contains(&position) {
                cuts.push(position);
                filled = 0;
            }
            filled += i64::from(encoded_bytes(inst));
            if inst.opcode() == op::S_CLAUSE {
                clause_end = position + 2 + inst.field(Role::Simm16) as usize;
            }
        }
        for (index, piece) in blocks::split(func, block, &cuts).into_iter().enumerate() {
            if index > 0 {
                stretches.push(std::mem::take(&mut stretch));
            }
            stretch.push(piece);
        }
    }
    stretches.push(stretch);
    stretches
}

/// Island `i` follows stretch `i`. It holds one hop for each target of the long branches that pass it.
struct Islands {
    hops: Vec<Vec<Block>>,
    by_target: FxHashMap<(usize, Block), Block>,
    stretch_of: IdVec<Block, usize>,
}

impl Islands {
    fn new(func: &Function, stretches: &[Vec<Block>]) -> Self {
        let mut stretch_of = IdVec::filled(func.blocks.len(), 0);
        placed(stretches).for_each(|(stretch, block)| stretch_of[block] = stretch);
        Self { hops: vec![Vec::new(); stretches.len()], by_target: FxHashMap::default(), stretch_of }
    }

    /// A branch that passes an island of more than `bytes`. This runs before any hop is made, because counting the hops
    /// takes linear time and making them may take quadratic time.
    fn first_over_crowded<'f>(&self, func: &'f Function, stretches: &[Vec<Block>], bytes: i64) -> Option<InstRef<'f>> {
        let long_branches = || {
            let branches =
                placed(stretches).flat_map(|(from, block)| func.terminators(block).map(move |it| (from, it)));
            let spans = branches.filter_map(|(from, branch)| Some((branch, from, branch.branch_target()?)));
            spans.filter(|&(_, from, target)| from.abs_diff(self.stretch_of[target]) >= 2)
        };
        // For each target, the range of islands that need a hop to it.
        let mut passed: IdVec<Block, _> = self.stretch_of.iter().map(|(_, &own)| own..own).collect();
        for (_, from, target) in long_branches() {
            passed[target] = passed[target].start.min(from)..passed[target].end.max(from);
        }
        let mut growth = vec![0; stretches.len()];
        for (_, islands) in passed.iter() {
            growth[islands.start] += HOP_BYTES;
            growth[islands.end] -= HOP_BYTES;
        }
        let mut size = 0;
        let crowded = growth.iter().position(|growth| {
            size += growth;
            size > bytes
        })?;
        let passes = |from: usize, to: usize| (from.min(to)..from.max(to)).contains(&crowded);
        long_branches().find(|&(_, from, target)| passes(from, self.stretch_of[target])).map(|(branch, ..)| branch)
    }

    /// Makes each long branch go to its first hop.
    fn build(&mut self, func: &mut Function, stretches: &[Vec<Block>]) {
        for (stretch, block) in placed(stretches) {
            for target in Vec::from_iter(func.terminators(block).filter_map(InstRef::branch_target)) {
                let hop = self.route(func, stretch, target);
                func.redirect(block, target, hop);
            }
        }
    }

    /// Where a branch in stretch `from` must go in order to reach `target`.
    fn route(&mut self, func: &mut Function, from: usize, target: Block) -> Block {
        let to = self.stretch_of[target];
        if from.abs_diff(to) < 2 {
            return target;
        }
        let island_at = |step: usize| if from < to { from + step } else { from - 1 - step };
        // New hops are needed only up to the first island that already has one for this target.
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

/// Each block, with the number of its stretch.
fn placed(stretches: &[Vec<Block>]) -> impl Iterator<Item = (usize, Block)> {
    stretches.iter().enumerate().flat_map(|(at, blocks)| blocks.iter().map(move |&block| (at, block)))
}

/// Stretches end where a block was cut, so `before` falls through to `after` and has no branch.
fn lay_island(func: &mut Function, before: Block, hops: &[Block], after: Block) {
    if !hops.is_empty() {
        func.blocks[before].successors.clear();
        blocks::jump(func, before, after);
        func.layout.extend(hops);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;

    /// The numbers of the `S_NOP`s that run when the branches are taken as `decisions` say.
    fn trace(func: &Function, mut decisions: u64) -> Vec<i64> {
        let (mut position, mut seen) = (0, Vec::new());
        while let Some(&block) = func.layout.get(position).filter(|_| seen.len() < 2000) {
            position += 1;
            for inst in func.block_insts(block) {
                decisions = decisions.rotate_left((inst.opcode() == op::S_CBRANCH_SCC1).into());
                match inst.branch_target() {
                    Some(target) if inst.opcode() == op::S_BRANCH || decisions & 1 == 1 => {
                        assert!(func.successors(block).any(|successor| successor == target));
                        position = func.layout.iter().position(|&block| block == target).unwrap();
                    }
                    Some(_) => {}
                    None => seen.push(inst.field(Role::Simm16)),
                }
            }
        }
        seen.truncate(2000);
        seen
    }

    #[test]
    fn long_branches_hop_to_the_same_place() {
        let block = |number: usize| {
            let work =
                String::from_iter((0..number * 37 % 150).map(|step| format!("S_NOP {}\n", number * 1000 + step)));
            format!("bb.{number}:\n{work}S_CBRANCH_SCC1 %bb.{}, implicit $scc\n", (number * 7 + 11) % 20)
        };
        let before = parse_function(&(String::from_iter((0..20).map(block)) + "bb.20:"));
        let mut after = before.clone();
        assert!(first_too_far(&before, 512).is_some());
        bring_within(&mut after, 512).unwrap();
        for decisions in [0, u64::MAX, 0x9e37_79b9_7f4a_7c15, 0x0123_4567_89ab_cdef] {
            assert_eq!(trace(&before, decisions), trace(&after, decisions));
        }
    }

    #[test]
    fn too_many_targets_are_refused_before_any_hop_is_made() {
        let nest = |depth: usize| {
            let headers = (0..depth).map(|level| format!("bb.{level}:\nS_NOP 0\n"));
            let latch =
                |level| format!("bb.{}:\nS_CBRANCH_SCC1 %bb.{}, implicit $scc\n", depth + level, depth - 1 - level);
            parse_function(&(String::from_iter(headers.chain((0..depth).map(latch))) + "bb.9999:"))
        };
        let (mut shallow, mut deep) = (nest(70), nest(400));
        assert!(first_too_far(&shallow, 512).is_some());
        bring_within(&mut shallow, 512).unwrap();
        let insts = deep.inst_count();
        assert_eq!(bring_within(&mut deep, 512).unwrap_err().kind(), Kind::Unsupported);
        assert_eq!(deep.inst_count(), insts);
    }

    #[test]
    fn reach_is_exact() {
        let is_too_far = |nops| {
            let body = format!("bb.0:\nS_CBRANCH_SCC1 %bb.2, implicit $scc\nbb.1:\n{}bb.2:", "S_NOP 0\n".repeat(nops));
            first_too_far(&parse_function(&body), REACH).is_some()
        };
        assert!(!is_too_far(32767) && is_too_far(32768));
    }
}
