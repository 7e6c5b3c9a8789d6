//! Where an access goes.

use crate::interp::memory::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::interp::operands::Operands;
use crate::interp::outcome::Stop;
use crate::interp::place::{Place, Source};
use crate::interp::wavefront::Wavefront;
use crate::interp::{Address, Space, ThreadMask, Word};
use crate::ir::InstRef;
use crate::target::{Access, Addressing, Flags, PhysReg, Role};

pub(super) struct AddressForm {
    addressing: Addressing,
    /// An address, or a buffer's descriptor.
    base: Source,
    /// Unsigned dwords. In a buffer, only the first counts against the bounds.
    offsets: [Source; 2],
    index: Source,
    adds_thread: bool,
    is_smem: bool,
    /// The instruction says that its buffer may be swizzled.
    allows_swizzle: bool,
}

impl AddressForm {
    pub fn decode(operands: &mut Operands, inst: InstRef, access: Access) -> Option<Self> {
        let Access { addressing, adds_thread, .. } = access;
        let mut get = |role| operands.source_or_zero(inst, role);
        let zero = Source::ZERO;
        let (base, offsets, index) = match addressing {
            Addressing::Buffer { .. } if inst.is(Flags::SMEM) => (get(Role::Sbase)?, [get(Role::Soffset)?, zero], zero),
            Addressing::Buffer { has_index, has_offset } => {
                let vaddr = get(Role::Vaddr)?;
                let offset = if has_offset { vaddr.slice(2 * u32::from(has_index), 2) } else { zero };
                (get(Role::Srsrc)?, [offset, get(Role::Soffset)?], if has_index { vaddr } else { zero })
            }
            _ if inst.is(Flags::SMEM) => (get(Role::Sbase)?, [get(Role::Soffset)?, zero], zero),
            Addressing::Lds if adds_thread => (Place::physical(PhysReg::M0).into(), [zero; 2], zero),
            Addressing::Lds => (get(Role::Addr)?, [zero; 2], zero),
            _ if inst.opcode().has(Role::Saddr) => (get(Role::Saddr)?, [get(Role::Vaddr)?, zero], zero),
            _ => (get(Role::Vaddr)?, [zero; 2], zero),
        };
        Some(Self {
            addressing,
            base,
            offsets,
            index,
            adds_thread,
            is_smem: inst.is(Flags::SMEM),
            allows_swizzle: inst.field(Role::Swz) != 0,
        })
    }

    /// Whether threads that `agree` on their registers all reach the same bytes.
    pub fn is_shared(&self, agree: impl Fn(Source) -> bool) -> bool {
        matches!(self.addressing, Addressing::Global | Addressing::Lds)
            && !self.adds_thread
            && [self.base, self.offsets[0], self.offsets[1]].into_iter().all(agree)
    }

    /// LLVM takes a load with uniform operands to be uniform, and merges accesses at neighbouring offsets. A descriptor
    /// that adds the thread's id, or swizzles without the instruction saying so, is therefore no valid input.
    pub fn require_ordinary_buffer(&self, wave: &Wavefront, threads: ThreadMask) -> Result<(), Stop> {
        let is_unusual = |&thread: &usize| {
            let buffer = Buffer(wave.read(self.base, thread).bits, wave.read(self.base.slice(4, 4), thread).bits);
            buffer.adds_thread() || buffer.swizzle() != 0 && !self.allows_swizzle
        };
        let is_buffer = matches!(self.addressing, Addressing::Buffer { .. });
        match is_buffer.then(|| threads.iter().find(is_unusual)).flatten() {
            Some(thread) => {
                Err(Stop::fault(thread, "LLVM assumes that no buffer adds the thread's id or swizzles unasked"))
            }
            None => Ok(()),
        }
    }

    /// `None` if the bytes lie outside their buffer.
    pub fn resolve(&self, wave: &Wavefront, thread: usize, offset: u64, bytes: u32) -> Result<Option<Address>, Stop> {
        let defined = |word: Word| word.value().ok_or_else(|| Stop::undefined(thread, "this address"));
        let dword = |source| defined(wave.read(source, thread).low(32));
        let offset =
            offset.wrapping_add(dword(self.offsets[0])? + if self.adds_thread { 4 * thread as u64 } else { 0 });
        let private = Space::Private(wave.first_thread + thread as u32);
        let short = |space, address: u64| Address { space, offset: address & 0xffff_ffff };
        let long = || defined(wave.read(self.base, thread));
        Ok(Some(match self.addressing {
            Addressing::Lds if self.adds_thread => {
                short(Space::Local, defined(wave.read(self.base, thread).low(16))?.wrapping_add(offset))
            }
            Addressing::Lds => short(Space::Local, dword(self.base)?.wrapping_add(offset)),
            Addressing::Scratch => short(private, dword(self.base)?.wrapping_add(offset)),
            Addressing::Global => Address::global(long()?.wrapping_add(offset)),
            Addressing::Flat => match long()? {
                base if base >> 32 == LOCAL_APERTURE => short(Space::Local, base.wrapping_add(offset)),
                base if base >> 32 == PRIVATE_APERTURE => short(private, base.wrapping_add(offset)),
                base => Address::global(base.wrapping_add(offset)),
            },
            Addressing::Buffer { .. } => {
                let buffer = Buffer(long()?, defined(wave.read(self.base.slice(4, 4), thread))?);
                let within =
                    buffer.locate(dword(self.index)?, thread as u64, offset & 0xffff_ffff, bytes.into(), self.is_smem);
                let start = buffer.base() + dword(self.offsets[1])?;
                return Ok(within.map(|within| Address::global(start.wrapping_add(within))));
            }
        }))
    }
}

/// The halves of a buffer descriptor.
struct Buffer(u64, u64);

impl Buffer {
    fn base(&self) -> u64 {
        self.0 & 0xffff_ffff_ffff
    }

    fn swizzle(&self) -> u64 {
        self.0 >> 62
    }

    /// `ADD_TID_ENABLE`
    fn adds_thread(&self) -> bool {
        self.1 >> 55 & 1 != 0
    }

    /// The distance from the base, unless the access is out of range.
    fn locate(&self, index: u64, thread: u64, offset: u64, bytes: u64, is_scalar: bool) -> Option<u64> {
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
