//! Generates numbers: typical ones, ones of any magnitude, and the boundary values of each type.

use fastrand::Rng;

use crate::semantics::{Format, low_bits};

/// What an argument or a buffer holds, as far as its type or its use shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::validate) enum Number {
    Unknown,
    Integer(u32),
    Float(Format),
}

impl Number {
    /// The types to try for a value whose type is unknown.
    pub const GUESSES: [Self; 8] = [
        Self::Unknown,
        Self::Float(Format::F16),
        Self::Float(Format::F32),
        Self::Integer(32),
        Self::Float(Format::F16),
        Self::Float(Format::F64),
        Self::Integer(16),
        Self::Integer(64),
    ];

    pub fn bits(self) -> u32 {
        match self {
            Self::Unknown => 32,
            Self::Integer(bits) => bits,
            Self::Float(format) => format.bits(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::validate) enum Style {
    /// Integers that could be sizes, and floats between -2 and 2, whose sums and products neither overflow nor
    /// underflow.
    Typical,
    /// Like `Typical` without negative floats, for square roots and logarithms.
    Positive,
    /// Small whole numbers, on which float arithmetic is exact.
    Small,
    /// Any magnitude.
    Wide,
    /// Uniformly random bits.
    Bits,
    /// Multiples of 256, which can serve as pointers that are loaded from memory.
    Aligned,
    Boundaries,
    /// The function's own constants, and their neighbours.
    Constants,
}

use Style::*;

pub(in crate::validate) const STYLES: [Style; 8] =
    [Typical, Bits, Wide, Constants, Boundaries, Small, Positive, Aligned];

/// How the values of one part of an input are drawn.
#[derive(Clone, Copy, Debug)]
pub(in crate::validate) struct Distribution {
    pub style: Style,
    /// Whether all values have `style`. Otherwise a quarter of them have a random style.
    pub is_pure: bool,
    /// The type to assume for a value whose type is unknown.
    pub guess: Number,
    /// The greatest typical integer.
    pub max_size: u32,
}

impl Distribution {
    pub const MAX_SIZE: u32 = 4096;

    pub fn pure(style: Style) -> Self {
        Self { style, is_pure: true, guess: Number::Unknown, max_size: Self::MAX_SIZE }
    }

    pub fn any(rng: &mut Rng) -> Self {
        Self { is_pure: rng.u8(..3) == 0, guess: pick(rng, &Number::GUESSES), ..Self::pure(pick(rng, &STYLES)) }
    }

    /// A value of `number`'s width.
    pub fn draw(self, number: Number, rng: &mut Rng, dictionary: &Dictionary) -> u64 {
        let style = if self.is_pure || rng.u8(..4) != 0 { self.style } else { pick(rng, &STYLES) };
        let value = match (style, number) {
            (_, Number::Unknown) if self.guess != Number::Unknown => {
                let guess = if self.guess == Number::Integer(64) { Number::Integer(32) } else { self.guess };
                let filled = self.fill(guess, rng, dictionary);
                // Only a dword is wanted, so take the half of a double that has its exponent.
                if guess.bits() == 64 { filled >> 32 } else { filled }
            }
            (Bits, _) => rng.u64(..),
            (Aligned, _) => rng.u64(..) & !0xff,
            (Boundaries, Number::Unknown) => {
                let number = pick(rng, &Number::GUESSES[1..]);
                Self::pure(Boundaries).fill(number, rng, dictionary) >> (32 * rng.u32(..2))
            }
            (Boundaries, _) => boundary(number, rng.usize(..BOUNDARIES)),
            (Constants, _) => dictionary.neighbour(number, rng.usize(..)),
            (Typical | Positive, Number::Unknown) => any_float(rng, style == Typical),
            (Typical | Positive, Number::Integer(_)) => size(rng, self.max_size, dictionary).into(),
            (Typical, Number::Float(format)) => format.nearest(4.0 * rng.f64() - 2.0),
            (Positive, Number::Float(format)) => format.nearest(2.0 * rng.f64()),
            (Small, Number::Float(format)) => {
                format.nearest(f64::from(rng.i32(-16..=16)) / pick(rng, &[1.0, 1.0, 2.0]))
            }
            (Small, _) => rng.u64(..=12) >> rng.u32(..4),
            (Wide, Number::Float(format)) => wide_float(rng, format),
            (Wide, _) => (rng.i64(..) >> rng.u32(64 - number.bits().min(64)..64)) as u64,
        };
        value & low_bits(number.bits())
    }

    /// Packs as many elements as fill a dword, or one if it is wider. Each is drawn separately, so that reading the
    /// wrong half changes the result.
    pub fn fill(self, number: Number, rng: &mut Rng, dictionary: &Dictionary) -> u64 {
        let width = number.bits().max(8);
        (0..32).step_by(width as usize).fold(0, |all, at| all | self.draw(number, rng, dictionary) << at)
    }
}

/// A count of elements: tiny, round, just off round, near one of the function's constants, or anything.
fn size(rng: &mut Rng, max: u32, dictionary: &Dictionary) -> u32 {
    let bits = rng.u32(1..=max.max(2).ilog2());
    let any = rng.u32(1 << (bits - 1)..=1 << bits);
    let size = match rng.u8(..8) {
        0 => rng.u32(1..=4),
        1 => (1 << bits) + rng.u32(..3) - 1,
        2 | 3 => any.next_multiple_of(pick(rng, &[4, 8, 16, 32])),
        4 => dictionary.neighbour(Number::Integer(32), rng.usize(..)) as u32,
        _ => any,
    };
    if (1..=max).contains(&size) { size } else { any }
}

/// A dword that is a moderate float whether it is read as an f32, as two f16 or bf16, or as the top of an f64.
fn any_float(rng: &mut Rng, may_be_negative: bool) -> u64 {
    let signs = if may_be_negative { rng.u64(..) & 0x8000_8000 } else { 0 };
    signs | rng.u64(0x3e80..0x4080) << 16 | rng.u64(0x3400..0x4080)
}

fn wide_float(rng: &mut Rng, format: Format) -> u64 {
    let (fraction_bits, bias) = (format.fraction_bits(), format.bias() as u64);
    let reach = pick(rng, &[4, 4, 12, 33, 66, bias]).min(bias);
    // Whole numbers and ties are where rounding goes wrong.
    let dropped = if rng.u8(..4) == 0 { rng.u32(..fraction_bits) } else { 0 };
    let fraction = rng.u64(..1 << fraction_bits) >> dropped << dropped;
    rng.u64(..) & format.sign() | rng.u64(bias - reach..=bias + reach) << fraction_bits | fraction
}

/// How many boundary values each type has. The first `MAIN_BOUNDARIES` of them are the likeliest to expose a bug. Both
/// counts are prime, as [`super::Sweep`] requires.
pub(super) const BOUNDARIES: usize = 29;
pub(super) const MAIN_BOUNDARIES: usize = 11;

pub(super) fn boundary(number: Number, index: usize) -> u64 {
    let Number::Float(format) = number else {
        let (bits, half) = (number.bits(), number.bits() / 2);
        let [min, middle] = [bits - 1, half].map(|bit| 1_i64 << bit);
        let max = min.wrapping_sub(1);
        #[rustfmt::skip]
        let values: [i64; BOUNDARIES] = [
            0, 1, -1, min, max, 2, middle, middle - 1, bits.into(), i64::from(bits) - 1, middle / 2,
            -2, min.wrapping_add(1), max.wrapping_sub(1), min >> 1, middle / 2 - 1, -middle / 2, -middle, 3, 127, 128,
            255, 256, -128, (1 << 23) - 1, 1 << 23, -(1 << 23), (1 << 24) - 1, 1 << 24,
        ];
        return values[index] as u64 & low_bits(bits);
    };
    let (of, sign, infinity) = (|value| format.nearest(value), format.sign(), format.infinity());
    let least_normal = 1 << format.fraction_bits();
    // From here up every value is a whole number.
    let whole = of(least_normal as f64);
    #[rustfmt::skip]
    let values: [u64; BOUNDARIES] = [
        0, sign, of(1.0), of(-1.0), infinity, sign | infinity, format.nan(), 1, infinity - 1, of(0.5), least_normal,
        infinity + 1, sign | format.nan(), sign | 1, least_normal - 1, sign | (infinity - 1), of(0.5) - 1, of(-0.5),
        of(1.0) - 1, of(1.0) + 1, of(1.5), of(2.5), of(2.0), whole - 1, whole + 1, of(2147483648.0),
        of(-2147483648.0), of(4294967296.0), of(65520.0),
    ];
    values[index]
}

/// The constants that appear in BEFORE or AFTER, like a fuzzer's dictionary.
pub(in crate::validate) struct Dictionary(Vec<u64>);

impl Dictionary {
    pub fn new(mut constants: Vec<u64>) -> Self {
        constants.push(0);
        constants.sort_unstable();
        constants.dedup();
        Self(constants)
    }

    /// How many values [`Self::neighbour`] gives before it comes to their negations.
    pub fn neighbour_count(&self) -> usize {
        3 * self.0.len()
    }

    /// A constant, or one more or less than it. Higher values of `index` give their negations, and then their high
    /// parts.
    pub fn neighbour(&self, number: Number, index: usize) -> u64 {
        let (constant, round) = (self.0[index / 3 % self.0.len()], index / self.neighbour_count());
        let is_literal = (constant as i64) >> 32 == 0 || (constant as i64) >> 31 == -1;
        let constant = match number {
            // A 32-bit literal in an f64 operand gives the high dword.
            Number::Float(Format::F64) if is_literal => constant << 32,
            _ if round % 4 == 2 && number.bits() <= 32 => constant >> number.bits(),
            _ => constant,
        };
        let near = constant.wrapping_add([0, 1, u64::MAX][index % 3]);
        let value = match number {
            Number::Float(format) if round % 4 == 1 => near ^ format.sign(),
            _ if round % 4 == 1 => near.wrapping_neg(),
            _ => near,
        };
        value & low_bits(number.bits())
    }
}

/// Picks one of `items`, which must not be empty.
pub(in crate::validate) fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}
