//! Removes unreachable blocks, and lays out the others in a reverse postorder that keeps each loop contiguous.
//!
//! Afterwards only back edges lead to an earlier block, and no block falls through, so later passes may move edges
//! freely. Branches to the next block are removed again after register allocation.
//!
//! ```text
//! bb.0; bb.1 (header); bb.2 (exit); bb.3 (latch)   =>   bb.0; bb.1; bb.3; bb.2
//! ```

use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::blocks;
use crate::codegen::cfg_info::CfgInfo;
use crate::ir::{Block, Function, IdSet, IdVec, Inst, NewInst};
use crate::target::op;

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    spell_out_fallthroughs(func);
    let flow = analyses.cfg_info(func);
    let has_unreachable = flow.cfg.order.len() < func.layout.len();
    func.layout = ordered(func, flow);
    if has_unreachable {
        flow.cfg.order.iter().for_each(|&block| forget_unreachable_inputs(func, block, &flow.cfg));
        analyses.invalidate_all();
    }
}

fn spell_out_fallthroughs(func: &mut Function) {
    for position in 1..func.layout.len() {
        let (block, next) = (func.layout[position - 1], func.layout[position]);
        if func.falls_through(block) && func.successors(block).any(|successor| successor == next) {
            blocks::append(func, block, [NewInst::listing(func.isa(), op::S_BRANCH, [next.into()])]);
        }
    }
}

fn forget_unreachable_inputs(func: &mut Function, block: Block, cfg: &Cfg) {
    for phi in SmallVec::<[Inst; 8]>::from_iter(func.phis(block).map(|phi| phi.id)) {
        let old = func.inst(phi);
        let kept = old.incoming().filter(|&(_, _, from)| cfg.is_reachable(from)).map(|(_, value, from)| (value, from));
        if let Some(new) = old.result().map(|result| NewInst::phi(result, kept)) {
            func.replace_inst(phi, &new);
        }
    }
}

/// A reverse postorder of the blocks. The successor that the search visits first ends up last, so it visits loop exits
/// first.
fn ordered(func: &Function, flow: &CfgInfo) -> Vec<Block> {
    let cfg = &flow.cfg;
    let mut old_position = IdVec::filled(cfg.block_count(), 0);
    for (position, &block) in func.layout.iter().enumerate() {
        old_position[block] = position;
    }
    let pending = |block| {
        let mut successors: SmallVec<[Block; 2]> = SmallVec::from_slice(&cfg.successors[block]);
        successors.sort_by_key(|&next| (std::cmp::Reverse(flow.depth(next)), old_position[next]));
        (block, successors)
    };
    let mut seen = IdSet::with_capacity(cfg.block_count());
    let (mut path, mut order) = (Vec::with_capacity(cfg.order.len()), Vec::with_capacity(cfg.order.len()));
    seen.insert(func.layout[0]);
    path.push(pending(func.layout[0]));
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if seen.insert(next) => path.push(pending(next)),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
