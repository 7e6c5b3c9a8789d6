//! Merges the instructions that change EXEC, as LLVM's `si-optimize-exec-masking` does.
//!
//! Before: registers are physical, so the allocator's copies are in place. After: no `_term` opcode is left.
//!
//! ```text
//! $vcc_lo = V_CMP_LT_U32_e64 $vgpr0, 7
//! $sgpr0 = S_MOV_B32 $exec_lo                       $sgpr0 = S_MOV_B32 $exec_lo
//! $exec_lo = S_AND_B32_term $exec_lo, $vcc_lo  =>   V_CMPX_LT_U32_nosdst_e64 $vgpr0, 7
//! ```

use crate::analysis::is_live_out;
use crate::codegen::exec_restores::{is_else, is_restore};
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Block, Function, IdSet, Inst, InstRef, NewInst, Operand, RegOperand};
use crate::target::{Flags, PhysReg, Role, op};

/// How many instructions a search passes before it gives up.
const REACH: usize = 16;

/// Removes each restore of EXEC that is followed, with only scalar code between, by an outer restore or by `S_ENDPGM`.
/// Returns whether it removed any.
pub(super) fn drop_needless_restores(func: &mut Function) -> bool {
    let mut needless = IdSet::default();
    for &block in &func.layout {
        for (at, restore) in func.block_insts(block).enumerate().filter(|(_, inst)| is_restore(*inst)) {
            let only_successor =
                |&block: &Block| func.successors(block).next().filter(|_| func.successors(block).count() == 1);
            let path = std::iter::successors(Some(block), only_successor).take(REACH);
            let mut ahead = path.flat_map(|block| func.block_insts(block)).skip(at + 1).take(REACH);
            let next = ahead.find(|inst| !is_scalar(*inst) && inst.opcode() != op::S_BRANCH);
            if next.is_some_and(|next| is_restore(next) || next.opcode() == op::S_ENDPGM) {
                needless.insert(restore.id);
            }
        }
    }
    let found = needless.iter().next().is_some();
    if found {
        func.retain_insts(|inst| !needless.contains(inst.id));
    }
    found
}

/// Turns the terminators that change EXEC into plain instructions, and merges each with an earlier one where it can.
pub(super) fn fuse_exec_changes(func: &mut Function) {
    let wave = func.target.wave;
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let at = func.terminators_start(block);
        let first = func.blocks[block].insts.get(at).map(|&id| func.inst(id).opcode());
        for position in at..func.blocks[block].insts.len() {
            let id = func.blocks[block].insts[position];
            let inst = func.inst(id);
            if !inst.is(Flags::BRANCH | Flags::RETURN)
                && let Some(opcode) = inst.desc().related.without_term
            {
                func.replace_inst(id, &NewInst { desc: inst.isa().desc(opcode), ..inst.to_new() });
            }
        }
        if first == Some(wave.pick(op::S_AND_B32_term, op::S_AND_B64_term)) {
            fuse_if(func, block, at);
        } else if first == Some(wave.pick(op::S_XOR_B32_term, op::S_XOR_B64_term)) {
            fuse_else(func, block, at);
        }
    }
}

/// The mask operand, if `inst` has the form `$exec = OP $exec, mask`.
fn mask_of(inst: InstRef) -> Option<RegOperand> {
    let is_exec = |role| inst.reg(role).and_then(RegOperand::physical_reg) == Some(inst.func.target.wave.exec());
    inst.reg(Role::Src1).filter(|_| is_exec(Role::Sdst) && is_exec(Role::Src0))
}

fn touches(inst: InstRef, reg: PhysReg) -> bool {
    inst.regs().any(|(_, operand)| operand.overlaps(reg))
}

/// Finds the last instruction before `at` that `is_wanted` accepts, and returns it with the instructions that follow
/// it. The search stops at a write of EXEC or a call.
fn look_back(
    func: &Function,
    block: Block,
    at: usize,
    is_wanted: impl Fn(InstRef) -> bool,
) -> Option<(InstRef<'_>, &[Inst])> {
    let before = &func.blocks[block].insts[at.saturating_sub(REACH)..at];
    let stops = |inst: InstRef| is_wanted(inst) || inst.writes_phys(PhysReg::EXEC) || inst.is(Flags::CALL);
    let found = before.iter().rposition(|&id| stops(func.inst(id)))?;
    Some((func.inst(before[found]), &before[found + 1..])).filter(|(inst, _)| is_wanted(*inst))
}

/// The instruction at `at` narrows EXEC. This merges it with the comparison before it into a `V_CMPX`, or else with the
/// copy of EXEC into an `S_AND_SAVEEXEC`.
fn fuse_if(func: &mut Function, block: Block, at: usize) {
    let (wave, narrow) = (func.target.wave, func.blocks[block].insts[at]);
    let Some(mask) = mask_of(func.inst(narrow)) else { return };
    let mut dropped = Vec::new();
    let save = find_save(func, block, at, mask);
    let needed_save = save.filter(|&(_, saved)| is_live_out(func, block, saved));
    if let Some((compare, fused)) = comparison_into_exec(func, block, at, mask) {
        func.replace_inst(narrow, &fused);
        dropped.push(compare);
    } else if let Some((save, saved)) = needed_save {
        let fused = NewInst::alu(func.isa(), wave.pick(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64), [mask.into()]);
        func.replace_inst(narrow, &fused.defining(saved).clobbering(PhysReg::SCC));
        dropped.push(save);
    }
    dropped.extend(save.filter(|_| needed_save.is_none()).map(|(save, _)| save));
    func.blocks[block].insts.retain(|id| !dropped.contains(id));
}

/// Finds the instruction that saves EXEC before `at`, and the register that it writes. Nothing in between may touch
/// that register.
fn find_save(func: &Function, block: Block, at: usize, mask: RegOperand) -> Option<(Inst, PhysReg)> {
    let wave = func.target.wave;
    let is_save = |inst: InstRef| inst.opcode() == MaskOps::of(wave).mov && inst.reads_phys(wave.exec());
    let (save, between) = look_back(func, block, at, is_save)?;
    let saved = save.result()?.physical_reg()?;
    let is_touched = mask.overlaps(saved) || between.iter().any(|&id| touches(func.inst(id), saved));
    (!is_touched).then_some((save.id, saved))
}

/// Finds the comparison that computes `mask` only for the instruction at `at`. Returns it with its `V_CMPX` form.
fn comparison_into_exec(func: &Function, block: Block, at: usize, mask: RegOperand) -> Option<(Inst, NewInst)> {
    let mask = mask.physical_reg().filter(|&mask| !is_live_out(func, block, mask))?;
    let (compare, between) = look_back(func, block, at, |inst| touches(inst, mask))?;
    let sources = compare.reads().filter_map(RegOperand::physical_reg);
    let is_stale = between.iter().any(|&id| sources.clone().any(|source| func.inst(id).writes_phys(source)));
    let is_movable = compare.result()?.physical_reg() == Some(mask) && !is_stale;
    let opcode = compare.desc().related.cmpx.filter(|_| is_movable)?;
    Some((compare.id, NewInst::recast(compare, opcode)))
}

/// Switches from the `then` threads to the `else` threads in one instruction. That is right if only scalar code stands
/// between the arms, because such code does not need the threads of both to be active.
fn fuse_else(func: &mut Function, block: Block, at: usize) {
    let wave = func.target.wave;
    let Some(then_threads) = mask_of(func.inst(func.blocks[block].insts[at])).and_then(RegOperand::physical_reg) else {
        return;
    };
    let Some((gather, _)) = look_back(func, block, at, |inst| !is_scalar(inst) || touches(inst, then_threads)) else {
        return;
    };
    let Some(all) = gather.get(Role::Src0).filter(|_| is_else(gather) && gather.writes_phys(then_threads)) else {
        return;
    };
    let switch = NewInst::alu(func.isa(), MaskOps::of(wave).and_not, [all, Operand::from(wave.exec())]);
    func.replace_inst(gather.id, &switch.defining(wave.exec()).clobbering(PhysReg::SCC));
    func.blocks[block].insts.remove(at);
}

/// Whether the instruction computes a scalar, and neither depends on EXEC nor changes it.
fn is_scalar(inst: InstRef) -> bool {
    let effects = Flags::SIDE_EFFECTS | Flags::CALL | Flags::TERMINATOR | Flags::CONVERGENT;
    inst.is(Flags::SALU) && !inst.is(effects) && !inst.regs().any(|(_, operand)| operand.overlaps(PhysReg::EXEC))
}
