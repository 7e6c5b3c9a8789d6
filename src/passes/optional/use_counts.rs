//! Counts uses, to find the instructions that a replacement would make dead.

use super::is_removable;
use crate::analysis::DefUse;
use crate::ir::{Function, IdSet, IdVec, Inst, NewInst, Operand, VReg};
use crate::target::PhysReg;

/// How often each register is used, as replacements are made.
pub(in crate::passes) struct UseCounts<'a> {
    def_use: &'a DefUse,
    counts: IdVec<VReg, u32>,
    dead: IdSet<Inst>,
}

impl<'a> UseCounts<'a> {
    pub fn new(func: &Function, def_use: &'a DefUse) -> Self {
        let counts = func.vregs.ids().map(|vreg| def_use.uses[vreg].len() as u32).collect();
        Self { def_use, counts, dead: IdSet::default() }
    }

    pub fn count(&self, vreg: VReg) -> u32 {
        self.counts.get(vreg).copied().unwrap_or(0)
    }

    pub fn is_dead(&self, inst: Inst) -> bool {
        self.dead.contains(inst)
    }

    /// The instructions that would become dead if `new` replaced `old`, starting with `old`. The counts are left as
    /// they were.
    pub fn dying(&mut self, func: &Function, old: Inst, new: &[NewInst]) -> Vec<Inst> {
        let dying = self.replace(func, old, new);
        for &inst in &dying {
            self.dead.remove(inst);
            used(func.inst(inst).operands()).for_each(|vreg| self.counts[vreg] += 1);
        }
        new.iter().flat_map(|inst| used(&inst.operands)).for_each(|vreg| self.counts[vreg] -= 1);
        dying
    }

    /// Updates the counts for `new` replacing `old`, and returns the instructions that become dead.
    pub fn replace(&mut self, func: &Function, old: Inst, new: &[NewInst]) -> Vec<Inst> {
        new.iter().flat_map(|inst| used(&inst.operands)).for_each(|vreg| *self.counts.entry(vreg) += 1);
        self.dead.insert(old);
        let (mut dying, mut done) = (vec![old], 0);
        while let Some(&inst) = dying.get(done) {
            done += 1;
            for vreg in used(func.inst(inst).operands()) {
                self.counts[vreg] -= 1;
                let def = self.def_use.defining_inst(func, vreg);
                if let Some(def) = def.filter(|def| self.is_unused(func, def.id) && self.dead.insert(def.id)) {
                    dying.push(def.id);
                }
            }
        }
        dying
    }

    fn is_unused(&self, func: &Function, inst: Inst) -> bool {
        let inst = func.inst(inst);
        inst.defs().filter_map(|def| def.virtual_reg()).all(|vreg| self.count(vreg) == 0) && is_removable(inst)
    }

    /// Removes the `suspects` that nothing uses, and then whatever only they used.
    pub fn sweep(func: &mut Function, suspects: impl IntoIterator<Item = VReg>) {
        let def_use = DefUse::new(func);
        let mut uses = UseCounts::new(func, &def_use);
        for def in suspects.into_iter().filter_map(|vreg| def_use.only_def(vreg)) {
            if !uses.is_dead(def.inst) && uses.is_unused(func, def.inst) {
                uses.replace(func, def.inst, &[]);
            }
        }
        func.retain_insts(|inst| !uses.is_dead(inst.id));
        forget_debug_uses(func);
    }
}

/// The virtual registers that `operands` use, even as `undef`.
pub(super) fn used(operands: &[Operand]) -> impl Iterator<Item = VReg> {
    operands.iter().filter_map(|operand| operand.reg().filter(|reg| reg.is_use())?.virtual_reg())
}

/// Sets the operand of a debug value to `$noreg` if its definition has been removed.
fn forget_debug_uses(func: &mut Function) {
    let debug: Vec<_> = func.all_insts().filter(|inst| inst.is_debug()).map(|inst| inst.id).collect();
    if debug.is_empty() {
        return;
    }
    let defined: IdSet<_> = func.all_insts().flat_map(|inst| inst.defs()).filter_map(|def| def.virtual_reg()).collect();
    for inst in debug {
        let is_gone = |operand: &&mut Operand| operand.virtual_reg().is_some_and(|vreg| !defined.contains(vreg));
        func.operands_mut(inst).iter_mut().filter(is_gone).for_each(|operand| *operand = PhysReg::NONE.into());
    }
}
