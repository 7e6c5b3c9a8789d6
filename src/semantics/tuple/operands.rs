//! What a tuple operation reads and gives, and how an intrinsic's call is described to it.

use crate::semantics::batch::MAX_THREADS;
use crate::semantics::bit_vector::BitVector;
use crate::semantics::format::Format;
use crate::semantics::minifloat::Minifloat;
use crate::semantics::word::Word;
use crate::target::{Behaviour, Target, modifier};

pub(crate) struct IntrinsicCall<'c> {
    /// With `llvm.`. The types at its end may be missing.
    pub name: &'c str,
    pub arguments: &'c [IntrinsicArgument],
    /// The width of all its results together.
    pub result_bits: u32,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub(crate) struct IntrinsicArgument {
    pub bits: u32,
    /// Its value, if it is an integer constant.
    pub constant: Option<u64>,
}

impl IntrinsicCall<'_> {
    pub(super) fn constant(&self, position: usize) -> Option<u64> {
        self.arguments.get(position)?.constant
    }

    /// An `i1` argument, which MIR spells as -1.
    pub(super) fn flag(&self, position: usize) -> Option<bool> {
        Some(self.constant(position)? != 0)
    }
}

/// The operands of one operation, in every thread of a wave.
pub(crate) struct TupleOperands {
    threads: usize,
    active: u64,
    /// For each operand, its 64-bit chunks, with all the threads of one chunk together.
    chunks: Vec<Vec<Word>>,
}

impl TupleOperands {
    /// `widths` has the bits of each operand. `read` gives 64 bits of an operand, from a bit offset, in a thread.
    pub fn new(
        threads: u32,
        active: u64,
        widths: impl Iterator<Item = u32>,
        read: impl Fn(usize, u32, usize) -> Word,
    ) -> Self {
        let (threads, read) = (threads as usize, &read);
        let operand = |(index, bits): (usize, u32)| {
            (0..bits).step_by(64).flat_map(|at| (0..threads).map(move |thread| read(index, at, thread))).collect()
        };
        Self { threads, active, chunks: widths.enumerate().map(operand).collect() }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    pub(super) fn is_active(&self, thread: usize) -> bool {
        thread < self.threads && self.active >> thread & 1 != 0
    }

    pub(super) fn active_threads(&self) -> impl Iterator<Item = usize> {
        (0..self.threads).filter(|&thread| self.is_active(thread))
    }

    /// `width` bits from `offset` up. Those beyond the operand or the wave are undefined.
    pub(super) fn field(&self, operand: usize, thread: usize, offset: u32, width: u32) -> Word {
        let chunk = |index: u32| {
            let found = self.chunks[operand].get(index as usize * self.threads + thread);
            found.copied().filter(|_| thread < self.threads).unwrap_or_default()
        };
        let (low, shift) = (chunk(offset / 64), offset % 64);
        match shift + width {
            ..=64 => low.field(shift, width),
            _ => (low >> shift | chunk(offset / 64 + 1) << (64 - shift)).low(width),
        }
    }

    /// Like [`Self::field`], but undefined in an inactive thread, whose registers passes do not preserve.
    pub(super) fn active_field(&self, operand: usize, thread: usize, offset: u32, width: u32) -> Word {
        if self.is_active(thread) { self.field(operand, thread, offset, width) } else { Word::UNDEFINED.low(width) }
    }
}

/// The result of an operation: some dwords, each with a value for every thread. They start out undefined.
pub(crate) struct Dwords(Vec<[Word; MAX_THREADS]>);

impl Dwords {
    pub(super) fn new(bits: u32) -> Self {
        Self(vec![[Word::UNDEFINED; MAX_THREADS]; bits.div_ceil(32) as usize])
    }

    pub(super) fn set(&mut self, thread: usize, offset: u32, width: u32, value: Word) {
        let (mut done, mut shift) = (0, offset % 32);
        for dword in &mut self.0[offset as usize / 32..(offset + width).div_ceil(32) as usize] {
            let count = (width - done).min(32 - shift);
            dword[thread] = dword[thread].with_field(shift, count, value >> done);
            (done, shift) = (done + count, 0);
        }
    }

    /// `width` bits from `offset` up, which must lie within two dwords.
    pub fn field(&self, thread: usize, offset: u32, width: u32) -> Word {
        let dword = |index: u32| self.0.get(index as usize).map_or(Word::UNDEFINED, |dword| dword[thread]);
        dword(offset / 32).with_field(32, 32, dword(offset / 32 + 1)).field(offset % 32, width)
    }
}

/// The type of the elements of a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Float(Format),
    Minifloat(Minifloat),
    /// An f32 of which only 10 bits of the fraction count.
    Xf32,
    Integer {
        bits: u32,
        is_signed: bool,
    },
}

impl Number {
    /// The type that a word of a name stands for. The sign of `iu8` and `iu4` is left to a modifier.
    pub fn named(name: &str, behaviour: &Behaviour) -> Option<Self> {
        Some(match name {
            "f16" => Self::Float(Format::F16),
            "bf16" => Self::Float(Format::BF16),
            "f32" => Self::Float(Format::F32),
            "f64" => Self::Float(Format::F64),
            "xf32" => Self::Xf32,
            "i32" => Self::Integer { bits: 32, is_signed: true },
            "i8" => Self::Integer { bits: 8, is_signed: true },
            "iu8" => Self::Integer { bits: 8, is_signed: false },
            "iu4" => Self::Integer { bits: 4, is_signed: false },
            _ => Self::Minifloat(Minifloat::named(name, behaviour)?),
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Float(format) => format.bits(),
            Self::Minifloat(format) => format.bits(),
            Self::Xf32 => 32,
            Self::Integer { bits, .. } => bits,
        }
    }

    pub fn format(self) -> Option<Format> {
        match self {
            Self::Float(format) => Some(format),
            Self::Xf32 => Some(Format::F32),
            Self::Minifloat(_) | Self::Integer { .. } => None,
        }
    }

    /// The exact value. `None` if a bit is undefined.
    pub fn decode(self, element: Word) -> Option<f64> {
        let bits = element.value()?;
        Some(match self {
            Self::Float(format) => format.decode(bits),
            Self::Minifloat(format) => format.decode(bits),
            Self::Xf32 => Format::F32.decode(bits & !0x1fff),
            Self::Integer { bits: width, is_signed: true } => element.sign_extended(width).bits as i64 as f64,
            Self::Integer { .. } => bits as f64,
        })
    }
}

/// `value` after the `abs` and `neg` of a source's `modifiers`.
pub(super) fn with_signs(value: f64, modifiers: i64) -> f64 {
    let value = if modifiers & modifier::ABS != 0 { value.abs() } else { value };
    if modifiers & modifier::NEG != 0 { -value } else { value }
}
