//! Checks a run against the assumptions in its memory operands: alignment, `!range`, invariance and aliasing metadata.
//!
//! LLVM may do anything on an input that breaks one, so such an input is no counterexample.

use rustc_hash::FxHashMap;

use super::observer::{Executed, Observer};
use crate::interp::{Address, Space, Touch};
use crate::ir::{InstRef, MemFlags, MemOperand};
use crate::llvm_ir::{IrModule, Metadata, address_space};
use crate::semantics::{BitVector, Word, low_bits};
use crate::source::{Diagnostic, Kind};
use crate::target::Addressing;

#[derive(Default)]
pub(super) struct Promises<'m> {
    /// Pointer arguments may overlap in this run, so aliasing metadata must be checked.
    has_overlap: bool,
    /// The instructions that have touched each byte, and whether they wrote.
    users: FxHashMap<Address, Vec<(InstRef<'m>, bool)>>,
    pub broken: Option<Diagnostic>,
}

impl<'m> Promises<'m> {
    pub fn new(has_overlap: bool) -> Self {
        Self { has_overlap, ..Self::default() }
    }

    /// Describes the assumption in `access` that this step breaks by itself, if there is one.
    fn broken_alone(step: &Executed, access: &MemOperand) -> Option<&'static str> {
        let is_buffer = step.inst.desc().access().is_some_and(|it| matches!(it.addressing, Addressing::Buffer { .. }))
            && access.address_space != address_space::SCRATCH;
        // Each thread's first touch is at the address that the operand describes.
        let mut starts = step.touches.iter().take(step.active.0.count_ones() as usize);
        let align = access.alignment.filter(|_| !is_buffer).unwrap_or(1);
        if starts.any(|touch| !touch.address.offset.is_multiple_of(align)) {
            return Some("this address is less aligned than its memory operand says");
        }
        let is_private = |touch: &Touch| matches!(touch.address.space, Space::Private(_));
        if access.is(MemFlags::NOALIAS_ADDRSPACE) && step.touches.iter().any(is_private) {
            return Some("this address is in scratch, which its memory operand rules out");
        }
        (step.completes() && Self::is_out_of_range(step, access))
            .then_some("this value lies outside the `!range` of its load")
    }

    fn is_out_of_range(step: &Executed, access: &MemOperand) -> bool {
        let Some((node, result)) = step.inst.func.text(access.range).strip_prefix('!').zip(step.inst.result()) else {
            return false;
        };
        let bounds = IrModule::of(step.inst.func).node(node);
        let size: u32 =
            step.touches.iter().filter(|touch| touch.thread == step.touches[0].thread).map(|touch| touch.bytes).sum();
        let allows = |value: u64, pair: &[Metadata]| match *pair {
            [Metadata::Integer(low), Metadata::Integer(high)] => {
                let from_low = |value: u64| value.wrapping_sub(low as u64) & low_bits(8 * size);
                from_low(value) < from_low(high as u64)
            }
            _ => true,
        };
        let loaded = |thread| {
            let lanes = step.lanes(result).zip([0, 16, 32, 48]);
            lanes
                .fold(Word::ZERO, |word, (lane, at)| word.with_field(at, 16, step.value(lane, thread)))
                .low(8 * size)
                .bits
        };
        !bounds.is_empty()
            && step.active.iter().any(|thread| !bounds.chunks(2).any(|pair| allows(loaded(thread), pair)))
    }

    /// Whether metadata may have told LLVM that `write` does not modify what `other` accesses.
    fn are_said_not_to_alias(&self, write: InstRef, other: InstRef) -> bool {
        let other_func = other.func;
        write.mem_operands().any(|one| {
            other.mem_operands().any(|other| {
                let types = [write.func.text(one.tbaa), other_func.text(other.tbaa)];
                let has_other_type = !types.contains(&"") && types[0] != types[1] && {
                    // llc's dumps name the tags without their nodes. Any two that differ may then rule an overlap out.
                    let [one, other] = types.map(|tag| tag.trim_start_matches('!'));
                    IrModule::of(write.func).tbaa_rules_out_overlap(one, other).unwrap_or(true)
                };
                let excludes =
                    |one: &MemOperand, other: &MemOperand| one.is(MemFlags::NOALIAS) && other.is(MemFlags::ALIAS_SCOPE);
                other.is(MemFlags::INVARIANT)
                    || self.has_overlap && (has_other_type || excludes(one, other) || excludes(other, one))
            })
        })
    }

    /// Records `touch`, and returns whether it overlaps an earlier access that it is said not to alias.
    fn broken_together(&mut self, inst: InstRef<'m>, touch: &Touch) -> bool {
        (0..touch.bytes).any(|index| {
            let mut users = std::mem::take(self.users.entry(touch.address.plus(index.into())).or_default());
            let is_new = !users.iter().any(|(user, _)| user.id == inst.id && std::ptr::eq(user.func, inst.func));
            let is_broken = is_new
                && users.iter().any(|&(user, wrote)| {
                    wrote && self.are_said_not_to_alias(user, inst)
                        || touch.writes && self.are_said_not_to_alias(inst, user)
                });
            users.extend(is_new.then_some((inst, touch.writes)));
            self.users.insert(touch.address.plus(index.into()), users);
            is_broken
        })
    }
}

impl<'m> Observer<'m> for Promises<'m> {
    fn step(&mut self, step: &Executed<'_, 'm>) {
        if self.broken.is_some() || step.touches.is_empty() {
            return;
        }
        let mut accesses = step.inst.mem_operands();
        let only = accesses.next().filter(|_| accesses.next().is_none());
        let mut shared = step
            .touches
            .iter()
            .filter(|touch| touch.address.space == Space::Global || self.has_overlap)
            .collect::<Vec<_>>()
            .into_iter();
        let broken = only.and_then(|access| Self::broken_alone(step, access)).or_else(|| {
            let overlaps = shared.any(|touch| self.broken_together(step.inst, touch));
            overlaps.then_some("this access overlaps one that LLVM has been told it cannot")
        });
        self.broken = broken.map(|message| step.inst.diagnostic(Kind::Unsupported, message));
    }
}
