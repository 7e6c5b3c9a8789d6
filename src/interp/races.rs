//! Finds data races: two threads access a byte with nothing to order them, and one of them changes it.
//!
//! Each wave has a vector clock. A barrier orders everything before it with everything after it. We treat every atomic
//! or volatile access as both an acquire and a release, since final code no longer shows its fences. That may hide a
//! race, but it never reports a false one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Address, Executable, Outcome, RunSettings, Site, Space, State, Synchronization, Touch, Watched, Watcher};
use crate::source::{Diagnostic, Kind};

/// Which threads can race with each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RaceScope {
    /// Only threads of different waves. A wave runs in lockstep, so only these races change what hardware computes.
    Waves,
    /// Threads of one wave too. A compiler may reorder two accesses that do not overlap in any one thread, so such a
    /// race lets a correct AFTER differ from BEFORE.
    Threads,
    /// Also their atomic and volatile accesses. In IR it is open which side of a divergent branch runs first.
    Paths,
}

#[derive(Clone, Copy)]
pub(crate) struct Race<'m> {
    pub address: Address,
    /// In the order in which they ran.
    pub accesses: [RacingAccess<'m>; 2],
}

#[derive(Clone, Copy)]
pub(crate) struct RacingAccess<'m> {
    pub site: Site<'m>,
    pub thread: u32,
    pub writes: bool,
}

impl Race<'_> {
    pub fn diagnostic(&self, kind: Kind) -> Diagnostic {
        let [first, second] = self.accesses;
        let message = format!("threads {} and {} race for {}", first.thread, second.thread, self.address);
        [second, first].into_iter().fold(Diagnostic::new(kind, message), |diagnostic, access| {
            let label = format!("thread {} {} it", access.thread, if access.writes { "writes" } else { "reads" });
            // A dump and its callees lie in different texts, and a diagnostic shows only one.
            match std::sync::Arc::ptr_eq(access.site.listing.source(), second.site.listing.source()) {
                true => diagnostic.label(access.site.listing.source(), access.site.span(), label),
                false => diagnostic.with_help(format!("{label} in `{}`", access.site.listing.name())),
            }
        })
    }
}

/// The first race in the run that gave `outcome`. If any page could have a race, this repeats the run with a watcher.
pub(crate) fn find_race<'m>(
    program: &dyn Executable<'m>,
    state: &State,
    settings: RunSettings,
    outcome: &Outcome,
    scope: RaceScope,
) -> Option<Race<'m>> {
    let pages = outcome.memory.pages().filter(|(start, page)| {
        let is_shared = if scope == RaceScope::Waves { page.is_contended() } else { page.written != 0 };
        is_shared && !matches!(start.space, Space::Private(_))
    });
    let pages = FxHashSet::from_iter(pages.map(|(start, _)| start));
    if pages.is_empty() || state.thread_count() == 1 {
        return None;
    }
    let mut finder = RaceFinder::new(pages, scope, program.interface().wave.threads());
    program.run(state, RunSettings { step_limit: outcome.steps, ..settings }, Some(&mut finder));
    finder.first
}

const MAX_WAVES: usize = 32;

/// A vector clock: for each wave, the time of its latest step that happens before the present.
type Clock = [u64; MAX_WAVES];

/// One instruction's access to a byte.
#[derive(Clone, Copy)]
struct Visit<'m> {
    access: RacingAccess<'m>,
    /// The wave's threads that took part.
    threads: u64,
    time: u64,
    barriers: u32,
    is_ordered: bool,
    changes: bool,
}

#[derive(Default)]
struct Visits<'m> {
    write: Option<Visit<'m>>,
    /// The latest read, and the latest read by a different wave.
    reads: [Option<Visit<'m>>; 2],
}

#[derive(Clone, Copy, Default)]
struct WaveState {
    clock: Clock,
    barriers: u32,
    /// The time of its latest fence or barrier, which orders the accesses of its own threads.
    fenced_at: u64,
}

struct RaceFinder<'m> {
    pages: FxHashSet<Address>,
    scope: RaceScope,
    wave_threads: u32,
    time: u64,
    waves: Vec<WaveState>,
    /// For each page, the clock that its atomic and volatile accesses have released.
    published: FxHashMap<Address, Clock>,
    bytes: FxHashMap<Address, Visits<'m>>,
    first: Option<Race<'m>>,
}

impl<'m> Watcher<'m> for RaceFinder<'m> {
    fn step(&mut self, step: &Watched<'_, 'm>) {
        self.time += 1;
        let number = (step.first_thread / self.wave_threads) as usize;
        let wave = &mut self.waves[number];
        wave.clock[number] = self.time;
        if let Some(kind) = step.flow.synchronization {
            if self.scope != RaceScope::Paths || step.is_in_all_threads {
                wave.fenced_at = self.time;
            }
            wave.barriers += u32::from(kind == Synchronization::Barrier);
        }
        let is_ordered = step.flow.semantics.is_ordered();
        for touch in step.touches.iter().filter(|_| is_ordered) {
            let published = self.published.entry(touch.address.page()).or_default();
            wave.clock.iter_mut().zip(published.iter()).for_each(|(own, &other)| *own = other.max(*own));
            *published = wave.clock;
        }
        let takes_turns = self.scope != RaceScope::Waves && needs_waterfall(step);
        for &touch in step.touches {
            if self.first.is_none() && self.pages.contains(&touch.address.page()) {
                (0..touch.bytes).for_each(|index| self.visit(step, touch, index, takes_turns));
            }
        }
    }
}

/// Whether llc must put the step in a waterfall loop, in which its threads take their turns in another order.
fn needs_waterfall(step: &Watched) -> bool {
    step.flow.scalar_inputs.iter().filter(|lane| lane.is_per_thread).any(|&lane| {
        let mut values = step.active.iter().map(|thread| step.probe.value(lane, thread));
        values.next().is_some_and(|first| values.any(|value| value != first))
    })
}

impl<'m> RaceFinder<'m> {
    fn new(pages: FxHashSet<Address>, scope: RaceScope, wave_threads: u32) -> Self {
        let (published, bytes) = Default::default();
        let waves = vec![WaveState::default(); MAX_WAVES];
        Self { pages, scope, wave_threads, time: 0, waves, published, bytes, first: None }
    }

    fn visit(&mut self, step: &Watched<'_, 'm>, touch: Touch, index: u32, takes_turns: bool) {
        let is_ordered = step.flow.semantics.is_ordered();
        let (address, size) = (touch.address.plus(index.into()), self.wave_threads);
        let (wave, visits) = (&self.waves[(touch.thread / size) as usize], self.bytes.entry(address).or_default());
        // A store of the value that is already there cannot affect another thread.
        let (writes, changes) = (touch.writes, touch.changed >> index & 1 != 0);
        let access = RacingAccess { site: step.site, thread: touch.thread, writes };
        let (threads, time, barriers) = (1 << (touch.thread % size), self.time, wave.barriers);
        let own = Visit { access, threads, time, barriers, is_ordered, changes };
        let is_unordered = |earlier: &Visit| match earlier.access.thread / size {
            _ if earlier.barriers != wave.barriers => false,
            other if other != touch.thread / size => {
                !(earlier.is_ordered && is_ordered) && earlier.time > wave.clock[other as usize]
            }
            _ if earlier.time == self.time => takes_turns && earlier.access.thread != touch.thread,
            _ if earlier.is_ordered && is_ordered && (self.scope != RaceScope::Paths || step.is_in_all_threads) => {
                false
            }
            _ if self.scope == RaceScope::Waves || earlier.time < wave.fenced_at => false,
            // If one thread made both accesses, the compiler must keep them in order.
            _ => !step.touches.iter().any(|it| it.covers(address) && earlier.threads >> (it.thread % size) & 1 != 0),
        };
        let reads = visits.reads.iter().flatten().filter(|_| changes);
        let write = visits.write.iter().filter(|write| changes || touch.reads && write.changes);
        if let Some(earlier) = write.chain(reads).find(|earlier| is_unordered(earlier)) {
            self.first.get_or_insert(Race { address, accesses: [earlier.access, access] });
        }
        let [latest, other] = &mut visits.reads;
        match if writes { &mut visits.write } else { latest } {
            Some(same) if same.time == own.time => {
                (same.threads, same.changes) = (same.threads | threads, same.changes || changes)
            }
            Some(read) if !writes && read.access.thread / size != touch.thread / size => {
                *other = Some(std::mem::replace(read, own))
            }
            slot => *slot = Some(own),
        }
    }
}
