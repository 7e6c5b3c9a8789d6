//! Checks the PHIs of a function against its branches, and that definitions dominate their uses.

use rustc_hash::FxHashMap;

use super::cursor::Read;
use crate::entity::{Id, IdVec};
use crate::graph::{DominatorTree, Lists};
use crate::llvm_ir::{BlockId, Body, Definition, InstId, Operation, ValueId};
use crate::source::token::failure;

/// `text` is what the spans of `body` lie in.
pub(super) fn check<'s>(body: &Body, text: &'s str) -> Read<'s, ()> {
    let fault = |inst: InstId, message: String| Err(failure(&text[body.insts[inst].span.range()], message));
    let edges = body.blocks.ids().flat_map(|from| body.successors(from).into_iter().map(move |to| (from, to)));
    let edges = Vec::from_iter(edges);
    let reversed = Vec::from_iter(edges.iter().map(|&(from, to)| (to, from)));
    let (successors, predecessors) = (Lists::new(body.blocks.len(), &edges), Lists::new(body.blocks.len(), &reversed));
    if let Some(&from) = predecessors[body.entry()].first() {
        return fault(body.blocks[from].terminator, "nothing may branch to the entry block".into());
    }

    let tree = DominatorTree::build(body.blocks.len(), &[body.entry()], &successors, &predecessors);
    let parent: IdVec<InstId, BlockId> =
        body.blocks.iter().flat_map(|(id, block)| block.insts().map(move |_| id)).collect();
    let is_available = |value: ValueId, at: InstId| match body.values[value].definition {
        Definition::Inst(_) if !tree.dominates(body.entry(), parent[at]) => true,
        Definition::Inst(def) if parent[def] == parent[at] => def < at,
        Definition::Inst(def) => tree.dominates(parent[def], parent[at]),
        _ => true,
    };
    let is_phi = |inst| matches!(body.insts[inst].operation, Operation::Phi(_));
    for (id, inst) in body.insts.iter() {
        let block = parent[id];
        let unavailable = if let Operation::Phi(incoming) = &inst.operation {
            if id != body.blocks[block].first && !is_phi(InstId::new(id.index() - 1)) {
                return fault(id, "a PHI must come before the other instructions of its block".into());
            }
            if let Some(message) = mismatch(body, incoming, &predecessors[block]) {
                return fault(id, message);
            }
            let mut uses = incoming.iter().map(|&(from, value)| (value, body.blocks[from].terminator));
            uses.find(|&(value, at)| !is_available(value, at)).map(|(value, _)| value)
        } else {
            inst.operation.operands().into_iter().find(|&value| !is_available(value, id))
        };
        if let Some(value) = unavailable {
            let name = spelled(body.values[value].name, "an operand");
            return fault(id, format!("{name} is not defined on every path to this use"));
        }
    }
    Ok(())
}

/// What is wrong with the blocks that a PHI lists.
fn mismatch(body: &Body, incoming: &[(BlockId, ValueId)], predecessors: &[BlockId]) -> Option<String> {
    let name = |block: BlockId| spelled(body.blocks[block].name, "an unnamed block");
    let mut is_listed = FxHashMap::from_iter(predecessors.iter().map(|&block| (block, false)));
    for &(block, _) in incoming {
        if is_listed.insert(block, true).is_none() {
            return Some(format!("this PHI lists {}, which does not branch here", name(block)));
        }
    }
    let missing = predecessors.iter().find(|block| !is_listed[block])?;
    Some(format!("this PHI has no value for {}", name(*missing)))
}

fn spelled(name: Option<&str>, otherwise: &str) -> String {
    name.map_or(otherwise.into(), |name| format!("`%{name}`"))
}
