//! Runs AFTER on the inputs that were sampled for BEFORE, and reaches a verdict.

use std::borrow::Cow;
use std::ops::ControlFlow;

use fastrand::Rng;
use fixedbitset::FixedBitSet;

use super::coverage::Coverage;
use super::exercise::Exercise;
use super::inputs::{Input, LaunchSize, Recipe, Run, Style};
use super::pair::{Dismissal, Pair, SLOWDOWN_ALLOWED};
use super::proof::{Client, Proof, ProofStatus, prove};
use super::refinement::observed_bits;
use super::sample::Sample;
use super::steering::{Counterpart, Explorer, Goal};
use super::verdict::{Evidence, Options, Verdict};
use super::witness::Witness;
use crate::interp::{Cause, Executable, Outcome};
use crate::source::{Diagnostic, Kind};

/// Investigating a difference takes many runs, so we give up after this many that we can neither confirm nor dismiss.
const MAX_DOUBTS: usize = 16;

/// Which inputs AFTER is run on.
#[derive(Clone, Copy)]
pub(crate) enum Effort<'w> {
    /// The whole sample, and further inputs that aim at AFTER's own branches.
    Full,
    /// The witness against a later dump, if there is one, and then a few runs that reach every block that the sample
    /// does. `blame` uses this for the dumps between two that it compares in full, so a gap in coverage is accepted.
    Brief(Option<&'w Witness>),
    /// Only the witness against a later dump. This is for a dump that has already passed the brief runs.
    Replay(&'w Witness),
}

/// `sample` holds the runs of `before`.
pub(super) fn compare<'t>(
    sample: &'t Sample<'t>,
    before: &'t dyn Executable<'t>,
    after: &'t dyn Executable<'t>,
    effort: Effort,
    options: &Options,
) -> (Verdict, Evidence) {
    Comparison::new(sample, Pair::new(before, after, &sample.generator)).conclude(effort, options)
}

struct Comparison<'t> {
    sample: &'t Sample<'t>,
    pair: Pair<'t>,
    /// The blocks of BEFORE and of AFTER that the compared runs reached.
    reached: [FixedBitSet; 2],
    /// The runs that `reached` comes from.
    agreements: Vec<Agreement<'t>>,
    /// The blocks that were reached by runs with a forced comparison.
    forced: [FixedBitSet; 2],
    /// The blocks that the solver has shown that no input reaches.
    unreachable: [FixedBitSet; 2],
    /// The blocks of BEFORE whose results never flowed into anything that is compared.
    idle_blocks: FixedBitSet,
    evidence: Evidence,
    /// Problems that rule out agreement without refuting AFTER, such as an unsupported instruction.
    doubts: Vec<Diagnostic>,
    /// The first difference in a forced run. No input may cause it, so a proof overrules it.
    forced_difference: Option<Diagnostic>,
    /// The reason for the first [`Dismissal::BadInput`] on a generated input.
    bad_input: Option<Diagnostic>,
    /// How many times as many steps as BEFORE a run of AFTER may take. Once AFTER has hit this limit we lower it, so
    /// that an endless loop does not cost the full limit on every input.
    slowdown: u64,
}

/// An input on which the two sides agree.
struct Agreement<'t> {
    input: Cow<'t, Input>,
    steps: u64,
    reached: [FixedBitSet; 2],
}

impl<'t> Comparison<'t> {
    fn new(sample: &'t Sample<'t>, pair: Pair<'t>) -> Self {
        let unsupported =
            sample.failure.iter().filter(|(cause, _)| *cause == Cause::Unsupported).map(|(_, reason)| reason.clone());
        let doubts = [pair.before, pair.after]
            .into_iter()
            .filter_map(|side| side.summary().unsupported.clone())
            .chain(unsupported);
        let doubts = sample.objection.iter().cloned().chain(doubts).collect();
        let evidence = Evidence { discarded: sample.discarded, race: sample.race.clone(), ..Evidence::default() };
        Self {
            sample,
            pair,
            reached: Default::default(),
            agreements: Vec::new(),
            forced: Default::default(),
            unreachable: Default::default(),
            idle_blocks: sample.idle_blocks.clone(),
            evidence,
            doubts,
            forced_difference: None,
            bad_input: None,
            slowdown: SLOWDOWN_ALLOWED,
        }
    }

    fn conclude(mut self, effort: Effort, options: &Options) -> (Verdict, Evidence) {
        let has_runs = options.runs != Some(0);
        let mut ending = match effort {
            Effort::Full => self.compare_all(options.seed),
            Effort::Brief(witness) => self.compare_briefly(witness),
            Effort::Replay(witness) => self.replay(witness),
        };
        let wants_proof = matches!(effort, Effort::Full) || !has_runs && matches!(effort, Effort::Brief(_));
        if ending.is_continue() && wants_proof && options.proof.effort > 0 {
            ending = self.prove(options, has_runs);
        }
        if ending.is_continue() && matches!(effort, Effort::Full) && self.bad_input.is_some() {
            self.reached = self.reached_by_valid_inputs();
        }
        if let ControlFlow::Break(Verdict::Refuted(_)) = ending {
            self.evidence.proof.status = ProofStatus::None("there is a counterexample".into());
        }
        [self.evidence.before, self.evidence.after] = [0, 1].map(|side| self.coverage(side));
        let verdict = ending.break_value().or_else(|| self.reason_to_doubt(effort, options).map(Verdict::Inconclusive));
        (verdict.unwrap_or(Verdict::Agreed), self.evidence)
    }

    /// An input is tested against BEFORE's assumptions only if the two sides differ on it. Once one has been thrown out,
    /// those that agree may be just as invalid and agree by chance, so they cover a block only if they pass the same test.
    fn reached_by_valid_inputs(&self) -> [FixedBitSet; 2] {
        let mut all = <[FixedBitSet; 2]>::default();
        for Agreement { input, steps, reached } in &self.agreements {
            let is_new = reached.iter().zip(&all).any(|(own, all)| !own.is_subset(all));
            if is_new && self.pair.is_valid(input, *steps) {
                all.iter_mut().zip(reached).for_each(|(all, own)| all.union_with(own));
            }
        }
        all
    }

    fn coverage(&self, side: usize) -> Coverage {
        let none = FixedBitSet::new();
        let (program, idle) = [(self.pair.before, &self.idle_blocks), (self.pair.after, &none)][side];
        Coverage::new(program, &self.reached[side], &self.forced[side], idle, &self.unreachable[side])
    }

    /// With `seeks_coverage`, the solver is also asked for inputs that reach the blocks which no run has.
    fn prove(&mut self, options: &Options, seeks_coverage: bool) -> ControlFlow<Verdict> {
        let (pair, recipe) = (self.pair, Recipe::plain(Style::Typical, Style::Typical));
        let template = pair.generator.generate(pair.before, recipe, LaunchSize::One, &mut Rng::with_seed(options.seed));
        let mut client = SolverClient { comparison: self, seeks_coverage, ending: ControlFlow::Continue(()) };
        let mut proof = prove(pair, &template, &options.proof, &mut client);
        let ending = client.ending;
        let objection = match (self.doubts.first(), &self.sample.race) {
            (Some(_), _) => Some("some runs could not be judged"),
            (_, Some(_)) => Some("BEFORE has a race"),
            _ => None,
        };
        if let Some(objection) = objection.filter(|_| !matches!(proof.status, ProofStatus::None(_))) {
            proof = Proof { query: proof.query, ..Proof::none(objection) };
        }
        self.evidence.proof = proof;
        ending
    }

    fn compare_all(&mut self, seed: u64) -> ControlFlow<Verdict> {
        let (pair, sample) = (self.pair, self.sample);
        let (mut before, mut after) =
            (Explorer::new(pair.before, sample.work_limit), Explorer::new(pair.after, sample.work_limit));
        for (input, old) in &sample.trials {
            let new = pair.run_after(input, old, self.slowdown, 0);
            before.learn(input, old);
            after.learn(input, &new);
            self.compare_runs(Cow::Borrowed(input), old, &new)?;
        }
        if sample.trials.is_empty() {
            return ControlFlow::Continue(());
        }
        // The sample was steered for BEFORE only. If AFTER has branches or comparisons of its own, steer for those too.
        let has_own_blocks = after.has_unreached_blocks() && !before.has_unreached_blocks();
        let (mut rng, mut ending) = (Rng::with_seed(!seed), ControlFlow::Continue(()));
        let mut found = |input: Input, _| {
            if ending.is_continue() {
                ending = self.try_input(&input, sample.step_limit * input.waves(pair.before.interface().wave));
            }
            if ending.is_break() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        if has_own_blocks || after.open_decisions() > before.open_decisions() {
            after.explore(pair.generator, sample.step_limit, &mut rng, &mut found);
        }
        if has_own_blocks {
            let try_forced = |_: &_, input: &_, step_limit| pair.try_forced(input, step_limit);
            let counterpart = Counterpart { has_ir: pair.has_ir(), try_forced: &try_forced };
            after.force(pair.generator, sample.step_limit, Goal::Blocks, counterpart, &mut rng, &mut found);
        }
        ending
    }

    fn compare_briefly(&mut self, witness: Option<&Witness>) -> ControlFlow<Verdict> {
        if let Some(witness) = witness {
            self.replay(witness)?;
        }
        for (input, old) in self.sample.brief_selection().into_iter().map(|at| &self.sample.trials[at]) {
            if !input.is_forced() || self.pair.try_forced(input, old.steps).counts {
                self.compare_runs(Cow::Borrowed(input), old, &self.pair.run_after(input, old, self.slowdown, 0))?;
            }
        }
        ControlFlow::Continue(())
    }

    fn replay(&mut self, witness: &Witness) -> ControlFlow<Verdict> {
        self.try_input(&witness.input, 2 * witness.steps + self.sample.step_limit)
    }

    fn try_input(&mut self, input: &Input, step_limit: u64) -> ControlFlow<Verdict> {
        let old = self.pair.generator.run(self.pair.before, input, Run::limited(step_limit));
        match old.is_defined() {
            true => {
                let new = self.pair.run_after(input, &old, self.slowdown, 0);
                self.compare_runs(Cow::Owned(input.clone()), &old, &new)
            }
            false => ControlFlow::Continue(()),
        }
    }

    /// Compares the two runs of one input and records the result. Breaks once the verdict is certain.
    fn compare_runs(&mut self, input: Cow<'t, Input>, old: &Outcome<'t>, new: &Outcome<'t>) -> ControlFlow<Verdict> {
        let dismissal = match &new.halt {
            Some(halt) if halt.cause == Cause::Limit => {
                self.slowdown = 4;
                Some(Dismissal::Doubt(
                    halt.diagnostic().with_help(format!("BEFORE ends after {} steps on the same input", old.steps)),
                ))
            }
            Some(halt) if halt.cause == Cause::Unsupported => Some(Dismissal::Doubt(halt.diagnostic())),
            _ if self.pair.difference(&input, old, new).is_none() => None,
            _ if input.is_forced() && self.forced_difference.is_some() => return ControlFlow::Continue(()),
            _ => match self.pair.witness(&input, old.steps) {
                Ok(witness) if input.is_forced() => {
                    let help = "no input is known that goes there; if you know one, give it with --state or --arg";
                    let doubt = witness.diagnostic().in_context("with a comparison forced the other way");
                    self.forced_difference = Some(doubt.with_kind(Kind::Unsupported).with_help(help));
                    return ControlFlow::Continue(());
                }
                Ok(witness) => {
                    self.count(input, old, new);
                    return ControlFlow::Break(Verdict::Refuted(Box::new(witness)));
                }
                Err(dismissal) => Some(dismissal),
            },
        };
        match dismissal {
            None | Some(Dismissal::Rounding) => {
                self.count(input, old, new);
                self.evidence.bits_compared += observed_bits(old);
            }
            Some(Dismissal::BadInput(reason)) if input.memory.is_some() => {
                self.evidence.discarded += 1;
                self.bad_input.get_or_insert(reason);
            }
            Some(Dismissal::Doubt(doubt) | Dismissal::BadInput(doubt)) => self.doubts.push(doubt),
        }
        match &self.doubts[..] {
            [first, ..] if self.doubts.len() >= MAX_DOUBTS => ControlFlow::Break(Verdict::Inconclusive(first.clone())),
            _ => ControlFlow::Continue(()),
        }
    }

    fn count(&mut self, input: Cow<'t, Input>, old: &Outcome, new: &Outcome) {
        let reached = if input.is_forced() { &mut self.forced } else { &mut self.reached };
        reached.iter_mut().zip([old, new]).for_each(|(reached, outcome)| reached.union_with(&outcome.reached));
        if !input.is_forced() {
            self.agreements.push(Agreement {
                input,
                steps: old.steps,
                reached: [old, new].map(|it| it.reached.clone()),
            });
        }
        self.evidence.runs += 1;
        for name in old.uninterpreted.iter().chain(&new.uninterpreted).map(|site| site.opcode()) {
            if self.evidence.uninterpreted.iter().all(|known| known != name) {
                self.evidence.uninterpreted.push(name.to_owned());
            }
        }
    }

    /// Why the verdict must be inconclusive although no input refuted AFTER, if it must.
    fn reason_to_doubt(&self, effort: Effort, options: &Options) -> Option<Diagnostic> {
        let Pair { before, after, .. } = self.pair;
        let (func, evidence) = (before.listing(), &self.evidence);
        let is_proved = matches!(evidence.proof.status, ProofStatus::Proved);
        let doubt = self.doubts.first().or(self.forced_difference.as_ref().filter(|_| !is_proved));
        if let Effort::Replay(_) = effort {
            return doubt.cloned();
        }
        if let Some(doubt) = doubt.or(self.bad_input.as_ref().filter(|_| evidence.runs == 0)) {
            return Some(doubt.clone());
        }
        let shortfall = match &evidence.proof.status {
            ProofStatus::Proved => return None,
            ProofStatus::Bounded(trips) => format!("the solver covered only {trips} trips round each loop"),
            ProofStatus::None(reason) => format!("there is no proof: {reason}"),
        };
        if options.runs == Some(0) {
            return Some(
                func.diagnostic(Kind::Unsupported, shortfall).with_help("--effort allows the solver more work"),
            );
        }
        if let Some((_, reason)) = self.sample.failure.as_ref().filter(|_| evidence.runs == 0) {
            let message = format!("BEFORE does not end properly on any of {} inputs: {reason}", self.sample.discarded);
            let span = reason.labels().first().map_or(func.span(), |(span, _)| *span);
            return Some(Diagnostic::unsupported(message).label(func.source(), span, ""));
        }
        if evidence.bits_compared == 0 && self.pair.expects_results() {
            let nothing =
                func.diagnostic(Kind::Unsupported, "no run of BEFORE stored or returned a defined bit".into());
            return Some(
                nothing.with_help("to observe a register, list it on the last instruction: `S_ENDPGM 0, implicit %0`"),
            );
        }
        let sides = [("BEFORE", before, &evidence.before), ("AFTER", after, &evidence.after)];
        let gap = sides.into_iter().find_map(|(side, program, coverage)| coverage.gap(side, program.listing()));
        let gap = gap.filter(|_| matches!(effort, Effort::Full))?;
        Some(match &self.bad_input {
            Some(reason) => gap.with_help(format!("some inputs on which the two differ were thrown out: {reason}")),
            None => gap.with_help("--state or --arg gives an input of your own, and --runs or --seed tries others"),
        })
    }
}

/// Runs the solver's inputs as part of a comparison.
struct SolverClient<'c, 't> {
    comparison: &'c mut Comparison<'t>,
    seeks_coverage: bool,
    ending: ControlFlow<Verdict>,
}

impl Client for SolverClient<'_, '_> {
    fn try_input(&mut self, input: &Input) -> ControlFlow<()> {
        let comparison = &mut *self.comparison;
        let (Pair { before, generator, .. }, known) = (comparison.pair, &comparison.reached[0] | &comparison.forced[0]);
        let step_limit = comparison.sample.step_limit * input.waves(before.interface().wave);
        self.ending = comparison.try_input(input, step_limit);
        if !comparison.reached[0].is_subset(&known) {
            let mut exercise = Exercise::default();
            generator.run(before, input, Run::watched(step_limit, &mut exercise));
            exercise.finish_run();
            comparison.idle_blocks.extend(exercise.idle_blocks().difference(&known));
        }
        if self.ending.is_break() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn unreached(&self, side: usize) -> Vec<usize> {
        let gaps = self.comparison.coverage(side).unexercised.into_iter().filter(|gap| !gap.reached);
        gaps.map(|gap| gap.block).filter(|_| self.seeks_coverage && self.ending.is_continue()).collect()
    }

    fn exempt(&mut self, side: usize, block: usize) {
        self.comparison.unreachable[side].grow_and_insert(block);
    }
}
