//! Names each byte of memory by a symbolic base and a constant offset.
//!
//! The sides of a comparison share the bases, so accesses match however a pass has split, merged or readdressed them. Two
//! cells of one base are different bytes. Cells of different bases may be the same byte.

use std::array;

use rustc_hash::FxHashMap;

use crate::interp::address::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::semantics::{BitVector, low_bits};
use crate::symbolic::{Bit, Guard, Sweeper, SymBits, SymWord, add, equal, spend};
use crate::target::Addressing;

/// Offsets from a symbolic base stay below this, so that two of them cannot wrap round to one byte of LDS or scratch.
const MAX_OFFSET: u64 = 1 << 30;
/// How many bases that the samples suggest are put to the solver.
const ATTEMPTS: usize = 2;

/// The bases of constant addresses, which are zero.
pub(super) const GLOBAL: usize = 0;
pub(super) const PRIVATE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Cell {
    pub base: usize,
    pub offset: u64,
}

impl Cell {
    pub fn plus(self, bytes: u32) -> Self {
        Self { offset: self.offset.wrapping_add(bytes.into()), ..self }
    }

    pub fn is_constant(self) -> bool {
        self.base <= PRIVATE
    }
}

/// Which memory an address is in. It is global if neither is set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Aperture {
    pub is_local: Bit,
    pub is_private: Bit,
}

impl Aperture {
    const fn fixed(base: usize) -> Self {
        let [is_local, is_private] = [[Bit::FALSE; 2], [Bit::TRUE, Bit::FALSE], [Bit::FALSE, Bit::TRUE]][base];
        Self { is_local, is_private }
    }

    /// `register` is the address without the instruction's offset, which hardware ignores when it picks the memory.
    pub fn of(addressing: Addressing, register: SymWord) -> Option<Self> {
        let is = |aperture| equal(&register.bits[32..], &SymWord::constant(aperture).bits[..32]);
        Some(match addressing {
            Addressing::Global => Self::fixed(GLOBAL),
            Addressing::Lds => Self::fixed(1),
            Addressing::Scratch => Self::fixed(PRIVATE),
            Addressing::Flat => Self { is_local: is(LOCAL_APERTURE), is_private: is(PRIVATE_APERTURE) },
            Addressing::Buffer { .. } => return None,
        })
    }

    /// Whether only the low dword of an address counts.
    pub fn is_short(self) -> Bit {
        self.is_local | self.is_private
    }
}

/// A pointer among the parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Anchor {
    pub top_bit: Bit,
    pub is_noalias: bool,
}

pub(super) struct Base {
    pub aperture: Aperture,
    pub address: SymWord,
    /// The address on each of the simulated inputs.
    samples: [u64; 64],
    /// The one parameter to which the address adds an offset.
    anchor: Option<Anchor>,
    pub is_uniform: bool,
}

pub(super) struct Addresses {
    pub bases: Vec<Base>,
    pub anchors: Vec<Anchor>,
    cells: FxHashMap<(Aperture, [Bit; 64]), Cell>,
    /// What a cell holds at the start, which is epoch 0, and after each event.
    pub contents: FxHashMap<(usize, Cell), SymBits<8>>,
    overlaps: FxHashMap<(usize, usize, u64), Bit>,
    /// Two accesses were taken to be apart because of `noalias`.
    pub has_used_noalias: bool,
}

impl Addresses {
    pub fn new() -> Self {
        let zero = |base| {
            let (aperture, address) = (Aperture::fixed(base), SymWord::ZERO);
            Base { aperture, address, samples: [0; 64], anchor: None, is_uniform: base != PRIVATE }
        };
        let (anchors, cells, contents, overlaps) = Default::default();
        Self { bases: (0..=PRIVATE).map(zero).collect(), anchors, cells, contents, overlaps, has_used_noalias: false }
    }

    /// The cell at `offset` from `address`, wherever `context` holds. `None` if the offset is huge.
    pub fn locate(
        &mut self,
        aperture: Aperture,
        address: SymWord,
        offset: u64,
        context: Guard,
        sweeper: &mut Sweeper,
    ) -> Option<Cell> {
        let width = if aperture.is_short() == Bit::TRUE { 32 } else { 64 };
        let address = SymWord::defined(&address.bits[..width as usize]);
        if let Some((base, value)) = (0..=PRIVATE).find(|&base| Aperture::fixed(base) == aperture).zip(address.value())
        {
            let offset = value.wrapping_add(offset) & low_bits(width);
            return (width == 64 || offset < MAX_OFFSET).then_some(Cell { base, offset });
        }
        let known = self.cells.get(&(aperture, address.bits)).copied();
        let cell = known.unwrap_or_else(|| self.find(aperture, address, width, context.bit(), sweeper));
        Some(Cell { offset: cell.offset.wrapping_add(offset), ..cell })
            .filter(|it| (it.offset as i64).unsigned_abs() < MAX_OFFSET)
    }

    /// Looks for a base that is provably a constant away from `address`, and otherwise adds one.
    fn find(&mut self, aperture: Aperture, address: SymWord, width: u32, context: Bit, sweeper: &mut Sweeper) -> Cell {
        spend(300 + self.bases.len() as u64);
        let columns = address.bits.map(Bit::samples);
        let samples = array::from_fn(|sample| columns.iter().rfold(0, |high, column| high << 1 | column >> sample & 1));
        let relevant = if context.samples().count_ones() < 4 { u64::MAX } else { context.samples() };
        let suggestion = |(index, base): (usize, &Base)| {
            let distance = |at: usize| {
                ((samples[at].wrapping_sub(base.samples[at]) << (64 - width)) as i64 >> (64 - width)) as u64
            };
            let offset = distance(relevant.trailing_zeros() as usize);
            let is_likely =
                base.aperture == aperture && (0..64).all(|at| relevant >> at & 1 == 0 || distance(at) == offset);
            is_likely.then(|| (Cell { base: index, offset }, (0..64).all(|at| distance(at) == offset)))
        };
        let suggestions =
            Vec::from_iter(self.bases.iter().enumerate().skip(PRIVATE + 1).filter_map(suggestion).take(ATTEMPTS));
        for (cell, is_likely_everywhere) in suggestions {
            let expected = self.bases[cell.base].address.wrapping_add(SymWord::constant(cell.offset)).low(width);
            let differs = !equal(&expected.bits, &address.bits);
            if is_likely_everywhere && sweeper.rules_out(&[differs]) {
                self.cells.insert((aperture, address.bits), cell);
                return cell;
            } else if sweeper.rules_out(&[differs, context]) {
                return cell;
            }
        }
        let anchors = Vec::from_iter(self.anchors.iter().filter(|it| address.bits[63].has_addend(it.top_bit)));
        let anchor = if let [&only] = anchors[..] { Some(only) } else { None };
        let is_uniform = address.is_uniform() && aperture.is_private == Bit::FALSE && aperture.is_local.is_uniform();
        let cell = Cell { base: self.bases.len(), offset: 0 };
        self.bases.push(Base { aperture, address, samples, anchor, is_uniform });
        self.cells.insert((aperture, address.bits), cell);
        cell
    }

    /// What `cell` holds in `epoch`, until the thread stores to it.
    pub fn initial(&mut self, epoch: usize, cell: Cell) -> SymBits<8> {
        let (first, is_uniform) = (8 * (cell.offset % 4) as usize, self.bases[cell.base].is_uniform);
        let fresh = || SymBits::defined(&array::from_fn::<_, 8, _>(|index| Bit::input(first + index, is_uniform)));
        *self.contents.entry((epoch, cell)).or_insert_with(fresh)
    }

    /// Whether no cell of one base is a cell of another.
    pub fn are_apart(&mut self, one: usize, other: usize) -> bool {
        let (a, b) = (&self.bases[one], &self.bases[other]);
        let is_elsewhere =
            a.aperture.is_local == !b.aperture.is_local || a.aperture.is_private == !b.aperture.is_private;
        let excludes = |a: &Base, b: &Base, index: usize| {
            a.anchor.is_some_and(|own| own.is_noalias)
                && (index <= PRIVATE || b.anchor.is_some() && a.anchor != b.anchor)
        };
        let is_noalias = !is_elsewhere && (excludes(a, b, other) || excludes(b, a, one));
        self.has_used_noalias |= is_noalias;
        is_elsewhere || is_noalias
    }

    /// Whether two cells are the same byte, in an execution that keeps the promise of `noalias`.
    pub fn overlap(&mut self, one: Cell, other: Cell) -> Bit {
        let (one, other) = (one.min(other), one.max(other));
        if one.base == other.base || self.are_apart(one.base, other.base) {
            return (one == other).into();
        }
        let (a, b, distance) = (&self.bases[one.base], &self.bases[other.base], other.offset.wrapping_sub(one.offset));
        *self.overlaps.entry((one.base, other.base, distance)).or_insert_with(|| {
            let actual = add(&a.address.bits, &(!b.address).bits, Bit::TRUE);
            let (wanted, [a, b]) = (SymWord::constant(distance).bits, [a.aperture, b.aperture]);
            let is_same_memory = equal(&[a.is_local, a.is_private], &[b.is_local, b.is_private]);
            is_same_memory & equal(&actual[..32], &wanted[..32]) & (a.is_short() | equal(&actual[32..], &wanted[32..]))
        })
    }
}
