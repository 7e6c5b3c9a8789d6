//! `mirlane asm`

use std::io::Write;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::value_parser;

use super::input::InputArgs;
use super::opt::{PassList, pass_list};
use super::{Outcome, Status, output};
use crate::codegen::{self, Budget, Compiled, Listing, Options, Resources, Scope};
use crate::ir::Function;
use crate::llvm_ir::IrModule;
use crate::source::Diagnostic;
use crate::syntax::{print_embedded_ir, print_function};

const EXAMPLE: &str = "\
Example:
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -stop-before=si-fix-sgpr-copies kernel.ll -o - |
    mirlane asm - -o kernel.s";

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
    /// Report instructions, registers, spills, occupancy and what limits it on standard error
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
        emit_mir: args.emit == Emit::Mir,
    };
    let file = args.input.open(&args.file)?;
    let ir = IrModule::new(&file.module.ir);
    let callees = if args.validate { args.input.callees(&file) } else { Vec::new() };

    let compile = |mut batch: Vec<Function>| {
        let results = codegen::compile(&mut batch, &callees, &ir, &options);
        batch.into_iter().zip(results).map(|(func, result)| finish(func, result, args.stats)).collect()
    };
    let (mut listings, mut mir, mut statistics, mut notes) = (Vec::new(), Vec::new(), String::new(), Vec::new());
    let mut errors = args.input.for_each(&file, compile, |function: Finished| {
        notes.extend(function.notes);
        statistics.extend(function.statistics);
        match function.text {
            Text::Assembly(listing) => listings.push(*listing),
            Text::Mir(text) => mir.push(text),
        }
    })?;
    if listings.is_empty() && mir.is_empty() && errors.is_empty() && !defines_nothing(&ir) {
        return Err(file.module.empty_error());
    }
    errors.extend(notes);

    // A code object with a function missing would fail much later, so it is all or nothing.
    let status = output::report(&output::remarks(errors, args.remarks));
    if status != Status::Fine {
        return Ok(status);
    }
    if options.wants_assembly() {
        let scope = if args.input.function.is_some() { Scope::Functions } else { Scope::Module };
        output::write(args.output.as_deref(), codegen::code_object(&ir, &listings, scope)?)?;
    } else {
        let pieces = print_embedded_ir(&file.module).into_iter().chain(mir.iter().map(String::as_str));
        output::write(args.output.as_deref(), pieces)?;
    }
    // A closed standard error is no reason to fail.
    let _ = super::terminal::stderr().write_all(statistics.as_bytes());
    Ok(status)
}

/// Whether the IR is a module that only declares functions, as llc leaves it when it has removed those that the chip
/// cannot run. Its code object is empty.
fn defines_nothing(ir: &IrModule) -> bool {
    ir.stated_triple().is_some()
        && ir.defined_functions().is_empty()
        && ir.assembly().next().is_none()
        && ir.retained_globals().is_ok_and(|globals| globals.is_empty())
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

fn finish(
    mut func: Function,
    result: Result<Compiled, Diagnostic>,
    wants_statistics: bool,
) -> Result<Finished, Vec<Diagnostic>> {
    let notes = std::mem::take(&mut func.notes);
    let Compiled { resources, listing } = match result {
        Ok(compiled) => compiled,
        Err(error) => return Err([error].into_iter().chain(notes).collect()),
    };
    let text = listing.map_or_else(|| Text::Mir(print_function(&func)), |listing| Text::Assembly(Box::new(listing)));
    Ok(Finished { text, statistics: wants_statistics.then(|| statistics(&func, &resources)), notes })
}

/// One line, which leaves the function's callees out.
fn statistics(func: &Function, used: &Resources) -> String {
    let Resources { instructions, code_bytes, vgprs, sgprs, vgpr_spills, sgpr_spills, scratch_bytes, .. } = used;
    format!(
        "{}: {instructions} instructions ({code_bytes} bytes), {vgprs} VGPRs, {sgprs} SGPRs, \
         {vgpr_spills} VGPR spills, {sgpr_spills} SGPR spills, {scratch_bytes} bytes of scratch, occupancy {}{}\n",
        func.name.escape_debug(),
        used.occupancy(func),
        used.occupancy_limit(func).map_or_else(String::new, |limit| format!(", limited by {limit}")),
    )
}
