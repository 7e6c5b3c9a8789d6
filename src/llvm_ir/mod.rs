//! A module of LLVM IR, in a file of its own or embedded in MIR, read on demand.
//!
//! Machine code needs only prototypes, global variables and some metadata, so the body of a function is read only when
//! [`IrModule::function`] asks for it. Making an [`IrModule`] costs nothing. The first question that needs a name
//! indexes the module's lines, for all the file's functions. One `IrModule` parses each type and global only once.
//!
//! Memory stays proportional to the text: `[4000000000 x i8] zeroinitializer` is a size and no bytes.

mod alias;
mod atomic;
mod attributes;
mod body;
mod constant;
mod debug_info;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod global;
mod header;
mod instruction;
mod lexical;
mod metadata;
mod prototype;
mod reader;
mod replaced;
mod statements;
mod tbaa;
#[cfg(test)]
mod tests;
mod text;
mod types;
mod used;

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use elsa::sync::FrozenMap;
use rustc_hash::FxHashMap;

pub(crate) use alias::Provenance;
pub(crate) use atomic::{Atomic, AtomicOrdering, IrFence, SyncScope};
pub(crate) use attributes::Attributes;
pub(crate) use body::{Body, Constant, Definition, Header, IrBlock, Value};
pub(crate) use constant::{Chunk, Content, literal};
pub(crate) use debug_info::SourceLine;
pub(crate) use global::{Global, Linkage, Variable, Visibility};
pub(crate) use instruction::{
    Access, Argument, BinaryOp, BlockId, Bundle, Call, Callee, CastOp, FloatPredicate, InstFlags, InstId, InstMetadata,
    Instruction, IntPredicate, Operation, RmwOp, ValueId,
};
pub(crate) use lexical::{globals_named_in, unescape};
pub(crate) use metadata::Metadata;
pub(crate) use prototype::{KernelArgument, Parameter, Prototype};
pub(crate) use text::EmbeddedIr;
pub(crate) use types::{Scalar, Type, TypeKind, address_space};

use crate::source::token::{Parse, Problem, SyntaxError};
use crate::source::{Diagnostic, Source, Span};
use text::IrIndex;

pub(crate) struct IrModule<'s> {
    ir: &'s EmbeddedIr,
    text: &'s str,
    /// Later versions of some functions. See [`IrModule::with_functions`].
    replaced: FxHashMap<&'s str, &'s str>,
    has_lds_variables: OnceLock<bool>,
    named_types: FrozenMap<CompactString, Box<Type>>,
    globals: FrozenMap<CompactString, Box<Result<Global<'s>, Diagnostic>>>,
}

impl<'s> IrModule<'s> {
    pub fn new(ir: &'s EmbeddedIr) -> Self {
        Self {
            ir,
            text: ir.text(),
            replaced: FxHashMap::default(),
            has_lds_variables: OnceLock::new(),
            named_types: FrozenMap::new(),
            globals: FrozenMap::new(),
        }
    }

    /// The triple that the module is compiled for, which its text need not state.
    pub fn triple(&self) -> Option<&'s str> {
        self.ir.triple.as_deref().or_else(|| self.stated_triple())
    }

    pub fn stated_triple(&self) -> Option<&'s str> {
        self.text[self.index().triple?..].lines().next()?.split('"').nth(1)
    }

    /// Reads the header of a `define` or `declare`.
    pub fn prototype_at(&self, header: Span) -> Result<Prototype<'s>, Diagnostic> {
        self.or_unsupported(self.parse_prototype(self.ir.part(header)))
    }

    /// Reads the function whose `define` starts at `header`.
    pub fn function_at(&self, header: Span) -> Result<Body<'s>, Diagnostic> {
        let text = self.ir.part(Span { start: header.start, ..self.ir.span.unwrap_or(header) });
        self.or_diagnostic(self.parse_header(text).and_then(|(rest, header)| self.parse_body(header, rest)))
    }

    /// The lines after `header` up to the closing brace, without their indentation.
    pub fn lines_after(&self, header: Span) -> impl Iterator<Item = &'s str> + use<'s> {
        let body = self.ir.span.map(|all| self.ir.part(Span { start: header.end, ..all }));
        body.unwrap_or_default().lines().map(str::trim_start).take_while(|line| !line.starts_with('}'))
    }

    /// The variable or function `@name`, if the module has one.
    pub fn global(&self, name: &str) -> Result<Option<&Global<'s>>, Diagnostic> {
        let Some(text) = self.statement(&self.index().globals, name) else { return Ok(None) };
        let parse = || self.globals.insert(name.into(), self.or_unsupported(self.parse_global(text)).into());
        let parsed = self.globals.get(name).unwrap_or_else(parse);
        parsed.as_ref().map(Some).map_err(Diagnostic::clone)
    }

    /// Whether some variable may be in LDS. This is much cheaper than reading them all.
    pub fn has_lds_variables(&self) -> bool {
        *self.has_lds_variables.get_or_init(|| {
            let lines = self.index().globals.values().filter_map(|&start| self.text[start..].lines().next());
            lines
                .filter(|line| !line.starts_with("define") && !line.starts_with("declare"))
                .any(|line| line.contains("addrspace(3)"))
        })
    }

    /// The names of the functions that the module defines, in its order, with their escapes.
    pub fn defined_functions(&self) -> Vec<&'s str> {
        let functions = self.ir.index().globals.iter().filter(|&(_, &start)| self.text[start..].starts_with("define"));
        let mut functions = Vec::from_iter(functions.map(|(name, &start)| (start, name.as_str())));
        functions.sort_unstable();
        functions.into_iter().map(|(_, name)| name).collect()
    }

    /// The header of the function `@name`, if the module defines or declares it.
    pub fn header(&self, name: &str) -> Result<Option<Header<'s>>, Diagnostic> {
        let is_function = |text: &&str| text.starts_with("define") || text.starts_with("declare");
        let text = self.statement(&self.index().globals, name).filter(is_function);
        text.map(|text| self.or_diagnostic(self.parse_header(text))).transpose()
    }

    /// Reads and checks the function `@name`. `None` if the module only declares it, or lacks it.
    pub fn function(&self, name: &str) -> Result<Option<Body<'s>>, Diagnostic> {
        let body = self.function_alone(name)?;
        self.check_top_level().map(|()| body)
    }

    /// Like [`Self::function`], but it does not check the rest of the module.
    pub fn function_alone(&self, name: &str) -> Result<Option<Body<'s>>, Diagnostic> {
        let text = self.statement(&self.index().globals, name).filter(|text| text.starts_with("define"));
        let parse = |text| {
            let (rest, header) = self.parse_header(text)?;
            let Some(later) = self.replaced.get(name) else { return self.parse_body(header, rest) };
            self.parse_replacement(header, later)
        };
        text.map(|text| self.or_diagnostic(parse(text))).transpose()
    }

    /// Reads every function, and returns what is wrong or not supported.
    pub fn errors(&self) -> Vec<Diagnostic> {
        let mut errors = Vec::from_iter(self.defined_functions().into_iter().filter_map(|it| self.function(it).err()));
        errors.extend(self.check_top_level().err());
        errors.sort_by_key(|error| error.labels().first().map(|label| label.0));
        errors.dedup_by_key(|error| error.labels().first().map(|label| label.0));
        errors
    }

    fn check_top_level(&self) -> Result<(), Diagnostic> {
        let Some(checked) = &self.ir.top_level else { return Ok(()) };
        checked.get_or_init(|| self.or_diagnostic(statements::check(self.text))).clone()
    }

    /// The file that the spans of a [`Body`] lie in.
    pub fn source(&self) -> &'s Arc<Source> {
        &self.ir.source
    }

    fn index(&self) -> &IrIndex {
        self.ir.index()
    }

    /// The text from the statement for `name` onwards.
    fn statement(&self, starts: &FxHashMap<CompactString, usize>, name: &str) -> Option<&'s str> {
        Some(&self.text[*starts.get(name)?..])
    }

    /// We read only part of the language of globals, so what we cannot read may well be valid.
    fn or_unsupported<T>(&self, parsed: Parse<'s, T>) -> Result<T, Diagnostic> {
        parsed.map(|(_, value)| value).map_err(|error| {
            let (span, problem) = self.locate(error);
            let reason = problem.map_or("unexpected text".into(), |problem| problem.message);
            Diagnostic::unsupported("cannot read this IR").label(self.source(), span, reason)
        })
    }

    /// The grammar of functions is whole, so it can tell what is malformed from what is not supported.
    fn or_diagnostic<T>(&self, parsed: Parse<'s, T>) -> Result<T, Diagnostic> {
        parsed.map(|(_, value)| value).map_err(|error| {
            let (span, problem) = self.locate(error);
            let diagnostic = match problem {
                Some(problem) if problem.is_unsupported => Diagnostic::unsupported(problem.message),
                Some(problem) => Diagnostic::bad_input(problem.message),
                None => Diagnostic::bad_input("unexpected text"),
            };
            diagnostic.label(self.source(), span, "")
        })
    }

    /// The word at which `error` lies.
    fn locate(&self, error: nom::Err<SyntaxError<'s>>) -> (Span, Option<Box<Problem>>) {
        let (at, problem) = match error {
            nom::Err::Error(error) | nom::Err::Failure(error) => (lexical::skip_whitespace(error.at), error.problem),
            nom::Err::Incomplete(_) => (self.text, None),
        };
        (self.source().span_of(at.split([' ', '\n', ',']).next().unwrap_or(at)), problem)
    }
}
