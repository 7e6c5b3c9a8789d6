//! Finds which threads run each instruction, in code that si-wqm has not yet lowered.
//!
//! Until that pass, whole-quad and whole-wave mode are implied by what a value is used for:
//!
//! ```text
//! %1 = V_MUL_F32 %0, %0                     helper threads too, since the shader takes derivatives
//! %2 = IMAGE_SAMPLE %1, ...
//! %3 = V_MOV_B32_dpp %2, ...                the whole wave, since it feeds a STRICT_WWM
//! %4 = STRICT_WWM %3
//! EXP_DONE 0, %4, ...                       only the threads that are live
//! ```
//!
//! Helper threads fill up the quads of a pixel shader. The interpreter keeps them active throughout, except in the
//! instructions that LLVM marks as exact. LLVM may also switch them off wherever no derivative depends on them, and a
//! run with [`Nondeterminism`](crate::semantics::Nondeterminism) does so.

use super::generic_values::selected_opcode;
use super::slice::backward_slice;
use crate::analysis::Cfg;
use crate::ir::{Block, Function, IdSet, Inst, InstRef};
use crate::target::{Family, Flags, PhysReg, Role, op};

/// The threads that run an instruction, if they are not simply the active ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaveMode {
    WholeWave,
    /// Each quad that has an active thread.
    WholeQuads,
    /// No helper thread.
    Exact,
    /// With or without helper threads, as LLVM chooses.
    Either,
}

#[derive(Default)]
pub(super) struct WaveModes {
    /// si-wqm has run, so the code switches EXEC itself.
    pub is_lowered: bool,
    /// The function is a pixel shader, the only kind in which sampling takes derivatives.
    pub has_derivatives: bool,
    /// Helper threads are to be switched on at the start.
    pub has_helpers: bool,
    /// Some instruction depends on which threads are live: neither helpers nor killed.
    pub has_live_mask: bool,
    /// The function may kill or demote threads.
    pub has_kills: bool,
    whole_wave: IdSet<Inst>,
    whole_quads: IdSet<Inst>,
    /// The instructions that helper threads must run.
    helped: IdSet<Inst>,
    /// The instructions from which control can reach one that needs helpers, such as a sample.
    before_helped: IdSet<Inst>,
}

impl WaveModes {
    /// `declaration` is the version of `func` that has its attributes.
    pub fn new(func: &Function, declaration: &Function) -> Self {
        let any = |test: &dyn Fn(InstRef) -> bool| func.all_insts().any(test);
        let is_lowered = any(&|inst| matches!(inst.opcode(), op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM))
            || !any(&awaits_lowering)
                && (any(&is_result_of_lowering) || !any(&|inst| inst.virtual_regs().next().is_some()));
        let mut modes =
            Self { is_lowered, has_derivatives: declaration.has_convention("amdgpu_ps"), ..Self::default() };
        let has_quad_outputs = declaration.attribute("amdgpu-ps-wqm-outputs").is_some();
        modes.has_helpers = !is_lowered && any(&|inst| modes.needs_helpers(inst, has_quad_outputs));
        if modes.has_helpers {
            modes.find_helped(func, has_quad_outputs);
        }
        let ends_killed_wave = |&block: &Block| {
            let ends = func.block_insts(block).next_back().is_some_and(|last| last.opcode() == op::S_ENDPGM);
            ends && func.block_insts(block).any(clears_exec)
        };
        modes.has_kills = any(&|inst| is_kill(inst) || inst.opcode() == op::SI_EARLY_TERMINATE_SCC0)
            || func.layout.iter().any(ends_killed_wave);
        modes.has_live_mask = modes.has_helpers || any(&uses_live_mask);
        if !is_lowered && any(&|inst| matches!(selected_opcode(inst), op::STRICT_WWM | op::V_SET_INACTIVE_B32)) {
            modes.whole_wave =
                backward_slice(func, &Cfg::new(func), |inst, at, is_wanted| match selected_opcode(inst) {
                    op::STRICT_WWM => true,
                    op::V_SET_INACTIVE_B32 if inst.is(Flags::GLOBAL_ISEL) => at == inst.first_input() + 1,
                    op::V_SET_INACTIVE_B32 => inst.desc().index_of(Role::Src1) == Some(at),
                    _ => is_wanted && !inst.is(Flags::EXACT),
                });
        }
        if !is_lowered && any(&reads_whole_quads) {
            modes.whole_quads = backward_slice(func, &Cfg::new(func), |inst, _, is_wanted| {
                reads_whole_quads(inst)
                    || is_wanted && !inst.is(Flags::EXACT) && inst.opcode() != op::V_SET_INACTIVE_B32
            });
        }
        modes
    }

    fn needs_helpers(&self, inst: InstRef, has_quad_outputs: bool) -> bool {
        let writes_output = || inst.result().and_then(|result| result.physical_reg()).is_some_and(PhysReg::is_vector);
        inst.opcode() == op::WQM
            || self.has_derivatives && inst.is(Flags::DERIVATIVES)
            || has_quad_outputs && writes_output()
    }

    fn find_helped(&mut self, func: &Function, has_quad_outputs: bool) {
        let is_root = |inst: InstRef| {
            self.needs_helpers(inst, has_quad_outputs) || matches!(inst.opcode(), op::SOFT_WQM | op::V_SET_INACTIVE_B32)
        };
        let (cfg, mut before_root) = (Cfg::new(func), IdSet::default());
        let mut pending = Vec::new();
        for &block in &func.layout {
            let up_to_root = func.block_insts(block).rev().skip_while(|&inst| !is_root(inst));
            if up_to_root.map(|inst| before_root.insert(inst.id)).count() > 0 {
                pending.extend(&cfg.predecessors[block]);
            }
        }
        let mut seen = IdSet::default();
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                func.block_insts(block).for_each(|inst| _ = before_root.insert(inst.id));
                pending.extend(&cfg.predecessors[block]);
            }
        }
        // Helpers must also run the branches that lead to a root, and the stores before it, which they may load again.
        let is_needed = |inst: InstRef| {
            let steers = inst.is(Flags::TERMINATOR) || inst.writes_phys(PhysReg::EXEC);
            let stores = inst.is(Flags::VMEM) && inst.is(Flags::STORES) && !inst.is(Flags::EXACT);
            is_root(inst) || before_root.contains(inst.id) && (steers || stores)
        };
        let mut helped =
            backward_slice(func, &cfg, |inst, _, is_wanted| is_needed(inst) || is_wanted && !inst.is(Flags::EXACT));
        func.all_insts().filter(|&inst| is_needed(inst)).for_each(|inst| _ = helped.insert(inst.id));
        (self.helped, self.before_helped) = (helped, before_root);
    }

    /// Whether LLVM may have switched the helper threads off for good by the time that `inst` runs.
    pub fn is_past_helpers(&self, inst: InstRef) -> bool {
        self.has_helpers && !self.before_helped.contains(inst.id)
    }

    pub fn of(&self, inst: InstRef) -> Option<WaveMode> {
        if inst.is(Flags::EXACT) {
            self.has_helpers.then_some(WaveMode::Exact)
        } else if self.whole_wave.contains(inst.id) {
            Some(WaveMode::WholeWave)
        } else if self.whole_quads.contains(inst.id) || !self.is_lowered && inst.is(Flags::LDSDIR) {
            Some(WaveMode::WholeQuads)
        } else {
            let is_free = self.before_helped.contains(inst.id) && !self.helped.contains(inst.id);
            (is_free && shows_helpers(inst)).then_some(WaveMode::Either)
        }
    }
}

/// Whether running `inst` in helper threads could make a difference to a live thread or to memory.
fn shows_helpers(inst: InstRef) -> bool {
    let reads_exec =
        inst.explicit_operands().iter().filter_map(|operand| operand.reg()).any(|reg| reg.overlaps(PhysReg::EXEC));
    reads_exec || inst.is(Flags::CONVERGENT | Flags::VOPC | Flags::MASK_RESULTS | Flags::LOADS | Flags::STORES)
}

fn reads_whole_quads(inst: InstRef) -> bool {
    const DUAL_SOURCE_BLEND: [i64; 2] = [21, 22];
    let target = || inst.operands().first().and_then(|target| target.imm());
    inst.opcode() == op::STRICT_WQM
        || inst.is(Flags::EXPORT) && target().is_some_and(|target| DUAL_SOURCE_BLEND.contains(&target))
}

fn is_kill(inst: InstRef) -> bool {
    use Family::*;
    matches!(
        inst.opcode().family(),
        SI_KILL_I1_PSEUDO
            | SI_KILL_I1_TERMINATOR
            | SI_KILL_F32_COND_IMM_PSEUDO
            | SI_KILL_F32_COND_IMM_TERMINATOR
            | SI_DEMOTE_I1
    )
}

fn uses_live_mask(inst: InstRef) -> bool {
    is_kill(inst) || matches!(inst.opcode(), op::SI_LIVE_MASK | op::SI_PS_LIVE)
}

/// Whether this switches every thread off, as llc does before it ends a wave whose threads were all killed.
pub(super) fn clears_exec(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::S_MOV_B32 | op::S_MOV_B64)
        && inst.result().and_then(|result| result.physical_reg()) == Some(inst.func.target.wave.exec())
        && inst.operands().get(1).and_then(|mask| mask.imm()) == Some(0)
}

/// Whether si-wqm would have replaced this.
fn awaits_lowering(inst: InstRef) -> bool {
    uses_live_mask(inst) || inst.opcode().is_mode_copy()
}

/// Whether `inst` shows that si-wqm has run, since no earlier pass creates it.
fn is_result_of_lowering(inst: InstRef) -> bool {
    use Family::*;
    let sets_exec = || inst.result().is_some_and(|result| result.overlaps(PhysReg::EXEC));
    match inst.opcode().family() {
        S_WQM_B32 | S_WQM_B64 | S_AND_B32 | S_AND_B64 => sets_exec(),
        family => family == SI_EARLY_TERMINATE_SCC0,
    }
}

#[cfg(test)]
mod tests {
    use crate::interp::machine::tests::{FLOW, four, run_on};

    const SWAP_PAIRS: &str = "177, 15, 15, 1, implicit $exec";

    /// What two threads leave in `%r`, where each thread of their quad has its number in `%n`.
    fn thread_0_and_2(body: &str) -> String {
        let start = "SI_INIT_EXEC 5\n%n:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0, implicit $exec";
        let found = run_on("", 4, "", &format!("{start}\n{body}\nS_ENDPGM 0, implicit %r")).unwrap();
        format!("{} {}", found[0], found[2])
    }

    #[test]
    fn what_feeds_a_mode_copy_runs_in_more_threads() {
        let neighbour = |control: u32, copy: &str| {
            thread_0_and_2(&format!(
                "%m:vgpr_32 = V_MOV_B32_dpp %n, %n, {control}, 15, 15, 1, implicit $exec\n%r:vgpr_32 = {copy} %m"
            ))
        };
        let (next, next_quad) = (0x101, 0x104);
        assert_eq!(neighbour(next, "COPY"), "0 0");
        assert_eq!(neighbour(next, "SOFT_WQM"), "0 0");
        for copy in ["WQM", "STRICT_WQM"] {
            assert_eq!([neighbour(next, copy), neighbour(next_quad, copy)], ["1 3", "0 0"]);
        }
        assert_eq!(neighbour(next_quad, "STRICT_WWM"), "4 6");
    }

    #[test]
    fn exec_reads_as_the_mode_has_it() {
        let ballot = |copy| thread_0_and_2(&format!("%e:sreg_32 = COPY $exec_lo\n%r:sreg_32 = {copy} %e"));
        assert_eq!(["COPY", "STRICT_WQM", "STRICT_WWM"].map(ballot), ["5 5", "f f", "ffffffff ffffffff"]);
    }

    #[test]
    fn only_the_definition_that_reaches_a_strict_use_runs_in_all_threads() {
        let body = "%v:vgpr_32 = COPY %n\n%w:vgpr_32 = STRICT_WWM %v\n%v:vgpr_32 = V_MOV_B32_e32 9
            %r:sreg_32 = V_READLANE_B32 %v, 1";
        assert_eq!(thread_0_and_2(body), "1 1");
    }

    #[test]
    fn a_demoted_thread_still_helps_and_a_killed_one_does_not() {
        let after = |kill: &str, result: &str| {
            let keep = "%keep:sreg_32 = V_CMP_NE_U32_e64 %id, 1, implicit $exec";
            let body = format!(
                "{keep}\n{kill} %keep, 0\n%m:vgpr_32 = V_MOV_B32_dpp %id, %id, {SWAP_PAIRS}\n%w:vgpr_32 = WQM %m
                 %live:sreg_32 = SI_LIVE_MASK\n%r:vgpr_32 = COPY %{result}"
            );
            four(&body).split(' ').next().unwrap().to_owned()
        };
        assert_eq!([after("SI_DEMOTE_I1", "w"), after("SI_KILL_I1_PSEUDO", "w")], ["1", "0"]);
        assert_eq!([after("SI_DEMOTE_I1", "live"), after("SI_KILL_I1_PSEUDO", "live")], ["d", "d"]);
    }

    #[test]
    fn a_thread_that_is_killed_in_a_branch_does_not_rejoin() {
        let body = |kill: &str| {
            four(&format!(
                "%low:sreg_32 = V_CMP_LT_U32_e64 %id, 3, implicit $exec\n%f:vgpr_32 = V_CVT_F32_U32_e32 %id
                 %rest:sreg_32 = SI_IF %low, %bb.2, {FLOW}\nbb.1:\n{kill}
                 bb.2:\nSI_END_CF %rest, {FLOW}\n%r:sreg_32 = COPY $exec_lo"
            ))
        };
        assert_eq!(body("SI_KILL_I1_TERMINATOR 0, 0"), "8 8 8 8");
        assert_eq!(body("SI_KILL_I1_TERMINATOR 0, -1"), "f f f f");
        // The threads in which %f is greater than 1.0, and less than 1.0, stay.
        assert_eq!(body("SI_KILL_F32_COND_IMM_TERMINATOR %f, 1065353216, 2"), "c c c c");
        assert_eq!(body("SI_KILL_F32_COND_IMM_TERMINATOR %f, 1065353216, 4"), "9 9 9 9");
    }

    #[test]
    fn the_wave_ends_with_its_last_live_thread() {
        let goes_on = |kill: &str| four(&format!("{kill}\n%r:sreg_32 = S_LOAD_DWORD_IMM undef %p:sreg_64, 0, 0"));
        let is_over = |kill| !goes_on(kill).starts_with("Fault");
        assert!(is_over("SI_DEMOTE_I1 0, 0") && !is_over("SI_DEMOTE_I1 -1, 0"));
        assert!(is_over("S_CMP_EQ_U32 0, 1, implicit-def $scc\nSI_EARLY_TERMINATE_SCC0"));
        assert!(!is_over("S_CMP_EQ_U32 1, 1, implicit-def $scc\nSI_EARLY_TERMINATE_SCC0"));
    }

    #[test]
    fn exec_is_initialised_before_the_rest_of_its_block() {
        let exec_with = |init: &str| {
            let body = format!("%r:sreg_32 = COPY $exec_lo\n{init}\nS_ENDPGM 0, implicit %r");
            run_on("", 4, "", &body).unwrap().remove(0)
        };
        assert_eq!(exec_with("SI_INIT_EXEC 3"), "3");
        assert_eq!(exec_with("%old:sreg_32 = SI_INIT_WHOLE_WAVE"), "ffffffff");
    }
}
