//! Checks that final GFX11 code waits for its loads and holds no hazard.
//!
//! An interpreter that runs in order cannot see either fault. This shares only hardware facts with
//! the passes that insert waits: they carry a state through the function, and this follows each
//! producer or consumer along its own paths. It asks for what hardware needs and for no more, so
//! it accepts code that waits less than mirlane's own.

mod hazards;
mod loads;
mod missing_wait;
mod outstanding;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use super::paths::{self, Paths};
use crate::ir::Function;
pub(super) use loads::events;
pub(crate) use missing_wait::{Cause, MissingWait};
pub(super) use outstanding::{Outstanding, Search};

/// At most one for each consumer and cause, in no particular order.
pub(crate) fn missing_waits(func: &Function) -> Vec<MissingWait> {
    let paths = Paths::new(func);
    let mut found = Vec::new();
    loads::check(&paths, &mut found);
    hazards::check(&paths, &mut found);
    let mut seen = FxHashSet::default();
    found.retain(|missing| seen.insert((missing.consumer, missing.cause)));
    found
}
