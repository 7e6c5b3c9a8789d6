//! Reports the used lanes that LLVM's `detect-dead-lanes` will lose.
//!
//! A lane is lost if LLVM will mark `undef` an operand that carries it. We call that operand the victim. The finding
//! points at the cause instead, which may come before or after the victim: a source that LLVM traces although it is not
//! as wide as its slot.

use super::checker::Checker;
use super::stage::is_from_llc;
use super::subregisters::{describe_mismatch, mismatches, resized};
use super::{Finding, Rule, lane_names, llvm_lanes};
use crate::analysis::{LaneMove, LaneTransfer, Site};
use crate::ir::{IdVec, VReg};
use crate::target::op;

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    let sources =
        mismatches(func).map(|(inst, result, lane_move)| (Site::new(inst.id, lane_move.index), result, lane_move));
    let suspects: Vec<_> =
        sources.filter(|&(site, ..)| llvm_lanes::follows(func, site) && !checker.carried(site).is_empty()).collect();
    if suspects.is_empty() {
        return;
    }
    let flagged = llvm_lanes::predict_flags(func, checker.def_use);
    let uses = func.vregs.ids().flat_map(|vreg| &checker.def_use.uses[vreg]);
    let victims: Vec<Site> =
        uses.copied().filter(|&site| flagged.contains(&site) && !checker.carried(site).is_empty()).collect();
    let (before, after) = (nearest_victims(checker, &victims, true), nearest_victims(checker, &victims, false));
    let is_imminent = !has_pass_run(checker);
    for (site, result, lane_move) in suspects {
        let upstream = lane_move.source.virtual_reg().and_then(|source| before[source]);
        let downstream = result.virtual_reg().and_then(|result| after[result]);
        if let Some(victim) = upstream.or(flagged.contains(&site).then_some(site)).or(downstream) {
            checker.report(lost(checker, site, &lane_move, victim).error_if(is_imminent));
        }
    }
}

/// Whether `detect-dead-lanes` seems to have run already, so that only a second run would lose the lane. The pass
/// leaves `undef` on some sources of copies, and on every use of an IMPLICIT_DEF. People write those flags too, so this
/// is trusted only in MIR from llc.
fn has_pass_run(checker: &Checker) -> bool {
    let func = checker.func;
    let transfers = || func.all_insts().filter_map(|inst| Some((inst, LaneTransfer::of(inst)?)));
    let is_read = |vreg| checker.def_use.uses[vreg].iter().any(|site| site.operand(func).reads());
    is_from_llc(func)
        && transfers().any(|(_, transfer)| transfer.moves().any(|lane_move| !lane_move.source.reads()))
        && !transfers().any(|(inst, transfer)| {
            inst.opcode() == op::IMPLICIT_DEF && transfer.result.virtual_reg().is_some_and(is_read)
        })
}

/// For each register, a victim that its value has passed through if `is_forward`, or else one that its value will
/// reach.
fn nearest_victims(checker: &Checker, victims: &[Site], is_forward: bool) -> IdVec<VReg, Option<Site>> {
    let (func, def_use) = (checker.func, checker.def_use);
    let beyond = |site: Site| match is_forward {
        true => LaneTransfer::of(func.inst(site.inst))?.result.virtual_reg(),
        false => site.operand(func).virtual_reg(),
    };
    let mut nearest = IdVec::filled(func.vregs.len(), None);
    let mut pending: Vec<_> = victims.iter().rev().map(|&victim| (victim, victim)).collect();
    while let Some((site, victim)) = pending.pop() {
        let Some(vreg) = beyond(site).filter(|&vreg| nearest[vreg].is_none()) else { continue };
        nearest[vreg] = Some(victim);
        let mut follow = |site| pending.extend((!checker.carried(site).is_empty()).then_some((site, victim)));
        if is_forward {
            def_use.uses[vreg].iter().copied().for_each(follow);
        } else if let Some(inst) = def_use.defining_inst(func, vreg) {
            let moves = LaneTransfer::of(inst).into_iter().flat_map(LaneTransfer::moves);
            moves.for_each(|lane_move| follow(Site::new(inst.id, lane_move.index)));
        }
    }
    nearest
}

fn lost(checker: &Checker, site: Site, lane_move: &LaneMove, victim: Site) -> Finding {
    let func = checker.func;
    let (operand, lanes) = (victim.operand(func), checker.carried(victim));
    let origin = operand.virtual_reg().and_then(|vreg| checker.origin(vreg, lanes));
    let landing = func.inst(site.inst).result().and_then(|result| result.virtual_reg());
    let final_use = landing.and_then(|vreg| checker.final_use(vreg, lane_move.forward(checker.carried(site))));
    let message =
        format!("LLVM will lose {}, which is used", lane_names(func, lane_move.source.reg, checker.carried(site)));
    let consequence = format!(
        "detect-dead-lanes misnumbers the lane here and marks {} undef, so the use gets garbage.",
        func.show(operand)
    );
    Finding::at(func, Rule::LostLane, site, message, describe_mismatch(func, lane_move))
        .label(func, origin, "the value is computed here")
        .label(func, final_use, "and used here")
        .fixed_by(func, site, resized(func, lane_move.source, lane_move.slot_lanes))
        .with_consequence(consequence)
}
