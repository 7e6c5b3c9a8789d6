//! The modifiers of memory instructions: the cache policy, and those that only an opcode's name records.

use super::{Flags, InstDesc, Opcode, op};

/// The number by which RDNA4's split barriers name the barrier of the workgroup.
pub(crate) const WORKGROUP_BARRIER: i16 = -1;

/// The bits of a `Cpol` field.
pub(crate) mod cache_policy {
    /// Bypasses the caches of one workgroup. On an atomic it asks for the old value instead.
    pub const GLC: i64 = 1;
    /// Streams through L2.
    pub const SLC: i64 = 2;
    /// Does not allocate in the last-level cache.
    pub const DLC: i64 = 4;
}

impl Opcode {
    /// For a buffer access, whether its `Vaddr` holds an index, and whether it holds an offset.
    pub fn buffer_addressing(self) -> (bool, bool) {
        let name_has = |word| self.name().contains(word);
        (name_has("_IDXEN") || name_has("_BOTHEN"), name_has("_OFFEN") || name_has("_BOTHEN"))
    }
}

impl InstDesc {
    /// Whether a buffer load returns a status dword after its data.
    pub fn returns_status(&self) -> bool {
        self.is(Flags::MUBUF) && self.opcode.name().contains("_TFE")
    }

    /// Whether a vector load writes LDS and no register. LLVM marks those as VALU instructions too.
    pub fn loads_to_lds(&self) -> bool {
        self.is(Flags::VMEM) && self.is(Flags::VALU)
    }

    /// Whether a DS opcode works on the global data share although it has no `Gds` field.
    pub fn is_always_gds(&self) -> bool {
        self.is(Flags::GWS)
            || matches!(self.opcode, op::DS_ORDERED_COUNT | op::DS_ADD_GS_REG_RTN | op::DS_SUB_GS_REG_RTN)
    }
}
