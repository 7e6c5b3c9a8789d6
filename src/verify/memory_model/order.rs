//! Works out the ordering that a memory operand or a fence requires, under LLVM's memory model.

use crate::ir::{InstRef, MemFlags, MemOperand};
use crate::llvm_ir::{Atomic, SyncScope, address_space};
use crate::target::{CacheControl, Coherence, Flags, Role, Target, WORKGROUP_BARRIER, op};
use crate::verify::paths::Point;

/// The threads that synchronize.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Scope {
    #[default]
    Wave,
    Workgroup,
    Agent,
    System,
}

/// For each kind of memory, the scope within which a release or an acquire orders it. The default orders nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Order {
    pub global: Scope,
    pub lds: Scope,
}

impl Order {
    /// A `one-as` scope orders only global memory: all waves see LDS in one order, so LDS needs a wait only to be
    /// ordered against something else.
    fn of_scope(atomic: Atomic) -> Self {
        let scope = match atomic.scope {
            SyncScope::SingleThread | SyncScope::Wavefront => Scope::Wave,
            SyncScope::Workgroup => Scope::Workgroup,
            SyncScope::Cluster | SyncScope::Agent => Scope::Agent,
            SyncScope::System => Scope::System,
        };
        Self { global: scope, lds: if atomic.is_one_address_space { Scope::Wave } else { scope } }
    }

    /// The ordering that `self` or `other` requires.
    pub fn both(self, other: Self) -> Self {
        Self { global: self.global.max(other.global), lds: self.lds.max(other.lds) }
    }

    /// The ordering that `self` and `other` both require.
    pub fn common(self, other: Self) -> Self {
        Self { global: self.global.min(other.global), lds: self.lds.min(other.lds) }
    }

    /// Whether the threads may read global memory through different caches.
    pub fn spans_caches(self, target: Target) -> bool {
        self.global >= Scope::Agent || self.global == Scope::Workgroup && target.splits_workgroups()
    }

    /// What the caches need for this order.
    pub fn coherence(self, target: Target) -> &'static Coherence {
        let model = target.isa.memory_model;
        match self.global {
            Scope::System => &model.system,
            Scope::Agent => &model.agent,
            _ if self.spans_caches(target) => &model.workgroup,
            _ => &Coherence::NONE,
        }
    }
}

/// The orders that must hold before and after one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Orders {
    pub release: Order,
    pub acquire: Order,
}

impl Orders {
    /// What a memory operand or a fence in the IR asks for.
    pub fn of_atomic(atomic: Atomic) -> Self {
        let order_if = |is_asked| if is_asked { Order::of_scope(atomic) } else { Order::default() };
        Self { release: order_if(atomic.ordering.releases()), acquire: order_if(atomic.ordering.acquires()) }
    }

    /// What the memory operands of `inst` ask for.
    pub fn of(inst: InstRef) -> Self {
        let accesses = inst.mem_operands().filter(|access| access.is_atomic() && is_shared(inst));
        accesses.fold(Self::default(), |all, access| {
            let (own, limit) = (access.atomic.map(Self::of_atomic).unwrap_or_default(), reach(access));
            let acquire = if access.is(MemFlags::LOAD) { own.acquire.common(limit) } else { Order::default() };
            Self { release: all.release.both(own.release.common(limit)), acquire: all.acquire.both(acquire) }
        })
    }
}

/// The strongest ordering that the scope and address space of `access` allow. For example, no thread outside a
/// workgroup sees its LDS.
pub(super) fn reach(access: &MemOperand) -> Order {
    let order = access.atomic.map(Order::of_scope).unwrap_or_default();
    match access.address_space {
        address_space::SCRATCH | address_space::GDS => Order::default(),
        address_space::LDS => Order { global: order.lds.min(Scope::Workgroup), lds: order.lds.min(Scope::Workgroup) },
        _ => order,
    }
}

/// Whether `inst` is a vector access to global memory or LDS that can race with another wave.
pub(super) fn is_shared(inst: InstRef) -> bool {
    let is_private = |access: &MemOperand| {
        let space = access.address_space;
        space == address_space::SCRATCH
            || access.is(MemFlags::INVARIANT)
            || space == address_space::CONSTANT && !access.is_atomic()
    };
    let is_lds = inst.is(Flags::DS) && !inst.desc().is_always_gds() && inst.field(Role::Gds) == 0;
    (is_lds || inst.is(Flags::VMEM) && !inst.is(Flags::SCRATCH))
        && inst.is(Flags::LOADS | Flags::STORES)
        && !inst.mem_operands().any(is_private)
}

/// Whether `inst` tells the workgroup that this wave has come to its barrier.
pub(super) fn signals_barrier(inst: InstRef) -> bool {
    match inst.opcode() {
        op::S_BARRIER_SIGNAL_IMM | op::S_BARRIER_SIGNAL_ISFIRST_IMM => names_workgroup_barrier(inst),
        opcode => opcode == op::S_BARRIER,
    }
}

/// Whether `inst` waits for the other waves to come to the workgroup's barrier.
pub(super) fn awaits_barrier(inst: InstRef) -> bool {
    inst.opcode() == op::S_BARRIER || inst.opcode() == op::S_BARRIER_WAIT && names_workgroup_barrier(inst)
}

fn names_workgroup_barrier(inst: InstRef) -> bool {
    inst.operands().first().and_then(|barrier| barrier.imm()).is_some_and(|number| number as i16 == WORKGROUP_BARRIER)
}

pub(super) fn performs(inst: InstRef, control: CacheControl) -> bool {
    control.is_done_by(inst.opcode(), inst.field(Role::Cpol))
}

/// An instruction that releases or acquires, by itself or through a fence beside it.
pub(super) struct Synchronizing<'f> {
    pub point: Point,
    pub inst: InstRef<'f>,
    pub orders: Orders,
    /// Whether a fence requires more than the instruction's own memory operands do.
    pub is_fenced: bool,
    /// False if the fence was only guessed from the code.
    pub is_certain: bool,
}

impl Synchronizing<'_> {
    /// Whether `other` is this atomic again, as in a loop or a duplicated block. A loop need not repeat the fence.
    pub fn is_repeated_by(&self, other: InstRef) -> bool {
        self.is_fenced
            && (other.id == self.inst.id
                || other.mem_operands().any(|access| access.is_atomic())
                    && other.mem_operands_text() == self.inst.mem_operands_text())
    }
}
