//! Events: the actions of a thread that another thread, a callee or a device could observe before the function ends.

use std::fmt;

use super::address::{Address, Space};
use super::site::Site;
use crate::llvm_ir::{Atomic, AtomicOrdering, SyncScope};
use crate::semantics::Word;
use crate::target::{Action, Behaviour, CacheControl, CachePolicyFormat, Coherence, Family, Opcode, PhysReg, Target};

/// What one instruction did in one thread.
#[derive(Clone)]
pub(crate) struct Event<'m> {
    pub site: Site<'m>,
    pub kind: EventKind,
}

#[derive(Clone)]
pub(crate) enum EventKind {
    Access(AccessEvent),
    /// A barrier, or on RDNA4 the signal with which one begins.
    Barrier,
    /// The wait with which a split barrier ends.
    BarrierWait,
    Fence(Fence),
    Invalidate(Cache),
    /// Dirty lines are written back, so that they can be seen from beyond this cache.
    WriteBack(Cache),
    /// A call to a function that we cannot run, with the callee's address and the values passed to it.
    Call(u64, Box<[(Slot, Word)]>),
    /// An uninterpreted instruction with side effects, with a hash of its opcode and immediate fields, and its inputs.
    Opaque(u64, Box<[(Slot, Word)]>),
}

impl EventKind {
    /// What it stores or passes.
    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut Word> {
        let (stored, passed) = match self {
            Self::Access(access) if access.action != Action::Load => (Some(&mut access.data), &mut [][..]),
            Self::Call(_, passed) | Self::Opaque(_, passed) => (None, &mut passed[..]),
            _ => (None, &mut [][..]),
        };
        stored.into_iter().chain(passed.iter_mut().map(|(_, value)| value))
    }
}

/// An access of a dword or less, or a whole atomic operation.
#[derive(Clone, Copy)]
pub(crate) struct AccessEvent {
    pub address: Address,
    pub bytes: u8,
    pub action: Action,
    pub semantics: MemorySemantics,
    /// What is stored, or the operand of an atomic operation.
    pub data: Word,
}

bitflags::bitflags! {
    /// The ordering, scope and cache policy of an access. A stronger access has all the bits of a weaker one.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct MemorySemantics: u32 {
        const VOLATILE = 1 << 0;
        const ATOMIC = 1 << 1;
        const ACQUIRE = 1 << 2;
        const RELEASE = 1 << 3;
        const SEQ_CST = 1 << 4;
        const WORKGROUP_SCOPE = 1 << 5;
        const AGENT_SCOPE = 1 << 6;
        const SYSTEM_SCOPE = 1 << 7;
        const GLC = 1 << 8;
        const SLC = 1 << 9;
        const DLC = 1 << 10;
        /// The instruction has no memory operand, or several that disagree, so its ordering and scope are unknown.
        const UNSTATED = 1 << 11;
        const INVARIANT = 1 << 12;
        const SCC = 1 << 13;
        const SC0 = 1 << 14;
        const NT = 1 << 15;
        const SC1 = 1 << 16;
        /// The bits of RDNA4's temporal hint, and then its scopes.
        const TH0 = 1 << 17;
        const TH1 = 1 << 18;
        const TH2 = 1 << 19;
        const SCOPE_SE = 1 << 20;
        const SCOPE_DEV = 1 << 21;
        const SCOPE_SYS = 1 << 22;

        const CACHE_POLICY = Self::GLC.bits() | Self::SLC.bits() | Self::DLC.bits()
            | Self::SCC.bits() | Self::SC0.bits() | Self::NT.bits() | Self::SC1.bits()
            | Self::TH0.bits() | Self::TH1.bits() | Self::TH2.bits()
            | Self::SCOPE_SE.bits() | Self::SCOPE_DEV.bits() | Self::SCOPE_SYS.bits();
    }
}

impl MemorySemantics {
    /// The bits of a `Cpol` field. On an atomic operation, the lowest only says whether the old value is returned.
    pub(super) fn of_cache_policy(policy: i64, is_atomic: bool, behaviour: &Behaviour) -> Self {
        let none = Self::empty();
        let (by_bit, by_scope): (&[Self], &[Self]) = match behaviour.cache_policy {
            CachePolicyFormat::Glc => (&[Self::GLC, Self::SLC, Self::DLC, none, Self::SCC], &[]),
            CachePolicyFormat::ScopeBits => (&[Self::SC0, Self::NT, none, none, Self::SC1], &[]),
            CachePolicyFormat::TemporalHint => {
                (&[Self::TH0, Self::TH1, Self::TH2], &[Self::SCOPE_SE, Self::SCOPE_DEV, Self::SCOPE_SYS])
            }
        };
        let bits = by_bit.iter().enumerate().skip(is_atomic.into()).filter(|(bit, _)| policy >> bit & 1 != 0);
        bits.map(|(_, flag)| flag).chain(by_scope.iter().take((policy >> 3 & 3) as usize)).copied().collect()
    }

    pub(super) fn of_ordering(ordering: AtomicOrdering) -> Self {
        let mut semantics = Self::empty();
        semantics.set(Self::ACQUIRE, ordering.acquires());
        semantics.set(Self::RELEASE, ordering.releases());
        semantics.set(Self::SEQ_CST, ordering == AtomicOrdering::SeqCst);
        semantics
    }

    pub(super) fn of_scope(scope: SyncScope) -> Self {
        match scope {
            SyncScope::SingleThread | SyncScope::Wavefront => Self::empty(),
            SyncScope::Workgroup => Self::WORKGROUP_SCOPE,
            SyncScope::Cluster | SyncScope::Agent => Self::WORKGROUP_SCOPE | Self::AGENT_SCOPE,
            SyncScope::System => Self::WORKGROUP_SCOPE | Self::AGENT_SCOPE | Self::SYSTEM_SCOPE,
        }
    }

    /// What `atomic` asks for. An unordered access promises nothing that a run could show.
    pub(super) fn of_atomic(atomic: Option<Atomic>) -> Self {
        match atomic.filter(|atomic| atomic.ordering != AtomicOrdering::Unordered) {
            Some(atomic) => Self::ATOMIC | Self::of_ordering(atomic.ordering) | Self::of_scope(atomic.scope),
            None => Self::empty(),
        }
    }

    /// Whether the access is volatile or atomic, so that a pass may neither drop nor repeat it.
    pub fn is_ordered(self) -> bool {
        self.intersects(Self::VOLATILE | Self::ATOMIC)
    }
}

/// `ATOMIC_FENCE`, which the memory legalizer replaces by waits, write-backs and invalidations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fence {
    /// Some of `ACQUIRE`, `RELEASE` and `SEQ_CST`.
    pub ordering: MemorySemantics,
    /// LLVM's `SyncScope::ID`. Only [`Self::SINGLE_THREAD`] and [`Self::SYSTEM`] are fixed. The other numbers depend on
    /// the order in which llc met the scopes' names.
    pub scope: i64,
    /// We are certain that the legalizer must write back, and invalidate, this many of [`Cache::ALL`].
    written_back: u8,
    invalidated: u8,
    reaches_agent: bool,
}

impl Fence {
    pub const SINGLE_THREAD: i64 = 0;
    pub const SYSTEM: i64 = 1;

    /// The number that stands for any other scope in IR. It is negative, so it is none of LLVM's.
    pub(super) fn named_scope(scope: SyncScope) -> i64 {
        -1 - scope as i64
    }

    /// `reach` has the scopes in which it certainly orders global memory.
    pub(super) fn new(ordering: MemorySemantics, scope: i64, reach: MemorySemantics, target: Target) -> Self {
        let (model, reaches_agent) = (target.isa.memory_model, reach.contains(MemorySemantics::AGENT_SCOPE));
        let coherence = if reach.contains(MemorySemantics::SYSTEM_SCOPE) {
            &model.system
        } else if reaches_agent {
            &model.agent
        } else if reach.contains(MemorySemantics::WORKGROUP_SCOPE) && target.splits_workgroups() {
            &model.workgroup
        } else {
            &Coherence::NONE
        };
        let count = |controls: &[CacheControl], side| {
            let caches =
                |it: &CacheControl| Cache::reached_by(it.opcodes[0], it.policy.applied_to(0), target.isa.behaviour());
            if ordering.contains(side) { controls.iter().flat_map(caches).count() as u8 } else { 0 }
        };
        let written_back = count(coherence.write_back.as_slice(), MemorySemantics::RELEASE);
        let invalidated = count(coherence.invalidations, MemorySemantics::ACQUIRE);
        Self { ordering, scope, written_back, invalidated, reaches_agent }
    }

    pub fn written_back(self) -> &'static [Cache] {
        &Cache::ALL[..self.written_back.into()]
    }

    pub fn invalidated(self) -> &'static [Cache] {
        &Cache::ALL[..self.invalidated.into()]
    }

    /// The fence in a kernel of one wave, which has nobody on another compute unit.
    pub(super) fn for_one_wave(self) -> Self {
        if self.reaches_agent { self } else { Self { invalidated: 0, ..self } }
    }
}

/// The caches by RDNA's names. Where a chip's instruction names a scope, it stands for each cache within that scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cache {
    /// Each compute unit has its own.
    Gl0,
    Gl1,
    /// The whole device shares it.
    L2,
}

impl Cache {
    pub const ALL: [Self; 3] = [Self::Gl0, Self::Gl1, Self::L2];

    /// The caches that `opcode` invalidates or writes back, if its `Cpol` field is `policy`.
    pub(super) fn reached_by(opcode: Opcode, policy: i64, behaviour: &Behaviour) -> &'static [Self] {
        let policy = policy as usize;
        match (opcode.family(), behaviour.cache_policy) {
            (Family::BUFFER_GL0_INV, _) => &[Self::Gl0],
            (Family::BUFFER_GL1_INV, _) => &[Self::Gl1],
            (Family::BUFFER_WBINVL1 | Family::BUFFER_WBINVL1_VOL, _) => &[Self::Gl0, Self::Gl1],
            (Family::BUFFER_INVL2, _) => &[Self::L2],
            (_, CachePolicyFormat::Glc) => &Self::ALL,
            // Together, `sc1` and `sc0` number a scope.
            (_, CachePolicyFormat::ScopeBits) => &Self::ALL[..policy >> 3 & 2 | policy & 1],
            (_, CachePolicyFormat::TemporalHint) => &Self::ALL[..policy >> 3 & 3],
        }
    }
}

/// Where a value is passed to a callee or to an uninterpreted instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slot {
    /// Sixteen bits of an operand.
    Operand {
        number: u32,
        lane: u32,
    },
    Register(PhysReg),
    /// The dword at this distance from the stack pointer.
    Stack(u32),
    /// A dword of a stack object whose address the callee has.
    Object {
        id: u32,
        offset: u32,
    },
}

impl Slot {
    pub fn bits(self) -> u32 {
        match self {
            Self::Operand { .. } => 16,
            Self::Register(PhysReg::EXEC) => 64,
            _ => 32,
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Operand { number, lane } => write!(out, "lane {lane} of input {number}"),
            Self::Register(reg) => write!(out, "`{reg}`"),
            Self::Stack(offset) => write!(out, "the stack argument at offset {offset}"),
            Self::Object { id, offset } => write!(out, "the dword at offset {offset} of `%stack.{id}`"),
        }
    }
}

/// Which events a run records. Each level includes those before it. Recording is slow, so plain accesses are left out
/// unless the code has something that orders them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Recording {
    #[default]
    Nothing,
    /// Only what leaves the workgroup: exports, messages, debug traps and calls to other modules.
    Outputs,
    /// Every event except plain loads and stores.
    Effects,
    /// Plain accesses to global memory too. This is enough for a kernel: every thread that can see its LDS is part of
    /// the run, so a misplaced LDS access shows up as a wrong value.
    GlobalAccesses,
    AllAccesses,
}

impl Recording {
    pub(super) fn includes(self, kind: &EventKind) -> bool {
        self >= if matches!(kind, EventKind::Call(..) | EventKind::Opaque(..)) { Self::Outputs } else { Self::Effects }
    }

    pub(super) fn includes_access(self, semantics: MemorySemantics, space: Space) -> bool {
        match space {
            _ if semantics.is_ordered() => self >= Self::Effects,
            Space::Global => self >= Self::GlobalAccesses && !semantics.contains(MemorySemantics::INVARIANT),
            Space::Local => self >= Self::AllAccesses,
            Space::Private(_) => false,
        }
    }
}
