//! Finds the SGPRs that hold thread masks. Their class does not tell, so this looks at how they are used.
//!
//! A mask is one value for the whole wave, with a bit for each thread. Unlike data, it must never move to a VGPR, even
//! if the threads' bits differ.

use super::{DefUse, Site};
use crate::ir::{Function, IdSet, InstRef, Reg, RegOperand, VReg};
use crate::semantics;
use crate::target::{Bank, Family, Flags, OperandSpec, PhysReg, Role, op};

pub(crate) struct ThreadMasks {
    read_as_mask: IdSet<VReg>,
    read_as_data: IdSet<VReg>,
}

impl ThreadMasks {
    pub fn new(func: &Function, def_use: &DefUse) -> Self {
        let links = Links { func, def_use };
        let mut seeds = Vec::new();
        func.for_each_working_inst(|inst| {
            if may_take_masks(inst) {
                let inputs = inst.virtual_regs().filter(|(_, _, operand)| operand.is_use() && operand.sub.is_whole());
                let masks = inputs.filter(|&(index, vreg, _)| links.could_be_mask(vreg) && takes_mask(inst, index));
                masks.for_each(|(_, vreg, _)| seeds.push(vreg));
            }
        });
        let read_as_mask = closure(seeds, |vreg| links.inputs(vreg));
        // Most SGPRs have nothing to do with masks, so look for uses as data only in the registers that masks flow
        // into.
        let reached =
            closure(read_as_mask.iter(), |vreg| def_use.uses[vreg].iter().filter_map(|&site| links.result(site)));
        let data = reached.iter().filter(|&vreg| links.is_data(vreg));
        let read_as_data = closure(data, |vreg| links.inputs(vreg).filter(|&input| reached.contains(input)));
        Self { read_as_mask, read_as_data }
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

/// The instructions that combine masks, as links between registers.
#[derive(Clone, Copy)]
struct Links<'f> {
    func: &'f Function,
    def_use: &'f DefUse,
}

impl Links<'_> {
    fn could_be_mask(self, vreg: VReg) -> bool {
        let class = self.func.class(vreg);
        class.is_sgpr() && class.lanes() == self.func.target.wave.mask_class().lanes()
    }

    /// The registers that are combined into `vreg`.
    fn inputs(self, vreg: VReg) -> impl Iterator<Item = VReg> {
        let defs = self.def_use.defs[vreg].iter().map(move |site| self.func.inst(site.inst));
        let inputs = defs.filter(|&def| combines_masks(def)).flat_map(InstRef::reads);
        let whole = inputs.filter(|input| input.sub.is_whole()).filter_map(RegOperand::virtual_reg);
        whole.filter(move |&input| self.could_be_mask(input))
    }

    /// The register that the use at `site` is combined into.
    fn result(self, site: Site) -> Option<VReg> {
        let user = self.func.inst(site.inst);
        user.result()?.virtual_reg().filter(|&result| combines_masks(user) && self.could_be_mask(result))
    }

    /// Whether the register is defined or read as an integer.
    fn is_data(self, vreg: VReg) -> bool {
        let Self { func, def_use } = self;
        let reads_data = |&site: &Site| match func.inst(site.inst) {
            _ if !site.operand(func).sub.is_whole() => true,
            user if takes_mask(user, site.index()) => sees_inactive_threads(user, def_use.defining_inst(func, vreg)),
            _ => self.result(site).is_none(),
        };
        def_use.only_def(vreg).is_some_and(|def| computes_data(func.inst(def.inst), def.index()))
            || def_use.uses[vreg].iter().any(reads_data)
    }
}

/// The registers that can be reached from `seeds` by applying `next` any number of times.
fn closure<I: Iterator<Item = VReg>>(seeds: impl IntoIterator<Item = VReg>, next: impl Fn(VReg) -> I) -> IdSet<VReg> {
    let (mut found, mut pending) = (IdSet::default(), Vec::from_iter(seeds));
    while let Some(vreg) = pending.pop() {
        if found.insert(vreg) {
            pending.extend(next(vreg));
        }
    }
    found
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

/// Whether result `index` is computed as an integer, even if it is later read as a mask.
fn computes_data(inst: InstRef, index: usize) -> bool {
    !combines_masks(inst)
        && !inst.writes_phys(PhysReg::EXEC)
        && !inst.spec(index).is_some_and(|spec| spec.is_thread_mask())
}

/// Whether each bit of the result depends only on the same bit of the register operands.
pub(crate) fn combines_masks(inst: InstRef) -> bool {
    use Family::*;
    matches!(inst.opcode().family(), COPY | PHI | S_MOV_B32 | S_MOV_B64 | S_CSELECT_B32 | S_CSELECT_B64)
        || inst.is(Flags::SALU) && semantics::is_bitwise(inst.opcode())
}

/// Whether the instruction reads operand `index` as a thread mask.
#[inline(always)]
pub(crate) fn takes_mask(inst: InstRef, index: usize) -> bool {
    may_take_masks(inst) && is_mask_input(inst, index)
}

/// A quick filter for [`takes_mask`], which rules out most instructions.
#[inline(always)]
fn may_take_masks(inst: InstRef) -> bool {
    inst.is(Flags::MASK_INPUTS | Flags::SETS_EXEC)
        || inst.opcode() == op::V_CNDMASK_B64_PSEUDO
        || !inst.is(Flags::VALU) && defines_condition(inst)
}

fn is_mask_input(inst: InstRef, index: usize) -> bool {
    let sets_exec = inst.is(Flags::SOP1) && inst.is(Flags::SETS_EXEC);
    match inst.opcode() {
        op::PHI | op::G_PHI => defines_condition(inst),
        op::V_CNDMASK_B64_PSEUDO => inst.spec(index).is_some_and(|spec| spec.role == Role::Src2),
        _ if inst.is(Flags::MASK_INPUTS) && inst.spec(index).is_some_and(OperandSpec::is_thread_mask) => true,
        _ if inst.is(Flags::VALU) => false,
        _ => (combines_masks(inst) && defines_condition(inst) || sets_exec) && inst.spec(index).is_some(),
    }
}

/// Whether the result is a `vreg_1`, or one of the registers that hold conditions.
#[inline(always)]
fn defines_condition(inst: InstRef) -> bool {
    inst.result().is_some_and(|result| match result.reg {
        Reg::Virtual(vreg) => inst.func.class(vreg).bank() == Bank::Boolean,
        Reg::Physical(reg) => [PhysReg::EXEC, PhysReg::VCC, PhysReg::SCC].iter().any(|special| special.overlaps(reg)),
    })
}
