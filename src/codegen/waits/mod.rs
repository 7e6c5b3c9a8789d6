//! Waits for memory.
//!
//! Before: registers are physical, and the memory model has left its needs as `_soft` waits.
//! After: nothing touches a register that a load has yet to write. Each wait comes as late, and lets
//! as much stay outstanding, as it can; but a loop's inputs are awaited once, before the loop.
//!
//! ```text
//! $vgpr1 = GLOBAL_LOAD_DWORD ...           $vgpr1 = GLOBAL_LOAD_DWORD ...
//! $vgpr2 = GLOBAL_LOAD_DWORD ...     =>    $vgpr2 = GLOBAL_LOAD_DWORD ...
//!                                          S_WAITCNT vmcnt(1)
//! $vgpr3 = V_NOT_B32_e32 $vgpr1            $vgpr3 = V_NOT_B32_e32 $vgpr1
//! ```

mod loop_inputs;
mod scoreboard;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use super::guards::{self, Guards};
use crate::ir::{Block, Convention, Function, IdVec, InstRef, MemoryAccess, NewInst, RegFlags, RegOperand};
use crate::target::{Counter, Events, Flags, Opcode, PhysReg, Role, Wait, op};
use loop_inputs::Vgprs;
use scoreboard::Scoreboard;

pub(super) fn insert(func: &mut Function) {
    let mut on_entry = Scoreboard::default();
    let is_called = func.convention() != Convention::Kernel;
    if is_called {
        on_entry.issue(Events::VECTOR_STORE, None);
    }
    let planner = Planner {
        func,
        loop_inputs: loop_inputs::read_by_next_loop(func),
        scalar_pointers: func.all_insts().flat_map(mutable_scalar_loads).map(MemoryAccess::pointer).collect(),
    };
    let mut plan = guards::plan(func, on_entry, |block, state, guards| planner.guard(block, state, guards));
    if let Some(&entry) = func.layout.first().filter(|_| is_called) {
        // The caller waits for nothing, not even for exports.
        plan[entry].insert(0, (0, NewInst::listing(op::S_WAITCNT, [0.into()])));
    }
    guards::insert(func, plan);
    func.retain_insts(|inst| !is_soft(inst.opcode()));
}

/// Instructions that ask for `wait`, and that [`insert`] drops where the counters are idle.
pub(super) fn soft(wait: Wait) -> impl Iterator<Item = NewInst> {
    spelled(wait, op::S_WAITCNT_soft, op::S_WAITCNT_VSCNT_soft)
}

fn is_soft(opcode: Opcode) -> bool {
    matches!(opcode, op::S_WAITCNT_soft | op::S_WAITCNT_VSCNT_soft)
}

fn spelled(wait: Wait, for_results: Opcode, for_stores: Opcode) -> impl Iterator<Item = NewInst> {
    let (results, stores) = (wait.encode(), wait[Counter::Vs]);
    let no_register = RegOperand::from(PhysReg::NULL).with(RegFlags::UNDEF).into();
    let results = (results != Wait::NONE.encode()).then(|| NewInst::listing(for_results, [results.into()]));
    let stores = (stores != Wait::ANY).then(|| NewInst::listing(for_stores, [no_register, i64::from(stores).into()]));
    results.into_iter().chain(stores)
}

fn mutable_scalar_loads(inst: InstRef<'_>) -> impl Iterator<Item = MemoryAccess<'_>> {
    let accesses = inst.is(Flags::SMEM).then(|| inst.memory_accesses());
    accesses.into_iter().flatten().filter(|access| !access.says("invariant"))
}

struct Planner<'f> {
    func: &'f Function,
    loop_inputs: IdVec<Block, Vgprs>,
    /// The addresses of the scalar loads that a store could overtake.
    scalar_pointers: FxHashSet<Option<&'f str>>,
}

impl Planner<'_> {
    fn guard(&self, block: Block, state: &mut Scoreboard, guards: &mut Guards) {
        let mut wait_at = |position, wait, state: &mut Scoreboard| {
            let wait = state.needed_part(wait);
            if wait != Wait::NONE {
                guards.extend(spelled(wait, op::S_WAITCNT, op::S_WAITCNT_VSCNT).map(|new| (position, new)));
                state.complete(wait);
            }
        };
        let terminators = self.func.terminators_start(block);
        let mut requested = Wait::NONE;
        for (position, inst) in self.func.block_insts(block).enumerate().take(terminators) {
            match Wait::decode(inst.opcode(), inst.field(Role::Simm16)) {
                Some(wait) if is_soft(inst.opcode()) => requested = requested.and(wait),
                Some(wait) => state.complete(wait),
                None if inst.is(Flags::META) => {}
                None => {
                    wait_at(position, requested.and(self.needs(inst, state)), state);
                    requested = Wait::NONE;
                    issue(inst, state);
                }
            }
        }
        // Nothing may stand between terminators.
        let mut wait = self.func.terminators(block).fold(requested, |wait, inst| wait.and(self.needs(inst, state)));
        let inputs = &self.loop_inputs[block];
        wait[Counter::Vm] = wait[Counter::Vm].min(state.count_for(Counter::Vm, |reg| inputs.overlaps(reg)));
        wait_at(terminators, wait, state);
    }

    fn needs(&self, inst: InstRef, state: &Scoreboard) -> Wait {
        let mut wait = match inst.opcode() {
            op::S_BARRIER => return Wait::ALL,
            op::S_SETPC_B64_return => return Wait::RESULTS,
            _ if state.owes_results() => operands_need(inst, state),
            _ => Wait::NONE,
        };
        if matches!(inst.opcode(), op::BUFFER_GL0_INV | op::BUFFER_GL1_INV) {
            wait[Counter::Vm] = 0;
        }
        if inst.is(Flags::STORES) && self.may_overtake_scalar_load(inst, state) {
            wait[Counter::Lgkm] = 0;
        }
        wait
    }

    /// Scalar loads take another path to memory. LLVM goes by the pointer's name alone, however long
    /// ago the load was, so the same name counts too.
    fn may_overtake_scalar_load(&self, store: InstRef, state: &Scoreboard) -> bool {
        let is_global = store.is(Flags::VMEM) && !store.is(Flags::SCRATCH);
        let is_named = || store.memory_accesses().any(|access| self.scalar_pointers.contains(&access.pointer()));
        is_global && state.has_mutable_scalar_load() || !self.scalar_pointers.is_empty() && is_named()
    }
}

fn operands_need(inst: InstRef, state: &Scoreboard) -> Wait {
    // A callee waits for its own arguments.
    let listed = if inst.is(Flags::CALL) { inst.explicit_operands().len() } else { usize::MAX };
    let is_ordered_load = inst.opcode().events() == Events::VECTOR_LOAD;
    let mut wait = Wait::NONE;
    for (index, operand) in inst.regs().take_while(|&(index, _)| index < listed) {
        let Some(reg) = operand.physical_reg() else { continue };
        // Vector loads write in order, also where one keeps the other half of its result.
        let is_overwritten = operand.is_def() || inst.tied_def(index).is_some() && !inst.is(Flags::ATOMIC);
        let counters: &[_] =
            if is_ordered_load && is_overwritten { &[Counter::Lgkm] } else { &[Counter::Vm, Counter::Lgkm] };
        for &counter in counters {
            wait[counter] = wait[counter].min(state.count_for(counter, |result| result.overlaps(reg)));
        }
    }
    wait
}

fn issue(inst: InstRef, state: &mut Scoreboard) {
    if inst.is(Flags::CALL) {
        state.complete(Wait::RESULTS);
        state.issue(Events::VECTOR_STORE, None);
    }
    let events = inst.opcode().events();
    if !events.is_empty() {
        state.issue(events, inst.result().and_then(RegOperand::physical_reg));
        if mutable_scalar_loads(inst).next().is_some() {
            state.note_mutable_scalar_load();
        }
    }
}
