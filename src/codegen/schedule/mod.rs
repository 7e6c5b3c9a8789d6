//! Instruction scheduling, before register allocation.
//!
//! Before and after: SSA form. Only [`overlap_loads`] moves instructions between blocks. The other steps work on regions,
//! within which EXEC does not change.
//!
//! 1. [`reduce_pressure`] looks for the order that needs the fewest VGPRs, if the function has too many for the highest
//!    occupancy.
//! 2. [`hide_latency`] spends the VGPRs that cost no occupancy on issuing loads early, and on filling the time that
//!    results take.

mod graph;
mod list;
mod min_pressure;
pub(super) mod overlap_loads;

use super::alias::AliasAnalysis;
use super::cfg_info::CfgInfo;
use super::launch_bounds::LaunchBounds;
use super::pressure::{Pressure, PressureProfile};
use super::regalloc::Budget;
use crate::ir::{Function, Inst};
use list::{Limits, Schedule};

/// Masks and addresses that are computed early may take SGPRs up to this number.
pub(super) const SPARE_SGPRS: i32 = 56;

/// How many limits on the pressure are tried, in search of the best schedule that the allocator can fit.
const ATTEMPTS: i32 = 6;

/// More VGPRs are worth taking, where LDS limits the occupancy anyway, if they cut the time to this part.
const WORTHWHILE: f64 = 0.88;

/// The most VGPRs that give the same occupancy as `vgprs` do, within the budget.
pub(super) fn vgpr_limit(func: &Function, budget: Budget, vgprs: i32) -> i32 {
    let target = func.target;
    target.vgprs_with_waves(target.waves_with_vgprs(vgprs.max(1) as u32).max(1)).min(budget.max_vgprs) as i32
}

/// Whether the allocator might need more than `limit` VGPRs for this pressure. It loses some to the alignment of halves,
/// to gaps between tuples, and to callee-saved registers.
fn is_near(pressure: Pressure, limit: i32) -> bool {
    8 * pressure.vgprs() > 5 * limit
}

/// Returns the pressure in the new order.
pub(super) fn reduce_pressure(
    func: &mut Function,
    flow: &CfgInfo,
    aliases: &mut AliasAnalysis,
    budget: Budget,
) -> PressureProfile {
    let (profile, limit) = (PressureProfile::new(func, flow), vgpr_limit(func, budget, 1) * 3 / 4);
    if profile.peak.vgprs() <= limit {
        return profile;
    }
    reorder(func, &min_pressure::order(func, &profile, aliases, limit));
    PressureProfile::new(func, flow)
}

/// `allocate` must say how many VGPRs a function needs, counting those that it spills. It is asked only about a function
/// that comes near a limit.
pub(super) fn hide_latency(
    func: &mut Function,
    flow: &CfgInfo,
    profile: &PressureProfile,
    aliases: &mut AliasAnalysis,
    budget: Budget,
    allocate: impl Fn(Function) -> Option<u32>,
) -> Option<()> {
    let estimate = profile.peak.vgprs();
    let needed =
        if is_near(profile.peak, vgpr_limit(func, budget, 1)) { allocate(func.clone())? as i32 } else { estimate };
    let sgprs = SPARE_SGPRS.min(budget.max_sgprs as i32 - 8).max(profile.peak.scalar / 2 + 4);

    let mut schedule_within = |limit: i32| -> Option<Schedule> {
        let (mut allowed, mut spares_cold_code, mut best) = (limit - (needed - estimate), false, None::<Schedule>);
        for attempt in 0..ATTEMPTS {
            let outside = if spares_cold_code { allowed * 3 / 4 } else { allowed };
            let limits = Limits {
                in_loops: Pressure::of_registers(allowed, sgprs),
                outside: Pressure::of_registers(outside, sgprs),
            };
            let schedule = list::schedule(func, flow, profile, aliases, limits);
            if !is_near(schedule.peak, limit) {
                return Some(schedule);
            }
            let mut trial = func.clone();
            reorder(&mut trial, &schedule.order);
            let spare = limit.max(needed) - allocate(trial)? as i32;

            // The code outside loops is the first to give up registers.
            if spare < 0 && flow.loops.is_some() && !std::mem::replace(&mut spares_cold_code, true) {
                continue;
            }
            if spare < 0 {
                allowed = allowed.min(schedule.peak.vgprs()) + spare - if best.is_some() { 0 } else { attempt };
                continue;
            }
            let could_improve = schedule.is_limited && spare > 1;
            best = best.filter(|best| best.cycles <= schedule.cycles).or(Some(schedule));
            if !could_improve {
                break;
            }
            allowed += spare;
        }
        best
    };

    let mut limit = vgpr_limit(func, budget, needed);
    let mut best = schedule_within(limit);
    while best.as_ref().is_none_or(|best| best.is_limited) {
        let (bounds, higher) = (LaunchBounds::of(func), vgpr_limit(func, budget, limit + 1));
        if higher == limit || bounds.occupancy(higher as u32) < bounds.occupancy(limit as u32) {
            break;
        }
        let is_worthwhile = |wider: &Schedule| best.as_ref().is_none_or(|best| wider.cycles < WORTHWHILE * best.cycles);
        best = schedule_within(higher).filter(is_worthwhile).or(best);
        limit = higher;
    }
    reorder(func, &best?.order);
    Some(())
}

/// `order` lists the instructions of each block in turn.
fn reorder(func: &mut Function, mut order: &[Inst]) {
    for &block in &func.layout {
        let insts = &mut func.blocks[block].insts;
        let own;
        (own, order) = order.split_at(insts.len());
        insts.copy_from_slice(own);
    }
}
