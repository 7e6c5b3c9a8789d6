//! `getelementptr` and `addrspacecast`.

use crate::interp::ir::context::Context;
use crate::interp::ir::registers::{Column, Registers};
use crate::interp::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::llvm_ir::InstFlags;
use crate::llvm_ir::address_space::{CONSTANT_32_BIT, FLAT, LDS, SCRATCH};
use crate::semantics::generic::Element;
use crate::semantics::{BitVector, Word, low_bits};

/// The null pointer of LDS and of scratch, in which zero is an address like any other.
const SEGMENT_NULL: u64 = 0xffff_ffff;

#[derive(Clone, Copy)]
pub(in crate::interp::ir) struct Index {
    pub column: Column,
    pub bits: u32,
    pub scale: u64,
}

/// One pointer of a `getelementptr`. For a buffer fat pointer, these are the columns that hold the offset.
pub(in crate::interp::ir) struct Gep {
    pub base: Column,
    pub result: Column,
    /// The constant ones too, since the flags are about each partial sum.
    pub indices: Vec<Index>,
    /// The width of the offset.
    pub bits: u32,
    pub flags: InstFlags,
    pub is_flat: bool,
}

impl Gep {
    pub(super) fn execute(&self, context: &mut Context) {
        let (registers, is_free) = (&mut context.wave.registers, context.group.is_free());
        for thread in context.active.iter() {
            let result = match self.of_numbers(registers, thread) {
                Some(_) if is_free && self.wraps(registers, thread) => Element::POISON,
                Some(address) => Element::defined(address),
                None => self.of_undefined(registers, thread),
            };
            registers.set(self.result, thread, result);
        }
    }

    #[inline]
    fn of_numbers(&self, registers: &Registers, thread: usize) -> Option<u64> {
        let base = registers.get(self.base, thread).value()?;
        let mut sum = base;
        for index in &self.indices {
            let number = signed(registers.get(index.column, thread).value()?, index.bits);
            sum = sum.wrapping_add(index.scale.wrapping_mul(number as u64));
        }
        Some(base & !low_bits(self.bits) | sum & low_bits(self.bits))
    }

    fn of_undefined(&self, registers: &Registers, thread: usize) -> Element {
        let mut columns = self.indices.iter().map(|index| index.column).chain([self.base]);
        match columns.any(|column| registers.get(column, thread).is_poison()) {
            true => Element::POISON,
            false => registers.word(self.base, thread).with_field(0, self.bits, Word::UNDEFINED).into(),
        }
    }

    /// Whether the sum breaks the promise of `nusw` or `nuw`, or takes a flat pointer into another address space.
    fn wraps(&self, registers: &Registers, thread: usize) -> bool {
        let (base, limit) = (registers.word(self.base, thread).bits, 1_i128 << self.bits);
        let leaves_range = |is_signed: bool| {
            let (mut address, mut offset) = (i128::from(base & low_bits(self.bits)), 0_i128);
            self.indices.iter().any(|index| {
                let whole = signed(registers.word(index.column, thread).bits, index.bits);
                let cut = whole as u64 & low_bits(self.bits);
                let number = if is_signed { signed(cut, self.bits).into() } else { i128::from(cut) };
                let term = number.saturating_mul(index.scale.into());
                (address, offset) = (address.saturating_add(term), offset.saturating_add(term));
                let is_cut = index.bits > self.bits && number != whole.into();
                let overflows = [term, offset].iter().any(|sum| is_signed && !(-limit / 2..limit / 2).contains(sum));
                is_cut || overflows || !(0..limit).contains(&address)
            })
        };
        let aperture = |address: u64| aperture_space(address >> 32);
        self.flags.contains(InstFlags::NUSW) && leaves_range(true)
            || self.flags.contains(InstFlags::NUW) && leaves_range(false)
            || self.is_flat && self.of_numbers(registers, thread).is_some_and(|sum| aperture(sum) != aperture(base))
    }
}

fn signed(number: u64, bits: u32) -> i64 {
    ((number << (64 - bits)) as i64) >> (64 - bits)
}

fn aperture_space(high: u64) -> Option<u32> {
    match high {
        LOCAL_APERTURE => Some(LDS),
        PRIVATE_APERTURE => Some(SCRATCH),
        _ => None,
    }
}

/// One pointer of an `addrspacecast`, between address spaces whose pointers fit a column.
#[derive(Clone, Copy)]
pub(in crate::interp::ir) struct SpaceCast {
    pub pointer: Column,
    pub result: Column,
    pub from: u32,
    pub to: u32,
    /// The high dword of the 32-bit constant address space.
    pub high_bits: u32,
    /// The null pointer becomes poison.
    pub is_nonnull: bool,
}

impl SpaceCast {
    pub(super) fn execute(&self, context: &mut Context) {
        let (registers, is_free) = (&mut context.wave.registers, context.group.is_free());
        let width = context.group.program.widths[self.result];
        for thread in context.active.iter() {
            let pointer = registers.get(self.pointer, thread);
            let result = match pointer.value() {
                Some(address) => self.cast(address, is_free).map_or(Element::POISON, Element::defined),
                None if pointer.is_poison() => pointer,
                None => Element::undefined(width),
            };
            registers.set(self.result, thread, result);
        }
    }

    /// `None` for poison. A flat pointer that leads into another space than the cast names has only the value that
    /// llc's code happens to give it, so a free run makes it poison.
    fn cast(&self, address: u64, is_free: bool) -> Option<u64> {
        let lies_in = |space| !is_free || aperture_space(address >> 32) == space;
        match (self.from, self.to) {
            (FLAT, LDS | SCRATCH) if address == 0 => (!self.is_nonnull).then_some(SEGMENT_NULL),
            (FLAT, LDS | SCRATCH) => lies_in(Some(self.to)).then_some(address & low_bits(32)),
            (LDS | SCRATCH, FLAT) if address == SEGMENT_NULL => (!self.is_nonnull).then_some(0),
            (LDS, FLAT) => Some(LOCAL_APERTURE << 32 | address),
            (SCRATCH, FLAT) => Some(PRIVATE_APERTURE << 32 | address),
            (LDS | SCRATCH, _) | (_, LDS | SCRATCH) => None,
            (CONSTANT_32_BIT, _) => Some(u64::from(self.high_bits) << 32 | address),
            (_, CONSTANT_32_BIT) => Some(address & low_bits(32)),
            (FLAT, _) | (_, FLAT) => lies_in(None).then_some(address),
            _ => Some(address),
        }
    }
}
