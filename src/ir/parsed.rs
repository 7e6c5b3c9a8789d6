//! Lets the parser add an instruction one operand at a time, with a source span for each.
//!
//! The spans are indexed like the operand pool, so the parser must finish before anything else adds an instruction.

use super::inst_data::InstData;
use super::{Function, Inst, InstFlags, InstText, Operand, OperandKinds, Text};
use crate::source::Span;
use crate::target::InstDesc;

/// An instruction whose operands are the last in its function's pool.
pub(crate) struct ParsedInst {
    pub desc: &'static InstDesc,
    pub flags: InstFlags,
    pub text: InstText,
    /// The spelling of an opcode that the table lacks.
    pub unknown_opcode: Option<Text>,
    /// Where the text after its results starts, if that text is fit to be printed as it is.
    pub printable_from: Option<u32>,
    first_operand: usize,
}

impl Function {
    pub fn reserve(&mut self, insts: usize, operands: usize) {
        self.insts.reserve(insts);
        self.operands.reserve(operands);
        self.operand_spans.reserve(operands);
    }

    pub fn begin_inst(&self, flags: InstFlags) -> ParsedInst {
        ParsedInst {
            desc: InstDesc::UNKNOWN,
            flags,
            text: InstText::default(),
            unknown_opcode: None,
            printable_from: None,
            first_operand: self.operands.len(),
        }
    }

    #[inline]
    pub fn push_operand(&mut self, operand: Operand, span: Span) {
        self.operands.push(operand);
        self.operand_spans.push(span);
    }

    /// The operands of `inst` so far, and where the text has them.
    pub fn pushed_operands(&mut self, inst: &ParsedInst) -> (&mut [Operand], &mut [Span]) {
        (&mut self.operands[inst.first_operand..], &mut self.operand_spans[inst.first_operand..])
    }

    pub fn abandon_inst(&mut self, inst: ParsedInst) {
        self.operands.truncate(inst.first_operand);
        self.operand_spans.truncate(inst.first_operand);
    }

    /// No block lists the instruction yet.
    #[inline]
    pub fn finish_inst(&mut self, inst: ParsedInst) -> Inst {
        let ParsedInst { desc, flags, text, unknown_opcode, printable_from, first_operand } = inst;
        let operand_count = (self.operands.len() - first_operand) as u32;
        let inst = self.insts.push(InstData {
            opcode: desc.opcode,
            desc,
            flags,
            operand_kinds: self.operands[first_operand..].iter().map(OperandKinds::of).collect(),
            unedited_len: printable_from.and_then(|start| (text.origin.end - start).try_into().ok()).unwrap_or(0),
            first_operand: first_operand as u32,
            operand_count,
            text,
        });
        if let Some(spelling) = unknown_opcode {
            self.unknown_opcodes.insert(inst, spelling);
        }
        inst
    }
}
