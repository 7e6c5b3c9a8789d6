//! Reorders the regions with high register pressure, so that each value is computed just before it is needed.
//!
//! Instruction selection emits a vector operation for all elements before it starts the next operation. That keeps the
//! temporaries of every element live at once. A region keeps its new order only if that needs fewer VGPRs.
//!
//! ```text
//! %a1 = f %a;  %b1 = f %b;  %a2 = g %a1;  %b2 = g %b1   =>   %a1;  %a2;  %b1;  %b2
//! ```

use std::collections::VecDeque;

use super::graph::{Graph, for_each_region};
use crate::codegen::alias::{AliasAnalysis, Effect};
use crate::codegen::pressure::{Pressure, PressureProfile};
use crate::ir::{Function, Inst};

/// How many of the latest ready nodes are watched, in case placing one comes to cost nothing.
const WATCHED: usize = 128;

/// All instructions of `func` in their new order. Only the regions with more than `limit` VGPRs change.
pub(super) fn order(func: &Function, profile: &PressureProfile, aliases: &mut AliasAnalysis, limit: i32) -> Vec<Inst> {
    let (mut graph, mut buffer, mut order) = (Graph::new(func), Vec::new(), Vec::new());
    for &block in &func.layout {
        for_each_region(func, &func.blocks[block].insts, &mut buffer, |region| {
            let start = order.len();
            let pressures = &profile.before[start..start + region.len()];
            let peak = pressures.iter().copied().fold(Pressure::default(), Pressure::max);
            if peak.vgprs() > limit && region.len() > 2 {
                graph.build(func, region, start, profile, aliases);
                if place_all(&mut graph, pressures[0], &mut order).vector < peak.vector {
                    return;
                }
                order.truncate(start);
            }
            order.extend(region.iter().map(|&(inst, _)| inst));
        });
    }
    order
}

/// Appends the nodes to `order`, and returns the peak of the pressure, which starts at `live`. A node that takes no
/// more registers than it frees goes as early as it can, and any other as late.
fn place_all(graph: &mut Graph, mut live: Pressure, order: &mut Vec<Inst>) -> Pressure {
    let (mut peak, mut is_placed) = (live, vec![false; graph.nodes.len()]);
    let mut ready = VecDeque::from_iter((0..graph.nodes.len()).filter(|&node| graph.nodes[node].unplaced == 0));
    for demanded in on_demand(graph) {
        let mut next = Some(demanded).filter(|&node| !is_placed[node]);
        while let Some(node) = next {
            live += graph.growth(node);
            (peak, is_placed[node]) = (peak.max(live), true);
            order.push(graph.nodes[node].inst);
            graph.place(node, |edge, is_ready| ready.extend(is_ready.then_some(edge.to)));
            ready.retain(|&node| !is_placed[node]);
            ready.drain(..ready.len().saturating_sub(WATCHED));
            let is_free = |growth: Pressure| growth.vector < 0 || growth.fits(Pressure::default());
            next = ready.iter().copied().rfind(|&node| is_free(graph.growth(node)));
        }
    }
    peak
}

/// The nodes in a postorder from those that the region exists for: its stores and its final results.
fn on_demand(graph: &Graph) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; graph.nodes.len()]);
    let is_root = |&node: &usize| {
        !graph.has_outgoing(node) || matches!(graph.nodes[node].effect, Effect::Store | Effect::Ordered)
    };
    let mut pending = Vec::from_iter((0..graph.nodes.len()).rev().filter(is_root).map(|root| (root, false)));
    while let Some((node, has_inputs)) = pending.pop() {
        if has_inputs {
            order.push(node);
        } else if !std::mem::replace(&mut is_seen[node], true) {
            pending.push((node, true));
            pending.extend(graph.incoming(node).iter().rev().map(|edge| (edge.from, false)));
        }
    }
    order
}
