//! Reports operands that their opcode cannot encode: a register of the wrong class, a constant where none fits, or more
//! scalar values than the constant bus carries.

use super::checker::Checker;
use super::stage::is_stack_slot;
use super::subregisters::resized;
use super::{Finding, Rule, constants};
use crate::analysis::{Site, excess_scalar_operand, operand_fits};
use crate::ir::{Function, InstRef, Operand};
use crate::target::{Bank, OperandSpec, RegClass, Wave, op};

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    let mut has_wrong_wave = false;
    for inst in func.all_insts().filter(|inst| inst.desc().is_available() && !inst.is_generic()) {
        let mut all_fit = true;
        for (index, (spec, &operand)) in inst.desc().operands().iter().zip(inst.operands()).enumerate() {
            let site = Site::new(inst.id, index);
            if let Some(value) = operand.imm() {
                all_fit &= constants::check(checker, site, spec, value);
                continue;
            }
            let Some(class) = spec.class(func.target.wave) else { continue };
            if operand_fits(func, spec, operand) || is_excused(func, operand) {
                continue;
            }
            all_fit = false;
            let finding = misfit(checker, site, spec, class);
            match other_wave(func, spec, operand) {
                None => checker.report(finding),
                // Report the wrong wave size once, since every other mask of the function has it too.
                Some(_) if has_wrong_wave => {}
                Some(threads) => {
                    has_wrong_wave = true;
                    let advice = format!("if the code is for that size, say `--mattr=+wavefrontsize{threads}`");
                    let consequence = format!("This is a mask for waves of {threads} threads ({advice}).");
                    checker.report(Finding { fix: None, ..finding.with_consequence(consequence) });
                }
            }
        }
        require_asm_banks(checker, inst);
        if all_fit {
            require_scalar_room(checker, inst);
        }
    }
    for vreg in func.vregs.ids().filter(|&vreg| !func.class(vreg).is_allocatable()) {
        if let Some(&site) = checker.def_use.defs[vreg].first() {
            let message =
                format!("{} has the class `{}`, which only describes operands", func.show(vreg), func.class(vreg));
            let finding = Finding::at(func, Rule::OperandClass, site, message, "defined here");
            checker.report(finding.with_consequence("The register allocator has no registers for such a class."));
        }
    }
}

/// The size of wave that `operand` would suit, if it is a thread mask of the wrong width.
fn other_wave(func: &Function, spec: &OperandSpec, operand: Operand) -> Option<u32> {
    let other = func.target.wave.pick(Wave::W64, Wave::W32);
    let mask = operand.reg().filter(|mask| spec.is_thread_mask() && func.bank(mask.reg) == Bank::Sgpr)?;
    (func.lanes(mask) == other.exec().lanes()).then(|| other.threads())
}

/// Reports a VGPR that is given to an `s` constraint of inline assembly. MIR stores a constraint as a class number,
/// which differs between LLVM releases, so it is trusted only if its width matches the operand's.
fn require_asm_banks(checker: &mut Checker, inst: InstRef) {
    let func = checker.func;
    for (index, constraint) in inst.asm_constraints() {
        if let (Some(class), Some(operand)) = (constraint, inst.operands().get(index).and_then(|operand| operand.reg()))
            && class.lanes() == func.lanes(operand)
            && (class.bank(), func.bank(operand.reg)) == (Bank::Sgpr, Bank::Vgpr)
        {
            let (site, message) =
                (Site::new(inst.id, index), format!("inline assembly does not take {}", func.show(operand)));
            let finding = Finding::at(func, Rule::OperandClass, site, message, format!("its constraint is `{class}`"));
            let finding = finding.label(func, checker.definition(site), "defined here");
            checker.report(finding.with_consequence("The assembly is written for an SGPR and gets a VGPR."));
        }
    }
}

fn require_scalar_room(checker: &mut Checker, inst: InstRef) {
    let func = checker.func;
    // Selection may give `V_WRITELANE` two SGPRs, and leave it to the copy fixer to put the lane in M0.
    if let Some(index) = excess_scalar_operand(func, inst.desc(), inst.operands())
        && !(inst.opcode() == op::V_WRITELANE_B32 && checker.stage.is_ssa())
        && !inst.operands().iter().any(|&operand| is_stack_slot(func, operand))
    {
        let message = format!("{} reads more scalar values than it can encode", inst.opcode());
        let finding = Finding::at(func, Rule::OperandClass, Site::new(inst.id, index), message, "one too many");
        checker.report(
            finding.with_consequence("An instruction has room for one literal, and the constant bus is limited."),
        );
    }
}

/// Whether an operand that does not fit should go unreported. Frame lowering will replace a stack object, and the
/// `out-of-range` rule reports a bad subregister index.
fn is_excused(func: &Function, operand: Operand) -> bool {
    match operand {
        Operand::Reg(reg) => !reg.sub.fits(func.reg_lanes(reg.reg)),
        _ => is_stack_slot(func, operand),
    }
}

fn misfit(checker: &Checker, site: Site, spec: &OperandSpec, class: RegClass) -> Finding {
    let (func, inst) = (checker.func, checker.func.inst(site.inst));
    let (opcode, wanted) = (inst.opcode(), format!("takes `{class}` here"));
    let Some(operand) = inst.operands()[site.index()].reg() else {
        let message = format!("{opcode} cannot take this operand");
        let label = if spec.takes_constants() { "does not fit the encoding" } else { &wanted };
        return Finding::at(func, Rule::OperandClass, site, message, label)
            .with_consequence("The instruction cannot be encoded.");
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
        .with_consequence(consequence)
}
