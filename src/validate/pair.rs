//! Runs both versions of a function on one input, and decides whether a difference between them counts.

use super::assumptions::Assumptions;
use super::inputs::{Generator, Input, Run};
use super::ordering::Problem;
use super::refinement::{Context, Difference, compare};
use crate::interp::{Cause, Observer, Outcome, Program, Race, Rivals};
use crate::ir::{InstFlags, InstRef};
use crate::semantics::{Carries, Latitude};
use crate::source::{Diagnostic, Kind};
use crate::target::Flags;

/// AFTER may loop over the threads where BEFORE took one step.
pub(super) const SLOWDOWN_ALLOWED: u64 = 256;
const MAX_AFTER_STEPS: u64 = 1 << 24;
/// How often BEFORE runs with other rounding errors. Each run errs to one side of AFTER's result by chance.
const PERTURBED_RUNS: u64 = 24;

/// The two sides, ready to run.
#[derive(Clone, Copy)]
pub(super) struct Pair<'p> {
    pub before: &'p Program<'p>,
    pub after: &'p Program<'p>,
    pub generator: &'p Generator,
    is_legalized: bool,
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
pub(super) enum Excuse {
    /// AFTER gives a result that BEFORE allows too, so the input counts as one on which they agree.
    Rounding,
    /// BEFORE promises nothing here: it makes poison, races or breaks an assumption.
    BadInput(Diagnostic),
    /// It may be a fault, but we cannot tell.
    Doubt(Diagnostic),
}

impl<'p> Pair<'p> {
    pub fn new(before: &'p Program<'p>, after: &'p Program<'p>, generator: &'p Generator) -> Self {
        let mut rounding_flags = InstFlags::REASSOC | InstFlags::ARCP | InstFlags::AFN;
        // HIP allows contraction everywhere, and that must not excuse a small error where nothing was contracted.
        rounding_flags.set(InstFlags::CONTRACT, before.fused_count() != after.fused_count());
        Self {
            before,
            after,
            generator,
            is_legalized: after.is_legalized(),
            rounding_flags: rounding_flags & before.flags(),
        }
    }

    pub fn run_after(&self, input: &Input, old: &Outcome, slowdown: u64, salt: u64) -> Outcome<'p> {
        let limit = ((old.steps + self.after.step_count() as u64) * slowdown).min(MAX_AFTER_STEPS.max(4 * old.steps));
        self.generator.run(self.after, input, Run { salt, ..Run::limited(limit) })
    }

    pub fn difference(&self, input: &Input, old: &Outcome<'p>, new: &Outcome<'p>) -> Option<Difference<'p>> {
        let may_read = |thread, address| self.before.may_read(&input.state, thread, address);
        self.generator.with_initial_memory(self.before, input, |initial| {
            let is_alone = input.state.thread_count() == 1;
            compare(old, new, &Context { initial, may_read: &may_read, is_legalized: self.is_legalized, is_alone })
        })
    }

    /// Runs one side again, to watch it. It ends as it did.
    pub fn watch(&self, program: &Program<'p>, input: &Input, earlier: &Outcome, observer: &mut dyn Observer<'p>) {
        self.generator.run(program, input, Run::watched(earlier.steps, observer));
    }

    /// How AFTER fails on `input`, whichever legal choices BEFORE makes. BEFORE may take `step_limit` steps.
    pub fn failure(&self, input: &Input, step_limit: u64, salt: u64) -> Result<Failure<'p>, Excuse> {
        let unbound = |message: &str| Excuse::BadInput(self.before.func().diagnostic(Kind::Unsupported, message));
        let run = |latitude| self.generator.run(self.before, input, Run { salt, latitude, ..Run::limited(step_limit) });
        let mut old = run(Latitude::Undefined);
        if !old.is_defined() {
            return Err(unbound("the course of BEFORE depends on poison, or on the sign or payload of a NaN"));
        }
        let new = self.run_after(input, &old, SLOWDOWN_ALLOWED, salt);
        if let Some(halt) = new.halt.as_ref().filter(|halt| matches!(halt.cause, Cause::Limit | Cause::Unsupported)) {
            return Err(Excuse::Doubt(halt.diagnostic()));
        }
        let mut difference = self
            .difference(input, &old, &new)
            .ok_or_else(|| unbound("the two differ only in poison, or in the sign or payload of a NaN"))?;
        for seed in (0..PERTURBED_RUNS).filter(|_| !self.rounding_flags.is_empty()) {
            let other = run(Latitude::Perturbed { flags: self.rounding_flags, seed: seed << 40 });
            old.blur(&other)
                .ok_or_else(|| unbound("the course of BEFORE depends on rounding that fast-math flags leave open"))?;
            difference = self.difference(input, &old, &new).ok_or(Excuse::Rounding)?;
        }
        Ok(Failure { old, new, difference })
    }

    pub fn check_assumptions(&self, input: &Input, failure: &Failure<'p>) -> Result<(), Excuse> {
        let mut assumptions = Assumptions::new(input.has_overlap);
        self.watch(self.before, input, &failure.old, &mut assumptions);
        assumptions.broken.map_or(Ok(()), |broken| Err(Excuse::BadInput(broken)))
    }

    pub fn race(&self, program: &Program<'p>, input: &Input, outcome: &Outcome, rivals: Rivals) -> Option<Race<'p>> {
        self.generator.surrounded(input, &Run::limited(0), |surroundings| {
            program.find_race(&input.state, surroundings, outcome, rivals)
        })
    }

    /// A difference must not rest on what we made up, nor on the order of sums or of threads.
    pub fn rule_out_artefacts(&self, input: &Input, failure: &Failure<'p>) -> Result<(), Excuse> {
        let doubt = |inst: Option<InstRef>, message: String| {
            Excuse::Doubt(match inst {
                Some(inst) => inst.diagnostic(Kind::Unsupported, message),
                None => self.after.func().diagnostic(Kind::Unsupported, message),
            })
        };
        self.check_assumptions(input, failure)?;
        if let Some(race) = self.race(self.before, input, &failure.old, Rivals::Threads) {
            return Err(Excuse::BadInput(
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
        let made_up = made_up.find(|inst| !inst.is(Flags::CALL) && inst.defs().next().is_some());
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
        if (made_up.is_some() || self.before.has_stack_objects()) && !(1..=6).all(persists) {
            let cause =
                made_up.map_or("where stack objects lie".into(), |inst| format!("the result of {}", inst.opcode()));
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
            let run =
                Run { carries: Carries::Endless, latitude: Latitude::Undefined, ..Run::limited(failure.old.steps) };
            let vague = self.generator.run(self.before, input, run);
            !vague.is_defined() || self.difference(input, &vague, &failure.new).is_none()
        }
    }
}
