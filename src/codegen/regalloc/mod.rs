//! Register allocation.

use crate::ir::Function;
use crate::source::{Diagnostic, Kind};
use crate::target::PhysReg;

/// How many registers of each file the allocator may use, counted from number zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Budget {
    pub max_vgprs: u32,
    /// VCC is not among them.
    pub max_sgprs: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self { max_vgprs: 256, max_sgprs: 106 }
    }
}

/// What an allocation took besides registers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allocation {
    /// Values that live in scratch memory.
    pub vgpr_spills: u32,
    /// Values that live in single threads of `whole_wave_vgprs`.
    pub sgpr_spills: u32,
    /// These are written whatever EXEC says, so a callable function must preserve them for all threads.
    pub whole_wave_vgprs: Vec<PhysReg>,
}

/// Replaces every virtual register with a physical one, and every copy with moves.
pub(crate) fn allocate(func: &mut Function, _budget: Budget) -> Result<Allocation, Diagnostic> {
    Err(func.diagnostic(Kind::Unsupported, "registers are not allocated yet"))
}
