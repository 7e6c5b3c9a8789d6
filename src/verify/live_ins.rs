//! Checks for a wrong `undef` flag on the copies that read a function's arguments from their incoming registers.
//!
//! Other `undef` uses of those registers may be right. A call or inline assembly can take an undefined value in a
//! register that still holds an argument. And the allocator gives an `undef` use any register, which it then marks
//! `renamable`.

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
            for lane_move in transfer.moves() {
                if let Some(finding) = hidden_live_in(checker, inst, lane_move, result, &intact) {
                    checker.report(finding);
                }
            }
        }
        inst.defs().filter_map(|def| def.physical_reg()).for_each(|reg| intact.remove_range(reg.lane_range()));
    }
}

/// A finding if `lane_move` is marked `undef` but reads an argument that is used. `intact` holds the physical lanes
/// that have not been written since the entry.
fn hidden_live_in(
    checker: &Checker,
    inst: InstRef,
    lane_move: LaneMove,
    result: VReg,
    intact: &FixedBitSet,
) -> Option<Finding> {
    let is_flagged = lane_move.source.is(RegFlags::UNDEF) && !lane_move.source.is(RegFlags::RENAMABLE);
    let first = lane_move.source.physical_reg().filter(|_| is_flagged)?.lane_range().start;
    let used =
        lane_move.backward(checker.lanes.used[result]).iter().filter(|&lane| intact.contains(first + lane as usize));
    let (lanes, site) = (used.map(LaneMask::lane).reduce(|all, lane| all | lane)?, Site::new(inst.id, lane_move.index));
    Some(wrong_undef(checker.func, site, lanes).label(checker.func, use_beyond(checker, site, lanes), "used here"))
}
