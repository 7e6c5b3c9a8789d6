//! Reasons not to clear llc even though all dumps agree: the log may leave out part of the pipeline, and the final code
//! may have a fault that execution cannot show, such as a missing wait.

use super::compilation::{Compilation, first_compilation};
use super::history::History;
use crate::ir::Stage;
use crate::source::Diagnostic;
use crate::syntax::forms::{Dump, Moment};
use crate::verify::{Finding, Rule};

/// A log with fewer dumps of a function than this was not made with `-print-after-all`.
const MIN_DUMPS_OF_FULL_LOG: usize = 10;

impl Compilation {
    /// Lists what comparing the dumps of the function `name` leaves unchecked.
    pub(super) fn unchecked(&self, name: &str, all: &[Dump], history: &History, has_fault: bool) -> Vec<Diagnostic> {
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
            _ if dumps.len() < MIN_DUMPS_OF_FULL_LOG && !dumps[0].is_of_change => {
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
        gaps.extend(static_errors(history));
        gaps
    }
}

fn is_final(last: &Dump, dumps: &[Dump]) -> bool {
    let is_last_to_edit =
        |dump: &Dump| matches!(dump.moment.pass(), Some("branch-relaxation" | "BranchRelaxationPass"));
    last.is_allocated() && (last.is_of_change || dumps.iter().any(is_last_to_edit))
}

/// The rules of `check` for faults that execution cannot show.
const STATIC_RULES: [Rule; 4] = [Rule::MissingWait, Rule::MemoryModel, Rule::OperandClass, Rule::Encoding];

/// Finds the first error of each of those rules in the last dump, and says since which pass the dumps have had one.
fn static_errors(history: &History) -> Vec<Diagnostic> {
    let last = history.dumps.len() - 1;
    let Ok(func) = &history.dumps[last].func else { return Vec::new() };
    // A pass that changes nothing prints no dump, so short of final code the function's own form decides.
    let stage_of = |at: usize| history.dumps[at].stage.filter(|&stage| stage == Stage::Final);
    let is_legalizer = |pass| matches!(pass, "si-memory-legalizer" | "SIMemoryLegalizerPass");
    let legalizer = history.dumps.iter().position(|dump| dump.pass.is_some_and(is_legalizer));
    let has_error = |at: usize, rule: Rule| {
        let is_due = rule == Rule::MemoryModel && legalizer.is_some_and(|legalizer| at >= legalizer);
        let precedes_waits = stage_of(at).is_none() && stage_of(last).is_some();
        let hint = match is_due {
            true => Some(Stage::Final),
            false if precedes_waits && rule == Rule::MissingWait => return false,
            false => stage_of(at),
        };
        let findings = history.dumps[at].func.iter().flat_map(|func| history.check(func, hint).1);
        findings.into_iter().any(|finding| finding.rule == rule && is_serious(&finding, hint))
    };
    let (stage, findings) = history.check(func, stage_of(last));
    let fault = |rule: Rule| {
        let finding = findings.iter().find(|finding| finding.rule == rule && is_serious(finding, stage_of(last)))?;
        let first = (0..last).rev().take_while(|&at| has_error(at, rule)).last().unwrap_or(last);
        // If the operand was wrong from the start and the code is not final, a later pass may still legalize it.
        (first > 0 || stage.assumed == Stage::Final)
            .then(|| finding.to_diagnostic(func).in_context(&format!("first seen {}", history.dumps[first].moment)))
    };
    STATIC_RULES.into_iter().filter_map(fault).collect()
}

/// Errors count. In code that is known to be final, so does a warning that a wait may be missing.
fn is_serious(finding: &Finding, known: Option<Stage>) -> bool {
    finding.is_error() || finding.rule == Rule::MissingWait && known == Some(Stage::Final)
}
