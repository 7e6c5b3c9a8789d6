//! Compares each thread's ordered events: volatile and atomic accesses, barriers, fences and calls.
//!
//! We call BEFORE's ordered events anchors. Each must appear in AFTER in the same order, with semantics that are at
//! least as strong. Plain loads and stores may move between anchors, but not up past an acquire or down past a release.
//!
//! ```text
//! store data          may move, but not past anchor 0
//! fence release       the legalizer leaves no instruction for it
//! atomic store flag   anchor 0
//! ```

use crate::interp::{AccessEvent, Address, Event, EventKind, Fence, MemorySemantics, Site, Slot, Space};
use crate::semantics::Word;
use crate::target::Action;

/// The first difference between a thread's events in BEFORE and in AFTER.
#[derive(Clone, Copy)]
pub(super) struct Mismatch<'m> {
    pub thread: u32,
    pub problem: Problem,
    pub in_before: Option<Site<'m>>,
    pub in_after: Option<Site<'m>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Problem {
    /// AFTER does something else at this point, or nothing.
    Missing,
    /// AFTER has an ordered event after all of BEFORE's have been matched.
    Extra,
    Value {
        slot: Option<Slot>,
        expected: Word,
        actual: Word,
    },
    /// AFTER's event lacks these flags of ordering, scope or cache policy.
    Weakened(MemorySemantics),
    /// A plain access has crossed an acquire or a release.
    Moved(Address),
    /// The two differ, but we cannot tell whether it matters, as with an uninterpreted instruction.
    Unclear,
}

/// Compares the events of each thread. `is_legalized` says that AFTER has been through `si-memory-legalizer`, which
/// replaces fences with waits and cache invalidations.
pub(super) fn compare<'m>(
    before: &[Vec<Event<'m>>],
    after: &[Vec<Event<'m>>],
    is_legalized: bool,
) -> Option<Mismatch<'m>> {
    (0..before.len().max(after.len())).find_map(|thread| {
        let [old, new] = [before, after].map(|events| events.get(thread).map_or(&[][..], Vec::as_slice));
        let mut expected = Expected::new(old, is_legalized);
        let found = expected.follow(new).and_then(|plain| compare_plain(expected.plain, plain)).err();
        found.map(|mismatch| Mismatch { thread: thread as u32, ..mismatch })
    })
}

fn mismatch<'m>(problem: Problem, in_before: Option<Site<'m>>, in_after: Option<Site<'m>>) -> Mismatch<'m> {
    Mismatch { thread: 0, problem, in_before, in_after }
}

struct Anchor<'m> {
    event: Event<'m>,
    /// Whether it may swap with the anchor before it, as two relaxed atomics may.
    commutes: bool,
}

/// A plain load or store. Its position is the number of anchors that come before it. For BEFORE, `earliest..=latest`
/// are the positions to which it may move. For AFTER, both are its actual position.
#[derive(Clone, Copy)]
struct Plain<'m> {
    site: Site<'m>,
    access: AccessEvent,
    earliest: usize,
    latest: usize,
}

impl Plain<'_> {
    fn key(&self) -> (bool, Address) {
        (self.access.action == Action::Store, self.access.address)
    }
}

/// The anchors and plain accesses of one thread of BEFORE, against which AFTER's events are matched.
#[derive(Default)]
struct Expected<'m> {
    anchors: Vec<Anchor<'m>>,
    plain: Vec<Plain<'m>>,
    /// The position just after the latest acquire. No later plain access may move above it.
    acquired: usize,
    /// How many plain accesses are followed by a release, and so have their `latest` set.
    released: usize,
    /// How many plain accesses precede the latest legalized release fence. That fence leaves no anchor, so they must
    /// stay before the next anchor that is not an invalidation.
    fenced: usize,
    /// Whether a legalized fence has come since the last anchor.
    follows_fence: bool,
}

impl<'m> Expected<'m> {
    fn new(events: &[Event<'m>], is_legalized: bool) -> Self {
        let mut expected = Self::default();
        for event in events {
            match event.kind {
                EventKind::Access(access) if !access.semantics.is_ordered() => {
                    expected.plain.push(Plain {
                        site: event.site,
                        access,
                        earliest: expected.acquired,
                        latest: usize::MAX,
                    });
                }
                EventKind::Fence(fence) if is_legalized => expected.add_legalized(event.site, fence),
                _ => expected.add_anchor(event.clone()),
            }
        }
        expected
    }

    /// Adds what the memory legalizer leaves of a fence: its write-backs and invalidations, and its limits on plain accesses.
    fn add_legalized(&mut self, site: Site<'m>, fence: Fence) {
        // One of AFTER's earlier write-backs may match these, so they put no limit on plain accesses.
        let write_back = |&cache| Anchor { event: Event { site, kind: EventKind::WriteBack(cache) }, commutes: false };
        self.anchors.extend(fence.written_back().iter().map(write_back));
        for &cache in fence.invalidated() {
            self.add_anchor(Event { site, kind: EventKind::Invalidate(cache) });
        }
        if fence.ordering.contains(MemorySemantics::ACQUIRE) {
            self.acquired = self.anchors.len();
        }
        if fence.ordering.contains(MemorySemantics::RELEASE) {
            self.fenced = self.plain.len();
        }
        self.follows_fence = true;
    }

    fn add_anchor(&mut self, event: Event<'m>) {
        let ordering = match event.kind {
            EventKind::Access(access) => access.semantics,
            EventKind::Fence(fence) => fence.ordering,
            EventKind::Invalidate(_) => MemorySemantics::ACQUIRE,
            EventKind::WriteBack(_) => MemorySemantics::RELEASE,
            EventKind::Barrier | EventKind::BarrierWait | EventKind::Call(..) => {
                MemorySemantics::ACQUIRE | MemorySemantics::RELEASE
            }
            EventKind::Opaque(..) => MemorySemantics::empty(),
        };
        let released = match event.kind {
            _ if ordering.contains(MemorySemantics::RELEASE) => self.plain.len(),
            EventKind::Invalidate(_) => self.released,
            _ => self.released.max(self.fenced),
        };
        self.plain[self.released..released].iter_mut().for_each(|plain| plain.latest = self.anchors.len());
        self.released = released;
        let is_relaxed = |access: AccessEvent| {
            !access
                .semantics
                .intersects(MemorySemantics::VOLATILE | MemorySemantics::ACQUIRE | MemorySemantics::RELEASE)
        };
        let commutes = match (self.anchors.last().map(|anchor| &anchor.event.kind), &event.kind) {
            (Some(EventKind::Invalidate(_)), EventKind::Invalidate(_)) => true,
            (Some(&EventKind::Access(one)), &EventKind::Access(other)) => {
                is_relaxed(one) && is_relaxed(other) && !self.follows_fence
            }
            _ => false,
        };
        self.anchors.push(Anchor { event, commutes });
        self.follows_fence = false;
        if ordering.contains(MemorySemantics::ACQUIRE) {
            self.acquired = self.anchors.len();
        }
    }

    /// Matches AFTER's `events` with the anchors. Returns AFTER's plain accesses with their positions.
    fn follow(&mut self, events: &[Event<'m>]) -> Result<Vec<Plain<'m>>, Mismatch<'m>> {
        const MAX_REORDERING: usize = 16;
        let (mut matched, mut plain) = (0, Vec::new());
        for event in events {
            let open = self.anchors[matched..].iter().enumerate().take(MAX_REORDERING);
            let mut open = open.take_while(|(distance, anchor)| *distance == 0 || anchor.commutes);
            if let Some((distance, anchor)) = open.find(|(_, anchor)| corresponds(&anchor.event.kind, &event.kind)) {
                refines(&anchor.event.kind, &event.kind)
                    .map_err(|problem| mismatch(problem, Some(anchor.event.site), Some(event.site)))?;
                self.anchors[matched..=matched + distance].rotate_right(1);
                self.anchors[matched + 1..=matched + distance].iter_mut().for_each(|anchor| anchor.commutes = true);
                matched += 1;
                continue;
            }
            let next = self.anchors.get(matched).map(|anchor| &anchor.event);
            let problem = match (&event.kind, next.map(|next| &next.kind)) {
                (&EventKind::Access(access), _) if !self.needs_anchor(access) => {
                    plain.push(Plain { site: event.site, access, earliest: matched, latest: matched });
                    continue;
                }
                (EventKind::Fence(_) | EventKind::Invalidate(_) | EventKind::WriteBack(_), _) => continue,
                // No pass merges, splits or drops an export.
                (_, None) if event.site.is_export() => Problem::Extra,
                _ if event.site.is_export() && next.is_some_and(|next| next.site.is_export()) => Problem::Missing,
                (EventKind::Opaque(..), _)
                | (_, Some(EventKind::Opaque(..)))
                | (EventKind::Barrier | EventKind::BarrierWait, None) => Problem::Unclear,
                (_, None) => Problem::Extra,
                (_, Some(_)) => Problem::Missing,
            };
            return Err(mismatch(problem, next.map(|next| next.site), Some(event.site)));
        }
        match self.anchors.get(matched) {
            Some(anchor) => Err(mismatch(Problem::Missing, Some(anchor.event.site), None)),
            None => Ok(plain),
        }
    }

    /// Whether an access of AFTER must match an anchor. A pass may make a plain access volatile, so an ordered load or
    /// store must match only if BEFORE has an ordered access to the same location.
    fn needs_anchor(&self, access: AccessEvent) -> bool {
        let is_to_same_place =
            |anchor: &Anchor| matches!(anchor.event.kind, EventKind::Access(own) if is_same_place(own, access));
        matches!(access.action, Action::Atomic(_))
            || access.semantics.is_ordered() && self.anchors.iter().any(is_to_same_place)
    }
}

/// The compiler chooses the addresses of stack objects, so any two scratch addresses of a thread count as the same.
fn is_same_place(one: AccessEvent, other: AccessEvent) -> bool {
    let is_private = matches!(one.address.space, Space::Private(_));
    let is_variable = [one, other].iter().any(|access| access.address.is_in_unplaced_variable());
    let is_movable = (is_private || is_variable) && one.address.space == other.address.space;
    (is_movable || one.address == other.address) && one.bytes == other.bytes
}

/// Whether `new` can be AFTER's version of the anchor `old`. [`refines`] then checks its values and flags.
fn corresponds(old: &EventKind, new: &EventKind) -> bool {
    match (old, new) {
        (&EventKind::Access(old), &EventKind::Access(new)) => {
            let is_same_kind = std::mem::discriminant(&old.action) == std::mem::discriminant(&new.action);
            let may_stand_in = new.semantics.contains(MemorySemantics::UNSTATED) && new.data.refines(old.data);
            is_same_place(old, new) && is_same_kind && (new.semantics.is_ordered() || may_stand_in)
        }
        (EventKind::Barrier, EventKind::Barrier) | (EventKind::BarrierWait, EventKind::BarrierWait) => true,
        (EventKind::Fence(old), EventKind::Fence(new)) => new.ordering.intersects(old.ordering),
        (EventKind::Invalidate(old), EventKind::Invalidate(new))
        | (EventKind::WriteBack(old), EventKind::WriteBack(new)) => old == new,
        (EventKind::Call(old, _), EventKind::Call(new, _)) | (EventKind::Opaque(old, _), EventKind::Opaque(new, _)) => {
            old == new
        }
        _ => false,
    }
}

/// Checks that `new` is at least as strong as `old` and has the same operands, given that the two correspond.
fn refines(old: &EventKind, new: &EventKind) -> Result<(), Problem> {
    let keeps = |old: MemorySemantics, new: MemorySemantics| {
        if new.contains(old) { Ok(()) } else { Err(Problem::Weakened(old - new)) }
    };
    let gives = |slot, expected, actual: Word| {
        if actual.refines(expected) { Ok(()) } else { Err(Problem::Value { slot, expected, actual }) }
    };
    match (old, new) {
        (EventKind::Access(old), EventKind::Access(new)) => {
            let owed = if new.semantics.contains(MemorySemantics::UNSTATED) {
                MemorySemantics::CACHE_POLICY
            } else {
                !(MemorySemantics::UNSTATED | MemorySemantics::INVARIANT)
            };
            keeps(old.semantics & owed, new.semantics)?;
            // A different atomic operation may have the same effect with a different operand, as when subtracting 1
            // becomes adding -1. We leave that case to the comparison of final memory.
            if old.action == new.action { gives(None, old.data, new.data) } else { Ok(()) }
        }
        (EventKind::Fence(old), EventKind::Fence(new)) => match (old.scope, new.scope) {
            (Fence::SINGLE_THREAD, _) | (_, Fence::SYSTEM) => keeps(old.ordering, new.ordering),
            (one, other) if one == other => keeps(old.ordering, new.ordering),
            (Fence::SYSTEM, _) => Err(Problem::Weakened(MemorySemantics::SYSTEM_SCOPE)),
            // IR names its scopes, and the wider of two has the lower number. MIR does not say which its number means.
            (one @ ..=-1, other @ ..=Fence::SINGLE_THREAD) if other > one => {
                Err(Problem::Weakened(MemorySemantics::AGENT_SCOPE))
            }
            (..=-1, _) | (_, ..=-1) => keeps(old.ordering, new.ordering),
            _ => Err(Problem::Unclear),
        },
        (EventKind::Call(_, old), EventKind::Call(_, new)) | (EventKind::Opaque(_, old), EventKind::Opaque(_, new)) => {
            old.iter().enumerate().try_for_each(|(at, &(slot, expected))| {
                let given = new.get(at).into_iter().chain(new).find(|argument| argument.0 == slot);
                gives(Some(slot), expected.only_low(slot.bits()), given.map_or(Word::UNDEFINED, |argument| argument.1))
            })
        }
        _ => Ok(()),
    }
}

/// Compares the plain loads from each address, and the plain stores to it. If AFTER has none we accept that here: a
/// missing load was dead, and a missing store is left to the comparison of final memory.
fn compare_plain<'m>(mut old: Vec<Plain<'m>>, mut new: Vec<Plain<'m>>) -> Result<(), Mismatch<'m>> {
    let is_in_place = |(old, new): (&Plain, &Plain)| {
        let policy = old.access.semantics & MemorySemantics::CACHE_POLICY;
        let is_same = old.key() == new.key() && new.access.data.refines(old.access.data);
        is_same && (old.earliest..=old.latest).contains(&new.earliest) && new.access.semantics.contains(policy)
    };
    if old.len() == new.len() && old.iter().zip(&new).all(is_in_place) {
        return Ok(());
    }
    old.sort_by_key(Plain::key);
    new.sort_by_key(Plain::key);
    old.chunk_by(|one, other| one.key() == other.key()).try_for_each(|old| {
        let new = &new[new.partition_point(|plain| plain.key() < old[0].key())..];
        let new = &new[..new.partition_point(|plain| plain.key() == old[0].key())];
        if new.is_empty() { Ok(()) } else { compare_at_one_address(old, new) }
    })
}

/// Both slices are in program order, so they are sorted by position.
fn compare_at_one_address<'m>(old: &[Plain<'m>], new: &[Plain<'m>]) -> Result<(), Mismatch<'m>> {
    let policy = |accesses: &[Plain]| {
        MemorySemantics::from_iter(accesses.iter().map(|plain| plain.access.semantics)) & MemorySemantics::CACHE_POLICY
    };
    let lost = policy(old) - policy(new);
    if let Some(owner) = old.iter().find(|plain| plain.access.semantics.intersects(lost)) {
        return Err(mismatch(Problem::Weakened(lost), Some(owner.site), Some(new[0].site)));
    }
    let is_misplaced = |new: &&Plain| {
        old.get(old.partition_point(|old| old.latest < new.earliest)).is_none_or(|old| old.earliest > new.earliest)
    };
    for (at, own) in old.iter().enumerate() {
        let latest = new[..new.partition_point(|new| new.earliest <= own.latest)].last();
        let is_store = own.access.action == Action::Store;
        // Another thread may read the last store before a release, so that store cannot be dropped or changed.
        let is_published =
            is_store && own.latest != usize::MAX && old.get(at + 1).is_none_or(|next| next.latest != own.latest);
        let found = match (latest.filter(|new| new.earliest >= own.earliest), new.iter()) {
            (Some(new), _)
                if is_published
                    && new.access.bytes == own.access.bytes
                    && !new.access.data.refines(own.access.data) =>
            {
                (Problem::Value { slot: None, expected: own.access.data, actual: new.access.data }, Some(new))
            }
            (Some(_), _) => continue,
            (None, mut all) => match all.find(is_misplaced) {
                Some(stray) => (Problem::Moved(own.access.address), Some(stray)),
                None if is_published => (Problem::Missing, None),
                None if is_store => continue,
                // Either AFTER wrongly reuses a value from before an acquire, or this load was dead.
                None => (Problem::Unclear, None),
            },
        };
        return Err(mismatch(found.0, Some(own.site), found.1.map(|new| new.site)));
    }
    Ok(())
}

impl Mismatch<'_> {
    /// Says what is wrong with AFTER.
    pub fn describe(&self) -> String {
        let name = |site: Option<Site>| site.map_or("nothing".to_owned(), |site| site.opcode().to_owned());
        let line = |site: Site| format!(" at line {}", site.line());
        let old = format!("BEFORE's {}{}", name(self.in_before), self.in_before.map(line).unwrap_or_default());
        match self.problem {
            Problem::Missing if self.in_after.is_none() => format!("nothing stands for {old}"),
            Problem::Missing => format!("{} comes where {old} is due", name(self.in_after)),
            Problem::Extra => format!("BEFORE has nothing that {} stands for", name(self.in_after)),
            Problem::Value { slot: None, .. } => format!("it stores another value than {old}"),
            Problem::Value { slot: Some(slot), .. } => format!("{slot} differs from what {old} is given"),
            Problem::Weakened(lost) => {
                let words =
                    Vec::from_iter(lost.iter_names().map(|(name, _)| name.to_lowercase().replace("_scope", " scope")));
                format!("it is weaker than {old}: it lacks {}", words.join(", "))
            }
            Problem::Moved(address) => {
                format!("the access to {address} has moved across a barrier, a fence, an atomic or a call")
            }
            Problem::Unclear if self.in_before.is_none() => {
                format!("the two differ in {}, whose effect is not known", name(self.in_after))
            }
            Problem::Unclear => format!("the two differ at {old}, and it is not known whether that matters"),
        }
    }
}
