//! Samples inputs for BEFORE and keeps its runs on them. Random inputs come first, then a sweep of boundary values,
//! then long loops, and last inputs that are steered towards the code not yet covered.

use std::ops::ControlFlow;

use fastrand::Rng;
use fixedbitset::FixedBitSet;

use super::budget::{Budget, DEFAULT_RUNS, WorkLimit, cost, steps_in_time_of};
use super::exercise::Exercise;
use super::inputs::{Generator, Input, LaunchSize, Number, Recipe, Run, Style, Sweep, pick};
use super::recipes::Recipes;
use super::steering::{Counterpart, Explorer, Goal};
use super::verdict::Options;
use crate::interp::{Cause, DEFAULT_STEP_LIMIT, Executable, Outcome, RaceScope, State, find_race};
use crate::source::{Diagnostic, Kind};

/// How many random inputs a function gets however long they take.
const MIN_RUNS: usize = 6;
/// While no run has ended, the step limit grows up to the time of this many ordinary steps.
const MAX_STEP_LIMIT: u64 = 1 << 21;
/// How many inputs may fail before the limit starts to grow.
const PATIENCE: u32 = 8;
/// Trip counts just past the range of 8, 11 and 16 bits, and one that is long enough for a loop that strides by the
/// workgroup's size.
const TRIP_COUNTS: [u32; 4] = [300, 2100, 66_000, 1 << 20];

pub(super) struct Sample<'m> {
    pub generator: Generator,
    pub work_limit: WorkLimit,
    /// The runs that ended properly.
    pub trials: Vec<(Input, Outcome<'m>)>,
    /// The step limit for each wave of a run.
    pub step_limit: u64,
    pub discarded: u32,
    /// Why the first input was discarded or, if some run met an unsupported feature, what that was.
    pub failure: Option<(Cause, Diagnostic)>,
    /// Why the user's own input cannot be used.
    pub objection: Option<Diagnostic>,
    /// The objection is that we cannot run that input, and not that BEFORE goes wrong on it.
    pub cannot_run_given: bool,
    /// The blocks whose results never flowed into anything that is compared.
    pub idle_blocks: FixedBitSet,
    /// A race that BEFORE has on ordinary launches.
    pub race: Option<Diagnostic>,
}

impl<'m> Sample<'m> {
    /// `constants` are the function's immediates. They and their neighbours make good inputs.
    pub fn new(program: &dyn Executable<'m>, constants: Vec<u64>, counterpart: Counterpart, options: &Options) -> Self {
        let mut rng = Rng::with_seed(options.seed);
        let sample = Self {
            generator: Generator::new(program, constants, &mut rng),
            work_limit: WorkLimit::new(program.summary(), options.runs),
            trials: Vec::new(),
            step_limit: (1 << 12) + 8 * program.summary().steps,
            discarded: 0,
            failure: None,
            objection: None,
            cannot_run_given: false,
            idle_blocks: FixedBitSet::new(),
            race: None,
        };
        Sampler { program, counterpart, sample, cut_off: Vec::new(), faulted: Vec::new(), rng }.run(options)
    }

    /// The indices of a few cheap trials that together reach every block that the whole sample does.
    pub fn brief_selection(&self) -> Vec<usize> {
        let (mut reached, mut budget) = (FixedBitSet::new(), self.work_limit.budget(3));
        let mut is_chosen = vec![false; self.trials.len()];
        for (at, (input, outcome)) in self.trials.iter().enumerate() {
            if input.memory.is_none() || at < 48 && budget.can_afford(outcome) {
                budget.spend(outcome);
                reached.union_with(&outcome.reached);
                is_chosen[at] = true;
            }
        }
        let mut by_cost = Vec::from_iter(0..self.trials.len());
        by_cost.sort_by_key(|&at| cost(&self.trials[at].1));
        for at in by_cost.into_iter() {
            is_chosen[at] |= !self.trials[at].1.reached.is_subset(&reached);
            reached.union_with(&self.trials[at].1.reached);
        }
        (0..is_chosen.len()).filter(|&at| is_chosen[at]).collect()
    }
}

struct Sampler<'s, 'm> {
    program: &'s dyn Executable<'m>,
    counterpart: Counterpart<'s>,
    sample: Sample<'m>,
    /// The inputs that hit the step limit, with the blocks that each had reached.
    cut_off: Vec<(Input, FixedBitSet)>,
    /// The same for those on which IR faulted.
    faulted: Vec<(Input, FixedBitSet)>,
    rng: Rng,
}

impl<'m> Sampler<'_, 'm> {
    fn run(mut self, options: &Options) -> Sample<'m> {
        if let Some(given) = options.given.as_ref().filter(|given| given.function == self.program.listing().name()) {
            self.sample.objection = self.try_given(&given.state).err();
        }
        self.draw(options.runs);
        if !self.sample.trials.is_empty() && options.runs != Some(0) {
            self.sweep();
            self.lengthen_loops();
            self.steer();
            self.finish_what_was_cut_off();
            self.finish_what_overran_lds();
            self.force_from(Goal::Blocks, |_| true);
            self.find_idle_blocks();
            self.sample.race = self.usual_race();
        }
        self.sample
    }

    fn waves(&self, input: &Input) -> u64 {
        input.waves(self.program.interface().wave)
    }

    fn try_given(&mut self, state: &State) -> Result<(), Diagnostic> {
        let input =
            Input { state: state.clone(), memory: None, has_overlap: true, forcings: Vec::new(), overruns_lds: false };
        let outcome = self.sample.generator.run(self.program, &input, Run::limited(10 * DEFAULT_STEP_LIMIT));
        let objection = match outcome.halt.as_ref().filter(|_| !outcome.is_defined()) {
            Some(halt) => Some(halt.diagnostic()),
            None => self.race_in(&input, &outcome),
        };
        if let Some(objection) = objection {
            self.sample.cannot_run_given = outcome.halt.is_some_and(|halt| halt.cause == Cause::Unsupported);
            return Err(objection
                .in_context("on the given input, the code goes wrong from the start")
                .with_kind(Kind::Unsupported));
        }
        self.sample.trials.push((input, outcome));
        Ok(())
    }

    fn race_in(&self, input: &Input, outcome: &Outcome) -> Option<Diagnostic> {
        let race = self.sample.generator.with_settings(input, &Run::limited(0), |settings| {
            find_race(self.program, &input.state, settings, outcome, RaceScope::Waves)
        });
        race.map(|race| race.diagnostic(Kind::Warning))
    }

    /// Runs BEFORE on `input` and adds it to the sample. If the run does not end properly, returns the cause instead.
    fn attempt(&mut self, input: Input, step_limit: u64, budget: &mut Budget) -> Result<(), Cause> {
        let outcome = self.sample.generator.run(self.program, &input, Run::limited(step_limit));
        budget.spend(&outcome);
        let Some(halt) = outcome.halt.as_ref().filter(|_| !outcome.is_defined()) else {
            self.sample.trials.push((input, outcome));
            return Ok(());
        };
        self.sample.discarded += 1;
        if self.sample.failure.is_none() || halt.cause == Cause::Unsupported {
            self.sample.failure = Some((halt.cause, halt.diagnostic()));
        }
        match halt.cause {
            Cause::Limit => self.cut_off.push((input, outcome.reached.clone())),
            Cause::Fault if self.program.summary().is_ir => self.faulted.push((input, outcome.reached.clone())),
            _ => {}
        }
        Err(halt.cause)
    }

    fn attempt_recipe(
        &mut self,
        recipe: Recipe,
        launch_size: LaunchSize,
        wave_limit: u64,
        budget: &mut Budget,
    ) -> Result<(), Cause> {
        let input = self.sample.generator.generate(self.program, recipe, launch_size, &mut self.rng);
        let step_limit = wave_limit * self.waves(&input);
        self.attempt(input, step_limit, budget)
    }

    /// Runs random inputs, and comes to avoid the kinds that fail.
    fn draw(&mut self, runs: Option<u32>) {
        let wanted = runs.unwrap_or(DEFAULT_RUNS) as usize;
        let mut budget = self.sample.work_limit.for_random_inputs();
        let mut recipes = Recipes::new();
        let max_step_limit = steps_in_time_of(self.program.summary(), MAX_STEP_LIMIT)
            .max(2 * self.sample.step_limit)
            .min(MAX_STEP_LIMIT);
        for attempt in 0..4 * wanted.max(16) {
            let has_enough = self.sample.trials.len() >= MIN_RUNS || self.sample.step_limit >= max_step_limit;
            if self.sample.trials.len() >= wanted || budget.is_spent() && has_enough {
                break;
            }
            let (mut recipe, launch_size) = recipes.choose(attempt, self.program.summary().has_barrier, &mut self.rng);
            // A derivative is defined only in a quad whose threads share their descriptors, which chance would not give.
            recipe.has_uniform_quads = self.program.interface().is_graphics && attempt % 4 == 1;
            // One faulting thread discards the whole run, so use fewer threads when most runs fail.
            let is_failing = self.sample.discarded as usize > 16 + 4 * self.sample.trials.len();
            let launch_size = if is_failing {
                pick(&mut self.rng, &[LaunchSize::One, LaunchSize::Few, launch_size])
            } else {
                launch_size
            };
            let Err(cause) = self.attempt_recipe(recipe, launch_size, self.sample.step_limit, &mut budget) else {
                continue;
            };
            recipes.learn(recipe, cause);
            if cause == Cause::Limit && self.sample.trials.is_empty() && self.sample.discarded > PATIENCE {
                self.sample.step_limit = self.sample.step_limit.max(max_step_limit.min(4 * self.sample.step_limit));
            }
        }
    }

    /// Gives each pair of arguments each pair of boundary values, as far as the budget goes.
    fn sweep(&mut self) {
        let mut budget = self.sample.work_limit.budget(if self.program.summary().has_loop { 15 } else { 100 });
        let (per_thread, uniform) = self.sample.generator.number_counts();
        let reads_memory = self
            .sample
            .trials
            .iter()
            .any(|(_, run)| run.memory.pages().any(|(_, page)| page.touched & !page.written & page.inputs != 0));
        let wave = self.program.interface().wave.threads() as usize;
        let mut failures = 0;
        for size in self.sample.generator.sweep_sizes() {
            // If the arguments are divergent, each thread takes its own row, so one run covers many rows.
            let runs = match uniform {
                2.. => size * size,
                _ if reads_memory => size * size,
                _ => {
                    (uniform * size).max(size.pow(per_thread.min(2) as u32).div_ceil(wave))
                        * (1 + uniform * per_thread.min(1) * size / wave)
                }
            };
            for row in 0..runs {
                if budget.is_spent() {
                    return;
                }
                // An integer that bounds a loop must stay small, or the run would not end.
                let includes_integers = failures < 4 || row % 16 == 0;
                let mut recipe = Recipe::plain(
                    Style::Typical,
                    pick(&mut self.rng, &[Style::Boundaries, Style::Boundaries, Style::Constants]),
                );
                // A long sum of boundary values is nearly always a NaN, which hides whatever else went wrong.
                let max_size = if self.program.summary().has_loop { [2, 4, 8, 64][row % 4] } else { 64 };
                (recipe.integers.max_size, recipe.sweep) = (max_size, Some(Sweep { size, row, includes_integers }));
                recipe.memory.guess = pick(&mut self.rng, &Number::GUESSES);
                recipe.floats.guess = recipe.memory.guess;
                // One thread is the cheapest way to try a row of uniform arguments. But each thread of a wave gets values
                // of its own, from its arguments or from memory, for much less than a run of its own would cost.
                let wants_wave =
                    if reads_memory { row % 3 == 1 } else { per_thread > 0 && uniform < 2 || row % 16 == 1 };
                let launch_size = if wants_wave { LaunchSize::Wave } else { LaunchSize::One };
                failures += u32::from(
                    self.attempt_recipe(recipe, launch_size, self.sample.step_limit / 2, &mut budget)
                        == Err(Cause::Limit),
                );
            }
        }
    }

    /// Makes loops run long, by giving a large value to each integer argument in turn, and then to the integers in
    /// memory.
    fn lengthen_loops(&mut self) {
        if !self.program.summary().has_loop {
            return;
        }
        let mut budget = self.sample.work_limit.budget(20);
        let mut candidates = Vec::from_iter(0..=self.sample.generator.integer_count().min(16));
        for trips in TRIP_COUNTS {
            candidates.retain(|&number| {
                let mut recipe = Recipe::plain(Style::Typical, Style::Positive);
                (recipe.integers.max_size, recipe.trip_count) = (8, Some((number, trips)));
                let mut input = self.sample.generator.generate(self.program, recipe, LaunchSize::One, &mut self.rng);
                (input.state.workgroup, input.state.grid) = ([0; 3], None);
                let waves = self.waves(&input);
                let is_done = self.attempt(input, budget.steps_left() / waves.min(4), &mut budget).is_ok();
                // Go on to a million only if the run is still short, as it is for a loop with a large stride.
                is_done
                    && (trips < TRIP_COUNTS[2]
                        || self.sample.trials.last().is_some_and(|(_, run)| run.steps < self.sample.step_limit))
            });
        }
    }

    fn steer(&mut self) {
        let mut explorer = Explorer::knowing(self.program, self.sample.work_limit, self.sample.trials.iter());
        explorer.explore(&self.sample.generator, self.sample.step_limit, &mut self.rng, |input, outcome| {
            match &outcome.halt {
                Some(halt) if halt.cause == Cause::Unsupported => {
                    self.sample.failure = Some((halt.cause, halt.diagnostic()))
                }
                Some(halt) if halt.cause == Cause::Limit => self.cut_off.push((input, outcome.reached)),
                Some(halt) if halt.cause == Cause::Fault && self.program.summary().is_ir => {
                    self.faulted.push((input, outcome.reached))
                }
                _ if outcome.is_defined() => self.sample.trials.push((input, outcome)),
                _ => {}
            }
            ControlFlow::Continue(())
        });
    }

    /// Forces comparisons, starting from the runs that `is_start` accepts, to cover what those runs leave open.
    fn force_from(&mut self, goal: Goal, is_start: impl Fn(&Outcome) -> bool) {
        let known = self.sample.trials.iter().filter(|(_, run)| is_start(run));
        Explorer::knowing(self.program, self.sample.work_limit, known).force(
            &self.sample.generator,
            self.sample.step_limit,
            goal,
            self.counterpart,
            &mut self.rng,
            |input, outcome| {
                self.sample.trials.push((input, outcome));
                ControlFlow::Continue(())
            },
        );
    }

    fn reached(&self) -> FixedBitSet {
        self.sample.trials.iter().fold(FixedBitSet::new(), |reached, (_, outcome)| &reached | &outcome.reached)
    }

    /// Reruns with a higher step limit the inputs that hit the limit after reaching a new block. Some blocks lie in
    /// loops that are long on every input.
    fn finish_what_was_cut_off(&mut self) {
        let (mut reached, mut budget) = (self.reached(), self.sample.work_limit.budget(100));
        for (input, blocks) in std::mem::take(&mut self.cut_off) {
            if !blocks.is_subset(&reached) && !budget.is_spent() {
                let step_limit = budget.steps_left() / 8;
                if self.attempt(input, step_limit, &mut budget).is_ok() {
                    reached = self.reached();
                }
            }
        }
    }

    /// The optimiser unrolls a loop for more trips than its array in LDS has elements. Only a run that reads past the
    /// array enters such a block, so we rerun the inputs that faulted there, and let them.
    fn finish_what_overran_lds(&mut self) {
        let (mut reached, mut budget) = (self.reached(), self.sample.work_limit.budget(100));
        let (natural, generator) = (reached.clone(), &self.sample.generator);
        for (input, _) in std::mem::take(&mut self.faulted).into_iter().filter(|it| !it.1.is_subset(&natural)) {
            if self.program.summary().viable_blocks.is_subset(&reached) || budget.is_spent() {
                return;
            }
            let (step_limit, input) =
                (self.sample.step_limit * self.waves(&input), Input { overruns_lds: true, ..input });
            let outcome = generator.run(self.program, &input, Run::limited(step_limit));
            budget.spend(&outcome);
            let is_new = outcome.is_defined() && !outcome.reached.is_subset(&reached);
            if is_new && (self.counterpart.try_forced)(generator, &input, step_limit).counts {
                reached.union_with(&outcome.reached);
                self.sample.trials.push((input, outcome));
            }
        }
    }

    /// Finds the blocks whose results are never observed, after trying some more inputs to get them observed.
    fn find_idle_blocks(&mut self) {
        const EXTRA_RUNS: usize = 16;
        const FORCING_ROUNDS: usize = 3;
        let (mut exercise, mut budget) = (Exercise::default(), self.sample.work_limit.budget(50));
        self.watch_from(0, &mut exercise);
        for _ in 0..EXTRA_RUNS {
            if !exercise.idle_blocks().is_clear() && !budget.is_spent() {
                let recipe = Recipe::plain(Style::Typical, pick(&mut self.rng, &[Style::Positive, Style::Typical]));
                let (launch_size, first) = (
                    pick(&mut self.rng, &[LaunchSize::Wave, LaunchSize::Waves, LaunchSize::Most]),
                    self.sample.trials.len(),
                );
                _ = self.attempt_recipe(recipe, launch_size, self.sample.step_limit, &mut budget);
                self.watch_from(first, &mut exercise);
            }
        }
        // The use of a block's results may lie on a path that no run through that block has taken.
        for round in 0..FORCING_ROUNDS {
            let (idle, first) = (exercise.idle_blocks(), self.sample.trials.len());
            let Some(block) = idle.ones().cycle().nth(round) else { break };
            self.force_from(Goal::Decisions, |run| run.reached.contains(block));
            self.watch_from(first, &mut exercise);
        }
        // Perhaps only a NaN leads to a block, which then computes nothing but NaNs. Forcing brings other values there.
        for round in 0..FORCING_ROUNDS {
            let (idle, first) = (exercise.idle_blocks(), self.sample.trials.len());
            let Some(block) = idle.ones().cycle().nth(round) else { break };
            self.force_from(Goal::Blocks, |run| !run.reached.contains(block));
            self.watch_from(first, &mut exercise);
        }
        self.sample.idle_blocks = exercise.idle_blocks();
    }

    /// Reruns under `exercise` those trials from index `first` on that reach a new block or an idle one.
    fn watch_from(&self, first: usize, exercise: &mut Exercise) {
        let (mut runs, mut budget) = (Vec::from_iter(&self.sample.trials[first..]), self.sample.work_limit.budget(50));
        runs.sort_by_key(|(_, run)| (std::cmp::Reverse(run.reached.count_ones(..)), cost(run)));
        for (input, outcome) in runs {
            if exercise.has_new_blocks(outcome) || exercise.has_idle_blocks(outcome) && !budget.is_spent() {
                exercise.start_run(outcome);
                self.sample.generator.run(self.program, input, Run::watched(outcome.steps, exercise));
                exercise.finish_run();
                budget.spend_watched(outcome);
            }
        }
    }

    /// A race that BEFORE has on each of up to three ordinary launches. One generated launch may race only because the
    /// kernel was not written for its shape.
    fn usual_race(&self) -> Option<Diagnostic> {
        const LAUNCHES: usize = 3;
        let reached = self.reached().count_ones(..);
        let is_usual = |(input, outcome): &&(Input, Outcome)| {
            let is_flat = input.state.threads[1..] == [1, 1] || self.program.interface().required_threads.is_some();
            let is_thorough = 4 * outcome.reached.count_ones(..) >= 3 * reached;
            is_flat
                && is_thorough
                && !input.has_overlap
                && !input.is_forced()
                && self.waves(input) > 1
                && self.program.interface().is_entry()
        };
        let usual = self.sample.trials.iter().filter(is_usual).take(LAUNCHES);
        usual.map(|(input, outcome)| self.race_in(input, outcome)).collect::<Option<Vec<_>>>()?.into_iter().next()
    }
}
