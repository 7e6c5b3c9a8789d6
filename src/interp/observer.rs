//! A view of each step of a run, for traces and for finding where a value came from.

use super::operands::place_of;
use super::ops::{Compute, Op};
use super::place::{Place, Source};
use super::program::{Code, Step};
use super::wavefront::Wavefront;
use super::{Address, Semantics, ThreadMask};
use crate::ir::{Block, InstRef, RegFlags, RegOperand};
use crate::semantics::{BitVector, Format, Word};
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
    /// One bit for each byte that holds something else afterwards.
    pub changed: u8,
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
    pub fn present(&self) -> ThreadMask {
        if self.inst.is_phi() { self.wave.exec } else { self.active }
    }

    /// The workgroup's number for thread 0 of this wave.
    pub fn first_thread(&self) -> u32 {
        self.wave.first_thread
    }

    pub fn block(&self) -> Block {
        self.step.block
    }

    /// Whether every thread that the wave started with takes part.
    pub fn is_in_all_threads(&self) -> bool {
        self.active.covers(self.wave.launched)
    }

    /// Whether this stores nothing, and yet what it reads is compared or decides where control goes.
    pub fn is_observable(&self) -> bool {
        let has_effect = matches!(self.step.op, Op::Call(_) | Op::Return(_) | Op::Control(_) | Op::Mode(_));
        has_effect || self.step.writes_exec || matches!(&self.step.op, Op::Opaque(opaque) if opaque.is_event())
    }

    /// What an access to memory promises.
    pub fn semantics(&self) -> Semantics {
        if let Op::Memory(access) = &self.step.op { access.semantics } else { Semantics::empty() }
    }

    fn computations(&self) -> &[Compute] {
        self.step.op.computations()
    }

    /// The lanes that are read as floats.
    pub fn float_inputs(&self) -> impl Iterator<Item = (LaneId, Format)> {
        let sources = self.computations().iter().flat_map(|compute| {
            (0..3).filter_map(|index| match compute.sources()[index] {
                Source::Register(place) => Some((place, compute.alu().source_format(index)?)),
                Source::Constant(_) => None,
            })
        });
        sources.flat_map(|(place, format)| LaneId::all_of(place).map(move |lane| (lane, format)))
    }

    pub fn computes_float(&self) -> bool {
        self.computations().iter().any(|compute| compute.alu().result_format().is_some())
    }

    /// Whether the result is a NaN in every thread, so that it says nothing about the operands.
    pub fn gives_only_nans(&self) -> bool {
        let gives_nans = |compute: &Compute| {
            let is_nan = |format: Format, thread| {
                self.wave.read(compute.result(), thread).low(format.bits()).bits == format.nan()
            };
            compute.alu().result_format().is_some_and(|format| self.active.iter().all(|thread| is_nan(format, thread)))
        };
        !self.computations().is_empty() && self.computations().iter().all(gives_nans)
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
