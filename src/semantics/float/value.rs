//! How each kind of value evaluates a float operation.

use super::operation::{FloatFunction, FloatOp};
use super::{exact, host};
use crate::semantics::batch::{Batch, MAX_THREADS};
use crate::semantics::bit_vector::BitVector;
use crate::semantics::defined::Defined;
use crate::semantics::format::Format;
use crate::semantics::word::Word;

/// A kind of value on which every ALU instruction can be evaluated.
pub(crate) trait Value: BitVector {
    /// Fills the values and flags of `batch`. It may overwrite the arguments.
    fn apply_float(function: &FloatFunction, batch: &mut Batch<Self>);
}

impl FloatFunction {
    #[inline]
    pub(in crate::semantics) fn eval<V: Value>(&self, batch: &mut Batch<V>) {
        match self.operation {
            // Three of the four bytes only pass through, so they may be undefined without affecting the rest.
            FloatOp::PackByte => batch.each(|[number, position, bytes]| {
                let byte = V::of_numbers([number], |[bits]| exact::saturated_byte(bits, self.mode).into());
                position.cases(2, |position| bytes.with_field(8 * position, 8, byte))
            }),
            FloatOp::Pack { always_quiets } => batch.each(|[half, _, _]| {
                let flushed = Format::F16.flushed_unless(self.mode.reads_denormals(Format::F16), half);
                let quiet_bit = Format::F16.is_nan(half) << (Format::F16.fraction_bits() - 1);
                if always_quiets || self.mode.is_ieee() { flushed | quiet_bit } else { flushed }
            }),
            _ => V::apply_float(self, batch),
        }
    }
}

impl Value for Defined {
    fn apply_float(function: &FloatFunction, batch: &mut Batch<Self>) {
        if host::eval(function, batch).is_none() {
            exact::eval(function, batch);
        }
    }
}

/// A result is defined only if all the bits of its arguments are. This never uses `host`, so that the tests can check
/// `host` against it.
impl Value for Word {
    fn apply_float(function: &FloatFunction, batch: &mut Batch<Self>) {
        let [mut a, mut b, mut c, zeros, mut flags_in, mut values, mut flags_out] = [[Defined(0); MAX_THREADS]; 7];
        let (threads, mut is_defined) = (batch.values.len(), [false; MAX_THREADS]);
        for thread in 0..threads {
            let (arguments, flag) = (batch.arguments_of(thread), batch.flags_in[thread]);
            is_defined[thread] = arguments.iter().chain([&flag]).all(|word| word.value().is_some());
            [a[thread], b[thread], c[thread]] = arguments.map(|word| Defined(word.bits));
            flags_in[thread] = Defined(flag.bits);
        }
        let mut numbers = Batch {
            arguments: [&mut a, &mut b, &mut c],
            arity: batch.arity,
            zeros: &zeros,
            flags_in: &flags_in,
            values: &mut values[..threads],
            flags_out: &mut flags_out[..batch.flags_out.len()],
        };
        exact::eval(function, &mut numbers);
        for ((word, number), is_defined) in batch.values.iter_mut().zip(values).zip(is_defined) {
            *word = if is_defined { number.into() } else { Self::UNDEFINED };
        }
        for ((word, flag), is_defined) in batch.flags_out.iter_mut().zip(flags_out).zip(is_defined) {
            *word = if is_defined { flag.into() } else { Self::UNDEFINED_FLAG };
        }
    }
}
