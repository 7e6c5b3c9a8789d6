//! The back end's optimizations.
//!
//! All except [`shrink`] take and produce width-exact SSA with legal operands, in the layout that [`block_order`]
//! chose. Most leave the instructions that they replace for [`dead_code`] to remove, and the copies that they add for
//! [`copy_propagation`].

pub(super) mod block_order;
pub(super) mod conditions;
pub(super) mod copy_propagation;
pub(super) mod cse;
pub(super) mod dead_code;
pub(super) mod fold_addresses;
pub(super) mod fold_modifiers;
pub(super) mod fold_operands;
pub(super) mod hoist;
pub(super) mod jump_threading;
pub(super) mod masks;
pub(super) mod merge_accesses;
pub(super) mod merge_loads;
pub(super) mod scale_indices;
pub(super) mod shrink;
pub(super) mod sink;
pub(super) mod true16;

use crate::analysis::is_pure;
use crate::ir::{Block, Function, InstRef, NewInst, RegFlags};
use crate::target::{Flags, PhysReg};

/// Calls `better` on each instruction in layout order, and replaces those for which it returns a new one.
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

/// Whether `inst` may move or be shared: it is pure, it reads no physical register except EXEC and MODE, and any
/// physical register that it writes is dead.
pub(super) fn is_movable(inst: InstRef) -> bool {
    is_pure(inst)
        && !inst.is_phi()
        && inst.physical_regs().all(|(reg, operand)| match operand.is_def() {
            true => operand.is(RegFlags::DEAD),
            false => is_exec_or_mode(reg),
        })
}

/// Whether `inst` may change EXEC or MODE. A vector instruction must not move across it.
fn changes_exec_or_mode(inst: InstRef) -> bool {
    inst.is(Flags::CALL)
        || inst.is_inline_asm()
        || inst.physical_regs().any(|(reg, operand)| operand.is_def() && is_exec_or_mode(reg))
}

fn is_exec_or_mode(reg: PhysReg) -> bool {
    reg.overlaps(PhysReg::EXEC) || reg.overlaps(PhysReg::MODE)
}
