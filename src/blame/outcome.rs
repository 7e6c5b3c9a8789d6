//! What `blame` concludes about one function.

use super::cause::Cause;
use super::edits::Edit;
use super::fragment::Completion;
use crate::source::Diagnostic;
use crate::validate::{Evidence, Witness};

/// What the dumps of one function show.
pub(crate) struct Blame {
    pub name: String,
    /// When the first dump was made, such as `after amdgpu-isel`.
    pub baseline: String,
    /// When the last dump was made.
    pub last_dump: String,
    /// How many dumps differ from the one before.
    pub changes: usize,
    pub fault: Option<Fault>,
    pub not_judged: Vec<NotJudged>,
    /// The runs and the coverage of the comparison between the last dump and the first.
    pub evidence: Evidence,
    /// `None` if the IR is not known, so that nothing before the first dump of machine code was judged.
    pub ir: Option<IrBlame>,
    /// What had to be supplied, if the function is a hand-written test that cannot be run as it is.
    pub completion: Option<Completion>,
}

/// What the IR passes and instruction selection did to one function.
#[derive(Default)]
pub(crate) struct IrBlame {
    /// When the first version of the IR was made.
    pub baseline: String,
    /// How many versions of the IR differ from the one before, the first included.
    pub versions: usize,
    /// It moves to [`Blame::fault`], since it comes before any fault in machine code.
    pub(super) fault: Option<Fault>,
    /// Why the compiler can be neither accused nor cleared, such as undefined behaviour on the user's own input.
    pub(super) objection: Option<Diagnostic>,
    /// The source itself goes wrong on the user's own input.
    pub(super) is_source_at_fault: bool,
    /// The first machine code agrees with the first IR, whatever the versions between them do.
    pub(super) selected_code_agrees: bool,
    /// These move to [`Blame::not_judged`].
    pub(super) not_judged: Vec<NotJudged>,
    /// That of the comparison between the first IR and the first machine code, if they agree.
    pub evidence: Option<Evidence>,
    /// Something differs, and dumps of the whole module would show better where.
    pub wants_modules: bool,
    /// The functions and variables that it refers to.
    pub(super) uses: Vec<String>,
}

/// The parts of llc's pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Ir,
    /// `amdgpu-isel`, or GlobalISel's `irtranslator`.
    Selection,
    Machine,
}

/// The first change of behaviour.
pub(crate) struct Fault {
    pub phase: Phase,
    /// The passes that may have made it. There are several where dumps could not be judged.
    pub suspects: Vec<String>,
    /// When the dump before it was made.
    pub last_good: String,
    pub witness: Box<Witness>,
    /// The guilty pass's edits, with the likeliest culprit first. For selection there is one at most, which has the IR
    /// and the machine instructions between the last values that the two share and the wrong result.
    pub edits: Vec<Edit>,
    /// Whether the pass's output agrees once just `edits` are undone.
    pub is_isolated: bool,
    pub cause: Option<Cause>,
    /// Whether the last dump differs too, if it could be judged.
    pub is_in_last_dump: Option<bool>,
    /// The passes that break the function again after another pass has hidden the fault.
    pub changed_again_by: Vec<String>,
}

impl Fault {
    pub fn changed_by(&self) -> Option<&str> {
        match &self.suspects[..] {
            [pass] => Some(pass),
            _ => None,
        }
    }
}

/// A reason why part of the compilation could not be judged.
pub(crate) struct NotJudged {
    /// The passes that it leaves unjudged, where they are known.
    pub passes: Vec<String>,
    pub reason: Diagnostic,
}

impl From<Diagnostic> for NotJudged {
    fn from(reason: Diagnostic) -> Self {
        Self { passes: Vec::new(), reason }
    }
}
