//! The way that one lane takes through copy-like instructions: the reason behind a fact of [`Lanes`].
//!
//! Each search is breadth-first, so a path is as short as any, and costs at most one visit to each
//! lane of each register.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{DefUse, LaneTransfer, Lanes, Site};
use crate::ir::{Function, VReg};
use crate::target::LaneMask;

/// One lane of the virtual register at `site`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub site: Site,
    pub lane: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct LanePaths<'a> {
    pub func: &'a Function,
    pub def_use: &'a DefUse,
    pub lanes: &'a Lanes,
}

type Lane = (VReg, u32);

/// Where a lane goes from one operand: into other lanes, or nowhere if the path ends there.
type Onward = SmallVec<[Lane; 2]>;

impl LanePaths<'_> {
    /// Definitions, from the one that computes the lane, or that leaves it undefined, to the register's own.
    pub fn to_origin(self, vreg: VReg, lane: u32) -> Vec<Step> {
        let is_defined = |(vreg, lane): Lane| self.lanes.defined[vreg].overlaps(LaneMask::lane(lane));
        let wanted = is_defined((vreg, lane));
        let mut path = search(
            (vreg, lane),
            |vreg| &self.def_use.defs[vreg],
            |step| {
                if !self.func.lane_mask(step.site.operand(self.func)).overlaps(LaneMask::lane(step.lane)) {
                    return None;
                }
                let Some(transfer) = self.transfer_at(step.site).filter(|_| step.site.index() == 0) else {
                    return Some(Onward::new());
                };
                let sources = transfer.moves().filter_map(|source| {
                    Some((source.source.virtual_reg(), source.backward(LaneMask::lane(step.lane)).iter().next()?))
                });
                let (mut onward, mut is_filled) = (Onward::new(), false);
                for (vreg, lane) in sources {
                    // A physical source is as far back as we can see.
                    let Some(vreg) = vreg else { return Some(Onward::new()) };
                    is_filled = true;
                    onward.extend(Some((vreg, lane)).filter(|&from| is_defined(from) == wanted));
                }
                let ends_here = !wanted || !is_filled && transfer.zeroed().overlaps(LaneMask::lane(step.lane));
                (!onward.is_empty() || ends_here).then_some(onward)
            },
        );
        path.reverse();
        path
    }

    /// Uses, up to the one that keeps the lane alive. For a lane that nothing uses, up to the
    /// copy into the last register that holds it.
    pub fn to_end(self, vreg: VReg, lane: u32) -> Vec<Step> {
        let is_used = self.lanes.used[vreg].overlaps(LaneMask::lane(lane));
        search(
            (vreg, lane),
            |vreg| &self.def_use.uses[vreg],
            |step| {
                if is_used && !self.lanes.demand(self.func, step.site).overlaps(LaneMask::lane(step.lane)) {
                    return None;
                }
                match self.moved(step) {
                    onward if is_used => Some(onward),
                    onward if onward.is_empty() => None,
                    onward if onward.iter().any(|&lane| self.is_copied(lane)) => Some(onward),
                    _ => Some(Onward::new()),
                }
            },
        )
    }

    /// The lanes of a virtual register that the use at `step` copies its lane into.
    pub fn moved(self, step: Step) -> Onward {
        let landing = self.transfer_at(step.site).and_then(|transfer| {
            let lanes = transfer.move_from(step.site.index())?.forward(LaneMask::lane(step.lane));
            Some((transfer.result.virtual_reg()?, lanes))
        });
        landing.into_iter().flat_map(|(vreg, lanes)| lanes.iter().map(move |lane| (vreg, lane))).collect()
    }

    fn is_copied(self, (vreg, lane): Lane) -> bool {
        self.def_use.uses[vreg].iter().any(|&site| !self.moved(Step { site, lane }).is_empty())
    }

    fn transfer_at(&self, site: Site) -> Option<LaneTransfer<'_>> {
        LaneTransfer::of(self.func.inst(site.inst))
    }
}

/// The shortest path from `start` to a step that leads nowhere. `follow` refuses a step with `None`.
fn search<'a>(start: Lane, sites: impl Fn(VReg) -> &'a [Site], follow: impl Fn(Step) -> Option<Onward>) -> Vec<Step> {
    let mut reached_by: FxHashMap<Lane, Option<(Lane, Step)>> = FxHashMap::from_iter([(start, None)]);
    let mut pending = VecDeque::from([start]);
    while let Some(at @ (vreg, lane)) = pending.pop_front() {
        for step in sites(vreg).iter().map(|&site| Step { site, lane }) {
            let Some(onward) = follow(step) else { continue };
            if onward.is_empty() {
                let trail = std::iter::successors(Some((at, step)), |(lane, _)| reached_by[lane]);
                let mut path: Vec<_> = trail.map(|(_, step)| step).collect();
                path.reverse();
                return path;
            }
            for next in onward {
                if let Entry::Vacant(entry) = reached_by.entry(next) {
                    entry.insert(Some((at, step)));
                    pending.push_back(next);
                }
            }
        }
    }
    Vec::new()
}
