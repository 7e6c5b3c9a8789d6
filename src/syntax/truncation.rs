//! Notices a file that llc wrote and that was cut short.
//!
//! Hand-written tests leave out terminators, functions and the closing `...`, and llc accepts them. But llc ends every
//! document that it prints with `...`. If its output lacks the last one, a missing terminator or function was cut off.

use std::sync::Arc;

use super::document::Documents;
use super::embedded::Definitions;
use crate::ir::{Function, Property};
use crate::source::{Diagnostic, Source, Span};

pub(super) fn check_file(
    source: &Arc<Source>,
    documents: &Documents,
    definitions: &Definitions,
) -> Result<(), Diagnostic> {
    let Some(ir_span) = documents.embedded_ir else { return Ok(()) };
    let ir = &source.text()[ir_span.range()];
    let is_last = |&document: &Span| reaches_end(source, document);
    let is_body_open = || {
        let last = ir.rfind("define ").map_or("", |at| &ir[at..]);
        last.matches('{').count() > last.matches('}').count()
    };
    if is_last(&ir_span) && (is_printed_by_llc(ir) || ir.trim().is_empty() || is_body_open()) {
        return Err(cut_short(source, "in its IR module"));
    }
    let is_open = last_line(source).starts_with("---") || documents.functions.last().is_some_and(is_last);
    let (present, defined) = (documents.functions.len(), definitions.count());
    // A test that was made from llc's output starts with its RUN line, and may have lost functions on purpose.
    if present < defined && is_printed_by_llc(ir) && (present == 0 || is_open && source.text().starts_with("--- |")) {
        let lacking = cut_short(source, &format!("and has machine code for {present} of its {defined} functions"));
        return Err(match present {
            0 => lacking.with_help("llc also writes such a file when it stops before instruction selection"),
            _ => lacking,
        });
    }
    Ok(())
}

/// `document` is the text of `func`.
pub(super) fn check_function(func: &Function, document: &str) -> Result<(), Diagnostic> {
    let (source, ir) = (func.source(), func.ir.text());
    if !reaches_end(source, source.span_of(document))
        || ir.is_empty()
        || !is_printed_by_llc(ir) && func.property(Property::IsSsa).is_none()
    {
        return Ok(());
    }
    let has_end = func.layout.last().is_some_and(|&block| !func.falls_through(block));
    if has_end { Ok(()) } else { Err(cut_short(source, &format!("in `{}`", func.name))) }
}

fn is_printed_by_llc(ir: &str) -> bool {
    ir.trim_start().starts_with("; ModuleID")
}

fn reaches_end(source: &Source, document: Span) -> bool {
    document.end as usize == source.text().len()
}

fn last_line(source: &Source) -> &str {
    source.text().trim_end().rsplit('\n').next().unwrap_or_default()
}

fn cut_short(source: &Arc<Source>, place: &str) -> Diagnostic {
    Diagnostic::bad_input(format!("{} is cut short {place}", source.name()))
        .label(source, source.span_of(last_line(source).trim_start()), "it ends here")
        .with_help("if it is meant to end here, add a line with `...`")
}
