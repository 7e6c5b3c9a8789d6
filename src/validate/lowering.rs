//! Compares events across the lowering of LLVM IR, which may change the shape of an access.
//!
//! A wide access is split and narrow ones are merged. An atomic operation may become a loop of compare-and-swaps, or be
//! made by one thread for its whole wave. [`super::ordering`] expects each access to recur as it was, so where it finds a
//! mismatch, the events are compared again in a form that lowering preserves:
//!
//! - Plain accesses are taken byte by byte.
//! - If the volatile and atomic accesses have changed shape, each must only be covered by those of AFTER. They then no
//!   longer order the other accesses.

use rustc_hash::FxHashMap;

use super::ordering::{self, Mismatch, Problem};
use crate::interp::{AccessEvent, Address, Event, EventKind, MemorySemantics, Site, Space};
use crate::semantics::{BitVector, atomic_identity};
use crate::target::{Action, Atomic, Wave};

/// The events of each thread.
type Events<'m> = [Vec<Event<'m>>];

pub(super) fn compare<'m>(
    before: &Events<'m>,
    after: &Events<'m>,
    is_legalized: bool,
    wave: Wave,
) -> Option<Mismatch<'m>> {
    ordering::compare(before, after, is_legalized)?;
    let is_reshaped = is_reshaped(before, after);
    let uncovered = is_reshaped.then(|| first_uncovered(before, after, wave)).flatten();
    let [before, after] =
        [before, after].map(|events| Vec::from_iter(events.iter().map(|it| by_bytes(it, is_reshaped))));
    uncovered.or_else(|| ordering::compare(&before, &after, is_legalized))
}

fn ordered<'e, 'm>(
    events: &'e Events<'m>,
    thread: usize,
) -> impl Iterator<Item = (Site<'m>, AccessEvent)> + use<'e, 'm> {
    events.get(thread).into_iter().flatten().filter_map(|event| match event.kind {
        EventKind::Access(access) if access.semantics.is_ordered() => Some((event.site, access)),
        _ => None,
    })
}

/// The address, as far as two versions agree on it. Each has its own layout of the stack and of LDS variables.
fn place(address: Address) -> Address {
    if address.may_be_in_own_object() { Address { offset: 0, ..address } } else { address }
}

/// Whether the two differ in more than the order of their volatile and atomic accesses.
pub(super) fn is_reshaped(before: &Events, after: &Events) -> bool {
    (0..before.len().max(after.len())).any(|thread| {
        let shapes = |events| {
            let shape = |access: AccessEvent| {
                let kinds = [Action::Load, Action::Store, Action::Atomic(Atomic::CompareSwap)];
                (place(access.address), access.bytes, kinds.map(|kind| access.action == kind))
            };
            let mut shapes = Vec::from_iter(ordered(events, thread).map(|(_, access)| shape(access)));
            shapes.sort_unstable();
            shapes
        };
        // The parts of one instruction may come in any order.
        let has_parts = ordered(before, thread).zip(ordered(before, thread).skip(1)).any(|(one, next)| one.0 == next.0);
        has_parts || shapes(before) != shapes(after)
    })
}

fn bytes_of(access: AccessEvent) -> impl Iterator<Item = Address> {
    (0..access.bytes).map(move |index| access.address.plus(index.into()))
}

/// The first access of BEFORE that AFTER lacks. A thread must load and store each volatile byte as often as it did. For
/// an atomic access, some thread of its wave must make one that is as strong.
fn first_uncovered<'m>(before: &Events<'m>, after: &Events<'m>, wave: Wave) -> Option<Mismatch<'m>> {
    let wave_of = |thread: usize| thread / wave.threads() as usize;
    let (mut counts, mut atomics) = (FxHashMap::<_, u64>::default(), FxHashMap::<_, Vec<_>>::default());
    for thread in 0..after.len() {
        for (_, access) in ordered(after, thread) {
            for byte in bytes_of(access).map(place) {
                *counts.entry((thread, byte, access.action == Action::Store)).or_default() += 1;
                let (kinds, own) =
                    (atomics.entry((wave_of(thread), byte)).or_default(), (access.action, access.semantics));
                kinds.extend(Some(own).filter(|own| !kinds.contains(own)));
            }
        }
    }
    let mut is_covered = |thread: usize, access: AccessEvent| match access.semantics.contains(MemorySemantics::ATOMIC) {
        true => atomics
            .get(&(wave_of(thread), place(access.address)))
            .is_some_and(|kinds| kinds.iter().any(|&it| stands_for(it, access))),
        false => bytes_of(access).all(|byte| {
            let count = counts.entry((thread, place(byte), access.action == Action::Store)).or_default();
            count.checked_sub(1).map(|left| *count = left).is_some()
        }),
    };
    (0..before.len()).find_map(|thread| {
        let (site, _) = ordered(before, thread).find(|&(_, access)| !is_covered(thread, access))?;
        Some(Mismatch { thread: thread as u32, problem: Problem::Missing, in_before: Some(site), in_after: None })
    })
}

fn stands_for((action, semantics): (Action, MemorySemantics), atomic: AccessEvent) -> bool {
    // An operation that changes nothing, such as an `or` with zero, may become a load.
    let bits = 8 * u32::from(atomic.bytes);
    let operand = atomic.data.low(bits).value();
    let does_as_much = match (atomic.action, action) {
        (Action::Atomic(operation), Action::Load) => operand.is_some() && operand == atomic_identity(operation, bits),
        (old, new) => old == new || matches!(new, Action::Atomic(_)),
    };
    let owed = atomic.semantics - MemorySemantics::VOLATILE - MemorySemantics::INVARIANT;
    does_as_much && (semantics.contains(owed) || semantics.contains(MemorySemantics::UNSTATED))
}

/// Splits each plain access into bytes. With `drops_order` every load and store is plain, and other atomics are left out.
fn by_bytes<'m>(events: &[Event<'m>], drops_order: bool) -> Vec<Event<'m>> {
    let mut split = Vec::new();
    for event in events {
        match event.kind {
            EventKind::Access(access) if drops_order || !access.semantics.is_ordered() => {
                let is_own =
                    matches!(access.address.space, Space::Private(_)) || access.address.is_in_unplaced_variable();
                let semantics = access.semantics & MemorySemantics::CACHE_POLICY;
                let bytes =
                    bytes_of(access).zip(0..).filter(|_| !is_own && !matches!(access.action, Action::Atomic(_)));
                split.extend(bytes.map(|(address, index)| {
                    let data = (access.data >> (8 * index)).only_low(8);
                    Event {
                        site: event.site,
                        kind: EventKind::Access(AccessEvent { address, bytes: 1, semantics, data, ..access }),
                    }
                }));
            }
            _ => split.push(event.clone()),
        }
    }
    split
}
