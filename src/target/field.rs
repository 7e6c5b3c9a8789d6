//! The width and sign of each immediate field.
//!
//! MIR does not spell a field as hardware reads it. Selection sign-extends a constant from its IR type, so the DS
//! offset 32768 is printed as -32768 and a set `clamp` as -1, while a scalar load's offset of -4 may be printed as
//! 4294967292.

use super::{Domain, Family, Flags, InstDesc, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FieldFormat {
    bits: u32,
    is_signed: bool,
    /// The width of the constant that LLVM keeps the field in. MIR may extend that with or without its sign.
    spelled_bits: u32,
}

impl FieldFormat {
    pub(super) const fn unsigned(bits: u32, spelled_bits: u32) -> Self {
        Self { bits, is_signed: false, spelled_bits }
    }

    pub(super) const fn signed(bits: u32, spelled_bits: u32) -> Self {
        Self { bits, is_signed: true, spelled_bits }
    }

    /// The largest number that the field holds.
    pub(super) const fn max(self) -> i64 {
        (1 << (self.bits - self.is_signed as u32)) - 1
    }

    /// The number that hardware reads once `spelled` is encoded. Like LLVM's encoder, this drops the bits that do not
    /// fit.
    pub fn decode(self, spelled: i64) -> i64 {
        extend(spelled, self.bits, self.is_signed)
    }

    /// Whether `spelled` is a way to write a number that the field can hold.
    pub fn holds(self, spelled: i64) -> bool {
        [false, true].into_iter().any(|is_signed| extend(self.decode(spelled), self.spelled_bits, is_signed) == spelled)
    }
}

/// The `Offset` fields, whose widths differ between generations.
#[derive(Clone, Copy, Debug)]
pub(super) struct OffsetFormats {
    /// Also for scratch.
    pub global: FieldFormat,
    pub flat: FieldFormat,
    pub buffer: FieldFormat,
    pub scalar: FieldFormat,
    pub scalar_buffer: FieldFormat,
}

fn extend(value: i64, bits: u32, is_signed: bool) -> i64 {
    let unused = 64 - bits;
    if is_signed { value << unused >> unused } else { ((value as u64) << unused >> unused) as i64 }
}

impl InstDesc {
    pub(super) fn field_format(&self, role: Role, offsets: &OffsetFormats) -> Option<FieldFormat> {
        let (unsigned, signed) = (FieldFormat::unsigned, FieldFormat::signed);
        Some(match role {
            // A swizzle's pattern is its offset.
            Role::Offset if self.is(Flags::DS) => unsigned(16, 16),
            Role::Offset if self.is(Flags::GLOBAL | Flags::SCRATCH) => offsets.global,
            Role::Offset if self.is(Flags::FLAT) => offsets.flat,
            Role::Offset if self.is(Flags::MUBUF | Flags::MTBUF) => offsets.buffer,
            Role::Offset if self.is(Flags::SMEM) && self.opcode.name().contains("_BUFFER") => offsets.scalar_buffer,
            Role::Offset if self.is(Flags::SMEM) => offsets.scalar,
            Role::Offset0 | Role::Offset1 => unsigned(8, 8),
            Role::Format => unsigned(7, 8),
            Role::Simm16 if self.extends_sign_of_simm16() => signed(16, 16),
            Role::Simm16 => unsigned(16, 16),
            Role::Imm | Role::ImmX => {
                let source = self.index_of(Role::Src0).and_then(|index| self.operands()[index].ty.bits());
                unsigned(source.unwrap_or(32), source.unwrap_or(32))
            }
            Role::DppCtrl => unsigned(9, 32),
            Role::Dpp8 => unsigned(24, 32),
            Role::RowMask | Role::BankMask => unsigned(4, 4),
            Role::Omod => unsigned(2, 32),
            Role::Clamp | Role::BoundCtrl | Role::Gds => unsigned(1, 1),
            _ => return None,
        })
    }

    fn extends_sign_of_simm16(&self) -> bool {
        use Family::{S_ADDK_I32, S_CMOVK_I32, S_MOVK_I32, S_MULK_I32};
        matches!(self.opcode.family(), S_MOVK_I32 | S_CMOVK_I32 | S_ADDK_I32 | S_MULK_I32)
            || self.opcode.comparison().is_some_and(|comparison| comparison.domain == Domain::Signed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Isa, op};

    #[test]
    fn a_field_is_read_with_its_own_width_and_sign() {
        let isa = Isa::DEFAULT;
        let cases = [
            (op::DS_READ_B32_gfx9, Role::Offset, -32768, 32768, true),
            (op::DS_READ_B32_gfx9, Role::Offset, 65540, 4, false),
            (op::DS_SWIZZLE_B32, Role::Offset, -32540, 0x80e4, true),
            (op::DS_READ2_B32_gfx9, Role::Offset1, -1, 255, true),
            (op::GLOBAL_LOAD_DWORD, Role::Offset, -4096, -4096, true),
            (op::GLOBAL_LOAD_DWORD, Role::Offset, 4096, -4096, false),
            (op::SCRATCH_LOAD_DWORD, Role::Offset, 0xffff_fffc, -4, true),
            (op::FLAT_LOAD_DWORD, Role::Offset, -4, 4092, false),
            (op::BUFFER_LOAD_DWORD_OFFEN, Role::Offset, 4095, 4095, true),
            (op::BUFFER_LOAD_DWORD_OFFEN, Role::Offset, 4096, 0, false),
            (op::S_LOAD_DWORD_IMM, Role::Offset, 0xffff_fffc, -4, true),
            (op::S_LOAD_DWORD_IMM, Role::Offset, 1 << 20, -1 << 20, false),
            (op::S_BUFFER_LOAD_DWORD_IMM, Role::Offset, 0xf_ffff, 0xf_ffff, true),
            (op::S_MOVK_I32, Role::Simm16, 0x8000, -0x8000, true),
            (op::S_CMPK_EQ_I32, Role::Simm16, 0xffff, -1, true),
            (op::S_CMPK_EQ_U32, Role::Simm16, -1, 0xffff, true),
            (op::S_WAITCNT, Role::Simm16, -1017, 0xfc07, true),
            (op::V_FMAAK_F16_t16, Role::Imm, -17408, 0xbc00, true),
            (op::V_ADD_F32_e64, Role::Clamp, -1, 1, true),
        ];
        for (opcode, role, spelled, read, fits) in cases {
            let format = isa.field_format(isa.desc(opcode), role).unwrap();
            assert_eq!((format.decode(spelled), format.holds(spelled)), (read, fits), "{opcode} {spelled}");
        }
        assert_eq!(isa.field_format(isa.desc(op::SI_INDIRECT_SRC_V4), Role::Offset), None);
    }
}
