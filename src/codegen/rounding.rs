//! Expands the conversions that have a rounding mode of their own.
//!
//! Before: registers are physical. After: no `FPTRUNC_ROUND` pseudo-instruction is left, and all other code still
//! rounds to nearest.
//!
//! ```text
//!                                                                S_ROUND_MODE 10
//! $vgpr0 = FPTRUNC_ROUND_F32_F64_PSEUDO $vgpr2_vgpr3, 2    =>    $vgpr0 = V_CVT_F32_F64_e64 0, $vgpr2_vgpr3, 0, 0
//!                                                                S_ROUND_MODE 0
//! ```

use crate::ir::{Function, InstRef, NewInst};
use crate::source::{Diagnostic, Kind};
use crate::target::{Family, Opcode, Role, op};

const TO_NEAREST: i64 = 0;

pub(super) fn expand(func: &mut Function) -> Result<(), Diagnostic> {
    let isa = func.isa();
    let Some(first) = func.all_insts().find(|inst| conversion(inst.opcode()).is_some()) else { return Ok(()) };
    let sets_mode = |inst: InstRef| {
        matches!(inst.opcode().family(), Family::S_ROUND_MODE | Family::S_SETREG_B32 | Family::S_SETREG_IMM32_B32)
    };
    if func.all_insts().any(sets_mode) {
        return Err(
            first.diagnostic(Kind::Unsupported, "cannot round this way in a function that sets the mode itself")
        );
    }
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
        for new in [set_mode(rounding), convert, set_mode(TO_NEAREST)] {
            out.emit(new);
        }
        Ok(())
    })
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
        expand(&mut func).unwrap();
        let expected = ["s_round_mode 10", "v_cvt_f32_f64_e64 v0, v[2:3]", "s_round_mode 0"];
        assert_eq!(Vec::from_iter(func.all_insts().map(assembly_of)), expected);
    }

    #[test]
    fn a_mode_that_is_not_ours_is_left_alone() {
        let mut func = parse_function(&format!("{ROUND_DOWN}\nS_ROUND_MODE 15"));
        assert_eq!(expand(&mut func).unwrap_err().kind(), Kind::Unsupported);
    }
}
