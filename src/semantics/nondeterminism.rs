//! Models the results that LLVM is free to choose: poison, what fast-math flags allow, and the sign and payload of a
//! NaN.
//!
//! An ordinary run picks one legal value for each result. When two versions of a function differ, the validator runs
//! BEFORE again with nondeterminism switched on, to see whether BEFORE allows AFTER's result too.

use std::cmp::Ordering;

use fastrand::Rng;

use super::alu::{Alu, Rules, Workspace};
use super::argument::Inputs;
use super::batch::{Batch, MAX_THREADS};
use super::bit_vector::{BitVector, low_bits};
use super::float::FloatOp;
use super::format::Format;
use super::integer::IntOp;
use super::meaning::Operation;
use super::types::Type;
use super::word::Word;
use crate::ir::InstFlags;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Nondeterminism {
    /// Each result has the value that hardware gives it.
    #[default]
    None,
    /// Each bit that LLVM may choose is undefined.
    Undefined,
    /// Like `Undefined`, but an operation with one of `flags` also gets arguments that are off by a few ULPs. This
    /// imitates the different rounding that reassociation or contraction would cause.
    Perturbed { flags: InstFlags, seed: u64, lean: Option<Ordering> },
}

impl Nondeterminism {
    /// One of a series of perturbed runs. Random errors mostly cancel in a long sum, so the first two runs lean one way
    /// each: every result that may be contracted or approximate is as great as it can be, and then as small.
    pub fn perturbed(flags: InstFlags, number: u64) -> Self {
        let lean = [Ordering::Greater, Ordering::Less].get(number as usize).copied();
        Self::Perturbed { flags, seed: number << 40, lean }
    }
}

/// The most ULPs by which an argument is perturbed.
pub(super) const MAX_ULPS: i64 = 3;

impl Alu {
    /// Like [`Self::eval`], but applies `nondeterminism`. `has_poison` records whether the run has produced poison so
    /// far.
    pub fn eval_freely(
        &self,
        inputs: &(impl Inputs<Word> + ?Sized),
        rules: Rules,
        nondeterminism: Nondeterminism,
        has_poison: &mut bool,
        workspace: &mut Workspace<Word>,
        values: &mut [Word],
    ) -> Option<()> {
        // This keeps the payload of a NaN, as a move does.
        if let Operation::Float(FloatOp::Pack { .. }) = self.meaning.operation {
            return self.eval(inputs, rules, workspace, values);
        }
        self.eval_with(inputs, workspace, values, |batch, output| {
            let mut given = [[Word::ZERO; 3]; MAX_THREADS];
            for (index, column) in batch.arguments_mut().enumerate() {
                for (word, given) in column.iter_mut().zip(&mut given) {
                    given[index] = *word;
                    *word = self.free_argument(index, *word, nondeterminism);
                }
            }
            self.meaning.compute(batch, output, rules);
            self.free_results(batch, &given, nondeterminism, has_poison);
        })
    }

    fn free_results(
        &self,
        batch: &mut Batch<Word>,
        given: &[[Word; 3]],
        nondeterminism: Nondeterminism,
        has_poison: &mut bool,
    ) {
        for (thread, value) in batch.values.iter_mut().enumerate() {
            let arguments = &given[thread][..self.meaning.arity.into()];
            let is_poison = self.is_poison(arguments, *value) || *has_poison && self.spreads_poison(arguments);
            *has_poison |= is_poison;
            if is_poison || self.may_leave_range(arguments, *value, nondeterminism) {
                *value = Word::UNDEFINED;
                // `nuw` and `nsw` say nothing about an addition's carry, so only a comparison's flag becomes undefined.
                if let (None, Some(flag)) = (self.ports.value, batch.flags_out.get_mut(thread)) {
                    *flag = Word::UNDEFINED_FLAG;
                }
            } else if let (Operation::Float(_), Some(format)) = (self.meaning.operation, self.result_format()) {
                *value = self.free_result(format, *value);
            }
        }
    }

    fn free_argument(&self, index: usize, word: Word, nondeterminism: Nondeterminism) -> Word {
        let (Operation::Float(operation), Type::Float(format)) =
            (self.meaning.operation, self.meaning.types.arguments[index])
        else {
            return word;
        };
        // A NaN is still a NaN if its sign and payload are undefined, so the operation can go ahead.
        if word.bits & format.nan() == format.nan() {
            return Word::defined(format.nan());
        }
        match (nondeterminism, word.value()) {
            (Nondeterminism::Perturbed { flags, seed, .. }, Some(bits))
                if self.flags.intersects(flags) && rounds(operation) =>
            {
                let (value, mut rng) = (format.decode(bits), Rng::with_seed(seed ^ (bits << 2 | index as u64)));
                let ulps = rng.i64(-MAX_ULPS..=MAX_ULPS) as f64 / (1_u64 << format.fraction_bits()) as f64;
                Word::defined(format.nearest(value * (1.0 + ulps)))
            }
            _ => word,
        }
    }

    fn free_result(&self, format: Format, value: Word) -> Word {
        let magnitude = value.bits & !format.sign();
        match value.value() {
            Some(_) if magnitude > format.infinity() => {
                Word::new(format.nan(), format.nan() | !low_bits(format.bits()))
            }
            Some(_) if magnitude == 0 && self.flags.contains(InstFlags::NSZ) => Word::new(0, !format.sign()),
            _ => value,
        }
    }

    /// Whether the operation is so near the limits of its format that reassociating it could add or remove an overflow
    /// or an underflow.
    fn may_leave_range(&self, arguments: &[Word], value: Word, nondeterminism: Nondeterminism) -> bool {
        let (Nondeterminism::Perturbed { flags, .. }, Operation::Float(operation)) =
            (nondeterminism, self.meaning.operation)
        else {
            return false;
        };
        let Some(format) = self.result_format().filter(|_| self.flags.intersects(flags) && rounds(operation)) else {
            return false;
        };
        let number = |at: usize| Some(self.meaning.types.arguments[at].format()?.decode(arguments.get(at)?.bits));
        let inputs = [0, 1, 2].map(number);
        let is_product = matches!(operation, FloatOp::Mul | FloatOp::Mad | FloatOp::Fma | FloatOp::FmaInF32);
        let factors = inputs[0].zip(inputs[1]).filter(|&(a, b)| is_product && a != 0.0 && b != 0.0);
        let safe = format.least_normal()..1.0 / format.least_normal();
        let result = format.decode(value.bits & low_bits(format.bits())).abs();
        inputs.into_iter().flatten().all(f64::is_finite)
            && (result >= safe.end || factors.is_some_and(|(a, b)| !safe.contains(&(a * b).abs())))
    }

    /// Whether an argument is poison, which makes the whole result poison even where undefined bits would be masked or
    /// shifted out. A [`Word`] does not mark poison, so once a run has produced some we assume that any wholly
    /// undefined argument is poison.
    fn spreads_poison(&self, arguments: &[Word]) -> bool {
        let is_lost = |(word, ty): (&Word, Type)| word.known & low_bits(ty.bits()) == 0;
        let chooses =
            matches!(self.meaning.operation, Operation::Integer(IntOp::Select | IntOp::Blend | IntOp::Permute));
        !chooses && arguments.iter().zip(self.meaning.types.arguments).any(is_lost)
    }

    /// Whether the operation violates one of its flags, such as `nsw` or `nnan`.
    fn is_poison(&self, arguments: &[Word], value: Word) -> bool {
        let has = |flag| self.flags.contains(flag);
        match (self.meaning.operation, arguments) {
            (Operation::Integer(operation), &[a, b]) if self.ports.flag_in.is_none() => {
                let bits = self.meaning.types.result.bits();
                let (Some(a), Some(b)) = (a.low(bits).value(), b.low(bits).value()) else { return false };
                let amount = b as u32 % bits;
                let overflows = |extend: fn(u64, u32) -> i128| {
                    let exact = match operation {
                        IntOp::Add => extend(a, bits).checked_add(extend(b, bits)),
                        IntOp::Sub => extend(a, bits).checked_sub(extend(b, bits)),
                        IntOp::MulLow => extend(a, bits).checked_mul(extend(b, bits)),
                        IntOp::ShiftLeft => extend(a, bits).checked_mul(1 << amount),
                        _ => Some(0),
                    };
                    exact.is_none_or(|exact| extend(exact as u64 & low_bits(bits), bits) != exact)
                };
                has(InstFlags::NUW) && overflows(|value, _| value.into())
                    || has(InstFlags::NSW)
                        && overflows(|value, bits| ((value << (64 - bits)) as i64 >> (64 - bits)).into())
                    || has(InstFlags::EXACT) && matches!(operation, IntOp::ShiftRight) && a & low_bits(amount) != 0
                    || has(InstFlags::DISJOINT) && matches!(operation, IntOp::Or) && a & b != 0
            }
            (Operation::Integer(_), _) => false,
            (Operation::Float(_), _) => {
                let inputs = arguments.iter().zip(self.meaning.types.arguments).map(|(&word, ty)| (word, ty.format()));
                inputs.chain([(value, self.result_format())]).any(|(word, format)| {
                    let Some(format) = format else { return false };
                    let magnitude = word.bits & low_bits(format.bits() - 1);
                    has(InstFlags::NNAN) && magnitude > format.infinity()
                        || has(InstFlags::NINF) && magnitude == format.infinity()
                })
            }
        }
    }
}

fn rounds(operation: FloatOp) -> bool {
    use FloatOp::*;
    matches!(operation, Add | Sub | Mul | Mad | Fma | FmaInF32 | Rcp | Rsq | Sqrt | Exp | Log | Sin | Cos)
}
