//! Checks that final code waits for its loads and contains no hazard.
//!
//! An interpreter that runs instructions in order cannot see either fault. This checker shares no logic with the passes
//! that insert waits. They propagate a state through the function, while this follows each producer or consumer along
//! its own paths. It requires only what the hardware needs, so it accepts code that waits less than mirlane's own does.

mod exports;
mod hazards;
mod loads;
mod matrix;
mod missing_wait;
mod outstanding;
mod parameter_loads;
mod sgpr_overwrite;
#[cfg(test)]
mod tests;
mod wait_states;

use rustc_hash::FxHashSet;

use super::paths::{self, Paths};
use crate::ir::Function;
use crate::target::Hazards;
pub(super) use loads::events;
use missing_wait::Cause;
pub(crate) use missing_wait::MissingWait;
pub(super) use outstanding::{Outstanding, Search};

/// The missing waits, in no particular order. There is at most one for each consumer and cause.
pub(crate) fn missing_waits(func: &Function) -> Vec<MissingWait> {
    let paths = Paths::new(func);
    let mut found = Vec::new();
    loads::check(&paths, &mut found);
    exports::check(&paths, &mut found);
    hazards::check(&paths, &mut found);
    parameter_loads::check(&paths, &mut found);
    if func.isa().hazards.contains(Hazards::SGPR_OVERWRITE) {
        sgpr_overwrite::check(&paths, &mut found);
    }
    if func.isa().hazards.contains(Hazards::WAIT_STATES) {
        wait_states::check(&paths, &mut found);
    }
    let mut seen = FxHashSet::default();
    found.retain(|missing| seen.insert((missing.consumer, missing.cause)));
    found
}
