//! Atomic orderings and synchronization scopes. LLVM IR and MIR's memory operands spell them alike.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::combinator::opt;
use nom::sequence::delimited;

use super::lexical::{punctuation, string};
use crate::source::token::{Parse, blanks, expect, failure, identifier};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AtomicOrdering {
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl AtomicOrdering {
    pub(super) fn named(word: &str) -> Option<Self> {
        Some(match word {
            "unordered" => Self::Unordered,
            "monotonic" => Self::Monotonic,
            "acquire" => Self::Acquire,
            "release" => Self::Release,
            "acq_rel" => Self::AcqRel,
            "seq_cst" => Self::SeqCst,
            _ => return None,
        })
    }

    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }

    /// The weakest ordering that is as strong as both.
    fn merged(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Acquire, Self::Release) => Self::AcqRel,
            (_, stronger) => stronger,
        }
    }
}

/// The threads that an atomic operation synchronizes with, from the fewest to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SyncScope {
    SingleThread,
    Wavefront,
    Workgroup,
    Cluster,
    Agent,
    System,
}

/// What an atomic access or a fence asks for, such as `syncscope("agent-one-as") acquire`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Atomic {
    /// For a compare-and-swap, this covers the orderings of both success and failure.
    pub ordering: AtomicOrdering,
    pub scope: SyncScope,
    /// The scope ends in `one-as`, so the operation orders only its own address space.
    pub is_one_address_space: bool,
}

impl Atomic {
    /// Reads any scope and the orderings after it, with the blanks that follow. `None` if there is neither.
    pub fn parse(input: &str) -> Parse<'_, Option<Self>> {
        let scope_name =
            delimited(tag("syncscope("), expect("a scope in quotes", string), expect("`)`", punctuation(')')));
        let (rest, name) = opt(scope_name).parse(input)?;
        let (mut rest, mut ordering) = (blanks(rest), None);
        while let (after, word) = identifier(rest)
            && let Some(next) = AtomicOrdering::named(word)
        {
            (rest, ordering) = (blanks(after), Some(next.merged(ordering.unwrap_or(next))));
        }
        let Some(ordering) = ordering else {
            return if name.is_some() { Err(failure(rest, "expected an atomic ordering")) } else { Ok((rest, None)) };
        };
        let name = name.unwrap_or_default();
        let scope = match name.split('-').next() {
            Some("singlethread") => SyncScope::SingleThread,
            Some("wavefront") => SyncScope::Wavefront,
            Some("workgroup") => SyncScope::Workgroup,
            Some("cluster") => SyncScope::Cluster,
            Some("agent") => SyncScope::Agent,
            // The widest scope is also the safe reading of one that a later release of LLVM adds.
            _ => SyncScope::System,
        };
        Ok((rest, Some(Self { ordering, scope, is_one_address_space: name.ends_with("one-as") })))
    }

    /// Whether the text gives no `syncscope`.
    pub fn has_default_scope(self) -> bool {
        self.scope == SyncScope::System && !self.is_one_address_space
    }
}

/// A `fence` instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IrFence<'s> {
    pub atomic: Atomic,
    /// The line from the node that `!mmra` attaches, as in `!3`. Its tags can confine the fence to some address spaces.
    pub mmra: Option<&'s str>,
}

impl<'s> IrFence<'s> {
    /// `None` if `line`, which has no indentation, is not a fence.
    pub fn parse(line: &'s str) -> Option<Self> {
        let (rest, atomic) = Atomic::parse(blanks(line.strip_prefix("fence ")?)).ok()?;
        Some(Self { atomic: atomic?, mmra: rest.split_once("!mmra ").map(|(_, node)| node) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compare_and_swap_has_the_strength_of_both_its_orderings() {
        let (rest, atomic) = Atomic::parse("syncscope(\"workgroup-one-as\") release acquire (s32)").unwrap();
        let (ordering, scope) = (AtomicOrdering::AcqRel, SyncScope::Workgroup);
        assert_eq!((rest, atomic), ("(s32)", Some(Atomic { ordering, scope, is_one_address_space: true })));
    }

    #[test]
    fn a_fence_with_no_scope_is_for_the_whole_system() {
        let fence = IrFence::parse("fence seq_cst, !mmra !3").unwrap();
        assert_eq!((fence.atomic.ordering, fence.mmra), (AtomicOrdering::SeqCst, Some("!3")));
        assert!(fence.atomic.has_default_scope());
        assert!(!IrFence::parse("fence syncscope(\"one-as\") acquire").unwrap().atomic.has_default_scope());
    }
}
