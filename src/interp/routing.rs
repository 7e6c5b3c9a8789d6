//! Which thread of its wave a thread reads in a cross-thread operation.

use super::threads::ThreadMask;
use crate::semantics::{BitVector, Word, low_bits};

const ROW: usize = 16;

/// Data-parallel primitives, which take a value from another thread of the same row of 16.
#[derive(Clone, Copy)]
pub(super) struct DppRouting {
    /// For each thread of a row, the one that it reads, unless that lies outside the row.
    pattern: [Option<u8>; ROW],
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
    /// `None` for a control that GFX11 lacks.
    pub fn new(control: i64, row_mask: i64, bank_mask: i64, zero_fills: bool) -> Option<Self> {
        let amount = control & 15;
        let source = |thread: i64| match control {
            0x000..=0x0ff => Some(thread & !3 | control >> (2 * (thread & 3)) & 3),
            0x101..=0x10f => Some(thread + amount),
            0x111..=0x11f => Some(thread - amount),
            0x121..=0x12f => Some((thread - amount) & 15),
            0x140 => Some(thread ^ 15),
            0x141 => Some(thread ^ 7),
            0x150..=0x15f => Some(amount),
            0x160..=0x16f => Some(thread ^ amount),
            _ => None,
        };
        source(0)?;
        let within_row =
            |thread| source(thread as i64).filter(|other| (0..16).contains(other)).map(|other| other as u8);
        Some(Self { pattern: std::array::from_fn(within_row), row_mask, bank_mask, zero_fills, reads_inactive: false })
    }

    /// DPP8, where each thread of a group of eight has three bits of `selectors`.
    pub fn of_eight(selectors: i64, reads_inactive: bool) -> Self {
        let pattern =
            std::array::from_fn(|thread| Some(thread as u8 & 8 | (selectors >> (3 * (thread % 8))) as u8 & 7));
        Self { pattern, row_mask: !0, bank_mask: !0, zero_fills: true, reads_inactive }
    }

    pub fn route(&self, thread: usize, active: ThreadMask) -> Route {
        let (row, within) = (thread / ROW, thread % ROW);
        let is_enabled = (self.row_mask >> row) & (self.bank_mask >> (within / 4)) & 1 != 0;
        match self.pattern[within].map(|other| row * ROW + usize::from(other)) {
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

/// The thread that `thread` names with `address` in an LDS permute. Those work within each half of a wave64.
pub(super) fn addressed_thread(address: Word, thread: usize) -> Option<usize> {
    Some(thread & 32 | address.field(2, 5).value()? as usize)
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
