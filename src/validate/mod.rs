//! Does AFTER do what BEFORE did? Both run on the same made-up inputs, and what they leave is compared.
//!
//! The relation is refinement: AFTER may define what BEFORE left undefined, never the reverse, and
//! an input on which BEFORE faults proves nothing. Agreement is sampled, not proved. A refutation
//! is certain, and comes with an input that shows it. See docs/validation.md.

mod assumptions;
mod budget;
mod coverage;
mod exercise;
mod inputs;
mod module;
mod ordering;
mod origin;
mod pair;
mod recipes;
mod reference;
mod refinement;
mod sample;
mod shrink;
mod steering;
mod taint;
#[cfg(test)]
mod tests;
mod witness;

pub(crate) use coverage::Coverage;
pub(crate) use module::{FunctionVerdict, validate_modules};
pub(crate) use reference::{Effort, Reference};
pub(crate) use witness::Witness;

use crate::interp::State;
pub(crate) use crate::interp::Subject;
use crate::source::Diagnostic;

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub seed: u64,
    /// How many random inputs to compare on. By default the function's size and running time decide.
    pub runs: Option<u32>,
    pub given: Option<GivenInput>,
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
    /// The inputs on which BEFORE faulted or did not end, or promised nothing where the two differ.
    pub discarded: u32,
    pub bits_compared: u64,
    pub before: Coverage,
    pub after: Coverage,
    /// The opcodes whose results were made up.
    pub uninterpreted: Vec<&'static str>,
    /// A race that BEFORE has on ordinary launches. No pass is to blame for it.
    pub race: Option<Diagnostic>,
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

/// To judge many versions against one, keep a [`Reference`].
pub(crate) fn validate<'m>(
    before: impl Into<Subject<'m>>,
    after: impl Into<Subject<'m>>,
    options: &Options,
) -> Verdict {
    examine(before.into(), after.into(), options).0
}

fn examine<'m>(before: Subject<'m>, after: Subject<'m>, options: &Options) -> (Verdict, Evidence) {
    let before = before.informed_by(after).beside(after.func);
    let against = |reading| Reference::new(reading, options).examine(after, Effort::Full);
    let is_refuted = |(verdict, _): &(Verdict, Evidence)| matches!(verdict, Verdict::Refuted(_));
    let first = against(before);
    if !is_refuted(&first) {
        return first;
    }
    // A refutation must hold on whichever side of the fixer BEFORE is. The first is the one that `run` replays.
    before.other_reading().map(against).filter(|second| !is_refuted(second)).unwrap_or(first)
}
