//! One instruction and its operands.

use super::printer::{Printer, Style, is_result};
use crate::ir::{Block, InstFlags, InstRef, MemOperand, Operand, Reg, RegFlags, RegOperand, VReg, VRegName};
use crate::syntax::inline_asm;
use crate::syntax::keywords::{COMMON_IMPLICIT_OPERANDS, INSTRUCTION_FLAGS, MEMORY_FLAGS, REGISTER_FLAGS};
use crate::target::PhysReg;

impl Printer<'_> {
    pub fn inst(&mut self, inst: InstRef) {
        let mut others = inst.operands();
        while let [Operand::Reg(result), rest @ ..] = others
            && is_result(result)
        {
            self.register(*result, true);
            others = rest;
            match rest {
                [Operand::Reg(next), ..] if is_result(next) => self.text(", "),
                _ => self.text(" = "),
            }
        }
        if let Some(text) = inst.unedited_text().filter(|_| self.lists_classes) {
            return self.text(text);
        }
        if !inst.flags().is_empty() {
            self.instruction_flags(inst.flags());
        }
        self.text(inst.opcode_name());
        if self.style != Style::Plain && inst.is_inline_asm() {
            self.commented_operands(inst, others);
        } else if let [first, rest @ ..] = others {
            self.text(" ");
            self.operand(first);
            for operand in rest {
                self.text(", ");
                self.operand(operand);
            }
        }
        if !inst.text().annotations.is_empty() {
            self.text(if others.is_empty() { " " } else { ", " });
            self.text(self.func.text(inst.text().annotations));
        }
        if let Some(first) = inst.mem_operands().next() {
            self.text(" :: ");
            match inst.mem_operands_text() {
                "" => self.new_mem_operand(first),
                text => self.text(text),
            }
        }
    }

    /// An operand from [`MemOperand::new`].
    fn new_mem_operand(&mut self, operand: &MemOperand) {
        self.text("(");
        for (word, _) in MEMORY_FLAGS.iter().filter(|(_, flag)| operand.is(*flag)) {
            self.format(format_args!("{word} "));
        }
        match operand.ty.zip(operand.alignment) {
            Some((ty, alignment)) => self.format(format_args!("({ty}), align {alignment}")),
            None => self.text("unknown-size"),
        }
        self.format(format_args!(", addrspace {})", operand.address_space));
    }

    fn commented_operands(&mut self, inst: InstRef, operands: &[Operand]) {
        let mut comments = inline_asm::comments(inst).into_iter().peekable();
        for (index, operand) in operands.iter().enumerate() {
            self.text(if index == 0 { " " } else { ", " });
            self.operand(operand);
            if let Some((_, comment)) = comments.next_if(|comment| comment.0 == index) {
                self.format(format_args!(" /* {comment} */"));
            }
        }
    }

    fn instruction_flags(&mut self, flags: InstFlags) {
        // The words are listed in the order of their bits.
        let mut rest = flags.bits();
        while let Some((word, _)) = INSTRUCTION_FLAGS.get(rest.trailing_zeros() as usize) {
            self.text(word);
            self.text(" ");
            rest &= rest - 1;
        }
    }

    #[inline(always)]
    fn operand(&mut self, operand: &Operand) {
        match *operand {
            Operand::Reg(reg) => {
                if let (Reg::Physical(physical), None) = (reg.reg, reg.spelled_tie) {
                    for &(text, common, flags) in &COMMON_IMPLICIT_OPERANDS {
                        if (physical, reg.flags) == (common, flags) {
                            return self.text(text);
                        }
                    }
                }
                self.register(reg, false);
            }
            Operand::Imm(value) => self.number(value),
            Operand::Block(block) => self.block_reference(block),
            Operand::SubReg(index) => {
                self.text("%subreg.");
                self.text(index.name());
            }
            Operand::Symbol(id) => self.text(self.func.text(self.func.symbol(id).text)),
        }
    }

    pub fn block_reference(&mut self, block: Block) {
        self.text("%bb.");
        self.number(self.func.blocks[block].number);
    }

    #[inline(always)]
    pub fn register(&mut self, operand: RegOperand, is_result: bool) {
        match if is_result { operand.flags - RegFlags::DEF } else { operand.flags } {
            flags if flags.is_empty() => {}
            RegFlags::KILLED => self.text("killed "),
            flags => self.register_flags(flags),
        }
        match operand.reg {
            Reg::Physical(reg) => self.physical_register(reg),
            Reg::Virtual(vreg) => self.virtual_operand(vreg, operand, is_result),
        }
        if let Some(index) = operand.spelled_tie {
            self.format(format_args!("(tied-def {index})"));
        }
    }

    fn register_flags(&mut self, flags: RegFlags) {
        match (flags.contains(RegFlags::IMPLICIT), flags.contains(RegFlags::DEF)) {
            (true, true) => self.text("implicit-def "),
            (true, false) => self.text("implicit "),
            (false, true) => self.text("def "),
            (false, false) => {}
        }
        for (word, _) in REGISTER_FLAGS.iter().filter(|(_, flag)| flags.contains(*flag)) {
            self.text(word);
            self.text(" ");
        }
    }

    #[inline(always)]
    fn virtual_operand(&mut self, vreg: VReg, operand: RegOperand, is_result: bool) {
        let data = &self.func.vregs[vreg];
        self.virtual_register(vreg);
        if !operand.sub.is_whole() {
            self.text(".");
            self.text(operand.sub.name());
        }
        if self.shows_class(vreg, is_result) {
            self.text(":");
            self.text(data.class.name());
        }
        if let Some((_, spelling)) = data.ty.filter(|_| is_result || operand.is(RegFlags::SHOWS_TYPE)) {
            self.format(format_args!("({})", self.func.text(spelling)));
        }
    }

    #[inline(always)]
    pub fn virtual_register(&mut self, vreg: VReg) {
        self.text("%");
        match self.func.vregs[vreg].name {
            VRegName::Number(number) => self.number(number),
            VRegName::Named(name) => self.text(self.func.text(name)),
        }
    }

    pub fn physical_register(&mut self, reg: PhysReg) {
        self.text("$");
        _ = reg.write_name(&mut self.out);
    }
}
