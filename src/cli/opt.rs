//! `mirlane opt`

use std::path::PathBuf;

use rayon::prelude::*;

use super::input::InputArgs;
use super::module_writer::ModuleWriter;
use super::progress::Progress;
use super::{Outcome, output};
use crate::ir::{Function, Module};
use crate::passes::Pass;
use crate::source::{Diagnostic, Kind};
use crate::syntax::{Deliver, Parsed, function_bytes};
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
    /// Replace this file, which may be the input, and only after success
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
    let (mut writer, mut notes) = (ModuleWriter::new(args.output.as_deref()), Vec::new());
    let mut deliver = |module: &Module, (text, more): Finished| {
        writer.function(module, text);
        notes.extend(more);
    };
    let Parsed { module, mut errors } = if args.validate || args.input.function.is_some() {
        transform_module(&args, passes, &mut deliver)?
    } else {
        transform_each(&args, passes, &mut deliver)?
    };
    errors.extend(notes);
    writer.flush();
    let status = output::report(&output::remarks(errors, args.remarks));
    writer.finish(&module, status)?;
    // The process ends here, and freeing the text would only delay that.
    std::mem::forget(module);
    Ok(status)
}

/// A function's text, and what the user should hear about it.
type Finished = (Vec<u8>, Vec<Diagnostic>);

/// Takes each function from text to text, so that only a few are in memory at a time.
fn transform_each(args: &Args, passes: &[Pass], deliver: impl Deliver<Finished>) -> Result<Parsed, Diagnostic> {
    let transform = |mut func| {
        passes.iter().try_for_each(|pass| pass.run(&mut func)).map_err(|error| vec![error])?;
        Ok(finish(func))
    };
    let work = |batch: Vec<Function>| batch.into_iter().map(transform).collect();
    args.input.load_each(&args.file, work, deliver)
}

fn transform_module(args: &Args, passes: &[Pass], mut deliver: impl Deliver<Finished>) -> Result<Parsed, Diagnostic> {
    let Parsed { mut module, mut errors } = args.input.load(&args.file)?;
    if args.validate {
        let progress = Progress::new();
        errors.extend(module.run_passes_validated(passes, |total| progress.advance(total)));
    } else {
        errors.extend(module.run_passes(passes).err().into_iter().flatten());
    }
    let finished: Vec<_> = std::mem::take(&mut module.functions).into_par_iter().map(finish).collect();
    if errors.iter().any(|error| error.kind() == Kind::Finding) {
        errors.extend(finished.into_iter().flat_map(|(_, notes)| notes));
    } else {
        finished.into_iter().for_each(|function| deliver(&module, function));
    }
    Ok(Parsed { module, errors })
}

fn finish(mut func: Function) -> Finished {
    let mut notes = std::mem::take(&mut func.notes);
    // On other chips, encodings that the table lacks are to be expected.
    if func.target.chip.is_gfx11() {
        notes.extend(verify::unknown_opcodes(&func, Kind::Warning));
    }
    (function_bytes(&func), notes)
}
