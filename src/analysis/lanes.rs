//! Which lanes of each virtual register are defined, and which are used.
//!
//! Definedness flows forwards through the copy-like opcodes and use flows backwards, each to a
//! fixed point. A mask only grows, so a register is revisited at most once for each of its lanes.
//! The answer does not depend on order, so it also holds, less sharply, outside SSA.

use super::{DefUse, LaneTransfer, Site, lanes_read};
use crate::ir::{Function, IdVec, InstRef, RegFlags, RegOperand, VReg};
use crate::target::{LaneMask, op};

/// Whether to believe the `dead` and `undef` flags that the function already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FlagPolicy {
    Obey,
    Ignore,
}

pub(crate) struct Lanes {
    /// The lanes that hold a value on some path.
    pub defined: IdVec<VReg, LaneMask>,
    /// The lanes that reach something other than a copy into a virtual register.
    pub used: IdVec<VReg, LaneMask>,
    policy: FlagPolicy,
}

impl Lanes {
    pub fn new(func: &Function, def_use: &DefUse, policy: FlagPolicy) -> Self {
        let none = || IdVec::filled(func.vregs.len(), LaneMask::NONE);
        let mut lanes = Self { defined: none(), used: none(), policy };
        lanes.spread_definitions(func, def_use);
        lanes.spread_uses(func, def_use);
        lanes
    }

    /// The lanes whose values matter: both defined and used.
    pub fn live(&self, vreg: VReg) -> LaneMask {
        self.defined[vreg] & self.used[vreg]
    }

    /// The lanes of its register that the use at `site` needs.
    pub fn demand(&self, func: &Function, site: Site) -> LaneMask {
        let (inst, index) = (func.inst(site.inst), site.index());
        if self.is_flagged(site.operand(func), RegFlags::UNDEF) || inst.opcode() == op::KILL && inst.result().is_none()
        {
            return LaneMask::NONE;
        }
        match LaneTransfer::of(inst).and_then(|transfer| Some((transfer.result, transfer.move_from(index)?))) {
            Some((result, step)) => step.backward(result.virtual_reg().map_or(LaneMask::ALL, |vreg| self.used[vreg])),
            None => lanes_read(inst, index),
        }
    }

    fn is_flagged(&self, operand: RegOperand, flag: RegFlags) -> bool {
        self.policy == FlagPolicy::Obey && operand.is(flag)
    }

    fn spread_definitions(&mut self, func: &Function, def_use: &DefUse) {
        let mut pending = Vec::new();
        for vreg in func.vregs.ids().rev() {
            let defs = &def_use.defs[vreg];
            // A register that is read without a definition comes from somewhere that we cannot see.
            let is_read = || def_use.uses[vreg].iter().any(|site| site.operand(func).reads());
            let outside = if defs.is_empty() && is_read() { func.class(vreg).lane_mask() } else { LaneMask::NONE };
            let lanes = defs.iter().fold(outside, |lanes, &site| lanes | self.fresh_lanes(func, site));
            grow(&mut self.defined, vreg, lanes, &mut pending);
        }
        while let Some(vreg) = pending.pop() {
            for &site in &def_use.uses[vreg] {
                if let Some(transfer) = LaneTransfer::of(func.inst(site.inst))
                    && let (Some(result), Some(step)) =
                        (transfer.result.virtual_reg(), transfer.move_from(site.index()))
                    && !self.is_flagged(step.source, RegFlags::UNDEF)
                    && !self.is_flagged(transfer.result, RegFlags::DEAD)
                {
                    let lanes = step.forward(self.defined[vreg]);
                    grow(&mut self.defined, result, lanes, &mut pending);
                }
            }
        }
    }

    /// The lanes that the definition at `site` fills with something other than a virtual register.
    fn fresh_lanes(&self, func: &Function, site: Site) -> LaneMask {
        let def = site.operand(func);
        if self.is_flagged(def, RegFlags::DEAD) {
            return LaneMask::NONE;
        }
        let Some(transfer) = transfer_to(func.inst(site.inst), site) else { return func.lane_mask(def) };
        let physical =
            func.inst(site.inst).regs().filter(|(_, source)| source.physical_reg().is_some() && source.reads());
        physical
            .filter_map(|(index, _)| transfer.move_from(index))
            .fold(transfer.zeroed(), |lanes, step| lanes | step.filled)
    }

    fn spread_uses(&mut self, func: &Function, def_use: &DefUse) {
        let mut pending = Vec::new();
        // From the last register back, most results are settled before their sources are looked at.
        for vreg in func.vregs.ids().rev() {
            let (all, mut lanes) = (func.class(vreg).lane_mask(), LaneMask::NONE);
            for &site in &def_use.uses[vreg] {
                lanes |= self.demand(func, site);
                if lanes == all {
                    break;
                }
            }
            grow(&mut self.used, vreg, lanes, &mut pending);
        }
        while let Some(vreg) = pending.pop() {
            let transfers = def_use.defs[vreg].iter().filter_map(|&site| transfer_to(func.inst(site.inst), site));
            for step in transfers.flat_map(LaneTransfer::moves) {
                if let Some(source) =
                    step.source.virtual_reg().filter(|_| !self.is_flagged(step.source, RegFlags::UNDEF))
                {
                    let lanes = step.backward(self.used[vreg]);
                    grow(&mut self.used, source, lanes, &mut pending);
                }
            }
        }
    }
}

/// The transfer whose result is the definition at `site`.
fn transfer_to(inst: InstRef, site: Site) -> Option<LaneTransfer> {
    LaneTransfer::of(inst).filter(|_| site.index() == 0)
}

fn grow(masks: &mut IdVec<VReg, LaneMask>, vreg: VReg, lanes: LaneMask, pending: &mut Vec<VReg>) {
    if !masks[vreg].contains(lanes) {
        masks[vreg] |= lanes;
        pending.push(vreg);
    }
}
