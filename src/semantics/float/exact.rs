//! Float operations in every format and mode: all four roundings, flushed denormals, `omod` and `clamp`.
//!
//! A NaN result is always the canonical NaN. Hardware approximates the transcendental functions. Here they come from
//! double precision, computed in software, so that every host gives the same bits.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use super::operation::{FloatFunction, FloatOp, OutputModifiers};
use super::{angle, cube, division};
use crate::semantics::batch::{Batch, update};
use crate::semantics::defined::Defined;
use crate::semantics::format::{Format, Rounding};
use crate::semantics::mode::Mode;
use crate::semantics::types::Type;
use crate::target::Relations;

type Numbers<'b> = Batch<'b, Defined>;

/// Turns the arguments into doubles in place, computes with those, and rounds to the result's type.
pub(super) fn eval(&FloatFunction { operation, types, output, mode }: &FloatFunction, batch: &mut Numbers) {
    let mode = operation.effective_mode(mode);
    for (column, ty) in batch.arguments_mut().zip(types.arguments) {
        decode(ty, column, mode);
    }
    // An integer result is exact, so any format will do for it.
    let format = types.result.format().unwrap_or(Format::F64);
    // Narrowing f64 to f32 obeys the rounding mode of f64.
    let rounded_as = if types.arguments[0] == Type::Float(Format::F64) { Format::F64 } else { format };
    let rounding = output.rounding.unwrap_or_else(|| mode.rounding(rounded_as));
    match operation {
        FloatOp::Compare(predicate) => return each_flag(batch, |[a, b, _]| predicate.contains(relation(a, b))),
        FloatOp::DivScale => each_flag(batch, |arguments| division::div_scale(format, arguments).1),
        _ => each_flag(batch, |_| false),
    }
    operation.values(batch, types.result, format, rounding, mode);
    if format == Format::F16 && mode.clamps_f16_overflow() {
        operation.clamp_f16_overflow(batch);
    }
    encode(types.result, batch.values, rounding, output, mode);
}

impl FloatOp {
    /// Under `FP16_OVFL`, only an infinite argument or a division by zero gives an infinity.
    fn clamp_f16_overflow(self, batch: &mut Numbers) {
        const GREATEST: f64 = 65504.0;
        let divisor = match self {
            Self::Rcp | Self::Rsq | Self::Log => Some(0),
            Self::DivFixup => Some(1),
            _ => None,
        };
        for thread in 0..batch.values.len() {
            let (arguments, value) = (batch.arguments_of(thread).map(double), double(batch.values[thread]));
            let may_be_infinite = arguments.iter().any(|argument| argument.is_infinite())
                || divisor.is_some_and(|index| arguments[index] == 0.0);
            if value.is_finite() || !may_be_infinite {
                batch.values[thread] = bits_of(value.clamp(-GREATEST, GREATEST));
            }
        }
    }

    /// The transcendental unit has no f32 denormals, whatever the mode, and the unfused multiply-add has none at all.
    fn effective_mode(self, mode: Mode) -> Mode {
        match self {
            Self::Rcp | Self::Rsq | Self::Sqrt | Self::Exp | Self::Log => mode.flushing_f32(),
            Self::Mad | Self::LegacyMad => mode.flushing_all(),
            _ => mode,
        }
    }

    fn values(self, batch: &mut Numbers, result: Type, format: Format, rounding: Rounding, mode: Mode) {
        let fma = |a, b, c| format.fma([a, b, c], 0, rounding);
        // Adding the zero of the product's own sign changes nothing in any rounding.
        let scaled_product = |a: f64, b: f64, scale| format.fma([a, b, 0.0_f64.copysign(a * b)], scale, rounding);
        let min = |a, b| extreme(Ordering::Less, a, b, mode);
        let max = |a, b| extreme(Ordering::Greater, a, b, mode);
        let minimum = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { min(a, b) };
        let maximum = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { max(a, b) };
        let mad = |a, b, c| fma(format.decode(format.flush(format.encode(scaled_product(a, b, 0), rounding))), 1.0, c);
        match self {
            Self::Add => each(batch, |[a, b, _]| fma(a, 1.0, b)),
            Self::Sub => each(batch, |[a, b, _]| fma(a, 1.0, -b)),
            Self::Mul => each(batch, |[a, b, _]| scaled_product(a, b, 0)),
            Self::Fma => each(batch, |[a, b, c]| fma(a, b, c)),
            Self::LegacyMul => {
                each(batch, |[a, b, _]| if a == 0.0 || b == 0.0 { 0.0 } else { scaled_product(a, b, 0) })
            }
            Self::LegacyFma => {
                each(batch, |[a, b, c]| if a == 0.0 || b == 0.0 { fma(0.0, 0.0, c) } else { fma(a, b, c) })
            }
            Self::Mad => each(batch, |[a, b, c]| mad(a, b, c)),
            Self::LegacyMad => {
                each(batch, |[a, b, c]| if a == 0.0 || b == 0.0 { mad(0.0, 0.0, c) } else { mad(a, b, c) })
            }
            Self::DotOfBytes([of_a, of_b]) => each(batch, |[a, b, c]| {
                let product = |at: u32| of_a.decode(a as u64 >> at) * of_b.decode(b as u64 >> at);
                [0, 8, 16, 24].into_iter().fold(c, |sum, at| sum + product(at))
            }),
            Self::FmaInF32 => each(batch, |[a, b, c]| {
                let rounding = mode.rounding(Format::F32);
                Format::F32.decode(Format::F32.encode(Format::F32.fma([a, b, c], 0, rounding), rounding))
            }),
            Self::Scale if rounding == Rounding::NearestTiesToEven => {
                each(batch, |[a, b, _]| libm::scalbn(a, b as i32))
            }
            Self::Scale => each(batch, |[a, b, _]| scaled_product(a, 1.0, b as i32)),
            Self::DivScale => each(batch, |arguments| division::div_scale(format, arguments).0),
            Self::DivFmas => batch.each_with_flag(|arguments, is_scaled| {
                bits_of(division::div_fmas(format, arguments.map(double), is_scaled.0 != 0, rounding))
            }),
            Self::DivFixup => each(batch, |[a, b, c]| division::div_fixup(format, [a, b, c])),
            Self::TrigPreop => each(batch, |[a, b, _]| angle::trig_preop(a, b as i32)),
            Self::Min => each(batch, |[a, b, _]| min(a, b)),
            Self::Max => each(batch, |[a, b, _]| max(a, b)),
            Self::Median => each(batch, |[a, b, c]| match a.is_nan() || b.is_nan() || c.is_nan() {
                true => min(min(a, b), c),
                // -0 equals +0 in this test, so it drops the first of two zeros and not the greater.
                false if max(max(a, b), c) == a => max(b, c),
                false if max(max(a, b), c) == b => max(a, c),
                false => max(a, b),
            }),
            Self::Min3 => each(batch, |[a, b, c]| min(min(a, b), c)),
            Self::Max3 => each(batch, |[a, b, c]| max(max(a, b), c)),
            Self::MinMax => each(batch, |[a, b, c]| max(min(a, b), c)),
            Self::MaxMin => each(batch, |[a, b, c]| min(max(a, b), c)),
            Self::Minimum => each(batch, |[a, b, _]| minimum(a, b)),
            Self::Maximum => each(batch, |[a, b, _]| maximum(a, b)),
            Self::Minimum3 => each(batch, |[a, b, c]| minimum(minimum(a, b), c)),
            Self::Maximum3 => each(batch, |[a, b, c]| maximum(maximum(a, b), c)),
            Self::MinimumMaximum => each(batch, |[a, b, c]| maximum(minimum(a, b), c)),
            Self::MaximumMinimum => each(batch, |[a, b, c]| minimum(maximum(a, b), c)),
            Self::Floor => each(batch, |[a, _, _]| a.floor()),
            Self::Ceil => each(batch, |[a, _, _]| a.ceil()),
            Self::Trunc => each(batch, |[a, _, _]| a.trunc()),
            Self::Nearest => each(batch, |[a, _, _]| a.round_ties_even()),
            Self::NearestUp => each(batch, |[a, _, _]| (a as f32 + 0.5).floor().into()),
            Self::Fract => each(batch, |[a, _, _]| (a - a.floor()).clamp(0.0, format.greatest_below_one())),
            Self::Mantissa => each(batch, |[a, _, _]| libm::frexp(a).0),
            Self::Exponent => each(batch, |[a, _, _]| libm::frexp(a).1.into()),
            Self::Rcp => each(batch, |[a, _, _]| a.recip()),
            Self::Rsq => each(batch, |[a, _, _]| a.sqrt().recip()),
            Self::Sqrt => each(batch, |[a, _, _]| a.sqrt()),
            Self::Exp => each(batch, |[a, _, _]| libm::exp2(a)),
            Self::Log => each(batch, |[a, _, _]| libm::log2(a)),
            Self::Sin => each(batch, |[a, _, _]| sine_of_turns(a)),
            Self::Cos => each(batch, |[a, _, _]| cosine_of_turns(a)),
            Self::Sixteenths => each(batch, |[a, _, _]| a / 16.0),
            Self::Normalize => {
                each(batch, |[a, _, _]| (a.clamp(-1.0, 1.0) * result.range().1 as f64).round_ties_even())
            }
            Self::LightingMul => each(batch, |[a, b, c]| match b > f32::MIN.into() && c > 0.0 {
                true if a == 0.0 || b == 0.0 => 0.0,
                true => scaled_product(a, b, 0),
                false => f32::MIN.into(),
            }),
            Self::Cube(part) => each(batch, |direction| cube::coordinates(direction)[usize::from(part)]),
            Self::Convert | Self::Compare(_) | Self::PackByte | Self::Pack { .. } => each(batch, |[a, _, _]| a),
        }
    }
}

fn double(Defined(bits): Defined) -> f64 {
    f64::from_bits(bits)
}

fn bits_of(value: f64) -> Defined {
    Defined(value.to_bits())
}

#[inline]
fn each(batch: &mut Numbers, compute: impl Fn([f64; 3]) -> f64) {
    batch.each(|arguments| bits_of(compute(arguments.map(double))));
}

#[inline]
fn each_flag(batch: &mut Numbers, compute: impl Fn([f64; 3]) -> bool) {
    batch.each_flag(|arguments, _| Defined(compute(arguments.map(double)).into()));
}

#[inline]
fn convert(column: &mut [Defined], change: impl Fn(u64) -> u64) {
    update(column, |Defined(bits)| Defined(change(bits)));
}

/// Converts a column of `ty` to doubles. The common formats have their own arms, so that the compiler folds their
/// constants.
fn decode(ty: Type, column: &mut [Defined], mode: Mode) {
    match ty {
        Type::Float(format) if !mode.reads_denormals(format) => {
            convert(column, |bits| format.decode(format.flush(bits)).to_bits());
        }
        Type::Float(Format::F64) => {}
        Type::Float(Format::F32) => convert(column, |bits| Format::F32.decode(bits).to_bits()),
        Type::Float(Format::F16) => convert(column, |bits| Format::F16.decode(bits).to_bits()),
        Type::Float(format) => convert(column, |bits| format.decode(bits).to_bits()),
        Type::Signed(_) | Type::Unsigned(_) => convert(column, |bits| (bits as i64 as f64).to_bits()),
    }
}

/// The reverse of [`decode`].
fn encode(ty: Type, column: &mut [Defined], rounding: Rounding, output: OutputModifiers, mode: Mode) {
    const NEAREST: Rounding = Rounding::NearestTiesToEven;
    let double = f64::from_bits;
    let Type::Float(format) = ty else {
        let (least, greatest) = ty.range();
        return convert(column, |bits| (double(bits) as i64).clamp(least, greatest) as u64);
    };
    let is_plain = rounding == NEAREST && !output.clamp && mode.writes_denormals(format);
    match format {
        Format::F64 if is_plain => convert(column, |bits| Format::F64.encode(double(bits), NEAREST)),
        Format::F32 if is_plain => convert(column, |bits| Format::F32.encode(double(bits), NEAREST)),
        Format::F16 if is_plain => convert(column, |bits| Format::F16.encode(double(bits), NEAREST)),
        _ => convert(column, |bits| finish(format, double(bits), rounding, output, mode)),
    }
}

fn finish(format: Format, mut value: f64, rounding: Rounding, output: OutputModifiers, mode: Mode) -> u64 {
    let encode = |value| {
        let bits = format.encode(value, rounding);
        if mode.writes_denormals(format) { bits } else { format.flush(bits) }
    };
    // Hardware ignores `omod` in IEEE mode, and when denormals are kept. Where it applies, -0 becomes +0.
    if output.scale != 0 && !mode.is_ieee() && !mode.writes_denormals(format) {
        value = format.fma([format.decode(encode(value)), 1.0, 0.0], output.scale.into(), rounding);
    }
    if output.clamp {
        let is_cut_off = if value.is_nan() { mode.clamps_nan_to_zero() } else { value <= 0.0 };
        value = if is_cut_off { 0.0 } else { value.clamp(0.0, 1.0) };
    }
    encode(value)
}

/// The byte that `V_CVT_PK_U8_F32` makes of an f32.
pub(super) fn saturated_byte(bits: u64, mode: Mode) -> u8 {
    let number = Format::F32.decode(if mode.reads_denormals(Format::F32) { bits } else { Format::F32.flush(bits) });
    match mode.rounding(Format::F32) {
        Rounding::NearestTiesToEven => number.round_ties_even() as u8,
        Rounding::TowardPositive => number.ceil() as u8,
        _ => number.floor() as u8,
    }
}

pub(crate) fn relation(a: f64, b: f64) -> Relations {
    match a.partial_cmp(&b) {
        Some(Ordering::Less) => Relations::LESS,
        Some(Ordering::Equal) => Relations::EQUAL,
        Some(Ordering::Greater) => Relations::GREATER,
        None => Relations::UNORDERED,
    }
}

/// The minimum or maximum, with -0 below +0. If one operand is a NaN the result is the other, except that a signalling
/// NaN gives a NaN in IEEE mode.
fn extreme(wanted: Ordering, a: f64, b: f64, mode: Mode) -> f64 {
    let signals = |value: f64| value.is_nan() && Format::F64.class(value.to_bits()) == 0;
    if mode.is_ieee() && (signals(a) || signals(b)) {
        f64::NAN
    } else if b.is_nan() || !a.is_nan() && a.total_cmp(&b) == wanted {
        a
    } else {
        b
    }
}

/// Folds the angle into a quarter turn exactly, so that whole and half turns give zero.
pub(crate) fn sine_of_turns(turns: f64) -> f64 {
    let angle = if turns.abs() <= 0.5 { turns } else { turns - turns.round_ties_even() };
    let folded = if angle.abs() > 0.25 { 0.5_f64.copysign(angle) - angle } else { angle };
    libm::sin(folded * TAU)
}

pub(crate) fn cosine_of_turns(turns: f64) -> f64 {
    sine_of_turns(0.25 - (turns - turns.round_ties_even()).abs())
}
