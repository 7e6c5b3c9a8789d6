//! Finds the loads of parameters that may overwrite a VGPR before an earlier instruction has finished with it.
//!
//! Hardware does not order such a load after the VALU, nor after a memory instruction that has yet to read its operands.

use super::hazards::awaits;
use super::paths::{Direction, Paths, Seen};
use super::{Cause, MissingWait};
use crate::ir::{InstRef, RegOperand};
use crate::target::{Dependency, Family, Flags, PhysReg, Role, op};

/// The value of `wait_vdst` that waits for nothing. No more VALU instructions than this can be in flight.
const NO_WAIT: i64 = 15;

/// The state of a search among the VALU instructions before a load.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ValuSearch {
    reg: PhysReg,
    /// How many of them the load lets stay in flight, and how many the search has passed.
    allowed: i64,
    passed: i64,
    /// A transcendental instruction completes out of order, so no count but zero proves anything.
    has_transcendental: bool,
}

pub(super) fn check(paths: &Paths, found: &mut Vec<MissingWait>) {
    let (mut memory_seen, mut valu_seen) = (Seen::default(), Seen::default());
    for (point, load) in paths.insts().filter(|(_, inst)| inst.is(Flags::LDSDIR)) {
        let Some(reg) = load.result().and_then(RegOperand::physical_reg) else { continue };
        let mut report = |producer: InstRef, cause| {
            found.push(MissingWait { producer: producer.id, consumer: load.id, operand: Some(0), cause });
        };
        let Waits { valu: allowed, memory } = Waits::of(load);
        if !memory {
            paths.follow(point, Direction::Backward, reg, &mut memory_seen, |inst, reg| {
                if inst.is(Flags::VMEM | Flags::DS) && inst.reads_phys(reg) {
                    report(inst, Cause::ParameterLoadAfterMemory);
                    return None;
                }
                (!completes_memory_reads(inst)).then_some(reg)
            });
        }
        if allowed > 0 {
            let search = ValuSearch { reg, allowed, passed: 0, has_transcendental: false };
            paths.follow(point, Direction::Backward, search, &mut valu_seen, |inst, mut search| {
                if completes_valu(inst) || search.passed >= NO_WAIT {
                    return None;
                }
                search.has_transcendental |= inst.is(Flags::TRANS);
                let is_valu = inst.is(Flags::VALU) && !inst.is(Flags::LDSDIR);
                if is_valu && (inst.reads_phys(search.reg) || inst.writes_phys(search.reg)) {
                    if search.passed < search.allowed || search.has_transcendental {
                        report(inst, Cause::ParameterLoadAfterValu);
                    }
                    return None;
                }
                Some(ValuSearch { passed: search.passed + i64::from(inst.is(Flags::VALU)), ..search })
            });
        }
    }
}

/// What a load of parameters waits for by itself.
struct Waits {
    /// How many VALU instructions may still be in flight.
    valu: i64,
    /// Whether all memory instructions have read their VGPRs. Only RDNA4 has a field for this.
    memory: bool,
}

impl Waits {
    fn of(load: InstRef) -> Self {
        let field = |from_end: usize| load.explicit_operands().iter().nth_back(from_end).and_then(|field| field.imm());
        match load.isa().has(op::DS_PARAM_LOAD) {
            true => Self { valu: field(1).unwrap_or(0), memory: field(0) == Some(0) },
            false => Self { valu: field(0).unwrap_or(0), memory: false },
        }
    }
}

fn completes_memory_reads(inst: InstRef) -> bool {
    inst.is(Flags::VALU | Flags::EXPORT)
        || inst.is(Flags::LDSDIR) && Waits::of(inst).memory
        || inst.opcode().family() == Family::S_WAITCNT && inst.field(Role::Simm16) == 0
        || awaits(inst, Dependency::MemoryReadsVgpr)
}

fn completes_valu(inst: InstRef) -> bool {
    inst.is(Flags::VMEM | Flags::DS | Flags::EXPORT)
        || inst.is(Flags::LDSDIR) && Waits::of(inst).valu == 0
        || awaits(inst, Dependency::ValuWritesVgpr)
}
