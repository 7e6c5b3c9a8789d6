//! Judges the steps of one function, and finds the first that changes its behaviour.

use rayon::prelude::*;

use super::edits::Diff;
use super::history::{History, Step};
use super::{Doubt, Fault, cause};
use crate::source::Diagnostic;
use crate::validate::{Options, Reference, Verdict, Witness};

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

impl History<'_, '_> {
    pub fn reference(&self, at: usize) -> Result<Reference<'_>, Diagnostic> {
        let func = self.steps[at].func.as_ref().map_err(Diagnostic::clone)?;
        Ok(Reference::new(self.subject(func, at), &Options::default()))
    }

    fn judge(&self, reference: &Result<Reference, Diagnostic>, at: usize) -> Verdict {
        let step = &self.steps[at];
        match (reference, &step.func) {
            (Err(reason), _) | (_, Err(reason)) => Verdict::Inconclusive(reason.clone()),
            (Ok(reference), Ok(func)) => match reference.judge(self.subject(func, at)) {
                Verdict::Refuted(_) if step.has_vague_calls => Verdict::Inconclusive(
                    Diagnostic::unsupported("the dump does not list all the registers that a call preserves")
                        .with_help("give llc `-print-regmask-num-regs=800`, or give `blame` the IR"),
                ),
                verdict => verdict,
            },
        }
    }

    /// Holds the step at `at` against the one before it.
    pub fn judge_pass(&self, at: usize) -> Verdict {
        self.judge(&self.reference(at - 1), at)
    }

    fn standings(&self) -> Vec<Standing> {
        let baseline = self.reference(0);
        let standing = |at| match self.judge(&baseline, at) {
            Verdict::Agreed => Standing::Sound,
            Verdict::Refuted(witness) => Standing::Differs(0, witness),
            Verdict::Inconclusive(reason) if at == 1 => Standing::Unjudged(reason),
            Verdict::Inconclusive(_) => match self.judge_pass(at) {
                Verdict::Agreed => Standing::Unchanged,
                Verdict::Refuted(witness) => Standing::Differs(at - 1, witness),
                Verdict::Inconclusive(reason) => Standing::Unjudged(reason),
            },
        };
        let later: Vec<_> = (1..self.steps.len()).into_par_iter().map(standing).collect();
        std::iter::once(Standing::Sound).chain(later).collect()
    }
}

pub(super) fn find_fault(history: &History) -> (Option<Fault>, Vec<Doubt>) {
    let mut standings = history.standings();
    let mut doubts = doubts(&history.steps, &standings);
    if let [Step { func: Err(reason), .. }] = &history.steps[..] {
        doubts.push(reason.clone().into());
    }
    let Some(at) = standings.iter().position(|standing| matches!(standing, Standing::Differs(..))) else {
        return (None, doubts);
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
        explain(history, from, at, &mut fault);
    }
    (Some(fault), doubts)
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

/// Finds the edits of step `at` that make it differ from step `from`, and what led to them.
fn explain(history: &History, from: usize, at: usize, fault: &mut Fault) {
    let (Ok(reference), Ok(before), Ok(after)) =
        (history.reference(from), &history.steps[at - 1].func, &history.steps[at].func)
    else {
        return;
    };
    let diff = Diff::new(before, after);
    let isolated = diff
        .isolate(|mixed| matches!(reference.judge(history.subject(mixed, at - 1).with_facts(after)), Verdict::Agreed));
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
    let baseline = history.reference(0);
    let mut verdicts = (1..history.steps.len()).map(|at| (at, history.judge(&baseline, at)));
    let (at, verdict) = verdicts.find(|(_, verdict)| !matches!(verdict, Verdict::Agreed))?;
    history.steps[at].pass.filter(|_| matches!(verdict, Verdict::Refuted(_)))
}
