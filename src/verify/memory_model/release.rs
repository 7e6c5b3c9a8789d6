//! Checks that each release waits for the accesses before it, and writes back the caches that its scope does not share.
//!
//! A barrier waits for nothing by itself. It counts as a release only where a fence before it asks for one.

use rustc_hash::FxHashSet;

use super::order::{Scope, Synchronizing, is_shared, performs, signals_barrier};
use crate::ir::InstRef;
use crate::target::{Counter, Events, Flags};
use crate::verify::paths::{Direction, Paths, Seen};
use crate::verify::waits::{Outstanding, Search, events};
use crate::verify::{Finding, Rule};

pub(super) fn check(paths: &Paths, all: &[Synchronizing]) -> Vec<Finding> {
    let (mut findings, mut reported) = (Vec::new(), FxHashSet::default());
    let target = paths.func.target;
    let mut counters = Vec::from_iter([Events::LDS, Events::VECTOR_STORE].map(|event| target.isa.counters.of(event)));
    let of_loads = target.isa.counters.counting(Events::VECTOR_LOAD | Events::IMAGE_SAMPLE | Events::RAY_INTERSECTION);
    counters.extend(of_loads.filter(|counter| !counter.counts(Events::VECTOR_STORE)));
    for counter in counters {
        let waits = |it: &&Synchronizing| {
            let order = it.orders.release;
            match counter.counts(Events::LDS) {
                // LDS performs its accesses in order, so a release that is itself an LDS access need not wait for them.
                true => order.lds > Scope::Wave && !it.inst.is(Flags::DS) && !target.tg_split,
                false => {
                    order.spans_caches(target) || order.global > Scope::Wave && target.isa.waits_within_compute_unit()
                }
            }
        };
        let searched = FxHashSet::from_iter(all.iter().filter(waits).map(|it| it.inst.id));
        let mut search = Search::new(paths, counter);
        for it in all.iter().filter(waits) {
            let matters = |access: InstRef| is_shared(access) && !it.is_repeated_by(access);
            if let Some(outstanding) = search.before(it.point, matters, |inst| searched.contains(&inst.id))
                && reported.insert(it.inst.id)
            {
                findings.push(finding(it, outstanding, counter));
            }
        }
    }
    findings.extend(missing_write_backs(paths, all));
    let unreported = all.iter().filter(|it| !reported.contains(&it.inst.id));
    findings.extend(unfinished_write_backs(paths, unreported));
    findings
}

fn stores_to_global(inst: InstRef) -> bool {
    is_shared(inst) && inst.is(Flags::STORES) && events(inst) != Events::LDS && !inst.desc().loads_to_lds()
}

/// Reports each release that does not wait for its write-back. That is an error if the function has stored before.
fn unfinished_write_backs<'a, 'f: 'a>(
    paths: &Paths,
    releases: impl Iterator<Item = &'a Synchronizing<'f>>,
) -> Vec<Finding> {
    let from_first_store = paths.insts().map(|(_, inst)| inst).skip_while(|&inst| !stores_to_global(inst));
    let after_store = FxHashSet::from_iter(from_first_store.skip(1).map(|inst| inst.id));
    let counter = paths.func.isa().counters.of(Events::VECTOR_STORE);
    let mut search = Search::new(paths, counter);
    let check = |it: &Synchronizing| {
        let write_back = it.orders.release.coherence(paths.func.target).write_back?;
        let found = search.before(
            it.point,
            |inst| performs(inst, write_back),
            |inst| is_shared(inst) && inst.is(Flags::ATOMIC),
        );
        let Outstanding::Access(issued) = found? else { return None };
        let message = "the write-back may still be outstanding at this release";
        let finding = Finding::on(Rule::MemoryModel, it.inst, message, "needed here").label_inst(issued, "issued here");
        let consequence =
            format!("Without a wait on `{}`, the release may be seen before earlier stores.", counter.name());
        Some(finding.with_consequence(consequence).error_if(after_store.contains(&issued.id)))
    };
    releases.filter_map(check).collect()
}

/// Reports each release that a store to global memory reaches with no write-back between them.
fn missing_write_backs(paths: &Paths, all: &[Synchronizing]) -> Vec<Finding> {
    let write_back_of = |it: &Synchronizing| it.orders.release.coherence(paths.func.target).write_back;
    let searched = FxHashSet::from_iter(all.iter().filter_map(|it| Some((it.inst.id, write_back_of(it)?))));
    let mut seen = Seen::default();
    let check = |it: &Synchronizing| {
        let (write_back, mut store) = (write_back_of(it)?, None);
        paths.follow(it.point, Direction::Backward, write_back, &mut seen, |inst, write_back| {
            store = store.or((stores_to_global(inst) && !it.is_repeated_by(inst)).then_some(inst));
            let is_over = store.is_some() || performs(inst, write_back) || searched.contains(&(inst.id, write_back));
            (!is_over).then_some(write_back)
        });
        let finding =
            Finding::on(Rule::MemoryModel, it.inst, format!("this release lacks {write_back}"), "releases here");
        let consequence = "The store may stay in a cache that the other threads of the scope do not read.";
        Some(finding.label_inst(store?, "and it must come after this").with_consequence(consequence))
    };
    all.iter().filter_map(check).collect()
}

fn finding(release: &Synchronizing, outstanding: Outstanding, counter: Counter) -> Finding {
    let what = match outstanding {
        Outstanding::StoreOfCaller => "the caller's stores",
        Outstanding::StoreOfCallee(_) => "the callee's stores",
        _ if counter.counts(Events::LDS) => "an LDS access",
        Outstanding::Access(inst) if events(inst).contains(Events::VECTOR_STORE) => "a store",
        Outstanding::Access(_) => "a load",
    };
    let place = if signals_barrier(release.inst) { "barrier" } else { "release" };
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
