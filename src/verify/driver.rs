//! Runs the rules of `check` that apply at the function's stage.
//!
//! The function must have passed [`super::structure`], but it need not be in SSA form or be valid in any other way. A
//! part that cannot be checked is reported as a finding too, so an empty result means that everything was checked.

use super::checker::Checker;
use super::paths::Paths;
use super::stage::{follows_memory_legalizer, infer_stage, is_from_llc};
use super::structure::require_chip;
use super::{
    Finding, Rule, call_waits, classes, encoding, final_code, flags, flags_after_ssa, generic, live_ins, lost_lanes,
    memory_model, missing_waits, readfirstlane, require, ssa, subregisters, undefined, unfixed_copies,
};
use crate::analysis::{Cfg, DefUse, FlagPolicy, Lanes};
use crate::ir::{Certainty, Function, InferredStage, InstRef, Stage};
use crate::source::{Diagnostic, Kind};
use crate::target::{Capability, Flags};

/// The findings in the order of the text. `hint` is the stage, from a caller who knows the last pass.
pub(crate) fn check(func: &Function, hint: Option<Stage>) -> Vec<Finding> {
    check_at(func, hint).1
}

/// As [`check`], with the stage that the function was held to.
pub(crate) fn check_at(func: &Function, hint: Option<Stage>) -> (InferredStage, Vec<Finding>) {
    check_dump(func, hint, func)
}

/// As [`check_at`], for a dump that has lost its IR. `original` is a version of the function that has it.
pub(crate) fn check_dump(func: &Function, hint: Option<Stage>, original: &Function) -> (InferredStage, Vec<Finding>) {
    let def_use = DefUse::new(func);
    let stage = infer_stage(func, &def_use, hint);
    if let Err(reason) = require_body(func) {
        return (InferredStage::certain(Stage::Selected), vec![Finding::from_diagnostic(Rule::NotUnderstood, &reason)]);
    }
    let (cfg, lanes) = (Cfg::new(func), Lanes::new(func, FlagPolicy::Ignore));
    let mut checker = Checker::new(func, original, stage, &def_use, &cfg, &lanes);
    if func.is_generic() {
        run_generic_rules(&mut checker);
        return (InferredStage::certain(Stage::Selected), checker.finish());
    }
    run_rules(&mut checker, stage.certainty);
    (stage, checker.finish())
}

/// Fails if the back end's output lacks a wait, breaks the memory model, or cannot be encoded. Running the code shows
/// none of these faults.
pub(crate) fn require_valid_final_code(func: &Function) -> Result<(), Diagnostic> {
    // `check` reports hazards only if it sees signs that llc's hazard pass has run. Here they are always due.
    if let Some(wait) = missing_waits(func).first() {
        return Err(wait.to_diagnostic(func));
    }
    let rules = [Rule::MissingWait, Rule::MemoryModel, Rule::Encoding, Rule::OperandClass];
    let findings = check(func, Some(Stage::Final));
    let error = findings.iter().find(|finding| finding.is_error() && rules.contains(&finding.rule));
    error.map_or(Ok(()), |finding| Err(finding.to_diagnostic(func)))
}

/// A register without a class has no lanes, so most other rules must wait for instruction selection.
fn run_generic_rules(checker: &mut Checker) {
    ssa::check(checker);
    generic::check(checker);
    match require_chip(checker.func, Capability::Check)
        .and_then(|()| require_available_opcodes(checker.func, Stage::Selected))
    {
        Ok(()) => classes::check(checker),
        Err(reason) => checker.report(Finding::from_diagnostic(Rule::NotUnderstood, &reason)),
    }
}

fn run_rules(checker: &mut Checker, certainty: Certainty) {
    // Lanes are the same on every chip.
    ssa::check(checker);
    subregisters::check_ranges(checker);
    if checker.stage.is_ssa() {
        lost_lanes::check(checker);
        flags::check(checker);
    }
    subregisters::check_widths(checker);
    flags_after_ssa::check(checker);
    live_ins::check(checker);
    undefined::check(checker);
    unfixed_copies::check(checker);

    if let Err(reason) =
        require(checker.func, Capability::Check).and_then(|()| require_available_opcodes(checker.func, checker.stage))
    {
        checker.report(Finding::from_diagnostic(Rule::NotUnderstood, &reason));
    }
    if checker.func.target.supports(Capability::Check) {
        classes::check(checker);
        encoding::check(checker);
        memory_model::check_atomicity(checker);
        if checker.stage.is_ssa() {
            readfirstlane::check(checker);
        } else if certainty == Certainty::EitherSideOfWaits {
            final_code::check_without_waits(checker);
        } else if checker.stage == Stage::Final {
            let paths = Paths::new(checker.func);
            final_code::check(checker);
            call_waits::check(checker, &paths);
            memory_model::check_legalized(checker, &paths);
        } else if checker.stage == Stage::Allocated && follows_memory_legalizer(checker.func) {
            memory_model::check_legalized(checker, &Paths::new(checker.func));
        }
    }
}

/// People write functions with no body, but llc does not.
fn require_body(func: &Function) -> Result<(), Diagnostic> {
    if func.layout.is_empty() && is_from_llc(func) {
        let empty = func.diagnostic(Kind::Unsupported, format!("`{}` has no code", func.name));
        return Err(empty.with_help("The file may be cut short."));
    }
    Ok(())
}

fn require_available_opcodes(func: &Function, stage: Stage) -> Result<(), Diagnostic> {
    // Selection emits short forms that the chip may lack, and `finalize-isel` widens them.
    let is_provisional = |inst: &InstRef| inst.desc().related.e64.is_some() && stage.is_ssa();
    let is_foreign = |inst: &InstRef| !inst.is(Flags::GLOBAL_ISEL) && !inst.desc().is_available();
    match func.all_insts().find(|inst| is_foreign(inst) && !is_provisional(inst)) {
        Some(inst) => Err(inst
            .diagnostic(Kind::Unsupported, format!("{} has no instruction {}", func.target.chip.name(), inst.opcode()))
            .with_help("The function is for another chip.")),
        None => Ok(()),
    }
}
