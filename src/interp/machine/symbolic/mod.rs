//! Executes a machine function symbolically, from the same decoded steps as the interpreter. See `interp::symbolic`.
//!
//! Each operation here mirrors one in `ops`. Any that has no mirror ends the proof.

mod compute;
mod control;
mod memory;
mod run;
mod transfer;
mod wave;

pub(super) use run::execute;
