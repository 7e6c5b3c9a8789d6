//! Tracks the memory operations that may be outstanding at one point in the code.

use smallvec::SmallVec;

use crate::codegen::dataflow::DataflowState;
use crate::target::gfx11::{COUNTERS, LGKM_CNT, VM_CNT};
use crate::target::{Counter, Events, PhysReg, Wait};

#[derive(Clone, Debug, Default)]
pub(super) struct Scoreboard {
    /// The kinds of operation that may be outstanding. Each kind belongs to one counter.
    events: Events,
    /// Whether a scalar load from memory that is not invariant may be outstanding.
    has_mutable_load: bool,
    has_image_access: bool,
    results: SmallVec<[PendingWrite; 8]>,
}

/// A register that a load has yet to write. It covers whole dwords, because a write to one half disturbs the other.
#[derive(Clone, Copy, Debug)]
struct PendingWrite {
    reg: PhysReg,
    counter: Counter,
    /// How many later operations the counter has counted, on the path with the fewest.
    younger: u8,
}

/// Whether those of the `pending` operations that `counter` counts complete in the order in which they were issued.
fn is_ordered(counter: Counter, pending: Events) -> bool {
    let events = pending & counter.events;
    !events.contains(Events::SCALAR_LOAD) && events.bits().count_ones() <= 1
}

impl Scoreboard {
    /// Records an outstanding result, and returns whether that makes any wait stricter.
    fn expect(&mut self, new: PendingWrite) -> bool {
        match self.results.iter_mut().find(|old| (old.reg, old.counter) == (new.reg, new.counter)) {
            Some(old) if old.younger <= new.younger => return false,
            Some(old) => *old = new,
            None => self.results.push(new),
        }
        true
    }

    /// Notes an operation that will write `results`.
    pub fn issue(&mut self, events: Events, results: impl IntoIterator<Item = PhysReg>) {
        self.events |= events;
        for older in &mut self.results {
            older.younger = (older.younger + u8::from(older.counter.counts(events))).min(older.counter.max - 1);
        }
        for reg in results.into_iter().map(|reg| reg.first_dword().slice(0, reg.lanes().max(2))) {
            for counter in COUNTERS.counting(events) {
                self.expect(PendingWrite { reg, counter, younger: 0 });
            }
        }
    }

    pub fn note_image_access(&mut self) {
        self.has_image_access = true;
    }

    pub fn has_image_access(&self) -> bool {
        self.has_image_access
    }

    pub fn note_mutable_scalar_load(&mut self) {
        self.has_mutable_load = true;
    }

    pub fn has_scalar_load(&self) -> bool {
        self.events.contains(Events::SCALAR_LOAD)
    }

    pub fn has_mutable_scalar_load(&self) -> bool {
        self.has_mutable_load
    }

    /// The value that `counter` must fall to before all registers that `matters` accepts have been written.
    pub fn count_for(&self, counter: Counter, matters: impl Fn(PhysReg) -> bool) -> u8 {
        let owed = self.results.iter().filter(|result| result.counter == counter && matters(result.reg));
        match owed.map(|result| result.younger).min() {
            None => Wait::ANY,
            Some(younger) if is_ordered(counter, self.events) => younger,
            Some(_) => 0,
        }
    }

    pub fn has_pending_results(&self) -> bool {
        !self.results.is_empty()
    }

    pub fn is_pending(&self, reg: PhysReg) -> bool {
        self.results.iter().any(|result| result.reg.overlaps(reg))
    }

    pub fn is_idle(&self, counter: Counter) -> bool {
        !counter.counts(self.events)
    }

    /// `wait`, without the counters that are idle.
    pub fn needed_part(&self, mut wait: Wait) -> Wait {
        for counter in COUNTERS.all.iter().copied().filter(|&counter| self.is_idle(counter)) {
            wait[counter] = Wait::ANY;
        }
        wait
    }

    /// Updates the scoreboard for a wait that has run.
    pub fn complete(&mut self, wait: Wait) {
        let events = self.events;
        self.results.retain(|&mut PendingWrite { counter, younger, .. }| match wait[counter] {
            0 => false,
            count => younger < count || !is_ordered(counter, events),
        });
        for counter in COUNTERS.all.iter().copied().filter(|&counter| wait[counter] == 0) {
            self.events -= counter.events;
        }
        self.has_mutable_load &= wait[LGKM_CNT] != 0;
        self.has_image_access &= wait[VM_CNT] != 0;
    }
}

impl DataflowState for Scoreboard {
    fn join(&mut self, other: &Self) -> bool {
        let before = (self.events, self.has_mutable_load, self.has_image_access);
        self.events |= other.events;
        self.has_mutable_load |= other.has_mutable_load;
        self.has_image_access |= other.has_image_access;
        let grew = before != (self.events, self.has_mutable_load, self.has_image_access);
        other.results.iter().fold(grew, |grew, &result| self.expect(result) | grew)
    }
}
