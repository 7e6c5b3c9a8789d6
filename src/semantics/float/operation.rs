//! The float operations and conversions, with the modifiers and the mode that affect their results.

use crate::semantics::format::Rounding;
use crate::semantics::minifloat::Minifloat;
use crate::semantics::mode::Mode;
use crate::semantics::types::Signature;
use crate::target::Relations;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Fma,
    /// Rounds to f32 and then to the result's format.
    FmaInF32,
    /// Zero times anything is zero, even infinity or NaN. The same holds for `LegacyFma`.
    LegacyMul,
    LegacyFma,
    /// Rounds the product, and flushes denormals whatever the mode.
    Mad,
    LegacyMad,
    /// `c` plus the products of the bytes of `a` and `b`, which are floats of these formats.
    DotOfBytes([Minifloat; 2]),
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
    /// A NaN wins in these six, as in IEEE 754-2019.
    Minimum,
    Maximum,
    Minimum3,
    Maximum3,
    MinimumMaximum,
    MaximumMinimum,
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
    /// `2^a`. `Log` is in base 2 as well.
    Exp,
    Log,
    /// The angle is in turns, where 1.0 is 2π, and so is that of `Cos`.
    Sin,
    Cos,
    /// A conversion to an integer truncates and saturates, and NaN gives zero.
    Convert,
    Sixteenths,
    /// Maps 1.0 to the result's greatest value.
    Normalize,
    /// `c`, with its byte number `b` replaced by `a`, rounded and saturated.
    PackByte,
    /// One half of `V_PACK_B32_F16`: the bits of `a`, except that a denormal obeys the mode for inputs, and that a
    /// signalling NaN becomes quiet in IEEE mode. A chip without that mode always quiets it.
    Pack {
        always_quiets: bool,
    },
    /// `V_MULLIT_F32`: `a * b`, or the most negative finite number in the cases that Direct3D's `lit` singles out.
    LightingMul,
    /// The result of `cube::coordinates` that has this index.
    Cube(u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct OutputModifiers {
    pub clamp: bool,
    /// The power of two by which `omod` multiplies.
    pub scale: i8,
    /// Overrides the mode register.
    pub rounding: Option<Rounding>,
}

/// Everything that determines a float result, apart from the arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FloatFunction {
    pub operation: FloatOp,
    pub types: Signature,
    pub output: OutputModifiers,
    pub mode: Mode,
}
