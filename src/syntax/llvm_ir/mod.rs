//! The IR module that a MIR file embeds, read on demand.
//!
//! Machine code needs little of it: prototypes, global variables and some metadata. Making an
//! [`IrModule`] costs nothing. The first question that needs a name indexes the module's lines, for
//! all the file's functions. One `IrModule` parses each type and global only once.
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
mod used;

use compact_str::CompactString;
use elsa::sync::FrozenMap;
use rustc_hash::FxHashMap;

pub(crate) use constant::{Chunk, Content};
pub(crate) use global::{Global, Linkage, Variable, Visibility};
pub(crate) use lexical::unescape;
pub(crate) use metadata::Metadata;
pub(crate) use prototype::{KernelArgument, Parameter, Prototype};
pub(crate) use types::{Scalar, Type, TypeKind, address_space};
pub(crate) use used::globals_named_in;

use super::token::Parse;
use crate::ir::{EmbeddedIr, Function, IrIndex};
use crate::source::{Diagnostic, Span};
use lexical::name;

pub(crate) struct IrModule<'s> {
    ir: &'s EmbeddedIr,
    text: &'s str,
    named_types: FrozenMap<CompactString, Box<Type>>,
    globals: FrozenMap<CompactString, Box<Result<Global<'s>, Diagnostic>>>,
}

impl<'s> IrModule<'s> {
    /// The module that `func` and the other functions of its file belong to. It may be empty.
    pub fn of(func: &'s Function) -> Self {
        Self::new(&func.ir)
    }

    pub fn new(ir: &'s EmbeddedIr) -> Self {
        Self { ir, text: ir.text(), named_types: FrozenMap::new(), globals: FrozenMap::new() }
    }

    pub fn triple(&self) -> Option<&'s str> {
        self.text[self.index().triple?..].lines().next()?.split('"').nth(1)
    }

    /// The parameters of `func`, if the module defines it.
    pub fn prototype(&self, func: &Function) -> Result<Option<Prototype<'s>>, Diagnostic> {
        let header = func.signature.map(|signature| self.ir.part(signature.header));
        header.map(|header| self.finish(self.parse_prototype(header))).transpose()
    }

    /// The variable or function `@name`, if the module has one.
    pub fn global(&self, name: &str) -> Result<Option<&Global<'s>>, Diagnostic> {
        let Some(text) = self.statement(&self.index().globals, name) else { return Ok(None) };
        let parse = || self.globals.insert(name.into(), self.finish(self.parse_global(text)).into());
        let parsed = self.globals.get(name).unwrap_or_else(parse);
        parsed.as_ref().map(Some).map_err(Diagnostic::clone)
    }

    /// The words after `fence` of each fence in `func`, such as `syncscope("agent") release`.
    pub fn fences(&self, func: &Function) -> impl Iterator<Item = &'s str> + use<'s> {
        self.body(func).filter_map(|line| line.strip_prefix("fence "))
    }

    /// The lines of `func` after its header, without their indentation.
    pub fn body(&self, func: &Function) -> impl Iterator<Item = &'s str> + use<'s> {
        let body = func.signature.zip(self.ir.span).map(|(it, all)| self.ir.part(Span { start: it.header.end, ..all }));
        body.unwrap_or_default().lines().map(str::trim_start).take_while(|line| !line.starts_with('}'))
    }

    fn index(&self) -> &IrIndex {
        self.ir.index.get_or_init(|| index(self.text))
    }

    /// The text from the statement for `name` onwards.
    fn statement(&self, starts: &FxHashMap<CompactString, usize>, name: &str) -> Option<&'s str> {
        Some(&self.text[*starts.get(name)?..])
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
            let source = &self.ir.source;
            Diagnostic::unsupported("cannot read this IR").label(source, source.span_of(word), reason)
        })
    }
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
        let assignment = |sigil| {
            let (rest, name) = name(sigil, text).ok()?;
            Some((name, rest.trim_start_matches(' ').strip_prefix('=')?.trim_start_matches(' ')))
        };
        match text.as_bytes().first() {
            // Most such lines are instructions.
            Some(b'%') if says_type.find(&module.as_bytes()[line]).is_some() => {
                let definition = assignment('%').and_then(|(name, rest)| Some((name, rest.strip_prefix("type ")?)));
                index.types.extend(definition.map(entry));
            }
            Some(b'@') => index.globals.extend(assignment('@').map(entry)),
            Some(b'!') => index.metadata.extend(assignment('!').map(entry)),
            _ if text.starts_with("define ") || text.starts_with("declare ") => {
                let named = text.lines().next().and_then(|line| name('@', &line[line.find('@')?..]).ok());
                index.globals.extend(named.map(|(_, name)| entry((name, text))));
            }
            _ if text.starts_with("module asm") => _ = index.module_asm.get_or_insert(start_of(text)),
            _ if text.starts_with("target triple") => index.triple = Some(start_of(text)),
            _ => {}
        }
    }
    index
}
