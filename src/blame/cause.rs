//! The error of `check` that leads to a change of behaviour, followed back to the pass that planted it.

use rustc_hash::FxHashSet;

use super::edits::{Diff, Edit, Hunk};
use super::history::{History, Step};
use crate::analysis::{DefUse, LaneTransfer};
use crate::ir::{Function, Inst, InstRef, Reg};
use crate::source::Diagnostic;
use crate::verify::{self, Finding, Rule};

pub(crate) struct Cause {
    /// The pass that made the operand at fault. `None` if the log does not tell, or if llc's input has it already.
    pub pass: Option<String>,
    /// Likewise the first pass after which it is an error. Until then another use may have kept its value alive.
    pub error_after: Option<String>,
    /// Whether the first dump has it, so that it may be older than `pass`.
    pub is_in_baseline: bool,
    pub rule: Rule,
    pub diagnostic: Diagnostic,
    /// How the pass made the instruction at fault.
    pub edit: Option<Edit>,
}

/// `guilty` are the hunks of `diff` by which step `at` changes behaviour.
pub(super) fn find(history: &History, at: usize, diff: &Diff, guilty: &[&Hunk]) -> Option<Cause> {
    let error_near = |side: usize| {
        let step = &history.steps[at - 1 + side];
        let near = neighbours(step.func.as_ref().ok()?, guilty.iter().flat_map(|hunk| diff.insts(hunk, side)));
        let is_near = |finding: &Report| finding.found.inst.is_some_and(|inst| near.contains(&inst));
        Some((at - 1 + side, reports(step).into_iter().find(|report| report.found.is_error() && is_near(report))?))
    };
    let (mut planted, mut report) = error_near(0).or_else(|| error_near(1))?;
    let (rule, mut diagnostic, mut first_error) = (report.found.rule, report.diagnostic(), planted);
    while let Some(earlier) = planted.checked_sub(1).and_then(|step| forerunner(history, step, &report)) {
        (planted, report) = (planted - 1, earlier);
        if report.found.is_error() {
            (diagnostic, first_error) = (report.diagnostic(), planted);
        }
    }
    let edit = || {
        let diff = Diff::new(history.steps[planted.checked_sub(1)?].func.as_ref().ok()?, report.func);
        let holds = |hunk: &&Hunk| diff.insts(hunk, 1).any(|inst| Some(inst.id) == report.found.inst);
        diff.hunks.iter().find(holds).map(|hunk| diff.edit(hunk))
    };
    let [pass, error_after] = [planted, first_error].map(|step| history.steps[step].pass.map(str::to_owned));
    Some(Cause { pass, error_after, is_in_baseline: planted == 0, rule, diagnostic, edit: edit() })
}

/// A finding with the function that it is about.
struct Report<'f> {
    func: &'f Function,
    found: Finding,
}

impl Report<'_> {
    fn diagnostic(&self) -> Diagnostic {
        self.found.to_diagnostic(self.func)
    }

    /// The register that the instruction defines and the one at fault. Passes seldom rename both at once.
    fn names(&self) -> [Option<String>; 2] {
        let result = self.found.inst.and_then(|inst| self.func.inst(inst).result()).map(|result| result.reg);
        [result, self.found.reg].map(|reg| reg.map(|reg| self.func.show(reg).to_string()))
    }

    fn is_on_same_operand(&self, other: &Self) -> bool {
        self.names().iter().zip(other.names()).any(|(ours, theirs)| ours.is_some() && *ours == theirs)
    }
}

fn reports<'f>(step: &'f Step) -> Vec<Report<'f>> {
    let Ok(func) = &step.func else { return Vec::new() };
    verify::check(func, step.stage).into_iter().map(|found| Report { func, found }).collect()
}

/// What step `at` has in place of `later`, a finding of the next step.
fn forerunner<'f>(history: &'f History, at: usize, later: &Report) -> Option<Report<'f>> {
    // A misfit loses no lane while another use keeps the value alive, and is only a warning until then.
    let is_alike = |report: &Report| {
        report.found.rule == later.found.rule
            || (report.found.rule, later.found.rule) == (Rule::SlotWidth, Rule::LostLane)
    };
    let (same, others): (Vec<_>, Vec<_>) =
        reports(&history.steps[at]).into_iter().filter(is_alike).partition(|report| report.is_on_same_operand(later));
    same.into_iter().next().or_else(|| {
        // An error that goes just as this one comes has only been renamed.
        let remaining = reports(&history.steps[at + 1]);
        let goes = |report: &Report| !remaining.iter().any(|other| other.is_on_same_operand(report));
        others.into_iter().find(|report| report.found.is_error() && goes(report))
    })
}

/// `seeds`, and the instructions that share a value with them through copies alone.
fn neighbours<'f>(func: &'f Function, seeds: impl Iterator<Item = InstRef<'f>>) -> FxHashSet<Inst> {
    let def_use = DefUse::new(func);
    let mut pending = Vec::from_iter(seeds);
    let mut near = FxHashSet::from_iter(pending.iter().map(|inst| inst.id));
    let mut seen = FxHashSet::default();
    while let Some(inst) = pending.pop() {
        for (_, operand) in inst.regs().filter(|(_, operand)| seen.insert(operand.reg)) {
            let Reg::Virtual(vreg) = operand.reg else { continue };
            let sharers = def_use.defs[vreg].iter().chain(&def_use.uses[vreg]).map(|site| func.inst(site.inst));
            pending.extend(sharers.filter(|&other| near.insert(other.id) && LaneTransfer::of(other).is_some()));
        }
    }
    near
}
