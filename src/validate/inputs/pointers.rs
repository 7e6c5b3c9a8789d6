//! Generates pointers and buffer descriptors. Memory is generated on first access, so any address is valid.

use fastrand::Rng;

use super::arguments::{Field, Purpose};
use super::values::pick;
use crate::interp::{LOCAL_APERTURE, PRIVATE_APERTURE, STACK_END};
use crate::llvm_ir::address_space::{CONSTANT, FLAT, GLOBAL, LDS, SCRATCH};

/// The distance between the values that a divergent pointer has in neighbouring threads.
const THREAD_STRIDE: u64 = 0x1000;
/// Each field's buffer has `2^BUFFER_BITS` bytes of address space to itself, so an address tells which field it came
/// from.
const BUFFER_BITS: u32 = 36;
const MAX_BUFFERS: usize = 0xfff;

/// How the pointer arguments of an input are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::validate) enum Pointers {
    /// Each points to its own, well aligned buffer.
    Apart,
    /// They are no more aligned than their attributes require.
    Misaligned,
    /// Those that may alias are equal, or nearly.
    Overlapping,
    /// Flat pointers may point to LDS or to scratch.
    OtherSpaces,
}

/// The field whose buffer a global address lies in.
pub(super) fn owner(address: u64) -> Option<usize> {
    let buffer = address.wrapping_add(1 << (BUFFER_BITS - 1)) >> BUFFER_BITS;
    (1..=MAX_BUFFERS as u64).contains(&buffer).then(|| buffer as usize - 1)
}

/// Where one field points.
#[derive(Clone, Copy, Default)]
pub(super) struct Target {
    address: u64,
    stride: u64,
}

impl Target {
    pub fn of_thread(self, thread: u32) -> u64 {
        self.address + self.stride * u64::from(thread)
    }
}

/// Chooses where each of `fields` points. LLVM assumes that a kernel's flat pointer arguments point to global memory,
/// so those always do.
pub(super) fn targets(fields: &[Field], pointers: Pointers, is_kernel: bool, rng: &mut Rng) -> Vec<Target> {
    // Some buffers start just below a multiple of 4 GiB, to expose a lost carry into the high half of an address.
    let low = if rng.u8(..4) == 0 { 0xffff_ffc0 } else { rng.u64(1..0x100) << 20 };
    let stride = if rng.u8(..8) == 0 { 0 } else { THREAD_STRIDE };
    let granule = pick(rng, &[1, 2, 4, 4, 8, 16]);
    let mut shared: Vec<(u32, Target)> = Vec::new();
    let mut target = |(index, field): (usize, &Field)| {
        let space = match field.purpose {
            Purpose::Pointer(FLAT) if pointers == Pointers::OtherSpaces && !is_kernel => {
                pick(rng, &[LDS, SCRATCH, FLAT])
            }
            Purpose::Pointer(space) => space,
            _ => return Target::default(),
        };
        let (number, align) = ((index % MAX_BUFFERS) as u64 + 1, field.limits.align.max(1));
        let mut target = match space {
            LDS => Target { address: LOCAL_APERTURE << 32 | (number % 0x100) << 23, stride },
            SCRATCH => {
                // A caller's objects lie below the stack pointer. A kernel's own stack starts at zero.
                let start = if is_kernel { STACK_END } else { 0 };
                Target { address: PRIVATE_APERTURE << 32 | start | (number % 15 + 1) << 12, stride: 0 }
            }
            _ => Target { address: number << BUFFER_BITS | low, stride },
        };
        target.stride = target.stride.next_multiple_of(align);
        match pointers {
            Pointers::Misaligned => target.address += granule * (rng.u64(..16) | 1),
            Pointers::Overlapping if !field.limits.is_noalias && space != CONSTANT => {
                let space = if space == FLAT { GLOBAL } else { space };
                match shared.iter().find(|(own, _)| *own == space).filter(|_| rng.u8(..4) != 0) {
                    Some(&(_, other)) => {
                        target.address =
                            other.address.wrapping_add_signed(granule as i64 * pick(rng, &[0, 0, 0, 1, -1, 2, 4]))
                    }
                    None => shared.insert(0, (space, target)),
                }
            }
            _ => {}
        }
        Target { address: target.address.next_multiple_of(align), ..target }
    };
    fields.iter().enumerate().map(&mut target).collect()
}

/// The four dwords of a descriptor for buffer `number`: raw, or with records of some stride.
pub(super) fn descriptor(number: u64, seed: u64) -> [u32; 4] {
    const BOUNDS_IN_BYTES: u32 = 0x3100_4fac;
    let mut rng = Rng::with_seed(seed ^ number);
    let (stride, records) = pick(&mut rng, &[(0, u32::MAX), (0, 1 << 20), (0, 64), (16, u32::MAX), (68, u32::MAX)]);
    let base = (number % MAX_BUFFERS as u64 + 1) << BUFFER_BITS | 1 << 20;
    [base as u32, (base >> 32) as u32 | stride << 16, records, BOUNDS_IN_BYTES]
}

/// Like [`descriptor`], for an argument that each thread has its own copy of. In half of all inputs the copies differ, so
/// that a waterfall loop goes round. Each differs from the common one in a single dword, which the loop must compare.
pub(super) fn descriptor_of_thread(number: u64, seed: u64, thread: u32) -> [u32; 4] {
    let [low, high, records, flags] = descriptor(number, seed);
    let variants = if seed.count_ones().is_multiple_of(2) { 4 } else { 1 };
    match Rng::with_seed(seed ^ number ^ u64::from(thread) << 32).u8(..variants) {
        0 => [low, high, records, flags],
        1 => [low << 4, high, records, flags],
        2 => [low, high + 1, records, flags],
        _ => [low, high, 0, flags],
    }
}
