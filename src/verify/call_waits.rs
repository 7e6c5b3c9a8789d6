//! Checks the waits that the calling convention requires of a callable function.
//!
//! A caller does not wait for its loads, so the callee must wait before it touches any register. In return, the caller
//! relies on all loads and LDS accesses being complete when the callee returns.

use super::checker::Checker;
use super::paths::{Direction, Paths, Seen};
use super::stage::is_from_llc;
use super::waits::{Outstanding, Search};
use super::{Finding, Rule};
use crate::ir::{Convention, InstRef};
use crate::llvm_ir::IrModule;
use crate::target::{Counter, Events, Flags, op};

pub(super) fn check(checker: &mut Checker, paths: &Paths) {
    let func = checker.func;
    let leaves = |inst: InstRef| is_return(inst) || inst.is(Flags::CALL) && inst.is(Flags::RETURN);
    if !matches!(func.convention(), Convention::Callable | Convention::GraphicsCallable)
        || !func.all_insts().any(leaves)
    {
        return;
    }
    let counters = func.isa().counters;
    if let Some((inst, counter)) =
        counters.counting(Events::WITH_RESULTS).find_map(|it| Some((first_unguarded(paths, it)?, it)))
    {
        // Hand-written code without IR may be only an excerpt of a function, so it gets a warning.
        let is_whole = is_from_llc(func) || IrModule::of(func).body(func).any(|line| line.starts_with("ret "));
        let finding =
            Finding::on(Rule::MissingWait, inst, "the caller's loads may still be outstanding here", "needed here");
        let consequence = format!(
            "A callable function must start by waiting for all loads. Without a wait on `{}`, a late load can fill any register.",
            counter.name()
        );
        checker.report(finding.with_consequence(consequence).error_if(is_whole && !checker.is_guess));
    }

    let mut search = Search::new(paths, counters.of(Events::LDS));
    // Only stores are searched for here. The wait checker already follows each access with a result forwards.
    let is_store = |inst: InstRef| inst.is(Flags::STORES) && inst.result().is_none();
    for (point, inst) in paths.insts().filter(|&(_, inst)| is_return(inst)) {
        if let Some(Outstanding::Access(store)) = search.before(point, is_store, |_| false) {
            let message = "a store to LDS may still be outstanding at this return";
            let finding = Finding::on(Rule::MissingWait, inst, message, "needed here").label_inst(store, "issued here");
            let consequence = format!(
                "The caller takes `{}` to be zero after a call, so its barriers will not wait for the store.",
                counters.of(Events::LDS).name()
            );
            checker.report(finding.with_consequence(consequence).error_if(!checker.is_guess));
        }
    }
}

fn is_return(inst: InstRef) -> bool {
    inst.opcode() == op::S_SETPC_B64_return
}

/// An instruction that touches a register, and that some path from the entry reaches without a wait for `counter` to be
/// zero.
fn first_unguarded<'f>(paths: &Paths<'f>, counter: Counter) -> Option<InstRef<'f>> {
    let mut found = None;
    let mut step = |inst: InstRef<'f>, ()| {
        if let Some(wait) = inst.wait() {
            return (wait[counter] > 0).then_some(());
        }
        let touches = inst.physical_regs().any(|(reg, _)| reg.place().is_some());
        found = found.or(touches.then_some(inst));
        found.is_none().then_some(())
    };
    let (entry, first) = paths.insts().next()?;
    step(first, ()).inspect(|()| paths.follow(entry, Direction::Forward, (), &mut Seen::default(), &mut step));
    found
}
