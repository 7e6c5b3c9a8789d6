//! Removes an `S_CBRANCH_EXECZ` that skips only a few instructions, which do no harm when no thread is active.
//!
//! Before: registers are physical, and live-in lists are correct.
//!
//! ```text
//! S_CBRANCH_EXECZ %bb.2
//! S_BRANCH %bb.1                                   S_BRANCH %bb.1
//! bb.1: $vgpr0 = V_MOV_B32_e32 1          =>       bb.1: $vgpr0 = V_MOV_B32_e32 1
//! ```

use super::branch_folding::relist_successors;
use crate::ir::{Block, Function, InstRef, RegOperand};
use crate::target::{Flags, PhysReg, op};

/// A taken branch costs about as much as this many instructions.
const MAX_SKIPPED: usize = 8;

/// Visits inner regions first, because an outer region qualifies only once it has no branch inside.
pub(super) fn drop_short_skips(func: &mut Function) {
    for position in (0..func.layout.len()).rev() {
        let block = func.layout[position];
        let [.., skip, onward] = func.blocks[block].insts[..] else { continue };
        let (skip, onward) = (func.inst(skip), func.inst(onward));
        if let (op::S_CBRANCH_EXECZ, Some(join), Some(first)) =
            (skip.opcode(), skip.branch_target(), onward.branch_target())
            && onward.opcode() == op::S_BRANCH
            && is_short_and_harmless(func, first, join)
        {
            let insts = &mut func.blocks[block].insts;
            insts.remove(insts.len() - 2);
            relist_successors(func, block);
        }
    }
}

fn is_short_and_harmless(func: &Function, mut block: Block, join: Block) -> bool {
    let mut skipped = 0;
    for _ in 0..=MAX_SKIPPED {
        if block == join {
            return true;
        }
        let Some((&last, body)) = func.blocks[block].insts.split_last() else { return false };
        skipped += body.len();
        let is_cheap = skipped <= MAX_SKIPPED && body.iter().all(|&id| is_harmless(func.inst(id), join));
        match func.inst(last).branch_target() {
            Some(next) if is_cheap && func.inst(last).opcode() == op::S_BRANCH => block = next,
            _ => return false,
        }
    }
    false
}

/// Whether running `inst` with no thread active has no effect on the code from `join` on.
fn is_harmless(inst: InstRef, join: Block) -> bool {
    let effects =
        Flags::SIDE_EFFECTS | Flags::CONVERGENT | Flags::CALL | Flags::TERMINATOR | Flags::LOADS | Flags::STORES;
    let is_seen = |reg: PhysReg| {
        reg.overlaps(PhysReg::EXEC)
            || reg == PhysReg::MODE
            || inst.func.blocks[join].live_ins.iter().any(|live| live.reg.overlaps(reg))
    };
    let mut scalar_results = inst.defs().filter_map(RegOperand::physical_reg).filter(|reg| !reg.is_vector());
    let is_lds_access = inst.is(Flags::DS) && !inst.is(Flags::SIDE_EFFECTS | Flags::CONVERGENT) && !inst.is_gds();
    is_lds_access || inst.is(Flags::SALU | Flags::VALU) && !inst.is(effects) && !scalar_results.any(is_seen)
}
