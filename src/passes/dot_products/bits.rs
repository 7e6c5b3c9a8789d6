//! Finds where each bit of each term comes from, looking through shifts, masks, extensions and packing.

use std::array;

use crate::analysis::terms::{Field, Node, Operator, Term, Terms};
use crate::ir::IdVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bit {
    Zero,
    One,
    /// This bit of a term that is computed by something other than moving bits.
    Of(Term, u8),
}

pub(super) type BitSources = [Bit; 32];

/// The source of each bit of each term. It is `None` for a term that does more than move bits.
pub(super) struct Bits(IdVec<Term, Option<Box<BitSources>>>);

impl Bits {
    pub fn new(terms: &Terms) -> Self {
        let mut bits = Self(IdVec::default());
        for term in terms.all() {
            let word = bits.moved(terms, term);
            bits.0.push(word.map(Box::new));
        }
        bits
    }

    pub fn of(&self, term: Term) -> BitSources {
        self.0[term].as_deref().copied().unwrap_or_else(|| array::from_fn(|at| Bit::Of(term, at as u8)))
    }

    fn moved(&self, terms: &Terms, term: Term) -> Option<BitSources> {
        Some(match terms[term] {
            Node::Constant(value) => array::from_fn(|at| if value >> at & 1 == 1 { Bit::One } else { Bit::Zero }),
            Node::Field(of, field) => extended(&self.of(of), field),
            Node::Pack(low, high) => {
                let halves = [self.of(low), self.of(high)];
                array::from_fn(|at| halves[at / 16][at % 16])
            }
            Node::Binary(Operator::ShiftLeft, of, amount) => {
                let (amount, word) = (terms.constant(amount)? as usize % 32, self.of(of));
                array::from_fn(|at| at.checked_sub(amount).map_or(Bit::Zero, |from| word[from]))
            }
            Node::Binary(operator @ (Operator::And | Operator::Or), a, b) => {
                let (neutral, deciding) =
                    if operator == Operator::And { (Bit::One, Bit::Zero) } else { (Bit::Zero, Bit::One) };
                let (a, b) = (self.of(a), self.of(b));
                array::from_fn(|at| match (a[at], b[at]) {
                    (a, b) if a == deciding || b == neutral => a,
                    (a, b) if b == deciding || a == neutral => b,
                    _ => Bit::Of(term, at as u8),
                })
            }
            _ => return None,
        })
    }
}

fn extended(word: &BitSources, field: Field) -> BitSources {
    let kept = &word[field.offset as usize..][..field.bits as usize];
    let fill = if field.signed { kept[kept.len() - 1] } else { Bit::Zero };
    array::from_fn(|at| kept.get(at).copied().unwrap_or(fill))
}

/// The bits as a signed number, if all are known.
pub(super) fn as_constant(bits: &[Bit]) -> Option<i32> {
    let value = bits.iter().try_rfold(0_u32, |value, bit| match bit {
        Bit::Zero | Bit::One => Some(value << 1 | u32::from(*bit == Bit::One)),
        Bit::Of(..) => None,
    })?;
    Some(Field::low(bits.len() as u32, true).apply(value) as i32)
}

/// If `bits` are the sign or zero extension of a field of one term, that term and field.
pub(super) fn as_field(bits: &[Bit]) -> Option<(Term, Field)> {
    let Bit::Of(source, offset) = *bits.first()? else { return None };
    let run = bits.iter().zip(offset..).take_while(|&(&bit, at)| bit == Bit::Of(source, at)).count();
    let signed = bits.get(run).is_some_and(|&next| next != Bit::Zero);
    let field = Field { offset: offset.into(), bits: run as u32, signed };
    is_extension(bits, field).then_some((source, field))
}

/// Whether `bits` are the extension of their lowest `field.bits` bits, by sign or by zero as `field` says.
pub(super) fn is_extension(bits: &[Bit], field: Field) -> bool {
    let (kept, rest) = bits.split_at(bits.len().min(field.bits as usize));
    rest.iter().all(|&bit| bit == if field.signed { kept[kept.len() - 1] } else { Bit::Zero })
}
