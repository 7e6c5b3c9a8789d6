//! The assembly text of one function, with what the code object must know about it.

use std::sync::Arc;

use compact_str::CompactString;

use super::descriptor::Kernel;
use super::inputs::Inputs;
use super::resources::Total;
use super::section::{NamedSection, SectionAccess};
use super::symbol::{Symbol, unspellable};
use super::text::{FUNCTION_NUMBER, put};
use super::{Resources, instruction};
use crate::codegen::regalloc::Allocation;
use crate::ir::{Convention, Function, InstRef, Operand, SymbolKind};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Kind, Source, Span};
use crate::target::{Flags, Role, Target};

/// The printed instructions of a fully compiled function.
#[derive(Default)]
pub(crate) struct Code {
    pub resources: Resources,
    text: String,
    /// The registers that the hardware initializes, if the function is a kernel.
    inputs: Option<Inputs>,
}

impl Code {
    /// Refuses a function with an instruction that cannot be encoded.
    pub(crate) fn of(func: &Function, allocation: &Allocation, scratch_bytes: u32) -> Result<Self, Diagnostic> {
        let mut resources = Resources::without_code(func, allocation, scratch_bytes);
        let text = instruction::print_body(func, &mut resources)?;
        let inputs = (func.convention() == Convention::Kernel).then(|| Inputs::of(func));
        Ok(Self { resources, text, inputs })
    }
}

/// All that [`super::code_object`] needs of a function.
pub(crate) struct Listing {
    pub(super) name: CompactString,
    pub(super) target: Target,
    text: String,
    pub(super) resources: Resources,
    /// The target of each call, or `None` for a call through a pointer.
    pub(super) callees: Vec<Option<CompactString>>,
    /// The names of the globals that the code refers to, as the IR spells them.
    pub(super) globals: Vec<CompactString>,
    pub(super) kernel: Option<Kernel>,
    source: Arc<Source>,
    span: Span,
}

impl Listing {
    pub fn new(func: &Function, module: &IrModule, code: Code) -> Result<Self, Diagnostic> {
        let name = Symbol::new(func.name.as_bytes())
            .ok_or_else(|| func.diagnostic(Kind::Unsupported, unspellable(&func.name)))?;
        let kernel = code.inputs.map(|inputs| Kernel::new(func, module, &name, inputs, &code.resources)).transpose()?;

        let mut text = String::with_capacity(code.text.len() + 8 * func.name.len() + 128);
        let out = &mut text;
        let global = module.global(&func.name)?;
        match global.and_then(|global| global.section).map(|name| NamedSection::new(name, SectionAccess::Execute)) {
            Some(section) => put!(out, "\n{}", section.map_err(|problem| func.diagnostic(Kind::Unsupported, problem))?),
            None => put!(out, "\n\t.text"),
        }
        name.declare(out, global, true);
        let least = if kernel.is_some() { 256 } else { 4 };
        let align = global.and_then(|global| global.code_align).unwrap_or(least).max(least);
        put!(out, "\t.p2align {}\n\t.type {name},@function\n{name}:", align.ilog2());
        out.push_str(&code.text);
        put!(out, ".Lfunc_end{FUNCTION_NUMBER}:\n\t.size {name}, .Lfunc_end{FUNCTION_NUMBER}-{name}");

        let calls = func.all_insts().filter(|inst| inst.is(Flags::CALL));
        let callees = calls.map(|call| global_name(func, call.get(Role::Callee)?)).collect();
        let operands = func.has_symbols().then(|| func.all_insts().flat_map(InstRef::operands));
        let globals = operands.into_iter().flatten().filter_map(|&operand| global_name(func, operand)).collect();
        Ok(Self {
            name: func.name.clone(),
            target: func.target,
            text,
            resources: code.resources,
            callees,
            globals,
            kernel,
            source: Arc::clone(func.source()),
            span: func.span,
        })
    }

    /// The text for the function at position `number` of the file, with a kernel's descriptor.
    pub(super) fn numbered(&self, number: usize, total: Total) -> String {
        const DESCRIPTOR_BYTES: usize = 1536;
        let (mut out, number) = (String::with_capacity(self.text.len() + DESCRIPTOR_BYTES), number.to_string());
        for (index, piece) in self.text.split(FUNCTION_NUMBER).enumerate() {
            out.extend([if index == 0 { "" } else { &number }, piece]);
        }
        if let Some(kernel) = &self.kernel {
            kernel.print_descriptor(&mut out, &kernel.with_inputs(total));
        }
        out
    }

    /// An error that points at the function's name.
    pub(super) fn refuse(&self, message: String) -> Diagnostic {
        Diagnostic::unsupported(message).label(&self.source, self.span, "")
    }
}

fn global_name(func: &Function, operand: Operand) -> Option<CompactString> {
    let Operand::Symbol(symbol) = operand else { return None };
    let SymbolKind::Global { name, .. } = func.symbol(symbol).kind else { return None };
    Some(func.text(name).into())
}
