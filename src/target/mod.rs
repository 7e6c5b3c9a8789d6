//! Describes the machine: registers, opcodes, instruction sets and chips.
//!
//! An [`Opcode`] is only a name, from one list for all LLVM releases and chip generations. An [`Isa`] is one release's
//! view of one generation, and gives each name an [`InstDesc`]. A [`Target`] is a chip with its `Isa` and its options.
//! Other modules ask by opcode, family, flag and operand role. This one reads what only an opcode's name records,
//! such as the size of an access.
//!
//! `tables.txt` comes from LLVM through `tools/extract`.

// Each group imports only from the groups before it.
mod name_hash;
mod names;

mod lanes;
mod reg_class;
mod register;
mod wave;

mod built_in;
mod comparison;
mod desc;
mod flags;
mod opcode;
mod operand;
mod related;
mod table;

mod access;
pub(crate) mod calls;
mod counters;
mod encoding;
mod field;
mod hazards;
mod limits;
mod memory_model;

mod cdna;
mod gfx10;
pub(crate) mod gfx11;
mod gfx12;
mod isa;
mod release;

mod asm_group;
mod behaviour;
mod chip;
mod subtarget;
pub(crate) mod table_file;
pub(crate) mod valu_forms;

pub(crate) use access::{Access, Action, Addressing, Atomic, Indexing, lds_stride};
pub(crate) use asm_group::AsmGroup;
pub(crate) use behaviour::{Behaviour, CachePolicyFormat, DescriptorFormat, MatrixLayout};
pub(crate) use chip::{Chip, Features};
pub(crate) use comparison::{Comparison, Domain, Relations};
pub(crate) use counters::{Counter, Counters, Dependency, Events, Wait};
pub(crate) use desc::InstDesc;
pub(crate) use encoding::{WORKGROUP_BARRIER, cache_policy};
pub(crate) use flags::Flags;
pub(crate) use hazards::{Hazards, MatrixUnit, MatrixWaitStates};
pub(crate) use isa::{Capability, Generation, Isa};
pub(crate) use lanes::{LaneMask, SubReg};
pub(crate) use memory_model::{CacheControl, CachePolicy, Coherence, MemoryModel};
pub(crate) use names::nearest;
pub(crate) use opcode::{Family, Opcode, constants as op};
pub(crate) use operand::{OperandSpec, OperandType, Role, modifier};
pub(crate) use reg_class::{Bank, RegClass, constants as class};
pub(crate) use register::{File, PhysReg};
pub(crate) use release::Release;
pub(crate) use subtarget::Target;
pub(crate) use wave::Wave;
