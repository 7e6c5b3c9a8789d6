//! Names the instruction sequences that a generation's hardware gets wrong. `verify::waits` looks for them.

use super::{Flags, InstDesc};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Hazards: u16 {
        const PERMLANE_AFTER_CMPX = 1 << 0;
        const WMMA_AFTER_WMMA = 1 << 1;
        /// In wave64, a VALU instruction reads two VGPRs that were written on either side of a write of EXEC.
        const PARTIAL_FORWARDING = 1 << 2;
        /// In wave64, an SGPR that was read as a thread mask is overwritten and read again.
        const MASK_OVERWRITE = 1 << 3;
        /// An SGPR that the VALU has read is overwritten and read again.
        const SGPR_OVERWRITE = 1 << 4;
        /// Hardware does not check some dependencies, so code must keep wait states between the two instructions.
        const WAIT_STATES = 1 << 5;
        /// More dependencies among VALU instructions need wait states, since two can execute at once.
        const VALU_CO_EXECUTION = 1 << 6;
    }
}

/// The part of a CDNA compute unit that runs a matrix product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MatrixUnit {
    Xdl,
    Single,
    Double,
}

/// How many wait states must follow a matrix product before each kind of instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MatrixWaitStates {
    /// A VALU instruction reads the result, or another product reads it as a factor.
    pub read: u8,
    pub read_by_memory: u8,
    /// An instruction other than a product overwrites the result.
    pub write: u8,
    /// Such an instruction overwrites the addend.
    pub write_of_addend: u8,
    /// By the [`MatrixUnit`] of a product whose addend is exactly the result.
    pub same_addend: [u8; 3],
    /// By that of a product whose addend only overlaps the result.
    pub overlapping_addend: [u8; 3],
}

impl InstDesc {
    /// `None` unless this is an MFMA or an SMFMAC.
    pub fn matrix_unit(&self) -> Option<MatrixUnit> {
        match () {
            () if self.is(Flags::DGEMM) => Some(MatrixUnit::Double),
            () if self.is(Flags::XDL) => Some(MatrixUnit::Xdl),
            () => self.passes().map(|_| MatrixUnit::Single),
        }
    }

    /// The bits of each number, if this is a conversion to fp4 or a stochastic one to fp8 or bf8. Each of those can
    /// write a single byte of its dword.
    pub fn byte_conversion(&self) -> Option<u32> {
        let mut words = self.opcode.name().strip_prefix("V_CVT_")?.split('_');
        match words.find(|word| word.starts_with(['F', 'B']))? {
            "FP8" | "BF8" if self.opcode.name().contains("_SR_") => Some(8),
            "FP4" => Some(4),
            _ => None,
        }
    }
}
