//! GFX11's hazards for compute code, as LLVM 22's hazard recognizer has them.

use super::state_machine::{Cure, Hazard, Risk, Risks, Stage};
use crate::ir::{InstRef, RegOperand};
use crate::target::{Dependency, Flags, PhysReg, Role, Wave, op};

/// Cures that are VALU instructions come first, since the later rows must see them.
pub(super) const HAZARDS: [Hazard; 5] =
    [PERMLANE_AFTER_CMPX, WMMA_AFTER_WMMA, TRANSCENDENTAL_USE, PARTIAL_FORWARDING, MASK_OVERWRITE];

/// A compare writes EXEC, and the next VALU instruction is a permlane.
const PERMLANE_AFTER_CMPX: Hazard = Hazard {
    affects: |_| true,
    needs: |desc| desc.opcode.is_permlane(),
    begin: |inst, risks| {
        if inst.is(Flags::VALU) && inst.writes_phys(PhysReg::EXEC) {
            risks.begin(PhysReg::EXEC);
        }
    },
    advance: |risk, inst, risks| {
        if !inst.is(Flags::VALU) || matches!(inst.opcode(), op::V_NOP_e32 | op::V_NOP_e64) {
            risks.add(risk);
        }
    },
    cure: |_, inst| inst.reg(Role::Src0)?.physical_reg().filter(|_| inst.opcode().is_permlane()).map(Cure::Touch),
};

/// A matrix product's result is a factor of the next VALU instruction, another matrix product.
const WMMA_AFTER_WMMA: Hazard = Hazard {
    affects: |_| true,
    needs: |desc| desc.is(Flags::WMMA),
    begin: |inst, risks| begin_for_results(inst, Flags::WMMA, risks),
    advance: |risk, inst, risks| {
        if !inst.is(Flags::VALU) {
            risks.add(risk);
        }
    },
    cure: |risk, inst| {
        let is_factor = |role| inst.reg(role).is_some_and(|factor| factor.overlaps(risk.reg));
        (inst.is(Flags::WMMA) && (is_factor(Role::Src0) || is_factor(Role::Src1))).then_some(Cure::Nop)
    },
};

/// A VALU instruction reads a transcendental result, with at most five VALU instructions between,
/// and at most one of those transcendental.
const TRANSCENDENTAL_USE: Hazard = Hazard {
    affects: |target| target.chip.has_transcendental_hazard(),
    needs: |desc| desc.is(Flags::TRANS),
    begin: |inst, risks| begin_for_results(inst, Flags::TRANS, risks),
    advance: |risk, inst, risks| {
        if let Some(risk) = aged(risk, inst).filter(|risk| risk.valus <= 5 && risk.transcendentals <= 1) {
            risks.add(risk);
        }
    },
    cure: |risk, inst| valu_sources(inst).any(|source| source.overlaps(risk.reg)).then_some(AWAIT_VGPRS),
};

/// A VALU instruction reads two VGPRs that were written on either side of a scalar write of EXEC,
/// with at most two VALU instructions between the writes and at most four since.
const PARTIAL_FORWARDING: Hazard = Hazard {
    affects: |target| target.wave == Wave::W64,
    needs: |desc| desc.is(Flags::VALU),
    begin: |inst, risks| begin_for_results(inst, Flags::VALU, risks),
    advance: |risk, inst, risks| {
        let Some(mut aged) = aged(Risk { transcendentals: 0, ..risk }, inst) else { return };
        match risk.stage {
            Stage::Begun if !inst.is(Flags::VALU) && inst.writes_phys(PhysReg::EXEC) => aged.stage = Stage::ExecWritten,
            Stage::ExecWritten if inst.is(Flags::VALU) => {
                for second in vector_results(inst) {
                    risks.add(Risk { stage: Stage::BothWritten(second), valus: 0, ..aged });
                }
            }
            _ => {}
        }
        if aged.valus <= if matches!(aged.stage, Stage::BothWritten(_)) { 4 } else { 2 } {
            risks.add(aged);
        }
    },
    cure: |risk, inst| {
        let Stage::BothWritten(second) = risk.stage else { return None };
        let reads_second_too = |first| valu_sources(inst).any(|other| other != first && other.overlaps(second));
        valu_sources(inst).filter(|source| source.overlaps(risk.reg)).any(reads_second_too).then_some(AWAIT_VGPRS)
    },
};

/// A VALU instruction reads an SGPR as its thread mask, and an ALU instruction overwrites it. A later
/// read may then see the old value, so the cure follows the write at once.
const MASK_OVERWRITE: Hazard = Hazard {
    affects: |target| target.wave == Wave::W64,
    needs: |desc| desc.is(Flags::VALU),
    begin: |inst, risks| {
        let is_mask = |&(index, operand): &(usize, RegOperand)| {
            operand.is_use() && inst.spec(index).map_or(operand.overlaps(PhysReg::VCC), |spec| spec.is_thread_mask())
        };
        if inst.is(Flags::VALU) {
            let masks = inst.regs().filter(is_mask).filter_map(|(_, mask)| mask.physical_reg());
            masks.filter(|&mask| mask != PhysReg::EXEC).flat_map(PhysReg::dwords).for_each(|half| risks.begin(half));
        }
    },
    advance: |risk, inst, risks| {
        let stage = if !inst.writes_phys(risk.reg) {
            risk.stage
        } else if inst.is(Flags::SALU) {
            Stage::MaskOverwritten(Dependency::SaluWritesSgpr)
        } else if !inst.is(Flags::VALU) {
            return;
        } else if PhysReg::VCC.contains(risk.reg) {
            Stage::MaskOverwritten(Dependency::ValuWritesVcc)
        } else {
            Stage::MaskOverwritten(Dependency::ValuWritesSgpr)
        };
        risks.add(Risk { stage, ..risk });
    },
    cure: |risk, _| match risk.stage {
        Stage::MaskOverwritten(write) => Some(Cure::Await(write)),
        _ => None,
    },
};

const AWAIT_VGPRS: Cure = Cure::Await(Dependency::ValuWritesVgpr);

fn vector_results(inst: InstRef) -> impl Iterator<Item = PhysReg> {
    inst.defs().filter_map(RegOperand::physical_reg).filter(|reg| reg.is_vector())
}

fn begin_for_results(inst: InstRef, kind: Flags, risks: &mut Risks) {
    if inst.is(kind) {
        vector_results(inst).for_each(|result| risks.begin(result));
    }
}

fn valu_sources(inst: InstRef) -> impl Iterator<Item = PhysReg> {
    let operands = if inst.is(Flags::VALU) { inst.explicit_operands() } else { &[] };
    operands.iter().filter_map(|operand| operand.reg().filter(|reg| reg.is_use())?.physical_reg())
}

/// `risk` with `inst` counted, unless `inst` waits for all VGPR writes, as memory instructions do.
fn aged(risk: Risk, inst: InstRef) -> Option<Risk> {
    let drains = inst.is(Flags::VMEM | Flags::DS)
        || inst.opcode() == op::S_WAITCNT_DEPCTR && Dependency::ValuWritesVgpr.is_drained_by(inst.field(Role::Simm16));
    let valus = risk.valus + u8::from(inst.is(Flags::VALU));
    let transcendentals = risk.transcendentals + u8::from(inst.is(Flags::TRANS));
    (!drains).then_some(Risk { valus, transcendentals, ..risk })
}
