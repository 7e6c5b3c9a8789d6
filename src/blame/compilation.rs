//! One run of llc: its log, and how each function's dumps are read from it.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::history::{History, ParsedDump};
use super::ir_history::IrLog;
use crate::ir::{Function, Module, Stage};
use crate::llvm_ir::{EmbeddedIr, IrModule};
use crate::source::{Diagnostic, Rewrite, Source};
use crate::syntax::forms::{Dump, Log, Moment, Outline, Surroundings};
use crate::syntax::{self, Parsed, TargetOptions};
use crate::target::nearest;
use crate::validate::Options;
use crate::verify;

pub(crate) struct Compilation {
    /// What llc wrote to standard error.
    pub(super) log: Arc<Source>,
    /// The module from early in the pipeline. It supplies what dumps lack: the target, the arguments and the callees.
    pub reference: Module,
    /// Whether `reference` is what llc started from. Otherwise each first dump is the baseline.
    pub(super) starts_from_reference: bool,
    /// Whether llc printed `reference`, which then embeds the IR that selection was given. Otherwise it is made of dumps.
    pub(super) has_printed_reference: bool,
    /// The IR that llc's first pass was given, if we ran llc and its IR passes are to be judged.
    pub(super) input: Option<EmbeddedIr>,
    /// The command line, unless the log is a saved one.
    pub command: Option<String>,
    /// Whether we ran llc and it printed no dump, or a `-filter` flag told it to leave some out.
    pub(super) is_filtered: bool,
    pub crash: Option<Crash>,
    /// How the dumps are compared.
    pub options: Options,
}

/// A crash of llc, or an error that it reported after it had started to compile.
#[derive(Clone)]
pub(crate) struct Crash {
    /// The title of the pass that was running.
    pub pass: Option<String>,
    pub message: String,
}

impl Crash {
    const HANG: &str = "it did not end within the time limit";

    pub(super) fn hang() -> Self {
        Self { pass: None, message: Self::HANG.into() }
    }

    pub fn is_hang(&self) -> bool {
        self.message == Self::HANG
    }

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

impl fmt::Display for Crash {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.pass {
            Some(pass) => write!(out, "llc failed in \"{pass}\": {}", self.message),
            None => write!(out, "llc failed: {}", self.message),
        }
    }
}

impl Compilation {
    /// Reads a log that the user saved. Returns `None` if it has no dumps.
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
            has_printed_reference: dumps.leading_file().is_some(),
            input: None,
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

    pub(super) fn ir_log(&self) -> IrLog<'_> {
        IrLog::new(&self.log, self.input.as_ref(), self.has_printed_reference.then_some(&self.reference.ir))
    }

    /// Reads the dumps of each function, or only of the one named `wanted`, and calls `work` on them in parallel.
    pub fn each_history<T: Send>(
        &self,
        wanted: Option<&str>,
        work: impl Fn(&str, &[Dump], &History) -> T + Sync,
    ) -> Result<Vec<T>, Diagnostic> {
        let log = Log::scan(&self.log);
        let dumped = log.iter().flat_map(|log| &log.histories).map(|dumps| (dumps[0].function, after_fallback(dumps)));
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
                func.set_target(reference.map_or(func.target, |reference| reference.target));
                Ok(func)
            };
            let parsed = self.parse_changed(reference, first_compilation(dumps), read);
            let callees = &self.reference.functions;
            let (original, options) = (reference, &self.options);
            work(
                name,
                dumps,
                &History { dumps: parsed, original, callees, ir: &ir, options, first_with_epilogue: None },
            )
        };
        Ok(functions.par_iter().with_max_len(1).map(judge).collect())
    }

    /// Parses the dumps that differ from the one before. `reference` goes first if llc started from it.
    fn parse_changed<'s>(
        &self,
        reference: Option<&Function>,
        dumps: &[Dump<'s>],
        read: impl Fn(&Dump<'s>) -> Result<Function, Diagnostic>,
    ) -> Vec<ParsedDump<'s>> {
        let mut parsed = Vec::new();
        if let Some(func) = reference.filter(|_| self.starts_from_reference || dumps.is_empty()) {
            let func = Ok(func.clone());
            parsed.push(ParsedDump {
                moment: Moment::Input,
                pass: None,
                stage: None,
                func,
                has_truncated_regmask: false,
            });
        }
        let mut stage = None;
        for (index, dump) in dumps.iter().enumerate() {
            let previous = dumps[..index].last();
            let pass = match (previous.map(|previous| previous.moment), dump.moment) {
                (_, Moment::After(pass)) | (Some(Moment::Before(pass)), _) => Some(pass),
                _ => None,
            };
            stage = pass.and_then(Stage::after_pass).or(stage);
            let is_input = self.starts_from_reference && !parsed.is_empty() && matches!(dump.moment, Moment::Before(_));
            if !dump.is_whole || previous.map_or(!is_input, |previous| !previous.shows_same_code(dump)) {
                let has_truncated_regmask = dump.has_other_call_masks_than(&dumps[0]);
                parsed.push(ParsedDump { moment: dump.moment, pass, stage, func: read(dump), has_truncated_regmask });
            }
        }
        parsed
    }

    fn read(&self, dump: &Dump, surroundings: &Surroundings) -> Result<Function, Diagnostic> {
        if !dump.is_whole {
            let cut = Diagnostic::unsupported(format!("the dump {} is cut short", dump.moment));
            return Err(cut.label(&self.log, self.log.span_of(dump.function), ""));
        }
        if dump.has_failed_selection() && dump.follows_selection() {
            let partial = Diagnostic::unsupported("GlobalISel could not translate this function");
            return Err(partial.label(&self.log, self.log.span_of(dump.function), ""));
        }
        let mut parsed = syntax::parse_plain(dump.to_plain(&self.log, surroundings)?, &TargetOptions::default());
        let Some(func) = parsed.module.functions.pop() else { return Err(parsed.errors.remove(0)) };
        verify::structure(&func).into_iter().next().map_or(Ok(func), Err)
    }
}

/// With `-global-isel-abort=0` or `2`, llc throws away a function that GlobalISel fails on, and selects it again with
/// SelectionDAG. This leaves out the dumps of the attempt that failed.
fn after_fallback<'d, 's>(dumps: &'d [Dump<'s>]) -> &'d [Dump<'s>] {
    let failure = first_compilation(dumps).iter().position(Dump::has_failed_selection).unwrap_or(dumps.len());
    let is_fresh =
        |dump: &Dump| dump.follows_selection() && dump.moment != dumps[0].moment && !dump.has_failed_selection();
    &dumps[dumps[failure..].iter().position(is_fresh).map_or(0, |at| failure + at)..]
}

/// The dumps of the first run of llc, in a log that may hold several. A second dump after selection starts the next run.
pub(super) fn first_compilation<'d, 's>(dumps: &'d [Dump<'s>]) -> &'d [Dump<'s>] {
    let again = dumps.iter().skip(1).position(|dump| dump.moment == dumps[0].moment && dump.follows_selection());
    &dumps[..again.map_or(dumps.len(), |at| at + 1)]
}

/// The well-formed functions of a MIR file, or of a log's first dumps. The others are reported as their dumps are read.
pub(super) fn reference(source: Arc<Source>, options: &TargetOptions) -> Result<Module, Diagnostic> {
    let dump = Log::scan(&source).map(|_| "first".to_owned());
    let Parsed { mut module, errors } = syntax::parse(source, &TargetOptions { dump, ..options.clone() });
    module.functions.retain(|func| verify::structure(func).is_empty());
    errors.into_iter().find(|error| error.location().is_none()).map_or(Ok(module), Err)
}
