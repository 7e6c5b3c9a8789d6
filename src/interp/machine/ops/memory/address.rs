//! Computes the address of a memory access in each thread.

use crate::interp::address::SCRATCH_DESCRIPTOR;
use crate::interp::buffer::Buffer;
use crate::interp::machine::calling::SCRATCH_DESCRIPTOR_PLACEHOLDER;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::outcome::Stop;
use crate::interp::{Address, Space, ThreadMask};
use crate::ir::InstRef;
use crate::llvm_ir::address_space;
use crate::semantics::{BitVector, Defined, MAX_THREADS};
use crate::target::{Access, Addressing, DescriptorFormat, Flags, Isa, PhysReg, Role, calls};

#[derive(Clone)]
pub(in crate::interp::machine) struct AddressForm {
    pub(super) addressing: Addressing,
    /// An address, or a buffer's descriptor.
    base: Source,
    /// Unsigned 32-bit offsets. For a buffer, only the first takes part in the bounds check.
    offsets: [Source; 2],
    index: Option<Source>,
    /// What is added to the address for each earlier thread of the wave.
    thread_stride: u64,
    /// How many bits of `base` count.
    base_bits: u32,
    is_smem: bool,
    /// The instruction says that its buffer may be swizzled.
    allows_swizzle: bool,
    format: DescriptorFormat,
    /// `None` unless this is a buffer instruction that reaches the stack.
    buffer_scratch: Option<BufferScratch>,
}

/// Hardware interleaves the stacks of a wave's threads in one buffer, so the scalar offset counts the bytes of them all.
#[derive(Clone, Copy)]
struct BufferScratch {
    /// `None` if we do not know what it should hold.
    descriptor: Option<Source>,
}

/// Whether `inst` names the register in which the launch, or a caller, gives the function the stack's descriptor.
fn uses_given_descriptor(operands: &Operands, inst: InstRef) -> bool {
    let descriptor = inst.reg(Role::Srsrc).and_then(|it| it.physical_reg());
    operands.knows_scratch_descriptor && descriptor == Some(calls::SCRATCH_DESCRIPTOR)
}

/// Whether the buffer instruction `inst` is an access to the stack.
fn is_buffer_scratch(operands: &Operands, inst: InstRef) -> bool {
    match inst.mem_operands().next() {
        _ if inst.reads_phys(SCRATCH_DESCRIPTOR_PLACEHOLDER) => true,
        Some(access) => access.address_space == address_space::SCRATCH,
        None => uses_given_descriptor(operands, inst),
    }
}

impl AddressForm {
    pub fn decode(operands: &mut Operands, inst: InstRef, access: Access) -> Option<Self> {
        let Access { addressing, adds_thread, .. } = access;
        let is_scratch = inst.is(Flags::MUBUF) && is_buffer_scratch(operands, inst);
        // A kernel may name another register long before it has a prologue that sets that up.
        let checks_descriptor = is_scratch && uses_given_descriptor(operands, inst);
        let mut get = |role| operands.source_or_zero(inst, role);
        let (zero, isa) = (Source::ZERO, inst.isa());
        let with_offset = |base, offset| Self { offsets: [offset, zero], ..Self::pointer(addressing, base, isa) };
        Some(match addressing {
            Addressing::Buffer { has_index: false, .. } if is_scratch => Self {
                offsets: [get(Role::Soffset)?, zero],
                buffer_scratch: Some(BufferScratch { descriptor: get(Role::Srsrc).filter(|_| checks_descriptor) }),
                ..Self::pointer(Addressing::Scratch, get(Role::Vaddr)?, isa)
            },
            _ if inst.is(Flags::SMEM) => Self { is_smem: true, ..with_offset(get(Role::Sbase)?, get(Role::Soffset)?) },
            Addressing::Buffer { has_index, has_offset } => {
                let vaddr = get(Role::Vaddr)?;
                let offset = if has_offset { vaddr.slice(2 * u32::from(has_index), 2) } else { zero };
                let (offsets, allows_swizzle) = ([offset, get(Role::Soffset)?], inst.field(Role::Swz) != 0);
                Self::buffer(get(Role::Srsrc)?, has_index.then_some(vaddr), offsets, allows_swizzle, isa)
            }
            Addressing::Lds if adds_thread => {
                Self { base_bits: 16, ..Self::strided_lds(Place::physical(PhysReg::M0).into(), 4, isa) }
            }
            Addressing::Lds => with_offset(get(Role::Addr)?, zero),
            _ => {
                let (base, offset) = match inst.desc().has(Role::Saddr) {
                    true => (get(Role::Saddr)?, get(Role::Vaddr)?),
                    false => (get(Role::Vaddr)?, zero),
                };
                Self { thread_stride: if adds_thread { 4 } else { 0 }, ..with_offset(base, offset) }
            }
        })
    }

    pub fn pointer(addressing: Addressing, base: Source, isa: &Isa) -> Self {
        Self {
            addressing,
            base,
            offsets: [Source::ZERO; 2],
            index: None,
            thread_stride: 0,
            base_bits: if matches!(addressing, Addressing::Lds | Addressing::Scratch) { 32 } else { 64 },
            is_smem: false,
            allows_swizzle: false,
            format: isa.behaviour().descriptors,
            buffer_scratch: None,
        }
    }

    /// Each thread has its own `stride` bytes of LDS, from `base` on.
    pub fn strided_lds(base: Source, stride: u32, isa: &Isa) -> Self {
        Self { thread_stride: stride.into(), ..Self::pointer(Addressing::Lds, base, isa) }
    }

    pub fn buffer(
        descriptor: Source,
        index: Option<Source>,
        offsets: [Source; 2],
        allows_swizzle: bool,
        isa: &Isa,
    ) -> Self {
        let addressing = Addressing::Buffer { has_index: index.is_some(), has_offset: true };
        Self { offsets, index, allows_swizzle, ..Self::pointer(addressing, descriptor, isa) }
    }

    /// As `S_BUFFER_LOAD` addresses a buffer.
    pub fn scalar_buffer(descriptor: Source, offset: Source, isa: &Isa) -> Self {
        Self { is_smem: true, ..Self::buffer(descriptor, None, [offset, Source::ZERO], false, isa) }
    }

    /// The base, how many of its bits count, and the dword that is added to it, if the address is just their sum.
    pub fn as_sum(&self) -> Option<(Source, u32, Source)> {
        let is_sum = self.descriptor().is_none() && self.thread_stride == 0 && self.buffer_scratch.is_none();
        is_sum.then_some((self.base, self.base_bits, self.offsets[0]))
    }

    /// The descriptor, if the access has one.
    pub fn descriptor(&self) -> Option<Source> {
        matches!(self.addressing, Addressing::Buffer { .. }).then_some(self.base)
    }

    /// A buffer's descriptor and its scalar offset.
    pub fn scalar_sources(&self) -> impl Iterator<Item = Source> {
        self.descriptor().into_iter().flat_map(|descriptor| [descriptor, self.offsets[1]])
    }

    pub fn sources(&self) -> [Source; 4] {
        [self.base, self.offsets[0], self.offsets[1], self.index.unwrap_or(Source::ZERO)]
    }

    /// Whether all threads access the same bytes. `agree` says whether an operand is uniform.
    pub fn is_shared(&self, agree: impl Fn(Source) -> bool) -> bool {
        matches!(self.addressing, Addressing::Global | Addressing::Lds)
            && self.thread_stride == 0
            && [self.base, self.offsets[0], self.offsets[1]].into_iter().all(agree)
    }

    pub fn require_ordinary_buffer(&self, wave: &Wavefront, threads: ThreadMask) -> Result<(), Stop> {
        let is_buffer = matches!(self.addressing, Addressing::Buffer { .. });
        threads.iter().take_while(|_| is_buffer).try_for_each(|thread| {
            let halves = [0, 4].map(|lane| wave.read(self.base.slice(lane, 4), thread).bits);
            Buffer { halves, format: self.format }.require_ordinary(thread, self.allows_swizzle)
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
        read_address(wave, &self.offsets[0], 32, threads, offsets)?;
        read_address(wave, &self.base, self.base_bits, threads, bases)?;
        if self.thread_stride != 0 {
            offsets
                .iter_mut()
                .zip(threads.iter())
                .for_each(|(own, thread)| own.0 += self.thread_stride * thread as u64);
        }
        if let Some(scratch) = self.buffer_scratch {
            scratch.convert_offsets(wave, threads, offsets)?;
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
        let buffer = Buffer { halves: [descriptor, read(self.base.slice(4, 4), 64)?], format: self.format };
        let index = self.index.map(|index| read(index, 32)).transpose()?;
        let within = buffer.locate(index, thread as u64, offset, bytes.into(), self.is_smem);
        let start = buffer.base() + read(self.offsets[1], 32)?;
        Ok(within.map(|within| Address::global(start.wrapping_add(within))))
    }
}

impl BufferScratch {
    /// Turns each thread's scalar offset into one within its own stack.
    fn convert_offsets(self, wave: &Wavefront, threads: ThreadMask, offsets: &mut [Defined]) -> Result<(), Stop> {
        let scale = u64::from(wave.size.threads());
        for (offset, thread) in offsets.iter_mut().zip(threads.iter()) {
            if self.descriptor.is_some_and(|it| wave.read(it, thread).value() != Some(SCRATCH_DESCRIPTOR)) {
                return Err(Stop::fault(thread, "the descriptor of this access to the stack has been overwritten"));
            }
            if !offset.0.is_multiple_of(scale) {
                return Err(Stop::fault(
                    thread,
                    "the scalar offset of this access to the stack is not scaled by the wave's size",
                ));
            }
            offset.0 = (i64::from(offset.0 as i32) / scale as i64) as u64;
        }
        Ok(())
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
