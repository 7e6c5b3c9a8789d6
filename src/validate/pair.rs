//! Runs both versions of a function on one input, and decides whether a difference between them counts.

use fixedbitset::FixedBitSet;

use super::inputs::{Generator, Input, Run};
use super::lowering;
use super::ordering::Problem;
use super::refinement::{Context, Difference, compare, observed_bits};
use crate::interp::{Cause, Executable, Outcome, Race, RaceScope, Site, SiteKind, Stray, Watcher, Widening, find_race};
use crate::ir::InstFlags;
use crate::semantics::{Carries, Nondeterminism};
use crate::source::{Diagnostic, Kind};

/// How many times as many steps as BEFORE a run of AFTER may take. A waterfall loop, for one, repeats an instruction
/// for each thread.
pub(super) const SLOWDOWN_ALLOWED: u64 = 256;
const MAX_AFTER_STEPS: u64 = 1 << 24;
/// How many times BEFORE is rerun with random rounding errors. It takes many runs to be fairly sure that some err on
/// each side of AFTER's result.
const PERTURBED_RUNS: u64 = 24;

/// The two sides, ready to run.
#[derive(Clone, Copy)]
pub(super) struct Pair<'p> {
    pub before: &'p dyn Executable<'p>,
    pub after: &'p dyn Executable<'p>,
    pub generator: &'p Generator,
    /// The fast-math flags of BEFORE that allow AFTER to round differently.
    rounding_flags: InstFlags,
}

/// How the two sides fare on an input with forcings.
pub(super) struct ForcedRun {
    pub counts: bool,
    /// The blocks that each side reached, if one is IR and both ended properly.
    pub paths: Option<[FixedBitSet; 2]>,
}

impl ForcedRun {
    pub const COUNTS: Self = Self { counts: true, paths: None };
}

/// Both runs of an input that fails.
pub(super) struct Failure<'p> {
    /// BEFORE's run, in which every bit that LLVM is free to choose, such as poison or a NaN's payload, is undefined.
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

/// Why a difference does not refute AFTER.
pub(super) enum Dismissal {
    /// BEFORE's fast-math flags allow AFTER's result, so the two agree on this input.
    Rounding,
    /// BEFORE guarantees nothing on this input: it produces poison, has a race or breaks an assumption.
    BadInput(Diagnostic),
    /// It may be a miscompile, but we cannot tell.
    Doubt(Diagnostic),
}

impl<'p> Pair<'p> {
    pub fn new(before: &'p dyn Executable<'p>, after: &'p dyn Executable<'p>, generator: &'p Generator) -> Self {
        let mut rounding_flags = InstFlags::REASSOC | InstFlags::ARCP | InstFlags::AFN;
        // HIP sets `contract` everywhere. We honour it only if the number of FMAs has changed, since it would otherwise
        // hide any small error.
        let (old, new) = (before.summary(), after.summary());
        rounding_flags
            .set(InstFlags::CONTRACT, old.fused_multiply_adds != new.fused_multiply_adds || old.is_ir != new.is_ir);
        Self { before, after, generator, rounding_flags: rounding_flags & before.summary().flags }
    }

    pub fn has_ir(&self) -> bool {
        self.before.summary().is_ir || self.after.summary().is_ir
    }

    /// Whether agreement means nothing unless some defined bit was compared. Machine code may lack the registers that are
    /// meant to be observed. IR says all that it does.
    pub fn expects_results(&self) -> bool {
        let (before, after) = (self.before.summary(), self.after.summary());
        before.may_have_effect || !before.is_ir && after.may_have_effect
    }

    /// How many perturbed runs it takes to see what BEFORE leaves to the compiler. In IR they also move its objects.
    fn perturbed_runs(&self) -> u64 {
        let summary = self.before.summary();
        match self.rounding_flags.is_empty() {
            false => PERTURBED_RUNS,
            true if summary.is_ir && summary.has_stack_objects => PERTURBED_RUNS / 2,
            true => 0,
        }
    }

    pub fn run_after(&self, input: &Input, old: &Outcome, slowdown: u64, salt: u64) -> Outcome<'p> {
        let limit = ((old.steps + self.after.summary().steps) * slowdown).min(MAX_AFTER_STEPS.max(4 * old.steps));
        let run = Run { salt, unknown_calls: &old.unknown_calls, ..Run::limited(limit) };
        let new = self.generator.run(self.after, input, run);
        if self.after.summary().is_ir { new } else { Outcome { unknown_calls: old.unknown_calls.clone(), ..new } }
    }

    /// Whether a run with forced comparisons can count. Selection and the IR passes merge, split and delete comparisons,
    /// so a forcing may reach only one of the two sides. Their difference then shows nothing, and neither side is covered.
    pub fn try_forced(&self, input: &Input, step_limit: u64) -> ForcedRun {
        if !self.has_ir() {
            return ForcedRun::COUNTS;
        }
        let old = self.generator.run(self.before, input, Run::limited(step_limit));
        let new = self.run_after(input, &old, 16, 0);
        let is_rounding = || matches!(self.failure(input, step_limit, 0), Err(Dismissal::Rounding));
        ForcedRun {
            counts: old.is_defined() && (self.difference(input, &old, &new).is_none() || is_rounding()),
            paths: (old.is_defined() && new.is_defined()).then_some([old.reached, new.reached]),
        }
    }

    pub fn difference(&self, input: &Input, old: &Outcome<'p>, new: &Outcome<'p>) -> Option<Difference<'p>> {
        let may_read = |thread, address| self.before.may_read(&input.state, thread, address);
        self.generator.with_initial_memory(self.before, input, |initial| {
            let (is_legalized, is_alone) = (self.after.summary().is_legalized, input.state.thread_count() == 1);
            let lowered_for = self.has_ir().then_some(self.before.interface().wave);
            compare(old, new, &Context { initial, may_read: &may_read, is_legalized, lowered_for, is_alone })
        })
    }

    /// Repeats the `earlier` run of one side with a watcher attached.
    pub fn watch(&self, program: &dyn Executable<'p>, input: &Input, earlier: &Outcome, watcher: &mut dyn Watcher<'p>) {
        self.generator.run(program, input, Run { watcher: Some(watcher), ..Run::repeating(earlier) });
    }

    /// Checks that AFTER's result on `input` is none of those that BEFORE allows, given poison, NaN payloads and
    /// fast-math flags. BEFORE may take `step_limit` steps.
    pub fn failure(&self, input: &Input, step_limit: u64, salt: u64) -> Result<Failure<'p>, Dismissal> {
        let bad_input =
            |message: &str| Dismissal::BadInput(self.before.listing().diagnostic(Kind::Unsupported, message.into()));
        let run = |nondeterminism| {
            self.generator.run(self.before, input, Run { salt, nondeterminism, ..Run::limited(step_limit) })
        };
        let mut old = run(Nondeterminism::Undefined);
        let is_ir = self.before.summary().is_ir;
        if let Some(halt) = old.halt.as_ref().filter(|_| is_ir && !old.is_defined()) {
            return Err(Dismissal::BadInput(
                halt.diagnostic().with_kind(Kind::Unsupported).in_context("the two differ, but in BEFORE"),
            ));
        }
        if !old.is_defined() {
            return Err(bad_input("the course of BEFORE depends on poison, or on the sign or payload of a NaN"));
        }
        let new = self.run_after(input, &old, SLOWDOWN_ALLOWED, salt);
        if let Some(halt) = new.halt.as_ref().filter(|halt| matches!(halt.cause, Cause::Limit | Cause::Unsupported)) {
            return Err(Dismissal::Doubt(halt.diagnostic()));
        }
        let mut difference =
            self.difference(input, &old, &new).ok_or_else(|| match is_ir && observed_bits(&old) > 0 {
                // IR leaves so much open that few inputs would count otherwise.
                true => Dismissal::Rounding,
                false => bad_input("the two differ only in poison, or in the sign or payload of a NaN"),
            })?;
        let freedom = match is_ir && self.before.summary().has_stack_objects {
            true => "where its variables lie, or on rounding that it leaves open",
            false => "rounding that fast-math flags leave open",
        };
        let widening = match self.before.summary().perturbs_doubles {
            // An address that the compiler chooses need not lie between those that we try.
            _ if self.rounding_flags.is_empty() => Widening::All,
            true => Widening::BetweenDoubles,
            false => Widening::Between,
        };
        for number in 0..self.perturbed_runs() {
            let other = run(Nondeterminism::perturbed(self.rounding_flags, number));
            // An instruction matches a call only if it has that call's very operands.
            let could_match = new.matching.first_stray.is_none() || other.unknown_calls == old.unknown_calls;
            old.widen(&other, widening)
                .filter(|()| could_match)
                .ok_or_else(|| bad_input(&format!("the course of BEFORE depends on {freedom}")))?;
            difference = self.difference(input, &old, &new).ok_or(Dismissal::Rounding)?;
        }
        Ok(Failure { old, new, difference })
    }

    /// Dismisses an input on which BEFORE, which takes so many `steps`, breaks an assumption that the compiler may rely
    /// on, such as an alignment.
    pub fn check_assumptions(&self, input: &Input, steps: u64) -> Result<(), Dismissal> {
        let broken = self.generator.with_settings(input, &Run::limited(steps), |settings| {
            self.before.broken_promise(&input.state, settings, input.has_overlap)
        });
        broken.map_or(Ok(()), |broken| Err(Dismissal::BadInput(broken)))
    }

    /// Whether BEFORE is free of undefined behaviour on `input`, races aside, and keeps its assumptions.
    pub fn is_valid(&self, input: &Input, steps: u64) -> bool {
        let run = Run { nondeterminism: Nondeterminism::Undefined, ..Run::limited(steps) };
        self.generator.run(self.before, input, run).is_defined() && self.check_assumptions(input, steps).is_ok()
    }

    pub fn race(
        &self,
        program: &dyn Executable<'p>,
        input: &Input,
        outcome: &Outcome,
        scope: RaceScope,
    ) -> Option<Race<'p>> {
        self.generator.with_settings(input, &Run::repeating(outcome), |settings| {
            find_race(program, &input.state, settings, outcome, scope)
        })
    }

    /// Dismisses a difference that could be caused by the way we run the code: by the order of racing threads, by
    /// values that the interpreter invents, or by imprecise tracking of undefined bits through sums.
    pub fn rule_out_artefacts(&self, input: &Input, failure: &Failure<'p>) -> Result<(), Dismissal> {
        let doubt = |site: Option<Site>, message: String| {
            Dismissal::Doubt(match site {
                Some(site) => site.diagnostic(Kind::Unsupported, message),
                None => self.after.listing().diagnostic(Kind::Unsupported, message),
            })
        };
        self.check_assumptions(input, failure.old.steps)?;
        let scope = if self.before.summary().is_ir { RaceScope::Paths } else { RaceScope::Threads };
        if let Some(race) = self.race(self.before, input, &failure.old, scope) {
            return Err(Dismissal::BadInput(
                race.diagnostic(Kind::Unsupported).in_context("the two differ, but in BEFORE"),
            ));
        }
        if self.rests_on_helpers(input, failure) {
            let message = "the two differ only in what helper threads do, which LLVM may run or not";
            return Err(Dismissal::BadInput(self.after.listing().diagnostic(Kind::Unsupported, message.into())));
        }
        if let Some((site, message)) = self.doubt_about_ir(input, failure) {
            return Err(doubt(site, message));
        }
        if let Difference::Event(mismatch) = failure.difference
            && mismatch.problem == Problem::Unclear
        {
            return Err(doubt(
                mismatch.in_after.or(mismatch.in_before),
                format!("in thread {} {}", mismatch.thread, mismatch.describe()),
            ));
        }
        // An unknown callee may return anything, so any result that we invent for it is possible. An uninterpreted
        // instruction has a real meaning, which the compiler may have used, so our invented result may be impossible.
        let mut uninterpreted = failure.new.uninterpreted.iter().chain(&failure.old.uninterpreted).copied();
        let uninterpreted = uninterpreted.find(|site| site.kind() == SiteKind::Other { has_result: true });
        // Another salt changes the invented results and the addresses of stack objects. A real difference survives
        // that.
        let persists = |salt| {
            self.failure(input, 2 * failure.old.steps, salt).is_ok_and(|again| {
                match (again.difference.values(), failure.difference.values()) {
                    (Some((expected, actual)), Some(values))
                        if uninterpreted.is_some() || failure.old.uninterpreted.is_empty() =>
                    {
                        expected == values.0 && (actual == values.1 || uninterpreted.is_none())
                    }
                    _ => again.difference.is_like(failure.difference),
                }
            })
        };
        let has_frame_indices = self.before.summary().has_stack_objects && !self.before.summary().is_ir;
        if (uninterpreted.is_some() || has_frame_indices) && !(1..=6).all(persists) {
            let cause = uninterpreted
                .map_or("where stack objects lie".into(), |site| format!("the result of {}", site.opcode()));
            return Err(doubt(uninterpreted, format!("the two differ, but that rests on {cause}, which is not known")));
        }
        if self.rests_on_carries(input, failure) {
            let message = "the two differ only in how far undefined bits carry in a sum, which depends on its order";
            return Err(doubt(None, message.into()));
        }
        Ok(())
    }

    /// Whether two shaders agree once they make the same choice about helper threads. The `old` run has them off wherever
    /// LLVM may, and the `new` one has them on. IR has none at all.
    fn rests_on_helpers(&self, input: &Input, Failure { old, new, .. }: &Failure<'p>) -> bool {
        if self.after.summary().is_ir || !self.after.interface().is_graphics {
            return false;
        }
        let steps = 2 * new.steps.max(old.steps) + self.after.summary().steps;
        let run = Run { nondeterminism: Nondeterminism::Undefined, ..Run::limited(steps) };
        if self.before.summary().is_ir {
            let without = self.generator.run(self.after, input, Run { unknown_calls: &old.unknown_calls, ..run });
            return without.is_defined() && self.difference(input, old, &without).is_none();
        }
        let with = self.generator.run(self.before, input, Run { keeps_helpers: true, ..run });
        with.is_defined() && self.difference(input, &with, new).is_none()
    }

    /// The reasons to doubt a difference that arise only where one side is LLVM IR.
    fn doubt_about_ir(
        &self,
        input: &Input,
        Failure { old, new, difference }: &Failure<'p>,
    ) -> Option<(Option<Site<'p>>, String)> {
        if !self.has_ir() {
            return None;
        }
        if let Some(Stray { site, field }) = new.matching.first_stray {
            let why = match field {
                Some(field) => format!("has the operands of a call in the IR, but not its {}", field.name()),
                None => "matches no call in the IR".to_owned(),
            };
            return Some((Some(site), format!("the two differ, and {} {why}", site.opcode())));
        }
        // An unknown intrinsic and the instructions that it becomes are different functions to us, unless we could match
        // them. So is an operation and the call of a library function that stands for it.
        let is_matched = new.matching.is_complete(&old.unknown_calls)
            && matches!(difference, Difference::Memory { .. } | Difference::Register { .. });
        let mut unknown = old.uninterpreted.iter().chain(&new.uninterpreted).copied().filter(|_| !is_matched);
        if let Some(site) = unknown.find(|site| site.kind() != SiteKind::Call || old.uninterpreted.is_empty()) {
            return Some((Some(site), format!("the two differ, but the meaning of {} is not known", site.opcode())));
        }
        let is_shared = || old.memory.pages().any(|(_, page)| page.is_contended());
        if (old.was_preempted || new.was_preempted) && is_shared() && lowering::is_reshaped(&old.events, &new.events) {
            return Some((None, "the two differ, but the atomic accesses of their waves came in another order".into()));
        }
        let reverse = Pair::new(self.after, self.before, self.generator);
        let allows_more = !self.before.summary().is_ir && reverse.failure(input, new.steps, 0).is_err();
        allows_more
            .then(|| (None, "the IR of AFTER allows what BEFORE does, but also leaves other results open".into()))
    }

    /// Whether the bits that are undefined in AFTER are defined in BEFORE only because a carry from undefined bits
    /// could not reach them. That depends on the order of the additions, so after reassociation the bits may be just as
    /// certain without our being able to tell.
    fn rests_on_carries(&self, input: &Input, failure: &Failure<'p>) -> bool {
        failure.is_undefined() && !failure.difference.has_wrong_bit() && {
            let run = Run {
                carries: Carries::Endless,
                nondeterminism: Nondeterminism::Undefined,
                ..Run::limited(failure.old.steps)
            };
            let imprecise = self.generator.run(self.before, input, run);
            !imprecise.is_defined() || self.difference(input, &imprecise, &failure.new).is_none()
        }
    }
}
