//! Operations on bits and integers.
//!
//! Arguments come extended to 64 bits, so sums and products of narrower types are exact. A carry is then just the next
//! bit of the result, and clamping is a comparison.

use super::batch::{Batch, update};
use super::bit_vector::{BitVector, Count, IntType, low_bits};
use super::format::Format;
use super::types::{Signature, Type};
use crate::target::Relations;

/// How far an undefined bit spreads upwards in a sum or a product.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Carries {
    /// Only as far as a carry could reach. Each addition in a chain overestimates a little, so the undefined bits of
    /// the total depend on the order of the additions.
    #[default]
    Bounded,
    /// To the top bit. This is less precise, but gives the same undefined bits in any order.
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
    /// Each bit is the bit of this table that the bits of `a`, `b` and `c` number, with `a` the most significant.
    TruthTable(u8),
    ShiftLeft,
    ShiftRight,
    ShiftOr,
    /// Shifts right, and then saturates to the result's type.
    ShiftSaturate,
    /// One step of a linear-feedback shift register.
    NextRandom,
    /// Shifts `a:b` right by `c` units of this many bits.
    Align(u8),
    Permute,
    /// `c` bits of `a`, from bit `b` up.
    Extract,
    /// The same, with the width in the high half of `b`.
    ExtractPacked,
    /// `a` ones, from bit `b` up.
    Mask,
    /// Sets bit `a` of `b` to this value.
    SetBit(bool),
    /// Whether bit `b` of `a` has this value.
    TestBit(bool),
    Reverse,
    /// Each bit twice.
    Replicate,
    WholeQuads,
    QuadMask,
    /// Adds the count to `b`.
    CountOnes,
    CountZeros,
    /// Gives all ones if `a` is zero. So does `LeadingBits` if it finds no end to the run.
    TrailingZeros,
    TrailingOnes,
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
    /// The average of each pair of bytes, rounded up where `c`'s byte is odd.
    Average,
    /// `c` plus the sum of absolute differences (SAD) of elements of this width.
    Distances(u8),
    HighDistances,
    /// A SAD that skips the bytes that are zero in `b`.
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
    /// `V_CMP_CLASS`: the bit of the mask `b` for the class of the float `a`.
    Class(Format),
}

impl IntOp {
    #[inline]
    pub fn eval<V: BitVector>(self, types: &Signature, batch: &mut Batch<V>, carries: Carries, clamp: bool) {
        self.values(types, batch);
        if carries == Carries::Endless && self.has_carries() {
            update(batch.values, V::undefined_upwards);
        }
        if batch.wants_flags() {
            self.flags(types, batch);
        }
        if clamp {
            self.clamp(types.result, batch);
        }
    }

    fn has_carries(self) -> bool {
        use IntOp::{Add3, AddShift, MulHigh, MulLow, ScaledAdd, ShiftAdd, XorAdd};
        self.can_clamp() || matches!(self, Add3 | ScaledAdd(_) | ShiftAdd | AddShift | XorAdd | MulLow | MulHigh)
    }

    fn can_clamp(self) -> bool {
        use IntOp::{Add, Distances, Dot, HighDistances, MaskedDistances, MulAdd, Sub};
        matches!(self, Add | Sub | MulAdd | Dot(_) | Distances(_) | HighDistances | MaskedDistances)
    }

    fn values<V: BitVector>(self, types: &Signature, batch: &mut Batch<V>) {
        let (ty, result_bits) = (types.arguments[0].as_int(), types.result.bits());
        let shift_left = |value: V, amount| value.shift_left_by(amount, result_bits);
        let extract = |value: V, offset, bits| value.shift_right_by(offset, ty).extended(IntType { bits, ..ty });
        let position_or_ones =
            |value: V, count| value.is_nonzero().select(value.count(count), V::constant(low_bits(32)));
        let (min, max) = (|a: V, b| a.min(b, ty), |a: V, b| a.max(b, ty));
        let index_bits = result_bits.trailing_zeros();
        match self {
            Self::Move => batch.each(|[a, _, _]| a),
            Self::Saturate => batch.each(|[a, _, _]| saturate(a, types.result)),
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
            Self::TruthTable(table) => batch.each(|arguments| look_up(table, &arguments)),
            Self::ShiftLeft => batch.each(|[a, b, _]| shift_left(a, b)),
            Self::ShiftRight => batch.each(|[a, b, _]| a.shift_right_by(b, ty)),
            Self::ShiftOr => batch.each(|[a, b, c]| shift_left(a, b) | c),
            Self::ShiftSaturate => batch.each(|[a, b, _]| saturate(a.shift_right_by(b, ty), types.result)),
            Self::NextRandom => batch.each(|[a, _, _]| next_random(a)),
            Self::Align(unit) => {
                let unit = u32::from(unit);
                batch.each(|[a, b, c]| c.cases((32 / unit).trailing_zeros(), |units| (a << 32 | b) >> (units * unit)))
            }
            Self::Permute => batch.each(|[a, b, c]| elements(8, 4, |at| permuted_byte([b, a], c >> at))),
            Self::Extract => batch.each(|[a, b, c]| c.cases(5, |width| extract(a, b, width))),
            Self::ExtractPacked => batch.each(|[a, b, _]| (b >> 16).cases(7, |width| extract(a, b, width.min(64)))),
            Self::Mask => {
                batch.each(|[a, b, _]| a.cases(index_bits, |width| shift_left(V::constant(low_bits(width)), b)))
            }
            Self::SetBit(set) => {
                batch.each(|[a, b, _]| a.cases(index_bits, |index| b.with_field(index, 1, V::constant(set.into()))))
            }
            Self::TestBit(set) => batch.each(|[a, b, _]| (a.shift_right_by(b, ty) ^ V::constant((!set).into())).bit(0)),
            Self::Reverse => batch.each(|[a, _, _]| a.reverse_bits() >> (64 - ty.bits)),
            Self::Replicate => batch.each(|[a, _, _]| elements(1, 64, |at| a.bit(at / 2))),
            Self::WholeQuads => {
                batch.each(|[a, _, _]| elements(4, 16, |at| a.field(at, 4).is_nonzero().sign_extended(1)))
            }
            Self::QuadMask => batch.each(|[a, _, _]| elements(1, 16, |quad| a.field(4 * quad, 4).is_nonzero())),
            Self::CountOnes => batch.each(|[a, b, _]| a.count(Count::Ones).wrapping_add(b)),
            Self::CountZeros => batch.each(|[a, _, _]| (!a).low(ty.bits).count(Count::Ones)),
            Self::TrailingZeros => batch.each(|[a, _, _]| position_or_ones(a, Count::TrailingZeros)),
            Self::TrailingOnes => batch.each(|[a, _, _]| position_or_ones((!a).low(ty.bits), Count::TrailingZeros)),
            Self::LeadingBits => batch.each(|[a, _, _]| {
                let differing = if ty.signed { a ^ a.shift_right_signed(63) } else { a };
                position_or_ones(differing << (64 - ty.bits), Count::LeadingZeros)
            }),
            Self::Add => batch.each_with_flag(|[a, b, _], carry| a.add_with_carry(b, carry)),
            Self::Add3 => batch.each(V::sum),
            Self::Sub => batch.each_with_flag(|[a, b, _], borrow| a.sub_with_borrow(b, borrow)),
            Self::ScaledAdd(shift) => batch.each(|[a, b, _]| (a << shift.into()).wrapping_add(b)),
            Self::ShiftAdd => batch.each(|[a, b, c]| shift_left(a, b).wrapping_add(c)),
            Self::AddShift => batch.each(|[a, b, c]| shift_left(a.wrapping_add(b), c)),
            Self::XorAdd => batch.each(|[a, b, c]| (a ^ b).wrapping_add(c)),
            Self::WrappedDistance => {
                batch.each(|[a, b, _]| max(a.wrapping_sub(b).sign_extended(32), b.wrapping_sub(a).sign_extended(32)))
            }
            Self::Average => batch
                .each(|[a, b, c]| elements(8, 4, |at| a.field(at, 8).add_with_carry(b.field(at, 8), c.bit(at)) >> 1)),
            Self::Distances(width) => batch.each(|[a, b, c]| distances(a, b, width.into(), false).wrapping_add(c)),
            Self::HighDistances => batch.each(|[a, b, c]| (distances(a, b, 8, false) << 16).wrapping_add(c)),
            Self::MaskedDistances => batch.each(|[a, b, c]| distances(a, b, 8, true).wrapping_add(c)),
            Self::SlidingDistances { masked } => batch
                .each(|[a, b, c]| elements(16, 4, |at| distances(a >> (at / 2), b, 8, masked).wrapping_add(c >> at))),
            Self::MulLow => batch.each(|[a, b, _]| a.wrapping_mul(b)),
            Self::MulHigh => batch.each(|[a, b, _]| a.wrapping_mul(b) >> 32),
            Self::MulAdd => batch.each(|[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
            Self::Dot(width) => batch.each(|[a, b, c]| {
                let factor =
                    |value: V, ty: Type, at| (value >> at).extended(IntType { bits: width.into(), ..ty.as_int() });
                let product = |at| factor(a, types.arguments[0], at).wrapping_mul(factor(b, types.arguments[1], at));
                V::sum([c].into_iter().chain((0..32).step_by(width.into()).map(product)))
            }),
            Self::Min => batch.each(|[a, b, _]| min(a, b)),
            Self::Max => batch.each(|[a, b, _]| max(a, b)),
            Self::Min3 => batch.each(|[a, b, c]| min(min(a, b), c)),
            Self::Max3 => batch.each(|[a, b, c]| max(max(a, b), c)),
            Self::Median => batch.each(|[a, b, c]| max(min(a, b), min(max(a, b), c))),
            Self::MinMax => batch.each(|[a, b, c]| max(min(a, b), c)),
            Self::MaxMin => batch.each(|[a, b, c]| min(max(a, b), c)),
            Self::Compare(predicate) => batch.each(|[a, b, _]| a.compare(b, predicate, ty)),
            Self::Class(format) => batch.each(|[a, b, _]| a.float_class(format).cases(4, |class| b >> class).bit(0)),
        }
    }

    /// The carry or SCC that goes with each exact result.
    fn flags<V: BitVector>(self, types: &Signature, batch: &mut Batch<V>) {
        let ty = types.result.as_int();
        match self {
            Self::Add | Self::Sub if ty.signed => batch.each_flag(|_, exact| exact.bit(32) ^ exact.bit(31)),
            Self::Add | Self::Sub => batch.each_flag(|_, exact| exact.bit(32)),
            Self::ScaledAdd(_) => batch.each_flag(|_, exact| (exact >> 32).is_nonzero()),
            Self::MulAdd if ty.bits == 64 => batch.each_flag(|[a, b, c], _| bit_64_of_sum(a.wrapping_mul(b), c, ty)),
            Self::Min => batch.each_flag(|[a, b, _], _| a.is_less(b, ty)),
            Self::Max => batch.each_flag(|[a, b, _], _| a.compare(b, !Relations::LESS, ty)),
            Self::Compare(_) | Self::Class(_) => batch.each_flag(|_, truth| truth),
            _ => batch.each_flag(|_, exact| exact.low(ty.bits).is_nonzero()),
        }
    }

    fn clamp<V: BitVector>(self, result: Type, batch: &mut Batch<V>) {
        match self {
            Self::MulAdd if result.bits() == 64 => {
                batch.each(|[a, b, c]| saturating_wide_add(a.wrapping_mul(b), c, result.as_int()))
            }
            Self::SlidingDistances { masked } => batch.each(|[a, b, c]| {
                let sum = |at| distances(a >> (at / 2), b, 8, masked).wrapping_add(c.field(at, 16));
                elements(16, 4, |at| saturate(sum(at), Type::Unsigned(16)))
            }),
            _ if self.can_clamp() => update(batch.values, |exact| saturate(exact, result)),
            _ => {}
        }
    }
}

/// The function of `inputs` whose values are the low bits of `table`.
fn look_up<V: BitVector>(table: u8, inputs: &[V]) -> V {
    let Some((&first, rest)) = inputs.split_first() else { return V::constant(table.into()).sign_extended(1) };
    let entries = 1 << rest.len();
    let [if_clear, if_set] = [table, table >> entries].map(|half| half & low_bits(entries) as u8);
    if if_clear == if_set {
        return look_up(if_set, rest);
    }
    let [if_clear, if_set] = [if_clear, if_set].map(|half| look_up(half, rest));
    // The last term adds nothing, except that it keeps a bit defined where an undefined bit of `first` cannot matter.
    first & if_set | !first & if_clear | if_set & if_clear
}

/// What `V_PRNG_B32` makes of a dword.
pub(super) fn next_random<V: BitVector>(state: V) -> V {
    (state << 1 ^ state.bit(31).select(V::constant(197), V::constant(0))).low(32)
}

/// Clamps to a type that is narrower than 64 bits.
fn saturate<V: BitVector>(exact: V, ty: Type) -> V {
    let (least, greatest) = ty.range();
    let (least, greatest, wide) = (V::constant(least as u64), V::constant(greatest as u64), IntType::signed(64));
    exact.is_less(least, wide).select(least, greatest.is_less(exact, wide).select(greatest, exact))
}

/// Bit 64 of the exact sum of two 64-bit numbers.
fn bit_64_of_sum<V: BitVector>(a: V, b: V, ty: IntType) -> V {
    let carry = (!a).is_less(b, IntType::unsigned(64));
    if ty.signed { carry ^ a.bit(63) ^ b.bit(63) } else { carry }
}

fn saturating_wide_add<V: BitVector>(a: V, b: V, ty: IntType) -> V {
    let (sum, top) = (a.wrapping_add(b), bit_64_of_sum(a, b, ty));
    if !ty.signed {
        return top.select(V::constant(u64::MAX), sum);
    }
    let limit = top.select(V::constant(i64::MIN as u64), V::constant(i64::MAX as u64));
    (top ^ sum.bit(63)).select(limit, sum)
}

/// Packs `count` fields of `width` bits. `element` computes each from its bit offset.
fn elements<V: BitVector>(width: u32, count: u32, element: impl Fn(u32) -> V) -> V {
    (0..count).map(|index| index * width).fold(V::constant(0), |whole, at| whole | element(at).low(width) << at)
}

/// The byte of `V_PERM_B32` that the low byte of `selector` chooses from the low and the high dword.
fn permuted_byte<V: BitVector>(dwords: [V; 2], selector: V) -> V {
    selector.cases(8, |selector| match selector {
        0..8 => dwords[selector as usize / 4] >> (8 * (selector % 4)),
        8..12 => dwords[selector as usize / 2 % 2].bit(16 * (selector % 2) + 15).sign_extended(1),
        12 => V::constant(0),
        _ => V::constant(0xff),
    })
}

/// The sum of the distances between the unsigned elements of two dwords.
fn distances<V: BitVector>(a: V, b: V, width: u32, skip_zeros: bool) -> V {
    let distance = |at| {
        let (a, b) = (a.field(at, width), b.field(at, width));
        let distance = a.is_less(b, IntType::unsigned(32)).select(b.wrapping_sub(a), a.wrapping_sub(b));
        if skip_zeros { b.is_nonzero().select(distance, V::constant(0)) } else { distance }.low(width)
    };
    (0..32).step_by(width as usize).map(distance).fold(V::constant(0), V::wrapping_add)
}
