//! Checks each acquire. It must complete, and then invalidate each cache from the farthest to the nearest, all before
//! the next access to shared memory. In any other order, a cache could refill with stale lines.

use super::order::{Scope, Synchronizing, is_shared, performs};
use crate::ir::InstRef;
use crate::target::{CacheControl, Counter, Events, Flags, Target, Wait};
use crate::verify::paths::{Direction, Paths, Seen};
use crate::verify::waits::events;
use crate::verify::{Finding, Rule};

/// The steps of an acquire that one path has not performed yet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pending {
    /// The counters that must still be awaited.
    queues: [Option<Queue>; Counter::COUNT],
    invalidations: &'static [CacheControl],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Queue {
    counter: Counter,
    /// How many accesses have been issued after the acquire.
    younger: u8,
}

pub(super) fn check(paths: &Paths, all: &[Synchronizing]) -> Vec<Finding> {
    let (mut findings, mut seen) = (Vec::new(), Seen::default());
    for it in all {
        let (pending, mut found) = (Pending::by(it, paths.func.target), None);
        if pending.missing().is_none() {
            continue;
        }
        paths.follow(it.point, Direction::Forward, pending, &mut seen, |inst, pending| {
            let pending = pending.after(inst);
            let missing = pending.missing()?;
            if (is_shared(inst) || inst.is(Flags::CALL | Flags::RETURN)) && !it.is_repeated_by(inst) {
                found.get_or_insert((inst, missing));
                return None;
            }
            Some(pending)
        });
        findings.extend(found.map(|(next, missing)| {
            Finding::on(Rule::MemoryModel, it.inst, format!("this acquire lacks {missing}"), "acquires here")
                .label_inst(next, "and it must come before this")
                .with_consequence("A later load may read what was there before the other wave's release.")
        }));
    }
    findings
}

impl Pending {
    fn by(acquire: &Synchronizing, target: Target) -> Self {
        let order = acquire.orders.acquire;
        let queue = |&counter: &Counter| {
            let is_ordered =
                if counter.counts(Events::LDS) { order.lds > Scope::Wave } else { order.spans_caches(target) };
            (is_ordered && counter.counts(events(acquire.inst))).then_some(Queue { counter, younger: 0 })
        };
        let invalidations = order.coherence(target).invalidations;
        Self { queues: std::array::from_fn(|index| target.isa.counters.all.get(index).and_then(queue)), invalidations }
    }

    fn after(mut self, inst: InstRef) -> Self {
        let wait = inst.wait().unwrap_or(Wait::NONE);
        for queue in &mut self.queues {
            *queue = queue.filter(|queue| wait[queue.counter] > queue.younger).map(|Queue { counter, younger }| {
                let is_queued = inst.is(Flags::VMEM | Flags::DS) && counter.counts(events(inst));
                Queue { counter, younger: (younger + u8::from(is_queued)).min(counter.max - 1) }
            });
        }
        // LDS does not go through these caches.
        if let [next, rest @ ..] = self.invalidations
            && performs(inst, *next)
            && self.queues.iter().flatten().all(|queue| queue.counter.counts(Events::LDS))
        {
            self.invalidations = rest;
        }
        self
    }

    /// The first step that is still missing.
    fn missing(self) -> Option<Missing> {
        let wait = self.queues.iter().flatten().next().map(|queue| Missing::Wait(queue.counter));
        wait.or(self
            .invalidations
            .split_first()
            .map(|(&next, rest)| Missing::Invalidation { next, is_last: rest.is_empty() }))
    }
}

enum Missing {
    Wait(Counter),
    Invalidation { next: CacheControl, is_last: bool },
}

impl std::fmt::Display for Missing {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Wait(counter) => write!(out, "its wait on `{}`", counter.name()),
            Self::Invalidation { next, is_last: false } => write!(out, "{next} after its wait"),
            Self::Invalidation { next, is_last: true } => write!(out, "{next} as its last step"),
        }
    }
}
