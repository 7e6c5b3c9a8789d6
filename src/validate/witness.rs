//! Turns an input on which the two sides differ into a refutation, or finds that it is none.

use super::inputs::{Generator, Input, Run};
use super::origin::{History, Symptom};
use super::races::Races;
use super::refinement::{Difference, compare, compare_memory, is_stray, returned_lane};
use super::shrink;
use crate::interp::{
    Address, Carries, Cause, Executed, NumberType, Observer, Outcome, PAGE_BYTES, Program, State, Touch, Word,
};
use crate::ir::{Inst, InstRef};
use crate::source::{Diagnostic, Kind};
use crate::syntax::print_inst;

/// AFTER may loop over the threads where BEFORE took one step.
const SLOWDOWN_ALLOWED: u64 = 256;
const MAX_AFTER_STEPS: u64 = 1 << 24;
/// How many steps shrinking may take in all.
const SHRINKING_STEPS: u64 = 1 << 18;

/// An input on which AFTER does not do what BEFORE did.
#[derive(Clone, Debug)]
pub(crate) struct Witness {
    pub state: State,
    pub thread: Option<u32>,
    /// The register or the bytes that differ, and the two values. `None` if AFTER faults.
    pub mismatch: Option<Mismatch>,
    /// The instruction of AFTER where the wrong or undefined bits began, unless that is in a callee.
    pub origin: Option<Inst>,
    /// The line and text of that instruction, wherever it is.
    pub origin_text: Option<(usize, String)>,
    /// `run` can replay it: neither side meets an instruction whose result was made up.
    pub replays: bool,
    diagnostic: Diagnostic,
}

#[derive(Clone, Debug)]
pub(crate) struct Mismatch {
    pub place: String,
    pub expected: String,
    pub actual: String,
}

impl Witness {
    /// Points into AFTER.
    pub fn diagnostic(&self) -> Diagnostic {
        self.diagnostic.clone()
    }
}

/// The two sides, ready to run.
#[derive(Clone, Copy)]
pub(super) struct Pair<'p> {
    pub before: &'p Program<'p>,
    pub after: &'p Program<'p>,
    pub generator: &'p Generator,
    /// For each wave of BEFORE.
    pub step_limit: u64,
}

/// Both runs of an input that fails.
struct Failure<'p> {
    old: Outcome<'p>,
    new: Outcome<'p>,
    difference: Difference<'p>,
}

impl Failure<'_> {
    /// Whether AFTER leaves, or faults on, bits that are undefined.
    fn is_undefined(&self) -> bool {
        self.difference.loses_definition() || self.new.halt.as_ref().is_some_and(|halt| halt.is_undefined)
    }
}

impl<'p> Pair<'p> {
    pub fn run_before(&self, input: &Input, salt: u64) -> Outcome<'p> {
        self.generator.run(
            self.before,
            input,
            Run { salt, ..Run::limited(self.step_limit * input.waves(self.before.func().target.wave)) },
        )
    }

    pub fn run_after(&self, input: &Input, old: &Outcome, salt: u64) -> Outcome<'p> {
        let limit =
            ((old.steps + self.after.step_count() as u64) * SLOWDOWN_ALLOWED).min(MAX_AFTER_STEPS.max(4 * old.steps));
        self.generator.run(self.after, input, Run { salt, ..Run::limited(limit) })
    }

    pub fn difference(&self, input: &Input, old: &Outcome, new: &Outcome<'p>) -> Option<Difference<'p>> {
        let may_read = |thread, address| self.before.may_read(&input.state, thread, address);
        self.generator.with_initial_memory(self.before, input, |initial| compare(old, new, initial, may_read))
    }

    fn failure(&self, input: &Input, salt: u64) -> Option<Failure<'p>> {
        let old = Some(self.run_before(input, salt)).filter(|old| old.halt.is_none())?;
        let new = Some(self.run_after(input, &old, salt))
            .filter(|new| new.halt.as_ref().is_none_or(|halt| halt.cause == Cause::Fault))?;
        Some(Failure { difference: self.difference(input, &old, &new)?, old, new })
    }

    /// Runs one side again, to watch it. It ends as it did.
    fn watch(&self, program: &Program<'p>, input: &Input, earlier: &Outcome, observer: &mut dyn Observer<'p>) {
        self.generator.run(program, input, Run::watched(earlier.steps, observer));
    }

    /// The refutation that `input` leads to, or the reason why the difference on it proves nothing.
    pub fn witness(&self, input: &Input) -> Result<Witness, Diagnostic> {
        let lost = || self.after.func().diagnostic(Kind::Unsupported, "a difference did not recur on the same input");
        let first = self.failure(input, 0).ok_or_else(lost)?;
        let shows_in_memory = |input: &Input, failure: &Failure| {
            self.generator.with_initial_memory(self.before, input, |initial| {
                compare_memory(&failure.old, &failure.new, initial).is_some()
            })
        };
        let must_show = shows_in_memory(input, &first);
        let still_fails = |input: &Input| {
            let is_alike = |failure: Failure| {
                failure.difference.is_like(first.difference) && (!must_show || shows_in_memory(input, &failure))
            };
            self.failure(input, 0).is_some_and(is_alike)
        };
        let culprit = self.thread(input, &first).unwrap_or(0);
        let input = shrink::fewer_threads(self.before, input.clone(), culprit, still_fails);
        let failure = self.failure(&input, 0).ok_or_else(lost)?;
        self.rule_out_artefacts(&input, &failure)?;
        // Zeros would make wrong values look like right ones, so this comes before they are put in.
        let origin = self.origin(&input, &failure);

        let attempts = (SHRINKING_STEPS / (failure.old.steps + failure.new.steps + 1)).min(128);
        let plain =
            shrink::plainer_values(self.generator, self.listed(&input, &failure), attempts as usize, still_fails);
        let holds_up = |again: &Failure| self.rule_out_artefacts(&plain, again).is_ok();
        Ok(match self.failure(&plain, 0).filter(holds_up) {
            Some(again) => self.describe(&plain, &again, origin),
            None => self.describe(&input, &failure, origin),
        })
    }

    /// Lists the memory that the runs touched, but not what AFTER had no right to: `run` must fault there.
    fn listed(&self, input: &Input, Failure { old, new, difference }: &Failure) -> Input {
        let stray = match *difference {
            Difference::StrayLoad { address, .. } if is_stray(old, new, address) => Some(address.page()),
            _ => None,
        };
        let pages = old.memory.pages().chain(new.memory.pages());
        self.generator.listing(self.before, input, pages.filter(|&(start, _)| Some(start) != stray))
    }

    /// A difference must not rest on what we made up, nor on the order of sums or of threads.
    fn rule_out_artefacts(&self, input: &Input, failure: &Failure<'p>) -> Result<(), Diagnostic> {
        let doubt = |inst: Option<InstRef>, message: String| match inst {
            Some(inst) => inst.diagnostic(Kind::Unsupported, message),
            None => self.after.func().diagnostic(Kind::Unsupported, message),
        };
        if let Difference::Event { thread, inst } = failure.difference {
            let message =
                format!("in thread {thread} the two differ in a call or an effect whose meaning is not known");
            return Err(doubt(inst, message));
        }
        let made_up = failure.new.uninterpreted.iter().chain(&failure.old.uninterpreted).next().copied();
        let persists = |salt| {
            self.failure(input, salt).is_some_and(|again| {
                match (again.difference.values(), failure.difference.values()) {
                    (Some((expected, actual)), Some(values)) => {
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
        let mut races = Races::default();
        self.watch(self.before, input, &failure.old, &mut races);
        races.first.map_or(Ok(()), |(inst, Touch { thread, address, .. })| {
            Err(doubt(
                Some(inst),
                format!("the two differ, but in BEFORE thread {thread} races with another for {address}"),
            ))
        })
    }

    /// Whether the bits that AFTER lacks are defined in BEFORE only because a carry stopped short of them. They may
    /// then be just as certain in AFTER, and we cannot tell.
    fn rests_on_carries(&self, input: &Input, failure: &Failure<'p>) -> bool {
        failure.is_undefined() && !failure.difference.has_wrong_bit() && {
            let run = Run { carries: Carries::Endless, ..Run::limited(failure.old.steps) };
            let vague = self.generator.run(self.before, input, run);
            vague.halt.is_some() || self.difference(input, &vague, &failure.new).is_none()
        }
    }

    /// The last store to `address`, in AFTER if it makes one.
    fn last_store(&self, input: &Input, failure: &Failure, address: Address) -> Option<(Touch, Option<InstRef<'p>>)> {
        let find = |program, outcome| {
            let mut finder = LastStore { address, found: None };
            self.watch(program, input, outcome, &mut finder);
            finder.found
        };
        let in_after = find(self.after, &failure.new).map(|(touch, inst)| (touch, Some(inst)));
        in_after.or_else(|| find(self.before, &failure.old).map(|(touch, _)| (touch, None)))
    }

    fn thread(&self, input: &Input, failure: &Failure) -> Option<u32> {
        match failure.difference {
            Difference::Fault => failure.new.halt.as_ref()?.thread,
            Difference::Memory { address, .. } => Some(self.last_store(input, failure, address)?.0.thread),
            Difference::Register { thread, .. }
            | Difference::StrayLoad { thread, .. }
            | Difference::Event { thread, .. } => Some(thread),
        }
    }

    fn origin(&self, input: &Input, failure: &Failure<'p>) -> Option<InstRef<'p>> {
        let symptom = match failure.difference {
            Difference::Fault => Symptom::Fault,
            Difference::Memory { address, .. } => Symptom::Byte(address),
            Difference::Register { index, lane, .. } => {
                Symptom::Returned(failure.old.returned[index].first_lane + lane)
            }
            Difference::StrayLoad { inst, .. } => return Some(inst),
            Difference::Event { inst, .. } => return inst,
        };
        let thread = self.thread(input, failure)?;
        let (mut old, mut new) = (History::new(thread), History::new(thread));
        self.watch(self.before, input, &failure.old, &mut old);
        self.watch(self.after, input, &failure.new, &mut new);
        new.origin(symptom, failure.is_undefined(), &old)
    }

    /// What differs, and the instruction of AFTER that stores it.
    fn mismatch(&self, input: &Input, failure: &Failure<'p>) -> Option<(Mismatch, Option<InstRef<'p>>)> {
        let (place, bits, values, inst) = match failure.difference {
            Difference::Memory { address, .. } => {
                let (touch, inst) = self.last_store(input, failure, address)?;
                let values = self.generator.with_initial_memory(self.before, input, |initial| {
                    [&failure.old, &failure.new].map(|outcome| {
                        (0..touch.bytes).fold(Word::UNDEFINED, |word, index| {
                            let at = touch.address.plus(index.into());
                            let page = outcome.memory.page(at.page()).cloned().unwrap_or_else(|| initial(at.page()));
                            word.with_field(8 * index, 8, page.byte((at.offset % PAGE_BYTES) as usize))
                        })
                    })
                });
                (format!("the {}-bit value at {}", 8 * touch.bytes, touch.address), 8 * touch.bytes, values, inst)
            }
            Difference::Register { index, thread, .. } => {
                let part = &failure.old.returned[index];
                let values = [&failure.old, &failure.new].map(|outcome| {
                    let lane = |offset| returned_lane(&outcome.returned, part.first_lane + offset, thread as usize);
                    lane(0).with_field(16, 16, lane(1))
                });
                (format!("the returned `{}`", part.name), 16 * part.lanes, values, None)
            }
            _ => return None,
        };
        let [expected, actual] = spelled_apart(values, bits);
        Some((Mismatch { place, expected, actual }, inst))
    }

    fn describe(&self, input: &Input, failure: &Failure<'p>, origin: Option<InstRef<'p>>) -> Witness {
        let (func, thread) = (self.after.func(), self.thread(input, failure));
        let (mismatch, store) = self.mismatch(input, failure).unzip();
        let (what, seen_at) = match (&mismatch, failure.difference, &failure.new.halt) {
            (Some(Mismatch { place, expected, actual }), ..) => {
                (format!("{place} should be {expected} and is {actual}"), store.flatten())
            }
            (_, Difference::StrayLoad { address, inst, .. }, _) => {
                (format!("it loads from {address}, which BEFORE does not come near"), Some(inst))
            }
            (_, _, Some(halt)) => (
                format!("it faults where BEFORE does not: {}", halt.message),
                halt.inst.map(|inst| halt.func.inst(inst)),
            ),
            _ => ("the results differ".into(), None),
        };
        let whose = thread.map(|thread| format!("in thread {thread}, ")).unwrap_or_default();
        let mut diagnostic =
            Diagnostic::new(Kind::Finding, format!("`{}` has changed its behaviour: {whose}{what}", func.name));
        if let Some(origin) = origin {
            let text =
                if failure.is_undefined() { "the undefined bits begin here" } else { "this is the first to go wrong" };
            diagnostic = diagnostic.label(func.source(), origin.span(), text);
        }
        match seen_at.filter(|inst| origin.is_none_or(|origin| origin.span() != inst.span())) {
            Some(inst) => diagnostic = diagnostic.label(func.source(), inst.span(), "the difference shows here"),
            None if origin.is_none() => {
                diagnostic = diagnostic.label(func.source(), func.span, "no instruction here writes it")
            }
            None => {}
        }
        Witness {
            state: self.listed(input, failure).state,
            thread,
            mismatch,
            origin: origin.filter(|inst| std::ptr::eq(inst.func, func)).map(|inst| inst.id),
            origin_text: origin
                .map(|inst| (func.source().line_and_column(inst.span()).0, print_inst(inst).trim().to_owned())),
            replays: failure.old.uninterpreted.is_empty() && failure.new.uninterpreted.is_empty(),
            diagnostic,
        }
    }
}

/// In hex, unless the difference lies in digits that would read `?` already in the expected value. Then in binary.
fn spelled_apart([expected, actual]: [Word; 2], bits: u32) -> [String; 2] {
    let shows = |at| expected.field(at, 4).value().is_some() && expected.field(at, 4) != actual.field(at, 4);
    if (0..bits).step_by(4).any(shows) {
        return [expected, actual].map(|value| format!("0x{}", NumberType::Hex(bits).show(value)));
    }
    [expected, actual].map(|value| {
        let digit = |at| value.bit(at).truth().map_or('?', |is_set| if is_set { '1' } else { '0' });
        "0b".chars().chain((0..bits).rev().map(digit)).collect()
    })
}

struct LastStore<'p> {
    address: Address,
    found: Option<(Touch, InstRef<'p>)>,
}

impl<'p> Observer<'p> for LastStore<'p> {
    fn step(&mut self, step: &Executed<'_, 'p>) {
        let store = step.touches.iter().rfind(|touch| touch.writes && touch.covers(self.address));
        self.found = store.map(|&touch| (touch, step.inst)).or(self.found);
    }
}
