//! The registers that the allocator may hand out.

use std::sync::OnceLock;

use super::lane_set::{LaneSet, RegFile};
use crate::codegen::abi::{Abi, Callees};
use crate::ir::Function;
use crate::target::{Isa, PhysReg, calls, gfx11};

const RESERVED: [PhysReg; 4] = [calls::RETURN_ADDRESS, calls::STACK_POINTER, calls::FRAME_POINTER, calls::BASE_POINTER];

/// How many registers of each file the allocator may use, counted from register zero.
///
/// The calling convention overrides the budget. Arguments and results stay where the convention puts them. If they
/// alone fill the budget, an instruction that runs while they are live gets registers beyond it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Budget {
    pub max_vgprs: u32,
    /// This does not count VCC.
    pub max_sgprs: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self { max_vgprs: gfx11::LIMITS.vgprs, max_sgprs: gfx11::LIMITS.sgprs }
    }
}

/// The allocatable lanes of one register file.
#[derive(Clone, Copy)]
pub(super) struct Pool {
    pub file: RegFile,
    pub usable: LaneSet,
    /// The lanes to try first. They exclude VCC and any register that the function would have to save for its caller.
    pub cheap: LaneSet,
    /// The lanes that a call preserves.
    pub preserved: LaneSet,
    /// The lanes that would be usable but for the budget.
    beyond: LaneSet,
}

impl Pool {
    pub fn new(func: &Function, file: RegFile, budget: Budget, callees: Callees) -> Self {
        let numbered = |budget: Budget| match file {
            RegFile::Scalar => {
                let reserved = RESERVED.into_iter().chain([callees.base_pointer()]);
                reserved.fold(LaneSet::range(0..2 * budget.max_sgprs), |rest, reg| rest & !LaneSet::of(reg))
            }
            RegFile::Vector => LaneSet::range(0..2 * budget.max_vgprs),
        };
        let (all, preserved) = (numbered(Budget::default()), surviving_calls(callees, file));
        let within = all & numbered(budget);
        let vcc = if file == RegFile::Scalar { LaneSet::of(func.target.wave.vcc()) } else { LaneSet::default() };
        let cheap = within & !callee_saved(Abi::of(func), file);
        Self { file, usable: within | vcc, cheap, preserved, beyond: all & !within }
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

/// The lanes of `file` that all of `callees` preserve.
pub(super) fn surviving_calls(callees: Callees, file: RegFile) -> LaneSet {
    callees.conventions().fold(!LaneSet::default(), |lanes, abi| lanes & callee_saved(abi, file))
}

/// The lanes of `file` that a function of the convention `abi` preserves.
pub(super) fn callee_saved(abi: Abi, file: RegFile) -> LaneSet {
    static SETS: [OnceLock<[LaneSet; 2]>; 3] = [const { OnceLock::new() }; _];
    let sets = match abi {
        Abi::Kernel | Abi::Shader(_) | Abi::Chain => return LaneSet::default(),
        Abi::Default => &SETS[0],
        Abi::Graphics | Abi::WholeWave => &SETS[1],
        Abi::ChainPreserve => &SETS[2],
    };
    let of_file = |file: RegFile| {
        let dwords = (0..LaneSet::LANES).step_by(2).map(|lane| file.reg(lane, 2));
        let saved = dwords.filter(|&dword| abi.preserves(Isa::DEFAULT, dword));
        saved.fold(LaneSet::default(), |set, dword| set | LaneSet::of(dword))
    };
    sets.get_or_init(|| [RegFile::Scalar, RegFile::Vector].map(of_file))[file as usize]
}
