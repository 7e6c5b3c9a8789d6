//! Up to 64 bits, each of which is 0, 1 or undefined.
//!
//! Every operation is sound: a bit of its result is defined only if no choice of the undefined
//! input bits could change it.
//!
//! ```text
//! 0x????_1234 & 0x0000_ffff = 0x0000_1234        0x????_1234 + 1 = 0x????_1235
//! ```

use std::fmt;
use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use super::bit_vector::{BitVector, Count, IntType, low_bits};
use super::defined::Defined;
use crate::target::Relations;

/// `known` is the mask of defined bits, and `bits` is zero wherever it is clear. The default is wholly undefined.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Word {
    pub bits: u64,
    pub known: u64,
}

impl Word {
    pub const UNDEFINED: Self = Self { bits: 0, known: 0 };
    pub const ZERO: Self = Self::defined(0);
    /// One undefined bit, as a condition or a carry.
    pub const UNDEFINED_FLAG: Self = Self { bits: 0, known: !1 };

    pub const fn new(bits: u64, known: u64) -> Self {
        Self { bits: bits & known, known }
    }

    pub const fn defined(bits: u64) -> Self {
        Self { bits, known: u64::MAX }
    }

    /// The number, if all 64 bits are defined. Use [`BitVector::low`] first to ask about fewer.
    pub fn value(self) -> Option<u64> {
        (self.known == u64::MAX).then_some(self.bits)
    }

    /// Bit 0, if it is defined.
    pub fn truth(self) -> Option<bool> {
        (self.known & 1 != 0).then_some(self.bits & 1 != 0)
    }

    /// The greatest number that this could be. `bits` is the least.
    pub fn greatest(self) -> u64 {
        self.bits | !self.known
    }

    /// The `width` lowest bits, with nothing defined above them.
    pub fn only_low(self, width: u32) -> Self {
        Self::new(self.bits, self.known & low_bits(width))
    }

    /// This word with the bits of `mask` taken from `other`.
    pub fn with_bits(self, mask: u64, other: Self) -> Self {
        Self { bits: self.bits & !mask | other.bits & mask, known: self.known & !mask | other.known & mask }
    }

    /// A word that could be either of these two. Only the bits on which they agree are defined.
    pub fn either(self, other: Self) -> Self {
        Self::new(self.bits, self.known & other.known & !(self.bits ^ other.bits))
    }

    /// A word that could be any number between these two. Only the bits above the highest difference are defined.
    pub fn between(self, other: Self) -> Self {
        let differing = self.bits ^ other.bits | self.known ^ other.known;
        Self::new(self.bits, self.known & !low_bits(u64::BITS - differing.leading_zeros()))
    }

    /// Whether each bit that is defined in `earlier` is defined and equal here.
    pub fn refines(self, earlier: Self) -> bool {
        earlier.known & (!self.known | (self.bits ^ earlier.bits)) == 0
    }
}

impl BitVector for Word {
    fn constant(bits: u64) -> Self {
        Self::defined(bits)
    }

    fn shift_right_signed(self, amount: u32) -> Self {
        Self { bits: (self.bits as i64 >> amount) as u64, known: (self.known as i64 >> amount) as u64 }
    }

    fn add_with_carry(self, other: Self, carry: Self) -> Self {
        let sum = |pick: fn(Self) -> u64| pick(self).wrapping_add(pick(other)).wrapping_add(pick(carry));
        let (least, greatest) = (sum(|word| word.bits), sum(Self::greatest));
        // Each carry grows with the inputs, so a carry that is the same at both extremes is the same in between.
        Self::new(least, !(least ^ greatest) & self.known & other.known)
    }

    fn wrapping_mul(self, other: Self) -> Self {
        // An undefined bit of one factor affects the product from its own position, shifted by the other's trailing
        // zeros.
        let reach = |one: Self, other: Self| one.known.trailing_ones() + other.greatest().trailing_zeros();
        let low = low_bits(reach(self, other).min(reach(other, self)));
        let high = self.greatest().checked_mul(other.greatest()).map_or(0, |top| !low_bits(64 - top.leading_zeros()));
        Self::new(self.bits.wrapping_mul(other.bits), low | high)
    }

    /// The result is defined if the predicate holds for all the relations that the defined bits allow, or for none.
    fn compare(self, other: Self, predicate: Relations, ty: IntType) -> Self {
        let mask = low_bits(ty.bits);
        let range = |word: Self| {
            let least = (word.bits ^ ty.order_bias()) & word.known & mask;
            (least, least | !word.known & mask)
        };
        let ((least, greatest), (others_least, others_greatest)) = (range(self), range(other));
        let mut possible = Relations::empty();
        possible.set(Relations::LESS, least < others_greatest);
        possible.set(Relations::EQUAL, (self ^ other).bits & mask == 0);
        possible.set(Relations::GREATER, greatest > others_least);
        let can_hold = predicate.intersects(possible);
        if can_hold && !predicate.contains(possible) { Self::UNDEFINED_FLAG } else { can_hold.into() }
    }

    fn select(self, if_set: Self, if_clear: Self) -> Self {
        match self.truth() {
            Some(true) => if_set,
            Some(false) => if_clear,
            None => if_set.either(if_clear),
        }
    }

    /// Each count only rises, or only falls, as bits are set. It is therefore certain if both extremes agree.
    fn count(self, count: Count) -> Self {
        let least = count.of(self.bits);
        if least == count.of(self.greatest()) { Self::defined(least.into()) } else { Self::UNDEFINED }
    }

    fn reverse_bits(self) -> Self {
        Self { bits: self.bits.reverse_bits(), known: self.known.reverse_bits() }
    }

    fn cases(self, width: u32, case: impl Fn(u32) -> Self) -> Self {
        self.low(width).value().map_or(Self::UNDEFINED, |number| case(number as u32))
    }

    fn of_numbers<const N: usize>(arguments: [Self; N], function: impl Fn([u64; N]) -> u64) -> Self {
        match arguments.iter().all(|argument| argument.value().is_some()) {
            true => Self::defined(function(arguments.map(|argument| argument.bits))),
            false => Self::UNDEFINED,
        }
    }

    fn undefined_upwards(self) -> Self {
        self.only_low(self.known.trailing_ones())
    }

    fn low(self, width: u32) -> Self {
        self.with_bits(!low_bits(width), Self::ZERO)
    }

    fn with_field(self, offset: u32, width: u32, field: Self) -> Self {
        self.with_bits(low_bits(width) << offset, field << offset)
    }

    /// Adds up the fully defined terms first, because each addition may carry undefined bits a little further.
    fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        let (mut defined, mut rest) = (0_u64, Self::ZERO);
        for term in terms {
            match term.value() {
                Some(value) => defined = defined.wrapping_add(value),
                None => rest = rest.wrapping_add(term),
            }
        }
        rest.wrapping_add(Self::defined(defined))
    }
}

impl From<Defined> for Word {
    fn from(Defined(bits): Defined) -> Self {
        Self::defined(bits)
    }
}

impl From<bool> for Word {
    fn from(flag: bool) -> Self {
        Self::defined(flag.into())
    }
}

impl Not for Word {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(!self.bits, self.known)
    }
}

impl BitAnd for Word {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        let ones = self.bits & other.bits;
        Self { bits: ones, known: ones | !(self.greatest() & other.greatest()) }
    }
}

impl BitOr for Word {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let ones = self.bits | other.bits;
        Self { bits: ones, known: ones | self.known & other.known }
    }
}

impl BitXor for Word {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self::new(self.bits ^ other.bits, self.known & other.known)
    }
}

/// Shifts in defined zeros. The amount is below 64.
impl Shl<u32> for Word {
    type Output = Self;

    fn shl(self, amount: u32) -> Self {
        Self { bits: self.bits << amount, known: !(!self.known << amount) }
    }
}

/// Shifts in defined zeros. The amount is below 64.
impl Shr<u32> for Word {
    type Output = Self;

    fn shr(self, amount: u32) -> Self {
        Self { bits: self.bits >> amount, known: !(!self.known >> amount) }
    }
}

/// Sixteen hex digits, with `?` for each that has an undefined bit.
impl fmt::Debug for Word {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        (0..16).rev().try_for_each(|digit| match self.field(4 * digit, 4).value() {
            Some(value) => write!(out, "{value:x}"),
            None => out.write_str("?"),
        })
    }
}
