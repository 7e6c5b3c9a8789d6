//! Reads and writes of a vector element whose index is known only at run time.
//!
//! Each element is compared and selected. That needs neither M0 nor a loop over the threads'
//! indices, and an index out of range touches no other register.
//!
//! ```text
//! %e = SI_INDIRECT_SRC_V2 %v, %i, 0   =>   %is1 = V_CMP_EQ_U32 %i, 1
//!                                          %e = V_CNDMASK_B32 %v.sub0, %v.sub1, %is1
//! ```

use super::moves::{assemble, dword_in, dword_of};
use crate::ir::{Emitter, Inst, NewInst, Operand, RegOperand};
use crate::target::{Bank, PhysReg, Role, class, op};

pub(super) fn expand(out: &mut Emitter, inst: Inst) -> Option<()> {
    let old = out.func.inst(inst);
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
        let is_chosen = out.define(mask_class, NewInst::alu(op::V_CMP_EQ_U32_e64, [wanted, index.into()]));
        let sources = [otherwise.into(), chosen.into(), is_chosen.into()];
        out.define(class::VGPR_32, NewInst::alu(op::V_CNDMASK_B32_e64, sources)).into()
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
