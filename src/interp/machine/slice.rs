//! Computes a backward slice: the instructions that some operands depend on. It works both in and out of SSA form.

use rustc_hash::FxHashSet;

use crate::analysis::Cfg;
use crate::ir::{Function, Id, IdSet, IdVec, Inst, InstRef, Reg, RegFlags, RegOperand};
use crate::target::PhysReg;

/// The widest register.
const MAX_LANES: usize = 64;

/// The instructions that define a lane of some wanted operand. `wants(inst, index, is_in_slice)` says whether operand
/// `index` of `inst` is wanted.
pub(super) fn backward_slice(func: &Function, cfg: &Cfg, wants: impl Fn(InstRef, usize, bool) -> bool) -> IdSet<Inst> {
    let mut slice = IdSet::default();
    let mut wanted_on_entry = IdVec::filled(func.blocks.len(), FxHashSet::default());
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &block in cfg.order.iter().rev() {
            let mut wanted: FxHashSet<usize> =
                func.successors(block).flat_map(|next| &wanted_on_entry[next]).copied().collect();
            for inst in func.block_insts(block).rev().filter(|inst| !inst.is_debug()) {
                if inst.defs().flat_map(|def| lanes(func, def)).any(|lane| wanted.contains(&lane)) {
                    slice.insert(inst.id);
                }
                for lane in inst.defs().flat_map(|def| lanes(func, def)) {
                    wanted.remove(&lane);
                }
                let reads = inst.regs().filter(|&(at, reg)| reg.reads() && wants(inst, at, slice.contains(inst.id)));
                wanted.extend(reads.flat_map(|(_, reg)| lanes(func, reg)));
            }
            has_grown |= wanted.len() != wanted_on_entry[block].len();
            wanted_on_entry[block] = wanted;
        }
    }
    slice
}

/// A unique number for each lane of `operand`. The slice does not follow EXEC and MODE, so they have none.
fn lanes(func: &Function, operand: RegOperand) -> std::ops::Range<usize> {
    match operand.reg {
        Reg::Physical(_) if operand.overlaps(PhysReg::EXEC) || operand.overlaps(PhysReg::MODE) => 0..0,
        Reg::Physical(reg) => reg.lane_range(),
        Reg::Virtual(vreg) => {
            let (first, all) = (PhysReg::LANE_SPACE + MAX_LANES * vreg.index(), func.reg_lanes(operand.reg));
            let range = if operand.is(RegFlags::UNDEF) { 0..all } else { operand.sub.range_of(all) };
            first + range.start as usize..first + range.end as usize
        }
    }
}
