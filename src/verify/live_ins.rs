//! `undef` flags on the copies that take a function's arguments from the registers that it is entered with.
//!
//! Other `undef` uses of those registers may be right. A call or inline assembly takes an undefined value in a register
//! that may still hold an argument, and the allocator gives an `undef` use any register, which it marks `renamable`.

use fixedbitset::FixedBitSet;

use super::Finding;
use super::checker::Checker;
use super::flags::{use_beyond, wrong_undef};
use crate::analysis::{LaneMove, LaneTransfer, Site};
use crate::ir::{InstRef, RegFlags, VReg};
use crate::target::{Flags, LaneMask, PhysReg};

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    let Some(&entry) = func.layout.first() else { return };
    let mut intact = FixedBitSet::with_capacity(PhysReg::LANE_SPACE);
    func.blocks[entry].live_ins.iter().for_each(|live_in| intact.insert_range(live_in.reg.lane_range()));
    for inst in func.block_insts(entry).take_while(|inst| !inst.is(Flags::CALL)) {
        if let Some(transfer) = LaneTransfer::of(inst)
            && let Some(result) = transfer.result.virtual_reg()
        {
            for step in transfer.moves() {
                if let Some(finding) = hidden_live_in(checker, inst, step, result, &intact) {
                    checker.report(finding);
                }
            }
        }
        inst.defs().filter_map(|def| def.physical_reg()).for_each(|reg| intact.remove_range(reg.lane_range()));
    }
}

/// `intact` are the physical lanes that still hold what they did on entry.
fn hidden_live_in(
    checker: &Checker,
    inst: InstRef,
    step: LaneMove,
    result: VReg,
    intact: &FixedBitSet,
) -> Option<Finding> {
    let is_flagged = step.source.is(RegFlags::UNDEF) && !step.source.is(RegFlags::RENAMABLE);
    let first = step.source.physical_reg().filter(|_| is_flagged)?.lane_range().start;
    let used = step.backward(checker.lanes.used[result]).iter().filter(|&lane| intact.contains(first + lane as usize));
    let (lanes, site) = (used.map(LaneMask::lane).reduce(|all, lane| all | lane)?, Site::new(inst.id, step.index));
    Some(wrong_undef(checker.func, site, lanes).label(checker.func, use_beyond(checker, site, lanes), "used here"))
}
