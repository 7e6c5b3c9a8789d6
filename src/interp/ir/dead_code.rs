//! Finds the steps whose results reach only blocks that can never run. No run could show those to be wrong.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::code::Code;
use super::dataflow::all_lanes;
use super::linked::Linked;
use super::ops::Op;
use crate::entity::Id;
use crate::interp::Dataflow;
use crate::target::Action;

/// Clears `is_useful` in the `flows` of such steps of `code`.
pub(super) fn mark_useless(program: &Linked, code: &Code, viable_blocks: &FixedBitSet, flows: &mut [Dataflow]) {
    // For each lane, those that it is made from.
    let mut sources = FxHashMap::<usize, Vec<usize>>::default();
    // Results and arguments leave through these.
    let transfer = program.transfer.iter().flat_map(|&column| all_lanes(column));
    let mut pending = Vec::from_iter(transfer.map(|lane| lane.index()));
    for (step, flow) in code.steps.iter().zip(&*flows).filter(|(step, _)| viable_blocks.contains(step.block.index())) {
        let inputs = || flow.inputs.iter().map(|lane| lane.index());
        for &(to, from) in flow.moves.iter().flatten() {
            sources.entry(to.index()).or_default().extend(from.map(|lane| lane.index()));
        }
        flow.outputs.iter().for_each(|lane| sources.entry(lane.index()).or_default().extend(inputs()));
        let accesses = matches!(&step.op, Op::Memory(it) if it.action() != Action::Load || it.semantics.is_ordered());
        if flow.is_observable || accesses || matches!(step.op, Op::Bulk(_)) {
            pending.extend(inputs());
        }
    }
    let mut needed = FixedBitSet::new();
    while let Some(lane) = pending.pop() {
        needed.grow(lane + 1);
        if !needed.put(lane) {
            pending.extend(sources.get(&lane).into_iter().flatten());
        }
    }
    for flow in flows.iter_mut().filter(|flow| !flow.outputs.is_empty()) {
        flow.is_useful &= flow.outputs.iter().any(|lane| needed.contains(lane.index()));
    }
}
