//! Proves that a function with physical registers reads the values that its SSA form read.
//!
//! The allocator must keep the blocks, and the id of every instruction that is no copy or constant.
//! Whatever else it leaves in a block must be a move, a constant, or a spill's load or store.
//!
//! Each lane that an instruction reads raises a [`Need`]: this place must hold that value. Needs
//! travel backwards along every path. The allocator's moves change a need's place, the input's
//! copies and PHIs change its value, and where the value is computed the place must be the one
//! written. Nothing here is shared with the allocator, which is not even asked what is live.
//!
//! Divergence: a vector move reaches only the active threads. One that runs before the threads of
//! a join have gathered, after a branch has narrowed EXEC, or in another place than the copy of an
//! SGPR that it stands for, satisfies no need. A need for a vector value follows the paths of
//! threads, each of which runs only one arm of a divergent branch.

mod if_else;
mod moves;
mod needs;
mod operands;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use self::if_else::{Arm, Arms};
use self::needs::{Need, Place, Value};
use self::walk::Walk;
use crate::analysis::Cfg;
use crate::ir::{Block, Function, IdVec};
use crate::source::{Diagnostic, Kind};

/// How many needs may be remembered at the ends of blocks, which bounds the memory.
const MAX_NEEDS: usize = 1 << 24;

pub(crate) fn check(before: &Function, after: &Function) -> Result<(), Diagnostic> {
    let has_same_edges = |&block: &Block| before.successors(block).eq(after.successors(block));
    if before.layout != after.layout || !before.layout.iter().all(has_same_edges) {
        return Err(after.diagnostic(Kind::Finding, "allocation changed the control flow"));
    }
    let cfg = Cfg::new(before);
    cfg.order.iter().try_for_each(|&block| operands::check_block(before, after, block))?;

    let mut walk = Walk::new(before, after);
    let mut seen = FxHashSet::<(Block, Value, Place, Option<Arm>)>::default();
    // The needs at each block's end that have not been followed through it, by its position.
    let mut pending: BTreeMap<u32, Vec<Need>> = (0..cfg.order.len() as u32).map(|at| (at, Vec::new())).collect();
    let mut is_walked = IdVec::filled(before.blocks.len(), false);
    let (phi_inputs, arms) = (needs::phi_inputs(before), Arms::new(before, &cfg));
    while let Some((position, at_end)) = pending.pop_last() {
        let block = cfg.order[position as usize];
        let at_start = walk.through(block, at_end, !std::mem::replace(&mut is_walked[block], true))?;
        if position == 0 {
            at_start.iter().try_for_each(|need| walk.settle_at_entry(need))?;
        }
        for (from, position) in cfg.predecessors[block].iter().filter_map(|&from| Some((from, cfg.position(from)?))) {
            let is_on_path = |need: &&Need| {
                need.arm.is_none() || !need.value.is_vector(before) || need.arm == arms.entering(block, from)
            };
            let crossing =
                at_start.iter().filter(is_on_path).filter_map(|need| need.across_edge(from, block, &phi_inputs));
            let crossing = crossing.map(|need| Need { arm: arms.leaving(from, block), ..need });
            for need in crossing.filter(|need| seen.insert((from, need.value, need.place, need.arm))) {
                pending.entry(position).or_default().push(need);
            }
        }
        if seen.len() > MAX_NEEDS {
            return Err(
                after.diagnostic(Kind::Unsupported, "too many values cross too many blocks to check the allocation")
            );
        }
    }
    Ok(())
}
