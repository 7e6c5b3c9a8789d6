//! Prints the assembly text of a code object that the HSA runtime can load.
//!
//! Each function becomes a [`Listing`] on its own, after which its MIR can be dropped. [`code_object`] joins the
//! listings, and adds a descriptor for each kernel, the module's globals, and the kernels' metadata.

mod arguments;
mod call_graph;
mod descriptor;
mod globals;
mod inputs;
mod instruction;
mod listing;
mod memory;
mod metadata;
mod operand;
mod properties;
mod resources;
mod section;
mod symbol;
#[cfg(test)]
mod tests;
mod text;
mod vector;
mod yaml;

pub(crate) use globals::Scope;
#[cfg(test)]
pub(super) use instruction::assembly_of;
pub(super) use instruction::{encoded_bytes, has_encoding};
pub(crate) use listing::{Code, Listing};
pub(crate) use resources::Resources;

use crate::llvm_ir::IrModule;
use crate::source::Diagnostic;
use text::put;

/// The text of the code object. Its pieces are produced on demand, so the whole text is never in memory at once.
pub(crate) fn code_object<'l>(
    module: &IrModule,
    listings: &'l [Listing],
    scope: Scope,
) -> Result<impl Iterator<Item = String> + use<'l>, Diagnostic> {
    let [mut start, mut middle, mut end] = [const { String::new() }; 3];
    if let Some(first) = listings.first() {
        require_one_target(first, listings)?;
        let target = format!("amdgcn-amd-amdhsa--{}", first.target.chip.name());
        let version = properties::code_object_version(module);
        put!(&mut start, "\t.amdgcn_target \"{target}\"\n\t.amdhsa_code_object_version {version}");
        // The instruction cache reads ahead, so the code ends in three cache lines of `s_code_end`.
        put!(&mut middle, "\t.text\n\t.p2alignl 7, 0xbf9f0000\n\t.fill 96, 4, 0xbf9f0000");
        globals::print(&mut middle, module, listings, scope)?;
        metadata::open(&mut middle, listings.iter().any(|listing| listing.kernel.is_some()));
        metadata::close(&mut end, module, &target);
    }
    let (totals, opencl) = (call_graph::with_callees(listings), properties::opencl_version(module));
    for (listing, total) in listings.iter().zip(&totals) {
        let fits = listing.kernel.as_ref().map_or(Ok(()), |kernel| kernel.require_launchable(total));
        fits.map_err(|problem| listing.refuse(problem))?;
    }
    let functions =
        listings.iter().zip(totals.clone()).enumerate().map(|(at, (listing, total))| listing.numbered(at, total));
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
