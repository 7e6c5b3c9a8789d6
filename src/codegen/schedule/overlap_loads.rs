//! Lets guarded loads overlap, by moving the users of one load past the branch around the next.
//!
//! A kernel that tests its bounds before each load would otherwise wait for them one after another. The same threads
//! are active at the join as before the branch, so code can move from one to the other.
//!
//! ```text
//! if c0: %a = LOAD                if c0: %a = LOAD
//! DS_WRITE %a               =>    if c1: %b = LOAD
//! if c1: %b = LOAD                DS_WRITE %a
//! DS_WRITE %b                     DS_WRITE %b
//! ```

use crate::analysis::{Cfg, ValueTracking};
use crate::codegen::alias::{AliasAnalysis, Effect};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::definitions::{Definitions, results};
use crate::codegen::optimize::is_movable;
use crate::codegen::pressure::{Pressure, PressureProfile};
use crate::ir::{Block, Function, Inst, InstRef, VReg};
use crate::target::{Flags, PhysReg, op};

/// The most instructions that move past one branch, and the most values that they may wait for.
const MAX_MOVED: usize = 64;
const MAX_AWAITED: usize = 128;

/// A branch that only skips one block.
#[derive(Clone, Copy)]
struct Triangle {
    fork: Block,
    guarded: Block,
    join: Block,
}

/// What moves from a fork to its join.
#[derive(Default)]
struct Delayed {
    insts: Vec<Inst>,
    /// The values that are not there yet: the results of loads, and of `insts`.
    awaited: Vec<VReg>,
}

/// `limit` is the pressure up to which registers are spare.
pub(in crate::codegen) fn run(
    func: &mut Function,
    analyses: &mut AnalysisCache,
    aliases: &mut AliasAnalysis,
    limit: Pressure,
) {
    let cfg = &analyses.cfg_info(func).cfg;
    let triangles = Vec::from_iter(func.layout.iter().filter_map(|&block| Triangle::around_load(func, cfg, block)));
    // The loads that are in flight at the last join, and the VGPRs that are spare.
    let (mut carried, mut room) = (None::<(Block, Vec<VReg>)>, None);
    for triangle in triangles {
        let awaited =
            carried.take().filter(|&(join, _)| join == triangle.fork).map_or_else(Vec::new, |(_, loads)| loads);
        let delayed = Delayed::find(func, analyses.definitions(func), aliases, triangle.fork, awaited);
        let Some(delayed) =
            delayed.filter(|delayed| !delayed.insts.is_empty() && delayed.can_cross(func, aliases, triangle))
        else {
            continue;
        };
        let room = *room.get_or_insert_with(|| limit - PressureProfile::new(func, analyses.cfg_info(func)).peak);
        if !delayed.inputs(func).fits(room) {
            continue;
        }

        func.blocks[triangle.fork].insts.retain(|inst| !delayed.insts.contains(inst));
        let start = func
            .block_insts(triangle.join)
            .rposition(|inst| inst.is_phi() || inst.opcode() == op::SI_END_CF)
            .map_or(0, |last| last + 1);
        func.blocks[triangle.join].insts.splice(start..start, delayed.insts.iter().copied());
        delayed.insts.iter().for_each(|&inst| analyses.record(func.inst(inst), triangle.join));
        carried = Some((triangle.join, delayed.awaited));
    }
}

fn is_vector_load(inst: InstRef) -> bool {
    inst.is(Flags::VMEM) && Effect::of(inst) == Effect::Load
}

impl Triangle {
    /// The triangle that starts at `fork`, if its guarded block has a load, and nothing that orders accesses.
    fn around_load(func: &Function, cfg: &Cfg, fork: Block) -> Option<Self> {
        let &[one, other] = &cfg.successors[fork] else { return None };
        let is_triangle = |&(guarded, join): &(Block, Block)| {
            cfg.successors[guarded] == [join]
                && cfg.predecessors[guarded].len() == 1
                && cfg.predecessors[join].len() == 2
        };
        let (guarded, join) =
            [(one, other), (other, one)].into_iter().find(is_triangle).filter(|&(_, join)| join != fork)?;
        func.block_insts(guarded).find(|&inst| is_vector_load(inst))?;

        let branch = func.terminators(fork).next()?;
        let saved = match branch.opcode() {
            op::SI_IF => Some(branch.result()?.virtual_reg()?),
            op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1 | op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ => None,
            _ => return None,
        };
        // The join must bring back the threads of this branch, and no others.
        let restores = func.block_insts(join).filter(|inst| matches!(inst.opcode(), op::SI_END_CF | op::SI_ELSE));
        let has_same_threads = restores.map(|inst| inst.operands()[0].virtual_reg()).eq(saved.map(Some));
        let mut before_restore = func.block_insts(join).take_while(|inst| inst.opcode() != op::SI_END_CF);
        let is_plain = |inst: InstRef| {
            inst.opcode() == op::S_BRANCH || matches!(Effect::of(inst), Effect::None | Effect::Load | Effect::Store)
        };
        let is_usable = has_same_threads
            && (saved.is_none() || before_restore.all(InstRef::is_phi))
            && func.blocks[join].live_ins.is_empty()
            && func.block_insts(guarded).all(is_plain);
        is_usable.then_some(Self { fork, guarded, join })
    }
}

impl Delayed {
    /// Finds the instructions of `fork` that wait for a load, of which those in `awaited` are in flight at its start.
    /// `None` if one of them must stay.
    fn find(
        func: &Function,
        values: &Definitions,
        aliases: &mut AliasAnalysis,
        fork: Block,
        awaited: Vec<VReg>,
    ) -> Option<Self> {
        let (mut delayed, mut can_move) = (Self { insts: Vec::new(), awaited }, true);
        for inst in func.block_insts(fork).take(func.terminators_start(fork)) {
            let effect = Effect::of(inst);
            if inst.is_phi() {
                let mut inputs = inst.reads().filter_map(|input| values.def(func, input.virtual_reg()?));
                delayed.awaited.extend(inputs.any(is_vector_load).then(|| results(inst)).into_iter().flatten());
            } else if matches!(effect, Effect::Ordered | Effect::Boundary) {
                if inst.opcode() != op::SI_END_CF || !delayed.insts.is_empty() {
                    (delayed, can_move) = (Self::default(), true);
                }
            } else if can_move && (delayed.is_read_by(inst) || delayed.overlaps(aliases, inst)) {
                can_move = effect == Effect::Store && inst.physical_regs().all(|(reg, _)| reg.overlaps(PhysReg::EXEC))
                    || is_movable(inst);
                delayed.insts.push(inst.id);
                delayed.awaited.extend(results(inst));
            } else if is_vector_load(inst) {
                delayed.awaited.extend(results(inst));
            }
            if delayed.insts.len() > MAX_MOVED || delayed.awaited.len() > MAX_AWAITED {
                return None;
            }
        }
        can_move.then_some(delayed)
    }

    fn is_read_by(&self, inst: InstRef) -> bool {
        inst.virtual_regs().any(|(_, vreg, operand)| operand.reads() && self.awaited.contains(&vreg))
    }

    /// Whether `inst` may access what one of the delayed stores writes.
    fn overlaps(&self, aliases: &mut AliasAnalysis, inst: InstRef) -> bool {
        let mut stores = self.insts.iter().map(|&own| inst.func.inst(own)).filter(|own| own.is(Flags::STORES));
        inst.is(Flags::LOADS | Flags::STORES) && stores.any(|store| aliases.may_alias(store, inst))
    }

    fn can_cross(
        &self,
        func: &Function,
        aliases: &mut AliasAnalysis,
        Triangle { fork, guarded, join }: Triangle,
    ) -> bool {
        let mut crossed = func.terminators(fork).chain(func.block_insts(guarded)).chain(func.phis(join));
        crossed.all(|inst| !self.is_read_by(inst) && !self.overlaps(aliases, inst))
    }

    /// The registers that the instructions read from outside. Those may now be live for longer.
    fn inputs(&self, func: &Function) -> Pressure {
        let insts = || self.insts.iter().map(|&inst| func.inst(inst));
        let mut inputs = Vec::from_iter(insts().flat_map(InstRef::reads).filter_map(|read| read.virtual_reg()));
        inputs.sort_unstable();
        inputs.dedup();
        let outer = inputs.into_iter().filter(|&input| !insts().flat_map(results).any(|own| own == input));
        outer.fold(Pressure::default(), |sum, input| sum + Pressure::of(func, input))
    }
}
