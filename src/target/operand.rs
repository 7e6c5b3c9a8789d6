//! Describes an opcode's explicit operands: their roles, register classes and types.

use serde::Deserialize;

use super::{RegClass, Wave};

/// An operand's purpose. These are LLVM's operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[rustfmt::skip]
pub(crate) enum Role {
    // Results. `Sdst` is also the register that SOPK opcodes such as S_CMPK read.
    Vdst, Sdst, Dst, Vdst1, CarryOut,
    // Inputs tied to a result.
    VdstIn, SdstIn, VdataIn, Old,
    // ALU sources and their modifiers.
    Src0, Src1, Src2, Src0Mods, Src1Mods, Src2Mods, Imm, Simm16,
    Clamp, Omod, OpSel, OpSelHi, NegLo, NegHi,
    DppCtrl, RowMask, BankMask, BoundCtrl, Dpp8, FetchInactive,
    DstSel, DstUnused, Src0Sel, Src1Sel, ByteSel, Bitop3,
    // Matrix products. SMFMAC has its sparsity in `Index`, and SWMMAC in `Src2`.
    Cbsz, Abid, Blgp, ScaleSrc0, ScaleSrc1, IndexKey,
    // The two halves of a dual-issue pair.
    VdstX, VdstY, Src0X, Src1X, Src2X, ImmX, Src0Y, Src1Y, Src2Y,
    // Memory.
    Vdata, Sdata, Vaddr, Vaddr0, Saddr, Sbase, Srsrc, Ssamp, Soffset, Offset, Cpol, Swz, Format,
    Addr, Data0, Data1, Offset0, Offset1, Gds,
    // Calls and indirect indexing.
    Callee, Vector, Index, Value,
    Other,
}

impl Role {
    /// The ALU sources, each with its modifier field.
    pub const SOURCES: [(Self, Self); 3] =
        [(Self::Src0, Self::Src0Mods), (Self::Src1, Self::Src1Mods), (Self::Src2, Self::Src2Mods)];
}

/// The bits of a `SrcNMods` field. Packed opcodes give two of them another meaning.
pub(crate) mod modifier {
    pub const NEG: i64 = 1;
    pub const ABS: i64 = 2;
    pub const NEG_HI: i64 = 2;
    pub const OP_SEL: i64 = 4;
    pub const OP_SEL_HI: i64 = 8;
    pub const DST_OP_SEL: i64 = 8;
    /// SDWA extends the sign of the part that it selects.
    pub const SEXT: i64 = 16;
    /// DPP8's `FetchInactive` field is a whole byte of the encoding, and has this value for `fi:1`.
    pub const DPP8_FETCHES_INACTIVE: i64 = 0xea;
}

/// What an operand may be. The value types take a register or a constant of that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[allow(clippy::upper_case_acronyms, reason = "the ISA's own type names")]
#[rustfmt::skip]
pub(crate) enum OperandType {
    Register,
    /// A number in the encoding, such as an offset or a set of modifiers.
    Field,
    Label,
    /// Unconstrained, as on generic opcodes.
    Any,
    I16, I32, I64, F16, BF16, F32, F64, V2I16, V2F16, V2BF16, V2I32, V2F32,
}

impl OperandType {
    /// The width of a value type.
    pub fn bits(self) -> Option<u32> {
        match self {
            Self::Register | Self::Field | Self::Label | Self::Any => None,
            Self::I16 | Self::F16 | Self::BF16 => Some(16),
            Self::I32 | Self::F32 | Self::V2I16 | Self::V2F16 | Self::V2BF16 => Some(32),
            Self::I64 | Self::F64 | Self::V2I32 | Self::V2F32 => Some(64),
        }
    }

    /// A constant for a pair of dwords is only one of them.
    fn constant_bits(self) -> Option<u32> {
        if matches!(self, Self::V2I32 | Self::V2F32) { Some(32) } else { self.bits() }
    }

    /// Whether `value` is encoded in the operand itself, taking neither a literal nor the constant bus.
    #[inline]
    pub fn is_inline(self, value: i64) -> bool {
        if (-16..=64).contains(&value) { self.bits().is_some() } else { self.is_inline_as_bits(value) }
    }

    /// Whether `value`, cut to this width, is a small integer or one of the inline floats.
    fn is_inline_as_bits(self, value: i64) -> bool {
        // The magnitudes 0.5, 1, 2 and 4, which may have either sign, and then 1/2π.
        const HALVES: [u64; 5] = [0x3800, 0x3c00, 0x4000, 0x4400, 0x3118];
        const BRAIN_HALVES: [u64; 5] = [0x3f00, 0x3f80, 0x4000, 0x4080, 0x3e22];
        const SINGLES: [u64; 5] = [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000, 0x3e22_f983];
        const DOUBLES: [u64; 5] = [0x3fe << 52, 0x3ff << 52, 0x400 << 52, 0x401 << 52, 0x3fc4_5f30_6dc9_c882];

        let Some(bits) = self.constant_bits() else { return false };
        let unused = 64 - bits;
        let (signed, unsigned) = (value << unused >> unused, (value as u64) << unused >> unused);
        if value != signed && value as u64 != unsigned {
            return false;
        }
        let (floats, sign) = match self {
            Self::I16 => return false,
            Self::F16 | Self::V2F16 => (HALVES, 1 << 15),
            Self::BF16 | Self::V2BF16 => (BRAIN_HALVES, 1 << 15),
            Self::I64 | Self::F64 => (DOUBLES, 1 << 63),
            _ => (SINGLES, 1 << 31),
        };
        (-16..=64).contains(&signed) || floats[..4].contains(&(unsigned & !sign)) || unsigned == floats[4]
    }

    /// Whether the 32-bit literal can supply `value`. A double's literal is its high dword.
    pub fn fits_literal(self, value: i64) -> bool {
        match self {
            Self::F64 => value as u32 == 0,
            // Chips disagree on how a literal extends to 64 bits, so only these mean one thing.
            Self::I64 => (0..=i32::MAX.into()).contains(&value),
            _ => self.constant_bits().is_some_and(|bits| (-1 << (bits - 1)..1 << bits).contains(&value)),
        }
    }
}

/// One explicit operand of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OperandSpec {
    pub role: Role,
    /// For wave32 and wave64. Only thread masks differ.
    pub(super) classes: Option<[RegClass; 2]>,
    pub ty: OperandType,
    /// A constant must be an inline one.
    pub inline_only: bool,
    /// The result that must share this input's register.
    pub tied_to: Option<u8>,
    /// The result is written before the inputs are read.
    pub early_clobber: bool,
}

impl OperandSpec {
    /// An operand of which the opcode asks nothing, like those of COPY.
    pub(super) const ANY: Self = Self {
        role: Role::Other,
        classes: None,
        ty: OperandType::Any,
        inline_only: false,
        tied_to: None,
        early_clobber: false,
    };

    /// The registers that the operand takes, if it takes any and the opcode says which.
    pub fn class(&self, wave: Wave) -> Option<RegClass> {
        self.classes.map(|classes| classes[usize::from(wave == Wave::W64)])
    }

    /// Whether the operand holds one bit for each thread.
    pub fn is_thread_mask(&self) -> bool {
        self.classes.is_some_and(|[wave32, wave64]| wave32.lanes() != wave64.lanes())
    }

    pub fn takes_constants(&self) -> bool {
        self.ty.bits().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::OperandType::*;

    #[test]
    fn inline_constants_depend_on_the_type() {
        assert!(I32.is_inline(64) && I32.is_inline(0xffff_fff0) && I32.is_inline(0xbf80_0000) && !I32.is_inline(65));
        assert!(
            F16.is_inline(0x3c00) && F16.is_inline(-17408) && !F16.is_inline(0x3f80_0000) && !I16.is_inline(0x3c00)
        );
        assert!(F64.is_inline(0x3ff << 52) && !I64.is_inline(0xffff_ffff) && !F32.is_inline(0xbe22_f983));
    }

    #[test]
    fn a_literal_is_one_dword() {
        assert!(F64.fits_literal(0x4008 << 48) && !F64.fits_literal(5000));
        assert!(
            I64.fits_literal(5000) && !I64.fits_literal(1 << 32) && I16.fits_literal(65535) && !I16.fits_literal(65536)
        );
    }
}
