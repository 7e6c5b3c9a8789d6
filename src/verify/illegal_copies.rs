//! What the copy fixer must remove, because no instruction can do it: a copy from a VGPR to an
//! SGPR, and a read of an SGPR's high half.

use super::checker::Checker;
use super::{Finding, Rule, Stage};
use crate::analysis::{LaneTransfer, Site};
use crate::ir::{InstRef, RegOperand};
use crate::target::Bank;

pub(super) fn needs_the_fixer(inst: InstRef) -> bool {
    unfixed_sources(inst).next().is_some()
}

fn unfixed_sources(inst: InstRef<'_>) -> impl Iterator<Item = (Rule, Site, RegOperand)> {
    LaneTransfer::of(inst).into_iter().flat_map(move |transfer| {
        let to_sgpr = inst.func.bank(transfer.result.reg) == Bank::Sgpr;
        transfer.moves().filter(|step| step.source.reads()).filter_map(move |step| {
            let is_high_half = step.from % 2 == 1 || step.source.physical_reg().is_some_and(|reg| reg.is_high_half());
            let rule = match inst.func.bank(step.source.reg) {
                Bank::Vgpr | Bank::Agpr | Bank::Mixed if to_sgpr => Rule::VgprToSgpr,
                Bank::Sgpr if is_high_half => Rule::SgprHighHalf,
                _ => return None,
            };
            Some((rule, Site::new(inst.id, step.index), transfer.result))
        })
    })
}

pub(super) fn check_copies(checker: &mut Checker) {
    if checker.stage == Stage::Selected {
        return;
    }
    let func = checker.func;
    let is_certain = !checker.is_guess || checker.stage >= Stage::Allocated;
    for (rule, site, result) in func.all_insts().flat_map(unfixed_sources) {
        let source = func.show(site.operand(func));
        let (message, label, consequence) = match rule {
            Rule::VgprToSgpr => (
                format!("{source} is copied to the scalar {} after the copy fixer", func.show(result)),
                "a vector register",
                "No instruction moves each thread's value into one SGPR, so llc stops with an illegal copy",
            ),
            _ => (
                format!("{source} is read after the copy fixer"),
                "the high half of an SGPR",
                "No move can name that half, so the copy reads the low one",
            ),
        };
        let doubt = if is_certain { "" } else { " (if the fixer has yet to run, say `--stage selected`)" };
        let result_use = result.virtual_reg().and_then(|vreg| checker.def_use.uses[vreg].first().copied());
        let finding = Finding::at(func, rule, site, message, label)
            .label(func, checker.definition(site), "defined here")
            .label(func, result_use, "used here");
        checker.report(finding.so(format!("{consequence}{doubt}.")).error_if(is_certain));
    }
}
