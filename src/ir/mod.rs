//! Machine functions: integer ids, contents kept apart from order, and spans back into the input.
//!
//! Text that no pass interprets, such as memory operands and YAML keys, stays in the source and
//! is held as a [`Text`]. A pass changes a block by listing its instructions anew, through an
//! [`Emitter`]; an instruction that no block lists is gone.

mod build;
mod entity;
mod function;
mod inst;
mod memory;
mod module;
mod numbering;
mod operand;
mod parsed;
mod properties;
mod yaml;

pub(crate) use build::{Emitter, NewInst};
pub(crate) use entity::{Block, Id, IdSet, IdVec, Inst, SymbolId, VReg};
pub(crate) use function::{Edge, Function, LiveIn, Text, VRegData, VRegName};
pub(crate) use inst::{InstFlags, InstRef, InstText};
pub(crate) use memory::MemoryAccess;
pub use module::Module;
pub(crate) use operand::{Operand, Reg, RegFlags, RegOperand, Symbol, SymbolKind};
pub(crate) use parsed::ParsedInst;
pub(crate) use properties::{Convention, FloatMode, Property, Signature, StackObject};
pub(crate) use yaml::Yaml;
