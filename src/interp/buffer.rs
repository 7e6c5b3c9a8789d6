//! Buffer descriptors: where an access through one goes, and whether it is in range.

use super::outcome::Stop;

/// The low and the high 64 bits of a buffer descriptor.
#[derive(Clone, Copy)]
pub(super) struct Buffer(pub u64, pub u64);

impl Buffer {
    pub fn base(&self) -> u64 {
        self.0 & 0xffff_ffff_ffff
    }

    fn swizzle(&self) -> u64 {
        self.0 >> 62
    }

    /// `ADD_TID_ENABLE`
    fn adds_thread(&self) -> bool {
        self.1 >> 55 & 1 != 0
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
    pub fn locate(&self, index: u64, thread: u64, offset: u64, bytes: u64, is_scalar: bool) -> Option<u64> {
        let (stride, swizzle) = (self.0 >> 48 & 0x3fff, self.swizzle());
        let (records, flags) = (self.1 & 0xffff_ffff, self.1 >> 32);
        if is_scalar {
            return (offset + bytes <= records * stride.max(1)).then_some(offset);
        }
        let index = index + if self.adds_thread() { thread } else { 0 };
        let is_swizzled = swizzle != 0 && stride != 0;
        let fits_record = index < records && offset + bytes <= stride;
        let is_in_range = match flags >> 28 & 3 {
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
