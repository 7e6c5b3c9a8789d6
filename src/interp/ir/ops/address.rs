//! Where an access goes.

use crate::interp::address::{STACK_END, STACK_POINTER_AT_ENTRY};
use crate::interp::buffer::Buffer;
use crate::interp::ir::context::Context;
use crate::interp::ir::registers::{Column, Columns, Registers};
use crate::interp::outcome::Stop;
use crate::interp::{Address, Space, ThreadMask};
use crate::semantics::low_bits;

const ADDRESS: &str = "this address";

#[derive(Clone, Copy)]
pub(in crate::interp::ir) enum Pointer {
    /// With what is added to it. That is the high dword of a 32-bit constant pointer, and otherwise zero.
    Global(Column, u64),
    Local(Column),
    Private(Column),
    Flat(Column),
    /// A buffer fat pointer: an offset in the low dword, and a descriptor above it.
    Fat(Columns),
    Buffer(BufferAddress),
}

/// The operands of a buffer intrinsic.
#[derive(Clone, Copy)]
pub(in crate::interp::ir) struct BufferAddress {
    /// Four columns of 32 bits, or two of 64.
    pub descriptor: Columns,
    pub index: Option<Column>,
    pub offset: Column,
    /// It does not count against the bounds.
    pub scalar_offset: Column,
    pub is_scalar: bool,
    pub allows_swizzle: bool,
}

impl Pointer {
    /// The columns that hold numbers which lead to the address. A descriptor is not among them.
    pub fn numbers(self) -> Vec<Column> {
        match self {
            Self::Global(column, _) | Self::Local(column) | Self::Private(column) | Self::Flat(column) => vec![column],
            Self::Fat(pointer) => pointer.iter().collect(),
            Self::Buffer(buffer) => buffer.index.into_iter().chain([buffer.offset, buffer.scalar_offset]).collect(),
        }
    }

    pub fn is_in_buffer(self) -> bool {
        matches!(self, Self::Fat(_) | Self::Buffer(_))
    }

    /// Works out where each of `threads` finds the `bytes` at `offset` from the pointer. An entry is `None` where they
    /// lie outside their buffer.
    pub(super) fn resolve<'a>(
        &self,
        context: &Context,
        threads: ThreadMask,
        (offset, bytes): (u64, u32),
        addresses: &'a mut [Option<Address>],
    ) -> Result<&'a [Option<Address>], Stop> {
        let (registers, addresses) = (&context.wave.registers, &mut addresses[..threads.count()]);
        let short = |space, base: u64| Address { space, offset: base.wrapping_add(offset) & low_bits(32) };
        let flat = |base: u64, thread| Address::flat(base, base.wrapping_add(offset), context.in_workgroup(thread));
        match *self {
            Self::Global(column, high) => {
                fill(registers, column, threads, addresses, |base, _| Address::global(high | base).plus(offset))?
            }
            Self::Local(column) => fill(registers, column, threads, addresses, |base, _| short(Space::Local, base))?,
            Self::Private(column) => fill(registers, column, threads, addresses, |base, thread| {
                short(Space::Private(context.in_workgroup(thread)), base)
            })?,
            Self::Flat(column) => fill(registers, column, threads, addresses, flat)?,
            Self::Fat(_) | Self::Buffer(_) => {
                for (address, thread) in addresses.iter_mut().zip(threads.iter()) {
                    *address = self.resolve_in_buffer(context, thread, offset, bytes.into())?;
                }
            }
        }
        Ok(addresses)
    }

    fn resolve_in_buffer(
        &self,
        context: &Context,
        thread: usize,
        offset: u64,
        bytes: u64,
    ) -> Result<Option<Address>, Stop> {
        let registers = &context.wave.registers;
        let number = |column| registers.number(column, thread, ADDRESS);
        let format = context.group.program.target.isa.behaviour().descriptors;
        let descriptor = |value: Columns, width, start: u32| {
            let halves = [start, start + 64].map(|at| registers.bits_at(value, width, at, thread).value());
            let buffer = halves[0].zip(halves[1]).map(|(low, high)| Buffer { halves: [low, high], format });
            buffer.ok_or_else(|| Stop::undefined(thread, "this descriptor"))
        };
        let (buffer, (index, own, beyond), is_scalar, allows_swizzle) = match *self {
            Self::Fat(pointer) => (descriptor(pointer, 64, 32)?, (None, number(pointer.first)?, 0), false, false),
            Self::Buffer(it) => {
                let numbers = (it.index.map(number).transpose()?, number(it.offset)?, number(it.scalar_offset)?);
                let buffer = descriptor(it.descriptor, 128 / it.descriptor.count as u32, 0)?;
                (buffer, numbers, it.is_scalar, it.allows_swizzle)
            }
            _ => return Ok(None),
        };
        let locate =
            |is_scalar| buffer.locate(index, thread as u64, own.wrapping_add(offset) & low_bits(32), bytes, is_scalar);
        let within = locate(is_scalar);
        if context.group.settings.salt.is_some() {
            buffer.require_ordinary(thread, allows_swizzle)?;
            if is_scalar && within != locate(false) {
                return Err(Stop::fault(thread, "LLVM assumes that this scalar load finds what a vector load would"));
            }
        }
        Ok(within.map(|within| Address::global((buffer.base() + beyond).wrapping_add(within))))
    }
}

#[inline]
fn fill(
    registers: &Registers,
    column: Column,
    threads: ThreadMask,
    addresses: &mut [Option<Address>],
    address_of: impl Fn(u64, usize) -> Address,
) -> Result<(), Stop> {
    for (address, thread) in addresses.iter_mut().zip(threads.iter()) {
        *address = Some(address_of(registers.number(column, thread, ADDRESS)?, thread));
    }
    Ok(())
}

/// Whether `bytes` from `address` lie in scratch that is neither a stack object nor the caller's.
#[inline]
pub(super) fn misses_stack_objects(context: &Context, address: Address, bytes: u32) -> bool {
    let program = context.group.program;
    matches!(address.space, Space::Private(_))
        && !context.wave.has_object(address.offset..address.offset + u64::from(bytes))
        && (!program.interface.sees_other_scratch() || {
            let start = if program.interface.is_entry() { 0 } else { STACK_POINTER_AT_ENTRY + program.incoming_bytes };
            (start..STACK_END).contains(&address.offset)
        })
}
