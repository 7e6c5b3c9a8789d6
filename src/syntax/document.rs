//! Cuts a file into its YAML documents.

use memchr::memmem;

use crate::source::{Source, Span};

/// How a file from llc starts and ends.
const LLC_START: &str = "--- |\n  ; ModuleID";
pub(super) const LLC_END: &str = "\n...\n";
/// What llc puts before each function.
const FUNCTION_MARKER: &[u8] = b"\n...\n---\n";

/// Whether llc wrote the file, from its first byte to its last.
pub(super) fn is_from_llc(text: &str) -> bool {
    text.starts_with(LLC_START) && text.ends_with(LLC_END)
}

/// The part of `text` to search for a `RUN:` line. llc writes none among its functions, so they can be skipped. For any
/// other file this is all of `text`.
pub(super) fn text_with_run_lines(text: &str) -> &str {
    let first_function = is_from_llc(text).then(|| memmem::find(text.as_bytes(), FUNCTION_MARKER)).flatten();
    &text[..first_function.unwrap_or(text.len())]
}

#[derive(Default)]
pub(super) struct Documents {
    /// The lines of a leading `--- |` document.
    pub embedded_ir: Option<Span>,
    pub functions: Vec<Span>,
}

pub(super) fn split(source: &Source) -> Documents {
    let text = source.text();
    let find = |marker| Vec::from_iter(marker_lines(text, marker));
    let mut markers = <[_; 2]>::from(rayon::join(|| find("---"), || find("..."))).concat();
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

/// The offsets of the lines that `marker` begins as a word of its own.
fn marker_lines<'s>(text: &'s str, marker: &'static str) -> impl Iterator<Item = usize> + 's {
    let bytes = text.as_bytes();
    memmem::find_iter(bytes, marker).filter(move |&at| {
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
