//! Gives each instruction its shortest encoding, as LLVM's `si-shrink-instructions` does.
//!
//! Before: registers are physical. A 32-bit VALU encoding has no modifiers, needs a VGPR as its second source, uses VCC
//! for any mask, and can name halves only in the first 128 VGPRs.
//!
//! ```text
//! $vgpr0 = V_FMA_F32_e64 0, $vgpr1, 0, $sgpr2, 0, $vgpr0   =>   $vgpr0 = V_FMAC_F32_e32 $sgpr2, $vgpr1, $vgpr0
//! ```

use super::replace_each;
use crate::analysis::{is_legal, is_plain};
use crate::ir::{Function, InstRef, NewInst, Operand, RegFlags};
use crate::target::{Bank, Flags, Opcode, OperandType, PhysReg, Role, op};

/// The encodings of one fused multiply-add.
pub(super) struct Fused {
    pub free: Opcode,
    pub tied_wide: Opcode,
    /// The form whose addend is a literal, and then the form whose second factor is one.
    with_literal: [Opcode; 2],
}

pub(super) const FUSED: [Fused; 3] = [
    Fused { free: op::V_FMA_F32_e64, tied_wide: op::V_FMAC_F32_e64, with_literal: [op::V_FMAAK_F32, op::V_FMAMK_F32] },
    Fused {
        free: op::V_FMA_F16_gfx9_t16_e64,
        tied_wide: op::V_FMAC_F16_t16_e64,
        with_literal: [op::V_FMAAK_F16_t16, op::V_FMAMK_F16_t16],
    },
    Fused {
        free: op::V_FMA_F16_gfx9_fake16_e64,
        tied_wide: op::V_FMAC_F16_fake16_e64,
        with_literal: [op::V_FMAAK_F16_fake16, op::V_FMAMK_F16_fake16],
    },
];

pub(crate) fn run(func: &mut Function) {
    replace_each(func, |inst, _| {
        let own = inst.desc();
        let mut new = match own.opcode {
            op::S_MOV_B32 => short_move(inst),
            _ if !own.is(Flags::VOP3) || !is_plain(inst) => None,
            _ => FUSED
                .iter()
                .find(|forms| forms.free == own.opcode)
                .map_or_else(|| short_vector(inst), |forms| short_fused(inst, forms)),
        }?;
        let listed = own.operands().len() + own.implicit_defs().len() + own.implicit_uses().len();
        new.operands.extend_from_slice(inst.operands().get(listed..).unwrap_or_default());
        Some(new)
    });
}

fn short_move(inst: InstRef) -> Option<NewInst> {
    let value = inst.get(Role::Src0)?.imm().filter(|&value| !OperandType::I32.is_inline(value))?;
    i16::try_from(value).ok().map(|_| NewInst::recast(inst, op::S_MOVK_I32).with(Role::Simm16, value))
}

fn short_vector(inst: InstRef) -> Option<NewInst> {
    let vcc = inst.func.target.wave.vcc();
    let mut masks = inst.desc().operands().iter().zip(inst.operands()).filter(|(spec, _)| spec.is_thread_mask());
    if !masks.all(|(_, mask)| mask.reg().is_some_and(|mask| mask.physical_reg() == Some(vcc))) {
        return None;
    }
    let isa = inst.isa();
    let encoded = |opcode: Opcode| {
        Some(NewInst::recast(inst, isa.desc(opcode).related.e32.filter(|&short| isa.desc(short).is_real())?))
    };
    let is_vgpr = |source: Operand| source.reg().is_some_and(|reg| inst.func.bank(reg.reg) == Bank::Vgpr);
    let as_written = || legal(inst, encoded(inst.opcode())?);
    let swapped = || {
        let (a, b) = (inst.get(Role::Src0).filter(|&a| is_vgpr(a))?, inst.get(Role::Src1)?);
        legal(inst, encoded(inst.desc().related.commuted?)?.with(Role::Src0, b).with(Role::Src1, a))
    };
    let new = inst.get(Role::Src1).is_none_or(is_vgpr).then(as_written).flatten().or_else(swapped)?;
    let is_mask_unused = inst.reg(Role::Sdst).is_some_and(|mask| mask.is(RegFlags::DEAD));
    Some(if is_mask_unused { new.clobbering(PhysReg::VCC) } else { new })
}

fn short_fused(inst: InstRef, forms: &Fused) -> Option<NewInst> {
    let [a, b, addend] = [inst.get(Role::Src0)?, inst.get(Role::Src1)?, inst.get(Role::Src2)?];
    let ty = inst.spec(inst.desc().index_of(Role::Src0)?)?.ty;
    let is_literal = |source: Operand| source.imm().is_some_and(|value| !ty.is_inline(value));
    let is_in_place = addend.reg().zip(inst.result()).is_some_and(|(addend, result)| addend.reg == result.reg);
    [(a, b), (b, a)].into_iter().find_map(|(a, b)| {
        let form = |opcode, second| NewInst::recast(inst, opcode).with(Role::Src0, a).with(Role::Src1, second);
        let new = match forms.with_literal {
            _ if is_in_place => form(inst.isa().desc(forms.tied_wide).related.e32?, b),
            [literal_addend, _] if is_literal(addend) => form(literal_addend, b).with(Role::Imm, addend),
            [_, literal_factor] if is_literal(b) => form(literal_factor, addend).with(Role::Imm, b),
            _ => return None,
        };
        legal(inst, new)
    })
}

fn legal(inst: InstRef, new: NewInst) -> Option<NewInst> {
    is_legal(inst.func, new.desc, &new.operands).then_some(new)
}
