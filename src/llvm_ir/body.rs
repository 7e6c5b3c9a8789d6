//! A function of LLVM IR: its header, blocks, instructions and values.
//!
//! Whoever gets a [`Body`] can trust it as far as LLVM's parser and verifier would:
//!
//! - Every id is valid, and each operand has a type that its instruction accepts.
//! - Each block starts with its PHIs, if any, and has one terminator, at its end. Nothing branches to the entry.
//! - A PHI has a value for each predecessor of its block, and for no other block.
//! - In reachable code, a definition dominates its uses.
//!
//! The arguments of a call are not checked against the callee: a mismatch is valid IR with undefined behaviour, and
//! the reader does not know the signatures of intrinsics. Debug records and calls of `llvm.dbg.*` are left out.

use smallvec::SmallVec;

use super::attributes::Attributes;
use super::instruction::{BlockId, InstFlags, InstId, Instruction, Operation, ValueId};
use super::{Prototype, Type};
use crate::entity::{Id, IdVec};
use crate::source::Span;

/// What `define` or `declare` says of a function.
#[derive(Clone, Debug)]
pub(crate) struct Header<'s> {
    /// Without the `@` and any quotes, but with its escapes.
    pub name: &'s str,
    /// Such as `amdgpu_kernel` or `fastcc`. Empty for the default.
    pub convention: &'s str,
    pub prototype: Prototype<'s>,
    pub is_variadic: bool,
    pub result_attributes: Attributes<'s>,
    pub attributes: Attributes<'s>,
    /// From `define` to the opening brace, which is left out.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Body<'s> {
    pub header: Header<'s>,
    /// One value for each parameter of the prototype.
    pub parameters: Vec<ValueId>,
    /// In the order of the text, so the entry comes first.
    pub blocks: IdVec<BlockId, IrBlock<'s>>,
    /// In the order of the text.
    pub insts: IdVec<InstId, Instruction<'s>>,
    /// The parts of a constant have lower ids than the constant, so one sweep can evaluate them all.
    pub values: IdVec<ValueId, Value<'s>>,
}

impl Body<'_> {
    pub fn entry(&self) -> BlockId {
        BlockId::new(0)
    }

    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.values[value].ty
    }

    /// A block that the terminator names twice comes twice.
    pub fn successors(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        self.insts[self.blocks[block].terminator].operation.successors()
    }

    /// The low 64 bits of `value`, if it is a plain scalar constant, as the `immarg` of an intrinsic is.
    pub fn immediate(&self, value: ValueId) -> Option<u64> {
        match &self.values[value].definition {
            Definition::Constant(Constant::Bits(words)) => Some(words[0]),
            _ => None,
        }
    }
}

/// A basic block. Its instructions have consecutive ids.
#[derive(Clone, Debug)]
pub(crate) struct IrBlock<'s> {
    /// `None` if the text gives it no label.
    pub name: Option<&'s str>,
    pub first: InstId,
    pub terminator: InstId,
}

impl IrBlock<'_> {
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = InstId> + use<> {
        (self.first.index()..=self.terminator.index()).map(InstId::new)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Value<'s> {
    pub ty: Type,
    /// Without the `%`. `None` for a constant, and for a value that the text leaves unnamed.
    pub name: Option<&'s str>,
    pub definition: Definition<'s>,
}

#[derive(Clone, Debug)]
pub(crate) enum Definition<'s> {
    Parameter,
    Inst(InstId),
    Constant(Constant<'s>),
}

#[derive(Clone, Debug)]
pub(crate) enum Constant<'s> {
    /// An integer, a float or a pointer, in as many words as its type needs, the lowest first. Spare bits are zero.
    /// `null` is all zeros in every address space.
    Bits(SmallVec<[u64; 2]>),
    /// The `zeroinitializer` of a vector or an aggregate.
    Zero,
    Undef,
    Poison,
    /// The address of a variable, function or alias that the module has.
    Global(&'s str),
    /// The elements of a vector or an array, or the fields of a struct. `splat` and `c"text"` are spelled out.
    Aggregate(Vec<ValueId>),
    /// A cast, a binary operation, a `getelementptr` or an operation on vectors, whose operands are constants.
    Expression(Box<Operation<'s>>, InstFlags),
}
