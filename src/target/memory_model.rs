//! What LLVM's memory model asks of a generation's caches at each scope. Each generation's file has its own rows.

use super::Opcode;
use super::cache_policy::{DLC, GLC};

#[derive(Debug)]
pub(crate) struct MemoryModel {
    /// For a workgroup that runs on several compute units. On one, its threads share all caches and need nothing.
    pub workgroup: Coherence,
    pub agent: Coherence,
    pub system: Coherence,
    pub volatile_load: CachePolicy,
    pub volatile_store: CachePolicy,
    /// Makes an atomic return the old value.
    pub returning: CachePolicy,
    /// The first release of LLVM whose workgroup releases wait for global accesses even on one compute unit.
    pub(super) waits_within_compute_unit_since: Option<u32>,
}

/// What makes global memory coherent among the threads of one scope.
#[derive(Debug)]
pub(crate) struct Coherence {
    /// The policies of an atomic load, an atomic store and a read-modify-write.
    pub load: CachePolicy,
    pub store: CachePolicy,
    pub update: CachePolicy,
    /// A release starts with this.
    pub write_back: Option<CacheControl>,
    /// An acquire ends with these, from the farthest cache to the nearest.
    pub invalidations: &'static [CacheControl],
}

impl Coherence {
    pub const NONE: Self = Self {
        load: CachePolicy::ANY,
        store: CachePolicy::ANY,
        update: CachePolicy::ANY,
        write_back: None,
        invalidations: &[],
    };
}

/// An instruction that writes a cache back or invalidates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CacheControl {
    /// Any of these will do.
    pub opcodes: &'static [Opcode],
    pub policy: CachePolicy,
}

impl CacheControl {
    pub(super) const fn plain(opcodes: &'static [Opcode]) -> Self {
        Self { opcodes, policy: CachePolicy::ANY }
    }

    pub fn is_done_by(self, opcode: Opcode, policy: i64) -> bool {
        self.opcodes.contains(&opcode) && self.policy.is_met_by(policy)
    }
}

impl std::fmt::Display for CacheControl {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "`{}`", self.opcodes[0])?;
        if self.policy == CachePolicy::ANY { Ok(()) } else { write!(out, " with {}", self.policy.lacking_in(0)) }
    }
}

/// What a `Cpol` field must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CachePolicy {
    /// All of these bits, of `glc` and `dlc`.
    Bits(i64),
    /// At least `value` in the bits of `mask`, since a wider scope serves for a narrower one.
    Scope { mask: i64, value: i64, name: &'static str },
}

impl CachePolicy {
    pub const ANY: Self = Self::Bits(0);

    pub fn is_met_by(self, policy: i64) -> bool {
        self.applied_to(policy) == policy
    }

    /// The least change of `policy` that meets this.
    pub fn applied_to(self, policy: i64) -> i64 {
        match self {
            Self::Bits(bits) => policy | bits,
            Self::Scope { mask, value, .. } => policy & !mask | value.max(policy & mask),
        }
    }

    /// Names what `policy` lacks, as assembly spells it.
    pub fn lacking_in(self, policy: i64) -> String {
        match self {
            Self::Bits(bits) if bits & !policy == GLC => "`glc`".to_owned(),
            Self::Bits(bits) if bits & !policy == DLC => "`dlc`".to_owned(),
            Self::Bits(_) => "`glc` and `dlc`".to_owned(),
            Self::Scope { name, .. } => format!("`{name}`"),
        }
    }
}
