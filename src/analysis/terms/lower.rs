//! Turns the 64-bit operations of a [`Graph`] into 32-bit terms.
//!
//! It starts from the bits that the destination register keeps, and asks each operand only for the bits that those depend
//! on. An extension that no such bit depends on therefore leaves no term.
//!
//! ```text
//! bits 0..16 of extend(a, 16) + extend(b, 16)       Add(a, b)
//! bits 0..32 of extend(a, 16) + extend(b, 16)       Add(Field(a, 0..16), Field(b, 0..16))
//! ```

use super::builder::Builder;
use super::expression::{Graph, Operation, Value};
use super::term::Operator::{self, Add, And, Multiply, MultiplyHigh, Or, ShiftLeft, ShiftRight, Xor};
use super::term::{Field, Node, Term, Wide};
use crate::semantics::IntType;

pub(super) struct Lowering<'l, 'a> {
    pub builder: &'l mut Builder<'a>,
    pub graph: &'l Graph,
}

/// The wanted bits lie in `term`, from `offset` up. Its other bits mean nothing.
#[derive(Clone, Copy)]
struct Found {
    term: Term,
    offset: u32,
}

impl Lowering<'_, '_> {
    pub fn wide(&mut self, value: Value) -> Option<Wide> {
        let Some(Operation::Binary(Add, a, b)) = self.graph.operation(value) else {
            return Some([self.term(value, 0, 32)?, self.term(value, 32, 32)?]);
        };
        let (a, b) = (self.wide(a)?, self.wide(b)?);
        let low = self.builder.add(Node::Binary(Add, a[0], b[0]));
        Some([low, self.builder.add(Node::HighSum { low, addends: [a[1], b[1]] })])
    }

    /// A term whose lowest `width` bits, at most 32, are those of `value` from `first` up.
    pub fn term(&mut self, value: Value, first: u32, width: u32) -> Option<Term> {
        let Found { term, offset } = self.find(value, first, width)?;
        Some(self.builder.field(term, Field::above(offset, 32, false)))
    }

    fn find(&mut self, value: Value, first: u32, width: u32) -> Option<Found> {
        if let Value::Constant(bits) = value {
            return Some(Found { term: self.builder.constant((bits >> first) as u32), offset: 0 });
        }
        let end = first + width;
        let term = match self.graph.operation(value)? {
            Operation::Operand(dwords) if first / 32 == (end - 1) / 32 => {
                return Some(Found { term: dwords[first as usize / 32], offset: first % 32 });
            }
            Operation::Operand([low, high]) => {
                let low = self.builder.field(low, Field::above(first, 32, false));
                let high = self.with_constant(ShiftLeft, high, 32 - first);
                self.builder.binary(Or, low, high)
            }
            Operation::Drop(of, count) => return self.find(of, first + count, width),
            Operation::Extend(of, ty) if end <= ty.bits => return self.find(of, first, width),
            Operation::Extend(of, ty) => self.extended(of, ty, first)?,
            Operation::ShiftLeft(of, amount) if first >= amount => return self.find(of, first - amount, width),
            Operation::ShiftLeft(_, amount) if end <= amount => self.builder.constant(0),
            Operation::ShiftLeft(of, amount) => {
                let low_bits = self.term(of, 0, end - amount)?;
                self.with_constant(ShiftLeft, low_bits, amount - first)
            }
            Operation::Binary(Multiply, a, b) if first == 32 => {
                let signed = [false, true]
                    .into_iter()
                    .find(|&signed| self.fits_dword(a, signed) && self.fits_dword(b, signed))?;
                let (a, b) = (self.term(a, 0, 32)?, self.term(b, 0, 32)?);
                self.builder.binary(MultiplyHigh { signed }, a, b)
            }
            // The low bits of a sum or a product depend only on the low bits of its operands.
            Operation::Binary(operator, a, b) if first == 0 || matches!(operator, And | Or | Xor) => {
                let (a, b) = (self.term(a, first, width)?, self.term(b, first, width)?);
                self.builder.binary(operator, a, b)
            }
            Operation::Typed(operator, a, b, bits) if first == 0 && bits <= 32 => {
                self.typed(operator, [a, b], bits, width)?
            }
            Operation::Pack(low, high) if first == 0 => {
                let (low, high) = (self.term(low, 0, 16)?, self.term(high, 0, 16)?);
                self.builder.pack(low, high)
            }
            Operation::Select { flag, if_set, if_clear } => {
                let Operation::Flag(mask) = self.graph.operation(flag)? else { return None };
                let (if_set, if_clear) = (self.term(if_set, first, width)?, self.term(if_clear, first, width)?);
                self.builder.add(Node::Select { mask, if_set, if_clear })
            }
            Operation::Flag(_) | Operation::Binary(..) | Operation::Typed(..) | Operation::Pack(..) => return None,
        };
        Some(Found { term, offset: 0 })
    }

    /// The dword from bit `first` up of `value` extended as `ty`, where that dword reaches past the end of `ty`.
    fn extended(&mut self, value: Value, ty: IntType, first: u32) -> Option<Term> {
        if first >= ty.bits && !ty.signed || ty.bits == 0 {
            return Some(self.builder.constant(0));
        }
        let first = first.min(ty.bits - 1);
        let Found { term, offset } = self.find(value, first, ty.bits - first)?;
        Some(self.builder.field(term, Field { offset, bits: ty.bits - first, signed: ty.signed }))
    }

    /// The lowest `width` bits of an operation on numbers of `bits` bits.
    fn typed(&mut self, operator: Operator, [a, b]: [Value; 2], bits: u32, width: u32) -> Option<Term> {
        let a = self.term(a, 0, if operator == ShiftLeft { width } else { 32 })?;
        let b = match operator {
            // A term's shift takes its amount modulo 32.
            ShiftLeft | ShiftRight { .. } if bits < 32 => {
                let amount = self.term(b, 0, bits)?;
                self.with_constant(And, amount, bits - 1)
            }
            _ => self.term(b, 0, 32)?,
        };
        Some(self.builder.binary(operator, a, b))
    }

    /// Whether `value` is the same number as its low dword.
    fn fits_dword(&self, value: Value, signed: bool) -> bool {
        match (value, self.graph.operation(value)) {
            (Value::Constant(bits), _) if signed => i32::try_from(bits as i64).is_ok(),
            (Value::Constant(bits), _) => u32::try_from(bits).is_ok(),
            (_, Some(Operation::Extend(_, ty))) => ty.bits <= 32 && ty.signed == signed,
            _ => false,
        }
    }

    fn with_constant(&mut self, operator: Operator, a: Term, constant: u32) -> Term {
        let constant = self.builder.constant(constant);
        self.builder.binary(operator, a, constant)
    }
}
