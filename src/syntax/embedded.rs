//! Finds each function's `define` in the embedded IR module, without parsing the rest.

use memchr::memmem;
use rustc_hash::FxHashMap;

use crate::ir::{Convention, Signature};
use crate::source::Source;

pub(super) struct Definitions<'s> {
    headers: FxHashMap<&'s str, &'s str>,
    attribute_groups: FxHashMap<&'s str, &'s str>,
}

impl<'s> Definitions<'s> {
    pub fn scan(text: &'s str) -> Self {
        let headers = statements(text, "define ").filter_map(|rest| {
            let header = header(rest);
            Some((defined_name(header)?, header))
        });
        let groups = statements(text, "attributes #").filter_map(|rest| {
            let (name, _) = rest["attributes ".len()..].lines().next()?.split_once('=')?;
            let group = &rest["attributes ".len() + name.len() + 1..];
            Some((name.trim(), &group[..group_len(group)]))
        });
        let (headers, attribute_groups) = rayon::join(|| headers.collect(), || groups.collect());
        Self { headers, attribute_groups }
    }

    pub fn count(&self) -> usize {
        self.headers.len()
    }

    /// From `define` to the opening brace.
    pub fn header(&self, name: &str) -> Option<&'s str> {
        self.headers.get(name).or_else(|| self.headers.get(&*escaped(name))).copied()
    }

    /// The group that `header` names.
    pub fn attributes(&self, header: &str) -> &'s str {
        let group = header.rsplit([' ', ')']).find(|word| word.starts_with('#'));
        group.and_then(|name| self.attribute_groups.get(name.trim_end())).copied().unwrap_or_default()
    }

    pub fn signature(&self, source: &Source, name: &str) -> Option<Signature> {
        let header = self.header(name)?;
        let attributes = source.span_of(self.attributes(header));
        Some(Signature { convention: convention(header), header: source.span_of(header), attributes })
    }
}

/// The triple that the module `text` states.
pub(super) fn triple(text: &str) -> Option<&str> {
    statements(text, "target triple").next()?.split('"').nth(1)
}

/// The rest of the text from each line that starts with `keyword`.
fn statements<'s>(text: &'s str, keyword: &'static str) -> impl Iterator<Item = &'s str> {
    let starts_line = |&at: &usize| matches!(text[..at].trim_end_matches([' ', '\t']).as_bytes(), [] | [.., b'\n']);
    memmem::find_iter(text.as_bytes(), keyword).filter(starts_line).map(|at| &text[at..])
}

/// Up to the closing brace, or to the next group if there is none.
fn group_len(text: &str) -> usize {
    let ends = |&at: &usize| text[at..].starts_with('}') || text[..at].ends_with("attributes ");
    memchr::memchr2_iter(b'}', b'#', text.as_bytes()).find(ends).unwrap_or(text.len())
}

/// Up to the brace that opens the body. Braces before the parameters, or among them, are types.
fn header(text: &str) -> &str {
    let (mut named, mut quoted, mut depth) = (false, false, 0_i32);
    let end = text.bytes().enumerate().position(|(at, byte)| {
        match byte {
            b'"' => quoted = !quoted,
            b'\n' if text[at + 1..].trim_start_matches([' ', '\t']).starts_with("define ") => return true,
            _ if quoted => {}
            b'@' => named = true,
            b'(' => depth += 1,
            b')' => depth -= 1,
            _ => return byte == b'{' && named && depth == 0,
        }
        false
    });
    &text[..end.unwrap_or(text.len())]
}

fn defined_name(header: &str) -> Option<&str> {
    let (_, name) = header.split_once('@')?;
    match name.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => name.split(['(', ' ']).next(),
    }
}

/// The value of `"key"="value"` in a group of attributes.
pub(super) fn attribute<'s>(group: &'s str, key: &str) -> Option<&'s str> {
    group.split_once(&format!("\"{key}\"=\""))?.1.split('"').next()
}

/// `name` as IR writes it after the `@`.
pub(super) fn quoted_if_needed(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    if is_plain && starts_well { name.to_owned() } else { format!("\"{}\"", escaped(name)) }
}

fn escaped(name: &str) -> String {
    let escape = |byte| match byte {
        b'\\' => "\\\\".to_owned(),
        b' '..=b'~' if byte != b'"' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    name.bytes().map(escape).collect()
}

pub(super) fn convention(header: &str) -> Convention {
    header.split('@').next().unwrap_or_default().split(' ').find_map(Convention::named).unwrap_or(Convention::Callable)
}
