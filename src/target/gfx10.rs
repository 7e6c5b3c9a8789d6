//! What RDNA2's hardware fixes and LLVM's tables do not say. It has GFX11's counters, in other fields.

use super::field::{FieldFormat, OffsetFormats};
use super::gfx11::{self, LGKM_CNT, VM_CNT};
use super::limits::Limits;
use super::{Counters, Family, Opcode, Wait};

pub(super) const LIMITS: Limits = Limits { scratch_bytes_per_wave: 1024 * 0x1fff, ..gfx11::LIMITS };

pub(super) const OFFSETS: OffsetFormats =
    OffsetFormats { global: FieldFormat::signed(12, 32), flat: FieldFormat::unsigned(11, 32), ..gfx11::OFFSETS };

pub(super) const COUNTERS: Counters = Counters { decode_wait, ..gfx11::COUNTERS };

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
