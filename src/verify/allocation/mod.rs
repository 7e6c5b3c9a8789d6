//! Proves that a function reads the same values after register allocation as its SSA form did.
//!
//! The allocator must keep the blocks, and the id of every instruction other than copies and moves of constants.
//! Anything that it adds must be a move, a constant, or the load or store of a spill.
//!
//! Each lane that an instruction reads creates a [`Need`], which says that a location must hold a value. The checker
//! carries needs backwards along every path. A move that the allocator added changes a need's location, and a copy or
//! PHI of the input changes its value. At the instruction that computes the value, the location must be the one that it
//! writes. The checker shares no code with the allocator, not even liveness.
//!
//! A vector move writes only the active threads, so it satisfies no need if it runs:
//!
//! - at a join, before EXEC has been restored;
//! - after a branch has narrowed EXEC;
//! - at another position than the SGPR-to-VGPR copy that it replaces.
//!
//! A need for a vector value follows the paths of single threads, each of which runs only one arm of a divergent
//! branch.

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
use self::needs::{Location, Need, Value};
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
    let mut seen = FxHashSet::<(Block, Value, Location, Option<Arm>)>::default();
    // The needs at the end of each block that have not been carried through it yet, keyed by the block's position.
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
            for need in crossing.filter(|need| seen.insert((from, need.value, need.location, need.arm))) {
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
