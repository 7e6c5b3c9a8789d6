//! One operation on one thread's values, for the instructions that are made of several.

use super::batch::Batch;
use super::meaning::{Meaning, Operation};
use super::{OutputModifiers, Rules};
use crate::interp::{ThreadMask, Word};
use crate::target::Opcode;

/// What `opcode` makes of these dwords, without modifiers. It must have 32-bit arguments that are not signed integers.
/// A comparison gives its truth in bit 0.
pub(in crate::interp) fn evaluate(opcode: Opcode, sources: [Word; 3], clamp: bool, rules: Rules) -> Word {
    let Some(meaning) = Meaning::of(opcode) else { return Word::UNDEFINED };
    let (mut arguments, mut values) = (sources.map(|source| [source.low(32); _]), [Word::UNDEFINED; _]);
    let arguments = &mut arguments[..meaning.arity.into()];
    let mut batch = Batch {
        threads: ThreadMask::only(0),
        arguments,
        flags: Word::ZERO,
        values: &mut values,
        has_poison: &mut false,
    };
    let output = OutputModifiers { clamp, scale: 0, rounding: None, offset: 0 };
    let is_comparison = opcode.comparison().is_some();
    let flags = match meaning.operation {
        Operation::Integer(operation) => operation.eval(&meaning, &mut batch, rules.carries, clamp, is_comparison),
        Operation::Float(operation) => operation.eval(&meaning, &mut batch, output, rules.mode),
    };
    if is_comparison { flags } else { values[0] }
}
