//! What a campaign learns from one program.

use serde::{Deserialize, Serialize};

use crate::blame::{Blame, Compilation, Crash};
use crate::source::Diagnostic;

/// The version of [`Group`] and of the journals, as they are stored.
pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Agreed,
    /// The final code differs from the source.
    Differs,
    Inconclusive,
    Crash,
    Hang,
    /// llc did not take the program.
    Refused,
}

/// The programs that show one fault, described by the smallest of them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Group {
    pub format: u32,
    pub verdict: Verdict,
    /// What its programs have in common, in one line. Such as `amdgpu-codegenprepare: signed-divide`.
    pub signature: String,
    pub changed_by: Option<String>,
    pub flags: Vec<String>,
    pub seed: u64,
    /// Whether `blame` names the pass only when it is given the witness.
    pub needs_witness: bool,
    pub instructions: usize,
}

impl Group {
    /// Of two examples of a fault, the one with the lower rank is kept. The order of their finding does not matter.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        (self.needs_witness, self.instructions, self.seed)
    }
}

/// A reduced program that shows a fault.
pub(crate) struct Finding {
    pub group: Group,
    pub program: String,
    /// The same with RUN lines.
    pub lit_test: String,
    /// The state file of a counterexample.
    pub witness: Option<String>,
    pub diagnosis: Diagnosis,
}

pub(crate) enum Diagnosis {
    Blamed(Box<Blamed>),
    /// The final code differs, but going pass by pass failed for this reason.
    Unblamed(Diagnostic),
    Crash(Crash),
}

/// The first function of a program that a pass breaks.
pub(crate) struct Blamed {
    pub compilation: Compilation,
    pub blame: Blame,
}
