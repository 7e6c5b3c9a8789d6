//! The registers that the allocator may hand out.

use std::sync::LazyLock;

use super::lane_set::{LaneSet, Side};
use crate::ir::{Convention, Function};
use crate::target::{PhysReg, calls};

const RESERVED: [PhysReg; 4] = [calls::RETURN_ADDRESS, calls::STACK_POINTER, calls::FRAME_POINTER, calls::BASE_POINTER];

/// How many registers of each file the allocator may use, counted from number zero.
///
/// The calling convention comes first: arguments and results lie where it says, and an instruction
/// that runs while they fill the budget gets registers past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Budget {
    pub max_vgprs: u32,
    /// VCC is not among them.
    pub max_sgprs: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self { max_vgprs: 256, max_sgprs: 106 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pool {
    pub side: Side,
    pub usable: LaneSet,
    /// Those to try first: not VCC, and none that the function would have to save for its caller.
    pub cheap: LaneSet,
    /// Those that a call leaves alone.
    pub preserved: LaneSet,
    /// Those that only the budget forbids.
    beyond: LaneSet,
}

impl Pool {
    pub fn new(func: &Function, side: Side, budget: Budget) -> Self {
        let numbered = |budget: Budget| match side {
            Side::Scalar => {
                RESERVED.iter().fold(LaneSet::range(0..2 * budget.max_sgprs), |rest, &reg| rest & !LaneSet::of(reg))
            }
            Side::Vector => LaneSet::range(0..2 * budget.max_vgprs),
        };
        let (all, preserved) = (numbered(Budget::default()), callee_saved(side));
        let within = all & numbered(budget);
        let vcc = if side == Side::Scalar { LaneSet::of(func.target.wave.vcc()) } else { LaneSet::default() };
        let has_caller = !matches!(func.convention(), Convention::Kernel | Convention::Shader);
        let cheap = if has_caller { within & !preserved } else { within };
        Self { side, usable: within | vcc, cheap, preserved, beyond: all & !within }
    }

    pub fn without(self, lanes: LaneSet) -> Self {
        Self { usable: self.usable & !lanes, beyond: self.beyond & !lanes, ..self }
    }

    pub fn past_budget(self) -> Self {
        Self { usable: self.usable | self.beyond, ..self }
    }

    /// The highest `dwords` usable registers.
    pub fn top(self, dwords: u32) -> LaneSet {
        let lanes: Vec<u32> = self.usable.iter().collect();
        let first = lanes.get(lanes.len().saturating_sub(2 * dwords as usize));
        LaneSet::range(first.copied().unwrap_or(LaneSet::LANES)..LaneSet::LANES)
    }
}

/// The lanes of `side` that a call preserves.
pub(super) fn callee_saved(side: Side) -> LaneSet {
    static SETS: LazyLock<[LaneSet; 2]> = LazyLock::new(|| {
        [Side::Scalar, Side::Vector].map(|side| {
            let dwords = (0..LaneSet::LANES).step_by(2).map(|lane| side.reg(lane, 2));
            dwords
                .filter(|&dword| calls::is_callee_saved(dword))
                .fold(LaneSet::default(), |set, dword| set | LaneSet::of(dword))
        })
    });
    SETS[side as usize]
}
