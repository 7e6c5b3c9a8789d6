//! Turns a divergent branch around one load into a load and a select, where no thread can fault.
//!
//! ```text
//! bb.0: GLOBAL_STORE_DWORD %p, ...            bb.0: GLOBAL_STORE_DWORD %p, ...
//!       %1 = SI_IF %c, %bb.2                        %2 = GLOBAL_LOAD_DWORD %p
//! bb.1: %2 = GLOBAL_LOAD_DWORD %p       =>          %3 = V_CNDMASK_B32 %0, %2, %c
//! bb.2: %3 = PHI %0, %bb.0, %2, %bb.1
//!       SI_END_CF %1
//! ```
//! The threads that the guard turned away now load too. So the bytes must lie within an object of
//! known size ([`objects`]), or each of those threads must have accessed them already ([`history`]).
//! Any other load keeps its EXEC mask.

mod address;
mod dereferenceable;
mod if_conversion;
mod paths;
mod prior_accesses;
#[cfg(test)]
mod tests;

use super::optional::{Remarks, counted, is_removable, length};
use crate::analysis::terms::Terms;
use crate::analysis::{Cfg, DefUse, DivergentFlow, Masks, WorkItems, bounds};
use crate::ir::{Function, InstRef, MemFlags, RegFlags, RegOperand};
use crate::target::{Flags, PhysReg, op};
use address::Addresses;
use dereferenceable::Objects;
use if_conversion::Guard;
use paths::Paths;
use prior_accesses::History;

/// A wave in which no thread takes an arm used to skip it, so an arm must be short.
const MAX_HOISTED: u32 = 8;

pub(super) fn run(func: &mut Function, def_use: &DefUse, remarks: &mut Remarks) {
    let cfg = Cfg::new(func);
    let mut guards: Vec<_> = cfg.order.iter().filter_map(|&block| Guard::at(func, &cfg, def_use, block)).collect();
    guards.retain(|guard| guard.body(func).any(is_load));
    if guards.is_empty() {
        return;
    }
    let terms = Terms::new(func, def_use, &DivergentFlow::new(func));
    let bounds = bounds(&terms, &WorkItems::of(func));
    let addresses = Addresses::new(&terms, &bounds);
    let judge = Judge {
        func,
        def_use,
        masks: Masks::new(func, def_use),
        history: History::new(Paths { func, def_use, cfg: &cfg }, &addresses),
        objects: Objects::new(func, def_use, &terms, &bounds),
        addresses: &addresses,
    };
    guards.retain(|guard| match judge.verdict(guard) {
        Ok(why) => {
            remarks.fired(func.inst(guard.branch), format_args!("removed the guard: {why}"));
            true
        }
        Err(why) => {
            remarks.declined(func.inst(guard.branch), format_args!("kept the guard: {why}"));
            false
        }
    });
    drop(judge);
    if_conversion::flatten(func, def_use, &guards);
}

fn is_load(inst: InstRef) -> bool {
    inst.is(Flags::LOADS) && inst.is(Flags::VMEM | Flags::SMEM | Flags::DS)
}

/// A kernel argument or the address of a global, which selection reads wherever it is first needed.
fn is_lookup(inst: InstRef) -> bool {
    inst.is(Flags::SMEM) && promises(inst, MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE) && is_plain_load(inst)
}

fn promises(load: InstRef, flags: MemFlags) -> bool {
    load.mem_operands().next().is_some() && load.mem_operands().all(|access| access.is(flags))
}

/// Without a memory operand, a load may be volatile.
fn is_plain_load(load: InstRef) -> bool {
    let is_ordered = load.mem_operands().any(|access| !access.is_simple());
    promises(load, MemFlags::LOAD) && !is_ordered && !load.is(Flags::STORES | Flags::ATOMIC | Flags::SIDE_EFFECTS)
}

struct Judge<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    masks: Masks,
    history: History<'a>,
    objects: Objects<'a>,
    addresses: &'a Addresses<'a>,
}

impl Judge<'_> {
    /// Why the guard can go, or why it cannot.
    fn verdict(&self, guard: &Guard) -> Result<String, String> {
        let func = self.func;
        let mut loads: Vec<_> = guard.body(func).filter(|&inst| is_load(inst)).collect();
        if loads.iter().any(|&load| !is_lookup(load)) {
            loads.retain(|&load| !is_lookup(load));
        }
        let [load] = loads[..] else { return Err(format!("it covers {} memory accesses", loads.len())) };
        if !is_plain_load(load) {
            return Err("the load is volatile or atomic, or has no memory operand to say that it is not".into());
        }
        let others = || guard.body(func).filter(|inst| inst.id != load.id);
        if let Some(inst) = others().find(|&inst| !is_lookup(inst) && !self.is_harmless(inst)) {
            return Err(format!("it also covers {}, which must not run for other threads", inst.opcode()));
        }
        let safety = self.safety(guard, load)?;
        let hoisted: u32 = others().map(length).sum();
        if hoisted > MAX_HOISTED {
            return Err(format!("every wave would run {hoisted} more instructions, and the limit is {MAX_HOISTED}"));
        }
        let (old, new) = guard.costs(func, self.def_use).ok_or("a value that is not in a VGPR meets after it")?;
        let costs = format!("{} against {old} for the branch", counted(new, "select"));
        if new < old { Ok(format!("{safety}; {costs}")) } else { Err(format!("it is no dearer: {costs}")) }
    }

    fn safety(&self, guard: &Guard, load: InstRef) -> Result<String, String> {
        let place = self.addresses.of(load);
        if promises(load, MemFlags::DEREFERENCEABLE) {
            Ok("the load is marked dereferenceable".into())
        } else if let Some(object) = place.as_ref().and_then(|place| self.objects.around(place)) {
            Ok(format!("every thread's address lies within {object}"))
        } else if place.is_some_and(|place| self.history.covers(&place, guard.head)) {
            Ok("the same threads have accessed these bytes on every path".into())
        } else {
            Err("the other threads could fault: their bytes are not known to be dereferenceable, \
                 and they have not accessed them on every path"
                .into())
        }
    }

    /// Whether more threads may run `inst`, without any change for those that ran it before.
    fn is_harmless(&self, inst: InstRef) -> bool {
        let is_context = |read: RegOperand| {
            read.overlaps(PhysReg::SCC)
                || read.is(RegFlags::IMPLICIT) && (read.overlaps(PhysReg::MODE) || read.overlaps(PhysReg::EXEC))
        };
        let sets_only_scc = || {
            inst.is(Flags::SOPC | Flags::SOP1 | Flags::SOP2)
                && inst.defs().all(|def| def.virtual_reg().is_some() || def.overlaps(PhysReg::SCC))
                && !inst.is(Flags::SIDE_EFFECTS | Flags::CALL)
        };
        // A comparison gives zeros for inactive threads, which shows if its result is read as a number.
        let shows_exec = |def: RegOperand| {
            def.virtual_reg().is_some_and(|vreg| {
                self.func.class(vreg).is_sgpr() && !self.def_use.uses[vreg].is_empty() && !self.masks.is_only_mask(vreg)
            })
        };
        inst.is_debug()
            || (is_removable(inst) || sets_only_scc() || inst.opcode() == op::SI_PC_ADD_REL_OFFSET)
                && !inst.is(Flags::CONVERGENT | Flags::DPP)
                && inst.reads().all(|read| read.virtual_reg().is_some() || is_context(read))
                && !(inst.is(Flags::VALU) && inst.defs().any(shows_exec))
    }
}
