//! Operations on whole register tuples, most of which also read other threads: matrix products, conversions of small
//! floats, and some permutations.
//!
//! Each is decoded from an instruction or from an intrinsic into one [`TupleOp`], so LLVM IR, generic MIR and selected
//! MIR share its meaning. Unlike an ALU operation it works only on concrete values.

mod conversion;
mod layout;
mod matrix;
mod operands;
mod permutation;
#[cfg(test)]
mod tests;

use conversion::Conversion;
use matrix::MatrixProduct;
use operands::Dwords;
pub(crate) use operands::{IntrinsicArgument, IntrinsicCall, TupleOperands};
use permutation::Permutation;
pub(crate) use permutation::Transposition;

use super::format::Format;
use super::mode::Mode;
use crate::ir::InstRef;

pub(crate) enum TupleOp {
    Matrix(MatrixProduct),
    Conversion(Conversion),
    Permutation(Permutation),
    /// What a transposing load does with the bits that each thread has loaded.
    Transposition(Transposition),
}

impl TupleOp {
    /// The operation of `inst`, and the positions of its operands.
    pub fn decode(inst: InstRef) -> Option<(Self, Vec<usize>)> {
        inst.desc().is_available().then_some(())?;
        let name = inst.opcode().name().strip_prefix("V_")?.to_ascii_lowercase();
        let words = Vec::from_iter(name.split('_'));
        (MatrixProduct::decode(inst, &words).map(|(op, at)| (Self::Matrix(op), at)))
            .or_else(|| Conversion::decode(inst, &words).map(|(op, at)| (Self::Conversion(op), at)))
            .or_else(|| Permutation::decode(inst).map(|(op, at)| (Self::Permutation(op), at)))
    }

    /// The operation of an intrinsic, and the positions of its operands among the arguments.
    pub fn of_intrinsic(call: &IntrinsicCall) -> Option<(Self, Vec<usize>)> {
        let words = Vec::from_iter(call.name.strip_prefix("llvm.amdgcn.")?.split('.'));
        let (op, positions) = (MatrixProduct::of_intrinsic(call, &words).map(|(op, at)| (Self::Matrix(op), at)))
            .or_else(|| Conversion::of_intrinsic(call, &words).map(|(op, at)| (Self::Conversion(op), at)))
            .or_else(|| Permutation::of_intrinsic(call, &words).map(|(op, at)| (Self::Permutation(op), at)))?;
        positions.iter().all(|&at| at < call.arguments.len()).then_some((op, positions))
    }

    /// The dwords of the results, in order. Only those of the active threads mean anything.
    pub fn eval(&self, operands: &TupleOperands, mode: Mode) -> Dwords {
        match self {
            Self::Matrix(product) => product.eval(operands),
            Self::Conversion(conversion) => conversion.eval(operands, mode),
            Self::Permutation(permutation) => permutation.eval(operands),
            Self::Transposition(transposition) => transposition.eval(operands),
        }
    }

    pub fn is_matrix_product(&self) -> bool {
        matches!(self, Self::Matrix(_))
    }

    /// The format of the elements of an operand, if they are ordinary floats.
    pub fn operand_format(&self, operand: usize) -> Option<Format> {
        match self {
            Self::Matrix(product) => product.operand_format(operand),
            Self::Conversion(conversion) => conversion.operand_format(operand),
            Self::Permutation(_) | Self::Transposition(_) => None,
        }
    }

    /// The width of the elements of an operand, each of which has the value of a constant that is given for it.
    pub fn constant_bits(&self, operand: usize) -> u32 {
        match self {
            Self::Matrix(product) => product.constant_bits(operand),
            _ => 32,
        }
    }
}
