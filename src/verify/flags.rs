//! Checks the `undef` and `dead` flags of virtual registers in SSA form against the lanes that are really defined and
//! used.

use super::checker::Checker;
use super::{Finding, Rule, lane_names};
use crate::analysis::{LaneTransfer, Site};
use crate::ir::{Function, RegFlags};
use crate::target::{Flags, LaneMask, Role};

pub(super) fn check(checker: &mut Checker) {
    let (func, def_use) = (checker.func, checker.def_use);
    for vreg in func.vregs.ids().filter(|&vreg| !checker.lanes.live(vreg).is_empty()) {
        let mut needed = LaneMask::NONE;
        for &site in def_use.uses[vreg].iter().filter(|&&site| !is_placeholder(func, site)) {
            let lanes = checker.lanes.demand(func, site) & checker.lanes.defined[vreg];
            needed |= lanes;
            if site.operand(func).is(RegFlags::UNDEF) && !lanes.is_empty() {
                let finding = wrong_undef(func, site, lanes).label(func, checker.origin(vreg, lanes), "computed here");
                checker.report(finding.label(func, use_beyond(checker, site, lanes), "used here"));
            }
        }
        if let Some(def) = def_use.only_def(vreg).filter(|def| def.operand(func).is(RegFlags::DEAD))
            && !needed.is_empty()
        {
            checker.report(wrong_dead(func, def, needed).label(func, checker.final_use(vreg, needed), "used here"));
        }
    }
}

/// Whether the use at `site` is marked `undef` only because the instruction needs some register there. The cases are:
///
/// - an indirect move, which names the first register of a tuple that it also reads as a whole;
/// - the old value of a DPP instruction, which need not be kept;
/// - a tied physical register, which must be the same as the result;
/// - the return address, for which LLVM tracks no liveness.
pub(super) fn is_placeholder(func: &Function, site: Site) -> bool {
    let (inst, operand) = (func.inst(site.inst), site.operand(func));
    let is_read_anyway = || {
        let mut implicit = inst.reads().filter(|other| other.is(RegFlags::IMPLICIT));
        implicit.any(|other| other.reg == operand.reg || other.physical_reg().is_some_and(|reg| operand.overlaps(reg)))
    };
    let is_old_value = inst.spec(site.index()).is_some_and(|spec| spec.role == Role::Old)
        || operand.physical_reg().is_some() && inst.tied_def(site.index()).is_some();
    let is_return_address = inst.is(Flags::RETURN) && !operand.is(RegFlags::IMPLICIT);
    operand.is(RegFlags::UNDEF) && (is_old_value || is_return_address || is_read_anyway())
}

/// The final use of the lanes that the copy-like instruction at `site` passes on.
pub(super) fn use_beyond(checker: &Checker, site: Site, lanes: LaneMask) -> Option<Site> {
    let transfer = LaneTransfer::of(checker.func.inst(site.inst))?;
    checker.final_use(transfer.result.virtual_reg()?, transfer.move_from(site.index())?.forward(lanes))
}

pub(super) fn wrong_undef(func: &Function, site: Site, lanes: LaneMask) -> Finding {
    let operand = site.operand(func);
    let message = format!("`undef` hides {}, which is computed and used", lane_names(func, operand.reg, lanes));
    let label = if operand.is_def() {
        "says that the other lanes do not matter"
    } else {
        "says that the value does not matter"
    };
    Finding::at(func, Rule::UndefOnUsedLane, site, message, label)
        .fixed_by(func, site, operand.without(RegFlags::UNDEF))
        .with_consequence("Later passes delete the computation or reuse its register, so the use gets garbage.")
}

pub(super) fn wrong_dead(func: &Function, site: Site, lanes: LaneMask) -> Finding {
    let operand = site.operand(func);
    let message = format!("{} is used, but its definition is marked `dead`", lane_names(func, operand.reg, lanes));
    Finding::at(func, Rule::DeadOnUsedLane, site, message, "says that nothing reads the result")
        .fixed_by(func, site, operand.without(RegFlags::DEAD))
        .with_consequence("Later passes delete the instruction or overwrite its result, so the use gets garbage.")
}
