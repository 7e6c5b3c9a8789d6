//! Expands the conversions that have a rounding mode of their own.
//!
//! Before: SSA form, in its final order. After: no `FPTRUNC_ROUND` pseudo-instruction is left, and all other code rounds
//! as it did. Where the mode may be other than the default, it is saved in an SGPR and put back.
//!
//! ```text
//!                                                   S_ROUND_MODE 10
//! %1 = FPTRUNC_ROUND_F32_F64_PSEUDO %0, 2    =>     %1 = V_CVT_F32_F64_e64 0, %0, 0, 0
//!                                                   S_ROUND_MODE 0
//! ```

use super::abi::Abi;
use crate::ir::{Function, InstRef, NewInst, Operand};
use crate::source::{Diagnostic, Kind};
use crate::target::{Family, Flags, Opcode, Role, class, op};

const TO_NEAREST: i64 = 0;
/// `hwreg(HW_REG_MODE, 0, 4)`, the two fields for rounding.
const ROUNDING_FIELDS: Operand = Operand::Imm(0x1801);

pub(super) fn expand(func: &mut Function) -> Result<(), Diagnostic> {
    if func.all_insts().all(|inst| conversion(inst.opcode()).is_none()) {
        return Ok(());
    }
    let (isa, has_default_mode) = (func.isa(), Abi::of(func).is_entry() && !func.all_insts().any(may_set_mode));
    // The mode has one field for f32, and another for f16 and f64. Set both.
    let set_mode = |rounding: i64| NewInst::listing(isa, op::S_ROUND_MODE, [(rounding << 2 | rounding).into()]);
    func.rewrite(|out, _, id| {
        let inst = out.func.inst(id);
        let Some(opcode) = conversion(inst.opcode()) else {
            out.keep(id);
            return Ok(());
        };
        let rounding = inst.explicit_operands().last().and_then(|operand| operand.imm());
        let (Some(result), Some(source), Some(rounding @ 0..=3)) = (inst.result(), inst.get(Role::Src0), rounding)
        else {
            return Err(inst.diagnostic(Kind::Unsupported, "GFX11 has no such rounding mode"));
        };
        let convert = NewInst::recast(inst, opcode).defining(result).with(Role::Src0, source);
        let restore = if has_default_mode {
            set_mode(TO_NEAREST)
        } else {
            let read = NewInst::new(isa, op::S_GETREG_B32).with(Role::Simm16, ROUNDING_FIELDS);
            let saved = out.define(class::SREG_32_XM0_XEXEC, read);
            NewInst::listing(isa, op::S_SETREG_B32_mode, [saved.into(), ROUNDING_FIELDS])
        };
        for new in [set_mode(rounding), convert, restore] {
            out.emit(new);
        }
        Ok(())
    })
}

fn may_set_mode(inst: InstRef) -> bool {
    matches!(inst.opcode().family(), Family::S_ROUND_MODE | Family::S_SETREG_B32 | Family::S_SETREG_IMM32_B32)
        || inst.is(Flags::CALL)
        || inst.is_inline_asm()
}

fn conversion(pseudo: Opcode) -> Option<Opcode> {
    match pseudo {
        op::FPTRUNC_ROUND_F16_F32_PSEUDO_t16_e64 => Some(op::V_CVT_F16_F32_t16_e64),
        op::FPTRUNC_ROUND_F16_F32_PSEUDO_fake16_e32 => Some(op::V_CVT_F16_F32_fake16_e64),
        op::FPTRUNC_ROUND_F32_F64_PSEUDO => Some(op::V_CVT_F32_F64_e64),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::assembly::assembly_of;
    use crate::syntax::parse_function;

    const ROUND_DOWN: &str = "bb.0:\n$vgpr0 = FPTRUNC_ROUND_F32_F64_PSEUDO $vgpr2_vgpr3, 2";

    #[test]
    fn the_mode_is_set_for_one_instruction() {
        let mut func = parse_function(ROUND_DOWN);
        func.info.is_entry_function = true;
        expand(&mut func).unwrap();
        let expected = ["s_round_mode 10", "v_cvt_f32_f64_e64 v0, v[2:3]", "s_round_mode 0"];
        assert_eq!(Vec::from_iter(func.all_insts().map(assembly_of)), expected);
    }
}
