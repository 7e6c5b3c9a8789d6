//! Judges the steps of one function, and finds the first that changes its behaviour.

use rayon::prelude::*;

use super::edits::Diff;
use super::history::{History, Step};
use super::{Doubt, Fault, cause};
use crate::source::Diagnostic;
use crate::validate::{Effort, Evidence, Reference, Verdict, Witness};

/// What a step is known to do.
pub(super) enum Standing {
    /// It agrees with the baseline.
    Sound,
    /// It agrees with the step before, and cannot be held against the baseline.
    Unchanged,
    /// It differs from the step at this position.
    Differs(usize, Box<Witness>),
    Unjudged(Diagnostic),
}

type Baseline<'h> = Result<Reference<'h>, Diagnostic>;

impl History<'_, '_> {
    /// Runs the step at `at`, to be compared with that at `other` and with those between.
    fn reference(&self, at: usize, other: usize) -> Baseline<'_> {
        let func = self.steps[at].func.as_ref().map_err(Diagnostic::clone)?;
        let counterpart = self.steps[other].func.as_ref().unwrap_or(func);
        Ok(Reference::new(self.subject(func, at).beside(counterpart), self.options))
    }

    fn examine(&self, reference: &Baseline, at: usize, effort: Effort) -> (Verdict, Evidence) {
        let step = &self.steps[at];
        match (reference, &step.func) {
            (Err(reason), _) | (_, Err(reason)) => (Verdict::Inconclusive(reason.clone()), Evidence::default()),
            (Ok(reference), Ok(func)) => match reference.examine(self.subject(func, at), effort) {
                (Verdict::Refuted(_), evidence) if step.has_vague_calls => {
                    let reason =
                        Diagnostic::unsupported("the dump does not list all the registers that a call preserves")
                            .with_help("give llc `-print-regmask-num-regs=800`, or give `blame` the IR");
                    (Verdict::Inconclusive(reason), evidence)
                }
                examined => examined,
            },
        }
    }

    /// Holds the step at `at` against the one before it.
    pub fn judge_pass(&self, at: usize) -> Verdict {
        self.examine(&self.reference(at - 1, at), at, Effort::Full).0
    }

    /// Holds each step against the first. The last gets the full effort, and the others a brief one.
    fn verdicts(&self, baseline: &Baseline) -> (Vec<Verdict>, Evidence) {
        let last = self.steps.len() - 1;
        if last == 0 {
            return (Vec::new(), Evidence::default());
        }
        let brief = |witness| {
            Vec::from_par_iter((1..last).into_par_iter().map(|at| self.examine(baseline, at, Effort::Brief(witness)).0))
        };
        let ((verdict, evidence), mut verdicts) =
            rayon::join(|| self.examine(baseline, last, Effort::Full), || brief(None));
        if let Verdict::Refuted(witness) = &verdict {
            verdicts = brief(Some(witness));
        }
        verdicts.push(verdict);
        (verdicts, evidence)
    }

    fn standings(&self, baseline: &Baseline) -> (Vec<Standing>, Evidence) {
        let (verdicts, evidence) = self.verdicts(baseline);
        let is_last = |at| at + 1 == self.steps.len();
        let is_comparable = |at: usize| at == 0 || !matches!(verdicts[at - 1], Verdict::Inconclusive(_));
        // Where steps cannot be held against the baseline, each is held against the one before. The step that such a
        // chain hangs from has had only a brief look, and the last one has not vouched for it.
        let standing = |(verdict, at): (&Verdict, usize)| match verdict.clone() {
            Verdict::Refuted(witness) => Standing::Differs(0, witness),
            Verdict::Agreed if is_last(at) || is_last(at + 1) || is_comparable(at + 1) => Standing::Sound,
            Verdict::Agreed => Standing::of(self.examine(baseline, at, Effort::Full).0, 0, Standing::Sound),
            Verdict::Inconclusive(reason) if at == 1 || evidence.runs == 0 && !is_comparable(1) => {
                Standing::Unjudged(reason)
            }
            Verdict::Inconclusive(reason) if is_last(at) && is_comparable(at - 1) => Standing::Unjudged(reason),
            Verdict::Inconclusive(_) => Standing::of(self.judge_pass(at), at - 1, Standing::Unchanged),
        };
        let later: Vec<_> = verdicts.par_iter().zip(1..self.steps.len()).map(standing).collect();
        (std::iter::once(Standing::Sound).chain(later).collect(), evidence)
    }
}

impl Standing {
    /// From a comparison with the step at `earlier`.
    fn of(verdict: Verdict, earlier: usize, if_agreed: Self) -> Self {
        match verdict {
            Verdict::Agreed => if_agreed,
            Verdict::Refuted(witness) => Self::Differs(earlier, witness),
            Verdict::Inconclusive(reason) => Self::Unjudged(reason),
        }
    }
}

pub(super) fn find_fault(history: &History) -> (Option<Fault>, Vec<Doubt>, Evidence) {
    let baseline = history.reference(0, history.steps.len() - 1);
    let (mut standings, evidence) = history.standings(&baseline);
    let mut doubts = doubts(&history.steps, &standings);
    if let [Step { func: Err(reason), .. }] = &history.steps[..] {
        doubts.push(reason.clone().into());
    }
    let Some(at) = standings.iter().position(|standing| matches!(standing, Standing::Differs(..))) else {
        return (None, doubts, evidence);
    };
    let lasts = match standings.last() {
        Some(Standing::Sound) => Some(false),
        Some(Standing::Differs(..)) => Some(true),
        _ => None,
    };
    let breaks = |&later: &usize| matches!(standings[later - 1..=later], [Standing::Sound, Standing::Differs(..)]);
    let repeated_by = names(&history.steps, (at + 1..standings.len()).filter(breaks));
    let Some(Standing::Differs(from, witness)) = standings.drain(at..).next() else {
        unreachable!("it was just found")
    };

    let suspects = suspects(history, &standings, from);
    let before = suspects.first().map_or(at, |&first| first) - 1;
    let is_named = suspects.iter().all(|&suspect| history.steps[suspect].pass.is_some());
    let mut fault = Fault {
        suspects: names(&history.steps, suspects.iter().copied().filter(|_| is_named)),
        last_good: history.steps[before].moment.to_string(),
        witness,
        edits: Vec::new(),
        is_isolated: false,
        cause: None,
        lasts,
        repeated_by,
    };
    if suspects == [at] {
        explain(history, &if from == 0 { baseline } else { history.reference(from, at) }, at, &mut fault);
    }
    (Some(fault), doubts, evidence)
}

/// The steps that may be why the one after `earlier` differs from the one at `from`.
fn suspects(history: &History, earlier: &[Standing], from: usize) -> Vec<usize> {
    let at = earlier.len();
    let since_sound = (from + 1..at).rev().take_while(|&step| !matches!(earlier[step], Standing::Sound));
    let mut unjudged = Vec::from_iter(since_sound.filter(|&step| matches!(earlier[step], Standing::Unjudged(_))));
    unjudged.reverse();
    match unjudged.last().map(|_| history.judge_pass(at)) {
        None | Some(Verdict::Refuted(_)) => vec![at],
        Some(Verdict::Agreed) => unjudged,
        Some(Verdict::Inconclusive(_)) => [unjudged, vec![at]].concat(),
    }
}

/// Finds the edits of step `at` that make it differ from `reference`, and what led to them.
fn explain(history: &History, reference: &Baseline, at: usize, fault: &mut Fault) {
    let (Ok(reference), Ok(before), Ok(after)) = (reference, &history.steps[at - 1].func, &history.steps[at].func)
    else {
        return;
    };
    let diff = Diff::new(before, after);
    let isolated = diff.isolate(|mixed| {
        let mixed = history.subject(mixed, at - 1).with_facts(after);
        matches!(reference.judge(mixed, Effort::Brief(Some(&fault.witness))), Verdict::Agreed)
    });
    fault.is_isolated = isolated.is_some();
    let mut guilty = isolated.unwrap_or_else(|| diff.hunks.iter().collect());
    guilty.sort_by_key(|hunk| diff.obscurity(hunk, fault.witness.origin));
    let first_only = &guilty[..guilty.len().min(1)];
    fault.cause = [first_only, &guilty].into_iter().find_map(|hunks| cause::find(history, at, &diff, hunks));
    fault.edits = guilty.into_iter().map(|hunk| diff.edit(hunk)).collect();
}

fn names(steps: &[Step], positions: impl Iterator<Item = usize>) -> Vec<String> {
    positions.filter_map(|at| steps[at].pass).map(str::to_owned).collect()
}

/// One for each distinct reason.
fn doubts(steps: &[Step], standings: &[Standing]) -> Vec<Doubt> {
    let mut doubts: Vec<Doubt> = Vec::new();
    for (step, standing) in steps.iter().zip(standings) {
        let Standing::Unjudged(reason) = standing else { continue };
        let pass = step.pass.map(str::to_owned);
        match doubts.last_mut().filter(|doubt| doubt.reason.to_string() == reason.to_string()) {
            Some(doubt) => doubt.passes.extend(pass),
            None => doubts.push(Doubt { passes: Vec::from_iter(pass), reason: reason.clone() }),
        }
    }
    doubts
}

/// The pass of the first step that does not agree with the baseline, if that step is known to differ.
pub(super) fn first_to_differ<'s>(history: &History<'s, '_>) -> Option<&'s str> {
    let (verdicts, _) = history.verdicts(&history.reference(0, history.steps.len() - 1));
    let (at, verdict) = (1..).zip(verdicts).find(|(_, verdict)| !matches!(verdict, Verdict::Agreed))?;
    history.steps[at].pass.filter(|_| matches!(verdict, Verdict::Refuted(_)))
}
