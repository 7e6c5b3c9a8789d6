//! The IR module that a MIR file embeds, read on demand.
//!
//! Machine code needs little of it: prototypes, global variables and some metadata. Making an
//! [`IrModule`] costs nothing. The first question that needs a name indexes the module's lines, and
//! each type and global is parsed once, so share one `IrModule` among a file's functions.
//!
//! Memory stays proportional to the text: `[4000000000 x i8] zeroinitializer` is a size and no bytes.

mod constant;
mod global;
mod lexical;
mod metadata;
mod prototype;
#[cfg(test)]
mod tests;
mod types;

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

pub(crate) use constant::{Chunk, Content};
pub(crate) use global::{Global, Linkage, Variable, Visibility};
pub(crate) use lexical::unescape;
pub(crate) use metadata::Metadata;
pub(crate) use prototype::{KernelArgument, Parameter, Prototype};
pub(crate) use types::{Type, TypeKind, address_space};

use super::token::Parse;
use crate::ir::Function;
use crate::source::{Diagnostic, Source};
use lexical::name;

pub(crate) struct IrModule<'s> {
    source: &'s Arc<Source>,
    text: &'s str,
    index: OnceLock<Index<'s>>,
    named_types: Mutex<FxHashMap<&'s str, Type>>,
}

/// Where each top-level statement starts. Names are as the text spells them, without sigil or quotes.
#[derive(Default)]
struct Index<'s> {
    types: FxHashMap<&'s str, &'s str>,
    globals: FxHashMap<&'s str, GlobalEntry<'s>>,
    metadata: FxHashMap<&'s str, &'s str>,
    triple: Option<&'s str>,
}

struct GlobalEntry<'s> {
    text: &'s str,
    parsed: OnceLock<Result<Global<'s>, Diagnostic>>,
}

impl<'s> IrModule<'s> {
    /// The module that `func` and the other functions of its file belong to. It may be empty.
    pub fn of(func: &'s Function) -> Self {
        let (source, text) = (func.source(), func.text(func.embedded_ir));
        Self { source, text, index: OnceLock::new(), named_types: Mutex::default() }
    }

    /// The module at `span`, which leaves the functions of the file free to change.
    pub fn within(source: &'s Arc<Source>, span: Option<crate::source::Span>) -> Self {
        let text = &source.text()[span.unwrap_or_default().range()];
        Self { source, text, index: OnceLock::new(), named_types: Mutex::default() }
    }

    pub fn triple(&self) -> Option<&'s str> {
        self.index().triple
    }

    /// The parameters of `func`, if the module defines it.
    pub fn prototype(&self, func: &Function) -> Result<Option<Prototype<'s>>, Diagnostic> {
        let header = func.signature.map(|signature| &self.source.text()[signature.header.range()]);
        header.map(|header| self.finish(self.parse_prototype(header))).transpose()
    }

    /// The variable or function `@name`, if the module has one.
    pub fn global(&self, name: &str) -> Result<Option<&Global<'s>>, Diagnostic> {
        let Some(entry) = self.index().globals.get(name) else { return Ok(None) };
        let parsed = entry.parsed.get_or_init(|| self.finish(self.parse_global(entry.text)));
        parsed.as_ref().map(Some).map_err(Diagnostic::clone)
    }

    /// The words after `fence` of each fence in `func`, such as `syncscope("agent") release`.
    pub fn fences(&self, func: &Function) -> impl Iterator<Item = &'s str> + use<'s> {
        let body = func.signature.map(|it| &self.source.text()[it.header.end as usize..func.embedded_ir.end as usize]);
        let lines = body.unwrap_or_default().lines().map(str::trim_start).take_while(|line| !line.starts_with('}'));
        lines.filter_map(|line| line.strip_prefix("fence "))
    }

    fn index(&self) -> &Index<'s> {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            let line_starts = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|end| end + 1);
            for start in std::iter::once(0).chain(line_starts) {
                index.add(self.text[start..].trim_start_matches([' ', '\t']));
            }
            index
        })
    }

    /// We read only part of the language, so what we cannot read may well be valid.
    fn finish<T>(&self, parsed: Parse<'s, T>) -> Result<T, Diagnostic> {
        parsed.map(|(_, value)| value).map_err(|error| {
            let (at, problem) = match error {
                nom::Err::Error(error) | nom::Err::Failure(error) => (error.at, error.problem),
                nom::Err::Incomplete(_) => (self.text, None),
            };
            let word = at.split([' ', '\n', ',']).next().unwrap_or(at);
            let reason = problem.map_or("unexpected text".into(), |problem| problem.message);
            Diagnostic::unsupported("cannot read this IR").label(self.source, self.source.span_of(word), reason)
        })
    }
}

impl<'s> Index<'s> {
    /// Notes the statement that `text` starts with, if it is a top-level one.
    fn add(&mut self, text: &'s str) {
        let assignment = |sigil| {
            let (rest, name) = name(sigil, text).ok()?;
            Some((name, rest.trim_start_matches(' ').strip_prefix('=')?.trim_start_matches(' ')))
        };
        let line = || text.lines().next().unwrap_or(text);
        let entry = |text| GlobalEntry { text, parsed: OnceLock::new() };
        match text.as_bytes().first() {
            Some(b'%') => {
                self.types.extend(assignment('%').and_then(|(name, rest)| Some((name, rest.strip_prefix("type ")?))));
            }
            Some(b'@') => self.globals.extend(assignment('@').map(|(name, rest)| (name, entry(rest)))),
            Some(b'!') => self.metadata.extend(assignment('!')),
            _ if text.starts_with("define ") || text.starts_with("declare ") => {
                let named = line().find('@').and_then(|at| name('@', &text[at..]).ok());
                self.globals.extend(named.map(|(_, name)| (name, entry(text))));
            }
            _ if text.starts_with("target triple") => self.triple = line().split('"').nth(1),
            _ => {}
        }
    }
}
