//! A machine function as a [`Listing`].

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::interp::{Listing, Site, SiteKind};
use crate::ir::{Function, Id, Inst, InstRef};
use crate::source::{Source, Span};
use crate::syntax::print_inst;
use crate::target::{Family, Flags};

/// The export targets that take a vertex's position.
const POSITIONS: RangeInclusive<i64> = 12..=16;

impl Listing for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn source(&self) -> &Arc<Source> {
        Function::source(self)
    }

    fn span(&self) -> Span {
        self.span
    }

    fn span_of(&self, inst: usize) -> Span {
        self.inst(Inst::new(inst)).span()
    }

    fn opcode_of(&self, inst: usize) -> &str {
        self.inst(Inst::new(inst)).opcode_name()
    }

    fn kind_of(&self, inst: usize) -> SiteKind {
        let inst = self.inst(Inst::new(inst));
        match inst.opcode().family() {
            Family::S_SENDMSG => SiteKind::Message,
            Family::S_TRAP => SiteKind::Trap,
            _ if inst.is(Flags::CALL) => SiteKind::Call,
            _ if inst.is(Flags::EXPORT) => {
                let target = inst.operands().first().and_then(|target| target.imm());
                SiteKind::Export { is_position: target.is_some_and(|target| POSITIONS.contains(&target)) }
            }
            _ => SiteKind::Other { has_result: inst.defs().next().is_some() },
        }
    }

    fn text_of(&self, inst: usize) -> String {
        print_inst(self.inst(Inst::new(inst))).trim().to_owned()
    }
}

impl<'m> From<InstRef<'m>> for Site<'m> {
    fn from(inst: InstRef<'m>) -> Self {
        Self { listing: inst.func, index: inst.id.index() }
    }
}
