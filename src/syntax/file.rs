//! A whole MIR file: its IR module, and then its functions, on all threads.

use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashSet;

use super::batches::{self, Outcome, and_then};
use super::document::{self, Documents};
use super::embedded::{self, Definitions};
use super::function::{self, Context};
use super::header::Headers;
use super::targets::{TargetOptions, Targets, data_layout, has_foreign_layout};
use super::truncation;
use crate::ir::{Function, Module};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Source, Span};
use crate::target::Release;

/// The functions that parsed, and what was wrong with the rest.
pub(crate) struct Parsed {
    pub module: Module,
    pub errors: Vec<Diagnostic>,
}

impl Parsed {
    /// For input that is not MIR in any form.
    pub fn failure(source: Arc<Source>, error: Diagnostic) -> Self {
        Self { module: Module::new(source, None, None), errors: vec![error] }
    }
}

/// What [`MirFile::for_each`] does with a batch of functions. It gives one outcome for each.
pub(crate) trait Work<T>: Fn(Vec<Function>) -> Vec<Outcome<T>> + Sync {}

impl<T, F: Fn(Vec<Function>) -> Vec<Outcome<T>> + Sync> Work<T> for F {}

/// A MIR file that has been cut into its YAML documents, whose functions are still to be parsed.
pub(crate) struct MirFile {
    /// It has the file's IR, and no functions.
    pub module: Module,
    documents: Documents,
    options: TargetOptions,
}

impl MirFile {
    /// `source` must be a plain MIR file. [`super::open`] takes the other forms too.
    pub fn new(source: Arc<Source>, options: &TargetOptions) -> Self {
        let documents = document::split(&source);
        let text = documents.text_with_run_lines(source.text());
        let options = options.or_release(|| release_of(source.text()));
        let stated = documents.embedded_ir.and_then(|ir| embedded::triple(&source.text()[ir.range()]));
        // llc writes no triple if it was given only `-march`.
        let of_march = || (document::is_from_llc(source.text()) && !has_foreign_layout(text)).then_some("amdgcn");
        let triple = options.triple_of(text, stated).or_else(of_march);
        Self { module: Module::new(Arc::clone(&source), documents.embedded_ir, triple), documents, options }
    }

    /// Parses all the functions, and keeps those in which `check` finds no error.
    pub fn parse(&self, check: impl Fn(Function) -> Outcome<Function> + Sync) -> Parsed {
        let mut module = self.module.clone();
        let work = |batch: Vec<Function>| batch.into_iter().map(&check).collect();
        let errors = self.for_each(work, |func| module.functions.push(func));
        Parsed { module, errors }
    }

    /// Parses the functions a batch at a time, hands each batch to `work`, and delivers the results in the file's
    /// order. Only a few batches are in memory at once. Returns the errors, also in order.
    pub fn for_each<T: Send>(&self, work: impl Work<T>, mut deliver: impl FnMut(T) + Send) -> Vec<Diagnostic> {
        let Module { source, ir, .. } = &self.module;
        let definitions = Definitions::scan(ir.text());
        let targets = match self.check_whole_file(&definitions) {
            Ok(targets) => targets,
            Err(error) => return vec![error],
        };
        let context = Context { source, ir, definitions: &definitions, targets: &targets, headers: Headers::default() };

        let process = |documents: &[Span]| {
            let parse = |document: &Span| function::parse(&context, &source.text()[document.range()]);
            let functions = Vec::from_iter(documents.iter().map(parse));
            let name = |func: &Outcome<Function>| func.as_ref().ok().map(|func| (func.name.clone(), func.span));
            let names = Vec::from_iter(functions.iter().map(name));
            names.into_iter().zip(and_then(functions, &work)).collect()
        };
        let (mut errors, mut names) = (Vec::new(), FxHashSet::<CompactString>::default());
        batches::map_in_order(batches::cut(&self.documents.functions), process, |(name, outcome)| {
            match (name.and_then(|(name, span)| Some((names.replace(name)?, span))), outcome) {
                (Some((name, span)), _) => {
                    let message = format!("a second function named `{name}`");
                    errors.push(Diagnostic::bad_input(message).label(source, span, ""));
                }
                (None, Ok(result)) => deliver(result),
                (None, Err(found)) => errors.extend(found),
            }
        });
        errors
    }

    /// Refuses a file that is empty, cut short or for another architecture.
    fn check_whole_file(&self, definitions: &Definitions) -> Result<Targets<'_>, Diagnostic> {
        let Module { source, ir, .. } = &self.module;
        if self.documents.embedded_ir.is_none() && self.documents.functions.is_empty() {
            return Err(Diagnostic::bad_input(format!("{} has only empty YAML documents", source.name())));
        }
        truncation::check_file(source, &self.documents, definitions)?;
        Targets::new(&self.options, self.documents.text_with_run_lines(source.text()), IrModule::new(ir).triple())
    }
}

/// The release that a MIR file is from. People copy data layouts from older files, so only one that llc wrote counts.
fn release_of(text: &str) -> Option<Release> {
    if document::is_from_llc(text) {
        return Release::of_data_layout(data_layout(text, "  ")?);
    }
    // Later releases refuse this key.
    memchr::memmem::find(text.as_bytes(), b"\nhasEHCatchret:").map(|_| Release::nearest(20))
}

/// Reads a plain MIR file.
pub(crate) fn parse_plain(source: Arc<Source>, options: &TargetOptions) -> Parsed {
    MirFile::new(source, options).parse(Ok)
}
