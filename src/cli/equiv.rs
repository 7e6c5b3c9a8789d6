//! `mirlane equiv`

use std::io;
use std::path::{Path, PathBuf};

use super::input::{InputArgs, Runnable};
use super::output::Format;
use super::progress::Progress;
use super::sampling::SamplingArgs;
use super::{Outcome, Status, output};
use crate::report::EquivReport;
use crate::source::{Diagnostic, Kind};
use crate::target::nearest;
use crate::validate::{Verdict, validate_modules};

const EXAMPLE: &str = "\
Example:
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-before=si-fix-sgpr-copies kernel.ll -o before.mir
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-after=branch-relaxation kernel.ll -o after.mir
  mirlane equiv before.mir after.mir --witness state.json
  mirlane equiv kernel.ll before.mir";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// A file of MIR or LLVM IR, or - for standard input
    before: PathBuf,
    /// A file with the same functions, from any stage
    after: PathBuf,
    /// Write the first counterexample, for `mirlane run --state`
    #[arg(long, value_name = "STATE.json")]
    witness: Option<PathBuf>,
    /// Write the final query of each function's proof, in SMT-LIB
    #[arg(long, value_name = "FILE")]
    emit_smt: Option<PathBuf>,
    /// How to print the verdicts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    sampling: SamplingArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: Args) -> Outcome {
    if [&args.before, &args.after].iter().all(|&path| path == Path::new("-")) {
        return Err(Diagnostic::bad_input("only one of BEFORE and AFTER can be standard input"));
    }
    let inputs = [&args.before, &args.after].into_iter().chain(&args.sampling.launch.state);
    super::overwrite::refuse(
        &Vec::from_iter(inputs.map(PathBuf::as_path)),
        &[("--witness", &args.witness), ("--emit-smt", &args.emit_smt)],
    )?;
    let [(before, old_errors), (after, new_errors)] = args.input.load_versions([&args.before, &args.after])?;
    let unread = output::report(&[old_errors, new_errors].concat());
    let (modules, chosen) = ([before.as_file(), after.as_file()], args.input.function.as_deref());
    let mut options = match &before {
        Runnable::Machine(module) => args.sampling.options(module, chosen)?,
        Runnable::Ir(file) => args.sampling.options_for_ir(file, modules[1], chosen)?,
    };
    options.proof.keeps_query = args.emit_smt.is_some();
    let progress = Progress::new("functions");
    let verdicts = validate_modules(modules, chosen, &options, |total| progress.advance(total));
    drop(progress);
    if verdicts.is_empty() && unread == Status::Fine {
        return Err(match chosen {
            Some(name) => Diagnostic::bad_input(format!("neither file has a function `{name}`"))
                .suggesting(nearest(name, modules[0].function_names().iter().map(String::as_str))),
            None => Diagnostic::bad_input("neither file has a machine function"),
        });
    }

    let report = EquivReport(verdicts);
    let colour = output::wants_colour(&io::stdout());
    output::print(&match args.format {
        Format::Human => report.to_text(|diagnostic| output::render(diagnostic, colour)),
        Format::Json => format!("{:#}\n", report.to_json()),
    })?;
    if let Some(path) = &args.emit_smt {
        output::write_report(Some(path), &[report.to_smt_lib()])?;
    }
    let verdicts = report.0.iter().map(|function| &function.verdict);
    let witness =
        verdicts.clone().find_map(|verdict| if let Verdict::Refuted(witness) = verdict { Some(witness) } else { None });
    if let (Some(path), Some(witness)) = (&args.witness, witness) {
        output::write_report(Some(path), &[format!("{:#}\n", witness.state.to_json())])?;
    }
    let status = |verdict: &Verdict| match verdict {
        Verdict::Agreed => Status::Fine,
        Verdict::Refuted(_) => Status::Finding,
        Verdict::Inconclusive(reason) if reason.kind() == Kind::BadInput => Status::BadInput,
        Verdict::Inconclusive(_) => Status::Unsupported,
    };
    Ok(verdicts.map(status).fold(unread, Status::max))
}
