//! `mirlane asm`

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use clap::builder::PossibleValuesParser;
use clap::value_parser;
use rayon::prelude::*;

use super::input::InputArgs;
use super::opt::{PassList, pass_list};
use super::{Outcome, Status, output};
use crate::codegen::{self, Budget, Code, Listing, Options, Resources, Scope};
use crate::ir::{Function, Module};
use crate::llvm_ir::IrModule;
use crate::source::Diagnostic;
use crate::syntax::{Parsed, print_embedded_ir, print_function};

const EXAMPLE: &str = "\
Example:
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-before=si-fix-sgpr-copies kernel.ll -o - |
    mirlane asm - -o kernel.s";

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
    /// Use no more VGPRs than this, and spill the rest. The workgroup size may allow fewer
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
    super::overwrite::refuse(&[&args.file], &[("-o", &args.output)])?;
    let options = Options {
        passes: args.passes.clone().map_or_else(Vec::new, |list| list.0),
        budget: Budget { max_vgprs: args.max_vgprs, max_sgprs: args.max_sgprs },
        validate: args.validate,
        validation_runs: None,
        stop_after: args.stop_after.clone(),
    };
    // The first function to arrive says where the embedded IR is.
    let (embedded, ir) = (OnceLock::new(), OnceLock::new());
    let ir_of = |func: &Function| ir.get_or_init(|| IrModule::new(embedded.get_or_init(|| Arc::clone(&func.ir))));
    let needs_whole_module = args.validate || args.input.function.is_some();
    let (Parsed { module, mut errors }, finished) = if needs_whole_module {
        compile_module(&args, &options, ir_of)?
    } else {
        compile_each(&args, &options, ir_of)?
    };

    if finished.is_empty() && errors.is_empty() {
        return Err(Diagnostic::bad_input(format!("{} has no machine function", module.source.name())));
    }
    let (mut listings, mut mir, mut statistics) = (Vec::new(), Vec::new(), String::new());
    for function in finished {
        errors.extend(function.notes);
        statistics.extend(function.statistics);
        match function.text {
            Text::Assembly(listing) => listings.push(*listing),
            Text::Mir(text) => mir.push(text),
        }
    }
    // A code object with a function missing would fail much later, so it is all or nothing.
    let status = output::report(&output::remarks(errors, args.remarks));
    if status == Status::Fine {
        if args.prints_assembly() {
            let scope = if args.input.function.is_some() { Scope::Functions } else { Scope::Module };
            let assembly = ir.get().map(|ir| codegen::code_object(ir, &listings, scope)).transpose()?;
            output::write(args.output.as_deref(), assembly.into_iter().flatten())?;
        } else {
            let pieces = Vec::from_iter(print_embedded_ir(&module).into_iter().chain(mir.iter().map(String::as_str)));
            output::write(args.output.as_deref(), &pieces)?;
        }
        // A closed standard error is no reason to fail.
        let _ = super::terminal::stderr().write_all(statistics.as_bytes());
    }
    // The process ends here, and freeing the text would only delay that.
    std::mem::forget((module, listings, mir));
    Ok(status)
}

impl Args {
    fn prints_assembly(&self) -> bool {
        self.emit == Emit::Asm && self.stop_after.is_none()
    }
}

/// What is kept of a function.
struct Finished {
    text: Text,
    statistics: Option<String>,
    notes: Vec<Diagnostic>,
}

enum Text {
    Assembly(Box<Listing>),
    Mir(String),
}

/// Takes each function from text to text, so that only a few are in memory at a time.
fn compile_each<'s>(
    args: &Args,
    options: &Options,
    ir_of: impl Fn(&Function) -> &'s IrModule<'s> + Sync,
) -> Result<(Parsed, Vec<Finished>), Diagnostic> {
    let compile = |mut batch: Vec<Function>| {
        let Some(ir) = batch.first().map(&ir_of) else { return Vec::new() };
        let codes = codegen::compile(&mut batch, &[], ir, options);
        batch.into_iter().zip(codes).map(|(func, code)| finish(args, func, ir, code)).collect()
    };
    let mut finished = Vec::new();
    let parsed = args.input.load_each(&args.file, compile, |_: &Module, function| finished.push(function))?;
    Ok((parsed, finished))
}

fn compile_module<'s>(
    args: &Args,
    options: &Options,
    ir_of: impl Fn(&Function) -> &'s IrModule<'s>,
) -> Result<(Parsed, Vec<Finished>), Diagnostic> {
    let mut parsed = args.input.load(&args.file)?;
    let mut functions = std::mem::take(&mut parsed.module.functions);
    let Some(ir) = functions.first().map(ir_of) else { return Ok((parsed, Vec::new())) };
    let codes = codegen::compile_all(&mut functions, ir, options);
    let results: Vec<_> =
        functions.into_par_iter().zip(codes).map(|(func, code)| finish(args, func, ir, code)).collect();
    let finished = results.into_iter().filter_map(|result| result.map_err(|errors| parsed.errors.extend(errors)).ok());
    let finished = finished.collect();
    Ok((parsed, finished))
}

fn finish(
    args: &Args,
    mut func: Function,
    ir: &IrModule,
    code: Result<Code, Diagnostic>,
) -> Result<Finished, Vec<Diagnostic>> {
    let notes = std::mem::take(&mut func.notes);
    let statistics = code.as_ref().ok().filter(|_| args.stats).map(|code| statistics(&func, &code.resources));
    let text = code.and_then(|code| match args.prints_assembly() {
        true => Ok(Text::Assembly(Box::new(Listing::new(&func, ir, code)?))),
        false => Ok(Text::Mir(print_function(&func))),
    });
    match text {
        Ok(text) => Ok(Finished { text, statistics, notes }),
        Err(error) => Err([error].into_iter().chain(notes).collect()),
    }
}

/// One line, which leaves the function's callees out.
fn statistics(func: &Function, used: &Resources) -> String {
    let Resources { instructions, code_bytes, vgprs, sgprs, vgpr_spills, sgpr_spills, scratch_bytes, .. } = used;
    format!(
        "{}: {instructions} instructions ({code_bytes} bytes), {vgprs} VGPRs, {sgprs} SGPRs, \
         {vgpr_spills} VGPR spills, {sgpr_spills} SGPR spills, {scratch_bytes} bytes of scratch, occupancy {}\n",
        func.name.escape_debug(),
        used.occupancy(func),
    )
}
