//! A view of each step of a run of MIR, with its instruction and its registers.

use super::decode::Step;
use super::linked::Routine;
use super::operands::place_of;
use super::place::Place;
use super::wavefront::{Position, Wavefront};
use crate::interp::{LaneId, ThreadMask, Touch};
use crate::ir::{InstRef, RegOperand};
use crate::semantics::Word;
use crate::target::PhysReg;

pub(crate) trait Observer<'m> {
    /// Called after each step, and also for the one that stops the run.
    fn step(&mut self, step: &Executed<'_, 'm>);
}

/// A step that has just run. One instruction may take several: a PHI copies its inputs in the predecessors, and a
/// `dead` result is written and then made undefined.
pub(crate) struct Executed<'s, 'm> {
    pub inst: InstRef<'m>,
    /// The threads that took part.
    pub active: ThreadMask,
    pub touches: &'s [Touch],
    pub(super) step: &'s Step,
    pub(super) position: Position,
    pub(super) routine: &'s Routine<'m>,
    pub(super) wave: &'s Wavefront,
}

impl Executed<'_, '_> {
    /// Whether the instruction's results are now in place.
    pub fn completes(&self) -> bool {
        self.step.completes
    }

    /// The threads that are at this instruction. This differs from `active` for a PHI, which is also copied in inactive
    /// threads.
    pub fn present(&self) -> ThreadMask {
        if self.inst.is_phi() { self.wave.exec } else { self.active }
    }

    /// The index in the workgroup of this wave's thread 0.
    pub fn first_thread(&self) -> u32 {
        self.wave.first_thread
    }

    pub fn lanes(&self, operand: RegOperand) -> impl Iterator<Item = LaneId> + use<> {
        lanes_of(self.routine, self.step, operand)
    }

    /// The 16 bits that `lane` now holds in a thread of this wave.
    pub fn value(&self, lane: LaneId, thread: usize) -> Word {
        self.wave.read(Place { first: lane.index, lanes: 1, per_thread: lane.is_per_thread }, thread)
    }
}

/// The lanes that an operand of `step` names.
pub(super) fn lanes_of(routine: &Routine, step: &Step, operand: RegOperand) -> impl Iterator<Item = LaneId> + use<> {
    let mut place = place_of(&routine.vregs, operand);
    if operand.overlaps(PhysReg::SCC) {
        place = Place { lanes: 1, per_thread: step.op.has_per_thread_scc(), ..place };
    }
    place.lane_ids()
}
