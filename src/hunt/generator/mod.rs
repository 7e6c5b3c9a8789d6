//! Generates kernels in LLVM IR that have no undefined behaviour, and shrinks them.
//!
//! A kernel is a graph of values, in which branches, loops and calls are values too. Each operation is defined for all
//! operands, so any value can stand in for another of its type. That makes reduction a matter of cutting edges.

mod builder;
mod floats;
mod graph;
mod integers;
mod memory;
mod print;
mod reduce;
mod structure;
#[cfg(test)]
mod tests;
mod threads;
mod types;

use fastrand::Rng;

use builder::{Builder, Recipe};
pub(super) use graph::{KERNEL_NAME, Kernel};
pub(super) use types::interesting_integer;

use crate::target::Wave;

const RECIPES: [&[Recipe]; 5] =
    [integers::RECIPES, floats::RECIPES, structure::RECIPES, threads::RECIPES, memory::RECIPES];

/// A kernel `for_global_isel` has nothing that GlobalISel is known to refuse.
pub(super) fn generate(rng: &mut Rng, wave: Wave, for_global_isel: bool) -> Kernel {
    Builder::new(rng.fork(), RECIPES.concat(), wave, for_global_isel).kernel()
}
