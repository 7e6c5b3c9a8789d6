//! Converts missing waits and hazards into findings.

use super::checker::Checker;
use super::finding::Label;
use super::stage::is_from_llc;
use super::{Finding, MissingWait, Rule, missing_waits};
use crate::ir::{Function, InstRef};
use crate::source::Kind;
use crate::target::op;

const DOUBT: &str = " (if waits are yet to be inserted, say `--stage allocated`)";

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    // llc fixes hazards a few passes after it inserts waits. Where a later pass adds delays, report hazards in its
    // output only once there is a sign of either pass. Elsewhere, code that lacks its cures may show no sign at all.
    let has_delays = func.isa().has(op::S_DELAY_ALU);
    let is_late = |inst: InstRef| match inst.opcode() {
        op::S_NOP => !has_delays,
        opcode => matches!(opcode, op::S_WAITCNT_DEPCTR | op::S_DELAY_ALU),
    };
    let are_hazards_due = !is_from_llc(func) || func.all_insts().any(is_late);
    for missing in missing_waits(func) {
        let doubt = match missing.is_hazard() && !are_hazards_due {
            true if has_delays => continue,
            true => " (if hazards are yet to be fixed, say `--stage allocated`)",
            false if checker.is_guess => DOUBT,
            false => "",
        };
        let finding = finding(func, missing, doubt).error_if(!checker.is_guess);
        checker.report(match missing.first_cured_in().filter(|&release| func.isa().release < release) {
            Some(release) => {
                let consequence = format!("{} llc cures this from LLVM {release} on.", finding.consequence);
                Finding { rule: Rule::UnknownToRelease, consequence, ..finding.warning() }
            }
            None => finding,
        });
    }
}

/// Reports the first load that needs a wait, in a function that has none and may not be meant to have any yet.
pub(super) fn check_without_waits(checker: &mut Checker) {
    let func = checker.func;
    let loads = missing_waits(func).into_iter().filter(|missing| !missing.is_hazard());
    if let Some(first) = loads.min_by_key(|missing| func.inst(missing.consumer).span().start) {
        checker.report(finding(func, first, DOUBT));
    }
}

fn finding(func: &Function, missing: MissingWait, doubt: &str) -> Finding {
    let consumer = func.inst(missing.consumer);
    Finding {
        rule: Rule::MissingWait,
        kind: Kind::Finding,
        inst: Some(consumer.id),
        reg: missing.operand.and_then(|index| consumer.operands()[index].reg()).map(|operand| operand.reg),
        message: missing.message().to_owned(),
        consequence: format!("Without {} between the two, the result depends on timing{doubt}.", missing.remedy()),
        labels: missing.labels(func).map(|(span, text)| Label { span, text: text.to_owned() }).into(),
        fix: None,
    }
}
