//! The commonest float arithmetic in integer operations. A solver is given these only where a counterexample needs them,
//! since they make a query much harder.

use super::formula::negated;
use super::operation::{FloatFunction, FloatOp};
use crate::semantics::bit_vector::{BitVector, Count, IntType};
use crate::semantics::format::{Format, Rounding};
use crate::semantics::types::Type;

/// Exponents are computed in this type.
const EXPONENT: IntType = IntType::signed(16);
const EXPONENT_OF_ZERO: i64 = -8000;
const WORD: IntType = IntType::unsigned(64);

#[derive(Clone, Copy)]
struct Number<V> {
    sign: V,
    /// The leading one is bit 63. Bit 0 is also set if nonzero bits were lost below it.
    significand: V,
    /// That of the leading one.
    exponent: V,
    is_infinite: V,
    is_nan: V,
}

fn int<V: BitVector>(value: i64) -> V {
    V::constant(value as u64)
}

fn at_least<V: BitVector>(exponent: V, least: i64) -> V {
    exponent.is_less(int(least), EXPONENT).select(int(least), exponent)
}

/// Shifts right, and sets bit 0 if a one is lost.
fn shift_sticky<V: BitVector>(value: V, amount: V) -> V {
    let amount = amount.is_less(int(63), EXPONENT).select(amount, int(63));
    value.shift_right_by(amount, WORD) | (value & !int::<V>(-1).shift_left_by(amount, 64)).is_nonzero()
}

/// Whether a number that has two bits below its point rounds up, to the nearest or to even.
fn is_nearer_above<V: BitVector>(quarters: V) -> V {
    quarters.bit(1) & (quarters.bit(0) | quarters.bit(2))
}

impl<V: BitVector> Number<V> {
    /// `whole * 2^scale`.
    fn new(sign: V, whole: V, scale: V) -> Self {
        let zeros = whole.count(Count::LeadingZeros);
        let exponent =
            whole.is_nonzero().select(scale.wrapping_add(int(63)).wrapping_sub(zeros), int(EXPONENT_OF_ZERO));
        Self { sign, significand: whole.shift_left_by(zeros, 64), exponent, is_infinite: int(0), is_nan: int(0) }
    }

    fn decode(format: Format, float: V) -> Self {
        let fraction = format.fraction_bits();
        let field = format.magnitude_of(float) >> fraction;
        let scale = at_least(field, 1).wrapping_sub(int(i64::from(format.bias()) + i64::from(fraction)));
        let number = Self::new(format.sign_of(float), float.low(fraction) | field.is_nonzero() << fraction, scale);
        Self { is_infinite: format.reaches(float, format.infinity()), is_nan: format.is_nan(float), ..number }
    }

    fn choose(condition: V, a: Self, b: Self) -> Self {
        let field = |of: fn(Self) -> V| condition.select(of(a), of(b));
        let (sign, significand, exponent) = (field(|it| it.sign), field(|it| it.significand), field(|it| it.exponent));
        Self { sign, significand, exponent, is_infinite: field(|it| it.is_infinite), is_nan: field(|it| it.is_nan) }
    }

    fn encode(self, format: Format, is_to_nearest: bool) -> V {
        let fraction = format.fraction_bits();
        let field = self.exponent.wrapping_add(int(i64::from(format.bias()) - 1));
        let denormal_shift = at_least(int::<V>(0).wrapping_sub(field), 0);
        let quarters = shift_sticky(self.significand, denormal_shift.wrapping_add(int((61 - fraction).into())));
        let round_up = is_nearer_above(quarters) & int(is_to_nearest.into());
        // The leading one, and any carry out of the significand, add to the exponent field.
        let finite = (at_least(field, 0).low(11) << fraction).add_with_carry(quarters >> 2, round_up);
        let too_large = V::constant(format.infinity() - u64::from(!is_to_nearest));
        let magnitude = self.exponent.is_less(int((format.bias() + 1).into()), EXPONENT).select(finite, too_large);
        let magnitude = self.is_infinite.select(V::constant(format.infinity()), format.magnitude_of(magnitude));
        self.is_nan.select(V::constant(format.nan()), magnitude | self.sign << (format.bits() - 1))
    }

    fn plus(self, other: Self) -> Self {
        let is_smaller = self.exponent.is_less(other.exponent, EXPONENT)
            | negated(other.exponent.is_less(self.exponent, EXPONENT))
                & self.significand.is_less(other.significand, WORD);
        let (large, small) = (Self::choose(is_smaller, other, self), Self::choose(is_smaller, self, other));
        let aligned = shift_sticky(small.significand >> 1, large.exponent.wrapping_sub(small.exponent));
        let subtracts = self.sign ^ other.sign;
        let sum = (large.significand >> 1).add_with_carry(aligned ^ subtracts.sign_extended(1), subtracts);
        let finite_sign = sum.is_nonzero().select(large.sign, self.sign & other.sign);
        let sign = self.is_infinite.select(self.sign, other.is_infinite.select(other.sign, finite_sign));
        Self {
            is_infinite: self.is_infinite | other.is_infinite,
            is_nan: self.is_nan | other.is_nan | self.is_infinite & other.is_infinite & subtracts,
            ..Self::new(sign, sum, large.exponent.wrapping_sub(int(62)))
        }
    }

    /// The exact product of two numbers of a `format` that is no wider than f32.
    fn times(self, other: Self, format: Format) -> Self {
        let fraction = format.fraction_bits();
        let [a, b] = [self, other].map(|factor| factor.significand >> (63 - fraction));
        let scale = self.exponent.wrapping_add(other.exponent).wrapping_sub(int((2 * fraction).into()));
        let (is_infinite, product) = (self.is_infinite | other.is_infinite, a.wrapping_mul(b));
        let is_nan = self.is_nan | other.is_nan | is_infinite & negated(a.bit(fraction) & b.bit(fraction));
        Self { is_infinite, is_nan, ..Self::new(self.sign ^ other.sign, product, scale) }
    }

    /// The magnitude in quarters, for an exponent below 62.
    fn quarters(self) -> V {
        shift_sticky(self.significand, int::<V>(61).wrapping_sub(self.exponent))
    }

    /// Rounds to a whole number. `goes_up` is given the magnitude in quarters.
    fn whole(self, goes_up: impl Fn(V) -> V) -> Self {
        let quarters = self.quarters();
        let rounded = Self::new(self.sign, (quarters >> 2).wrapping_add(goes_up(quarters)), int(0));
        Self::choose(self.exponent.is_less(int(53), EXPONENT) & negated(self.is_infinite), rounded, self)
    }

    fn to_integer(self, ty: Type) -> V {
        let ((least, greatest), wide) = (ty.range(), IntType::signed(64));
        let fits = self.exponent.is_less(int(33), EXPONENT) & negated(self.is_infinite);
        let magnitude = fits.select((self.quarters() >> 2).low(33), int(1 << 33));
        let number = self.sign.select(int::<V>(0).wrapping_sub(magnitude), magnitude);
        self.is_nan.select(int(0), number.max(int(least), wide).min(int(greatest), wide))
    }
}

impl FloatFunction {
    /// The value that [`Self::of_one_thread`] gives for defined inputs. `None` if there is no circuit for this function.
    pub fn circuit<V: BitVector>(&self, inputs: [V; 4]) -> Option<V> {
        let (types, mode) = (self.types, self.mode);
        let format = types.result.format().unwrap_or(Format::F64);
        let rounded_as = if types.arguments[0] == Type::Float(Format::F64) { Format::F64 } else { format };
        let rounding = self.output.rounding.unwrap_or_else(|| mode.rounding(rounded_as));
        let is_plain = !self.output.clamp && self.output.scale == 0 && !mode.clamps_f16_overflow();
        if !is_plain || !matches!(rounding, Rounding::NearestTiesToEven | Rounding::TowardZero) {
            return None;
        }
        let argument = |index: usize| match (types.arguments[index], inputs[index]) {
            (Type::Float(format), float) => {
                Number::decode(format, format.flushed_unless(mode.reads_denormals(format), float))
            }
            (_, whole) => {
                Number::new(whole.bit(63), whole.bit(63).select(int::<V>(0).wrapping_sub(whole), whole), int(0))
            }
        };
        let can_multiply = format != Format::F64 && types.arguments[..2] == [types.result; 2];
        let is_inexact = |quarters: V| quarters.low(2).is_nonzero();
        let a = argument(0);
        let number = match self.operation {
            FloatOp::Add => a.plus(argument(1)),
            FloatOp::Mul if can_multiply => a.times(argument(1), format),
            FloatOp::Fma if can_multiply => a.times(argument(1), format).plus(argument(2)),
            FloatOp::Trunc => a.whole(|_| int(0)),
            FloatOp::Floor => a.whole(|quarters| is_inexact(quarters) & a.sign),
            FloatOp::Ceil => a.whole(|quarters| is_inexact(quarters) & negated(a.sign)),
            FloatOp::Nearest => a.whole(is_nearer_above),
            FloatOp::Scale => {
                let power = inputs[1].max(int(-4000), IntType::signed(64)).min(int(4000), IntType::signed(64));
                Number { exponent: a.exponent.wrapping_add(power), ..a }
            }
            FloatOp::Convert => a,
            _ => return None,
        };
        Some(match types.result {
            Type::Float(format) => {
                let encoded = number.encode(format, rounding == Rounding::NearestTiesToEven);
                format.flushed_unless(mode.writes_denormals(format), encoded)
            }
            ty => number.to_integer(ty),
        })
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::semantics::float::OutputModifiers;
    use crate::semantics::tests::awkward_float;
    use crate::semantics::types::Signature;
    use crate::semantics::{Defined, Mode};

    #[test]
    fn each_circuit_gives_what_the_interpreter_does() {
        use FloatOp::*;
        let floats = [Format::F16, Format::BF16, Format::F32, Format::F64].map(Type::Float);
        let integers = [Type::Signed(32), Type::Unsigned(32), Type::Signed(16), Type::Unsigned(8)];
        let mut cases = Vec::new();
        for float in floats {
            cases.extend([Add, Mul, Fma, Trunc, Floor, Ceil, Nearest].map(|operation| (operation, [float; 3], float)));
            cases.push((Scale, [float, Type::Signed(32), float], float));
            cases.extend(floats.into_iter().chain(integers).map(|other| (Convert, [other; 3], float)));
            cases.extend(integers.map(|integer| (Convert, [float; 3], integer)));
        }
        let (mut rng, mut compared) = (Rng::with_seed(1), 0);
        for (operation, arguments, result) in cases.into_iter().flat_map(|case| std::iter::repeat_n(case, 1500)) {
            let [a, mut b, c] = arguments.map(|ty| match ty {
                Type::Float(format) => Defined(awkward_float(format, &mut rng)),
                _ => Defined((rng.i64(..) >> rng.u32(..64)) as u64).extended(ty.as_int()),
            });
            // Nearly equal magnitudes make a sum cancel.
            if operation == Add && rng.bool() {
                b = Defined(a.0 ^ 1 << (result.bits() - 1) ^ rng.u64(..4));
            }
            let mode = Mode(rng.u32(..0x400) & !0xf | if rng.bool() { 0 } else { 0xf });
            let function = FloatFunction {
                operation,
                types: Signature { arguments, result },
                output: OutputModifiers::default(),
                mode,
            };
            let inputs = [a, b, c, Defined(0)];
            if let Some(actual) = function.circuit(inputs) {
                assert_eq!(actual, function.of_one_thread(inputs)[0], "{function:?} {inputs:x?}");
                compared += 1;
            }
        }
        assert!(compared > 100_000);
    }
}
