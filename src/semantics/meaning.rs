//! An opcode as an operation on typed arguments, the same for all its encodings.
//!
//! ```text
//! S_LSHL_B32        ShiftLeft(u32, u32) -> u32
//! V_PK_LSHLREV_B16  ShiftLeft(u16, u16) -> u16, reversed, packed
//! ```

use super::float::FloatOp;
use super::format::Format;
use super::integer::IntOp;
use super::types::{Signature, Type};
use crate::ir::InstRef;
use crate::target::{Family, Role, modifier};

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    /// Definedness is tracked for each bit.
    Integer(IntOp),
    /// One undefined bit in an argument makes the whole result undefined.
    Float(FloatOp),
}

/// How many times an instruction applies its operation, and to which parts of its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Single,
    /// Once on the low halves and once on the high ones, with the results side by side.
    Packed,
    /// Once on each of two sources, with the results side by side.
    Paired,
    /// On the low halves, and then on the high ones with that result as the third argument.
    Accumulated,
}

/// Where an argument comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Source(u8),
    /// The old value of the destination.
    Old,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Meaning {
    pub operation: Operation,
    pub types: Signature,
    pub layout: Layout,
    pub keeps_other_half: bool,
    /// How many arguments the operation takes.
    pub arity: u8,
    inputs: [Input; 3],
    /// The bit at which the first argument starts, for each element.
    offsets: [u8; 2],
}

impl Meaning {
    /// For `V_FMA_MIX` and the `IU` dot products, the source modifiers choose the sources' types. `V_BITOP3` has its
    /// operation in a field.
    pub fn adjusted_for(mut self, inst: InstRef) -> Self {
        use Family::{V_DOT4_I32_IU8, V_DOT8_I32_IU4, V_FMA_MIX_F16, V_FMA_MIX_F32, V_FMA_MIXHI_F16, V_FMA_MIXLO_F16};
        for (index, (_, field)) in Role::SOURCES.into_iter().enumerate() {
            let has = |bit| inst.field(field) & bit != 0;
            self.types.arguments[index] = match inst.opcode().family() {
                V_FMA_MIX_F32 | V_FMA_MIX_F16 | V_FMA_MIXLO_F16 | V_FMA_MIXHI_F16 if has(modifier::OP_SEL_HI) => {
                    Type::Float(Format::F16)
                }
                V_DOT4_I32_IU8 | V_DOT8_I32_IU4 if has(modifier::NEG) => Type::Signed(32),
                _ => continue,
            };
        }
        // Widening a bf16 only moves its bits, unless an output modifier needs it as a number.
        if inst.opcode().family() == Family::V_CVT_F32_BF16 && inst.field(Role::Clamp) | inst.field(Role::Omod) != 0 {
            self.operation = FloatOp::Convert.into();
        }
        if let Operation::Float(FloatOp::Pack { always_quiets }) = &mut self.operation {
            *always_quiets = !inst.isa().behaviour().has_ieee_mode;
        }
        self.with_truth_table(inst.field(Role::Bitop3) as u8)
    }

    /// Has no effect on any operation but that of `V_BITOP3`.
    pub fn with_truth_table(mut self, table: u8) -> Self {
        if let Operation::Integer(IntOp::TruthTable(own)) = &mut self.operation {
            *own = table;
        }
        self
    }

    /// The width of the result, with both its elements if it has two.
    pub fn bits_written(&self) -> u32 {
        self.types.result.bits() << u32::from(matches!(self.layout, Layout::Packed | Layout::Paired))
    }

    /// Whether this argument has two elements, side by side in one source.
    pub fn is_vector(&self, argument: usize) -> bool {
        self.layout == Layout::Packed || self.layout == Layout::Accumulated && argument < 2
    }

    pub fn takes_sign_modifiers(&self) -> bool {
        !matches!(self.operation, Operation::Integer(IntOp::Dot(_)))
    }

    pub fn input(&self, element: usize, argument: usize) -> Input {
        match (self.layout, element, argument) {
            (Layout::Paired, 1, 0) => Input::Source(1),
            _ => self.inputs[argument],
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        self.inputs.into_iter().take(self.arity.into()).chain([self.input(1, 0)])
    }

    pub fn offset(&self, element: usize, argument: usize) -> u32 {
        if argument == 0 { self.offsets[element].into() } else { 0 }
    }

    pub fn new<const N: usize>(operation: impl Into<Operation>, sources: [Type; N], result: Type) -> Self {
        let arguments = [0, 1, 2].map(|index| sources.get(index).copied().unwrap_or(Type::Unsigned(32)));
        Self {
            operation: operation.into(),
            types: Signature { arguments, result },
            layout: Layout::Single,
            keeps_other_half: false,
            arity: N as u8,
            inputs: [0, 1, 2].map(Input::Source),
            offsets: [0; 2],
        }
    }

    pub fn unary(operation: impl Into<Operation>, ty: Type) -> Self {
        Self::new(operation, [ty], ty)
    }

    pub fn binary(operation: impl Into<Operation>, ty: Type) -> Self {
        Self::new(operation, [ty; 2], ty)
    }

    pub fn ternary(operation: impl Into<Operation>, ty: Type) -> Self {
        Self::new(operation, [ty; 3], ty)
    }

    pub fn reversed(mut self) -> Self {
        self.inputs.swap(0, 1);
        self
    }

    /// Takes `argument` from the destination.
    pub fn updating(self, argument: usize) -> Self {
        self.taking(argument, Input::Old)
    }

    pub fn taking(mut self, argument: usize, input: Input) -> Self {
        self.inputs[argument] = input;
        self
    }

    pub fn keeping_other_half(self) -> Self {
        Self { keeps_other_half: true, ..self }
    }

    pub fn at_bits(self, offsets: [u8; 2]) -> Self {
        Self { offsets, ..self }
    }

    pub fn packed(self) -> Self {
        Self { layout: Layout::Packed, ..self }
    }

    pub fn paired(self) -> Self {
        Self { layout: Layout::Paired, ..self }
    }

    pub fn accumulated(self) -> Self {
        Self { layout: Layout::Accumulated, ..self }
    }
}

impl From<IntOp> for Operation {
    fn from(operation: IntOp) -> Self {
        Self::Integer(operation)
    }
}

impl From<FloatOp> for Operation {
    fn from(operation: FloatOp) -> Self {
        Self::Float(operation)
    }
}
