//! Lowers reads and writes of a vector element whose index is known only at run time.
//!
//! With a uniform index, the instruction stays until registers are allocated, and then becomes a move relative to M0.
//! With a divergent index, it becomes a comparison and a select for each element, so it needs no waterfall loop. In
//! both cases an index that is out of range touches no other register.
//!
//! ```text
//! %e = SI_INDIRECT_SRC_V2 %v, %i, 0   =>   %is1 = V_CMP_EQ_U32 %i, 1
//!                                          %e = V_CNDMASK_B32 %v.sub0, %v.sub1, %is1
//! ```

use super::moves::{assemble, dword_in, dword_of};
use crate::ir::{Emitter, Function, Inst, InstRef, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{Bank, PhysReg, Role, class, op};

pub(super) fn is_uniform_access(inst: InstRef) -> bool {
    let is_scalar = |index: RegOperand| inst.func.lanes(index) == 2 && inst.func.bank(index.reg) == Bank::Sgpr;
    inst.desc().has(Role::Vector) && inst.reg(Role::Index).is_some_and(is_scalar)
}

pub(super) fn expand(out: &mut Emitter, inst: Inst) -> Option<()> {
    let isa = out.isa();
    let old = out.func.inst(inst);
    if is_uniform_access(old) {
        // The opcode defines EXEC only for the sake of LLVM's waterfall loop, which we do not emit.
        let mut new = old.to_new();
        new.operands.retain(|operand| !operand.reg().is_some_and(|reg| reg.is_def() && reg.overlaps(PhysReg::EXEC)));
        out.emit(new);
        return Some(());
    }
    let (result, vector, offset) = (old.result()?, old.reg(Role::Vector)?, old.field(Role::Offset));
    let index = old.get(Role::Index).filter(|&index| index != PhysReg::NONE.into()).unwrap_or(Operand::Imm(0));
    let (inserted, count) = (old.get(Role::Value), out.func.lanes(vector) / 2);
    let index = dword_in(out, Bank::Vgpr, index);
    let element = |out: &mut Emitter, at| {
        let dword = if count == 1 { vector.into() } else { dword_of(vector.into(), at)? };
        Some(dword_in(out, Bank::Vgpr, dword))
    };
    let select = |out: &mut Emitter, at: u32, otherwise: RegOperand, chosen: RegOperand| -> RegOperand {
        let wanted = Operand::Imm(i64::from(at.wrapping_sub(offset as u32) as i32));
        let mask_class = out.func.target.wave.mask_class();
        let is_chosen = out.define(mask_class, NewInst::alu(isa, op::V_CMP_EQ_U32_e64, [wanted, index.into()]));
        let sources = [otherwise.into(), chosen.into(), is_chosen.into()];
        out.define(class::VGPR_32, NewInst::alu(isa, op::V_CNDMASK_B32_e64, sources)).into()
    };
    let mut dwords = Vec::new();
    if let Some(inserted) = inserted {
        let inserted = dword_in(out, Bank::Vgpr, inserted);
        for at in 0..count {
            let kept = element(out, at)?;
            dwords.push(select(out, at, kept, inserted));
        }
    } else {
        let first = element(out, 0)?;
        dwords
            .push((1..count).try_fold(first, |so_far, at| element(out, at).map(|next| select(out, at, so_far, next)))?);
    }
    match dwords[..] {
        [only] => _ = out.emit(NewInst::copy(result, only)),
        _ => assemble(out, result, dwords),
    }
    Some(())
}

/// Expands the accesses with a uniform index, now that their vectors have registers.
pub(crate) fn finish(func: &mut Function) {
    if func.all_insts().any(is_uniform_access) {
        func.expand_insts(|out, inst| is_uniform_access(out.func.inst(inst)).then(|| move_relative(out, inst))?);
    }
}

fn move_relative(out: &mut Emitter, inst: Inst) -> Option<()> {
    let isa = out.isa();
    let old = out.func.inst(inst);
    let (result, vector, offset) = (old.result()?, old.reg(Role::Vector)?.as_use(), old.field(Role::Offset));
    let (mut index, inserted) = (old.get(Role::Index)?, old.get(Role::Value));
    let whole = vector.physical_reg()?;
    let first = RegOperand::from(whole.first_dword()).with(RegFlags::UNDEF);
    let set_m0 =
        |opcode, a, b: i64| NewInst::alu(isa, opcode, [a, b.into()]).defining(PhysReg::M0).clobbering(PhysReg::SCC);
    if offset != 0 {
        out.emit(set_m0(op::S_ADD_I32, index, offset));
        index = PhysReg::M0.into();
    }
    out.emit(set_m0(op::S_MIN_U32, index, i64::from(whole.lanes() / 2 - 1)));
    out.emit(match inserted {
        None => NewInst::alu(isa, op::V_MOVRELS_B32_e32, [first.into()]).defining(result).implicit(vector),
        Some(value) => {
            let write = NewInst::alu(isa, op::V_MOVRELD_B32_e32, [value]).with(Role::Vdst, first).implicit(result);
            let tied = RegOperand { spelled_tie: Some(write.operands.len() as u8 - 1), ..vector };
            write.implicit(tied)
        }
    });
    Some(())
}
