//! Follows each load forwards until a wait proves that it is complete, and reports any use of its result on the way.

use super::paths::{Direction, Paths, Point, Seen};
use super::{Cause, MissingWait};
use crate::ir::{InstRef, MemFlags, MemOperand, RegFlags, RegOperand};
use crate::llvm_ir::address_space;
use crate::target::{Counter, Events, Flags, PhysReg, op};

/// An outstanding load, tracked for one counter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Load<'f> {
    /// [`PhysReg::NONE`] for a load to LDS.
    result: PhysReg,
    counter: Counter,
    /// The kinds of operation that complete in order with this one.
    queue: Events,
    /// How many of those have been issued since.
    younger: u8,
    /// The address of a scalar load from memory that may change, or the address in LDS that the load fills.
    pointer: Option<&'f str>,
}

pub(super) fn check(paths: &Paths, found: &mut Vec<MissingWait>) {
    let mut seen = Seen::default();
    for (point, inst) in paths.insts() {
        let Some((result, access)) = destination(inst) else { continue };
        let pointer = access.and_then(|access| inst.func.pointer_of(access));
        for counter in inst.isa().counters.counting(events(inst) & Events::WITH_RESULTS) {
            let queue = if is_out_of_order(inst) { Events::empty() } else { counter.queue_of(events(inst)) };
            follow(paths, point, inst, Load { result, counter, queue, younger: 0, pointer }, &mut seen, found);
        }
    }
}

/// The register that `inst` fills, and the memory that others must not touch until it is complete.
fn destination(inst: InstRef<'_>) -> Option<(PhysReg, Option<&MemOperand>)> {
    if inst.desc().loads_to_lds() {
        let fills_lds = |access: &&MemOperand| access.address_space == address_space::LDS && access.is(MemFlags::STORE);
        return Some((PhysReg::NONE, Some(inst.mem_operands().find(fills_lds)?)));
    }
    let is_mutable = |access: &&MemOperand| inst.is(Flags::SMEM) && !access.is(MemFlags::INVARIANT);
    Some((inst.result()?.physical_reg()?, inst.mem_operands().find(is_mutable)))
}

/// Whether `inst` is a flat access that may overtake others, or be overtaken, on both of its counters.
pub(super) fn is_out_of_order(inst: InstRef) -> bool {
    let has_two_counters = || events(inst).contains(Events::LDS) && events(inst) != Events::LDS;
    inst.is(Flags::FLAT) && !inst.isa().counters.orders_flat_accesses && has_two_counters()
}

/// The events that `inst` counts as. A flat access counts as both LDS and global, unless its memory operands name one
/// address space.
pub(in crate::verify) fn events(inst: InstRef) -> Events {
    let possible = inst.desc().events();
    if !inst.is(Flags::FLAT) || !possible.contains(Events::LDS) {
        return possible;
    }
    // A workgroup that is split has no LDS.
    if inst.func.target.tg_split {
        return possible - Events::LDS;
    }
    let reached = inst.mem_operands().map(|access| match access.address_space {
        address_space::FLAT => possible,
        address_space::LDS => Events::LDS,
        _ => possible - Events::LDS,
    });
    reached.reduce(Events::union).unwrap_or(possible)
}

fn follow<'f>(
    paths: &Paths<'f>,
    point: Point,
    producer: InstRef,
    load: Load<'f>,
    seen: &mut Seen<Load<'f>>,
    found: &mut Vec<MissingWait>,
) {
    paths.follow(point, Direction::Forward, load, seen, |inst, load| {
        if let Some(wait) = inst.wait() {
            // If the load were still outstanding, all younger ones would be too. So a count of at most `younger` proves
            // it complete.
            return (wait[load.counter] > load.younger).then_some(load);
        }
        if let Some((operand, cause)) = load.conflict(inst) {
            found.push(MissingWait { producer: producer.id, consumer: inst.id, operand, cause });
            return None;
        }
        // Stop at a call, because a callee starts with a wait. Also stop at a load that overwrites the whole result,
        // which has its own search.
        let result = inst.result().and_then(RegOperand::physical_reg);
        if inst.is(Flags::CALL) || result.is_some_and(|result| result.contains(load.result)) {
            return None;
        }
        let is_younger = inst.desc().events().intersects(load.queue) && !is_out_of_order(inst);
        Some(Load { younger: (load.younger + u8::from(is_younger)).min(load.counter.max - 1), ..load })
    });
}

impl Load<'_> {
    fn conflict(self, inst: InstRef) -> Option<(Option<usize>, Cause)> {
        if self.result == PhysReg::NONE {
            let is_read =
                |access: &MemOperand| access.is(MemFlags::LOAD) && inst.func.pointer_of(access) == self.pointer;
            let reads = inst.is(Flags::DS) && self.pointer.is_some() && inst.mem_operands().any(is_read);
            return reads.then_some((None, Cause::LoadToLds(self.counter)));
        }
        let touched = inst.regs().find(|&(index, operand)| self.is_disturbed_by(inst, index, operand));
        let is_return = matches!(inst.opcode(), op::SI_RETURN | op::S_SETPC_B64_return);
        if touched.is_some() || is_return {
            return Some((touched.map(|(index, _)| index), Cause::Load(self.counter)));
        }
        let is_to_pointer =
            |access: &MemOperand| access.is(MemFlags::STORE) && inst.func.pointer_of(access) == self.pointer;
        let overtakes = self.pointer.is_some() && inst.mem_operands().any(is_to_pointer);
        overtakes.then_some((None, Cause::StoreAfterScalarLoad(self.counter)))
    }

    fn is_disturbed_by(self, inst: InstRef, index: usize, operand: RegOperand) -> bool {
        let Some(reg) = operand.physical_reg() else { return false };
        // A VALU instruction writes one half by writing back the other.
        let writes_half = operand.is_def() && inst.is(Flags::VALU) && reg.lanes() == 1;
        if !(if writes_half { reg.first_dword() } else { reg }).overlaps(self.result) {
            return false;
        }
        // The hardware accesses an opcode's own implicit operands, but not the ones that LLVM adds to record liveness.
        let is_real = !operand.is(RegFlags::IMPLICIT) || reg.place().is_none() || inst.is(Flags::VALU | Flags::SOP1);
        let is_kept_half = inst.tied_def(index).is_some() && inst.is(Flags::LOADS) && !inst.is(Flags::STORES);
        let writes_in_order = inst.isa().counters.orders_register_writes
            && self.counter.counts(Events::VECTOR_LOAD)
            && inst.desc().events() == Events::VECTOR_LOAD;
        is_real && if operand.is_def() { !writes_in_order } else { operand.reads() && !is_kept_half }
    }
}
