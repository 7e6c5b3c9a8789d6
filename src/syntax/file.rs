//! A whole file: its IR module, and then its functions, on all threads.

use std::sync::Arc;

use compact_str::CompactString;
use rayon::iter::Either;
use rustc_hash::FxHashSet;

use super::batches::{self, Outcome, and_then};
use super::embedded::Definitions;
use super::function::{self, Context};
use super::pieces::{Piece, Pieces};
use super::targets::{TargetOptions, Targets};
use super::{document, forms, truncation};
use crate::ir::{Function, Module};
use crate::source::{Diagnostic, Source, Span};

pub(crate) enum Input {
    Whole(Arc<Source>),
    Pieces(Pieces),
}

impl From<Source> for Input {
    fn from(source: Source) -> Self {
        Self::Whole(source.into())
    }
}

/// The functions that parsed, and what was wrong with the rest.
pub(crate) struct Parsed {
    pub module: Module,
    pub errors: Vec<Diagnostic>,
}

impl Parsed {
    /// Keeps in the module each function that `parse` delivers from `source`.
    pub fn gather(
        source: Arc<Source>,
        parse: impl FnOnce(Arc<Source>, &mut dyn Deliver<Function>) -> Result<Self, Diagnostic>,
    ) -> Self {
        let mut functions = Vec::new();
        match parse(Arc::clone(&source), &mut |_: &Module, func| functions.push(func)) {
            Ok(Self { module, errors }) => Self { module: Module { functions, ..module }, errors },
            Err(error) => Self { module: Module::new(source, None), errors: vec![error] },
        }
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
    Parsed::gather(source.into(), |source, keep| parse_each(Input::Whole(source), options, untouched, keep))
}

/// Reads a MIR file.
pub(crate) fn parse_plain(source: Arc<Source>, options: &TargetOptions) -> Parsed {
    Parsed::gather(source, |source, keep| Ok(parse_plain_each(source, None, options, untouched, keep)))
}

/// Hands functions to `work` as soon as they are parsed, while they are still in the cache, and delivers the
/// results in order. The module comes back without functions.
///
/// # Errors
/// The input is not MIR in any form.
pub(crate) fn parse_each<T: Send>(
    input: Input,
    options: &TargetOptions,
    work: impl Work<T>,
    deliver: impl Deliver<T>,
) -> Result<Parsed, Diagnostic> {
    let (source, rest) = match input {
        Input::Whole(source) => (forms::to_plain(source, options)?, None),
        Input::Pieces(mut pieces) => (forms::without_decoration(pieces.head().decode()?.into())?, Some(pieces)),
    };
    Ok(parse_plain_each(source, rest, options, work, deliver))
}

/// `source` is a MIR file, or the start of one whose `rest` is still to be read.
fn parse_plain_each<T: Send>(
    source: Arc<Source>,
    rest: Option<Pieces>,
    options: &TargetOptions,
    work: impl Work<T>,
    mut deliver: impl Deliver<T>,
) -> Parsed {
    let documents = document::split(source.text());
    let module = Module::new(Arc::clone(&source), documents.embedded_ir.map(|text| source.span_of(text)));
    if documents.embedded_ir.is_none() && documents.functions.is_empty() {
        let error = Diagnostic::bad_input(format!("{} has only empty YAML documents", source.name()));
        return Parsed { module, errors: vec![error] };
    }
    let definitions = Definitions::scan(module.ir.text());
    if let Some(Err(error)) = rest.is_none().then(|| truncation::check_file(&source, &documents, &definitions)) {
        return Parsed { module, errors: vec![error] };
    }
    let targets = match Targets::new(options, document::place_for_run_lines(source.text()), definitions.triple()) {
        Ok(targets) => targets,
        Err(error) => return Parsed { module, errors: vec![error] },
    };
    let context = Context { ir: &module.ir, definitions: &definitions, targets: &targets };

    let at_hand = batches::cut(&documents.functions).map(Either::Left);
    let batches = at_hand.chain(rest.into_iter().flat_map(Pieces::rest).map(Either::Right));
    let process = |batch| {
        let functions = match batch {
            Either::Left(texts) => parse_all(&context, &source, texts),
            Either::Right(piece) => parse_piece(&context, piece),
        };
        let names = Vec::from_iter(functions.iter().map(|func| func.as_ref().ok().map(Name::of)));
        names.into_iter().zip(and_then(functions, &work)).collect()
    };
    let (mut errors, mut taken) = (Vec::new(), FxHashSet::default());
    batches::map_in_order(batches, process, |(name, outcome)| {
        match name.map_or(Ok(()), |name: Name| name.claim(&mut taken)).and(outcome) {
            Ok(result) => deliver(&module, result),
            Err(found) => errors.extend(found),
        }
    });
    Parsed { module, errors }
}

fn parse_all(context: &Context, source: &Arc<Source>, texts: &[&str]) -> Vec<Outcome<Function>> {
    texts.iter().map(|text| function::parse(context, source, text)).collect()
}

fn parse_piece(context: &Context, piece: Piece) -> Vec<Outcome<Function>> {
    let source = match piece.decode().and_then(|source| forms::without_decoration(source.into())) {
        Ok(source) => source,
        Err(error) => return vec![Err(vec![error])],
    };
    // Only the first document of a file can be its IR.
    let documents = document::split(source.text());
    parse_all(context, &source, &Vec::from_iter(documents.embedded_ir.into_iter().chain(documents.functions)))
}

/// A function's name, and where the input has it.
struct Name(CompactString, Arc<Source>, Span);

impl Name {
    fn of(func: &Function) -> Self {
        Self(func.name.clone(), Arc::clone(func.source()), func.span)
    }

    fn claim(self, taken: &mut FxHashSet<CompactString>) -> Outcome<()> {
        let Self(name, source, span) = self;
        let refusal =
            |name| Diagnostic::bad_input(format!("a second function named `{name}`")).label(&source, span, "");
        taken.replace(name).map_or(Ok(()), |name| Err(vec![refusal(name)]))
    }
}
