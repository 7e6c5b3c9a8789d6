//! Computes lines and columns, and the excerpts that diagnostics show. An excerpt is short even if its line is very
//! long.

use std::ops::Range;

use miette::{MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

use super::printable::{is_control, masked};
use super::{Source, Span, printable};

/// The longest excerpt, in bytes.
const MAX_EXCERPT: usize = 4000;
/// How much of a longer line is shown on each side of a label's start.
const WINDOW: usize = 60;

impl Source {
    /// The line and column, both from 1, where `span` starts in the user's file. Columns count characters.
    pub fn line_and_column(&self, span: Span) -> (usize, usize) {
        let (file, span) = (self.original(), self.in_original(span));
        let line = file.line_at(span.start as usize);
        (file.lines_before + line + 1, file.text[file.lines(line, line).start..span.start as usize].chars().count() + 1)
    }

    /// The part of the user's file to underline for `span`.
    pub(super) fn underlined(&self, span: Span) -> Range<usize> {
        let (file, range) = (self.original(), self.in_original(span).range());
        if file.lines(file.line_at(range.start), file.line_at(range.end)).len() <= MAX_EXCERPT {
            return range;
        }
        range.start..range.end.min(file.window(range.start).end)
    }

    fn printable_text(&self) -> &str {
        let copy = self.masked.get_or_init(|| self.text.contains(is_control).then(|| masked(&self.text)));
        copy.as_deref().unwrap_or(&self.text)
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let after_breaks = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at as u32 + 1);
            std::iter::once(0).chain(after_breaks).collect()
        })
    }

    /// The number of the line that holds `offset`, counted from 0.
    fn line_at(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start as usize <= offset) - 1
    }

    fn lines(&self, first: usize, last: usize) -> Range<usize> {
        let start_of = |line| self.line_starts().get(line).map_or(self.text.len(), |&start: &u32| start as usize);
        start_of(first)..start_of(last + 1)
    }

    /// The surroundings of `offset` within its line.
    fn window(&self, offset: usize) -> Range<usize> {
        let line = self.lines(self.line_at(offset), self.line_at(offset));
        let is_boundary = |&at: &usize| self.text.is_char_boundary(at);
        let start = (offset.saturating_sub(WINDOW).max(line.start)..offset).find(is_boundary);
        let end = (offset..=line.end.min(offset + WINDOW)).rfind(is_boundary);
        start.unwrap_or(offset)..end.unwrap_or(offset)
    }
}

impl SourceCode for Source {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        lines_before: usize,
        lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (start, end) = (span.offset(), span.offset() + span.len());
        self.text.get(start..end).ok_or(MietteError::OutOfBounds)?;
        let (first, last) = (self.line_at(start), self.line_at(end));
        let choices = [self.lines(first.saturating_sub(lines_before), last + lines_after), self.lines(first, last)];
        let shown = match (lines_before, lines_after) {
            // This is how the renderer asks for a label's own line and column.
            (0, 0) => start..end,
            _ => choices.into_iter().find(|lines| lines.len() <= MAX_EXCERPT).unwrap_or_else(|| self.window(start)),
        };
        let (line, column) = self.line_and_column(Span { start: shown.start as u32, end: shown.start as u32 });
        let (name, text) = (printable(&self.name).into_owned(), &self.printable_text()[shown.clone()]);
        let lines = text.lines().count();
        Ok(Box::new(MietteSpanContents::new_named(name, text.as_bytes(), shown.into(), line - 1, column - 1, lines)))
    }
}
