//! Lowers divergent control flow to instructions that change EXEC.
//!
//! [`lower`] runs just before register allocation. It writes each change of EXEC so that the allocator can put copies
//! on either side of it. [`tighten`] runs just after allocation, and merges the instructions that got no copy between
//! them. Both need every block to end in explicit branches, with no fall-through.

mod branch_folding;
mod exec_masking;
mod execz_branches;
mod expand;

pub(crate) use expand::lower;

use super::exec_restores::SavedMask;
use super::regalloc::update_live_ins;
use crate::analysis::Cfg;
use crate::ir::Function;

/// Shortens the EXEC code and the branches of a function whose registers are physical.
pub(crate) fn tighten(func: &mut Function, cfg: &Cfg, saved_mask: SavedMask) {
    if saved_mask == SavedMask::AllThreads && exec_masking::drop_needless_restores(func) {
        update_live_ins(func, cfg);
    }
    exec_masking::fuse_exec_changes(func);
    branch_folding::bypass_empty_blocks(func);
    execz_branches::drop_short_skips(func);
    branch_folding::use_fall_through(func);
}
