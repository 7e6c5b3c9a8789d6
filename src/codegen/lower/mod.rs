//! Lowers the output of instruction selection to what the register allocator accepts.
//!
//! Before and after: width-exact SSA with legal operands. Afterwards there is no `vreg_1`, no copy to or from SCC, and
//! no pseudo-instruction except those that [`unsupported`] leaves for later passes.

pub(super) mod asm_goto;
pub(super) mod booleans;
pub(super) mod indexing;
pub(super) mod initial_exec;
mod moves;
pub(super) mod pseudos;
pub(super) mod rare_insts;
pub(super) mod reductions;
pub(super) mod status;
pub(super) mod unsupported;
