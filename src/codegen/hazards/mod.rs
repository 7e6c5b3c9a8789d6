//! The hazard recognizer: separates the ALU instructions whose dependencies GFX11 fails to track.
//!
//! Before: registers are physical. After: no path through the function contains a hazard from [`table`].
//!
//! ```text
//! $vgpr1 = V_RCP_F32_e32 $vgpr0            $vgpr1 = V_RCP_F32_e32 $vgpr0
//!                                    =>    S_WAITCNT_DEPCTR va_vdst(0)
//! $vgpr2 = V_NOT_B32_e32 $vgpr1            $vgpr2 = V_NOT_B32_e32 $vgpr1
//! ```

mod state_machine;
mod table;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use super::dataflow::{self, Insertions};
use crate::ir::{Block, Function, NewInst};
use crate::target::{Dependency, Flags, Isa, op};
use state_machine::{Fix, Hazard, PartialMatches};

pub(super) fn fix(func: &mut Function) {
    let present = func.all_insts().fold(Flags::empty(), |all, inst| all | inst.desc().flags());
    for hazard in &table::HAZARDS {
        if (hazard.affects)(func.target) && (hazard.needs)(func, present) {
            let plan = dataflow::plan(func, PartialMatches::default(), |block, partials, out| {
                hazard.visit_block(func, block, partials, out)
            });
            dataflow::insert(func, plan);
        }
    }
}

impl Hazard {
    fn visit_block(&self, func: &Function, block: Block, partials: &mut PartialMatches, insertions: &mut Insertions) {
        for (position, inst) in func.block_insts(block).enumerate().filter(|(_, inst)| !inst.is(Flags::META)) {
            let mut fixes = SmallVec::<[Fix; 2]>::new();
            let mut before = std::mem::take(partials).0;
            before.retain(|&mut partial| {
                let fix = (self.fix)(partial, inst);
                fixes.extend(fix.filter(|fix| !fixes.contains(fix)));
                fix.is_none()
            });
            if fixes.contains(&Fix::Await(Dependency::ValuWritesVgpr)) {
                before.clear();
            }
            insertions.extend(fixes.into_iter().map(|fix| (position, fix.instruction(func.isa()))));
            before.into_iter().for_each(|partial| (self.advance)(partial, inst, partials));
            (self.begin)(inst, partials);
        }
    }
}

impl Fix {
    fn instruction(self, isa: &'static Isa) -> NewInst {
        match self {
            Self::Await(dependency) => NewInst::listing(isa, op::S_WAITCNT_DEPCTR, [dependency.encode().into()]),
            Self::Nop => NewInst::new(isa, op::V_NOP_e32),
            Self::Touch(reg) => NewInst::listing(isa, op::V_MOV_B32_e32, [reg.into(), reg.into()]),
        }
    }
}
