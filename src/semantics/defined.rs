//! Values without an undefined bit. Nothing here branches on a value, so loops over threads are vectorised.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use super::bit_vector::{BitVector, Count, IntType, low_bits};
use crate::target::Relations;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Defined(pub u64);

impl BitVector for Defined {
    fn constant(bits: u64) -> Self {
        Self(bits)
    }

    fn shift_right_signed(self, amount: u32) -> Self {
        Self((self.0 as i64 >> amount) as u64)
    }

    fn add_with_carry(self, other: Self, carry: Self) -> Self {
        Self(self.0.wrapping_add(other.0).wrapping_add(carry.0))
    }

    fn wrapping_mul(self, other: Self) -> Self {
        Self(self.0.wrapping_mul(other.0))
    }

    fn compare(self, other: Self, predicate: Relations, ty: IntType) -> Self {
        let [a, b] = [self, other].map(|value| (value.0 ^ ty.order_bias()) & low_bits(ty.bits));
        let holds = (a < b) & predicate.contains(Relations::LESS)
            | (a == b) & predicate.contains(Relations::EQUAL)
            | (a > b) & predicate.contains(Relations::GREATER);
        Self(holds.into())
    }

    fn select(self, if_set: Self, if_clear: Self) -> Self {
        std::hint::select_unpredictable(self.0 & 1 != 0, if_set, if_clear)
    }

    fn count(self, count: Count) -> Self {
        Self(count.of(self.0).into())
    }

    fn reverse_bits(self) -> Self {
        Self(self.0.reverse_bits())
    }

    fn cases(self, width: u32, case: impl Fn(u32) -> Self) -> Self {
        case(self.low(width).0 as u32)
    }

    fn of_numbers<const N: usize>(arguments: [Self; N], function: impl Fn([u64; N]) -> u64) -> Self {
        Self(function(arguments.map(|argument| argument.0)))
    }
}

impl Not for Defined {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

macro_rules! binary_operators {
    ($($operator:ident::$method:ident($other:pat => $value:ident: $ty:ty);)*) => {$(
        impl $operator<$ty> for Defined {
            type Output = Self;

            fn $method(self, $other: $ty) -> Self {
                Self(self.0.$method($value))
            }
        }
    )*};
}

binary_operators! {
    BitAnd::bitand(Defined(bits) => bits: Defined);
    BitOr::bitor(Defined(bits) => bits: Defined);
    BitXor::bitxor(Defined(bits) => bits: Defined);
    Shl::shl(amount => amount: u32);
    Shr::shr(amount => amount: u32);
}
