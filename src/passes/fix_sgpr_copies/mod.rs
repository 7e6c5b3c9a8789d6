//! `fix-sgpr-copies`: removes copies from VGPRs to SGPRs, and makes every operand legal. It does the job of LLVM's
//! `si-fix-sgpr-copies`.
//!
//! Before: SSA from instruction selection, where a virtual SGPR may be copied from a VGPR and may be divergent.
//! After: the MIR is width-exact, each SGPR holds one value for the whole wave, and each operand can be encoded.
//!
//! The pass first decides which instructions move to the VALU ([`Plan`]), and then rewrites the function.
//!
//! ```text
//! %1:sreg_32 = COPY %0:vgpr_16                  %1:vgpr_16 = COPY %0
//! %2:sreg_32 = S_AND_B32 %1, 255, ...     =>    %4:vgpr_32 = REG_SEQUENCE %1, lo16, undef %3, hi16
//!                                               %2:vgpr_32 = V_AND_B32_e64 %4, 255, ...
//! ```

mod branches;
mod conditions;
mod conversions;
mod copy_like;
mod legalize;
mod memory;
mod plan;
mod rewrite;
mod split_64bit;
mod temporal_divergence;
mod to_valu;
mod waterfall;

#[cfg(test)]
mod tests;

pub(crate) use plan::Plan;

use crate::analysis::{DefUse, Uniformity};
use crate::ir::Function;
use crate::source::Diagnostic;
use crate::target::{Capability, Features};
use crate::verify;

pub(super) fn run(func: &mut Function) -> Result<(), Diagnostic> {
    verify::require(func, Capability::Transform)?;
    verify::require_valid_widths(func)?;
    let analyse = |func: &Function| {
        let def_use = DefUse::new(func);
        let uniformity = Uniformity::new(func, &def_use);
        (def_use, uniformity)
    };
    let (mut def_use, mut uniformity) = analyse(func);
    let escaping = temporal_divergence::find(func, &def_use, &uniformity);
    if !escaping.is_empty() {
        temporal_divergence::copy_out(func, &def_use, &escaping);
        return run(func);
    }
    if branches::check_at_run_time(func, &uniformity) {
        (def_use, uniformity) = analyse(func);
    }
    let plan = Plan::new(func, &def_use, uniformity)?;
    let waterfalls = rewrite::apply(func, &def_use, &plan)?;
    copy_like::mark_padding(func, &def_use);
    waterfall::wrap(func, &waterfalls)?;
    if func.target.chip.has(Features::ALIGNED_VGPRS) {
        align_tuples(func);
    }
    Ok(())
}

fn align_tuples(func: &mut Function) {
    for vreg in func.vregs.ids() {
        func.vregs[vreg].class = func.class(vreg).aligned();
    }
}
