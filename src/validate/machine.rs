//! Compares two versions of a machine function. If one lacks information, such as the IR signature, it takes that from
//! the other.

use super::comparison::{Effort, compare};
use super::sample::Sample;
use super::verdict::{Evidence, Options, Verdict};
use crate::interp::{Executable, Program, Subject, constants};
use crate::source::Diagnostic;

/// BEFORE and its sampled runs. Sampling happens once, however many versions are then compared with it.
pub(crate) struct Reference<'m> {
    subject: Subject<'m>,
    seed: u64,
    sampled: Result<(Program<'m>, Sample<'m>), Diagnostic>,
}

impl<'m> Reference<'m> {
    pub fn new(subject: Subject<'m>, options: &Options) -> Self {
        let sampled = Program::decode(subject).map(|program| {
            // The other version's constants are worth trying too.
            let constants = [subject.func].into_iter().chain(subject.counterpart()).flat_map(constants);
            let sample = Sample::new(&program, constants.collect(), options);
            (program, sample)
        });
        Self { subject, seed: options.seed, sampled }
    }

    pub fn judge(&self, after: Subject, effort: Effort) -> Verdict {
        self.examine(after, effort).0
    }

    pub fn examine(&self, after: Subject, effort: Effort) -> (Verdict, Evidence) {
        let after = after.informed_by(self.subject).beside(self.subject.func);
        match (&self.sampled, Program::decode(after)) {
            (Ok((before, sample)), Ok(mut after)) => {
                after.confine_lds(before.interface());
                let before: &Program = before;
                compare(sample, before, &after, effort, self.seed)
            }
            (Err(reason), _) => (Verdict::Inconclusive(reason.clone()), Evidence::default()),
            (_, Err(reason)) => (Verdict::Inconclusive(reason), Evidence::default()),
        }
    }
}

/// Compares one pair. To compare many versions with the same BEFORE, keep a [`Reference`].
pub(crate) fn validate<'m>(
    before: impl Into<Subject<'m>>,
    after: impl Into<Subject<'m>>,
    options: &Options,
) -> Verdict {
    examine(before.into(), after.into(), options).0
}

pub(super) fn examine<'m>(before: Subject<'m>, after: Subject<'m>, options: &Options) -> (Verdict, Evidence) {
    let before = before.informed_by(after).beside(after.func);
    let against = |reading| Reference::new(reading, options).examine(after, Effort::Full);
    let is_refuted = |(verdict, _): &(Verdict, Evidence)| matches!(verdict, Verdict::Refuted(_));
    let first = against(before);
    if !is_refuted(&first) {
        return first;
    }
    // We may not know whether BEFORE comes before or after the copy fixer, and its copies mean different things in the
    // two cases. A refutation must hold in both. We report the first, because that is how `run` reads BEFORE.
    before.other_reading().map(against).filter(|second| !is_refuted(second)).unwrap_or(first)
}
