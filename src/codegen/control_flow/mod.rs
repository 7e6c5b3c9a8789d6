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

use super::mask_ops::MaskOps;
use super::regalloc::update_live_ins;
use crate::analysis::Cfg;
use crate::ir::{Block, Function, InstRef};
use crate::target::{Flags, PhysReg, Role, op};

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

/// The position in `block` from which all the threads that meet there are active again.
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

/// `$exec = S_OR $exec, mask`, which ends a divergent region.
pub(super) fn is_restore(inst: InstRef) -> bool {
    let is_exec = |role| inst.reg(role).is_some_and(|reg| reg.overlaps(PhysReg::EXEC));
    inst.opcode() == MaskOps::of(inst.func.target.wave).or && is_exec(Role::Sdst) && is_exec(Role::Src0)
}

/// `S_OR_SAVEEXEC`, which gathers the threads of both arms between one and the other.
pub(super) fn is_else(inst: InstRef) -> bool {
    inst.opcode() == inst.func.target.wave.pick(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64)
}

/// Whether the instruction computes a scalar, and neither depends on EXEC nor changes it.
fn is_scalar(inst: InstRef) -> bool {
    let effects = Flags::SIDE_EFFECTS | Flags::CALL | Flags::TERMINATOR | Flags::CONVERGENT;
    inst.is(Flags::SALU) && !inst.is(effects) && !inst.regs().any(|(_, operand)| operand.overlaps(PhysReg::EXEC))
}
