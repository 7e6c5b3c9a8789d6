//! Reads the ordering that each access or fence requires, from its memory operands and from the IR.

use crate::ir::{Function, InstRef, MemFlags, Operand};
use crate::llvm_ir::{Atomic, AtomicOrdering, IrModule, SyncScope, address_space};
use crate::target::Flags;

/// The threads that must agree on an order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// The accesses of one wave are already in order, so this needs no code.
    #[default]
    Wave,
    Workgroup,
    /// The device or the system, which take the same code.
    Device,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Spaces: u8 {
        const GLOBAL = 1 << 0;
        const LDS = 1 << 1;
        const SCRATCH = 1 << 2;
    }
}

/// The ordering that an access or a fence requires.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ordering {
    pub is_atomic: bool,
    pub acquires: bool,
    pub releases: bool,
    pub scope: Scope,
    /// Whether it orders every address space, not just its own as the `one-as` scopes do.
    pub spans_spaces: bool,
}

impl Ordering {
    const STRONGEST: Self =
        Self { is_atomic: true, acquires: true, releases: true, scope: Scope::Device, spans_spaces: true };

    fn of(atomic: Atomic) -> Self {
        if atomic.ordering == AtomicOrdering::Unordered {
            return Self::default();
        }
        Self {
            is_atomic: true,
            acquires: atomic.ordering.acquires(),
            releases: atomic.ordering.releases(),
            scope: match atomic.scope {
                SyncScope::SingleThread | SyncScope::Wavefront => Scope::Wave,
                SyncScope::Workgroup => Scope::Workgroup,
                SyncScope::Cluster | SyncScope::Agent | SyncScope::System => Scope::Device,
            },
            spans_spaces: !atomic.is_one_address_space,
        }
    }

    fn strongest_of(self, other: Self) -> Self {
        Self {
            is_atomic: self.is_atomic || other.is_atomic,
            acquires: self.acquires || other.acquires,
            releases: self.releases || other.releases,
            scope: self.scope.max(other.scope),
            spans_spaces: self.spans_spaces || other.spans_spaces,
        }
    }
}

/// The scopes of a function's fences, indexed by whether they acquire and whether they release.
///
/// MIR stores a scope as a number, which depends on the order in which llc first saw the scope names, so it cannot be
/// decoded. Each fence therefore gets the widest scope that the IR function has for a fence of its kind.
#[derive(Default)]
pub(super) struct FenceScopes([[Option<Ordering>; 2]; 2]);

impl FenceScopes {
    pub fn of(func: &Function, module: &IrModule) -> Self {
        let mut fences = Self::default();
        for fence in module.fences(func).map(|fence| Ordering::of(fence.atomic)) {
            let widest = &mut fences.0[usize::from(fence.acquires)][usize::from(fence.releases)];
            *widest = Some(widest.unwrap_or_default().strongest_of(fence));
        }
        fences
    }

    pub fn ordering(&self, fence: InstRef) -> Ordering {
        const ACQUIRE: Operand = Operand::Imm(4);
        const RELEASE: Operand = Operand::Imm(5);
        const SINGLE_THREAD: Operand = Operand::Imm(0);
        const SYSTEM: Operand = Operand::Imm(1);

        let &[kind, scope] = fence.explicit_operands() else { return Ordering::STRONGEST };
        let system = Ordering { acquires: kind != RELEASE, releases: kind != ACQUIRE, ..Ordering::STRONGEST };
        match scope {
            SINGLE_THREAD => Ordering::default(),
            SYSTEM => system,
            _ => self.0[usize::from(system.acquires)][usize::from(system.releases)].unwrap_or(system),
        }
    }
}

/// The combined memory operands of an instruction. One without any is assumed to be a sequentially consistent atomic.
pub(super) struct AccessInfo {
    pub ordering: Ordering,
    pub spaces: Spaces,
    pub is_volatile: bool,
    pub is_non_temporal: bool,
}

impl AccessInfo {
    pub fn of(inst: InstRef) -> Self {
        let reachable = match inst.opcode() {
            _ if inst.is(Flags::DS) => Spaces::LDS,
            _ if inst.is(Flags::SCRATCH) => Spaces::SCRATCH,
            _ if inst.is(Flags::FLAT) && !inst.is(Flags::GLOBAL) => Spaces::all(),
            _ => Spaces::GLOBAL,
        };
        let unknown =
            Self { ordering: Ordering::STRONGEST, spaces: reachable, is_volatile: false, is_non_temporal: false };
        let each = inst.mem_operands().map(|access| {
            let (is_volatile, is_non_temporal) = (access.is(MemFlags::VOLATILE), access.is(MemFlags::NON_TEMPORAL));
            let ordering = access.atomic.map(Ordering::of).unwrap_or_default();
            let is_global = reachable.is_all() && access.address_space == address_space::GLOBAL;
            Self { ordering, spaces: if is_global { Spaces::GLOBAL } else { reachable }, is_volatile, is_non_temporal }
        });
        let both = |a: Self, b: Self| Self {
            ordering: a.ordering.strongest_of(b.ordering),
            spaces: a.spaces | b.spaces,
            is_volatile: a.is_volatile || b.is_volatile,
            is_non_temporal: a.is_non_temporal && b.is_non_temporal,
        };
        let mut found = each.reduce(both).unwrap_or(unknown);
        // No thread outside a workgroup sees its LDS, and no other thread sees scratch.
        found.ordering.scope = found.ordering.scope.min(match found.spaces {
            Spaces::SCRATCH => Scope::Wave,
            Spaces::LDS if !inst.is_gds() => Scope::Workgroup,
            _ => Scope::Device,
        });
        found
    }
}
