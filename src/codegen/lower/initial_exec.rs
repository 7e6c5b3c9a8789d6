//! Lowers the pseudo-instructions that choose which threads a function starts with.
//!
//! Each takes effect before the rest of its block, so the copies of the arguments already run in those threads.
//!
//! ```text
//! %a = COPY $vgpr8                       %active = S_OR_SAVEEXEC_B32 -1
//! %active = SI_INIT_WHOLE_WAVE     =>    %a = COPY $vgpr8
//! ```

use crate::analysis::ValueTracking;
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::definitions::Definitions;
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Emitter, Function, Inst, InstRef, NewInst, Operand, RegOperand};
use crate::target::{PhysReg, class, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    if !func.all_insts().any(sets_initial_exec) {
        return;
    }
    let setup = func.all_insts().find(|inst| inst.opcode() == op::SI_WHOLE_WAVE_FUNC_SETUP);
    let callers_exec = setup.and_then(InstRef::result).map(RegOperand::as_use);
    let values = analyses.definitions(func);
    let mut out = Emitter::new(func);
    for block in out.func.layout.clone() {
        let mut rest = out.func.blocks[block].insts.clone();
        out.insts.extend(rest.drain(..out.func.phis(block).count()));
        rest.retain(|&id| !sets_initial_exec(out.func.inst(id)) || expand(&mut out, id, values).is_none());
        for id in rest {
            if callers_exec.and_then(|exec| leave_whole_wave(&mut out, id, exec)).is_none() {
                out.keep(id);
            }
        }
        out.finish(block);
    }
    analyses.invalidate_definitions();
}

fn sets_initial_exec(inst: InstRef) -> bool {
    matches!(
        inst.opcode(),
        op::SI_INIT_EXEC | op::SI_INIT_EXEC_FROM_INPUT | op::SI_INIT_WHOLE_WAVE | op::SI_WHOLE_WAVE_FUNC_SETUP
    )
}

fn expand(out: &mut Emitter, id: Inst, values: &Definitions) -> Option<()> {
    let (inst, wave) = (out.func.inst(id), out.func.target.wave);
    out.origin = inst.text().origin;
    match (inst.opcode(), inst.explicit_operands()) {
        (op::SI_INIT_EXEC, &[Operand::Imm(mask)]) => {
            // A literal has 32 bits, so each half of EXEC gets a move of its own.
            for (half, bits) in wave.exec().dwords().zip([mask as i32, (mask >> 32) as i32]) {
                out.emit(NewInst::alu(out.isa(), op::S_MOV_B32, [i64::from(bits).into()]).defining(half));
            }
        }
        (op::SI_INIT_EXEC_FROM_INPUT, &[input, Operand::Imm(shift)]) => {
            let copy = values.def(out.func, input.virtual_reg()?).filter(|def| def.opcode() == op::COPY)?;
            let argument = copy.operands()[1].reg()?.physical_reg()?;
            enable_first_threads(out, argument, shift);
        }
        (_, &[Operand::Reg(active)]) => _ = out.emit(MaskOps::enable_all(out.isa(), wave).defining(active)),
        _ => return None,
    }
    Some(())
}

/// Activates as many threads as the seven bits at `shift` in `argument` say.
fn enable_first_threads(out: &mut Emitter, argument: PhysReg, shift: i64) {
    const FIELD_WIDTH: i64 = 7 << 16;
    let (isa, wave) = (out.isa(), out.func.target.wave);
    let field = NewInst::alu(isa, op::S_BFE_U32, [argument.into(), (FIELD_WIDTH | shift & 0x7f).into()]);
    let count = out.define(class::SREG_32_XM0_XEXEC, field.clobbering(PhysReg::SCC));
    let ones = NewInst::alu(isa, wave.pick(op::S_BFM_B32, op::S_BFM_B64), [count.into(), 0.into()]);
    let ones = out.define(wave.mask_class(), ones);
    // `S_BFM` cannot set every bit.
    out.emit(NewInst::alu(isa, op::S_CMP_EQ_U32, [count.into(), i64::from(wave.threads()).into()]));
    out.emit(NewInst::alu(isa, MaskOps::of(wave).select, [(-1).into(), ones.into()]).defining(wave.exec()));
}

/// If `id` leaves a whole-wave function, replaces it with a restore of the caller's EXEC and an ordinary exit.
fn leave_whole_wave(out: &mut Emitter, id: Inst, callers_exec: RegOperand) -> Option<()> {
    let (inst, wave) = (out.func.inst(id), out.func.target.wave);
    let opcode = match inst.opcode() {
        op::SI_WHOLE_WAVE_FUNC_RETURN => op::SI_RETURN,
        op::SI_TCRETURN_GFX_WholeWave => op::SI_TCRETURN_GFX,
        _ => return None,
    };
    let mut exit = NewInst { desc: inst.isa().desc(opcode), ..inst.to_new() };
    exit.operands.remove(0);
    out.emit(MaskOps::set_exec(out.isa(), wave, callers_exec));
    out.emit(exit);
    Some(())
}
