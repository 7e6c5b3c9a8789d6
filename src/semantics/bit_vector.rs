//! The operations on 64 bits from which every integer instruction is built.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use super::format::Format;
use crate::target::Relations;

/// The `width` lowest bits, for widths from 0 to 64.
pub(crate) const fn low_bits(width: u32) -> u64 {
    if width >= 64 { u64::MAX } else { (1 << width) - 1 }
}

/// How the low bits of a value are read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IntType {
    pub bits: u32,
    pub signed: bool,
}

impl IntType {
    pub const fn signed(bits: u32) -> Self {
        Self { bits, signed: true }
    }

    pub const fn unsigned(bits: u32) -> Self {
        Self { bits, signed: false }
    }

    /// The bit to flip so that numbers of this type compare as unsigned ones do.
    pub(super) fn order_bias(self) -> u64 {
        u64::from(self.signed) << (self.bits - 1)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Count {
    Ones,
    LeadingZeros,
    TrailingZeros,
}

impl Count {
    pub(super) fn of(self, bits: u64) -> u32 {
        match self {
            Self::Ones => bits.count_ones(),
            Self::LeadingZeros => bits.leading_zeros(),
            Self::TrailingZeros => bits.trailing_zeros(),
        }
    }
}

/// A value of 64 bits. A flag is a value that is 0 or 1. The shift operators shift in zeros, by less than 64.
///
/// An implementation may override a provided method to make it faster or more precise, but must keep its meaning.
pub(crate) trait BitVector:
    Copy
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn constant(bits: u64) -> Self;

    fn shift_right_signed(self, amount: u32) -> Self;

    /// The sum with the flag `carry`, modulo 2^64.
    fn add_with_carry(self, other: Self, carry: Self) -> Self;

    fn wrapping_mul(self, other: Self) -> Self;

    /// A flag that says whether the relation of the two numbers is one of those in `predicate`.
    fn compare(self, other: Self, predicate: Relations, ty: IntType) -> Self;

    /// `if_set` if bit 0 of this value is set, and otherwise `if_clear`.
    fn select(self, if_set: Self, if_clear: Self) -> Self;

    fn count(self, count: Count) -> Self;

    fn reverse_bits(self) -> Self;

    /// A switch on the `width` lowest bits, of which there are at most 8. The result is `case` of their value.
    fn cases(self, width: u32, case: impl Fn(u32) -> Self) -> Self;

    /// Applies `function` to plain numbers. If any bit of an argument is unknown, the whole result is.
    fn of_numbers<const N: usize>(arguments: [Self; N], function: impl Fn([u64; N]) -> u64) -> Self;

    /// [`Format::class`] of this float.
    fn float_class(self, format: Format) -> Self {
        Self::of_numbers([self], |[float]| format.class(float).into())
    }

    /// Makes every bit above an undefined one undefined too. See `Carries::Endless`.
    fn undefined_upwards(self) -> Self {
        self
    }

    /// The `width` lowest bits, extended with zeros.
    fn low(self, width: u32) -> Self {
        self & Self::constant(low_bits(width))
    }

    /// The `width` lowest bits, from 1 to 64, extended with copies of the highest.
    fn sign_extended(self, width: u32) -> Self {
        (self << (64 - width)).shift_right_signed(64 - width)
    }

    fn extended(self, ty: IntType) -> Self {
        if ty.signed && ty.bits > 0 { self.sign_extended(ty.bits) } else { self.low(ty.bits) }
    }

    /// `width` bits from `offset` up, extended with zeros.
    fn field(self, offset: u32, width: u32) -> Self {
        (self >> offset).low(width)
    }

    fn bit(self, index: u32) -> Self {
        self.field(index, 1)
    }

    /// This value with `width` bits from `offset` up replaced by the lowest of `field`.
    fn with_field(self, offset: u32, width: u32, field: Self) -> Self {
        self & Self::constant(!(low_bits(width) << offset)) | field.low(width) << offset
    }

    fn is_nonzero(self) -> Self {
        self.compare(Self::constant(0), Relations::LESS | Relations::GREATER, IntType::unsigned(64))
    }

    fn is_less(self, other: Self, ty: IntType) -> Self {
        self.compare(other, Relations::LESS, ty)
    }

    /// Both values must be extended as `ty` extends.
    fn min(self, other: Self, ty: IntType) -> Self {
        self.is_less(other, ty).select(self, other)
    }

    fn max(self, other: Self, ty: IntType) -> Self {
        self.is_less(other, ty).select(other, self)
    }

    fn wrapping_add(self, other: Self) -> Self {
        self.add_with_carry(other, Self::constant(0))
    }

    fn sub_with_borrow(self, other: Self, borrow: Self) -> Self {
        self.add_with_carry(!other, (!borrow).bit(0))
    }

    fn wrapping_sub(self, other: Self) -> Self {
        self.sub_with_borrow(other, Self::constant(0))
    }

    fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(Self::constant(0), Self::wrapping_add)
    }

    /// Shifts by `amount` modulo `bits`, which is a power of two.
    fn shift_left_by(self, amount: Self, bits: u32) -> Self {
        amount.cases(bits.trailing_zeros(), |amount| self << amount)
    }

    /// Shifts by `amount` modulo the width of `ty`. The value must be extended as `ty` extends.
    fn shift_right_by(self, amount: Self, ty: IntType) -> Self {
        let shift = |amount| if ty.signed { self.shift_right_signed(amount) } else { self >> amount };
        amount.cases(ty.bits.trailing_zeros(), shift)
    }
}
