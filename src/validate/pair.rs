//! Runs both versions of a function on one input, and decides whether a difference between them counts.

use super::inputs::{Generator, Input, Run};
use super::ordering::Problem;
use super::refinement::{Context, Difference, compare};
use crate::interp::{Cause, Executable, Outcome, Race, RaceScope, Site, SiteKind, Watcher, find_race};
use crate::ir::InstFlags;
use crate::semantics::{Carries, Nondeterminism};
use crate::source::{Diagnostic, Kind};

/// AFTER may loop over the threads where BEFORE took one step.
pub(super) const SLOWDOWN_ALLOWED: u64 = 256;
const MAX_AFTER_STEPS: u64 = 1 << 24;
/// How often BEFORE runs with other rounding errors. Each run errs to one side of AFTER's result by chance.
const PERTURBED_RUNS: u64 = 24;

/// The two sides, ready to run.
#[derive(Clone, Copy)]
pub(super) struct Pair<'p> {
    pub before: &'p dyn Executable<'p>,
    pub after: &'p dyn Executable<'p>,
    pub generator: &'p Generator,
    /// The fast-math flags of BEFORE that AFTER may have used to round at other steps.
    rounding_flags: InstFlags,
}

/// Both runs of an input that fails.
pub(super) struct Failure<'p> {
    /// With all that LLVM may choose undefined.
    pub old: Outcome<'p>,
    pub new: Outcome<'p>,
    pub difference: Difference<'p>,
}

impl Failure<'_> {
    /// Whether AFTER leaves, or faults on, bits that are undefined.
    pub fn is_undefined(&self) -> bool {
        self.difference.loses_definition() || self.new.halt.as_ref().is_some_and(|halt| halt.is_undefined)
    }
}

/// Why a difference is no refutation.
pub(super) enum Dismissal {
    /// AFTER gives a result that BEFORE allows too, so the input counts as one on which they agree.
    Rounding,
    /// BEFORE promises nothing here: it makes poison, races or breaks an assumption.
    BadInput(Diagnostic),
    /// It may be a fault, but we cannot tell.
    Doubt(Diagnostic),
}

impl<'p> Pair<'p> {
    pub fn new(before: &'p dyn Executable<'p>, after: &'p dyn Executable<'p>, generator: &'p Generator) -> Self {
        let mut rounding_flags = InstFlags::REASSOC | InstFlags::ARCP | InstFlags::AFN;
        // HIP allows contraction everywhere, and that must not excuse a small error where nothing was contracted.
        rounding_flags
            .set(InstFlags::CONTRACT, before.summary().fused_multiply_adds != after.summary().fused_multiply_adds);
        Self { before, after, generator, rounding_flags: rounding_flags & before.summary().flags }
    }

    pub fn run_after(&self, input: &Input, old: &Outcome, slowdown: u64, salt: u64) -> Outcome<'p> {
        let limit = ((old.steps + self.after.summary().steps) * slowdown).min(MAX_AFTER_STEPS.max(4 * old.steps));
        self.generator.run(self.after, input, Run { salt, ..Run::limited(limit) })
    }

    pub fn difference(&self, input: &Input, old: &Outcome<'p>, new: &Outcome<'p>) -> Option<Difference<'p>> {
        let may_read = |thread, address| self.before.may_read(&input.state, thread, address);
        self.generator.with_initial_memory(self.before, input, |initial| {
            let (is_legalized, is_alone) = (self.after.summary().is_legalized, input.state.thread_count() == 1);
            compare(old, new, &Context { initial, may_read: &may_read, is_legalized, is_alone })
        })
    }

    /// Runs one side again, to watch it. It ends as it did.
    pub fn watch(&self, program: &dyn Executable<'p>, input: &Input, earlier: &Outcome, watcher: &mut dyn Watcher<'p>) {
        self.generator.run(program, input, Run::watched(earlier.steps, watcher));
    }

    /// How AFTER fails on `input`, whichever legal choices BEFORE makes. BEFORE may take `step_limit` steps.
    pub fn failure(&self, input: &Input, step_limit: u64, salt: u64) -> Result<Failure<'p>, Dismissal> {
        let unbound =
            |message: &str| Dismissal::BadInput(self.before.listing().diagnostic(Kind::Unsupported, message.into()));
        let run = |nondeterminism| {
            self.generator.run(self.before, input, Run { salt, nondeterminism, ..Run::limited(step_limit) })
        };
        let mut old = run(Nondeterminism::Undefined);
        if !old.is_defined() {
            return Err(unbound("the course of BEFORE depends on poison, or on the sign or payload of a NaN"));
        }
        let new = self.run_after(input, &old, SLOWDOWN_ALLOWED, salt);
        if let Some(halt) = new.halt.as_ref().filter(|halt| matches!(halt.cause, Cause::Limit | Cause::Unsupported)) {
            return Err(Dismissal::Doubt(halt.diagnostic()));
        }
        let mut difference = self
            .difference(input, &old, &new)
            .ok_or_else(|| unbound("the two differ only in poison, or in the sign or payload of a NaN"))?;
        for seed in (0..PERTURBED_RUNS).filter(|_| !self.rounding_flags.is_empty()) {
            let other = run(Nondeterminism::Perturbed { flags: self.rounding_flags, seed: seed << 40 });
            old.widen(&other)
                .ok_or_else(|| unbound("the course of BEFORE depends on rounding that fast-math flags leave open"))?;
            difference = self.difference(input, &old, &new).ok_or(Dismissal::Rounding)?;
        }
        Ok(Failure { old, new, difference })
    }

    pub fn check_assumptions(&self, input: &Input, failure: &Failure<'p>) -> Result<(), Dismissal> {
        let broken = self.generator.with_settings(input, &Run::limited(failure.old.steps), |settings| {
            self.before.broken_promise(&input.state, settings, input.has_overlap)
        });
        broken.map_or(Ok(()), |broken| Err(Dismissal::BadInput(broken)))
    }

    pub fn race(
        &self,
        program: &dyn Executable<'p>,
        input: &Input,
        outcome: &Outcome,
        scope: RaceScope,
    ) -> Option<Race<'p>> {
        self.generator.with_settings(input, &Run::limited(0), |settings| {
            find_race(program, &input.state, settings, outcome, scope)
        })
    }

    /// A difference must not rest on what we made up, nor on the order of sums or of threads.
    pub fn rule_out_artefacts(&self, input: &Input, failure: &Failure<'p>) -> Result<(), Dismissal> {
        let doubt = |site: Option<Site>, message: String| {
            Dismissal::Doubt(match site {
                Some(site) => site.diagnostic(Kind::Unsupported, message),
                None => self.after.listing().diagnostic(Kind::Unsupported, message),
            })
        };
        self.check_assumptions(input, failure)?;
        if let Some(race) = self.race(self.before, input, &failure.old, RaceScope::Threads) {
            return Err(Dismissal::BadInput(
                race.diagnostic(Kind::Unsupported).in_context("the two differ, but in BEFORE"),
            ));
        }
        if let Difference::Event(mismatch) = failure.difference
            && mismatch.problem == Problem::Unclear
        {
            return Err(doubt(
                mismatch.in_after.or(mismatch.in_before),
                format!("in thread {} {}", mismatch.thread, mismatch.describe()),
            ));
        }
        // A callee may return anything, but an instruction has a meaning that a compiler may know better than we do.
        let mut made_up = failure.new.uninterpreted.iter().chain(&failure.old.uninterpreted).copied();
        let made_up = made_up.find(|site| site.kind() == SiteKind::Other { has_result: true });
        let persists = |salt| {
            self.failure(input, 2 * failure.old.steps, salt).is_ok_and(|again| {
                match (again.difference.values(), failure.difference.values()) {
                    (Some((expected, actual)), Some(values))
                        if made_up.is_some() || failure.old.uninterpreted.is_empty() =>
                    {
                        expected == values.0 && (actual == values.1 || made_up.is_none())
                    }
                    _ => again.difference.is_like(failure.difference),
                }
            })
        };
        if (made_up.is_some() || self.before.summary().has_stack_objects) && !(1..=6).all(persists) {
            let cause =
                made_up.map_or("where stack objects lie".into(), |site| format!("the result of {}", site.opcode()));
            return Err(doubt(made_up, format!("the two differ, but that rests on {cause}, which is not known")));
        }
        if self.rests_on_carries(input, failure) {
            let message = "the two differ only in how far undefined bits carry in a sum, which depends on its order";
            return Err(doubt(None, message.into()));
        }
        Ok(())
    }

    /// Whether the bits that AFTER lacks are defined in BEFORE only because a carry stopped short of them. They may
    /// then be just as certain in AFTER, and we cannot tell.
    fn rests_on_carries(&self, input: &Input, failure: &Failure<'p>) -> bool {
        failure.is_undefined() && !failure.difference.has_wrong_bit() && {
            let run = Run {
                carries: Carries::Endless,
                nondeterminism: Nondeterminism::Undefined,
                ..Run::limited(failure.old.steps)
            };
            let vague = self.generator.run(self.before, input, run);
            !vague.is_defined() || self.difference(input, &vague, &failure.new).is_none()
        }
    }
}
