//! Jump threading: splits a block that ends in a uniform branch, if each predecessor decides which way that branch
//! goes.
//!
//! LLVM's structurizer leaves such a flow block between the arms of a uniform `if`. After the split, each copy of the
//! block has the predecessors that go one way, and jumps straight there.
//!
//! Before and after: SSA form, with explicit branches.
//!
//! ```text
//! bb.3:  %f = PHI -1, %bb.0, 0, %bb.1          bb.3:  S_BRANCH %bb.4      ; after bb.0
//!        $vcc = S_AND $exec, %f           =>   bb.6:  S_BRANCH %bb.5      ; after bb.1
//!        S_CBRANCH_VCCNZ %bb.4;  S_BRANCH %bb.5
//! ```

use rustc_hash::FxHashMap;

use crate::analysis::{DefUse, Site, ValueTracking, moved_constant};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::blocks;
use crate::codegen::cfg_info::CfgInfo;
use crate::codegen::definitions::Definitions;
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Block, Function, Inst, InstRef, NewInst, Operand, Reg, RegOperand, VReg};
use crate::target::{PhysReg, Role, op};

/// The most instructions, apart from PHIs, that a block may have. The split duplicates them.
const MAX_INSTS: usize = 12;

/// How to split one block. The new copy takes the conditional branch, and the original does not.
struct Split {
    block: Block,
    /// The PHI of constants that decides the branch.
    flag: Inst,
    /// The operand positions of the PHI's inputs for which the branch is taken.
    taking: Vec<usize>,
    /// The uses of the block's values that are reached only through the taken edge.
    beyond: Vec<Site>,
}

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let values = analyses.definitions(func);
    let decided = Vec::from_iter(func.layout.iter().filter_map(|&block| decided_branch(func, block, values)));
    if decided.is_empty() {
        return;
    }
    let (flow, def_use) = (analyses.cfg_info(func), DefUse::new(func));
    let splits = Vec::from_iter(decided.into_iter().filter_map(|split| plan(func, split, flow, &def_use)));
    if splits.is_empty() {
        return;
    }
    let count = func.inst_count();
    // Rename all uses before splitting any block, while the operand positions that `plan` recorded are still valid.
    let twins: Vec<_> = splits.iter().map(|split| rename_beyond(func, split)).collect();
    for (split, twins) in splits.iter().zip(&twins) {
        apply(func, split, twins).expect("no split changes the shape of another's block");
    }
    analyses.invalidate_cfg();
    analyses.record_since(func, count);
    analyses.needs_cleanup = true;
}

/// The conditional branch of `block`, and the jump after it.
fn branches(func: &Function, block: Block) -> Option<[InstRef<'_>; 2]> {
    let &[.., branch, jump] = &func.blocks[block].insts[..] else { return None };
    let [branch, jump] = [func.inst(branch), func.inst(jump)];
    let is_two_way = branch.opcode() == op::S_CBRANCH_VCCNZ && jump.opcode() == op::S_BRANCH;
    (is_two_way && branch.branch_target() != jump.branch_target()).then_some([branch, jump])
}

fn decided_branch(func: &Function, block: Block, values: &Definitions) -> Option<Split> {
    branches(func, block)?;
    let body = func.block_insts(block).rev().skip(2).take_while(|inst| !inst.is_phi());
    let setter = body.clone().find(|inst| inst.writes_phys(PhysReg::VCC))?;
    let test = if setter.opcode() == op::COPY { values.producer(func, setter.operands()[1])? } else { setter };
    let is_cheap = |inst: InstRef| {
        let is_move =
            matches!(inst.opcode(), op::IMPLICIT_DEF | op::COPY | op::REG_SEQUENCE) || moved_constant(inst).is_some();
        inst.id == setter.id
            || inst.id == test.id
            || is_move && inst.result().is_some_and(|own| own.virtual_reg().is_some())
    };
    let (ops, exec) = (MaskOps::of(func.target.wave), Operand::from(func.target.wave.exec()));
    let (mask, taking_value) = match (test.opcode(), test.get(Role::Src0)?, test.get(Role::Src1)?) {
        (opcode, a, mask) | (opcode, mask, a) if opcode == ops.and && a == exec => (mask, -1),
        (opcode, a, mask) if opcode == ops.and_not && a == exec => (mask, 0),
        _ => return None,
    };
    let is_local = values.block(mask.virtual_reg()?) == Some(block);
    let flag = values.producer(func, mask).filter(|def| def.is_phi() && is_local)?;
    let mut taking = Vec::new();
    for (index, input, _) in flag.incoming() {
        let value = values.constant(func, input.into()).filter(|value| matches!(value, 0 | -1))?;
        taking.extend((value == taking_value).then_some(index));
    }
    let goes_both_ways = (1..flag.incoming().count()).contains(&taking.len());
    let is_small = body.clone().count() <= MAX_INSTS && body.clone().all(is_cheap);
    (goes_both_ways && is_small).then_some(Split { block, flag: flag.id, taking, beyond: Vec::new() })
}

/// Finds the uses to rename. Returns `None` for a loop header, or if a value of the block is used after both paths have
/// met again, which would need a new PHI.
fn plan(func: &Function, mut split: Split, flow: &CfgInfo, def_use: &DefUse) -> Option<Split> {
    let (block, cfg, dominators) = (split.block, &flow.cfg, flow.dominators());
    let [taken, other] = branches(func, block)?.map(InstRef::branch_target);
    let is_plain = |from: Block| {
        !dominators.dominates(block, from)
            && func.terminators(from).all(|inst| inst.branch_target() != Some(block) || inst.desc().is_real())
    };
    if !cfg.predecessors[block].iter().all(|&from| is_plain(from))
        || func.successors(block).any(|next| !func.blocks[next].live_ins.is_empty())
    {
        return None;
    }
    for site in results(func, block).flat_map(|vreg| &def_use.uses[vreg]) {
        let (user, within) = (func.inst(site.inst), def_use.block_of(site.inst));
        let from = if user.is_phi() { user.operands()[site.index() + 1].block()? } else { within };
        let lies_beyond = |next: Block| match from == block {
            true => user.is_phi() && within == next,
            false => cfg.predecessors[next].len() == 1 && dominators.dominates(next, from),
        };
        if lies_beyond(taken?) {
            split.beyond.push(*site);
        } else if !(from == block || lies_beyond(other?) || !site.operand(func).reads()) {
            return None;
        }
    }
    Some(split)
}

fn results(func: &Function, block: Block) -> impl Iterator<Item = VReg> {
    func.block_insts(block).filter_map(|inst| inst.result()?.virtual_reg())
}

/// Makes a new register for each value of the block, which the copy will define, and renames the uses in
/// `split.beyond`.
fn rename_beyond(func: &mut Function, split: &Split) -> FxHashMap<Reg, VReg> {
    let own = Vec::from_iter(results(func, split.block));
    let twins = own.into_iter().map(|vreg| (Reg::Virtual(vreg), func.new_vreg(func.class(vreg)))).collect();
    for site in &split.beyond {
        rename(&mut func.operands_mut(site.inst)[site.index()], &twins);
    }
    twins
}

fn rename(operand: &mut Operand, twins: &FxHashMap<Reg, VReg>) {
    if let Operand::Reg(RegOperand { reg, .. }) = operand {
        *reg = twins.get(reg).map_or(*reg, |&twin| Reg::Virtual(twin));
    }
}

fn apply(func: &mut Function, split: &Split, twins: &FxHashMap<Reg, VReg>) -> Option<()> {
    let (block, twin) = (split.block, func.new_block());
    let [Some(taken), Some(other)] = branches(func, block)?.map(InstRef::branch_target) else { return None };
    let mut moved =
        Vec::from_iter(split.taking.iter().filter_map(|&index| func.inst(split.flag).operands()[index + 1].block()));
    moved.sort_unstable();
    let mut insts = std::mem::take(&mut func.blocks[block].insts);
    insts.truncate(insts.len() - 2);
    for &inst in &insts {
        let mut copy = func.inst(inst).to_new();
        let mut renamed = copy.operands.len();
        if func.inst(inst).is_phi() {
            let inputs = func.inst(inst).incoming().map(|(_, value, from)| (value, from));
            let (leaving, staying): (Vec<_>, Vec<_>) = inputs.partition(|(_, from)| moved.binary_search(from).is_ok());
            let result = func.inst(inst).result()?;
            func.replace_inst(inst, &NewInst::phi(result, staying));
            (copy, renamed) = (NewInst::phi(result, leaving), 1);
        }
        copy.operands[..renamed].iter_mut().for_each(|operand| rename(operand, twins));
        let copy = func.add_inst(&copy);
        func.blocks[twin].insts.push(copy);
    }
    func.blocks[block].insts = insts;
    for (half, next) in [(block, other), (twin, taken)] {
        func.blocks[half].successors.clear();
        blocks::jump(func, half, next);
    }
    func.rename_predecessor(taken, block, twin);
    moved.into_iter().for_each(|from| func.redirect(from, block, twin));
    func.layout.push(twin);
    Some(())
}
