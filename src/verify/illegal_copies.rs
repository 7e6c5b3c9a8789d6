//! Finds the copies that no instruction can perform, and that the copy fixer must remove: a copy from a VGPR to an
//! SGPR, and a read of an SGPR's high half.

use super::Rule;
use crate::analysis::{LaneTransfer, Site};
use crate::ir::{InstRef, RegOperand};
use crate::target::Bank;

pub(super) fn needs_the_fixer(inst: InstRef) -> bool {
    unfixed_sources(inst).next().is_some()
}

pub(super) fn unfixed_sources(inst: InstRef<'_>) -> impl Iterator<Item = (Rule, Site, RegOperand)> {
    LaneTransfer::of(inst).into_iter().flat_map(move |transfer| {
        let to_sgpr = inst.func.bank(transfer.result.reg) == Bank::Sgpr;
        transfer.moves().filter(|lane_move| lane_move.source.reads()).filter_map(move |lane_move| {
            let is_high_half =
                lane_move.from % 2 == 1 || lane_move.source.physical_reg().is_some_and(|reg| reg.is_high_half());
            let rule = match inst.func.bank(lane_move.source.reg) {
                Bank::Vgpr | Bank::Agpr | Bank::Mixed if to_sgpr => Rule::VgprToSgpr,
                Bank::Sgpr if is_high_half => Rule::SgprHighHalf,
                _ => return None,
            };
            Some((rule, Site::new(inst.id, lane_move.index), transfer.result))
        })
    })
}
