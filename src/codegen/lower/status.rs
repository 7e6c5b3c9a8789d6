//! Sets the result of each load with `tfe` or `lwe` to zero first, as LLVM's `finalize-isel` does.
//!
//! Hardware writes the status only if the load fails, and the data only if it succeeds.
//!
//! ```text
//!                                               %z = V_MOV_B32 0;  %old = REG_SEQUENCE %z, sub0, %z, sub1
//! %r = BUFFER_LOAD_DWORD_TFE_OFFSET ...   =>    %r = BUFFER_LOAD_DWORD_TFE_OFFSET ..., implicit %old(tied-def 0)
//! ```

use std::iter;

use super::moves::assemble;
use crate::codegen::analysis_cache::AnalysisCache;
use crate::ir::{Emitter, Function, Inst, NewInst, RegOperand};
use crate::target::{class, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    func.expand_insts(zero_result);
    analyses.invalidate_definitions();
}

fn zero_result(out: &mut Emitter, id: Inst) -> Option<()> {
    let inst = out.func.inst(id);
    let result = inst.result().filter(|_| inst.returns_status() && inst.tied_to_result().is_none())?.virtual_reg()?;
    let (load, class) = (inst.to_new(), out.func.class(result));
    let zero = out.define(class::VGPR_32, NewInst::alu(out.isa(), op::V_MOV_B32_e32, [0.into()]));
    let old = match class.lanes() / 2 {
        ..=1 => zero,
        dwords => {
            let old = out.func.new_vreg(class);
            assemble(out, old.into(), iter::repeat_n(zero, dwords as usize));
            old
        }
    };
    out.emit(load.implicit(RegOperand { spelled_tie: Some(0), ..old.into() }));
    Some(())
}
