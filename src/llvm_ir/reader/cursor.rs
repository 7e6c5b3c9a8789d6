//! The reader's state, and the steps by which it runs nom's parsers on the text.

use nom::Parser;
use nom::combinator::opt;

use super::scope::Scope;
use crate::llvm_ir::lexical::{punctuation, skip_whitespace};
use crate::llvm_ir::{InstFlags, IrModule, Operation, Type};
use crate::source::token::{SyntaxError, expect};

pub(super) type Read<'s, T> = Result<T, nom::Err<SyntaxError<'s>>>;

pub(super) struct Reader<'m, 's> {
    pub module: &'m IrModule<'s>,
    /// What the function returns.
    pub result: Type,
    pub rest: &'s str,
    pub scope: Scope<'s>,
    /// How many constants enclose the text at `rest`.
    pub depth: u32,
    /// The elements of the constants so far.
    pub elements: u64,
    /// The numbers of metadata nodes and of attribute groups are not those of the module.
    pub drops_references: bool,
}

/// An operation with the type of its result.
pub(super) struct Typed<'s> {
    pub operation: Operation<'s>,
    pub flags: InstFlags,
    pub ty: Type,
}

impl<'m, 's> Reader<'m, 's> {
    pub fn new(module: &'m IrModule<'s>, result: Type, rest: &'s str) -> Self {
        Self { module, result, rest, scope: Scope::default(), depth: 0, elements: 0, drops_references: false }
    }

    /// The text from the next token on.
    pub fn here(&self) -> &'s str {
        skip_whitespace(self.rest)
    }

    pub fn take<T>(&mut self, mut parser: impl Parser<&'s str, Output = T, Error = SyntaxError<'s>>) -> Read<'s, T> {
        let (rest, value) = parser.parse(self.rest)?;
        self.rest = rest;
        Ok(value)
    }

    /// Returns whether `parser` matched.
    pub fn eat(&mut self, parser: impl Parser<&'s str, Error = SyntaxError<'s>>) -> Read<'s, bool> {
        Ok(self.take(opt(parser))?.is_some())
    }

    pub fn expect<T>(
        &mut self,
        what: &'static str,
        parser: impl Parser<&'s str, Output = T, Error = SyntaxError<'s>>,
    ) -> Read<'s, T> {
        self.rest = self.here();
        self.take(expect(what, parser))
    }

    pub fn comma(&mut self) -> Read<'s, ()> {
        self.expect("`,`", punctuation(',')).map(drop)
    }

    /// Takes a comma, unless it leads to the instruction's metadata.
    pub fn more_operands(&mut self) -> bool {
        let next = self.here().strip_prefix(',').filter(|next| !skip_whitespace(next).starts_with('!'));
        next.map(|next| self.rest = next).is_some()
    }

    /// Items with commas between them, up to and including the bracket `close`.
    pub fn list<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Read<'s, T>) -> Read<'s, Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(punctuation(close))? {
            if !items.is_empty() {
                self.expect("`,` or the end of the list", punctuation(','))?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn ty(&mut self) -> Read<'s, Type> {
        let module = self.module;
        self.expect("a type", |input| module.parse_type(input))
    }
}
