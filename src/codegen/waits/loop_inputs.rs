//! Finds the VGPRs that each loop reads, so that their loads can be awaited before the loop.

use std::cmp::Reverse;

use crate::analysis::{Cfg, Dominators, Loop, Loops};
use crate::codegen::vgpr_set::VgprSet;
use crate::ir::{Block, Function, IdSet, IdVec};
use crate::target::Flags;

/// For each block, the VGPRs that are read in the loops that it enters.
pub(super) fn read_by_next_loop(func: &Function) -> IdVec<Block, VgprSet> {
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let mut by_header = IdVec::filled(func.blocks.len(), VgprSet::default());
    let mut awaits_own_load = IdSet::default();
    for (block, around) in cfg.order.iter().filter_map(|&block| Some((block, loops.innermost(block)?))) {
        let mut loaded = VgprSet::default();
        for inst in func.block_insts(block) {
            let reads = || inst.physical_regs().filter(|(_, operand)| operand.is_use()).map(|(reg, _)| reg);
            // Loads complete in order, so once the header has waited for one of its own, all earlier ones are there.
            if awaits_own_load.contains(around.header) || reads().any(|reg| loaded.overlaps(reg)) {
                awaits_own_load.insert(around.header);
                break;
            }
            reads().for_each(|reg| by_header[around.header].insert(reg));
            if block == around.header
                && inst.is(Flags::GLOBAL | Flags::MUBUF)
                && inst.desc().operands().iter().all(|spec| spec.tied_to.is_none())
            {
                inst.result().and_then(|result| result.physical_reg()).into_iter().for_each(|reg| loaded.insert(reg));
            }
        }
    }

    let is_header = |&header: &Block| loops.innermost(header) == Some(Loop { header });
    let mut headers = Vec::from_iter(cfg.order.iter().copied().filter(is_header));
    headers.sort_by_key(|&header| Reverse(loops.depth(header)));
    let mut by_entry = IdVec::filled(func.blocks.len(), VgprSet::default());
    for header in headers {
        let read = by_header[header];
        if let Some(parent) = loops.parent(Loop { header }).filter(|parent| !awaits_own_load.contains(parent.header)) {
            by_header[parent.header] |= read;
        }
        for &entry in cfg.predecessors[header].iter().filter(|&&from| !loops.contains(Loop { header }, from)) {
            by_entry[entry] |= read;
        }
    }
    by_entry
}
