//! The float operations and conversions, and all that decides their results.

use crate::semantics::format::Rounding;
use crate::semantics::mode::Mode;
use crate::semantics::types::Signature;
use crate::target::Relations;

#[derive(Clone, Copy, Debug)]
pub(crate) enum FloatOp {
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
    /// This one of the results of `cube::coordinates`.
    Cube(u8),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OutputModifiers {
    pub clamp: bool,
    /// The power of two by which `omod` multiplies.
    pub scale: i8,
    /// Overrides the mode register.
    pub rounding: Option<Rounding>,
}

/// A function from the bits of the arguments to the bits of the result. Equal ones give equal results.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FloatFunction {
    pub operation: FloatOp,
    pub types: Signature,
    pub output: OutputModifiers,
    pub mode: Mode,
}
