//! Turning an operand into an operation's argument: `op_sel`, SDWA, `abs`, `neg` and extension.

use super::batch::update;
use super::bit_vector::{BitVector, IntType};
use super::meaning::{Input, Layout, Meaning};
use super::ports::Ports;
use super::sdwa::{self, Selection};
use crate::ir::InstRef;
use crate::target::{Flags, Role, modifier};

/// An instruction's operands, in each thread of a batch.
///
/// Both methods return `None` if an operand has an undefined bit and `V` cannot represent that.
pub(crate) trait Inputs<V> {
    /// Fills `column` with `width` bits of the operand from `offset` up, extended with zeros. A 16-bit register starts
    /// at offset 0, whichever half it is.
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [V]) -> Option<()>;

    /// Fills `column` with the incoming carry or condition.
    fn read_flags(&self, column: &mut [V]) -> Option<()>;
}

/// How one argument is read. The value is sign- or zero-extended to 64 bits, according to its type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Argument {
    input: Input,
    /// The part of the register that stands for the whole operand. `offset` then counts within that.
    selection: Option<Selection>,
    offset: u32,
    ty: IntType,
    abs: bool,
    neg: bool,
}

impl Argument {
    pub fn decode(inst: InstRef, meaning: &Meaning, ports: &Ports) -> [[Self; 3]; 2] {
        [0, 1].map(|element| [0, 1, 2].map(|argument| Self::decode_one(inst, meaning, ports, element, argument)))
    }

    fn decode_one(inst: InstRef, meaning: &Meaning, ports: &Ports, element: usize, argument: usize) -> Self {
        let (input, ty) = (meaning.input(element, argument), meaning.types.arguments[argument]);
        let operand = match input {
            Input::Source(index) => ports.sources[usize::from(index)].map(usize::from),
            Input::Old => None,
        };
        let modifiers = operand.map_or(0, |operand| modifiers_of(inst, operand));
        let has = |bit| modifiers & bit != 0;

        let is_vector = meaning.is_vector(argument);
        let is_second = is_vector && element == 1;
        // Only VOP3P has modifiers for each element.
        let per_element = is_vector && inst.is(Flags::VOP3P);
        let is_high = match (is_vector, per_element) {
            (true, true) => has(if is_second { modifier::OP_SEL_HI } else { modifier::OP_SEL }),
            (true, false) => is_second,
            (false, _) if meaning.layout == Layout::Paired && inst.is(Flags::VOP3P) => has(modifier::OP_SEL),
            // A 16-bit register already names its half, so ignore `op_sel`, which only repeats that.
            (false, _) => ty.bits() == 16 && has(modifier::OP_SEL) && !operand.is_some_and(|at| is_half(inst, at)),
        };
        let offset = meaning.offset(element, argument) + if is_high { ty.bits().max(16) } else { 0 };
        let in_sdwa = operand.filter(|_| inst.is(Flags::SDWA));
        let takes_signs = meaning.takes_sign_modifiers() && !in_sdwa.is_some_and(|at| sdwa::is_integer(inst, at));
        Self {
            input,
            selection: in_sdwa.and_then(|at| Selection::of_source(inst, at, modifiers)),
            offset,
            ty: ty.as_int(),
            abs: takes_signs && !per_element && has(modifier::ABS),
            neg: takes_signs && has(if per_element && is_second { modifier::NEG_HI } else { modifier::NEG }),
        }
    }

    /// Without modifiers, so that each element of a packed source comes from its own half.
    pub fn plain(meaning: &Meaning) -> [[Self; 3]; 2] {
        [0, 1].map(|element| {
            [0, 1, 2].map(|argument| {
                let is_high = element == 1 && meaning.is_vector(argument);
                let offset = meaning.offset(element, argument) + if is_high { 16 } else { 0 };
                let (input, ty) = (meaning.input(element, argument), meaning.types.arguments[argument].as_int());
                Self { input, selection: None, offset, ty, abs: false, neg: false }
            })
        })
    }

    /// Whether it is the low `bits` of its operand, unchanged.
    pub fn is_plain(&self, bits: u32) -> bool {
        self.selection.is_none() && self.offset == 0 && self.ty.bits == bits && !self.abs && !self.neg
    }

    #[inline(always)]
    pub fn read<V: BitVector>(&self, inputs: &(impl Inputs<V> + ?Sized), column: &mut [V]) -> Option<()> {
        let IntType { bits, signed } = self.ty;
        match self.selection {
            None => inputs.read(self.input, self.offset, bits, column)?,
            Some(part) => {
                inputs.read(self.input, part.offset.into(), part.bits.into(), column)?;
                update(column, |value| value.extended(part.ty()).field(self.offset, bits));
            }
        }
        if self.abs || self.neg {
            let sign_if = |is_on: bool| u64::from(is_on) << (bits - 1);
            let (kept, flipped) = (V::constant(!sign_if(self.abs)), V::constant(sign_if(self.neg)));
            update(column, |value| value & kept ^ flipped);
        }
        if signed {
            update(column, |value| value.sign_extended(bits));
        }
        Some(())
    }
}

fn modifiers_of(inst: InstRef, operand: usize) -> i64 {
    let role = inst.spec(operand).map(|spec| spec.role);
    Role::SOURCES.iter().find(|(source, _)| Some(*source) == role).map_or(0, |&(_, field)| inst.field(field))
}

fn is_half(inst: InstRef, operand: usize) -> bool {
    inst.operands().get(operand).and_then(|operand| operand.reg()).is_some_and(|reg| inst.func.lanes(reg) == 1)
}
