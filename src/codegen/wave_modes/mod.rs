//! Lowers whole-quad mode, whole-wave mode and kills to changes of EXEC, as LLVM's `si-wqm` does.
//!
//! Before: SSA form, in which a mode is implied by what a value is used for. After: the code switches EXEC itself, and
//! each value that inactive threads hold too lies in a physical VGPR that nothing else uses.
//!
//! ```text
//!                                           %saved = S_OR_SAVEEXEC_B32 -1
//! %1 = V_MBCNT_LO_U32_B32 -1, 0             $vgpr1 = V_MBCNT_LO_U32_B32 -1, 0
//! %2 = V_MOV_B32_dpp %1, ...          =>    $vgpr2 = V_MOV_B32_dpp $vgpr1, ...
//! %3 = STRICT_WWM %2                        $exec_lo = S_MOV_B32 %saved
//!                                           %3 = COPY $vgpr2
//! ```
//!
//! 1. [`helpers`] finds how long a pixel shader needs the helper threads that fill up its quads.
//! 2. [`strict`] finds the instructions that must also run in threads that control flow has switched off.
//! 3. [`switch`] inserts the changes of EXEC, and has [`kills`] lower each kill.
//! 4. [`registers`] gives the results of strict instructions their VGPRs.

mod helpers;
mod kills;
mod registers;
mod strict;
mod switch;

use super::analysis_cache::AnalysisCache;
use super::exec_restores::SavedMask;
use crate::ir::{Function, InstRef};
use crate::source::{Diagnostic, Kind};
use crate::target::{Flags, PhysReg, op};
use helpers::Helpers;
use strict::StrictCode;

/// What later steps must know about a function's modes.
#[derive(Default)]
pub(crate) struct WaveModes {
    /// Whether the function changes EXEC other than by branching.
    pub are_used: bool,
    /// The VGPRs that hold values of inactive threads.
    pub vgprs: Vec<PhysReg>,
    /// The VGPRs that the allocator must not use: those, and any other that is overwritten in threads that wait.
    pub reserved: Vec<PhysReg>,
    /// Whether any other VGPR may be written in a thread that was inactive on entry.
    pub writes_inactive_threads: bool,
}

impl WaveModes {
    /// A restore of all threads would bring back those that a kill or a change of mode has switched off.
    pub fn saved_mask(&self) -> SavedMask {
        if self.are_used { SavedMask::WaitingThreads } else { SavedMask::AllThreads }
    }
}

pub(super) fn lower(func: &mut Function, analyses: &mut AnalysisCache) -> Result<WaveModes, Diagnostic> {
    if !func.all_insts().any(implies_mode) {
        return Ok(WaveModes::default());
    }
    analyses.invalidate_definitions();
    let flow = analyses.cfg_info(func);
    if !flow.cfg.predecessors[func.layout[0]].is_empty() {
        return Err(func.diagnostic(Kind::Unsupported, "a function that changes its wave's mode branches to its entry"));
    }
    reconverge_first(func);
    let helpers = Helpers::find(func, &flow.cfg);
    let (mut strict, has_kills) = (StrictCode::find(func), func.all_insts().any(kills::is_kill));
    let (writes_fixed_vgprs, mut reserved) = (strict.writes_fixed_vgprs(func), strict.overwritten_while_waiting(func));
    strict.isolate(func);
    switch::insert(func, &flow.cfg, &helpers, &strict);
    let vgprs = registers::assign(func, &strict.values)?;
    reserved.extend(&vgprs);
    let are_used = helpers.are_needed || has_kills || strict.is_used();
    Ok(WaveModes { are_used, vgprs, reserved, writes_inactive_threads: writes_fixed_vgprs || helpers.are_needed })
}

fn implies_mode(inst: InstRef) -> bool {
    inst.is(Flags::DERIVATIVES | Flags::LDSDIR | Flags::EXPORT)
        || inst.opcode().is_mode_copy()
        || kills::is_kill(inst)
        || matches!(inst.opcode(), op::V_SET_INACTIVE_B32 | op::SI_PS_LIVE | op::SI_LIVE_MASK | op::SI_RETURN_TO_EPILOG)
}

/// Moves each `SI_END_CF` to just after the PHIs of its block, where it will take effect.
fn reconverge_first(func: &mut Function) {
    for block in func.layout.clone() {
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        insts.sort_by_key(|&id| (!func.inst(id).is_phi(), func.inst(id).opcode() != op::SI_END_CF));
        func.blocks[block].insts = insts;
    }
}
