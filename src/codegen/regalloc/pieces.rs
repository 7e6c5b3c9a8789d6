//! Splits a set of lanes into runs that one instruction can move.

use crate::ir::{Function, Reg, RegOperand};
use crate::target::{LaneMask, SubReg};

/// A half, or a run of whole dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LaneRun {
    pub first: u32,
    pub lanes: u32,
}

impl LaneRun {
    /// This part of `operand`, whose first lane counts as lane 0.
    pub fn of(self, func: &Function, operand: RegOperand) -> RegOperand {
        match operand.reg {
            Reg::Physical(reg) => RegOperand { reg: Reg::Physical(reg.slice(self.first, self.lanes)), ..operand },
            Reg::Virtual(_) if self.lanes == func.lanes(operand) => operand,
            Reg::Virtual(_) => {
                let sub = SubReg::at(operand.sub.offset() + self.first, self.lanes);
                RegOperand { sub: sub.expect("each half and each run of up to four dwords has an index"), ..operand }
            }
        }
    }
}

/// The runs of `lanes` in ascending order. None is longer than `max_dwords`.
pub(super) fn split(mut lanes: LaneMask, max_dwords: u32) -> impl Iterator<Item = LaneRun> {
    std::iter::from_fn(move || {
        let first = lanes.iter().next()?;
        let dwords = if first % 2 == 0 { (lanes.moved_down(first).0.trailing_ones() / 2).min(max_dwords) } else { 0 };
        let piece = LaneRun { first, lanes: (2 * dwords).max(1) };
        lanes &= !LaneMask::low(first + piece.lanes);
        Some(piece)
    })
}

/// Orders the runs so that each is read before it is overwritten, in case source and destination overlap.
pub(super) fn in_safe_order(pieces: impl Iterator<Item = LaneRun>, moves_up: bool) -> impl Iterator<Item = LaneRun> {
    let mut pieces: smallvec::SmallVec<[LaneRun; 8]> = pieces.collect();
    if moves_up {
        pieces.reverse();
    }
    pieces.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_stand_alone_and_dwords_run_together() {
        let pieces: Vec<_> = split(LaneMask(0b1_1111_1110), 2).map(|piece| (piece.first, piece.lanes)).collect();
        assert_eq!(pieces, [(1, 1), (2, 4), (6, 2), (8, 1)]);
    }
}
