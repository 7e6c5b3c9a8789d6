//! A function while it is being parsed: its names, and the errors so far.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, IdSet, IdVec, VReg, VRegData, VRegName};
use crate::source::token::{SyntaxError, failure, register_name, unknown};
use crate::source::{Diagnostic, Source, Span};
use crate::target::{RegClass, class};

/// Errors after this many in one function usually follow from the earlier ones.
const MAX_ERRORS: usize = 20;

const EXCERPT_HELP: &str = "if this is an excerpt, `llc -stop-before=PASS FILE.ll -o -` prints the whole function";

pub(super) type Fallible<'s, T> = Result<T, nom::Err<SyntaxError<'s>>>;

pub(super) struct Scope<'s> {
    pub source: &'s Arc<Source>,
    pub func: Function,
    pub errors: Vec<Diagnostic>,
    /// Only tests turn this off, to compare the fast path with the grammar.
    pub uses_fast_path: bool,
    /// Indexed by register number. Numbers from `dense_limit` up go in `sparse_vregs`, so that `%4000000000` does not
    /// allocate a huge table.
    dense_vregs: Vec<Option<VReg>>,
    dense_limit: usize,
    sparse_vregs: FxHashMap<u32, VReg>,
    named_vregs: FxHashMap<&'s str, VReg>,
    /// Where each register is first mentioned, until it is given a class.
    classless: IdVec<VReg, Option<Span>>,
    blocks: FxHashMap<u32, Block>,
    block_mentions: IdVec<Block, Span>,
    defined_blocks: IdSet<Block>,
}

impl<'s> Scope<'s> {
    pub fn new(source: &'s Arc<Source>, func: Function, text_len: usize) -> Self {
        Self {
            source,
            func,
            errors: Vec::new(),
            uses_fast_path: true,
            dense_vregs: Vec::new(),
            dense_limit: text_len / 4,
            sparse_vregs: FxHashMap::default(),
            named_vregs: FxHashMap::default(),
            classless: IdVec::default(),
            blocks: FxHashMap::default(),
            block_mentions: IdVec::default(),
            defined_blocks: IdSet::default(),
        }
    }

    pub fn span(&self, text: &str) -> Span {
        self.source.span_of(text)
    }

    /// Makes room for the registers of the text, before any is mentioned.
    pub fn reserve_vregs(&mut self, more: usize) {
        self.dense_vregs.resize(more, None);
        self.classless.reserve(more);
        self.func.vregs.reserve(more);
    }

    #[inline]
    pub fn numbered_vreg(&mut self, number: u32, mention: Span) -> VReg {
        match self.dense_vregs.get(number as usize) {
            Some(&Some(vreg)) => vreg,
            _ => self.sparse_or_new_vreg(number, mention),
        }
    }

    #[inline]
    fn sparse_or_new_vreg(&mut self, number: u32, mention: Span) -> VReg {
        let index = number as usize;
        if index >= self.dense_limit {
            return self.sparse_vreg(number, mention);
        }
        let vreg = self.add_vreg(VRegName::Number(number.into()), mention);
        if index >= self.dense_vregs.len() {
            self.dense_vregs.resize((index + 1).next_power_of_two(), None);
        }
        self.dense_vregs[index] = Some(vreg);
        vreg
    }

    #[cold]
    fn sparse_vreg(&mut self, number: u32, mention: Span) -> VReg {
        if let Some(&vreg) = self.sparse_vregs.get(&number) {
            return vreg;
        }
        let vreg = self.add_vreg(VRegName::Number(number.into()), mention);
        self.sparse_vregs.insert(number, vreg);
        vreg
    }

    pub fn named_vreg(&mut self, name: &'s str) -> VReg {
        if let Some(&vreg) = self.named_vregs.get(name) {
            return vreg;
        }
        let vreg = self.add_vreg(VRegName::Named(self.span(name)), self.span(name));
        self.named_vregs.insert(name, vreg);
        vreg
    }

    fn add_vreg(&mut self, name: VRegName, mention: Span) -> VReg {
        self.classless.push(Some(mention));
        self.func.add_vreg(VRegData { name, class: class::VGPR_32, ty: None })
    }

    /// Gives the register the class `name`, unless there is no such class or it has another.
    #[inline(always)]
    pub fn accepts_class(&mut self, vreg: VReg, name: &[u8]) -> bool {
        let known = &mut self.func.vregs[vreg].class;
        if self.classless[vreg].is_none() {
            return known.is_named(name);
        }
        let Some(class) = RegClass::named(name) else { return false };
        (*known, self.classless[vreg]) = (class, None);
        true
    }

    pub fn set_class(&mut self, vreg: VReg, name: &'s str) -> Fallible<'s, ()> {
        if self.accepts_class(vreg, name.as_bytes()) {
            return Ok(());
        }
        RegClass::named(name).ok_or_else(|| unknown("register class", name, RegClass::suggest(name)))?;
        Err(failure(name, format!("{} already has the class `{}`", self.func.show(vreg), self.func.class(vreg))))
    }

    pub fn block(&mut self, number: u32, mention: Span) -> Block {
        *self.blocks.entry(number).or_insert_with(|| {
            self.block_mentions.push(mention);
            self.func.add_block(number.into())
        })
    }

    pub fn define_block(&mut self, number: u32, label: &'s str) -> Fallible<'s, Block> {
        let block = self.block(number, self.span(label));
        if !self.defined_blocks.insert(block) {
            return Err(failure(label, format!("bb.{number} is defined twice")));
        }
        self.func.layout.push(block);
        Ok(block)
    }

    pub fn has_too_many_errors(&self) -> bool {
        self.errors.len() >= MAX_ERRORS
    }

    pub fn report(&mut self, error: nom::Err<SyntaxError<'s>>) {
        let (nom::Err::Error(error) | nom::Err::Failure(error)) = error else { return };
        let first_len = error.at.chars().next().filter(|&first| first != '\n').map_or(0, char::len_utf8);
        let token = &error.at[..first_len + register_name(&error.at[first_len..]).1.len() * first_len.min(1)];
        let diagnostic = match error.problem {
            Some(problem) => Diagnostic::bad_input(problem.message).suggesting(problem.suggestion),
            None => Diagnostic::bad_input("this is not valid MIR"),
        };
        self.error(diagnostic, self.span(token));
    }

    fn error(&mut self, diagnostic: Diagnostic, span: Span) {
        if !self.has_too_many_errors() {
            self.errors.push(diagnostic.label(self.source, span, ""));
        }
    }

    /// Checks that each block was defined and each register has a class. It skips that after other errors, which
    /// would only cause more.
    pub fn finish(mut self) -> Result<Function, Vec<Diagnostic>> {
        if !self.errors.is_empty() {
            return Err(self.errors);
        }
        for block in self.func.blocks.ids() {
            if !self.defined_blocks.contains(block) {
                let message = format!("there is no bb.{}", self.func.blocks[block].number);
                self.error(Diagnostic::bad_input(message).with_help(EXCERPT_HELP), self.block_mentions[block]);
            }
        }
        for vreg in self.func.vregs.ids() {
            if let Some(mention) = self.classless[vreg] {
                let name = self.func.show(vreg).to_string();
                let help = format!("give it one where it is defined, as in `{name}:vgpr_32`; {EXCERPT_HELP}");
                self.error(Diagnostic::bad_input(format!("{name} has no register class")).with_help(help), mention);
            }
        }
        if self.errors.is_empty() { Ok(self.func) } else { Err(self.errors) }
    }
}
