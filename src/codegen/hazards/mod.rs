//! The dependencies between ALU instructions that GFX11 fails to track.
//!
//! Before: registers are physical. After: no path through the function holds a hazard of [`table`].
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

use super::dataflow::{self, Guards};
use crate::ir::{Block, Function, NewInst};
use crate::target::{Dependency, Flags, Isa, op};
use state_machine::{Cure, Hazard, Risks};

pub(super) fn cure(func: &mut Function) {
    for hazard in &table::HAZARDS {
        if (hazard.affects)(func.target) && func.all_insts().any(|inst| (hazard.needs)(inst.desc())) {
            let plan =
                dataflow::plan(func, Risks::default(), |block, risks, out| hazard.guard(func, block, risks, out));
            dataflow::insert(func, plan);
        }
    }
}

impl Hazard {
    fn guard(&self, func: &Function, block: Block, risks: &mut Risks, guards: &mut Guards) {
        for (position, inst) in func.block_insts(block).enumerate().filter(|(_, inst)| !inst.is(Flags::META)) {
            let mut cures = SmallVec::<[Cure; 2]>::new();
            let mut before = std::mem::take(risks).0;
            before.retain(|&mut risk| {
                let cure = (self.cure)(risk, inst);
                cures.extend(cure.filter(|cure| !cures.contains(cure)));
                cure.is_none()
            });
            if cures.contains(&Cure::Await(Dependency::ValuWritesVgpr)) {
                before.clear();
            }
            guards.extend(cures.into_iter().map(|cure| (position, cure.instruction(func.isa()))));
            before.into_iter().for_each(|risk| (self.advance)(risk, inst, risks));
            (self.begin)(inst, risks);
        }
    }
}

impl Cure {
    fn instruction(self, isa: &'static Isa) -> NewInst {
        match self {
            Self::Await(dependency) => NewInst::listing(isa, op::S_WAITCNT_DEPCTR, [dependency.encode().into()]),
            Self::Nop => NewInst::new(isa, op::V_NOP_e32),
            Self::Touch(reg) => NewInst::listing(isa, op::V_MOV_B32_e32, [reg.into(), reg.into()]),
        }
    }
}
