//! Integers of more than 64 bits. They are rare, so each thread's value becomes a big integer.

use num_bigint::BigInt;
use num_traits::{FromPrimitive, One, Signed, ToPrimitive, Zero};

use super::columns::{Columns, Environment, Signature, UndefinedBehaviour};
use super::element::Element;
use super::float::rounded_to_odd;
use super::integer::{DIVIDES_BY_POISON, DIVIDES_BY_ZERO, DIVISION_OVERFLOWS};
use super::op::{Arithmetic, FpOp, IntegerOp, Sign};
use crate::ir::InstFlags;
use crate::semantics::bit_vector::BitVector;
use crate::semantics::word::Word;
use crate::target::Relations;

/// Like a `Word` of any width. Both numbers are in two's complement, and only their low bits count.
#[derive(Clone)]
struct Wide {
    bits: BigInt,
    undefined: BigInt,
}

impl Wide {
    fn defined(bits: BigInt) -> Self {
        Self { bits, undefined: BigInt::ZERO }
    }

    fn undefined() -> Self {
        Self { bits: BigInt::ZERO, undefined: -BigInt::one() }
    }

    /// `None` stands for poison, here and below.
    fn read(columns: &[Element], threads: usize, thread: usize) -> Option<Self> {
        columns[thread..].iter().step_by(threads).rev().try_fold(Self::defined(BigInt::ZERO), |high, element| {
            let word = (!element.is_poison()).then(|| element.word())?;
            Some(Self { bits: (high.bits << 64) + word.bits, undefined: (high.undefined << 64) + !word.known })
        })
    }

    fn write(value: Option<Self>, bits: u32, columns: &mut [Element], threads: usize, thread: usize) {
        for (element, start) in columns[thread..].iter_mut().step_by(threads).zip((0..bits).step_by(64)) {
            let part = |number: &BigInt| ((number >> start) & ones(64)).to_u64().unwrap_or_default();
            let word = value.as_ref().map(|value| Word::new(part(&value.bits), !part(&value.undefined)));
            *element = word.map_or(Element::POISON, |word| word.low(bits - start).into());
        }
    }

    fn is_defined(&self) -> bool {
        self.undefined.is_zero()
    }

    fn greatest(&self) -> BigInt {
        &self.bits | &self.undefined
    }

    fn may_equal(&self, number: &BigInt) -> bool {
        (number & !&self.undefined) == self.bits
    }
}

fn ones(bits: u32) -> BigInt {
    (BigInt::one() << bits) - 1
}

/// The number that the low `bits` of `value` stand for.
fn number(value: &BigInt, sign: Sign, bits: u32) -> BigInt {
    let low = value & ones(bits);
    if sign == Sign::Signed && low.bit((bits - 1).into()) { low - (BigInt::one() << bits) } else { low }
}

fn limits(sign: Sign, bits: u32) -> (BigInt, BigInt) {
    if sign == Sign::Signed { (!ones(bits - 1), ones(bits - 1)) } else { (BigInt::ZERO, ones(bits)) }
}

/// Makes all the columns of a thread's value poison if one is.
pub(super) fn spread_poison(environment: &Environment, columns: &mut [Element]) {
    for thread in environment.active_threads() {
        if columns[thread..].iter().step_by(environment.threads).any(|element| element.is_poison()) {
            columns[thread..].iter_mut().step_by(environment.threads).for_each(|element| *element = Element::POISON);
        }
    }
}

pub(super) fn eval(op: IntegerOp, signature: &Signature, columns: &mut Columns) -> Result<(), UndefinedBehaviour> {
    let threads = columns.environment.threads;
    let widths = Widths { argument: signature.arguments[0].bits(), result: signature.result.bits() };
    for thread in columns.environment.active_threads() {
        let [a, b, c] = columns.arguments.map(|argument| Wide::read(argument, threads, thread));
        if let IntegerOp::Div(sign) | IntegerOp::Rem(sign) = op {
            check_division(sign, widths.argument, a.as_ref(), b.as_ref())
                .map_err(|action| UndefinedBehaviour { thread, action })?;
        }
        let value = a.zip(b).zip(c).and_then(|((a, b), c)| widths.compute(op, signature.flags, [a, b, c]));
        Wide::write(value, widths.result, columns.result, threads, thread);
    }
    Ok(())
}

fn check_division(sign: Sign, bits: u32, dividend: Option<&Wide>, divisor: Option<&Wide>) -> Result<(), &'static str> {
    let may_equal = |value: Option<&Wide>, number: BigInt| value.is_none_or(|value| value.may_equal(&number));
    if may_equal(divisor, BigInt::ZERO) {
        return Err(if divisor.is_some_and(Wide::is_defined) { DIVIDES_BY_ZERO } else { DIVIDES_BY_POISON });
    }
    let overflows = sign == Sign::Signed && may_equal(divisor, ones(bits)) && may_equal(dividend, ones(bits - 1) + 1);
    if overflows { Err(DIVISION_OVERFLOWS) } else { Ok(()) }
}

#[derive(Clone, Copy)]
struct Widths {
    argument: u32,
    result: u32,
}

impl Widths {
    fn compute(self, op: IntegerOp, flags: InstFlags, arguments: [Wide; 3]) -> Option<Wide> {
        use IntegerOp::*;
        let least = arguments.each_ref().map(|argument| argument.bits.clone());
        if arguments.iter().all(Wide::is_defined) {
            return self.exactly(op, flags, least).map(Wide::defined);
        }
        // Both extremes are choices that the undefined bits allow, so poison at either is poison.
        (!self.may_be_poison_between(op, flags, &arguments)).then_some(())?;
        let greatest = arguments.each_ref().map(Wide::greatest);
        let (low, high) = (self.exactly(op, flags, least)?, self.exactly(op, flags, greatest)?);
        let [a, b, c] = arguments;
        let moves_bits = match op {
            And | Or | Resize(_) | ReverseBits | SwapBytes => true,
            Wrapping(Arithmetic::Shl) | ShiftRight(_) => b.is_defined(),
            FunnelLeft | FunnelRight => c.is_defined(),
            _ => false,
        };
        let either = a.undefined | b.undefined;
        Some(match op {
            _ if moves_bits => Wide { undefined: &low ^ high, bits: low },
            Xor => Wide { bits: low, undefined: either },
            // Nothing carries downwards.
            Wrapping(arithmetic) if arithmetic != Arithmetic::Shl => Wide { bits: low, undefined: -&either | either },
            _ => Wide::undefined(),
        })
    }

    /// Whether some choice of the undefined bits may give poison, where neither all zeros nor all ones need to.
    fn may_be_poison_between(self, op: IntegerOp, flags: InstFlags, [a, b, _]: &[Wide; 3]) -> bool {
        use IntegerOp::*;
        let (has, top) = (|flag| flags.contains(flag), self.argument - 1);
        match op {
            Wrapping(_) | Resize(_) if has(InstFlags::NSW) => true,
            Wrapping(Arithmetic::Sub) => has(InstFlags::NUW) && a.bits < b.greatest(),
            Div(_) => has(InstFlags::EXACT),
            Compare(..) => has(InstFlags::SAMESIGN) && (&a.undefined | &b.undefined).bit(top.into()),
            Abs => b.greatest().is_one() && a.may_equal(&(BigInt::one() << top)),
            LeadingZeros | TrailingZeros => b.greatest().is_one() && a.may_equal(&BigInt::ZERO),
            _ => false,
        }
    }

    fn exactly(self, op: IntegerOp, flags: InstFlags, [a, b, c]: [BigInt; 3]) -> Option<BigInt> {
        use IntegerOp::*;
        let (bits, has) = (self.argument, |flag| flags.contains(flag));
        let amount = if op.is_shift() { b.to_u32().filter(|&amount| amount < bits)? } else { 0 };
        let both = |sign| (number(&a, sign, bits), number(&b, sign, bits));
        let exact = |arithmetic, sign| match (arithmetic, both(sign)) {
            (Arithmetic::Add, (a, b)) => a + b,
            (Arithmetic::Sub, (a, b)) => a - b,
            (Arithmetic::Mul, (a, b)) => a * b,
            (Arithmetic::Shl, (a, _)) => a << amount,
        };
        let fits = |value: BigInt, sign, bits| number(&value, sign, bits) == value;
        let wraps = |value: &dyn Fn(Sign) -> BigInt| {
            let promises = [(InstFlags::NUW, Sign::Unsigned), (InstFlags::NSW, Sign::Signed)];
            promises.into_iter().any(|(flag, sign)| has(flag) && !fits(value(sign), sign, self.result))
        };
        let order = |sign| both(sign).0.cmp(&both(sign).1);
        let is_negative = |value: &BigInt| value.bit((bits - 1).into());
        let funnel_amount = || (&c % bits).to_u32().unwrap_or_default();
        let reversed = |unit: u32| {
            (0..bits)
                .step_by(unit as usize)
                .fold(BigInt::ZERO, |so_far, at| (so_far << unit) | ((&a >> at) & ones(unit)))
        };
        let is_poison = match op {
            Wrapping(arithmetic) => wraps(&|sign| exact(arithmetic, sign)),
            Resize(_) => wraps(&|sign| both(sign).0) || has(InstFlags::NNEG) && is_negative(&a),
            Or => has(InstFlags::DISJOINT) && !(&a & &b).is_zero(),
            Compare(..) => has(InstFlags::SAMESIGN) && is_negative(&a) != is_negative(&b),
            ShiftRight(_) => has(InstFlags::EXACT) && !(&a & ones(amount)).is_zero(),
            Div(sign) => has(InstFlags::EXACT) && !(both(sign).0 % both(sign).1).is_zero(),
            Abs => b.is_one() && a == ones(bits - 1) + 1,
            LeadingZeros | TrailingZeros => b.is_one() && a.is_zero(),
            _ => false,
        };
        (!is_poison).then(|| match op {
            Wrapping(arithmetic) => exact(arithmetic, Sign::Unsigned),
            Saturating(arithmetic, sign) => {
                let (least, greatest) = limits(sign, bits);
                exact(arithmetic, sign).clamp(least, greatest)
            }
            Overflows(arithmetic, sign) => (!fits(exact(arithmetic, sign), sign, bits)).into(),
            MulHigh(sign) => exact(Arithmetic::Mul, sign) >> bits,
            Div(sign) => both(sign).0 / both(sign).1,
            Rem(sign) => both(sign).0 % both(sign).1,
            And => &a & &b,
            Or => &a | &b,
            Xor => &a ^ &b,
            ShiftRight(sign) => both(sign).0 >> amount,
            FunnelLeft => ((&a << bits) | &b) >> (bits - funnel_amount()),
            FunnelRight => ((&a << bits) | &b) >> funnel_amount(),
            Resize(sign) => both(sign).0,
            Compare(predicate, sign) => {
                let relations = [Relations::LESS, Relations::EQUAL, Relations::GREATER];
                predicate.contains(relations[(order(sign) as i8 + 1) as usize]).into()
            }
            ThreeWayCompare(sign) => (order(sign) as i8).into(),
            Min(sign) => both(sign).0.min(both(sign).1),
            Max(sign) => both(sign).0.max(both(sign).1),
            Abs => both(Sign::Signed).0.abs(),
            LeadingZeros => (u64::from(bits) - a.bits()).into(),
            TrailingZeros => a.trailing_zeros().unwrap_or(bits.into()).into(),
            CountOnes => a.magnitude().count_ones().into(),
            ReverseBits => reversed(1),
            SwapBytes => reversed(8),
        })
    }
}

/// Converts between a float and a wide integer.
pub(super) fn convert(op: FpOp, signature: &Signature, columns: &mut Columns) {
    let (threads, from, to) = (columns.environment.threads, signature.arguments[0], signature.result);
    for thread in columns.environment.active_threads() {
        let value = Wide::read(columns.arguments[0], threads, thread).and_then(|value| {
            if !value.is_defined() {
                return Some(Wide::undefined());
            }
            let converted = match op {
                FpOp::FromInteger(_)
                    if signature.flags.contains(InstFlags::NNEG) && value.bits.bit((from.bits() - 1).into()) =>
                {
                    None
                }
                FpOp::FromInteger(sign) => {
                    let (number, format) = (number(&value.bits, sign, from.bits()), to.format()?);
                    let dropped = number.bits().saturating_sub(64);
                    let is_inexact = number.trailing_zeros().is_some_and(|zeros| zeros < dropped);
                    let top = (number.magnitude() >> dropped).to_u64()? | u64::from(is_inexact);
                    let magnitude = libm::scalbn(rounded_to_odd(top, format), dropped as i32);
                    Some(format.nearest(if number.is_negative() { -magnitude } else { magnitude }).into())
                }
                _ => to_integer(op, from.format()?.decode(value.bits.to_u64()?), to.bits()),
            };
            converted.map(Wide::defined)
        });
        Wide::write(value, to.bits(), columns.result, threads, thread);
    }
}

fn to_integer(op: FpOp, value: f64, bits: u32) -> Option<BigInt> {
    match (op, BigInt::from_f64(value.trunc())) {
        (FpOp::ToInteger(sign), whole) => whole.filter(|whole| number(whole, sign, bits) == *whole),
        (FpOp::ToIntegerSaturating(_), _) if value.is_nan() => Some(BigInt::ZERO),
        (FpOp::ToIntegerSaturating(sign), whole) => {
            let (least, greatest) = limits(sign, bits);
            Some(match whole {
                Some(whole) => whole.clamp(least, greatest),
                None if value < 0.0 => least,
                None => greatest,
            })
        }
        _ => unreachable!("{op:?} takes no wide integer"),
    }
}
