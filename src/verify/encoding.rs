//! Checks what the encodings require beyond the class of each operand:
//!
//! - each field is within its range;
//! - the second source of a DPP instruction is a VGPR;
//! - on CDNA, a tuple of VGPRs or AGPRs starts at an even number;
//! - a result and the input that is tied to it are the same register.

use super::checker::Checker;
use super::finding::EncodingFault;
use super::stage::is_stack_slot;
use super::{Finding, Rule, constants, vopd};
use crate::analysis::Site;
use crate::ir::{InstRef, RegFlags, Stage};
use crate::target::{Bank, Features, Flags, Role};

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    for inst in func.all_insts().filter(|inst| inst.desc().is_available() && !inst.is(Flags::GLOBAL_ISEL)) {
        let tie = broken_tie(inst).filter(|_| checker.stage >= Stage::Allocated);
        for EncodingFault { index, message, label } in
            fields(inst).chain(scalar_dpp_source(inst)).chain(odd_tuple(inst)).chain(tie).chain(vopd::fault(inst))
        {
            let finding = Finding::at(func, Rule::Encoding, Site::new(inst.id, index), message, label);
            checker.report(
                finding.with_consequence("The instruction cannot be encoded, so llc fails or emits another one."),
            );
        }
    }
}

fn fields(inst: InstRef) -> impl Iterator<Item = EncodingFault> {
    // An access to a stack object may have any offset, because frame lowering will split it.
    let is_settled = constants::is_encoded_as_it_is(inst)
        && !(inst.is(Flags::VMEM) && inst.operands().iter().any(|&operand| is_stack_slot(inst.func, operand)));
    let operands = inst.desc().operands().iter().zip(inst.operands()).enumerate().filter(move |_| is_settled);
    operands.filter_map(move |(index, (spec, operand))| {
        // A value wider than 32 bits has already been reported as a constant that does not fit.
        let value = operand.imm().filter(|&value| constants::extends_a_dword(value))?;
        let format = inst.isa().field_format(inst.desc(), spec.role)?;
        if !format.holds(value) {
            let message =
                format!("{} has no room for {value}, which would be read as {}", inst.opcode(), format.decode(value));
            return Some(EncodingFault { index, message, label: "out of range" });
        }
        let is_foreign = spec.role == Role::DppCtrl && !inst.isa().has_dpp_control(value);
        is_foreign.then(|| EncodingFault {
            index,
            message: format!("{} has no DPP control {value:#x}", inst.func.target.chip.name()),
            label: "not a permutation of this chip",
        })
    })
}

/// Before LLVM 22 the operands' classes allow any tuple, so the class check misses this.
fn odd_tuple(inst: InstRef) -> Option<EncodingFault> {
    let chip = inst.func.target.chip;
    if !chip.has(Features::ALIGNED_VGPRS) || !inst.desc().is_real() {
        return None;
    }
    inst.regs().find_map(|(index, operand)| {
        let reg = operand.physical_reg().filter(|reg| reg.is_vector() && reg.lanes() > 2)?;
        let is_odd = reg.place()?.1 % 2 == 1 && inst.spec(index)?.class(inst.func.target.wave)?.contains(reg);
        is_odd.then(|| {
            let message = format!("on {}, a tuple of vector registers must start at an even number", chip.name());
            EncodingFault { index, message, label: "starts at an odd one" }
        })
    })
}

/// Only gfx1150 and later accept an SGPR or an inline constant here. LLVM's operand class allows them on every chip, so
/// the class check misses this.
fn scalar_dpp_source(inst: InstRef) -> Option<EncodingFault> {
    let index = inst.desc().index_of(Role::Src1).filter(|_| inst.is(Flags::DPP))?;
    let is_vgpr = inst.reg(Role::Src1).is_some_and(|source| inst.func.bank(source.reg) != Bank::Sgpr);
    let chip = inst.func.target.chip;
    (!is_vgpr && !chip.has(Features::DPP_SRC1_SGPR) && inst.spec(index)?.takes_constants()).then(|| {
        let message = format!("on {}, the second source of a DPP instruction must be a VGPR", chip.name());
        EncodingFault { index, message, label: "not a VGPR" }
    })
}

fn broken_tie(inst: InstRef) -> Option<EncodingFault> {
    inst.regs().find_map(|(index, input)| {
        let result = inst.operands().get(usize::from(inst.spec(index)?.tied_to?))?.reg()?;
        let (own, shared) = (input.physical_reg()?, result.physical_reg()?);
        // A compare-and-swap returns its result in the first half of its input.
        (!own.overlaps(shared) && !input.is(RegFlags::UNDEF)).then(|| {
            let message = format!("{} reads this operand from its result, {}", inst.opcode(), inst.func.show(result));
            EncodingFault { index, message, label: "another register" }
        })
    })
}
