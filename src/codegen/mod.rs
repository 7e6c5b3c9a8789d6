//! The GFX11 back end: from selected MIR to final MIR.

mod analysis_cache;
mod assembly;
mod blocks;
mod branch_relaxation;
mod cfg_info;
mod control_flow;
mod dataflow;
mod definitions;
mod exec_restores;
mod frame;
mod hazards;
mod launch_bounds;
mod lower;
mod mask_ops;
mod memory_model;
mod optimize;
mod pc_relative;
mod regalloc;
mod release;
mod rounding;
#[cfg(test)]
mod testing;
mod traps;
mod validation;
mod waits;
mod worklist;

pub(crate) use assembly::{Listing, Resources, Scope, code_object};
pub(crate) use regalloc::Budget;

use rayon::prelude::*;

use crate::ir::{Function, Property, RegFlags};
use crate::llvm_ir::IrModule;
use crate::passes::Pass;
use crate::source::Diagnostic;
use crate::target::Capability;
use crate::verify;
use Action::{Edit, Ssa, Tidy, Try, Use};
use analysis_cache::AnalysisCache;
use assembly::Code;
use launch_bounds::LaunchBounds;
use regalloc::Allocation;
use validation::Validator;

/// The steps in order. A name that recurs is the same step run again.
#[rustfmt::skip]
const PIPELINE: &[(&str, Action)] = &[
    // Selected MIR, in SSA form.
    ("passes",           Use(run_passes)),
    ("admit",            Try(lower::unsupported::admit)),
    ("calls",            Use(|job| frame::prepare(job.func, job.ir))),
    ("order-blocks",     Ssa(optimize::block_order::run)),
    ("lower-booleans",   Ssa(lower::booleans::run)),
    ("lower-reductions", Ssa(lower::reductions::run)),
    ("fold-addresses",   Ssa(optimize::fold_addresses::run)),
    ("merge-loads",      Ssa(optimize::merge_loads::run)),
    ("expand-pseudos",   Ssa(lower::pseudos::run)),
    // No selection pseudo-instruction is left.
    ("copies",           Ssa(optimize::copy_propagation::run)),
    ("fold-operands",    Ssa(optimize::fold_operands::run)),
    ("dead-code",        Ssa(optimize::dead_code::run)),
    ("conditions",       Edit(optimize::conditions::run)),
    ("masks",            Ssa(optimize::masks::run)),
    ("narrow",           Ssa(optimize::true16::run)),
    ("copies",           Ssa(optimize::copy_propagation::run)),
    ("dead-code",        Ssa(optimize::dead_code::run)),
    ("thread-branches",  Ssa(optimize::jump_threading::run)),
    ("order-blocks",     Tidy(optimize::block_order::run)),
    ("copies",           Tidy(optimize::copy_propagation::run)),
    ("fold-modifiers",   Ssa(optimize::fold_modifiers::run)),
    ("share",            Edit(optimize::cse::run)),
    ("dead-code",        Tidy(optimize::dead_code::run)),
    ("sink",             Ssa(optimize::sink::run)),
    ("schedule",         Use(schedule)),
    ("encodable",        Try(lower::unsupported::require_encodable)),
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
    ("hazards",          Edit(|func| pc_relative::keeping_addresses(func, hazards::fix))),
    ("branches",         Try(|func| pc_relative::keeping_addresses(func, branch_relaxation::bring_in_range))),
    ("final",            Use(finish)),
];

/// How many instructions go through the pipeline together. Many more would not stay in the cache.
const BATCH_INSTS: usize = 8192;

#[derive(Clone, Copy)]
enum Action {
    Edit(fn(&mut Function)),
    Try(fn(&mut Function) -> Result<(), Diagnostic>),
    /// A step on SSA form that uses the analyses, or must keep them true.
    Ssa(fn(&mut Function, &mut AnalysisCache)),
    /// Likewise, but it runs only if a step before it has left something to clear up.
    Tidy(fn(&mut Function, &mut AnalysisCache)),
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
    pub validation_runs: Option<u32>,
    /// Stop after the last step with this name.
    pub stop_after: Option<String>,
    /// Stop at final MIR, and make no assembly.
    pub emit_mir: bool,
}

impl Options {
    pub fn wants_assembly(&self) -> bool {
        !self.emit_mir && self.stop_after.is_none()
    }
}

/// What [`compile`] gives for a function, besides its final MIR.
pub(crate) struct Compiled {
    /// All zero if the options stop early.
    pub resources: Resources,
    /// The function's part of a [`code_object`], if the options ask for assembly.
    pub listing: Option<Listing>,
}

/// One function on its way through the pipeline.
struct Job<'a, 's> {
    func: &'a mut Function,
    ir: &'a IrModule<'s>,
    options: &'a Options,
    /// That of the options, within the function's launch bounds.
    budget: Budget,
    validator: Option<Box<Validator<'a, 's>>>,
    analyses: AnalysisCache,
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

/// Turns `functions`, which are all or some of a module's, into final MIR. A function that is refused is in no state to
/// be used.
///
/// Validation runs `callees` wherever a function calls one. They are the module's functions as they came.
pub(crate) fn compile(
    functions: &mut [Function],
    callees: &[Function],
    ir: &IrModule,
    options: &Options,
) -> Vec<Result<Compiled, Diagnostic>> {
    // A validator holds the results of its runs and spends its time in the interpreter, so a batch would not help.
    let batch_insts = if options.validate { 0 } else { BATCH_INSTS };
    let batches = batches(functions, batch_insts).into_par_iter();
    batches.flat_map_iter(|batch| compile_batch(batch, callees, ir, options)).collect()
}

/// Cuts `functions` into runs of at most `insts` instructions, or of one function.
fn batches(mut functions: &mut [Function], insts: usize) -> Vec<&mut [Function]> {
    let next = std::iter::from_fn(|| {
        let fitting =
            functions.iter().scan(insts, |room, func| room.checked_sub(func.inst_count()).map(|left| *room = left));
        let count = fitting.count().max(1);
        functions.split_off_mut(..count)
    });
    next.collect()
}

/// Each step runs on the whole batch before the next begins. A small function is through a step before the processor
/// has learnt the step's branches, so a batch of [`BATCH_INSTS`] takes much less time than its functions one by one.
fn compile_batch(
    batch: &mut [Function],
    callees: &[Function],
    ir: &IrModule,
    options: &Options,
) -> Vec<Result<Compiled, Diagnostic>> {
    let inputs = if options.validate { batch.to_vec() } else { Vec::new() };
    let start = |(at, func)| {
        Job::new(func, ir, options, || Some(Validator::new(inputs.get(at)?, callees, ir, options.validation_runs)))
    };
    let mut jobs = Vec::from_iter(batch.iter_mut().enumerate().map(start));
    let last = options.stop_after.as_deref().and_then(last_position).unwrap_or(PIPELINE.len() - 1);
    for &(name, action) in &PIPELINE[..=last] {
        for job in &mut jobs {
            if let Ok(Err(error)) = job.as_mut().map(|job| job.step(name, action)) {
                *job = Err(error);
            }
        }
    }
    jobs.into_iter().map(|job| job?.finish()).collect()
}

impl<'a, 's> Job<'a, 's> {
    fn new(
        func: &'a mut Function,
        ir: &'a IrModule<'s>,
        options: &'a Options,
        validator: impl FnOnce() -> Option<Validator<'a, 's>>,
    ) -> Result<Self, Diagnostic> {
        release::adopt_newest(func)?;
        verify::require(func, Capability::Compile)?;
        let (analyses, allocation, code) = Default::default();
        let max_vgprs = options.budget.max_vgprs.min(LaunchBounds::of(func).max_vgprs());
        let budget = Budget { max_vgprs, ..options.budget };
        Ok(Self {
            func,
            ir,
            options,
            budget,
            validator: validator().map(Box::new),
            analyses,
            allocation,
            frame_bytes: 0,
            code,
        })
    }

    fn step(&mut self, name: &str, action: Action) -> Result<(), Diagnostic> {
        match action {
            Edit(run) => run(self.func),
            Try(run) => run(self.func)?,
            Tidy(_) if !self.analyses.needs_cleanup => return Ok(()),
            Ssa(run) | Tidy(run) => run(self.func, &mut self.analyses),
            Use(run) => run(self)?,
        }
        debug_assert!(self.analyses.is_up_to_date(self.func), "the step {name} leaves stale analyses");
        self.validator.as_mut().map_or(Ok(()), |validator| validator.after(name, self.func))
    }

    fn finish(self) -> Result<Compiled, Diagnostic> {
        self.validator.map_or(Ok(()), |validator| validator.finish())?;
        let resources = self.code.resources;
        let listing = self.options.wants_assembly().then(|| Listing::new(self.func, self.ir, self.code)).transpose()?;
        Ok(Compiled { resources, listing })
    }
}

fn run_passes(job: &mut Job) -> Result<(), Diagnostic> {
    let mut passes = [Pass::FixSgprCopies].iter().chain(&job.options.passes).chain(&[Pass::DetectDeadLanes]);
    passes.try_for_each(|pass| pass.run(job.func))
}

fn schedule(job: &mut Job) -> Result<(), Diagnostic> {
    optimize::schedule::run(job.func, job.budget.max_vgprs);
    Ok(())
}

fn lower_control_flow(job: &mut Job) -> Result<(), Diagnostic> {
    job.analyses.invalidate_definitions();
    control_flow::lower(job.func)
}

fn allocate(job: &mut Job) -> Result<(), Diagnostic> {
    let before = job.options.validate.then(|| job.func.clone());
    job.allocation = regalloc::allocate(job.func, job.analyses.cfg_info(job.func), job.budget)?;
    before.map_or(Ok(()), |before| verify::allocation::check(&before, job.func))
}

fn tighten(job: &mut Job) -> Result<(), Diagnostic> {
    control_flow::tighten(job.func, &job.analyses.cfg_info(job.func).cfg);
    job.analyses.invalidate_all();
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
    if job.options.validate { verify::require_valid_final_code(job.func) } else { Ok(()) }
}

/// Says in the function's YAML that its code is final: llc can then print it with `-start-after=branch-relaxation`.
fn declare_final(func: &mut Function) {
    // With the IMPLICIT_DEFs gone, a dead value can seem to reach a read of an undefined one.
    func.edit_regs(|operand| operand.flags.remove(RegFlags::DEAD));
    // The steps from the frame onwards do not keep the live-in lists true.
    func.set_property(Property::TracksLiveness, false);
    for &block in func.layout.iter().skip(1) {
        func.blocks[block].live_ins.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;

    fn with_nops(count: usize) -> Function {
        parse_function(&format!("bb.0:\n{}SI_RETURN", "S_NOP 0\n".repeat(count)))
    }

    #[test]
    fn a_function_too_large_for_a_batch_is_one() {
        let mut functions = [1, 2, 9, 0, 3, 0].map(with_nops);
        assert_eq!(Vec::from_iter(batches(&mut functions, 5).iter().map(|batch| batch.len())), [2, 1, 2, 1]);
    }

    #[test]
    fn a_refusal_leaves_the_rest_of_its_batch_alone() {
        let mut batch = [with_nops(1), parse_function("bb.0:\nINLINEASM &\"\", 1\nSI_RETURN"), with_nops(2)];
        let first = batch[0].clone();
        let results = compile(&mut batch, &[], &IrModule::of(&first), &Options::default());
        let counts = results.into_iter().map(|code| Some(code.ok()?.resources.instructions));
        assert_eq!(Vec::from_iter(counts), [Some(3), None, Some(4)]);
    }
}
