//! The GFX11 back end: from selected MIR to final MIR.

mod abi;
mod alias;
mod analysis_cache;
mod assembly;
mod blocks;
mod branch_relaxation;
mod cfg_info;
mod control_flow;
mod dataflow;
mod definitions;
mod exec_restores;
mod export_priority;
mod far_branches;
mod frame;
mod hazards;
mod issue;
mod latency;
mod launch_bounds;
mod lower;
mod mask_ops;
mod memory_model;
mod optimize;
mod pc_relative;
mod pressure;
mod regalloc;
mod release;
mod rounding;
mod schedule;
mod shader_epilog;
#[cfg(test)]
mod testing;
mod traps;
mod validation;
mod vgpr_set;
mod waits;
mod wave_modes;
mod worklist;

pub(crate) use assembly::{Listing, Resources, Scope, code_object};
pub(crate) use regalloc::Budget;

use rayon::prelude::*;

use crate::ir::{Function, InstRef, Property, RegFlags};
use crate::llvm_ir::IrModule;
use crate::passes::Pass;
use crate::source::Diagnostic;
use crate::target::Capability;
use crate::verify;
use Action::{Cleanup, Edit, Motion, Rare, Ssa, Try, Use};
use alias::AliasAnalysis;
use analysis_cache::AnalysisCache;
use assembly::{Code, System};
use exec_restores::SavedMask;
use launch_bounds::LaunchBounds;
use pressure::{Pressure, PressureProfile};
use regalloc::Allocation;
use validation::Validator;
use wave_modes::WaveModes;

/// The steps in order. A name that recurs is the same step run again.
#[rustfmt::skip]
const PIPELINE: &[(&str, Action)] = &[
    // Selected MIR, in SSA form.
    ("passes",           Use(run_passes)),
    ("admit",            Use(admit)),
    ("asm-goto",         Rare(&Try(lower::asm_goto::run))),
    ("calls",            Rare(&Use(|job| frame::prepare(job.func, job.ir)))),
    ("order-blocks",     Ssa(optimize::block_order::run)),
    ("lower-booleans",   Ssa(lower::booleans::run)),
    ("lower-reductions", Rare(&Ssa(lower::reductions::run))),
    ("zero-status",      Rare(&Ssa(lower::status::run))),
    ("fold-addresses",   Ssa(optimize::fold_addresses::run)),
    ("scale-indices",    Ssa(optimize::scale_indices::run)),
    ("merge-loads",      Ssa(optimize::merge_loads::run)),
    ("expand-pseudos",   Ssa(lower::pseudos::run)),
    // No selection pseudo-instruction is left.
    ("copies",           Ssa(optimize::copy_propagation::run)),
    ("fold-operands",    Ssa(optimize::fold_operands::run)),
    ("dead-code",        Ssa(optimize::dead_code::run)),
    ("wave-modes",       Rare(&Use(lower_wave_modes))),
    ("initial-exec",     Rare(&Ssa(lower::initial_exec::run))),
    ("conditions",       Edit(optimize::conditions::run)),
    ("masks",            Ssa(optimize::masks::run)),
    ("narrow",           Ssa(optimize::true16::run)),
    ("copies",           Ssa(optimize::copy_propagation::run)),
    ("dead-code",        Ssa(optimize::dead_code::run)),
    ("thread-branches",  Ssa(optimize::jump_threading::run)),
    ("order-blocks",     Cleanup(optimize::block_order::run)),
    ("copies",           Cleanup(optimize::copy_propagation::run)),
    ("fold-modifiers",   Ssa(optimize::fold_modifiers::run)),
    ("cse",              Edit(optimize::cse::run)),
    ("dead-code",        Cleanup(optimize::dead_code::run)),
    ("merge-accesses",   Use(merge_accesses)),
    ("copies",           Cleanup(optimize::copy_propagation::run)),
    ("dead-code",        Cleanup(optimize::dead_code::run)),
    ("sink",             Motion(optimize::sink::run)),
    ("encodable",        Try(lower::unsupported::require_encodable)),
    ("hoist",            Use(hoist)),
    ("overlap-loads",    Use(overlap_loads)),
    ("reduce-pressure",  Use(reduce_pressure)),
    ("schedule",         Use(hide_latency)),
    ("control-flow",     Use(lower_control_flow)),
    ("rounding",         Rare(&Try(rounding::expand))),
    ("allocate",         Use(allocate)),
    // Registers are physical.
    ("tighten",          Use(tighten)),
    ("finish-indexing",  Rare(&Edit(lower::indexing::finish))),
    ("shrink",           Edit(optimize::shrink::run)),
    ("far-branches",     Edit(far_branches::dispatch)),
    ("frame",            Use(build_frame)),
    ("traps",            Rare(&Edit(traps::expand))),
    ("shader-epilog",    Rare(&Edit(shader_epilog::place))),
    ("memory-model",     Use(enforce_memory_model)),
    ("export-priority",  Rare(&Edit(export_priority::insert))),
    ("dual-issue",       Edit(issue::dual::pair)),
    ("export-waits",     Rare(&Edit(waits::exports::insert))),
    ("waits",            Edit(waits::insert)),
    ("release-vgprs",    Use(release_vgprs)),
    ("pc-relative",      Rare(&Edit(pc_relative::expand))),
    ("hazards",          Edit(|func| pc_relative::keeping_addresses(func, hazards::fix))),
    ("clauses",          Edit(issue::clauses::form)),
    ("delay-alu",        Edit(issue::delay_alu::insert)),
    ("branches",         Try(|func| pc_relative::keeping_addresses(func, branch_relaxation::bring_in_range))),
    ("final",            Use(finish)),
];

/// How many instructions go through the pipeline together. Many more would not stay in the cache.
const BATCH_INSTS: usize = 8192;

#[derive(Clone, Copy)]
enum Action {
    /// A step that needs only the function.
    Edit(fn(&mut Function)),
    /// Like `Edit`, but it may refuse the function.
    Try(fn(&mut Function) -> Result<(), Diagnostic>),
    /// A step on SSA form that uses the analyses, or must keep them true.
    Ssa(fn(&mut Function, &mut AnalysisCache)),
    /// Like `Ssa`, but it runs only if an earlier step has left copies or dead code behind.
    Cleanup(fn(&mut Function, &mut AnalysisCache)),
    /// Like `Ssa`, but it moves code between blocks, so it runs only if nothing but branches change EXEC.
    Motion(fn(&mut Function, &mut AnalysisCache)),
    /// A step that needs more than the function.
    Use(fn(&mut Job) -> Result<(), Diagnostic>),
    /// A step that has nothing to do unless the input has a [rare instruction](lower::rare_insts).
    Rare(&'static Action),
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
    bounds: LaunchBounds,
    /// The budget that the options ask for, lowered to fit the function's launch bounds.
    budget: Budget,
    validator: Option<Box<Validator<'a, 's>>>,
    has_rare_insts: bool,
    analyses: AnalysisCache,
    aliases: AliasAnalysis<'a, 's>,
    pressure: Option<PressureProfile>,
    wave_modes: WaveModes,
    saved_mask: SavedMask,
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
        let (analyses, wave_modes, saved_mask, allocation, code) = Default::default();
        let bounds = LaunchBounds::of(func);
        let budget = Budget { max_vgprs: options.budget.max_vgprs.min(bounds.max_vgprs()), ..options.budget };
        Ok(Self {
            func,
            ir,
            options,
            bounds,
            budget,
            validator: validator().map(Box::new),
            aliases: AliasAnalysis::new(ir),
            has_rare_insts: true,
            pressure: None,
            analyses,
            wave_modes,
            saved_mask,
            allocation,
            frame_bytes: 0,
            code,
        })
    }

    fn step(&mut self, name: &str, action: Action) -> Result<(), Diagnostic> {
        match action {
            Edit(run) => run(self.func),
            Try(run) => run(self.func)?,
            Cleanup(_) if !self.analyses.needs_cleanup => return Ok(()),
            Motion(_) if self.wave_modes.are_used => return Ok(()),
            Ssa(run) | Cleanup(run) | Motion(run) => run(self.func, &mut self.analyses),
            Use(run) => run(self)?,
            Rare(_) if !self.has_rare_insts => return Ok(()),
            Rare(&action) => return self.step(name, action),
        }
        debug_assert!(self.analyses.is_up_to_date(self.func), "the step {name} leaves stale analyses");
        self.validator.as_mut().map_or(Ok(()), |validator| validator.after(name, self.func))
    }

    fn finish(self) -> Result<Compiled, Diagnostic> {
        self.validator.map_or(Ok(()), |validator| validator.finish())?;
        let resources = self.code.resources;
        let system = || System::of(self.ir);
        let listing = self
            .options
            .wants_assembly()
            .then(|| Listing::new(self.func, self.ir, system(), self.bounds, self.code))
            .transpose()?;
        Ok(Compiled { resources, listing })
    }
}

fn run_passes(job: &mut Job) -> Result<(), Diagnostic> {
    [Pass::FixSgprCopies].iter().chain(&job.options.passes).try_for_each(|pass| pass.run(job.func))?;
    // Copy propagation and dead code elimination find the other dead lanes by themselves.
    let func = &*job.func;
    let is_wide = |phi: InstRef| phi.result().is_some_and(|result| func.lanes(result) > 4);
    if func.layout.iter().flat_map(|&block| func.phis(block)).any(is_wide) {
        Pass::DetectDeadLanes.run(job.func)?;
    }
    Ok(())
}

fn admit(job: &mut Job) -> Result<(), Diagnostic> {
    lower::unsupported::admit(job.func)?;
    job.has_rare_insts = lower::rare_insts::are_in(job.func);
    Ok(())
}

fn lower_wave_modes(job: &mut Job) -> Result<(), Diagnostic> {
    job.wave_modes = wave_modes::lower(job.func, &mut job.analyses)?;
    Ok(())
}

fn merge_accesses(job: &mut Job) -> Result<(), Diagnostic> {
    optimize::merge_accesses::run(job.func, &mut job.analyses, &mut job.aliases);
    Ok(())
}

/// The pressure up to which a step may move code between blocks, if it may take `eighths` of the VGPRs that cost no
/// occupancy. `None` if it must move none, because something other than a branch changes EXEC.
fn spare_registers(job: &Job, eighths: i32) -> Option<Pressure> {
    let vgprs = schedule::vgpr_limit(job.func, job.budget, 1) * eighths / 8;
    let sgprs = schedule::SPARE_SGPRS.min(job.budget.max_sgprs as i32 / 2);
    (!job.wave_modes.are_used).then(|| Pressure::of_registers(vgprs, sgprs))
}

fn hoist(job: &mut Job) -> Result<(), Diagnostic> {
    if let Some(limit) = spare_registers(job, 4) {
        optimize::hoist::run(job.func, &mut job.analyses, limit);
    }
    Ok(())
}

fn overlap_loads(job: &mut Job) -> Result<(), Diagnostic> {
    if let Some(limit) = spare_registers(job, 7) {
        schedule::overlap_loads::run(job.func, &mut job.analyses, &mut job.aliases, limit);
    }
    Ok(())
}

fn reduce_pressure(job: &mut Job) -> Result<(), Diagnostic> {
    let flow = job.analyses.cfg_info(job.func);
    job.pressure = Some(schedule::reduce_pressure(job.func, flow, &mut job.aliases, job.budget));
    Ok(())
}

fn hide_latency(job: &mut Job) -> Result<(), Diagnostic> {
    let (flow, budget, modes) = (job.analyses.cfg_info(job.func), job.budget, &job.wave_modes);
    let allocate = |mut trial: Function| {
        let saved_mask = control_flow::lower(&mut trial, modes.saved_mask()).ok()?;
        regalloc::vgprs_needed(trial, flow, budget, saved_mask, &modes.reserved)
    };
    let profile = job.pressure.take().expect("the step before has measured the pressure");
    schedule::hide_latency(job.func, flow, &profile, &mut job.aliases, budget, allocate);
    Ok(())
}

fn release_vgprs(job: &mut Job) -> Result<(), Diagnostic> {
    issue::release_vgprs::insert(job.func, job.allocation.vgprs);
    Ok(())
}

fn lower_control_flow(job: &mut Job) -> Result<(), Diagnostic> {
    job.analyses.invalidate_definitions();
    job.saved_mask = control_flow::lower(job.func, job.wave_modes.saved_mask())?;
    Ok(())
}

fn allocate(job: &mut Job) -> Result<(), Diagnostic> {
    // No step needs to know which VGPRs are live into a block. They are listed only if the MIR is checked or shown.
    if !job.options.validate && job.options.stop_after.is_none() {
        job.func.set_property(Property::TracksLiveness, false);
    }
    let before = job.options.validate.then(|| job.func.clone());
    let flow = job.analyses.cfg_info(job.func);
    job.allocation = regalloc::allocate(job.func, flow, job.budget, job.saved_mask, &job.wave_modes.reserved)?;
    before.map_or(Ok(()), |before| verify::allocation::check(&before, job.func))
}

fn tighten(job: &mut Job) -> Result<(), Diagnostic> {
    control_flow::tighten(job.func, &job.analyses.cfg_info(job.func).cfg, job.saved_mask);
    job.analyses.invalidate_all();
    Ok(())
}

fn build_frame(job: &mut Job) -> Result<(), Diagnostic> {
    let vgprs = [&job.allocation.whole_wave_vgprs[..], &job.wave_modes.vgprs].concat();
    let inactive = frame::InactiveWrites { vgprs, anywhere: job.wave_modes.writes_inactive_threads };
    job.frame_bytes = frame::build(job.func, &inactive)?;
    Ok(())
}

fn enforce_memory_model(job: &mut Job) -> Result<(), Diagnostic> {
    memory_model::enforce(job.func, job.ir);
    Ok(())
}

fn finish(job: &mut Job) -> Result<(), Diagnostic> {
    declare_final(job.func);
    job.code = Code::of(job.func, job.ir, &job.allocation, job.frame_bytes)?;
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
        let mut batch =
            [with_nops(1), parse_function("bb.0:\n$sgpr0 = SI_ILLEGAL_COPY $sgpr1\nSI_RETURN"), with_nops(2)];
        let first = batch[0].clone();
        let results = compile(&mut batch, &[], &IrModule::of(&first), &Options::default());
        let counts = results.into_iter().map(|code| Some(code.ok()?.resources.instructions));
        assert_eq!(Vec::from_iter(counts), [Some(3), None, Some(4)]);
    }
}
