//! `mirlane asm`

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::PossibleValuesParser;
use clap::value_parser;

use super::input::InputArgs;
use super::opt::{PassList, pass_list};
use super::{Outcome, Status, output};
use crate::codegen::{self, Budget, Options, Resources};
use crate::ir::Function;
use crate::syntax::llvm_ir::IrModule;
use crate::syntax::{Parsed, print_module};

const EXAMPLE: &str = "\
Example:
  llc -mcpu=gfx1100 -stop-before=si-fix-sgpr-copies kernel.ll -o - | mirlane asm - -o kernel.s";

/// Compile selected MIR to GFX11 assembly
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(super) struct Args {
    /// A MIR file, or - for standard input
    file: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    emit: Emit,
    /// Optional passes to run after the copy fixer
    #[arg(long, value_name = "A,B", value_parser = pass_list)]
    passes: Option<PassList>,
    /// Say on standard error where each optional pass fired, and why or why not
    #[arg(long)]
    remarks: bool,
    /// Report instructions, registers, spills and occupancy on standard error
    #[arg(long)]
    stats: bool,
    /// Check each step by execution, and check the allocation and the waits
    #[arg(long)]
    validate: bool,
    /// Use no more VGPRs than this, and spill the rest
    #[arg(long, value_name = "N", default_value_t = Budget::default().max_vgprs)]
    #[arg(value_parser = value_parser!(u32).range(1..=Budget::default().max_vgprs.into()))]
    max_vgprs: u32,
    /// Use no more SGPRs than this, and spill the rest
    #[arg(long, value_name = "N", default_value_t = Budget::default().max_sgprs)]
    #[arg(value_parser = value_parser!(u32).range(1..=Budget::default().max_sgprs.into()))]
    max_sgprs: u32,
    /// Print the MIR after this step. The steps may change between releases
    #[arg(long, value_name = "STEP", conflicts_with_all = ["emit", "stats"])]
    #[arg(value_parser = PossibleValuesParser::new(codegen::step_names()))]
    stop_after: Option<String>,
    /// Replace this file, and only after success
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
enum Emit {
    /// Assembly for llvm-mc
    #[default]
    Asm,
    /// Final MIR, for `llc -start-after=branch-relaxation`
    Mir,
}

pub(super) fn run(args: Args) -> Outcome {
    let Parsed { mut module, mut errors } = args.input.load(&args.file)?;
    let options = Options {
        passes: args.passes.map_or_else(Vec::new, |list| list.0),
        budget: Budget { max_vgprs: args.max_vgprs, max_sgprs: args.max_sgprs },
        validate: args.validate,
        stop_after: args.stop_after,
    };
    let source = Arc::clone(&module.source);
    let ir = IrModule::within(&source, module.embedded_ir);
    let resources = codegen::compile(&mut module.functions, &ir, &options).unwrap_or_else(|failures| {
        errors.extend(failures);
        Vec::new()
    });
    errors.extend(module.take_notes());

    // A code object with a function missing would fail much later, so it is all or nothing.
    let status = output::report(&output::remarks(errors, args.remarks));
    if status == Status::Fine {
        let compiled = Vec::from_iter(module.functions.iter().zip(&resources));
        if args.emit == Emit::Asm && options.stop_after.is_none() {
            output::write(args.output.as_deref(), &[codegen::print_assembly(&ir, &compiled)?])?;
        } else {
            output::write(args.output.as_deref(), &print_module(&module))?;
        }
        if args.stats {
            // A closed standard error is no reason to fail.
            let _ = std::io::stderr().write_all(statistics(&compiled).as_bytes());
        }
    }
    // The process ends here, and freeing each function would only delay that.
    std::mem::forget(module);
    Ok(status)
}

/// One line for each function, without its callees.
fn statistics(compiled: &[(&Function, &Resources)]) -> String {
    let line = |&(func, used): &(&Function, &Resources)| {
        let Resources { instructions, code_bytes, vgprs, sgprs, vgpr_spills, sgpr_spills, scratch_bytes, .. } = used;
        format!(
            "{}: {instructions} instructions ({code_bytes} bytes), {vgprs} VGPRs, {sgprs} SGPRs, \
             {vgpr_spills} VGPR spills, {sgpr_spills} SGPR spills, {scratch_bytes} bytes of scratch, occupancy {}\n",
            func.name.escape_debug(),
            used.occupancy(func),
        )
    };
    compiled.iter().map(line).collect()
}
