//! Checks that the code provides the ordering that its memory operands and the IR's fences ask for.
//!
//! The interpreter runs one workgroup and has no caches, so it cannot see these faults. The rules are those of LLVM's
//! memory model for the chip. They share no code with the back end's memory legalizer, so they check that pass too.

mod acquire;
mod fences;
mod order;
mod release;

use super::checker::Checker;
use super::paths::{Direction, Paths, Point, Seen};
use super::{Finding, Rule};
use crate::analysis::Site;
use crate::ir::{InstRef, MemFlags, MemOperand};
use crate::target::{Flags, Role, op};
use fences::Fences;
use order::{Order, Orders, Scope, Synchronizing, awaits_barrier, performs, signals_barrier};

/// Reports a plain load or store whose memory operand describes an atomic read-modify-write. This applies at every
/// stage.
pub(super) fn check_atomicity(checker: &mut Checker) {
    let is_update = |access: &MemOperand| access.is_atomic() && access.is(MemFlags::LOAD | MemFlags::STORE);
    let is_plain = |inst: &InstRef| {
        inst.is(Flags::VMEM | Flags::DS | Flags::SMEM) && inst.is(Flags::LOADS) != inst.is(Flags::STORES)
    };
    for inst in checker.func.all_insts().filter(is_plain).filter(|inst| inst.mem_operands().any(is_update)) {
        let message = format!("{} is not an atomic read-modify-write, and its memory operand is", inst.opcode());
        let finding = Finding::on(Rule::MemoryModel, inst, message, "a plain access");
        checker.report(finding.with_consequence("Another thread's update of the same address may be lost."));
    }
}

/// Checks waits, invalidations and cache policies. This applies only after a memory legalizer has run.
pub(super) fn check_legalized(checker: &mut Checker, paths: &Paths) {
    let fences = Fences::of(checker.original);
    let all = Vec::from_iter(paths.insts().filter_map(|(point, inst)| synchronizing(paths, &fences, point, inst)));
    let policies = paths.insts().filter_map(|(_, inst)| missing_cache_bits(inst));
    for finding in policies.chain(release::check(paths, &all)).chain(acquire::check(paths, &all)) {
        let is_certain = finding.is_error() && !checker.is_guess;
        checker.report(finding.error_if(is_certain));
    }
}

fn synchronizing<'f>(paths: &Paths, fences: &Fences, point: Point, inst: InstRef<'f>) -> Option<Synchronizing<'f>> {
    if !signals_barrier(inst) && !awaits_barrier(inst) && !order::is_shared(inst) {
        return None;
    }
    let (mut orders, fenced) = (Orders::of(inst), fences.around(inst));
    if let Some(fenced) = fenced {
        orders = Orders { release: orders.release.both(fenced.release), acquire: orders.acquire.both(fenced.acquire) };
    }
    // Without the IR, guess that a barrier followed by an invalidation is `__syncthreads`, which also releases.
    let is_guess = signals_barrier(inst) && fenced.is_none() && precedes_invalidation(paths, point);
    if is_guess {
        orders.release.lds = Scope::Workgroup;
    }
    (orders != Orders::default()).then_some(Synchronizing {
        point,
        inst,
        orders,
        is_fenced: orders != Orders::of(inst),
        is_certain: !is_guess,
    })
}

/// Whether the nearest cache is invalidated after `barrier`, with no wait or access between them.
fn precedes_invalidation(paths: &Paths, barrier: Point) -> bool {
    let (model, mut is_found) = (paths.func.isa().memory_model, false);
    paths.follow(barrier, Direction::Forward, (), &mut Seen::default(), |inst, ()| {
        is_found |= model.workgroup.invalidations.iter().any(|&invalidation| performs(inst, invalidation));
        let is_neutral = inst.is(Flags::VALU | Flags::SALU) && !inst.is(Flags::SIDE_EFFECTS | Flags::TERMINATOR);
        (is_neutral || awaits_barrier(inst) || matches!(inst.opcode(), op::BUFFER_GL1_INV | op::S_DELAY_ALU))
            .then_some(())
    });
    is_found
}

fn missing_cache_bits(inst: InstRef) -> Option<Finding> {
    let index = inst.desc().index_of(Role::Cpol).filter(|_| inst.is(Flags::VMEM))?;
    let (loads, stores) = (inst.is(Flags::LOADS), inst.is(Flags::STORES));
    let is_atomic = inst.mem_operands().any(MemOperand::is_atomic);
    let is_volatile = !is_atomic && inst.mem_operands().any(|access| access.is(MemFlags::VOLATILE));
    let (target, policy) = (inst.func.target, inst.field(Role::Cpol));
    let ordered = inst.mem_operands().filter(|access| access.is_atomic() && !access.is_unordered_atomic());
    let coherence = ordered.map(order::reach).fold(Order::default(), Order::both).coherence(target);
    let model = target.isa.memory_model;

    let returns = inst.is(Flags::ATOMIC) && inst.result().is_some();
    let unshared = "It may use a cache that the other threads of its scope do not share.";
    let (what, needed, consequence) = match (loads, stores) {
        (true, true) if returns && !model.returning.is_met_by(policy) => {
            ("atomic with a result", model.returning, "Without it, the hardware does not return the old value.")
        }
        (true, true) => ("atomic", coherence.update, unshared),
        (true, false) if is_volatile => ("volatile load", model.volatile_load, "It may be served from a cache."),
        (true, false) => ("atomic load", coherence.load, unshared),
        (false, true) if is_volatile => ("volatile store", model.volatile_store, "It may stay in a cache."),
        (false, true) => ("atomic store", coherence.store, unshared),
        (false, false) => return None,
    };
    if needed.is_met_by(policy) {
        return None;
    }
    let (site, message) = (Site::new(inst.id, index), format!("this {what} lacks {}", needed.lacking_in(policy)));
    let finding =
        Finding::at(inst.func, Rule::MemoryModel, site, message, "its cache policy").with_consequence(consequence);
    Some(Finding { fix: Some(needed.applied_to(policy).to_string()), ..finding })
}
