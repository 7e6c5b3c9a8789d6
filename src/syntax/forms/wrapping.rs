//! Takes off what shells, logs and web pages put around text.

use std::sync::Arc;

use memchr::memmem;

use super::foreign::Foreign;
use super::line::{self, lines_with};
use super::log::HEADER;
use crate::source::{Diagnostic, Rewrite, Source};

/// Takes off one kind of wrapping, if the text has it.
type Layer = fn(&Arc<Source>) -> Option<Rewrite>;

/// `source` without its wrapping: itself, if it has none.
pub(crate) fn unwrap(source: Arc<Source>) -> Result<Arc<Source>, Diagnostic> {
    remove_layers(without_decoration(source)?, &[powershell, fences, margin, preface])
}

/// Removes colour codes and no-break spaces. Even a file that starts and ends as llc's output does may have them.
pub(super) fn without_decoration(source: Arc<Source>) -> Result<Arc<Source>, Diagnostic> {
    // These are the first bytes of a colour code and of a no-break space.
    if memchr::memchr2(0x1b, 0xc2, source.text().as_bytes()).is_none() {
        return Ok(source);
    }
    remove_layers(source, &[colour_codes, no_break_spaces])
}

fn remove_layers(source: Arc<Source>, layers: &[Layer]) -> Result<Arc<Source>, Diagnostic> {
    layers.iter().try_fold(source, |source, layer| layer(&source).map_or(Ok(source), Rewrite::finish))
}

fn contains(text: &str, needle: &str) -> bool {
    memmem::find(text.as_bytes(), needle.as_bytes()).is_some()
}

/// What a pager or `grep --color` leaves: an escape, `[`, numbers and a letter.
fn colour_codes(source: &Arc<Source>) -> Option<Rewrite> {
    contains(source.text(), "\x1b[").then(|| {
        let (mut out, mut pieces) = (Rewrite::of(source), source.text().split("\x1b["));
        out.keep(pieces.next().unwrap_or_default());
        for piece in pieces {
            let letter = piece.trim_start_matches(|next: char| next.is_ascii_digit() || next == ';');
            out.keep(letter.strip_prefix(['m', 'K']).unwrap_or(piece));
        }
        out
    })
}

fn no_break_spaces(source: &Arc<Source>) -> Option<Rewrite> {
    contains(source.text(), "\u{a0}").then(|| {
        let mut out = Rewrite::of(source);
        for (index, piece) in source.text().split('\u{a0}').enumerate() {
            out.add(if index == 0 { "" } else { " " }).keep(piece);
        }
        out
    })
}

/// Windows PowerShell turns redirected standard error into error records. It puts the program's name before
/// the first line and a report after it, and breaks lines at the console's width.
fn powershell(source: &Arc<Source>) -> Option<Rewrite> {
    lines_with(source.text(), "NativeCommandError").find(|(_, line)| line.trim_start().starts_with('+'))?;
    let is_report = |line: &str| {
        line.trim_start().starts_with("+ ")
            || line.starts_with("At ") && line.contains(" char:")
            || line.starts_with("System.Management.Automation.")
    };
    let lines = Vec::from_iter(source.text().lines().filter(|line| !is_report(line)));
    let width = lines.iter().map(|line| line.chars().count()).max()?;
    // A break leaves the blank before it, and comes only where the next word would not fit.
    let breaks_at_blank = |line: &str, next: &str| {
        line.ends_with(' ') && line.len() + next.split(' ').next().map_or(0, str::len) >= width
    };
    let is_wrapped = lines.windows(2).any(|pair| breaks_at_blank(pair[0], pair[1]));

    let mut out = Rewrite::of(source);
    for (index, &line) in lines.iter().enumerate() {
        let program = line.split_once(" : ").filter(|(program, _)| !program.contains(' ') || index == 0);
        out.keep(program.map_or(line, |(_, rest)| rest));
        let next = lines.get(index + 1).filter(|next| next.starts_with(|first: char| !first.is_whitespace()));
        let breaks_in_word = is_wrapped && line.len() == width && !line.trim_start().contains(' ');
        out.add(if next.is_some_and(|next| breaks_in_word || breaks_at_blank(line, next)) { "" } else { "\n" });
    }
    Some(out)
}

/// Markdown: the fenced blocks that hold MIR, or else the first that holds a language we know.
fn fences(source: &Arc<Source>) -> Option<Rewrite> {
    if !contains(source.text(), "```") && !contains(source.text(), "~~~") {
        return None;
    }
    let blocks = fenced_blocks(source.text());
    let holds_mir = |block: &&Vec<&str>| block.iter().any(|line| starts_function(line) || line::is_code(line));
    let mut chosen = Vec::from_iter(blocks.iter().filter(holds_mir));
    if chosen.is_empty() {
        if source.text().lines().any(line::is_code) {
            return None;
        }
        chosen.push(blocks.iter().find(|block| Foreign::language(&block.join("\n")).is_some())?);
    }
    let mut out = Rewrite::of(source);
    for (index, block) in chosen.into_iter().enumerate() {
        out.add(if index == 0 { "" } else { "...\n" });
        for line in block {
            out.keep(line).add("\n");
        }
    }
    Some(out)
}

/// The lines of each block, without the indentation or quotation marks that its fence has.
fn fenced_blocks(text: &str) -> Vec<Vec<&str>> {
    let (mut blocks, mut lines) = (Vec::new(), text.lines());
    while let Some(line) = lines.next() {
        let content = line.trim_start_matches([' ', '\t', '>']);
        let Some(fence) = ["```", "~~~"].into_iter().find(|fence| content.starts_with(fence)) else { continue };
        let margin = &line[..line.len() - content.len()];
        let inside = lines.by_ref().map(|line| without_margin(line, margin));
        blocks.push(inside.take_while(|line| !line.trim_start().starts_with(fence)).collect());
    }
    blocks
}

/// What stands before every line: indentation, a mail's `> `, or the time stamp of a build log.
fn margin(source: &Arc<Source>) -> Option<Rewrite> {
    let text = source.text();
    let first = text.lines().find(|line| starts_function(line.trim_start_matches([' ', '\t', '>'])));
    let quoted = first.map(|line| &line[..line.len() - line.trim_start_matches([' ', '\t', '>']).len()]);
    let stamped = || {
        let (start, header) = lines_with(text, HEADER).next()?;
        let stamp = header.split_once(HEADER)?.0;
        let next = text[start..].lines().nth(1)?;
        (!stamp.contains([';', '#']) && without_margin(next, stamp).len() + stamp.trim_end().len() <= next.len())
            .then_some(stamp)
    };
    let margin = quoted.or_else(stamped).filter(|margin| !margin.is_empty())?;
    let mut out = Rewrite::of(source);
    for line in text.lines() {
        out.keep(without_margin(line, margin)).add("\n");
    }
    Some(out)
}

/// Digits match any digit. An empty line may lack the margin's trailing blanks.
fn without_margin<'s>(line: &'s str, margin: &str) -> &'s str {
    let alike = |&(a, b): &(char, char)| a == b || a.is_ascii_digit() && b.is_ascii_digit();
    let shared: usize = line.chars().zip(margin.chars()).take_while(alike).map(|(a, _)| a.len_utf8()).sum();
    if shared >= margin.trim_end().len() { &line[shared..] } else { line }
}

/// Prose or a shell's prompt before the start of a MIR file.
fn preface(source: &Arc<Source>) -> Option<Rewrite> {
    let text = source.text();
    let first = text.lines().find(|line| starts_function(line) || line.starts_with("body:") || line::is_code(line));
    let first = first.filter(|line| starts_function(line) && !line.starts_with(HEADER))?;
    let (before, file) = text.split_at(source.span_of(first).start as usize);
    let is_yaml = |line: &str| {
        let is_key = |(key, _): (&str, &str)| key.starts_with(char::is_lowercase) && !key.contains(' ');
        line.trim().is_empty()
            || line.starts_with([' ', '\t', '#', '%', '.'])
            || line.split_once(':').is_some_and(is_key)
    };
    if before.lines().all(is_yaml) || contains(text, HEADER) || Foreign::language(text).is_some() {
        return None;
    }
    let mut out = Rewrite::of(source);
    out.keep(file).note(format!("skipped the text before line {}", source.line_and_column(source.span_of(file)).0));
    Some(out)
}

/// Whether `line` is how a MIR file, a function's document or a dump begins.
fn starts_function(line: &str) -> bool {
    let starts_document = line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    starts_document || line.starts_with(HEADER) || line.starts_with("name: ")
}
