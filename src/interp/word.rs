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

/// `bits` is zero wherever `known` is. The default is wholly undefined.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Word {
    pub bits: u64,
    pub known: u64,
}

/// The `width` lowest bits, for widths from 0 to 64.
pub(crate) const fn low_bits(width: u32) -> u64 {
    if width >= 64 { u64::MAX } else { (1 << width) - 1 }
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

    /// The number, if all 64 bits are defined. Use [`Self::low`] first to ask about fewer.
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

    /// The `width` lowest bits, extended with zeros.
    pub fn low(self, width: u32) -> Self {
        self & Self::defined(low_bits(width))
    }

    /// The `width` lowest bits, with nothing defined above them.
    pub fn only_low(self, width: u32) -> Self {
        Self::new(self.bits, self.known & low_bits(width))
    }

    /// The `width` lowest bits, from 1 to 64, extended with copies of the highest.
    pub fn sign_extended(self, width: u32) -> Self {
        (self << (64 - width)).shift_right_signed(64 - width)
    }

    pub fn shift_right_signed(self, amount: u32) -> Self {
        Self { bits: (self.bits as i64 >> amount) as u64, known: (self.known as i64 >> amount) as u64 }
    }

    /// `width` bits from `offset` up, extended with zeros.
    pub fn field(self, offset: u32, width: u32) -> Self {
        (self >> offset).low(width)
    }

    pub fn bit(self, index: u32) -> Self {
        self.field(index, 1)
    }

    /// This word with `width` bits from `offset` up replaced by the lowest of `field`.
    pub fn with_field(self, offset: u32, width: u32, field: Self) -> Self {
        self.with_bits(low_bits(width) << offset, field << offset)
    }

    /// This word with the bits of `mask` taken from `other`.
    pub fn with_bits(self, mask: u64, other: Self) -> Self {
        Self { bits: self.bits & !mask | other.bits & mask, known: self.known & !mask | other.known & mask }
    }

    /// One bit that says whether any bit is set. A single defined 1 decides it.
    pub fn is_nonzero(self) -> Self {
        if self.bits != 0 { true.into() } else { self.value().map_or(Self::UNDEFINED_FLAG, |_| false.into()) }
    }

    /// What is certain of a word that is one of these two.
    pub fn either(self, other: Self) -> Self {
        Self::new(self.bits, self.known & other.known & !(self.bits ^ other.bits))
    }

    /// What is certain of a number that lies between these two: the bits above the first that differs.
    pub fn between(self, other: Self) -> Self {
        let differing = self.bits ^ other.bits | self.known ^ other.known;
        Self::new(self.bits, self.known & !low_bits(u64::BITS - differing.leading_zeros()))
    }

    /// Chooses by bit 0.
    pub fn select(self, if_set: Self, if_clear: Self) -> Self {
        match self.truth() {
            Some(true) => if_set,
            Some(false) => if_clear,
            None => if_set.either(if_clear),
        }
    }

    /// Whether this has every defined bit of `earlier`.
    pub fn refines(self, earlier: Self) -> bool {
        earlier.known & (!self.known | (self.bits ^ earlier.bits)) == 0
    }

    /// The sum with the one-bit `carry`, and the carry out of bit 63.
    pub fn carrying_add(self, other: Self, carry: Self) -> (Self, Self) {
        let sum = |pick: fn(Self) -> u64| u128::from(pick(self)) + u128::from(pick(other)) + u128::from(pick(carry));
        let (least, greatest) = (sum(|word| word.bits), sum(Self::greatest));
        // Each carry grows with the inputs, so one that is the same at both extremes is always that.
        let steady = !(least ^ greatest);
        let total = Self::new(least as u64, steady as u64 & self.known & other.known);
        (total, Self::new((least >> 64) as u64, (steady >> 64) as u64))
    }

    pub fn wrapping_add(self, other: Self) -> Self {
        self.carrying_add(other, Self::ZERO).0
    }

    pub fn wrapping_sub(self, other: Self) -> Self {
        self.carrying_add(!other, true.into()).0
    }

    pub fn wrapping_mul(self, other: Self) -> Self {
        // An undefined bit of one factor counts from the other's lowest possible 1 upwards.
        let reach = |one: Self, other: Self| one.known.trailing_ones() + other.greatest().trailing_zeros();
        let low = low_bits(reach(self, other).min(reach(other, self)));
        let high = self.greatest().checked_mul(other.greatest()).map_or(0, |top| !low_bits(64 - top.leading_zeros()));
        Self::new(self.bits.wrapping_mul(other.bits), low | high)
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
