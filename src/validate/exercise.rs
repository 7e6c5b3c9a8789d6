//! Finds idle blocks: those that ran, but whose results never flowed into anything that is compared.
//!
//! Running a loop that sums a row tests nothing if the store after it is skipped, or if the sum ends as a NaN. So we
//! put a taint label on each block's results and see whether it reaches a store, a return or another observable
//! instruction. A block's float results get a separate label. Otherwise the loop counter, which always reaches its own
//! branch, would make the whole loop count as tested.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::taint::{Labels, Taint};
use crate::interp::{Address, Outcome, Space, Watched, Watcher};

/// What one label stands for: a block, and whether these are its float results or its other results.
type Work = (usize, bool);

#[derive(Default)]
pub(super) struct Exercise {
    /// For all work that has run, whether its results have been observed.
    work: FxHashMap<Work, bool>,
    /// The blocks that a watched run has been through.
    watched: FixedBitSet,
    /// The work that each label stands for in the current run.
    labelled: Vec<Work>,
    taint: Taint,
    /// For each page of scratch, the labels that were stored there since it was last read.
    unread: FxHashMap<Address, Labels>,
}

impl Exercise {
    /// The blocks, by id, with results that no watched run has observed.
    pub fn idle_blocks(&self) -> FixedBitSet {
        self.work.iter().filter(|(_, is_observed)| !**is_observed).map(|(&(block, _), _)| block).collect()
    }

    /// Whether `outcome` reached a block that no watched run has.
    pub fn has_new_blocks(&self, outcome: &Outcome) -> bool {
        !outcome.reached.is_subset(&self.watched)
    }

    pub fn has_idle_blocks(&self, outcome: &Outcome) -> bool {
        !outcome.reached.is_disjoint(&self.idle_blocks())
    }

    pub fn start_run(&mut self, outcome: &Outcome) {
        self.watched.union_with(&outcome.reached);
        (self.labelled, self.taint) = Default::default();
    }

    /// Counts unread stores to scratch as observed. Such a store is either to the caller's memory, which is compared,
    /// or dead, and then no input could test it.
    pub fn finish_run(&mut self) {
        let unread = self.unread.drain().fold(0, |all, (_, labels)| all | labels);
        self.observe(unread);
    }

    fn observe(&mut self, labels: Labels) {
        let observed = self.labelled.iter().enumerate().filter(|(label, _)| labels >> label & 1 != 0);
        // Observing a block's float results also settles its other results, since those may all be dead.
        self.work.extend(observed.flat_map(|(_, &work)| [(work, true), ((work.0, false), true)]));
    }

    /// The label to put on the results of `step`. It is empty if they have already been observed, or if all labels are
    /// in use.
    fn own_label(&mut self, step: &Watched) -> Labels {
        if step.is_in_callee || !step.flow.is_useful || step.active.is_empty() {
            return 0;
        }
        let work = (step.block, step.flow.computes_float);
        if *self.work.entry(work).or_default() {
            return 0;
        }
        let known = self.labelled.iter().position(|&own| own == work);
        if known.is_none() && self.labelled.len() < Labels::BITS as usize {
            self.labelled.push(work);
            return 1 << (self.labelled.len() - 1);
        }
        known.map_or(0, |label| 1 << label)
    }
}

impl Watcher<'_> for Exercise {
    fn step(&mut self, step: &Watched) {
        if self.taint.follow_moves(step, true) {
            return;
        }
        let inputs = self.taint.of_inputs(step) | self.own_label(step);
        let is_lasting = |space| !matches!(space, Space::Private(_));
        let is_stored = step.touches.iter().any(|touch| touch.writes && is_lasting(touch.address.space));
        if inputs != 0 && (is_stored || step.flow.is_observable || step.flow.semantics.is_ordered()) {
            self.observe(inputs);
        }
        if is_stored && !step.is_in_callee {
            self.work.insert((step.block, false), true);
        }
        for touch in step.touches.iter().filter(|touch| !is_lasting(touch.address.space)) {
            let unread = self.unread.entry(touch.address.page()).or_default();
            *unread = if touch.writes { *unread | inputs } else { 0 };
        }
        let loaded = self.taint.through_memory(step, inputs);
        // A NaN hides whatever it was computed from, so it carries no labels.
        let labels = if step.probe.gives_only_nans() { 0 } else { inputs | loaded };
        step.flow.outputs.iter().copied().for_each(|lane| self.taint.merge(step, lane, labels));
    }
}
