//! Finds the pass of llc that changes what a function does, and the pass that introduced the root cause.
//!
//! `ir_search` judges the IR passes and instruction selection against the input IR. `search` judges the machine passes
//! against the first dump of machine code. Each validates its last dump in full, and gives the dumps between a few
//! inputs, so a fault is found even if a later pass hides it. A dump that cannot be judged never counts as agreement.
//!
//! ```text
//! amdgpu-isel   si-fix-sgpr-copies   ...   detect-dead-lanes   dead-mi-elimination
//! baseline      agrees, lost-lane          differs             differs
//!               ^ root cause               ^ changes behaviour
//! ```

mod cause;
mod clang;
mod compilation;
mod deleted;
mod edits;
mod ends;
mod fragment;
mod history;
mod ir_edits;
mod ir_history;
mod ir_search;
mod lit;
mod llc;
mod outcome;
mod parts;
mod process;
mod program;
mod reduce;
mod retarget;
mod run_lines;
mod search;
#[cfg(test)]
mod tests;
mod unchecked;

pub(crate) use cause::Cause;
pub(crate) use clang::DeviceCode;
pub(crate) use compilation::{Compilation, Crash};
pub(crate) use edits::Edit;
pub(crate) use ends::Ends;
pub(crate) use fragment::Completion;
pub(crate) use history::History;
pub(crate) use lit::{lit_test, tidied, with_run_line};
pub(crate) use llc::{IrDumps, Llc, UNSAVED_LOG, command_line};
pub(crate) use outcome::{Blame, Fault, NotJudged, Phase};
#[cfg(unix)]
pub(crate) use process::abandon_work;
pub(crate) use program::{Language, Program};
pub(crate) use reduce::{Reduction, is_still_guilty};
pub(crate) use run_lines::{RunLine, run_lines};
