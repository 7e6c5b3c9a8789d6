//! What the hardware of CDNA2 to CDNA4 fixes and LLVM's tables do not say. These chips descend from GFX9.

use std::ops::RangeInclusive;

use super::cache_policy::GLC;
use super::field::OffsetFormats;
use super::limits::Limits;
use super::{
    CacheControl, CachePolicy, Coherence, Counter, Counters, Events, Family, MatrixUnit, MatrixWaitStates, MemoryModel,
    Opcode, Wait, gfx10, gfx11, op,
};

pub(super) const LIMITS: Limits = Limits {
    sgprs: 102,
    vgprs: 256,
    agprs: 256,
    lds_bytes: 64 << 10,
    waves_per_simd: 8,
    scratch_bytes_per_wave: 1024 * 0x1fff,
    constant_bus: 1,
    constant_bus_of_64_bit_shifts: 1,
    has_vop3_literal: false,
    dual_moves_share_banks: false,
};

pub(super) const GFX950_LIMITS: Limits = Limits { lds_bytes: 160 << 10, ..LIMITS };

pub(super) const OFFSETS: OffsetFormats = gfx11::OFFSETS;

/// As on RDNA, with shifts and rotations of the whole wave and two broadcasts, and with `row_newbcast` in place of
/// `row_share` and `row_xmask`.
#[rustfmt::skip]
pub(super) const DPP_CONTROLS: &[RangeInclusive<i64>] = &[
    0..=0xff, 0x101..=0x10f, 0x111..=0x11f, 0x121..=0x12f,
    0x130..=0x130, 0x134..=0x134, 0x138..=0x138, 0x13c..=0x13c, 0x140..=0x143, 0x150..=0x15f,
];

const INVALIDATE_L1: CacheControl = CacheControl::plain(&[op::BUFFER_WBINVL1_VOL, op::BUFFER_WBINVL1]);
const PAST_L1: Coherence =
    Coherence { load: CachePolicy::Bits(GLC), invalidations: &[INVALIDATE_L1], ..Coherence::NONE };

pub(super) const GFX90A_MEMORY_MODEL: MemoryModel = MemoryModel {
    workgroup: PAST_L1,
    agent: PAST_L1,
    system: Coherence {
        write_back: Some(CacheControl::plain(&[op::BUFFER_WBL2])),
        invalidations: &[CacheControl::plain(&[op::BUFFER_INVL2]), INVALIDATE_L1],
        ..PAST_L1
    },
    volatile_load: CachePolicy::Bits(GLC),
    volatile_store: CachePolicy::ANY,
    returning: CachePolicy::Bits(GLC),
    waits_within_compute_unit_since: None,
};

// From CDNA3 on, two bits give the scope. On an atomic, `sc0` asks for the old value instead.
const SC0: i64 = 1;
const SC1: i64 = 16;
const GROUP: CachePolicy = CachePolicy::Scope { mask: SC0 | SC1, value: SC0, name: "sc0" };
const DEVICE: CachePolicy = CachePolicy::Scope { mask: SC0 | SC1, value: SC1, name: "sc1" };
const SYSTEM: CachePolicy = CachePolicy::Scope { mask: SC0 | SC1, value: SC0 | SC1, name: "sc0 sc1" };

const fn invalidate(policy: CachePolicy) -> CacheControl {
    CacheControl { opcodes: &[op::BUFFER_INV], policy }
}

const fn within(scope: CachePolicy, invalidations: &'static [CacheControl]) -> Coherence {
    let write_back = Some(CacheControl { opcodes: &[op::BUFFER_WBL2], policy: scope });
    Coherence { load: scope, store: scope, update: CachePolicy::ANY, write_back, invalidations }
}

pub(super) const MEMORY_MODEL: MemoryModel = MemoryModel {
    workgroup: Coherence { write_back: None, ..within(GROUP, &[invalidate(GROUP)]) },
    agent: within(DEVICE, &[invalidate(DEVICE)]),
    system: Coherence {
        update: CachePolicy::Scope { mask: SC1, value: SC1, name: "sc1" },
        ..within(SYSTEM, &[invalidate(SYSTEM)])
    },
    volatile_load: SYSTEM,
    volatile_store: SYSTEM,
    returning: CachePolicy::Scope { mask: SC0, value: SC0, name: "sc0" },
    waits_within_compute_unit_since: None,
};

/// The wait states after a product whose result is ready for any instruction after `ready` of them.
const fn ready_after(ready: u8) -> MatrixWaitStates {
    MatrixWaitStates {
        read: ready,
        read_by_memory: ready,
        write: ready,
        write_of_addend: 0,
        same_addend: [0; 3],
        overlapping_addend: [0; 3],
    }
}

pub(super) fn gfx90a_wait_states(unit: MatrixUnit, passes: u8) -> MatrixWaitStates {
    match (unit, passes) {
        (MatrixUnit::Double, 4) => MatrixWaitStates {
            read_by_memory: 9,
            same_addend: [0, 0, 4],
            overlapping_addend: [0, 0, 4],
            ..ready_after(6)
        },
        (MatrixUnit::Double, _) => {
            MatrixWaitStates { read_by_memory: 18, overlapping_addend: [0, 0, 9], ..ready_after(11) }
        }
        _ => MatrixWaitStates {
            write_of_addend: passes - 1,
            overlapping_addend: [passes, passes, passes + 1],
            ..ready_after(passes + 3)
        },
    }
}

pub(super) fn gfx942_wait_states(unit: MatrixUnit, passes: u8) -> MatrixWaitStates {
    let earlier = gfx90a_wait_states(unit, passes);
    let same_addend = [if passes == 2 { 2 } else { 0 }; 3];
    match unit {
        MatrixUnit::Xdl => MatrixWaitStates { same_addend, overlapping_addend: [passes + 1; 3], ..earlier },
        MatrixUnit::Single => {
            MatrixWaitStates { same_addend, overlapping_addend: [0, passes, passes], ..ready_after(passes + 2) }
        }
        MatrixUnit::Double => {
            let [.., overlapping] = earlier.overlapping_addend;
            MatrixWaitStates { overlapping_addend: [0, overlapping, overlapping], ..earlier }
        }
    }
}

pub(super) fn gfx950_wait_states(unit: MatrixUnit, passes: u8) -> MatrixWaitStates {
    let earlier = gfx942_wait_states(unit, passes);
    match (unit, passes) {
        (MatrixUnit::Xdl, 2) => MatrixWaitStates { overlapping_addend: [4, 3, 3], ..earlier },
        (MatrixUnit::Xdl, _) => MatrixWaitStates {
            write_of_addend: passes - 1,
            overlapping_addend: [passes + 2; 3],
            ..ready_after(passes + 4)
        },
        (MatrixUnit::Double, 5..) => MatrixWaitStates { read: 19, overlapping_addend: [0, 17, 17], ..earlier },
        _ => earlier,
    }
}

/// Loads and stores share this counter, and complete in one order.
const VM_CNT: Counter = Counter::new("vmcnt", Events::VECTOR_LOAD.union(Events::VECTOR_STORE), 63);
const LGKM_CNT: Counter = Counter::new("lgkmcnt", gfx11::LGKM_CNT.events, 15);

pub(super) const COUNTERS: Counters = Counters {
    all: &[VM_CNT, LGKM_CNT],
    decode_wait,
    waitcnt_bits: 0xcf7f,
    orders_flat_accesses: false,
    ..gfx10::COUNTERS
};

fn decode_wait(opcode: Opcode, immediate: i64) -> Option<Wait> {
    (opcode.family() == Family::S_WAITCNT)
        .then(|| VM_CNT.wait_in(gfx10::split_vm_count(immediate)).and(LGKM_CNT.wait_in(immediate >> 8)))
}
