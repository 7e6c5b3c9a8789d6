//! Input text, places in it, and what we have to say about them.

mod diagnostic;

use std::ops::Range;

pub use diagnostic::{Diagnostic, Kind};

/// The largest input, in bytes. It keeps every offset within 32 bits.
pub(crate) const MAX_SOURCE_BYTES: usize = 1 << 30;

/// A run of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// One input file, with `\n` line ends.
#[derive(Debug)]
pub(crate) struct Source {
    name: String,
    text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, mut text: String) -> Result<Self, Diagnostic> {
        let name = name.into();
        if text.len() > MAX_SOURCE_BYTES {
            return Err(Diagnostic::bad_input(format!("{name} is larger than the limit of 1 GiB")));
        }
        if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            text = text.replace("\r\n", "\n");
        }
        Ok(Self { name, text })
    }

    /// Reads UTF-8, or whatever a byte-order mark announces.
    pub fn decode(name: impl Into<String>, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        let text = match encoding_rs::Encoding::for_bom(&bytes) {
            Some((encoding, _)) => encoding.decode(&bytes).0.into_owned(),
            None => {
                String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
            }
        };
        Self::new(name, text)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where `part`, a slice of this source's text, lies.
    pub fn span_of(&self, part: &str) -> Span {
        let start = part.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        if start > self.text.len() {
            debug_assert!(part.is_empty(), "`{part}` is not a slice of {}", self.name);
            return Span::default();
        }
        Span { start: start as u32, end: (start + part.len()) as u32 }
    }

    /// The line and column, both from 1, where `span` starts. Columns count characters.
    pub fn line_and_column(&self, span: Span) -> (usize, usize) {
        let before = &self.text[..span.start as usize];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        (memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1, before[line_start..].chars().count() + 1)
    }
}

impl miette::SourceCode for Source {
    fn read_span<'a>(
        &'a self,
        span: &miette::SourceSpan,
        lines_before: usize,
        lines_after: usize,
    ) -> Result<Box<dyn miette::SpanContents<'a> + 'a>, miette::MietteError> {
        let found = self.text.read_span(span, lines_before, lines_after)?;
        let (line, column, lines) = (found.line(), found.column(), found.line_count());
        Ok(Box::new(miette::MietteSpanContents::new_named(
            self.name.clone(),
            found.data(),
            *found.span(),
            line,
            column,
            lines,
        )))
    }
}
