//! Sub-dword addressing: an operand is one byte or one half of its register.

use super::bit_vector::{BitVector, IntType};
use crate::ir::InstRef;
use crate::target::{Family, OperandType, Role, modifier};

/// The part of a dword that a source comes from, or that a result goes to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Selection {
    pub offset: u8,
    pub bits: u8,
    /// The bits above the part are copies of its sign, and otherwise zeros.
    pub is_signed: bool,
}

/// The values of `DstUnused`. The other one pads with zeros.
const SIGN_EXTEND: i64 = 1;
const PRESERVE: i64 = 2;

impl Selection {
    /// `None` if the instruction lacks the field, or selects the whole dword.
    fn decode(inst: InstRef, field: Role, is_signed: bool) -> Option<Self> {
        match inst.get(field)?.imm()? {
            byte @ 0..4 => Some(Self { offset: 8 * byte as u8, bits: 8, is_signed }),
            word @ 4..6 => Some(Self { offset: 16 * (word as u8 - 4), bits: 16, is_signed }),
            _ => None,
        }
    }

    /// For the source that is operand `index`, and has these `modifiers`.
    pub fn of_source(inst: InstRef, index: usize, modifiers: i64) -> Option<Self> {
        let field = match inst.spec(index)?.role {
            Role::Src0 => Role::Src0Sel,
            Role::Src1 => Role::Src1Sel,
            _ => return None,
        };
        // Until LLVM 21, `sext` had the bit of `neg`.
        let sext = if is_integer(inst, index) { modifier::SEXT | modifier::NEG } else { modifier::SEXT };
        Self::decode(inst, field, modifiers & sext != 0)
    }

    pub fn of_result(inst: InstRef) -> Option<Self> {
        Self::decode(inst, Role::DstSel, inst.field(Role::DstUnused) == SIGN_EXTEND)
    }

    pub fn ty(self) -> IntType {
        IntType { bits: self.bits.into(), signed: self.is_signed }
    }

    /// The dword that holds `value` in this part.
    pub fn widen<V: BitVector>(self, value: V) -> V {
        (value.extended(self.ty()) << self.offset.into()).low(32)
    }
}

/// Whether the rest of the destination keeps its value, which is then an implicit operand that is tied to the result.
pub(super) fn preserves_rest(inst: InstRef) -> bool {
    inst.field(Role::DstUnused) == PRESERVE
}

/// Whether operand `index` takes `sext`, where a float takes `neg` and `abs`.
pub(super) fn is_integer(inst: InstRef, index: usize) -> bool {
    // LLVM declares this exponent with the type of the float that it scales.
    let is_exponent = |role| role == Role::Src1 && inst.opcode().family() == Family::V_LDEXP_F16;
    inst.spec(index)
        .is_some_and(|spec| matches!(spec.ty, OperandType::I16 | OperandType::I32) || is_exponent(spec.role))
}
