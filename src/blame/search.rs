//! Compares each dump of a function with the baseline, and finds the first that behaves differently.

use rayon::prelude::*;

use super::cause;
use super::compilation::Compilation;
use super::edits::Diff;
use super::fragment::Completion;
use super::history::{History, ParsedDump};
use super::ir_search;
use super::outcome::{Blame, Fault, NotJudged, Phase};
use crate::ir::{Function, Id, Inst};
use crate::source::{Diagnostic, Kind};
use crate::validate::{Effort, Evidence, ProofStatus, Reference, Verdict, Witness};

impl Compilation {
    /// Judges each function, or only the one named `wanted`.
    pub fn blame(&self, wanted: Option<&str>) -> Result<Vec<Blame>, Diagnostic> {
        self.blame_with_progress(wanted, &|_| {})
    }

    /// `progress` is called with the number of functions each time one is done.
    pub fn blame_with_progress(
        &self,
        wanted: Option<&str>,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Blame>, Diagnostic> {
        let total = if wanted.is_some() { 1 } else { self.reference.functions.len() };
        let ir_log = self.ir_log();
        let deleted = self.deleted_functions(&ir_log, wanted);
        if wanted.is_some() && !deleted.is_empty() {
            return Ok(deleted);
        }
        let mut blames = self.each_history(wanted, |name, dumps, history| {
            let judge_ir = || {
                let selected = dumps.first().filter(|dump| dump.follows_selection() && !self.starts_from_reference)?;
                let versions = ir_log.versions(name, Some(selected.function));
                (!versions.is_empty()).then(|| ir_search::judge(name, &versions, history))
            };
            let judge_machine_code = || {
                let as_written = find_fault(history);
                let is_vacuous = as_written.fault.is_none() && as_written.evidence.bits_compared == 0;
                let may_be_fragment = self.starts_from_reference && is_vacuous && history.dumps.len() > 1;
                let completed = may_be_fragment.then(|| find_fault_in_fragment(history)).flatten();
                let is_better = |it: &Findings| {
                    let has_run = it.evidence.runs != 0 || it.not_judged.is_empty();
                    has_run && it.completion.is_some_and(|it| it.results != 0)
                };
                completed.filter(|it| is_better(it) || !as_written.not_judged.is_empty()).unwrap_or(as_written)
            };
            let (mut ir, Findings { fault, mut not_judged, mut evidence, completion }) =
                rayon::join(judge_ir, judge_machine_code);
            progress(total);
            let (ir_fault, objection) = ir.as_mut().map_or((None, None), |ir| (ir.fault.take(), ir.objection.take()));
            let mut fault = match (ir_fault, fault) {
                (Some(hidden), Some(later)) if ir.as_ref().is_some_and(|ir| ir.selected_code_agrees) => {
                    Some(more_telling(hidden, later, &mut not_judged))
                }
                (ir_fault, fault) => ir_fault.or(fault),
            };
            not_judged.splice(..0, ir.iter_mut().flat_map(|ir| ir.not_judged.drain(..)));
            if ir.as_ref().is_some_and(|ir| ir.is_source_at_fault) {
                // The machine code has inherited the source's fault, which needs no second report.
                not_judged.clear();
                not_judged.extend(fault.take().map(|fault| {
                    NotJudged {
                        passes: fault.suspects,
                        reason: Diagnostic::unsupported("on another input, the compiled code differs")
                            .with_help("run `blame` without your input to see how"),
                    }
                }));
            }
            not_judged.splice(..0, objection.map(NotJudged::from));
            not_judged.extend(self.unchecked(name, dumps, history, fault.is_some()).into_iter().map(NotJudged::from));
            if fault.is_some() {
                // A proof about the machine passes alone would read as if it cleared the function.
                evidence.proof.status = ProofStatus::None("there is a counterexample".into());
            }
            let first = history.dumps[0].moment;
            Blame {
                name: name.to_owned(),
                baseline: first.to_string(),
                last_dump: dumps.last().map_or(first, |dump| dump.moment).to_string(),
                changes: history.dumps.len() - 1,
                fault,
                not_judged,
                evidence,
                ir,
                completion,
            }
        })?;
        excuse_callers(&mut blames);
        blames.extend(deleted);
        Ok(blames)
    }
}

/// Chooses between a fault of an IR pass that is `hidden` by the time of selection, and a `later` one in machine code.
/// The one that is not returned is still mentioned.
fn more_telling(hidden: Fault, later: Fault, not_judged: &mut Vec<NotJudged>) -> Fault {
    if !hidden.witness.only_loses_bits {
        return Fault { changed_again_by: [later.suspects, later.changed_again_by].concat(), ..hidden };
    }
    // Poison that selection makes no use of explains no wrong result.
    let reason = Diagnostic::unsupported("it makes a result undefined, but the selected code has the right value");
    not_judged.insert(0, NotJudged { passes: hidden.suspects, reason });
    later
}

/// Selected code calls a later version of its callees. If a machine pass has broken one of those, the caller differs
/// from its IR through no fault of selection.
fn excuse_callers(blames: &mut [Blame]) {
    let is_at = |blame: &Blame, phase| blame.fault.as_ref().is_some_and(|fault| fault.phase == phase);
    let broken = Vec::from_iter(blames.iter().filter(|blame| is_at(blame, Phase::Machine)).map(|it| it.name.clone()));
    for blame in blames.iter_mut().filter(|blame| is_at(blame, Phase::Selection)) {
        let Some(callee) = blame.ir.iter().flat_map(|ir| &ir.uses).find(|name| broken.contains(name)) else { continue };
        let reason = Diagnostic::unsupported(format!("it calls `{callee}`, whose behaviour a machine pass changes"));
        blame.not_judged.extend(blame.fault.take().map(|fault| NotJudged { passes: fault.suspects, reason }));
    }
}

/// What the comparisons show about one dump.
enum DumpStatus {
    AgreesWithBaseline,
    /// It agrees with the dump before it, and could not be compared with the baseline.
    AgreesWithPrevious,
    /// It differs from the dump at position `from`.
    Differs {
        from: usize,
        witness: Box<Witness>,
    },
    NotJudged(Diagnostic),
}

type Baseline<'h> = Result<Reference<'h>, Diagnostic>;

impl History<'_, '_> {
    /// Runs dump `at` on sampled inputs, so that dump `other` and those between can be compared with it.
    fn reference(&self, at: usize, other: usize) -> Baseline<'_> {
        let func = self.dumps[at].func.as_ref().map_err(Diagnostic::clone)?;
        let counterpart = self.dumps[other].func.as_ref().unwrap_or(func);
        Ok(Reference::new(self.subject(func, at).beside(counterpart), self.options))
    }

    fn examine(&self, reference: &Baseline, at: usize, effort: Effort) -> (Verdict, Evidence) {
        let dump = &self.dumps[at];
        match (reference, &dump.func) {
            (Err(reason), _) | (_, Err(reason)) => (Verdict::Inconclusive(reason.clone()), Evidence::default()),
            (Ok(reference), Ok(func)) => match reference.examine(self.subject(func, at), effort) {
                (Verdict::Refuted(_), evidence) if dump.has_truncated_regmask => {
                    let reason =
                        Diagnostic::unsupported("the dump does not list all the registers that a call preserves")
                            .with_help("give llc `-print-regmask-num-regs=800`, or give `blame` the IR");
                    (Verdict::Inconclusive(reason), evidence)
                }
                examined => examined,
            },
        }
    }

    /// Compares dump `at` with the dump before it.
    pub fn judge_pass(&self, at: usize) -> Verdict {
        self.examine(&self.reference(at - 1, at), at, Effort::Full).0
    }

    /// Compares each later dump with the first: the last one in full, and the others on a few inputs.
    fn verdicts(&self, baseline: &Baseline) -> (Vec<Verdict>, Evidence) {
        let last = self.dumps.len() - 1;
        if last == 0 {
            return (Vec::new(), Evidence::default());
        }
        let compare_briefly = |at| self.examine(baseline, at, Effort::Brief(None)).0;
        let ((verdict, evidence), mut verdicts) = rayon::join(
            || self.examine(baseline, last, Effort::Full),
            || Vec::from_par_iter((1..last).into_par_iter().map(compare_briefly)),
        );
        // Those few inputs may miss the fault, so the dumps that passed them also get the input that refutes the last.
        if let Verdict::Refuted(witness) = &verdict {
            let passed =
                verdicts.par_iter_mut().zip(1..last).filter(|(so_far, _)| !matches!(so_far, Verdict::Refuted(_)));
            passed.for_each(|(so_far, at)| match self.examine(baseline, at, Effort::Replay(witness)).0 {
                Verdict::Agreed => {}
                worse => *so_far = worse,
            });
        }
        verdicts.push(verdict);
        (verdicts, evidence)
    }

    fn statuses(&self, baseline: &Baseline) -> (Vec<DumpStatus>, Evidence) {
        let (verdicts, evidence) = self.verdicts(baseline);
        let is_last = |at| at + 1 == self.dumps.len();
        let is_comparable = |at: usize| at == 0 || !matches!(verdicts[at - 1], Verdict::Inconclusive(_));
        // A dump that cannot be compared with the baseline is compared with the dump before it. A chain of such
        // comparisons is only as good as the dump that it starts from, so that one is compared with the baseline in full.
        let status = |(verdict, at): (&Verdict, usize)| match verdict.clone() {
            Verdict::Refuted(witness) => DumpStatus::Differs { from: 0, witness },
            Verdict::Agreed if is_last(at) || is_last(at + 1) || is_comparable(at + 1) => {
                DumpStatus::AgreesWithBaseline
            }
            Verdict::Agreed => {
                DumpStatus::of(self.examine(baseline, at, Effort::Full).0, 0, DumpStatus::AgreesWithBaseline)
            }
            Verdict::Inconclusive(reason) if at == 1 || evidence.runs == 0 && !is_comparable(1) => {
                DumpStatus::NotJudged(reason)
            }
            Verdict::Inconclusive(reason) if is_last(at) && is_comparable(at - 1) => DumpStatus::NotJudged(reason),
            Verdict::Inconclusive(_) => DumpStatus::of(self.judge_pass(at), at - 1, DumpStatus::AgreesWithPrevious),
        };
        let later: Vec<_> = verdicts.par_iter().zip(1..self.dumps.len()).map(status).collect();
        (std::iter::once(DumpStatus::AgreesWithBaseline).chain(later).collect(), evidence)
    }
}

impl DumpStatus {
    /// Converts the verdict of a comparison with dump `earlier`.
    fn of(verdict: Verdict, earlier: usize, if_agreed: Self) -> Self {
        match verdict {
            Verdict::Agreed => if_agreed,
            Verdict::Refuted(witness) => Self::Differs { from: earlier, witness },
            Verdict::Inconclusive(reason) => Self::NotJudged(reason),
        }
    }
}

/// What the dumps of machine code show.
#[derive(Default)]
struct Findings {
    fault: Option<Fault>,
    not_judged: Vec<NotJudged>,
    evidence: Evidence,
    completion: Option<Completion>,
}

fn find_fault_in_fragment(history: &History) -> Option<Findings> {
    let (history, completion) = history.completed()?;
    let mut findings = find_fault(&history);
    // To LLVM the inputs that we supplied are undefined, and so may be all that is computed from them.
    if let Some(fault) = findings.fault.take_if(|fault| completion.inputs != 0 && fault.witness.only_loses_bits) {
        let reason = fault.witness.diagnostic().in_context("if each IMPLICIT_DEF stands for an input");
        findings.not_judged.push(NotJudged { passes: fault.suspects, reason: reason.with_kind(Kind::Unsupported) });
    }
    Some(Findings { completion: Some(completion), ..findings })
}

fn find_fault(history: &History) -> Findings {
    if let [only] = &history.dumps[..] {
        return Findings {
            not_judged: Vec::from_iter(only.func.as_ref().err().cloned().map(Into::into)),
            ..Findings::default()
        };
    }
    let baseline = history.reference(0, history.dumps.len() - 1);
    let (mut statuses, evidence) = history.statuses(&baseline);
    let not_judged = not_judged(&history.dumps, &statuses);
    let Some(at) = statuses.iter().position(|status| matches!(status, DumpStatus::Differs { .. })) else {
        return Findings { fault: None, not_judged, evidence, completion: None };
    };
    let is_in_last_dump = match statuses.last() {
        Some(DumpStatus::AgreesWithBaseline) => Some(false),
        Some(DumpStatus::Differs { .. }) => Some(true),
        _ => None,
    };
    let breaks = |&later: &usize| {
        matches!(statuses[later - 1..=later], [DumpStatus::AgreesWithBaseline, DumpStatus::Differs { .. }])
    };
    let changed_again_by = pass_names(&history.dumps, (at + 1..statuses.len()).filter(breaks));
    let Some(DumpStatus::Differs { from, witness }) = statuses.drain(at..).next() else {
        unreachable!("it was just found")
    };

    let suspects = suspects(history, &statuses, from);
    let before = suspects.first().map_or(at, |&first| first) - 1;
    let is_named = suspects.iter().all(|&suspect| history.dumps[suspect].pass.is_some());
    let mut fault = Fault {
        phase: Phase::Machine,
        suspects: pass_names(&history.dumps, suspects.iter().copied().filter(|_| is_named)),
        last_good: history.dumps[before].moment.to_string(),
        witness,
        edits: Vec::new(),
        is_isolated: false,
        cause: None,
        is_in_last_dump,
        changed_again_by,
    };
    if let Some(earlier) = fault_in_epilogue(history, at, &fault) {
        fault = earlier;
    } else if suspects == [at] {
        explain(history, &if from == 0 { baseline } else { history.reference(from, at) }, at, &mut fault);
    }
    Findings { fault: Some(fault), not_judged, evidence, completion: None }
}

/// A wrong epilogue first shows in the dump `at` that looks finished, since until then the interpreter restores the
/// caller's registers. This finds the pass that wrote it.
fn fault_in_epilogue(history: &History, at: usize, fault: &Fault) -> Option<Fault> {
    let looks_finished = matches!(fault.changed_by(), Some("postrapseudos" | "si-insert-waitcnts"));
    if !looks_finished || fault.witness.mismatch.is_some() || history.first_with_epilogue.is_some() {
        return None;
    }
    find_fault(&history.with_epilogues(at)?).fault
}

/// Lists the dumps whose passes may be guilty, given that the dump that follows `earlier` differs from dump `from`.
fn suspects(history: &History, earlier: &[DumpStatus], from: usize) -> Vec<usize> {
    let at = earlier.len();
    let since_agreed =
        (from + 1..at).rev().take_while(|&dump| !matches!(earlier[dump], DumpStatus::AgreesWithBaseline));
    let mut unjudged = Vec::from_iter(since_agreed.filter(|&dump| matches!(earlier[dump], DumpStatus::NotJudged(_))));
    unjudged.reverse();
    match unjudged.last().map(|_| history.judge_pass(at)) {
        None | Some(Verdict::Refuted(_)) => vec![at],
        Some(Verdict::Agreed) => unjudged,
        Some(Verdict::Inconclusive(_)) => [unjudged, vec![at]].concat(),
    }
}

/// Adds to `fault` the edits that make dump `at` differ from `reference`, and their root cause.
fn explain(history: &History, reference: &Baseline, at: usize, fault: &mut Fault) {
    let (Ok(reference), Ok(before), Ok(after)) = (reference, &history.dumps[at - 1].func, &history.dumps[at].func)
    else {
        return;
    };
    let diff = Diff::new(before, after);
    let agrees = |patched: &Function| {
        let patched = history.subject(patched, at - 1).with_declaration(after);
        matches!(reference.judge(patched, Effort::Brief(Some(&fault.witness))), Verdict::Agreed)
    };
    // Undoing edits cannot supply what an epilogue lacks.
    let isolated = if history.first_with_epilogue == Some(at) { None } else { diff.isolate(agrees) };
    fault.is_isolated = isolated.is_some();
    let mut guilty = isolated.unwrap_or_else(|| diff.hunks.iter().collect());
    guilty.sort_by_key(|hunk| diff.rank(hunk, fault.witness.origin.map(Inst::new)));
    let first_only = &guilty[..guilty.len().min(1)];
    fault.cause = [first_only, &guilty].into_iter().find_map(|hunks| cause::find(history, at, &diff, hunks));
    fault.edits = guilty.into_iter().map(|hunk| diff.edit(hunk)).collect();
}

fn pass_names(dumps: &[ParsedDump], positions: impl Iterator<Item = usize>) -> Vec<String> {
    positions.filter_map(|at| dumps[at].pass).map(str::to_owned).collect()
}

/// Lists the dumps that could not be judged. Neighbours with the same reason share an entry.
fn not_judged(dumps: &[ParsedDump], statuses: &[DumpStatus]) -> Vec<NotJudged> {
    let mut not_judged: Vec<NotJudged> = Vec::new();
    for (dump, status) in dumps.iter().zip(statuses) {
        let DumpStatus::NotJudged(reason) = status else { continue };
        let pass = dump.pass.map(str::to_owned);
        match not_judged.last_mut().filter(|entry| entry.reason.to_string() == reason.to_string()) {
            Some(entry) => entry.passes.extend(pass),
            None => not_judged.push(NotJudged { passes: Vec::from_iter(pass), reason: reason.clone() }),
        }
    }
    not_judged
}

/// The pass of the first dump that does not agree with the baseline, if that dump is refuted.
pub(super) fn first_to_differ<'s>(history: &History<'s, '_>) -> Option<&'s str> {
    let (verdicts, _) = history.verdicts(&history.reference(0, history.dumps.len() - 1));
    let (at, verdict) = (1..).zip(verdicts).find(|(_, verdict)| !matches!(verdict, Verdict::Agreed))?;
    history.dumps[at].pass.filter(|_| matches!(verdict, Verdict::Refuted(_)))
}
