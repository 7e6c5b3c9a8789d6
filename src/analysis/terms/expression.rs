//! A kind of value that records what is done to it.
//!
//! Evaluating an instruction's semantics on these gives its result as a small graph of 64-bit operations on its operands.
//! Constants fold on the way. What no [`Term`](super::Term) could express becomes [`Value::Unknown`].

use std::cell::RefCell;
use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use super::term::{Operator, Wide};
use crate::ir::VReg;
use crate::semantics::{self, Batch, BitVector, Count, Defined, FloatFunction, IntType};
use crate::target::Relations;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Value {
    Constant(u64),
    Unknown,
    /// The result of the operation at this position in the [`Graph`].
    Result(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Operand(Wide),
    /// The thread's own bit of a lane mask.
    Flag(VReg),
    /// One of `Add`, `Subtract`, `Multiply`, `And`, `Or` and `Xor`.
    Binary(Operator, Value, Value),
    /// A shift by a variable amount, a minimum or a maximum, at this width.
    Typed(Operator, Value, Value, u32),
    ShiftLeft(Value, u32),
    /// Drops this many low bits. An `Extend` always says what fills the top.
    Drop(Value, u32),
    Extend(Value, IntType),
    /// Two 16-bit halves. Nothing is known of the bits above them.
    Pack(Value, Value),
    Select {
        flag: Value,
        if_set: Value,
        if_clear: Value,
    },
}

#[derive(Default)]
pub(super) struct Graph(RefCell<Vec<Operation>>);

impl Graph {
    pub fn add(&self, operation: Operation) -> Expression<'_> {
        let mut operations = self.0.borrow_mut();
        operations.push(operation);
        Expression { graph: Some(self), value: Value::Result(operations.len() - 1) }
    }

    pub fn operation(&self, value: Value) -> Option<Operation> {
        let Value::Result(index) = value else { return None };
        Some(self.0.borrow()[index])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Expression<'g> {
    /// `None` unless the value is a `Result`.
    graph: Option<&'g Graph>,
    pub value: Value,
}

impl Expression<'_> {
    pub const UNKNOWN: Self = Self { graph: None, value: Value::Unknown };

    fn number(self) -> Option<Defined> {
        let Value::Constant(bits) = self.value else { return None };
        Some(Defined(bits))
    }

    /// Folds with `fold` if both operands are constants, and records `operation` otherwise.
    fn combine(self, other: Self, operation: Operation, fold: impl Fn(Defined, Defined) -> Defined) -> Self {
        match (self.number().zip(other.number()), self.graph.or(other.graph)) {
            (Some((a, b)), _) => Self::constant(fold(a, b).0),
            (None, Some(graph)) => graph.add(operation),
            (None, None) => Self::UNKNOWN,
        }
    }

    fn unary(self, operation: Operation, fold: impl Fn(Defined) -> Defined) -> Self {
        self.combine(self, operation, |value, _| fold(value))
    }

    fn binary(self, operator: Operator, other: Self, fold: impl Fn(Defined, Defined) -> Defined) -> Self {
        use Operator::{Add, Or, Subtract, Xor};
        // An argument that an opcode lacks is zero, and must leave no trace.
        match (operator, self.value, other.value) {
            (Add | Subtract | Or | Xor, _, Value::Constant(0)) => self,
            (Add | Or | Xor, Value::Constant(0), _) => other,
            _ => self.combine(other, Operation::Binary(operator, self.value, other.value), fold),
        }
    }

    fn typed(self, operator: Operator, other: Self, bits: u32, fold: impl Fn(Defined, Defined) -> Defined) -> Self {
        self.combine(other, Operation::Typed(operator, self.value, other.value, bits), fold)
    }

    fn shift_right(self, amount: u32, signed: bool) -> Self {
        let dropped = self.unary(Operation::Drop(self.value, amount), |value| value >> amount);
        dropped.extended(IntType { bits: 64 - amount, signed })
    }
}

impl BitVector for Expression<'_> {
    fn constant(bits: u64) -> Self {
        Self { graph: None, value: Value::Constant(bits) }
    }

    fn shift_right_signed(self, amount: u32) -> Self {
        self.shift_right(amount, true)
    }

    fn add_with_carry(self, other: Self, carry: Self) -> Self {
        let add = |a: Self, b| a.binary(Operator::Add, b, Defined::wrapping_add);
        if carry.number().is_some() { add(add(self, other), carry) } else { Self::UNKNOWN }
    }

    fn sub_with_borrow(self, other: Self, borrow: Self) -> Self {
        let subtract = |a: Self, b| a.binary(Operator::Subtract, b, Defined::wrapping_sub);
        if borrow.number().is_some() { subtract(subtract(self, other), borrow) } else { Self::UNKNOWN }
    }

    fn wrapping_mul(self, other: Self) -> Self {
        self.binary(Operator::Multiply, other, Defined::wrapping_mul)
    }

    fn compare(self, other: Self, predicate: Relations, ty: IntType) -> Self {
        let numbers = self.number().zip(other.number());
        numbers.map_or(Self::UNKNOWN, |(a, b)| Self::constant(a.compare(b, predicate, ty).0))
    }

    fn select(self, if_set: Self, if_clear: Self) -> Self {
        match (self.value, self.graph) {
            (Value::Constant(flag), _) if flag & 1 != 0 => if_set,
            (Value::Constant(_), _) => if_clear,
            (flag, Some(graph)) => {
                graph.add(Operation::Select { flag, if_set: if_set.value, if_clear: if_clear.value })
            }
            (_, None) => Self::UNKNOWN,
        }
    }

    fn count(self, count: Count) -> Self {
        Self::of_numbers([self], |[bits]| Defined(bits).count(count).0)
    }

    fn reverse_bits(self) -> Self {
        Self::of_numbers([self], |[bits]| bits.reverse_bits())
    }

    fn cases(self, width: u32, case: impl Fn(u32) -> Self) -> Self {
        self.number().map_or(Self::UNKNOWN, |number| case(number.low(width).0 as u32))
    }

    fn of_numbers<const N: usize>(arguments: [Self; N], function: impl Fn([u64; N]) -> u64) -> Self {
        match arguments.iter().all(|argument| argument.number().is_some()) {
            true => Self::constant(function(arguments.map(|argument| argument.number().unwrap_or_default().0))),
            false => Self::UNKNOWN,
        }
    }

    fn extended(self, ty: IntType) -> Self {
        self.unary(Operation::Extend(self.value, ty), |value| value.extended(ty))
    }

    fn low(self, width: u32) -> Self {
        self.extended(IntType::unsigned(width))
    }

    fn sign_extended(self, width: u32) -> Self {
        self.extended(IntType::signed(width))
    }

    fn with_field(self, offset: u32, width: u32, field: Self) -> Self {
        let fold = |whole: Defined, field| whole.with_field(offset, width, field);
        if (offset, width) == (16, 16) {
            self.combine(field, Operation::Pack(self.value, field.value), fold)
        } else {
            Self::UNKNOWN
        }
    }

    fn min(self, other: Self, ty: IntType) -> Self {
        self.typed(Operator::Min { signed: ty.signed }, other, ty.bits, |a, b| a.min(b, ty))
    }

    fn max(self, other: Self, ty: IntType) -> Self {
        self.typed(Operator::Max { signed: ty.signed }, other, ty.bits, |a, b| a.max(b, ty))
    }

    fn shift_left_by(self, amount: Self, bits: u32) -> Self {
        match amount.value {
            Value::Constant(amount) => self << (amount as u32 % bits),
            _ => self.typed(Operator::ShiftLeft, amount, bits, |a, b| a.shift_left_by(b, bits)),
        }
    }

    fn shift_right_by(self, amount: Self, ty: IntType) -> Self {
        match amount.value {
            Value::Constant(amount) => self.shift_right(amount as u32 % ty.bits, ty.signed),
            _ => {
                self.typed(Operator::ShiftRight { signed: ty.signed }, amount, ty.bits, |a, b| a.shift_right_by(b, ty))
            }
        }
    }
}

/// A float result depends on the mode register, which the analyses do not follow.
impl semantics::Value for Expression<'_> {
    fn apply_float(_: &FloatFunction, batch: &mut Batch<Self>) {
        batch.each(|_| Self::UNKNOWN);
        batch.each_flag(|_, _| Self::UNKNOWN);
    }
}

impl Not for Expression<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ Self::constant(u64::MAX)
    }
}

impl BitAnd for Expression<'_> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.binary(Operator::And, other, Defined::bitand)
    }
}

impl BitOr for Expression<'_> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.binary(Operator::Or, other, Defined::bitor)
    }
}

impl BitXor for Expression<'_> {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        self.binary(Operator::Xor, other, Defined::bitxor)
    }
}

impl Shl<u32> for Expression<'_> {
    type Output = Self;

    fn shl(self, amount: u32) -> Self {
        self.unary(Operation::ShiftLeft(self.value, amount), |value| value << amount)
    }
}

impl Shr<u32> for Expression<'_> {
    type Output = Self;

    fn shr(self, amount: u32) -> Self {
        self.shift_right(amount, false)
    }
}
