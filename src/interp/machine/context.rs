//! The state that an operation can read and change.

use std::ptr;

use super::linked::{Linked, Routine};
use super::wavefront::Wavefront;
use crate::interp::launch::Image;
use crate::interp::outcome::Stop;
use crate::interp::{Decision, Event, EventKind, Outcome, RunSettings, State, ThreadMask, Touch};
use crate::ir::{Block, Id, Inst, InstRef};
use crate::semantics::Word;
use crate::target::Flags;

/// What the waves share.
pub(super) struct Workgroup<'r, 'm> {
    pub program: &'r Linked<'m>,
    pub state: &'r State,
    pub settings: RunSettings<'r>,
    pub image: Image<'r>,
    pub outcome: Outcome<'m>,
    /// The memory accesses of the current step. They are collected only if the run has an observer.
    pub touches: Option<Vec<Touch>>,
}

impl Workgroup<'_, '_> {
    /// How far apart to put stack objects.
    pub fn spacing(&self) -> u64 {
        self.settings.salt.unwrap_or(0) % 64
    }
}

/// Where a wave goes after a step.
pub(super) enum Next {
    Continue,
    Jump(Block),
    /// Continue, after an atomic or volatile read. The wave may be spinning until another wave writes.
    Polled,
    /// Wait at a barrier until all the other waves have reached one or ended.
    Wait,
}

/// What an operation works on.
pub(super) struct Context<'c, 'r, 'm> {
    pub group: &'c mut Workgroup<'r, 'm>,
    pub wave: &'c mut Wavefront,
    pub routine: &'c Routine<'m>,
    /// The instruction that is being executed. Some steps that end a block have none.
    pub inst: Option<Inst>,
    pub block: Block,
    /// The threads that take part.
    pub active: ThreadMask,
}

impl<'m> Context<'_, '_, 'm> {
    pub fn inst(&self) -> Option<InstRef<'m>> {
        self.inst.map(|inst| self.routine.func.inst(inst))
    }

    /// Records for coverage which results a comparison had. `mask` is its result, with a bit for each thread.
    pub fn note_decision(&mut self, mask: Word, has_tie: bool) {
        let Some(inst) = self.inst.filter(|_| ptr::eq(self.routine, &self.group.program.routines[0])) else { return };
        // A scalar comparison counts even while no thread is active.
        let threads = if self.active.is_empty() && self.inst().is_some_and(|inst| inst.is(Flags::SALU)) {
            1
        } else {
            self.active.0
        };
        let happened = [(!mask).bits & threads != 0, mask.bits & threads != 0, has_tie && threads != 0];
        for (decision, _) in Decision::ALL.into_iter().zip(happened).filter(|&(_, has_happened)| has_happened) {
            self.group.outcome.decisions.insert(decision.index(inst.index()));
        }
    }

    /// Records an event for `thread` of this wave, if the run's [`Recording`] level includes it.
    pub fn record(&mut self, thread: usize, kind: EventKind) -> Result<(), Stop> {
        let Some(inst) = self.inst().filter(|_| self.group.settings.recording.includes(&kind)) else { return Ok(()) };
        let (thread, threads) = (self.wave.first_thread + thread as u32, self.group.state.thread_count());
        self.group.outcome.record(thread, threads, Event { site: inst.into(), kind })
    }
}
