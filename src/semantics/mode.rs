//! The hardware's `MODE` register.

use super::format::{Format, Rounding};
use crate::ir::FloatMode;
use crate::target::Behaviour;

const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;

/// Rounding in bits 0 to 3 and denormals in 4 to 7, then `DX10_CLAMP` and `IEEE`. In each group
/// of four, the low two bits are for f32 and the high two for the other formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mode(pub u32);

impl Mode {
    /// The mode that a chip acts on if these bits are written to its register.
    pub fn on(self, behaviour: &Behaviour) -> Self {
        if behaviour.has_ieee_mode { self } else { Self(self.0 & !IEEE | DX10_CLAMP) }
    }

    /// The offset and the width of the bits that the `hwreg` operand of `S_SETREG` or `S_GETREG` names. `None` if they
    /// lie in another register.
    pub fn field(hwreg: u32) -> Option<(u32, u32)> {
        const MODE_REGISTER: u32 = 1;
        (hwreg & 63 == MODE_REGISTER).then_some((hwreg >> 6 & 31, (hwreg >> 11 & 31) + 1))
    }

    fn for_format(self, format: Format) -> u32 {
        if format == Format::F32 { self.0 } else { self.0 >> 2 }
    }

    pub(super) fn rounding(self, format: Format) -> Rounding {
        rounding(self.for_format(format))
    }

    pub(super) fn reads_denormals(self, format: Format) -> bool {
        self.for_format(format) & 1 << 4 != 0
    }

    pub(super) fn writes_denormals(self, format: Format) -> bool {
        self.for_format(format) & 1 << 5 != 0
    }

    pub(super) fn flushing_f32(self) -> Self {
        Self(self.0 & !(0b11 << 4))
    }

    pub(super) fn flushing_all(self) -> Self {
        Self(self.0 & !(0b1111 << 4))
    }

    pub(super) fn clamps_nan_to_zero(self) -> bool {
        self.0 & DX10_CLAMP != 0
    }

    pub(super) fn clamps_f16_overflow(self) -> bool {
        self.0 & 1 << 23 != 0
    }

    pub(super) fn without_ieee(self) -> Self {
        Self(self.0 & !IEEE)
    }

    /// Whether it rounds to nearest and lets halves overflow, as the operations of LLVM IR do in any mode.
    pub fn is_usual_for_ir(self) -> bool {
        self.0 & 0xf == 0 && !self.clamps_f16_overflow()
    }

    pub(super) fn is_ieee(self) -> bool {
        self.0 & IEEE != 0
    }
}

/// The rounding that the low two bits of `field` encode.
pub(super) fn rounding(field: u32) -> Rounding {
    [Rounding::NearestTiesToEven, Rounding::TowardPositive, Rounding::TowardNegative, Rounding::TowardZero]
        [field as usize & 3]
}

impl From<FloatMode> for Mode {
    fn from(mode: FloatMode) -> Self {
        let from_bit_4 = [
            mode.f32_input_denormals,
            mode.f32_output_denormals,
            mode.f16_f64_input_denormals,
            mode.f16_f64_output_denormals,
            mode.dx10_clamp,
            mode.ieee,
        ];
        Self(from_bit_4.into_iter().zip(4..).map(|(is_on, bit)| u32::from(is_on) << bit).sum())
    }
}
