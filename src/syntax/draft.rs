//! An instruction as its line spells it, and what llc makes of that when it reads it.

use super::scope::{Fallible, Scope};
use super::token::unknown;
use crate::ir::{Inst, InstFlags, InstText, NewInst, Operand, Reg, RegFlags, RegOperand};
use crate::source::Span;
use crate::target::{PhysReg, SubReg, op};

/// One draft serves all the instructions of a function, which spares an allocation for each.
pub(super) struct Draft {
    pub inst: NewInst,
    /// Where the text spells an opcode that the table lacks.
    pub unknown_opcode: Option<Span>,
    spans: Vec<Span>,
}

impl Draft {
    pub fn new() -> Self {
        Self { inst: NewInst::new(op::UNKNOWN), unknown_opcode: None, spans: Vec::new() }
    }

    pub fn restart(&mut self, flags: InstFlags) {
        self.inst.operands.clear();
        self.spans.clear();
        (self.inst.flags, self.inst.text, self.unknown_opcode) = (flags, InstText::default(), None);
    }

    #[inline(always)]
    pub fn push(&mut self, operand: Operand, span: Span) {
        self.inst.operands.push(operand);
        self.spans.push(span);
    }

    /// Adds the instruction to the function, but to no block.
    pub fn finish<'s>(&mut self, scope: &mut Scope<'s>) -> Fallible<'s, Inst> {
        self.put_implicit_operands_last();
        self.name_subregister_indices(scope)?;
        self.respell_own_vcc();
        Ok(scope.func.add_parsed_inst(&self.inst, &self.spans, self.unknown_opcode))
    }

    /// In inline assembly, each stays with its constraint.
    fn put_implicit_operands_last(&mut self) {
        let is_implicit = |operand: &Operand| operand.reg().is_some_and(|reg| reg.is(RegFlags::IMPLICIT));
        let keeps_order = matches!(self.inst.opcode, op::INLINEASM | op::INLINEASM_BR | op::UNKNOWN);
        if !keeps_order && !self.inst.operands.is_sorted_by_key(is_implicit) {
            let mut pairs = Vec::from_iter(self.inst.operands.drain(..).zip(self.spans.drain(..)));
            pairs.sort_by_key(|(operand, _)| is_implicit(operand));
            (self.inst.operands, self.spans) = pairs.into_iter().unzip();
        }
    }

    /// Turns the numbers that stand for subregister indices into indices.
    fn name_subregister_indices<'s>(&mut self, scope: &Scope<'s>) -> Fallible<'s, ()> {
        let (first, step) = match self.inst.opcode {
            op::REG_SEQUENCE | op::EXTRACT_SUBREG => (2, 2),
            op::INSERT_SUBREG | op::SUBREG_TO_REG => (3, 1),
            _ => return Ok(()),
        };
        for (operand, span) in self.inst.operands.iter_mut().zip(&self.spans).skip(first).step_by(step) {
            if let Operand::Imm(number) = *operand {
                let unknown = || unknown("subregister index", &scope.source.text()[span.range()], None);
                *operand = SubReg::numbered(number).ok_or_else(unknown)?.into();
            }
        }
        Ok(())
    }

    /// In wave32, llc prints an opcode's own implicit `$vcc` as `$vcc_lo`, and then refuses to read that.
    fn respell_own_vcc(&mut self) {
        let opcode = self.inst.opcode;
        for (own, is_def) in [(opcode.implicit_defs(), true), (opcode.implicit_uses(), false)] {
            if !own.contains(&PhysReg::VCC) {
                continue;
            }
            let position = |wanted: PhysReg| {
                let is_own = |reg: RegOperand| {
                    reg.is(RegFlags::IMPLICIT) && reg.is_def() == is_def && reg.reg == Reg::Physical(wanted)
                };
                self.inst.operands.iter().position(|operand| operand.reg().is_some_and(is_own))
            };
            if let (None, Some(index)) = (position(PhysReg::VCC), position(PhysReg::VCC_LO))
                && let Operand::Reg(operand) = &mut self.inst.operands[index]
            {
                operand.reg = Reg::Physical(PhysReg::VCC);
            }
        }
    }
}
