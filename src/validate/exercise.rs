//! Finds the blocks that ran to no purpose: nothing that they computed reached anything that is compared.
//!
//! A loop that sums a row shows nothing if the store behind it is skipped, or if the sum ends in a NaN. Float results
//! are followed apart from the others, since a loop's counter always gets as far as its own branch.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::taint::{Labels, Taint};
use crate::analysis::Lists;
use crate::interp::{Address, Executed, Observer, Outcome, Space};
use crate::ir::{Block, Function, Id, IdSet, Inst, InstRef, RegFlags};
use crate::target::Flags;

/// A block's float results, or anything that it does.
type Work = (Block, bool);

pub(super) struct Exercise<'f> {
    func: &'f Function,
    useful: IdSet<Inst>,
    /// The work that has run, and whether its results have been observed.
    work: FxHashMap<Work, bool>,
    /// The blocks that a watched run has been through.
    watched: FixedBitSet,
    /// What the labels of the current run stand for.
    labelled: Vec<Work>,
    taint: Taint,
    /// What has been stored to each page of scratch since that was last read.
    unread: FxHashMap<Address, Labels>,
}

impl<'f> Exercise<'f> {
    pub fn new(func: &'f Function) -> Self {
        let (work, watched, labelled, taint, unread) = Default::default();
        Self { func, useful: useful_instructions(func), work, watched, labelled, taint, unread }
    }

    /// The blocks, by id, with results that no watched run has observed.
    pub fn idle_blocks(&self) -> FixedBitSet {
        self.work.iter().filter(|(_, is_observed)| !**is_observed).map(|((block, _), _)| block.index()).collect()
    }

    /// Whether the run went through blocks that no watched one has.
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

    /// What is left unread in scratch is either compared, since it is the caller's, or dead.
    pub fn finish_run(&mut self) {
        let unread = self.unread.drain().fold(0, |all, (_, labels)| all | labels);
        self.observe(unread);
    }

    fn observe(&mut self, labels: Labels) {
        let observed = self.labelled.iter().enumerate().filter(|(label, _)| labels >> label & 1 != 0);
        // A block with floats may have nothing else that is not dead.
        self.work.extend(observed.flat_map(|(_, &work)| [(work, true), ((work.0, false), true)]));
    }

    /// The label for what `step` computes, unless that has been observed or the labels have run out.
    fn own_label(&mut self, step: &Executed) -> Labels {
        if !std::ptr::eq(step.inst.func, self.func) || !self.useful.contains(step.inst.id) || step.active.is_empty() {
            return 0;
        }
        let work = (step.block(), step.computes_float());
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

impl Observer<'_> for Exercise<'_> {
    fn step(&mut self, step: &Executed) {
        if self.taint.follow_moves(step, true) {
            return;
        }
        let inputs = self.taint.of_inputs(step) | self.own_label(step);
        let is_lasting = |space| !matches!(space, Space::Private(_));
        let is_stored = step.touches.iter().any(|touch| touch.writes && is_lasting(touch.address.space));
        if inputs != 0 && (is_stored || step.is_observable() || step.semantics().is_ordered()) {
            self.observe(inputs);
        }
        if is_stored && std::ptr::eq(step.inst.func, self.func) {
            self.work.insert((step.block(), false), true);
        }
        for touch in step.touches.iter().filter(|touch| !is_lasting(touch.address.space)) {
            let unread = self.unread.entry(touch.address.page()).or_default();
            *unread = if touch.writes { *unread | inputs } else { 0 };
        }
        let loaded = self.taint.through_memory(step, inputs);
        let labels = if step.gives_only_nans() { 0 } else { inputs | loaded };
        step.outputs().for_each(|lane| self.taint.merge(step, lane, labels));
    }
}

/// The instructions with a result that is not dead code.
fn useful_instructions(func: &Function) -> IdSet<Inst> {
    let defs = func.all_insts().flat_map(|inst| inst.defs().filter_map(move |def| Some((def.virtual_reg()?, inst.id))));
    let writers = Lists::new(func.vregs.len(), &Vec::from_iter(defs));
    let has_effect = |inst: &InstRef| inst.is(Flags::STORES | Flags::SIDE_EFFECTS | Flags::TERMINATOR | Flags::CALL);
    let writes_named_register =
        |inst: &InstRef| inst.result().is_some_and(|def| def.physical_reg().is_some() && !def.is(RegFlags::DEAD));
    let decides = |inst: &InstRef| inst.opcode().comparison().is_some() && inst.result().is_none();
    let mut pending = Vec::from_iter(
        func.all_insts().filter(|inst| has_effect(inst) || writes_named_register(inst) || decides(inst)),
    );
    let (mut useful, mut seen) = (IdSet::default(), IdSet::default());
    while let Some(inst) = pending.pop() {
        // A constant is the same on every input, and selection leaves many in lanes that nothing reads.
        let is_computed = inst.reads().any(|read| !read.is(RegFlags::IMPLICIT));
        if inst.result().is_some() && is_computed && !has_effect(&inst) {
            useful.insert(inst.id);
        }
        for vreg in inst.reads().filter_map(|read| read.virtual_reg()).filter(|&vreg| seen.insert(vreg)) {
            pending.extend(writers[vreg].iter().map(|&writer| func.inst(writer)));
        }
    }
    useful
}
