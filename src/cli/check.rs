//! `mirlane check`

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rayon::prelude::*;

use super::input::{self, InputArgs};
use super::{Outcome, Status, output, terminal};
use crate::blame::Compilation;
use crate::ir::Stage;
use crate::report::{CheckReport, FunctionReport};
use crate::source::{Diagnostic, Kind};
use crate::syntax::{Parsed, forms};

const EXAMPLE: &str = "\
Example:
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-after=si-fix-sgpr-copies kernel.ll -o - |
    mirlane check -";

/// Find faults in MIR without running it: lost lanes, wrong flags, illegal operands, missing waits
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// MIR files, logs of dumps, folders to search for *.mir, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Exit with 1 for a warning too
    #[arg(long)]
    deny_warnings: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// How far through the back end the MIR is, if that is ambiguous [default: inferred]
    #[arg(long, value_parser = stage_parser())]
    stage: Option<Stage>,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Format {
    #[default]
    Human,
    Json,
    Sarif,
}

fn stage_parser() -> impl TypedValueParser<Value = Stage> {
    let named = |name: String| Stage::ALL.into_iter().find(|stage| stage.name() == name).ok_or("no such stage");
    PossibleValuesParser::new(Stage::ALL.map(Stage::name)).try_map(named)
}

pub(super) fn run(args: Args) -> Outcome {
    let report = check_all(&args);
    let text: Vec<String> = match args.format {
        Format::Human => {
            let colour = output::wants_colour(&io::stdout());
            report
                .functions
                .par_iter()
                .map(|function| function.to_text(|found| output::render(found, colour)))
                .collect()
        }
        Format::Json => vec![format!("{:#}\n", report.to_json())],
        Format::Sarif => vec![format!("{:#}\n", report.to_sarif())],
    };
    output::write_report(None, &text)?;
    let input_status = output::report(&report.unread);
    if let Format::Human = args.format {
        terminal::say(&report.summary());
    }
    let status = |kind: Kind| if kind == Kind::Warning && args.deny_warnings { Status::Finding } else { kind.into() };
    Ok(report.kinds().map(status).fold(input_status, Status::max))
}

fn check_all(args: &Args) -> CheckReport {
    let files: Vec<_> = args.paths.iter().flat_map(|path| files_at(path)).collect();
    // Among several files, it is enough that one has the chosen function.
    let input = InputArgs { function: args.input.function.clone().filter(|_| files.len() == 1), ..args.input.clone() };
    let parts: Vec<_> = files.into_par_iter().map(|file| check_file(args, &input, &file?)).collect();

    let unreadable = |error| CheckReport { functions: Vec::new(), unread: vec![error] };
    let mut report: CheckReport = parts.into_iter().map(|part| part.unwrap_or_else(unreadable)).collect();
    if let Some(wanted) =
        args.input.function.as_ref().filter(|_| report.functions.is_empty() && report.unread.is_empty())
    {
        report.unread.push(Diagnostic::bad_input(format!("no file has a function `{wanted}`")));
    }
    report
}

fn check_file(args: &Args, input: &InputArgs, path: &Path) -> Result<CheckReport, Diagnostic> {
    let source = forms::unwrap(Arc::new(input::read(path)?))?;
    if input.dump.is_none()
        && let Some(log) = Compilation::saved(&source, &input.target_options()?)?
    {
        output::note(&log.reference.source);
        let is_chosen = |name: &str| args.input.function.as_ref().is_none_or(|wanted| name == wanted);
        let histories = log.each_history(input.function.as_deref(), |name, _, history| {
            is_chosen(name).then(|| CheckReport::of_history(history, args.stage))
        })?;
        return Ok(histories.into_iter().flatten().collect());
    }
    let Parsed { module, errors } = input.load_source(source)?;
    if module.functions.is_empty() && errors.is_empty() {
        return Err(Diagnostic::bad_input(format!("{} has no machine function", module.source.name())));
    }
    let chosen =
        module.functions.par_iter().filter(|func| args.input.function.as_ref().is_none_or(|name| func.name == name));
    Ok(CheckReport { functions: chosen.map(|func| FunctionReport::new(func, args.stage)).collect(), unread: errors })
}

/// `path` itself, or for a folder the MIR files below it in order. Links to folders are not followed.
fn files_at(path: &Path) -> Vec<Result<PathBuf, Diagnostic>> {
    if path == Path::new("-") || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let is_mir = |file: &Path| file.extension().is_some_and(|extension| extension == "mir") && file.is_file();
    let found = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_map(|entry| match entry {
        Ok(entry) => is_mir(entry.path()).then(|| Ok(entry.into_path())),
        Err(error) => Some(Err(Diagnostic::bad_input(format!("cannot search {}: {error}", path.display())))),
    });
    let mut files: Vec<_> = found.collect();
    if files.is_empty() {
        files.push(Err(Diagnostic::bad_input(format!("{} holds no .mir file", path.display()))));
    }
    files
}
