//! What the symbolic thread does, in one version of a function, that another thread or a caller could see.

use std::collections::BTreeMap;

use super::addresses::Cell;
use crate::interp::events::{Cache, Fence, MemorySemantics};
use crate::interp::schedule::Sync;
use crate::symbolic::{Guard, SymBits, SymWord};
use crate::target::Action;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::interp) enum Synchronization {
    Barrier,
    /// The second half of a split barrier.
    Wait,
    WaveBarrier,
    Fence(Fence),
    /// One bit for each cache that is invalidated, and above those one for each that is written back.
    Caches(u8),
    /// A volatile or atomic access of this many bytes.
    Access(Action, u32, MemorySemantics),
}

impl Synchronization {
    /// `None` if `sync` has no symbolic meaning.
    pub fn of<R>(sync: Sync<R>) -> Option<Self> {
        Some(match sync {
            Sync::Barrier | Sync::Signal { is_first: None } => Self::Barrier,
            Sync::Wait => Self::Wait,
            Sync::WaveBarrier => Self::WaveBarrier,
            Sync::Fence(fence) => Self::Fence(fence),
            Sync::Caches { written_back, invalidated } => Self::caches(written_back, invalidated),
            Sync::Signal { is_first: Some(_) } | Sync::DebugTrap => return None,
        })
    }

    pub fn caches(written_back: &[Cache], invalidated: &[Cache]) -> Self {
        let mask = |caches: &[Cache]| caches.iter().fold(0, |mask, &cache| mask | 1 << cache as u8);
        Self::Caches(mask(written_back) << Cache::ALL.len() | mask(invalidated))
    }
}

/// A point at which other threads may see memory and change it. AFTER must have the same ones in the same order.
#[derive(Clone)]
pub(super) struct Event {
    pub kind: Synchronization,
    /// Where the thread is held up by it. A barrier stops the inactive threads too.
    pub path: Guard,
    pub active: Guard,
    /// The address and the operands of an access.
    pub access: Option<(Cell, [SymWord; 2])>,
}

#[derive(Clone, Copy)]
pub(super) struct Store {
    pub cell: Cell,
    pub guard: Guard,
    pub value: SymBits<8>,
}

/// A plain load or store of one byte.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub guard: Guard,
    pub is_store: bool,
    pub is_speculable: bool,
    /// The first cell and the size of the aligned block that the access lies in. If one byte of that is mapped, all are.
    pub block: (Cell, u32),
    pub cache_policy: MemorySemantics,
}

/// Sixteen bits of a returned register. See `Returned` for the two ways of naming it.
pub(in crate::interp) struct ReturnedLane {
    pub number: u32,
    pub physical: Option<u32>,
    pub guard: Guard,
    pub value: SymBits<16>,
}

pub(in crate::interp) struct Trace {
    /// The plain stores before each event, and those after the last.
    pub(super) stores: Vec<Vec<Store>>,
    pub(super) events: Vec<Event>,
    pub(super) uses: BTreeMap<Cell, Vec<Use>>,
    pub returned: Vec<ReturnedLane>,
    /// The float mode with which each path returns. It is `None` if the wave ends.
    pub exits: Vec<(Guard, Option<u32>)>,
}

impl Default for Trace {
    fn default() -> Self {
        let (events, uses, returned, exits) = Default::default();
        Self { stores: vec![Vec::new()], events, uses, returned, exits }
    }
}
