//! A MIR file.

use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::Function;
use crate::source::{Source, Span};

/// The functions of one MIR file, with the IR module that it embeds.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) source: Arc<Source>,
    /// The lines of the `--- |` document, if the file has one.
    pub(crate) embedded_ir: Option<Span>,
    pub(crate) functions: Vec<Function>,
}

impl Module {
    pub(crate) fn empty(source: Arc<Source>) -> Self {
        Self { source, embedded_ir: None, functions: Vec::new() }
    }
}

/// Where the top-level statements of an IR module start in its text, by their names without sigil or quotes.
#[derive(Debug, Default)]
pub(crate) struct IrIndex {
    pub types: FxHashMap<CompactString, usize>,
    pub globals: FxHashMap<CompactString, usize>,
    pub metadata: FxHashMap<CompactString, usize>,
    pub triple: Option<usize>,
}
