//! A wave's registers, physical and virtual, as one row of lanes with definedness per bit.
//!
//! A lane that is the same in every thread that holds it is stored once, so uniform work costs one
//! evaluation and not one for each thread.

use std::ops::Range;

use super::Word;
use crate::target::{File, PhysReg};

/// The most threads that a wave has.
pub(super) const MAX_THREADS: usize = 64;

/// One bit for each thread of a wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadMask(pub u64);

impl ThreadMask {
    pub const ALL: Self = Self(u64::MAX);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has(self, thread: usize) -> bool {
        self.0.unbounded_shr(thread as u32) & 1 != 0
    }

    fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    /// The lowest thread, or thread 0 of an empty mask, as `v_readfirstlane` has it.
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

    /// Whether these threads all have the same bit in `mask`.
    pub(super) fn agree_in(self, mask: Word) -> bool {
        mask.with_bits(self.0, mask.bit(self.first() as u32).sign_extended(1)) == mask
    }

    /// One bit from each of these threads, and zero for the others.
    pub(super) fn ballot(self, mut vote: impl FnMut(usize) -> Word) -> Word {
        self.iter().fold(Word::ZERO, |mask, thread| mask.with_field(thread as u32, 1, vote(thread)))
    }
}

/// A run of lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub first: u32,
    pub lanes: u32,
    /// Each thread has its own value, and EXEC decides who writes.
    pub per_thread: bool,
}

impl Place {
    /// Takes writes and keeps nothing.
    pub const NOWHERE: Self = Self { first: 0, lanes: 0, per_thread: false };
    /// The lanes that GFX11's physical registers take. Those of virtual registers follow.
    pub const PHYSICAL_LANES: u32 = File::VGPR.get(255).lane_range().end as u32;

    /// A register that GFX11 lacks is nowhere.
    pub const fn physical(reg: PhysReg) -> Self {
        let Range { start, end } = reg.lane_range();
        if end > Self::PHYSICAL_LANES as usize {
            return Self::NOWHERE;
        }
        Self { first: start as u32, lanes: reg.lanes(), per_thread: reg.is_vector() }
    }

    /// As many of `lanes` lanes from `offset` as there are.
    pub fn slice(self, offset: u32, lanes: u32) -> Self {
        let offset = offset.min(self.lanes);
        Self { first: self.first + offset, lanes: lanes.min(self.lanes - offset), ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.first as usize..(self.first + self.lanes) as usize
    }

    pub fn each_lane(self) -> impl Iterator<Item = Self> {
        (0..self.lanes).map(move |lane| self.slice(lane, 1))
    }
}

/// What an operand reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Register(Place),
    Constant(Word),
}

impl Source {
    pub const UNDEFINED: Self = Self::Constant(Word::UNDEFINED);
    pub const ZERO: Self = Self::Constant(Word::ZERO);

    pub fn slice(self, offset: u32, lanes: u32) -> Self {
        match self {
            Self::Register(place) => Self::Register(place.slice(offset, lanes)),
            Self::Constant(word) if offset < 4 => {
                Self::Constant((word >> (16 * offset)).only_low(16 * lanes.min(4 - offset)))
            }
            Self::Constant(_) => Self::UNDEFINED,
        }
    }

    pub fn is_per_thread(self) -> bool {
        matches!(self, Self::Register(place) if place.per_thread)
    }
}

impl From<Place> for Source {
    fn from(place: Place) -> Self {
        Self::Register(place)
    }
}

/// A value for each of some threads.
#[expect(clippy::large_enum_variant, reason = "it lives on the stack for one instruction")]
pub(super) enum Column {
    Same(Word),
    Each([Word; MAX_THREADS]),
}

impl Column {
    /// Asks `value` about each of `threads`, or about only the first if they are known to agree.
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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Lane {
    bits: u16,
    known: u16,
}

impl Lane {
    fn of(word: Word, index: usize) -> Self {
        let part = |whole: u64| whole.unbounded_shr(16 * index as u32) as u16;
        Self { bits: part(word.bits), known: part(word.known) }
    }
}

/// One lane in every thread.
#[derive(Clone)]
pub(super) enum Cell {
    /// Undefined in the threads outside the mask.
    Same(Lane, ThreadMask),
    Each(Box<[Lane; MAX_THREADS]>),
}

impl Default for Cell {
    fn default() -> Self {
        Self::Same(Lane::default(), ThreadMask(0))
    }
}

impl Cell {
    #[inline]
    fn get(&self, thread: usize) -> Lane {
        match self {
            Self::Same(lane, holders) if holders.has(thread) => *lane,
            Self::Same(..) => Lane::default(),
            Self::Each(lanes) => lanes[thread],
        }
    }

    fn agrees(&self, threads: ThreadMask) -> bool {
        matches!(self, Self::Same(lane, holders) if holders.covers(threads) || lane.known == 0)
    }

    fn fill(&mut self, threads: ThreadMask, new: Lane) {
        match self {
            Self::Same(lane, holders) if *lane == new => holders.0 |= threads.0,
            Self::Same(lane, holders) if lane.known == 0 || threads.covers(*holders) => {
                *self = Self::Same(new, threads)
            }
            Self::Same(_, holders) if new.known == 0 => holders.0 &= !threads.0,
            _ if threads == ThreadMask::ALL => *self = Self::Same(new, threads),
            _ => self.set_each(threads, |_| new),
        }
    }

    fn set_each(&mut self, threads: ThreadMask, lane: impl Fn(usize) -> Lane) {
        if let Self::Same(old, holders) = *self {
            let mut lanes = Box::new([Lane::default(); MAX_THREADS]);
            ThreadMask(holders.0 & !threads.0).iter().for_each(|thread| lanes[thread] = old);
            *self = Self::Each(lanes);
        }
        if let Self::Each(lanes) = self {
            threads.iter().for_each(|thread| lanes[thread] = lane(thread));
        }
    }
}

pub(super) struct Registers {
    cells: Vec<Cell>,
}

impl Registers {
    /// All undefined.
    pub fn new(lanes: u32) -> Self {
        Self { cells: std::iter::repeat_with(Cell::default).take(lanes as usize).collect() }
    }

    /// The low 64 bits. Those above a narrower register are undefined.
    #[inline]
    pub fn read(&self, source: Source, thread: usize) -> Word {
        let place = match source {
            Source::Constant(word) => return word,
            Source::Register(place) => place,
        };
        let mut word = Word::UNDEFINED;
        for (cell, shift) in self.cells[place.range()].iter().zip([0, 16, 32, 48]) {
            let lane = cell.get(thread);
            word.bits |= u64::from(lane.bits) << shift;
            word.known |= u64::from(lane.known) << shift;
        }
        word
    }

    /// Whether `threads` are known, without looking at each, to read the same.
    pub fn agree(&self, source: Source, threads: ThreadMask) -> bool {
        match source {
            Source::Register(place) if place.per_thread => {
                self.cells[place.range()].iter().all(|cell| cell.agrees(threads))
            }
            _ => true,
        }
    }

    /// A thread mask. Where each thread has its own copy of the mask, each speaks for its own bit.
    pub fn read_mask(&self, source: Source) -> Word {
        let Source::Register(place @ Place { per_thread: true, .. }) = source else { return self.read(source, 0) };
        let lanes = self.cells[place.range()].iter().zip([0, 16, 32, 48]);
        lanes.fold(Word::UNDEFINED, |mask, (cell, first)| {
            let part = match cell {
                Cell::Same(lane, holders) => Word::new(lane.bits.into(), u64::from(lane.known) & holders.0 >> first),
                Cell::Each(lanes) => ThreadMask(0xffff).ballot(|bit| {
                    let lane = lanes[first as usize + bit];
                    Word::new(lane.bits.into(), lane.known.into()) >> bit as u32
                }),
            };
            mask.with_field(first, 16, part)
        })
    }

    /// Writes to `threads`, or to the whole wave if `place` is scalar.
    pub fn fill(&mut self, place: Place, threads: ThreadMask, word: Word) {
        let threads = if place.per_thread { threads } else { ThreadMask::ALL };
        for (index, cell) in self.cells[place.range()].iter_mut().enumerate() {
            cell.fill(threads, Lane::of(word, index));
        }
    }

    /// A scalar `place` takes the value of the first of `threads`.
    pub fn write(&mut self, place: Place, threads: ThreadMask, column: &Column) {
        match column {
            Column::Each(words) if place.per_thread => {
                for (index, cell) in self.cells[place.range()].iter_mut().enumerate() {
                    cell.set_each(threads, |thread| Lane::of(words[thread], index));
                }
            }
            _ => self.fill(place, threads, column.get(threads.first())),
        }
    }

    /// The first lane of `source`, in every thread.
    pub fn cell(&self, source: Source) -> Cell {
        match source {
            Source::Constant(word) => Cell::Same(Lane::of(word, 0), ThreadMask::ALL),
            Source::Register(place) => self.cells[place.range()].first().cloned().unwrap_or_default(),
        }
    }

    /// Like [`Self::write`], for the one lane of `place`.
    pub fn write_cell(&mut self, place: Place, threads: ThreadMask, new: Cell) {
        let Some(cell) = self.cells[place.range()].first_mut() else { return };
        match new {
            _ if !place.per_thread => cell.fill(ThreadMask::ALL, new.get(threads.first())),
            _ if threads == ThreadMask::ALL => *cell = new,
            _ if new.agrees(threads) => cell.fill(threads, new.get(threads.first())),
            _ => cell.set_each(threads, |thread| new.get(thread)),
        }
    }

    /// All that `place` holds, in active and inactive threads.
    pub fn save(&self, place: Place) -> Vec<Cell> {
        self.cells[place.range()].to_vec()
    }

    pub fn restore(&mut self, place: Place, saved: &[Cell]) {
        self.cells[place.range()].clone_from_slice(saved);
    }

    /// The first of `threads` in which `place` no longer holds what was saved.
    pub fn first_change(&self, place: Place, saved: &[Cell], threads: ThreadMask) -> Option<usize> {
        let cells = &self.cells[place.range()];
        threads.iter().find(|&thread| cells.iter().zip(saved).any(|(now, then)| now.get(thread) != then.get(thread)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The compact forms must be invisible: compare them with a plain array under random writes.
    #[test]
    fn a_cell_behaves_as_one_value_for_each_thread() {
        let mut rng = fastrand::Rng::with_seed(1);
        let place = Place { first: 0, lanes: 1, per_thread: true };
        for _ in 0..200 {
            let (mut registers, mut model) = (Registers::new(1), [Word::UNDEFINED; MAX_THREADS]);
            for _ in 0..6 {
                let threads = ThreadMask(rng.choice([0, 1, 0xf0, 0xff, u64::MAX]).unwrap());
                let values = [Word::UNDEFINED, Word::new(1, 0xffff), Word::new(2, 0xffff)];
                let column = Column::of(threads, rng.u8(..4) != 0, |_| rng.choice(values).unwrap());
                registers.write(place, threads, &column);
                threads.iter().for_each(|thread| model[thread] = column.get(thread));
                assert!((0..MAX_THREADS).all(|thread| registers.read(place.into(), thread) == model[thread]));
                let is_uniform = model[..8].iter().all(|&word| word == model[0]);
                assert!(is_uniform || !registers.agree(place.into(), ThreadMask(0xff)));
            }
        }
    }
}
