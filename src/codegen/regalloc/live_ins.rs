//! Computes the live-in lists of a function whose registers are all physical.

use super::allocatable::{Budget, callee_saved};
use super::lane_set::{LaneSet, RegFile, words_of};
use crate::analysis::Cfg;
use crate::codegen::abi::Abi;
use crate::codegen::worklist::Worklist;
use crate::ir::{Block, Function, IdVec, LiveIn, Property};
use crate::target::{Flags, PhysReg};

/// The lanes of one register file that a block reads before it writes them, and the lanes that it writes.
#[derive(Clone, Copy, Default)]
struct BlockUseDef {
    read: LaneSet,
    written: LaneSet,
}

/// Recomputes the list of every block except the entry, whose list states the function's arguments.
///
/// Later steps ask only about scalar registers, so VGPRs are left out if the function does not track liveness.
pub(crate) fn update_live_ins(func: &mut Function, cfg: &Cfg) {
    if cfg.order.len() == 1 {
        return;
    }
    cfg.order.iter().skip(1).for_each(|&block| func.blocks[block].live_ins.clear());
    add_live_ins(func, cfg, RegFile::Scalar);
    if func.property(Property::TracksLiveness) != Some(false) {
        add_live_ins(func, cfg, RegFile::Vector);
    }
}

fn add_live_ins(func: &mut Function, cfg: &Cfg, file: RegFile) {
    // Visit the blocks in postorder, and leave out the entry.
    let order = Vec::from_iter(cfg.order.iter().skip(1).rev().map(|&block| (block, use_def(func, block, file))));
    let mut live_in = IdVec::filled(func.blocks.len(), LaneSet::default());
    let mut pending = Worklist::new(order.len());
    while let Some(position) = pending.pop() {
        let (block, BlockUseDef { read, written }) = order[position];
        let live_out = cfg.successors[block].iter().fold(LaneSet::default(), |all, &next| all | live_in[next]);
        let live = read | live_out & !written;
        if std::mem::replace(&mut live_in[block], live) != live {
            let earlier = cfg.predecessors[block].iter().filter_map(|&from| cfg.position(from));
            earlier.filter(|&at| at > 0).for_each(|at| pending.add(order.len() - at as usize));
        }
    }
    let listed = listed_dwords(file);
    for &(block, _) in &order {
        let dwords = (live_in[block] | live_in[block].moved_down(1)) & listed;
        let list = &mut func.blocks[block].live_ins;
        list.reserve(dwords.count());
        list.extend(dwords.iter().map(|lane| LiveIn::from(file.reg(lane, 2))));
    }
}

fn use_def(func: &Function, block: Block, file: RegFile) -> BlockUseDef {
    let BlockUseDef { mut read, mut written } = BlockUseDef::default();
    for inst in func.block_insts(block).rev() {
        if inst.is(Flags::CALL) {
            let kept = callee_saved(Abi::of_callee(inst), file);
            (read, written) = (read & kept, written | !kept);
        }
        let regs = inst.physical_regs().filter(|&(reg, _)| RegFile::of(reg) == file && reg != PhysReg::EXEC);
        for (reg, _) in regs.clone().filter(|(_, operand)| operand.is_def()) {
            for (word, bits) in words_of(reg) {
                written.0[word] |= bits;
                read.0[word] &= !bits;
            }
        }
        for (reg, _) in regs.filter(|(_, operand)| operand.reads()) {
            words_of(reg).for_each(|(word, bits)| read.0[word] |= bits);
        }
    }
    BlockUseDef { read, written }
}

/// The first lane of each dword that may appear in a live-in list. Reserved registers such as EXEC do not, because LLVM
/// treats them as live everywhere.
fn listed_dwords(file: RegFile) -> LaneSet {
    let numbered = LaneSet::range(0..2 * Budget::default().max_sgprs);
    let special = [PhysReg::VCC, PhysReg::SCC, PhysReg::M0].into_iter().map(LaneSet::of);
    match file {
        RegFile::Scalar => special.fold(numbered, |all, lanes| all | lanes) & LaneSet::dword_starts(),
        RegFile::Vector => LaneSet::dword_starts(),
    }
}
