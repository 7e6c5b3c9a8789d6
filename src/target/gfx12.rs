//! What RDNA4's hardware fixes and LLVM's tables do not say. It has a counter and a wait for each kind of access.

use super::field::{FieldFormat, OffsetFormats};
use super::limits::Limits;
use super::{
    CacheControl, CachePolicy, Coherence, Counter, Counters, Events, Family, Hazards, MemoryModel, Opcode, Wait, gfx11,
    op,
};

pub(super) const LIMITS: Limits =
    Limits { scratch_bytes_per_wave: 256 * 0x3ffff, dual_moves_share_banks: true, ..gfx11::LIMITS };

pub(super) const OFFSETS: OffsetFormats = OffsetFormats {
    global: FieldFormat::signed(24, 32),
    flat: FieldFormat::signed(24, 32),
    buffer: FieldFormat::unsigned(23, 32),
    scalar: FieldFormat::signed(24, 32),
    scalar_buffer: FieldFormat::unsigned(23, 32),
};

pub(super) const HAZARDS: Hazards =
    Hazards::PERMLANE_AFTER_CMPX.union(Hazards::WMMA_AFTER_WMMA).union(Hazards::SGPR_OVERWRITE);

const fn scope(level: i64, name: &'static str) -> CachePolicy {
    CachePolicy::Scope { mask: 3 << 3, value: level << 3, name }
}

const SHADER_ENGINE: CachePolicy = scope(1, "scope:SCOPE_SE");
const DEVICE: CachePolicy = scope(2, "scope:SCOPE_DEV");
const SYSTEM: CachePolicy = scope(3, "scope:SCOPE_SYS");

const fn invalidate(policy: CachePolicy) -> CacheControl {
    CacheControl { opcodes: &[op::GLOBAL_INV, op::GLOBAL_WBINV], policy }
}

const fn within(scope: CachePolicy, invalidations: &'static [CacheControl]) -> Coherence {
    Coherence { load: scope, store: scope, update: scope, write_back: None, invalidations }
}

pub(super) const MEMORY_MODEL: MemoryModel = MemoryModel {
    workgroup: within(SHADER_ENGINE, &[invalidate(SHADER_ENGINE)]),
    agent: within(DEVICE, &[invalidate(DEVICE)]),
    system: Coherence {
        write_back: Some(CacheControl { opcodes: &[op::GLOBAL_WB, op::GLOBAL_WBINV], policy: SYSTEM }),
        ..within(SYSTEM, &[invalidate(SYSTEM)])
    },
    volatile_load: SYSTEM,
    volatile_store: SYSTEM,
    returning: CachePolicy::Scope { mask: 1, value: 1, name: "th:TH_ATOMIC_RETURN" },
    ..gfx11::MEMORY_MODEL
};

const LOAD_CNT: Counter = Counter::new("loadcnt", Events::VECTOR_LOAD, 63);
const STORE_CNT: Counter = Counter::new("storecnt", Events::VECTOR_STORE, 63);
const DS_CNT: Counter = Counter::new("dscnt", Events::LDS, 63);
const KM_CNT: Counter = Counter::new("kmcnt", Events::SCALAR_LOAD.union(Events::MESSAGE), 31);
const SAMPLE_CNT: Counter = Counter::new("samplecnt", Events::IMAGE_SAMPLE, 63);
const BVH_CNT: Counter = Counter::new("bvhcnt", Events::RAY_INTERSECTION, 7);

pub(super) const COUNTERS: Counters = Counters {
    all: &[LOAD_CNT, STORE_CNT, DS_CNT, KM_CNT, SAMPLE_CNT, BVH_CNT],
    decode_wait,
    orders_register_writes: false,
    ..gfx11::COUNTERS
};

fn decode_wait(opcode: Opcode, immediate: i64) -> Option<Wait> {
    Some(match opcode.family() {
        Family::S_WAIT_LOADCNT => LOAD_CNT.wait_in(immediate),
        Family::S_WAIT_STORECNT => STORE_CNT.wait_in(immediate),
        Family::S_WAIT_DSCNT => DS_CNT.wait_in(immediate),
        Family::S_WAIT_KMCNT => KM_CNT.wait_in(immediate),
        Family::S_WAIT_SAMPLECNT => SAMPLE_CNT.wait_in(immediate),
        Family::S_WAIT_BVHCNT => BVH_CNT.wait_in(immediate),
        Family::S_WAIT_LOADCNT_DSCNT => LOAD_CNT.wait_in(immediate >> 8).and(DS_CNT.wait_in(immediate)),
        Family::S_WAIT_STORECNT_DSCNT => STORE_CNT.wait_in(immediate >> 8).and(DS_CNT.wait_in(immediate)),
        // The old wait is kept for compatibility. It ignores its operand, and waits for everything.
        Family::S_WAITCNT | Family::S_WAIT_IDLE => COUNTERS.all.iter().fold(Wait::NONE, |all, &it| all.with(it, 0)),
        _ => return None,
    })
}
