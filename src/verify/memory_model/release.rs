//! Checks that each release waits for the accesses before it.
//!
//! GFX11's barrier waits for nothing by itself. It counts as a release only where a fence before it asks for one.

use rustc_hash::FxHashSet;

use super::order::{Scope, Synchronizing, is_shared};
use crate::ir::InstRef;
use crate::target::{Counter, Events, Flags, op};
use crate::verify::paths::Paths;
use crate::verify::waits::{Outstanding, Search};
use crate::verify::{Finding, Rule};

pub(super) fn check(paths: &Paths, all: &[Synchronizing]) -> Vec<Finding> {
    let (mut findings, mut reported) = (Vec::new(), FxHashSet::default());
    for event in [Events::LDS, Events::VECTOR_STORE, Events::VECTOR_LOAD] {
        let counter = paths.func.isa().counters.of(event);
        let waits = |it: &&Synchronizing| match event {
            // LDS performs its accesses in order, so a release that is itself an LDS access need not wait for them.
            Events::LDS => it.orders.release.lds > Scope::Wave && !it.inst.is(Flags::DS),
            _ => it.orders.release.global > Scope::Wave,
        };
        let searched = FxHashSet::from_iter(all.iter().filter(waits).map(|it| it.inst.id));
        let mut search = Search::new(paths, counter);
        for it in all.iter().filter(waits) {
            let matters = |access: InstRef| is_shared(access) && !it.is_repeated_by(access);
            if let Some(outstanding) = search.before(it.point, matters, |inst| searched.contains(&inst.id))
                && reported.insert(it.inst.id)
            {
                findings.push(finding(it, outstanding, event, counter));
            }
        }
    }
    findings
}

fn finding(release: &Synchronizing, outstanding: Outstanding, event: Events, counter: Counter) -> Finding {
    let what = match (&outstanding, event) {
        (Outstanding::StoreOfCaller, _) => "the caller's stores",
        (Outstanding::StoreOfCallee(_), _) => "the callee's stores",
        (_, Events::LDS) => "an LDS access",
        (_, Events::VECTOR_STORE) => "a store",
        _ => "a load",
    };
    let place = if release.inst.opcode() == op::S_BARRIER { "barrier" } else { "release" };
    let message = format!("{what} may still be outstanding at this {place}");
    let finding = Finding::on(Rule::MissingWait, release.inst, message, "needed here");
    let finding = match outstanding {
        Outstanding::Access(inst) | Outstanding::StoreOfCallee(inst) => finding.label_inst(inst, "issued here"),
        Outstanding::StoreOfCaller => finding,
    };
    let doubt = if release.is_certain { "" } else { " (the IR is not here to say whether a fence asks for it)" };
    let consequence =
        format!("Without a wait on `{}`, another wave may get ahead of the access{doubt}.", counter.name());
    finding.with_consequence(consequence).error_if(release.is_certain)
}
