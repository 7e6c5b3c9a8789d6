//! Traces one lane through copy-like instructions, to explain why [`Lanes`] calls it defined or used.
//!
//! Each search is breadth-first, so it finds a shortest path, and visits each lane of each register at most once.

use std::cell::Cell;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{DefUse, LaneTransfer, Lanes, Lists, Site};
use crate::ir::{Function, VReg};
use crate::target::LaneMask;

/// One lane of the virtual register at `site`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LaneSite {
    pub site: Site,
    pub lane: u32,
}

pub(crate) struct LanePaths<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    lanes: &'a Lanes,
    steps_taken: Cell<usize>,
}

type Lane = (VReg, u32);

/// The lanes that a search reaches next from one operand. It is empty where the path ends.
type Onward = SmallVec<[Lane; 2]>;

impl<'a> LanePaths<'a> {
    pub fn new(func: &'a Function, def_use: &'a DefUse, lanes: &'a Lanes) -> Self {
        Self { func, def_use, lanes, steps_taken: Cell::new(0) }
    }

    /// The work that all searches have done so far.
    pub fn steps_taken(&self) -> usize {
        self.steps_taken.get()
    }

    /// The chain of definitions that leads to this lane of `vreg`. It starts at the one that computes the lane, or that
    /// leaves it undefined.
    pub fn to_origin(&self, vreg: VReg, lane: u32) -> Vec<LaneSite> {
        let is_defined = self.is_defined((vreg, lane));
        let mut path = self.search((vreg, lane), &self.def_use.defs, |step| self.sources(step, is_defined));
        path.reverse();
        path
    }

    /// The chain of uses that leads from this lane to an instruction that needs it. If nothing needs it, the chain ends
    /// at the copy into the last register that holds it.
    pub fn to_end(&self, vreg: VReg, lane: u32) -> Vec<LaneSite> {
        let is_used = self.lanes.used[vreg].overlaps(LaneMask::lane(lane));
        self.search((vreg, lane), &self.def_use.uses, |step| match self.moved(step) {
            onward if is_used => {
                self.lanes.demand(self.func, step.site).overlaps(LaneMask::lane(step.lane)).then_some(onward)
            }
            onward if onward.is_empty() => None,
            onward if onward.iter().any(|&lane| self.is_copied(lane)) => Some(onward),
            _ => Some(Onward::new()),
        })
    }

    /// The lanes of a virtual register that the use at `step` copies its lane into.
    pub fn moved(&self, step: LaneSite) -> Onward {
        let moved = LaneTransfer::with_source(self.func.inst(step.site.inst), step.site.index());
        let landing = moved.and_then(|(transfer, source)| {
            Some((transfer.result.virtual_reg()?, source.forward(LaneMask::lane(step.lane))))
        });
        landing.into_iter().flat_map(|(vreg, lanes)| lanes.iter().map(move |lane| (vreg, lane))).collect()
    }

    /// The lanes that the definition at `step` copies its lane from. It follows only defined lanes if `is_defined`, and
    /// only undefined ones otherwise.
    fn sources(&self, step: LaneSite, is_defined: bool) -> Option<Onward> {
        let (inst, lane) = (self.func.inst(step.site.inst), LaneMask::lane(step.lane));
        if !self.func.lane_mask(step.site.operand(self.func)).overlaps(lane) {
            return (!is_defined).then(Onward::new);
        }
        let Some(transfer) = LaneTransfer::of(inst).filter(|_| step.site.index() == 0) else {
            return Some(Onward::new());
        };
        let mut onward = Onward::new();
        for source in transfer.moves() {
            self.steps_taken.update(|steps| steps + 1);
            match (source.source.virtual_reg(), source.backward(lane).iter().next()) {
                (Some(vreg), Some(from)) if self.is_defined((vreg, from)) == is_defined => onward.push((vreg, from)),
                // A physical source is as far back as we can see.
                (None, Some(_)) if source.source.reads() => return Some(Onward::new()),
                _ => {}
            }
        }
        (!onward.is_empty() || !is_defined || transfer.zeroed().overlaps(lane)).then_some(onward)
    }

    fn is_defined(&self, (vreg, lane): Lane) -> bool {
        self.lanes.defined[vreg].overlaps(LaneMask::lane(lane))
    }

    fn is_copied(&self, (vreg, lane): Lane) -> bool {
        self.def_use.uses[vreg].iter().any(|&site| !self.moved(LaneSite { site, lane }).is_empty())
    }

    /// The shortest path from `start` to an operand for which `follow` returns no further lanes. `follow` rejects an
    /// operand by returning `None`.
    fn search(
        &self,
        start: Lane,
        sites: &Lists<VReg, Site>,
        follow: impl Fn(LaneSite) -> Option<Onward>,
    ) -> Vec<LaneSite> {
        let mut reached_by: FxHashMap<Lane, Option<(Lane, LaneSite)>> = FxHashMap::from_iter([(start, None)]);
        let mut pending = VecDeque::from([start]);
        while let Some(at @ (vreg, lane)) = pending.pop_front() {
            for step in sites[vreg].iter().map(|&site| LaneSite { site, lane }) {
                self.steps_taken.update(|steps| steps + 1);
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
}
