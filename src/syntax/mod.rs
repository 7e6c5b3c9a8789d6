//! MIR text in and out.
//!
//! Parsing reports all that it can: after an error it resumes at the next line, and an error in
//! one function leaves the others whole. Printing follows llc's style and drops comments.

mod body;
mod document;
mod embedded;
pub(crate) mod forms;
mod function;
mod inline_asm;
mod instruction;
mod keywords;
mod llc_style;
pub(crate) mod llvm_ir;
mod print;
mod schema;
mod scope;
mod targets;
#[cfg(test)]
mod tests;
mod token;

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub(crate) use llc_style::restyle;
pub(crate) use print::{Style, print_function, print_inst, print_module, print_module_in, print_operand};
pub use targets::TargetOptions;
pub(crate) use targets::run_line_flag;

use crate::ir::Module;
use crate::source::{Diagnostic, Kind, Source};

/// The functions that parsed, and what was wrong with the rest.
pub(crate) struct Parsed {
    pub module: Module,
    pub errors: Vec<Diagnostic>,
}

impl Parsed {
    fn refused(source: Arc<Source>, error: Diagnostic) -> Self {
        Self { module: Module { source, embedded_ir: None, functions: Vec::new() }, errors: vec![error] }
    }
}

/// Reads MIR in any of its [`forms`].
pub(crate) fn parse(source: impl Into<Arc<Source>>, options: &TargetOptions) -> Parsed {
    let source = source.into();
    match forms::to_plain(Arc::clone(&source), options) {
        Ok(plain) => parse_plain(plain, options),
        Err(error) => Parsed::refused(source, error),
    }
}

/// Reads a MIR file.
pub(crate) fn parse_plain(source: Arc<Source>, options: &TargetOptions) -> Parsed {
    let documents = document::split(source.text());
    let mut module = Module {
        source: Arc::clone(&source),
        embedded_ir: documents.embedded_ir.map(|text| source.span_of(text)),
        functions: Vec::new(),
    };
    let definitions = embedded::Definitions::scan(documents.embedded_ir.unwrap_or_default());
    let targets = match targets::Targets::new(options, source.text(), definitions.triple()) {
        Ok(targets) => targets,
        Err(error) => return Parsed::refused(module.source, error),
    };
    let context = function::Context { source: &source, definitions: &definitions, targets: &targets };
    let results: Vec<_> = documents.functions.par_iter().map(|text| function::parse(&context, text)).collect();

    let (mut errors, mut names) = (Vec::new(), FxHashSet::default());
    module.functions.reserve(results.len());
    for result in results {
        match result {
            Ok(func) if names.insert(func.name.clone()) => module.functions.push(func),
            Ok(func) => {
                errors.push(func.diagnostic(Kind::BadInput, format!("a second function named `{}`", func.name)))
            }
            Err(found) => errors.extend(found),
        }
    }
    Parsed { module, errors }
}

/// A function for gfx1100 from the lines of its body.
#[cfg(test)]
pub(crate) fn parse_function(body: &str) -> crate::ir::Function {
    parse_function_for("", body)
}

/// `flags` are llc's, such as `-mcpu=gfx1150 -mattr=+wavefrontsize64`.
#[cfg(test)]
pub(crate) fn parse_function_for(flags: &str, body: &str) -> crate::ir::Function {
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
