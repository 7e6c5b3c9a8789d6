//! Operands that their opcode cannot encode: the wrong class, a constant where none fits, or one
//! scalar value too many.

use super::checker::Checker;
use super::slots::resized;
use super::stage::is_stack_slot;
use super::{Finding, Rule, Stage};
use crate::analysis::{Site, excess_scalar_operand, operand_fits};
use crate::ir::{Function, InstRef, Operand, RegOperand, SymbolKind};
use crate::target::{Flags, OperandSpec, RegClass};

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    for inst in func.all_insts().filter(|inst| !inst.is(Flags::OTHER_CHIPS | Flags::GLOBAL_ISEL)) {
        let mut all_fit = true;
        for (index, (spec, &operand)) in inst.opcode().operands().iter().zip(inst.operands()).enumerate() {
            if let Some(class) = spec.class(func.target.wave)
                && !operand_fits(func, spec, operand)
                && !is_excused(inst, operand)
            {
                checker.report(misfit(checker, Site::new(inst.id, index), spec, class));
                all_fit = false;
            }
        }
        let is_settled = !inst.operands().iter().any(|&operand| is_stack_slot(func, operand));
        if all_fit
            && is_settled
            && let Some(index) = excess_scalar_operand(func, inst.opcode(), inst.operands())
        {
            let message = format!("{} reads more scalar values than it can encode", inst.opcode());
            let finding = Finding::at(func, Rule::OperandClass, Site::new(inst.id, index), message, "one too many");
            checker.report(finding.so("An instruction has room for one literal, and the constant bus is limited."));
        }
    }
}

/// A stack slot, or a constant of a pseudo-instruction, is yet to be replaced by something that
/// fits. A bad index has a rule of its own.
fn is_excused(inst: InstRef, operand: Operand) -> bool {
    let func = inst.func;
    match operand {
        Operand::Imm(_) => inst.opcode().mnemonic().is_none() && !inst.is(Flags::VMEM | Flags::DS),
        Operand::Reg(reg) => !reg.sub.fits(func.reg_lanes(reg.reg)),
        _ => is_stack_slot(func, operand),
    }
}

fn misfit(checker: &Checker, site: Site, spec: &OperandSpec, class: RegClass) -> Finding {
    let (func, inst) = (checker.func, checker.func.inst(site.inst));
    let (opcode, wanted) = (inst.opcode(), format!("takes `{class}` here"));
    let Some(operand) = inst.operands()[site.index()].reg() else {
        let message = format!("{opcode} cannot take this constant");
        let label = if spec.takes_constants() { "does not fit the encoding" } else { &wanted };
        return Finding::at(func, Rule::OperandClass, site, message, label).so("The instruction cannot be encoded.");
    };
    let shown = func.show(operand);
    let message = match operand.virtual_reg().map(|vreg| func.class(vreg)) {
        Some(own) if operand.sub.is_whole() => format!("{opcode} does not take {shown}, which is `{own}`"),
        _ => format!("{opcode} does not take {shown}"),
    };
    let consequence = match func.lanes(operand) == class.lanes() {
        true => "The encoding has no room for such a register, so llc fails or names another.",
        false => "The operand has the wrong width, so the instruction touches other lanes than LLVM believes.",
    };
    let sizes = [class.lanes(), 2].into_iter().filter(|_| operand.is_use());
    let fix = sizes.filter_map(|lanes| resized(func, operand, lanes)).find(|&fix| operand_fits(func, spec, fix.into()));
    Finding::at(func, Rule::OperandClass, site, message, wanted)
        .label(func, checker.definition(site), "defined here")
        .fixed_by(func, site, fix)
        .so(consequence)
}
