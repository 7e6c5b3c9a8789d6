//! Machine functions: integer ids, contents kept apart from order, and spans back into the input.
//!
//! The parser turns all that a pass may ask about into typed values. The input's own spelling is kept as a [`Text`],
//! for the printer. A pass changes a block by building a new list of its instructions with an [`Emitter`].
//! An instruction that is in no block's list counts as deleted.

mod build;
mod frame;
mod function;
mod function_info;
mod generic;
mod header;
mod ids;
mod image;
mod inst;
mod inst_data;
mod low_level_type;
mod memory;
mod module;
mod numbering;
mod operand;
mod parsed;
mod properties;
mod stage;
mod walk;

pub(crate) use crate::entity::{Id, IdSet, IdVec};
pub(crate) use build::{Emitter, NewInst};
pub(crate) use frame::{FrameInfo, StackObject};
pub(crate) use function::{Edge, Function, LiveIn, VRegData, VRegName};
pub(crate) use function_info::{ArgumentRegister, FloatMode, FunctionInfo, PreloadedValue};
pub(crate) use generic::RegisterBank;
pub(crate) use ids::{Block, Inst, MemOperandsId, SymbolId, Text, VReg};
pub(crate) use image::ImageFields;
pub(crate) use inst::InstRef;
pub(crate) use inst_data::{InstFlags, InstText, OperandKinds};
pub(crate) use low_level_type::{LowLevelType, ScalarKind};
pub(crate) use memory::{MemFlags, MemOperand, MemOperandList};
pub use module::Module;
pub(crate) use operand::{Operand, Reg, RegFlags, RegOperand, Symbol, SymbolKind};
pub(crate) use parsed::ParsedInst;
pub(crate) use properties::{Convention, Header, Properties, Property, Section, Signature};
pub(crate) use stage::{Certainty, InferredStage, Stage};
