//! What the hardware of CDNA2 to CDNA4 fixes and LLVM's tables do not say. These chips descend from GFX9.

use super::field::OffsetFormats;
use super::limits::Limits;
use super::{Counter, Counters, Events, Family, Opcode, Wait, gfx10, gfx11};

pub(super) const LIMITS: Limits = Limits {
    sgprs: 102,
    vgprs: 256,
    agprs: 256,
    lds_bytes: 64 << 10,
    waves_per_simd: 8,
    scratch_bytes_per_wave: 1024 * 0x1fff,
    constant_bus: 1,
    constant_bus_of_64_bit_shifts: 1,
};

pub(super) const GFX950_LIMITS: Limits = Limits { lds_bytes: 160 << 10, ..LIMITS };

pub(super) const OFFSETS: OffsetFormats = gfx11::OFFSETS;

/// Loads and stores share this counter, and complete in one order.
const VM_CNT: Counter = Counter::new("vmcnt", Events::VECTOR_LOAD.union(Events::VECTOR_STORE), 63);
const LGKM_CNT: Counter = Counter::new("lgkmcnt", gfx11::LGKM_CNT.events, 15);

pub(super) const COUNTERS: Counters = Counters { all: &[VM_CNT, LGKM_CNT], decode_wait };

fn decode_wait(opcode: Opcode, immediate: i64) -> Option<Wait> {
    (opcode.family() == Family::S_WAITCNT)
        .then(|| VM_CNT.wait_in(gfx10::split_vm_count(immediate)).and(LGKM_CNT.wait_in(immediate >> 8)))
}
