//! What RDNA2's hardware fixes and LLVM's tables do not say. It has GFX11's counters, in other fields.

use super::cache_policy::{DLC, GLC};
use super::field::{FieldFormat, OffsetFormats};
use super::gfx11::{self, LGKM_CNT, VM_CNT};
use super::limits::Limits;
use super::{CachePolicy, Coherence, Counters, Family, MemoryModel, Opcode, Wait};

pub(super) const LIMITS: Limits = Limits { scratch_bytes_per_wave: 1024 * 0x1fff, ..gfx11::LIMITS };

pub(super) const OFFSETS: OffsetFormats =
    OffsetFormats { global: FieldFormat::signed(12, 32), flat: FieldFormat::unsigned(11, 32), ..gfx11::OFFSETS };

/// `dlc` bypasses L1 here.
const AGENT: Coherence = Coherence { load: CachePolicy::Bits(GLC | DLC), ..gfx11::AGENT };

pub(super) const MEMORY_MODEL: MemoryModel =
    MemoryModel { agent: AGENT, system: AGENT, volatile_store: CachePolicy::ANY, ..gfx11::MEMORY_MODEL };

pub(super) const COUNTERS: Counters =
    Counters { decode_wait, waitcnt_bits: 0xff7f, export_bits: 0x70, ..gfx11::COUNTERS };

/// Up to GFX10, `S_WAITCNT` has the count of vector accesses in two pieces.
pub(super) fn split_vm_count(immediate: i64) -> i64 {
    immediate & 0xf | (immediate >> 14 & 3) << 4
}

fn decode_wait(opcode: Opcode, immediate: i64) -> Option<Wait> {
    match opcode.family() {
        Family::S_WAITCNT => Some(VM_CNT.wait_in(split_vm_count(immediate)).and(LGKM_CNT.wait_in(immediate >> 8))),
        _ => gfx11::decode_wait(opcode, immediate),
    }
}
