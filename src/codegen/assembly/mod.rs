//! Assembly text for a code object that the HSA runtime can load.
//!
//! Before: each function has passed [`declare_final`]. The text holds the functions,
//! a descriptor for each kernel, the globals that the code refers to, and the kernels' metadata.

mod arguments;
mod descriptor;
mod globals;
mod instruction;
mod memory;
mod metadata;
mod operand;
mod resources;
mod symbol;
#[cfg(test)]
mod tests;
mod vector;
mod yaml;

use rayon::prelude::*;

#[cfg(test)]
pub(super) use instruction::assembly_of;
pub(super) use instruction::encoded_bytes;
pub(crate) use resources::Resources;

use crate::ir::{Convention, Function, RegFlags};
use crate::source::{Diagnostic, Kind};
use crate::syntax::llvm_ir::IrModule;
use descriptor::Kernel;
use resources::Total;
use symbol::Symbol;
use yaml::Map;

/// Appends one line to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt($out, format_args!($($format)*));
        $out.push('\n');
    }};
}
use put;

/// Checks that each instruction has an encoding or emits nothing, and says so in the function's YAML:
/// llc can then print it with `-start-after=branch-relaxation`.
pub(super) fn declare_final(func: &mut Function) -> Result<(), Diagnostic> {
    // With the IMPLICIT_DEFs gone, a dead value can seem to reach a read of an undefined one.
    func.edit_regs(|operand| operand.flags.remove(RegFlags::DEAD));
    instruction::require_encodings(func)?;
    func.notes.extend(descriptor::unset_input(func));
    func.restate("isSSA", false);
    func.restate("noPhis", true);
    func.restate("noVRegs", true);
    // The steps from the frame onwards do not keep the live-in lists true.
    func.set_property("tracksRegLiveness", "false");
    for &block in func.layout.iter().skip(1) {
        func.blocks[block].live_ins.clear();
    }
    Ok(())
}

pub(crate) fn print(module: &IrModule, functions: &[(&Function, &Resources)]) -> Result<String, Diagnostic> {
    let Some(&(first, _)) = functions.first() else { return Ok(String::new()) };
    let assembles_alike = |func: &Function| {
        let (ours, theirs) = (func.target, first.target);
        (ours.chip, ours.wave, ours.true16) == (theirs.chip, theirs.wave, theirs.true16)
    };
    if let Some((other, _)) = functions.iter().find(|(func, _)| !assembles_alike(func)) {
        let message = format!("this function is for {}, but `{}` is for {}", other.target, first.name, first.target);
        return Err(other.diagnostic(Kind::Unsupported, message).with_help("compile each with `--function`"));
    }
    let printed = functions.par_iter().zip(resources::with_callees(functions)).enumerate();
    let printed: Vec<_> = printed.map(|(index, (&(func, _), total))| function(func, module, index, total)).collect();

    let target = format!("amdgcn-amd-amdhsa--{}", first.target.chip.name());
    let version = metadata::code_object_version(module);
    let mut out = format!("\t.amdgcn_target \"{target}\"\n\t.amdhsa_code_object_version {version}\n");
    let mut kernels = Vec::new();
    for function in printed {
        let (text, kernel) = function?;
        out += &text;
        kernels.extend(kernel);
    }
    // The instruction cache reads ahead, so the code ends in three cache lines of `s_code_end`.
    out += "\t.p2alignl 7, 0xbf9f0000\n\t.fill 96, 4, 0xbf9f0000\n";
    globals::print(&mut out, module, functions)?;
    metadata::print(&mut out, module, &target, kernels);
    Ok(out)
}

/// A function's text, and a kernel's metadata.
fn function(
    func: &Function,
    module: &IrModule,
    index: usize,
    total: Total,
) -> Result<(String, Option<Map>), Diagnostic> {
    let kernel = (func.convention() == Convention::Kernel).then(|| Kernel::new(func, module, total)).transpose()?;
    let name = Symbol::new(func.name.as_bytes()).ok_or_else(|| symbol::unspellable(func, &func.name))?;
    let mut text = String::with_capacity(40 * func.inst_count());
    let out = &mut text;
    put!(out, "\n\t.text");
    name.declare(out, module.global(&func.name)?, true);
    put!(out, "\t.p2align {}\n\t.type {name},@function\n{name}:", if kernel.is_some() { 8 } else { 2 });
    instruction::print_body(out, func, index)?;
    put!(out, ".Lfunc_end{index}:\n\t.size {name}, .Lfunc_end{index}-{name}");
    if let Some(kernel) = &kernel {
        put!(out, "\t.section .rodata,\"a\",@progbits\n\t.p2align 6\n\t.amdhsa_kernel {name}");
        for (directive, value) in kernel.directives() {
            put!(out, "\t\t.amdhsa_{directive} {value}");
        }
        put!(out, "\t.end_amdhsa_kernel\n\t.text");
    }
    Ok((text, kernel.map(|kernel| metadata::describe(kernel, module))))
}
