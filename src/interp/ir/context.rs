//! All that a step can read and change.

use rustc_hash::FxHashMap;

use super::linked::Linked;
use super::order::Edge;
use super::placement::Placement;
use super::wavefront::Wavefront;
use crate::interp::launch::Image;
use crate::interp::outcome::Stop;
use crate::interp::{Address, Event, EventKind, Outcome, RunSettings, Site, Space, State, ThreadMask, Touch};
use crate::semantics::generic::Environment;
use crate::semantics::{Nondeterminism, Rules};

/// What the waves share.
pub(super) struct Workgroup<'r, 'm> {
    pub program: &'m Linked,
    pub state: &'r State,
    pub settings: RunSettings<'r>,
    pub placement: Placement,
    pub image: Image<'r>,
    pub outcome: Outcome<'m>,
    /// For each page that poison was stored to, the bytes that hold it. To [`Outcome::memory`] they are undefined.
    pub poisoned: FxHashMap<Address, u64>,
    /// How many bytes the threads have stored to global memory, which an unknown intrinsic may read.
    pub stored_bytes: u64,
    /// The accesses of the current step, if somebody is looking.
    pub touches: Option<Vec<Touch>>,
}

impl Workgroup<'_, '_> {
    /// Whether the run shows all that the compiler may choose, and not just one choice.
    pub fn is_free(&self) -> bool {
        self.settings.nondeterminism != Nondeterminism::None
    }

    /// Whether the run holds the code to its promises, such as `align` and `!range`. Random inputs break those so often
    /// that the validator first tries without, and asks only if the two versions differ.
    pub fn checks_promises(&self) -> bool {
        self.is_free() || self.settings.unlisted_memory.is_none()
    }

    /// Frees the stack objects of `wave` from position `first` on.
    pub fn free_objects(&mut self, wave: &mut Wavefront, first: usize) {
        let threads = wave.all_threads();
        for object in wave.objects.drain(first.min(wave.objects.len())..) {
            for thread in threads.iter() {
                self.outcome.memory.forget(Space::Private(wave.first_thread + thread as u32), object.clone());
            }
        }
    }
}

/// Where the threads go after a step.
pub(super) enum Next {
    Continue,
    /// These take the edge, and the others go on.
    Branch(ThreadMask, Edge),
    /// `callers` call a routine, which starts with `threads`. The others make the call afterwards.
    Call {
        routine: usize,
        callers: ThreadMask,
        threads: ThreadMask,
    },
    /// These threads have made a call to another module. The others make theirs next.
    Called(ThreadMask),
    Return,
    EndOfWave,
    /// On, after a read that may be waiting for another wave.
    Polled,
    /// On, once all the other waves wait as well.
    Wait,
}

/// What a step works on.
pub(super) struct Context<'c, 'r, 'm> {
    pub group: &'c mut Workgroup<'r, 'm>,
    pub wave: &'c mut Wavefront,
    pub site: Site<'m>,
    pub is_in_callee: bool,
    /// The threads that take part. There is at least one.
    pub active: ThreadMask,
}

impl Context<'_, '_, '_> {
    /// The workgroup's number for a thread of this wave.
    pub fn in_workgroup(&self, thread: usize) -> u32 {
        self.wave.first_thread + thread as u32
    }

    pub fn environment(&self) -> Environment {
        let RunSettings { carries, nondeterminism, .. } = self.group.settings;
        let rules = Rules { mode: self.wave.mode, carries };
        Environment { threads: self.wave.registers.threads, active: self.active.0, rules, nondeterminism }
    }

    /// Adds to the events of a thread of this wave, if the run records any.
    pub fn record(&mut self, thread: usize, kind: EventKind) -> Result<(), Stop> {
        if !self.group.settings.recording.includes(&kind) {
            return Ok(());
        }
        let (thread, threads) = (self.in_workgroup(thread), self.group.state.thread_count());
        self.group.outcome.record(thread, threads, Event { site: self.site, kind })
    }
}
