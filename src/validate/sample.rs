//! BEFORE's runs: random inputs first, and then steered ones.

use std::ops::ControlFlow;

use fastrand::Rng;

use super::Options;
use super::budget::Budget;
use super::inputs::{Crowd, Generator, Input, Recipe, Run};
use super::steering::Explorer;
use super::values::{FLAVOURS, Flavour, Palette, pick};
use crate::interp::{Cause, Halt, Outcome, Program};
use crate::source::Diagnostic;

const DEFAULT_RUNS: u32 = 48;
/// The first turns have one crowd of each kind, so they are taken however long they take.
const MIN_TURNS: usize = 4;
/// While no run has ended the step limit grows, and at this we give up.
const MAX_STEP_LIMIT: u64 = 1 << 21;
/// How many inputs may fail before the limit starts to grow.
const PATIENCE: u32 = 8;

pub(super) struct Sample<'m> {
    pub program: Program<'m>,
    pub generator: Generator,
    /// The runs that ended properly.
    pub trials: Vec<(Input, Outcome<'m>)>,
    /// For each wave.
    pub step_limit: u64,
    pub discarded: u32,
    /// Why the first input was discarded, or one that needed what we lack.
    pub failure: Option<(Cause, Diagnostic)>,
}

/// How a run went.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Course {
    Short,
    Long,
    Failed,
}

impl<'m> Sample<'m> {
    pub fn new(program: Program<'m>, options: &Options) -> Self {
        let mut rng = Rng::with_seed(options.seed);
        let generator = Generator::new(&program, &mut rng);
        let step_limit = (1 << 13) + 16 * program.step_count() as u64;
        let mut sample = Self { program, generator, trials: Vec::new(), step_limit, discarded: 0, failure: None };
        sample.draw(options.runs, &mut rng);
        sample.steer(&mut rng);
        sample
    }

    /// Runs random inputs. Once one has failed or taken long, it leans towards recipes that did neither.
    fn draw(&mut self, runs: Option<u32>, rng: &mut Rng) {
        let wanted = runs.unwrap_or(DEFAULT_RUNS) as usize;
        let mut budget = Budget::for_program(&self.program, runs.map_or(1, |runs| runs.into()));
        let (mut proven, mut has_met_trouble, mut turn) = (Vec::new(), false, 0);
        for attempt in 0..4 * wanted.max(FLAVOURS.len()) {
            let has_enough = turn >= MIN_TURNS || self.step_limit >= MAX_STEP_LIMIT;
            if self.trials.len() >= wanted || budget.is_spent() && has_enough {
                break;
            }
            let is_cautious = has_met_trouble && !proven.is_empty() && (budget.is_spent() || rng.u8(..4) != 0);
            let mut recipe = if is_cautious { pick(rng, &proven) } else { recipe(attempt, rng) };
            // One thread in many is likelier to spoil a run than one in few.
            let crowd = if self.discarded as usize > wanted { Crowd::Few } else { crowd(turn) };
            // A wave loops for as long as its slowest thread, so a few threads try a new recipe first.
            if crowd != Crowd::Few && !is_cautious && self.program.has_loop() && self.trials.len() + 1 < wanted {
                let course = self.try_input(recipe, Crowd::Few, &mut budget, rng);
                has_met_trouble |= course != Course::Short;
                match course {
                    Course::Failed => continue,
                    Course::Long if !proven.is_empty() => recipe = pick(rng, &proven),
                    _ => {}
                }
            }
            let course = self.try_input(recipe, crowd, &mut budget, rng);
            proven.extend((course == Course::Short).then_some(recipe));
            has_met_trouble |= course != Course::Short;
            turn += usize::from(course != Course::Failed);
        }
    }

    fn try_input(&mut self, recipe: Recipe, crowd: Crowd, budget: &mut Budget, rng: &mut Rng) -> Course {
        let input = self.generator.generate(&self.program, recipe, crowd, rng);
        let outcome =
            self.generator.run(&self.program, &input, Run::limited(budget.step_limit(&input, self.step_limit)));
        budget.spend(&input, &outcome);
        if let Some(halt) = &outcome.halt {
            self.discard(halt);
            return Course::Failed;
        }
        let is_short = outcome.steps < self.step_limit * input.waves(self.program.func().target.wave) / 8;
        self.trials.push((input, outcome));
        if is_short { Course::Short } else { Course::Long }
    }

    fn discard(&mut self, halt: &Halt) {
        self.discarded += 1;
        if halt.cause == Cause::Limit && self.trials.is_empty() && self.discarded > PATIENCE {
            self.step_limit = self.step_limit.max(MAX_STEP_LIMIT.min(4 * self.step_limit));
        }
        if self.failure.is_none() || halt.cause == Cause::Unsupported {
            self.failure = Some((halt.cause, halt.diagnostic()));
        }
    }

    fn steer(&mut self, rng: &mut Rng) {
        let mut explorer = Explorer::new(&self.program);
        self.trials.iter().for_each(|(input, outcome)| explorer.learn(input, outcome));
        explorer.explore(&self.generator, self.step_limit, rng, |input, outcome| {
            match &outcome.halt {
                None => self.trials.push((input, outcome)),
                Some(halt) if halt.cause == Cause::Unsupported => self.failure = Some((halt.cause, halt.diagnostic())),
                Some(_) => {}
            }
            ControlFlow::Continue(())
        });
    }
}

fn crowd(turn: usize) -> Crowd {
    match (turn, turn % 12) {
        (3, _) => Crowd::Waves,
        (_, 1) => Crowd::Wave,
        (_, 2) => Crowd::Scattered,
        _ => Crowd::Few,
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
