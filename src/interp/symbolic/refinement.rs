//! The obligations that make AFTER's trace refine BEFORE's. The events have been compared as they came.

use std::collections::BTreeMap;

use super::addresses::Cell;
use super::execution::{Attempt, Execution, Unprovable};
use super::trace::{Store, Trace, Use};
use crate::symbolic::{Bit, Guard, Guarded, SymBits, spend};

/// The stores to each cell, with their positions among all stores.
type History<'t> = BTreeMap<Cell, Vec<(usize, &'t Store)>>;

fn history(stores: &[Store]) -> History<'_> {
    let mut cells = History::new();
    stores.iter().enumerate().for_each(|entry| cells.entry(entry.1.cell).or_default().push(entry));
    cells
}

fn union(guards: impl IntoIterator<Item = Guard>) -> Guard {
    guards.into_iter().fold(Guard::NEVER, |all, guard| all | guard)
}

/// Where `cell` is stored to, and is the later of the two to be.
fn comes_last(history: &History, cell: Cell, other: Cell) -> Guard {
    let mut stores = Vec::from_iter([cell, other].iter().filter_map(|cell| history.get(cell)).flatten());
    stores.sort_by_key(|(position, _)| position);
    let is_last = |so_far: Guard, (_, store): &(usize, &Store)| match store.cell == cell {
        true => so_far | store.guard,
        false => so_far.and_not(store.guard),
    };
    stores.into_iter().fold(Guard::NEVER, is_last)
}

impl Execution<'_> {
    /// Adds the last obligations, once both sides have run. Returns where BEFORE has any defined effect.
    pub fn compare(&mut self) -> Result<Bit, Unprovable> {
        let (before, after) = (self.before.take().unwrap_or_default(), std::mem::take(&mut self.trace));
        if before.events.len() != after.events.len() {
            return Err("AFTER lacks a barrier, a fence, or a volatile or atomic access".into());
        }
        self.compare_results(&before, &after);
        before.stores.iter().zip(&after.stores).try_for_each(|(old, new)| self.compare_stores(old, new))?;
        after.uses.iter().for_each(|(&cell, new)| self.compare_uses(cell, &before.uses, new));
        if self.addresses.has_used_noalias {
            self.assumptions.insert("a `noalias` argument overlaps no other argument and no global");
        }
        let stored = before.stores.iter().flatten().map(|store| store.guard.bit() & store.value.has_defined_bit());
        let returned = before.returned.iter().map(|lane| lane.guard.bit() & lane.value.has_defined_bit());
        let has_effect = Bit::any(stored.chain(returned).chain(before.events.iter().map(|event| event.active.bit())));
        self.step().map(|()| has_effect)
    }

    fn compare_results(&mut self, before: &Trace, after: &Trace) {
        const PROBLEM: &str = "AFTER may return another value";
        for old in &before.returned {
            let mut missing = old.guard;
            for new in &after.returned {
                if old.physical.zip(new.physical).map_or(old.number == new.number, |(old, new)| old == new) {
                    self.must_show(old.guard & new.guard, new.value.refines(&old.value), PROBLEM);
                    missing = missing.and_not(new.guard);
                }
            }
            self.must_show(missing, !old.value.has_defined_bit(), PROBLEM);
        }
        for (&(old, expected), &(new, actual)) in
            before.exits.iter().flat_map(|old| after.exits.iter().map(move |new| (old, new)))
        {
            self.must_show(
                old & new,
                (expected == actual).into(),
                "AFTER may return with another float mode, or not return",
            );
        }
    }

    /// Each cell must be stored to under the same conditions and end with the same value. Of two cells that are one byte,
    /// the same one must be stored to last.
    fn compare_stores(&mut self, before: &[Store], after: &[Store]) -> Attempt {
        let (before, after) = (history(before), history(after));
        let last_value = |history: &History, cell| {
            let mut last = Guarded::<Option<SymBits<8>>>::default();
            history.get(cell).into_iter().flatten().for_each(|(_, store)| last.set(store.guard, Some(store.value)));
            last
        };
        for cell in before.keys().chain(after.keys().filter(|cell| !before.contains_key(cell))) {
            self.step()?;
            let actual = last_value(&after, cell);
            for (guard, old) in last_value(&before, cell).cases(Guard::ALWAYS) {
                for (guard, new) in actual.cases(guard) {
                    match (old, new) {
                        (Some(old), Some(new)) => {
                            self.must_show(guard, new.refines(&old), "AFTER may store another value")
                        }
                        (Some(old), None) => self.must_show(guard, !old.has_defined_bit(), "AFTER may lack a store"),
                        (None, Some(_)) => self.must_show(guard, Bit::FALSE, "AFTER may store where BEFORE does not"),
                        (None, None) => {}
                    }
                }
            }
        }
        for &cell in after.keys() {
            self.step()?;
            for &other in after.range(..Cell { offset: 0, ..cell }).map(|(other, _)| other) {
                if !self.addresses.are_apart(cell.base, other.base) {
                    spend(4);
                    let swapped = |one, other| comes_last(&before, one, other) & comes_last(&after, other, one);
                    let swapped = swapped(cell, other) | swapped(other, cell);
                    if swapped != Guard::NEVER {
                        let overlap = self.addresses.overlap(cell, other);
                        self.must_show(swapped, !overlap, "two stores that may overlap have changed places");
                    }
                }
            }
        }
        Ok(())
    }

    /// AFTER may load from global memory only where BEFORE has an access, and must keep each cache policy.
    fn compare_uses(&mut self, cell: Cell, before: &BTreeMap<Cell, Vec<Use>>, after: &[Use]) {
        let uses = |cell| before.get(&cell).into_iter().flatten();
        let base = &self.addresses.bases[cell.base];
        let (is_global, is_uniform) = (!base.aperture.is_short(), base.is_uniform);
        let may_be_unmapped = !cell.is_provided(self.interface) && is_global != Bit::FALSE;
        for load in after.iter().filter(|it| !it.is_store && may_be_unmapped) {
            let (first, bytes) = load.block;
            let touched = union((0..bytes).flat_map(|byte| uses(first.plus(byte))).map(|it| it.guard));
            let touched = if is_uniform && !load.guard.implies(touched) { self.launch.any(touched) } else { touched };
            match load.guard.and_not(touched) {
                Guard::NEVER => {}
                _ if load.is_speculable => _ = self.assumptions.insert("what AFTER loads as `dereferenceable` is so"),
                stray => self.must_show(stray, !is_global, "AFTER may load from where BEFORE has no access"),
            }
        }
        for old in uses(cell).filter(|old| !old.cache_policy.is_empty()) {
            let alike = after.iter().filter(|new| new.is_store == old.is_store);
            let kept =
                union(alike.clone().filter(|new| new.cache_policy.contains(old.cache_policy)).map(|new| new.guard));
            let lost = (old.guard & union(alike.map(|new| new.guard))).and_not(kept);
            self.must_show(lost, Bit::FALSE, "an access in AFTER may lack a cache policy");
        }
    }
}
