//! Input text, and spans of it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::contents::Contents;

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

/// One input file with `\n` line ends, or some lines of one, or a [`super::Rewrite`] of one.
#[derive(Debug)]
pub(crate) struct Source {
    pub(super) name: String,
    pub(super) text: Contents,
    /// How many lines of the file precede the text.
    pub(super) lines_before: usize,
    pub(super) line_starts: OnceLock<Vec<u32>>,
    /// The text as excerpts show it, if it has control characters.
    pub(super) masked: OnceLock<Option<String>>,
    pub(super) origin: Option<Origin>,
}

impl Source {
    /// Takes `text` as it is. The constructors in [`super::decode`] check it first.
    pub(super) fn unchecked(name: String, text: Contents) -> Self {
        Self { name, text, lines_before: 0, line_starts: OnceLock::new(), masked: OnceLock::new(), origin: None }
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

    /// The choices and guesses that were made in deriving this text from the user's file.
    pub fn notes(&self) -> &[String] {
        self.origin.as_ref().map_or(&[], |origin| &origin.notes)
    }

    /// The user's file.
    pub(super) fn original(&self) -> &Self {
        self.origin.as_ref().map_or(self, |origin| origin.source.original())
    }

    pub(super) fn in_original(&self, span: Span) -> Span {
        self.origin.as_ref().map_or(span, |origin| origin.source.in_original(origin.map(span)))
    }
}

/// How a rewritten source came about.
#[derive(Debug)]
pub(super) struct Origin {
    pub source: Arc<Source>,
    /// Where each kept piece starts in the new text, in rising order, and where the old text has it.
    pub pieces: Vec<(u32, Span)>,
    pub notes: Vec<String>,
}

impl Origin {
    /// Maps a span of the new text to the old one. Text that was added maps to the end of the piece before it.
    pub fn map(&self, span: Span) -> Span {
        let place = |offset: u32, pieces_before: usize| {
            self.pieces[..pieces_before].last().map_or(0, |&(start, old)| old.end.min(old.start + (offset - start)))
        };
        let start = place(span.start, self.pieces.partition_point(|piece| piece.0 <= span.start));
        let end = place(span.end, self.pieces.partition_point(|piece| piece.0 < span.end));
        Span { start, end: end.max(start) }
    }
}
