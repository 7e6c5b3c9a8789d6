//! Integer operations on up to 64 bits.
//!
//! A flag such as `nsw` gives poison if any choice of the undefined bits would break its promise.

use super::columns::{Columns, Signature, UndefinedBehaviour};
use super::element::Element;
use super::op::{Arithmetic, IntegerOp, Sign};
use crate::ir::InstFlags;
use crate::semantics::bit_vector::{BitVector, Count, IntType, low_bits};
use crate::semantics::integer::Carries;
use crate::semantics::word::Word;
use crate::target::Relations;

/// Whether `op` takes these widths. In generic MIR a shift amount or a count of bits has a width of its own.
pub(super) fn takes(op: IntegerOp, signature: &Signature) -> bool {
    use IntegerOp::*;
    let ([first, second, _], result) = (signature.arguments.map(|ty| ty.bits()), signature.result.bits());
    match op {
        Resize(_) | LeadingZeros | TrailingZeros | CountOnes => true,
        Compare(..) | ThreeWayCompare(_) | Overflows(..) => first == second,
        SwapBytes => first == result && first % 16 == 0,
        _ if op.is_shift() || op.arity() == 1 => first == result,
        _ => first == result && second == result,
    }
}

pub(super) fn eval(op: IntegerOp, signature: &Signature, columns: &mut Columns) -> Result<(), UndefinedBehaviour> {
    let (bits, result_bits) = (signature.arguments[0].bits(), signature.result.bits());
    if let IntegerOp::Div(sign) | IntegerOp::Rem(sign) = op {
        check_division(typed(sign, bits), columns)?;
    }
    values(op, bits, result_bits, columns);
    if columns.environment.rules.carries == Carries::Endless
        && matches!(op, IntegerOp::Wrapping(it) if it != Arithmetic::Shl)
    {
        columns.update(|_, it| if it.is_poison() { it } else { it.word().undefined_upwards().low(bits).into() });
    }
    if op.is_shift() {
        columns.poison_if(|[_, amount, _]| amount.greatest() >= bits.into());
    }
    apply_flags(op, signature.flags, bits, result_bits, columns);
    Ok(())
}

pub(super) fn typed(sign: Sign, bits: u32) -> IntType {
    IntType { bits, signed: sign == Sign::Signed }
}

fn values(op: IntegerOp, bits: u32, result_bits: u32, columns: &mut Columns) {
    use IntegerOp::*;
    let typed = |sign| typed(sign, bits);
    let shifted = |amount: Word, shift: &dyn Fn(u32) -> Word| amount.cases(6, shift).low(bits);
    // The top half of `high:low` after a shift to the left.
    let funnel = |high: Word, low: Word, by: u32| match by {
        0 => high,
        _ => (high << by | low >> (bits - by)).low(bits),
    };
    let modulo_width = |amount: Word| {
        let amount = if bits.is_power_of_two() { amount.low(bits.trailing_zeros()) } else { amount };
        amount.value().map(|amount| (amount % u64::from(bits)) as u32)
    };
    let undefined = Word::UNDEFINED.low(result_bits);
    let exactly = |ty: IntType, compute: &dyn Fn(i128, i128) -> i128, a: Word, b: Word| {
        Word::of_numbers([a, b], |[a, b]| compute(number(a, ty), number(b, ty)) as u64).low(result_bits)
    };
    match op {
        Wrapping(Arithmetic::Add) => columns.each(|[a, b, _]| a.wrapping_add(b).low(bits)),
        Wrapping(Arithmetic::Sub) => columns.each(|[a, b, _]| a.wrapping_sub(b).low(bits)),
        Wrapping(Arithmetic::Mul) => columns.each(|[a, b, _]| a.wrapping_mul(b).low(bits)),
        Wrapping(Arithmetic::Shl) => columns.each(|[a, b, _]| shifted(b, &|by| a << by)),
        Saturating(arithmetic, sign) => {
            let (least, greatest) = limits(typed(sign));
            columns.each(|[a, b, _]| exactly(typed(sign), &|a, b| exact(arithmetic, a, b).clamp(least, greatest), a, b))
        }
        Overflows(arithmetic, sign) => columns.each(|[a, b, _]| overflows(arithmetic, typed(sign), a, b)),
        // The unsigned product may wrap in an `i128`, which leaves its bits as they should be.
        MulHigh(sign) => columns.each(|[a, b, _]| exactly(typed(sign), &|a, b| a.wrapping_mul(b) >> bits, a, b)),
        Div(sign) => columns.each(|[a, b, _]| exactly(typed(sign), &|a, b| a / b, a, b)),
        Rem(sign) => columns.each(|[a, b, _]| exactly(typed(sign), &|a, b| a % b, a, b)),
        And => columns.each(|[a, b, _]| a & b),
        Or => columns.each(|[a, b, _]| a | b),
        Xor => columns.each(|[a, b, _]| a ^ b),
        ShiftRight(Sign::Unsigned) => columns.each(|[a, b, _]| shifted(b, &|by| a >> by)),
        ShiftRight(Sign::Signed) => {
            columns.each(|[a, b, _]| shifted(b, &|by| a.sign_extended(bits).shift_right_signed(by)))
        }
        FunnelLeft => columns.each(|[a, b, c]| modulo_width(c).map_or(undefined, |by| funnel(a, b, by))),
        FunnelRight => columns.each(|[a, b, c]| {
            modulo_width(c).map_or(undefined, |by| if by == 0 { b } else { funnel(a, b, bits - by) })
        }),
        Resize(sign) => columns.each(|[a, _, _]| a.extended(typed(sign)).low(result_bits)),
        Compare(predicate, sign) => columns.each(|[a, b, _]| a.compare(b, predicate, typed(sign))),
        ThreeWayCompare(sign) => {
            columns.each(|[a, b, _]| b.is_less(a, typed(sign)).wrapping_sub(a.is_less(b, typed(sign))).low(result_bits))
        }
        Min(sign) => columns.each(|[a, b, _]| a.min(b, typed(sign))),
        Max(sign) => columns.each(|[a, b, _]| a.max(b, typed(sign))),
        Abs => columns.each(|[a, _, _]| a.bit(bits - 1).select(Word::ZERO.wrapping_sub(a).low(bits), a)),
        // Ones beyond the value stop the count at its width.
        LeadingZeros => columns.each(|[a, _, _]| {
            (a << (64 - bits) | Word::defined(low_bits(64 - bits))).count(Count::LeadingZeros).low(result_bits)
        }),
        TrailingZeros => {
            columns.each(|[a, _, _]| (a | Word::defined(!low_bits(bits))).count(Count::TrailingZeros).low(result_bits))
        }
        CountOnes => columns.each(|[a, _, _]| a.count(Count::Ones).low(result_bits)),
        ReverseBits => columns.each(|[a, _, _]| a.reverse_bits() >> (64 - bits)),
        SwapBytes => columns.each(|[a, _, _]| Word::new(a.bits.swap_bytes(), a.known.swap_bytes()) >> (64 - bits)),
    }
}

fn apply_flags(op: IntegerOp, flags: InstFlags, bits: u32, result_bits: u32, columns: &mut Columns) {
    use IntegerOp::*;
    let may_be_set = |flag: Word| flag.greatest() & 1 != 0;
    let may_equal = |word: Word, value: u64| (word ^ Word::defined(value)).bits == 0;
    for (flag, sign) in [(InstFlags::NUW, Sign::Unsigned), (InstFlags::NSW, Sign::Signed)] {
        let ty = typed(sign, bits);
        match op {
            _ if !flags.contains(flag) => {}
            Wrapping(arithmetic) => columns.poison_if(|[a, b, _]| may_be_set(overflows(arithmetic, ty, a, b))),
            Resize(_) if result_bits < bits => {
                let (least, greatest) = limits(typed(sign, result_bits));
                columns.poison_if(|[a, _, _]| range(a, ty).iter().any(|end| !(least..=greatest).contains(end)))
            }
            _ => {}
        }
    }
    let has = |flag| flags.contains(flag);
    match op {
        Or if has(InstFlags::DISJOINT) => columns.poison_if(|[a, b, _]| a.greatest() & b.greatest() != 0),
        Resize(_) if has(InstFlags::NNEG) => columns.poison_if(|[a, _, _]| may_be_set(a.bit(bits - 1))),
        Compare(..) if has(InstFlags::SAMESIGN) => columns.poison_if(|[a, b, _]| may_be_set((a ^ b).bit(bits - 1))),
        ShiftRight(_) if has(InstFlags::EXACT) => {
            columns.poison_if(|[a, b, _]| a.greatest() & low_bits(b.greatest().min(64) as u32) != 0)
        }
        Div(sign) if has(InstFlags::EXACT) => columns.poison_if(|[a, b, _]| {
            let ty = typed(sign, bits);
            a.value().zip(b.value()).is_none_or(|(a, b)| number(a, ty) % number(b, ty) != 0)
        }),
        Abs => columns.poison_if(|[a, is_poison, _]| may_be_set(is_poison) && may_equal(a, 1 << (bits - 1))),
        LeadingZeros | TrailingZeros => columns.poison_if(|[a, is_poison, _]| may_be_set(is_poison) && may_equal(a, 0)),
        _ => {}
    }
}

pub(super) const DIVIDES_BY_ZERO: &str = "divides by zero";
pub(super) const DIVIDES_BY_POISON: &str = "divides by poison or by an undefined value";
pub(super) const DIVISION_OVERFLOWS: &str = "divides the least signed number by -1";

fn check_division(ty: IntType, columns: &Columns) -> Result<(), UndefinedBehaviour> {
    let may_equal =
        |element: Element, value: u64| element.word().compare(Word::defined(value), Relations::EQUAL, ty) != Word::ZERO;
    for thread in columns.environment.active_threads() {
        let (dividend, divisor) = (columns.arguments[0][thread], columns.arguments[1][thread]);
        let action = if divisor == Element::ZERO {
            DIVIDES_BY_ZERO
        } else if may_equal(divisor, 0) {
            DIVIDES_BY_POISON
        } else if ty.signed && may_equal(divisor, u64::MAX) && may_equal(dividend, 1 << (ty.bits - 1)) {
            DIVISION_OVERFLOWS
        } else {
            continue;
        };
        return Err(UndefinedBehaviour { thread, action });
    }
    Ok(())
}

pub(super) fn number(bits: u64, ty: IntType) -> i128 {
    if ty.signed { ((bits << (64 - ty.bits)) as i64 >> (64 - ty.bits)).into() } else { bits.into() }
}

/// The least and the greatest number of a type.
pub(super) fn limits(ty: IntType) -> (i128, i128) {
    let count = 1 << ty.bits;
    if ty.signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

/// The least and the greatest number that `word` could be.
fn range(word: Word, ty: IntType) -> [i128; 2] {
    let free_sign = ty.order_bias() & !word.known;
    [word.bits | free_sign, word.greatest() & !free_sign & low_bits(ty.bits)].map(|bits| number(bits, ty))
}

/// The result without wrapping. One that is too large for an `i128` is still too large for 64 bits.
fn exact(arithmetic: Arithmetic, a: i128, b: i128) -> i128 {
    match arithmetic {
        Arithmetic::Add => a + b,
        Arithmetic::Sub => a - b,
        Arithmetic::Mul => a.saturating_mul(b),
        Arithmetic::Shl => a.saturating_mul(1 << (b & 63)),
    }
}

/// A flag that says whether the exact result lies outside `ty`.
#[inline]
fn overflows(arithmetic: Arithmetic, ty: IntType, a: Word, b: Word) -> Word {
    let (least, greatest) = limits(ty);
    let is_outside = |a, b| !(least..=greatest).contains(&exact(arithmetic, a, b));
    let second = if arithmetic == Arithmetic::Shl { IntType::unsigned(64) } else { ty };
    if let (Some(a), Some(b)) = (a.value(), b.value()) {
        return is_outside(number(a, ty), number(b, second)).into();
    }
    // Each operation is monotonic in each argument, so its extremes lie at the corners.
    let may_overflow = range(a, ty).into_iter().any(|a| range(b, second).into_iter().any(|b| is_outside(a, b)));
    if may_overflow { Word::UNDEFINED_FLAG } else { Word::ZERO }
}
