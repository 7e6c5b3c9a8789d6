//! Float operations and conversions, with the denormal modes, `omod` and `clamp`.
//!
//! A result is defined only if all the bits of its arguments are, and a NaN result is canonical.
//! Hardware approximates the transcendentals. Here they come from double precision, computed in
//! software, so that every host gives the same bits.

use std::cmp::Ordering;
use std::f64::consts::TAU;

use super::format::{Format, Rounding};
use super::meaning::{Meaning, Type};
use super::{Mode, OutputModifiers, Outputs, helpers};
use crate::interp::Word;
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
}

impl FloatOp {
    #[inline]
    pub fn eval(
        self,
        meaning: &Meaning,
        sources: [Word; 3],
        flag: Word,
        output: OutputModifiers,
        mode: Mode,
    ) -> Outputs {
        let [a, b, c] = sources;
        if a.known & b.known & c.known & flag.known != u64::MAX {
            return Outputs { value: Word::UNDEFINED, flag: Word::UNDEFINED_FLAG };
        }
        let mode = if self.flushes_f32() { mode.flushing_f32() } else { mode };
        let argument = |index: usize, word: Word| decode(meaning.sources[index], word.bits, mode);
        let arguments = [argument(0, a), argument(1, b), argument(2, c)];
        // An integer result is exact, so any format will do for it.
        let format = meaning.result.format().unwrap_or(Format::F64);
        let rounding = output.rounding.unwrap_or_else(|| mode.rounding(self.rounded_as(meaning, format)));
        let (value, flag) = match self {
            Self::Compare(predicate) => return compare(predicate, arguments),
            Self::DivScale => helpers::div_scale(format, arguments),
            Self::DivFmas => (helpers::div_fmas(format, arguments, flag.bits != 0, rounding), false),
            _ => (self.value(meaning.result, format, arguments, rounding, mode), false),
        };
        let bits = match meaning.result {
            Type::Float(_) => finish(format, value, rounding, output, mode),
            integer => (value as i64).clamp(integer.range().0, integer.range().1) as u64,
        };
        Outputs { value: Word::defined(bits), flag: flag.into() }
    }

    /// The transcendental unit has no f32 denormals, whatever the mode.
    fn flushes_f32(self) -> bool {
        matches!(self, Self::Rcp | Self::Rsq | Self::Sqrt | Self::Exp | Self::Log)
    }

    /// Narrowing f64 to f32 obeys the rounding mode of f64.
    fn rounded_as(self, meaning: &Meaning, result: Format) -> Format {
        if meaning.sources[0] == Type::Float(Format::F64) { Format::F64 } else { result }
    }

    #[inline]
    fn value(self, result: Type, format: Format, [a, b, c]: [f64; 3], rounding: Rounding, mode: Mode) -> f64 {
        let fma = |a, b, c| format.fma([a, b, c], 0, rounding);
        // Adding the zero of the product's own sign changes nothing in any rounding.
        let scaled_product = |b, scale| format.fma([a, b, 0.0_f64.copysign(a * b)], scale, rounding);
        let min = |a, b| extreme(Ordering::Less, a, b, mode);
        let max = |a, b| extreme(Ordering::Greater, a, b, mode);
        match self {
            Self::Add => fma(a, 1.0, b),
            Self::Sub => fma(a, 1.0, -b),
            Self::LegacyMul | Self::LegacyFma if a == 0.0 || b == 0.0 => fma(0.0, 0.0, c),
            Self::Mul | Self::LegacyMul => scaled_product(b, 0),
            Self::Fma | Self::LegacyFma => fma(a, b, c),
            Self::FmaInF32 => {
                let rounding = mode.rounding(Format::F32);
                Format::F32.decode(Format::F32.encode(Format::F32.fma([a, b, c], 0, rounding), rounding))
            }
            Self::Scale if rounding == Rounding::NearestTiesToEven => libm::scalbn(a, b as i32),
            Self::Scale => scaled_product(1.0, b as i32),
            Self::DivFixup => helpers::div_fixup(format, [a, b, c]),
            Self::TrigPreop => helpers::trig_preop(a, b as i32),
            Self::Min => min(a, b),
            Self::Max => max(a, b),
            Self::Median if !(a.is_nan() || b.is_nan() || c.is_nan()) => max(min(a, b), min(max(a, b), c)),
            Self::Min3 | Self::Median => min(min(a, b), c),
            Self::Max3 => max(max(a, b), c),
            Self::MinMax => max(min(a, b), c),
            Self::MaxMin => min(max(a, b), c),
            Self::Floor => a.floor(),
            Self::Ceil => a.ceil(),
            Self::Trunc => a.trunc(),
            Self::Nearest => a.round_ties_even(),
            Self::NearestUp => (a + 0.5).floor(),
            Self::Fract => (a - a.floor()).clamp(0.0, format.greatest_below_one()),
            Self::Mantissa => libm::frexp(a).0,
            Self::Exponent => libm::frexp(a).1.into(),
            Self::Rcp => a.recip(),
            Self::Rsq => a.sqrt().recip(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => libm::exp2(a),
            Self::Log => libm::log2(a),
            Self::Sin => sine(a),
            Self::Cos => sine(0.25 - (a - a.round_ties_even()).abs()),
            Self::Sixteenths => a / 16.0,
            Self::Normalize => (a.clamp(-1.0, 1.0) * result.range().1 as f64).round_ties_even(),
            Self::Convert | Self::Compare(_) | Self::DivScale | Self::DivFmas => a,
        }
    }
}

#[inline]
fn decode(ty: Type, bits: u64, mode: Mode) -> f64 {
    match ty {
        Type::Float(format) if mode.reads_denormals(format) => format.decode(bits),
        Type::Float(format) => format.decode(format.flush(bits)),
        Type::Signed(_) | Type::Unsigned(_) => bits as i64 as f64,
    }
}

#[inline]
fn finish(format: Format, mut value: f64, rounding: Rounding, output: OutputModifiers, mode: Mode) -> u64 {
    let encode = |value| {
        let bits = format.encode(value, rounding);
        if mode.writes_denormals(format) { bits } else { format.flush(bits) }
    };
    // Hardware ignores `omod` where it would break IEEE rules. Elsewhere it also loses a zero's sign.
    if output.scale != 0 && !mode.is_ieee() && !mode.writes_denormals(format) {
        value = format.fma([format.decode(encode(value)), 1.0, 0.0], output.scale, rounding);
    }
    if output.clamp {
        let is_cut_off = if value.is_nan() { mode.clamps_nan_to_zero() } else { value <= 0.0 };
        value = if is_cut_off { 0.0 } else { value.clamp(0.0, 1.0) };
    }
    encode(value)
}

fn compare(predicate: Relations, [a, b, _]: [f64; 3]) -> Outputs {
    let relation = match a.partial_cmp(&b) {
        Some(Ordering::Less) => Relations::LESS,
        Some(Ordering::Equal) => Relations::EQUAL,
        Some(Ordering::Greater) => Relations::GREATER,
        None => Relations::UNORDERED,
    };
    Outputs { value: Word::UNDEFINED, flag: predicate.contains(relation).into() }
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
