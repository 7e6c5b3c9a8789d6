//! Cuts a file into its YAML documents.

use memchr::memmem;
use rayon::prelude::*;

use crate::source::{Source, Span};

/// How a file from llc starts and ends.
const LLC_START: &str = "--- |\n  ; ModuleID";
pub(super) const LLC_END: &str = "\n...\n";
/// The text is searched in pieces of this size, which stay in the cache from one search to the next.
const PIECE_BYTES: usize = 256 << 10;

/// Whether llc wrote the file, from its first byte to its last.
pub(super) fn is_from_llc(text: &str) -> bool {
    text.starts_with(LLC_START) && text.ends_with(LLC_END)
}

#[derive(Default)]
pub(super) struct Documents {
    /// The lines of a leading `--- |` document.
    pub embedded_ir: Option<Span>,
    pub functions: Vec<Span>,
}

impl Documents {
    /// The part of the file's `text` to search for a `RUN:` line. llc writes none among its functions, so they can be
    /// skipped. For any other file this is all of `text`.
    pub fn text_with_run_lines<'s>(&self, text: &'s str) -> &'s str {
        let first_function = self.functions.first().filter(|_| is_from_llc(text));
        &text[..first_function.map_or(text.len(), |function| function.range().start)]
    }
}

pub(super) fn split(source: &Source) -> Documents {
    let text = source.text();
    let in_piece = |piece| ["---", "..."].into_iter().flat_map(move |marker| marker_lines(text, piece, marker));
    let mut markers = Vec::from_par_iter((0..text.len().div_ceil(PIECE_BYTES)).into_par_iter().flat_map_iter(in_piece));
    markers.sort_unstable();

    let mut documents = Documents::default();
    let (mut start, mut is_block) = (0, false);
    for end in markers.into_iter().chain([text.len()]) {
        let content = &text[start..end];
        if is_block && documents.embedded_ir.is_none() && documents.functions.is_empty() {
            documents.embedded_ir = Some(source.span_of(without_trailing_comments(content)));
        } else if !content.lines().all(is_blank_or_comment) {
            documents.functions.push(source.span_of(content));
        }
        start = text[end..].find('\n').map_or(text.len(), |at| end + at + 1);
        let after_marker = text.get(end + 3..start).unwrap_or_default();
        is_block = text[end..].starts_with("---") && after_marker.trim_start().starts_with('|');
        if !is_block && !is_blank_or_comment(after_marker) {
            // The document starts on its marker's line.
            start = end + 3;
        }
    }
    documents
}

/// The offsets within `piece` of the lines that `marker` begins as a word of its own.
fn marker_lines<'s>(text: &'s str, piece: usize, marker: &'static str) -> impl Iterator<Item = usize> + 's {
    let (bytes, start) = (text.as_bytes(), piece * PIECE_BYTES);
    let end = bytes.len().min(start + PIECE_BYTES + marker.len() - 1);
    memmem::find_iter(&bytes[start..end], marker).map(move |at| start + at).filter(move |&at| {
        (at == 0 || bytes[at - 1] == b'\n') && bytes.get(at + marker.len()).is_none_or(u8::is_ascii_whitespace)
    })
}

fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_start().as_bytes(), [] | [b'#', ..])
}

/// A comment in the first column ends a block scalar.
fn without_trailing_comments(block: &str) -> &str {
    let end = if block.starts_with('#') { Some(0) } else { memmem::find(block.as_bytes(), b"\n#").map(|at| at + 1) };
    &block[..end.unwrap_or(block.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_found_once_wherever_a_piece_ends() {
        for before_end in 0..=4 {
            let first = format!("name: {}\n", "a".repeat(PIECE_BYTES - before_end - "name: \n".len()));
            let source = Source::new("", format!("{first}---\nname: b\n")).unwrap();
            let documents = Vec::from_iter(split(&source).functions.iter().map(|span| &source.text()[span.range()]));
            assert!(documents == [first.as_str(), "name: b\n"], "{before_end}");
        }
    }
}
