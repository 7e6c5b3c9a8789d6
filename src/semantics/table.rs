//! The meaning of each family of ALU opcodes. A new opcode that computes a known operation is one row here.

#![allow(clippy::enum_glob_use, reason = "a table reads best with bare names")]

use super::float::FloatOp;
use super::format::Format;
use super::integer::IntOp;
use super::meaning::{Input, Layout, Meaning as M, Operation};
use super::minifloat::Minifloat;
use super::types::Type;
use crate::target::Family::{self, *};
use crate::target::{Comparison, Domain, Opcode};

const I8: Type = Type::Signed(8);
const I16: Type = Type::Signed(16);
const I24: Type = Type::Signed(24);
const I32: Type = Type::Signed(32);
const I64: Type = Type::Signed(64);
const U8: Type = Type::Unsigned(8);
const U16: Type = Type::Unsigned(16);
const U24: Type = Type::Unsigned(24);
const U32: Type = Type::Unsigned(32);
const U64: Type = Type::Unsigned(64);
const F16: Type = Type::Float(Format::F16);
const BF16: Type = Type::Float(Format::BF16);
const F32: Type = Type::Float(Format::F32);
const F64: Type = Type::Float(Format::F64);

pub(super) fn meaning_of(opcode: Opcode) -> Option<M> {
    meaning_of_family(opcode.family()).or_else(|| comparison(opcode.comparison()?))
}

/// `None` for a comparison too, since its predicate is part of the opcode.
pub(super) fn meaning_of_family(family: Family) -> Option<M> {
    let sections = [
        moves,
        logic,
        truth_tables,
        shifts,
        bit_fields,
        sums,
        products,
        extremes,
        float_arithmetic,
        float_order,
        float_functions,
        conversions,
    ];
    sections.into_iter().find_map(|section| section(family))
}

/// Whether the opcode writes its one source unchanged, modifiers aside. An extension such as `S_MOVK_I32` does not.
pub(crate) fn is_move(opcode: Opcode) -> bool {
    moves(opcode.family()).is_some_and(|meaning| {
        matches!((meaning.operation, meaning.layout), (Operation::Integer(IntOp::Move), Layout::Single))
            && meaning.types.arguments[0] == meaning.types.result
            && !meaning.types.result.is_signed()
    })
}

/// Whether each bit of the result depends only on the same bit of the sources.
pub(crate) fn is_bitwise(opcode: Opcode) -> bool {
    logic(opcode.family()).is_some()
}

fn comparison(Comparison { predicate, bits, domain }: Comparison) -> Option<M> {
    Some(match domain {
        Domain::Signed => M::binary(IntOp::Compare(predicate), Type::Signed(bits as u8)),
        Domain::Unsigned => M::binary(IntOp::Compare(predicate), Type::Unsigned(bits as u8)),
        Domain::Float => M::binary(FloatOp::Compare(predicate), Type::Float(Format::with_bits(bits)?)),
    })
}

fn moves(family: Family) -> Option<M> {
    use IntOp::*;
    Some(match family {
        V_MOV_B16 => M::unary(Move, U16),
        S_MOV_B32 | V_MOV_B32 | AV_MOV_B32_IMM_PSEUDO => M::unary(Move, U32),
        V_ACCVGPR_MOV_B32 | V_ACCVGPR_READ_B32 | V_ACCVGPR_WRITE_B32 => M::unary(Move, U32),
        V_PK_MOV_B32 => M::unary(Move, U32).paired(),
        S_MOV_B64
        | V_MOV_B64
        | S_MOV_B64_IMM_PSEUDO
        | V_MOV_B64_PSEUDO
        | V_MOV_B64_DPP_PSEUDO
        | AV_MOV_B64_IMM_PSEUDO => M::unary(Move, U64),
        S_MOVK_I32 => M::unary(Move, I32),
        S_SEXT_I32_I8 => M::new(Move, [I8], I32),
        S_SEXT_I32_I16 | V_CVT_I32_I16 => M::new(Move, [I16], I32),
        V_CVT_U32_U16 => M::new(Move, [U16], U32),
        S_PACK_LL_B32_B16 => M::unary(Move, U16).paired(),
        S_PACK_LH_B32_B16 => M::unary(Move, U16).paired().at_bits([0, 16]),
        S_PACK_HL_B32_B16 => M::unary(Move, U16).paired().at_bits([16, 0]),
        S_PACK_HH_B32_B16 => M::unary(Move, U16).paired().at_bits([16, 16]),
        V_CVT_PK_I16_I32 => M::new(Saturate, [I32], I16).paired(),
        V_CVT_PK_U16_U32 => M::new(Saturate, [U32], U16).paired(),
        V_SAT_PK_U8_I16 => M::new(Saturate, [I16], U8).packed(),
        S_CSELECT_B32 => M::binary(Select, U32),
        S_CSELECT_B64 => M::binary(Select, U64),
        S_CMOV_B32 | S_CMOVK_I32 => M::binary(Select, I32).updating(1),
        S_CMOV_B64 => M::binary(Select, U64).updating(1),
        V_CNDMASK_B16 => M::binary(Select, U16).reversed(),
        V_CNDMASK_B32 => M::binary(Select, U32).reversed(),
        V_CNDMASK_B64_PSEUDO => M::binary(Select, U64).reversed(),
        _ => return None,
    })
}

fn logic(family: Family) -> Option<M> {
    use IntOp::*;
    Some(match family {
        V_NOT_B16 => M::unary(Not, U16),
        S_NOT_B32 | V_NOT_B32 => M::unary(Not, U32),
        S_NOT_B64 => M::unary(Not, U64),
        V_AND_B16 => M::binary(And, U16),
        S_AND_B32 | V_AND_B32 => M::binary(And, U32),
        S_AND_B64 => M::binary(And, U64),
        V_OR_B16 => M::binary(Or, U16),
        S_OR_B32 | V_OR_B32 => M::binary(Or, U32),
        S_OR_B64 => M::binary(Or, U64),
        V_XOR_B16 => M::binary(Xor, U16),
        S_XOR_B32 | V_XOR_B32 => M::binary(Xor, U32),
        S_XOR_B64 => M::binary(Xor, U64),
        S_XNOR_B32 | V_XNOR_B32 => M::binary(Xnor, U32),
        S_XNOR_B64 => M::binary(Xnor, U64),
        S_NAND_B32 => M::binary(Nand, U32),
        S_NAND_B64 => M::binary(Nand, U64),
        S_NOR_B32 => M::binary(Nor, U32),
        S_NOR_B64 => M::binary(Nor, U64),
        S_ANDN2_B32 => M::binary(AndNot, U32),
        S_ANDN2_B64 => M::binary(AndNot, U64),
        S_ORN2_B32 => M::binary(OrNot, U32),
        S_ORN2_B64 => M::binary(OrNot, U64),
        V_OR3_B32 => M::ternary(Or, U32),
        V_XOR3_B32 => M::ternary(Xor, U32),
        V_AND_OR_B32 => M::ternary(AndOr, U32),
        V_BFI_B32 => M::ternary(Blend, U32),
        _ => return None,
    })
}

/// The instruction supplies the table. See [`M::adjusted_for`].
fn truth_tables(family: Family) -> Option<M> {
    Some(match family {
        V_BITOP3_B16 => M::ternary(IntOp::TruthTable(0), U16),
        V_BITOP3_B32 => M::ternary(IntOp::TruthTable(0), U32),
        _ => return None,
    })
}

fn shifts(family: Family) -> Option<M> {
    use IntOp::*;
    Some(match family {
        S_LSHL_B32 => M::binary(ShiftLeft, U32),
        S_LSHL_B64 => M::new(ShiftLeft, [U64, U32], U64),
        V_LSHLREV_B16 => M::binary(ShiftLeft, U16).reversed(),
        V_LSHLREV_B32 => M::binary(ShiftLeft, U32).reversed(),
        V_LSHLREV_B64 => M::new(ShiftLeft, [U64, U32], U64).reversed(),
        V_PK_LSHLREV_B16 => M::binary(ShiftLeft, U16).reversed().packed(),
        S_LSHR_B32 => M::binary(ShiftRight, U32),
        S_LSHR_B64 => M::new(ShiftRight, [U64, U32], U64),
        V_LSHRREV_B16 => M::binary(ShiftRight, U16).reversed(),
        V_LSHRREV_B32 => M::binary(ShiftRight, U32).reversed(),
        V_LSHRREV_B64 => M::new(ShiftRight, [U64, U32], U64).reversed(),
        V_PK_LSHRREV_B16 => M::binary(ShiftRight, U16).reversed().packed(),
        S_ASHR_I32 => M::binary(ShiftRight, I32),
        S_ASHR_I64 => M::new(ShiftRight, [I64, U32], I64),
        V_ASHRREV_I16 => M::binary(ShiftRight, I16).reversed(),
        V_ASHRREV_I32 => M::binary(ShiftRight, I32).reversed(),
        V_ASHRREV_I64 => M::new(ShiftRight, [I64, U32], I64).reversed(),
        V_PK_ASHRREV_I16 => M::binary(ShiftRight, I16).reversed().packed(),
        V_LSHL_OR_B32 => M::ternary(ShiftOr, U32),
        V_ALIGNBIT_B32 => M::new(Align(1), [U32, U32, U16], U32),
        V_ALIGNBYTE_B32 => M::new(Align(8), [U32, U32, U16], U32),
        V_ASHR_PK_I8_I32 => M::new(ShiftSaturate, [I32, U32], I8).paired().taking(1, Input::Source(2)),
        V_ASHR_PK_U8_I32 => M::new(ShiftSaturate, [I32, U32], U8).paired().taking(1, Input::Source(2)),
        V_PRNG_B32 => M::unary(NextRandom, U32),
        V_PERM_B32 => M::ternary(Permute, U32),
        _ => return None,
    })
}

fn bit_fields(family: Family) -> Option<M> {
    use IntOp::*;
    Some(match family {
        V_BFE_I32 => M::ternary(Extract, I32),
        V_BFE_U32 => M::ternary(Extract, U32),
        S_BFE_I32 => M::binary(ExtractPacked, I32),
        S_BFE_U32 => M::binary(ExtractPacked, U32),
        S_BFE_I64 => M::new(ExtractPacked, [I64, U32], I64),
        S_BFE_U64 => M::new(ExtractPacked, [U64, U32], U64),
        S_BFM_B32 | V_BFM_B32 => M::binary(Mask, U32),
        S_BFM_B64 => M::new(Mask, [U32, U32], U64),
        S_BITSET0_B32 => M::binary(SetBit(false), U32).updating(1),
        S_BITCMP0_B32 => M::binary(TestBit(false), U32),
        S_BITSET1_B32 => M::binary(SetBit(true), U32).updating(1),
        S_BITCMP1_B32 => M::binary(TestBit(true), U32),
        S_BITSET0_B64 => M::new(SetBit(false), [U32, U64], U64).updating(1),
        S_BITCMP0_B64 => M::new(TestBit(false), [U64, U32], U32),
        S_BITSET1_B64 => M::new(SetBit(true), [U32, U64], U64).updating(1),
        S_BITCMP1_B64 => M::new(TestBit(true), [U64, U32], U32),
        S_BREV_B32 | V_BFREV_B32 => M::unary(Reverse, U32),
        S_BREV_B64 => M::unary(Reverse, U64),
        S_BITREPLICATE_B64_B32 => M::new(Replicate, [U32], U64),
        S_WQM_B32 => M::unary(WholeQuads, U32),
        S_WQM_B64 => M::unary(WholeQuads, U64),
        S_QUADMASK_B32 => M::unary(QuadMask, U32),
        S_QUADMASK_B64 => M::unary(QuadMask, U64),
        V_BCNT_U32_B32 => M::binary(CountOnes, U32),
        S_BCNT1_I32_B32 => M::unary(CountOnes, U32),
        S_BCNT1_I32_B64 => M::new(CountOnes, [U64], U32),
        S_BCNT0_I32_B32 => M::unary(CountZeros, U32),
        S_BCNT0_I32_B64 => M::new(CountZeros, [U64], U32),
        S_FF1_I32_B32 | V_FFBL_B32 => M::unary(TrailingZeros, U32),
        S_FF1_I32_B64 => M::new(TrailingZeros, [U64], U32),
        S_FF0_I32_B32 => M::unary(TrailingOnes, U32),
        S_FF0_I32_B64 => M::new(TrailingOnes, [U64], U32),
        S_FLBIT_I32_B32 | V_FFBH_U32 => M::unary(LeadingBits, U32),
        S_FLBIT_I32_B64 => M::new(LeadingBits, [U64], U32),
        S_FLBIT_I32 | V_FFBH_I32 => M::unary(LeadingBits, I32),
        S_FLBIT_I32_I64 => M::new(LeadingBits, [I64], I32),
        _ => return None,
    })
}

fn sums(family: Family) -> Option<M> {
    use IntOp::*;
    Some(match family {
        V_ADD_NC_U16 | V_ADD_U16 => M::binary(Add, U16),
        V_ADD_I16 => M::binary(Add, I16),
        S_ADD_U32 | S_ADDC_U32 | S_UADDO_PSEUDO | S_ADD_CO_PSEUDO | V_ADD_U32 | V_ADD_CO_U32 | V_ADDC_U32 => {
            M::binary(Add, U32)
        }
        S_ADD_I32 | S_ADDK_I32 | V_ADD_I32 => M::binary(Add, I32),
        S_ADD_U64 | S_ADD_U64_PSEUDO | V_ADD_U64_PSEUDO => M::binary(Add, U64),
        V_ADD3_U32 => M::ternary(Add3, U32),
        V_PK_ADD_I16 => M::binary(Add, I16).packed(),
        V_PK_ADD_U16 => M::binary(Add, U16).packed(),
        V_SUB_NC_U16 | V_SUB_U16 => M::binary(Sub, U16),
        V_SUBREV_U16 => M::binary(Sub, U16).reversed(),
        V_SUB_I16 => M::binary(Sub, I16),
        S_SUB_U32 | S_SUBB_U32 | S_USUBO_PSEUDO | S_SUB_CO_PSEUDO | V_SUB_U32 | V_SUB_CO_U32 | V_SUBB_U32 => {
            M::binary(Sub, U32)
        }
        V_SUBREV_U32 | V_SUBREV_CO_U32 | V_SUBBREV_U32 => M::binary(Sub, U32).reversed(),
        S_SUB_I32 | V_SUB_I32 => M::binary(Sub, I32),
        S_SUB_U64 | S_SUB_U64_PSEUDO | V_SUB_U64_PSEUDO => M::binary(Sub, U64),
        V_PK_SUB_I16 => M::binary(Sub, I16).packed(),
        V_PK_SUB_U16 => M::binary(Sub, U16).packed(),
        S_LSHL1_ADD_U32 => M::binary(ScaledAdd(1), U32),
        S_LSHL2_ADD_U32 => M::binary(ScaledAdd(2), U32),
        S_LSHL3_ADD_U32 => M::binary(ScaledAdd(3), U32),
        S_LSHL4_ADD_U32 => M::binary(ScaledAdd(4), U32),
        V_LSHL_ADD_U32 => M::ternary(ShiftAdd, U32),
        V_LSHL_ADD_U64 => M::new(ShiftAdd, [U64, Type::Unsigned(3), U64], U64),
        V_ADD_LSHL_U32 => M::ternary(AddShift, U32),
        V_XAD_U32 => M::ternary(XorAdd, U32),
        S_ABS_I32 => M::unary(WrappedDistance, I32),
        S_ABSDIFF_I32 => M::binary(WrappedDistance, I32),
        V_LERP_U8 => M::ternary(Average, U32),
        V_SAD_U8 => M::ternary(Distances(8), U32),
        V_SAD_U16 => M::ternary(Distances(16), U32),
        V_SAD_U32 => M::ternary(Distances(32), U32),
        V_SAD_HI_U8 => M::ternary(HighDistances, U32),
        V_MSAD_U8 => M::ternary(MaskedDistances, U32),
        V_QSAD_PK_U16_U8 => M::new(SlidingDistances { masked: false }, [U64, U32, U64], U64),
        V_MQSAD_PK_U16_U8 => M::new(SlidingDistances { masked: true }, [U64, U32, U64], U64),
        _ => return None,
    })
}

fn products(family: Family) -> Option<M> {
    use IntOp::*;
    Some(match family {
        V_MUL_LO_U16 => M::binary(MulLow, U16),
        V_PK_MUL_LO_U16 => M::binary(MulLow, U16).packed(),
        S_MUL_I32 | S_MULK_I32 => M::binary(MulLow, I32),
        V_MUL_LO_U32 | V_MUL_LO_I32 => M::binary(MulLow, U32),
        S_MUL_U64 => M::binary(MulLow, U64),
        S_MUL_I64_I32_PSEUDO => M::new(MulLow, [I32, I32], I64),
        S_MUL_U64_U32_PSEUDO => M::new(MulLow, [U32, U32], U64),
        S_MUL_HI_I32 | V_MUL_HI_I32 => M::binary(MulHigh, I32),
        V_MUL_HI_I32_I24 => M::new(MulHigh, [I24, I24], I32),
        V_MUL_I32_I24 => M::new(MulAdd, [I24, I24], I32),
        V_MAD_I16 => M::ternary(MulAdd, I16),
        V_PK_MAD_I16 => M::ternary(MulAdd, I16).packed(),
        V_MAD_I32_I16 => M::new(MulAdd, [I16, I16, I32], I32),
        V_MAD_I32_I24 => M::new(MulAdd, [I24, I24, I32], I32),
        V_MAD_I64_I32 => M::new(MulAdd, [I32, I32, I64], I64),
        S_MUL_HI_U32 | V_MUL_HI_U32 => M::binary(MulHigh, U32),
        V_MUL_HI_U32_U24 => M::new(MulHigh, [U24, U24], U32),
        V_MUL_U32_U24 => M::new(MulAdd, [U24, U24], U32),
        V_MAD_U16 => M::ternary(MulAdd, U16),
        V_PK_MAD_U16 => M::ternary(MulAdd, U16).packed(),
        V_MAD_U32_U16 => M::new(MulAdd, [U16, U16, U32], U32),
        V_MAD_U32_U24 => M::new(MulAdd, [U24, U24, U32], U32),
        V_MAD_U64_U32 => M::new(MulAdd, [U32, U32, U64], U64),
        V_DOT2_I32_I16 | V_DOT2C_I32_I16 => M::new(MulAdd, [I16, I16, I32], I32).accumulated(),
        V_DOT2_U32_U16 => M::new(MulAdd, [U16, U16, U32], U32).accumulated(),
        V_DOT4_I32_I8 | V_DOT4C_I32_I8 => M::ternary(Dot(8), I32),
        V_DOT8_I32_I4 | V_DOT8C_I32_I4 => M::ternary(Dot(4), I32),
        V_DOT4_U32_U8 => M::ternary(Dot(8), U32),
        V_DOT8_U32_U4 => M::ternary(Dot(4), U32),
        V_DOT4_I32_IU8 => M::new(Dot(8), [U32, U32, I32], I32),
        V_DOT8_I32_IU4 => M::new(Dot(4), [U32, U32, I32], I32),
        _ => return None,
    })
}

fn extremes(family: Family) -> Option<M> {
    use IntOp::*;
    Some(match family {
        V_MIN_I16 => M::binary(Min, I16),
        V_MIN_U16 => M::binary(Min, U16),
        S_MIN_I32 | V_MIN_I32 => M::binary(Min, I32),
        S_MIN_U32 | V_MIN_U32 => M::binary(Min, U32),
        V_PK_MIN_I16 => M::binary(Min, I16).packed(),
        V_PK_MIN_U16 => M::binary(Min, U16).packed(),
        V_MIN3_I16 => M::ternary(Min3, I16),
        V_MIN3_U16 => M::ternary(Min3, U16),
        V_MIN3_I32 => M::ternary(Min3, I32),
        V_MIN3_U32 => M::ternary(Min3, U32),
        V_MAX_I16 => M::binary(Max, I16),
        V_MAX_U16 => M::binary(Max, U16),
        S_MAX_I32 | V_MAX_I32 => M::binary(Max, I32),
        S_MAX_U32 | V_MAX_U32 => M::binary(Max, U32),
        V_PK_MAX_I16 => M::binary(Max, I16).packed(),
        V_PK_MAX_U16 => M::binary(Max, U16).packed(),
        V_MAX3_I16 => M::ternary(Max3, I16),
        V_MAX3_U16 => M::ternary(Max3, U16),
        V_MAX3_I32 => M::ternary(Max3, I32),
        V_MAX3_U32 => M::ternary(Max3, U32),
        V_MED3_I16 => M::ternary(Median, I16),
        V_MED3_U16 => M::ternary(Median, U16),
        V_MED3_I32 => M::ternary(Median, I32),
        V_MED3_U32 => M::ternary(Median, U32),
        V_MINMAX_I32 => M::ternary(MinMax, I32),
        V_MINMAX_U32 => M::ternary(MinMax, U32),
        V_MAXMIN_I32 => M::ternary(MaxMin, I32),
        V_MAXMIN_U32 => M::ternary(MaxMin, U32),
        _ => return None,
    })
}

fn float_arithmetic(family: Family) -> Option<M> {
    use FloatOp::*;
    Some(match family {
        S_ADD_F16 | V_ADD_F16 => M::binary(Add, F16),
        S_ADD_F32 | V_ADD_F32 => M::binary(Add, F32),
        V_ADD_F64 => M::binary(Add, F64),
        V_PK_ADD_F16 => M::binary(Add, F16).packed(),
        V_PK_ADD_F32 => M::binary(Add, F32).packed(),
        S_SUB_F16 | V_SUB_F16 => M::binary(Sub, F16),
        S_SUB_F32 | V_SUB_F32 => M::binary(Sub, F32),
        V_SUBREV_F16 => M::binary(Sub, F16).reversed(),
        V_SUBREV_F32 => M::binary(Sub, F32).reversed(),
        S_MUL_F16 | V_MUL_F16 => M::binary(Mul, F16),
        S_MUL_F32 | V_MUL_F32 => M::binary(Mul, F32),
        V_MUL_F64 => M::binary(Mul, F64),
        V_PK_MUL_F16 => M::binary(Mul, F16).packed(),
        V_PK_MUL_F32 => M::binary(Mul, F32).packed(),
        V_MUL_LEGACY_F32 => M::binary(LegacyMul, F32),
        S_FMAC_F16 | V_FMA_F16 | V_FMAC_F16 | V_FMAAK_F16 | V_FMAMK_F16 => M::ternary(Fma, F16),
        S_FMAC_F32 | S_FMAAK_F32 | S_FMAMK_F32 | V_FMA_F32 | V_FMAC_F32 | V_FMAAK_F32 | V_FMAMK_F32 | V_FMA_MIX_F32 => {
            M::ternary(Fma, F32)
        }
        V_FMA_F64 | V_FMAC_F64 => M::ternary(Fma, F64),
        V_PK_FMA_F32 => M::ternary(Fma, F32).packed(),
        V_MAD_F16 | V_MAC_F16 | V_MADAK_F16 | V_MADMK_F16 => M::ternary(Mad, F16),
        V_MAD_F32 | V_MAC_F32 | V_MADAK_F32 | V_MADMK_F32 => M::ternary(Mad, F32),
        V_MAD_LEGACY_F32 | V_MAC_LEGACY_F32 => M::ternary(LegacyMad, F32),
        V_PK_FMA_F16 => M::ternary(Fma, F16).packed(),
        V_PK_FMAC_F16 => M::ternary(Fma, F16).packed().updating(2),
        V_FMA_LEGACY_F32 | V_FMAC_LEGACY_F32 => M::ternary(LegacyFma, F32),
        V_FMA_MIX_F16 => M::new(FmaInF32, [F32; 3], F16),
        V_FMA_MIXLO_F16 | V_FMA_MIXHI_F16 => M::new(FmaInF32, [F32; 3], F16).keeping_other_half(),
        V_DOT2_F32_F16 | V_DOT2C_F32_F16 => M::new(Fma, [F16, F16, F32], F32).accumulated(),
        V_DOT2_F32_BF16 | V_DOT2C_F32_BF16 => M::new(Fma, [BF16, BF16, F32], F32).accumulated(),
        V_DOT2_F16_F16 => M::ternary(Fma, F16).accumulated(),
        V_DOT2_BF16_BF16 => M::ternary(Fma, BF16).accumulated(),
        V_DOT4_F32_FP8_FP8 => M::new(DotOfBytes([Minifloat::FP8, Minifloat::FP8]), [U32, U32, F32], F32),
        V_DOT4_F32_FP8_BF8 => M::new(DotOfBytes([Minifloat::FP8, Minifloat::BF8]), [U32, U32, F32], F32),
        V_DOT4_F32_BF8_FP8 => M::new(DotOfBytes([Minifloat::BF8, Minifloat::FP8]), [U32, U32, F32], F32),
        V_DOT4_F32_BF8_BF8 => M::new(DotOfBytes([Minifloat::BF8, Minifloat::BF8]), [U32, U32, F32], F32),
        V_LDEXP_F16 => M::new(Scale, [F16, I16], F16),
        V_LDEXP_F32 => M::new(Scale, [F32, I32], F32),
        V_LDEXP_F64 => M::new(Scale, [F64, I32], F64),
        V_DIV_SCALE_F32 => M::ternary(DivScale, F32),
        V_DIV_SCALE_F64 => M::ternary(DivScale, F64),
        V_DIV_FMAS_F32 => M::ternary(DivFmas, F32),
        V_DIV_FMAS_F64 => M::ternary(DivFmas, F64),
        V_DIV_FIXUP_F16 => M::ternary(DivFixup, F16),
        V_DIV_FIXUP_F32 => M::ternary(DivFixup, F32),
        V_DIV_FIXUP_F64 => M::ternary(DivFixup, F64),
        V_MULLIT_F32 => M::ternary(LightingMul, F32),
        V_CUBEID_F32 => M::ternary(Cube(0), F32),
        V_CUBESC_F32 => M::ternary(Cube(1), F32),
        V_CUBETC_F32 => M::ternary(Cube(2), F32),
        V_CUBEMA_F32 => M::ternary(Cube(3), F32),
        V_TRIG_PREOP_F64 => M::new(TrigPreop, [F64, Type::Unsigned(5)], F64),
        _ => return None,
    })
}

fn float_order(family: Family) -> Option<M> {
    use FloatOp::*;
    Some(match family {
        S_MIN_F16 | V_MIN_F16 => M::binary(Min, F16),
        S_MIN_F32 | V_MIN_F32 => M::binary(Min, F32),
        V_MIN_F64 | V_MIN_NUM_F64 => M::binary(Min, F64),
        V_PK_MIN_F16 => M::binary(Min, F16).packed(),
        V_MIN3_F16 => M::ternary(Min3, F16),
        V_MIN3_F32 => M::ternary(Min3, F32),
        S_MAX_F16 | V_MAX_F16 => M::binary(Max, F16),
        S_MAX_F32 | V_MAX_F32 => M::binary(Max, F32),
        V_MAX_F64 | V_MAX_NUM_F64 => M::binary(Max, F64),
        V_PK_MAX_F16 => M::binary(Max, F16).packed(),
        V_MAX3_F16 => M::ternary(Max3, F16),
        V_MAX3_F32 => M::ternary(Max3, F32),
        V_MED3_F16 => M::ternary(Median, F16),
        V_MED3_F32 => M::ternary(Median, F32),
        V_MINMAX_F16 => M::ternary(MinMax, F16),
        V_MINMAX_F32 => M::ternary(MinMax, F32),
        V_MAXMIN_F16 => M::ternary(MaxMin, F16),
        V_MAXMIN_F32 => M::ternary(MaxMin, F32),
        S_MINIMUM_F16 | V_MINIMUM_F16 => M::binary(Minimum, F16),
        S_MINIMUM_F32 | V_MINIMUM_F32 => M::binary(Minimum, F32),
        V_MINIMUM_F64 => M::binary(Minimum, F64),
        V_PK_MINIMUM_F16 => M::binary(Minimum, F16).packed(),
        V_MINIMUM3_F16 => M::ternary(Minimum3, F16),
        V_MINIMUM3_F32 => M::ternary(Minimum3, F32),
        V_PK_MINIMUM3_F16 => M::ternary(Minimum3, F16).packed(),
        S_MAXIMUM_F16 | V_MAXIMUM_F16 => M::binary(Maximum, F16),
        S_MAXIMUM_F32 | V_MAXIMUM_F32 => M::binary(Maximum, F32),
        V_MAXIMUM_F64 => M::binary(Maximum, F64),
        V_PK_MAXIMUM_F16 => M::binary(Maximum, F16).packed(),
        V_MAXIMUM3_F16 => M::ternary(Maximum3, F16),
        V_MAXIMUM3_F32 => M::ternary(Maximum3, F32),
        V_PK_MAXIMUM3_F16 => M::ternary(Maximum3, F16).packed(),
        V_MINIMUMMAXIMUM_F16 => M::ternary(MinimumMaximum, F16),
        V_MINIMUMMAXIMUM_F32 => M::ternary(MinimumMaximum, F32),
        V_MAXIMUMMINIMUM_F16 => M::ternary(MaximumMinimum, F16),
        V_MAXIMUMMINIMUM_F32 => M::ternary(MaximumMinimum, F32),
        V_CMP_CLASS_F16 | V_CMPX_CLASS_F16 => M::new(IntOp::Class(Format::F16), [F16, U16], U32),
        V_CMP_CLASS_F32 | V_CMPX_CLASS_F32 => M::new(IntOp::Class(Format::F32), [F32, U16], U32),
        V_CMP_CLASS_F64 | V_CMPX_CLASS_F64 => M::new(IntOp::Class(Format::F64), [F64, U16], U32),
        _ => return None,
    })
}

fn float_functions(family: Family) -> Option<M> {
    use FloatOp::*;
    Some(match family {
        S_FLOOR_F16 | V_FLOOR_F16 => M::unary(Floor, F16),
        S_FLOOR_F32 | V_FLOOR_F32 => M::unary(Floor, F32),
        V_FLOOR_F64 => M::unary(Floor, F64),
        S_CEIL_F16 | V_CEIL_F16 => M::unary(Ceil, F16),
        S_CEIL_F32 | V_CEIL_F32 => M::unary(Ceil, F32),
        V_CEIL_F64 => M::unary(Ceil, F64),
        S_TRUNC_F16 | V_TRUNC_F16 => M::unary(Trunc, F16),
        S_TRUNC_F32 | V_TRUNC_F32 => M::unary(Trunc, F32),
        V_TRUNC_F64 => M::unary(Trunc, F64),
        S_RNDNE_F16 | V_RNDNE_F16 => M::unary(Nearest, F16),
        S_RNDNE_F32 | V_RNDNE_F32 => M::unary(Nearest, F32),
        V_RNDNE_F64 => M::unary(Nearest, F64),
        V_FRACT_F16 => M::unary(Fract, F16),
        V_FRACT_F32 => M::unary(Fract, F32),
        V_FRACT_F64 => M::unary(Fract, F64),
        V_FREXP_MANT_F16 => M::unary(Mantissa, F16),
        V_FREXP_MANT_F32 => M::unary(Mantissa, F32),
        V_FREXP_MANT_F64 => M::unary(Mantissa, F64),
        V_FREXP_EXP_I16_F16 => M::new(Exponent, [F16], I16),
        V_FREXP_EXP_I32_F32 => M::new(Exponent, [F32], I32),
        V_FREXP_EXP_I32_F64 => M::new(Exponent, [F64], I32),
        V_RCP_F16 | V_S_RCP_F16 => M::unary(Rcp, F16),
        V_RCP_F32 | V_S_RCP_F32 | V_RCP_IFLAG_F32 => M::unary(Rcp, F32),
        V_RCP_F64 => M::unary(Rcp, F64),
        V_RSQ_F16 | V_S_RSQ_F16 => M::unary(Rsq, F16),
        V_RSQ_F32 | V_S_RSQ_F32 => M::unary(Rsq, F32),
        V_RSQ_F64 => M::unary(Rsq, F64),
        V_SQRT_F16 | V_S_SQRT_F16 => M::unary(Sqrt, F16),
        V_SQRT_F32 | V_S_SQRT_F32 => M::unary(Sqrt, F32),
        V_SQRT_F64 => M::unary(Sqrt, F64),
        V_EXP_F16 | V_S_EXP_F16 => M::unary(Exp, F16),
        V_EXP_F32 | V_S_EXP_F32 => M::unary(Exp, F32),
        V_LOG_F16 | V_S_LOG_F16 => M::unary(Log, F16),
        V_LOG_F32 | V_S_LOG_F32 => M::unary(Log, F32),
        V_SIN_F16 => M::unary(Sin, F16),
        V_SIN_F32 => M::unary(Sin, F32),
        V_COS_F16 => M::unary(Cos, F16),
        V_COS_F32 => M::unary(Cos, F32),
        _ => return None,
    })
}

fn conversions(family: Family) -> Option<M> {
    use FloatOp::*;
    Some(match family {
        S_CVT_F16_F32 | V_CVT_F16_F32 | FPTRUNC_ROUND_F16_F32_PSEUDO => M::new(Convert, [F32], F16),
        S_CVT_F32_F16 | V_CVT_F32_F16 => M::new(Convert, [F16], F32),
        V_CVT_F32_F64 | FPTRUNC_ROUND_F32_F64_PSEUDO => M::new(Convert, [F64], F32),
        V_CVT_F64_F32 => M::new(Convert, [F32], F64),
        V_CVT_F16_I16 => M::new(Convert, [I16], F16),
        V_CVT_F16_U16 => M::new(Convert, [U16], F16),
        S_CVT_F32_I32 | V_CVT_F32_I32 => M::new(Convert, [I32], F32),
        S_CVT_F32_U32 | V_CVT_F32_U32 => M::new(Convert, [U32], F32),
        V_CVT_F64_I32 => M::new(Convert, [I32], F64),
        V_CVT_F64_U32 => M::new(Convert, [U32], F64),
        V_CVT_I16_F16 => M::new(Convert, [F16], I16),
        V_CVT_U16_F16 => M::new(Convert, [F16], U16),
        S_CVT_I32_F32 | V_CVT_I32_F32 => M::new(Convert, [F32], I32),
        S_CVT_U32_F32 | V_CVT_U32_F32 => M::new(Convert, [F32], U32),
        V_CVT_I32_F64 => M::new(Convert, [F64], I32),
        V_CVT_U32_F64 => M::new(Convert, [F64], U32),
        S_CVT_HI_F32_F16 => M::new(Convert, [F16], F32).at_bits([16; 2]),
        V_CVT_F32_UBYTE0 => M::new(Convert, [U8], F32),
        V_CVT_F32_UBYTE1 => M::new(Convert, [U8], F32).at_bits([8; 2]),
        V_CVT_F32_UBYTE2 => M::new(Convert, [U8], F32).at_bits([16; 2]),
        V_CVT_F32_UBYTE3 => M::new(Convert, [U8], F32).at_bits([24; 2]),
        V_PACK_B32_F16 => M::unary(Pack { always_quiets: false }, F16).paired(),
        V_CVT_PK_U8_F32 => M::new(PackByte, [F32, Type::Unsigned(2), U32], U32),
        V_CVT_OFF_F32_I4 => M::new(Sixteenths, [Type::Signed(4)], F32),
        V_CVT_FLR_I32_F32 => M::new(Floor, [F32], I32),
        V_CVT_RPI_I32_F32 => M::new(NearestUp, [F32], I32),
        S_CVT_PK_RTZ_F16_F32 | V_CVT_PKRTZ_F16_F32 | V_CVT_PK_F16_F32 => M::new(Convert, [F32], F16).paired(),
        V_CVT_PK_BF16_F32 => M::new(Convert, [F32], BF16).paired(),
        V_CVT_F32_BF16 => M::new(IntOp::ScaledAdd(16), [BF16], F32),
        V_CVT_PK_I16_F32 => M::new(Convert, [F32], I16).paired(),
        V_CVT_NORM_I16_F16 => M::new(Normalize, [F16], I16),
        V_CVT_PKNORM_I16_F16 => M::new(Normalize, [F16], I16).paired(),
        V_CVT_PKNORM_I16_F32 => M::new(Normalize, [F32], I16).paired(),
        V_CVT_PK_U16_F32 => M::new(Convert, [F32], U16).paired(),
        V_CVT_NORM_U16_F16 => M::new(Normalize, [F16], U16),
        V_CVT_PKNORM_U16_F16 => M::new(Normalize, [F16], U16).paired(),
        V_CVT_PKNORM_U16_F32 => M::new(Normalize, [F32], U16).paired(),
        _ => return None,
    })
}
