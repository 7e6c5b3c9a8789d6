//! Writes the YAML in which assembly states a code object's metadata.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::put;

/// Keys print in alphabetical order.
#[derive(Clone, Debug, Default)]
pub(super) struct Map(BTreeMap<&'static str, Value>);

#[derive(Clone, Debug)]
pub(super) enum Value {
    Number(u64),
    Flag(bool),
    Text(Cow<'static, str>),
    List(Vec<Value>),
    Map(Map),
}

impl Map {
    pub fn with(self, key: &'static str, value: impl Into<Value>) -> Self {
        self.with_any(key, Some(value))
    }

    pub fn with_any(mut self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.0.extend(value.map(|value| (key, value.into())));
        self
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The first key goes where the line already is, at column `indent`.
    pub fn write(&self, out: &mut String, indent: usize) {
        for (index, (key, value)) in self.0.iter().enumerate() {
            out.extend([spaces(if index == 0 { 0 } else { indent }), key, ":"]);
            value.write(out, indent + 2);
        }
    }
}

impl Value {
    /// Continues a line that ends in `:` or `-`.
    fn write(&self, out: &mut String, indent: usize) {
        match self {
            Self::Number(number) => out.extend([" ", itoa::Buffer::new().format(*number), "\n"]),
            Self::Flag(flag) => put!(out, " {flag}"),
            Self::Text(text) => out.extend([" ", &quoted(text), "\n"]),
            Self::List(items) if items.is_empty() => put!(out, " []"),
            Self::List(items) => {
                out.push('\n');
                for item in items {
                    out.extend([spaces(indent), "-"]);
                    item.write(out, indent + 2);
                }
            }
            Self::Map(map) => {
                out.push(' ');
                map.write(out, indent);
            }
        }
    }
}

/// The metadata nests only so far.
fn spaces(count: usize) -> &'static str {
    &"                "[..count]
}

/// LLVM takes even a quoted `n` for a truth value unless a tag says otherwise, and the assembler
/// looks for comments and directives in the text before YAML does.
fn quoted(text: &str) -> Cow<'_, str> {
    const NOT_TEXT: [&str; 12] =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"];
    let is_plain = |next: char| next.is_ascii_alphanumeric() || "_-.".contains(next);
    let is_word =
        text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') && text.chars().all(is_plain);
    if is_word && !NOT_TEXT.iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return text.into();
    }
    let escape = |next: char| match next {
        _ if is_plain(next) || " *:%".contains(next) => next.to_string(),
        _ => format!("\\U{:08x}", u32::from(next)),
    };
    format!("!str \"{}\"", String::from_iter(text.chars().map(escape))).into()
}

macro_rules! value_from {
    ($($source:ty => $variant:ident,)*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    u32 => Number,
    u64 => Number,
    bool => Flag,
    String => Text,
    &'static str => Text,
    Map => Map,
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
