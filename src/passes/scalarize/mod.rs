//! `scalarize-uniform`: moves vector instructions with uniform results to the SALU, where they run once for the wave.
//!
//! Before and after: GFX11 SSA.
//!
//! ```text
//! %1 = V_LSHRREV_B32 5, %tid              %1 = V_LSHRREV_B32 5, %tid
//! %2 = V_MUL_LO_U32 %1, %n         =>     %4 = V_READFIRSTLANE_B32 %1
//! %3 = V_XOR_B32 %2, %n                   %5 = S_MUL_I32 %4, %n
//!                                         %6 = S_XOR_B32 %5, %n
//!                                         %3 = COPY %6
//! ```
//!
//! [`Strides`] says which values are uniform, and only those are read with a readfirstlane.
//!
//! The pass first translates every candidate as a trial ([`to_salu`]), to learn the costs and which instructions feed
//! each other. It then translates for real the groups that are cheaper on the SALU ([`cost`]).

mod cost;
#[cfg(test)]
mod tests;
mod to_salu;

use super::optional::{Remarks, Replacement, counted, is_removable};
use crate::analysis::terms::Node;
use crate::analysis::{
    Cfg, DefUse, FlagPolicy, LaneTransfer, Lanes, Strides, ValueTracking, WorkItems, bounds, scc_live_after,
};
use crate::ir::{Function, IdSet, Inst, InstRef, VReg};
use crate::target::Flags;
use to_salu::{Analyses, translate};

pub(super) fn run(func: &mut Function, def_use: &DefUse, remarks: &mut Remarks) {
    let work_items = WorkItems::of(func);
    let strides = Strides::new(func, def_use, &work_items);
    let (cfg, lanes) = (Cfg::new(func), Lanes::new(func, FlagPolicy::Ignore));
    let candidates = candidates(func, def_use, &cfg, &strides, &lanes);
    let (bounds, scc_is_live) = (bounds(&strides.terms, &work_items), scc_live_after(func));
    let analyses =
        Analyses { cfg: &cfg, def_use, strides: &strides, bounds: &bounds, lanes: &lanes, scc_is_live: &scc_is_live };

    let trial = func.tentatively(|func| translate(func, &analyses, &candidates));
    if trial.is_empty() {
        return explain_absence(func, &strides, &work_items, remarks);
    }
    let mut chosen = IdSet::default();
    for group in cost::groups(func, &analyses, &trial) {
        let (at, work) = (func.inst(group.members[0]), counted(group.members.len(), "uniform instruction"));
        let costs = format!("{} against {}", group.scalar, group.vector);
        if group.scalar.is_below(group.vector) {
            remarks.applied(at, format_args!("moved {work} to the SALU: {costs}"));
            group.members.iter().for_each(|&inst| _ = chosen.insert(inst));
        } else {
            remarks.declined(at, format_args!("did not move {work} to the SALU: {costs}"));
        }
    }
    let translations = translate(func, &analyses, &chosen);
    Replacement::install(func, translations.into_iter().map(|it| (it.inst, it.insts)).collect());
}

/// The vector instructions whose used lanes are uniform.
fn candidates(func: &Function, def_use: &DefUse, cfg: &Cfg, strides: &Strides, lanes: &Lanes) -> IdSet<Inst> {
    let outliving = outliving_loops(func, def_use, cfg, strides);
    let is_candidate = |inst: &InstRef| {
        let mut results = inst.defs().filter_map(|def| def.virtual_reg());
        let is_uniform = |vreg| !strides.uniformity.divergent_lanes(vreg).overlaps(lanes.used[vreg]);
        let is_movable = |vreg| func.class(vreg).is_vgpr() && !lanes.used[vreg].is_empty() && !outliving.contains(vreg);
        inst.is(Flags::VALU)
            && results.next().is_some_and(|result| is_uniform(result) && is_movable(result))
            && results.all(|carry| def_use.uses[carry].is_empty())
            && is_removable(*inst)
            && !inst.is(Flags::CONVERGENT | Flags::DPP)
            && def_use.constant(func, inst.operands()[0].as_use()).is_none()
    };
    func.all_insts().filter(is_candidate).map(|inst| inst.id).collect()
}

/// The registers that are read after a divergent loop. They must stay in VGPRs, which keep each thread's last value.
fn outliving_loops(func: &Function, def_use: &DefUse, cfg: &Cfg, strides: &Strides) -> IdSet<VReg> {
    let mut found = IdSet::default();
    for inst in cfg.order.iter().flat_map(|&block| func.block_insts(block)).rev() {
        let Some(vreg) = inst.result().and_then(|result| result.virtual_reg()) else { continue };
        let is_passed_on = |user: InstRef| {
            LaneTransfer::of(user).and_then(|copy| copy.result.virtual_reg()).is_some_and(|copy| found.contains(copy))
                && !user.is_phi()
        };
        let outlives =
            |&site| strides.uniformity.leaves_divergent_loop(func, def_use, site) || is_passed_on(func.inst(site.inst));
        if def_use.uses[vreg].iter().any(outlives) {
            found.insert(vreg);
        }
    }
    found
}

fn explain_absence(func: &Function, strides: &Strides, work_items: &WorkItems, remarks: &mut Remarks) {
    let ids = strides.terms.all().find(|&term| strides.terms[term] == Node::WorkItemIds);
    let Some(ids) = ids.map(|term| func.inst(strides.terms.maker(term))) else { return };
    match work_items.packed_ids() {
        Some(_) => remarks.declined(ids, "no vector instruction has uniform operands and a scalar form"),
        None => remarks.declined(ids, "found nothing uniform to move, and the kernel states no workgroup shape"),
    }
}
