//! Questions about an instruction that do not depend on how it is decoded.

use super::transfer;
use crate::interp::machine::place::Place;
use crate::ir::InstRef;
use crate::target::{Family, Flags, PhysReg, Role, op};

pub(in crate::interp::machine) fn writes_exec(inst: InstRef) -> bool {
    inst.writes_phys(PhysReg::EXEC) || inst.desc().implicit_defs().contains(&PhysReg::EXEC)
}

/// Whether the instruction ignores EXEC, although it writes a VGPR.
pub(in crate::interp::machine) fn is_whole_wave(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::WWM_COPY | op::SI_SPILL_WWM_V32_SAVE | op::SI_SPILL_WWM_V32_RESTORE)
}

pub(super) fn unsupported_message(inst: InstRef) -> String {
    let what = if inst.is_inline_asm() { "inline assembly" } else { inst.opcode_name() };
    format!("mirlane cannot execute {what}")
}

/// Whether `inst` is a wait, a hint or cache control. These do nothing here, since instructions complete in order and
/// there are no caches.
pub(super) fn has_no_effect(inst: InstRef) -> bool {
    use Family::*;
    const RELEASE_VGPRS: i64 = 3;
    match inst.opcode().family() {
        S_SENDMSG => inst.field(Role::Simm16) == RELEASE_VGPRS,
        S_NOP | V_NOP | V_PIPEFLUSH | DS_NOP | S_CLAUSE | S_DELAY_ALU | S_SLEEP | S_WAKEUP | S_SETPRIO
        | S_INST_PREFETCH => true,
        S_WAITCNT | S_WAITCNT_DEPCTR | S_WAITCNT_EXPCNT | S_WAITCNT_LGKMCNT | S_WAITCNT_VMCNT | S_WAITCNT_VSCNT => true,
        S_WAIT_LOADCNT | S_WAIT_STORECNT | S_WAIT_DSCNT | S_WAIT_KMCNT | S_WAIT_IDLE | S_WAIT_EVENT => true,
        S_DCACHE_INV | S_GL1_INV | S_ICACHE_INV => true,
        S_INCPERFLEVEL | S_DECPERFLEVEL | S_TTRACEDATA | S_TTRACEDATA_IMM | S_VERSION => true,
        BUNDLE | ADJCALLSTACKUP | ADJCALLSTACKDOWN | ANNOTATION_LABEL | RELOC_NONE => true,
        _ => inst.is(Flags::META) || transfer::is_empty_asm(inst),
    }
}

/// A physical register that `inst` names and the interpreter lacks, such as an AGPR.
pub(super) fn missing_register(inst: InstRef) -> Option<PhysReg> {
    inst.regs().filter_map(|(_, operand)| operand.physical_reg()).find(|&reg| Place::physical(reg) == Place::NOWHERE)
}
