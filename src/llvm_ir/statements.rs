//! Checks the top level of a file of IR. Reading on demand would pass over stray text and repeated definitions.

use rustc_hash::FxHashSet;

use super::globals_named_in;
use super::lexical::{skip_whitespace, word};
use crate::source::token::{Parse, between, failure};

const KEYWORDS: [&str; 8] =
    ["define", "declare", "attributes", "target", "source_filename", "module", "uselistorder", "uselistorder_bb"];

pub(super) fn check(text: &str) -> Parse<'_, ()> {
    let (mut start, mut defined) = (skip_whitespace(text), FxHashSet::default());
    while !start.is_empty() {
        let Some(keyword) = opening(start) else {
            return Err(failure(start, "expected a definition or a declaration"));
        };
        let (rest, ()) = skip_statement(start, keyword == "define")?;
        if matches!(keyword, "define" | "declare" | "@") {
            let mut code = between(start, rest).lines().map(|line| line.split(" ;").next().unwrap_or(line));
            match code.find_map(|line| globals_named_in(line).next()) {
                Some(name) if !defined.insert(name) => {
                    return Err(failure(name, format!("`@{name}` is defined twice")));
                }
                Some(_) => {}
                None => return Err(failure(start, "this has no name")),
            }
        }
        start = skip_whitespace(rest);
    }
    Ok((start, ()))
}

/// The keyword or the sigil with which `text` opens a statement.
fn opening(text: &str) -> Option<&str> {
    if text.starts_with(['%', '@', '!', '$', '^']) {
        return Some(&text[..1]);
    }
    word(text).ok().map(|(_, word)| word).filter(|word| KEYWORDS.contains(word))
}

/// A statement goes on while a bracket is open, and over indented lines that open no other. A definition ends with its
/// body.
fn skip_statement(mut text: &str, has_body: bool) -> Parse<'_, ()> {
    let (start, mut open, mut last) = (text, Vec::new(), ' ');
    while let Some(next) = text.chars().next() {
        let mut rest = &text[next.len_utf8()..];
        match next {
            '"' => rest = rest.split_once('"').ok_or_else(|| failure(text, "this quote is never closed"))?.1,
            ';' => rest = &text[text.find('\n').unwrap_or(text.len())..],
            '(' | '[' | '{' => open.push(text),
            ')' | ']' | '}' if open.pop().is_none() => return Err(failure(text, "this bracket closes nothing")),
            '\n' if open.is_empty() => {
                let line = rest.trim_start_matches([' ', '\t']);
                let goes_on = line.len() < rest.len() && !line.starts_with([';', '\n']) && opening(line).is_none();
                if if has_body { last == '}' } else { !goes_on && !matches!(last, ',' | '=') } {
                    return Ok((rest, ()));
                }
            }
            _ => {}
        }
        if next != ';' && !next.is_whitespace() {
            last = next;
        }
        text = rest;
    }
    match open.pop() {
        Some(bracket) => Err(failure(bracket, "this bracket is never closed")),
        None if has_body && last != '}' => Err(failure(start, "this function has no body")),
        None => Ok((text, ())),
    }
}
