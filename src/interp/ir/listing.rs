//! A function of LLVM IR as a [`Listing`].

use std::sync::Arc;

use compact_str::CompactString;

use crate::interp::{Listing, Site, SiteKind};
use crate::llvm_ir::{Body, Callee, Instruction, Operation, unescape};
use crate::source::{Source, Span};

/// The number of an instruction is its `InstId`. After those comes the function's header, which stands for the passing
/// of arguments and results, and then one for each case of a `switch`.
pub(super) struct IrListing {
    name: String,
    source: Arc<Source>,
    entries: Vec<Entry>,
    pub header: usize,
}

#[derive(Clone)]
struct Entry {
    span: Span,
    /// For a call, the name of the callee.
    opcode: CompactString,
    kind: SiteKind,
}

impl IrListing {
    pub fn new(body: &Body, source: &Arc<Source>) -> Self {
        let mut entries = Vec::from_iter(body.insts.iter().map(|(_, inst)| entry(inst, source)));
        let header = entries.len();
        let kind = SiteKind::Other { has_result: false };
        entries.push(Entry { span: body.header.span, opcode: "define".into(), kind });
        let name = String::from_utf8_lossy(&unescape(body.header.name)).into_owned();
        Self { name, source: Arc::clone(source), entries, header }
    }

    /// Gives instruction `index` a further number, so that each comparison within it has its own.
    pub fn renumber(&mut self, index: usize) -> usize {
        self.entries.push(self.entries[index].clone());
        self.entries.len() - 1
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn site(&self, index: usize) -> Site<'_> {
        Site { listing: self, index }
    }
}

fn entry(inst: &Instruction, source: &Source) -> Entry {
    let text = &source.text()[inst.span.range()];
    let other = SiteKind::Other { has_result: inst.result.is_some() };
    let (opcode, kind) = match &inst.operation {
        Operation::Call(call) => match call.callee {
            Callee::Direct(name @ ("llvm.trap" | "llvm.debugtrap" | "llvm.ubsantrap")) => (name, SiteKind::Trap),
            Callee::Direct(name) if name.starts_with("llvm.") => (name, other),
            Callee::InlineAsm { .. } => ("asm", other),
            Callee::Direct(_) | Callee::Indirect(_) => ("call", SiteKind::Call),
        },
        _ => {
            let operation = text.split_once('=').filter(|_| text.starts_with('%')).map_or(text, |(_, rest)| rest);
            (operation.split_whitespace().next().unwrap_or_default(), other)
        }
    };
    Entry { span: inst.span, opcode: opcode.into(), kind }
}

impl Listing for IrListing {
    fn name(&self) -> &str {
        &self.name
    }

    fn source(&self) -> &Arc<Source> {
        &self.source
    }

    fn span(&self) -> Span {
        self.entries[self.header].span
    }

    fn span_of(&self, inst: usize) -> Span {
        self.entries[inst].span
    }

    fn opcode_of(&self, inst: usize) -> &str {
        &self.entries[inst].opcode
    }

    fn kind_of(&self, inst: usize) -> SiteKind {
        self.entries[inst].kind
    }

    fn text_of(&self, inst: usize) -> String {
        Vec::from_iter(self.source.text()[self.entries[inst].span.range()].lines().map(str::trim)).join(" ")
    }
}
