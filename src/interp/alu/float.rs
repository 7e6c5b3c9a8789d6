//! Float operations and conversions, with the denormal modes, `omod` and `clamp`.
//!
//! A result is defined only if all the bits of its arguments are, and a NaN result is canonical.
//! Hardware approximates the transcendentals. Here they come from double precision, computed in
//! software, so that every host gives the same bits.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use super::batch::{Batch, update};
use super::format::{Format, Rounding};
use super::meaning::{Meaning, Type};
use super::{Mode, OutputModifiers, helpers};
use crate::interp::threads::Words;
use crate::interp::{ThreadMask, Word};
use crate::target::Relations;

#[derive(Clone, Copy, Debug)]
pub(super) enum FloatOp {
    Add,
    Sub,
    Mul,
    Fma,
    /// Rounds to f32 and then to the result.
    FmaInF32,
    /// Zero times anything is zero, as for `LegacyFma`.
    LegacyMul,
    LegacyFma,
    /// `a * 2^b`.
    Scale,
    DivScale,
    DivFmas,
    DivFixup,
    TrigPreop,
    Min,
    Max,
    Min3,
    Max3,
    Median,
    MinMax,
    MaxMin,
    Compare(Relations),
    Floor,
    Ceil,
    Trunc,
    Nearest,
    /// Ties go towards +∞.
    NearestUp,
    Fract,
    Mantissa,
    Exponent,
    Rcp,
    Rsq,
    Sqrt,
    /// In base 2, like `Log`.
    Exp,
    Log,
    /// Of an angle in turns, like `Cos`.
    Sin,
    Cos,
    /// To an integer, it truncates and saturates, and NaN gives zero.
    Convert,
    Sixteenths,
    /// Maps 1.0 to the result's greatest value.
    Normalize,
    /// `c`, with its byte number `b` replaced by `a`, rounded and saturated.
    PackByte,
    /// `a * b`, or the least finite number where Direct3D's lighting instruction wants that.
    LightingMul,
    /// This one of [`helpers::cube`]'s results.
    Cube(u8),
}

impl FloatOp {
    /// Returns the thread mask of the flags. On the way, arguments and values are the bits of doubles.
    pub fn eval(self, meaning: &Meaning, batch: &mut Batch, output: OutputModifiers, mode: Mode) -> Word {
        if matches!(self, Self::PackByte) {
            batch.each(|arguments| pack_byte(arguments, mode));
            return Word::ZERO;
        }
        let mode = if self.flushes_f32() { mode.flushing_f32() } else { mode };
        for (words, &ty) in batch.arguments.iter_mut().zip(&meaning.sources) {
            decode(ty, words, batch.threads, mode);
        }
        // An integer result is exact, so any format will do for it.
        let format = meaning.result.format().unwrap_or(Format::F64);
        let rounding = output.rounding.unwrap_or_else(|| mode.rounding(self.rounded_as(meaning, format)));
        let flags = match self {
            Self::Compare(predicate) => return ballot(batch, |[a, b, _]| predicate.contains(relation(a, b))),
            Self::DivScale => ballot(batch, |arguments| helpers::div_scale(format, arguments).1),
            _ => Word::ZERO,
        };
        self.values(batch, meaning.result, format, rounding, mode);
        if format == Format::F16 && mode.clamps_f16_overflow() {
            self.clamp_f16_overflow(batch);
        }
        encode(meaning.result, batch, rounding, output, mode);
        flags
    }

    /// Under `FP16_OVFL`, only an infinite argument or a division by zero gives an infinity.
    fn clamp_f16_overflow(self, batch: &mut Batch) {
        const GREATEST: f64 = 65504.0;
        let divisor = match self {
            Self::Rcp | Self::Rsq | Self::Log => Some(0),
            Self::DivFixup => Some(1),
            _ => None,
        };
        for thread in batch.threads.iter() {
            let argument = |words: &Words| f64::from_bits(words[thread].bits);
            let may_be_infinite = batch.arguments.iter().any(|words| argument(words).is_infinite())
                || divisor.is_some_and(|index| argument(&batch.arguments[index]) == 0.0);
            let value = batch.values[thread].value().map(f64::from_bits);
            if let Some(value) = value.filter(|value| value.is_finite() || !may_be_infinite) {
                batch.values[thread] = word(value.clamp(-GREATEST, GREATEST));
            }
        }
    }

    /// The transcendental unit has no f32 denormals, whatever the mode.
    fn flushes_f32(self) -> bool {
        matches!(self, Self::Rcp | Self::Rsq | Self::Sqrt | Self::Exp | Self::Log)
    }

    /// Narrowing f64 to f32 obeys the rounding mode of f64.
    fn rounded_as(self, meaning: &Meaning, result: Format) -> Format {
        if meaning.sources[0] == Type::Float(Format::F64) { Format::F64 } else { result }
    }

    fn values(self, batch: &mut Batch, result: Type, format: Format, rounding: Rounding, mode: Mode) {
        let fma = |a, b, c| format.fma([a, b, c], 0, rounding);
        // Adding the zero of the product's own sign changes nothing in any rounding.
        let scaled_product = |a: f64, b: f64, scale| format.fma([a, b, 0.0_f64.copysign(a * b)], scale, rounding);
        let min = |a, b| extreme(Ordering::Less, a, b, mode);
        let max = |a, b| extreme(Ordering::Greater, a, b, mode);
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
            Self::FmaInF32 => each(batch, |[a, b, c]| {
                let rounding = mode.rounding(Format::F32);
                Format::F32.decode(Format::F32.encode(Format::F32.fma([a, b, c], 0, rounding), rounding))
            }),
            Self::Scale if rounding == Rounding::NearestTiesToEven => {
                each(batch, |[a, b, _]| libm::scalbn(a, b as i32))
            }
            Self::Scale => each(batch, |[a, b, _]| scaled_product(a, 1.0, b as i32)),
            Self::DivScale => each(batch, |arguments| helpers::div_scale(format, arguments).0),
            Self::DivFmas => batch.each_with_flag(|arguments, flag| match (doubles(arguments), flag.truth()) {
                (Some(arguments), Some(is_scaled)) => word(helpers::div_fmas(format, arguments, is_scaled, rounding)),
                _ => Word::UNDEFINED,
            }),
            Self::DivFixup => each(batch, |[a, b, c]| helpers::div_fixup(format, [a, b, c])),
            Self::TrigPreop => each(batch, |[a, b, _]| helpers::trig_preop(a, b as i32)),
            Self::Min => each(batch, |[a, b, _]| min(a, b)),
            Self::Max => each(batch, |[a, b, _]| max(a, b)),
            Self::Median => each(batch, |[a, b, c]| match a.is_nan() || b.is_nan() || c.is_nan() {
                true => min(min(a, b), c),
                // The zeros are equal here, so this drops the first of them and not the greater.
                false if max(max(a, b), c) == a => max(b, c),
                false if max(max(a, b), c) == b => max(a, c),
                false => max(a, b),
            }),
            Self::Min3 => each(batch, |[a, b, c]| min(min(a, b), c)),
            Self::Max3 => each(batch, |[a, b, c]| max(max(a, b), c)),
            Self::MinMax => each(batch, |[a, b, c]| max(min(a, b), c)),
            Self::MaxMin => each(batch, |[a, b, c]| min(max(a, b), c)),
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
            Self::Sin => each(batch, |[a, _, _]| sine(a)),
            Self::Cos => each(batch, |[a, _, _]| sine(0.25 - (a - a.round_ties_even()).abs())),
            Self::Sixteenths => each(batch, |[a, _, _]| a / 16.0),
            Self::Normalize => {
                each(batch, |[a, _, _]| (a.clamp(-1.0, 1.0) * result.range().1 as f64).round_ties_even())
            }
            Self::LightingMul => each(batch, |[a, b, c]| match b > f32::MIN.into() && c > 0.0 {
                true if a == 0.0 || b == 0.0 => 0.0,
                true => scaled_product(a, b, 0),
                false => f32::MIN.into(),
            }),
            Self::Cube(part) => each(batch, |direction| helpers::cube(direction)[usize::from(part)]),
            Self::Convert | Self::Compare(_) | Self::PackByte => each(batch, |[a, _, _]| a),
        }
    }
}

fn word(value: f64) -> Word {
    Word::defined(value.to_bits())
}

#[inline]
fn doubles([a, b, c]: [Word; 3]) -> Option<[f64; 3]> {
    (a.known & b.known & c.known == u64::MAX).then(|| [a.bits, b.bits, c.bits].map(f64::from_bits))
}

#[inline]
fn each(batch: &mut Batch, compute: impl Fn([f64; 3]) -> f64) {
    batch.each(|arguments| doubles(arguments).map_or(Word::UNDEFINED, |arguments| word(compute(arguments))));
}

#[inline]
fn ballot(batch: &Batch, vote: impl Fn([f64; 3]) -> bool) -> Word {
    batch.ballot(|arguments, _| doubles(arguments).map_or(Word::UNDEFINED_FLAG, |arguments| vote(arguments).into()))
}

/// Changes the numbers among `words`. One with an undefined bit becomes wholly undefined.
#[inline]
fn convert(words: &mut Words, threads: ThreadMask, change: impl Fn(u64) -> u64) {
    update(words, threads, |word| word.value().map_or(Word::UNDEFINED, |bits| Word::defined(change(bits))));
}

/// From `ty` to doubles. The usual formats have arms of their own, in which their constants fold.
fn decode(ty: Type, words: &mut Words, threads: ThreadMask, mode: Mode) {
    match ty {
        Type::Float(format) if !mode.reads_denormals(format) => {
            convert(words, threads, |bits| format.decode(format.flush(bits)).to_bits());
        }
        Type::Float(Format::F64) => {}
        Type::Float(Format::F32) => convert(words, threads, |bits| Format::F32.decode(bits).to_bits()),
        Type::Float(Format::F16) => convert(words, threads, |bits| Format::F16.decode(bits).to_bits()),
        Type::Float(format) => convert(words, threads, |bits| format.decode(bits).to_bits()),
        Type::Signed(_) | Type::Unsigned(_) => convert(words, threads, |bits| (bits as i64 as f64).to_bits()),
    }
}

/// The reverse of [`decode`], for the values of `batch`.
fn encode(ty: Type, batch: &mut Batch, rounding: Rounding, output: OutputModifiers, mode: Mode) {
    const NEAREST: Rounding = Rounding::NearestTiesToEven;
    let (words, threads, double) = (&mut *batch.values, batch.threads, f64::from_bits);
    let Type::Float(format) = ty else {
        let (least, greatest) = ty.range();
        return convert(words, threads, |bits| (double(bits) as i64).clamp(least, greatest) as u64);
    };
    let is_plain = rounding == NEAREST && !output.clamp && mode.writes_denormals(format);
    match format {
        Format::F64 if is_plain => convert(words, threads, |bits| Format::F64.encode(double(bits), NEAREST)),
        Format::F32 if is_plain => convert(words, threads, |bits| Format::F32.encode(double(bits), NEAREST)),
        Format::F16 if is_plain => convert(words, threads, |bits| Format::F16.encode(double(bits), NEAREST)),
        _ => convert(words, threads, |bits| finish(format, double(bits), rounding, output, mode)),
    }
}

fn finish(format: Format, mut value: f64, rounding: Rounding, output: OutputModifiers, mode: Mode) -> u64 {
    let encode = |value| {
        let bits = format.encode(value, rounding);
        if mode.writes_denormals(format) { bits } else { format.flush(bits) }
    };
    // Hardware ignores `omod` where it would break IEEE rules. Elsewhere it also loses a zero's sign.
    if output.scale != 0 && !mode.is_ieee() && !mode.writes_denormals(format) {
        value = format.fma([format.decode(encode(value)), 1.0, 0.0], output.scale.into(), rounding);
    }
    if output.clamp {
        let is_cut_off = if value.is_nan() { mode.clamps_nan_to_zero() } else { value <= 0.0 };
        value = if is_cut_off { 0.0 } else { value.clamp(0.0, 1.0) };
    }
    encode(value)
}

fn pack_byte([number, position, bytes]: [Word; 3], mode: Mode) -> Word {
    let byte = number.value().map_or(Word::UNDEFINED, |bits| {
        let number = Format::F32.decode(if mode.reads_denormals(Format::F32) { bits } else { Format::F32.flush(bits) });
        let rounded = match mode.rounding(Format::F32) {
            Rounding::NearestTiesToEven => number.round_ties_even(),
            Rounding::TowardPositive => number.ceil(),
            _ => number.floor(),
        };
        Word::defined((rounded as u8).into())
    });
    position.value().map_or(Word::UNDEFINED, |position| bytes.with_field(8 * position as u32, 8, byte))
}

fn relation(a: f64, b: f64) -> Relations {
    match a.partial_cmp(&b) {
        Some(Ordering::Less) => Relations::LESS,
        Some(Ordering::Equal) => Relations::EQUAL,
        Some(Ordering::Greater) => Relations::GREATER,
        None => Relations::UNORDERED,
    }
}

/// The minimum or maximum, with -0 below +0. A NaN loses, unless it signals in IEEE mode.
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
fn sine(turns: f64) -> f64 {
    let angle = if turns.abs() <= 0.5 { turns } else { turns - turns.round_ties_even() };
    let folded = if angle.abs() > 0.25 { 0.5_f64.copysign(angle) - angle } else { angle };
    libm::sin(folded * TAU)
}
