//! Coalescing: joins the two sides of copies into bundles. All members of a bundle get their registers together.
//!
//! Each member has an offset in its bundle, so the parts of a tuple are computed in place and two halves can share a
//! dword. Members may overlap wherever their lanes are dead or hold equal values.
//!
//! ```text
//! %2:vreg_64 = REG_SEQUENCE %0, sub0, %1, sub1   =>   one bundle, with %0 and %2 at lane 0 and %1 at lane 2
//! ```

use std::ops::Range;

use super::lane_set::RegFile;
use super::liveness::{Liveness, Segment};
use super::operand_scan::{OperandScan, file_of};
use super::program_points::Point;
use crate::ir::{Function, IdSet, IdVec, Reg, VReg};
use crate::target::LaneMask;

/// The most live segments in a bundle, since joining compares every pair. Hints usually give larger ones the same
/// register anyway.
const MAX_SEGMENTS: u32 = 512;

/// A bundle may be wider than its widest member only if it has at most this many lanes.
const MAX_GROWN_LANES: u32 = 8;

#[derive(Clone, Debug)]
pub(super) struct Bundle {
    pub file: RegFile,
    /// The lanes that the members cover, in the same numbering as their offsets.
    extent: Range<i32>,
    /// Lane `aligned` must land on a multiple of `alignment`, which is a power of two.
    aligned: i32,
    pub alignment: u32,
    /// From the first point at which a member is live to the last.
    pub span: Range<Point>,
    segments: u32,
}

impl Bundle {
    const UNUSED: Self =
        Self { file: RegFile::Scalar, extent: 0..0, aligned: 0, alignment: 1, span: 0..0, segments: 0 };

    pub fn lanes(&self) -> u32 {
        self.extent.len() as u32
    }

    /// The first lane must land this far past a multiple of the alignment.
    pub fn phase(&self) -> u32 {
        (self.extent.start - self.aligned) as u32 & (self.alignment - 1)
    }

    /// The union of two bundles, with lane 0 of `other` at `offset`. `None` if their alignments conflict or it is too
    /// large.
    fn joined(&self, other: &Self, offset: i32) -> Option<Self> {
        let agree = (self.aligned - other.aligned - offset) % self.alignment.min(other.alignment) as i32 == 0;
        let joined = Self {
            file: self.file,
            extent: self.extent.start.min(other.extent.start + offset)..self.extent.end.max(other.extent.end + offset),
            aligned: if self.alignment >= other.alignment { self.aligned } else { other.aligned + offset },
            alignment: self.alignment.max(other.alignment),
            span: self.span.start.min(other.span.start)..self.span.end.max(other.span.end),
            segments: self.segments + other.segments,
        };
        let is_narrow = joined.lanes() <= self.lanes().max(other.lanes()).max(MAX_GROWN_LANES);
        (agree && is_narrow && joined.segments <= MAX_SEGMENTS).then_some(joined)
    }
}

#[derive(Clone, Copy)]
struct Member {
    /// The member that identifies the bundle.
    leader: VReg,
    offset: i32,
    /// The next member, in a circular list.
    next: VReg,
}

pub(super) struct Bundles {
    members: IdVec<VReg, Member>,
    /// Indexed by leader.
    bundles: IdVec<VReg, Bundle>,
}

impl Bundles {
    /// No bundle has members both in `loop_parts` and outside it, since that would undo a split.
    pub fn new(func: &Function, scan: &OperandScan, liveness: &Liveness, loop_parts: &IdSet<VReg>) -> Self {
        let mut bundles = Self {
            members: func.vregs.ids().map(|vreg| Member { leader: vreg, offset: 0, next: vreg }).collect(),
            bundles: IdVec::filled(func.vregs.len(), Bundle::UNUSED),
        };
        liveness.vregs.iter().for_each(|&vreg| bundles.bundles[vreg] = alone(func, vreg, liveness.of(vreg)));
        let mut affinities = scan.affinities.clone();
        affinities.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        for affinity in affinities {
            if let (Some(to), Some(from)) = (affinity.to.virtual_reg(), affinity.from.virtual_reg())
                && loop_parts.contains(to) == loop_parts.contains(from)
            {
                let (to, from) = (bundles.members[to], bundles.members[from]);
                let offset =
                    to.offset + affinity.to.sub.offset() as i32 - from.offset - affinity.from.sub.offset() as i32;
                bundles.try_join(to.leader, from.leader, offset, scan, liveness);
            }
        }
        bundles
    }

    pub fn get(&self, leader: VReg) -> &Bundle {
        &self.bundles[leader]
    }

    /// The leader of the register's bundle.
    pub fn leader(&self, vreg: VReg) -> VReg {
        self.members[vreg].leader
    }

    /// How many lanes into its bundle the register starts.
    pub fn offset(&self, vreg: VReg) -> u32 {
        let Member { leader, offset, .. } = self.members[vreg];
        (offset - self.bundles[leader].extent.start) as u32
    }

    /// Each member, and how many lanes into the bundle it starts.
    pub fn members(&self, leader: VReg) -> impl Iterator<Item = (VReg, u32)> + Clone {
        let ring =
            std::iter::successors(Some(leader), move |&at| Some(self.members[at].next).filter(|&next| next != leader));
        ring.map(|vreg| (vreg, self.offset(vreg)))
    }

    /// Joins two bundles, with lane 0 of `guest` at `offset` in `host`, unless they interfere.
    fn try_join(&mut self, host: VReg, guest: VReg, offset: i32, scan: &OperandScan, liveness: &Liveness) {
        if self.bundles[host].segments < self.bundles[guest].segments {
            return self.try_join(guest, host, -offset, scan, liveness);
        }
        let Some(joined) = self.bundles[host].joined(&self.bundles[guest], offset).filter(|_| host != guest) else {
            return;
        };
        let shift = offset + self.bundles[guest].extent.start - self.bundles[host].extent.start;
        let clash = |(a, a_at): (VReg, u32), (b, b_at): (VReg, u32)| {
            let distance = shift + b_at as i32 - a_at as i32;
            liveness.of(a).iter().any(|a| liveness.of(b).iter().any(|b| interfere(scan, a, b, distance)))
        };
        let are_apart = !overlap(&self.bundles[host].span, &self.bundles[guest].span);
        if !are_apart && self.members(guest).any(|b| self.members(host).any(|a| clash(a, b))) {
            return;
        }
        let mut vreg = guest;
        while self.members[vreg].leader == guest {
            self.members[vreg].leader = host;
            self.members[vreg].offset += offset;
            vreg = self.members[vreg].next;
        }
        (self.members[host].next, self.members[guest].next) = (self.members[guest].next, self.members[host].next);
        self.bundles[host] = joined;
    }
}

fn alone(func: &Function, vreg: VReg, segments: &[Segment]) -> Bundle {
    let (file, lanes) = (file_of(func, Reg::Virtual(vreg)), func.class(vreg).lanes());
    let alignment = match file {
        RegFile::Scalar => lanes.next_power_of_two().clamp(2, 8),
        RegFile::Vector => lanes.min(2),
    };
    let points = segments.iter().map(|segment| segment.points.clone());
    let span = points.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
    Bundle { file, extent: 0..lanes as i32, aligned: 0, alignment, span, segments: segments.len() as u32 }
}

fn overlap(a: &Range<Point>, b: &Range<Point>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Whether the two segments need one lane for different values at the same time, if the register of `b` starts
/// `distance` lanes above that of `a`.
fn interfere(scan: &OperandScan, a: &Segment, b: &Segment, distance: i32) -> bool {
    if !overlap(&a.points, &b.points) {
        return false;
    }
    let by = distance.unsigned_abs();
    let shared: LaneMask = a.lanes & if distance < 0 { b.lanes.moved_down(by) } else { b.lanes.moved_up(by) };
    shared.iter().any(|lane| match (a.contents, b.contents) {
        (Some(a), Some(b)) => scan.value(a, lane) != scan.value(b, lane.wrapping_add_signed(-distance)),
        _ => true,
    })
}
