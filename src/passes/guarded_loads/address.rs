//! Describes the bytes that a memory instruction accesses, as a sum of unknown parts and a constant range.
//!
//! Two accesses to the same address get the same parts, however selection split the address between registers and the
//! offset field, and even if it computed the address twice.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::Bounds;
use crate::analysis::terms::{Node, Operator, Term, Terms, Wide};
use crate::ir::{IdVec, InstRef};
use crate::target::{Addressing, Role};

/// The most additions that are split in one address. Any others stay inside the parts.
const MAX_SPLITS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Global,
    Flat,
    Lds,
    Scratch,
}

/// One addend of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Part {
    /// A 32-bit addend, extended with zeros.
    Narrow(Term),
    Wide(Wide),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Base {
    pub space: Space,
    /// The addends in sorted order. Equal expressions are represented by the same term.
    pub parts: SmallVec<[Part; 2]>,
}

pub(super) struct MemoryLocation {
    pub base: Base,
    /// The accessed bytes, as offsets from the base.
    pub bytes: Range<i64>,
}

pub(super) struct Addresses<'a> {
    terms: &'a Terms,
    bounds: &'a Bounds,
    /// For each term, the first term that computes the same expression.
    firsts: IdVec<Term, Term>,
}

impl<'a> Addresses<'a> {
    pub fn new(terms: &'a Terms, bounds: &'a Bounds) -> Self {
        let (mut firsts, mut seen) = (IdVec::<Term, Term>::default(), FxHashMap::default());
        for term in terms.all() {
            let key = match terms[term] {
                Node::Binary(operator @ (Operator::Add | Operator::Multiply | Operator::And | Operator::Or), a, b) => {
                    Some(Node::Binary(operator, firsts[a].min(firsts[b]), firsts[a].max(firsts[b])))
                }
                Node::Binary(operator, a, b) => Some(Node::Binary(operator, firsts[a], firsts[b])),
                Node::Field(of, field) => Some(Node::Field(firsts[of], field)),
                Node::Pack(low, high) => Some(Node::Pack(firsts[low], firsts[high])),
                Node::HighSum { low, addends } => {
                    Some(Node::HighSum { low: firsts[low], addends: addends.map(|addend| firsts[addend]) })
                }
                node @ (Node::WorkItemIds | Node::StackObject(_) | Node::ThreadsBefore { .. }) => Some(node),
                _ => None,
            };
            firsts.push(key.map_or(term, |key| *seen.entry(key).or_insert(term)));
        }
        Self { terms, bounds, firsts }
    }

    /// The location that `inst` accesses. `None` for unusual addressing forms, and for a buffer access, which does not
    /// fault when it is out of range and so proves nothing.
    pub fn of(&self, inst: InstRef) -> Option<MemoryLocation> {
        let access = inst.desc().access().filter(|access| !access.adds_thread && inst.field(Role::Gds) == 0)?;
        let space = match access.addressing {
            Addressing::Global => Space::Global,
            Addressing::Flat => Space::Flat,
            Addressing::Lds => Space::Lds,
            Addressing::Scratch => Space::Scratch,
            Addressing::Buffer { .. } => return None,
        };
        let roles = [Role::Vaddr, Role::Saddr, Role::Sbase, Role::Soffset, Role::Addr];
        let operands = roles.into_iter().filter(|&role| inst.desc().has(role));
        let operands = operands.map(|role| self.terms.operand(inst.id, role)).collect::<Option<_>>()?;
        let (parts, constant) = self.split(operands, matches!(space, Space::Lds | Space::Scratch));

        let (first, elements) = match access.pair_stride {
            Some(stride) if stride == access.bytes && inst.field(Role::Offset1) - inst.field(Role::Offset0) == 1 => {
                (inst.field(Role::Offset0).checked_mul(stride.into())?, 2)
            }
            Some(_) => return None,
            None => (inst.field(Role::Offset), 1),
        };
        let start = constant.checked_add(first)?;
        Some(MemoryLocation {
            base: Base { space, parts },
            bytes: start..start.checked_add(elements * i64::from(access.bytes))?,
        })
    }

    /// Splits the addends in `pending` into unknown parts and a constant. `wraps` is set for a 32-bit address space,
    /// where sums wrap just as addresses do. In a 64-bit space, a 32-bit sum is split only if it cannot wrap.
    fn split(&self, mut pending: SmallVec<[Wide; 4]>, wraps: bool) -> (SmallVec<[Part; 2]>, i64) {
        let (mut parts, mut constant, mut splits) = (smallvec![], 0_i64, 0..MAX_SPLITS);
        while let Some(value @ [low, high]) = pending.pop() {
            let is_narrow = self.bounds[high].greatest == 0;
            let addends = self.terms.wide_sum(value).or_else(|| {
                let [a, b] = self.addends(low, wraps).filter(|_| is_narrow)?;
                Some([[a, high], [b, high]])
            });
            match (self.terms.constant(low), self.terms.constant(high), addends) {
                (Some(low), ..) if wraps => constant = (constant as i32).wrapping_add(low as i32).into(),
                (Some(low), Some(high), _) => constant = constant.wrapping_add(i64::from(high) << 32 | i64::from(low)),
                (.., Some(addends)) if splits.next().is_some() => pending.extend(addends),
                _ if is_narrow => parts.push(Part::Narrow(self.firsts[low])),
                _ => parts.push(Part::Wide(value.map(|dword| self.firsts[dword]))),
            }
        }
        parts.sort_unstable();
        (parts, constant)
    }

    fn addends(&self, sum: Term, wraps: bool) -> Option<[Term; 2]> {
        let Node::Binary(operator, a, b) = self.terms[sum] else { return None };
        let (of_a, of_b) = (self.bounds[a], self.bounds[b]);
        match operator {
            Operator::Add => wraps || of_a.greatest.checked_add(of_b.greatest).is_some(),
            Operator::Or => of_a.possible_bits & of_b.possible_bits == 0,
            _ => false,
        }
        .then_some([a, b])
    }
}
