//! Reports constants that their instruction cannot encode. A literal has 32 bits, and only a pseudo-instruction can
//! hold more.

use super::checker::Checker;
use super::{Finding, Rule};
use crate::analysis::{Site, operand_fits};
use crate::ir::InstRef;
use crate::target::{Family, Flags, OperandSpec, OperandType};

/// A mask of the bits of the immediate `value`, operand `index` of `inst`, that survive encoding.
pub(crate) fn encoded_bits(inst: InstRef, index: usize, value: i64) -> u64 {
    let is_too_wide = |ty: &OperandType| !(ty.is_inline(value) || ty.fits_literal(value));
    match inst.spec(index).map(|spec| spec.ty).filter(|ty| is_too_wide(ty) && is_encoded_as_it_is(inst)) {
        Some(OperandType::I64) if !extends_a_dword(value) => u32::MAX.into(),
        Some(OperandType::F64) => u64::MAX << 32,
        _ => u64::MAX,
    }
}

/// Reports the constant `value` at `site` unless it fits, and returns whether the instruction can be encoded with it.
pub(super) fn check(checker: &mut Checker, site: Site, spec: &OperandSpec, value: i64) -> bool {
    let (func, inst) = (checker.func, checker.func.inst(site.inst));
    let fits =
        if spec.ty == OperandType::Field { extends_a_dword(value) } else { operand_fits(func, spec, value.into()) };
    if fits || !is_encoded_as_it_is(inst) {
        return true;
    }
    let finding = |verb, label: String| {
        Finding::at(func, Rule::OperandClass, site, format!("{} {verb} take this constant", inst.opcode()), label)
    };
    if spec.ty == OperandType::I64 && !spec.inline_only && extends_a_dword(value) {
        // LLVM relies on `S_MOV_B64` extending its literal with zeros. For other opcodes it avoids such values, so
        // warn.
        if value < 0 || inst.opcode().family() != Family::S_MOV_B64 {
            let finding = finding("may not", format!("is encoded as {:#x}", value as u32));
            let filling = if value < 0 { "copies of its sign" } else { "zeros" };
            checker.report(
                finding
                    .with_consequence(format!("It is right only if the hardware extends that with {filling}."))
                    .warning(),
            );
        }
        return true;
    }
    let label = match spec.class(func.target.wave).filter(|_| !spec.takes_constants()) {
        Some(class) => format!("takes `{class}` here"),
        None => "does not fit the encoding".to_owned(),
    };
    checker.report(finding("cannot", label).with_consequence("The instruction cannot be encoded."));
    false
}

pub(super) fn extends_a_dword(value: i64) -> bool {
    i32::try_from(value).is_ok() || u32::try_from(value).is_ok()
}

/// Whether `inst` is emitted with its present operands. A pseudo-instruction is first expanded into ones that fit.
pub(super) fn is_encoded_as_it_is(inst: InstRef) -> bool {
    let desc = inst.desc();
    desc.is_real() || inst.is(Flags::VMEM | Flags::DS) || desc.related.without_term.is_some()
}
