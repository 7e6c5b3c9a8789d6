//! The memory legalizer: adds the waits, cache invalidations and cache policies that LLVM's memory model requires on
//! GFX11.
//!
//! Before: atomics, fences and volatile accesses state what they need in their memory operands. After: the code
//! provides it with soft waits, and no `ATOMIC_FENCE` is left.
//!
//! ```text
//!                                                               $vgpr0 = GLOBAL_LOAD_DWORD ... glc
//! $vgpr0 = GLOBAL_LOAD_DWORD ... :: (load acquire)      =>      S_WAITCNT_soft vmcnt(0)
//!                                                               BUFFER_GL1_INV
//!                                                               BUFFER_GL0_INV
//! ```
//!
//! Each compute unit has an L0 cache, and each group of units shares an L1. A workgroup spans two units, unless it runs
//! in CU mode. L2 is coherent for the whole device.

mod ordering;
#[cfg(test)]
mod tests;

use super::waits;
use crate::ir::{Emitter, Function, Inst, InstRef, MemFlags, MemOperand, NewInst};
use crate::llvm_ir::IrModule;
use crate::target::cache_policy::{DLC, GLC, SLC};
use crate::target::gfx11::{LGKM_CNT, VM_CNT, VS_CNT};
use crate::target::{Counter, Flags, Role, Wait, op};
use ordering::{AccessInfo, FenceScopes, Ordering, Scope, Spaces};

pub(super) fn enforce(func: &mut Function, module: &IrModule) {
    if !func.all_insts().any(has_requirements) {
        return;
    }
    let has_fences = func.all_insts().any(|inst| inst.opcode() == op::ATOMIC_FENCE);
    let fences = if has_fences { FenceScopes::of(func, module) } else { FenceScopes::default() };
    func.expand_insts(|out, id| {
        let inst = out.func.inst(id);
        if inst.opcode() == op::ATOMIC_FENCE {
            let ordering = fences.ordering(inst);
            OrderingEmitter { ordering, ordered: Spaces::all(), out }.fence();
        } else if is_access(inst) {
            access(out, id);
        } else {
            return None;
        }
        Some(())
    });
}

fn is_access(inst: InstRef) -> bool {
    inst.is(Flags::VMEM | Flags::DS) && inst.is(Flags::LOADS | Flags::STORES)
}

/// Whether `inst` is a fence, or an access that is not known to be plain.
fn has_requirements(inst: InstRef) -> bool {
    let is_plain = |access: &MemOperand| access.is_simple() && !access.is(MemFlags::NON_TEMPORAL);
    inst.opcode() == op::ATOMIC_FENCE
        || is_access(inst) && (inst.mem_operands().len() == 0 || !inst.mem_operands().all(is_plain))
}

fn access(out: &mut Emitter, id: Inst) {
    let inst = out.func.inst(id);
    let AccessInfo { ordering, spaces, is_volatile, is_non_temporal } = AccessInfo::of(inst);
    let (loads, stores) = (inst.is(Flags::LOADS), inst.is(Flags::STORES));
    let own_counter = if inst.result().is_some() { VM_CNT } else { VS_CNT };
    let ordered = if ordering.spans_spaces { Spaces::all() } else { spaces };
    let mut emitter = OrderingEmitter { ordering, ordered, out };

    let is_plain = !ordering.is_atomic && loads != stores;
    let policy = match (is_plain, loads) {
        (false, _) if !stores && spaces.contains(Spaces::GLOBAL) && emitter.leaves_l0() => GLC,
        (false, _) => 0,
        (true, true) if is_volatile => GLC | DLC,
        (true, false) if is_volatile => DLC,
        (true, true) if is_non_temporal => SLC | DLC,
        (true, false) if is_non_temporal => GLC | SLC | DLC,
        (true, _) => 0,
    };
    if ordering.releases {
        emitter.wait(ordered, &[VM_CNT, VS_CNT]);
    }
    emitter.keep_with_policy(id, policy);
    if ordering.acquires && loads {
        emitter.wait(spaces, &[own_counter]);
        emitter.invalidate();
    } else if is_plain && is_volatile && spaces != Spaces::LDS {
        emitter.emit_wait([own_counter]);
    }
}

/// Emits the waits and invalidations for one access or fence.
struct OrderingEmitter<'e, 'f> {
    ordering: Ordering,
    /// The address spaces that it orders.
    ordered: Spaces,
    out: &'e mut Emitter<'f>,
}

impl OrderingEmitter<'_, '_> {
    /// Whether the threads in scope may use different L0 caches.
    fn leaves_l0(&self) -> bool {
        self.ordering.scope > if self.out.func.target.cu_mode { Scope::Workgroup } else { Scope::Wave }
    }

    fn fence(&mut self) {
        self.wait(self.ordered, &[VM_CNT, VS_CNT]);
        if self.ordering.acquires {
            self.invalidate();
        }
    }

    /// Waits for the earlier accesses to `spaces`. For global memory, it waits only on `counters`.
    fn wait(&mut self, spaces: Spaces, counters: &[Counter]) {
        if self.ordering.scope == Scope::Wave {
            return;
        }
        // All waves see LDS in one order, so it needs a wait only to be ordered with other memory.
        let lds = (spaces.contains(Spaces::LDS) && self.ordering.spans_spaces).then_some(LGKM_CNT);
        let global = counters.iter().copied().filter(|_| spaces.contains(Spaces::GLOBAL));
        self.emit_wait(global.chain(lds));
    }

    fn emit_wait(&mut self, counters: impl IntoIterator<Item = Counter>) {
        let mut wait = Wait::NONE;
        counters.into_iter().for_each(|counter| wait[counter] = 0);
        for new in waits::soft(self.out.isa(), wait) {
            self.out.emit(new);
        }
    }

    /// Invalidates L1 before L0. In the other order, L0 could refill from stale lines of L1.
    fn invalidate(&mut self) {
        let isa = self.out.isa();
        if self.ordered.contains(Spaces::GLOBAL) && self.leaves_l0() {
            if self.ordering.scope == Scope::Device {
                self.out.emit(NewInst::new(isa, op::BUFFER_GL1_INV));
            }
            self.out.emit(NewInst::new(isa, op::BUFFER_GL0_INV));
        }
    }

    fn keep_with_policy(&mut self, id: Inst, policy: i64) {
        let inst = self.out.func.inst(id);
        if policy != 0 && inst.desc().has(Role::Cpol) {
            let new = inst.to_new().with(Role::Cpol, inst.field(Role::Cpol) | policy);
            self.out.func.replace_inst(id, &new);
        }
        self.out.keep(id);
    }
}
