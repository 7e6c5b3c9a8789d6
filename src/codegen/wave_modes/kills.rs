//! Lowers kills and demotes.
//!
//! Both take threads out of the live mask, and end the wave once that is empty. A killed thread stops at once. A demoted
//! one goes on as a helper while its quad has a live thread.

use crate::codegen::abi::{Abi, ShaderStage};
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Emitter, Inst, InstRef, NewInst, Operand, VReg};
use crate::target::{Opcode, PhysReg, op};

/// The comparison that survivors pass, for the low four bits of LLVM's condition code. From the lowest, the bits stand
/// for equal, greater, less and unordered.
#[rustfmt::skip]
const COMPARISONS: [Opcode; 16] = [
    op::V_CMP_F_F32_e64,   op::V_CMP_EQ_F32_e64,  op::V_CMP_GT_F32_e64,  op::V_CMP_GE_F32_e64,
    op::V_CMP_LT_F32_e64,  op::V_CMP_LE_F32_e64,  op::V_CMP_LG_F32_e64,  op::V_CMP_O_F32_e64,
    op::V_CMP_U_F32_e64,   op::V_CMP_NLG_F32_e64, op::V_CMP_NLE_F32_e64, op::V_CMP_NLT_F32_e64,
    op::V_CMP_NGE_F32_e64, op::V_CMP_NGT_F32_e64, op::V_CMP_NEQ_F32_e64, op::V_CMP_TRU_F32_e64,
];

pub(super) fn is_kill(inst: InstRef) -> bool {
    matches!(
        inst.opcode(),
        op::SI_KILL_I1_PSEUDO
            | op::SI_KILL_I1_TERMINATOR
            | op::SI_KILL_F32_COND_IMM_PSEUDO
            | op::SI_KILL_F32_COND_IMM_TERMINATOR
            | op::SI_DEMOTE_I1
    )
}

/// Emits the code for `kill`, which clobbers SCC, and returns the new live mask. `None` if its operands are malformed.
pub(super) fn lower(out: &mut Emitter, kill: Inst, live: VReg, has_helpers: bool) -> Option<VReg> {
    let (isa, wave) = (out.isa(), out.func.target.wave);
    let (ops, exec) = (MaskOps::of(wave), Operand::from(wave.exec()));
    let victims = victims(out, kill)?;
    let live = out.define(wave.mask_class(), NewInst::alu(isa, ops.and_not, [live.into(), victims.into()]));
    // A geometry shader must run to its end, to send its messages.
    if Abi::of(out.func) != Abi::Shader(ShaderStage::Geometry) {
        out.emit(NewInst::new(isa, op::SI_EARLY_TERMINATE_SCC0));
    }
    let narrow = if has_helpers && out.func.inst(kill).opcode() == op::SI_DEMOTE_I1 {
        let quads = NewInst::alu(isa, ops.whole_quads, [live.into()]).clobbering(PhysReg::SCC);
        NewInst::alu(isa, ops.and, [exec, out.define(wave.mask_class(), quads).into()])
    } else {
        NewInst::alu(isa, ops.and_not, [exec, victims.into()])
    };
    out.emit(narrow.defining(wave.exec()).clobbering(PhysReg::SCC));
    Some(live)
}

/// The mask of the active threads that `kill` applies to.
fn victims(out: &mut Emitter, kill: Inst) -> Option<VReg> {
    let (isa, wave) = (out.isa(), out.func.target.wave);
    let (mask, kills_if_set) = match *out.func.inst(kill).explicit_operands() {
        [Operand::Imm(truth), Operand::Imm(deadly)] => (Operand::Imm(-i64::from(truth != 0)), deadly != 0),
        [mask, Operand::Imm(deadly)] => (mask.as_use(), deadly != 0),
        [value, bound, Operand::Imm(condition)] => {
            let compare = NewInst::alu(isa, COMPARISONS[condition as usize & 15], [value.as_use(), bound]);
            (out.define(wave.mask_class(), compare).into(), false)
        }
        _ => return None,
    };
    let opcode = if kills_if_set { MaskOps::of(wave).and } else { MaskOps::of(wave).and_not };
    Some(out.define(wave.mask_class(), NewInst::alu(isa, opcode, [wave.exec().into(), mask]).clobbering(PhysReg::SCC)))
}
