//! Divergent control flow as EXEC code.
//!
//! [`lower`] runs last before register allocation, and writes each change of EXEC so that the
//! allocator has a place for copies on either side of it. [`tighten`] runs straight after, when it
//! is known which of those places stayed empty. Both need every block to end with its branches spelled out.

mod branch_folding;
mod exec_masking;
mod execz_branches;
mod expand;

pub(crate) use expand::lower;

use super::regalloc::update_live_ins;
use crate::analysis::Cfg;
use crate::ir::Function;

/// Shortens the EXEC code and the branches of a function that has its registers.
pub(crate) fn tighten(func: &mut Function, cfg: &Cfg) {
    if exec_masking::drop_needless_restores(func) {
        update_live_ins(func, cfg);
    }
    exec_masking::fuse_exec_changes(func);
    branch_folding::bypass_empty_blocks(func);
    execz_branches::drop_short_skips(func);
    branch_folding::use_fall_through(func);
}
