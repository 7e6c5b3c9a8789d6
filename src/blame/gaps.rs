//! What keeps agreeing dumps from proving llc innocent: parts of the pipeline that the log leaves out, and faults
//! that no run shows.

use super::history::{Compilation, History};
use crate::source::Diagnostic;
use crate::syntax::forms::{Dump, Moment};
use crate::verify::{Finding, Rule, Stage};

/// A log with fewer dumps of a function than this was not made with `-print-after-all`.
const FEWEST_OF_ALL: usize = 10;

impl Compilation {
    /// What the log leaves out of a function's way to final code.
    pub(super) fn gaps(&self, name: &str, all: &[Dump], history: &History, has_fault: bool) -> Vec<Diagnostic> {
        let dumps = first_compilation(all);
        let gap = |what: String| {
            Diagnostic::unsupported(what).with_help("save all of one run, with `llc -print-after-all FILE.ll 2> LOG`")
        };
        let is_pair = |pair: &[Dump]| match pair {
            [before, after] => {
                before.moment.pass().map(|pass| (Moment::Before(pass), Moment::After(pass)))
                    == Some((before.moment, after.moment))
            }
            _ => false,
        };
        let mut gaps = Vec::new();
        match dumps {
            [] if !self.starts_from_reference || self.is_filtered || self.crash.is_some() => {
                gaps.push(Diagnostic::unsupported(format!("llc printed no dump of `{name}`")));
            }
            _ if self.is_filtered => gaps.push(Diagnostic::unsupported("a `-filter` flag may have hidden dumps")),
            _ if self.command.is_some() => {}
            [] | [_] => gaps.push(gap(format!("the log has only one dump of `{name}`"))),
            _ if is_pair(dumps) => {}
            _ if dumps.len() < FEWEST_OF_ALL && !dumps[0].is_of_change => {
                gaps.push(gap(format!(
                    "the log has only {} dumps of `{name}`, so other passes ran between them",
                    dumps.len()
                )));
            }
            [.., last] if !has_fault && !is_final(last, dumps) => {
                gaps.push(gap(format!("the dumps of `{name}` end {}, short of final code", last.moment)));
            }
            _ => {}
        }
        if dumps.len() < all.len() {
            gaps.push(gap(format!("the log holds several compilations of `{name}`, and only the first was judged")));
        }
        gaps.extend(unseen_faults(history));
        gaps
    }
}

/// Up to where instructions are selected for a second time.
pub(super) fn first_compilation<'d, 's>(dumps: &'d [Dump<'s>]) -> &'d [Dump<'s>] {
    let again = dumps.iter().skip(1).position(|dump| dump.moment == dumps[0].moment && dump.follows_selection());
    &dumps[..again.map_or(dumps.len(), |at| at + 1)]
}

fn is_final(last: &Dump, dumps: &[Dump]) -> bool {
    let is_last_to_edit =
        |dump: &Dump| matches!(dump.moment.pass(), Some("branch-relaxation" | "BranchRelaxationPass"));
    last.is_allocated() && (last.is_of_change || dumps.iter().any(is_last_to_edit))
}

/// The rules for faults that no run shows.
const UNSEEN: [Rule; 4] = [Rule::MissingWait, Rule::MemoryModel, Rule::OperandClass, Rule::Encoding];

/// Code that agrees may still be wrong. This is the first error of each such rule in the last dump, with the pass after
/// which the dumps have had one.
fn unseen_faults(history: &History) -> Vec<Diagnostic> {
    let last = history.steps.len() - 1;
    let Ok(func) = &history.steps[last].func else { return Vec::new() };
    // A pass that changes nothing prints no dump, so short of final code the function's own form decides.
    let stage_of = |at: usize| history.steps[at].stage.filter(|&stage| stage == Stage::Final);
    let is_legalizer = |pass| matches!(pass, "si-memory-legalizer" | "SIMemoryLegalizerPass");
    let legalizer = history.steps.iter().position(|step| step.pass.is_some_and(is_legalizer));
    let has_error = |at: usize, rule: Rule| {
        let is_due = rule == Rule::MemoryModel && legalizer.is_some_and(|legalizer| at >= legalizer);
        let hint = if is_due { Some(Stage::Final) } else { stage_of(at) };
        let findings = history.steps[at].func.iter().flat_map(|func| history.check(func, hint).1);
        findings.into_iter().any(|finding| finding.rule == rule && counts(&finding, hint))
    };
    let (stage, findings) = history.check(func, stage_of(last));
    let fault = |rule: Rule| {
        let finding = findings.iter().find(|finding| finding.rule == rule && counts(finding, stage_of(last)))?;
        let first = (0..last).rev().take_while(|&at| has_error(at, rule)).last().unwrap_or(last);
        // An operand that was wrong from the start may be one that a pass yet to run would mend.
        (first > 0 || stage == Stage::Final)
            .then(|| finding.to_diagnostic(func).in_context(&format!("first seen {}", history.steps[first].moment)))
    };
    UNSEEN.into_iter().filter_map(fault).collect()
}

/// In code that is known to be final, a wait that is only likely to be missing leaves a doubt too.
fn counts(finding: &Finding, known: Option<Stage>) -> bool {
    finding.is_error() || finding.rule == Rule::MissingWait && known == Some(Stage::Final)
}
