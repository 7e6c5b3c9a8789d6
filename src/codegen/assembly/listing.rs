//! The assembly text of one function, with what the code object must know about it.

use std::sync::Arc;

use compact_str::CompactString;

use super::descriptor::Kernel;
use super::program::Program;
use super::resources::Total;
use super::section::code_section;
use super::symbol::{Symbol, unspellable};
use super::system::System;
use super::text::{FUNCTION_NUMBER, put};
use super::{Resources, instruction, lines};
use crate::codegen::abi::Abi;
use crate::codegen::launch_bounds::LaunchBounds;
use crate::codegen::regalloc::Allocation;
use crate::ir::{Function, InstRef, Operand, SymbolKind};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Kind, Source, Span};
use crate::target::{Flags, Role, Target};

const MAX_LDS_BYTES: u32 = 64 << 10;

/// The printed instructions of a fully compiled function.
#[derive(Default)]
pub(crate) struct Code {
    pub resources: Resources,
    text: String,
    /// The source files that its line information names.
    files: Vec<String>,
}

impl Code {
    /// Refuses a function with an instruction that cannot be encoded.
    pub(crate) fn of(
        func: &Function,
        module: &IrModule,
        allocation: &Allocation,
        scratch_bytes: u32,
    ) -> Result<Self, Diagnostic> {
        let mut resources = Resources::without_code(func, allocation, scratch_bytes);
        let (text, files) = instruction::print_body(func, module, &mut resources)?;
        Ok(Self { resources, text, files })
    }
}

/// All that [`super::code_object`] needs of a function.
pub(crate) struct Listing {
    pub(super) name: CompactString,
    pub(super) target: Target,
    pub(super) abi: Abi,
    system: System,
    /// The directives up to the function's label, and the rest.
    header: String,
    text: String,
    pub(super) files: Vec<String>,
    bounds: LaunchBounds,
    pub(super) resources: Resources,
    /// The target of each call, or `None` for a call through a pointer.
    pub(super) callees: Vec<Option<CompactString>>,
    /// The names of the globals that the code refers to, as the IR spells them.
    pub(super) globals: Vec<CompactString>,
    /// What the HSA runtime needs in order to launch a kernel.
    pub(super) kernel: Option<Kernel>,
    /// What the other systems need.
    pub(super) program: Option<Program>,
    source: Arc<Source>,
    span: Span,
}

impl Listing {
    pub(in crate::codegen) fn new(
        func: &Function,
        module: &IrModule,
        system: System,
        bounds: LaunchBounds,
        code: Code,
    ) -> Result<Self, Diagnostic> {
        let name = Symbol::new(func.name.as_bytes())
            .ok_or_else(|| func.diagnostic(Kind::Unsupported, unspellable(&func.name)))?;
        let abi = Abi::of(func);
        if code.resources.lds_bytes > MAX_LDS_BYTES {
            return Err(func.diagnostic(Kind::Unsupported, "this kernel needs more than the 64 KiB of LDS"));
        }
        let kernel = (system == System::Hsa && abi == Abi::Kernel)
            .then(|| Kernel::new(func, module, &name, bounds))
            .transpose()?;
        let program = (system != System::Hsa).then(|| Program::new(func, bounds)).transpose()?;
        let (mut header, mut text) = (String::with_capacity(4 * func.name.len() + 64), code.text);
        let out = &mut header;
        let global = module.global(&func.name)?;
        let section = code_section(global.and_then(|global| global.section));
        put!(out, "\n{}", section.map_err(|problem| func.diagnostic(Kind::Unsupported, problem))?);
        name.declare(out, global, true);
        let least = if abi.is_entry() { 256 } else { 4 };
        let align = global.and_then(|global| global.code_align).unwrap_or(least).max(least);
        put!(out, "\t.p2align {}\n\t.type {name},@function", align.ilog2());
        if system == System::Mesa && abi == Abi::Kernel {
            put!(out, "\t.amdgpu_hsa_kernel {name}");
        }
        put!(out, "{name}:");
        put!(&mut text, ".Lfunc_end{FUNCTION_NUMBER}:\n\t.size {name}, .Lfunc_end{FUNCTION_NUMBER}-{name}");

        let calls = func.all_insts().filter(|inst| inst.is(Flags::CALL));
        let callees = calls.map(|call| global_name(func, call.get(Role::Callee)?)).collect();
        // The first operand of inline assembly is its text.
        let named = |inst: InstRef<'_>| {
            inst.operands()
                .iter()
                .skip(inst.is_inline_asm().into())
                .filter_map(|&operand| global_name(func, operand))
                .collect::<Vec<_>>()
        };
        let globals = if func.has_symbols() { func.all_insts().flat_map(named).collect() } else { Vec::new() };
        Ok(Self {
            name: func.name.clone(),
            target: func.target,
            abi,
            system,
            header,
            text,
            files: code.files,
            bounds,
            program,
            resources: code.resources,
            callees,
            globals,
            kernel,
            source: Arc::clone(func.source()),
            span: func.span,
        })
    }

    /// The text for the function at position `number` of the file, with all that says how to launch it. `files` are the
    /// source files of all functions.
    pub(super) fn numbered(&self, number: usize, total: Total, files: &[String]) -> String {
        const DESCRIPTOR_BYTES: usize = 1536;
        let mut out = String::with_capacity(self.header.len() + self.text.len() + DESCRIPTOR_BYTES);
        out.push_str(&self.header);
        if let Some(program) = self.program.as_ref().filter(|_| self.system == System::Mesa && self.abi == Abi::Kernel)
        {
            program.print_kernel_header(&mut out, &total);
        }
        let with_lines = self
            .files
            .first()
            .map(|_| format!(".Lfunc_begin{number}:\n{}", lines::with_file_numbers(&self.text, &self.files, files)));
        let digits = number.to_string();
        for (index, piece) in with_lines.as_ref().unwrap_or(&self.text).split(FUNCTION_NUMBER).enumerate() {
            out.extend([if index == 0 { "" } else { &digits }, piece]);
        }
        if let Some(kernel) = &self.kernel {
            kernel.print_descriptor(&mut out, &kernel.with_inputs(total));
        }
        if let Some(program) = self.program.as_ref().filter(|_| self.system != System::Pal) {
            program.print_config(&mut out, &total);
        }
        if let Some(file) = self.files.first() {
            lines::print_unit(&mut out, number, &self.name, file);
        }
        out
    }

    /// Refuses a kernel or shader that, with its callees, needs more VGPRs or stack than a launch can give it.
    pub(super) fn require_launchable(&self, total: &Total) -> Result<(), Diagnostic> {
        let Resources { vgprs, scratch_bytes, .. } = total.resources;
        let (most_vgprs, most_scratch) = (self.bounds.launchable_vgprs(), self.target.max_scratch_bytes());
        let threads = self.bounds.max_workgroup_size;
        let needs = if scratch_bytes > most_scratch {
            format!("{scratch_bytes} bytes of stack, and a thread can have {most_scratch}")
        } else if vgprs > most_vgprs && self.abi.is_entry() {
            format!("{vgprs} VGPRs, and a workgroup of {threads} threads can have {most_vgprs}")
        } else {
            return Ok(());
        };
        let kind = if self.abi == Abi::Kernel { "kernel" } else { "function" };
        Err(self.refuse(format!("with its callees this {kind} needs {needs}")))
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
