//! Describes a value across one wave as an unknown base that all threads share, plus a known offset for each thread.
//!
//! For example, the thread index in a one-dimensional workgroup is a multiple of the wave size plus 0, 1, 2 and so on.
//! As long as the base and the offsets use different bits, adding them never carries, so a shift or a mask can be
//! applied to each separately.

use smallvec::{SmallVec, smallvec};

use crate::analysis::bounds::Bound;
use crate::analysis::terms::{Field, Operator};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pattern {
    /// The bits that the base can have.
    base: u32,
    /// The offset of each thread, or a single offset if all are equal. It is added to the base modulo 2^32.
    offsets: SmallVec<[u32; 1]>,
}

impl Pattern {
    pub fn new(base: u32, offsets: impl IntoIterator<Item = u32>) -> Self {
        let offsets: SmallVec<_> = offsets.into_iter().collect();
        let are_equal = offsets.iter().all(|&offset| offset == offsets[0]);
        Self { base, offsets: if are_equal { smallvec![offsets[0]] } else { offsets } }
    }

    pub fn constant(value: u32) -> Self {
        Self::new(0, [value])
    }

    pub fn uniform(possible_bits: u32) -> Self {
        Self::new(possible_bits, [0])
    }

    /// The one pattern that fits every wave of `values`, which has a value for each thread of a workgroup.
    pub fn of_waves(values: &[u32], threads: usize) -> Option<Self> {
        let first = values.chunks(threads).next()?;
        let mut base = 0;
        for wave in values.chunks(threads) {
            let shift = wave[0].wrapping_sub(first[0]);
            wave.iter().zip(first).all(|(&value, &offset)| value == offset.wrapping_add(shift)).then_some(())?;
            base |= shift;
        }
        // A short wave's missing threads are never active, so any offset does for them.
        Some(Self::new(base, first.iter().copied().cycle().take(threads)))
    }

    pub fn is_uniform(&self) -> bool {
        self.offsets.len() == 1
    }

    /// The difference between the values of neighbouring threads, if it is always the same.
    pub fn stride(&self) -> Option<i32> {
        let mut steps = self.offsets.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) as i32);
        let first = steps.next().unwrap_or(0);
        steps.all(|step| step == first).then_some(first)
    }

    /// The greatest value that any thread can have, or `None` if the sum can wrap.
    pub fn greatest(&self) -> Option<u32> {
        self.base.checked_add(*self.offsets.iter().max()?)
    }

    fn as_constant(&self) -> Option<u32> {
        (self.is_uniform() && self.base == 0).then(|| self.offsets[0])
    }

    fn offset_bits(&self) -> u32 {
        self.offsets.iter().fold(0, |bits, offset| bits | offset)
    }

    /// The bits in which the offsets differ.
    fn varying_bits(&self) -> u32 {
        self.offsets.iter().fold(0, |bits, offset| bits | (offset ^ self.offsets[0]))
    }

    fn bound(&self) -> Bound {
        Bound::bits(self.base).plus(Bound::bits(self.offset_bits()))
    }

    fn map(&self, base: u32, change: impl Fn(u32) -> u32) -> Self {
        Self::new(base, self.offsets.iter().copied().map(change))
    }

    fn zip(&self, other: &Self, base: u32, combine: impl Fn(u32, u32) -> u32) -> Self {
        let pairs = self.offsets.iter().cycle().zip(other.offsets.iter().cycle());
        Self::new(base, pairs.take(self.offsets.len().max(other.offsets.len())).map(|(&a, &b)| combine(a, b)))
    }

    /// The same values, with `amount` taken from each offset and given to the base.
    fn rebased(&self, amount: u32) -> Self {
        self.map(Bound::bits(self.base).plus(Bound::bits(amount)).possible_bits, |offset| offset.wrapping_sub(amount))
    }

    /// The same values, with a base and offsets that have no bit in common.
    fn separated(&self) -> Option<Self> {
        let is_separate = |pattern: &Self| pattern.base & pattern.offset_bits() == 0;
        if is_separate(self) {
            return Some(self.clone());
        }
        Some(self.rebased(self.offsets[0] & u32::MAX << self.base.trailing_zeros())).filter(is_separate)
    }

    /// A pattern that covers both `self` and `other`.
    pub fn either(&self, other: &Self) -> Option<Self> {
        let difference = other.zip(self, 0, u32::wrapping_sub).as_constant()?;
        Some(Self { base: self.base | other.rebased(difference).base, ..self.clone() })
    }

    /// Keeps only the base's alignment, so that a loop's values settle.
    pub fn widened(self) -> Self {
        Self { base: u32::MAX.unbounded_shl(self.base.trailing_zeros()), ..self }
    }

    pub fn field(&self, field: Field) -> Option<Self> {
        if field.offset == 0 && self.greatest().is_some_and(|greatest| i64::from(greatest) <= field.range().1) {
            return Some(self.clone());
        }
        let parts = self.separated()?;
        Some(parts.map(field.apply(parts.base), |offset| field.apply(offset)))
    }

    pub fn apply(&self, operator: Operator, other: &Self) -> Option<Self> {
        let pointwise = |a, b| operator.apply(a, b);
        let base_with = |operand: u32, constant| {
            Bound::bits(self.base).apply(operator, Bound::bits(operand), constant).possible_bits
        };
        match (operator, other.as_constant()) {
            _ if self.base | other.base == 0 => Some(self.zip(other, 0, pointwise)),
            (Operator::Subtract, _) if other.base == 0 => Some(self.zip(other, self.base, pointwise)),
            (Operator::Add | Operator::Subtract, _) => Some(self.zip(other, base_with(other.base, None), pointwise)),
            (Operator::Multiply | Operator::ShiftLeft, Some(constant)) => {
                Some(self.zip(other, base_with(constant, Some(constant)), pointwise))
            }
            (Operator::And | Operator::Or | Operator::Xor, _) => {
                self.separated()?.bitwise(operator, &other.separated()?)
            }
            (Operator::MultiplyHigh { signed: false }, Some(factor)) if self.has_one_quotient(factor, 32) => {
                Some(Self::uniform(self.bound().apply(operator, other.bound(), None).possible_bits))
            }
            _ if self.is_uniform() && other.is_uniform() => {
                Some(Self::uniform(self.bound().apply(operator, other.bound(), None).possible_bits))
            }
            _ => None,
        }
    }

    /// Applies AND, OR or XOR to two [separated](Self::separated) patterns. Each bit that a base can affect becomes
    /// part of the new base, so it must be the same in all offsets.
    fn bitwise(&self, operator: Operator, other: &Self) -> Option<Self> {
        let base = match operator {
            Operator::And => self.base & (other.base | other.offset_bits()) | other.base & self.offset_bits(),
            _ => self.base | other.base,
        };
        let is_shared = base & (self.varying_bits() | other.varying_bits()) == 0;
        is_shared.then(|| self.zip(other, base, |a, b| operator.apply(a, b) & !base))
    }

    /// Whether `value * factor >> shift` is the same for all threads. Instruction selection divides by a constant in
    /// this way. The quotient is uniform if it is exact for every value, and no wave straddles a multiple of the
    /// divisor.
    pub fn has_one_quotient(&self, factor: u32, shift: u32) -> bool {
        let Some(parts) = self.separated().filter(|_| factor != 0) else { return false };
        let (unit, factor) = (1_u128 << shift, u128::from(factor));
        let divisor = unit.div_ceil(factor);
        let is_exact = (divisor * factor - unit) * u128::from(parts.base | parts.offset_bits()) < unit;
        is_exact && u32::BITS - parts.varying_bits().leading_zeros() <= divisor.trailing_zeros()
    }
}
