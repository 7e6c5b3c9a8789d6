//! A wave's values. As in `semantics::generic`, each is a run of columns, with one [`Element`] for each thread.

use std::ops::Range;

use crate::interp::ThreadMask;
use crate::interp::outcome::Stop;
use crate::semantics::generic::Element;
use crate::semantics::{BitVector, Word};

/// The number of a column. All the functions of a program share one numbering.
pub(super) type Column = usize;

/// The columns of one value. An aggregate has those of its members, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Columns {
    pub first: Column,
    pub count: usize,
}

impl Columns {
    pub fn one(first: Column) -> Self {
        Self { first, count: 1 }
    }

    pub fn iter(self) -> Range<Column> {
        self.first..self.first + self.count
    }

    pub fn slice(self, offset: usize, count: usize) -> Self {
        Self { first: self.first + offset, count }
    }

    /// Element `index` of a vector that has `len` of them.
    pub fn element(self, index: usize, len: usize) -> Self {
        self.slice(index * (self.count / len), self.count / len)
    }
}

pub(super) struct Registers {
    /// The length of a column. A launch of few threads needs no room for a whole wave.
    pub threads: usize,
    elements: Vec<Element>,
}

impl Registers {
    pub fn new(columns: usize, threads: usize) -> Self {
        Self { threads, elements: vec![Element::POISON; columns * threads] }
    }

    #[inline]
    pub fn get(&self, column: Column, thread: usize) -> Element {
        self.elements[column * self.threads + thread]
    }

    #[inline]
    pub fn word(&self, column: Column, thread: usize) -> Word {
        self.get(column, thread).word()
    }

    /// The number in `column`, where the program has no meaning without one. `what` is such as "this address".
    #[inline]
    pub fn number(&self, column: Column, thread: usize, what: &str) -> Result<u64, Stop> {
        let element = self.get(column, thread);
        element.value().ok_or_else(|| lacks_number(element, thread, what))
    }

    /// The bits from `offset` up, 64 or as many as there are, of a value whose columns are each `width` bits wide.
    pub fn bits_at(&self, value: Columns, width: u32, offset: u32, thread: usize) -> Word {
        let (mut word, mut filled, mut skipped) = (Word::ZERO, 0, offset % width);
        for column in value.iter().skip((offset / width) as usize) {
            let count = (width - skipped).min(64 - filled);
            word = word.with_field(filled, count, self.word(column, thread) >> skipped);
            (filled, skipped) = (filled + count, 0);
            if filled == 64 {
                break;
            }
        }
        word
    }

    #[inline]
    pub fn set(&mut self, column: Column, thread: usize, element: impl Into<Element>) {
        self.elements[column * self.threads + thread] = element.into();
    }

    pub fn fill(&mut self, column: Column, threads: ThreadMask, element: impl Into<Element>) {
        let element = element.into();
        threads.iter().for_each(|thread| self.set(column, thread, element));
    }

    #[inline]
    pub fn copy(&mut self, to: Column, from: Column, threads: ThreadMask) {
        let (to, from) = (to * self.threads, from * self.threads);
        match threads.as_range() {
            Some(range) => self.elements.copy_within(from + range.start..from + range.end, to + range.start),
            None => threads.iter().for_each(|thread| self.elements[to + thread] = self.elements[from + thread]),
        }
    }

    pub fn all(&self, value: Columns) -> &[Element] {
        &self.elements[value.first * self.threads..][..value.count * self.threads]
    }

    pub fn all_mut(&mut self, value: Columns) -> &mut [Element] {
        &mut self.elements[value.first * self.threads..][..value.count * self.threads]
    }

    /// The elements of `result`, and a way to read those of any other value meanwhile.
    pub fn split<'r>(&'r mut self, result: Columns) -> (&'r mut [Element], impl Fn(Columns) -> &'r [Element]) {
        let threads = self.threads;
        let (below, rest) = self.elements.split_at_mut(result.first * threads);
        let (own, above) = rest.split_at_mut(result.count * threads);
        let (below, above) = (&*below, &*above);
        (own, move |value: Columns| match value.first.checked_sub(result.iter().end) {
            Some(distance) => &above[distance * threads..][..value.count * threads],
            None => &below[value.first * threads..][..value.count * threads],
        })
    }
}

#[cold]
fn lacks_number(element: Element, thread: usize, what: &str) -> Stop {
    match element.is_poison() {
        true => Stop { is_undefined: true, ..Stop::fault(thread, format!("{what} is poison")) },
        false => Stop::undefined(thread, what),
    }
}
