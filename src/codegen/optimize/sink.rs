//! Moves an instruction that reads no VGPR down to its first use, when one block has all its uses.
//!
//! Its result then takes a register for less of the function. Nothing moves into a loop.
//!
//! ```text
//! bb.0:  %z = V_MOV_B32 0             bb.0:  ...
//!        ...                     =>   bb.5:  %z = V_MOV_B32 0
//! bb.5:  STORE %p, %z                        STORE %p, %z
//! ```

use super::is_movable;
use crate::analysis::{Cfg, DefUse, Dominators, Lists, Loops};
use crate::codegen::exits::{Exits, Place};
use crate::codegen::values::moved_constant;
use crate::ir::{Block, Function, IdSet, Inst, InstRef};
use crate::target::{Bank, Flags, op};

pub(crate) fn run(func: &mut Function) {
    let (exits, cfg) = (Exits::new(func), Cfg::new(func));
    let (def_use, loops) = (DefUse::new(func), Loops::new(&cfg, &Dominators::new(&cfg)));
    let can_move = |inst: InstRef, from: Block, to: Block| {
        let mut sources = inst.reads().filter_map(|read| def_use.only_def(read.virtual_reg()?));
        loops.innermost(to).is_none_or(|around| loops.contains(around, from))
            && sources.all(|def| exits.is_current(def_use.block_of(def.inst), Place::within(to)))
    };
    let mut moves = Vec::new();
    for inst in func.all_insts().filter(|&inst| is_scalar_move(inst)) {
        let user = first_user(inst, &def_use).filter(|&user| !is_scalar_move(func.inst(user)));
        moves.extend(
            user.filter(|&user| can_move(inst, def_use.block_of(inst.id), def_use.block_of(user)))
                .map(|user| (user, inst.id)),
        );
    }
    let moved: IdSet<Inst> = moves.iter().map(|&(_, inst)| inst).collect();
    let before = Lists::new(func.inst_count(), &moves);
    for &block in &func.layout {
        let insts = &mut func.blocks[block].insts;
        let staying = insts.iter().filter(|&&inst| !moved.contains(inst));
        *insts = staying.flat_map(|inst| before[*inst].iter().chain([inst])).copied().collect();
    }
}

/// A move of a constant, or of an SGPR to a VGPR.
fn is_scalar_move(inst: InstRef) -> bool {
    let bank_of = |index: usize| inst.operands()[index].reg().map(|reg| inst.func.bank(reg.reg));
    let spreads = inst.opcode() == op::COPY && [bank_of(0), bank_of(1)] == [Some(Bank::Vgpr), Some(Bank::Sgpr)];
    let is_virtual =
        || inst.explicit_operands().iter().filter_map(|operand| operand.reg()).all(|reg| reg.virtual_reg().is_some());
    (spreads || moved_constant(inst).is_some()) && is_virtual() && is_movable(inst)
}

/// The first instruction to read the result, if all are in one block and code can stand before it.
fn first_user(inst: InstRef, def_use: &DefUse) -> Option<Inst> {
    let uses = &def_use.uses[inst.result()?.virtual_reg()?];
    let first = uses.first()?.inst;
    let is_with_first =
        |user: Inst| def_use.block_of(user) == def_use.block_of(first) && !inst.func.inst(user).is_phi();
    let can_precede = !inst.func.inst(first).is(Flags::TERMINATOR) && inst.func.inst(first).opcode() != op::SI_END_CF;
    (can_precede && uses.iter().all(|site| is_with_first(site.inst))).then_some(first)
}
