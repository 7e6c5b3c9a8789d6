//! MIR text in and out.
//!
//! Parsing reports all that it can: after an error it resumes at the next line, and an error in
//! one function leaves the others whole. Printing follows llc's style and drops comments.

mod batches;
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

use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashSet;

pub(crate) use batches::{Outcome, and_then};
pub(crate) use llc_style::restyle;
pub(crate) use print::{
    Style, function_bytes, print_embedded_ir, print_function, print_inst, print_module, print_module_in, print_operand,
};
pub use targets::TargetOptions;
pub(crate) use targets::run_line_flag;

use crate::ir::{Function, Module};
use crate::source::{Diagnostic, Source, Span};

/// The functions that parsed, and what was wrong with the rest.
pub(crate) struct Parsed {
    pub module: Module,
    pub errors: Vec<Diagnostic>,
}

impl Parsed {
    /// Keeps in the module each function that `parse` delivers.
    pub fn gather(parse: impl FnOnce(&mut dyn Deliver<Function>) -> Self) -> Self {
        let mut functions = Vec::new();
        let mut parsed = parse(&mut |_: &Module, func| functions.push(func));
        parsed.module.functions = functions;
        parsed
    }
}

/// What [`parse_each`] does with a batch of functions. It gives one outcome for each.
pub(crate) trait Work<T>: Fn(Vec<Function>) -> Vec<Outcome<T>> + Sync {}

impl<T, F: Fn(Vec<Function>) -> Vec<Outcome<T>> + Sync> Work<T> for F {}

/// Takes the result for each function, with the module that it is from.
pub(crate) trait Deliver<T>: FnMut(&Module, T) + Send {}

impl<T, F: FnMut(&Module, T) + Send> Deliver<T> for F {}

/// The [`Work`] that leaves functions as they are.
pub(crate) fn untouched(batch: Vec<Function>) -> Vec<Outcome<Function>> {
    batch.into_iter().map(Ok).collect()
}

/// Reads MIR in any of its [`forms`].
pub(crate) fn parse(source: impl Into<Arc<Source>>, options: &TargetOptions) -> Parsed {
    Parsed::gather(|keep| parse_each(source.into(), options, untouched, keep))
}

/// Hands functions to `work` as soon as they are parsed, while they are still in the cache, and delivers the
/// results in order. The module comes back without functions.
pub(crate) fn parse_each<T: Send>(
    source: Arc<Source>,
    options: &TargetOptions,
    work: impl Work<T>,
    deliver: impl Deliver<T>,
) -> Parsed {
    match forms::to_plain(Arc::clone(&source), options) {
        Ok(plain) => parse_plain_each(plain, options, work, deliver),
        Err(error) => Parsed { module: Module::empty(source), errors: vec![error] },
    }
}

/// Reads a MIR file.
pub(crate) fn parse_plain(source: Arc<Source>, options: &TargetOptions) -> Parsed {
    Parsed::gather(|keep| parse_plain_each(source, options, untouched, keep))
}

fn parse_plain_each<T: Send>(
    source: Arc<Source>,
    options: &TargetOptions,
    work: impl Work<T>,
    mut deliver: impl Deliver<T>,
) -> Parsed {
    let documents = document::split(source.text());
    let embedded_ir = documents.embedded_ir.map(|text| source.span_of(text));
    let module = Module { embedded_ir, ..Module::empty(Arc::clone(&source)) };
    if embedded_ir.is_none() && documents.functions.is_empty() {
        let error = Diagnostic::bad_input(format!("{} has only empty YAML documents", source.name()));
        return Parsed { module, errors: vec![error] };
    }
    let definitions = embedded::Definitions::scan(documents.embedded_ir.unwrap_or_default());
    let targets = match targets::Targets::new(options, source.text(), definitions.triple()) {
        Ok(targets) => targets,
        Err(error) => return Parsed { module, errors: vec![error] },
    };
    let context =
        function::Context { schema: Default::default(), source: &source, definitions: &definitions, targets: &targets };
    let (mut errors, mut names) = (Vec::new(), FxHashSet::default());
    batches::map_in_order(
        &documents.functions,
        |texts| process(&context, texts, &work),
        |(name, outcome)| match (name.and_then(|(name, span)| Some((names.replace(name)?, span))), outcome) {
            (Some((name, span)), _) => {
                errors
                    .push(Diagnostic::bad_input(format!("a second function named `{name}`")).label(&source, span, ""));
            }
            (None, Ok(result)) => deliver(&module, result),
            (None, Err(found)) => errors.extend(found),
        },
    );
    Parsed { module, errors }
}

/// Each outcome, after the name and the place of its function if that parsed.
fn process<'s, T>(
    context: &function::Context<'s>,
    texts: &[&'s str],
    work: impl Work<T>,
) -> Vec<(Option<(CompactString, Span)>, Outcome<T>)> {
    let batch = Vec::from_iter(texts.iter().map(|text| function::parse(context, text)));
    let name = |func: &Outcome<Function>| func.as_ref().ok().map(|func| (func.name.clone(), func.span));
    Vec::from_iter(batch.iter().map(name)).into_iter().zip(and_then(batch, work)).collect()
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
