//! One function's way through llc: its dumps in order, parsed, without those that repeat the one before.

use super::fragment::{self, Completion};
use crate::ir::{Function, InferredStage, Stage};
use crate::llvm_ir::IrModule;
use crate::source::Diagnostic;
use crate::syntax::forms::Moment;
use crate::validate::{Options, Subject};
use crate::verify::{self, Finding};

/// The pass that inserts the prologue and the epilogue.
pub(super) const FRAME_LOWERING: &str = "prologepilog";

/// A dump whose code differs from that of the dump before it.
#[derive(Clone)]
pub(crate) struct ParsedDump<'s> {
    pub moment: Moment<'s>,
    /// The pass that produced it, if the log names one.
    pub pass: Option<&'s str>,
    pub stage: Option<Stage>,
    pub func: Result<Function, Diagnostic>,
    /// Whether the dump cut a register mask short, so that a call may preserve more registers than `func` says.
    pub has_truncated_regmask: bool,
}

pub(crate) struct History<'s, 'm> {
    pub dumps: Vec<ParsedDump<'s>>,
    /// The function as the reference module has it, with the IR that the dumps lack.
    pub(super) original: Option<&'s Function>,
    /// The functions that calls run.
    pub(super) callees: &'s [Function],
    /// The whole IR module, for its globals. Each dump is parsed with only the IR that declares its function.
    pub(super) ir: &'s IrModule<'m>,
    pub options: &'s Options,
    /// The dumps from this position on must restore their caller's registers, whatever they return with.
    pub(super) first_with_epilogue: Option<usize>,
}

impl History<'_, '_> {
    /// The history of a hand-written test, with what each dump lacks to be run. `None` if the first cannot be read.
    pub(super) fn completed(&self) -> Option<(Self, Completion)> {
        self.dumps[0].func.as_ref().ok()?;
        let mut dumps = self.dumps.clone();
        let mut versions = Vec::from_iter(dumps.iter_mut().filter_map(|dump| dump.func.as_mut().ok()));
        // llc makes up this IR for a function that has none, and it says nothing of the calling convention.
        let original = self.original?;
        let definition = IrModule::of(original).definition(&original.name);
        let body = definition.and_then(|(_, text)| Some(text.split_once("() ")?.1.split_once('{')?.1));
        if body.is_some_and(|body| body.split_whitespace().eq(["entry:", "unreachable", "}"])) {
            versions.iter_mut().for_each(|func| func.signature = None);
        }
        let completion = fragment::complete(&mut versions);
        Some((Self { dumps, ..*self }, completion))
    }

    /// The same history, in which each dump since frame lowering is run with its own epilogue. Dump `finished` is known
    /// to have one. `None` if the frame was lowered before the history starts.
    pub(super) fn with_epilogues(&self, finished: usize) -> Option<Self> {
        let mut dumps = self.dumps.clone();
        let lowered = (1..finished).find(|&at| dumps[at].pass == Some(FRAME_LOWERING));
        if lowered.is_none() {
            // Frame lowering leaves no dump if it saves nothing, but it has run if registers have been allocated.
            dumps[0].func.as_ref().ok()?.all_insts().find(|inst| inst.virtual_regs().next().is_some())?;
            dumps.insert(finished, ParsedDump { pass: Some(FRAME_LOWERING), ..dumps[finished - 1].clone() });
        }
        Some(Self { dumps, first_with_epilogue: lowered.or(Some(finished)), ..*self })
    }

    /// Runs `check` on `func`, which is one of the dumps.
    pub fn check(&self, func: &Function, hint: Option<Stage>) -> (InferredStage, Vec<Finding>) {
        verify::check_dump(func, hint, self.original.unwrap_or(func))
    }

    /// Prepares `func` to be run as if it were dump `at`.
    pub fn subject<'f>(&'f self, func: &'f Function, at: usize) -> Subject<'f> {
        let last = self.dumps.last().and_then(|dump| dump.func.as_ref().ok()).unwrap_or(func);
        Subject::from(func)
            .laid_out_like(last)
            .with_callees(self.callees)
            .with_globals(self.ir)
            .with_epilogue(self.first_with_epilogue.is_some_and(|first| first <= at))
            .at(self.dumps[at].stage.filter(|&stage| stage >= Stage::Fixed))
    }
}
