//! An instruction as its function stores it. [`super::InstRef`] reads one.

use std::ops::Range;

use super::{MemOperandsId, Operand, Reg, Text};
use crate::source::Span;
use crate::target::{InstDesc, Opcode, PhysReg};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct InstFlags: u32 {
        const FRAME_SETUP = 1 << 0;
        const FRAME_DESTROY = 1 << 1;
        const NNAN = 1 << 2;
        const NINF = 1 << 3;
        const NSZ = 1 << 4;
        const ARCP = 1 << 5;
        const CONTRACT = 1 << 6;
        const AFN = 1 << 7;
        const REASSOC = 1 << 8;
        const NUW = 1 << 9;
        const NSW = 1 << 10;
        const EXACT = 1 << 11;
        const NOFPEXCEPT = 1 << 12;
        const NOMERGE = 1 << 13;
        const UNPREDICTABLE = 1 << 14;
        const NOCONVERGENT = 1 << 15;
        const NNEG = 1 << 16;
        const DISJOINT = 1 << 17;
        const NUSW = 1 << 18;
        const SAMESIGN = 1 << 19;
        const INBOUNDS = 1 << 20;
        /// In a bundle, after its header. The block lists the header and then its members.
        const BUNDLED = 1 << 31;
    }
}

bitflags::bitflags! {
    /// Kinds of operand that passes search for, and that most instructions lack.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct OperandKinds: u8 {
        const PHYSICAL_DEF = 1 << 0;
        const SCC = 1 << 1;
        /// A subregister index, on a register or alone.
        const SUBREG = 1 << 2;
        const BLOCK = 1 << 3;
    }
}

impl OperandKinds {
    #[inline(always)]
    pub(super) fn of(operand: &Operand) -> Self {
        let mut kinds = Self::empty();
        match operand {
            Operand::Reg(operand) => match operand.reg {
                Reg::Virtual(_) => kinds.set(Self::SUBREG, !operand.sub.is_whole()),
                Reg::Physical(reg) => {
                    kinds.set(Self::PHYSICAL_DEF, operand.is_def());
                    kinds.set(Self::SCC, reg.overlaps(PhysReg::SCC));
                }
            },
            Operand::SubReg(_) => kinds = Self::SUBREG,
            Operand::Block(_) => kinds = Self::BLOCK,
            Operand::Imm(_) | Operand::Symbol(_) => {}
        }
        kinds
    }
}

/// The parts of an instruction that refer to the input.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct InstText {
    /// The input instruction that this one is, or was made for. Empty if there is none.
    pub origin: Span,
    /// What follows the operands, such as `debug-location !7`.
    pub annotations: Text,
    /// What follows `::`.
    pub memory: Option<MemOperandsId>,
}

#[derive(Clone, Debug)]
pub(super) struct InstData {
    /// A copy of `desc.opcode`. It fits in what would be padding, and saves a load each time that a pass asks for it.
    pub opcode: Opcode,
    pub desc: &'static InstDesc,
    pub flags: InstFlags,
    /// At least the kinds that its operands have. After an edit in place, it is all kinds.
    pub operand_kinds: OperandKinds,
    /// How many bytes at the end of its origin spell all of it but its results. It is 0 after an edit.
    pub unedited_len: u16,
    pub first_operand: u32,
    pub operand_count: u32,
    pub text: InstText,
}

impl InstData {
    pub fn operand_range(&self) -> Range<usize> {
        self.first_operand as usize..self.first_operand as usize + self.operand_count as usize
    }

    pub fn range_to_edit(&mut self) -> Range<usize> {
        (self.operand_kinds, self.unedited_len) = (OperandKinds::all(), 0);
        self.operand_range()
    }
}
