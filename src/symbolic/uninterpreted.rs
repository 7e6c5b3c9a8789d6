//! Functions whose results are new inputs of the circuit, the same ones for the same arguments.
//!
//! What holds for every such function holds for the real one, so a proof stays a proof. A counterexample may rest on a
//! result that the real function never gives, and [`correct_floats`] then supplies what rules it out.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::arithmetic::equal;
use super::circuit::{Bit, spend};
use super::sat::Model;
use super::word::SymWord;
use crate::semantics::{Batch, BitVector, FloatFunction, Formula, Value, Word};

/// Whether a result may differ between the threads of a wave.
#[derive(Clone, Copy)]
pub(crate) enum Varies {
    Never,
    WithArguments,
    Always,
}

/// The arguments and the incoming flag, and then the value and the outgoing flag.
#[derive(Clone, Copy)]
struct FloatApplication {
    function: FloatFunction,
    inputs: [SymWord; 4],
    outputs: [SymWord; 2],
}

#[derive(Default)]
struct Applications {
    results: FxHashMap<(&'static str, u64, Vec<Bit>), Vec<Bit>>,
    float_functions: Vec<FloatFunction>,
    floats: Vec<FloatApplication>,
}

thread_local! {
    static APPLICATIONS: RefCell<Applications> = RefCell::default();
}

pub(super) fn reset() {
    APPLICATIONS.take();
}

/// The `width` bits that the function with this `name` and `number` gives for `arguments`.
pub(crate) fn uninterpreted(
    name: &'static str,
    number: u64,
    arguments: &[Bit],
    width: usize,
    varies: Varies,
) -> Vec<Bit> {
    spend(4 + arguments.len() as u64 / 8);
    let fresh = || {
        let is_uniform = match varies {
            Varies::WithArguments => arguments.iter().all(|bit| bit.is_uniform()),
            varies => matches!(varies, Varies::Never),
        };
        (0..width).map(|position| Bit::input(position, is_uniform)).collect()
    };
    APPLICATIONS
        .with_borrow_mut(|all| all.results.entry((name, number, arguments.to_vec())).or_insert_with(fresh).clone())
}

impl Value for SymWord {
    fn apply_float(function: &FloatFunction, batch: &mut Batch<Self>) {
        for thread in 0..batch.values.len() {
            let [a, b, c] = batch.arguments_of(thread);
            let inputs = [a, b, c, batch.flags_in[thread]];
            let is_defined = Bit::all(inputs.iter().map(Self::is_defined));
            let [value, flag] = function.formula(inputs.map(|input| Self::defined(&input.bits)));
            batch.values[thread] = value.only_if(is_defined);
            if let Some(out) = batch.flags_out.get_mut(thread) {
                *out = Self::flag(flag.bits[0], is_defined);
            }
        }
    }
}

impl Formula for SymWord {
    fn comes_before(&self, other: &Self) -> bool {
        self < other
    }

    fn is_wholly_defined(self) -> Self {
        Self::defined(&[self.is_defined()])
    }

    fn float_function(function: &FloatFunction, inputs: [Self; 4]) -> [Self; 2] {
        if let [Some(a), Some(b), Some(c), Some(flag)] = inputs.map(|input| input.evaluate(Bit::constant)) {
            return function.of_one_thread([a, b, c, flag]).map(Self::from);
        }
        let (number, known) = APPLICATIONS.with_borrow_mut(|all| {
            let number = all.float_functions.iter().position(|known| known == function).unwrap_or_else(|| {
                all.float_functions.push(*function);
                all.float_functions.len() - 1
            });
            (number as u64, all.results.len())
        });
        let (ty, arguments) = (function.result_type(), inputs.map(|input| input.bits));
        let width = ty.bits as usize;
        let result = uninterpreted("float", number, arguments.as_flattened(), width + 1, Varies::WithArguments);
        let outputs = [Self::defined(&result[..width]).extended(ty), Self::defined(&result[width..])];
        APPLICATIONS.with_borrow_mut(|all| {
            if all.results.len() > known {
                all.floats.push(FloatApplication { function: *function, inputs, outputs });
            }
        });
        outputs
    }

    fn named_function(name: &str, arguments: [Self; 3], bits: u32) -> Self {
        let spelling = name.bytes().flat_map(|byte| (0..8).map(move |index| Bit::from(byte >> index & 1 != 0)));
        let key = Vec::from_iter(arguments.iter().flat_map(|argument| argument.bits).chain(spelling));
        Self::defined(&uninterpreted("named", bits.into(), &key, bits as usize, Varies::WithArguments))
    }
}

/// True statements about the float operations that `model` gets wrong: the whole meaning of each that has a circuit, and
/// otherwise its result for these arguments. There are none if the model is right.
pub(crate) fn correct_floats(model: &Model) -> Vec<Bit> {
    let is_used = |it: &&FloatApplication| it.outputs.iter().flat_map(|it| it.bits).any(|bit| model.constrains(bit));
    let used = APPLICATIONS.with_borrow(|all| Vec::from_iter(all.floats.iter().filter(is_used).copied()));
    if used.is_empty() {
        return Vec::new();
    }
    let value = model.values();
    let are_equal = |a: &[SymWord], b: &[SymWord]| Bit::all(a.iter().zip(b).map(|(a, b)| equal(&a.bits, &b.bits)));
    let correction = |FloatApplication { function, inputs, outputs }: FloatApplication| {
        let numbers: [Word; 4] = inputs.map(|input| input.evaluate(&value).unwrap_or_default());
        let right = function.of_one_thread(numbers).map(SymWord::from);
        let mut pairs = outputs.iter().zip(&right).flat_map(|(given, right)| given.bits.into_iter().zip(right.bits));
        pairs.any(|(given, right)| model.constrains(given) && value(given) != right.constant()).then(|| match function
            .circuit(inputs)
        {
            Some(exact) => are_equal(&outputs, &[exact, SymWord::ZERO]),
            None => !are_equal(&inputs, &numbers.map(SymWord::from)) | are_equal(&outputs, &right),
        })
    };
    used.into_iter().filter_map(correction).collect()
}

/// The model that has these `inputs`, and the real results of all float operations.
#[cfg(test)]
pub(super) fn with_real_floats(mut inputs: Vec<(usize, bool)>) -> Model {
    for FloatApplication { function, inputs: arguments, outputs } in APPLICATIONS.with_borrow(|all| all.floats.clone())
    {
        let value = Model::new(inputs.clone()).values();
        let right = function.of_one_thread(arguments.map(|argument| argument.evaluate(&value).unwrap()));
        for (output, right) in outputs.iter().zip(right) {
            inputs.extend((0..).zip(output.bits).map(|(at, bit): (u32, _)| (bit.node(), right.bits >> at & 1 != 0)));
        }
    }
    Model::new(inputs)
}
