//! The types of generated values, and constants for them.

use std::fmt;

use fastrand::Rng;

use crate::semantics::low_bits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    /// Of at most 64 bits.
    Integer(u32),
    Half,
    BFloat,
    Float,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub scalar: Scalar,
    /// More than one for a vector.
    pub count: u32,
}

impl Type {
    pub const I1: Self = Self::of(Scalar::Integer(1));
    pub const I32: Self = Self::of(Scalar::Integer(32));

    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, count: 1 }
    }

    /// The width of one element.
    pub fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Integer(bits) => bits,
            Scalar::Half | Scalar::BFloat => 16,
            Scalar::Float => 32,
            Scalar::Double => 64,
        }
    }

    pub fn is_float(self) -> bool {
        !matches!(self.scalar, Scalar::Integer(_))
    }

    pub fn is_boolean(self) -> bool {
        self.bits() == 1
    }

    /// An integer, but not a boolean.
    pub fn is_integer(self) -> bool {
        !self.is_float() && !self.is_boolean()
    }

    pub fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn with_bits(self, bits: u32) -> Self {
        self.with(Scalar::Integer(bits))
    }

    /// The type in which such a value is loaded and stored. LLVM leaves the padding of other widths undefined.
    pub fn in_memory(self) -> Self {
        if self.is_float() { self } else { self.with_bits(self.bits().next_power_of_two().max(8)) }
    }

    /// As the name of an intrinsic spells it.
    pub fn mangled(self) -> String {
        let kind = match self.scalar {
            Scalar::Integer(_) => "i",
            Scalar::BFloat => "bf",
            _ => "f",
        };
        let count = if self.count == 1 { String::new() } else { format!("v{}", self.count) };
        format!("{count}{kind}{}", self.bits())
    }

    /// The constant that has `element` everywhere.
    pub fn splat(self, element: impl fmt::Display) -> String {
        if self.count == 1 { element.to_string() } else { format!("splat ({} {element})", Self::of(self.scalar)) }
    }

    /// The integer constant with the low bits of `value` in each element.
    pub fn integer(self, value: u64) -> String {
        let unused = 64 - self.bits();
        if self.is_boolean() { self.splat(value & 1 != 0) } else { self.splat((value << unused) as i64 >> unused) }
    }

    pub fn random_constant(self, rng: &mut Rng) -> String {
        let element = Self::of(self.scalar);
        match self.count {
            1 if self.is_float() => interesting_float(self.scalar, rng),
            1 => self.integer(interesting_integer(self.bits(), rng)),
            _ if rng.bool() => self.splat(element.random_constant(rng)),
            count => {
                let elements = (0..count).map(|_| format!("{element} {}", element.random_constant(rng)));
                format!("<{}>", Vec::from_iter(elements).join(", "))
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.scalar {
            _ if self.count > 1 => write!(out, "<{} x {}>", self.count, Self::of(self.scalar)),
            Scalar::Integer(bits) => write!(out, "i{bits}"),
            Scalar::Half => out.write_str("half"),
            Scalar::BFloat => out.write_str("bfloat"),
            Scalar::Float => out.write_str("float"),
            Scalar::Double => out.write_str("double"),
        }
    }
}

/// A value of the kinds that folds look for: an inline constant, a mask, a power of two, or a neighbour of one.
pub(in crate::hunt) fn interesting_integer(bits: u32, rng: &mut Rng) -> u64 {
    let width = if rng.bool() { rng.u32(1..=bits) } else { (8 * rng.u32(1..=4)).min(bits) };
    let value = match rng.u8(..10) {
        0 | 1 => rng.i64(-2..=3) as u64,
        2 => rng.i64(-17..=65) as u64,
        3 | 4 => low_bits(width),
        5 => (1u64 << (width - 1)).wrapping_add_signed(rng.i64(-1..=1)),
        6 => !low_bits(width - 1),
        7 => low_bits(width) << (8 * rng.u32(..bits.div_ceil(8))),
        8 => 1 << rng.u32(..bits),
        _ => rng.u64(..),
    };
    value & low_bits(bits)
}

fn interesting_float(scalar: Scalar, rng: &mut Rng) -> String {
    // Each of these is exact in every format.
    const EXACT: [f64; 14] = [0.0, 0.0, -0.0, 1.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 4.0, 3.0, 0.375, 255.0];
    // With the top bit of its exponent clear, a float is finite.
    match (rng.u8(..12), scalar) {
        (0, _) => format!("0x{:016X}", if rng.bool() { f64::INFINITY } else { f64::NEG_INFINITY }.to_bits()),
        (1, Scalar::Half) => format!("0xH{:04X}", rng.u16(..) & !(1 << 14)),
        (1, Scalar::BFloat) => format!("0xR{:04X}", rng.u16(..) & !(1 << 14)),
        (1, Scalar::Float) => format!("0x{:016X}", f64::from(f32::from_bits(rng.u32(..) & !(1 << 30))).to_bits()),
        (1, _) => format!("0x{:016X}", rng.u64(..) & !(1 << 62)),
        _ => format!("{:?}", EXACT[rng.usize(..EXACT.len())]),
    }
}
