//! Confirms that a difference refutes AFTER, shrinks its input, and describes it as a witness.

use super::inputs::Input;
use super::ordering::Problem;
use super::origin::{History, Symptom};
use super::pair::{Dismissal, Failure, Pair};
use super::refinement::{Difference, compare_memory, counterpart, is_stray, returned_lane};
use super::shrink;
use crate::interp::{Address, NumberType, PAGE_BYTES, RaceScope, Site, State, Touch, Watched, Watcher};
use crate::semantics::{BitVector, Word};
use crate::source::{Diagnostic, Kind};

/// How many steps shrinking may take in all.
const SHRINKING_STEPS: u64 = 1 << 18;

/// An input on which AFTER does not do what BEFORE did.
#[derive(Clone, Debug)]
pub(crate) struct Witness {
    pub state: State,
    pub thread: Option<u32>,
    /// The register or the bytes that differ, and the two values. `None` if the difference is not one of values, as
    /// when AFTER faults.
    pub mismatch: Option<Mismatch>,
    /// The index of the instruction of AFTER that first produced the bad bits, unless that is in a callee.
    pub origin: Option<usize>,
    /// The line and text of that instruction, wherever it is.
    pub origin_text: Option<(usize, String)>,
    /// For BEFORE and for AFTER, the instructions between the last values that the two share and the wrong result.
    pub unmatched: [Vec<String>; 2],
    /// Whether `run` can replay it, which it cannot if either side needs the result of an uninterpreted instruction.
    pub replays: bool,
    /// Whether AFTER only leaves bits undefined, and gets none wrong.
    pub only_loses_bits: bool,
    diagnostic: Diagnostic,
    /// The input before shrinking zeroed its values, which is the one to try on other dumps.
    pub(super) input: Input,
    /// How many steps BEFORE takes on `input`.
    pub(super) steps: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Mismatch {
    pub place: String,
    pub expected: String,
    pub actual: String,
}

impl Witness {
    /// Describes the difference, with labels in AFTER's source.
    pub fn diagnostic(&self) -> Diagnostic {
        self.diagnostic.clone()
    }
}

impl<'p> Pair<'p> {
    /// Makes a witness from an `input` on which the two differ, or says why the difference does not count. BEFORE must
    /// end within `steps`.
    pub fn witness(&self, input: &Input, steps: u64) -> Result<Witness, Dismissal> {
        let first = self.failure(input, steps, 0)?;
        self.check_assumptions(input, first.old.steps)?;
        let shows_in_memory = |input: &Input, failure: &Failure| {
            self.generator.with_initial_memory(self.before, input, |initial| {
                compare_memory(&failure.old, &failure.new, initial).is_some()
            })
        };
        // `run` prints final memory, so a difference that shows there must still show there after shrinking.
        let must_show = shows_in_memory(input, &first);
        let still_fails = |input: &Input| {
            let is_alike = |failure: Failure| {
                failure.difference.is_like(first.difference) && (!must_show || shows_in_memory(input, &failure))
            };
            self.generator.admits(input) && self.failure(input, 2 * steps, 0).is_ok_and(is_alike)
        };
        let culprit = self.thread(input, &first).unwrap_or(0);
        let fewer = shrink::fewer_threads(self.before, input.clone(), culprit, still_fails);
        let confirm = |input: Input| {
            let failure = self.failure(&input, 2 * steps, 0)?;
            self.rule_out_artefacts(&input, &failure).map(|()| (input, failure))
        };
        let is_shrunk = fewer.state != input.state;
        let (fewer, failure) = match confirm(fewer) {
            // Renumbering the threads may have brought in a race, or broken a promise, that the first input keeps.
            Err(Dismissal::BadInput(_)) if is_shrunk => confirm(input.clone())?,
            confirmed => confirmed?,
        };
        // Trace the origin before zeroing values, because a wrong zero looks just like a right one.
        let (origin, unmatched) = self.origin(&fewer, &failure).unwrap_or_default();

        let attempts = (SHRINKING_STEPS / (failure.old.steps + failure.new.steps + 1)).min(128);
        let plain =
            shrink::plainer_values(self.generator, self.listed(&fewer, &failure), attempts as usize, still_fails);
        let holds_up = |again: &Failure<'p>| self.rule_out_artefacts(&plain, again).is_ok();
        let witness = match self.failure(&plain, 2 * steps, 0).ok().filter(holds_up) {
            Some(again) => self.describe(&plain, &again, origin),
            None => self.describe(&fewer, &failure, origin),
        };
        Ok(Witness { input: fewer, steps: failure.old.steps, unmatched, ..witness })
    }

    /// A copy of `input` that lists the memory which the runs touched. It leaves out the page of a stray load, so that
    /// `run` faults there.
    fn listed(&self, input: &Input, Failure { old, new, difference }: &Failure) -> Input {
        let stray = match *difference {
            Difference::StrayLoad { address, .. } if is_stray(old, new, address) => Some(address.page()),
            _ => None,
        };
        let pages = old.memory.pages().chain(new.memory.pages());
        self.generator.with_touched_memory(self.before, input, pages.filter(|&(start, _)| Some(start) != stray))
    }

    /// The last store to `address`, in AFTER if it makes one.
    fn last_store(&self, input: &Input, failure: &Failure, address: Address) -> Option<(Touch, Option<Site<'p>>)> {
        let find = |program, outcome| {
            let mut finder = LastStore { address, found: None };
            self.watch(program, input, outcome, &mut finder);
            finder.found
        };
        let in_after = find(self.after, &failure.new).map(|(touch, site)| (touch, Some(site)));
        in_after.or_else(|| find(self.before, &failure.old).map(|(touch, _)| (touch, None)))
    }

    fn thread(&self, input: &Input, failure: &Failure) -> Option<u32> {
        match failure.difference {
            Difference::Fault => failure.new.halt.as_ref()?.thread,
            Difference::Memory { address, .. } => Some(self.last_store(input, failure, address)?.0.thread),
            Difference::Register { thread, .. } | Difference::StrayLoad { thread, .. } => Some(thread),
            Difference::Event(mismatch) => Some(mismatch.thread),
            Difference::NoTrap => failure.old.halt.as_ref()?.thread,
            Difference::Exit { .. } => None,
        }
    }

    /// The first instruction of AFTER to go wrong, and [`Witness::unmatched`].
    fn origin(&self, input: &Input, failure: &Failure<'p>) -> Option<(Option<Site<'p>>, [Vec<String>; 2])> {
        let symptom = match failure.difference {
            Difference::Fault => Symptom::Fault,
            Difference::Memory { address, .. } => Symptom::Byte(address),
            Difference::Register { index, lane, .. } => {
                let (part, offset) = counterpart(&failure.new.returned, &failure.old.returned[index], lane)?;
                Symptom::Returned(part.first_lane + offset)
            }
            Difference::StrayLoad { site, .. } => return Some((Some(site), Default::default())),
            Difference::Event(_) | Difference::NoTrap | Difference::Exit { .. } => return None,
        };
        let thread = self.thread(input, failure)?;
        let [mut old, mut new] = [(); 2].map(|()| History::new(thread, self.before.interface().wave.threads()));
        self.watch(self.before, input, &failure.old, &mut old);
        self.watch(self.after, input, &failure.new, &mut new);
        let old_symptom = match failure.difference {
            Difference::Register { index, lane, .. } => {
                Symptom::Returned(failure.old.returned[index].first_lane + lane)
            }
            _ => symptom,
        };
        let unmatched = [old.unmatched(old_symptom, &new), new.unmatched(symptom, &old)];
        // In IR, the function's header stands for the passing of arguments and results.
        let unmatched =
            unmatched.map(|sites| sites.into_iter().filter(|site| site.opcode() != "define").map(Site::text).collect());
        Some((new.origin(symptom, failure.is_undefined(), &old), unmatched))
    }

    /// What differs, and the instruction of AFTER that stores it.
    fn mismatch(&self, input: &Input, failure: &Failure<'p>) -> Option<(Mismatch, Option<Site<'p>>)> {
        let (place, bits, values, site) = match failure.difference {
            Difference::Memory { address, .. } => {
                let (touch, site) = self.last_store(input, failure, address)?;
                let values = self.generator.with_initial_memory(self.before, input, |initial| {
                    [&failure.old, &failure.new].map(|outcome| {
                        (0..touch.bytes).fold(Word::UNDEFINED, |word, index| {
                            let at = touch.address.plus(index.into());
                            let page = outcome.memory.page(at.page()).cloned().unwrap_or_else(|| initial(at.page()));
                            word.with_field(8 * index, 8, page.byte((at.offset % PAGE_BYTES) as usize))
                        })
                    })
                });
                (format!("the {}-bit value at {}", 8 * touch.bytes, touch.address), 8 * touch.bytes, values, site)
            }
            Difference::Register { index, thread, .. } => {
                let part = &failure.old.returned[index];
                let values = [&failure.old, &failure.new].map(|outcome| {
                    let lane = |offset| returned_lane(&outcome.returned, part, offset, thread as usize);
                    lane(0).with_field(16, 16, lane(1))
                });
                (format!("the returned `{}`", part.name), 16 * part.lanes, values, None)
            }
            Difference::Event(event) => {
                let Problem::Value { slot, expected, actual } = event.problem else { return None };
                let name = event.in_after?.opcode();
                let place = slot.map_or(format!("the value that {name} stores"), |slot| format!("at {name}, {slot}"));
                let bits = (u64::BITS - expected.known.leading_zeros()).next_multiple_of(8);
                (place, slot.map_or(bits, |slot| slot.bits()), [expected, actual], event.in_after)
            }
            Difference::Exit { expected: Some(expected), actual } => {
                let values = [expected, actual.mode?].map(|mode| Word::defined(mode.into()));
                ("the float mode at the return".into(), 32, values, actual.site)
            }
            _ => return None,
        };
        let [expected, actual] = spelled_apart(values, bits);
        Some((Mismatch { place, expected, actual }, site))
    }

    fn describe(&self, input: &Input, failure: &Failure<'p>, origin: Option<Site<'p>>) -> Witness {
        let (func, thread) = (self.after.listing(), self.thread(input, failure));
        let (mismatch, store) = self.mismatch(input, failure).unzip();
        let (what, seen_at) = match (&mismatch, failure.difference, &failure.new.halt) {
            (Some(Mismatch { place, expected, actual }), ..) => {
                (format!("{place} should be {expected} and is {actual}"), store.flatten())
            }
            (_, Difference::StrayLoad { address, site, .. }, _) => {
                (format!("it loads from {address}, which BEFORE does not come near"), Some(site))
            }
            (_, Difference::Event(event), _) => (event.describe(), event.in_after),
            (_, Difference::NoTrap, _) => ("BEFORE traps, and it does not".into(), None),
            (_, Difference::Exit { actual, .. }, _) => {
                ("one version returns, and the other ends the wave".into(), actual.site)
            }
            (_, _, Some(halt)) => (format!("it faults where BEFORE does not: {}", halt.message), halt.site),
            _ => ("the results differ".into(), None),
        };
        let whose = thread.map(|thread| format!("in thread {thread}, ")).unwrap_or_default();
        let mut diagnostic =
            Diagnostic::new(Kind::Finding, format!("`{}` has changed its behaviour: {whose}{what}", func.name()));
        if let Some(origin) = origin {
            let text = if failure.is_undefined() {
                "the undefined bits begin here"
            } else if self.before.summary().is_ir {
                // An expansion has values of its own that are not wrong.
                "from here on, the values are not those of BEFORE"
            } else {
                "this is the first to go wrong"
            };
            diagnostic = diagnostic.label(func.source(), origin.span(), text);
        }
        match seen_at.filter(|site| origin.is_none_or(|origin| origin.span() != site.span())) {
            Some(site) => diagnostic = diagnostic.label(func.source(), site.span(), "the difference shows here"),
            None if origin.is_none() => {
                diagnostic = diagnostic.label(
                    func.source(),
                    func.span(),
                    if mismatch.is_some() { "no instruction here writes it" } else { "" },
                )
            }
            None => {}
        }
        // A race explains the difference better than any one of its effects does.
        if let Some(race) = self.race(self.after, input, &failure.new, RaceScope::Waves) {
            let context = format!("`{}` has changed its behaviour, and now has a race", func.name());
            diagnostic = race.diagnostic(Kind::Finding).in_context(&context).with_help(whose + &what);
        }
        Witness {
            input: input.clone(),
            steps: failure.old.steps,
            state: self.listed(input, failure).state,
            thread,
            mismatch,
            origin: origin.filter(|site| site.is_in(func)).map(|site| site.index),
            origin_text: origin.map(|site| (site.line(), site.text())),
            unmatched: Default::default(),
            replays: failure.old.uninterpreted.iter().chain(&failure.new.uninterpreted).copied().all(Site::only_sends),
            only_loses_bits: failure.difference.loses_definition() && !failure.difference.has_wrong_bit(),
            diagnostic,
        }
    }
}

/// Formats both values in hex. If every digit that differs would print as `?` in the expected value, it uses binary.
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
    found: Option<(Touch, Site<'p>)>,
}

impl<'p> Watcher<'p> for LastStore<'p> {
    fn step(&mut self, step: &Watched<'_, 'p>) {
        let store = step.touches.iter().rfind(|touch| touch.writes && touch.covers(self.address));
        self.found = store.map(|&touch| (touch, step.site)).or(self.found);
    }
}
