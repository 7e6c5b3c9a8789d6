//! Reads the [`MemorySemantics`] of an access from its memory operands and cache policy.

use crate::interp::MemorySemantics;
use crate::ir::{InstRef, MemFlags, MemOperand};
use crate::target::{Action, Role};

impl MemorySemantics {
    pub(super) fn of(inst: InstRef, action: Action) -> Self {
        match inst.desc().load_to_lds() {
            Some(_) => Self::of_part(inst, inst.field(Role::Cpol), action),
            None => Self::of_operands(inst, inst.mem_operands(), inst.field(Role::Cpol), action),
        }
    }

    /// For an instruction that may have one memory operand for its load and another for its store.
    pub(in crate::interp::machine) fn of_part(inst: InstRef, policy: i64, action: Action) -> Self {
        let kind = if action == Action::Load { MemFlags::LOAD } else { MemFlags::STORE };
        Self::of_operands(inst, inst.mem_operands().filter(|operand| operand.is(kind)), policy, action)
    }

    fn of_operands<'o>(
        inst: InstRef,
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
        let is_read_modify_write = matches!(action, Action::Atomic(_));
        let semantics =
            stated.fold(first, agreed) | Self::of_cache_policy(policy, is_read_modify_write, inst.isa().behaviour());
        if is_read_modify_write { semantics | Self::ATOMIC } else { semantics }
    }

    fn stated_by(access: &MemOperand) -> Self {
        let mut semantics = Self::empty();
        semantics.set(Self::VOLATILE, access.is(MemFlags::VOLATILE));
        semantics.set(Self::INVARIANT, access.is(MemFlags::INVARIANT));
        semantics | Self::of_atomic(access.atomic)
    }
}
