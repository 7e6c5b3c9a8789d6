//! `mirlane opt`

use std::path::PathBuf;

use rayon::prelude::*;

use super::input::{self, InputArgs};
use super::progress::Progress;
use super::{Outcome, Status, output};
use crate::ir::{Function, Module};
use crate::passes::Pass;
use crate::source::{Diagnostic, Kind};
use crate::syntax::{Parsed, function_bytes, print_embedded_ir};
use crate::verify;

const EXAMPLE: &str = "\
Example:
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-before=si-fix-sgpr-copies kernel.ll -o - |
    mirlane opt --passes fix-sgpr-copies -";

/// Run passes on MIR and print MIR
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// A MIR file, or - for standard input
    file: PathBuf,
    /// The passes to run, or `none` [default: fix-sgpr-copies,detect-dead-lanes]
    #[arg(long, value_name = "A,B", value_parser = pass_list)]
    passes: Option<PassList>,
    /// Say on standard error where each optional pass fired, and why or why not
    #[arg(long)]
    remarks: bool,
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
    let passes = args.passes.as_ref().map_or(Pass::DEFAULT, |list| &list.0);
    let needs_whole_module = args.validate || args.input.function.is_some();
    let (Parsed { module, mut errors }, finished) =
        if needs_whole_module { transform_module(&args, passes)? } else { transform_each(&args, passes)? };
    let (functions, notes): (Vec<_>, Vec<_>) = finished.into_iter().unzip();
    errors.extend(notes.into_iter().flatten());

    let errors = output::remarks(errors, args.remarks);
    let status = output::report(&errors);
    let is_refuted = errors.iter().any(|error| error.kind() == Kind::Finding);
    if status == Status::Fine || args.output.is_none() && !functions.is_empty() && !is_refuted {
        let pieces = Vec::from_iter(
            print_embedded_ir(&module).map(str::as_bytes).into_iter().chain(functions.iter().map(Vec::as_slice)),
        );
        output::write(args.output.as_deref(), &pieces)?;
    }
    // The process ends here, and freeing the text would only delay that.
    std::mem::forget((module, functions));
    Ok(status)
}

/// A function's text, and what the user should hear about it.
type Finished = (Vec<u8>, Vec<Diagnostic>);

/// Takes each function from text to text, so that only a few are in memory at a time.
fn transform_each(args: &Args, passes: &[Pass]) -> Result<(Parsed, Vec<Finished>), Diagnostic> {
    let (parsed, finished) = Module::load_each(input::read(&args.file)?, &args.input.target_options(), |mut func| {
        passes.iter().try_for_each(|pass| pass.run(&mut func)).map_err(|error| vec![error])?;
        Ok(finish(func))
    });
    output::note(&parsed.module.source);
    Ok((parsed, finished))
}

fn transform_module(args: &Args, passes: &[Pass]) -> Result<(Parsed, Vec<Finished>), Diagnostic> {
    let Parsed { mut module, mut errors } = args.input.load(&args.file)?;
    if args.validate {
        let progress = Progress::new();
        errors.extend(module.run_passes_validated(passes, |total| progress.advance(total)));
    } else {
        errors.extend(module.run_passes(passes).err().into_iter().flatten());
    }
    let finished = std::mem::take(&mut module.functions).into_par_iter().map(finish).collect();
    Ok((Parsed { module, errors }, finished))
}

fn finish(mut func: Function) -> Finished {
    let mut notes = std::mem::take(&mut func.notes);
    // On other chips, encodings that the table lacks are to be expected.
    if func.target.chip.is_gfx11() {
        notes.extend(verify::unknown_opcodes(&func, Kind::Warning));
    }
    (function_bytes(&func), notes)
}
