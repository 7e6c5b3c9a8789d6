//! Buffer descriptors: where an access through one goes, and whether it is in range.

use super::outcome::Stop;
use crate::target::DescriptorFormat;

#[derive(Clone, Copy)]
pub(super) struct Buffer {
    /// The low and the high 64 bits of the descriptor.
    pub halves: [u64; 2],
    pub format: DescriptorFormat,
}

impl Buffer {
    pub fn base(&self) -> u64 {
        self.halves[0] & 0xffff_ffff_ffff
    }

    /// Zero, or the size of a swizzled element as a power of two, less one.
    fn swizzle(&self) -> u64 {
        self.halves[0] >> if self.format == DescriptorFormat::Gfx11 { 62 } else { 63 }
    }

    /// `ADD_TID_ENABLE`
    fn adds_thread(&self) -> bool {
        self.halves[1] >> 55 & 1 != 0
    }

    /// Faults on a descriptor that adds the thread's id, or that swizzles without the instruction's `swz` bit. LLVM
    /// assumes that a load with uniform operands is uniform, and merges accesses at neighbouring offsets, so such a
    /// descriptor is not a valid input.
    pub fn require_ordinary(&self, thread: usize, allows_swizzle: bool) -> Result<(), Stop> {
        match self.adds_thread() || self.swizzle() != 0 && !allows_swizzle {
            true => Err(Stop::fault(thread, "LLVM assumes that no buffer adds the thread's id or swizzles unasked")),
            false => Ok(()),
        }
    }

    /// The access's offset from the buffer's base, or `None` if it is out of range.
    pub fn locate(&self, index: Option<u64>, thread: u64, offset: u64, bytes: u64, is_scalar: bool) -> Option<u64> {
        let (stride, swizzle) = (self.halves[0] >> 48 & 0x3fff, self.swizzle());
        let (records, flags) = (self.halves[1] & 0xffff_ffff, self.halves[1] >> 32);
        if is_scalar {
            return (offset + bytes <= records * stride.max(1)).then_some(offset);
        }
        let counts_records = index.is_some() && stride != 0;
        let index = index.unwrap_or(0) + if self.adds_thread() { thread } else { 0 };
        let is_swizzled = swizzle != 0 && stride != 0;
        let fits_record = index < records && offset + bytes <= stride;
        let is_in_range = match flags >> 28 & 3 {
            _ if self.format == DescriptorFormat::Gfx9 && counts_records => index < records,
            _ if self.format == DescriptorFormat::Gfx9 => offset + bytes <= records,
            0 => fits_record,
            1 => index < records,
            2 => records != 0,
            _ if is_swizzled => fits_record,
            _ => offset + bytes <= records,
        };
        if !is_swizzled {
            return is_in_range.then_some(index * stride + offset);
        }
        // Records are interleaved in groups, an element at a time.
        let (element, group) = (2 << swizzle, 8 << (flags >> 21 & 3));
        let before_element = (index / group * stride + offset / element * element) * group;
        is_in_range.then_some(before_element + index % group * element + offset % element)
    }
}
