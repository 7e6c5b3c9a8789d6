//! The definition of each virtual register of a function in SSA form.
//!
//! Unlike [`crate::analysis::DefUse`], this table is cheap to update, so the back end builds it once for many passes.

use crate::analysis::ValueTracking;
use crate::ir::{Block, Function, IdVec, Inst, InstRef, Operand, VReg};

/// An entry stays after its instruction has been removed as dead, so ask only about registers that are still read.
pub(crate) struct Definitions(IdVec<VReg, Option<Definition>>);

#[derive(Clone, Copy, PartialEq, Eq)]
struct Definition {
    inst: Inst,
    block: Block,
}

impl Definitions {
    pub fn new(func: &Function) -> Self {
        let mut definitions = Self(IdVec::filled(func.vregs.len(), None));
        for &block in &func.layout {
            func.block_insts(block).for_each(|inst| definitions.record(inst, block));
        }
        definitions
    }

    /// Whether every definition in `func` is recorded.
    pub fn cover(&self, func: &Function) -> bool {
        Self::new(func).0.iter().all(|(vreg, def)| def.is_none() || self.0.get(vreg) == Some(def))
    }

    /// Records the definitions of an instruction that a pass has added to `block`.
    #[inline]
    pub fn record(&mut self, inst: InstRef, block: Block) {
        results(inst).for_each(|vreg| *self.0.entry(vreg) = Some(Definition { inst: inst.id, block }));
    }

    pub fn block(&self, vreg: VReg) -> Option<Block> {
        self.0.get(vreg).copied()?.map(|def| def.block)
    }

    /// The instruction whose whole first result `operand` names.
    pub fn producer<'f>(&self, func: &'f Function, operand: Operand) -> Option<InstRef<'f>> {
        let operand = operand.reg().filter(|reg| reg.reads() && reg.sub.is_whole())?;
        self.def(func, operand.virtual_reg()?).filter(|def| def.result().is_some_and(|own| own.reg == operand.reg))
    }
}

impl ValueTracking for Definitions {
    fn def<'f>(&self, func: &'f Function, vreg: VReg) -> Option<InstRef<'f>> {
        self.0.get(vreg).copied()?.map(|def| func.inst(def.inst))
    }
}

/// The virtual registers that `inst` defines. In SSA form only explicit results can.
pub(super) fn results(inst: InstRef) -> impl Iterator<Item = VReg> {
    let results = inst.operands().iter().take(result_bound(inst));
    results.filter_map(|result| result.reg().filter(|reg| reg.is_def())?.virtual_reg())
}

/// How many of the first operands of `inst` may be explicit results. Inline assembly has them anywhere.
pub(super) fn result_bound(inst: InstRef) -> usize {
    if inst.is_inline_asm() { usize::MAX } else { inst.desc().result_count() }
}
