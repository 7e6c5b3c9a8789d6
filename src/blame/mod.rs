//! Finds the pass of llc that changes what a function does, and the pass that introduced the root cause.
//!
//! The first dump is the baseline, and everything before it, instruction selection included, is trusted. The last dump
//! is validated against it in full. The dumps between get a few inputs, so a fault is found even if a later pass hides
//! it. A dump that cannot be judged makes the verdict inconclusive; it never counts as agreement.
//!
//! ```text
//! amdgpu-isel   si-fix-sgpr-copies   ...   detect-dead-lanes   dead-mi-elimination
//! baseline      agrees, lost-lane          differs             differs
//!               ^ root cause               ^ changes behaviour
//! ```

mod cause;
mod compilation;
mod edits;
mod history;
mod lit;
mod llc;
mod outcome;
mod process;
mod program;
mod reduce;
mod retarget;
mod search;
#[cfg(test)]
mod tests;
mod unchecked;

pub(crate) use cause::Cause;
pub(crate) use compilation::{Compilation, Crash};
pub(crate) use edits::Edit;
pub(crate) use history::History;
pub(crate) use llc::{Llc, UNSAVED_LOG};
pub(crate) use outcome::{Blame, Fault, NotJudged};
#[cfg(unix)]
pub(crate) use process::abandon_work;
pub(crate) use program::{Language, Program};
pub(crate) use reduce::{Reduction, is_still_guilty};
