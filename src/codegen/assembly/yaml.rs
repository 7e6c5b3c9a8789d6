//! Writes the YAML in which assembly states a code object's metadata.

use std::fmt::Write;

/// Writes the keys of one mapping. Callers give them in alphabetical order, as LLVM does.
pub(super) struct Map<'a> {
    out: &'a mut String,
    indent: usize,
    /// What precedes the next key within the indentation: a dash, if it starts an item of a list.
    marker: &'static str,
}

impl<'a> Map<'a> {
    pub fn root(out: &'a mut String) -> Self {
        Self { out, indent: 0, marker: "" }
    }

    /// An item of a list that lies within `depth` mappings.
    pub fn item(out: &'a mut String, depth: usize) -> Self {
        Self { out, indent: 4 * depth, marker: "- " }
    }

    #[inline(always)]
    pub fn with(&mut self, key: &str, value: impl YamlScalar) -> &mut Self {
        self.key(key, ": ");
        value.write(self.out);
        self.out.push('\n');
        self
    }

    pub fn with_any(&mut self, key: &str, value: Option<impl YamlScalar>) -> &mut Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// A list of scalars. An empty one is left out.
    pub fn with_list(&mut self, key: &str, items: &[impl YamlScalar]) -> &mut Self {
        if !items.is_empty() {
            self.key(key, ":\n");
        }
        for item in items {
            self.out.extend([spaces(self.indent + 2), "- "]);
            item.write(self.out);
            self.out.push('\n');
        }
        self
    }

    /// A list of mappings, which were made with [`Map::item`].
    pub fn with_items(&mut self, key: &str, items: &str) -> &mut Self {
        self.key(key, if items.is_empty() { ": []\n" } else { ":\n" });
        self.out.push_str(items);
        self
    }

    #[inline(always)]
    fn key(&mut self, key: &str, after: &str) {
        let marker = std::mem::take(&mut self.marker);
        self.out.push_str(spaces(self.indent - marker.len()));
        self.out.push_str(marker);
        self.out.push_str(key);
        self.out.push_str(after);
    }
}

/// Indentation of `count` spaces. The metadata never needs more than eight.
fn spaces(count: usize) -> &'static str {
    &"        "[..count]
}

pub(super) trait YamlScalar {
    fn write(&self, out: &mut String);
}

impl YamlScalar for u64 {
    fn write(&self, out: &mut String) {
        match *self {
            digit @ 0..10 => out.push(char::from(b'0' + digit as u8)),
            number => out.push_str(itoa::Buffer::new().format(number)),
        }
    }
}

impl YamlScalar for u32 {
    fn write(&self, out: &mut String) {
        u64::from(*self).write(out);
    }
}

impl YamlScalar for bool {
    fn write(&self, out: &mut String) {
        out.push_str(if *self { "true" } else { "false" });
    }
}

/// One of the format's own words, which needs no quotes.
pub(super) struct Keyword(pub &'static str);

impl YamlScalar for Keyword {
    fn write(&self, out: &mut String) {
        out.push_str(self.0);
    }
}

impl YamlScalar for String {
    fn write(&self, out: &mut String) {
        self.as_str().write(out);
    }
}

/// Writes a string so that it is read back as one. LLVM reads even a quoted `n` as a boolean unless it has a `!str`
/// tag. Punctuation is escaped, because the assembler looks for comments and directives before it parses the YAML.
impl YamlScalar for &str {
    fn write(&self, out: &mut String) {
        const NOT_TEXT: [&str; 12] =
            ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"];
        let is_plain = |next: char| next.is_ascii_alphanumeric() || matches!(next, '_' | '-' | '.');
        let is_word =
            self.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') && self.chars().all(is_plain);
        if is_word && !NOT_TEXT.iter().any(|word| self.eq_ignore_ascii_case(word)) {
            return out.push_str(self);
        }
        out.push_str("!str \"");
        for next in self.chars() {
            match next {
                _ if is_plain(next) || " *:%".contains(next) => out.push(next),
                _ => _ = write!(out, "\\U{:08x}", u32::from(next)),
            }
        }
        out.push('"');
    }
}
