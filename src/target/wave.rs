//! The two sizes of a wave.

use super::{PhysReg, RegClass, class};

/// The threads in a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Wave {
    W32,
    W64,
}

impl Wave {
    /// `wave32` or `wave64`, whichever this is.
    pub fn pick<T>(self, wave32: T, wave64: T) -> T {
        match self {
            Self::W32 => wave32,
            Self::W64 => wave64,
        }
    }

    pub fn threads(self) -> u32 {
        self.pick(32, 64)
    }

    pub fn exec(self) -> PhysReg {
        self.pick(PhysReg::EXEC_LO, PhysReg::EXEC)
    }

    pub fn vcc(self) -> PhysReg {
        self.pick(PhysReg::VCC_LO, PhysReg::VCC)
    }

    /// A class for thread masks that every operand which takes one accepts.
    pub fn mask_class(self) -> RegClass {
        self.pick(class::SREG_32_XM0_XEXEC, class::SREG_64_XEXEC)
    }
}
