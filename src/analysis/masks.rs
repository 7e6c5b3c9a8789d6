//! Which SGPRs are thread masks. Their class does not say, so their uses must.
//!
//! A mask is one value for the wave, with a bit for each thread. Unlike data, it must never move
//! to a VGPR, even when the threads' bits differ.

use super::DefUse;
use crate::ir::{Function, IdSet, InstRef, RegOperand, VReg};
use crate::target::{Bank, Family, Flags, PhysReg, Role, op};

pub(crate) struct Masks {
    read_as_mask: IdSet<VReg>,
    read_as_data: IdSet<VReg>,
}

impl Masks {
    pub fn new(func: &Function, def_use: &DefUse) -> Self {
        let mask_lanes = func.target.wave.mask_class().lanes();
        let could_be_mask = |vreg: VReg| func.class(vreg).is_sgpr() && func.class(vreg).lanes() == mask_lanes;
        let (mut as_mask, mut as_data) = (Vec::new(), Vec::new());
        for vreg in func.vregs.ids().filter(|&vreg| could_be_mask(vreg)) {
            if def_use.only_def(vreg).is_some_and(|def| computes_data(func.inst(def.inst), def.index())) {
                as_data.push(vreg);
            }
            for &site in &def_use.uses[vreg] {
                let inst = func.inst(site.inst);
                let passes_on = || {
                    combines_masks(inst) && inst.result().and_then(RegOperand::virtual_reg).is_some_and(could_be_mask)
                };
                if !site.operand(func).sub.is_whole() {
                    as_data.push(vreg);
                } else if takes_mask(inst, site.index()) {
                    as_mask.push(vreg);
                    as_data.extend(sees_inactive_threads(inst, def_use.defining_inst(func, vreg)).then_some(vreg));
                } else if !passes_on() {
                    as_data.push(vreg);
                }
            }
        }
        let spread = |mut pending: Vec<VReg>| {
            let mut found = IdSet::with_capacity(func.vregs.len());
            while let Some(vreg) = pending.pop() {
                if found.insert(vreg) {
                    let defs = def_use.defs[vreg].iter().map(|site| func.inst(site.inst));
                    let inputs = defs.filter(|&def| combines_masks(def)).flat_map(InstRef::reads);
                    pending.extend(
                        inputs
                            .filter(|input| input.sub.is_whole())
                            .filter_map(RegOperand::virtual_reg)
                            .filter(|&input| could_be_mask(input)),
                    );
                }
            }
            found
        };
        Self { read_as_mask: spread(as_mask), read_as_data: spread(as_data) }
    }

    /// Whether something reads the register as a mask.
    pub fn is_mask(&self, vreg: VReg) -> bool {
        self.read_as_mask.contains(vreg)
    }

    /// Whether it is read as a mask and in no other way, so that inactive threads' bits do not matter.
    pub fn is_only_mask(&self, vreg: VReg) -> bool {
        self.is_mask(vreg) && !self.read_as_data.contains(vreg)
    }
}

/// Whether `user` puts a mask in EXEC or VCC with the bits of inactive threads still in it.
fn sees_inactive_threads(user: InstRef, def: Option<InstRef>) -> bool {
    let cuts_to_exec = |inst: InstRef| {
        matches!(inst.opcode().family(), Family::S_AND_B32 | Family::S_AND_B64) && inst.reads_phys(PhysReg::EXEC)
    };
    let is_special = |result: RegOperand| result.overlaps(PhysReg::EXEC) || result.overlaps(PhysReg::VCC);
    combines_masks(user)
        && user.result().is_some_and(is_special)
        && !cuts_to_exec(user)
        && !def.is_some_and(cuts_to_exec)
}

/// Whether result `index` is worked out as a number, whatever then reads it.
fn computes_data(inst: InstRef, index: usize) -> bool {
    !combines_masks(inst)
        && !inst.writes_phys(PhysReg::EXEC)
        && !inst.spec(index).is_some_and(|spec| spec.is_thread_mask())
}

/// Whether each bit of the result depends only on the same bit of the register operands.
pub(crate) fn combines_masks(inst: InstRef) -> bool {
    use Family::*;
    matches!(
        inst.opcode().family(),
        COPY | PHI
            | S_MOV_B32
            | S_MOV_B64
            | S_CSELECT_B32
            | S_CSELECT_B64
            | S_NOT_B32
            | S_NOT_B64
            | S_AND_B32
            | S_AND_B64
            | S_OR_B32
            | S_OR_B64
            | S_XOR_B32
            | S_XOR_B64
            | S_NAND_B32
            | S_NAND_B64
            | S_NOR_B32
            | S_NOR_B64
            | S_XNOR_B32
            | S_XNOR_B64
            | S_ANDN2_B32
            | S_ANDN2_B64
            | S_ORN2_B32
            | S_ORN2_B64
    )
}

/// Whether the instruction reads operand `index` as a thread mask.
pub(crate) fn takes_mask(inst: InstRef, index: usize) -> bool {
    let Some(spec) = inst.spec(index).filter(|_| !inst.is_phi()) else {
        return inst.is_phi() && defines_condition(inst);
    };
    let sets_exec = || inst.is(Flags::SOP1) && inst.opcode().implicit_defs().contains(&PhysReg::EXEC);
    spec.is_thread_mask()
        || inst.opcode() == op::V_CNDMASK_B64_PSEUDO && spec.role == Role::Src2
        || combines_masks(inst) && defines_condition(inst)
        || sets_exec()
}

/// Whether the result is a `vreg_1`, or one of the registers that hold conditions.
fn defines_condition(inst: InstRef) -> bool {
    inst.result().is_some_and(|result| {
        let is_special =
            [PhysReg::EXEC, PhysReg::VCC, PhysReg::SCC].into_iter().any(|special| result.overlaps(special));
        is_special || inst.func.bank(result.reg) == Bank::Boolean
    })
}
