//! Inserts `S_WAITCNT` instructions, as LLVM's `si-insert-waitcnts` does.
//!
//! Before: registers are physical, and the memory model has stated the waits that it needs as `_soft` ones. After: no
//! instruction touches a register that a load has yet to write, and no soft wait is left.
//!
//! Each wait comes as late as possible, and leaves as many loads outstanding as possible. The exception is a load whose
//! result a loop reads: it is awaited once, before the loop, as all scalar loads are.
//!
//! ```text
//! $vgpr1 = GLOBAL_LOAD_DWORD ...           $vgpr1 = GLOBAL_LOAD_DWORD ...
//! $vgpr2 = GLOBAL_LOAD_DWORD ...     =>    $vgpr2 = GLOBAL_LOAD_DWORD ...
//!                                          S_WAITCNT vmcnt(1)
//! $vgpr3 = V_NOT_B32_e32 $vgpr1            $vgpr3 = V_NOT_B32_e32 $vgpr1
//! ```

pub(super) mod exports;
mod loop_inputs;
mod scoreboard;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::abi::Abi;
use super::dataflow::{self, Insertions};
use super::vgpr_set::VgprSet;
use crate::ir::{Block, Function, IdSet, IdVec, Inst, InstRef, MemFlags, MemOperand, NewInst, RegFlags, RegOperand};
use crate::target::gfx11::{LGKM_CNT, VM_CNT, VS_CNT, WAIT_FOR_ALL, WAIT_FOR_RESULTS, encode_wait};
use crate::target::{Events, Flags, Isa, Opcode, PhysReg, Wait, op};
use scoreboard::Scoreboard;

pub(super) fn insert(func: &mut Function) {
    let mut on_entry = Scoreboard::default();
    let is_called = !Abi::of(func).is_entry();
    if is_called {
        on_entry.issue(Events::VECTOR_STORE, None);
    }
    let planner = WaitPlanner::new(func);
    let mut plan =
        dataflow::plan(func, on_entry, |block, state, insertions| planner.visit_block(block, state, insertions));
    if let Some(&entry) = func.layout.first().filter(|_| is_called) {
        // A caller does not wait before a call, so the callee waits on every counter.
        plan[entry].insert(0, (0, NewInst::listing(func.isa(), op::S_WAITCNT, [0.into()])));
    }
    let has_soft_waits = planner.has_soft_waits;
    dataflow::insert(func, plan);
    if has_soft_waits {
        func.retain_insts(|inst| !is_soft(inst.opcode()));
    }
}

/// Soft waits for `wait`. [`insert`] turns them into real ones, or drops them if their counters are idle.
pub(super) fn soft(isa: &'static Isa, wait: Wait) -> impl Iterator<Item = NewInst> {
    wait_insts(isa, wait, op::S_WAITCNT_soft, op::S_WAITCNT_VSCNT_soft)
}

fn is_soft(opcode: Opcode) -> bool {
    matches!(opcode, op::S_WAITCNT_soft | op::S_WAITCNT_VSCNT_soft)
}

fn wait_insts(isa: &'static Isa, wait: Wait, for_results: Opcode, for_stores: Opcode) -> impl Iterator<Item = NewInst> {
    let (results, stores) = (encode_wait(wait), wait[VS_CNT]);
    let no_register = RegOperand::from(PhysReg::NULL).with(RegFlags::UNDEF).into();
    let results = (results != encode_wait(Wait::NONE)).then(|| NewInst::listing(isa, for_results, [results.into()]));
    let stores =
        (stores != Wait::ANY).then(|| NewInst::listing(isa, for_stores, [no_register, i64::from(stores).into()]));
    results.into_iter().chain(stores)
}

struct WaitPlanner<'f> {
    func: &'f Function,
    has_soft_waits: bool,
    /// The targets of back edges.
    headers: IdSet<Block>,
    /// The VGPRs that the loops after each block read. It is computed only if a load is outstanding before a loop.
    loop_inputs: OnceCell<IdVec<Block, VgprSet>>,
    /// The scalar loads that a store could overtake.
    mutable_loads: IdSet<Inst>,
    /// The IR pointers of those loads. They are collected when the first store needs them.
    scalar_pointers: OnceCell<FxHashSet<Option<&'f str>>>,
}

impl<'f> WaitPlanner<'f> {
    fn new(func: &'f Function) -> Self {
        let [mut seen, mut headers] = [(); 2].map(|()| IdSet::with_capacity(func.blocks.len()));
        let (mut mutable_loads, mut has_soft_waits) = (IdSet::default(), false);
        for &block in &func.layout {
            seen.insert(block);
            func.successors(block).filter(|&next| seen.contains(next)).for_each(|next| _ = headers.insert(next));
            for inst in func.block_insts(block) {
                has_soft_waits |= is_soft(inst.opcode());
                if inst.is(Flags::SMEM) && mutable_accesses(inst).next().is_some() {
                    mutable_loads.insert(inst.id);
                }
            }
        }
        Self {
            func,
            has_soft_waits,
            headers,
            loop_inputs: OnceCell::new(),
            mutable_loads,
            scalar_pointers: OnceCell::new(),
        }
    }

    fn visit_block(&self, block: Block, state: &mut Scoreboard, insertions: &mut Insertions) {
        let mut wait_at = |position, wait, state: &mut Scoreboard| {
            let wait = if wait == Wait::NONE { wait } else { state.needed_part(wait) };
            if wait != Wait::NONE {
                insertions.extend(
                    wait_insts(self.func.isa(), wait, op::S_WAITCNT, op::S_WAITCNT_VSCNT).map(|new| (position, new)),
                );
                state.complete(wait);
            }
        };
        let terminators = self.func.terminators_start(block);
        let mut requested = Wait::NONE;
        for (position, inst) in self.func.block_insts(block).enumerate().take(terminators) {
            match inst.wait() {
                Some(wait) if is_soft(inst.opcode()) => requested = requested.and(wait),
                Some(wait) => state.complete(wait),
                None if inst.is(Flags::META) => {}
                None => {
                    wait_at(position, requested.and(self.needs(inst, state)), state);
                    requested = Wait::NONE;
                    self.issue(inst, state);
                }
            }
        }
        // A wait cannot stand between terminators, so one wait before the first covers them all.
        let branches = self.func.block_insts(block).skip(terminators);
        let mut wait = branches.fold(requested, |wait, inst| wait.and(self.needs(inst, state)));
        if self.func.successors(block).any(|next| self.headers.contains(next)) {
            let inputs = || &self.loop_inputs.get_or_init(|| loop_inputs::read_by_next_loop(self.func))[block];
            wait[VM_CNT] = wait[VM_CNT].min(state.count_for(VM_CNT, |reg| inputs().overlaps(reg)));
            // While a scalar load is outstanding, each wait for LDS in the loop would have to be for all of it.
            if state.has_scalar_load() {
                wait[LGKM_CNT] = 0;
            }
        }
        wait_at(terminators, wait, state);
    }

    /// The wait that must precede `inst`.
    fn needs(&self, inst: InstRef, state: &Scoreboard) -> Wait {
        let mut wait = match inst.opcode() {
            op::S_BARRIER => return WAIT_FOR_ALL,
            op::S_SETPC_B64_return | op::SI_RETURN_TO_EPILOG => return WAIT_FOR_RESULTS,
            _ if state.has_pending_results() => operands_need(inst, state),
            _ => Wait::NONE,
        };
        if matches!(inst.opcode(), op::BUFFER_GL0_INV | op::BUFFER_GL1_INV) {
            wait[VM_CNT] = 0;
        }
        if inst.is(Flags::STORES) && wait[LGKM_CNT] > 0 && self.may_overtake_scalar_load(inst, state) {
            wait[LGKM_CNT] = 0;
        }
        wait
    }

    fn issue(&self, inst: InstRef, state: &mut Scoreboard) {
        if inst.is(Flags::VALU) && !inst.is(Flags::VMEM) {
            return;
        }
        if inst.is(Flags::CALL) {
            state.complete(WAIT_FOR_RESULTS);
            state.issue(Events::VECTOR_STORE, None);
        }
        let events = inst.desc().events();
        if !events.is_empty() {
            let results = inst.operands().iter().take(inst.desc().result_count());
            state.issue(events, results.filter_map(|result| result.reg()?.physical_reg()));
            if inst.is(Flags::IMAGE) {
                state.note_image_access();
            }
            if self.mutable_loads.contains(inst.id) {
                state.note_mutable_scalar_load();
            }
        }
    }

    /// Whether `store` could reach memory before an earlier scalar load does, which goes through another cache.
    ///
    /// LLVM also waits if the two have the same IR pointer, however long ago the load was. We do the same.
    fn may_overtake_scalar_load(&self, store: InstRef, state: &Scoreboard) -> bool {
        let is_global = store.is(Flags::VMEM) && !store.is(Flags::SCRATCH);
        let is_named = || {
            let pointers = self.scalar_pointers.get_or_init(|| {
                let accesses = self.mutable_loads.iter().flat_map(|load| mutable_accesses(self.func.inst(load)));
                accesses.map(|access| self.func.pointer_of(access)).collect()
            });
            !pointers.is_empty() && store.mem_operands().any(|access| pointers.contains(&self.func.pointer_of(access)))
        };
        is_global && state.has_mutable_scalar_load() || !state.is_idle(LGKM_CNT) && is_named()
    }
}

fn mutable_accesses(load: InstRef<'_>) -> impl Iterator<Item = &MemOperand> {
    load.mem_operands().filter(|access| !access.is(MemFlags::INVARIANT))
}

fn operands_need(inst: InstRef, state: &Scoreboard) -> Wait {
    // A callee waits for its own arguments.
    let listed = if inst.is(Flags::CALL) { inst.explicit_operands().len() } else { usize::MAX };
    let is_ordered_load =
        || inst.desc().events() == Events::VECTOR_LOAD && !inst.is(Flags::IMAGE) && !state.has_image_access();
    let mut wait = Wait::NONE;
    for (index, operand) in inst.regs().take_while(|&(index, _)| index < listed) {
        let Some(reg) = operand.physical_reg().filter(|&reg| state.is_pending(reg)) else { continue };
        // Vector loads complete in order, so one may overwrite another's result without a wait. That includes a D16
        // load, which keeps the other half. Samplers and ray tracing have queues of their own.
        let is_overwritten = operand.is_def() || inst.tied_def(index).is_some() && !inst.is(Flags::ATOMIC);
        let counters: &[_] = if is_overwritten && is_ordered_load() { &[LGKM_CNT] } else { &[VM_CNT, LGKM_CNT] };
        for &counter in counters {
            wait[counter] = wait[counter].min(state.count_for(counter, |result| result.overlaps(reg)));
        }
    }
    wait
}
