//! The memory operations that may be outstanding at one point in the code.

use smallvec::SmallVec;

use crate::codegen::guards::InFlight;
use crate::target::{Counter, Events, PhysReg, Wait};

#[derive(Clone, Debug, Default)]
pub(super) struct Scoreboard {
    queues: [Queue; 3],
}

/// What one counter may be counting.
#[derive(Clone, Debug, Default)]
struct Queue {
    events: Events,
    /// A scalar load of memory that a store may change.
    has_mutable_load: bool,
    results: SmallVec<[Outstanding; 8]>,
}

/// Whole 32-bit registers that an operation has yet to write. A write to one half disturbs the other.
#[derive(Clone, Copy, Debug)]
struct Outstanding {
    reg: PhysReg,
    /// The fewest operations that the counter has counted since, on any path.
    younger: u8,
}

impl Queue {
    fn is_ordered(&self) -> bool {
        !self.events.contains(Events::SCALAR_LOAD) && self.events.bits().count_ones() <= 1
    }

    /// Returns whether that makes any wait stricter.
    fn expect(&mut self, new: Outstanding) -> bool {
        match self.results.iter_mut().find(|old| old.reg == new.reg) {
            Some(old) if old.younger <= new.younger => return false,
            Some(old) => *old = new,
            None => self.results.push(new),
        }
        true
    }
}

impl Scoreboard {
    fn queue(&self, counter: Counter) -> &Queue {
        &self.queues[counter as usize]
    }

    /// Notes an operation that will write `result`.
    pub fn issue(&mut self, events: Events, result: Option<PhysReg>) {
        for (counter, queue) in Counter::ALL.into_iter().zip(&mut self.queues) {
            if !events.intersects(counter.events()) {
                continue;
            }
            queue.events |= events & counter.events();
            queue.results.iter_mut().for_each(|result| result.younger = (result.younger + 1).min(Wait::ANY - 1));
            if let Some(reg) = result {
                queue.expect(Outstanding { reg: reg.first_dword().slice(0, reg.lanes().max(2)), younger: 0 });
            }
        }
    }

    pub fn note_mutable_scalar_load(&mut self) {
        self.queues[Counter::Lgkm as usize].has_mutable_load = true;
    }

    pub fn has_mutable_scalar_load(&self) -> bool {
        self.queue(Counter::Lgkm).has_mutable_load
    }

    /// The count at which `counter` owes nothing to any register that `matters`.
    pub fn count_for(&self, counter: Counter, matters: impl Fn(PhysReg) -> bool) -> u8 {
        let queue = self.queue(counter);
        match queue.results.iter().filter(|result| matters(result.reg)).map(|result| result.younger).min() {
            None => Wait::ANY,
            Some(younger) if queue.is_ordered() => younger,
            Some(_) => 0,
        }
    }

    pub fn owes_results(&self) -> bool {
        self.queues.iter().any(|queue| !queue.results.is_empty())
    }

    pub fn owes(&self, reg: PhysReg) -> bool {
        self.queues.iter().any(|queue| queue.results.iter().any(|result| result.reg.overlaps(reg)))
    }

    pub fn is_idle(&self, counter: Counter) -> bool {
        self.queue(counter).events.is_empty()
    }

    /// `wait`, without the counters that are idle.
    pub fn needed_part(&self, mut wait: Wait) -> Wait {
        for counter in Counter::ALL.into_iter().filter(|&counter| self.is_idle(counter)) {
            wait[counter] = Wait::ANY;
        }
        wait
    }

    pub fn complete(&mut self, wait: Wait) {
        for (counter, queue) in Counter::ALL.into_iter().zip(&mut self.queues) {
            match wait[counter] {
                0 => *queue = Queue::default(),
                count if queue.is_ordered() => queue.results.retain(|result| result.younger < count),
                _ => {}
            }
        }
    }
}

impl InFlight for Scoreboard {
    fn absorb(&mut self, other: &Self) -> bool {
        let mut grew = false;
        for (ours, theirs) in self.queues.iter_mut().zip(&other.queues) {
            let before = (ours.events, ours.has_mutable_load);
            ours.events |= theirs.events;
            ours.has_mutable_load |= theirs.has_mutable_load;
            grew |= before != (ours.events, ours.has_mutable_load);
            theirs.results.iter().for_each(|&result| grew |= ours.expect(result));
        }
        grew
    }
}
