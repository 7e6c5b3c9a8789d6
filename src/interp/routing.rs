//! Which thread of its wave a thread reads in a cross-thread operation.

use super::threads::ThreadMask;
use crate::semantics::{BitVector, MAX_THREADS, Word, low_bits};
use crate::target::{Isa, Target, Wave};

const ROW: usize = 16;

/// Data-parallel primitives, which take a value from another thread, usually of the same row of 16.
#[derive(Clone, Copy)]
pub(super) struct DppRouting {
    /// For each thread, the one that it reads, unless that lies outside its row or its wave.
    pattern: [Option<u8>; MAX_THREADS],
    row_mask: i64,
    bank_mask: i64,
    /// Whether a thread whose source is inactive or outside the row reads zero. Otherwise it keeps its old value.
    zero_fills: bool,
    reads_inactive: bool,
}

#[derive(PartialEq, Eq)]
pub(super) enum Route {
    From(usize),
    Zero,
    Keep,
}

impl DppRouting {
    /// `None` for a control that the chip lacks. `masks` are those of the rows and of the banks.
    pub fn new(control: i64, [row_mask, bank_mask]: [i64; 2], zero_fills: bool, isa: &Isa) -> Option<Self> {
        let (amount, crosses_rows) = (control & 15, isa.behaviour().dpp_crosses_rows);
        let mut pattern = [None; MAX_THREADS];
        for (source, thread) in pattern.iter_mut().zip(0_i64..) {
            let (row, within) = (thread & !15, thread & 15);
            let in_row = |other: i64| (0..16).contains(&other).then_some(row | other);
            let other = match control {
                0x000..=0x0ff => Some(thread & !3 | control >> (2 * (thread & 3)) & 3),
                0x101..=0x10f => in_row(within + amount),
                0x111..=0x11f => in_row(within - amount),
                0x121..=0x12f => in_row((within - amount) & 15),
                0x130 if crosses_rows => (thread < 63).then_some(thread + 1),
                0x134 if crosses_rows => Some((thread + 1) & 63),
                0x138 if crosses_rows => (thread > 0).then_some(thread - 1),
                0x13c if crosses_rows => Some((thread - 1) & 63),
                0x140 => Some(thread ^ 15),
                0x141 => Some(thread ^ 7),
                0x142 if crosses_rows => (row > 0).then_some(row - 1),
                0x143 if crosses_rows => (row >= 32).then_some(31),
                0x150..=0x15f => in_row(amount),
                0x160..=0x16f if !crosses_rows => Some(thread ^ amount),
                _ => return None,
            };
            *source = other.map(|other| other as u8);
        }
        Some(Self { pattern, row_mask, bank_mask, zero_fills, reads_inactive: false })
    }

    /// DPP8, where each thread of a group of eight has three bits of `selectors`.
    pub fn of_eight(selectors: i64, reads_inactive: bool) -> Self {
        let pattern =
            std::array::from_fn(|thread| Some(thread as u8 & !7 | (selectors >> (3 * (thread % 8))) as u8 & 7));
        Self { pattern, row_mask: !0, bank_mask: !0, zero_fills: true, reads_inactive }
    }

    pub fn route(&self, thread: usize, active: ThreadMask) -> Route {
        let (row, within) = (thread / ROW, thread % ROW);
        let is_enabled = (self.row_mask >> row) & (self.bank_mask >> (within / 4)) & 1 != 0;
        match self.pattern[thread].map(usize::from) {
            Some(other) if is_enabled && (active.has(other) || self.reads_inactive) => Route::From(other),
            _ if is_enabled && self.zero_fills => Route::Zero,
            _ => Route::Keep,
        }
    }
}

/// The thread that `v_permlane16_b32` reads, or `v_permlanex16_b32` with `other_row`.
pub(super) fn permlane_source(selectors: [Word; 2], other_row: bool, thread: usize) -> Option<usize> {
    let within = selectors[thread % ROW / 8].field(4 * (thread as u32 % 8), 4).value()? as usize;
    Some((thread & !15 ^ if other_row { ROW } else { 0 }) | within)
}

/// How `DS_PERMUTE` and `DS_BPERMUTE` turn an address into a thread.
#[derive(Clone, Copy)]
pub(super) struct PermuteRouting {
    offset: u64,
    /// The bit of the address at which the thread's number starts.
    shift: u32,
    /// How many bits of the thread's number come from the address. The others are those of the thread that gives it.
    bits: u32,
    pub reads_inactive: bool,
}

impl PermuteRouting {
    pub fn new(target: Target, offset: u64, reads_inactive: bool) -> Self {
        let span = if target.isa.behaviour().permutes_whole_wave { target.wave.threads() } else { 32 };
        Self { offset, shift: 2, bits: span.ilog2(), reads_inactive }
    }

    /// `llvm.amdgcn.wave.shuffle` takes the thread's number itself, and reaches the whole wave on every chip.
    pub fn of_shuffle(wave: Wave) -> Self {
        Self { offset: 0, shift: 0, bits: wave.threads().ilog2(), reads_inactive: true }
    }

    /// A number that tells it from any other routing that reads only active threads.
    pub fn key(self) -> u64 {
        self.offset << 8 | u64::from(self.bits)
    }

    /// The thread that `thread` names with `address`.
    pub fn addressed(self, address: Word, thread: usize) -> Option<usize> {
        let named = address.wrapping_add(Word::defined(self.offset)).field(self.shift, self.bits).value()?;
        Some(thread >> self.bits << self.bits | named as usize)
    }
}

/// How many bits of the dword `mask` stand for threads before `thread`, where bit 0 stands for thread `first`.
pub(super) fn count_below(mask: Word, first: u32, thread: usize) -> Option<Word> {
    let earlier = mask.low(32) & Word::defined(low_bits(thread as u32) >> first);
    Some(Word::defined(earlier.value()?.count_ones().into()))
}

/// The thread that `ds_swizzle_b32` reads.
pub(super) fn swizzle_source(pattern: u32, thread: usize) -> usize {
    thread & 32 | swizzled(pattern, thread as u32 % 32) as usize
}

fn swizzled(pattern: u32, thread: u32) -> u32 {
    let field = |number: u32| pattern >> (5 * number) & 31;
    match pattern {
        0xe000.. => thread.reverse_bits() >> 27 >> field(0).count_ones() | thread & field(0),
        0xc000.. => {
            let step = if pattern & 0x400 != 0 { field(1).wrapping_neg() } else { field(1) };
            thread & field(0) | thread.wrapping_add(step) & !field(0) & 31
        }
        0x8000.. => thread & !3 | pattern >> (2 * (thread & 3)) & 3,
        _ => (thread & field(0) | field(1)) ^ field(2),
    }
}
