//! The passes that make code shorter and its registers fewer.
//!
//! All but [`shrink`] take and give width-exact SSA with legal operands, laid out by [`block_order`].
//! Most leave what they replace to [`dead_code`], and the copies that they make to [`copies`].

pub(super) mod block_order;
pub(super) mod conditions;
pub(super) mod copy_propagation;
pub(super) mod cse;
pub(super) mod dead_code;
pub(super) mod fold_addresses;
pub(super) mod fold_modifiers;
pub(super) mod fold_operands;
pub(super) mod jump_threading;
pub(super) mod masks;
pub(super) mod merge_loads;
pub(super) mod schedule;
pub(super) mod shrink;
pub(super) mod sink;
pub(super) mod true16;

use crate::analysis::is_pure;
use crate::ir::{Block, Function, InstRef, NewInst, RegFlags};
use crate::target::{Flags, PhysReg};

/// Replaces each instruction, in layout order, for which `better` gives another.
#[inline(always)]
fn replace_each(func: &mut Function, mut better: impl FnMut(InstRef, Block) -> Option<NewInst>) {
    for index in 0..func.layout.len() {
        let block = func.layout[index];
        for position in 0..func.blocks[block].insts.len() {
            let id = func.blocks[block].insts[position];
            if let Some(new) = better(func.inst(id), block) {
                func.replace_inst(id, &new);
            }
        }
    }
}

/// Whether `inst` is pure, and depends on no physical register but EXEC and MODE and matters to none.
fn is_movable(inst: InstRef) -> bool {
    is_pure(inst)
        && !inst.is_phi()
        && inst.physical_regs().all(|(reg, operand)| match operand.is_def() {
            true => operand.is(RegFlags::DEAD),
            false => is_context(reg),
        })
}

/// Whether the same vector instruction can mean one thing before `inst` and another after it.
fn changes_context(inst: InstRef) -> bool {
    inst.is(Flags::CALL) || inst.physical_regs().any(|(reg, operand)| operand.is_def() && is_context(reg))
}

fn is_context(reg: PhysReg) -> bool {
    reg.overlaps(PhysReg::EXEC) || reg.overlaps(PhysReg::MODE)
}
