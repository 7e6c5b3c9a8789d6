//! The flag word that comes before each group of operands in inline assembly, LLVM's `InlineAsm::Flag`.

use super::{Isa, RegClass};

/// A kind, a count of operands, and a detail whose meaning the kind and the flags decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AsmGroup(pub u32);

impl AsmGroup {
    /// Numbered from 1. The first three are registers.
    pub const KINDS: [&str; 7] = ["reguse", "regdef", "regdef-ec", "clobber", "imm", "mem", "func"];
    pub const FOLDABLE: u32 = 1 << 30;
    /// The detail is the number of the group that this one shares its registers with.
    pub const TIED: u32 = 1 << 31;
    pub const COUNT_SHIFT: u32 = 3;
    pub const DETAIL_SHIFT: u32 = 16;

    pub fn kind(self) -> u32 {
        self.0 & ((1 << Self::COUNT_SHIFT) - 1)
    }

    pub fn operand_count(self) -> usize {
        usize::from(self.0 as u16 >> Self::COUNT_SHIFT)
    }

    pub fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    pub fn detail(self) -> u32 {
        (self.0 & !(Self::TIED | Self::FOLDABLE)) >> Self::DETAIL_SHIFT
    }

    /// The class that the constraint names, if it names one.
    pub fn class(self, isa: &Isa) -> Option<RegClass> {
        let names_class = !self.has(Self::TIED) && (1..=3).contains(&self.kind());
        isa.class_numbered(self.detail().checked_sub(1).filter(|_| names_class)? as u16)
    }
}
