//! `mirlane opt`

use std::path::PathBuf;

use super::input::InputArgs;
use super::progress::Progress;
use super::{Outcome, Status, output};
use crate::passes::Pass;
use crate::source::{Diagnostic, Kind};
use crate::syntax::{Parsed, print_module};
use crate::verify;

const EXAMPLE: &str = "\
Example:
  llc -stop-before=si-fix-sgpr-copies kernel.ll -o - | mirlane opt --passes fix-sgpr-copies -";

/// Run passes on MIR and print MIR
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// A MIR file, or - for standard input
    file: PathBuf,
    /// The passes to run, or `none` [default: fix-sgpr-copies,detect-dead-lanes]
    #[arg(long, value_name = "A,B", value_parser = pass_list)]
    passes: Option<PassList>,
    /// Run each function before and after each pass, as `equiv` does, and write nothing if they differ
    #[arg(long)]
    validate: bool,
    /// Replace this file, and only after success
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone)]
pub(super) struct PassList(pub Vec<Pass>);

pub(super) fn pass_list(list: &str) -> Result<PassList, Diagnostic> {
    list.split(',').filter(|&name| name != "none").map(str::parse).collect::<Result<_, _>>().map(PassList)
}

pub(super) fn run(args: Args) -> Outcome {
    let Parsed { mut module, mut errors } = args.input.load(&args.file)?;
    let passes = args.passes.as_ref().map_or(Pass::DEFAULT, |list| &list.0);
    if args.validate {
        let progress = Progress::new();
        errors.extend(module.run_passes_validated(passes, |total| progress.advance(total)));
    } else {
        errors.extend(module.run_passes(passes).err().into_iter().flatten());
    }
    errors.extend(module.take_notes());
    // On other chips, encodings that the table lacks are to be expected.
    let passed_through = module.functions.iter().filter(|func| func.target.chip.is_gfx11());
    errors.extend(passed_through.flat_map(|func| verify::unknown_opcodes(func, Kind::Warning)));

    let status = output::report(&errors);
    let is_refuted = errors.iter().any(|error| args.validate && error.kind() == Kind::Finding);
    if status == Status::Fine || args.output.is_none() && !module.functions.is_empty() && !is_refuted {
        output::write(args.output.as_deref(), &print_module(&module))?;
    }
    // The process ends here, and freeing each function would only delay that.
    std::mem::forget(module);
    Ok(status)
}
