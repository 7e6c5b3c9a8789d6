//! Sets the result of each load with `tfe` or `lwe` to zero first, as LLVM's `finalize-isel` does.
//!
//! Hardware writes the status only if the load fails, and the data only if it succeeds.
//!
//! ```text
//!                                               %z = V_MOV_B32 0;  %old = REG_SEQUENCE %z, sub0, %z, sub1
//! %r = BUFFER_LOAD_DWORD_TFE_OFFSET ...   =>    %r = BUFFER_LOAD_DWORD_TFE_OFFSET ..., implicit %old(tied-def 0)
//! ```

use crate::codegen::analysis_cache::AnalysisCache;
use crate::ir::{Emitter, Function, Inst, NewInst, RegOperand};
use crate::target::{SubReg, class, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    func.expand_insts(zero_result);
    analyses.invalidate_definitions();
}

fn zero_result(out: &mut Emitter, id: Inst) -> Option<()> {
    let inst = out.func.inst(id);
    let is_set = || inst.regs().any(|(index, _)| inst.tied_def(index) == Some(0));
    let result = inst.result().filter(|_| inst.returns_status() && !is_set())?.virtual_reg()?;
    let (load, class) = (inst.to_new(), out.func.class(result));
    let zero = out.define(class::VGPR_32, NewInst::alu(out.isa(), op::V_MOV_B32_e32, [0.into()]));
    let old = match class.lanes() / 2 {
        ..=1 => zero,
        dwords => {
            let old = out.func.new_vreg(class);
            out.emit(NewInst::reg_sequence(old, (0..dwords).map(|dword| (zero.into(), SubReg::dword(dword)))));
            old
        }
    };
    out.emit(load.implicit(RegOperand { spelled_tie: Some(0), ..old.into() }));
    Some(())
}
