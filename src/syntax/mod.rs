//! MIR text in and out.
//!
//! Parsing reports all that it can: after an error it resumes at the next line, and an error in
//! one function leaves the others whole. Printing follows llc's style and drops comments.

mod batches;
mod body;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod differential;
mod document;
mod embedded;
mod fast_path;
mod fields;
mod file;
pub(crate) mod forms;
mod function;
mod header;
mod inline_asm;
mod instruction;
mod ir_file;
mod keywords;
mod llc_style;
mod memory;
mod normalize;
mod print;
mod scope;
mod targets;
#[cfg(test)]
mod tests;
mod truncation;
mod yaml;

pub(crate) use batches::{Outcome, and_then};
pub(crate) use file::{MirFile, Parsed, Work, parse_plain};
pub(crate) use forms::{open, parse};
pub(crate) use ir_file::IrFile;
pub(crate) use llc_style::restyle;
pub(crate) use print::{
    Style, print_embedded_ir, print_function, print_inst, print_module, print_module_in, print_operand,
};
pub use targets::TargetOptions;
pub(crate) use targets::run_line_flag;

#[cfg(test)]
use crate::{ir::Function, source::Source};

/// A function for gfx1100 from the lines of its body.
#[cfg(test)]
pub(crate) fn parse_function(body: &str) -> Function {
    parse_function_for("", body)
}

/// `flags` are llc's, such as `-mcpu=gfx1150 -mattr=+wavefrontsize64`.
#[cfg(test)]
pub(crate) fn parse_function_for(flags: &str, body: &str) -> Function {
    let lines: String = body.lines().map(|line| format!("  {line}\n")).collect();
    let text = format!("# RUN: llc {flags}\n---\nname: test\ntracksRegLiveness: true\nbody: |\n{lines}");
    let mut parsed = parse(Source::new("test.mir", text).unwrap(), &TargetOptions::default());
    assert!(
        parsed.errors.is_empty(),
        "{:?}",
        Vec::from_iter(parsed.errors.iter().map(|error| (error.to_string(), error.location())))
    );
    parsed.module.functions.remove(0)
}
