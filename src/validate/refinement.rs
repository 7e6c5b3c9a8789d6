//! Compares what two runs left behind.

use crate::interp::{Address, Event, Outcome, PAGE_BYTES, Page, Returned, Space, Word};
use crate::ir::InstRef;

/// The first way in which AFTER's run fails to refine BEFORE's.
#[derive(Clone, Copy)]
pub(super) enum Difference<'m> {
    /// AFTER faulted. Its outcome says how.
    Fault,
    Memory {
        address: Address,
        expected: Word,
        actual: Word,
    },
    /// One lane of entry `index` of what BEFORE returned.
    Register {
        index: usize,
        lane: u32,
        thread: u32,
        expected: Word,
        actual: Word,
    },
    /// AFTER reads memory that BEFORE never came near, so nothing says that it exists.
    StrayLoad {
        address: Address,
        thread: u32,
        inst: InstRef<'m>,
    },
    /// With AFTER's call or effect, unless it lacks one.
    Event {
        thread: u32,
        inst: Option<InstRef<'m>>,
    },
}

impl Difference<'_> {
    pub fn values(self) -> Option<(Word, Word)> {
        match self {
            Self::Memory { expected, actual, .. } | Self::Register { expected, actual, .. } => Some((expected, actual)),
            _ => None,
        }
    }

    pub fn loses_definition(self) -> bool {
        self.values().is_some_and(|(expected, actual)| expected.known & !actual.known != 0)
    }

    /// Whether some bit is defined on both sides, and differs.
    pub fn has_wrong_bit(self) -> bool {
        self.values().is_some_and(|(expected, actual)| (expected ^ actual).bits != 0)
    }

    pub fn is_like(self, other: Difference) -> bool {
        let kind = |difference: Difference| match difference {
            Difference::Fault => 0,
            Difference::Memory { .. } | Difference::Register { .. } => 1 + u8::from(difference.loses_definition()),
            Difference::StrayLoad { .. } => 3,
            Difference::Event { .. } => 4,
        };
        kind(self) == kind(other)
    }
}

/// `before` ran to its end. `initial` gives any page as both sides found it, and `may_read` says whether
/// a thread's load from an address is safe whatever BEFORE does.
pub(super) fn compare<'m>(
    before: &Outcome,
    after: &Outcome<'m>,
    initial: &dyn Fn(Address) -> Page,
    may_read: impl Fn(u32, u64) -> bool,
) -> Option<Difference<'m>> {
    if after.halt.is_some() {
        return Some(Difference::Fault);
    }
    let is_unsafe = |address: Address, thread| is_stray(before, after, address) && !may_read(thread, address.offset);
    let stray = || after.first_touches.iter().find(|&&(address, thread, _)| is_unsafe(address, thread));
    compare_memory(before, after, initial)
        .or_else(|| compare_registers(&before.returned, &after.returned))
        .or_else(|| stray().map(|&(address, thread, inst)| Difference::StrayLoad { address, thread, inst }))
        .or_else(|| compare_events(&before.events, &after.events))
}

pub(super) fn is_stray(before: &Outcome, after: &Outcome, address: Address) -> bool {
    let is_input =
        after.memory.page(address.page()).is_some_and(|page| page.inputs >> (address.offset % PAGE_BYTES) & 1 != 0);
    is_input && before.memory.page(address.page()).is_none()
}

/// The bytes that a run wrote and that outlast it: all but its own stack.
fn lasting(start: Address, page: &Page) -> u64 {
    if matches!(start.space, Space::Private(_)) { page.written & page.inputs } else { page.written }
}

fn bytes_of(mask: u64) -> impl Iterator<Item = usize> {
    (0..PAGE_BYTES as usize).skip(mask.trailing_zeros() as usize).filter(move |index| mask >> index & 1 != 0)
}

pub(super) fn compare_memory(
    before: &Outcome,
    after: &Outcome,
    initial: &dyn Fn(Address) -> Page,
) -> Option<Difference<'static>> {
    let mut written = before.memory.pages().chain(after.memory.pages());
    written.find_map(|(start, page)| {
        let mask = Some(lasting(start, page)).filter(|&mask| mask != 0)?;
        let pages = [before, after].map(|outcome| outcome.memory.page(start));
        let untouched = pages.iter().any(Option::is_none).then(|| initial(start));
        let [Some(old), Some(new)] = pages.map(|page| page.or(untouched.as_ref())) else { return None };
        let index = bytes_of(mask).find(|&index| !new.byte(index).refines(old.byte(index)))?;
        Some(Difference::Memory {
            address: start.plus(index as u64),
            expected: old.byte(index),
            actual: new.byte(index),
        })
    })
}

/// One lane of what `thread` returned, by the numbering of [`Returned::first_lane`].
pub(super) fn returned_lane(returned: &[Returned], lane: u32, thread: usize) -> Word {
    let holder = returned.iter().find(|part| (part.first_lane..part.first_lane + part.lanes).contains(&lane));
    let value = holder.and_then(|part| Some(part.values[thread]? >> (16 * (lane - part.first_lane))));
    value.unwrap_or(Word::UNDEFINED).only_low(16)
}

fn compare_registers(before: &[Returned], after: &[Returned]) -> Option<Difference<'static>> {
    before.iter().enumerate().find_map(|(index, part)| {
        let threads = part.values.iter().enumerate().filter_map(|(thread, value)| Some((thread, (*value)?)));
        threads.flat_map(|(thread, value)| (0..part.lanes).map(move |lane| (thread, value, lane))).find_map(
            |(thread, value, lane)| {
                let (expected, actual) =
                    ((value >> (16 * lane)).only_low(16), returned_lane(after, part.first_lane + lane, thread));
                (!actual.refines(expected)).then_some(Difference::Register {
                    index,
                    lane,
                    thread: thread as u32,
                    expected,
                    actual,
                })
            },
        )
    })
}

fn compare_events<'m>(before: &[Vec<Event>], after: &[Vec<Event<'m>>]) -> Option<Difference<'m>> {
    let refines = |new: &Event, old: &Event| {
        let given = |number| {
            new.arguments.iter().find(|argument| argument.0 == number).map_or(Word::UNDEFINED, |argument| argument.1)
        };
        new.identity == old.identity && old.arguments.iter().all(|&(number, value)| given(number).refines(value))
    };
    (0..before.len().max(after.len())).find_map(|thread| {
        let (old, new) =
            (before.get(thread).map_or(&[][..], Vec::as_slice), after.get(thread).map_or(&[][..], Vec::as_slice));
        let matching = old.iter().zip(new).take_while(|(old, new)| refines(new, old)).count();
        let inst = new.get(matching).map(|event| event.inst);
        (matching < old.len().max(new.len())).then_some(Difference::Event { thread: thread as u32, inst })
    })
}

/// How many defined bits of this run another must match.
pub(super) fn observed_bits(outcome: &Outcome) -> u64 {
    let written =
        outcome.memory.pages().flat_map(|(start, page)| bytes_of(lasting(start, page)).map(|index| page.byte(index)));
    let returned = outcome
        .returned
        .iter()
        .flat_map(|part| part.values.iter().flatten().map(|value| value.only_low(16 * part.lanes)));
    let passed = outcome.events.iter().flatten().flat_map(|event| &event.arguments).map(|&(_, value)| value);
    let events = outcome.events.iter().map(|events| events.len() as u64).sum::<u64>();
    events + written.chain(returned).chain(passed).map(|word| u64::from(word.known.count_ones())).sum::<u64>()
}
