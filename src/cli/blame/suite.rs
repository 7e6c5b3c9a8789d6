//! `mirlane blame` on many inputs, or on the RUN lines of tests, with one summary.

use std::path::Path;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::args::Args;
use super::read::{Input, read};
use crate::blame::{IrDumps, Llc, Program, RunLine, UNSAVED_LOG, command_line, run_lines};
use crate::cli::output::{self, FormatWithSarif};
use crate::cli::progress::Progress;
use crate::cli::terminal::say;
use crate::cli::{Outcome, Status, input};
use crate::report::{BlameReport, SuiteReport, SuiteRun};
use crate::source::{Diagnostic, Source};
use crate::target::Release;
use crate::validate::{Options, ProofOptions};

struct Suite<'a> {
    args: &'a Args,
    /// Logs need no llc, so it is looked for when a program first needs it.
    llc: OnceLock<Result<(Llc, Option<Release>), Diagnostic>>,
}

pub(super) fn run(args: &Args) -> Outcome {
    let has_output = [&args.witness, &args.reduce, &args.save_log].iter().any(|path| path.is_some());
    if has_output || args.sampling.launch.is_given() || args.compile.is_some() {
        let message = "--compile, --witness, --reduce, --save-log and an input of your own are for one compilation";
        return Err(Diagnostic::bad_input(message).with_help("name one file, without --run-lines or --format sarif"));
    }
    args.input.target_options()?.checked_chip()?;
    let files_at = |path| input::files_at(path, &["ll", "mir"]).into_iter().map(move |file| (path, file));
    let files = Vec::from_iter(args.paths.iter().map(|path| path.as_path()).flat_map(files_at));
    let (suite, progress) = (Suite { args, llc: OnceLock::new() }, Progress::new("files"));
    let runs = files.par_iter().with_max_len(1).flat_map_iter(|(path, file)| {
        let runs = file.as_deref().map_err(Diagnostic::clone).and_then(|file| suite.runs_of(file));
        progress.advance(files.len());
        let name = || input::name_of(file.as_deref().unwrap_or(path));
        runs.unwrap_or_else(|error| vec![SuiteRun::new(name(), None).failed(&error)])
    });
    let report = SuiteReport { runs: runs.collect(), options: options_to_repeat(args) };
    drop(progress);
    if let Some(Err(error)) = suite.llc.into_inner() {
        return Err(error);
    }
    if report.is_empty() {
        let missing = match (&args.input.function, &args.input.mcpu) {
            (_, Some(chip)) if report.runs.is_empty() => format!("a RUN line that runs llc for {chip}"),
            _ if report.runs.is_empty() => "a RUN line that runs llc".to_owned(),
            (Some(wanted), _) => format!("a function `{wanted}`"),
            (None, _) => "a function".to_owned(),
        };
        return Err(Diagnostic::bad_input(format!("no file has {missing}")));
    }
    output::print(&match args.format {
        FormatWithSarif::Human => report.to_text(),
        FormatWithSarif::Json => format!("{:#}\n", report.to_json()),
        FormatWithSarif::Sarif => format!("{:#}\n", report.to_sarif()),
    })?;
    Ok(report.kinds().map(Status::from).max().unwrap_or(Status::Fine))
}

/// Without these, `blame` on one function would use another llc or other inputs, and might find nothing.
fn options_to_repeat(args: &Args) -> Vec<String> {
    let shown = |path: &Path| path.display().to_string();
    let Options { seed, runs, proof, .. } = args.sampling.with_input(None);
    let values = [
        ("llc", args.llc.as_deref().map(shown)),
        ("tables", args.input.tables.as_deref().map(shown)),
        ("llvm", args.input.llvm.map(|release| release.number().to_string())),
        ("mcpu", args.input.mcpu.clone().filter(|_| !args.run_lines)),
        ("seed", (seed != 0).then(|| seed.to_string())),
        ("runs", runs.map(|runs| runs.to_string())),
        ("effort", (proof.effort != ProofOptions::default().effort).then(|| proof.effort.to_string())),
        ("solver", proof.solver.as_deref().map(command_line)),
    ];
    values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect()
}

impl Suite<'_> {
    /// Judges each compilation of `file`. It has just one unless RUN lines are followed.
    fn runs_of(&self, file: &Path) -> Result<Vec<SuiteRun>, Diagnostic> {
        let args = self.args;
        if !args.run_lines {
            return Ok(vec![self.judge(read(args, file)?, SuiteRun::new(input::name_of(file), None))?]);
        }
        if file == Path::new("-") {
            return Err(Diagnostic::bad_input("--run-lines needs files, and cannot take standard input"));
        }
        let test = input::read(file)?;
        let mut lines = run_lines(test.text());
        lines.retain(|line| args.input.mcpu.as_ref().is_none_or(|chip| line.may_be_for(chip, test.text())));
        Ok(lines.par_iter().with_max_len(1).map(|line| self.follow(&test, line)).collect())
    }

    fn follow(&self, test: &Source, line: &RunLine) -> SuiteRun {
        let run = SuiteRun::new(test.name().to_owned(), Some(line.line));
        let flags = line.flags.as_deref().map_err(|&reason| Diagnostic::unsupported(reason));
        let program = flags.and_then(|flags| Program::as_run(test, [flags, &self.args.flags].concat()));
        let judged = program.and_then(|program| self.judge(Input::Program(program), run.clone()));
        judged.unwrap_or_else(|error| run.failed(&error))
    }

    fn judge(&self, input: Input, run: SuiteRun) -> Result<SuiteRun, Diagnostic> {
        let wanted = self.args.input.function.as_deref();
        let (mut compilation, compiler) = match input {
            Input::Log(compilation) => (*compilation, None),
            Input::Program(program) if wanted.is_some_and(|wanted| !program.text().contains(wanted)) => return Ok(run),
            Input::Program(mut program) => {
                let (llc, release) = self.llc.get_or_init(|| self.find_llc()).as_ref().map_err(Diagnostic::clone)?;
                let llc = llc.fork(self.args.llc_timeout)?;
                program.release = *release;
                llc.apply_chosen_chip(&mut program)?;
                (llc.compile(&program, wanted, IrDumps::Functions, UNSAVED_LOG)?, Some((llc, program)))
            }
        };
        compilation.options = self.args.sampling.with_input(None);
        let functions = match &compiler {
            // If a crash is why the function is missing, the summary still shows that.
            _ if wanted.is_some_and(|wanted| !compilation.has_function(wanted)) => Vec::new(),
            Some((llc, program)) => llc.blame(program, &mut compilation, wanted, &|_| {})?,
            None => compilation.blame(wanted)?,
        };
        let program = compiler.as_ref().map(|(_, program)| program);
        Ok(run.judged(&BlameReport { compilation: &compilation, functions: &functions }, program))
    }

    /// The llc to run, and the release that its output is read with.
    fn find_llc(&self) -> Result<(Llc, Option<Release>), Diagnostic> {
        let (llc, chosen) = (Llc::find(self.args.llc.as_deref())?, self.args.input.target_options()?.release);
        let (own, note) = llc.release()?;
        note.filter(|_| chosen.is_none()).inspect(|note| say(&format!("note: {note}")));
        Ok((llc, chosen.or(own)))
    }
}
