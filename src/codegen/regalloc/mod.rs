//! Register allocation, lane by lane.
//!
//! The input is width-exact SSA whose control flow is already EXEC code, with its blocks laid out in
//! a reverse postorder. The output has physical registers only, moves in place of copies, and
//! live-in lists. Every other instruction keeps its id, its block and its order, which is what
//! [`crate::verify::allocation`] relies on.
//!
//! 1. [`arms`] finds the paths that single threads take, and [`isolate`] turns PHIs, tuples and ties
//!    into copies.
//! 2. [`survey`] and [`liveness`] find where each lane is live, and which lanes are equal.
//! 3. [`coalesce`] joins the two sides of copies into bundles.
//! 4. [`assign`] gives each bundle registers. If some get none, [`spill`] takes the cheapest out of
//!    registers and the work resumes at step 2, with twice the room set aside for temporaries.
//! 5. [`moves`] and [`live_ins`] write the result.
//!
//! ```text
//! %0:vgpr_16 = V_MOV_B16_t16_e64 0, 1, 0                      $vgpr0_lo16 = V_MOV_B16_t16_e64 0, 1, 0
//! %1:vgpr_16 = V_MOV_B16_t16_e64 0, 2, 0                 =>   $vgpr0_hi16 = V_MOV_B16_t16_e64 0, 2, 0
//! %2:vgpr_32 = REG_SEQUENCE %0, %subreg.lo16, %1, %subreg.hi16
//! ```

mod allocatable;
mod assign;
mod coalesce;
mod if_else;
mod interference;
mod lane_set;
mod live_ins;
mod liveness;
mod operand_scan;
mod out_of_ssa;
mod pieces;
mod program_points;
mod rewrite;
mod spill;
mod spill_slots;
#[cfg(test)]
mod tests;

pub(crate) use allocatable::Budget;
pub(crate) use live_ins::update_live_ins;

use self::allocatable::Pool;
use self::assign::Problem;
use self::lane_set::{LaneSet, Side};
use self::program_points::{Shape, Timeline};
use self::spill::{Home, Spiller};
use self::spill_slots::Slots;
use super::cfg_info::CfgInfo;
use crate::ir::{Function, IdSet, IdVec, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::PhysReg;

/// What an allocation took besides registers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allocation {
    /// Values that live in scratch memory.
    pub vgpr_spills: u32,
    /// Values that live in single threads of `whole_wave_vgprs`.
    pub sgpr_spills: u32,
    /// These are written whatever EXEC says, so a callable function must preserve them for all threads.
    pub whole_wave_vgprs: Vec<PhysReg>,
}

/// Replaces every virtual register with a physical one, and every copy with moves.
pub(super) fn allocate(func: &mut Function, flow: &CfgInfo, budget: Budget) -> Result<Allocation, Diagnostic> {
    let thread_predecessors = if_else::bypass_flow_blocks(func, &flow.cfg);
    let shape = Shape::new(func, flow, thread_predecessors);
    let carriers = out_of_ssa::isolate(func, &shape.order)?;
    let mut spilling = Spilling::new(func, budget);
    let (registers, survey) = loop {
        let problem = Problem::new(func, Timeline::new(func, &shape), &carriers, &spilling.temporaries);
        let assignments = spilling.files.each_ref().map(|file| problem.assign(&file.pool));
        if let [Some(scalar), Some(vector)] = &assignments {
            break (problem.registers([scalar, vector]), problem.survey);
        }
        let slots = spilling.slots.get_or_insert_with(|| Slots::new(func, budget, problem.named_vgprs()));
        let mut homes = IdVec::filled(func.vregs.len(), None);
        for (file, _) in spilling.files.iter_mut().zip(&assignments).filter(|(_, done)| done.is_none()) {
            file.make_room(&problem, slots, &mut homes)?;
        }
        let survey = problem.survey;
        Spiller { homes: &homes, survey: &survey, slots, temporaries: &mut spilling.temporaries }.run(func);
        let [_, vector] = &mut spilling.files;
        vector.pool = slots.whole_wave_vgprs().fold(vector.pool, |pool, reg| pool.without(LaneSet::of(reg)));
    };
    rewrite::apply(func, &survey, &registers)?;
    let allocation = spilling.finish(func);
    update_live_ins(func, &flow.cfg);
    Ok(allocation)
}

/// What carries over from one attempt to the next.
struct Spilling {
    /// The scalar one, then the vector one.
    files: [FileState; 2],
    temporaries: IdSet<VReg>,
    /// Made when first needed, since most functions spill nothing.
    slots: Option<Slots>,
}

struct FileState {
    pool: Pool,
    /// How many registers the next choice of what to spill leaves for temporaries.
    headroom: u32,
    spills: u32,
}

impl Spilling {
    fn new(func: &Function, budget: Budget) -> Self {
        let file = |side| FileState { pool: Pool::new(func, side, budget), headroom: 1, spills: 0 };
        Self { files: [Side::Scalar, Side::Vector].map(file), temporaries: IdSet::default(), slots: None }
    }

    fn finish(self, func: &mut Function) -> Allocation {
        let Some(slots) = self.slots else { return Allocation::default() };
        slots.declare(func);
        let [sgpr_spills, vgpr_spills] = self.files.map(|file| file.spills);
        Allocation { vgpr_spills, sgpr_spills, whole_wave_vgprs: slots.whole_wave_vgprs().collect() }
    }
}

impl FileState {
    /// Finds homes for the bundles that must go. The headroom doubles each time, which bounds the attempts.
    fn make_room(
        &mut self,
        problem: &Problem,
        slots: &mut Slots,
        homes: &mut IdVec<VReg, Option<Home>>,
    ) -> Result<(), Diagnostic> {
        let victims = choose_victims(problem, &self.pool, self.headroom)?;
        let stored = spill::find_homes(problem, self.pool.side, &victims, slots, homes);
        self.spills +=
            stored.ok_or_else(|| problem.func.diagnostic(Kind::Unsupported, "nowhere is left to spill to"))?;
        self.headroom = (2 * self.headroom).min(LaneSet::LANES);
        Ok(())
    }
}

/// The bundles to spill so that the rest leave `headroom` registers free.
fn choose_victims(problem: &Problem, pool: &Pool, headroom: u32) -> Result<Vec<VReg>, Diagnostic> {
    let victims = problem.victims(pool, headroom);
    let Some(&stuck) = victims.iter().find(|&&leader| problem.is_temporary(leader)) else { return Ok(victims) };
    let file = if pool.side == Side::Vector { "VGPRs" } else { "SGPRs" };
    let access = problem.survey.accesses[stuck][0];
    let inst = problem.timeline.inst_at(problem.func, access.block, access.point);
    Err(inst.diagnostic(Kind::Unsupported, format!("this instruction needs more {file} than the budget allows")))
}
