//! Translation validation: runs BEFORE and AFTER on the same generated inputs, and compares their effects.
//!
//! AFTER must refine BEFORE. It may define a bit that BEFORE left undefined but not the reverse, and an input on which
//! BEFORE faults is discarded. Agreement rests on a sample, and on a proof where `proof` finds one. A refutation is
//! certain, and comes with a witness: an input on which the two differ.
//!
//! Each side is an [`Executable`](crate::interp::Executable). Only `reference` and `module` know how to make one from MIR or
//! from LLVM IR.

mod budget;
mod comparison;
mod coverage;
mod exercise;
mod inputs;
mod lowering;
mod module;
mod ordering;
mod origin;
mod pair;
mod proof;
mod recipes;
mod reference;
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
pub(crate) use module::{File, FunctionVerdict, validate_modules};
pub(crate) use proof::{Proof, ProofOptions, ProofStatus};
#[cfg(test)]
pub(crate) use reference::proof_of;
pub(crate) use reference::{Reference, Version, validate};
pub(crate) use verdict::{Evidence, GivenInput, Options, Verdict};
pub(crate) use witness::Witness;

pub(crate) use crate::interp::{IrProgram, Subject};
