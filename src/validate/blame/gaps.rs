//! What keeps agreeing dumps from proving llc innocent: parts of the pipeline that the log leaves out, and faults
//! that no run shows.

use super::history::{Compilation, History, Step};
use crate::source::Diagnostic;
use crate::syntax::forms::{Dump, Moment};
use crate::verify::{self, Stage};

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
        gaps.extend(history.steps.last().and_then(missing_wait));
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

/// No run shows a missing wait, so final code that agrees may still be wrong.
fn missing_wait(step: &Step) -> Option<Diagnostic> {
    let func = step.func.as_ref().ok().filter(|_| step.stage == Some(Stage::Final))?;
    let findings = verify::check(func, step.stage);
    let missing = findings.iter().find(|finding| finding.rule == verify::Rule::MissingWait && finding.is_error());
    missing.map(|finding| finding.to_diagnostic(func))
}
