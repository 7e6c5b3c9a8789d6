//! Prints the assembly text of a code object.
//!
//! Each function becomes a [`Listing`] on its own, after which its MIR can be dropped. [`code_object`] joins the
//! listings, and adds the module's globals and whatever the [`System`] needs in order to launch the functions.

mod arguments;
mod call_graph;
mod descriptor;
mod globals;
mod graphics;
mod inline_asm;
mod inputs;
mod instruction;
mod lines;
mod listing;
mod memory;
mod metadata;
mod operand;
mod pal;
mod program;
mod properties;
mod resources;
mod section;
mod symbol;
mod system;
#[cfg(test)]
mod tests;
mod text;
mod vector;
mod yaml;

pub(crate) use globals::Scope;
pub(super) use inline_asm::split_escape;
#[cfg(test)]
pub(super) use instruction::assembly_of;
pub(super) use instruction::{encoded_bytes, has_encoding};
pub(crate) use listing::{Code, Listing};
pub(crate) use resources::Resources;
pub(crate) use system::System;

use std::collections::BTreeSet;

use crate::llvm_ir::IrModule;
use crate::source::Diagnostic;
use text::put;

/// The text of the code object. Its pieces are produced on demand, so the whole text is never in memory at once.
pub(crate) fn code_object<'l>(
    module: &IrModule,
    listings: &'l [Listing],
    scope: Scope,
) -> Result<impl Iterator<Item = String> + use<'l>, Diagnostic> {
    let (totals, opencl) = (call_graph::with_callees(listings), properties::opencl_version(module));
    listings.iter().zip(&totals).try_for_each(|(listing, total)| listing.require_launchable(total))?;
    let files = Vec::from_iter(BTreeSet::from_iter(listings.iter().flat_map(|listing| listing.files.iter().cloned())));

    let [mut start, mut middle, mut end] = [const { String::new() }; 3];
    if let Some(first) = listings.first() {
        require_one_target(first, listings)?;
        let (system, target) = (System::of(module), system::target_id(system::triple(module), first.target.chip));
        if matches!(system, System::Hsa | System::Pal) {
            put!(&mut start, "\t.amdgcn_target \"{target}\"");
            // The instruction cache reads ahead, so the code ends in three cache lines of `s_code_end`.
            put!(&mut middle, "\t.text\n\t.p2alignl 7, 0xbf9f0000\n\t.fill 96, 4, 0xbf9f0000");
        }
        if system == System::Hsa {
            put!(&mut start, "\t.amdhsa_code_object_version {}", properties::code_object_version(module));
        }
        for line in module.assembly().filter(|_| scope == Scope::Module) {
            put!(&mut start, "{}", properties::unescaped(line));
        }
        lines::print_start(&mut start, &files);
        globals::print(&mut middle, module, system, listings, scope)?;
        if system == System::Hsa {
            metadata::open(&mut middle, listings.iter().any(|listing| listing.kernel.is_some()));
            metadata::close(&mut end, module, &target);
        } else {
            put!(&mut end, "\t.amd_amdgpu_isa \"{target}\"");
        }
        if system == System::Pal {
            pal::print(&mut end, module, listings, &totals)?;
        }
    }

    let functions = listings
        .iter()
        .zip(totals.clone())
        .enumerate()
        .map(move |(at, (listing, total))| listing.numbered(at, total, &files));
    let kernels = listings.iter().zip(totals).filter_map(move |(listing, total)| {
        let kernel = listing.kernel.as_ref()?;
        Some(metadata::describe(kernel, &kernel.with_inputs(total), opencl.as_deref()))
    });
    Ok([start].into_iter().chain(functions).chain([middle]).chain(kernels).chain([end]))
}

fn require_one_target(first: &Listing, listings: &[Listing]) -> Result<(), Diagnostic> {
    let assembled_as = |listing: &Listing| (listing.target.chip, listing.target.wave, listing.target.true16);
    let Some(other) = listings.iter().find(|other| assembled_as(other) != assembled_as(first)) else { return Ok(()) };
    let message = format!("this function is for {}, but `{}` is for {}", other.target, first.name, first.target);
    Err(other.refuse(message).with_help("compile each with `--function`"))
}
