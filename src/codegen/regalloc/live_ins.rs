//! Computes the live-in lists of a function whose registers are all physical.

use super::allocatable::{Budget, callee_saved};
use super::lane_set::{LaneSet, RegFile, words_of};
use crate::analysis::Cfg;
use crate::codegen::abi::Abi;
use crate::codegen::worklist::Worklist;
use crate::ir::{Block, Function, IdVec, LiveIn};
use crate::target::{Flags, PhysReg};

/// A set of lanes for each register file, indexed by [`RegFile`].
type Live = [LaneSet; 2];

/// The lanes that a block reads before it writes them, and the lanes that it writes.
#[derive(Clone, Copy, Default)]
struct BlockUseDef {
    read: Live,
    written: Live,
}

/// Recomputes the list of every block except the entry, whose list states the function's arguments.
pub(crate) fn update_live_ins(func: &mut Function, cfg: &Cfg) {
    // Visit the blocks in postorder, and leave out the entry.
    let order = Vec::from_iter(cfg.order.iter().skip(1).rev().map(|&block| (block, effect(func, block))));
    let mut live_in = IdVec::filled(func.blocks.len(), Live::default());
    let mut pending = Worklist::new(order.len());
    while let Some(position) = pending.pop() {
        let (block, effect) = &order[position];
        let mut has_grown = false;
        for side in 0..2 {
            let live_out =
                cfg.successors[*block].iter().fold(LaneSet::default(), |all, &next| all | live_in[next][side]);
            let live = effect.read[side] | live_out & !effect.written[side];
            has_grown |= std::mem::replace(&mut live_in[*block][side], live) != live;
        }
        if has_grown {
            let earlier = cfg.predecessors[*block].iter().filter_map(|&from| cfg.position(from));
            earlier.filter(|&at| at > 0).for_each(|at| pending.add(order.len() - at as usize));
        }
    }
    let listed = listed_dwords();
    for &(block, _) in &order {
        let dwords = [0, 1].map(|side| (live_in[block][side] | live_in[block][side].moved_down(1)) & listed[side]);
        let mut list = Vec::with_capacity(dwords[0].count() + dwords[1].count());
        for side in [RegFile::Scalar, RegFile::Vector] {
            dwords[side as usize].iter().for_each(|lane| list.push(LiveIn::from(side.reg(lane, 2))));
        }
        func.blocks[block].live_ins = list;
    }
}

fn effect(func: &Function, block: Block) -> BlockUseDef {
    let mut effect = BlockUseDef::default();
    for inst in func.block_insts(block).rev() {
        if inst.is(Flags::CALL) {
            for side in [RegFile::Scalar, RegFile::Vector] {
                let (kept, side) = (callee_saved(Abi::of_callee(inst), side), side as usize);
                (effect.read[side], effect.written[side]) = (effect.read[side] & kept, effect.written[side] | !kept);
            }
        }
        for (reg, _) in inst.physical_regs().filter(|(_, operand)| operand.is_def()) {
            let side = RegFile::of(reg) as usize;
            for (word, bits) in words_of(reg) {
                effect.written[side].0[word] |= bits;
                effect.read[side].0[word] &= !bits;
            }
        }
        for (reg, _) in inst.physical_regs().filter(|&(reg, operand)| operand.reads() && reg != PhysReg::EXEC) {
            words_of(reg).for_each(|(word, bits)| effect.read[RegFile::of(reg) as usize].0[word] |= bits);
        }
    }
    effect
}

/// The first lane of each dword that may appear in a live-in list. Reserved registers such as EXEC do not, because LLVM
/// treats them as live everywhere.
fn listed_dwords() -> Live {
    let numbered = LaneSet::range(0..2 * Budget::default().max_sgprs);
    let scalar =
        [PhysReg::VCC, PhysReg::SCC, PhysReg::M0].into_iter().fold(numbered, |all, reg| all | LaneSet::of(reg));
    let firsts = LaneSet::dword_starts();
    [scalar & firsts, firsts]
}
