//! Sinks a move of a constant or of an SGPR to its first use, if all its uses are in one block.
//!
//! That shortens the live range of its result. Nothing moves into a loop.
//!
//! ```text
//! bb.0:  %z = V_MOV_B32 0             bb.0:  ...
//!        ...                     =>   bb.5:  %z = V_MOV_B32 0
//! bb.5:  STORE %p, %z                        STORE %p, %z
//! ```

use super::is_movable;
use crate::analysis::{Lists, moved_constant};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::cfg_info::UseLocation;
use crate::ir::{Block, Function, IdSet, IdVec, Inst, InstRef, VReg};
use crate::target::{Bank, Flags, op};

/// Where a register is used.
#[derive(Clone, Copy)]
enum Uses {
    None,
    /// All uses are in one block, and this instruction is the first.
    From(Inst, Block),
    Scattered,
}

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let (values, flow, uses) = (analyses.definitions(func), analyses.cfg_info(func), find_uses(func));
    let can_move = |inst: InstRef, from: Block, to: Block| {
        let mut sources = inst.reads().filter_map(|read| values.block(read.virtual_reg()?));
        flow.loops.as_ref().is_none_or(|loops| loops.innermost(to).is_none_or(|around| loops.contains(around, from)))
            && sources.all(|def| flow.holds_value_at(def, UseLocation::within(to)))
    };
    let (mut moves, mut moved) = (Vec::with_capacity(16), IdSet::with_capacity(func.inst_count()));
    for &from in &func.layout {
        for inst in func.block_insts(from).filter(|&inst| is_scalar_move(inst)) {
            if let Some(Uses::From(user, to)) = inst.result().and_then(|result| Some(uses[result.virtual_reg()?]))
                && can_precede(func.inst(user))
                && can_move(inst, from, to)
            {
                moves.push((user, inst.id));
                moved.insert(inst.id);
            }
        }
    }
    if moves.is_empty() {
        return;
    }
    let (before, mut listed) = (Lists::new(func.inst_count(), &moves), Vec::with_capacity(32));
    for &block in &func.layout {
        for &inst in func.blocks[block].insts.iter().filter(|&&inst| !moved.contains(inst)) {
            for &sunk in &before[inst] {
                listed.push(sunk);
                analyses.record(func.inst(sunk), block);
            }
            listed.push(inst);
        }
        func.blocks[block].insts.clone_from(&listed);
        listed.clear();
    }
}

fn find_uses(func: &Function) -> IdVec<VReg, Uses> {
    let mut uses = IdVec::filled(func.vregs.len(), Uses::None);
    for &block in &func.layout {
        for inst in func.block_insts(block) {
            for (_, vreg, _) in inst.virtual_regs().filter(|(_, _, operand)| operand.is_use()) {
                match uses[vreg] {
                    Uses::None if !inst.is_phi() => uses[vreg] = Uses::From(inst.id, block),
                    Uses::From(_, first) if first == block => {}
                    _ => uses[vreg] = Uses::Scattered,
                }
            }
        }
    }
    uses
}

/// Whether `inst` moves a constant to a register, or an SGPR to a VGPR.
fn is_scalar_move(inst: InstRef) -> bool {
    let bank_of = |index: usize| inst.operands()[index].reg().map(|reg| inst.func.bank(reg.reg));
    let spreads = inst.opcode() == op::COPY && [bank_of(0), bank_of(1)] == [Some(Bank::Vgpr), Some(Bank::Sgpr)];
    let is_virtual =
        || inst.explicit_operands().iter().filter_map(|operand| operand.reg()).all(|reg| reg.virtual_reg().is_some());
    (spreads || moved_constant(inst).is_some()) && is_virtual() && is_movable(inst)
}

/// Whether a move may be inserted just before `user`. It may not if `user` is itself a move that could sink.
fn can_precede(user: InstRef) -> bool {
    !user.is(Flags::TERMINATOR) && user.opcode() != op::SI_END_CF && !is_scalar_move(user)
}
