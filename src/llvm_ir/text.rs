//! The text of a module, and where its statements start.

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::lexical::{keyword, name, skip_whitespace};
use crate::source::token::identifier;
use crate::source::{Diagnostic, Source, Span};

/// The IR module, which the functions of a file share.
#[derive(Debug)]
pub(crate) struct EmbeddedIr {
    pub source: Arc<Source>,
    /// The lines of the `--- |` document, if the file has one.
    pub span: Option<Span>,
    /// The triple that the options or a `RUN:` line give. It takes the place of the text's own.
    pub(super) triple: Option<CompactString>,
    /// Made when it is first needed.
    index: OnceLock<IrIndex>,
    /// Whether the top level is well-formed, once that has been checked. Only a file of its own is checked.
    pub(super) top_level: Option<OnceLock<Result<(), Diagnostic>>>,
}

impl EmbeddedIr {
    pub fn new(source: Arc<Source>, span: Option<Span>) -> Self {
        Self { source, span, triple: None, index: OnceLock::new(), top_level: None }
    }

    /// A file that holds nothing but IR, as a `.ll` file does.
    pub fn whole(source: Arc<Source>) -> Self {
        let span = source.span_of(source.text());
        Self { top_level: Some(OnceLock::new()), ..Self::new(source, Some(span)) }
    }

    pub fn with_triple(self, triple: Option<&str>) -> Self {
        Self { triple: triple.map(Into::into), ..self }
    }

    pub(super) fn index(&self) -> &IrIndex {
        self.index.get_or_init(|| index(self.text()))
    }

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
pub(super) struct IrIndex {
    pub types: FxHashMap<CompactString, usize>,
    pub globals: FxHashMap<CompactString, usize>,
    pub metadata: FxHashMap<CompactString, usize>,
    pub attribute_groups: FxHashMap<CompactString, usize>,
    pub triple: Option<usize>,
    /// The first `module asm`.
    pub module_asm: Option<usize>,
}

fn index(module: &str) -> IrIndex {
    let mut index = IrIndex::default();
    let start_of = |rest: &str| module.len() - rest.len();
    let entry = |(name, rest): (&str, &str)| (name.into(), start_of(rest));
    let says_type = memchr::memmem::Finder::new("type");
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', module.as_bytes()).chain([module.len()]) {
        let line = std::mem::replace(&mut start, end + 1)..end;
        let text = module[line.start..].trim_start_matches([' ', '\t']);
        let assignment = |sigil, text| {
            let (rest, name) = name(sigil, text).ok()?;
            Some((name, skip_whitespace(skip_whitespace(rest).strip_prefix('=')?)))
        };
        match text.as_bytes().first() {
            // Most such lines are instructions.
            Some(b'%') if says_type.find(&module.as_bytes()[line]).is_some() => {
                let definition =
                    assignment('%', text).and_then(|(name, rest)| Some((name, keyword("type")(rest).ok()?.0)));
                index.types.extend(definition.map(entry));
            }
            Some(b'@') => index.globals.extend(assignment('@', text).map(entry)),
            Some(b'!') => index.metadata.extend(assignment('!', text).map(entry)),
            Some(b'd') if matches!(identifier(text), (rest, "define" | "declare") if !rest.starts_with(':')) => {
                // A header may run over a few lines before it comes to the name.
                let mut lines = text.lines().take(4).map(|line| line.split(';').next().unwrap_or(line));
                let named = lines.find_map(|line| name('@', &line[line.find('@')?..]).ok());
                index.globals.extend(named.map(|(_, name)| entry((name, text))));
            }
            _ if let Some(rest) = text.strip_prefix("attributes") => {
                index.attribute_groups.extend(assignment('#', rest).map(entry));
            }
            _ if text.starts_with("module asm") => _ = index.module_asm.get_or_insert(start_of(text)),
            _ if text.starts_with("target triple") => index.triple = Some(start_of(text)),
            _ => {}
        }
    }
    index
}
