//! The IR module that a MIR file embeds, read on demand.
//!
//! Machine code needs little of it: prototypes, global variables and some metadata. Making an
//! [`IrModule`] costs nothing. The first question that needs a name indexes the module's lines, for
//! all the file's functions. One `IrModule` parses each type and global only once.
//!
//! Memory stays proportional to the text: `[4000000000 x i8] zeroinitializer` is a size and no bytes.

mod atomic;
mod constant;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod global;
mod lexical;
mod metadata;
mod prototype;
mod tbaa;
#[cfg(test)]
mod tests;
mod text;
mod types;
mod used;

use compact_str::CompactString;
use elsa::sync::FrozenMap;
use rustc_hash::FxHashMap;

pub(crate) use atomic::{Atomic, AtomicOrdering, IrFence, SyncScope};
pub(crate) use constant::{Chunk, Content};
pub(crate) use global::{Global, Linkage, Variable, Visibility};
pub(crate) use lexical::unescape;
pub(crate) use metadata::Metadata;
pub(crate) use prototype::{KernelArgument, Parameter, Prototype};
pub(crate) use text::EmbeddedIr;
pub(crate) use types::{Scalar, Type, TypeKind, address_space};
pub(crate) use used::globals_named_in;

use crate::source::token::Parse;
use crate::source::{Diagnostic, Span};
use text::IrIndex;

pub(crate) struct IrModule<'s> {
    ir: &'s EmbeddedIr,
    text: &'s str,
    named_types: FrozenMap<CompactString, Box<Type>>,
    globals: FrozenMap<CompactString, Box<Result<Global<'s>, Diagnostic>>>,
}

impl<'s> IrModule<'s> {
    pub fn new(ir: &'s EmbeddedIr) -> Self {
        Self { ir, text: ir.text(), named_types: FrozenMap::new(), globals: FrozenMap::new() }
    }

    pub fn triple(&self) -> Option<&'s str> {
        self.text[self.index().triple?..].lines().next()?.split('"').nth(1)
    }

    /// Reads the header of a `define` or `declare`.
    pub fn prototype_at(&self, header: Span) -> Result<Prototype<'s>, Diagnostic> {
        self.finish(self.parse_prototype(self.ir.part(header)))
    }

    /// The lines after `header` up to the closing brace, without their indentation.
    pub fn lines_after(&self, header: Span) -> impl Iterator<Item = &'s str> + use<'s> {
        let body = self.ir.span.map(|all| self.ir.part(Span { start: header.end, ..all }));
        body.unwrap_or_default().lines().map(str::trim_start).take_while(|line| !line.starts_with('}'))
    }

    /// The variable or function `@name`, if the module has one.
    pub fn global(&self, name: &str) -> Result<Option<&Global<'s>>, Diagnostic> {
        let Some(text) = self.statement(&self.index().globals, name) else { return Ok(None) };
        let parse = || self.globals.insert(name.into(), self.finish(self.parse_global(text)).into());
        let parsed = self.globals.get(name).unwrap_or_else(parse);
        parsed.as_ref().map(Some).map_err(Diagnostic::clone)
    }

    fn index(&self) -> &IrIndex {
        self.ir.index()
    }

    /// The text from the statement for `name` onwards.
    fn statement(&self, starts: &FxHashMap<CompactString, usize>, name: &str) -> Option<&'s str> {
        Some(&self.text[*starts.get(name)?..])
    }

    /// Reports a parse error as unsupported input, not as bad input, since we read only part of the language.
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
