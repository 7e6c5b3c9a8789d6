//! Memory operands: what LLVM knows about the memory that an instruction accesses.

use smallvec::SmallVec;

use super::{LowLevelType, Text};
use crate::llvm_ir::{Atomic, AtomicOrdering};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct MemFlags: u16 {
        const LOAD = 1 << 0;
        const STORE = 1 << 1;
        const VOLATILE = 1 << 2;
        const NON_TEMPORAL = 1 << 3;
        const DEREFERENCEABLE = 1 << 4;
        const INVARIANT = 1 << 5;
        /// It has `!alias.scope` metadata.
        const ALIAS_SCOPE = 1 << 6;
        /// It has `!noalias` metadata.
        const NOALIAS = 1 << 7;
        /// It has `!noalias.addrspace` metadata.
        const NOALIAS_ADDRSPACE = 1 << 8;
        /// `"amdgpu-noclobber"`: no store of the kernel that comes before this load can change what it reads.
        const NO_CLOBBER = 1 << 9;
    }
}

/// One memory operand, such as `(volatile load (s32) from %ir.p, addrspace 1)`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MemOperand {
    pub flags: MemFlags,
    pub atomic: Option<Atomic>,
    /// `None` if the size is unknown.
    pub ty: Option<LowLevelType>,
    /// The IR value that gives the address, as in `%ir.p`, without any offset. Empty if there is none.
    pub pointer: Text,
    /// The bytes that the address is promised to be a multiple of. MIR leaves it out where it is the size.
    pub alignment: Option<u64>,
    pub address_space: u32,
    /// The `!tbaa` node, as in `!3`. Empty if there is none.
    pub tbaa: Text,
    /// The `!range` node. Empty if there is none.
    pub range: Text,
    /// The `!alias.scope` and `!noalias` lists. Each is empty if there is none.
    pub alias_scope: Text,
    pub noalias: Text,
}

impl MemOperand {
    /// An access that is not atomic, to an address that the IR has no name for.
    pub fn new(flags: MemFlags, bits: u32, alignment: u64, address_space: u32) -> Self {
        let (ty, alignment) = (Some(LowLevelType::scalar(bits)), Some(alignment));
        Self { flags, ty, alignment, address_space, ..Self::default() }
    }

    /// Whether it has all of `flags`.
    pub fn is(&self, flags: MemFlags) -> bool {
        self.flags.contains(flags)
    }

    pub fn is_atomic(&self) -> bool {
        self.atomic.is_some()
    }

    /// Whether it is atomic, with the weakest ordering, which synchronizes with nothing.
    pub fn is_unordered_atomic(&self) -> bool {
        self.atomic.is_some_and(|atomic| atomic.ordering == AtomicOrdering::Unordered)
    }

    /// Whether it is neither volatile nor atomic, so that a pass may move, repeat or drop the access.
    pub fn is_simple(&self) -> bool {
        !self.is_atomic() && !self.is(MemFlags::VOLATILE)
    }
}

/// All that follows the `::` of one instruction.
#[derive(Clone, Debug)]
pub(crate) struct MemOperandList {
    pub operands: SmallVec<[MemOperand; 1]>,
    /// How the input spells them, for the printer. Empty for an operand that a pass made.
    pub text: Text,
}
