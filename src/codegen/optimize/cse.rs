//! Common subexpression elimination within each block.
//!
//! Nothing is reused across a change of EXEC or MODE, so even comparisons and cross-thread operations are safe to
//! share. Instruction selection has already shared values between blocks.
//!
//! ```text
//! %a = COPY %s;  %b = COPY %s;  STORE %p, %b   =>   %a = COPY %s;  STORE %p, %a
//! ```

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{changes_exec_or_mode, is_movable};
use crate::ir::{Function, IdVec, Inst, InstRef, Operand, Reg, RegFlags, RegOperand, VReg};

pub(crate) fn run(func: &mut Function) {
    let mut renamed: IdVec<VReg, VReg> = func.vregs.ids().collect();
    let mut seen = FxHashMap::default();
    seen.reserve(func.layout.iter().map(|&block| func.blocks[block].insts.len()).sum());
    let (mut context, mut has_shared) = (0_u32, false);
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        context += 1;
        insts.retain(|&id| {
            if has_shared {
                func.operands_mut(id).iter_mut().filter_map(Operand::reg_mut).for_each(|reg| rename(reg, &renamed));
            }
            let inst = func.inst(id);
            context += u32::from(changes_exec_or_mode(inst));
            if !is_shareable(inst) {
                return true;
            }
            let earlier = *seen.entry((context, inst.opcode(), FxBuildHasher.hash_one(inputs(inst)))).or_insert(id);
            let is_shared = earlier != id && reuse(func, earlier, id, &mut renamed);
            has_shared |= is_shared;
            !is_shared
        });
        func.blocks[block].insts = insts;
    }
    if has_shared {
        func.edit_regs(|reg| rename(reg, &renamed));
    }
}

fn rename(operand: &mut RegOperand, renamed: &IdVec<VReg, VReg>) {
    if let Reg::Virtual(vreg) = &mut operand.reg {
        *vreg = renamed[*vreg];
    }
}

/// An instruction without inputs is not shared, because its result may depend on its position, as that of `S_GETPC`
/// does.
fn is_shareable(inst: InstRef) -> bool {
    let results = &inst.operands()[..inst.desc().result_count()];
    !results.is_empty()
        && results.iter().all(|result| result.virtual_reg().is_some())
        && inst.explicit_operands().len() > results.len()
        && is_movable(inst)
}

fn inputs(inst: InstRef<'_>) -> &[Operand] {
    &inst.operands()[inst.desc().result_count()..]
}

/// If the two instructions are equal, renames the results of `later` to those of `earlier` and returns true.
fn reuse(func: &mut Function, earlier: Inst, later: Inst, renamed: &mut IdVec<VReg, VReg>) -> bool {
    let (old, new) = (func.inst(earlier), func.inst(later));
    let results = old.defs().zip(new.defs()).filter_map(|(old, new)| Some((old.virtual_reg()?, new.virtual_reg()?)));
    let is_equal = (old.opcode(), old.flags(), inputs(old)) == (new.opcode(), new.flags(), inputs(new))
        && results.clone().all(|(old, new)| func.class(old).is_within(func.class(new)));
    if is_equal {
        results.for_each(|(old, new)| renamed[new] = old);
        let results = func.operands_mut(earlier).iter_mut().filter_map(Operand::reg_mut);
        results.filter(|reg| reg.virtual_reg().is_some()).for_each(|reg| reg.flags -= RegFlags::DEAD);
    }
    is_equal
}
