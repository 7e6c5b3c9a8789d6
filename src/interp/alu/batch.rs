//! One operation's arguments and results in several threads, so that it is chosen once for them all.

use crate::interp::threads::Words;
use crate::interp::{ThreadMask, Word};

/// What the arguments are that an operation lacks.
static ZEROS: Words = [Word::ZERO; _];

pub(super) struct Batch<'b> {
    pub threads: ThreadMask,
    /// At most three.
    pub arguments: &'b mut [Words],
    /// Each thread's carry or condition, as a thread mask.
    pub flags: Word,
    pub values: &'b mut Words,
    pub has_poison: &'b mut bool,
}

impl Batch<'_> {
    /// Gives each thread the value that `compute` makes of its arguments.
    #[inline]
    pub fn each(&mut self, compute: impl Fn([Word; 3]) -> Word) {
        self.each_with_flag(|arguments, _| compute(arguments));
    }

    #[inline]
    pub fn each_with_flag(&mut self, compute: impl Fn([Word; 3], Word) -> Word) {
        let [a, b, c] = padded(self.arguments);
        for thread in self.threads.iter() {
            self.values[thread] = compute([a[thread], b[thread], c[thread]], self.flags.bit(thread as u32));
        }
    }

    /// The thread mask of what `vote` makes of each thread's arguments and value.
    #[inline]
    pub fn ballot(&self, vote: impl Fn([Word; 3], Word) -> Word) -> Word {
        let [a, b, c] = padded(self.arguments);
        self.threads.ballot(|thread| vote([a[thread], b[thread], c[thread]], self.values[thread]))
    }
}

#[inline]
fn padded(arguments: &[Words]) -> [&Words; 3] {
    let argument = |index: usize| arguments.get(index).unwrap_or(&ZEROS);
    [argument(0), argument(1), argument(2)]
}

/// Replaces the word of each of `threads`.
#[inline]
pub(super) fn update(words: &mut Words, threads: ThreadMask, change: impl Fn(Word) -> Word) {
    threads.iter().for_each(|thread| words[thread] = change(words[thread]));
}
