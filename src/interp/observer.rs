//! A view of each step of a run, for traces and for finding where a value came from.

use super::operands::place_of;
use super::ops::Op;
use super::place::{Place, Source};
use super::program::{Code, Step};
use super::wavefront::Wavefront;
use super::{Address, ThreadMask, Word};
use crate::ir::{InstRef, RegFlags, RegOperand};
use crate::target::{Flags, PhysReg};

pub(crate) trait Observer<'m> {
    /// Called after each step, and also for the one that stops the run.
    fn step(&mut self, step: &Executed<'_, 'm>);
}

/// One lane of a wave's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LaneId(u32, bool);

impl LaneId {
    fn all_of(place: Place) -> impl Iterator<Item = Self> {
        place.each_lane().map(|lane| Self(lane.first, lane.per_thread))
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether only active threads write it.
    pub fn is_per_thread(self) -> bool {
        self.1
    }
}

/// One thread's access to memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    /// Counted within the workgroup.
    pub thread: u32,
    pub address: Address,
    pub bytes: u32,
    pub reads: bool,
    pub writes: bool,
}

impl Touch {
    pub fn covers(&self, address: Address) -> bool {
        address.space == self.address.space && address.offset.wrapping_sub(self.address.offset) < self.bytes.into()
    }
}

/// An instruction may take several steps: a PHI gathers its inputs in the predecessors, and a
/// `dead` result is made and then forgotten.
pub(crate) struct Executed<'s, 'm> {
    pub inst: InstRef<'m>,
    /// The threads that took part.
    pub active: ThreadMask,
    pub touches: &'s [Touch],
    pub(super) step: &'s Step,
    pub(super) code: &'s Code<'m>,
    pub(super) wave: &'s Wavefront,
}

impl Executed<'_, '_> {
    /// Whether the instruction's results are now in place.
    pub fn completes(&self) -> bool {
        self.step.completes
    }

    /// The threads that are at this instruction. A PHI is also carried out for those that are elsewhere.
    #[cfg(test)]
    pub fn present(&self) -> ThreadMask {
        if self.inst.is_phi() { self.wave.exec } else { self.active }
    }

    /// The workgroup's number for thread 0 of this wave.
    pub fn first_thread(&self) -> u32 {
        self.wave.first_thread
    }

    /// Whether this orders the memory accesses of different threads.
    pub fn is_fence(&self) -> bool {
        matches!(self.step.op, Op::Barrier | Op::Fence)
    }

    pub fn lanes(&self, operand: RegOperand) -> impl Iterator<Item = LaneId> + use<> {
        let mut place = place_of(&self.code.vregs, operand);
        if operand.overlaps(PhysReg::SCC) {
            place = Place { lanes: 1, per_thread: self.step.op.has_per_thread_scc(), ..place };
        }
        LaneId::all_of(place)
    }

    /// The 16 bits that `lane` now holds in a thread of this wave.
    pub fn value(&self, lane: LaneId, thread: usize) -> Word {
        self.wave.registers.read(Place { first: lane.0, lanes: 1, per_thread: lane.1 }.into(), thread)
    }

    pub fn is_comparison(&self) -> bool {
        matches!(&self.step.op, Op::Compute(compute) if compute.is_comparison())
    }

    /// For a comparison, what its operands now hold in a thread of this wave.
    pub fn compared(&self, thread: usize) -> Option<[Word; 2]> {
        let Op::Compute(compute) = &self.step.op else { return None };
        let bits = compute.is_comparison().then(|| self.inst.opcode().comparison())??.bits;
        Some(compute.operands().map(|source| self.wave.read(source, thread).low(bits)))
    }

    /// For a step that only moves lanes, each lane written and the one that it came from, if any.
    pub fn moves(&self) -> Option<impl Iterator<Item = (LaneId, Option<LaneId>)>> {
        let Op::Transfer(transfer) = &self.step.op else { return None };
        let origin = |source| match source {
            Source::Register(place) => LaneId::all_of(place).next(),
            Source::Constant(_) => None,
        };
        Some(transfer.moves().filter_map(move |(to, from)| Some((LaneId::all_of(to).next()?, origin(from)))))
    }

    /// For any other step, the lanes that it writes.
    pub fn outputs(&self) -> impl Iterator<Item = LaneId> {
        // An implicit definition of a tuple only says that the tuple is live, unless a call makes it.
        let is_real = |def: &RegOperand| {
            let is_tuple = def.physical_reg().is_some_and(|reg| reg.place().is_some());
            !(is_tuple && def.is(RegFlags::IMPLICIT)) || self.inst.is(Flags::CALL)
        };
        self.inst.defs().filter(is_real).flat_map(|def| self.lanes(def))
    }
}
