//! Recognizes the instructions that reactivate threads at the start of a block, once control flow is EXEC code.
//!
//! The register allocator must put its vector copies after them, and `control_flow::tighten` removes the redundant ones.

use super::mask_ops::MaskOps;
use crate::ir::{Block, Function, InstRef};
use crate::target::{PhysReg, Role, op};

/// Which threads the mask of a divergent `if` holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum SavedMask {
    /// All that reached the `if`. One mask then serves both its `else` and its end, and restoring it also ends any
    /// region that is nested inside.
    #[default]
    AllThreads,
    /// Only those that wait, as in LLVM. A thread that an arm switches off then stays off.
    WaitingThreads,
}

/// The position in `block` after its PHIs and EXEC restores. From there on, all threads that meet in the block are
/// active.
pub(super) fn reconvergence_end(func: &Function, block: Block) -> usize {
    let ends_waterfall = |inst: InstRef| {
        inst.opcode() == MaskOps::of(func.target.wave).mov
            && inst.writes_phys(PhysReg::EXEC)
            && inst.reg(Role::Src0).is_some()
    };
    func.block_insts(block)
        .take_while(|&inst| inst.is_phi() || is_restore(inst) || is_else(inst) || ends_waterfall(inst))
        .count()
}

/// Whether `inst` is `$exec = S_OR $exec, mask`, which ends a divergent region.
pub(super) fn is_restore(inst: InstRef) -> bool {
    let is_exec = |role| inst.reg(role).is_some_and(|reg| reg.overlaps(PhysReg::EXEC));
    inst.opcode() == MaskOps::of(inst.func.target.wave).or && is_exec(Role::Sdst) && is_exec(Role::Src0)
}

/// Whether `inst` is the `S_OR_SAVEEXEC` that reactivates the threads of both arms between a `then` and its `else`.
pub(super) fn is_else(inst: InstRef) -> bool {
    inst.opcode() == inst.func.target.wave.pick(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64)
        && inst.reg(Role::Src0).is_some()
}
