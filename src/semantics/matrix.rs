//! The arithmetic of WMMA: an element of `D = A * B + C`, from a row of `A` and a column of `B`.
//!
//! AMD does not document how the float forms round intermediate results. We add the exact products to `C` in double
//! precision, and round the sum once, to nearest. Denormals are kept.

use super::bit_vector::BitVector;
use super::format::{Format, Rounding};
use super::word::Word;
use crate::ir::InstRef;
use crate::target::{Family, Role, modifier};

/// The rows and columns of each matrix.
pub(crate) const SIDE: usize = 16;

/// A row of `A` or a column of `B`. Doubles hold the integer forms' products and sums exactly too.
pub(crate) type Factors = [f64; SIDE];

#[derive(Clone, Copy)]
enum Elements {
    Float { factors: Format, sums: Format },
    Integer { bits: u32, clamp: bool },
}

pub(crate) struct MatrixProduct {
    elements: Elements,
    /// The source modifiers of `A`, `B` and `C`.
    modifiers: [i64; 3],
    /// The `TIED` forms preserve the half of each dword of `C` that they do not use.
    keeps_other_half: bool,
}

impl MatrixProduct {
    pub fn decode(inst: InstRef) -> Option<Self> {
        let family = Some(inst.opcode().family()).filter(|_| inst.desc().is_available())?;
        Self::new(family, Role::SOURCES.map(|(_, field)| inst.field(field)), inst.field(Role::Clamp) != 0)
    }

    /// `llvm.amdgcn.wmma.SUMS.16x16x16.FACTORS` with these immediate arguments, and the width of a factor's elements.
    pub fn of_intrinsic(sums: &str, factors: &str, immediates: &[bool]) -> Option<(Self, u32)> {
        use Family::*;
        let (family, factor_bits) = match (sums, factors) {
            ("f32", "f16") => (V_WMMA_F32_16X16X16_F16, 16),
            ("f32", "bf16") => (V_WMMA_F32_16X16X16_BF16, 16),
            ("f16", "f16") => (V_WMMA_F16_16X16X16_F16, 16),
            ("bf16", "bf16") => (V_WMMA_BF16_16X16X16_BF16, 16),
            ("f16", "f16.tied") => (V_WMMA_F16_16X16X16_F16_TIED, 16),
            ("bf16", "bf16.tied") => (V_WMMA_BF16_16X16X16_BF16_TIED, 16),
            ("i32", "iu8") => (V_WMMA_I32_16X16X16_IU8, 8),
            ("i32", "iu4") => (V_WMMA_I32_16X16X16_IU4, 4),
            _ => return None,
        };
        let flag = |is_set: bool, bit| if is_set { bit } else { 0 };
        let (modifiers, clamp) = match *immediates {
            [] => ([0; 3], false),
            [is_high] => ([0, 0, flag(is_high, modifier::OP_SEL)], false),
            [a_is_signed, b_is_signed, clamp] => {
                ([flag(a_is_signed, modifier::NEG), flag(b_is_signed, modifier::NEG), 0], clamp)
            }
            _ => return None,
        };
        Some((Self::new(family, modifiers, clamp)?, factor_bits))
    }

    /// `None` unless `family` is a WMMA instruction.
    fn new(family: Family, modifiers: [i64; 3], clamp: bool) -> Option<Self> {
        use Family::*;
        let float = |factors, sums| Elements::Float { factors, sums };
        let integer = |bits| Elements::Integer { bits, clamp };
        let elements = match family {
            V_WMMA_F32_16X16X16_F16 => float(Format::F16, Format::F32),
            V_WMMA_F32_16X16X16_BF16 => float(Format::BF16, Format::F32),
            V_WMMA_F16_16X16X16_F16 | V_WMMA_F16_16X16X16_F16_TIED => float(Format::F16, Format::F16),
            V_WMMA_BF16_16X16X16_BF16 | V_WMMA_BF16_16X16X16_BF16_TIED => float(Format::BF16, Format::BF16),
            V_WMMA_I32_16X16X16_IU8 => integer(8),
            V_WMMA_I32_16X16X16_IU4 => integer(4),
            _ => return None,
        };
        Some(Self {
            elements,
            modifiers,
            keeps_other_half: matches!(family, V_WMMA_F16_16X16X16_F16_TIED | V_WMMA_BF16_16X16X16_BF16_TIED),
        })
    }

    /// Whether the elements of `C` and `D` fill their dwords.
    pub fn has_wide_sums(&self) -> bool {
        !matches!(self.elements, Elements::Float { sums: Format::F16 | Format::BF16, .. })
    }

    /// Unpacks one thread's part of `A` (source 0) or `B`, of which `read` gives each 64 bits in turn.
    /// `None` if any bit is undefined.
    pub fn factors(&self, source: usize, read: impl Fn(u32) -> Word) -> Option<Factors> {
        let has = |bit| self.modifiers[source] & bit != 0;
        let bits = if let Elements::Integer { bits, .. } = self.elements { bits } else { 16 };
        let mut factors = [0.0; SIDE];
        for (chunk, number) in factors.chunks_mut(64 / bits as usize).zip(0..) {
            let packed = Word::defined(read(number).value()?);
            for (factor, index) in chunk.iter_mut().zip(0..) {
                let element = packed.field(bits * index, bits);
                *factor = match self.elements {
                    Elements::Float { factors: format, .. } => {
                        let is_negated = has(if index % 2 == 0 { modifier::NEG } else { modifier::NEG_HI });
                        format.decode(element.bits ^ u64::from(is_negated) << 15)
                    }
                    // In the integer forms, `neg` says that the elements are signed.
                    Elements::Integer { .. } if has(modifier::NEG) => element.sign_extended(bits).bits as i64 as f64,
                    Elements::Integer { .. } => element.bits as f64,
                };
            }
        }
        Some(factors)
    }

    /// Computes one dword of `D`, from the matching dword `addend` of `C`. A `row` or `column` of `None` is undefined.
    pub fn element(&self, row: Option<&Factors>, column: Option<&Factors>, addend: Word) -> Word {
        let has = |bit| self.modifiers[2] & bit != 0;
        let (offset, bits) = if self.has_wide_sums() { (0, 32) } else { (16 * u32::from(has(modifier::OP_SEL)), 16) };
        let sum = || {
            let (products, addend) = (row?.iter().zip(column?), addend.field(offset, bits).value()?);
            let add_to = |start: f64| products.fold(start, |sum, (a, b)| sum + a * b);
            Some(match self.elements {
                Elements::Float { sums: format, .. } => {
                    let addend = if has(modifier::ABS) { format.decode(addend).abs() } else { format.decode(addend) };
                    let sum = add_to(if has(modifier::NEG) { -addend } else { addend });
                    format.encode(sum, Rounding::NearestTiesToEven)
                }
                Elements::Integer { clamp: true, .. } => add_to((addend as i32).into()) as i32 as u64,
                Elements::Integer { clamp: false, .. } => add_to((addend as i32).into()) as i64 as u64,
            })
        };
        let rest = if self.keeps_other_half { addend } else { Word::UNDEFINED };
        rest.with_field(offset, bits, sum().map_or(Word::UNDEFINED, Word::defined))
    }
}
