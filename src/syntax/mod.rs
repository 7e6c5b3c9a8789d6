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
mod normalize;
mod print;
mod schema;
mod scope;
mod targets;
#[cfg(test)]
mod tests;
mod token;
mod usual;

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub(crate) use llc_style::restyle;
pub(crate) use print::{
    Style, function_bytes, print_embedded_ir, print_function, print_inst, print_module, print_module_in, print_operand,
};
pub use targets::TargetOptions;
pub(crate) use targets::run_line_flag;

use crate::ir::{Function, Module};
use crate::source::{Diagnostic, Source};

/// The functions that parsed, and what was wrong with the rest.
pub(crate) struct Parsed {
    pub module: Module,
    pub errors: Vec<Diagnostic>,
}

impl Parsed {
    /// Puts back the functions that [`parse_each`] handed out.
    pub fn whole((mut parsed, functions): (Self, Vec<Function>)) -> Self {
        parsed.module.functions = functions;
        parsed
    }

    fn refused<T>(module: Module, error: Diagnostic) -> (Self, Vec<T>) {
        (Self { module, errors: vec![error] }, Vec::new())
    }
}

/// Reads MIR in any of its [`forms`].
pub(crate) fn parse(source: impl Into<Arc<Source>>, options: &TargetOptions) -> Parsed {
    Parsed::whole(parse_each(source.into(), options, Ok))
}

/// Hands each function to `work` as soon as it is parsed, while it is still in the cache, and returns
/// the results in order. The module comes back without functions.
pub(crate) fn parse_each<T: Send>(
    source: Arc<Source>,
    options: &TargetOptions,
    work: impl Work<T>,
) -> (Parsed, Vec<T>) {
    match forms::to_plain(Arc::clone(&source), options) {
        Ok(plain) => parse_plain_each(plain, options, work),
        Err(error) => Parsed::refused(Module::empty(source), error),
    }
}

/// What [`parse_each`] does with a function.
pub(crate) trait Work<T>: Fn(Function) -> Result<T, Vec<Diagnostic>> + Sync {}

impl<T, F: Fn(Function) -> Result<T, Vec<Diagnostic>> + Sync> Work<T> for F {}

/// Reads a MIR file.
pub(crate) fn parse_plain(source: Arc<Source>, options: &TargetOptions) -> Parsed {
    Parsed::whole(parse_plain_each(source, options, Ok))
}

fn parse_plain_each<T: Send>(source: Arc<Source>, options: &TargetOptions, work: impl Work<T>) -> (Parsed, Vec<T>) {
    let documents = document::split(source.text());
    let embedded_ir = documents.embedded_ir.map(|text| source.span_of(text));
    let module = Module { embedded_ir, ..Module::empty(Arc::clone(&source)) };
    if embedded_ir.is_none() && documents.functions.is_empty() {
        let error = Diagnostic::bad_input(format!("{} has only empty YAML documents", source.name()));
        return Parsed::refused(module, error);
    }
    let definitions = embedded::Definitions::scan(documents.embedded_ir.unwrap_or_default());
    let targets = match targets::Targets::new(options, source.text(), definitions.triple()) {
        Ok(targets) => targets,
        Err(error) => return Parsed::refused(module, error),
    };
    let context =
        function::Context { schema: Default::default(), source: &source, definitions: &definitions, targets: &targets };
    let outcomes = longest_first(&documents.functions, |text| {
        function::parse(&context, text).map(|func| (func.name.clone(), func.span, work(func)))
    });

    let (mut errors, mut results, mut names) = (Vec::new(), Vec::with_capacity(outcomes.len()), FxHashSet::default());
    for outcome in outcomes {
        let result = outcome.and_then(|(name, span, result)| match names.replace(name) {
            None => result,
            Some(name) => {
                Err(vec![Diagnostic::bad_input(format!("a second function named `{name}`")).label(&source, span, "")])
            }
        });
        match result {
            Ok(result) => results.push(result),
            Err(found) => errors.extend(found),
        }
    }
    (Parsed { module, errors }, results)
}

/// Maps `texts` in parallel, and keeps their order. A long one that started last would leave the other threads idle.
fn longest_first<'s, T: Send>(texts: &[&'s str], map: impl Fn(&'s str) -> T + Sync) -> Vec<T> {
    let mut queue = Vec::from_iter(texts.iter().enumerate());
    queue.sort_by_key(|(_, text)| Reverse(text.len()));
    let mut results: Vec<_> = queue.into_iter().par_bridge().map(|(position, text)| (position, map(text))).collect();
    results.sort_by_cached_key(|&(position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}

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
