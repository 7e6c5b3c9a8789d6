//! Computes the address of a memory access in each thread.

use crate::interp::buffer::Buffer;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::outcome::Stop;
use crate::interp::{Address, Space, ThreadMask};
use crate::ir::InstRef;
use crate::semantics::{BitVector, Defined, MAX_THREADS};
use crate::target::{Access, Addressing, Flags, PhysReg, Role};

#[derive(Clone)]
pub(in crate::interp::machine) struct AddressForm {
    pub(super) addressing: Addressing,
    /// An address, or a buffer's descriptor.
    base: Source,
    /// Unsigned 32-bit offsets. For a buffer, only the first takes part in the bounds check.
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
            _ if inst.desc().has(Role::Saddr) => (get(Role::Saddr)?, [get(Role::Vaddr)?, zero], zero),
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

    pub fn pointer(addressing: Addressing, base: Source) -> Self {
        let (offsets, index) = ([Source::ZERO; 2], Source::ZERO);
        Self { addressing, base, offsets, index, adds_thread: false, is_smem: false, allows_swizzle: false }
    }

    pub fn buffer(descriptor: Source, index: Source, offsets: [Source; 2], allows_swizzle: bool) -> Self {
        let addressing = Addressing::Buffer { has_index: true, has_offset: true };
        Self { offsets, index, allows_swizzle, ..Self::pointer(addressing, descriptor) }
    }

    /// As `S_BUFFER_LOAD` addresses a buffer.
    pub fn scalar_buffer(descriptor: Source, offset: Source) -> Self {
        Self { is_smem: true, ..Self::buffer(descriptor, Source::ZERO, [offset, Source::ZERO], false) }
    }

    /// The descriptor, if the access has one.
    pub fn descriptor(&self) -> Option<Source> {
        matches!(self.addressing, Addressing::Buffer { .. }).then_some(self.base)
    }

    pub fn sources(&self) -> [Source; 4] {
        [self.base, self.offsets[0], self.offsets[1], self.index]
    }

    /// Whether all threads access the same bytes. `agree` says whether an operand is uniform.
    pub fn is_shared(&self, agree: impl Fn(Source) -> bool) -> bool {
        matches!(self.addressing, Addressing::Global | Addressing::Lds)
            && !self.adds_thread
            && [self.base, self.offsets[0], self.offsets[1]].into_iter().all(agree)
    }

    pub fn require_ordinary_buffer(&self, wave: &Wavefront, threads: ThreadMask) -> Result<(), Stop> {
        let is_buffer = matches!(self.addressing, Addressing::Buffer { .. });
        threads.iter().take_while(|_| is_buffer).try_for_each(|thread| {
            let buffer = Buffer(wave.read(self.base, thread).bits, wave.read(self.base.slice(4, 4), thread).bits);
            buffer.require_ordinary(thread, self.allows_swizzle)
        })
    }

    /// Whether it can reach the stack.
    pub fn may_be_private(&self) -> bool {
        matches!(self.addressing, Addressing::Scratch | Addressing::Flat)
    }

    /// Works out where each of `threads` finds the `bytes` at `offset` from the instruction's address.
    pub(super) fn resolve<'a>(
        &self,
        wave: &Wavefront,
        threads: ThreadMask,
        (offset, bytes): (u64, u32),
        Addresses { bases, offsets, resolved }: &'a mut Addresses,
    ) -> Result<&'a [Option<Address>], Stop> {
        let count = threads.count();
        let (bases, offsets, resolved) = (&mut bases[..count], &mut offsets[..count], &mut resolved[..count]);
        let base_bits = match self.addressing {
            Addressing::Lds if self.adds_thread => 16,
            Addressing::Lds | Addressing::Scratch => 32,
            _ => 64,
        };
        read_address(wave, &self.offsets[0], 32, threads, offsets)?;
        read_address(wave, &self.base, base_bits, threads, bases)?;
        if self.adds_thread {
            offsets.iter_mut().zip(threads.iter()).for_each(|(offset, thread)| offset.0 += 4 * thread as u64);
        }
        let sums = bases.iter().zip(&*offsets).map(|(base, own)| base.0.wrapping_add(own.0).wrapping_add(offset));
        let short = |space, address: u64| Address { space, offset: address & 0xffff_ffff };
        let private = |thread: usize| Space::Private(wave.first_thread + thread as u32);
        match self.addressing {
            Addressing::Global => fill(resolved, sums.map(Address::global)),
            Addressing::Lds => fill(resolved, sums.map(|sum| short(Space::Local, sum))),
            Addressing::Scratch => {
                fill(resolved, sums.zip(threads.iter()).map(|(sum, thread)| short(private(thread), sum)))
            }
            Addressing::Flat => {
                let in_aperture = |((sum, base), thread): ((u64, &Defined), usize)| {
                    Address::flat(base.0, sum, wave.first_thread + thread as u32)
                };
                fill(resolved, sums.zip(&*bases).zip(threads.iter()).map(in_aperture));
            }
            Addressing::Buffer { .. } => {
                for (index, thread) in threads.iter().enumerate() {
                    let offset = offsets[index].0.wrapping_add(offset) & 0xffff_ffff;
                    resolved[index] = self.resolve_in_buffer(wave, thread, bases[index].0, offset, bytes)?;
                }
            }
        }
        Ok(resolved)
    }

    /// `descriptor` is the low half of the buffer's descriptor.
    fn resolve_in_buffer(
        &self,
        wave: &Wavefront,
        thread: usize,
        descriptor: u64,
        offset: u64,
        bytes: u32,
    ) -> Result<Option<Address>, Stop> {
        let read = |source, bits| wave.read(source, thread).low(bits).value().ok_or_else(|| undefined(thread));
        let buffer = Buffer(descriptor, read(self.base.slice(4, 4), 64)?);
        let within = buffer.locate(read(self.index, 32)?, thread as u64, offset, bytes.into(), self.is_smem);
        let start = buffer.base() + read(self.offsets[1], 32)?;
        Ok(within.map(|within| Address::global(start.wrapping_add(within))))
    }
}

/// Reusable buffers for the addresses of one access.
pub(super) struct Addresses {
    bases: [Defined; MAX_THREADS],
    offsets: [Defined; MAX_THREADS],
    /// `None` where the bytes lie outside their buffer.
    resolved: [Option<Address>; MAX_THREADS],
}

impl Addresses {
    pub fn new() -> Self {
        Self { bases: [Defined(0); _], offsets: [Defined(0); _], resolved: [None; _] }
    }
}

fn read_address(
    wave: &Wavefront,
    source: &Source,
    bits: u32,
    threads: ThreadMask,
    column: &mut [Defined],
) -> Result<(), Stop> {
    if wave.registers.read_each(source, threads, (0, bits), column).is_some() {
        return Ok(());
    }
    let culprit = threads.iter().find(|&thread| wave.read(*source, thread).low(bits).value().is_none());
    culprit.map_or(Ok(()), |thread| Err(undefined(thread)))
}

fn undefined(thread: usize) -> Stop {
    Stop::undefined(thread, "this address")
}

#[inline]
fn fill(resolved: &mut [Option<Address>], addresses: impl Iterator<Item = Address>) {
    resolved.iter_mut().zip(addresses).for_each(|(slot, address)| *slot = Some(address));
}
