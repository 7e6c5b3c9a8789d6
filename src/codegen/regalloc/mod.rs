//! Register allocation. It tracks each 16-bit lane on its own, so two halves can share a VGPR.
//!
//! Before: width-exact SSA whose control flow is already EXEC code, laid out in a reverse postorder. After: all
//! registers are physical, copies have become moves, and blocks have live-in lists. Every other instruction keeps its
//! id, its block and its order, which [`crate::verify::allocation`] relies on.
//!
//! 1. [`if_else`] finds the paths that single threads take, and [`out_of_ssa`] turns PHIs, REG_SEQUENCEs and tied
//!    operands into copies.
//! 2. [`operand_scan`] and [`liveness`] find where each lane is live, and which lanes hold equal values.
//! 3. [`coalesce`] joins the two sides of copies into bundles.
//! 4. [`assign`] gives each bundle registers. If some get none, [`split_loops`] splits the cheapest around loops, and
//!    the allocator goes back to step 2. If some still get none, [`spill`] spills the cheapest, and the allocator goes
//!    back again, with twice as many registers set aside for temporaries.
//! 5. [`rewrite`] and [`live_ins`] write the result into the function.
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
mod split_loops;
#[cfg(test)]
mod tests;

pub(crate) use allocatable::Budget;
pub(crate) use live_ins::update_live_ins;

use self::allocatable::Pool;
use self::assign::AllocProblem;
use self::lane_set::{LaneSet, RegFile};
use self::operand_scan::OperandScan;
use self::program_points::{BlockInfo, ProgramPoints};
use self::spill::{Reloaded, SpillLocation, Spiller, Splits};
use self::spill_slots::SpillSlots;
use self::split_loops::LoopSplits;
use super::abi::Callees;
use super::cfg_info::CfgInfo;
use super::exec_restores::SavedMask;
use crate::ir::{Function, IdSet, IdVec, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::PhysReg;

/// What the allocator has used, and what it had to spill.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allocation {
    /// One more than the number of the highest VGPR that it has handed out.
    pub vgprs: u32,
    /// How many values were spilled to scratch memory.
    pub vgpr_spills: u32,
    /// How many values were spilled to single threads of `whole_wave_vgprs`.
    pub sgpr_spills: u32,
    /// The VGPRs that hold spilled SGPRs. They are written whatever EXEC is, so a callable function must save them for
    /// all threads.
    pub whole_wave_vgprs: Vec<PhysReg>,
}

/// Replaces every virtual register with a physical one, and every copy with moves.
///
/// It hands out none of the `reserved` VGPRs.
pub(super) fn allocate(
    func: &mut Function,
    flow: &CfgInfo,
    budget: Budget,
    saved_mask: SavedMask,
    reserved: &[PhysReg],
) -> Result<Allocation, Diagnostic> {
    let Assigned { registers, vgprs, scan, spilling } = assign_registers(func, flow, budget, saved_mask, reserved)?;
    rewrite::apply(func, &scan, &registers)?;
    let allocation = Allocation { vgprs, ..spilling.finish(func) };
    update_live_ins(func, &flow.cfg);
    Ok(allocation)
}

/// How many VGPRs [`allocate`] would use, with one more for each value that it would spill. `None` if it would fail.
pub(super) fn vgprs_needed(
    mut func: Function,
    flow: &CfgInfo,
    budget: Budget,
    saved_mask: SavedMask,
    reserved: &[PhysReg],
) -> Option<u32> {
    let Assigned { vgprs, spilling, .. } = assign_registers(&mut func, flow, budget, saved_mask, reserved).ok()?;
    Some(vgprs + spilling.files[RegFile::Vector as usize].spills)
}

/// The registers that have been chosen for a function which has its spill code, and still names virtual registers.
struct Assigned {
    registers: IdVec<VReg, PhysReg>,
    vgprs: u32,
    scan: OperandScan,
    spilling: Spilling,
}

fn assign_registers(
    func: &mut Function,
    flow: &CfgInfo,
    budget: Budget,
    saved_mask: SavedMask,
    reserved: &[PhysReg],
) -> Result<Assigned, Diagnostic> {
    let thread_predecessors =
        (saved_mask == SavedMask::AllThreads).then(|| if_else::bypass_flow_blocks(func, &flow.cfg)).flatten();
    let block_info = BlockInfo::new(func, flow, thread_predecessors);
    let phi_temps = out_of_ssa::leave_ssa(func, &block_info.order)?;
    let mut spilling = Spilling::new(func, budget);
    spilling.reserve(reserved.iter().copied());
    let (mut loop_parts, mut has_just_split) = (IdSet::default(), false);
    let (registers, vgprs, scan) = loop {
        let numbering = ProgramPoints::new(func, &block_info);
        let problem = AllocProblem::new(func, numbering, &phi_temps, &spilling.temporaries, &loop_parts);
        let assignments = spilling.files.each_ref().map(|state| problem.assign(&state.pool));
        if let [Some(scalar), Some(vector)] = &assignments {
            break (problem.registers([scalar, vector]), problem.end_of(vector).div_ceil(2), problem.scan);
        }
        let mut splits = LoopSplits::default();
        for (state, _) in spilling.files.iter().zip(&assignments).filter(|(_, done)| done.is_none() && !has_just_split)
        {
            splits.plan(&problem, flow, &state.pool, state.headroom);
        }
        has_just_split = !splits.is_empty();
        if has_just_split {
            splits.apply(func, &mut loop_parts);
            continue;
        }
        let slots = spilling.slots.get_or_insert_with(|| SpillSlots::new(func, budget, problem.named_vgprs()));
        let mut locations = IdVec::filled(func.vregs.len(), None);
        for (state, _) in spilling.files.iter_mut().zip(&assignments).filter(|(_, done)| done.is_none()) {
            state.make_room(&problem, slots, &spilling.splits, &mut locations)?;
        }
        let scan = problem.scan;
        let (temporaries, splits) = (&mut spilling.temporaries, &mut spilling.splits);
        Spiller { locations: &locations, scan: &scan, slots, temporaries, splits, reloaded: Reloaded::default() }
            .run(func);
        let holders = Vec::from_iter(slots.whole_wave_vgprs());
        spilling.reserve(holders);
    };
    Ok(Assigned { registers, vgprs, scan, spilling })
}

/// The state that carries over from one attempt at assignment to the next.
struct Spilling {
    /// The SGPR file, and then the VGPR file.
    files: [FileState; 2],
    temporaries: IdSet<VReg>,
    splits: Splits,
    /// Created at the first spill, since most functions have none.
    slots: Option<SpillSlots>,
}

struct FileState {
    pool: Pool,
    /// How many registers the next round of spilling keeps free for its temporaries.
    headroom: u32,
    spills: u32,
}

impl Spilling {
    fn new(func: &Function, budget: Budget) -> Self {
        let callees = Callees::of(func);
        let state = |file| FileState { pool: Pool::new(func, file, budget, callees), headroom: 1, spills: 0 };
        Self {
            files: [RegFile::Scalar, RegFile::Vector].map(state),
            temporaries: IdSet::default(),
            splits: Splits::default(),
            slots: None,
        }
    }

    fn reserve(&mut self, vgprs: impl IntoIterator<Item = PhysReg>) {
        let [_, vector] = &mut self.files;
        vector.pool = vgprs.into_iter().fold(vector.pool, |pool, reg| pool.without(LaneSet::of(reg)));
    }

    fn finish(self, func: &mut Function) -> Allocation {
        let Some(slots) = self.slots else { return Allocation::default() };
        slots.declare(func);
        let [sgpr_spills, vgpr_spills] = self.files.map(|state| state.spills);
        Allocation { vgpr_spills, sgpr_spills, whole_wave_vgprs: slots.whole_wave_vgprs().collect(), vgprs: 0 }
    }
}

impl FileState {
    /// Chooses the bundles to spill, and a location for each. The headroom doubles in each round, so there are few
    /// rounds.
    fn make_room(
        &mut self,
        problem: &AllocProblem,
        slots: &mut SpillSlots,
        splits: &Splits,
        locations: &mut IdVec<VReg, Option<SpillLocation>>,
    ) -> Result<(), Diagnostic> {
        let victims = choose_victims(problem, &self.pool, self.headroom)?;
        let stored = spill::find_locations(problem, self.pool.file, &victims, slots, splits, locations);
        self.spills +=
            stored.ok_or_else(|| problem.func.diagnostic(Kind::Unsupported, "nowhere is left to spill to"))?;
        self.headroom = (2 * self.headroom).min(LaneSet::LANES);
        Ok(())
    }
}

/// The bundles to spill so that the rest leave `headroom` registers free.
fn choose_victims(problem: &AllocProblem, pool: &Pool, headroom: u32) -> Result<Vec<VReg>, Diagnostic> {
    let victims = problem.victims(pool, headroom);
    let Some(&stuck) = victims.iter().find(|&&leader| problem.is_temporary(leader)) else { return Ok(victims) };
    let file = if pool.file == RegFile::Vector { "VGPRs" } else { "SGPRs" };
    let access = problem.scan.accesses[stuck][0];
    let inst = problem.numbering.inst_at(problem.func, access.block, access.point);
    Err(inst.diagnostic(Kind::Unsupported, format!("this instruction needs more {file} than the budget allows")))
}
