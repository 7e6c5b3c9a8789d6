//! A cursor over the YAML that MIR files use. It borrows the text and parses only what is asked for.

use std::borrow::Cow;

/// The text of one YAML value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Yaml<'a> {
    text: &'a str,
    /// The column at which `text` starts, which decides how far a block value reaches.
    column: usize,
}

impl<'a> Yaml<'a> {
    /// `text` starts at the beginning of a line.
    pub fn new(text: &'a str) -> Self {
        Self { text, column: 0 }
    }

    pub fn raw(self) -> &'a str {
        self.text
    }

    /// The same value, from its first character that is neither blank nor in a comment.
    fn content(self) -> Self {
        let (bytes, mut at, mut column) = (self.text.as_bytes(), 0, self.column);
        loop {
            match bytes.get(at) {
                Some(b' ' | b'\t') => (at, column) = (at + 1, column + 1),
                Some(b'\n') => (at, column) = (at + 1, 0),
                Some(b'#') => at += memchr::memchr(b'\n', &bytes[at..]).unwrap_or(bytes.len() - at),
                _ => return Self { text: &self.text[at..], column },
            }
        }
    }

    /// The text of a scalar, with its quotes but without a comment after it.
    pub fn token(self) -> &'a str {
        let text = self.content().text;
        let bytes = text.as_bytes();
        let ends = |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'#' && matches!(bytes[at - 1], b' ' | b'\t');
        let end = match bytes.first() {
            Some(b'\'' | b'"') => quoted_len(bytes),
            _ => (1..bytes.len()).find(ends).unwrap_or(bytes.len()),
        };
        text[..end].trim_ascii_end()
    }

    /// A scalar without its quotes. Escapes stay as written.
    pub fn unquoted(self) -> &'a str {
        let token = self.token();
        match token.as_bytes() {
            [b'\'', .., b'\''] | [b'"', .., b'"'] => &token[1..token.len() - 1],
            _ => token,
        }
    }

    pub fn string(self) -> Cow<'a, str> {
        match self.unquoted() {
            text if text.contains("''") && self.token().starts_with('\'') => text.replace("''", "'").into(),
            text => text.into(),
        }
    }

    pub fn integer(self) -> Option<i64> {
        let text = self.unquoted();
        text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |hex| i64::from_str_radix(hex, 16).ok())
    }

    pub fn boolean(self) -> Option<bool> {
        match self.unquoted() {
            "true" | "True" | "TRUE" | "yes" | "on" => Some(true),
            "false" | "False" | "FALSE" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// Whether the value is one token, with only comments after it.
    pub fn is_scalar(self) -> bool {
        let start = self.content();
        let token = start.token();
        token.bytes().all(|byte| byte != b'\n') && start.skip(token.len()).content().text.is_empty()
    }

    /// False for a collection in brackets that never close, or that has more text after them.
    pub fn is_closed(self) -> bool {
        let start = self.content();
        let Some(closer) = [("{", '}'), ("[", ']')].into_iter().find(|pair| start.text.starts_with(pair.0)) else {
            return true;
        };
        let end_of = |piece: &str| piece.as_ptr().addr() + piece.len() - start.text.as_ptr().addr();
        let after = &start.text[split_outside_brackets(&start.text[1..]).last().map_or(1, end_of)..];
        let rest = after.trim_start_matches([',', ' ', '\t', '\n']).strip_prefix(closer.1);
        rest.is_some_and(|rest| Self::new(rest).content().text.is_empty())
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entries().find_map(|entry| entry.ok().filter(|(found, _)| *found == key)).map(|(_, value)| value)
    }

    /// The keys and values of a mapping. An entry without a colon comes back as its text.
    pub fn entries(self) -> impl Iterator<Item = Result<(&'a str, Self), &'a str>> {
        self.children('{').map(|entry| {
            let bytes = entry.text.as_bytes();
            let colon = memchr::memchr2(b':', b'\n', bytes).filter(|&at| bytes[at] == b':').ok_or(entry.text)?;
            Ok((entry.text[..colon].trim_ascii_end(), entry.skip(colon + 1)))
        })
    }

    /// The items of a sequence.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children('[').map(|item| if is_item(item.text) { item.skip(1) } else { item })
    }

    fn skip(self, bytes: usize) -> Self {
        Self { text: &self.text[bytes..], column: self.column + bytes }
    }

    fn children(self, bracket: char) -> impl Iterator<Item = Self> {
        let start = self.content();
        let (flow, mut block) = match start.text.strip_prefix(bracket) {
            Some(inside) => (inside, Self::new("")),
            None => ("", start),
        };
        let in_block = std::iter::from_fn(move || {
            let child = block.text.get(..block.child_len()).filter(|text| !text.is_empty())?;
            let child = Self { text: child, ..block };
            block = Self::new(&block.text[child.text.len()..]).content();
            Some(child)
        });
        split_outside_brackets(flow).map(|text| Self::new(text).content()).chain(in_block)
    }

    /// How far the first entry or item of a block collection reaches.
    fn child_len(self) -> usize {
        let bytes = self.text.as_bytes();
        let in_sequence = is_item(self.text);
        let starts_sibling = |&start: &usize| {
            let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t');
            let indent = bytes[start..].iter().take(self.column + 1).take_while(is_blank).count();
            if indent > self.column || matches!(bytes.get(start + indent), Some(b'\n' | b'#' | b'}' | b']')) {
                return false;
            }
            // A tab counts as one column, but one that stands for more may continue a line in brackets.
            let has_tab = bytes[start..start + indent].contains(&b'\t');
            match is_item(&self.text[start + indent..]) {
                true => in_sequence,
                false => !has_tab || !in_sequence && indent == self.column,
            }
        };
        let mut from = 0;
        loop {
            from += if self.column == 0 { indented_len(&bytes[from..]) } else { 0 };
            match memchr::memchr(b'\n', &bytes[from..]).map(|end| from + end + 1) {
                Some(start) if !starts_sibling(&start) => from = start,
                start => return start.unwrap_or(bytes.len()),
            }
        }
    }
}

/// A length within which every line but the first is indented. Whole chunks are tested at once, for speed.
fn indented_len(text: &[u8]) -> usize {
    const CHUNK: usize = 32;
    let (chunks, successors) = (text.as_chunks::<CHUNK>().0, text.get(1..).unwrap_or_default().as_chunks::<CHUNK>().0);
    let is_indented = |(chunk, next): &(&[u8; CHUNK], &[u8; CHUNK])| {
        chunk.iter().zip(*next).fold(true, |all, (&byte, &next)| all & ((byte != b'\n') | (next == b' ')))
    };
    chunks.iter().zip(successors).take_while(is_indented).count() * CHUNK
}

fn is_item(text: &str) -> bool {
    matches!(text.as_bytes(), [b'-'] | [b'-', b' ' | b'\n' | b'\t', ..])
}

/// The length of the quoted string that `text` starts with, or of `text` if it never closes.
fn quoted_len(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() {
        match (text[0], text[at], text.get(at + 1)) {
            (b'\'', b'\'', Some(b'\'')) | (b'"', b'\\', _) => at += 2,
            (quote, byte, _) if byte == quote => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

/// The trimmed pieces between commas that no bracket or quote encloses, up to an unmatched closer.
fn split_outside_brackets(mut text: &str) -> impl Iterator<Item = &str> {
    let pieces = std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let (mut at, mut depth) = (0, 0_usize);
        while at < bytes.len() {
            match bytes[at] {
                b'\'' | b'"' => at += quoted_len(&bytes[at..]) - 1,
                b'(' | b'[' | b'{' => depth += 1,
                b',' | b')' | b']' | b'}' if depth == 0 => break,
                b')' | b']' | b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        let piece = (!text.is_empty()).then(|| text[..at].trim_ascii())?;
        text = if bytes.get(at) == Some(&b',') { &text[at + 1..] } else { "" };
        Some(piece)
    });
    pieces.filter(|piece| !piece.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
name: 'it''s'   # a comment
stack:
- { id: 0, name: 'a, b', size: 8,
    alignment: 4 }
# between items
- id: 1
  size: 0x10
info:
  mode:
    ieee: false
  regs: [ '$sgpr0', '$sgpr1' ]
";

    #[test]
    fn block_and_flow_styles_read_alike() {
        let yaml = Yaml::new(TEXT);
        assert_eq!(yaml.get("name").unwrap().string(), "it's");
        let sizes: Vec<_> = yaml.get("stack").unwrap().items().map(|item| item.get("size")?.integer()).collect();
        assert_eq!(sizes, [Some(8), Some(16)]);
        let info = yaml.get("info").unwrap();
        assert_eq!(info.get("mode").unwrap().get("ieee").unwrap().boolean(), Some(false));
        assert_eq!(Vec::from_iter(info.get("regs").unwrap().items().map(Yaml::unquoted)), ["$sgpr0", "$sgpr1"]);
        assert!(info.get("ieee").is_none());
    }
}
