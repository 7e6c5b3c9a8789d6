//! A view of each step of a run that does not depend on the language of the code.
//!
//! The validator watches runs to infer the types of arguments, to see which results reach memory, to find races, and to
//! trace a wrong value to its origin.

use super::address::Address;
use super::events::MemorySemantics;
use super::site::Site;
use super::threads::ThreadMask;
use crate::semantics::{BitVector, Format, Word};
use crate::target::PhysReg;

pub(crate) trait Watcher<'m> {
    /// Called after each step, and also for the one that stops the run.
    fn step(&mut self, step: &Watched<'_, 'm>);
}

/// A step that one wave has just taken. An instruction may take several.
pub(crate) struct Watched<'s, 'm> {
    pub site: Site<'m>,
    pub block: usize,
    /// The step is in a callee, and not in the function under test.
    pub is_in_callee: bool,
    /// The index in the workgroup of this wave's thread 0.
    pub first_thread: u32,
    /// The threads that took part.
    pub active: ThreadMask,
    /// Every thread that the wave started with took part.
    pub is_in_all_threads: bool,
    pub touches: &'s [Touch],
    pub flow: &'s Dataflow,
    pub probe: &'s dyn Probe,
}

/// Reads the wave's values as the step has left them.
pub(crate) trait Probe {
    fn value(&self, lane: LaneId, thread: usize) -> Word;

    /// For a comparison, its two operands.
    fn compared(&self, thread: usize) -> Option<[Word; 2]>;

    /// Whether the result is a NaN in every active thread, so that it says nothing about the operands.
    fn gives_only_nans(&self) -> bool;

    /// The lanes that hold the argument register `reg` when the function starts.
    fn argument_lanes(&self, reg: PhysReg) -> Vec<LaneId>;
}

/// Identifies one lane of a wave's registers. The low half of a dword has an even index, and its high half the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LaneId {
    pub(super) index: u32,
    /// Only the active threads write it.
    pub is_per_thread: bool,
}

impl LaneId {
    pub fn index(self) -> usize {
        self.index as usize
    }
}

/// What a step reads and writes. It is the same each time that the step is taken.
#[derive(Default)]
pub(crate) struct Dataflow {
    /// For a copy, each destination lane and its source lane. A constant or undefined source is `None`.
    pub moves: Option<Vec<(LaneId, Option<LaneId>)>>,
    pub inputs: Vec<LaneId>,
    /// The input lanes that can affect the result. Each has the number that `Returned::number` would give it.
    pub needed: Vec<(u32, LaneId)>,
    /// The input lanes whose use reveals their type.
    pub uses: Vec<(LaneId, LaneUse)>,
    /// The data of a store, in the order of its bytes. `None` stands for an undefined lane.
    pub stored: Vec<Option<LaneId>>,
    pub outputs: Vec<LaneId>,
    /// The lanes of an access that must end up in SGPRs. If its threads disagree on one, llc adds a waterfall loop.
    pub scalar_inputs: Vec<LaneId>,
    /// For each lane of a virtual register that the step defines, a hash of its name, by which to find it in another
    /// version.
    pub names: Vec<(LaneId, u64)>,
    pub is_comparison: bool,
    pub computes_float: bool,
    /// It computes a result from its inputs, and is not dead code.
    pub is_useful: bool,
    /// Its inputs are observable although it stores nothing, as with a call, a return or a branch.
    pub is_observable: bool,
    /// The ordering and cache policy of its memory access.
    pub semantics: MemorySemantics,
    pub synchronization: Option<Synchronization>,
    /// For LLVM IR, set on the step after which an instruction is done.
    pub completion: Option<Completion>,
}

/// The value that an instruction of LLVM IR has defined.
pub(crate) struct Completion {
    /// Without the `%`. It is empty if the value has no name.
    pub name: String,
    /// The width and the lanes of each element, or of each 64 bits of a wider one. There are none for `void`.
    pub elements: Vec<(u32, Vec<LaneId>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LaneUse {
    /// An address, an index or a bound.
    Integer,
    Float(Format),
    /// Part of the dword with this number in a buffer descriptor.
    Descriptor(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Synchronization {
    /// It keeps the accesses of the wave's own threads in order.
    Fence,
    /// It also waits for the other waves.
    Barrier,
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
    /// One bit for each byte whose value the access changed.
    pub changed: u8,
}

impl Touch {
    pub(super) fn changed_bytes(old: Word, new: Word, bytes: u32) -> u8 {
        (0..bytes).map(|index| u8::from(old.field(8 * index, 8) != new.field(8 * index, 8)) << index).sum()
    }

    pub fn covers(&self, address: Address) -> bool {
        address.space == self.address.space && address.offset.wrapping_sub(self.address.offset) < self.bytes.into()
    }
}
