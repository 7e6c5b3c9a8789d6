//! What assembly must say that only an opcode's name records, and the bits of memory instructions.

use super::{Family, Flags, Opcode, op};

/// The bits of a `Cpol` field.
pub(crate) mod cache_policy {
    /// Bypasses the caches of one workgroup. On an atomic it asks for the old value instead.
    pub const GLC: i64 = 1;
    /// Streams through L2.
    pub const SLC: i64 = 2;
    /// Does not allocate in the last-level cache.
    pub const DLC: i64 = 4;
}

/// The largest `Offset` of a scratch access.
pub(crate) const MAX_SCRATCH_OFFSET: i64 = 4095;

impl Opcode {
    /// The real opcode behind a true16 pseudo-opcode whose 16-bit operand is the low or the high half.
    /// Assembly names the whole register.
    pub fn for_half(self, is_high: bool) -> Option<Self> {
        let (low, high) = match self {
            op::V_FMA_MIX_F16_t16 => (op::V_FMA_MIXLO_F16, op::V_FMA_MIXHI_F16),
            op::DS_WRITE_B8_t16 => (op::DS_WRITE_B8_gfx9, op::DS_WRITE_B8_D16_HI),
            op::DS_WRITE_B16_t16 => (op::DS_WRITE_B16_gfx9, op::DS_WRITE_B16_D16_HI),
            _ if self.is(Flags::DS) => (self.respelled("_t16", "_D16")?, self.respelled("_t16", "_D16_HI")?),
            _ if self.is(Flags::VMEM) => {
                let low = self.respelled("_t16", "")?;
                let stored = |width, high| low.respelled(width, high);
                let high = low.respelled("_D16", "_D16_HI").or_else(|| stored("_BYTE", "_BYTE_D16_HI"));
                (low, high.or_else(|| stored("_SHORT", "_SHORT_D16_HI"))?)
            }
            _ => return None,
        };
        Some(if is_high { high } else { low })
    }

    /// The form of a scratch access that adds no SGPR to its address.
    pub fn without_scratch_base(self) -> Option<Self> {
        self.respelled("_SADDR", "_ST").or_else(|| self.respelled("_SVS", ""))
    }

    /// For a buffer access, whether its `Vaddr` holds an index, and whether it holds an offset.
    pub fn buffer_addressing(self) -> (bool, bool) {
        let says = |word| self.name().contains(word);
        (says("_IDXEN") || says("_BOTHEN"), says("_OFFEN") || says("_BOTHEN"))
    }

    /// Whether a buffer load returns a status dword after its data.
    pub fn returns_status(self) -> bool {
        self.is(Flags::MUBUF) && self.name().contains("_TFE")
    }

    /// Whether a DS opcode works on the global data share although it has no `Gds` field.
    pub fn is_always_gds(self) -> bool {
        self.is(Flags::GWS) || matches!(self, op::DS_ORDERED_COUNT | op::DS_ADD_GS_REG_RTN | op::DS_SUB_GS_REG_RTN)
    }

    pub fn is_permlane(self) -> bool {
        matches!(self.family(), Family::V_PERMLANE16_B32 | Family::V_PERMLANEX16_B32 | Family::V_PERMLANE64_B32)
    }
}
