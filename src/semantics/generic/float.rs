//! The value that an ordinary run gives each float operation. Where LLVM allows several, it is the one that llc's code
//! for GFX11 most likely gives.
//!
//! Numbers travel as doubles. A double has more than twice the digits of any narrower format, so a sum, product,
//! quotient or root that is rounded to a double and then to that format is still correctly rounded.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use super::columns::Signature;
use super::element::{Element, ElementType};
use super::integer::{limits, number, typed};
use super::op::{FpOp, Sign};
use crate::ir::InstFlags;
use crate::semantics::bit_vector::low_bits;
use crate::semantics::float::{cosine_of_turns, relation, sine_of_turns};
use crate::semantics::format::{Format, Rounding};
use crate::semantics::mode::Mode;

/// A float operation on scalars.
pub(super) struct Function {
    pub op: FpOp,
    pub signature: Signature,
    pub arity: usize,
    /// `None` for an integer, here and in `result`.
    pub arguments: [Option<Format>; 3],
    pub result: Option<Format>,
    pub mode: Mode,
    /// The format of the result, or else of the first argument.
    pub format: Format,
    compute: fn(&Self, [f64; 3]) -> f64,
}

impl Function {
    pub fn takes(op: FpOp, Signature { arguments, result, .. }: &Signature) -> bool {
        let converts = matches!(op, FpOp::FromInteger(_) | FpOp::ToInteger(_) | FpOp::ToIntegerSaturating(_));
        let fits = |ty: ElementType, is_float: bool| match is_float {
            true => {
                ty.format().is_some()
                    && (converts || matches!(op, FpOp::Convert(_)) || ty.bits() == arguments[0].bits())
            }
            false => converts || ty.bits() <= 64,
        };
        (0..3).all(|index| fits(arguments[index], op.reads_float(index))) && fits(*result, op.writes_float())
    }

    pub fn new(op: FpOp, signature: &Signature, mode: Mode) -> Self {
        let arguments = [0, 1, 2].map(|index| signature.arguments[index].format().filter(|_| op.reads_float(index)));
        let result = signature.result.format().filter(|_| op.writes_float());
        let format = result.or(arguments[0]).expect("a float operation reads or writes a float");
        Self { op, signature: *signature, arity: op.arity(), arguments, result, mode, format, compute: formula(op) }
    }

    /// The result for wholly defined arguments.
    #[inline]
    pub fn ordinary(&self, bits: [u64; 3]) -> Element {
        let mut numbers = [0.0; 3];
        for index in 0..self.arity {
            let flushed = self.arguments[index].filter(|&format| self.flushes_input(format));
            numbers[index] = self.decode(index, flushed.map_or(bits[index], |format| format.flush(bits[index])));
        }
        self.flushed(self.encode(numbers, self.compute(numbers)))
    }

    /// llc computes with bfloats as floats, so those follow the mode of floats.
    pub fn flushes_input(&self, format: Format) -> bool {
        !self.mode.reads_denormals(if format == Format::BF16 { Format::F32 } else { format })
    }

    pub fn flushes_output(&self, format: Format) -> bool {
        !self.mode.writes_denormals(if format == Format::BF16 { Format::F32 } else { format })
    }

    #[inline]
    pub fn flushed(&self, result: Element) -> Element {
        match self.result.filter(|&format| self.flushes_output(format)).zip(result.value()) {
            Some((format, bits)) => Element::defined(format.flush(bits)),
            None => result,
        }
    }

    #[inline]
    pub fn decode(&self, index: usize, bits: u64) -> f64 {
        if let Some(format) = self.arguments[index] {
            return format.decode(bits);
        }
        let sign = if let FpOp::FromInteger(sign) = self.op { sign } else { Sign::Signed };
        let number = number(bits, typed(sign, self.signature.arguments[index].bits()));
        let magnitude = rounded_to_odd(number.unsigned_abs() as u64, self.format);
        if number < 0 { -magnitude } else { magnitude }
    }

    #[inline]
    pub fn compute(&self, numbers: [f64; 3]) -> f64 {
        (self.compute)(self, numbers)
    }

    /// Rounds the `value` that these arguments gave to the result's type, without flushing it.
    #[inline]
    pub fn encode(&self, arguments: [f64; 3], value: f64) -> Element {
        let result = match (self.result, self.op) {
            (Some(format), FpOp::Convert(rounding)) => Element::defined(format.encode(value, rounding)),
            (Some(format), _) => Element::defined(format.encode(value, Rounding::NearestTiesToEven)),
            (None, _) => self.to_integer(value),
        };
        let flags = self.signature.flags;
        if !flags.intersects(InstFlags::NNAN | InstFlags::NINF | InstFlags::NNEG) {
            return result;
        }
        let rounded = self.result.map_or(0.0, |format| format.decode(result.word().bits));
        let is_ruled_out = |number: f64| {
            flags.contains(InstFlags::NNAN) && number.is_nan()
                || flags.contains(InstFlags::NINF) && number.is_infinite()
        };
        let is_negative = flags.contains(InstFlags::NNEG)
            && self.op == FpOp::FromInteger(Sign::Unsigned)
            && arguments[0] >= libm::scalbn(0.5, self.signature.arguments[0].bits() as i32);
        if is_negative || arguments.into_iter().chain([rounded]).any(is_ruled_out) { Element::POISON } else { result }
    }

    fn to_integer(&self, value: f64) -> Element {
        let bits = self.signature.result.bits();
        let sign = match self.op {
            FpOp::Compare(_) => return Element::defined(value as u64),
            FpOp::ToInteger(sign) | FpOp::ToIntegerSaturating(sign) => sign,
            _ => Sign::Signed,
        };
        let ((least, greatest), whole) = (limits(typed(sign, bits)), value as i128);
        let fits = !value.is_nan() && (least..=greatest).contains(&whole);
        match self.op {
            FpOp::ToInteger(_) if !fits => Element::POISON,
            FpOp::RoundToInteger(_) | FpOp::Exponent if !fits => Element::undefined(bits),
            _ => Element::defined(whole.clamp(least, greatest) as u64 & low_bits(bits)),
        }
    }

    /// Outside IEEE mode the hardware treats a signalling NaN like a quiet one, and llc selects the same instruction.
    fn signals(&self, a: f64, b: f64) -> bool {
        self.mode.is_ieee() && (is_signalling(a) || is_signalling(b))
    }

    /// `value` as the next operation would read it.
    fn rounded(&self, value: f64) -> f64 {
        let bits = self.format.nearest(value);
        self.format.decode(if self.flushes_output(self.format) { self.format.flush(bits) } else { bits })
    }

    pub fn fused(&self, arguments: [f64; 3]) -> f64 {
        self.format.fma(arguments, 0, Rounding::NearestTiesToEven)
    }

    pub fn unfused(&self, [a, b, c]: [f64; 3]) -> f64 {
        self.rounded(a * b) + c
    }

    /// The hardware takes its angles in turns, so llc first multiplies by 1/2π. It does that for a bfloat as a float.
    fn turns(&self, radians: f64) -> f64 {
        let format = if self.format == Format::BF16 { Format::F32 } else { self.format };
        let rounded = |value| format.decode(format.nearest(value));
        rounded(radians * rounded(TAU.recip()))
    }
}

/// A double that rounds to `format` as `magnitude` itself would.
pub(super) fn rounded_to_odd(magnitude: u64, format: Format) -> f64 {
    let dropped = low_bits(11_u32.saturating_sub(magnitude.leading_zeros()));
    if format == Format::F64 || magnitude & dropped == 0 {
        return magnitude as f64;
    }
    (magnitude & !dropped | (dropped + 1)) as f64
}

pub(super) fn is_signalling(value: f64) -> bool {
    value.is_nan() && Format::F64.class(value.to_bits()) == 0
}

/// The minimum or maximum, with -0 below +0. A NaN loses.
fn extreme(wanted: Ordering, a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b) == wanted { a } else { b }
}

fn whole(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::NearestTiesToEven => value.round_ties_even(),
        Rounding::NearestTiesToAway => value.round(),
        Rounding::TowardPositive => value.ceil(),
        Rounding::TowardNegative => value.floor(),
        Rounding::TowardZero => value.trunc(),
    }
}

fn formula(op: FpOp) -> fn(&Function, [f64; 3]) -> f64 {
    use FpOp::*;
    use Ordering::{Greater, Less};
    match op {
        Add => |_, [a, b, _]| a + b,
        Sub => |_, [a, b, _]| a - b,
        Mul => |_, [a, b, _]| a * b,
        Div | FastDiv => |_, [a, b, _]| a / b,
        Rem => |_, [a, b, _]| libm::fmod(a, b),
        Fma => Function::fused,
        // GFX11 has no FMA for bfloats.
        MulAdd => |it, numbers| if it.format == Format::BF16 { it.unfused(numbers) } else { it.fused(numbers) },
        Mad => Function::unfused,
        Sqrt => |_, [a, _, _]| a.sqrt(),
        Compare(_) => |it, [a, b, _]| matches!(it.op, Compare(holds) if holds.contains(relation(a, b))).into(),
        MinNum | MinimumNum => |_, [a, b, _]| extreme(Less, a, b),
        MaxNum | MaximumNum => |_, [a, b, _]| extreme(Greater, a, b),
        MinNumIeee => |it, [a, b, _]| if it.signals(a, b) { f64::NAN } else { extreme(Less, a, b) },
        MaxNumIeee => |it, [a, b, _]| if it.signals(a, b) { f64::NAN } else { extreme(Greater, a, b) },
        Minimum => |_, [a, b, _]| if a.is_nan() || b.is_nan() { f64::NAN } else { extreme(Less, a, b) },
        Maximum => |_, [a, b, _]| if a.is_nan() || b.is_nan() { f64::NAN } else { extreme(Greater, a, b) },
        Round(_) | RoundToInteger(_) => |it, [a, _, _]| match it.op {
            Round(rounding) | RoundToInteger(rounding) => whole(a, rounding),
            _ => a,
        },
        Canonicalize | Convert(_) | FromInteger(_) | ToInteger(_) | ToIntegerSaturating(_) => |_, [a, _, _]| a,
        Ldexp => |_, [a, b, _]| libm::scalbn(a, b as i32),
        Mantissa => |_, [a, _, _]| libm::frexp(a).0,
        Exponent => |_, [a, _, _]| libm::frexp(a).1.into(),
        Fraction => |_, [a, _, _]| libm::modf(a).0,
        Exp => |_, [a, _, _]| libm::exp(a),
        Exp2 => |_, [a, _, _]| libm::exp2(a),
        Exp10 => |_, [a, _, _]| libm::exp10(a),
        Log => |_, [a, _, _]| libm::log(a),
        Log2 => |_, [a, _, _]| libm::log2(a),
        Log10 => |_, [a, _, _]| libm::log10(a),
        Sin => |it, [a, _, _]| if it.format == Format::F64 { libm::sin(a) } else { sine_of_turns(it.turns(a)) },
        Cos => |it, [a, _, _]| if it.format == Format::F64 { libm::cos(a) } else { cosine_of_turns(it.turns(a)) },
        Pow | PowI => |_, [a, b, _]| libm::pow(a, b),
    }
}
