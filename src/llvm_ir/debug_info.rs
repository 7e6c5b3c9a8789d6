//! The little of the debug metadata that a line table needs.

use super::IrModule;
use super::lexical::name;

/// A place in the program's source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SourceLine<'s> {
    /// The directory and the name of the file, with their escapes.
    pub file: [&'s str; 2],
    pub line: u32,
    pub column: u32,
}

impl<'s> IrModule<'s> {
    /// The place that a location or a subprogram names. `text` starts with a reference such as `!7`, or with the node
    /// itself, such as `!DILocation(line: 3, scope: !5)`.
    pub fn source_line(&self, text: &str) -> Option<SourceLine<'s>> {
        let node = if text.starts_with("!DI") { text } else { self.debug_node(text)? };
        let number = |key| field(node, key).and_then(|rest| rest.split([',', ')']).next()?.parse().ok());
        let file = field(node, "file").or_else(|| field(self.debug_node(field(node, "scope")?)?, "file"));
        let file = self.debug_node(file?)?;
        let string = |key| field(file, key)?.split('"').nth(1);
        let file = [string("directory")?, string("filename")?];
        Some(SourceLine { file, line: number("line").unwrap_or(0), column: number("column").unwrap_or(0) })
    }

    /// The line that defines the node which `reference` starts with.
    fn debug_node(&self, reference: &str) -> Option<&'s str> {
        self.statement(&self.index().metadata, name('!', reference).ok()?.1)?.lines().next()
    }
}

/// The text from the value of the field `key` onwards.
fn field<'t>(node: &'t str, key: &str) -> Option<&'t str> {
    let is_outside_strings = |at: usize| node[..at].matches('"').count().is_multiple_of(2);
    node.match_indices(key).find_map(|(at, _)| {
        let value = node[at + key.len()..].strip_prefix(": ")?;
        (node[..at].ends_with(['(', ' ']) && is_outside_strings(at)).then_some(value)
    })
}
