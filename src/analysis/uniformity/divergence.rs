//! The result of the uniformity analysis, and the queries on it.

use crate::analysis::{DefUse, DivergentFlow, SccFlow, Site, ThreadMasks, ValueTracking};
use crate::ir::{Function, IdVec, Inst, Reg, RegOperand, VReg};
use crate::target::LaneMask;

/// The lattice value of one register or SCC. The default is uniform, and the solver only ever sets more bits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Divergence {
    /// The lanes that can differ between threads.
    pub(super) divergent: LaneMask,
    /// Whether, read as a thread mask, it may be true for some active threads and false for others.
    pub(super) mixed: bool,
    /// Whether it is in a VGPR or is computed from one by scalar instructions. The copy fixer may move such a value to
    /// a VGPR.
    pub(super) vector_fed: bool,
}

impl Divergence {
    pub(super) const MIXED: Self = Self { divergent: LaneMask::NONE, mixed: true, vector_fed: false };
    pub(super) const DIVERGENT: Self = Self { divergent: LaneMask::ALL, mixed: true, vector_fed: true };

    pub(super) fn join(self, other: Self) -> Self {
        Self {
            divergent: self.divergent | other.divergent,
            mixed: self.mixed | other.mixed,
            vector_fed: self.vector_fed | other.vector_fed,
        }
    }

    pub(super) fn divergent_if(differs: bool, vector_fed: bool) -> Self {
        if differs { Self::DIVERGENT } else { Self { vector_fed, ..Self::default() } }
    }
}

pub(crate) struct Uniformity {
    pub masks: ThreadMasks,
    pub scc: SccFlow,
    pub flow: DivergentFlow,
    pub(super) values: IdVec<VReg, Divergence>,
    /// The state of the SCC that each instruction sets.
    pub(super) conditions: IdVec<Inst, Divergence>,
}

impl Uniformity {
    /// The lanes that can differ between the threads that are active where the register is defined.
    pub fn divergent_lanes(&self, vreg: VReg) -> LaneMask {
        self.values.get(vreg).map_or(LaneMask::ALL, |state| state.divergent)
    }

    pub fn is_divergent(&self, vreg: VReg) -> bool {
        !self.divergent_lanes(vreg).is_empty()
    }

    /// Whether the lanes that the use at `site` names can differ between the threads active there.
    pub fn is_divergent_at(&self, func: &Function, def_use: &DefUse, site: Site) -> bool {
        self.state_at(func, def_use, site).divergent.overlaps(func.lane_mask(site.operand(func)))
    }

    /// Whether, as a thread mask, the register can be true for some active threads and false for others.
    pub fn is_mixed_mask(&self, vreg: VReg) -> bool {
        self.values[vreg].mixed
    }

    /// Whether the SCC that `producer` sets stands for a condition that can differ between threads.
    pub fn is_divergent_condition(&self, producer: Inst) -> bool {
        !self.conditions[producer].divergent.is_empty()
    }

    /// Whether the use at `site` is temporally divergent: it reads a value from a loop that threads left in different
    /// iterations.
    #[inline]
    pub fn leaves_divergent_loop(&self, func: &Function, def_use: &DefUse, site: Site) -> bool {
        self.flow.has_divergent_loops() && self.is_read_after_loop(func, def_use, site)
    }

    #[inline(never)]
    fn is_read_after_loop(&self, func: &Function, def_use: &DefUse, site: Site) -> bool {
        let operand = site.operand(func);
        let Some(def) = operand.virtual_reg().and_then(|vreg| def_use.only_def(vreg)) else { return false };
        self.flow.leaves_divergent_loop(def_use.block_of(def.inst), def_use.block_of(site.inst))
            && !def_use.is_undefined(func, operand)
            && def_use.constant(func, operand.into()).is_none()
    }

    pub(super) fn state_at(&self, func: &Function, def_use: &DefUse, site: Site) -> Divergence {
        self.state_of(func, def_use, site, site.operand(func))
    }

    #[inline]
    pub(super) fn state_of(&self, func: &Function, def_use: &DefUse, site: Site, operand: RegOperand) -> Divergence {
        match operand.reg {
            _ if !operand.reads() => Divergence::default(),
            Reg::Virtual(vreg) if self.leaves_divergent_loop(func, def_use, site) => {
                self.values[vreg].join(self.divergent_by_control_flow(vreg))
            }
            Reg::Virtual(vreg) => self.values[vreg],
            Reg::Physical(reg) if reg.is_vector() => Divergence::DIVERGENT,
            Reg::Physical(_) => Divergence::MIXED,
        }
    }

    /// The state of a register whose threads got their values on different paths or in different iterations.
    pub(super) fn divergent_by_control_flow(&self, vreg: VReg) -> Divergence {
        if self.masks.is_mask(vreg) { Divergence::MIXED } else { Divergence::DIVERGENT }
    }
}
