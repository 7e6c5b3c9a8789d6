//! The dependencies between ALU instructions that GFX11 fails to track.
//!
//! Before: registers are physical. After: no path through the function holds a hazard of [`table`].
//!
//! ```text
//! $vgpr1 = V_RCP_F32_e32 $vgpr0            $vgpr1 = V_RCP_F32_e32 $vgpr0
//!                                    =>    S_WAITCNT_DEPCTR va_vdst(0)
//! $vgpr2 = V_NOT_B32_e32 $vgpr1            $vgpr2 = V_NOT_B32_e32 $vgpr1
//! ```

mod table;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use super::dataflow::{self, Guards, InFlight};
use crate::ir::{Block, Function, InstRef, NewInst};
use crate::target::{Dependency, Flags, Opcode, PhysReg, Target, op};

/// A sequence of instructions that goes wrong, as a machine that follows it one instruction at a time.
struct Hazard {
    affects: fn(Target) -> bool,
    /// A function without such an opcode is safe.
    needs: fn(Opcode) -> bool,
    /// Adds the risks that an instruction begins.
    begin: fn(InstRef, &mut Risks),
    /// Adds what a risk becomes after an instruction, if anything.
    advance: fn(Risk, InstRef, &mut Risks),
    /// What must come before an instruction that would complete the sequence.
    cure: fn(Risk, InstRef) -> Option<Cure>,
}

/// A hazard's sequence, seen in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Risk {
    reg: PhysReg,
    stage: Stage,
    /// The VALU instructions since, and the transcendental ones among them.
    valus: u8,
    transcendentals: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Begun,
    ExecWritten,
    /// With the second VGPR.
    BothWritten(PhysReg),
    MaskOverwritten(Dependency),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cure {
    Await(Dependency),
    Nop,
    /// Any VALU instruction but `V_NOP`. Moving a register to itself is one.
    Touch(PhysReg),
}

#[derive(Clone, Default)]
struct Risks(SmallVec<[Risk; 8]>);

impl Risks {
    fn begin(&mut self, reg: PhysReg) {
        self.add_once(Risk { reg, stage: Stage::Begun, valus: 0, transcendentals: 0 });
    }

    fn add(&mut self, risk: Risk) {
        self.0.push(risk);
    }

    /// Returns whether `risk` is new.
    fn add_once(&mut self, risk: Risk) -> bool {
        let is_new = !self.0.contains(&risk);
        self.0.extend(is_new.then_some(risk));
        is_new
    }
}

impl InFlight for Risks {
    fn absorb(&mut self, other: &Self) -> bool {
        other.0.iter().filter(|&&risk| self.add_once(risk)).count() > 0
    }
}

pub(super) fn cure(func: &mut Function) {
    for hazard in &table::HAZARDS {
        if (hazard.affects)(func.target) && func.all_insts().any(|inst| (hazard.needs)(inst.opcode())) {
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
            guards.extend(cures.into_iter().map(|cure| (position, cure.instruction())));
            before.into_iter().for_each(|risk| (self.advance)(risk, inst, risks));
            (self.begin)(inst, risks);
        }
    }
}

impl Cure {
    fn instruction(self) -> NewInst {
        match self {
            Self::Await(dependency) => NewInst::listing(op::S_WAITCNT_DEPCTR, [dependency.encode().into()]),
            Self::Nop => NewInst::new(op::V_NOP_e32),
            Self::Touch(reg) => NewInst::listing(op::V_MOV_B32_e32, [reg.into(), reg.into()]),
        }
    }
}
