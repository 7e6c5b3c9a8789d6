//! Checks subregister indices and the slots of copy-like instructions: each index is in range, slots do not overlap,
//! and each source is as wide as its slot.
//!
//! llc mixes 16-bit and 32-bit registers freely, and its passes handle most such mismatches. [`is_suspect`] picks out
//! the others. They handle no mismatch of any other width.

use rustc_hash::FxHashSet;

use super::checker::Checker;
use super::stage::is_from_llc;
use super::{Finding, Rule, lane_names};
use crate::analysis::{LaneMove, LaneTransfer, Site};
use crate::ir::{Function, InstRef, RegOperand};
use crate::target::{Bank, LaneMask, SubReg, op};

pub(super) fn check_ranges(checker: &mut Checker) {
    for inst in checker.func.all_insts().filter(|inst| !inst.is_debug()) {
        for (index, operand) in inst.regs() {
            require_index(checker, Site::new(inst.id, index), operand.sub, operand.without_index(), None);
        }
        let Some(transfer) = LaneTransfer::of(inst) else { continue };
        let holder = if inst.opcode() == op::EXTRACT_SUBREG { 1 } else { 0 };
        for (index, slot) in indices(inst) {
            let holder = Site::new(inst.id, holder);
            require_index(checker, Site::new(inst.id, index), slot, holder.operand(checker.func), Some(holder));
        }
        if inst.opcode() == op::REG_SEQUENCE {
            require_disjoint_slots(checker, inst, transfer.result);
        }
    }
}

fn indices(inst: InstRef<'_>) -> impl Iterator<Item = (usize, SubReg)> + use<'_> {
    inst.operands().iter().enumerate().filter_map(|(index, operand)| Some((index, operand.sub_reg()?)))
}

/// Reports `index`, which is at `site`, unless it names a proper part of `whole`. `holder` is the operand that names
/// `whole`, if that is another one.
fn require_index(checker: &mut Checker, site: Site, index: SubReg, whole: RegOperand, holder: Option<Site>) {
    let (func, lanes) = (checker.func, checker.func.lanes(whole));
    if index.fits(lanes) {
        return;
    }
    let bits = index.range_of(lanes);
    let message = format!("{} has no part `{}`", func.show(whole), index.name());
    let names_all = bits == (0..lanes);
    let label = match names_all {
        true => "an index must name less than the whole register".to_owned(),
        false => format!("names bits {} to {}", bits.start * 16, bits.end * 16 - 1),
    };
    let mut finding = Finding::at(func, Rule::OutOfRange, site, message, label)
        .label(func, holder.or_else(|| checker.definition(site)), format!("{} bits wide", lanes * 16))
        .fixed_by(func, site, (names_all && holder.is_none()).then_some(whole))
        .with_consequence("No physical register has that part, so allocation fails or touches a neighbour.");
    finding.reg = Some(whole.reg);
    checker.report(finding);
}

fn require_disjoint_slots(checker: &mut Checker, inst: InstRef, result: RegOperand) {
    let (func, lanes) = (checker.func, checker.func.lanes(result));
    let mut taken = LaneMask::NONE;
    for (index, slot) in indices(inst) {
        let mask = slot.mask_of(lanes);
        if mask.overlaps(taken)
            && let Some((earlier, other)) = indices(inst).find(|(_, other)| other.mask_of(lanes).overlaps(mask))
        {
            let shared = lane_names(func, result.reg, mask & other.mask_of(lanes));
            let message = format!("the slots `{}` and `{}` both fill {shared}", other.name(), slot.name());
            let mut finding = Finding::at(func, Rule::SlotOverlap, Site::new(inst.id, index), message, "filled again")
                .label(func, Site::new(inst.id, earlier), "filled here")
                .label(func, result.virtual_reg().and_then(|vreg| checker.final_use(vreg, mask)), "used here")
                .with_consequence("Which value survives depends on the pass that looks.");
            finding.reg = Some(result.reg);
            return checker.report(finding);
        }
        taken |= mask;
    }
}

/// Reports the sources that are not as wide as their slots. It runs after the `lost-lane` rule, and skips the
/// instructions for which that rule has given a more specific finding.
pub(super) fn check_widths(checker: &mut Checker) {
    let func = checker.func;
    let reported: FxHashSet<_> = checker
        .findings()
        .iter()
        .filter(|found| found.rule != Rule::BrokenSsa)
        .filter_map(|found| found.inst)
        .collect();
    for (inst, result, lane_move) in mismatches(func).filter(|(inst, ..)| !reported.contains(&inst.id)) {
        let used = result.virtual_reg().map_or(LaneMask::ALL, |vreg| checker.lanes.used[vreg]);
        let unfilled = LaneMask::low(lane_move.slot_lanes).moved_up(lane_move.to)
            & !lane_move.filled
            & used
            & !hole(inst, &lane_move);
        let is_half_and_dword = lane_move.source_lanes + lane_move.slot_lanes == 3;
        let site = Site::new(inst.id, lane_move.index);
        let finding = if inst.opcode() == op::INSERT_SUBREG
            && lane_move.index == 2
            && lane_move.source_lanes > lane_move.slot_lanes
        {
            mis_sized(checker, site, result, &lane_move, unfilled)
                .with_consequence("LLVM's verifier refuses to insert more than fits.")
        } else if !is_half_and_dword {
            mis_sized(checker, site, result, &lane_move, unfilled).error_if(!unfilled.is_empty())
        } else if inst.opcode() != op::COPY && is_suspect(checker, inst, result, &lane_move, unfilled) {
            mis_sized(checker, site, result, &lane_move, unfilled).warning()
        } else {
            continue;
        };
        checker.report(finding);
    }
}

/// The lanes that the base of an INSERT_SUBREG need not fill.
fn hole(inst: InstRef, lane_move: &LaneMove) -> LaneMask {
    let is_base = inst.opcode() == op::INSERT_SUBREG && lane_move.index == 1;
    indices(inst).next().filter(|_| is_base).map_or(LaneMask::NONE, |(_, slot)| slot.mask_of(lane_move.slot_lanes))
}

/// Whether a mismatch of 16 and 32 bits, in an instruction other than COPY, deserves a warning.
///
/// It must be between VGPRs, on a lane that is defined and used. llc emits even those routinely. So in MIR from llc, it
/// must also be close to losing a lane: the source is too wide, and is itself built from other registers.
fn is_suspect(checker: &Checker, inst: InstRef, result: RegOperand, lane_move: &LaneMove, unfilled: LaneMask) -> bool {
    let (func, site) = (checker.func, Site::new(inst.id, lane_move.index));
    let is_vector = |operand: RegOperand| func.bank(operand.reg) != Bank::Sgpr;
    let is_wide = lane_move.source_lanes > lane_move.slot_lanes;
    let matters = if is_wide { !inst.is_phi() } else { !unfilled.is_empty() };
    let carries_value = lane_move.source.physical_reg().is_some() || !checker.carried(site).is_empty();
    let is_assembled = || {
        let definition = checker.definition(site).map(|def| func.inst(def.inst));
        definition.is_some_and(|inst| matches!(inst.opcode(), op::REG_SEQUENCE | op::INSERT_SUBREG | op::PHI))
    };
    matters
        && carries_value
        && is_vector(lane_move.source)
        && is_vector(result)
        && (!is_from_llc(func) || is_wide && checker.stage.is_ssa() && is_assembled())
}

fn mis_sized(checker: &Checker, site: Site, result: RegOperand, lane_move: &LaneMove, unfilled: LaneMask) -> Finding {
    let func = checker.func;
    let (affected, consequence) = if !unfilled.is_empty() {
        (unfilled, format!("That leaves {} undefined, though it is used.", lane_names(func, result.reg, unfilled)))
    } else if lane_move.source_lanes > lane_move.slot_lanes {
        (
            lane_move.filled,
            "Nothing says which part is meant, and LLVM's passes do not agree on the low one.".to_owned(),
        )
    } else {
        (
            lane_move.filled,
            "LLVM's passes take the two for the same size, and copy lanes that are not there.".to_owned(),
        )
    };
    Finding::at(
        func,
        Rule::SlotWidth,
        site,
        describe_mismatch(func, lane_move),
        format!("needs {} bits", lane_move.slot_lanes * 16),
    )
    .label(func, checker.definition(site), "defined here")
    .label(func, result.virtual_reg().and_then(|vreg| checker.final_use(vreg, affected)), "used here")
    .fixed_by(func, site, resized(func, lane_move.source, lane_move.slot_lanes))
    .with_consequence(consequence)
}

pub(super) fn describe_mismatch(func: &Function, lane_move: &LaneMove) -> String {
    format!(
        "{} has {} bits and its slot has {}",
        func.show(lane_move.source),
        lane_move.source_lanes * 16,
        lane_move.slot_lanes * 16
    )
}

/// The operand that starts at the same lane as `operand` and has `lanes` lanes, to suggest as a fix. It never suggests
/// half an SGPR, which cannot be allocated.
pub(super) fn resized(func: &Function, operand: RegOperand, lanes: u32) -> Option<RegOperand> {
    let (offset, width) = (operand.sub.offset(), func.reg_lanes(operand.reg));
    if lanes == func.lanes(operand) || lanes == 1 && func.bank(operand.reg) == Bank::Sgpr {
        None
    } else if (offset, lanes) == (0, width) {
        Some(operand.without_index())
    } else {
        operand.without_index().part(SubReg::at(offset, lanes).filter(|index| index.fits(width))?)
    }
}

/// The sources that do not have the width of their slots, each with its instruction and result.
pub(super) fn mismatches(func: &Function) -> impl Iterator<Item = (InstRef<'_>, RegOperand, LaneMove)> {
    let transfers = func.all_insts().filter_map(|inst| Some((inst, LaneTransfer::of(inst)?)));
    transfers.flat_map(|(inst, transfer)| {
        // One bit of SCC or `vreg_1` stands for a mask of either size, and `$noreg` has no lanes.
        let has_width = |lane_move: &LaneMove| !lane_move.converts && lane_move.source_lanes != 0;
        let mismatched = transfer
            .moves()
            .filter(move |lane_move| has_width(lane_move) && lane_move.source_lanes != lane_move.slot_lanes);
        mismatched.map(move |lane_move| (inst, transfer.result, lane_move))
    })
}

/// The first source that keeps the function from being width-exact, as the copy fixer must leave it.
///
/// A `vgpr_16 = COPY` may read a whole SGPR, since no 16-bit SGPR can be allocated.
pub(crate) fn first_inexact_width(func: &Function) -> Option<Finding> {
    let (inst, _, lane_move) = mismatches(func).find(|(inst, result, lane_move)| {
        let banks = (func.bank(result.reg), func.bank(lane_move.source.reg));
        (inst.opcode(), banks, lane_move.slot_lanes, lane_move.source_lanes)
            != (op::COPY, (Bank::Vgpr, Bank::Sgpr), 1, 2)
    })?;
    Some(Finding::at(
        func,
        Rule::SlotWidth,
        Site::new(inst.id, lane_move.index),
        describe_mismatch(func, &lane_move),
        "",
    ))
}
