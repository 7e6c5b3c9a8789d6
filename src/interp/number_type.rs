//! Parses and prints typed numbers, such as `f16:1.5` and `i32:-7`.

use std::str::FromStr;

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::parse_integer;
use crate::semantics::{BitVector, Word, low_bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberType {
    Hex(u32),
    Signed(u32),
    Unsigned(u32),
    F16,
    Bf16,
    F32,
    F64,
}

const NAMES: &str = "f16, bf16, f32, f64, and i, u or x (hex) with 8, 16, 32 or 64 bits";

impl FromStr for NumberType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let sized = |prefix| name.strip_prefix(prefix)?.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits));
        let found = match name {
            "f16" => Some(Self::F16),
            "bf16" => Some(Self::Bf16),
            "f32" => Some(Self::F32),
            "f64" => Some(Self::F64),
            "hex" => Some(Self::Hex(32)),
            _ => sized('i').map(Self::Signed).or(sized('u').map(Self::Unsigned)).or(sized('x').map(Self::Hex)),
        };
        found.ok_or_else(|| format!("unknown type `{name}`; the types are {NAMES}"))
    }
}

impl NumberType {
    pub fn bits(self) -> u32 {
        match self {
            Self::Hex(bits) | Self::Signed(bits) | Self::Unsigned(bits) => bits,
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The bits of `text`. A float may be given by its bits too, as `0x3c00`.
    pub fn parse(self, text: &str) -> Result<u64, String> {
        let bits = self.bits();
        let integer = || parse_integer(text).filter(|value| (-1 << (bits - 1)..1 << bits).contains(value));
        let parsed = match self {
            Self::Hex(_) => {
                u64::from_str_radix(text.trim_start_matches("0x"), 16).ok().filter(|&value| value <= low_bits(bits))
            }
            Self::Signed(_) | Self::Unsigned(_) => integer().map(|value| value as u64 & low_bits(bits)),
            _ if text.starts_with("0x") => integer().map(|value| value as u64),
            Self::F16 => parse_float::<Half>(text),
            Self::Bf16 => parse_float::<BFloat>(text),
            Self::F32 => parse_float::<Single>(text),
            Self::F64 => parse_float::<Double>(text),
        };
        parsed.ok_or_else(|| format!("`{text}` is not a number that fits {bits} bits of this type"))
    }

    /// Prints the low bits of `word`. If any is undefined it prints hex, with `?` for each digit that has an undefined
    /// bit.
    pub fn show(self, word: Word) -> String {
        let bits = self.bits();
        match (self, word.low(bits).value()) {
            (Self::Hex(_), _) | (_, None) => format!("{word:?}").split_off(16 - bits as usize / 4),
            (Self::Signed(_), Some(_)) => (word.sign_extended(bits).bits as i64).to_string(),
            (Self::Unsigned(_), Some(value)) => value.to_string(),
            (Self::F16, Some(value)) => self.shortest(value, widen::<Half>(value)),
            (Self::Bf16, Some(value)) => self.shortest(value, widen::<BFloat>(value)),
            (Self::F32, Some(value)) => format!("{:?}", f32::from_bits(value as u32)),
            (Self::F64, Some(value)) => format!("{:?}", f64::from_bits(value)),
        }
    }

    /// The fewest digits that read back as `bits`.
    fn shortest(self, bits: u64, exact: f64) -> String {
        let rounded = (0..5).filter_map(|digits| format!("{exact:.digits$e}").parse::<f64>().ok());
        let mut spellings = rounded.map(|value| format!("{value:?}"));
        spellings.find(|text| self.parse(text) == Ok(bits)).unwrap_or_else(|| format!("{exact:?}"))
    }
}

fn parse_float<F: Float>(text: &str) -> Option<u64> {
    // Rust's parser decides what is a number, because it accepts more spellings of NaN and infinity than `apfloat`
    // does.
    let value = match text.parse::<f64>().ok()? {
        value if value.is_nan() => F::NAN,
        value if value.is_infinite() => {
            if value < 0.0 {
                -F::INFINITY
            } else {
                F::INFINITY
            }
        }
        _ => text.parse::<F>().ok()?,
    };
    Some(value.to_bits() as u64)
}

fn widen<F: FloatConvert<Double>>(bits: u64) -> f64 {
    f64::from_bits(F::from_bits(bits.into()).convert(&mut false).value.to_bits() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_back_as_they_are_shown() {
        let cases = [("f16", "1.5", 0x3e00), ("f16", "0.1", 0x2e66), ("f16", "-inf", 0xfc00), ("bf16", "-2.0", 0xc000)];
        for (ty, text, bits) in
            cases.into_iter().chain([("i8", "-1", 0xff), ("x16", "00ab", 0xab), ("f32", "1.0", 0x3f80_0000)])
        {
            let ty: NumberType = ty.parse().unwrap();
            assert_eq!((ty.parse(text), ty.show(Word::defined(bits))), (Ok(bits), text.into()));
        }
    }

    #[test]
    fn what_does_not_fit_is_refused_and_undefined_bits_show() {
        assert!(NumberType::Unsigned(8).parse("256").is_err() && NumberType::F16.parse("one").is_err());
        assert_eq!(NumberType::F32.show(Word::new(0x3c00, 0xffff)), "????3c00");
    }
}
