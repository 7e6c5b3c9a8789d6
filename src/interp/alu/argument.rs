//! Turning an operand into an operation's argument: `op_sel`, `abs`, `neg` and extension.

use super::meaning::{Input, Layout, Meaning};
use super::{Inputs, Ports};
use crate::interp::threads::Words;
use crate::interp::{ThreadMask, Word};
use crate::ir::InstRef;
use crate::target::{Flags, Role, modifier};

/// How one argument is read. It comes out extended to 64 bits as its type says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Argument {
    input: Input,
    /// The shifts that drop the bits above the argument and then those below it.
    up: u8,
    down: u8,
    signed: bool,
    abs: bool,
    neg: bool,
}

impl Argument {
    pub fn decode(inst: InstRef, meaning: &Meaning, ports: &Ports) -> [[Self; 3]; 2] {
        [0, 1].map(|element| [0, 1, 2].map(|argument| Self::decode_one(inst, meaning, ports, element, argument)))
    }

    fn decode_one(inst: InstRef, meaning: &Meaning, ports: &Ports, element: usize, argument: usize) -> Self {
        let (input, ty) = (meaning.input(element, argument), meaning.sources[argument]);
        let operand = match input {
            Input::Source(index) => ports.sources[usize::from(index)].map(usize::from),
            Input::Old => None,
        };
        let modifiers = operand.map_or(0, |operand| modifiers_of(inst, operand));
        let has = |bit| modifiers & bit != 0;

        let is_vector = meaning.layout == Layout::Packed || meaning.layout == Layout::Accumulated && argument < 2;
        let is_second = is_vector && element == 1;
        // Only VOP3P has modifiers for each element.
        let per_element = is_vector && inst.is(Flags::VOP3P);
        let is_high = match (is_vector, per_element) {
            (true, true) => has(if is_second { modifier::OP_SEL_HI } else { modifier::OP_SEL }),
            (true, false) => is_second,
            // A 16-bit register is already the half that is meant, whatever `op_sel` repeats.
            (false, _) => ty.bits() == 16 && has(modifier::OP_SEL) && !operand.is_some_and(|at| is_half(inst, at)),
        };
        let offset = meaning.offset(element, argument) + if is_high { 16 } else { 0 };
        let takes_signs = meaning.takes_sign_modifiers();
        Self {
            input,
            up: (64 - ty.bits() - offset) as u8,
            down: (64 - ty.bits()) as u8,
            signed: ty.is_signed(),
            abs: takes_signs && !per_element && has(modifier::ABS),
            neg: takes_signs && has(if per_element && is_second { modifier::NEG_HI } else { modifier::NEG }),
        }
    }

    #[inline]
    pub fn read(&self, inputs: &impl Inputs, threads: ThreadMask, words: &mut Words) {
        // Most arguments are just the low bits of their operands.
        if self.up == self.down && !(self.signed || self.abs || self.neg) {
            let kept = u64::MAX >> self.down;
            inputs.read(self.input, threads, words, |word| Word { bits: word.bits & kept, known: word.known | !kept });
        } else {
            self.read_modified(inputs, threads, words);
        }
    }

    #[inline(never)]
    fn read_modified(&self, inputs: &impl Inputs, threads: ThreadMask, words: &mut Words) {
        let (up, down) = (u32::from(self.up), u32::from(self.down));
        let (abs, neg) = (u64::from(self.abs) << 63, u64::from(self.neg) << 63);
        // Shifting in copies of the sign and then masking them off serves both kinds of type without a branch.
        let zeros = if self.signed { 0 } else { !(u64::MAX >> down) };
        inputs.read(self.input, threads, words, |word| {
            let top = Word::new((word.bits << up & !abs) ^ neg, word.known << up | abs);
            top.shift_right_signed(down).with_bits(zeros, Word::ZERO)
        });
    }
}

fn modifiers_of(inst: InstRef, operand: usize) -> i64 {
    let role = inst.spec(operand).map(|spec| spec.role);
    Role::SOURCES.iter().find(|(source, _)| Some(*source) == role).map_or(0, |&(_, field)| inst.field(field))
}

fn is_half(inst: InstRef, operand: usize) -> bool {
    inst.operands().get(operand).and_then(|operand| operand.reg()).is_some_and(|reg| inst.func.lanes(reg) == 1)
}
