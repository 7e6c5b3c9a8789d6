//! An instruction as its function stores it. [`super::InstRef`] reads one.

use std::ops::Range;

use super::{MemOperandsId, Text};
use crate::source::Span;
use crate::target::{InstDesc, Opcode};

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
    pub first_operand: u32,
    pub operand_count: u32,
    pub text: InstText,
}

impl InstData {
    pub fn operand_range(&self) -> Range<usize> {
        self.first_operand as usize..(self.first_operand + self.operand_count) as usize
    }
}
