//! From what instruction selection leaves to what the register allocator takes.
//!
//! The input is width-exact SSA with legal operands, and so is the output. It has no `vreg_1`, no
//! copy to or from SCC, and no pseudo-instruction but those that [`support`] lists.

pub(super) mod booleans;
pub(super) mod indexing;
mod moves;
pub(super) mod pseudos;
pub(super) mod reductions;
pub(super) mod unsupported;
