//! The float formats of 8, 6 and 4 bits. Only conversions, dot products and matrix products read them.

use super::bit_vector::low_bits;
use crate::target::Behaviour;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Minifloat {
    exponent_bits: u8,
    fraction_bits: u8,
    specials: Specials,
}

/// Which bit patterns are not numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// The highest exponent holds the infinities and the NaNs.
    Ieee,
    /// The highest magnitude is a NaN, and there is no infinity.
    NanOnly,
    /// The pattern of -0 is the only NaN, and the bias is one greater than usual.
    Fnuz,
    None,
}

impl Minifloat {
    pub const FP8: Self = Self::new(4, 3, Specials::NanOnly);
    pub const BF8: Self = Self::new(5, 2, Specials::Ieee);
    pub const FP6: Self = Self::new(2, 3, Specials::None);
    pub const BF6: Self = Self::new(3, 2, Specials::None);
    pub const FP4: Self = Self::new(2, 1, Specials::None);

    const fn new(exponent_bits: u8, fraction_bits: u8, specials: Specials) -> Self {
        Self { exponent_bits, fraction_bits, specials }
    }

    /// The format that a word of an opcode's or an intrinsic's name stands for, in lower case.
    pub fn named(name: &str, behaviour: &Behaviour) -> Option<Self> {
        Some(match name {
            "fp8" if behaviour.has_fnuz_floats => Self { specials: Specials::Fnuz, ..Self::FP8 },
            "bf8" if behaviour.has_fnuz_floats => Self { specials: Specials::Fnuz, ..Self::BF8 },
            "fp8" => Self::FP8,
            "bf8" => Self::BF8,
            "fp6" => Self::FP6,
            "bf6" => Self::BF6,
            "fp4" => Self::FP4,
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        u32::from(1 + self.exponent_bits + self.fraction_bits)
    }

    pub fn fraction_bits(self) -> u32 {
        self.fraction_bits.into()
    }

    /// The exponent of the least normal number.
    pub fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - i32::from(self.specials == Specials::Fnuz)
    }

    fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The bits of the greatest finite number.
    fn greatest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign() - 1 - (1 << self.fraction_bits),
            Specials::NanOnly => self.sign() - 2,
            Specials::Fnuz | Specials::None => self.sign() - 1,
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        let (magnitude, is_negative) = (bits & (self.sign() - 1), bits & self.sign() != 0);
        let value = match self.specials {
            Specials::Fnuz if magnitude == 0 && is_negative => f64::NAN,
            Specials::Ieee if magnitude == self.greatest() + 1 => f64::INFINITY,
            _ if magnitude > self.greatest() => f64::NAN,
            _ => {
                let exponent = magnitude >> self.fraction_bits;
                let digits = magnitude & low_bits(self.fraction_bits()) | exponent.min(1) << self.fraction_bits;
                let scale = exponent.max(1) as i32 - 1 + self.least_exponent() - i32::from(self.fraction_bits);
                libm::scalbn(digits as f64, scale)
            }
        };
        if is_negative { -value } else { value }
    }

    /// Rounds to nearest. A number that is too great becomes the greatest if the format has nothing else for it, or if
    /// `saturates` is set. Otherwise it becomes an infinity, or failing that a NaN.
    pub fn encode(self, value: f64, saturates: bool) -> u64 {
        if value.is_nan() {
            return if self.specials == Specials::Fnuz { self.sign() } else { self.sign() - 1 };
        }
        let exponent = libm::ilogb(value).clamp(self.least_exponent(), 1 << self.exponent_bits);
        let digits = libm::scalbn(value.abs(), i32::from(self.fraction_bits) - exponent).round_ties_even() as u32;
        // The leading one of `digits`, and any carry out of it, add to the exponent field.
        let magnitude = u64::from(digits) + (((exponent - self.least_exponent()) as u64) << self.fraction_bits);
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        match self.specials {
            Specials::Fnuz if magnitude == 0 => 0,
            _ if magnitude <= self.greatest() => sign | magnitude,
            _ if saturates => sign | self.greatest(),
            Specials::None => sign | self.greatest(),
            Specials::Fnuz => self.sign(),
            Specials::Ieee | Specials::NanOnly => sign | (self.greatest() + 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::ieee::{Double, Float8E4M3FN, Float8E5M2};
    use rustc_apfloat::{Float, FloatConvert};

    use super::*;

    const FNUZ: [Minifloat; 2] = [Minifloat::new(4, 3, Specials::Fnuz), Minifloat::new(5, 2, Specials::Fnuz)];

    fn agrees_with<T: Float>(format: Minifloat)
    where
        Double: FloatConvert<T>,
    {
        for bits in 0..=format.greatest() {
            let (value, step) = (format.decode(bits), format.decode(bits.max(1)) - format.decode(bits.max(1) - 1));
            for near in (-4..=8).map(|quarters| -value - step * f64::from(quarters) / 4.0) {
                let expected: T = Double::from_bits(near.to_bits().into()).convert(&mut false).value;
                assert_eq!(format.encode(near, false), expected.to_bits() as u64, "{near}");
            }
        }
    }

    #[test]
    fn the_ocp_formats_round_as_soft_float_does() {
        agrees_with::<Float8E4M3FN>(Minifloat::FP8);
        agrees_with::<Float8E5M2>(Minifloat::BF8);
    }

    #[test]
    fn each_format_has_its_published_range() {
        let ranges = [
            (Minifloat::FP8, -9, 448.0),
            (Minifloat::BF8, -16, 57344.0),
            (FNUZ[0], -10, 240.0),
            (FNUZ[1], -17, 57344.0),
            (Minifloat::FP6, -3, 7.5),
            (Minifloat::BF6, -4, 28.0),
            (Minifloat::FP4, -1, 6.0),
        ];
        for (format, least, greatest) in ranges {
            assert_eq!([1, format.greatest()].map(|bits| format.decode(bits)), [2.0_f64.powi(least), greatest]);
            assert_eq!(format.decode(format.encode(-1e9, true)), -greatest);
            assert!((0..=format.greatest()).all(|bits| format.encode(format.decode(bits), false) == bits));
        }
    }

    #[test]
    fn fnuz_has_one_zero_and_one_nan() {
        assert_eq!([-0.0, -1e-9, f64::NAN, 256.0].map(|value| FNUZ[0].encode(value, false)), [0, 0, 0x80, 0x80]);
        assert!(FNUZ[1].decode(0x80).is_nan());
    }
}
