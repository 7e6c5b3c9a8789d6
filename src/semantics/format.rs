//! The four float formats, and exact arithmetic in them.
//!
//! Values are passed as `f64`, which holds each format exactly. Rounding to nearest uses the host's arithmetic. The
//! other modes use `rustc_apfloat`, against which the tests also check the first.

pub(crate) use rustc_apfloat::Round as Rounding;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::upper_case_acronyms, reason = "the ISA's own type names")]
pub(crate) enum Format {
    F16,
    BF16,
    F32,
    F64,
}

impl Format {
    pub fn with_bits(bits: u32) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64].into_iter().find(|format| format.bits() == bits)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    pub fn bias(self) -> i32 {
        (1 << (self.bits() - self.fraction_bits() - 2)) - 1
    }

    pub fn least_normal(self) -> f64 {
        power_of_two(1 - self.bias())
    }

    pub fn greatest_below_one(self) -> f64 {
        1.0 - power_of_two(-1 - self.fraction_bits() as i32)
    }

    /// The exponent field that `value` has in this format.
    pub fn biased_exponent(self, value: f64) -> i32 {
        (exponent(value) + self.bias()).max(0)
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits())
    }

    /// The canonical NaN, which is the quiet NaN with the lowest bit pattern.
    pub fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits() - 1)
    }

    /// Replaces a denormal by the zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The position in `V_CMP_CLASS`'s mask: two kinds of NaN, then from -∞ up to +∞.
    pub fn class(self, bits: u64) -> u32 {
        let magnitude = bits & !self.sign();
        if magnitude > self.infinity() {
            return (magnitude >= self.nan()).into();
        }
        let thresholds = [1, 1 << self.fraction_bits(), self.infinity()];
        let rank = thresholds.into_iter().filter(|&threshold| magnitude >= threshold).count() as u32;
        if bits == magnitude { 6 + rank } else { 5 - rank }
    }

    /// The exact value. A signalling NaN stays one.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        if self == Self::F64 {
            return f64::from_bits(bits);
        }
        // The host would make a signalling NaN quiet.
        if self == Self::F32 && !f32::from_bits(bits as u32).is_nan() {
            return f32::from_bits(bits as u32).into();
        }
        let (magnitude, widening) = (bits & !self.sign(), 52 - self.fraction_bits());
        let wide = if magnitude >= self.infinity() {
            Self::F64.infinity() | magnitude << widening
        } else if magnitude >> self.fraction_bits() == 0 {
            (magnitude as f64 * power_of_two(1 - self.bias() - self.fraction_bits() as i32)).to_bits()
        } else {
            (magnitude << widening) + (((1023 - self.bias()) as u64) << 52)
        };
        f64::from_bits(wide | (bits ^ magnitude) << (64 - self.bits()))
    }

    /// The bits of the number that is nearest to `value`.
    pub fn nearest(self, value: f64) -> u64 {
        self.encode(value, Rounding::NearestTiesToEven)
    }

    /// Rounds `value` to this format. Every NaN becomes the canonical one.
    #[inline(always)]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            _ if value.is_nan() => self.nan(),
            (Self::F64, _) => value.to_bits(),
            (Self::F32, Rounding::NearestTiesToEven) => (value as f32).to_bits().into(),
            (_, Rounding::NearestTiesToEven) => self.encode_nearest(value),
            _ => self.encode_softly(widen(value), rounding),
        }
    }

    #[inline]
    fn encode_nearest(self, value: f64) -> u64 {
        let (least, fraction) = (1 - self.bias(), self.fraction_bits());
        let exponent = exponent(value).max(least);
        let magnitude = if exponent > self.bias() {
            self.infinity()
        } else {
            // Adding a power of two whose ULP equals the result's makes the host round at that bit. The significand's
            // leading one, and any carry out of it, then add to the exponent field.
            let shifter = power_of_two(exponent - fraction as i32 + 52);
            ((value.abs() + shifter).to_bits() & ((1 << 52) - 1)) + (((exponent - least) as u64) << fraction)
        };
        if value.is_sign_negative() { magnitude | self.sign() } else { magnitude }
    }

    fn encode_softly(self, value: Quad, rounding: Rounding) -> u64 {
        fn narrow<T: Float>(value: Quad, rounding: Rounding) -> u64
        where
            Quad: FloatConvert<T>,
        {
            value.convert_r(rounding, &mut false).value.to_bits() as u64
        }
        match self {
            Self::F16 => narrow::<Half>(value, rounding),
            Self::BF16 => narrow::<BFloat>(value, rounding),
            Self::F32 => narrow::<Single>(value, rounding),
            Self::F64 => narrow::<Double>(value, rounding),
        }
    }

    /// A number that [`Self::encode`] rounds as it would the exact `(a * b + c) * 2^scale`.
    ///
    /// Unless this format is f64, the factors are no wider than f32.
    #[inline(always)]
    pub fn fma(self, [a, b, c]: [f64; 3], scale: i32, rounding: Rounding) -> f64 {
        match (self, scale, rounding) {
            (Self::F64, 0, Rounding::NearestTiesToEven) => a.mul_add(b, c),
            (_, 0, Rounding::NearestTiesToEven) => sum_to_odd(a * b, c),
            _ => self.fma_softly([a, b, c], scale, rounding),
        }
    }

    #[inline(never)]
    fn fma_softly(self, [a, b, c]: [f64; 3], scale: i32, rounding: Rounding) -> f64 {
        let fused = |rounding| widen(a).mul_add_r(widen(b), widen(c), rounding);
        let truncated = fused(Rounding::TowardZero);
        let sum = if truncated.status.contains(Status::INEXACT) {
            Quad::from_bits(truncated.value.to_bits() | 1)
        } else if truncated.value.is_zero() {
            // The rounding decides which zero a cancellation gives.
            fused(rounding).value
        } else {
            truncated.value
        };
        // A scale of 4096 already overflows or underflows each of our formats, and still fits a quad.
        self.decode(self.encode_softly(sum.scalbn(scale.clamp(-4096, 4096)), rounding))
    }
}

/// For the exponents of normal doubles.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

fn exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

fn widen(value: f64) -> Quad {
    Double::from_bits(value.to_bits().into()).convert(&mut false).value
}

/// The sum, rounded to odd. That avoids double rounding when the result is then rounded to a narrower format.
#[inline]
fn sum_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let part_of_b = sum - a;
    let error = (a - (sum - part_of_b)) + (b - part_of_b);
    if error == 0.0 || !sum.is_finite() {
        return sum;
    }
    let was_rounded_away = (error < 0.0) != (sum < 0.0);
    f64::from_bits((sum.to_bits() - u64::from(was_rounded_away)) | 1)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::semantics::mode::rounding;
    use crate::semantics::tests::awkward_float;

    /// Checks FMA in `format` against `T`'s, in each rounding mode. Half of the addends nearly cancel the product.
    fn fma_agrees<T: Float>(format: Format) {
        let mut rng = Rng::with_seed(1);
        for round in 0..100_000 {
            let rounding = rounding(if round % 8 == 0 { rng.u32(..) } else { 0 });
            let [a, b, mut c] = [(); 3].map(|()| awkward_float(format, &mut rng));
            if rng.bool() {
                c = format.encode(-format.decode(a) * format.decode(b), rounding) ^ rng.u64(..4);
            }
            let [x, y, z] = [a, b, c].map(|bits| T::from_bits(bits.into()));
            let exact = x.mul_add_r(y, z, rounding).value;
            let expected = if exact.is_nan() { format.nan() } else { exact.to_bits() as u64 };
            let actual = format.encode(format.fma([a, b, c].map(|bits| format.decode(bits)), 0, rounding), rounding);
            assert_eq!(actual, expected, "{format:?} {rounding:?}: {a:#x} * {b:#x} + {c:#x}");
        }
    }

    #[test]
    fn fma_rounds_once() {
        fma_agrees::<Half>(Format::F16);
        fma_agrees::<BFloat>(Format::BF16);
        fma_agrees::<Single>(Format::F32);
        fma_agrees::<Double>(Format::F64);
    }

    #[test]
    fn narrowing_agrees_with_soft_float_around_every_tie() {
        let nearest = Rounding::NearestTiesToEven;
        for format in [Format::F16, Format::BF16] {
            for bits in 0..format.infinity() {
                let value = format.decode(bits);
                assert_eq!(format.encode_softly(widen(value), nearest), bits);
                let next = if bits + 1 == format.infinity() {
                    power_of_two(format.bias() + 1)
                } else {
                    format.decode(bits + 1)
                };
                let tie = value.midpoint(next);
                for near in [value, tie.next_down(), tie, -tie.next_up()] {
                    assert_eq!(format.encode(near, nearest), format.encode_softly(widen(near), nearest), "{near:e}");
                }
            }
        }
    }
}
