//! The GFX11 back end: from selected MIR to final MIR, one function at a time.

mod assembly;
mod blocks;
mod branches;
mod control_flow;
mod facts;
mod flow;
mod frame;
mod guards;
mod hazards;
mod lower;
#[cfg(test)]
mod marked;
mod memory_model;
mod optimize;
mod pc_relative;
mod regalloc;
mod rounding;
mod scalar;
mod traps;
mod validation;
mod values;
mod waits;
mod worklist;

pub(crate) use assembly::{Code, Listing, Resources, code_object};
pub(crate) use regalloc::Budget;

use rayon::prelude::*;

use crate::ir::{Function, RegFlags};
use crate::passes::Pass;
use crate::source::Diagnostic;
use crate::syntax::llvm_ir::IrModule;
use crate::verify;
use Action::{Edit, Ssa, Tidy, Try, Use};
use facts::Facts;
use regalloc::Allocation;
use validation::Validator;

/// The steps in order. A name that recurs is the same step run again.
#[rustfmt::skip]
const PIPELINE: &[(&str, Action)] = &[
    // Selected MIR, in SSA form.
    ("passes",           Use(run_passes)),
    ("admit",            Try(lower::support::admit)),
    ("calls",            Use(|job| frame::prepare(job.func, job.ir))),
    ("order-blocks",     Ssa(optimize::block_order::run)),
    ("lower-booleans",   Ssa(lower::booleans::run)),
    ("lower-reductions", Ssa(lower::reductions::run)),
    ("fold-addresses",   Ssa(optimize::addresses::run)),
    ("merge-loads",      Ssa(optimize::scalar_loads::run)),
    ("expand-pseudos",   Ssa(lower::pseudos::run)),
    // No selection pseudo-instruction is left.
    ("copies",           Ssa(optimize::copies::run)),
    ("fold-operands",    Ssa(optimize::operands::run)),
    ("dead-code",        Ssa(optimize::dead_code::run)),
    ("conditions",       Edit(optimize::conditions::run)),
    ("masks",            Ssa(optimize::masks::run)),
    ("narrow",           Ssa(optimize::narrow::run)),
    ("copies",           Ssa(optimize::copies::run)),
    ("dead-code",        Ssa(optimize::dead_code::run)),
    ("thread-branches",  Ssa(optimize::threading::run)),
    ("order-blocks",     Tidy(optimize::block_order::run)),
    ("copies",           Tidy(optimize::copies::run)),
    ("fold-modifiers",   Ssa(optimize::modifiers::run)),
    ("share",            Edit(optimize::common::run)),
    ("dead-code",        Tidy(optimize::dead_code::run)),
    ("sink",             Ssa(optimize::sink::run)),
    ("schedule",         Use(schedule)),
    ("encodable",        Try(lower::support::require_encodable)),
    ("control-flow",     Use(lower_control_flow)),
    ("allocate",         Use(allocate)),
    // Registers are physical.
    ("tighten",          Use(tighten)),
    ("finish-indexing",  Edit(lower::indexing::finish)),
    ("shrink",           Edit(optimize::shrink::run)),
    ("frame",            Use(build_frame)),
    ("traps",            Edit(traps::expand)),
    ("rounding",         Try(rounding::expand)),
    ("memory-model",     Use(enforce_memory_model)),
    ("waits",            Edit(waits::insert)),
    ("pc-relative",      Edit(pc_relative::expand)),
    ("hazards",          Edit(|func| pc_relative::keeping_addresses(func, hazards::cure))),
    ("branches",         Try(|func| pc_relative::keeping_addresses(func, branches::bring_in_range))),
    ("final",            Use(finish)),
];

#[derive(Clone, Copy)]
enum Action {
    Edit(fn(&mut Function)),
    Try(fn(&mut Function) -> Result<(), Diagnostic>),
    /// A step on SSA form that uses the facts, or must keep them true.
    Ssa(fn(&mut Function, &mut Facts)),
    /// Likewise, but it runs only if a step before it has left something to clear up.
    Tidy(fn(&mut Function, &mut Facts)),
    /// A step that needs more than the function.
    Use(fn(&mut Job) -> Result<(), Diagnostic>),
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    /// The optional passes, which run after the copy fixer.
    pub passes: Vec<Pass>,
    pub budget: Budget,
    /// Check each step's result.
    pub validate: bool,
    /// Stop after the last step with this name.
    pub stop_after: Option<String>,
}

/// One function on its way through the pipeline.
struct Job<'a, 's> {
    func: &'a mut Function,
    ir: &'a IrModule<'s>,
    options: &'a Options,
    facts: Facts,
    allocation: Allocation,
    frame_bytes: u32,
    code: Code,
}

pub(crate) fn step_names() -> impl Iterator<Item = &'static str> {
    PIPELINE.iter().enumerate().filter(|(at, step)| last_position(step.0) == Some(*at)).map(|(_, step)| step.0)
}

fn last_position(name: &str) -> Option<usize> {
    PIPELINE.iter().rposition(|step| step.0 == name)
}

/// Compiles one function. If `options` stop early, the code is empty.
///
/// `module` is what validation may call: the functions of the file as they came.
///
/// # Errors
/// The function is then in no state to be used.
pub(crate) fn compile(
    func: &mut Function,
    module: &[Function],
    ir: &IrModule,
    options: &Options,
) -> Result<Code, Diagnostic> {
    verify::require_gfx11(func)?;
    let input = options.validate.then(|| func.clone());
    let mut validator = input.as_ref().map(|input| Validator::new(input, module, ir));
    let mut job = Job {
        func,
        ir,
        options,
        facts: Facts::default(),
        allocation: Allocation::default(),
        frame_bytes: 0,
        code: Code::default(),
    };
    let last = options.stop_after.as_deref().and_then(last_position).unwrap_or(PIPELINE.len() - 1);
    for &(name, action) in &PIPELINE[..=last] {
        match action {
            Edit(run) => run(job.func),
            Try(run) => run(job.func)?,
            Tidy(_) if !job.facts.has_leftovers => continue,
            Ssa(run) | Tidy(run) => run(job.func, &mut job.facts),
            Use(run) => run(&mut job)?,
        }
        debug_assert!(job.facts.are_true_of(job.func), "the step {name} leaves stale facts");
        validator.as_mut().map_or(Ok(()), |validator| validator.after(name, job.func))?;
    }
    validator.map_or(Ok(()), Validator::finish)?;
    Ok(job.code)
}

/// Compiles the functions of one module in parallel.
pub(crate) fn compile_all(
    functions: &mut [Function],
    ir: &IrModule,
    options: &Options,
) -> Vec<Result<Code, Diagnostic>> {
    let module = if options.validate { functions.to_vec() } else { Vec::new() };
    functions.par_iter_mut().map(|func| compile(func, &module, ir, options)).collect()
}

fn run_passes(job: &mut Job) -> Result<(), Diagnostic> {
    let mut passes = [Pass::FixSgprCopies].iter().chain(&job.options.passes).chain(&[Pass::DetectDeadLanes]);
    passes.try_for_each(|pass| pass.run(job.func))
}

fn schedule(job: &mut Job) -> Result<(), Diagnostic> {
    optimize::schedule::run(job.func, job.options.budget.max_vgprs);
    Ok(())
}

fn lower_control_flow(job: &mut Job) -> Result<(), Diagnostic> {
    job.facts.forget_values();
    control_flow::lower(job.func)
}

fn allocate(job: &mut Job) -> Result<(), Diagnostic> {
    let before = job.options.validate.then(|| job.func.clone());
    job.allocation = regalloc::allocate(job.func, job.facts.flow(job.func), job.options.budget)?;
    before.map_or(Ok(()), |before| verify::allocation::check(&before, job.func))
}

fn tighten(job: &mut Job) -> Result<(), Diagnostic> {
    control_flow::tighten(job.func, &job.facts.flow(job.func).cfg);
    job.facts.forget_all();
    Ok(())
}

fn build_frame(job: &mut Job) -> Result<(), Diagnostic> {
    job.frame_bytes = frame::build(job.func, &job.allocation.whole_wave_vgprs)?;
    Ok(())
}

fn enforce_memory_model(job: &mut Job) -> Result<(), Diagnostic> {
    memory_model::enforce(job.func, job.ir);
    Ok(())
}

fn finish(job: &mut Job) -> Result<(), Diagnostic> {
    declare_final(job.func);
    job.code = Code::of(job.func, &job.allocation, job.frame_bytes)?;
    let missing = if job.options.validate { verify::missing_waits(job.func) } else { Vec::new() };
    missing.first().map_or(Ok(()), |wait| Err(wait.to_diagnostic(job.func)))
}

/// Says in the function's YAML that its code is final: llc can then print it with `-start-after=branch-relaxation`.
fn declare_final(func: &mut Function) {
    // With the IMPLICIT_DEFs gone, a dead value can seem to reach a read of an undefined one.
    func.edit_regs(|operand| operand.flags.remove(RegFlags::DEAD));
    // The steps from the frame onwards do not keep the live-in lists true.
    func.set_property("tracksRegLiveness", "false");
    for &block in func.layout.iter().skip(1) {
        func.blocks[block].live_ins.clear();
    }
}
