//! `mirlane check`

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rayon::prelude::*;

use super::input::{self, InputArgs};
use super::output::FormatWithSarif;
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
    format: FormatWithSarif,
    /// How far through the back end the MIR is, if that is ambiguous [default: inferred]
    #[arg(long, value_parser = stage_parser())]
    stage: Option<Stage>,
    #[command(flatten)]
    input: InputArgs,
}

fn stage_parser() -> impl TypedValueParser<Value = Stage> {
    let named = |name: String| Stage::ALL.into_iter().find(|stage| stage.name() == name).ok_or("no such stage");
    PossibleValuesParser::new(Stage::ALL.map(Stage::name)).try_map(named)
}

pub(super) fn run(args: Args) -> Outcome {
    let report = check_all(&args);
    let text: Vec<String> = match args.format {
        FormatWithSarif::Human => {
            let colour = output::wants_colour(&io::stdout());
            report
                .functions
                .par_iter()
                .map(|function| function.to_text(|found| output::render(found, colour)))
                .collect()
        }
        FormatWithSarif::Json => vec![format!("{:#}\n", report.to_json())],
        FormatWithSarif::Sarif => vec![format!("{:#}\n", report.to_sarif())],
    };
    output::write_report(None, &text)?;
    let input_status = output::report(&report.unread);
    if let FormatWithSarif::Human = args.format {
        terminal::say(&report.summary());
    }
    let status = |kind: Kind| if kind == Kind::Warning && args.deny_warnings { Status::Finding } else { kind.into() };
    Ok(report.kinds().map(status).fold(input_status, Status::max))
}

fn check_all(args: &Args) -> CheckReport {
    let files: Vec<_> = args.paths.iter().flat_map(|path| input::files_at(path, &["mir"])).collect();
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
        return Err(module.empty_error());
    }
    let chosen =
        module.functions.par_iter().filter(|func| args.input.function.as_ref().is_none_or(|name| func.name == name));
    Ok(CheckReport { functions: chosen.map(|func| FunctionReport::new(func, args.stage)).collect(), unread: errors })
}
