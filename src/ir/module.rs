//! A MIR file.

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::Function;
use crate::source::{Source, Span};

/// The functions of one MIR file, with the IR module that it embeds.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) source: Arc<Source>,
    pub(crate) ir: Arc<EmbeddedIr>,
    pub(crate) functions: Vec<Function>,
}

impl Module {
    /// With the IR at `ir`, if there is any, and no functions yet.
    pub(crate) fn new(source: Arc<Source>, ir: Option<Span>) -> Self {
        let ir = Arc::new(EmbeddedIr { source: Arc::clone(&source), span: ir, index: OnceLock::new() });
        Self { source, ir, functions: Vec::new() }
    }
}

/// The IR module, which the functions of a file share. Their own text may lie in another [`Source`].
#[derive(Debug)]
pub(crate) struct EmbeddedIr {
    pub source: Arc<Source>,
    /// The lines of the `--- |` document, if the file has one.
    pub span: Option<Span>,
    /// Made when it is first needed.
    pub index: OnceLock<IrIndex>,
}

impl EmbeddedIr {
    /// Empty if the file has none.
    pub fn text(&self) -> &str {
        self.part(self.span.unwrap_or_default())
    }

    pub fn part(&self, span: Span) -> &str {
        &self.source.text()[span.range()]
    }
}

/// Where the top-level statements of an IR module start in its text, by their names without sigil or quotes.
#[derive(Debug, Default)]
pub(crate) struct IrIndex {
    pub types: FxHashMap<CompactString, usize>,
    pub globals: FxHashMap<CompactString, usize>,
    pub metadata: FxHashMap<CompactString, usize>,
    pub triple: Option<usize>,
    /// The first `module asm`.
    pub module_asm: Option<usize>,
}
