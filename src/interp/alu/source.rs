//! Turning an operand into an operation's argument: `op_sel`, `abs`, `neg` and extension.

use super::meaning::{Layout, Meaning, Place};
use super::{Inputs, Ports};
use crate::interp::Word;
use crate::ir::InstRef;
use crate::target::{Flags, Role, modifier};

/// How one argument is read. It comes out extended to 64 bits as its type says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    place: Place,
    /// The shifts that drop the bits above the argument and then those below it.
    up: u32,
    down: u32,
    signed: bool,
    abs: bool,
    neg: bool,
}

impl Source {
    pub fn decode(inst: InstRef, meaning: &Meaning, ports: &Ports) -> [[Self; 3]; 2] {
        [0, 1].map(|element| [0, 1, 2].map(|argument| Self::decode_one(inst, meaning, ports, element, argument)))
    }

    fn decode_one(inst: InstRef, meaning: &Meaning, ports: &Ports, element: usize, argument: usize) -> Self {
        let (place, ty) = (meaning.place(element, argument), meaning.sources[argument]);
        let operand = match place {
            Place::Source(index) => ports.sources[usize::from(index)],
            Place::Old | Place::Nowhere => None,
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
            place,
            up: 64 - ty.bits() - offset,
            down: 64 - ty.bits(),
            signed: ty.is_signed(),
            abs: takes_signs && !per_element && has(modifier::ABS),
            neg: takes_signs && has(if per_element && is_second { modifier::NEG_HI } else { modifier::NEG }),
        }
    }

    #[inline]
    pub fn read(&self, inputs: &Inputs) -> Word {
        let word = match self.place {
            Place::Source(index) => inputs.sources[usize::from(index)],
            Place::Old => inputs.old,
            Place::Nowhere => return Word::ZERO,
        };
        let (abs, neg) = (u64::from(self.abs) << 63, u64::from(self.neg) << 63);
        let word = Word::new((word.bits << self.up & !abs) ^ neg, word.known << self.up | abs);
        if self.signed { word.shift_right_signed(self.down) } else { word >> self.down }
    }
}

fn modifiers_of(inst: InstRef, operand: usize) -> i64 {
    let role = inst.spec(operand).map(|spec| spec.role);
    Role::SOURCES.iter().find(|(source, _)| Some(*source) == role).map_or(0, |&(_, field)| inst.field(field))
}

fn is_half(inst: InstRef, operand: usize) -> bool {
    inst.operands().get(operand).and_then(|operand| operand.reg()).is_some_and(|reg| inst.func.lanes(reg) == 1)
}
