//! Chooses the recipe for each random input, and learns to avoid the kinds on which BEFORE faults or does not end.

use fastrand::Rng;

use super::inputs::{Distribution, LaunchSize, Pointers, Recipe, Style, pick};
use crate::interp::Cause;

/// What the failed runs so far say about the integer arguments that the function can take.
pub(super) struct Recipes {
    /// The greatest size to generate. It halves when a large one leads to the step limit.
    max_size: u32,
    /// How many runs have failed with arbitrary integers, as opposed to plausible sizes.
    wild_failures: u32,
}

impl Recipes {
    pub fn new() -> Self {
        Self { max_size: Distribution::MAX_SIZE, wild_failures: 0 }
    }

    pub fn choose(&self, attempt: usize, has_barrier: bool, rng: &mut Rng) -> (Recipe, LaunchSize) {
        use {LaunchSize::*, Style::*};
        // The first attempts use the recipes that are likeliest to end soon, to stay in bounds and to resemble a real
        // launch.
        let first = [
            (Typical, Positive, Few),
            (Typical, Typical, Waves),
            (Bits, Bits, Wave),
            (Small, Small, Scattered),
            (Typical, Positive, Most),
            (Typical, Typical, Wave),
        ];
        let (mut recipe, launch_size) = first.get(attempt).map_or_else(
            || {
                (
                    self.any_recipe(rng),
                    pick(rng, &[One, Few, Few, Few, Wave, Wave, Scattered, Scattered, Waves, Waves, Any, Most]),
                )
            },
            |&(integers, data, launch_size)| (Recipe::plain(integers, data), launch_size),
        );
        recipe.integers.max_size = self.max_size.min(pick(rng, &[16, 64, 256, 256, 1024, Distribution::MAX_SIZE]));
        let is_wild = !is_size(recipe.integers);
        match launch_size {
            // This run will probably hit the step limit, so keep it cheap.
            Waves | Any | Most if is_wild && self.wild_failures > 0 => (recipe, Few),
            One | Few if has_barrier && !is_wild && attempt > 0 && rng.bool() => (recipe, Waves),
            _ => (recipe, launch_size),
        }
    }

    fn any_recipe(&self, rng: &mut Rng) -> Recipe {
        use Style::*;
        let is_wild = rng.u32(..4 + 2 * self.wild_failures.min(10)) < 3;
        let integers = if is_wild {
            Distribution::any(rng)
        } else {
            Distribution::pure(pick(rng, &[Typical, Typical, Typical, Small]))
        };
        let mut data = || match rng.u8(..if self.wild_failures > 0 { 2 } else { 4 }) {
            0 => Distribution::pure(pick(rng, &[Typical, Typical, Positive])),
            _ => Distribution::any(rng),
        };
        let (memory, other) = (data(), data());
        let floats = if rng.bool() { memory } else { pick(rng, &[other, Distribution::pure(Positive)]) };
        let unusual = [Pointers::Misaligned, Pointers::Overlapping, Pointers::Overlapping, Pointers::OtherSpaces];
        let pointers = if rng.u8(..3) == 0 { pick(rng, &unusual) } else { Pointers::Apart };
        Recipe { integers, floats, memory, pointers, ..Recipe::plain(Typical, Typical) }
    }

    pub fn learn(&mut self, recipe: Recipe, cause: Cause) {
        match is_size(recipe.integers) {
            true if cause == Cause::Limit && recipe.integers.max_size >= self.max_size / 2 => {
                self.max_size = 16.max(self.max_size / 2)
            }
            false if recipe.pointers != Pointers::Misaligned => self.wild_failures += 1,
            _ => {}
        }
    }
}

fn is_size(distribution: Distribution) -> bool {
    distribution.is_pure && matches!(distribution.style, Style::Typical | Style::Positive | Style::Small)
}
