//! BEFORE's runs, made once, and the judging of an AFTER against them.

use std::ops::ControlFlow;

use fastrand::Rng;

use super::inputs::{Crowd, Generator, Input, Recipe, Run};
use super::refinement::observed_bits;
use super::steering::{Budget, Explorer};
use super::values::{FLAVOURS, Flavour, Palette, pick};
use super::witness::Pair;
use super::{Evidence, Options, Subject, Verdict};
use crate::interp::{Cause, Outcome, Program};
use crate::source::{Diagnostic, Kind};

const DEFAULT_RUNS: u32 = 48;
/// However long they take.
const MIN_RUNS: usize = 4;
/// The step limit grows to this while no run has ended.
const MAX_STEP_LIMIT: u64 = 1 << 21;
/// How many inputs may fail before the limit starts to grow.
const PATIENCE: u32 = 8;
/// Looking into a difference takes many runs, so after this many that came to nothing we stop.
const MAX_DOUBTS: usize = 4;

/// What BEFORE does on a set of inputs.
pub(crate) struct Reference<'m> {
    subject: Subject<'m>,
    seed: u64,
    sample: Result<Sample<'m>, Diagnostic>,
}

struct Sample<'m> {
    program: Program<'m>,
    generator: Generator,
    trials: Vec<(Input, Outcome<'m>)>,
    step_limit: u64,
    discarded: u32,
    /// Why the first input was discarded, or one that needed what we lack.
    failure: Option<(Cause, Diagnostic)>,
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

impl<'m> Sample<'m> {
    fn new(program: Program<'m>, options: &Options) -> Self {
        let mut rng = Rng::with_seed(options.seed);
        let generator = Generator::new(&program, &mut rng);
        let step_limit = (1 << 13) + 16 * program.step_count() as u64;
        let mut sample = Self { program, generator, trials: Vec::new(), step_limit, discarded: 0, failure: None };
        sample.draw(options.runs, &mut rng);

        let mut explorer = Explorer::new(&sample.program);
        sample.trials.iter().for_each(|(input, outcome)| explorer.learn(input, outcome));
        let mut found = Vec::new();
        explorer.explore(&sample.generator, sample.step_limit, &mut rng, |input, outcome| {
            found.extend(outcome.halt.is_none().then_some((input, outcome)));
            ControlFlow::Continue(())
        });
        sample.trials.extend(found);
        sample
    }

    /// Runs random inputs. Once one has failed or taken long, it leans towards recipes that did neither.
    fn draw(&mut self, runs: Option<u32>, rng: &mut Rng) {
        let wanted = runs.unwrap_or(DEFAULT_RUNS) as usize;
        let mut budget = Budget::for_program(&self.program, runs.map_or(1, |runs| runs.into()));
        let (mut proven, mut has_met_trouble) = (Vec::new(), false);
        for attempt in 0..4 * wanted.max(FLAVOURS.len()) {
            let has_enough = self.trials.len() >= MIN_RUNS || self.step_limit >= MAX_STEP_LIMIT;
            if self.trials.len() == wanted || budget.is_spent() && has_enough {
                break;
            }
            let is_cautious = has_met_trouble && !proven.is_empty() && (budget.is_spent() || rng.u8(..4) != 0);
            let recipe = if is_cautious { pick(rng, &proven) } else { recipe(attempt, rng) };
            let crowd = match (self.trials.len(), self.trials.len() % 12) {
                (3, _) => Crowd::Waves,
                (_, 1) => Crowd::Wave,
                (_, 2) => Crowd::Scattered,
                _ => Crowd::Few,
            };
            // One thread in many is likelier to spoil a run than one in few.
            let crowd = if self.discarded as usize > wanted { Crowd::Few } else { crowd };
            let input = self.generator.generate(&self.program, recipe, crowd, rng);
            let outcome = self.generator.run(&self.program, &input, Run::limited(self.limit_for(&input)));
            budget.spend(&input, &outcome);
            let is_easy = outcome.halt.is_none() && outcome.steps < self.limit_for(&input) / 8;
            proven.extend(is_easy.then_some(recipe));
            has_met_trouble |= !is_easy;
            match &outcome.halt {
                None => self.trials.push((input, outcome)),
                Some(halt) => self.discard(halt.cause, halt.diagnostic()),
            }
        }
    }

    fn limit_for(&self, input: &Input) -> u64 {
        self.step_limit * u64::from(input.state.thread_count().div_ceil(self.program.func().target.wave.threads()))
    }

    fn discard(&mut self, cause: Cause, reason: Diagnostic) {
        self.discarded += 1;
        if cause == Cause::Limit && self.trials.is_empty() && self.discarded > PATIENCE {
            self.step_limit = self.step_limit.max(MAX_STEP_LIMIT.min(4 * self.step_limit));
        }
        if self.failure.is_none() || cause == Cause::Unsupported {
            self.failure = Some((cause, reason));
        }
    }
}

/// The first recipes are the likeliest to end soon and stay in bounds.
fn recipe(attempt: usize, rng: &mut Rng) -> Recipe {
    let pure = |flavour| Palette { flavour, is_pure: true };
    match attempt {
        0 => Recipe { arguments: pure(Flavour::Small), memory: pure(Flavour::Halves) },
        1 => Recipe { arguments: pure(Flavour::Bits), memory: pure(Flavour::Bits) },
        2 => Recipe { arguments: pure(Flavour::Halves), memory: pure(Flavour::Halves) },
        3 => Recipe { arguments: pure(Flavour::Small), memory: pure(Flavour::Small) },
        _ => {
            let arguments = Palette { flavour: FLAVOURS[attempt % FLAVOURS.len()], is_pure: rng.u8(..4) == 0 };
            let flavour = if rng.bool() { arguments.flavour } else { pick(rng, &FLAVOURS) };
            Recipe { arguments, memory: Palette { flavour, is_pure: rng.u8(..4) == 0 } }
        }
    }
}

/// The judging of one AFTER.
struct Trial<'t> {
    sample: &'t Sample<'t>,
    pair: Pair<'t>,
    before: Explorer<'t, 't>,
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
        Self { sample, pair, before: Explorer::new(&sample.program), evidence, doubts }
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
                if old.halt.is_none() && new.halt.as_ref().is_none_or(|halt| halt.cause != Cause::Limit) {
                    ending = self.weigh(&input, &old, &new);
                }
                if ending.is_break() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
        (self.evidence.before, self.evidence.after) = (self.before.coverage(), after.coverage());
        let verdict = ending.break_value().or_else(|| self.reason_to_doubt().map(Verdict::Inconclusive));
        (verdict.unwrap_or(Verdict::Agreed), self.evidence)
    }

    fn weigh(&mut self, input: &Input, old: &Outcome<'t>, new: &Outcome<'t>) -> ControlFlow<Verdict> {
        self.before.learn(input, old);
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
