//! Operations on bits and integers, with definedness per bit.
//!
//! Arguments come extended to 64 bits, so sums and products of narrower types are exact. A carry
//! is then just the next bit of the result, and clamping is a comparison.

use super::batch::{Batch, update};
use super::format::Format;
use super::meaning::{Meaning, Type};
use crate::interp::word::{Word, low_bits};
use crate::target::Relations;

/// How far an undefined bit reaches in a sum or a product.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Carries {
    /// As far as it could carry. Over several steps that overstates the truth, by an amount that depends on their order.
    #[default]
    Bounded,
    /// To the top, which is the same in any order.
    Endless,
}

/// The arguments are `a`, `b` and `c`. Those that an opcode lacks are zero.
#[derive(Clone, Copy, Debug)]
pub(super) enum IntOp {
    Move,
    Saturate,
    /// `a` if the flag is set, else `b`.
    Select,
    Not,
    And,
    Or,
    Xor,
    Xnor,
    Nand,
    Nor,
    AndNot,
    OrNot,
    AndOr,
    /// The bits of `b` where `a` is set, else those of `c`.
    Blend,
    ShiftLeft,
    ShiftRight,
    ShiftOr,
    /// Shifts `a:b` right by `c` units of this many bits.
    Align(u8),
    Permute,
    /// `c` bits of `a`, from bit `b` up.
    Extract,
    /// The same, with the width in the high half of `b`.
    ExtractPacked,
    /// `a` ones, from bit `b` up.
    Mask,
    /// Bit `a` of `b`.
    SetBit(bool),
    /// Bit `b` of `a`.
    TestBit(bool),
    Reverse,
    /// Each bit twice.
    Replicate,
    WholeQuads,
    QuadMask,
    /// Adds the count to `b`.
    CountOnes,
    CountZeros,
    /// All ones when there is no other bit, as for `LeadingBits`.
    TrailingZeros,
    /// Leading zeros, or for a signed type leading copies of the sign.
    LeadingBits,
    Add,
    Add3,
    Sub,
    /// `(a << n) + b`.
    ScaledAdd(u8),
    ShiftAdd,
    AddShift,
    XorAdd,
    /// The magnitude of the 32-bit difference.
    WrappedDistance,
    /// Of each pair of bytes, rounded up where `c`'s byte is odd.
    Average,
    /// `c` plus the distances between elements of this width.
    Distances(u8),
    HighDistances,
    /// Skips the bytes that are zero in `b`.
    MaskedDistances,
    /// Four 16-bit sums, with `a` moving on by a byte for each.
    SlidingDistances {
        masked: bool,
    },
    MulLow,
    MulHigh,
    MulAdd,
    /// `c` plus the products of elements of this width.
    Dot(u8),
    Min,
    Max,
    Min3,
    Max3,
    Median,
    MinMax,
    MaxMin,
    Compare(Relations),
    /// The bit of `b` that stands for the kind of float that `a` is.
    Class(Format),
}

impl IntOp {
    /// Returns the thread mask of the flags, if they are wanted.
    #[inline]
    pub fn eval(self, meaning: &Meaning, batch: &mut Batch, carries: Carries, clamp: bool, wants_flags: bool) -> Word {
        self.values(meaning, batch);
        if carries == Carries::Endless && self.has_carries() {
            update(batch.values, batch.threads, |word| word.only_low(word.known.trailing_ones()));
        }
        let flags = if wants_flags { self.flags(meaning, batch) } else { Word::ZERO };
        match self {
            _ if !clamp => {}
            Self::MulAdd if meaning.result.bits() == 64 => {
                batch.each(|arguments| wide_mul_add(meaning.result, arguments))
            }
            Self::SlidingDistances { masked } => batch.each(|[a, b, c]| {
                let sum = |at| distances(a >> (at / 2), b, 8, masked).wrapping_add(c.field(at, 16));
                elements(16, 4, |at| saturate(sum(at), Type::Unsigned(16)))
            }),
            _ if self.can_clamp() => update(batch.values, batch.threads, |exact| saturate(exact, meaning.result)),
            _ => {}
        }
        flags
    }

    fn has_carries(self) -> bool {
        use IntOp::{Add3, AddShift, MulHigh, MulLow, ScaledAdd, ShiftAdd, XorAdd};
        self.can_clamp() || matches!(self, Add3 | ScaledAdd(_) | ShiftAdd | AddShift | XorAdd | MulLow | MulHigh)
    }

    fn can_clamp(self) -> bool {
        use IntOp::{Add, Distances, Dot, HighDistances, MaskedDistances, MulAdd, Sub};
        matches!(self, Add | Sub | MulAdd | Dot(_) | Distances(_) | HighDistances | MaskedDistances)
    }

    fn values(self, meaning: &Meaning, batch: &mut Batch) {
        let ty = meaning.sources[0];
        let bits = ty.bits();
        let shift_left = |word: Word, amount| by_amount(amount, bits, |amount| word << amount);
        let min = |a, b| compare(Relations::LESS, ty, a, b).select(a, b);
        let max = |a, b| compare(Relations::LESS, ty, a, b).select(b, a);
        match self {
            Self::Move => batch.each(|[a, _, _]| a),
            Self::Saturate => batch.each(|[a, _, _]| saturate(a, meaning.result)),
            Self::Select => batch.each_with_flag(|[a, b, _], flag| flag.select(a, b)),
            Self::Not => batch.each(|[a, _, _]| !a),
            Self::And => batch.each(|[a, b, _]| a & b),
            Self::Or => batch.each(|[a, b, c]| a | b | c),
            Self::Xor => batch.each(|[a, b, c]| a ^ b ^ c),
            Self::Xnor => batch.each(|[a, b, _]| !(a ^ b)),
            Self::Nand => batch.each(|[a, b, _]| !(a & b)),
            Self::Nor => batch.each(|[a, b, _]| !(a | b)),
            Self::AndNot => batch.each(|[a, b, _]| a & !b),
            Self::OrNot => batch.each(|[a, b, _]| a | !b),
            Self::AndOr => batch.each(|[a, b, c]| a & b | c),
            Self::Blend => batch.each(|[a, b, c]| a & b | !a & c),
            Self::ShiftLeft => batch.each(|[a, b, _]| shift_left(a, b)),
            Self::ShiftRight => batch.each(|[a, b, _]| shift_right(ty, a, b)),
            Self::ShiftOr => batch.each(|[a, b, c]| shift_left(a, b) | c),
            Self::Align(unit) => batch.each(|[a, b, c]| {
                by_amount(c, 32 / u32::from(unit), |units| (a << 32 | b) >> (units * u32::from(unit)))
            }),
            Self::Permute => batch.each(|[a, b, c]| elements(8, 4, |at| permuted_byte(a << 32 | b, c.field(at, 8)))),
            Self::Extract => batch.each(|[a, b, c]| by_amount(c, 32, |width| extend(ty, shift_right(ty, a, b), width))),
            Self::ExtractPacked => batch
                .each(|[a, b, _]| by_amount(b >> 16, 128, |width| extend(ty, shift_right(ty, a, b), width.min(64)))),
            Self::Mask => {
                batch.each(|[a, b, _]| by_amount(a, bits, |width| shift_left(Word::defined(low_bits(width)), b)))
            }
            Self::SetBit(set) => batch.each(|[a, b, _]| by_amount(a, bits, |index| b.with_field(index, 1, set.into()))),
            Self::TestBit(set) => batch.each(|[a, b, _]| (shift_right(ty, a, b) ^ (!set).into()).bit(0)),
            Self::Reverse => {
                batch.each(|[a, _, _]| Word::new(a.bits.reverse_bits(), a.known.reverse_bits()) >> (64 - bits))
            }
            Self::Replicate => batch.each(|[a, _, _]| elements(1, 64, |at| a.bit(at / 2))),
            Self::WholeQuads => {
                batch.each(|[a, _, _]| elements(4, 16, |at| a.field(at, 4).is_nonzero().sign_extended(1)))
            }
            Self::QuadMask => batch.each(|[a, _, _]| elements(1, 16, |quad| a.field(4 * quad, 4).is_nonzero())),
            Self::CountOnes => batch.each(|[a, b, _]| monotonic(a, u64::count_ones).wrapping_add(b)),
            Self::CountZeros => batch.each(|[a, _, _]| monotonic((!a).low(bits), u64::count_ones)),
            Self::TrailingZeros => {
                batch.each(|[a, _, _]| monotonic(a, |a| if a == 0 { u32::MAX } else { a.trailing_zeros() }))
            }
            Self::LeadingBits => batch.each(|[a, _, _]| {
                let differing = if ty.is_signed() { a ^ a.shift_right_signed(63) } else { a };
                monotonic(differing.low(bits), |a| if a == 0 { u32::MAX } else { a.leading_zeros() - (64 - bits) })
            }),
            Self::Add => batch.each_with_flag(|[a, b, _], flag| a.carrying_add(b, flag).0),
            Self::Add3 => batch.each(sum),
            Self::Sub => batch.each_with_flag(|[a, b, _], flag| a.carrying_add(!b, (!flag).bit(0)).0),
            Self::ScaledAdd(shift) => batch.each(|[a, b, _]| (a << shift.into()).wrapping_add(b)),
            Self::ShiftAdd => batch.each(|[a, b, c]| shift_left(a, b).wrapping_add(c)),
            Self::AddShift => batch.each(|[a, b, c]| shift_left(a.wrapping_add(b), c)),
            Self::XorAdd => batch.each(|[a, b, c]| (a ^ b).wrapping_add(c)),
            Self::WrappedDistance => {
                batch.each(|[a, b, _]| max(a.wrapping_sub(b).sign_extended(32), b.wrapping_sub(a).sign_extended(32)))
            }
            Self::Average => batch
                .each(|[a, b, c]| elements(8, 4, |at| a.field(at, 8).carrying_add(b.field(at, 8), c.bit(at)).0 >> 1)),
            Self::Distances(width) => batch.each(|[a, b, c]| distances(a, b, width.into(), false).wrapping_add(c)),
            Self::HighDistances => batch.each(|[a, b, c]| (distances(a, b, 8, false) << 16).wrapping_add(c)),
            Self::MaskedDistances => batch.each(|[a, b, c]| distances(a, b, 8, true).wrapping_add(c)),
            Self::SlidingDistances { masked } => batch
                .each(|[a, b, c]| elements(16, 4, |at| distances(a >> (at / 2), b, 8, masked).wrapping_add(c >> at))),
            Self::MulLow => batch.each(|[a, b, _]| a.wrapping_mul(b)),
            Self::MulHigh => batch.each(|[a, b, _]| a.wrapping_mul(b) >> 32),
            Self::MulAdd => batch.each(|[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
            Self::Dot(width) => batch.each(|[a, b, c]| {
                let factor = |word: Word, index: usize, at| extend(meaning.sources[index], word >> at, width.into());
                let products = (0..32).step_by(width.into()).map(|at| factor(a, 0, at).wrapping_mul(factor(b, 1, at)));
                sum(products.chain([c]))
            }),
            Self::Min => batch.each(|[a, b, _]| min(a, b)),
            Self::Max => batch.each(|[a, b, _]| max(a, b)),
            Self::Min3 => batch.each(|[a, b, c]| min(min(a, b), c)),
            Self::Max3 => batch.each(|[a, b, c]| max(max(a, b), c)),
            Self::Median => batch.each(|[a, b, c]| max(min(a, b), min(max(a, b), c))),
            Self::MinMax => batch.each(|[a, b, c]| max(min(a, b), c)),
            Self::MaxMin => batch.each(|[a, b, c]| min(max(a, b), c)),
            Self::Compare(predicate) => batch.each(|[a, b, _]| compare(predicate, ty, a, b)),
            Self::Class(format) => {
                batch.each(|[a, b, _]| a.value().map_or(Word::UNDEFINED_FLAG, |float| b.bit(format.class(float))))
            }
        }
    }

    /// The carry or SCC that goes with each exact result.
    fn flags(self, meaning: &Meaning, batch: &Batch) -> Word {
        let ty = meaning.result;
        match self {
            Self::Add | Self::Sub if ty.is_signed() => batch.ballot(|_, exact| exact.bit(32) ^ exact.bit(31)),
            Self::Add | Self::Sub => batch.ballot(|_, exact| exact.bit(32)),
            Self::ScaledAdd(_) => batch.ballot(|_, exact| (exact >> 32).is_nonzero()),
            Self::MulAdd if ty.bits() == 64 => batch.ballot(|[a, b, c], _| {
                let product = a.wrapping_mul(b);
                let carry = product.carrying_add(c, Word::ZERO).1;
                if ty.is_signed() { carry ^ product.bit(63) ^ c.bit(63) } else { carry }
            }),
            Self::Min => batch.ballot(|[a, b, _], _| compare(Relations::LESS, ty, a, b)),
            Self::Max => batch.ballot(|[a, b, _], _| compare(!Relations::LESS, ty, a, b)),
            Self::Compare(_) | Self::Class(_) => batch.ballot(|_, truth| truth),
            _ => batch.ballot(|_, exact| exact.low(ty.bits()).is_nonzero()),
        }
    }
}

/// The defined terms are added as one, since each step would carry undefined bits a little further.
fn sum(terms: impl IntoIterator<Item = Word>) -> Word {
    let (defined, rest) = terms.into_iter().fold((0_u64, Word::ZERO), |(defined, rest), term| match term.value() {
        Some(value) => (defined.wrapping_add(value), rest),
        None => (defined, rest.wrapping_add(term)),
    });
    rest.wrapping_add(Word::defined(defined))
}

/// Decides whenever the defined bits leave only relations that the predicate treats alike.
#[inline]
fn compare(predicate: Relations, ty: Type, a: Word, b: Word) -> Word {
    let (bias, mask) = (u64::from(ty.is_signed()) << (ty.bits() - 1), low_bits(ty.bits()));
    let range = |word: Word| {
        let least = (word.bits ^ bias) & word.known & mask;
        (least, least | !word.known & mask)
    };
    let ((least_a, greatest_a), (least_b, greatest_b)) = (range(a), range(b));
    let mut possible = Relations::empty();
    possible.set(Relations::LESS, least_a < greatest_b);
    possible.set(Relations::EQUAL, (a ^ b).bits & mask == 0);
    possible.set(Relations::GREATER, greatest_a > least_b);
    let can_hold = predicate.intersects(possible);
    if can_hold && !predicate.contains(possible) { Word::UNDEFINED_FLAG } else { can_hold.into() }
}

fn saturate(exact: Word, ty: Type) -> Word {
    let (least, greatest) = ty.range();
    let (least, greatest) = (Word::defined(least as u64), Word::defined(greatest as u64));
    let is_less = |a, b| compare(Relations::LESS, Type::Signed(64), a, b);
    is_less(exact, least).select(least, is_less(greatest, exact).select(greatest, exact))
}

/// `a * b + c`, saturated to a 64-bit type.
fn wide_mul_add(ty: Type, [a, b, c]: [Word; 3]) -> Word {
    let (Some(a), Some(b), Some(c)) = (a.value(), b.value(), c.value()) else { return Word::UNDEFINED };
    let product = a.wrapping_mul(b);
    Word::defined(if ty.is_signed() {
        (product as i64).saturating_add(c as i64) as u64
    } else {
        product.saturating_add(c)
    })
}

/// Applies `amount` modulo `limit`, a power of two. Only the bits that count must be defined.
fn by_amount(amount: Word, limit: u32, apply: impl FnOnce(u32) -> Word) -> Word {
    amount.low(limit.trailing_zeros()).value().map_or(Word::UNDEFINED, |amount| apply(amount as u32))
}

fn shift_right(ty: Type, word: Word, amount: Word) -> Word {
    by_amount(amount, ty.bits(), |amount| if ty.is_signed() { word.shift_right_signed(amount) } else { word >> amount })
}

/// The `width` lowest bits, extended as `ty` extends.
fn extend(ty: Type, word: Word, width: u32) -> Word {
    if ty.is_signed() && width > 0 { word.sign_extended(width) } else { word.low(width) }
}

/// `count` fields of `width` bits, each made from its own offset.
fn elements(width: u32, count: u32, element: impl Fn(u32) -> Word) -> Word {
    (0..count).map(|index| index * width).fold(Word::ZERO, |word, at| word.with_field(at, width, element(at)))
}

/// A count that only rises, or only falls, as bits are set. It is certain if both extremes agree.
fn monotonic(word: Word, count: impl Fn(u64) -> u32) -> Word {
    let least = count(word.bits);
    if least == count(word.greatest()) { Word::defined(least.into()) } else { Word::UNDEFINED }
}

fn permuted_byte(bytes: Word, selector: Word) -> Word {
    match selector.value().map(|selector| selector as u32) {
        Some(byte @ 0..8) => bytes >> (8 * byte),
        Some(sign @ 8..12) => bytes.bit(16 * (sign - 8) + 15).sign_extended(1),
        Some(12) => Word::ZERO,
        Some(_) => !Word::ZERO,
        None => Word::UNDEFINED,
    }
}

/// The sum of the distances between the unsigned elements of two dwords.
fn distances(a: Word, b: Word, width: u32, skip_zeros: bool) -> Word {
    let distance = |at| {
        let (a, b) = (a.field(at, width), b.field(at, width));
        let distance = compare(Relations::LESS, Type::Unsigned(32), a, b).select(b.wrapping_sub(a), a.wrapping_sub(b));
        if skip_zeros { b.is_nonzero().select(distance, Word::ZERO) } else { distance }.low(width)
    };
    (0..32).step_by(width as usize).map(distance).fold(Word::ZERO, Word::wrapping_add)
}
