//! Emits the VALU forms of the scalar operations that exist in 32 and 64 bits. The VALU mostly has only the 32-bit
//! form, so a 64-bit operation is split.

use super::rewrite::Rewriter;
use crate::analysis::ValueTracking;
use crate::ir::{NewInst, Operand, VReg};
use crate::target::valu_forms::{Bitwise, Search};
use crate::target::{Bank, Role, SubReg, class, op};

impl Rewriter<'_> {
    /// The low and the high dword of a 64-bit operand.
    pub fn dwords(&mut self, value: Operand) -> [Operand; 2] {
        match value {
            Operand::Imm(bits) => [bits as i32, (bits >> 32) as i32].map(|dword| i64::from(dword).into()),
            Operand::Reg(reg) => [0, 2].map(|offset| self.slice(reg, offset, 2).into()),
            symbol => {
                let reg = self.materialize(symbol, 4, Bank::Sgpr);
                self.dwords(reg.into())
            }
        }
    }

    pub fn pair(&mut self, low: Operand, high: Operand) -> Operand {
        let dwords = [(low, SubReg::SUB0), (high, SubReg::SUB1)].map(|(dword, slot)| match dword {
            Operand::Reg(reg) => (self.coerce(reg, 2, Bank::Vgpr), slot),
            constant => (self.materialize(constant, 2, Bank::Vgpr), slot),
        });
        self.sequence(class::VREG_64, dwords).into()
    }

    /// Does `operation` once, or for 64 bits once for each dword.
    pub fn each_dword<const N: usize>(
        &mut self,
        is_wide: bool,
        sources: [Operand; N],
        mut operation: impl FnMut(&mut Self, [Operand; N]) -> VReg,
    ) -> Operand {
        if !is_wide {
            return operation(self, sources).into();
        }
        let split = sources.map(|source| self.dwords(source));
        let [low, high] = [0, 1].map(|dword| operation(self, split.map(|dwords| dwords[dword])));
        self.pair(low.into(), high.into())
    }

    pub fn select(&mut self, mask: Operand, yes: Operand, no: Operand, is_wide: bool) -> Operand {
        self.each_dword(is_wide, [no, yes], |this, [no, yes]| this.valu(op::V_CNDMASK_B32_e64, [no, yes, mask]))
    }

    fn shift_left(&mut self, value: Operand, by: Operand, is_wide: bool) -> Operand {
        self.valu(if is_wide { op::V_LSHLREV_B64_e64 } else { op::V_LSHLREV_B32_e64 }, [by, value]).into()
    }

    fn shift_right(&mut self, value: Operand, by: Operand, signed: bool, is_wide: bool) -> Operand {
        let opcode = match (signed, is_wide) {
            (false, false) => op::V_LSHRREV_B32_e64,
            (true, false) => op::V_ASHRREV_I32_e64,
            (false, true) => op::V_LSHRREV_B64_e64,
            (true, true) => op::V_ASHRREV_I64_e64,
        };
        self.valu(opcode, [by, value]).into()
    }

    pub fn test_bit(&mut self, value: Operand, position: Operand, is_wide: bool, set: bool) -> VReg {
        let (value, position) =
            if is_wide { (self.shift_right(value, position, false, true), 0.into()) } else { (value, position) };
        let bit = self.valu(op::V_BFE_U32_e64, [value, position, 1.into()]);
        self.valu(if set { op::V_CMP_NE_U32_e64 } else { op::V_CMP_EQ_U32_e64 }, [0.into(), bit.into()])
    }

    pub fn set_bit(&mut self, value: Operand, position: Operand, set: bool, is_wide: bool) -> Operand {
        let bit = self.shift_left(1.into(), position, is_wide);
        let kind = if set { Bitwise::Plain(op::V_OR_B32_e64) } else { Bitwise::AndNot };
        self.each_dword(is_wide, [value, bit], |this, [value, bit]| this.bitwise(kind, value, bit))
    }

    /// S_BFM_B64: `width` ones, from bit `offset`.
    pub fn wide_field_mask(&mut self, width: Operand, offset: Operand) -> Operand {
        let above = self.shift_left((-1).into(), width, true);
        let ones = self.each_dword(true, [above], |this, above| this.valu(op::V_NOT_B32_e64, above));
        self.shift_left(ones, offset, true)
    }

    /// S_BFE: `field` has the offset in its low bits, and the width in bits 16 to 22.
    pub fn extract(&mut self, value: Operand, field: Operand, signed: bool, is_wide: bool) -> Operand {
        let bits = if is_wide { 64 } else { 32 };
        let Some(field) = self.def_use.constant(self.func(), field) else {
            return self.extract_variable(value, field, signed, bits);
        };
        let (offset, width) = (field & (bits - 1), field >> 16 & 0x7f);
        let opcode = if signed { op::V_BFE_I32_e64 } else { op::V_BFE_U32_e64 };
        if width == 0 {
            0.into()
        } else if offset + width >= bits {
            self.shift_right(value, offset.into(), signed, is_wide)
        } else if !is_wide {
            self.valu(opcode, [value, offset.into(), width.into()]).into()
        } else if offset % 32 + width <= 32 {
            let dword = self.dwords(value)[offset as usize / 32];
            let low =
                if width == 32 { dword } else { self.valu(opcode, [dword, (offset % 32).into(), width.into()]).into() };
            let high = if signed { self.shift_right(low, 31.into(), true, false) } else { 0.into() };
            self.pair(low, high)
        } else {
            let at_top = self.shift_left(value, (bits - offset - width).into(), true);
            self.shift_right(at_top, (bits - width).into(), signed, true)
        }
    }

    /// Shifts the field to the bottom, then to the top and back to clear what lies above it.
    fn extract_variable(&mut self, value: Operand, field: Operand, signed: bool, bits: i64) -> Operand {
        let is_wide = bits == 64;
        let width = self.valu(op::V_BFE_U32_e64, [field, 16.into(), 7.into()]);
        let excess = self.emit_legal(
            NewInst::alu(self.out.isa(), op::V_SUB_U32_e64, [bits.into(), width.into()]).with(Role::Clamp, 1),
        );
        let at_bottom = self.shift_right(value, field, signed, is_wide);
        let at_top = self.shift_left(at_bottom, excess.into(), is_wide);
        let extracted = self.shift_right(at_top, excess.into(), signed, is_wide);
        let has_bits = self.valu(op::V_CMP_NE_U32_e64, [0.into(), width.into()]);
        self.select(has_bits.into(), extracted, 0.into(), is_wide)
    }

    pub fn wide_multiply(&mut self, a: Operand, b: Operand) -> Operand {
        let ([a_low, a_high], [b_low, b_high]) = (self.dwords(a), self.dwords(b));
        let [low, first, second] =
            [[a_low, b_low], [a_low, b_high], [a_high, b_low]].map(|factors| self.valu(op::V_MUL_LO_U32_e64, factors));
        let carried = self.valu(op::V_MUL_HI_U32_e64, [a_low, b_low]);
        let high = self.valu(op::V_ADD3_U32_e64, [carried, first, second].map(Operand::from));
        self.pair(low.into(), high.into())
    }

    pub fn reverse(&mut self, value: Operand, is_wide: bool) -> Operand {
        if !is_wide {
            return self.valu(op::V_BFREV_B32_e64, [value]).into();
        }
        let [low, high] = self.dwords(value).map(|dword| self.reverse(dword, false));
        self.pair(high, low)
    }

    pub fn count_bits(&mut self, value: Operand, ones: bool, is_wide: bool) -> Operand {
        let dwords = if is_wide { self.dwords(value) } else { [value; 2] };
        dwords[..1 + usize::from(is_wide)].iter().fold(0.into(), |count, &dword| {
            let counted = if ones { dword } else { self.valu(op::V_NOT_B32_e64, [dword]).into() };
            self.valu(op::V_BCNT_U32_B32_e64, [counted, count]).into()
        })
    }

    /// The position of the first bit that `search` looks for, counted from the end where it starts, or -1 if there is
    /// none.
    pub fn find_bit(&mut self, value: Operand, search: Search, is_wide: bool) -> Operand {
        let opcode = match search {
            Search::LowestOne => op::V_FFBL_B32_e64,
            Search::HighestUnlikeSign if !is_wide => op::V_FFBH_I32_e64,
            Search::HighestOne | Search::HighestUnlikeSign => op::V_FFBH_U32_e64,
        };
        if !is_wide {
            return self.valu(opcode, [value]).into();
        }
        let [low, high] = self.dwords(value);
        let [near, far] = match search {
            Search::LowestOne => [low, high],
            Search::HighestOne => [high, low],
            Search::HighestUnlikeSign => {
                let sign = self.shift_right(high, 31.into(), true, false);
                [high, low].map(|dword| self.valu(op::V_XOR_B32_e64, [dword, sign]).into())
            }
        };
        let [near, far] = [near, far].map(|dword| self.valu(opcode, [dword]));
        // Setting bit 5 adds 32 to a position, and leaves -1 alone.
        let far = self.valu(op::V_OR_B32_e64, [32.into(), far.into()]);
        self.valu(op::V_MIN_U32_e64, [near.into(), far.into()]).into()
    }
}
