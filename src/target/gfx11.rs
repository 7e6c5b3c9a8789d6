//! What GFX11's hardware fixes and LLVM's tables do not say: its limits, fields, hazards, caches and wait counters.
//!
//! Code for any chip reads these through its [`Isa`](super::Isa). The back end, which is for GFX11 alone, names them.

use std::ops::RangeInclusive;

use super::cache_policy::{DLC, GLC};
use super::field::{FieldFormat, OffsetFormats};
use super::limits::Limits;
use super::{
    CacheControl, CachePolicy, Coherence, Counter, Counters, Events, Family, Hazards, MemoryModel, Opcode, Wait, op,
};

pub(crate) const LIMITS: Limits = Limits {
    sgprs: 106,
    vgprs: 256,
    agprs: 0,
    lds_bytes: 64 << 10,
    waves_per_simd: 16,
    // 8 MiB, less one unit of 256 bytes.
    scratch_bytes_per_wave: 256 * 0x7fff,
    constant_bus: 2,
    constant_bus_of_64_bit_shifts: 1,
    has_vop3_literal: true,
    dual_moves_share_banks: false,
};

pub(super) const OFFSETS: OffsetFormats = OffsetFormats {
    global: FieldFormat::signed(13, 32),
    flat: FieldFormat::unsigned(12, 32),
    buffer: FieldFormat::unsigned(12, 32),
    scalar: FieldFormat::signed(21, 32),
    scalar_buffer: FieldFormat::unsigned(20, 32),
};

/// The largest `Offset` of a scratch access.
pub(crate) const MAX_SCRATCH_OFFSET: i64 = OFFSETS.global.max();

/// `quad_perm`; `row_shl`, `row_shr` and `row_ror` by 1 to 15; the two mirrors; `row_share` and `row_xmask`.
pub(super) const DPP_CONTROLS: &[RangeInclusive<i64>] =
    &[0..=0xff, 0x101..=0x10f, 0x111..=0x11f, 0x121..=0x12f, 0x140..=0x141, 0x150..=0x16f];

pub(super) const HAZARDS: Hazards = Hazards::PERMLANE_AFTER_CMPX
    .union(Hazards::WMMA_AFTER_WMMA)
    .union(Hazards::PARTIAL_FORWARDING)
    .union(Hazards::MASK_OVERWRITE);

const INVALIDATE_L0: CacheControl = CacheControl::plain(&[op::BUFFER_GL0_INV]);
const INVALIDATE_L1: CacheControl = CacheControl::plain(&[op::BUFFER_GL1_INV]);

pub(super) const AGENT: Coherence =
    Coherence { load: CachePolicy::Bits(GLC), invalidations: &[INVALIDATE_L1, INVALIDATE_L0], ..Coherence::NONE };

pub(super) const MEMORY_MODEL: MemoryModel = MemoryModel {
    workgroup: Coherence { invalidations: &[INVALIDATE_L0], ..AGENT },
    agent: AGENT,
    system: AGENT,
    volatile_load: CachePolicy::Bits(GLC | DLC),
    volatile_store: CachePolicy::Bits(DLC),
    returning: CachePolicy::Bits(GLC),
    waits_within_compute_unit_since: Some(22),
};

/// Counts vector loads, and atomics that return a value.
pub(crate) const VM_CNT: Counter = Counter::new("vmcnt", Events::VECTOR_LOAD, 63);
pub(crate) const LGKM_CNT: Counter =
    Counter::new("lgkmcnt", Events::LDS.union(Events::SCALAR_LOAD).union(Events::MESSAGE), 63);
pub(crate) const VS_CNT: Counter = Counter::new("vscnt", Events::VECTOR_STORE, 63);

pub(crate) const COUNTERS: Counters = Counters {
    all: &[VM_CNT, LGKM_CNT, VS_CNT],
    decode_wait,
    waitcnt_bits: 0xfff7,
    export_bits: 0x7,
    orders_flat_accesses: true,
    orders_register_writes: true,
};

/// What the calling convention waits for on entry and on return: all but the stores.
pub(crate) const WAIT_FOR_RESULTS: Wait = Wait::NONE.with(VM_CNT, 0).with(LGKM_CNT, 0);
pub(crate) const WAIT_FOR_ALL: Wait = WAIT_FOR_RESULTS.with(VS_CNT, 0);

/// Where the immediate of `S_WAITCNT` has each count. The count of exports is in its lowest three bits.
const VM_CNT_SHIFT: u32 = 10;
const LGKM_CNT_SHIFT: u32 = 4;

pub(crate) fn decode_wait(opcode: Opcode, immediate: i64) -> Option<Wait> {
    let field = |counter: Counter, shift: u32| counter.wait_in(immediate >> shift);
    Some(match opcode.family() {
        Family::S_WAITCNT => field(VM_CNT, VM_CNT_SHIFT).and(field(LGKM_CNT, LGKM_CNT_SHIFT)),
        Family::S_WAITCNT_VMCNT => field(VM_CNT, 0),
        Family::S_WAITCNT_LGKMCNT => field(LGKM_CNT, 0),
        Family::S_WAITCNT_VSCNT => field(VS_CNT, 0),
        _ => return None,
    })
}

/// The immediate of `S_WAITCNT`, which has no field for stores. It lets exports go on.
pub(crate) fn encode_wait(wait: Wait) -> i64 {
    const ANY_EXPORTS: i64 = 7;
    let field = |counter: Counter, shift: u32| i64::from(wait[counter].min(counter.max)) << shift;
    field(VM_CNT, VM_CNT_SHIFT) | field(LGKM_CNT, LGKM_CNT_SHIFT) | ANY_EXPORTS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::op;

    #[test]
    fn a_full_field_of_s_waitcnt_waits_for_nothing() {
        assert_eq!(decode_wait(op::S_WAITCNT, 0xfff7), Some(Wait::NONE));
        assert_eq!(decode_wait(op::S_WAITCNT, 0xfc07), Some(Wait::NONE.with(LGKM_CNT, 0)));
        assert_eq!(encode_wait(Wait::NONE.with(VM_CNT, 2)), 0x0bf7);
    }
}
