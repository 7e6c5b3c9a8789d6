//! `mirlane asm`

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::PossibleValuesParser;
use clap::value_parser;

use super::input::InputArgs;
use super::opt::{PassList, pass_list};
use super::{Outcome, Status, output};
use crate::codegen::{self, Budget, Options};
use crate::source::Diagnostic;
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
    errors.extend(module.retain_functions(|func| codegen::compile(func, &ir, &options)));

    // A code object with a function missing would fail much later, so it is all or nothing.
    let status = output::report(&errors);
    if status == Status::Fine {
        if args.emit == Emit::Asm && options.stop_after.is_none() {
            return Err(Diagnostic::unsupported("assembly is not printed yet"));
        }
        output::write(args.output.as_deref(), &print_module(&module))?;
    }
    // The process ends here, and freeing each function would only delay that.
    std::mem::forget(module);
    Ok(status)
}
