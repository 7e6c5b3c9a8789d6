//! Works out the live-in lists of a function that has only physical registers.

use std::collections::BTreeSet;

use super::lane_set::{LaneSet, Side, words_of};
use super::pool::callee_saved;
use crate::analysis::Cfg;
use crate::ir::{Block, Function, IdVec, LiveIn};
use crate::target::{File, Flags, PhysReg};

/// By [`Side`].
type Live = [LaneSet; 2];

/// What a block reads before it writes it, and what passes through it.
#[derive(Clone, Copy, Default)]
struct Effect {
    read: Live,
    written: Live,
}

/// The entry block keeps its list, which says what the function is given.
pub(crate) fn update_live_ins(func: &mut Function, cfg: &Cfg) {
    let mut effects = IdVec::filled(func.blocks.len(), Effect::default());
    cfg.order.iter().skip(1).for_each(|&block| effects[block] = effect(func, block));
    let mut live_in = IdVec::filled(func.blocks.len(), Live::default());
    let mut pending: BTreeSet<u32> = (1..cfg.order.len() as u32).collect();
    while let Some(position) = pending.pop_last() {
        let block = cfg.order[position as usize];
        let live = [0, 1].map(|side| {
            let live_out =
                cfg.successors[block].iter().fold(LaneSet::default(), |all, &next| all | live_in[next][side]);
            effects[block].read[side] | live_out & !effects[block].written[side]
        });
        if std::mem::replace(&mut live_in[block], live) != live {
            pending.extend(cfg.predecessors[block].iter().filter_map(|&from| cfg.position(from)).filter(|&at| at > 0));
        }
    }
    for &block in cfg.order.iter().skip(1) {
        let dwords = [Side::Scalar, Side::Vector].into_iter().flat_map(|side| {
            let lanes = live_in[block][side as usize];
            ((lanes | lanes.moved_down(1)) & LaneSet::strided(0, 2)).iter().map(move |lane| side.reg(lane, 2))
        });
        func.blocks[block].live_ins = dwords.filter(|&dword| is_listed(dword)).map(LiveIn::from).collect();
    }
}

fn effect(func: &Function, block: Block) -> Effect {
    let mut effect = Effect::default();
    for inst in func.block_insts(block) {
        for reg in inst.reads().filter_map(|read| read.physical_reg()) {
            let side = Side::of(reg) as usize;
            words_of(reg).for_each(|(word, bits)| effect.read[side].0[word] |= bits & !effect.written[side].0[word]);
        }
        for reg in inst.defs().filter_map(|def| def.physical_reg()) {
            words_of(reg).for_each(|(word, bits)| effect.written[Side::of(reg) as usize].0[word] |= bits);
        }
        if inst.is(Flags::CALL) {
            effect.written =
                [Side::Scalar, Side::Vector].map(|side| effect.written[side as usize] | !callee_saved(side));
        }
    }
    effect
}

/// LLVM takes its reserved registers, such as EXEC, to be live everywhere.
fn is_listed(dword: PhysReg) -> bool {
    let is_numbered = matches!(dword.place(), Some((File::SGPR | File::VGPR, _)));
    is_numbered || [PhysReg::VCC, PhysReg::SCC, PhysReg::M0].iter().any(|special| special.contains(dword))
}
