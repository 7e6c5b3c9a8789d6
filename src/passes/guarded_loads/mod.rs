//! `select-guarded-loads`: turns a divergent branch around one load into a load and a select, if no thread can fault.
//!
//! Before and after: GFX11 SSA, with control flow still in `SI_IF` form.
//!
//! ```text
//! bb.0: GLOBAL_STORE_DWORD %p, ...            bb.0: GLOBAL_STORE_DWORD %p, ...
//!       %1 = SI_IF %c, %bb.2                        %2 = GLOBAL_LOAD_DWORD %p
//! bb.1: %2 = GLOBAL_LOAD_DWORD %p       =>          %3 = V_CNDMASK_B32 %0, %2, %c
//! bb.2: %3 = PHI %0, %bb.0, %2, %bb.1
//!       SI_END_CF %1
//! ```
//!
//! The threads that used to skip the load now run it too. So the bytes must lie within an object of known size
//! ([`dereferenceable`]), or each of those threads must have accessed them already ([`prior_accesses`]). Any other load
//! keeps its branch.

mod address;
mod dereferenceable;
mod if_conversion;
mod paths;
mod prior_accesses;
#[cfg(test)]
mod tests;

use super::optional::{Remarks, counted, is_removable, length};
use crate::analysis::terms::Terms;
use crate::analysis::{Cfg, DefUse, DivergentFlow, ThreadMasks, WorkItems, bounds};
use crate::ir::{Function, InstRef, MemFlags, RegFlags, RegOperand};
use crate::target::{Flags, PhysReg, op};
use address::Addresses;
use dereferenceable::Objects;
use if_conversion::Guard;
use paths::ThreadPaths;
use prior_accesses::PriorAccesses;

/// The most instructions that may become unconditional. A wave with no thread in the arm used to skip them.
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
    let check = SafetyCheck {
        func,
        def_use,
        masks: ThreadMasks::new(func, def_use),
        prior_accesses: PriorAccesses::new(ThreadPaths { func, def_use, cfg: &cfg }, &addresses),
        objects: Objects::new(func, def_use, &terms, &bounds),
        addresses: &addresses,
    };
    guards.retain(|guard| match check.verdict(guard) {
        Ok(why) => {
            remarks.applied(func.inst(guard.branch), format_args!("removed the guard: {why}"));
            true
        }
        Err(why) => {
            remarks.declined(func.inst(guard.branch), format_args!("kept the guard: {why}"));
            false
        }
    });
    drop(check);
    if_conversion::flatten(func, def_use, &guards);
}

fn is_load(inst: InstRef) -> bool {
    inst.is(Flags::LOADS) && inst.is(Flags::VMEM | Flags::SMEM | Flags::DS)
}

/// Whether `inst` loads a kernel argument or the address of a global. Selection puts such a load wherever it is first
/// needed, and it is always safe to run.
fn is_lookup(inst: InstRef) -> bool {
    inst.is(Flags::SMEM) && promises(inst, MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE) && is_plain_load(inst)
}

fn promises(load: InstRef, flags: MemFlags) -> bool {
    load.mem_operands().next().is_some() && load.mem_operands().all(|access| access.is(flags))
}

/// Whether `load` is known to be neither volatile nor atomic. Without a memory operand, it could be either.
fn is_plain_load(load: InstRef) -> bool {
    let is_ordered = load.mem_operands().any(|access| !access.is_simple());
    promises(load, MemFlags::LOAD) && !is_ordered && !load.is(Flags::STORES | Flags::ATOMIC | Flags::SIDE_EFFECTS)
}

struct SafetyCheck<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    masks: ThreadMasks,
    prior_accesses: PriorAccesses<'a>,
    objects: Objects<'a>,
    addresses: &'a Addresses<'a>,
}

impl SafetyCheck<'_> {
    /// Returns `Ok` with the reason why the guard can be removed, or `Err` with the reason why it cannot.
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
        } else if place.is_some_and(|place| self.prior_accesses.covers(&place, guard.head)) {
            Ok("the same threads have accessed these bytes on every path".into())
        } else {
            Err("the other threads could fault: their bytes are not known to be dereferenceable, \
                 and they have not accessed them on every path"
                .into())
        }
    }

    /// Whether `inst` may run for more threads, without changing the results of those that ran it before.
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
