//! Infers how far through the back end a function has come, from the function itself.
//!
//! Its form settles most of that. But a fault can look just like another stage: a copy that the
//! fixer missed, a missing wait, a second definition. There the traces of neighbouring passes
//! decide, unless the caller knows.

use super::illegal_copies;
use crate::analysis::{DefUse, Site};
use crate::ir::{
    Certainty, Function, InferredStage, InstRef, Operand, Property, RegFlags, RegOperand, Stage, SymbolKind,
};
use crate::target::{Flags, op};

/// A fixer that has run may have missed this many copies. With more, it has not run.
const MOST_MISSED: usize = 2;

/// `hint` chooses among the stages that the function's form allows.
pub(super) fn infer_stage(func: &Function, def_use: &DefUse, hint: Option<Stage>) -> InferredStage {
    let has_vregs = func.vregs.ids().any(|vreg| !def_use.defs[vreg].is_empty() || !def_use.uses[vreg].is_empty());
    if !has_vregs {
        let by_hint = |hint: Stage| InferredStage::certain(hint.max(Stage::Allocated));
        return hint.map_or_else(|| stage_of_physical(func), by_hint);
    }
    match (past_ssa(func, def_use, hint), hint) {
        (Some(inferred), _) => inferred,
        (None, Some(hint)) => InferredStage::certain(hint.min(Stage::Fixed)),
        (None, None) => stage_of_ssa(func),
    }
}

/// `None` if a second definition of a register would be a fault.
fn past_ssa(func: &Function, def_use: &DefUse, hint: Option<Stage>) -> Option<InferredStage> {
    if func.all_insts().any(InstRef::is_phi) {
        return None;
    }
    if let Some(is_ssa) = func.property(Property::IsSsa).or((hint == Some(Stage::OutOfSsa)).then_some(false)) {
        return (!is_ssa).then_some(InferredStage::certain(Stage::OutOfSsa));
    }
    let is_partial = |site: &Site| !site.operand(func).sub.is_whole();
    let all_defs = func.vregs.ids().map(|vreg| &def_use.defs[vreg]);
    let unlike_ssa: Vec<_> = all_defs.filter(|defs| defs.len() > 1 || defs.iter().any(is_partial)).flatten().collect();
    let replaces_phi = |site: &&Site| {
        let inst = func.inst(site.inst);
        let is_copy = matches!(inst.opcode(), op::COPY | op::IMPLICIT_DEF) || inst.is(Flags::TERMINATOR);
        is_copy && !is_partial(site) && func.layout.len() > 1
    };
    // These outlive SSA only for as long as the copies that replaced PHIs are all that breaks it.
    let has_sequences = func.all_insts().any(|inst| matches!(inst.opcode(), op::REG_SEQUENCE | op::INSERT_SUBREG));
    if unlike_ssa.is_empty() || has_sequences && !unlike_ssa.iter().all(replaces_phi) {
        return None;
    }
    let is_tied = |site: &Site| {
        let inst = func.inst(site.inst);
        inst.regs().any(|(index, _)| inst.tied_def(index) == Some(site.index()))
    };
    let is_deliberate = func.property(Property::NoPhis) == Some(true)
        || unlike_ssa.iter().any(replaces_phi)
        || unlike_ssa.iter().any(|site| is_partial(site) || is_tied(site));
    Some(if is_deliberate { InferredStage::certain(Stage::OutOfSsa) } else { InferredStage::likely(Stage::OutOfSsa) })
}

fn stage_of_ssa(func: &Function) -> InferredStage {
    match func.all_insts().filter(|&inst| illegal_copies::needs_the_fixer(inst)).take(MOST_MISSED + 1).count() {
        0 => InferredStage { assumed: Stage::Fixed, certainty: Certainty::EitherSideOfFixer },
        ..=MOST_MISSED if func.all_insts().any(postdates_selection) => InferredStage::likely(Stage::Fixed),
        _ => InferredStage::certain(Stage::Selected),
    }
}

fn stage_of_physical(func: &Function) -> InferredStage {
    let is_renamable = |(_, operand): (usize, RegOperand)| operand.is(RegFlags::RENAMABLE);
    if func.all_insts().any(predates_waits) {
        InferredStage::certain(Stage::Allocated)
    } else if func.all_insts().any(postdates_waits) {
        InferredStage::certain(Stage::Final)
    } else if is_from_llc(func) && may_be_final_without_trace(func) {
        InferredStage { assumed: Stage::Final, certainty: Certainty::EitherSideOfWaits }
    } else if is_from_llc(func) || func.all_insts().flat_map(InstRef::regs).any(is_renamable) {
        InferredStage::certain(Stage::Allocated)
    } else {
        InferredStage::likely(Stage::Final)
    }
}

/// From GFX11 on, llc adds delays after the waits. Before that, code that has lost its waits may be exactly what llc
/// has before it inserts them. Bundles of accesses and `SI_RETURN` do not last that long.
fn may_be_final_without_trace(func: &Function) -> bool {
    let is_early =
        |inst: InstRef| inst.opcode() == op::SI_RETURN || inst.is_bundled() && inst.is(Flags::LOADS | Flags::STORES);
    !func.isa().has(op::S_DELAY_ALU) && !func.all_insts().any(is_early)
}

/// Whether an SGPR of `func` may hold a value that differs between threads, as it may until the copy fixer has run.
///
/// The interpreter needs this answer to err on the safe side, so the traces that [`infer_stage`] goes by do not count.
pub(crate) fn may_precede_fixer(func: &Function, hint: Option<Stage>) -> bool {
    // GlobalISel assigns banks itself, and its code never meets the fixer.
    let is_from_global_isel = func.property(Property::Selected) == Some(true) || func.is_generic();
    hint < Some(Stage::Fixed) && func.property(Property::IsSsa) != Some(false) && !is_from_global_isel
}

/// llc always says whether a function is in SSA, in a MIR file and in a dump. People rarely do.
pub(super) fn is_from_llc(func: &Function) -> bool {
    func.property(Property::IsSsa).is_some()
}

/// Selection puts subregister indices on copies alone, and leaves `undef` to the dead-lane pass.
fn postdates_selection(inst: InstRef) -> bool {
    let is_target_opcode = inst.is(Flags::VALU | Flags::SALU | Flags::VMEM | Flags::SMEM | Flags::DS);
    inst.regs().any(|(_, operand)| match operand.virtual_reg() {
        Some(_) if is_target_opcode => !operand.sub.is_whole(),
        Some(_) => operand.is(RegFlags::UNDEF) && !inst.is_debug(),
        None => false,
    })
}

/// The legalizer replaces fences, and leaves soft waits for the next pass.
pub(super) fn follows_memory_legalizer(func: &Function) -> bool {
    func.all_insts().any(is_soft_wait) && func.all_insts().all(|inst| inst.opcode() != op::ATOMIC_FENCE)
}

fn is_soft_wait(inst: InstRef) -> bool {
    inst.is(Flags::SALU) && inst.opcode().is_soft_wait()
}

fn predates_waits(inst: InstRef) -> bool {
    is_soft_wait(inst)
        || matches!(inst.opcode(), op::COPY | op::ATOMIC_FENCE)
        || inst.is(Flags::SPILL)
        || !inst.is(Flags::META) && inst.operands().iter().any(|&operand| is_stack_slot(inst.func, operand))
}

fn postdates_waits(inst: InstRef) -> bool {
    inst.wait().is_some() || matches!(inst.opcode(), op::S_DELAY_ALU | op::S_CLAUSE)
}

pub(super) fn is_stack_slot(func: &Function, operand: Operand) -> bool {
    matches!(operand, Operand::Symbol(id) if matches!(func.symbol(id).kind, SymbolKind::Stack { .. }))
}
