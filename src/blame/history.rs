//! One run of llc, as the versions that each function went through.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::gaps::first_compilation;
use super::{Blame, Doubt, search};
use crate::ir::{Function, Module};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Rewrite, Source};
use crate::syntax::forms::{Dump, Log, Moment, Outline, Surroundings};
use crate::syntax::{self, Parsed, TargetOptions};
use crate::target::nearest;
use crate::validate::{Options, Subject};
use crate::verify::{self, Finding, Stage};

pub(crate) struct Compilation {
    /// What llc wrote to standard error.
    pub(super) log: Arc<Source>,
    /// Each function at some early point, for its target, its arguments and its callees.
    pub reference: Module,
    /// Whether `reference` is what llc started from. Otherwise each first dump is the baseline.
    pub(super) starts_from_reference: bool,
    /// The command line, unless the log is a saved one.
    pub command: Option<String>,
    /// llc was run, and printed no dump or was told to leave some out.
    pub(super) is_filtered: bool,
    pub crash: Option<Crash>,
    /// How the dumps are compared.
    pub options: Options,
}

/// How llc came to a bad end.
pub(crate) struct Crash {
    /// The title of the pass that was running.
    pub pass: Option<String>,
    pub message: String,
}

impl Crash {
    pub(super) fn in_log(log: &str) -> Option<Self> {
        let signs =
            ["*** Bad machine code", "LLVM ERROR: ", "Assertion `", "UNREACHABLE executed", "error: ", "Stack dump:"];
        let is_report = |line: &&str| !line.starts_with([' ', '\t', '@', '!', ';', '#']) && !line.contains('\t');
        let reports = Vec::from_iter(log.lines().filter(is_report));
        let message = signs.iter().find_map(|sign| reports.iter().find(|line| line.contains(sign)))?;
        let message = if message.starts_with("Stack dump") { "it crashed" } else { message.trim_matches(['*', ' ']) };
        let pass = log.rsplit_once("Running pass '").and_then(|(_, rest)| rest.split('\'').next());
        Some(Self { pass: pass.map(str::to_owned), message: message.chars().take(400).collect() })
    }
}

/// A version of a function that differs from the one before.
pub(crate) struct Step<'s> {
    pub moment: Moment<'s>,
    /// The pass that made it, if the log tells.
    pub pass: Option<&'s str>,
    pub stage: Option<Stage>,
    pub func: Result<Function, Diagnostic>,
    /// Whether a call may preserve more registers than `func` says.
    pub has_vague_calls: bool,
}

pub(crate) struct History<'s, 'm> {
    pub steps: Vec<Step<'s>>,
    /// The function as the reference module has it, with the IR that the steps lack.
    original: Option<&'s Function>,
    /// The functions that calls run.
    callees: &'s [Function],
    /// Where the globals are, which the steps' own IR leaves out.
    ir: &'s IrModule<'m>,
    pub options: &'s Options,
}

impl History<'_, '_> {
    /// What `check` finds in `func`, one of the steps.
    pub fn check(&self, func: &Function, hint: Option<Stage>) -> (Stage, Vec<Finding>) {
        verify::check_dump(func, hint, self.original.unwrap_or(func))
    }

    /// `func` is at the stage of step `at`.
    pub fn subject<'f>(&'f self, func: &'f Function, at: usize) -> Subject<'f> {
        let last = self.steps.last().and_then(|step| step.func.as_ref().ok()).unwrap_or(func);
        Subject::from(func)
            .laid_out_like(last)
            .with_callees(self.callees)
            .with_globals(self.ir)
            .at(self.steps[at].stage.filter(|&stage| stage >= Stage::Fixed))
    }
}

impl Compilation {
    /// `None` if `log` has no dumps.
    pub fn saved(log: &Arc<Source>, options: &TargetOptions) -> Result<Option<Self>, Diagnostic> {
        let Some(dumps) = Log::scan(log) else { return Ok(None) };
        let (early, starts_from_reference) = match dumps.leading_file() {
            Some(file) => {
                let mut early = Rewrite::of(log);
                early.keep(file);
                let starts_later = |dumps: &Vec<Dump>| dumps[0].is_of_change && !dumps[0].follows_selection();
                (early.finish()?, dumps.histories.iter().all(starts_later))
            }
            None => (Arc::clone(log), false),
        };
        let (reference, crash) = (reference(early, options)?, Crash::in_log(log.text()));
        Ok(Some(Self {
            log: Arc::clone(log),
            reference,
            starts_from_reference,
            command: None,
            is_filtered: false,
            crash,
            options: Options::default(),
        }))
    }

    /// The text that messages point into, when llc was run: its MIR of `reference`, and then its dumps.
    pub fn log_to_save(&self) -> impl Iterator<Item = &str> {
        let file = Some(self.reference.source.text()).filter(|_| self.log.lines_before() > 0);
        file.into_iter().chain([self.log.text()])
    }

    /// Judges each function, or only the one named `wanted`.
    pub fn blame(&self, wanted: Option<&str>) -> Result<Vec<Blame>, Diagnostic> {
        self.each_history(wanted, |name, dumps, history| {
            let (fault, mut doubts, evidence) = search::find_fault(history);
            doubts.extend(self.gaps(name, dumps, history, fault.is_some()).into_iter().map(Doubt::from));
            let first = history.steps[0].moment;
            let span = [first, dumps.last().map_or(first, |dump| dump.moment)].map(|moment| moment.to_string());
            Blame { name: name.to_owned(), span, changes: history.steps.len() - 1, fault, doubts, evidence }
        })
    }

    pub fn each_history<T: Send>(
        &self,
        wanted: Option<&str>,
        work: impl Fn(&str, &[Dump], &History) -> T + Sync,
    ) -> Result<Vec<T>, Diagnostic> {
        let log = Log::scan(&self.log);
        let dumped = log.iter().flat_map(|log| &log.histories).map(|dumps| (dumps[0].function, &dumps[..]));
        let mut functions = Vec::from_iter(dumped);
        let names = FxHashSet::from_iter(functions.iter().map(|function| function.0));
        functions
            .extend(self.reference.function_names().filter(|name| !names.contains(name)).map(|name| (name, &[][..])));
        if let Some(wanted) = wanted.filter(|&wanted| functions.iter().all(|function| function.0 != wanted)) {
            let missing = Diagnostic::bad_input(format!("there is no machine code for a function `{wanted}`"));
            return Err(missing.suggesting(nearest(wanted, functions.iter().map(|function| function.0))));
        }
        functions.retain(|function| wanted.is_none_or(|wanted| function.0 == wanted));
        let outline = Outline::of(&self.reference);
        let ir = IrModule::new(&self.reference.ir);
        let judge = |&(name, dumps): &(&str, &[Dump])| {
            let (reference, surroundings) = (outline.function(name), outline.surroundings(name));
            let read = |dump: &Dump| {
                let mut func = self.read(dump, &surroundings)?;
                func.target = reference.map_or(func.target, |reference| reference.target);
                Ok(func)
            };
            let steps = self.steps(reference, first_compilation(dumps), read);
            let callees = &self.reference.functions;
            work(name, dumps, &History { steps, original: reference, callees, ir: &ir, options: &self.options })
        };
        Ok(functions.par_iter().map(judge).collect())
    }

    fn steps<'s>(
        &self,
        reference: Option<&Function>,
        dumps: &[Dump<'s>],
        read: impl Fn(&Dump<'s>) -> Result<Function, Diagnostic>,
    ) -> Vec<Step<'s>> {
        let mut steps = Vec::new();
        if let Some(func) = reference.filter(|_| self.starts_from_reference || dumps.is_empty()) {
            let func = Ok(func.clone());
            steps.push(Step { moment: Moment::Input, pass: None, stage: None, func, has_vague_calls: false });
        }
        let mut stage = None;
        for (index, dump) in dumps.iter().enumerate() {
            let previous = dumps[..index].last();
            let pass = match (previous.map(|previous| previous.moment), dump.moment) {
                (_, Moment::After(pass)) | (Some(Moment::Before(pass)), _) => Some(pass),
                _ => None,
            };
            stage = pass.and_then(stage_after).or(stage);
            if !dump.is_whole || previous.is_none_or(|previous| !previous.shows_same_code(dump)) {
                let has_vague_calls = dump.has_other_call_masks_than(&dumps[0]);
                steps.push(Step { moment: dump.moment, pass, stage, func: read(dump), has_vague_calls });
            }
        }
        steps
    }

    fn read(&self, dump: &Dump, surroundings: &Surroundings) -> Result<Function, Diagnostic> {
        if !dump.is_whole {
            let cut = Diagnostic::unsupported(format!("the dump {} is cut short", dump.moment));
            return Err(cut.label(&self.log, self.log.span_of(dump.function), ""));
        }
        let mut parsed = syntax::parse_plain(dump.to_plain(&self.log, surroundings)?, &TargetOptions::default());
        let Some(func) = parsed.module.functions.pop() else { return Err(parsed.errors.remove(0)) };
        verify::structure(&func).into_iter().next().map_or(Ok(func), Err)
    }
}

/// The well-formed functions of a MIR file, or of a log's first dumps. The others are reported as their dumps are read.
pub(super) fn reference(source: Arc<Source>, options: &TargetOptions) -> Result<Module, Diagnostic> {
    let dump = Log::scan(&source).map(|_| "first".to_owned());
    let Parsed { mut module, errors } = syntax::parse(source, &TargetOptions { dump, ..options.clone() });
    module.functions.retain(|func| verify::structure(func).is_empty());
    errors.into_iter().find(|error| error.location().is_none()).map_or(Ok(module), Err)
}

/// The names are those of LLVM's two pass managers.
fn stage_after(pass: &str) -> Option<Stage> {
    match pass {
        "amdgpu-isel" | "AMDGPUISelDAGToDAGPass" => Some(Stage::Selected),
        "si-fix-sgpr-copies" | "SIFixSGPRCopiesPass" => Some(Stage::Fixed),
        "si-insert-waitcnts" | "SIInsertWaitcntsPass" => Some(Stage::Final),
        _ => None,
    }
}
