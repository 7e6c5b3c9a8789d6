//! Sets of a wave's threads, and values that have one entry for each.

use std::ops::Range;

use crate::semantics::{BitVector, MAX_THREADS, Word};

/// One bit for each thread of a wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadMask(pub u64);

impl ThreadMask {
    pub const ALL: Self = Self(u64::MAX);

    pub fn only(thread: usize) -> Self {
        Self(1 << thread)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has(self, thread: usize) -> bool {
        self.0.unbounded_shr(thread as u32) & 1 != 0
    }

    pub(super) fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    /// With all four threads of each quad that has any.
    pub(super) fn whole_quads(self) -> Self {
        let pairs = self.0 | self.0 >> 1;
        Self(((pairs | pairs >> 2) & 0x1111_1111_1111_1111) * 0xf)
    }

    /// The lowest thread, or thread 0 if the mask is empty, as `v_readfirstlane` chooses.
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize % MAX_THREADS
    }

    pub fn iter(self) -> impl Iterator<Item = usize> + Clone {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let thread = (rest != 0).then(|| Self(rest).first())?;
            rest &= rest - 1;
            Some(thread)
        })
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The thread that has `index` others of this mask below it.
    pub(super) fn nth(self, index: usize) -> usize {
        self.as_range().map_or_else(|| self.iter().nth(index).unwrap_or(0), |range| range.start + index)
    }

    /// The threads as a range, if there is no gap between them. A loop over a range can be vectorised.
    #[inline]
    pub(super) fn as_range(self) -> Option<Range<usize>> {
        let (first, end) = (self.first(), (u64::BITS - self.0.leading_zeros()) as usize);
        let run = self.0 >> first;
        (run & run.wrapping_add(1) == 0).then_some(first..end)
    }

    /// The value of each of these threads, in order and without gaps.
    pub(super) fn pack(self, value: impl Fn(usize) -> Word) -> Words {
        let mut words = [Word::UNDEFINED; MAX_THREADS];
        words.iter_mut().zip(self.iter()).for_each(|(word, thread)| *word = value(thread));
        words
    }

    /// Whether these threads all have the same bit in `mask`.
    pub(super) fn agree_in(self, mask: Word) -> bool {
        mask.with_bits(self.0, mask.bit(self.first() as u32).sign_extended(1)) == mask
    }

    /// One bit from each of these threads, and zero for the others.
    #[inline]
    pub(super) fn ballot(self, mut vote: impl FnMut(usize) -> Word) -> Word {
        let (mut ones, mut undefined) = (0, 0);
        for thread in self.iter() {
            let vote = vote(thread);
            ones |= (vote.bits & 1) << thread;
            undefined |= (!vote.known & 1) << thread;
        }
        Word { bits: ones, known: !undefined }
    }

    /// Like [`Self::ballot`], from a column with one flag for each of these threads.
    #[inline]
    pub(super) fn gather<V: Into<Word> + Copy>(self, flags: &[V]) -> Word {
        let Some(range) = self.as_range() else {
            let mut flags = flags.iter();
            return self.ballot(|_| flags.next().map_or(Word::UNDEFINED, |&flag| flag.into()));
        };
        let mask = flags[..range.len()].iter().rfold(Word::ZERO, |mask, &flag| {
            let flag: Word = flag.into();
            Word { bits: mask.bits << 1 | flag.bits & 1, known: mask.known << 1 | flag.known & 1 }
        });
        mask << range.start as u32
    }
}

/// A word for each thread of a wave. The entries of threads that do not take part are meaningless.
pub(super) type Words = [Word; MAX_THREADS];

/// A value for each of some threads.
#[expect(clippy::large_enum_variant, reason = "it lives on the stack for one instruction")]
pub(super) enum Column {
    Same(Word),
    Each(Words),
}

impl Column {
    /// Calls `value` for each of `threads`, or only for the first if they `agree`.
    pub fn of(threads: ThreadMask, agree: bool, mut value: impl FnMut(usize) -> Word) -> Self {
        if agree {
            return Self::Same(value(threads.first()));
        }
        let mut words = [Word::UNDEFINED; MAX_THREADS];
        threads.iter().for_each(|thread| words[thread] = value(thread));
        Self::Each(words)
    }

    pub fn get(&self, thread: usize) -> Word {
        match self {
            Self::Same(word) => *word,
            Self::Each(words) => words[thread],
        }
    }
}
