//! The operations, apart from their types and flags. Each takes its arguments in the order of LLVM IR.

use crate::semantics::format::Rounding;
use crate::target::{Family, Relations};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    Integer(IntegerOp),
    Fp(FpOp),
    Sign(SignOp),
    /// The condition may be a scalar where the values are vectors.
    Select,
    /// An ordinary run takes zero for each bit that is left to it.
    Freeze,
    /// Between any two types of one size.
    Bitcast,
    /// Two results from the same arguments, as `llvm.frexp` has.
    Both(&'static [Op; 2]),
    /// Folds the elements of a vector in order. A start value may come before the vector.
    Reduce(&'static Op),
    /// An intrinsic that is one machine instruction: the first of these whose first source has the right width.
    Instruction(&'static [Family]),
}

impl Op {
    /// Whether LLVM leaves the result undefined unless all threads have the same operand.
    pub fn needs_uniform_operand(self) -> bool {
        matches!(self, Self::Instruction([family, ..]) if family.needs_uniform_source())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    Signed,
    Unsigned,
}

/// The operations that can overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Shl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IntegerOp {
    Wrapping(Arithmetic),
    Saturating(Arithmetic, Sign),
    /// The flag of `llvm.sadd.with.overflow` and its kin.
    Overflows(Arithmetic, Sign),
    MulHigh(Sign),
    Div(Sign),
    Rem(Sign),
    And,
    Or,
    Xor,
    ShiftRight(Sign),
    FunnelLeft,
    FunnelRight,
    /// Extends or truncates to the result's width. `ptrtoint` and `inttoptr` are unsigned.
    Resize(Sign),
    Compare(Relations, Sign),
    /// -1, 0 or 1.
    ThreeWayCompare(Sign),
    Min(Sign),
    Max(Sign),
    /// A second argument that is true makes poison of the least number, as it does of zero for the next two.
    Abs,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    ReverseBits,
    SwapBytes,
}

/// The operations that read only the bits of a float, so that they neither flush a denormal nor change a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SignOp {
    Neg,
    Abs,
    CopySign,
    /// `llvm.is.fpclass`.
    IsClass,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FpOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Fma,
    /// `llvm.fmuladd`, which may round the product or not.
    MulAdd,
    /// `G_FMAD`, which rounds the product.
    Mad,
    Sqrt,
    Compare(Relations),
    /// A quiet NaN loses. A signalling one may win or lose, and so may either zero.
    MinNum,
    MaxNum,
    /// A quiet NaN loses, and in IEEE mode a signalling one wins.
    MinNumIeee,
    MaxNumIeee,
    /// Any NaN wins.
    Minimum,
    Maximum,
    /// Any NaN loses.
    MinimumNum,
    MaximumNum,
    /// To a whole number.
    Round(Rounding),
    /// `llvm.lround` and `llvm.lrint`, whose result is undefined where it does not fit.
    RoundToInteger(Rounding),
    Canonicalize,
    Ldexp,
    /// The two results of `llvm.frexp`.
    Mantissa,
    Exponent,
    /// The first result of `llvm.modf`.
    Fraction,
    /// `fpext` and `fptrunc`.
    Convert(Rounding),
    FromInteger(Sign),
    ToInteger(Sign),
    ToIntegerSaturating(Sign),
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Sin,
    Cos,
    Pow,
    PowI,
    /// `llvm.amdgcn.fdiv.fast`, which is good to 2.5 units in the last place.
    FastDiv,
}

impl IntegerOp {
    /// How many arguments it needs.
    pub(super) fn arity(self) -> usize {
        match self {
            Self::FunnelLeft | Self::FunnelRight => 3,
            Self::Resize(_) | Self::Abs | Self::LeadingZeros | Self::TrailingZeros => 1,
            Self::CountOnes | Self::ReverseBits | Self::SwapBytes => 1,
            _ => 2,
        }
    }

    /// Whether it gives poison unless its second argument is less than the width of its first.
    pub(super) fn is_shift(self) -> bool {
        matches!(self, Self::Wrapping(Arithmetic::Shl) | Self::Saturating(Arithmetic::Shl, _) | Self::ShiftRight(_))
    }
}

impl FpOp {
    pub(super) fn arity(self) -> usize {
        use FpOp::*;
        match self {
            Fma | MulAdd | Mad => 3,
            Add | Sub | Mul | Div | Rem | Compare(_) | Ldexp | Pow | PowI | FastDiv => 2,
            MinNum | MaxNum | MinNumIeee | MaxNumIeee | Minimum | Maximum | MinimumNum | MaximumNum => 2,
            _ => 1,
        }
    }

    pub fn reads_float(self, argument: usize) -> bool {
        argument < self.arity()
            && !matches!((self, argument), (Self::FromInteger(_), _) | (Self::Ldexp | Self::PowI, 1))
    }

    pub fn writes_float(self) -> bool {
        use FpOp::*;
        !matches!(self, Compare(_) | Exponent | RoundToInteger(_) | ToInteger(_) | ToIntegerSaturating(_))
    }

    /// Whether LLVM promises no more than a C library would.
    pub(super) fn is_library_function(self) -> bool {
        use FpOp::*;
        matches!(self, Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Sin | Cos | Pow | PowI)
    }
}
