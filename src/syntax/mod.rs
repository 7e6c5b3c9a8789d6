//! MIR text in and out.
//!
//! Parsing reports all that it can: after an error it resumes at the next line, and an error in
//! one function leaves the others whole. Printing follows llc's style and drops comments.

mod body;
mod document;
mod embedded;
mod function;
mod instruction;
mod keywords;
pub(crate) mod llvm_ir;
mod print;
mod scope;
mod targets;
mod token;

use std::sync::Arc;

use rayon::prelude::*;

pub(crate) use print::{print_function, print_inst, print_module};
pub use targets::TargetOptions;

use crate::ir::Module;
use crate::source::{Diagnostic, Source};

/// The functions that parsed, and what was wrong with the rest.
pub(crate) struct Parsed {
    pub module: Module,
    pub errors: Vec<Diagnostic>,
}

pub(crate) fn parse(source: Source, options: &TargetOptions) -> Parsed {
    let source = Arc::new(source);
    let documents = document::split(source.text());
    let mut module = Module {
        source: Arc::clone(&source),
        embedded_ir: documents.embedded_ir.map(|text| source.span_of(text)),
        functions: Vec::new(),
    };
    let definitions = embedded::Definitions::scan(documents.embedded_ir.unwrap_or_default());
    let targets = match targets::Targets::new(options, source.text(), &definitions) {
        Ok(targets) => targets,
        Err(error) => return Parsed { module, errors: vec![error] },
    };
    let context = function::Context { source: &source, definitions: &definitions, targets: &targets };
    let results: Vec<_> = documents.functions.par_iter().map(|text| function::parse(&context, text)).collect();

    let mut errors = Vec::new();
    module.functions.reserve(results.len());
    for result in results {
        match result {
            Ok(function) => module.functions.push(function),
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
