//! Converts missing waits and hazards into findings.

use super::checker::Checker;
use super::finding::Label;
use super::stage::is_from_llc;
use super::{Cause, Finding, MissingWait, Rule, missing_waits};
use crate::ir::{Function, InstRef};
use crate::source::Kind;
use crate::target::op;

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    // llc fixes hazards a few passes after it inserts waits. So in its output, report them only once there is a sign of
    // that pass, or of the later one that adds delays.
    let is_late = |inst: InstRef| matches!(inst.opcode(), op::S_WAITCNT_DEPCTR | op::S_DELAY_ALU);
    let are_hazards_due = !is_from_llc(func) || func.all_insts().any(is_late);
    let is_due = |missing: &MissingWait| {
        are_hazards_due || matches!(missing.cause, Cause::Load(_) | Cause::StoreAfterScalarLoad)
    };
    let doubt = if checker.is_guess { " (if waits are yet to be inserted, say `--stage allocated`)" } else { "" };
    for missing in missing_waits(func).into_iter().filter(is_due) {
        let consequence = format!("Without {} between the two, the result depends on timing{doubt}.", missing.remedy());
        checker.report(finding(func, missing).with_consequence(consequence).error_if(!checker.is_guess));
    }
}

fn finding(func: &Function, missing: MissingWait) -> Finding {
    let consumer = func.inst(missing.consumer);
    Finding {
        rule: Rule::MissingWait,
        kind: Kind::Finding,
        inst: Some(consumer.id),
        reg: missing.operand.and_then(|index| consumer.operands()[index].reg()).map(|operand| operand.reg),
        message: missing.message().to_owned(),
        consequence: String::new(),
        labels: missing.labels(func).map(|(span, text)| Label { span, text: text.to_owned() }).into(),
        fix: None,
    }
}
