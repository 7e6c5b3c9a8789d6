//! Normalizes an instruction's operands, as llc's parser does.

use super::scope::{Fallible, Scope};
use crate::ir::{Operand, ParsedInst, Reg, RegFlags, RegOperand};
use crate::source::Span;
use crate::source::token::unknown;
use crate::target::{Flags, InstDesc, Isa, Opcode, PhysReg, op};

/// In inline assembly, each operand stays with its constraint.
pub(super) fn put_implicit_operands_last(scope: &mut Scope, inst: &ParsedInst) {
    let (operands, spans) = scope.func.pushed_operands(inst);
    let is_implicit = |operand: &Operand| operand.reg().is_some_and(|reg| reg.is(RegFlags::IMPLICIT));
    let keeps_order = matches!(inst.desc.opcode, op::INLINEASM | op::INLINEASM_BR | op::UNKNOWN);
    if !keeps_order && !operands.is_sorted_by_key(is_implicit) {
        let mut pairs = Vec::from_iter(operands.iter().copied().zip(spans.iter().copied()));
        pairs.sort_by_key(|(operand, _)| is_implicit(operand));
        for (at, pair) in pairs.into_iter().enumerate() {
            (operands[at], spans[at]) = pair;
        }
    }
}

/// Gives each operand the one form that the rest of mirlane knows.
#[inline]
pub(super) fn canonicalize<'s>(scope: &mut Scope<'s>, inst: &mut ParsedInst) -> Fallible<'s, ()> {
    if !inst.desc.is(Flags::IMPLIES_VCC | Flags::COPY_LIKE) || inst.desc.opcode == op::COPY {
        return Ok(());
    }
    let isa = scope.func.isa();
    let (operands, spans) = scope.func.pushed_operands(inst);
    if inst.desc.is(Flags::IMPLIES_VCC) || operands.iter().any(|operand| operand.imm().is_some()) {
        inst.printable_from = None;
    }
    widen_implicit_vcc(inst.desc, operands);
    name_subregister_indices(isa, inst.desc.opcode, operands, spans)
        .map_err(|number| unknown("subregister index", &scope.source.text()[number.range()], None))
}

/// Turns the numbers that stand for subregister indices into indices. An error is the place of one that does not.
fn name_subregister_indices(isa: &Isa, opcode: Opcode, operands: &mut [Operand], spans: &[Span]) -> Result<(), Span> {
    let (first, step) = match opcode {
        op::REG_SEQUENCE | op::EXTRACT_SUBREG => (2, 2),
        op::INSERT_SUBREG | op::SUBREG_TO_REG => (3, 1),
        _ => return Ok(()),
    };
    for (operand, &span) in operands.iter_mut().zip(spans).skip(first).step_by(step) {
        if let Operand::Imm(number) = *operand {
            *operand = isa.subreg_numbered(number).ok_or(span)?.into();
        }
    }
    Ok(())
}

/// In wave32, llc prints an opcode's own implicit `$vcc` as `$vcc_lo`, and then refuses to read that.
fn widen_implicit_vcc(desc: &InstDesc, operands: &mut [Operand]) {
    for (own, is_def) in [(desc.implicit_defs(), true), (desc.implicit_uses(), false)] {
        if !own.contains(&PhysReg::VCC) {
            continue;
        }
        let position = |wanted: PhysReg| {
            let is_own = |reg: RegOperand| {
                reg.is(RegFlags::IMPLICIT) && reg.is_def() == is_def && reg.reg == Reg::Physical(wanted)
            };
            operands.iter().position(|operand| operand.reg().is_some_and(is_own))
        };
        if let (None, Some(index)) = (position(PhysReg::VCC), position(PhysReg::VCC_LO))
            && let Operand::Reg(operand) = &mut operands[index]
        {
            operand.reg = Reg::Physical(PhysReg::VCC);
        }
    }
}
