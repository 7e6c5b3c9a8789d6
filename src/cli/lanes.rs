//! `mirlane lanes`

use std::path::PathBuf;

use rayon::iter::Either;
use rayon::prelude::*;
use serde_json::json;

use super::input::InputArgs;
use super::output::Format;
use super::{Outcome, output, overwrite};
use crate::report::{self, LaneReport, Question};
use crate::source::Diagnostic;
use crate::syntax::Parsed;

const EXAMPLE: &str = "\
Examples:
  mirlane lanes kernel.mir --why %38.lo16
  mirlane lanes kernel.mir --html kernel.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// A MIR file, or - for standard input
    file: PathBuf,
    /// Instead of the table, trace this register or subregister from its definition to its use
    #[arg(long, value_name = "%REG[.INDEX]")]
    why: Option<Question>,
    /// Instead of the table, write an HTML page with the MIR, its lanes and its findings
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// How to print the table or the answer
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: Args) -> Outcome {
    overwrite::refuse(&[&args.file], &[("--html", &args.html)])?;
    let Parsed { module, mut errors } = args.input.load(&args.file)?;
    let (refusals, reports): (Vec<_>, Vec<_>) = module
        .functions
        .par_iter()
        .partition_map(|func| LaneReport::new(func).map_or_else(Either::Left, Either::Right));
    errors.extend(refusals);
    let is_whole = errors.is_empty();
    if is_whole && reports.is_empty() {
        return Err(module.empty_error());
    }
    errors.extend(reports.iter().filter_map(LaneReport::limitation));

    let text = match (&args.why, args.format) {
        (Some(question), format) => answers(&reports, question, format, &mut errors),
        (None, Format::Json) => {
            let functions: Vec<_> = reports.par_iter().map(LaneReport::to_json).collect();
            vec![format!("{{\"functions\":[\n{}\n]}}\n", functions.join(",\n"))]
        }
        (None, Format::Human) if args.html.is_some() || reports.is_empty() => Vec::new(),
        (None, Format::Human) => reports.par_iter().map(LaneReport::to_table).chain([LaneReport::legend()]).collect(),
    };
    errors.extend(output::write_report(None, &text).err());
    // If some function could not be read, keep the old page instead of writing an incomplete one.
    if let Some(path) = args.html.as_deref().filter(|_| is_whole) {
        errors.extend(output::write_report(Some(path), report::page(module.source.name(), &reports)).err());
    }
    Ok(output::report(&errors))
}

/// The answer for each function that has the register.
fn answers(reports: &[LaneReport], question: &Question, format: Format, errors: &mut Vec<Diagnostic>) -> Vec<String> {
    let (refusals, answers): (Vec<_>, Vec<_>) = reports
        .par_iter()
        .filter_map(|report| report.answer(question))
        .partition_map(|answer| answer.map_or_else(Either::Left, Either::Right));
    if answers.is_empty() {
        errors.extend(refusals);
        if errors.is_empty() {
            errors.push(Diagnostic::bad_input(format!("no function has a register {}", question.register())));
        }
        return Vec::new();
    }
    match format {
        Format::Human => vec![Vec::from_iter(answers.iter().map(ToString::to_string)).join("\n")],
        Format::Json => vec![format!("{:#}\n", json!({ "answers": answers }))],
    }
}
