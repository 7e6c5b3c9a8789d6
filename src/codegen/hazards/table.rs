//! The hazards of GFX11. They are the ones that LLVM 22's hazard recognizer knows.

use super::state_machine::{Fix, Hazard, PartialMatch, PartialMatches, Progress};
use crate::ir::{InstRef, RegOperand};
use crate::target::{Dependency, Features, Flags, PhysReg, Role, Wave, op};

/// The hazards that are fixed with a VALU instruction come first, because the later ones count VALU instructions.
pub(super) const HAZARDS: [Hazard; 6] =
    [PERMLANE_AFTER_CMPX, WMMA_AFTER_WMMA, TRANSCENDENTAL_USE, PARTIAL_FORWARDING, MASK_OVERWRITE, PARAMETER_OVERWRITE];

/// A load of parameters overwrites a VGPR that a memory instruction has yet to read. A VALU instruction or an export in
/// between waits for that read.
const PARAMETER_OVERWRITE: Hazard = Hazard {
    affects: |_| true,
    needs: |_, present| present.contains(Flags::LDSDIR),
    begin: |inst, partials| {
        if inst.is(Flags::VMEM | Flags::DS) {
            inst.physical_regs().filter(|(reg, _)| reg.is_vector()).for_each(|(reg, _)| partials.begin(reg));
        }
    },
    advance: |partial, inst, partials| {
        if !inst.is(Flags::VALU | Flags::EXPORT) {
            partials.add(partial);
        }
    },
    fix: |partial, inst| {
        (inst.is(Flags::LDSDIR) && inst.writes_phys(partial.reg)).then_some(Fix::Await(Dependency::MemoryReadsVgpr))
    },
};

/// A compare writes EXEC, and the next VALU instruction is a permlane.
const PERMLANE_AFTER_CMPX: Hazard = Hazard {
    affects: |_| true,
    needs: |func, _| func.all_insts().any(|inst| inst.is(Flags::VALU) && inst.opcode().is_permlane()),
    begin: |inst, partials| {
        if inst.is(Flags::VALU) && inst.writes_phys(PhysReg::EXEC) {
            partials.begin(PhysReg::EXEC);
        }
    },
    advance: |partial, inst, partials| {
        if !inst.is(Flags::VALU) || matches!(inst.opcode(), op::V_NOP_e32 | op::V_NOP_e64) {
            partials.add(partial);
        }
    },
    fix: |_, inst| inst.reg(Role::Src0)?.physical_reg().filter(|_| inst.opcode().is_permlane()).map(Fix::Touch),
};

/// A matrix product's result is a factor of the next VALU instruction, another matrix product.
const WMMA_AFTER_WMMA: Hazard = Hazard {
    affects: |_| true,
    needs: |_, present| present.contains(Flags::WMMA),
    begin: |inst, partials| begin_for_results(inst, Flags::WMMA, partials),
    advance: |partial, inst, partials| {
        if !inst.is(Flags::VALU) {
            partials.add(partial);
        }
    },
    fix: |partial, inst| {
        let is_factor = |role| inst.reg(role).is_some_and(|factor| factor.overlaps(partial.reg));
        (inst.is(Flags::WMMA) && (is_factor(Role::Src0) || is_factor(Role::Src1))).then_some(Fix::Nop)
    },
};

/// A VALU instruction reads a transcendental result, with at most five VALU instructions between,
/// and at most one of those transcendental.
const TRANSCENDENTAL_USE: Hazard = Hazard {
    affects: |target| target.chip.has(Features::VALU_TRANS_USE_HAZARD),
    needs: |_, present| present.contains(Flags::TRANS),
    begin: |inst, partials| begin_for_results(inst, Flags::TRANS, partials),
    advance: |partial, inst, partials| {
        if let Some(partial) = aged(partial, inst).filter(|partial| partial.valus <= 5 && partial.transcendentals <= 1)
        {
            partials.add(partial);
        }
    },
    fix: |partial, inst| valu_sources(inst).any(|source| source.overlaps(partial.reg)).then_some(AWAIT_VGPRS),
};

/// A VALU instruction reads two VGPRs that were written on either side of a scalar write of EXEC,
/// with at most two VALU instructions between the writes and at most four since.
const PARTIAL_FORWARDING: Hazard = Hazard {
    affects: |target| target.wave == Wave::W64,
    needs: |_, present| present.contains(Flags::VALU),
    begin: |inst, partials| begin_for_results(inst, Flags::VALU, partials),
    advance: |partial, inst, partials| {
        let Some(mut aged) = aged(PartialMatch { transcendentals: 0, ..partial }, inst) else { return };
        match partial.progress {
            Progress::Begun if !inst.is(Flags::VALU) && inst.writes_phys(PhysReg::EXEC) => {
                aged.progress = Progress::ExecWritten
            }
            Progress::ExecWritten if inst.is(Flags::VALU) => {
                for second in vector_results(inst) {
                    partials.add(PartialMatch { progress: Progress::BothWritten(second), valus: 0, ..aged });
                }
            }
            _ => {}
        }
        if aged.valus <= if matches!(aged.progress, Progress::BothWritten(_)) { 4 } else { 2 } {
            partials.add(aged);
        }
    },
    fix: |partial, inst| {
        let Progress::BothWritten(second) = partial.progress else { return None };
        let reads_second_too = |first| valu_sources(inst).any(|other| other != first && other.overlaps(second));
        valu_sources(inst).filter(|source| source.overlaps(partial.reg)).any(reads_second_too).then_some(AWAIT_VGPRS)
    },
};

/// A VALU instruction reads an SGPR as its thread mask, and an ALU instruction then overwrites that SGPR. A later read
/// may see the old value, so the wait goes straight after the write.
const MASK_OVERWRITE: Hazard = Hazard {
    affects: |target| target.wave == Wave::W64,
    needs: |_, present| present.contains(Flags::VALU),
    begin: |inst, partials| {
        let is_mask = |&(index, operand): &(usize, RegOperand)| {
            operand.is_use() && inst.spec(index).map_or(operand.overlaps(PhysReg::VCC), |spec| spec.is_thread_mask())
        };
        if inst.is(Flags::VALU) {
            let masks = inst.regs().filter(is_mask).filter_map(|(_, mask)| mask.physical_reg());
            masks.filter(|&mask| mask != PhysReg::EXEC).flat_map(PhysReg::dwords).for_each(|half| partials.begin(half));
        }
    },
    advance: |partial, inst, partials| {
        let progress = if !inst.writes_phys(partial.reg) {
            partial.progress
        } else if inst.is(Flags::SALU) {
            Progress::MaskOverwritten(Dependency::SaluWritesSgpr)
        } else if !inst.is(Flags::VALU) {
            return;
        } else if PhysReg::VCC.contains(partial.reg) {
            Progress::MaskOverwritten(Dependency::ValuWritesVcc)
        } else {
            Progress::MaskOverwritten(Dependency::ValuWritesSgpr)
        };
        partials.add(PartialMatch { progress, ..partial });
    },
    fix: |partial, _| match partial.progress {
        Progress::MaskOverwritten(write) => Some(Fix::Await(write)),
        _ => None,
    },
};

const AWAIT_VGPRS: Fix = Fix::Await(Dependency::ValuWritesVgpr);

fn vector_results(inst: InstRef) -> impl Iterator<Item = PhysReg> {
    inst.defs().filter_map(RegOperand::physical_reg).filter(|reg| reg.is_vector())
}

fn begin_for_results(inst: InstRef, kind: Flags, partials: &mut PartialMatches) {
    if inst.is(kind) {
        vector_results(inst).for_each(|result| partials.begin(result));
    }
}

fn valu_sources(inst: InstRef) -> impl Iterator<Item = PhysReg> {
    let operands = match inst.is(Flags::VALU) {
        true => inst.explicit_operands(),
        false if inst.is_inline_asm() => inst.operands(),
        false => &[],
    };
    operands.iter().filter_map(|operand| operand.reg().filter(|reg| reg.is_use())?.physical_reg())
}

/// `partial` after `inst` has run. `None` if `inst` waits for all VGPR writes, as memory instructions do.
fn aged(partial: PartialMatch, inst: InstRef) -> Option<PartialMatch> {
    let drains = inst.is(Flags::VMEM | Flags::DS | Flags::EXPORT)
        || inst.opcode() == op::S_WAITCNT_DEPCTR && Dependency::ValuWritesVgpr.is_drained_by(inst.field(Role::Simm16));
    let valus = partial.valus + u8::from(inst.is(Flags::VALU));
    let transcendentals = partial.transcendentals + u8::from(inst.is(Flags::TRANS));
    (!drains).then_some(PartialMatch { valus, transcendentals, ..partial })
}
