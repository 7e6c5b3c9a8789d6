//! Judges any number of AFTERs against BEFORE's runs, which are made once.

use std::ops::ControlFlow;

use fastrand::Rng;
use fixedbitset::FixedBitSet;

use super::inputs::Input;
use super::refinement::observed_bits;
use super::sample::Sample;
use super::steering::Explorer;
use super::witness::Pair;
use super::{Coverage, Evidence, Options, Subject, Verdict};
use crate::interp::{Cause, Outcome, Program};
use crate::source::{Diagnostic, Kind};

/// Looking into a difference takes many runs, so after this many that came to nothing we stop.
const MAX_DOUBTS: usize = 4;

/// What BEFORE does on a set of inputs.
pub(crate) struct Reference<'m> {
    subject: Subject<'m>,
    seed: u64,
    sample: Result<Sample<'m>, Diagnostic>,
}

impl<'m> Reference<'m> {
    pub fn new(before: impl Into<Subject<'m>>, options: &Options) -> Self {
        let subject = before.into();
        Self {
            subject,
            seed: options.seed,
            sample: Program::decode(subject).map(|program| Sample::new(program, options)),
        }
    }

    pub fn judge<'a>(&self, after: impl Into<Subject<'a>>) -> Verdict {
        self.examine(after.into()).0
    }

    pub(super) fn examine(&self, after: Subject) -> (Verdict, Evidence) {
        let decoded = self
            .sample
            .as_ref()
            .map_err(Diagnostic::clone)
            .and_then(|sample| Ok((sample, Program::decode(after.informed_by(self.subject))?)));
        match decoded {
            Ok((sample, after)) => Trial::new(sample, &after).conclude(self.seed),
            Err(reason) => (Verdict::Inconclusive(reason), Evidence::default()),
        }
    }
}

/// The judging of one AFTER.
struct Trial<'t> {
    sample: &'t Sample<'t>,
    pair: Pair<'t>,
    before: Explorer<'t, 't>,
    /// The blocks of each side that the compared runs reached.
    reached: [FixedBitSet; 2],
    evidence: Evidence,
    doubts: Vec<Diagnostic>,
}

impl<'t> Trial<'t> {
    fn new(sample: &'t Sample<'t>, after: &'t Program<'t>) -> Self {
        let pair = Pair { before: &sample.program, after, generator: &sample.generator, step_limit: sample.step_limit };
        let unsupported =
            sample.failure.iter().filter(|(cause, _)| *cause == Cause::Unsupported).map(|(_, reason)| reason.clone());
        let doubts =
            [pair.before, after].into_iter().filter_map(Program::first_unsupported).chain(unsupported).collect();
        let evidence = Evidence { discarded: sample.discarded, ..Evidence::default() };
        Self { sample, pair, before: Explorer::new(&sample.program), reached: Default::default(), evidence, doubts }
    }

    fn conclude(mut self, seed: u64) -> (Verdict, Evidence) {
        let (pair, mut after) = (self.pair, Explorer::new(self.pair.after));
        let mut ending = self.sample.trials.iter().try_for_each(|(input, old)| {
            let new = pair.run_after(input, old, 0);
            after.learn(input, &new);
            self.weigh(input, old, &new)
        });
        // AFTER may decide things that BEFORE does not, and BEFORE's inputs were not steered for those.
        if ending.is_continue() && after.open_decisions() > self.before.open_decisions() {
            after.explore(pair.generator, pair.step_limit, &mut Rng::with_seed(!seed), |input, new| {
                let old = pair.run_before(&input, 0);
                if old.halt.is_none() {
                    // Steering gives up sooner than AFTER is allowed to take.
                    let new = if new.is_cut_off() { pair.run_after(&input, &old, 0) } else { new };
                    ending = self.weigh(&input, &old, &new);
                }
                if ending.is_break() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
        let coverage = |side: usize, program: &Program| Coverage {
            reached: self.reached[side].count_ones(..),
            total: program.block_count(),
        };
        (self.evidence.before, self.evidence.after) = (coverage(0, pair.before), coverage(1, pair.after));
        let verdict = ending.break_value().or_else(|| self.reason_to_doubt().map(Verdict::Inconclusive));
        (verdict.unwrap_or(Verdict::Agreed), self.evidence)
    }

    fn weigh(&mut self, input: &Input, old: &Outcome<'t>, new: &Outcome<'t>) -> ControlFlow<Verdict> {
        self.before.learn(input, old);
        self.reached.iter_mut().zip([old, new]).for_each(|(reached, outcome)| reached.union_with(&outcome.reached));
        self.evidence.runs += 1;
        for name in old.uninterpreted.iter().chain(&new.uninterpreted).map(|inst| inst.opcode().name()) {
            if !self.evidence.uninterpreted.contains(&name) {
                self.evidence.uninterpreted.push(name);
            }
        }
        let doubt = match &new.halt {
            Some(halt) if halt.cause == Cause::Limit => {
                let help = format!("BEFORE ends after {} steps on the same input", old.steps);
                return ControlFlow::Break(Verdict::Inconclusive(halt.diagnostic().with_help(help)));
            }
            Some(halt) if halt.cause == Cause::Unsupported => halt.diagnostic(),
            _ if self.pair.difference(input, old, new).is_none() => {
                self.evidence.bits_compared += observed_bits(old);
                return ControlFlow::Continue(());
            }
            _ => match self.pair.witness(input) {
                Ok(witness) => return ControlFlow::Break(Verdict::Refuted(Box::new(witness))),
                Err(doubt) => doubt,
            },
        };
        self.doubts.push(doubt);
        match &self.doubts[..] {
            [first, ..] if self.doubts.len() >= MAX_DOUBTS => ControlFlow::Break(Verdict::Inconclusive(first.clone())),
            _ => ControlFlow::Continue(()),
        }
    }

    fn reason_to_doubt(&self) -> Option<Diagnostic> {
        let func = self.pair.before.func();
        self.doubts.first().cloned().or_else(|| match &self.sample.failure {
            Some((_, reason)) if self.evidence.runs == 0 => {
                let message =
                    format!("BEFORE does not end properly on any of {} inputs: {reason}", self.sample.discarded);
                let span = reason.labels().first().map_or(func.span, |(span, _)| *span);
                Some(Diagnostic::unsupported(message).label(func.source(), span, ""))
            }
            _ => (self.evidence.bits_compared == 0).then(|| {
                let nothing = func.diagnostic(Kind::Unsupported, "no run of BEFORE stored or returned a defined bit");
                nothing.with_help("to observe a register, list it on the last instruction: `S_ENDPGM 0, implicit %0`")
            }),
        })
    }
}
