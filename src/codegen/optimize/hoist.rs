//! Loop-invariant code motion: moves an ALU instruction whose inputs a loop does not change to just before that loop.
//!
//! Every thread that runs a loop is active before it, so a vector result is right wherever the loop reads it. A thread
//! mask is not, since it also says which threads were active. Each value that moves stays live for the whole loop, so
//! the pass stops when the spare registers are used up.
//!
//! ```text
//! bb.0:  ...                          bb.0:  %k = V_MOV_B32 1000
//! bb.1:  %k = V_MOV_B32 1000    =>    bb.1:  STORE %p, %k
//!        STORE %p, %k
//! ```

use rustc_hash::FxHashMap;

use super::is_movable;
use crate::analysis::{Loop, is_live_out};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::cfg_info::CfgInfo;
use crate::codegen::definitions::results;
use crate::codegen::pressure::{Pressure, PressureProfile};
use crate::ir::{Block, Function, IdSet, Inst, InstRef, RegFlags, RegOperand, VReg};
use crate::target::{Flags, PhysReg, op};

/// An instruction leaves at most this many loops.
const MAX_LEVELS: usize = 4;

/// `limit` is the pressure up to which registers are spare.
pub(in crate::codegen) fn run(func: &mut Function, analyses: &mut AnalysisCache, limit: Pressure) {
    let moves = plan(func, analyses, limit);
    if moves.is_empty() {
        return;
    }
    let moved: IdSet<Inst> = moves.iter().map(|&(inst, _)| inst).collect();
    func.retain_insts(|inst| !moved.contains(inst.id));
    for (inst, preheader) in moves {
        let end = func.terminators_start(preheader);
        func.blocks[preheader].insts.insert(end, inst);
        analyses.record(func.inst(inst), preheader);
    }
}

/// The instructions to move, in order, each with its new block.
fn plan(func: &Function, analyses: &AnalysisCache, limit: Pressure) -> Vec<(Inst, Block)> {
    let flow = analyses.cfg_info(func);
    let Some(loops) = flow.loops.as_ref().filter(|loops| loops.is_reducible) else { return Vec::new() };
    let in_loops = || func.layout.iter().copied().filter(|&block| loops.innermost(block).is_some());
    let (values, mut phi_inputs) = (analyses.definitions(func), IdSet::with_capacity(func.vregs.len()));
    for inst in in_loops().flat_map(|block| func.block_insts(block)) {
        if inst.is(Flags::CALL) || inst.is_inline_asm() || !inst.is(Flags::VALU) && inst.writes_phys(PhysReg::MODE) {
            return Vec::new();
        }
        if inst.is_phi() {
            inst.virtual_regs().for_each(|(_, vreg, _)| _ = phi_inputs.insert(vreg));
        }
    }

    let (mut moves, mut new_blocks, mut room) = (Vec::new(), FxHashMap::<VReg, Block>::default(), None);
    let mut preheaders = FxHashMap::default();
    for block in in_loops() {
        for inst in func.block_insts(block) {
            let is_invariant = |around: Loop| {
                let mut inputs = inst.virtual_regs().filter(|(_, _, operand)| operand.reads());
                let home = |vreg| new_blocks.get(&vreg).copied().or(values.block(vreg));
                inputs.all(|(_, vreg, _)| home(vreg).is_some_and(|home| !loops.contains(around, home)))
            };
            let around = std::iter::successors(loops.innermost(block), |&inner| loops.parent(inner)).take(MAX_LEVELS);
            // The input of a PHI would only leave a copy in its place.
            let left = around.take_while(|&around| {
                is_invariant(around) && can_move(inst) && !results(inst).any(|it| phi_inputs.contains(it))
            });
            let targets =
                left.filter_map(|around| *preheaders.entry(around).or_insert_with(|| preheader(func, flow, around)));
            let Some(target) = targets.last() else { continue };
            let size = results(inst).fold(Pressure::default(), |size, result| size + Pressure::of(func, result));
            let room = room.get_or_insert_with(|| limit - PressureProfile::new(func, flow).peak);
            if size.fits(*room) {
                *room -= size;
                new_blocks.extend(results(inst).map(|result| (result, target)));
                moves.push((inst.id, target));
            }
        }
    }
    moves
}

/// Whether `inst` gives each thread the same result, whichever other threads are active.
fn can_move(inst: InstRef) -> bool {
    let is_alu =
        inst.desc().is_real() && inst.is(Flags::VALU | Flags::SALU) && !inst.is(Flags::CONVERGENT | Flags::DPP);
    let is_per_thread = |(_, vreg, operand): (_, VReg, &RegOperand)| {
        operand.is_use() || operand.is(RegFlags::DEAD) || inst.func.class(vreg).is_vgpr()
    };
    (is_alu || matches!(inst.opcode(), op::COPY | op::REG_SEQUENCE))
        && inst.explicit_operands().len() > inst.desc().result_count()
        && inst.physical_regs().all(|(_, operand)| operand.is(RegFlags::IMPLICIT))
        && if inst.is(Flags::VALU) { inst.virtual_regs().all(is_per_thread) } else { !inst.reads_phys(PhysReg::EXEC) }
        && results(inst).next().is_some()
        && is_movable(inst)
}

/// The loop's preheader, unless it leaves a condition for the loop, which hoisted code could clobber.
fn preheader(func: &Function, flow: &CfgInfo, around: Loop) -> Option<Block> {
    let leaves_condition = |block| [PhysReg::SCC, PhysReg::VCC].into_iter().any(|reg| is_live_out(func, block, reg));
    flow.preheader(func, around).filter(|&block| !leaves_condition(block))
}
