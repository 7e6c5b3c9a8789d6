//! Input text, places in it, and what we have to say about them.

mod diagnostic;
mod excerpt;
mod printable;
mod rewrite;
pub(crate) mod token;

use std::ops::Range;
use std::sync::OnceLock;

pub use diagnostic::{Diagnostic, Kind};
pub(crate) use printable::printable;
pub(crate) use rewrite::Rewrite;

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

/// One input file with `\n` line ends, or some lines of one, or a [`Rewrite`] of one.
#[derive(Debug)]
pub(crate) struct Source {
    name: String,
    text: String,
    /// How many lines of the file precede the text.
    lines_before: usize,
    line_starts: OnceLock<Vec<u32>>,
    /// The text as excerpts show it, if it has control characters.
    masked: OnceLock<Option<String>>,
    origin: Option<rewrite::Origin>,
}

impl Source {
    pub fn new(name: impl Into<String>, mut text: String) -> Result<Self, Diagnostic> {
        if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            text = if text.contains('\n') { text.replace("\r\n", "\n") } else { text.replace('\r', "\n") };
        }
        Self::exactly(name.into(), text)
    }

    fn exactly(name: String, text: String) -> Result<Self, Diagnostic> {
        if text.len() > MAX_SOURCE_BYTES {
            return Err(Diagnostic::bad_input(format!("{name} is larger than the limit of 1 GiB")));
        }
        Ok(Self { name, text, lines_before: 0, line_starts: OnceLock::new(), masked: OnceLock::new(), origin: None })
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

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub fn after_lines(self, lines_before: usize) -> Self {
        Self { lines_before, ..self }
    }

    pub fn lines_before(&self) -> usize {
        self.lines_before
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

    /// What was chosen or guessed in making this text from the user's file.
    pub fn notes(&self) -> &[String] {
        self.origin.as_ref().map_or(&[], |origin| &origin.notes)
    }

    /// The user's file.
    fn original(&self) -> &Self {
        self.origin.as_ref().map_or(self, |origin| origin.source.original())
    }

    fn in_original(&self, span: Span) -> Span {
        self.origin.as_ref().map_or(span, |origin| origin.source.in_original(origin.map(span)))
    }
}
