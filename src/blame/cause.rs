//! Finds the root cause of a change of behaviour: an error of `check` near the guilty edits, followed back through the
//! dumps to the pass that introduced it.
//!
//! For example, `si-fix-sgpr-copies` leaves a 32-bit source in a 16-bit slot. The code still works, until
//! `detect-dead-lanes` trips over that operand.

use rustc_hash::FxHashSet;

use super::edits::{AFTER, BEFORE, Diff, Edit, Hunk};
use super::history::{History, ParsedDump};
use crate::analysis::{DefUse, LaneTransfer};
use crate::ir::{Function, Inst, InstRef, Reg};
use crate::source::Diagnostic;
use crate::verify::{self, Finding, Rule};

pub(crate) struct Cause {
    /// The pass that made the operand at fault. `None` if the log does not name it, or if llc's input has it already.
    pub pass: Option<String>,
    /// The first pass after which `check` reports an error. Until then another use may have kept the value alive.
    pub error_after: Option<String>,
    /// Whether the first dump has it, so that it may be older than `pass`.
    pub is_in_baseline: bool,
    pub rule: Rule,
    pub diagnostic: Diagnostic,
    /// The edit by which `pass` made the faulty instruction.
    pub edit: Option<Edit>,
}

/// `guilty` are the hunks of `diff` by which dump `at` changes behaviour.
pub(super) fn find(history: &History, at: usize, diff: &Diff, guilty: &[&Hunk]) -> Option<Cause> {
    let error_near = |side: usize| {
        let dump = &history.dumps[at - 1 + side];
        let near = linked_by_copies(dump.func.as_ref().ok()?, guilty.iter().flat_map(|hunk| diff.insts(hunk, side)));
        let is_near = |finding: &DumpFinding| finding.found.inst.is_some_and(|inst| near.contains(&inst));
        Some((
            at - 1 + side,
            findings_of(dump).into_iter().find(|finding| finding.found.is_error() && is_near(finding))?,
        ))
    };
    let (mut origin, mut finding) = error_near(BEFORE).or_else(|| error_near(AFTER))?;
    let (rule, mut diagnostic, mut first_error) = (finding.found.rule, finding.diagnostic(), origin);
    while let Some(earlier) = origin.checked_sub(1).and_then(|at| earlier_finding(history, at, &finding)) {
        (origin, finding) = (origin - 1, earlier);
        if finding.found.is_error() {
            (diagnostic, first_error) = (finding.diagnostic(), origin);
        }
    }
    let edit = || {
        let diff = Diff::new(history.dumps[origin.checked_sub(1)?].func.as_ref().ok()?, finding.func);
        let holds = |hunk: &&Hunk| diff.insts(hunk, AFTER).any(|inst| Some(inst.id) == finding.found.inst);
        diff.hunks.iter().find(holds).map(|hunk| diff.edit(hunk))
    };
    let [pass, error_after] = [origin, first_error].map(|at| history.dumps[at].pass.map(str::to_owned));
    Some(Cause { pass, error_after, is_in_baseline: origin == 0, rule, diagnostic, edit: edit() })
}

/// A finding with the function that it is about.
struct DumpFinding<'f> {
    func: &'f Function,
    found: Finding,
}

impl DumpFinding<'_> {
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

fn findings_of<'f>(dump: &'f ParsedDump) -> Vec<DumpFinding<'f>> {
    let Ok(func) = &dump.func else { return Vec::new() };
    verify::check(func, dump.stage).into_iter().map(|found| DumpFinding { func, found }).collect()
}

/// Looks for the finding in dump `at` that becomes `later` in the next dump.
fn earlier_finding<'f>(history: &'f History, at: usize, later: &DumpFinding) -> Option<DumpFinding<'f>> {
    // While another use keeps the value alive, a source of the wrong width loses no lane and is only a warning.
    let is_alike = |finding: &DumpFinding| {
        finding.found.rule == later.found.rule
            || (finding.found.rule, later.found.rule) == (Rule::SlotWidth, Rule::LostLane)
    };
    let (same, others): (Vec<_>, Vec<_>) = findings_of(&history.dumps[at])
        .into_iter()
        .filter(is_alike)
        .partition(|finding| finding.is_on_same_operand(later));
    same.into_iter().next().or_else(|| {
        // If one error disappears just as this one appears, the pass has only renamed its registers.
        let remaining = findings_of(&history.dumps[at + 1]);
        let disappears = |finding: &DumpFinding| !remaining.iter().any(|other| other.is_on_same_operand(finding));
        others.into_iter().find(|finding| finding.found.is_error() && disappears(finding))
    })
}

/// `seeds`, and the instructions that share a value with them through copies alone.
fn linked_by_copies<'f>(func: &'f Function, seeds: impl Iterator<Item = InstRef<'f>>) -> FxHashSet<Inst> {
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
