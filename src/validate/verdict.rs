//! The options of a comparison, and its verdict.

use super::coverage::Coverage;
use super::proof::{Proof, ProofOptions};
use super::witness::Witness;
use crate::interp::State;
use crate::source::Diagnostic;

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub seed: u64,
    /// How many random inputs to compare on. By default the function's size and running time decide.
    pub runs: Option<u32>,
    pub given: Option<GivenInput>,
    pub proof: ProofOptions,
}

#[cfg(test)]
impl Options {
    /// For tests of the sampler, whose gaps the solver would otherwise close.
    pub fn without_proofs() -> Self {
        Self { proof: ProofOptions { effort: 0, ..ProofOptions::default() }, ..Self::default() }
    }
}

/// A user's own input, which is tried first.
#[derive(Clone, Debug)]
pub(crate) struct GivenInput {
    pub function: String,
    pub state: State,
}

#[derive(Clone, Debug)]
pub(crate) enum Verdict {
    Agreed,
    Refuted(Box<Witness>),
    Inconclusive(Diagnostic),
}

/// What a verdict rests on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    /// The inputs on which both sides ran.
    pub runs: u32,
    /// The inputs on which BEFORE faulted or did not end, and those on which the two differ but BEFORE guarantees
    /// nothing.
    pub discarded: u32,
    pub bits_compared: u64,
    pub before: Coverage,
    pub after: Coverage,
    /// The opcodes that ran as uninterpreted functions.
    pub uninterpreted: Vec<String>,
    /// A race that BEFORE has on ordinary launches. No pass is to blame for it.
    pub race: Option<Diagnostic>,
    pub proof: Proof,
}

impl Verdict {
    /// What to tell the user, unless the two agreed.
    pub fn diagnostic(&self) -> Option<Diagnostic> {
        match self {
            Self::Agreed => None,
            Self::Refuted(witness) => Some(witness.diagnostic()),
            Self::Inconclusive(reason) => Some(reason.clone()),
        }
    }
}
