//! The one error type. Its kind decides the exit status.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::printable::is_control;
use super::{Source, Span, printable};

/// What a [`Diagnostic`] means for the work that raised it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// What an optional pass did, or why it did not.
    Remark,
    /// Something may be wrong, but the command carried on.
    Warning,
    /// The input was understood, and it is wrong.
    Finding,
    /// The input is malformed, or could not be read or written.
    BadInput,
    /// The input needs something that mirlane does not do.
    Unsupported,
}

/// A message, with the places in the input that it concerns. [`miette`] renders it.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: Kind,
    code: Option<&'static str>,
    message: String,
    help: Option<String>,
    source: Option<Arc<Source>>,
    /// The first is the primary one.
    labels: Vec<(Span, String)>,
}

impl Diagnostic {
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            code: None,
            message: abridged(message.into()),
            help: None,
            source: None,
            labels: Vec::new(),
        }))
    }

    pub(crate) fn bad_input(message: impl Into<String>) -> Self {
        Self::new(Kind::BadInput, message)
    }

    pub(crate) fn unreadable(name: &str, error: &std::io::Error) -> Self {
        Self::bad_input(format!("cannot read {name}: {error}"))
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(Kind::Unsupported, message)
    }

    /// Points at `span`. All labels of one diagnostic lie in one source.
    pub(crate) fn label(mut self, source: &Arc<Source>, span: Span, text: impl Into<String>) -> Self {
        self.0.source = Some(Arc::clone(source));
        self.0.labels.push((span, abridged(text.into())));
        self
    }

    pub(crate) fn with_kind(mut self, kind: Kind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(abridged(help.into()));
        self
    }

    /// Puts `context` and a colon before the message.
    pub(crate) fn in_context(mut self, context: &str) -> Self {
        self.0.message = format!("{}: {}", printable(context), self.0.message);
        self
    }

    pub(crate) fn with_code(mut self, code: &'static str) -> Self {
        self.0.code = Some(code);
        self
    }

    pub(crate) fn suggesting(self, name: Option<&str>) -> Self {
        match name {
            Some(name) => self.with_help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// What this means for the work that raised it.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The file, line and column of the primary label.
    pub fn location(&self) -> Option<(&str, usize, usize)> {
        self.location_of(0)
    }

    pub(crate) fn location_of(&self, label: usize) -> Option<(&str, usize, usize)> {
        let source = self.0.source.as_ref()?;
        let (line, column) = source.line_and_column(self.0.labels.get(label)?.0);
        Some((source.name(), line, column))
    }

    pub(crate) fn labels(&self) -> &[(Span, String)] {
        &self.0.labels
    }
}

/// Escapes control characters, and cuts the middle out of a very long text. Messages quote the input, where a name may
/// be a megabyte long.
pub(super) fn abridged(text: String) -> String {
    const KEPT: usize = 400;
    let text = if text.contains(is_control) { printable(&text).into_owned() } else { text };
    let head = text.char_indices().nth(KEPT).map(|(at, _)| at);
    let tail = text.char_indices().nth_back(KEPT).map(|(at, _)| at);
    match head.zip(tail) {
        Some((head, tail)) if head < tail => format!("{}…{}", &text[..head], &text[tail..]),
        _ => text,
    }
}

impl Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl std::error::Error for Diagnostic {}

impl miette::Diagnostic for Diagnostic {
    fn code(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(self.0.code?))
    }

    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.0.kind {
            Kind::Remark => miette::Severity::Advice,
            Kind::Warning => miette::Severity::Warning,
            _ => miette::Severity::Error,
        })
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(self.0.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        Some(self.0.source.as_ref()?.original())
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = miette::LabeledSpan> + '_>> {
        let source = self.0.source.as_ref()?;
        Some(Box::new(self.0.labels.iter().enumerate().map(|(index, (span, text))| {
            let text = (!text.is_empty()).then(|| text.clone());
            match index {
                0 => miette::LabeledSpan::new_primary_with_span(text, source.underlined(*span)),
                _ => miette::LabeledSpan::new_with_span(text, source.underlined(*span)),
            }
        })))
    }
}
