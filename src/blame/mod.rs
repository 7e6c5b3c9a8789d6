//! Which pass of llc changed what a function does, and which planted the cause.
//!
//! The last dump is compared with the first in full. Those between get a few inputs, and any on which the last one
//! fails, so a fault that a later pass hides is still found. A dump that cannot be judged is a doubt, and never counts as agreement. All that
//! precedes the first dump, instruction selection included, is taken on trust.
//!
//! ```text
//! amdgpu-isel   si-fix-sgpr-copies   ...   detect-dead-lanes   dead-mi-elimination
//! baseline      agrees, lost-lane          differs             differs
//!               ^ introduced by            ^ changed by
//! ```

mod cause;
mod edits;
mod gaps;
mod history;
mod lit;
mod llc;
mod process;
mod program;
mod reduce;
mod retarget;
mod search;
#[cfg(test)]
mod tests;

pub(crate) use cause::Cause;
pub(crate) use edits::Edit;
pub(crate) use history::{Compilation, Crash, History};
pub(crate) use llc::{Llc, UNSAVED_LOG};
#[cfg(unix)]
pub(crate) use process::abandon_work;
pub(crate) use program::{Language, Program};
pub(crate) use reduce::{Reduction, is_still_guilty};

use crate::source::Diagnostic;
use crate::validate::{Evidence, Witness};

/// What the dumps of one function show.
pub(crate) struct Blame {
    pub name: String,
    /// When the first and the last dump were made, such as `after amdgpu-isel`.
    pub span: [String; 2],
    /// How many dumps differ from the one before.
    pub changes: usize,
    pub fault: Option<Fault>,
    pub doubts: Vec<Doubt>,
    /// What the comparison of the last dump with the first rests on.
    pub evidence: Evidence,
}

/// The first change of behaviour.
pub(crate) struct Fault {
    /// The passes that may have made it. There are several where dumps could not be judged.
    pub suspects: Vec<String>,
    /// When the dump before it was made.
    pub last_good: String,
    pub witness: Box<Witness>,
    /// The guilty pass's edits, the most telling first.
    pub edits: Vec<Edit>,
    /// Whether the pass's output agrees once just `edits` are undone.
    pub is_isolated: bool,
    pub cause: Option<Cause>,
    /// Whether the last dump differs too, if it could be judged.
    pub lasts: Option<bool>,
    /// The passes that change behaviour anew after another has restored it.
    pub repeated_by: Vec<String>,
}

impl Fault {
    pub fn changed_by(&self) -> Option<&str> {
        match &self.suspects[..] {
            [pass] => Some(pass),
            _ => None,
        }
    }
}

/// Something that could not be judged.
pub(crate) struct Doubt {
    /// The passes that it leaves unjudged, where they are known.
    pub passes: Vec<String>,
    pub reason: Diagnostic,
}

impl From<Diagnostic> for Doubt {
    fn from(reason: Diagnostic) -> Self {
        Self { passes: Vec::new(), reason }
    }
}
