//! The symbolic counterpart of [`Word`]. Whatever values the inputs take, each operation gives exactly the bits and the
//! undefined bits that `Word` does.

use std::array;
use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use super::arithmetic::{add, constant, count, equal, less, multiply};
use super::circuit::{Bit, fail};
use crate::semantics::{BitVector, Count, Format, IntType, Word};
use crate::target::Relations;

/// `N` bits, each of which may be undefined. `bits` is false wherever `known` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SymBits<const N: usize> {
    pub bits: [Bit; N],
    pub known: [Bit; N],
}

pub(crate) type SymWord = SymBits<64>;

impl<const N: usize> SymBits<N> {
    pub const UNDEFINED: Self = Self { bits: [Bit::FALSE; N], known: [Bit::FALSE; N] };
    pub const ZERO: Self = Self { bits: [Bit::FALSE; N], known: [Bit::TRUE; N] };

    pub fn new(bits: [Bit; N], known: [Bit; N]) -> Self {
        Self { bits: array::from_fn(|index| bits[index] & known[index]), known }
    }

    /// These bits, extended with zeros.
    pub fn defined(bits: &[Bit]) -> Self {
        Self { bits: array::from_fn(|index| bits.get(index).copied().unwrap_or(Bit::FALSE)), ..Self::ZERO }
    }

    /// The `M` bits from `offset` up. Those beyond the end are zeros.
    pub fn part<const M: usize>(&self, offset: usize) -> SymBits<M> {
        let from = |row: &[Bit; N], beyond| array::from_fn(|index| row.get(offset + index).copied().unwrap_or(beyond));
        SymBits { bits: from(&self.bits, Bit::FALSE), known: from(&self.known, Bit::TRUE) }
    }

    pub fn set_part<const M: usize>(&mut self, offset: usize, part: &SymBits<M>) {
        self.bits[offset..offset + M].copy_from_slice(&part.bits);
        self.known[offset..offset + M].copy_from_slice(&part.known);
    }

    /// `M` copies of bit 0.
    pub fn splat<const M: usize>(&self) -> SymBits<M> {
        SymBits { bits: [self.bits[0]; M], known: [self.known[0]; M] }
    }

    pub fn choose(condition: Bit, if_set: &Self, if_clear: &Self) -> Self {
        let rows = |a: &[Bit; N], b: &[Bit; N]| array::from_fn(|index| condition.select(a[index], b[index]));
        Self { bits: rows(&if_set.bits, &if_clear.bits), known: rows(&if_set.known, &if_clear.known) }
    }

    /// This value where `condition` holds, and otherwise nothing.
    pub fn only_if(&self, condition: Bit) -> Self {
        Self::choose(condition, self, &Self::UNDEFINED)
    }

    pub fn is_defined(&self) -> Bit {
        let mut known = self.known.to_vec();
        known.dedup();
        Bit::all(known)
    }

    pub fn has_defined_bit(&self) -> Bit {
        Bit::any(self.known)
    }

    pub fn is_uniform(&self) -> bool {
        self.bits.iter().chain(&self.known).all(|bit| bit.is_uniform())
    }

    /// See [`Word::refines`].
    pub fn refines(&self, earlier: &Self) -> Bit {
        let keeps = |at: usize| {
            let is_defined = if self.known[at] == earlier.known[at] { Bit::TRUE } else { self.known[at] };
            !earlier.known[at] | is_defined & !(self.bits[at] ^ earlier.bits[at])
        };
        Bit::all((0..N).map(keeps))
    }

    /// The word with the values that `value` gives to the bits. `None` if it has none for one of them.
    pub fn evaluate(&self, value: impl Fn(Bit) -> Option<bool>) -> Option<Word> {
        let number = |row: &[Bit; N]| row.iter().try_rfold(0, |high, &bit| Some(high << 1 | u64::from(value(bit)?)));
        Some(Word::new(number(&self.bits)?, number(&self.known)?))
    }

    pub fn greatest(&self) -> [Bit; N] {
        array::from_fn(|index| self.bits[index] | !self.known[index])
    }

    fn is_always_defined(&self) -> bool {
        self.known == [Bit::TRUE; N]
    }
}

impl<const N: usize> Default for SymBits<N> {
    fn default() -> Self {
        Self::UNDEFINED
    }
}

impl<const N: usize> From<Word> for SymBits<N> {
    fn from(word: Word) -> Self {
        Self { bits: constant(word.bits), known: constant(word.known) }
    }
}

impl SymWord {
    /// The number, if it is the same for all inputs.
    pub fn value(&self) -> Option<u64> {
        self.evaluate(Bit::constant)?.value()
    }

    pub(super) fn flag(bit: Bit, known: Bit) -> Self {
        SymBits::new([bit], [known]).part(0)
    }

    /// Commutative operations take their operands in this order, so that it makes no difference to the circuit.
    fn sorted(self, other: Self) -> (Self, Self) {
        let may_swap = self.is_always_defined() && other.is_always_defined();
        if may_swap && other < self { (other, self) } else { (self, other) }
    }
}

impl BitVector for SymWord {
    fn constant(bits: u64) -> Self {
        Word::defined(bits).into()
    }

    fn shift_right_signed(self, amount: u32) -> Self {
        let shifted = |row: [Bit; 64]| array::from_fn(|index| row[(index + amount as usize).min(63)]);
        Self { bits: shifted(self.bits), known: shifted(self.known) }
    }

    fn add_with_carry(self, other: Self, carry: Self) -> Self {
        let least = add(&self.bits, &other.bits, carry.bits[0]);
        if [self, other, carry].iter().all(Self::is_always_defined) {
            return Self::defined(&least);
        }
        let greatest = add(&self.greatest(), &other.greatest(), carry.greatest()[0]);
        Self::new(least, array::from_fn(|at| !(least[at] ^ greatest[at]) & (self.known[at] & other.known[at])))
    }

    fn wrapping_mul(self, other: Self) -> Self {
        let product = multiply(&self.bits, &other.bits);
        if self.is_always_defined() && other.is_always_defined() {
            return Self::defined(&product);
        }
        let (ours, theirs) = (self.greatest(), other.greatest());
        let mut known = [Bit::TRUE; 64];
        let mut is_reached = Bit::FALSE;
        for (position, known) in known.iter_mut().enumerate() {
            let meets = |at: usize| !self.known[at] & theirs[position - at] | !other.known[at] & ours[position - at];
            is_reached = is_reached | Bit::any((0..=position).map(meets));
            *known = !is_reached;
        }
        let top: [Bit; 128] = multiply(&ours, &theirs);
        let mut is_above_top = !Bit::any(top[64..].iter().copied());
        for position in (0..64).rev() {
            is_above_top = is_above_top & !top[position];
            known[position] = known[position] | is_above_top;
        }
        Self::new(product, known)
    }

    fn compare(self, other: Self, predicate: Relations, ty: IntType) -> Self {
        let width = ty.bits as usize;
        let range = |mut word: Self| {
            word.bits[width - 1] = (word.bits[width - 1] ^ ty.signed.into()) & word.known[width - 1];
            (word.bits, word.greatest())
        };
        let ((least, greatest), (others_least, others_greatest)) = (range(self), range(other));
        let is_defined = self.low(ty.bits).is_always_defined() && other.low(ty.bits).is_always_defined();
        let is_possible = |relation| match relation {
            Relations::LESS => less(&least[..width], &others_greatest[..width]),
            Relations::GREATER => less(&others_least[..width], &greatest[..width]),
            _ => equal(&(self ^ other).bits[..width], &[Bit::FALSE; 64]),
        };
        let ordered = Relations::LESS | Relations::EQUAL | Relations::GREATER;
        let any_of = |relations: Relations| Bit::any(relations.iter().map(is_possible));
        let (holding, failing) = (ordered & predicate, ordered - predicate);
        match is_defined {
            true if holding.bits().count_ones() < 2 => Self::flag(any_of(holding), Bit::TRUE),
            true => Self::flag(!any_of(failing), Bit::TRUE),
            false => Self::flag(any_of(holding), !(any_of(holding) & any_of(failing))),
        }
    }

    fn select(self, if_set: Self, if_clear: Self) -> Self {
        let chosen = Self::choose(self.bits[0], &if_set, &if_clear);
        if self.known[0] == Bit::TRUE {
            return chosen;
        }
        let differing = if_set ^ if_clear;
        let either = Self::new(if_set.bits, array::from_fn(|at| differing.known[at] & !differing.bits[at]));
        Self::choose(self.known[0], &chosen, &either)
    }

    fn count(self, what: Count) -> Self {
        let least = count(&self.bits, what);
        Self::defined(&least).only_if(equal(&least, &count(&self.greatest(), what)))
    }

    fn reverse_bits(mut self) -> Self {
        self.bits.reverse();
        self.known.reverse();
        self
    }

    fn cases(self, width: u32, case: impl Fn(u32) -> Self) -> Self {
        fn choose(selector: &[Bit], high: u32, case: &dyn Fn(u32) -> SymWord) -> SymWord {
            let Some((&bit, lower)) = selector.split_last() else { return case(high) };
            let with = |value: bool| choose(lower, high << 1 | u32::from(value), case);
            bit.constant().map_or_else(|| SymWord::choose(bit, &with(true), &with(false)), with)
        }
        choose(&self.bits[..width as usize], 0, &case).only_if(self.low(width).is_defined())
    }

    fn of_numbers<const N: usize>(arguments: [Self; N], function: impl Fn([u64; N]) -> u64) -> Self {
        let words = arguments.map(|argument| argument.evaluate(Bit::constant));
        if words.contains(&None) {
            fail("an instruction has no symbolic meaning");
        }
        Word::of_numbers(words.map(Option::unwrap_or_default), function).into()
    }

    fn float_class(self, format: Format) -> Self {
        format.class_of(Self::defined(&self.bits)).only_if(self.is_defined())
    }

    fn low(mut self, width: u32) -> Self {
        let width = width.min(64) as usize;
        self.bits[width..].fill(Bit::FALSE);
        self.known[width..].fill(Bit::TRUE);
        self
    }

    fn min(self, other: Self, ty: IntType) -> Self {
        let (a, b) = self.sorted(other);
        a.is_less(b, ty).select(a, b)
    }

    fn max(self, other: Self, ty: IntType) -> Self {
        let (a, b) = self.sorted(other);
        a.is_less(b, ty).select(b, a)
    }

    fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        let (mut defined, mut rest) = (Self::ZERO, Self::ZERO);
        for term in terms {
            let is_defined = term.is_defined();
            defined = defined.wrapping_add(Self::defined(&term.only_if(is_defined).bits));
            rest = rest.wrapping_add(Self::choose(is_defined, &Self::ZERO, &term));
        }
        rest.wrapping_add(defined)
    }

    fn shift_left_by(self, amount: Self, bits: u32) -> Self {
        barrel_shift(self, amount, bits, Shl::shl)
    }

    fn shift_right_by(self, amount: Self, ty: IntType) -> Self {
        barrel_shift(self, amount, ty.bits, if ty.signed { Self::shift_right_signed } else { Shr::shr })
    }
}

fn barrel_shift(value: SymWord, amount: SymWord, bits: u32, shift: fn(SymWord, u32) -> SymWord) -> SymWord {
    let stages = bits.trailing_zeros();
    let stage = |value, index: u32| SymWord::choose(amount.bits[index as usize], &shift(value, 1 << index), &value);
    (0..stages).fold(value, stage).only_if(amount.low(stages).is_defined())
}

impl<const N: usize> Not for SymBits<N> {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(self.bits.map(Not::not), self.known)
    }
}

impl<const N: usize> BitAnd for SymBits<N> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        let is_zero = |word: &Self, at: usize| word.known[at] & !word.bits[at];
        let is_known = |at: usize| match self.known[at] & other.known[at] {
            Bit::TRUE => Bit::TRUE,
            both => both | (is_zero(&self, at) | is_zero(&other, at)),
        };
        Self { bits: array::from_fn(|at| self.bits[at] & other.bits[at]), known: array::from_fn(is_known) }
    }
}

impl<const N: usize> BitOr for SymBits<N> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let bits = array::from_fn(|at| self.bits[at] | other.bits[at]);
        Self { bits, known: array::from_fn(|at| bits[at] | self.known[at] & other.known[at]) }
    }
}

impl<const N: usize> BitXor for SymBits<N> {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        let known = array::from_fn(|at| self.known[at] & other.known[at]);
        Self::new(array::from_fn(|at| self.bits[at] ^ other.bits[at]), known)
    }
}

impl Shl<u32> for SymWord {
    type Output = Self;

    fn shl(self, amount: u32) -> Self {
        self.reverse_bits().part::<64>(amount as usize).reverse_bits()
    }
}

impl Shr<u32> for SymWord {
    type Output = Self;

    fn shr(self, amount: u32) -> Self {
        self.part(amount as usize)
    }
}
