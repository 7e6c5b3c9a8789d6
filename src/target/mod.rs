//! Facts about the machine: chips, registers, classes, lanes and opcodes.
//!
//! The tables under `tables/` come from LLVM 22 through `tools/extract`. Other modules ask by id
//! and by operand role; only this one looks inside an opcode's name.

mod access;
mod asm_group;
pub(crate) mod calls;
mod chip;
mod comparison;
mod counters;
mod desc;
mod encoding;
mod field;
mod flags;
mod isa;
mod lanes;
mod name_hash;
mod names;
mod opcode;
mod operand;
pub(crate) mod recipes;
mod reg_class;
mod register;
mod related;
mod table;
mod wave;

pub(crate) use access::{Access, Action, Addressing, Atomic, Indexing};
pub(crate) use asm_group::AsmGroup;
pub(crate) use chip::{Chip, Target};
pub(crate) use comparison::{Comparison, Domain, Relations};
pub(crate) use counters::{Counter, Dependency, Events, Wait};
pub(crate) use desc::InstDesc;
pub(crate) use encoding::{MAX_SCRATCH_OFFSET, cache_policy};
pub(crate) use flags::Flags;
pub(crate) use isa::Isa;
pub(crate) use lanes::{LaneMask, SubReg};
pub(crate) use names::{Spelling, nearest};
pub(crate) use opcode::{Family, Opcode, constants as op};
pub(crate) use operand::{OperandSpec, OperandType, Role, modifier};
pub(crate) use reg_class::{Bank, RegClass, constants as class};
pub(crate) use register::{File, PhysReg};
pub(crate) use wave::Wave;
