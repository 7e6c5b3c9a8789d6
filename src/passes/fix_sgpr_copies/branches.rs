//! Handles scalar branches whose condition seems to be divergent.
//!
//! LLVM selects `S_CBRANCH_SCC` only for a branch that it knows to be uniform. It may know more than the machine code
//! shows: for example, an `inreg` argument is uniform even if it arrives in a VGPR. So the pass trusts the IR's
//! `!amdgpu.uniform` mark. A callable function without IR has no such marks, so its branch gets a check at run time:
//!
//! ```text
//! before:  %own = S_CSELECT_B32 1, 0, implicit $scc
//!          %first = V_READFIRSTLANE_B32 %own
//!          %others = V_CMP_NE_U32_e64 %first, %own
//!          S_CMP_EQ_U32 %others, 0
//!          S_CBRANCH_SCC1 %agreed
//! trap:    SIMULATED_TRAP
//! agreed:  S_CMP_LG_U32 %first, 0
//!          S_CBRANCH_SCC1 %target
//! ```

use rustc_hash::FxHashMap;

use crate::analysis::Uniformity;
use crate::ir::{Block, Convention, Emitter, Function, IdSet, InstRef, NewInst};
use crate::llvm_ir::IrModule;
use crate::target::{PhysReg, class, op};

/// The id of `llvm.trap` in `S_TRAP`.
const LLVM_TRAP: i64 = 2;

/// In a callable function without IR, makes each such branch trap if its threads disagree. Returns whether it changed
/// any.
pub(super) fn check_at_run_time(func: &mut Function, uniformity: &Uniformity) -> bool {
    if func.signature.is_some() || func.convention() != Convention::Callable {
        return false;
    }
    let is_branch = |inst: InstRef| matches!(inst.opcode(), op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1 | op::S_BRANCH);
    let is_divergent =
        |inst: InstRef| uniformity.scc.producer(inst.id).is_some_and(|it| uniformity.is_divergent_condition(it));
    let count = func.layout.len();
    for block in std::mem::take(&mut func.layout) {
        func.layout.push(block);
        if func.terminators(block).any(is_divergent) && func.terminators(block).all(is_branch) {
            let added = add_check(func, block);
            func.layout.extend(added);
        }
    }
    func.layout.len() > count
}

/// Returns the block that traps, and the one that now holds the terminators of `block`.
fn add_check(func: &mut Function, block: Block) -> [Block; 2] {
    let isa = func.isa();
    let [trap, agreed] = [(); 2].map(|()| func.new_block());
    let start = func.terminators_start(block);
    let branches = func.blocks[block].insts.split_off(start);
    let edges = [agreed.into(), trap.into()].into_iter().collect();
    func.blocks[agreed].successors = std::mem::replace(&mut func.blocks[block].successors, edges);
    func.blocks[trap].successors.push(agreed.into());
    for next in func.successors(agreed).collect::<Vec<_>>() {
        func.rename_predecessor(next, block, agreed);
        for live_in in func.blocks[next].live_ins.clone() {
            if live_in.reg != PhysReg::SCC && func.blocks[agreed].live_ins.iter().all(|it| it.reg != live_in.reg) {
                func.blocks[agreed].live_ins.push(live_in);
            }
        }
    }
    func.blocks[trap].live_ins = func.blocks[agreed].live_ins.clone();

    let wave = func.target.wave;
    let mut out = Emitter::new(func);
    out.origin = out.func.inst(branches[0]).text().origin;
    out.insts = std::mem::take(&mut out.func.blocks[block].insts);
    let condition = out.define(class::SREG_32, NewInst::alu(isa, op::S_CSELECT_B32, [1.into(), 0.into()]));
    let own = out.copy(class::VGPR_32, condition);
    let first = out.define(class::SREG_32_XM0, NewInst::alu(isa, op::V_READFIRSTLANE_B32, [own.into()]));
    let others = out.define(wave.mask_class(), NewInst::alu(isa, op::V_CMP_NE_U32_e64, [first.into(), own.into()]));
    out.emit(NewInst::alu(isa, wave.pick(op::S_CMP_EQ_U32, op::S_CMP_EQ_U64), [others.into(), 0.into()]));
    out.emit(NewInst::listing(isa, op::S_CBRANCH_SCC1, [agreed.into()]));
    out.finish(block);

    // `s_trap` may do nothing on GFX11, so llc has a longer sequence for the chips that can run it.
    out.emit(match isa.has(op::S_SENDMSG_RTN_B32) {
        true => NewInst::new(isa, op::SIMULATED_TRAP),
        false => NewInst::listing(isa, op::S_TRAP, [LLVM_TRAP.into()]),
    });
    out.finish(trap);

    out.emit(NewInst::alu(isa, op::S_CMP_LG_U32, [first.into(), 0.into()]));
    out.insts.extend(branches);
    out.finish(agreed);
    [trap, agreed]
}

/// The blocks whose IR block ends in a branch that is marked uniform.
pub(super) fn promised_uniform(func: &Function) -> IdSet<Block> {
    // An entry block without a name has no label, so it goes by the name that MIR gives it.
    let mut current = func.layout.first().and_then(|&entry| ir_block(func, entry));
    let mut is_uniform = FxHashMap::default();
    for line in IrModule::of(func).body(func) {
        if line.starts_with("br ") {
            is_uniform.insert(current, line.contains("!amdgpu.uniform") || line.contains("!structurizecfg.uniform"));
        } else if let Some((label, rest)) = split_name(line)
            && rest.starts_with(':')
        {
            current = Some(label);
        }
    }
    let mut blocks = IdSet::default();
    for &block in &func.layout {
        if ir_block(func, block).is_some_and(|name| is_uniform.get(&Some(name)) == Some(&true)) {
            blocks.insert(block);
        }
    }
    blocks
}

/// The IR block in `bb.1.name` or `bb.1 (%ir-block.7)`.
fn ir_block(func: &Function, block: Block) -> Option<&str> {
    let label = func.text(func.blocks[block].label);
    let text = label.strip_prefix('.').or_else(|| Some(label.split_once("%ir-block.")?.1))?;
    Some(split_name(text)?.0)
}

/// The name at the start of `text`, without any quotes, and what follows it.
fn split_name(text: &str) -> Option<(&str, &str)> {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"'),
        None => Some(text.split_at(text.find([' ', ':', ',', ')']).unwrap_or(text.len()))),
    }
}
