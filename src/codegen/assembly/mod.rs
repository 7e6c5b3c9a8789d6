//! Assembly text for a code object that the HSA runtime can load.
//!
//! Each function becomes a [`Listing`] on its own, and can then be dropped. [`code_object`] joins the
//! listings, and adds a descriptor for each kernel, the globals that the code refers to, and the kernels' metadata.

mod arguments;
mod descriptor;
mod globals;
mod inputs;
mod instruction;
mod listing;
mod memory;
mod metadata;
mod operand;
mod resources;
mod symbol;
#[cfg(test)]
mod tests;
mod vector;
mod yaml;

#[cfg(test)]
pub(super) use instruction::assembly_of;
pub(super) use instruction::{encoded_bytes, has_encoding};
pub(crate) use listing::{Code, Listing};
pub(crate) use resources::Resources;

use crate::source::Diagnostic;
use crate::syntax::llvm_ir::IrModule;

/// Appends one line to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt($out, format_args!($($format)*));
        $out.push('\n');
    }};
}
use put;

/// Stands in a label for the function's position in the file, which [`code_object`] fills in.
/// No symbol can hold a control character.
const FUNCTION_NUMBER: char = '\0';

pub(crate) fn code_object(module: &IrModule, listings: &[Listing]) -> Result<String, Diagnostic> {
    let Some(first) = listings.first() else { return Ok(String::new()) };
    require_one_target(first, listings)?;
    let totals = resources::with_callees(listings);

    let target = format!("amdgcn-amd-amdhsa--{}", first.target.chip.name());
    let version = metadata::code_object_version(module);
    let mut text = String::with_capacity(listings.iter().map(Listing::expected_bytes).sum());
    let out = &mut text;
    put!(out, "\t.amdgcn_target \"{target}\"\n\t.amdhsa_code_object_version {version}");
    let mut kernels = Vec::new();
    for (number, (listing, total)) in listings.iter().zip(totals).enumerate() {
        let number = number.to_string();
        for (index, piece) in listing.text.split(FUNCTION_NUMBER).enumerate() {
            out.extend([if index == 0 { "" } else { &number }, piece]);
        }
        if let Some(kernel) = &listing.kernel {
            let total = kernel.with_inputs(total);
            kernel.print_descriptor(out, &total);
            kernels.push((kernel, total));
        }
    }
    // The instruction cache reads ahead, so the code ends in three cache lines of `s_code_end`.
    put!(out, "\t.p2alignl 7, 0xbf9f0000\n\t.fill 96, 4, 0xbf9f0000");
    globals::print(out, module, listings)?;
    metadata::print(out, module, &target, &kernels);
    Ok(text)
}

fn require_one_target(first: &Listing, listings: &[Listing]) -> Result<(), Diagnostic> {
    let assembled_as = |listing: &Listing| (listing.target.chip, listing.target.wave, listing.target.true16);
    let Some(other) = listings.iter().find(|other| assembled_as(other) != assembled_as(first)) else { return Ok(()) };
    let message = format!("this function is for {}, but `{}` is for {}", other.target, first.name, first.target);
    Err(other.refuse(message).with_help("compile each with `--function`"))
}
