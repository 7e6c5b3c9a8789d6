//! Operands. They are small and `Copy`, and a function keeps them all in one pool.

use super::{Block, SymbolId, Text, VReg};
use crate::target::{PhysReg, SubReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Reg {
    Virtual(VReg),
    Physical(PhysReg),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct RegFlags: u16 {
        const DEF = 1 << 0;
        const IMPLICIT = 1 << 1;
        /// Reads a value that the same bundle defines.
        const INTERNAL = 1 << 2;
        const DEAD = 1 << 3;
        const KILLED = 1 << 4;
        /// On a use, the value does not matter. On a subregister definition, the other lanes do not.
        const UNDEF = 1 << 5;
        const EARLY_CLOBBER = 1 << 6;
        const RENAMABLE = 1 << 7;
        const DEBUG_USE = 1 << 8;
        /// The text repeats the register's GlobalISel type here.
        const SHOWS_TYPE = 1 << 9;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegOperand {
    pub reg: Reg,
    /// Always whole on a physical register.
    pub sub: SubReg,
    pub flags: RegFlags,
    /// A `(tied-def N)` that the text spells out. [`super::InstRef::tied_def`] knows all ties.
    pub spelled_tie: Option<u8>,
}

impl RegOperand {
    pub fn virtual_reg(self) -> Option<VReg> {
        match self.reg {
            Reg::Virtual(vreg) => Some(vreg),
            Reg::Physical(_) => None,
        }
    }

    pub fn physical_reg(self) -> Option<PhysReg> {
        match self.reg {
            Reg::Virtual(_) => None,
            Reg::Physical(reg) => Some(reg),
        }
    }

    pub fn is(self, flags: RegFlags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn is_def(self) -> bool {
        self.is(RegFlags::DEF)
    }

    pub fn is_use(self) -> bool {
        !self.is_def()
    }

    /// Whether this is a use whose value matters.
    pub fn reads(self) -> bool {
        !self.is(RegFlags::DEF | RegFlags::UNDEF | RegFlags::DEBUG_USE)
    }

    /// Whether this names a physical register that shares a lane with `reg`.
    pub fn overlaps(self, reg: PhysReg) -> bool {
        self.physical_reg().is_some_and(|own| own.overlaps(reg))
    }

    pub fn with(self, flags: RegFlags) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    pub fn without(self, flags: RegFlags) -> Self {
        Self { flags: self.flags - flags, ..self }
    }

    /// All of the register, with the same flags.
    pub fn without_index(self) -> Self {
        Self { sub: SubReg::WHOLE, ..self }
    }

    /// The same lanes as a plain use, fit to stand in another instruction. `undef` is kept.
    pub fn as_use(self) -> Self {
        let flags = if self.is_def() { RegFlags::empty() } else { self.flags & RegFlags::UNDEF };
        Self { flags, spelled_tie: None, ..self }
    }

    /// The part `inner` of these lanes, if it has a name. `inner` must be narrower than they are.
    pub fn part(self, inner: SubReg) -> Option<Self> {
        Some(match self.reg {
            Reg::Virtual(_) => Self { sub: self.sub.then(inner)?, ..self },
            Reg::Physical(reg) => Self { reg: Reg::Physical(reg.part(inner)?), ..self },
        })
    }
}

impl From<Reg> for RegOperand {
    fn from(reg: Reg) -> Self {
        Self { reg, sub: SubReg::WHOLE, flags: RegFlags::empty(), spelled_tie: None }
    }
}

impl From<VReg> for RegOperand {
    fn from(vreg: VReg) -> Self {
        Reg::Virtual(vreg).into()
    }
}

impl From<PhysReg> for RegOperand {
    fn from(reg: PhysReg) -> Self {
        Reg::Physical(reg).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Reg(RegOperand),
    Imm(i64),
    Block(Block),
    /// `%subreg.sub0`, however the text spelled it.
    SubReg(SubReg),
    Symbol(SymbolId),
}

impl Operand {
    pub fn reg(self) -> Option<RegOperand> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    pub fn reg_mut(&mut self) -> Option<&mut RegOperand> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    pub fn virtual_reg(self) -> Option<VReg> {
        self.reg()?.virtual_reg()
    }

    pub fn imm(self) -> Option<i64> {
        match self {
            Self::Imm(value) => Some(value),
            _ => None,
        }
    }

    pub fn block(self) -> Option<Block> {
        match self {
            Self::Block(block) => Some(block),
            _ => None,
        }
    }

    pub fn sub_reg(self) -> Option<SubReg> {
        match self {
            Self::SubReg(index) => Some(index),
            _ => None,
        }
    }

    /// See [`RegOperand::as_use`].
    pub fn as_use(self) -> Self {
        self.reg().map_or(self, |reg| reg.as_use().into())
    }
}

macro_rules! operand_from {
    ($($source:ty => $variant:ident,)*) => {$(
        impl From<$source> for Operand {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

operand_from! {
    RegOperand => Reg,
    Reg => Reg,
    VReg => Reg,
    PhysReg => Reg,
    i64 => Imm,
    Block => Block,
    SubReg => SubReg,
}

/// An operand that is neither a register, a number nor a block. It prints as its text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol {
    pub kind: SymbolKind,
    pub text: Text,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SymbolKind {
    /// `target-flags(amdgpu-rel32-lo) @table + 4`, or `&name`. The name has no sigil and no quotes.
    Global {
        name: Text,
        offset: i64,
        target_flags: Text,
    },
    /// `%stack.N` or `%fixed-stack.N`.
    Stack {
        id: u32,
        fixed: bool,
    },
    /// The registers that a call preserves, such as `csr_amdgpu`.
    RegMask,
    Other,
}
