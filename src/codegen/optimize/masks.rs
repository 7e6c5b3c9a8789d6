//! Simplifies the instructions that compute thread masks.
//!
//! Instruction selection often turns a mask into an integer and compares that to get the mask back. It also ANDs a mask
//! with EXEC when the bits of the inactive threads are zero already.
//!
//! Before: constants are folded into their users.
//!
//! ```text
//! %n = V_CNDMASK_B32 0, 1, %m
//! %c = V_CMP_NE_U32 %n, 1        =>   %c = S_ANDN2_B32 $exec_lo, %m
//! $vcc_lo = S_AND_B32 $exec_lo, %c    $vcc_lo = COPY %c
//! ```

use super::changes_exec_or_mode;
use crate::analysis::{ValueTracking, is_live_out, is_plain, is_pure};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::cfg_info::{CfgInfo, UseLocation};
use crate::codegen::definitions::Definitions;
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Block, Function, IdVec, InstRef, NewInst, Operand, VReg};
use crate::target::{Family, Flags, PhysReg, Role, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let within_exec = IdVec::filled(func.vregs.len(), 0);
    let mut masks = MaskOptimizer {
        values: analyses.definitions(func),
        flow: analyses.cfg_info(func),
        exec_epoch: 0,
        latest: 0,
        within_exec,
    };
    for index in 0..func.layout.len() {
        let block = func.layout[index];
        masks.exec_epoch += 1;
        let (mut scc_known_until, mut is_scc_live) = (0, false);
        for position in 0..func.blocks[block].insts.len() {
            let id = func.blocks[block].insts[position];
            let inst = func.inst(id);
            if let Some(new) = masks.compare_of_select(inst, block).or_else(|| masks.identity(inst)) {
                if position >= scc_known_until {
                    (scc_known_until, is_scc_live) = next_touch_of_scc(func, block, position);
                }
                if !is_scc_live {
                    func.replace_inst(id, &new);
                }
            }
            masks.note(func.inst(id));
        }
    }
}

/// The position of the next instruction after `after` that reads or writes SCC, or the end of the block. Also returns
/// whether SCC is live up to there.
fn next_touch_of_scc(func: &Function, block: Block, after: usize) -> (usize, bool) {
    let insts = &func.blocks[block].insts;
    let touch = (after + 1..insts.len()).find_map(|position| {
        let inst = func.inst(insts[position]);
        let reads = inst.reads_phys(PhysReg::SCC);
        (reads || inst.writes_phys(PhysReg::SCC)).then_some((position, reads))
    });
    touch.unwrap_or_else(|| (insts.len(), is_live_out(func, block, PhysReg::SCC)))
}

struct MaskOptimizer<'a> {
    values: &'a Definitions,
    flow: &'a CfgInfo,
    /// Numbers the stretches of code in which EXEC does not change.
    exec_epoch: u32,
    /// The last epoch that has an entry in `within_exec`. While the current one has none, changes of EXEC do not matter.
    latest: u32,
    /// For each mask, the epoch in which it is known to be a subset of EXEC.
    within_exec: IdVec<VReg, u32>,
}

impl MaskOptimizer<'_> {
    fn is_within_exec(&self, func: &Function, mask: Option<Operand>) -> bool {
        let Some(mask) = mask.and_then(Operand::reg).filter(|mask| mask.reads() && mask.sub.is_whole()) else {
            return false;
        };
        is_exec(func, mask.into()) || mask.virtual_reg().is_some_and(|vreg| self.within_exec[vreg] == self.exec_epoch)
    }

    fn note(&mut self, inst: InstRef) {
        let (func, ops) = (inst.func, MaskOps::of(inst.func.target.wave));
        let source = |role| self.is_within_exec(func, inst.get(role));
        let is_within = match inst.opcode() {
            opcode if opcode == ops.and => source(Role::Src0) || source(Role::Src1),
            opcode if opcode == ops.or => source(Role::Src0) && source(Role::Src1),
            opcode if opcode == ops.and_not => source(Role::Src0),
            op::COPY => self.is_within_exec(func, inst.operands().get(1).copied()),
            _ => inst.is(Flags::VALU) && !inst.is(Flags::DPP) && is_comparison(inst),
        };
        if is_within && let Some(result) = inst.result().and_then(|result| result.virtual_reg()) {
            self.within_exec[result] = self.exec_epoch;
            self.latest = self.exec_epoch;
        }
        self.exec_epoch += u32::from(self.latest == self.exec_epoch && changes_exec_or_mode(inst));
    }

    /// If `compare` tests which of two constants a select chose, an instruction that computes the same from the
    /// select's mask.
    fn compare_of_select(&self, compare: InstRef, block: Block) -> Option<NewInst> {
        let func = compare.func;
        let tests_equality = match compare.opcode() {
            op::V_CMP_EQ_U32_e64 => true,
            op::V_CMP_NE_U32_e64 => false,
            _ => return None,
        };
        let [a, b] = [compare.get(Role::Src0)?, compare.get(Role::Src1)?];
        let (number, wanted) =
            self.values.constant(func, b).map(|b| (a, b)).or(self.values.constant(func, a).map(|a| (b, a)))?;
        let select =
            self.values.producer(func, number).filter(|&def| def.opcode() == op::V_CNDMASK_B32_e64 && is_plain(def))?;
        let passes =
            |role| Some((self.values.constant(func, select.get(role)?)? as u32 == wanted as u32) == tests_equality);
        let (mask, wave) = (select.get(Role::Src2)?, func.target.wave);
        let opcode = match [passes(Role::Src0)?, passes(Role::Src1)?] {
            [false, true] => MaskOps::of(wave).and,
            [true, false] => MaskOps::of(wave).and_not,
            _ => return None,
        };
        let new = NewInst::alu(compare.isa(), opcode, [wave.exec().into(), mask])
            .defining(compare.result()?)
            .clobbering(PhysReg::SCC);
        self.flow.holds_value_at(self.values.block(mask.virtual_reg()?)?, UseLocation::within(block)).then_some(new)
    }

    /// A copy to replace `inst`, if it is scalar logic that equals one of its sources, such as `x & -1`.
    fn identity(&self, inst: InstRef) -> Option<NewInst> {
        use Family::*;
        let func = inst.func;
        let (neutral, absorbing) = match inst.opcode().family() {
            S_AND_B32 | S_AND_B64 => (-1, Some(0)),
            S_OR_B32 | S_OR_B64 => (0, Some(-1)),
            S_XOR_B32 | S_XOR_B64 => (0, None),
            _ => return None,
        };
        let is_mask_and = inst.opcode() == MaskOps::of(func.target.wave).and;
        let [a, b] = [inst.get(Role::Src0)?, inst.get(Role::Src1)?];
        let kept = [(a, b), (b, a)].into_iter().find_map(|(this, other)| match self.values.constant(func, other) {
            Some(value) if value == neutral => Some(this),
            Some(value) if Some(value) == absorbing => Some(other),
            _ => (is_mask_and && is_exec(func, other) && self.is_within_exec(func, Some(this))).then_some(this),
        })?;
        let result = inst.result().filter(|result| is_pure(inst) && !result.overlaps(PhysReg::EXEC))?;
        Some(match kept {
            Operand::Reg(source) => NewInst::copy(result, source),
            number => NewInst::alu(inst.isa(), MaskOps::of_width(func.lanes(result)).mov, [number]).defining(result),
        })
    }
}

/// Whether `inst` is a comparison whose first operand is its result.
fn is_comparison(inst: InstRef) -> bool {
    inst.spec(0).is_some_and(|spec| spec.is_thread_mask()) && inst.opcode().comparison().is_some()
}

fn is_exec(func: &Function, operand: Operand) -> bool {
    operand.reg().is_some_and(|reg| reg.physical_reg() == Some(func.target.wave.exec()))
}
