//! `mirlane blame` on many inputs, or on the RUN lines of tests, with one summary.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rayon::prelude::*;

use super::args::Args;
use super::read::{Input, read};
use crate::blame::{IrDumps, Llc, Program, RunLine, UNSAVED_LOG, run_lines};
use crate::cli::output::{self, FormatWithSarif};
use crate::cli::progress::Progress;
use crate::cli::terminal::say;
use crate::cli::{Outcome, Status, input};
use crate::report::{BlameReport, SuiteReport, SuiteRun};
use crate::source::Diagnostic;
use crate::target::Release;
use crate::validate::Options;

/// One compilation to judge.
struct Job {
    file: PathBuf,
    /// `None` unless RUN lines are followed.
    run_line: Option<RunLine>,
}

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
    let (mut jobs, mut runs) = (Vec::new(), Vec::new());
    for path in &args.paths {
        for file in input::files_at(path, &["ll", "mir"]) {
            match file.as_deref().map_err(Diagnostic::clone).and_then(|file| jobs_for(args, file)) {
                Ok(more) => jobs.extend(more),
                Err(error) => {
                    runs.push(SuiteRun::new(input::name_of(file.as_deref().unwrap_or(path)), None).failed(&error))
                }
            }
        }
    }
    if jobs.is_empty() && runs.is_empty() {
        let chip = args.input.mcpu.as_ref().map(|chip| format!(" for {chip}")).unwrap_or_default();
        return Err(Diagnostic::bad_input(format!("no file has a RUN line that runs llc{chip}")));
    }
    let (suite, progress) = (Suite { args, llc: OnceLock::new() }, Progress::new("compilations"));
    runs.par_extend(
        jobs.par_iter().with_max_len(1).map(|job| suite.run(job)).inspect(|_| progress.advance(jobs.len())),
    );
    drop(progress);
    if let Some(Err(error)) = suite.llc.into_inner() {
        return Err(error);
    }
    let report = SuiteReport { runs };
    if let Some(wanted) = args.input.function.as_ref().filter(|_| report.is_empty()) {
        return Err(Diagnostic::bad_input(format!("no file has a function `{wanted}`")));
    }
    output::print(&match args.format {
        FormatWithSarif::Human => report.to_text(),
        FormatWithSarif::Json => format!("{:#}\n", report.to_json()),
        FormatWithSarif::Sarif => format!("{:#}\n", report.to_sarif()),
    })?;
    Ok(report.kinds().map(Status::from).max().unwrap_or(Status::Fine))
}

fn jobs_for(args: &Args, file: &Path) -> Result<Vec<Job>, Diagnostic> {
    if !args.run_lines {
        return Ok(vec![Job { file: file.to_owned(), run_line: None }]);
    }
    if file == Path::new("-") {
        return Err(Diagnostic::bad_input("--run-lines needs files, and cannot take standard input"));
    }
    let is_chosen = |line: &RunLine| match (&line.flags, &args.input.mcpu) {
        (Ok(flags), Some(chip)) => flags.iter().any(|flag| flag.trim_start_matches('-') == format!("mcpu={chip}")),
        (_, chip) => chip.is_none(),
    };
    let lines = run_lines(input::read(file)?.text()).into_iter().filter(is_chosen);
    Ok(lines.map(|line| Job { file: file.to_owned(), run_line: Some(line) }).collect())
}

impl Suite<'_> {
    fn run(&self, job: &Job) -> SuiteRun {
        let run = SuiteRun::new(input::name_of(&job.file), job.run_line.as_ref().map(|it| it.line));
        self.judge(job, run.clone()).unwrap_or_else(|error| run.failed(&error))
    }

    fn judge(&self, job: &Job, run: SuiteRun) -> Result<SuiteRun, Diagnostic> {
        let args = self.args;
        let options = args.sampling.with_input(None);
        let input = match &job.run_line {
            None => read(args, &job.file)?,
            Some(RunLine { flags: Err(reason), .. }) => return Err(Diagnostic::unsupported(*reason)),
            Some(RunLine { flags: Ok(flags), .. }) => {
                let source = input::read(&job.file)?;
                let (flags, release) = ([&flags[..], &args.flags].concat(), args.input.target_options()?.release);
                Input::Program(Program::as_run(source.name(), source.text(), flags, release)?)
            }
        };
        match input {
            Input::Program(program) => self.compile_and_judge(program, options, run),
            Input::Log(mut compilation) => {
                compilation.options = options;
                let wanted = args.input.function.as_deref();
                if wanted.is_some_and(|wanted| compilation.reference.function_names().all(|name| name != wanted)) {
                    return Ok(run);
                }
                Ok(run.judged(&BlameReport { compilation: &compilation, functions: &compilation.blame(wanted)? }, None))
            }
        }
    }

    fn compile_and_judge(&self, mut program: Program, options: Options, run: SuiteRun) -> Result<SuiteRun, Diagnostic> {
        let wanted = self.args.input.function.as_deref();
        if wanted.is_some_and(|wanted| !program.text().contains(wanted)) {
            return Ok(run);
        }
        let find = || {
            let llc = Llc::find(self.args.llc.as_deref())?;
            llc.version()?;
            let mut first = program.clone();
            llc.apply_release(&mut first).inspect(|note| say(&format!("note: {note}")));
            Ok((llc, first.release))
        };
        let (llc, release) = self.llc.get_or_init(find).as_ref().map_err(Diagnostic::clone)?;
        let llc = llc.fork(self.args.llc_timeout)?;
        program.release = *release;
        llc.apply_chosen_chip(&mut program)?;
        let mut compilation = llc.compile(&program, wanted, IrDumps::Functions, UNSAVED_LOG)?;
        if wanted.is_some_and(|wanted| compilation.reference.function_names().all(|name| name != wanted)) {
            return Ok(run);
        }
        compilation.options = options;
        let functions = llc.blame(&program, &mut compilation, wanted, &|_| {})?;
        Ok(run.judged(&BlameReport { compilation: &compilation, functions: &functions }, Some(&program)))
    }
}
