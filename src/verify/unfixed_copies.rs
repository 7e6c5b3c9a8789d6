//! Reports the illegal copies that are left after the copy fixer has run.

use super::checker::Checker;
use super::illegal_copies::unfixed_sources;
use super::{Finding, Rule};
use crate::ir::Stage;

pub(super) fn check(checker: &mut Checker) {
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
        checker.report(finding.with_consequence(format!("{consequence}{doubt}.")).error_if(is_certain));
    }
}
