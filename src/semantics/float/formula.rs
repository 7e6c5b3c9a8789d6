//! Float operations for a solver, which needs a formula where the interpreter needs a number.
//!
//! Comparisons, minima, maxima and `clamp` are spelt out in bits. Arithmetic is left to [`Formula::float_function`], in
//! a normal form, so that folding a negation or swapping two factors gives the same application.

use super::operation::{FloatFunction, FloatOp, OutputModifiers};
use super::value::Value;
use crate::semantics::batch::Batch;
use crate::semantics::bit_vector::{BitVector, IntType};
use crate::semantics::format::Format;
use crate::target::Relations;

/// A value that stands for many numbers, so that nothing can be computed from its bits.
pub(crate) trait Formula: Value {
    /// Any order that is the same in BEFORE and in AFTER.
    fn comes_before(&self, other: &Self) -> bool;

    /// A flag that says whether it has no undefined bit.
    fn is_wholly_defined(self) -> Self;

    /// The value and the flag that `function` gives for three defined arguments and a flag.
    fn float_function(function: &FloatFunction, inputs: [Self; 4]) -> [Self; 2];

    /// The result, of this many `bits`, of a function of which only the name is known.
    fn named_function(name: &str, arguments: [Self; 3], bits: u32) -> Self;
}

pub(super) fn negated<V: BitVector>(flag: V) -> V {
    flag ^ V::constant(1)
}

impl Format {
    pub(in crate::semantics) fn magnitude_of<V: BitVector>(self, float: V) -> V {
        float.low(self.bits() - 1)
    }

    pub(in crate::semantics) fn sign_of<V: BitVector>(self, float: V) -> V {
        float.bit(self.bits() - 1)
    }

    /// A flag that says whether the magnitude of `float` has a bit pattern of at least `bits`.
    pub(in crate::semantics) fn reaches<V: BitVector>(self, float: V, bits: u64) -> V {
        negated(self.magnitude_of(float).is_less(V::constant(bits), IntType::unsigned(self.bits())))
    }

    pub(in crate::semantics) fn is_nan<V: BitVector>(self, float: V) -> V {
        self.reaches(float, self.infinity() + 1)
    }

    pub(super) fn flushed_unless<V: BitVector>(self, keeps_denormals: bool, float: V) -> V {
        match keeps_denormals {
            true => float,
            false => self.reaches(float, 1 << self.fraction_bits()).select(float, float & V::constant(self.sign())),
        }
    }

    /// [`Self::class`], for any kind of value.
    pub fn class_of<V: BitVector>(self, float: V) -> V {
        let signed = |rank: u64| self.sign_of(float).select(V::constant(5 - rank), V::constant(6 + rank));
        let infinity = self.infinity();
        let classes = [
            (1, signed(1)),
            (1 << self.fraction_bits(), signed(2)),
            (infinity, signed(3)),
            (infinity + 1, V::constant(0)),
            (self.nan(), V::constant(1)),
        ];
        classes.into_iter().fold(signed(0), |lower, (start, class)| self.reaches(float, start).select(class, lower))
    }

    /// The order of numbers, with -0 below +0.
    fn is_below<V: BitVector>(self, a: V, b: V) -> V {
        let is_nearer_zero = |a: V, b: V| a.is_less(b, IntType::unsigned(self.bits() - 1));
        let with_same_sign = self.sign_of(a).select(is_nearer_zero(b, a), is_nearer_zero(a, b));
        self.sign_of(a ^ b).select(self.sign_of(a), with_same_sign)
    }

    pub(in crate::semantics) fn relates<V: BitVector>(self, a: V, b: V, predicate: Relations) -> V {
        if predicate.contains(Relations::UNORDERED) {
            return negated(self.relates(a, b, !predicate));
        }
        let has_nonzero = self.reaches(a, 1) | self.reaches(b, 1);
        let holds = |relation| match relation {
            Relations::LESS => has_nonzero & self.is_below(a, b),
            Relations::GREATER => has_nonzero & self.is_below(b, a),
            _ => negated(has_nonzero & (a ^ b).is_nonzero()),
        };
        let any_of = |relations: Relations| relations.iter().fold(V::constant(0), |any, it| any | holds(it));
        let if_ordered = match predicate.bits().count_ones() {
            ..2 => any_of(predicate),
            _ => negated(any_of(!predicate - Relations::UNORDERED)),
        };
        negated(self.is_nan(a) | self.is_nan(b)) & if_ordered
    }
}

fn sorted<V: Formula>(a: V, b: V) -> [V; 2] {
    if b.comes_before(&a) { [b, a] } else { [a, b] }
}

impl FloatFunction {
    pub fn result_type(&self) -> IntType {
        self.types.result.as_int()
    }

    /// The value and the flag for three arguments and a flag.
    pub fn of_one_thread<V: Value>(&self, [a, b, c, flag]: [V; 4]) -> [V; 2] {
        let [mut a, mut b, mut c, zeros, mut values, mut flags_out] = [[a], [b], [c], [V::constant(0)], [a], [a]];
        let (arguments, flags_in): ([&mut [V]; 3], _) = ([&mut a, &mut b, &mut c], &[flag]);
        let mut batch =
            Batch { arguments, arity: 3, zeros: &zeros, flags_in, values: &mut values, flags_out: &mut flags_out };
        V::apply_float(self, &mut batch);
        [values[0], flags_out[0]]
    }

    /// What [`Self::of_one_thread`] gives for defined inputs.
    pub fn formula<V: Formula>(&self, inputs @ [a, b, c, flag]: [V; 4]) -> [V; 2] {
        let zero = V::constant(0);
        let Some(format) = self.types.arguments[0].format().or(self.types.result.format()) else {
            return V::float_function(self, inputs);
        };
        let (sign, is_uniform) = (V::constant(format.sign()), self.types.arguments[0] == self.types.arguments[1]);
        let read = |float| format.flushed_unless(self.mode.reads_denormals(format), float);
        match self.operation {
            FloatOp::Compare(predicate) => [zero, format.relates(read(a), read(b), predicate)],
            _ if self.output.clamp => {
                let [value, flag] =
                    Self { output: OutputModifiers { clamp: false, ..self.output }, ..*self }.formula(inputs);
                [self.types.result.format().map_or(value, |format| self.clamped(format, value)), flag]
            }
            FloatOp::Sub if is_uniform => Self { operation: FloatOp::Add, ..*self }.formula([a, b ^ sign, c, flag]),
            FloatOp::Add if is_uniform => {
                let [a, b] = sorted(a, b);
                V::float_function(self, [a, b, c, flag])
            }
            FloatOp::Mul | FloatOp::Fma | FloatOp::FmaInF32 | FloatOp::Mad if is_uniform => {
                let [first, second] = sorted(format.magnitude_of(a), format.magnitude_of(b));
                V::float_function(self, [first | (a ^ b) & sign, second, c, flag])
            }
            _ => match self.extreme(format, [a, b, c].map(read)).filter(|_| self.output.scale == 0) {
                Some(chosen) => {
                    let written = format.flushed_unless(self.mode.writes_denormals(format), chosen);
                    [format.is_nan(chosen).select(V::constant(format.nan()), written), zero]
                }
                None => V::float_function(self, inputs),
            },
        }
    }

    fn clamped<V: BitVector>(&self, format: Format, value: V) -> V {
        let (zero, one) = (V::constant(0), format.nearest(1.0));
        let number = format.sign_of(value).select(zero, format.reaches(value, one).select(V::constant(one), value));
        format.is_nan(value).select(if self.mode.clamps_nan_to_zero() { zero } else { value }, number)
    }

    /// The argument that a minimum or a maximum picks, or some NaN. `None` for any other operation.
    fn extreme<V: Formula>(&self, format: Format, [a, b, c]: [V; 3]) -> Option<V> {
        use FloatOp::*;
        let nan_wins =
            matches!(self.operation, Minimum | Maximum | Minimum3 | Maximum3 | MinimumMaximum | MaximumMinimum);
        let pick = |wants_less: bool, a: V, b: V| {
            let [a, b] = sorted(a, b);
            let wins = |float| match nan_wins {
                true => format.is_nan(float),
                false if self.mode.is_ieee() => format.is_nan(float) & negated(format.reaches(float, format.nan())),
                false => V::constant(0),
            };
            let is_better = if wants_less { format.is_below(a, b) } else { format.is_below(b, a) };
            let number = (format.is_nan(b) | negated(format.is_nan(a)) & is_better).select(a, b);
            (wins(a) | wins(b)).select(V::constant(format.nan()), number)
        };
        let (min, max) = (|a, b| pick(true, a, b), |a, b| pick(false, a, b));
        Some(match self.operation {
            Min | Minimum => min(a, b),
            Max | Maximum => max(a, b),
            Min3 | Minimum3 => min(min(a, b), c),
            Max3 | Maximum3 => max(max(a, b), c),
            MinMax | MinimumMaximum => max(min(a, b), c),
            MaxMin | MaximumMinimum => min(max(a, b), c),
            _ => return None,
        })
    }
}
