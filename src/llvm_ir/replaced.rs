//! A module in which some functions come from later dumps.
//!
//! After a function pass, llc prints only the function. Its references to metadata and to groups of attributes are
//! numbered for a module that the log does not have, so the reader drops them. What is left promises less, and leaves
//! the compiler less freedom, than the real function.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Body, Header, IrModule, globals_named_in};
use crate::source::token::{Parse, next_line};

impl<'s> IrModule<'s> {
    /// `functions` gives the text of each by its name. It must lie in the module's own source.
    pub fn with_functions(self, functions: FxHashMap<&'s str, &'s str>) -> Self {
        Self { replaced: functions, ..self }
    }

    pub fn is_replaced(&self, name: &str) -> bool {
        self.replaced.contains_key(name)
    }

    /// Reads `text` as the function whose header in the module is `original`.
    pub(super) fn parse_replacement(&self, original: Header<'s>, text: &'s str) -> Parse<'s, Body<'s>> {
        let (rest, mut header) = self.parse_header(text)?;
        (header.attributes, header.prototype.tail) = (original.attributes, original.prototype.tail);
        self.parse_body(header, rest)
    }

    /// The name and text of `@name`, and of each function and variable that it refers to, directly or not. Functions
    /// that are only declared are left out.
    pub fn definitions_used_by(&self, name: &'s str) -> Vec<(&'s str, &'s str)> {
        let mut found = Vec::from_iter(self.definition(name));
        let (mut seen, mut next) = (FxHashSet::from_iter([name]), 0);
        while let Some(&(_, text)) = found.get(next) {
            found.extend(globals_named_in(text).filter(|&name| seen.insert(name)).filter_map(|it| self.definition(it)));
            next += 1;
        }
        found
    }

    /// The module's text with what `edit` makes of each function's name and definition. With `None` it is left out.
    pub fn with_definitions_edited(&self, mut edit: impl FnMut(&str, &str) -> Option<String>) -> String {
        let (mut text, mut copied) = (String::new(), 0);
        for (name, definition) in self.defined_functions().into_iter().filter_map(|name| self.definition(name)) {
            let start = definition.as_ptr().addr() - self.text.as_ptr().addr();
            // A definition that lacks its closing brace runs on over the next.
            text += &self.text[copied..start.max(copied)];
            text.extend(edit(name, definition));
            copied = copied.max(start + definition.len());
        }
        text + &self.text[copied..]
    }

    /// The name and text of the function or variable `@name`, unless it is only declared.
    pub fn definition(&self, name: &'s str) -> Option<(&'s str, &'s str)> {
        if let Some(text) = self.replaced.get(name) {
            return Some((name, text));
        }
        let text = self.statement(&self.index().globals, name).filter(|text| !text.starts_with("declare"))?;
        let mut rest = next_line(text);
        while text.starts_with("define") && !rest.is_empty() {
            let is_end = rest.trim_start_matches([' ', '\t']).starts_with('}');
            rest = next_line(rest);
            if is_end {
                break;
            }
        }
        Some((name, text[..text.len() - rest.len()].trim_end()))
    }
}
