//! Questions about an instruction that do not depend on how it is decoded.

use super::transfer;
use crate::interp::machine::place::Place;
use crate::ir::InstRef;
use crate::target::{Family, Features, File, Flags, PhysReg, Role};

pub(in crate::interp::machine) fn writes_exec(inst: InstRef) -> bool {
    inst.writes_phys(PhysReg::EXEC) || inst.desc().implicit_defs().contains(&PhysReg::EXEC)
}

/// Whether the instruction ignores EXEC, although it writes a VGPR.
pub(in crate::interp::machine) fn is_whole_wave(inst: InstRef) -> bool {
    use Family::*;
    matches!(
        inst.opcode().family(),
        WWM_COPY
            | SI_SPILL_WWM_V32_SAVE
            | SI_SPILL_WWM_V32_RESTORE
            | SI_SPILL_WWM_AV32_SAVE
            | SI_SPILL_WWM_AV32_RESTORE
    )
}

pub(super) fn unsupported_message(inst: InstRef) -> String {
    let what = if inst.is_inline_asm() { "inline assembly" } else { inst.opcode_name() };
    format!("mirlane cannot execute {what}")
}

pub(super) fn is_wait(inst: InstRef) -> bool {
    use Family::*;
    matches!(
        inst.opcode().family(),
        S_WAITCNT
            | S_WAITCNT_DEPCTR
            | S_WAITCNT_EXPCNT
            | S_WAITCNT_LGKMCNT
            | S_WAITCNT_VMCNT
            | S_WAITCNT_VSCNT
            | S_WAIT_LOADCNT
            | S_WAIT_STORECNT
            | S_WAIT_DSCNT
            | S_WAIT_KMCNT
            | S_WAIT_IDLE
            | S_WAIT_EVENT
            | S_WAIT_SAMPLECNT
            | S_WAIT_BVHCNT
            | S_WAIT_EXPCNT
            | S_WAIT_LOADCNT_DSCNT
            | S_WAIT_STORECNT_DSCNT
    )
}

/// Whether `inst` is a wait, a hint or cache control. These do nothing here, since instructions complete in order and
/// there are no caches.
pub(super) fn has_no_effect(inst: InstRef) -> bool {
    use Family::*;
    const FLAT_SCRATCH_HALVES: [i64; 2] = [20, 21];
    match inst.opcode().family() {
        S_SENDMSG => inst.isa().behaviour().only_releases_vgprs(inst.field(Role::Simm16)),
        // Each thread finds its own stack, whatever base a prologue sets up.
        S_SETREG_B32 => {
            FLAT_SCRATCH_HALVES.contains(&(inst.field(Role::Simm16) & 63))
                && !inst.func.target.chip.has(Features::ARCHITECTED_FLAT_SCRATCH)
        }
        S_PREFETCH_DATA
        | S_PREFETCH_DATA_PC_REL
        | S_PREFETCH_INST
        | S_PREFETCH_INST_PC_REL
        | S_BUFFER_PREFETCH_DATA => true,
        S_SLEEP_VAR | S_SET_GPR_IDX_OFF | V_CLREXCP => true,
        S_DCACHE_INV_VOL | S_DCACHE_WB | S_DCACHE_WB_VOL => true,
        S_NOP | V_NOP | V_PIPEFLUSH | DS_NOP | S_CLAUSE | S_DELAY_ALU | S_SLEEP | S_WAKEUP | S_SETPRIO
        | S_INST_PREFETCH => true,
        S_DCACHE_INV | S_GL1_INV | S_ICACHE_INV => true,
        S_INCPERFLEVEL | S_DECPERFLEVEL | S_TTRACEDATA | S_TTRACEDATA_IMM | S_VERSION => true,
        BUNDLE | ADJCALLSTACKUP | ADJCALLSTACKDOWN | ANNOTATION_LABEL | RELOC_NONE => true,
        _ => is_wait(inst) || inst.is(Flags::META) || transfer::is_empty_asm(inst),
    }
}

/// A physical register that `inst` names and its chip lacks, such as an AGPR on RDNA.
pub(super) fn missing_register(inst: InstRef) -> Option<PhysReg> {
    let lacks_agprs = !inst.func.target.chip.has(Features::AGPRS);
    let is_missing = |&reg: &PhysReg| {
        Place::physical(reg) == Place::NOWHERE || lacks_agprs && matches!(reg.place(), Some((File::AGPR, _)))
    };
    inst.regs().filter_map(|(_, operand)| operand.physical_reg()).find(is_missing)
}
