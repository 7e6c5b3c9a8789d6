//! A wave's registers, physical and virtual, with definedness per bit.
//!
//! A dword that has the same value in every thread that has defined it is stored once, so uniform work is evaluated
//! once. Any other dword is spread into a row with an entry for each thread, just long enough for those that have
//! written it.

use std::ops::Range;

use super::concrete::{Concrete, fill_column};
use super::dword::Dword;
use super::place::{Place, Source};
use crate::interp::ThreadMask;
use crate::interp::threads::Column;
use crate::semantics::{BitVector, Defined, Word, low_bits};

/// Most runs have no more threads than this.
const SHORTEST_ROW: u32 = 4;

/// The lanes of a [`Place`] that lie in one dword.
#[derive(Clone, Copy)]
struct Part {
    cell: usize,
    mask: u32,
    /// The bit at which it starts in the dword. `offset` is the bit at which it starts in the place's value.
    shift: u32,
    offset: u32,
}

impl Part {
    /// The one that starts at `lane` of `place`.
    fn at(place: Place, lane: u32) -> Self {
        let first = place.first + lane;
        let shift = 16 * (first % 2);
        let mask = if place.lanes - lane > 1 { u32::MAX } else { 0xffff } << shift;
        Self { cell: first as usize / 2, mask, shift, offset: 16 * lane }
    }

    fn all_of(place: Place) -> impl Iterator<Item = Self> {
        let mut lane = 0;
        std::iter::from_fn(move || {
            let part = (lane < place.lanes).then(|| Self::at(place, lane))?;
            lane += 2 - part.shift / 16;
            Some(part)
        })
    }

    fn take_from(self, word: Word) -> Dword {
        let part = |whole: u64| whole.unbounded_shr(self.offset) << self.shift & u64::from(self.mask);
        Dword::low_of(Word { bits: part(word.bits), known: part(word.known) })
    }

    fn widen(self, dword: Dword) -> Word {
        let part = |whole: u64| ((whole & u64::from(self.mask)) >> self.shift).unbounded_shl(self.offset);
        Word { bits: part(dword.word().bits), known: part(dword.word().known) }
    }
}

/// One dword in every thread.
#[derive(Clone, Copy, Default)]
struct Cell {
    /// The threads in which it may be defined. It is undefined in all others.
    holders: ThreadMask,
    /// The value in all of `holders`, unless the cell is spread.
    same: Dword,
    /// Each thread's value is in the row. A cell that is no longer spread keeps its row for the next time.
    is_spread: bool,
    row_start: u32,
    row_len: u8,
}

impl Cell {
    fn row(&self) -> Range<usize> {
        self.row_start as usize..self.row_start as usize + usize::from(self.row_len)
    }

    fn agrees(&self, threads: ThreadMask) -> bool {
        !self.is_spread && (self.holders.covers(threads) || self.holders.0 & threads.0 == 0)
    }
}

/// A read-only view of a cell, spread or not.
#[derive(Clone, Copy)]
struct View<'r> {
    row: &'r [Dword],
    same: Dword,
    holders: ThreadMask,
}

impl View<'_> {
    #[inline]
    fn get(self, thread: usize) -> Dword {
        match self.row.get(thread) {
            Some(&own) => own,
            None if self.holders.has(thread) => self.same,
            None => Dword::default(),
        }
    }

    /// Reads `width` bits from `offset` up in each of `threads`, and calls `merge` with that thread's entry of `column`
    /// and the bits. Returns `None` if one is undefined and `V` cannot represent that.
    #[inline]
    fn read_field<V: Concrete>(
        self,
        threads: ThreadMask,
        (offset, width): (u32, u32),
        column: &mut [V],
        merge: impl Fn(&mut V, V),
    ) -> Option<()> {
        let mut common = Dword::ONES;
        let mut read = |value: &mut V, dword: Dword| {
            common = common.and(dword);
            merge(value, V::from_word(dword.word()).field(offset, width));
        };
        match threads.as_range().and_then(|range| self.row.get(range)) {
            Some(row) => column.iter_mut().zip(row).for_each(|(value, &dword)| read(value, dword)),
            None if self.row.is_empty() && self.holders.covers(threads) => {
                column.iter_mut().for_each(|value| read(value, self.same))
            }
            None => column.iter_mut().zip(threads.iter()).for_each(|(value, thread)| read(value, self.get(thread))),
        }
        (V::HAS_UNDEFINED_BITS || u64::from(!common.known() >> offset) & low_bits(width) == 0).then_some(())
    }
}

pub(super) struct Registers {
    cells: Vec<Cell>,
    rows: Vec<Dword>,
}

impl Registers {
    /// All undefined.
    pub fn new(lanes: u32) -> Self {
        let dwords = lanes.div_ceil(2) as usize;
        Self { cells: vec![Cell::default(); dwords], rows: Vec::with_capacity(dwords * SHORTEST_ROW as usize) }
    }

    #[inline]
    fn view(&self, cell: usize) -> View<'_> {
        let cell = &self.cells[cell];
        View { row: if cell.is_spread { &self.rows[cell.row()] } else { &[] }, same: cell.same, holders: cell.holders }
    }

    /// The low 64 bits. Those above a narrower register are undefined.
    #[inline(always)]
    pub fn read(&self, source: Source, thread: usize) -> Word {
        let dword = |lane: u32| self.view(lane as usize / 2).get(thread);
        match source {
            Source::Constant(word) => word,
            Source::Register(Place { first, lanes: 2, .. }) if first % 2 == 0 => dword(first).below(Dword::default()),
            Source::Register(Place { first, lanes: 4, .. }) if first % 2 == 0 => dword(first).below(dword(first + 2)),
            Source::Register(place) => self.read_parts(place, thread),
        }
    }

    fn read_parts(&self, place: Place, thread: usize) -> Word {
        Part::all_of(place.slice(0, 4)).fold(Word::UNDEFINED, |word, part| {
            let more = part.widen(self.view(part.cell).get(thread));
            Word { bits: word.bits | more.bits, known: word.known | more.known }
        })
    }

    /// Fills `column` with `width` bits of `source` from `offset` up, one entry for each of `threads`. Returns `None`
    /// if one of those bits is undefined and `V` cannot represent that.
    #[inline(never)]
    pub fn read_each<V: Concrete>(
        &self,
        source: &Source,
        threads: ThreadMask,
        (offset, width): (u32, u32),
        column: &mut [V],
    ) -> Option<()> {
        let &Source::Register(Place { first, lanes, per_thread: true }) = source else {
            return fill_column(column, std::iter::repeat(self.read(*source, threads.first()).field(offset, width)));
        };
        let (cell, start) = (first as usize / 2, 16 * (first % 2) + offset);
        if offset + width <= 16 * lanes {
            if start + width <= 32 {
                return self.view(cell).read_field(threads, (start, width), column, |value, field| *value = field);
            }
            if (start, width) == (0, 64) {
                self.view(cell).read_field(threads, (0, 32), column, |value, low| *value = low)?;
                return self
                    .view(cell + 1)
                    .read_field(threads, (0, 32), column, |value, high| *value = *value | high << 32);
            }
        }
        fill_column(column, threads.iter().map(|thread| self.read(*source, thread).field(offset, width)))
    }

    /// Whether `source` starts with a dword that has its own value in each thread.
    #[inline(always)]
    pub fn is_spread(&self, source: &Source) -> bool {
        matches!(*source, Source::Register(Place { first, per_thread: true, .. }) if self.cells[first as usize / 2].is_spread)
    }

    /// [`Self::read_each`] for the commonest operands, which are a whole spread dword and a constant.
    #[inline(always)]
    pub fn read_run(
        &self,
        source: &Source,
        (threads, run): (ThreadMask, Range<usize>),
        (offset, width): (u32, u32),
        column: &mut [Defined],
    ) -> Option<()> {
        match (*source, offset, width) {
            (Source::Constant(Word { bits, known: u64::MAX }), 0, 32) => column.fill(Defined(bits & 0xffff_ffff)),
            (Source::Register(Place { first, lanes: 2.., per_thread: true }), 0, 32)
                if first.is_multiple_of(2)
                    && let Some(row) = self.view(first as usize / 2).row.get(run) =>
            {
                let mut common = Dword::ONES;
                for (value, &dword) in column.iter_mut().zip(row) {
                    (*value, common) = (Defined(dword.word().bits), common.and(dword));
                }
                (common.known() == u32::MAX).then_some(())?;
            }
            _ => self.read_each(source, threads, (offset, width), column)?,
        }
        Some(())
    }

    /// Whether `source` is known to be uniform in `threads`. It does not compare values, so it may miss some that are.
    #[inline]
    pub fn agree(&self, source: Source, threads: ThreadMask) -> bool {
        let Source::Register(place @ Place { per_thread: true, .. }) = source else { return true };
        self.cells[place.first as usize / 2..place.range().end.div_ceil(2)].iter().all(|cell| cell.agrees(threads))
    }

    /// Reads a thread mask. If each thread has its own copy of the mask, bit `n` comes from the copy in thread `n`.
    #[inline]
    pub fn read_mask(&self, source: Source) -> Word {
        match source {
            Source::Register(place @ Place { per_thread: true, .. }) => self.own_bits(place),
            _ => self.read(source, 0),
        }
    }

    fn own_bits(&self, place: Place) -> Word {
        let holders = Part::all_of(place).fold(0, |holders, part| holders | self.cells[part.cell].holders.0);
        let (source, holders) = (place.into(), ThreadMask(holders));
        let mask = match self.agree(source, holders) {
            true => self.read(source, holders.first()),
            false => holders.ballot(|thread| self.read(source, thread) >> thread as u32),
        };
        Word::UNDEFINED.with_bits(holders.0, mask)
    }

    /// Writes to `threads`, or to the whole wave if `place` is scalar.
    #[inline]
    pub fn fill(&mut self, place: Place, threads: ThreadMask, word: Word) {
        let threads = if place.per_thread { threads } else { ThreadMask::ALL };
        if place.lanes == 2 && place.first.is_multiple_of(2) {
            return self.fill_cell(place.first as usize / 2, u32::MAX, threads, Dword::low_of(word));
        }
        self.fill_parts(place, threads, word);
    }

    fn fill_parts(&mut self, place: Place, threads: ThreadMask, word: Word) {
        Part::all_of(place).for_each(|part| self.fill_cell(part.cell, part.mask, threads, part.take_from(word)));
    }

    /// `new` is undefined outside `mask`.
    #[inline]
    fn fill_cell(&mut self, index: usize, mask: u32, threads: ThreadMask, new: Dword) {
        let cell = &mut self.cells[index];
        let replaces_all = mask == u32::MAX || !cell.is_spread && cell.same.known() & !mask == 0;
        if replaces_all && threads.covers(cell.holders) {
            (cell.is_spread, cell.same) = (false, new);
            cell.holders = if new.known() == 0 { ThreadMask(0) } else { threads };
        } else {
            self.merge_into_cell(index, mask, threads, new);
        }
    }

    fn merge_into_cell(&mut self, index: usize, mask: u32, threads: ThreadMask, new: Dword) {
        let cell = &mut self.cells[index];
        let threads = if new.known() == 0 { ThreadMask(threads.0 & cell.holders.0) } else { threads };
        let merged = cell.same.with_bits(mask, new);
        match cell.is_spread {
            _ if threads.is_empty() => {}
            false if threads == cell.holders => cell.same = merged,
            false if new == cell.same && merged == new => cell.holders.0 |= threads.0,
            false if merged.known() == 0 => cell.holders.0 &= !threads.0,
            _ => {
                let row = self.spread(index, threads);
                threads.iter().for_each(|thread| row[thread] = row[thread].with_bits(mask, new));
            }
        }
    }

    /// The cell's row, ready for `writers` to write.
    #[inline(always)]
    fn spread(&mut self, index: usize, writers: ThreadMask) -> &mut [Dword] {
        let cell = &self.cells[index];
        if cell.is_spread && cell.holders.covers(writers) {
            &mut self.rows[cell.row()]
        } else {
            self.make_row(index, writers)
        }
    }

    #[inline(never)]
    fn make_row(&mut self, index: usize, writers: ThreadMask) -> &mut [Dword] {
        let cell = &mut self.cells[index];
        let old = *cell;
        cell.holders.0 |= writers.0;
        cell.is_spread = true;
        let len = (u64::BITS - cell.holders.0.leading_zeros()).next_multiple_of(SHORTEST_ROW);
        if len > old.row_len.into() {
            // Growing by powers of two keeps the abandoned rows smaller in total than the current one.
            (cell.row_start, cell.row_len) = (self.rows.len() as u32, len.next_power_of_two() as u8);
            match cell.row_len.into() {
                SHORTEST_ROW => self.rows.extend([Dword::default(); SHORTEST_ROW as usize]),
                _ => self.rows.resize(cell.row().end, Dword::default()),
            }
            if old.is_spread {
                self.rows.copy_within(old.row(), cell.row().start);
            }
        } else if !old.is_spread {
            self.rows[cell.row()].fill(Dword::default());
        }
        let row = &mut self.rows[cell.row()];
        if !old.is_spread {
            old.holders.iter().for_each(|thread| row[thread] = old.same);
        }
        row
    }

    /// Writes one of `values` to each of `threads`, in order. A scalar `place` takes the first.
    #[inline]
    pub fn write_each<V: Concrete>(&mut self, place: Place, threads: ThreadMask, values: &[V]) {
        if !place.per_thread {
            return self.fill(place, threads, values.first().map_or(Word::UNDEFINED, |&value| value.into()));
        }
        if threads.is_empty() {
            return;
        }
        if let (0, 2 | 4) = (place.first % 2, place.lanes) {
            let cell = place.first as usize / 2;
            self.write_dword(cell, threads, values);
            if place.lanes == 4 {
                self.update_row(cell + 1, threads, values, |_, value| Dword::low_of((value >> 32).into()));
            }
            return;
        }
        if (place.first % 2, place.lanes) == (0, 1) {
            let new = |old: Dword, value: V| old.with_bits(0xffff, Dword::low_of(value.into()));
            return self.update_row(place.first as usize / 2, threads, values, new);
        }
        for part in Part::all_of(place) {
            let new = |old: Dword, value: V| old.with_bits(part.mask, part.take_from(value.into()));
            self.update_row(part.cell, threads, values, new);
        }
    }

    /// Writes the low half of one of `values` to each of `threads`, which must not be empty.
    #[inline(always)]
    pub fn write_dword<V: Concrete>(&mut self, cell: usize, threads: ThreadMask, values: &[V]) {
        self.update_row(cell, threads, values, |_, value| Dword::low_of(value.into()));
    }

    pub fn write(&mut self, place: Place, threads: ThreadMask, column: &Column) {
        match column {
            Column::Same(word) => self.fill(place, threads, *word),
            Column::Each(words) => {
                self.write_each(place, threads, &threads.pack(|thread| words[thread])[..threads.count()])
            }
        }
    }

    #[inline(always)]
    fn update_row<V: Copy>(&mut self, cell: usize, threads: ThreadMask, values: &[V], new: impl Fn(Dword, V) -> Dword) {
        let row = self.spread(cell, threads);
        match threads.as_range() {
            Some(range) => row[range].iter_mut().zip(values).for_each(|(dword, &value)| *dword = new(*dword, value)),
            None => threads.iter().zip(values).for_each(|(thread, &value)| row[thread] = new(row[thread], value)),
        }
    }

    /// Copies `from` to `to` in `threads`. Both must be one lane, or both one aligned dword.
    #[inline]
    pub fn copy(&mut self, to: Place, threads: ThreadMask, from: Source) {
        match from {
            Source::Register(from) if to.per_thread => self.copy_part(Part::at(to, 0), threads, Part::at(from, 0)),
            _ => self.fill(to, threads, self.read(from, threads.first())),
        }
    }

    fn copy_part(&mut self, to: Part, threads: ThreadMask, from: Part) {
        let (source, turn) = (self.cells[from.cell], to.shift ^ from.shift);
        // Skip the threads in which both are undefined.
        let threads = ThreadMask(threads.0 & (source.holders.0 | self.cells[to.cell].holders.0));
        if source.agrees(threads) || threads.is_empty() {
            let new = Dword::default().with_bits(to.mask, self.view(from.cell).get(threads.first()).rotated(turn));
            return self.fill_cell(to.cell, to.mask, threads, new);
        }
        self.spread(to.cell, threads);
        // Read the source again. It may be the other half of the cell that was just spread.
        let (source, row) = (self.cells[from.cell], self.cells[to.cell].row_start as usize);
        for thread in threads.iter() {
            let new = match source.is_spread {
                _ if !source.holders.has(thread) => Dword::default(),
                true => self.rows[source.row_start as usize + thread],
                false => source.same,
            };
            self.rows[row + thread] = self.rows[row + thread].with_bits(to.mask, new.rotated(turn));
        }
    }

    /// A snapshot of the dwords of `place`, in active and inactive threads.
    pub fn save(&self, place: Place) -> Saved {
        let (first, mut registers) = (place.first as usize / 2, Self::new(place.lanes));
        (0..registers.cells.len()).for_each(|cell| registers.assign(cell, self.view(first + cell)));
        Saved { first, registers }
    }

    pub fn restore(&mut self, saved: &Saved) {
        saved.views().for_each(|(cell, view)| self.assign(cell, view));
    }

    pub fn restore_in(&mut self, saved: &Saved, threads: ThreadMask) {
        for (cell, view) in saved.views() {
            threads
                .iter()
                .for_each(|thread| self.fill_cell(cell, u32::MAX, ThreadMask::only(thread), view.get(thread)));
        }
    }

    fn assign(&mut self, index: usize, view: View) {
        self.fill_cell(index, u32::MAX, ThreadMask::ALL, Dword::default());
        if view.row.is_empty() {
            return self.fill_cell(index, u32::MAX, view.holders, view.same);
        }
        let row = self.spread(index, view.holders);
        view.holders.iter().for_each(|thread| row[thread] = view.get(thread));
    }

    /// The first of `threads` that no longer holds what was saved.
    pub fn first_change(&self, saved: &Saved, threads: ThreadMask) -> Option<usize> {
        threads.iter().find(|&thread| saved.views().any(|(cell, then)| self.view(cell).get(thread) != then.get(thread)))
    }
}

/// A snapshot of some registers.
pub(super) struct Saved {
    first: usize,
    registers: Registers,
}

impl Saved {
    /// Each saved dword, with the index of the cell that it came from.
    fn views(&self) -> impl Iterator<Item = (usize, View<'_>)> {
        (0..self.registers.cells.len()).map(|cell| (self.first + cell, self.registers.view(cell)))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::interp::threads::Words;
    use crate::semantics::{Defined, MAX_THREADS};

    const LANES: u32 = 6;

    /// The reference model, which stores every lane of every thread.
    #[derive(Clone)]
    struct Model([Words; LANES as usize]);

    impl Model {
        fn read(&self, place: Place, thread: usize) -> Word {
            let lanes = place.range().zip([0, 16, 32, 48]);
            lanes.fold(Word::UNDEFINED, |word, (lane, at)| word.with_field(at, 16, self.0[lane][thread]))
        }

        fn write(&mut self, place: Place, threads: ThreadMask, value: impl Fn(usize) -> Word) {
            for (lane, at) in place.range().zip([0, 16, 32, 48]) {
                for thread in if place.per_thread { threads } else { ThreadMask::ALL }.iter() {
                    self.0[lane][thread] = value(if place.per_thread { thread } else { threads.first() }) >> at;
                }
            }
        }
    }

    fn some_threads(rng: &mut Rng) -> ThreadMask {
        ThreadMask(rng.choice([0, 1, 6, 7, 0xf0, 0xff, 0xffff_ffff, u64::MAX]).unwrap())
    }

    fn some_place(rng: &mut Rng, lanes: u32) -> Place {
        Place { first: rng.u32(..=LANES - lanes), lanes, per_thread: true }
    }

    fn change_both(rng: &mut Rng, registers: &mut Registers, model: &mut Model) {
        let (threads, lanes, is_copy) = (some_threads(rng), rng.u32(1..=4), rng.bool());
        let per_thread = threads.is_empty() || rng.u8(..5) != 0;
        if is_copy {
            let lanes = lanes.min(2);
            let [to, from] =
                [(); 2].map(|()| Place { first: rng.u32(..LANES / lanes) * lanes, lanes, per_thread: true });
            let (to, before) = (Place { per_thread, ..to }, model.clone());
            registers.copy(to, threads, from.into());
            model.write(to, threads, |thread| before.read(from, thread));
        } else {
            let place = Place { per_thread, ..some_place(rng, lanes) };
            let values = [Word::UNDEFINED, Word::new(1, 0xffff), Word::defined(0x0001_0002_0001_0002), !Word::ZERO];
            let words: Words = std::array::from_fn(|_| rng.choice(values).unwrap());
            if rng.u8(..4) == 0 {
                registers.write_each(place, threads, &Vec::from_iter(threads.iter().map(|thread| words[thread])));
                model.write(place, threads, |thread| words[thread]);
            } else {
                registers.fill(place, threads, words[0]);
                model.write(place, threads, |_| words[0]);
            }
        }
    }

    /// Reads some field as words and as plain numbers, which must fail exactly if it has an undefined bit.
    fn check_fields(rng: &mut Rng, registers: &Registers, place: Place, expected: &Words) {
        let (threads, field) = (some_threads(rng), rng.choice([(0, 16), (16, 16), (8, 8), (0, 32), (0, 64)]).unwrap());
        let expected = Vec::from_iter(threads.iter().map(|thread| expected[thread].field(field.0, field.1)));
        let (mut words, mut numbers) = (vec![Word::ZERO; threads.count()], vec![Defined(0); threads.count()]);
        registers.read_each(&place.into(), threads, field, &mut words).unwrap();
        assert_eq!(words, expected);
        let numbers = registers.read_each(&place.into(), threads, field, &mut numbers).map(|()| numbers);
        assert_eq!(numbers, expected.iter().map(|word| word.value().map(Defined)).collect());
    }

    #[test]
    fn the_compact_forms_behave_as_one_value_for_each_thread() {
        let (mut rng, all) = (Rng::with_seed(1), Place { first: 0, lanes: LANES, per_thread: true });
        for _ in 0..300 {
            let (mut registers, mut model) = (Registers::new(LANES), Model([[Word::UNDEFINED; MAX_THREADS]; _]));
            let mut saved = (registers.save(all), model.clone());
            for _ in 0..12 {
                match rng.u8(..10) {
                    0 => saved = (registers.save(all), model.clone()),
                    1 => {
                        registers.restore(&saved.0);
                        model = saved.1.clone();
                        assert_eq!(registers.first_change(&saved.0, ThreadMask::ALL), None);
                    }
                    _ => change_both(&mut rng, &mut registers, &mut model),
                }
                for lanes in 1..=4 {
                    let place = some_place(&mut rng, lanes);
                    let expected: Words = std::array::from_fn(|thread| model.read(place, thread));
                    check_fields(&mut rng, &registers, place, &expected);
                    assert_eq!(std::array::from_fn(|thread| registers.read(place.into(), thread)), expected);
                    let own_bits = ThreadMask::ALL.ballot(|thread| expected[thread] >> thread as u32);
                    assert_eq!(registers.read_mask(place.into()), own_bits);
                    let threads = some_threads(&mut rng);
                    let is_uniform = threads.iter().all(|thread| expected[thread] == expected[threads.first()]);
                    assert!(is_uniform || !registers.agree(place.into(), threads));
                }
            }
        }
    }
}
