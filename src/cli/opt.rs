//! `mirlane opt`

use std::path::PathBuf;

use rayon::prelude::*;

use super::input::InputArgs;
use super::module_writer::ModuleWriter;
use super::progress::Progress;
use super::{Outcome, output};
use crate::api::run_passes_validated;
use crate::ir::Function;
use crate::llvm_ir::IrModule;
use crate::passes::Pass;
use crate::source::{Diagnostic, Kind};
use crate::syntax::print_function;
use crate::verify;

const EXAMPLE: &str = "\
Example:
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-before=si-fix-sgpr-copies kernel.ll -o - |
    mirlane opt --passes fix-sgpr-copies -";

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
    let file = args.input.open(&args.file)?;
    let (ir, progress) = (IrModule::new(&file.module.ir), Progress::new("functions"));
    let callees = if args.validate { args.input.callees(&file) } else { Vec::new() };

    let transform = |mut func: Function| {
        let result = if args.validate {
            let result = run_passes_validated(&mut func, passes, &callees, &ir);
            progress.advance(callees.len());
            result
        } else {
            passes.iter().try_for_each(|pass| pass.run(&mut func))
        };
        result.map(|()| finish(func)).map_err(|error| vec![error])
    };
    // Only validation takes long enough to be worth sharing one batch among the threads.
    let functions_per_task = if args.validate { 1 } else { usize::MAX };
    let work = |batch: Vec<Function>| batch.into_par_iter().with_min_len(functions_per_task).map(transform).collect();

    let mut writer = ModuleWriter::new(&file.module, args.output.as_deref());
    let (mut notes, mut held_back) = (Vec::new(), Vec::new());
    let mut errors = args.input.for_each(&file, work, |finished: Finished| {
        notes.extend(finished.notes);
        if args.validate { held_back.push(finished.text) } else { writer.function(finished.text) }
    })?;
    drop(progress);
    if errors.iter().all(|error| error.kind() != Kind::Finding) {
        held_back.into_iter().for_each(|text| writer.function(text));
    }
    writer.flush();
    errors.extend(notes);
    let status = output::report(&output::remarks(errors, args.remarks));
    writer.finish(status)?;
    Ok(status)
}

/// What is kept of a function.
struct Finished {
    text: String,
    notes: Vec<Diagnostic>,
}

fn finish(mut func: Function) -> Finished {
    let mut notes = std::mem::take(&mut func.notes);
    // On other chips, encodings that the table lacks are to be expected.
    if func.target.has_own_isa() {
        notes.extend(verify::unknown_opcodes(&func, Kind::Warning));
    }
    Finished { text: print_function(&func), notes }
}
