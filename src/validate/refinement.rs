//! Checks that a run of AFTER refines a run of BEFORE, in memory, returned values, ordered events and float mode.

use super::lowering;
use super::ordering::{self, Mismatch, Problem};
use crate::interp::{Address, Cause, EventKind, Exit, Outcome, PAGE_BYTES, Page, Returned, Site};
use crate::semantics::Word;
use crate::target::Wave;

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
    /// AFTER loads from a page that BEFORE never touched, and which may therefore be unmapped.
    StrayLoad {
        address: Address,
        thread: u32,
        site: Site<'m>,
    },
    Event(Mismatch<'m>),
    /// BEFORE traps, and AFTER does not.
    NoTrap,
    /// A wave returns with a different float mode, or it ends in one version and returns in the other.
    Exit {
        expected: Option<u32>,
        actual: Exit<'m>,
    },
}

impl Difference<'_> {
    pub fn values(self) -> Option<(Word, Word)> {
        match self {
            Self::Memory { expected, actual, .. } | Self::Register { expected, actual, .. } => Some((expected, actual)),
            Self::Event(Mismatch { problem: Problem::Value { expected, actual, .. }, .. }) => Some((expected, actual)),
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

    /// Whether the two are the same kind of difference. Shrinking must not turn one bug into another.
    pub fn is_like(self, other: Difference) -> bool {
        let kind = |difference: Difference| match difference {
            Difference::Fault => 0,
            Difference::Memory { .. } | Difference::Register { .. } => 1 + u8::from(difference.loses_definition()),
            Difference::StrayLoad { .. } => 3,
            Difference::Event(_) => 4,
            Difference::NoTrap => 5,
            Difference::Exit { .. } => 6,
        };
        kind(self) == kind(other)
    }
}

/// What a comparison needs to know besides the two runs.
pub(super) struct Context<'c> {
    /// Gives the initial contents of any page.
    pub initial: &'c dyn Fn(Address) -> Page,
    /// Whether a thread may load from an address even if BEFORE does not touch it.
    pub may_read: &'c dyn Fn(u32, u64) -> bool,
    /// See [`ordering::compare`].
    pub is_legalized: bool,
    /// If either side is LLVM IR, the size of a wave. See [`lowering`].
    pub lowered_for: Option<Wave>,
    /// The workgroup has one thread.
    pub is_alone: bool,
}

/// The first difference between the two runs, if any. `before` must have run to its end or to a trap.
pub(super) fn compare<'m>(before: &Outcome<'m>, after: &Outcome<'m>, context: &Context) -> Option<Difference<'m>> {
    match (&before.halt, &after.halt) {
        (None, None) => {}
        (Some(_), None) => return Some(Difference::NoTrap),
        // When one thread traps, the others may be at any point, so there is nothing to compare.
        (Some(_), Some(halt)) if halt.cause == Cause::Trap && !context.is_alone => return None,
        (Some(_), Some(halt)) if halt.cause == Cause::Trap => {}
        (_, Some(_)) => return Some(Difference::Fault),
    }
    let is_unsafe =
        |address: Address, thread| is_stray(before, after, address) && !(context.may_read)(thread, address.offset);
    let stray = || after.first_touches.iter().find(|&&(address, thread, _)| is_unsafe(address, thread));
    let other_exit = || before.exits.iter().zip(&after.exits).find(|(old, new)| old.mode != new.mode);
    let mismatch = || match context.lowered_for {
        Some(wave) => lowering::compare(&before.events, &after.events, context.is_legalized, wave),
        None => ordering::compare(&before.events, &after.events, context.is_legalized),
    };
    compare_memory(before, after, context.initial)
        .or_else(|| compare_registers(&before.returned, &after.returned))
        .or_else(|| stray().map(|&(address, thread, site)| Difference::StrayLoad { address, thread, site }))
        .or_else(|| mismatch().map(Difference::Event))
        .or_else(|| other_exit().map(|(old, &actual)| Difference::Exit { expected: old.mode, actual }))
}

pub(super) fn is_stray(before: &Outcome, after: &Outcome, address: Address) -> bool {
    let is_input =
        after.memory.page(address.page()).is_some_and(|page| page.inputs >> (address.offset % PAGE_BYTES) & 1 != 0);
    is_input && before.memory.page(address.page()).is_none()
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
        let mask = Some(page.lasting(start)).filter(|&mask| mask != 0)?;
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

/// Finds `lane` of BEFORE's `part` in what AFTER `returned`. Gives the entry that holds it, and the lane's index there.
pub(super) fn counterpart<'r>(returned: &'r [Returned], part: &Returned, lane: u32) -> Option<(&'r Returned, u32)> {
    returned.iter().find_map(|other| {
        let (own, first) = part.physical_lane.zip(other.physical_lane).unwrap_or((part.first_lane, other.first_lane));
        (own + lane).checked_sub(first).filter(|&offset| offset < other.lanes).map(|offset| (other, offset))
    })
}

pub(super) fn returned_lane(returned: &[Returned], part: &Returned, lane: u32, thread: usize) -> Word {
    let value = counterpart(returned, part, lane).and_then(|(holder, at)| Some(holder.values[thread]? >> (16 * at)));
    value.unwrap_or(Word::UNDEFINED).only_low(16)
}

fn compare_registers(before: &[Returned], after: &[Returned]) -> Option<Difference<'static>> {
    before.iter().enumerate().find_map(|(index, part)| {
        let threads = part.values.iter().enumerate().filter_map(|(thread, value)| Some((thread, (*value)?)));
        threads.flat_map(|(thread, value)| (0..part.lanes).map(move |lane| (thread, value, lane))).find_map(
            |(thread, value, lane)| {
                let (expected, actual) =
                    ((value >> (16 * lane)).only_low(16), returned_lane(after, part, lane, thread));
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

/// How many defined bits of this run AFTER must match. An ordered event or a trap counts as one more.
pub(super) fn observed_bits(outcome: &Outcome) -> u64 {
    let written =
        outcome.memory.pages().flat_map(|(start, page)| bytes_of(page.lasting(start)).map(|index| page.byte(index)));
    let returned = outcome
        .returned
        .iter()
        .flat_map(|part| part.values.iter().flatten().map(|value| value.only_low(16 * part.lanes)));
    let effects = outcome.events.iter().flatten().map(|event| match &event.kind {
        EventKind::Access(access) => u64::from(access.semantics.is_ordered()),
        EventKind::Call(_, passed) | EventKind::Opaque(_, passed) => {
            1 + passed
                .iter()
                .map(|(slot, value)| u64::from(value.only_low(slot.bits()).known.count_ones()))
                .sum::<u64>()
        }
        _ => 1,
    });
    let trap = u64::from(outcome.halt.is_some());
    trap + effects.sum::<u64>() + written.chain(returned).map(|word| u64::from(word.known.count_ones())).sum::<u64>()
}
