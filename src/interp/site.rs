//! Locates an instruction, in a way that does not depend on the language of the code.

use std::ptr;
use std::sync::Arc;

use crate::source::{Diagnostic, Kind, Source, Span};

/// The text of one function. Its instructions are identified by numbers, which need not follow program order.
pub(crate) trait Listing: Sync {
    fn name(&self) -> &str;
    fn source(&self) -> &Arc<Source>;
    fn span(&self) -> Span;

    fn span_of(&self, inst: usize) -> Span;
    fn opcode_of(&self, inst: usize) -> &str;
    fn kind_of(&self, inst: usize) -> SiteKind;
    fn text_of(&self, inst: usize) -> String;

    /// A diagnostic that points at the function.
    fn diagnostic(&self, kind: Kind, message: String) -> Diagnostic {
        Diagnostic::new(kind, message).label(self.source(), self.span(), "")
    }
}

/// The distinctions between instructions that matter when their effects are compared or reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SiteKind {
    Call,
    Export { is_position: bool },
    Message,
    Trap,
    Other { has_result: bool },
}

/// One instruction of one function.
#[derive(Clone, Copy)]
pub(crate) struct Site<'m> {
    pub listing: &'m dyn Listing,
    pub index: usize,
}

impl<'m> Site<'m> {
    pub fn span(self) -> Span {
        self.listing.span_of(self.index)
    }

    pub fn line(self) -> usize {
        self.listing.source().line_and_column(self.span()).0
    }

    pub fn opcode(self) -> &'m str {
        self.listing.opcode_of(self.index)
    }

    pub fn kind(self) -> SiteKind {
        self.listing.kind_of(self.index)
    }

    pub fn text(self) -> String {
        self.listing.text_of(self.index)
    }

    pub fn is_in(self, listing: &dyn Listing) -> bool {
        ptr::addr_eq(self.listing, listing)
    }

    pub fn is_export(self) -> bool {
        matches!(self.kind(), SiteKind::Export { .. })
    }

    /// Whether it is an export or a message. These change no register and no memory, so a run needs no salt to continue
    /// past one.
    pub fn only_sends(self) -> bool {
        matches!(self.kind(), SiteKind::Export { .. } | SiteKind::Message)
    }

    pub fn diagnostic(self, kind: Kind, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(kind, message).label(self.listing.source(), self.span(), "")
    }
}

impl PartialEq for Site<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && self.is_in(other.listing)
    }
}
