//! Infers the chip, the size of a wave and the use of true16 from code that comes with no IR.

use super::infer::Entry;
use crate::ir::{Function, InstRef, RegFlags};
use crate::syntax::targets::Signs;
use crate::target::{Bank, Chip, Features, File, Flags, PhysReg, Release, Role, Target, Wave, op};

/// A chip for each set of opcodes. Of those that fit equally well, the first is taken.
const CANDIDATES: [&str; 7] = ["gfx1100", "gfx1150", "gfx1201", "gfx942", "gfx950", "gfx90a", "gfx1030"];

/// What the functions of one compilation show.
pub(super) fn of(functions: &[Function], release: Release) -> Signs {
    let insts = || functions.iter().flat_map(Function::all_insts);
    let votes_for_wave64: i64 = insts().filter_map(wave).map(|wave| wave.pick(-1, 1)).sum();
    let wave = (votes_for_wave64 != 0).then_some(if votes_for_wave64 > 0 { Wave::W64 } else { Wave::W32 });

    let names_half =
        |inst: InstRef| inst.regs().any(|(_, reg)| inst.func.lanes(reg) == 1 && inst.func.bank(reg.reg) == Bank::Vgpr);
    let avoids_halves = || insts().any(|inst| inst.desc().related.true16.is_some());
    let true16 = if insts().any(names_half) { Some(true) } else { avoids_halves().then_some(false) };

    let needed = functions.iter().map(features_shown_by).fold(Features::empty(), Features::union);
    let has_scratch_buffer = functions.iter().any(has_scratch_buffer);
    let misfits = |target: Target| {
        let has_agprs = target.chip.has(Features::AGPRS);
        usize::from(!target.chip.has(needed))
            + usize::from(has_scratch_buffer && target.chip.has(Features::ARCHITECTED_FLAT_SCRATCH))
            + usize::from(has_agprs && wave == Some(Wave::W32))
            + functions.iter().filter(|func| has_foreign_waits(func, target)).count()
            + insts().filter(|&inst| is_foreign(inst, target)).count()
    };
    let candidates = CANDIDATES.into_iter().filter_map(Chip::named);
    let fits = |&chip: &Chip| misfits(Target::in_release(chip, release));
    Signs {
        chip: candidates.clone().find(|chip| fits(chip) == 0).or_else(|| candidates.min_by_key(fits)),
        wave,
        true16,
    }
}

/// Selection may emit a short form that the chip has only in the long encoding.
fn is_foreign(inst: InstRef, target: Target) -> bool {
    let desc = target.isa.desc(inst.opcode());
    !desc.is_available() && desc.related.e64.is_none()
}

fn features_shown_by(func: &Function) -> Features {
    let mut features = Features::empty();
    for inst in func.all_insts() {
        if inst.is(Flags::SOP1 | Flags::SOP2 | Flags::SOPC) && inst.desc().implicit_uses().contains(&PhysReg::MODE) {
            features |= Features::SALU_FLOAT;
        }
        for (reg, _) in inst.physical_regs() {
            features |= match reg.place() {
                Some((File::AGPR, _)) => Features::AGPRS,
                Some((File::TTMP, 7 | 9)) => Features::ARCHITECTED_SGPRS,
                _ => Features::empty(),
            };
        }
    }
    if func.vregs.iter().any(|(_, data)| data.class.bank() == Bank::Agpr || data.class.is_aligned()) {
        features |= Features::AGPRS;
    }
    features
}

/// Whether scratch memory is reached through a buffer descriptor. That comes first among a kernel's inputs.
fn has_scratch_buffer(func: &Function) -> bool {
    const PLACEHOLDER: PhysReg = PhysReg::special("private_rsrc_reg");
    const DESCRIPTOR: PhysReg = File::SGPR.tuple(0, 4);
    let shows = |inst: InstRef| {
        let is_private =
            || inst.mem_operands().any(|access| access.address_space == crate::llvm_ir::address_space::SCRATCH);
        let is_passed = |reg| reg == DESCRIPTOR && inst.is(Flags::CALL);
        inst.is(Flags::MUBUF) && is_private()
            || inst.physical_regs().any(|(reg, _)| reg == PLACEHOLDER || is_passed(reg))
    };
    func.all_insts().any(shows) || Entry::of(func).leaves_room_for_scratch_buffer()
}

/// Whether an `S_WAITCNT` is not one that llc would write for `target`. Only graphics code waits for exports.
fn has_foreign_waits(func: &Function, target: Target) -> bool {
    let counters = target.isa.counters;
    let has_exports = func.all_insts().any(|inst| inst.is(Flags::EXPORT | Flags::LDSDIR | Flags::GWS));
    let mut waits = func.all_insts().filter(|inst| inst.opcode() == op::S_WAITCNT).map(|inst| inst.field(Role::Simm16));
    waits.any(|wait| {
        wait & !counters.waitcnt_bits != 0 || wait != 0 && !has_exports && !wait & counters.export_bits != 0
    })
}

/// By the width of a thread mask, or of EXEC where an instruction names it.
fn wave(inst: InstRef) -> Option<Wave> {
    inst.regs().find_map(|(index, reg)| {
        let is_named = !reg.is(RegFlags::IMPLICIT);
        let is_mask = match reg.physical_reg() {
            Some(PhysReg::EXEC) => is_named,
            Some(PhysReg::VCC_LO) if !is_named => true,
            // Wave64 code reads each half of EXEC on its own too, as for V_MBCNT.
            Some(PhysReg::EXEC_LO) => is_named && (reg.is_def() || inst.is(Flags::SOP2)),
            _ => inst.spec(index).is_some_and(|spec| spec.is_thread_mask()),
        };
        [Wave::W32, Wave::W64].into_iter().find(|wave| is_mask && wave.exec().lanes() == inst.func.lanes(reg))
    })
}
