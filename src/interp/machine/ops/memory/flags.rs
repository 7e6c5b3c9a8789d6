//! Reads the [`MemorySemantics`] of an access from its memory operands and cache policy.

use crate::interp::MemorySemantics;
use crate::ir::{InstRef, MemFlags, MemOperand};
use crate::target::{Action, Role, cache_policy};

impl MemorySemantics {
    pub(super) fn of(inst: InstRef, action: Action) -> Self {
        Self::of_operands(inst.mem_operands(), inst.field(Role::Cpol), action)
    }

    pub(in crate::interp::machine) fn of_operands<'o>(
        operands: impl Iterator<Item = &'o MemOperand>,
        policy: i64,
        action: Action,
    ) -> Self {
        let mut stated = operands.map(Self::stated_by);
        let first = stated.next().unwrap_or(Self::UNSTATED);
        let agreed = |all: Self, next: Self| {
            let is_ordered = (all | next).is_ordered();
            if all == next || !is_ordered { all & (next | Self::UNSTATED) } else { Self::UNSTATED }
        };
        let mut semantics = stated.fold(first, agreed);
        let is_read_modify_write = matches!(action, Action::Atomic(_));
        // On an atomic operation, `glc` only says whether the old value is returned.
        semantics.set(Self::GLC, policy & cache_policy::GLC != 0 && !is_read_modify_write);
        semantics.set(Self::SLC, policy & cache_policy::SLC != 0);
        semantics.set(Self::DLC, policy & cache_policy::DLC != 0);
        if is_read_modify_write { semantics | Self::ATOMIC } else { semantics }
    }

    fn stated_by(access: &MemOperand) -> Self {
        let mut semantics = Self::empty();
        semantics.set(Self::VOLATILE, access.is(MemFlags::VOLATILE));
        semantics.set(Self::INVARIANT, access.is(MemFlags::INVARIANT));
        semantics | Self::of_atomic(access.atomic)
    }
}
