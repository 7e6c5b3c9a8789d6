//! Prints MIR in llc's style, so that FileCheck lines carry over.

mod header;
mod instruction;
mod printer;

use rayon::prelude::*;

use super::body::implied_successors;
use super::keywords::DEFAULT_DECLARATION_END;
use crate::ir::{Block, Function, InstRef, Module, RegOperand, VRegName};
use crate::target::LaneMask;
pub(crate) use printer::Style;
use printer::{Printer, result_count};

/// The module's text in pieces, so that the caller can write it without joining them.
pub(crate) fn print_module(module: &Module) -> Vec<String> {
    print_module_in(Style::Plain, module)
}

pub(crate) fn print_module_in(style: Style, module: &Module) -> Vec<String> {
    let functions = module.functions.par_iter().map(|func| print_function_in(style, func));
    rayon::iter::once(print_embedded_ir(module).concat()).chain(functions).collect()
}

/// The document that holds the IR module, in pieces. They are empty if there is none.
pub(crate) fn print_embedded_ir(module: &Module) -> [&str; 3] {
    module.ir.span.map_or([""; 3], |span| {
        let text = module.ir.part(span);
        ["--- |\n", text, if text.is_empty() || text.ends_with('\n') { "...\n" } else { "\n...\n" }]
    })
}

/// The function's YAML document.
pub(crate) fn print_function(func: &Function) -> String {
    print_function_in(Style::Plain, func)
}

fn print_function_in(style: Style, func: &Function) -> String {
    let stored: usize = func.sections.iter().map(|section| section.text.range().len() + section.key.len()).sum();
    let mut printer = Printer::for_function(func, style, stored + stored / 4);
    printer.text("---\n");
    for section in &func.sections {
        match section.key.as_str() {
            "registers" => printer.registers(),
            "liveins" => printer.function_live_ins(),
            "body" => printer.body(),
            _ => printer.section(section),
        }
    }
    printer.text("...\n");
    printer.out
}

/// `operand` as a body would show it in position `index` of `inst`.
pub(crate) fn print_operand(inst: InstRef, index: usize, operand: RegOperand) -> String {
    let mut printer = Printer::new(inst.func, 128);
    printer.register(operand, index < result_count(inst));
    printer.out
}

/// One instruction, as a body would show it.
pub(crate) fn print_inst(inst: InstRef) -> String {
    let mut printer = Printer::new(inst.func, 128);
    printer.inst(inst);
    printer.out
}

impl Printer<'_> {
    fn registers(&mut self) {
        self.text("registers:");
        let start = self.out.len();
        for (vreg, data) in self.func.vregs.iter() {
            let VRegName::Number(number) = data.name else { continue };
            self.text("\n  - { id: ");
            self.number(number);
            self.text(", class: ");
            self.text(data.class.name());
            match self.func.vreg_attributes.get(&vreg) {
                Some(&attributes) => self.format(format_args!(", {} }}", self.func.text(attributes))),
                None => self.text(DEFAULT_DECLARATION_END),
            }
        }
        self.text(if self.out.len() == start { "       []\n" } else { "\n" });
    }

    fn function_live_ins(&mut self) {
        self.text(if self.func.live_ins.is_empty() { "liveins:         []\n" } else { "liveins:\n" });
        for &(reg, copy) in &self.func.live_ins {
            self.text("  - { reg: '");
            self.physical_register(reg);
            self.text("', virtual-reg: '");
            if let Some(vreg) = copy {
                self.virtual_register(vreg);
            }
            self.text("' }\n");
        }
    }

    fn body(&mut self) {
        self.text("body:             |\n");
        for (position, &block) in self.func.layout.iter().enumerate() {
            if position > 0 {
                self.empty_line();
            }
            self.text("  bb.");
            self.number(self.func.blocks[block].number);
            self.text(self.func.text(self.func.blocks[block].label));
            self.text(":\n");
            let start = self.out.len();
            self.successors(position, block);
            self.block_live_ins(block);
            if self.out.len() > start && !self.func.blocks[block].insts.is_empty() {
                self.empty_line();
            }
            self.block_insts(block);
        }
    }

    fn empty_line(&mut self) {
        self.text(if self.style == Style::Plain { "\n" } else { "  \n" });
    }

    fn successors(&mut self, position: usize, block: Block) {
        let edges = &self.func.blocks[block].successors;
        let hides_probabilities =
            self.style == Style::SimplifiedLlc && edges.iter().all(|edge| edge.probability == edges[0].probability);
        let is_implied = || self.func.successors(block).eq(implied_successors(self.func, position));
        if (edges.is_empty() || hides_probabilities) && is_implied() {
            return;
        }
        let is_even = edges.iter().all(|edge| edge.probability.is_none()) && edges.len().is_power_of_two();
        self.text("    successors:");
        for (index, edge) in edges.iter().enumerate() {
            self.text(if index == 0 { " " } else { ", " });
            self.block_reference(edge.to);
            let probability = edge.probability.or(is_even.then(|| (1 << 31) / edges.len() as u32));
            if let Some(probability) = probability.filter(|_| !hides_probabilities) {
                self.format(format_args!("({probability:#010x})"));
            }
        }
        self.text("\n");
    }

    fn block_live_ins(&mut self, block: Block) {
        let live_ins = &self.func.blocks[block].live_ins;
        for (index, live_in) in live_ins.iter().enumerate() {
            self.text(if index == 0 { "    liveins: " } else { ", " });
            self.physical_register(live_in.reg);
            if live_in.lanes != LaneMask::ALL {
                self.format(format_args!(":{:#018X}", live_in.lanes.with_halves_swapped().0));
            }
        }
        if !live_ins.is_empty() {
            self.text("\n");
        }
    }

    fn block_insts(&mut self, block: Block) {
        let mut insts = self.func.block_insts(block).peekable();
        let mut in_bundle = false;
        while let Some(inst) = insts.next() {
            self.text("    ");
            if in_bundle {
                self.text("  ");
            }
            self.inst(inst);
            let continues = insts.peek().is_some_and(|next| next.is_bundled());
            match (in_bundle, continues) {
                (false, true) => self.text(" {\n"),
                (true, false) => self.text("\n    }\n"),
                _ => self.text("\n"),
            }
            in_bundle = continues;
        }
    }
}
