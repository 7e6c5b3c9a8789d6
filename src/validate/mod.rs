//! Does AFTER do what BEFORE did? Both run on the same made-up inputs, and what they leave is compared.
//!
//! The relation is refinement: AFTER may define what BEFORE left undefined, never the reverse, and an input on which
//! BEFORE faults proves nothing. Agreement is sampled, not proved. A refutation is certain, and comes with an input that
//! shows it.
//!
//! Each side is an [`Executable`](crate::interp::Executable). Only `machine` and `module` know that it is MIR.

mod budget;
mod comparison;
mod coverage;
mod exercise;
mod inputs;
mod machine;
mod module;
mod ordering;
mod origin;
mod pair;
mod recipes;
mod refinement;
mod sample;
mod shrink;
mod steering;
mod taint;
#[cfg(test)]
mod tests;
mod verdict;
mod witness;

pub(crate) use comparison::Effort;
pub(crate) use machine::{Reference, validate};
pub(crate) use module::{FunctionVerdict, validate_modules};
pub(crate) use verdict::{Evidence, GivenInput, Options, Verdict};
pub(crate) use witness::Witness;

pub(crate) use crate::interp::Subject;
