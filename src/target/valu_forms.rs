//! Maps each SALU opcode to the VALU instructions that compute the same, like LLVM's `getVALUOp`.

use super::{Family, Flags, InstDesc, Isa, Opcode, SubReg, op};

/// The VALU form of a scalar operation. 64-bit ones work on the two dwords unless they say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValuForm {
    Move,
    /// One instruction with the same sources. For 16-bit floats it is the true16 form.
    Same(Opcode),
    /// One instruction that takes the amount first, also at 64 bits.
    Shift(Opcode),
    Bitwise(Bitwise),
    Add {
        subtract: bool,
        signed: bool,
        carry_in: bool,
    },
    /// Shifts the first source left by this many bits, and adds the second.
    ShiftAdd(i64),
    MinMax {
        operation: Opcode,
        /// The comparison whose outcome the scalar opcode leaves in SCC.
        comparison: Opcode,
    },
    /// The low 64 bits of the product of two 64-bit numbers.
    WideMultiply,
    /// The product of two dwords, with the opcode that gives its high dword.
    WideningMultiply(Opcode),
    Abs,
    AbsDiff,
    Select,
    Compare(Opcode),
    TestBit {
        set: bool,
    },
    SetBit {
        set: bool,
    },
    Extract {
        signed: bool,
    },
    /// From this many bits.
    SignExtend(i64),
    FieldMask,
    Reverse,
    CountBits {
        ones: bool,
    },
    FindBit(Search),
    Pack {
        /// The half of the first source that becomes the result's low half.
        low: SubReg,
        /// The half of the second source that becomes its high half.
        high: SubReg,
    },
    ConvertHighHalf,
    /// A fused multiply-add whose constant is the factor or the addend.
    FmaConstant {
        is_factor: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bitwise {
    Plain(Opcode),
    Inverted(Opcode),
    AndNot,
    OrNot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Search {
    LowestOne,
    HighestOne,
    HighestUnlikeSign,
}

impl ValuForm {
    pub fn of(desc: &InstDesc) -> Option<Self> {
        use Family::*;
        let add = |subtract, signed, carry_in| Self::Add { subtract, signed, carry_in };
        Some(match desc.opcode.family() {
            S_MOV_B32 | S_MOV_B64 => Self::Move,
            S_NOT_B32 | S_NOT_B64 => Self::Bitwise(Bitwise::Plain(op::V_NOT_B32_e64)),
            S_AND_B32 | S_AND_B64 => Self::Bitwise(Bitwise::Plain(op::V_AND_B32_e64)),
            S_OR_B32 | S_OR_B64 => Self::Bitwise(Bitwise::Plain(op::V_OR_B32_e64)),
            S_XOR_B32 | S_XOR_B64 => Self::Bitwise(Bitwise::Plain(op::V_XOR_B32_e64)),
            S_XNOR_B32 | S_XNOR_B64 => Self::Bitwise(Bitwise::Plain(op::V_XNOR_B32_e64)),
            S_NAND_B32 | S_NAND_B64 => Self::Bitwise(Bitwise::Inverted(op::V_AND_B32_e64)),
            S_NOR_B32 | S_NOR_B64 => Self::Bitwise(Bitwise::Inverted(op::V_OR_B32_e64)),
            S_ANDN2_B32 | S_ANDN2_B64 => Self::Bitwise(Bitwise::AndNot),
            S_ORN2_B32 | S_ORN2_B64 => Self::Bitwise(Bitwise::OrNot),

            S_ADD_I32 | S_ADDK_I32 => add(false, true, false),
            S_SUB_I32 => add(true, true, false),
            S_ADD_U32 | S_UADDO_PSEUDO | S_ADD_U64_PSEUDO | S_ADD_U64 => add(false, false, false),
            S_SUB_U32 | S_USUBO_PSEUDO | S_SUB_U64_PSEUDO | S_SUB_U64 => add(true, false, false),
            S_ADDC_U32 | S_ADD_CO_PSEUDO => add(false, false, true),
            S_SUBB_U32 | S_SUB_CO_PSEUDO => add(true, false, true),
            S_LSHL1_ADD_U32 => Self::ShiftAdd(1),
            S_LSHL2_ADD_U32 => Self::ShiftAdd(2),
            S_LSHL3_ADD_U32 => Self::ShiftAdd(3),
            S_LSHL4_ADD_U32 => Self::ShiftAdd(4),
            S_MUL_I32 | S_MULK_I32 => Self::Same(op::V_MUL_LO_U32_e64),
            S_MUL_U64 => Self::WideMultiply,
            S_MUL_U64_U32_PSEUDO => Self::WideningMultiply(op::V_MUL_HI_U32_e64),
            S_MUL_I64_I32_PSEUDO => Self::WideningMultiply(op::V_MUL_HI_I32_e64),
            S_MUL_HI_U32 => Self::Same(op::V_MUL_HI_U32_e64),
            S_MUL_HI_I32 => Self::Same(op::V_MUL_HI_I32_e64),
            S_MIN_I32 => Self::MinMax { operation: op::V_MIN_I32_e64, comparison: op::V_CMP_LT_I32_e64 },
            S_MIN_U32 => Self::MinMax { operation: op::V_MIN_U32_e64, comparison: op::V_CMP_LT_U32_e64 },
            S_MAX_I32 => Self::MinMax { operation: op::V_MAX_I32_e64, comparison: op::V_CMP_GE_I32_e64 },
            S_MAX_U32 => Self::MinMax { operation: op::V_MAX_U32_e64, comparison: op::V_CMP_GE_U32_e64 },
            S_ABS_I32 => Self::Abs,
            S_ABSDIFF_I32 => Self::AbsDiff,
            S_CSELECT_B32 | S_CSELECT_B64 => Self::Select,

            S_LSHL_B32 => Self::Shift(op::V_LSHLREV_B32_e64),
            S_LSHR_B32 => Self::Shift(op::V_LSHRREV_B32_e64),
            S_ASHR_I32 => Self::Shift(op::V_ASHRREV_I32_e64),
            S_LSHL_B64 => Self::Shift(op::V_LSHLREV_B64_e64),
            S_LSHR_B64 => Self::Shift(op::V_LSHRREV_B64_e64),
            S_ASHR_I64 => Self::Shift(op::V_ASHRREV_I64_e64),
            S_BFE_U32 | S_BFE_U64 => Self::Extract { signed: false },
            S_BFE_I32 | S_BFE_I64 => Self::Extract { signed: true },
            S_SEXT_I32_I8 => Self::SignExtend(8),
            S_SEXT_I32_I16 => Self::SignExtend(16),
            S_BFM_B32 => Self::Same(op::V_BFM_B32_e64),
            S_BFM_B64 => Self::FieldMask,
            S_BREV_B32 | S_BREV_B64 => Self::Reverse,
            S_BCNT0_I32_B32 | S_BCNT0_I32_B64 => Self::CountBits { ones: false },
            S_BCNT1_I32_B32 | S_BCNT1_I32_B64 => Self::CountBits { ones: true },
            S_FF1_I32_B32 | S_FF1_I32_B64 => Self::FindBit(Search::LowestOne),
            S_FLBIT_I32_B32 | S_FLBIT_I32_B64 => Self::FindBit(Search::HighestOne),
            S_FLBIT_I32 | S_FLBIT_I32_I64 => Self::FindBit(Search::HighestUnlikeSign),
            S_BITCMP0_B32 | S_BITCMP0_B64 => Self::TestBit { set: false },
            S_BITCMP1_B32 | S_BITCMP1_B64 => Self::TestBit { set: true },
            S_BITSET0_B32 | S_BITSET0_B64 => Self::SetBit { set: false },
            S_BITSET1_B32 | S_BITSET1_B64 => Self::SetBit { set: true },
            S_PACK_LL_B32_B16 => Self::Pack { low: SubReg::LO16, high: SubReg::LO16 },
            S_PACK_LH_B32_B16 => Self::Pack { low: SubReg::LO16, high: SubReg::HI16 },
            S_PACK_HL_B32_B16 => Self::Pack { low: SubReg::HI16, high: SubReg::LO16 },
            S_PACK_HH_B32_B16 => Self::Pack { low: SubReg::HI16, high: SubReg::HI16 },

            S_CVT_HI_F32_F16 => Self::ConvertHighHalf,
            S_CVT_PK_RTZ_F16_F32 => Self::Same(op::V_CVT_PKRTZ_F16_F32_e64),
            S_FMAAK_F32 => Self::FmaConstant { is_factor: false },
            S_FMAMK_F32 => Self::FmaConstant { is_factor: true },
            S_ADD_F16 | S_SUB_F16 | S_MUL_F16 | S_MIN_F16 | S_MAX_F16 | S_FMAC_F16 | S_CEIL_F16 | S_FLOOR_F16
            | S_TRUNC_F16 | S_RNDNE_F16 | S_ADD_F32 | S_SUB_F32 | S_MUL_F32 | S_MIN_F32 | S_MAX_F32 | S_FMAC_F32
            | S_CEIL_F32 | S_FLOOR_F32 | S_TRUNC_F32 | S_RNDNE_F32 | S_CVT_F16_F32 | S_CVT_F32_F16 | S_CVT_F32_I32
            | S_CVT_F32_U32 | S_CVT_I32_F32 | S_CVT_U32_F32 | S_MINIMUM_F16 | S_MAXIMUM_F16 | S_MINIMUM_F32
            | S_MAXIMUM_F32 => Self::Same(desc.related.valu?),
            _ if desc.is(Flags::PSEUDO_SCALAR) => Self::Same(desc.related.valu?),
            _ if desc.is(Flags::SOPC | Flags::SOPK) => Self::Compare(desc.related.valu?),
            _ => return None,
        })
    }

    /// How many VALU instructions stand for one scalar instruction whose widest operand has `dwords`.
    pub fn inst_count(self, dwords: u32) -> u32 {
        match self {
            Self::Move => 0,
            Self::Same(_) | Self::Shift(_) | Self::Compare(_) | Self::MinMax { .. } | Self::ShiftAdd(_) => 1,
            Self::SignExtend(_) | Self::Pack { .. } | Self::ConvertHighHalf | Self::FmaConstant { .. } => 1,
            Self::Bitwise(Bitwise::Inverted(_)) | Self::CountBits { ones: false } | Self::Abs => 2 * dwords,
            Self::Bitwise(_) | Self::Add { .. } | Self::Select | Self::Reverse | Self::CountBits { .. } => dwords,
            Self::Extract { .. } | Self::FindBit(_) => 3 * dwords - 2,
            Self::TestBit { .. } | Self::SetBit { .. } => dwords + 1,
            Self::AbsDiff | Self::FieldMask => dwords + 2,
            Self::WideMultiply => 5,
            Self::WideningMultiply(_) => 2,
        }
    }
}

impl Isa {
    /// The SALU opcode that does what the VALU opcode `vector` does, with the same sources.
    pub fn scalar_form(&self, vector: Opcode) -> Option<Opcode> {
        let scalar = match vector.family() {
            Family::V_MUL_LO_U32 => op::S_MUL_I32,
            Family::V_CVT_PKRTZ_F16_F32 => op::S_CVT_PK_RTZ_F16_F32,
            family => Opcode::named(format!("{family:?}").replacen("V_", "S_", 1).replace("CMP_NE_", "CMP_LG_"))?,
        };
        // Like names do not prove like meanings: S_ADD_U32 sets a carry, and V_ADD_U32 does not.
        let desc = self.desc(scalar);
        let (ValuForm::Same(back) | ValuForm::Compare(back)) = ValuForm::of(desc)? else { return None };
        (desc.is_real() && back.family() == vector.family()).then_some(scalar)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scalar_opcode_with_a_direct_valu_form_is_found_from_it() {
        let isa = Isa::DEFAULT;
        for desc in isa.descs().filter(|desc| desc.is_real() && desc.is(Flags::SOP1 | Flags::SOP2 | Flags::SOPC)) {
            if let Some(ValuForm::Same(vector) | ValuForm::Compare(vector)) = ValuForm::of(desc) {
                assert_eq!(isa.scalar_form(vector), Some(desc.opcode), "{vector}");
            }
        }
        assert_eq!(isa.scalar_form(op::V_ADD_U32_e64), None);
    }
}
