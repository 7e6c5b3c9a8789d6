//! The points at which each lane holds something that will be read.
//!
//! Lanes that every access treats alike are traced together, backwards from their reads. A trace
//! that grows long is abandoned for one range that surely covers it, which keeps the work linear
//! when thousands of values cross thousands of blocks.
//!
//! SGPRs follow the wave's edges. VGPRs follow a thread's, and since no vector instruction writes
//! to an inactive thread, a value is not live in an arm that its thread skips.

use std::ops::Range;

use super::lane_set::Side;
use super::operand_scan::{Access, Action, Contents, Survey, side};
use super::program_points::{Point, Timeline};
use crate::ir::{Block, Function, IdVec, Reg, VReg};
use crate::target::{LaneMask, PhysReg};

/// How many edges one trace may follow out of blocks that do not touch its lanes.
const MAX_TRACE: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub points: Range<Point>,
    pub lanes: LaneMask,
    /// `None` where that depends on the path taken.
    pub contents: Option<Contents>,
}

pub(super) struct Liveness {
    /// The registers that are accessed, in order. The others, often the majority, went with dead code.
    pub vregs: Vec<VReg>,
    segments: Vec<Segment>,
    of_vreg: IdVec<VReg, Range<usize>>,
    of_dword: Vec<(PhysReg, Range<usize>)>,
}

impl Liveness {
    pub fn new(func: &Function, timeline: &Timeline, survey: &Survey) -> Self {
        let mut tracer = Tracer {
            timeline,
            segments: Vec::with_capacity(func.vregs.len() * 2),
            marks: IdVec::filled(func.blocks.len(), Mark::default()),
            trace: 0,
            pending: Vec::with_capacity(16),
            abandoned: Vec::new(),
            traced: Vec::with_capacity(32),
        };
        let mut of_vreg = IdVec::filled(func.vregs.len(), 0..0);
        let mut vregs = Vec::from_iter(func.vregs.ids());
        vregs.retain(|&vreg| !survey.accesses[vreg].is_empty());
        for &vreg in &vregs {
            of_vreg[vreg] = tracer.register(side(func, Reg::Virtual(vreg)), survey.accesses[vreg].iter());
        }
        let dwords = survey.fixed_accesses.chunk_by(|a, b| a.0 == b.0);
        let of_dword = dwords
            .map(|list| (list[0].0, tracer.register(Side::of(list[0].0), list.iter().map(|(_, access)| access))))
            .collect();
        tracer.extend_over_loops();
        Self { vregs, segments: tracer.segments, of_vreg, of_dword }
    }

    pub fn of(&self, vreg: VReg) -> &[Segment] {
        &self.segments[self.of_vreg[vreg].clone()]
    }

    /// The dwords that the function names itself.
    pub fn fixed(&self) -> impl Iterator<Item = (PhysReg, &[Segment])> {
        self.of_dword.iter().map(|(dword, range)| (*dword, &self.segments[range.clone()]))
    }
}

/// What the current trace knows of a block.
#[derive(Clone, Copy, Default)]
struct Mark {
    trace: u32,
    /// The block's last segment, unless the block ends with the lanes forgotten.
    last: Option<usize>,
}

/// A segment from a write to the last read, which must still be extended over the loops around that read.
struct Abandoned {
    segment: usize,
    written_in: Block,
}

struct Tracer<'t> {
    timeline: &'t Timeline<'t>,
    segments: Vec<Segment>,
    marks: IdVec<Block, Mark>,
    trace: u32,
    /// The blocks that the lanes are live into, and whose predecessors have not been seen.
    pending: Vec<Block>,
    abandoned: Vec<Abandoned>,
    /// Room in which to sort the segments of one trace.
    traced: Vec<Segment>,
}

impl Tracer<'_> {
    fn register<'a>(&mut self, side: Side, accesses: impl Iterator<Item = &'a Access> + Clone) -> Range<usize> {
        let first = self.segments.len();
        let (mut rest, edges) = accesses.clone().fold((LaneMask::NONE, 0), |(all, edges), access| {
            (all | access.lanes, edges | (access.lanes.0 ^ access.lanes.0 << 1))
        });
        while let Some(start) = rest.iter().next() {
            let lanes = rest & LaneMask::low(start + 1 + edges.unbounded_shr(start + 1).trailing_zeros());
            self.lanes(side, lanes, accesses.clone().filter(|access| access.lanes.overlaps(lanes)));
            rest &= !lanes;
        }
        first..self.segments.len()
    }

    fn lanes<'a>(&mut self, side: Side, lanes: LaneMask, accesses: impl Iterator<Item = &'a Access> + Clone) {
        let first = self.segments.len();
        self.trace += 1;
        accesses.clone().for_each(|access| self.within_block(lanes, access));
        if self.pending.is_empty() {
            return;
        }
        let mut writes = accesses.filter(|access| access.action != Action::Read);
        let home =
            writes.next().filter(|first| writes.all(|other| other.block == first.block)).map(|first| first.block);
        let is_finished = self.across_blocks(side, lanes);
        let mut traced = std::mem::take(&mut self.traced);
        traced.clear();
        traced.extend(self.segments.drain(first..));
        // Whatever enters a block comes from the last write, if one block has them all.
        let contents = home.and_then(|home| traced[self.marks[home].last? - first].contents);
        traced.iter_mut().for_each(|segment| segment.contents = segment.contents.or(contents));
        traced.sort_unstable_by_key(|segment| segment.points.start);
        if is_finished {
            traced.dedup_by(|next, previous| {
                let continues = previous.points.end == next.points.start && previous.contents == next.contents;
                previous.points.end = if continues { next.points.end } else { previous.points.end };
                continues
            });
            self.segments.append(&mut traced);
        } else {
            self.abandon(&traced, home);
        }
        self.traced = traced;
    }

    fn within_block(&mut self, lanes: LaneMask, access: &Access) {
        let Access { block, point, .. } = *access;
        match access.action {
            Action::Write(contents) => self.open(block, Segment { points: point..point + 1, lanes, contents }),
            Action::Forget => self.marks[block] = Mark { trace: self.trace, last: None },
            Action::Read => self.reach(lanes, block, point + 1),
        }
    }

    fn open(&mut self, block: Block, segment: Segment) {
        self.marks[block] = Mark { trace: self.trace, last: Some(self.segments.len()) };
        self.segments.push(segment);
    }

    /// Makes the lanes live up to `end`, from their last write in `block` or else from its start.
    fn reach(&mut self, lanes: LaneMask, block: Block, end: Point) {
        let mark = self.marks[block];
        if mark.trace != self.trace {
            self.open(block, Segment { points: self.timeline.points(block).start..end, lanes, contents: None });
            self.pending.push(block);
        } else if let Some(last) = mark.last {
            let points = &mut self.segments[last].points;
            points.end = points.end.max(end);
        }
    }

    /// Returns whether the trace came to its end.
    fn across_blocks(&mut self, side: Side, lanes: LaneMask) -> bool {
        let predecessors = self.timeline.shape.predecessors(side);
        let is_wide = |block: Block| predecessors[block].len() > MAX_TRACE;
        let mut edges_left = MAX_TRACE + self.pending.len() * 2;
        while let Some(block) = self.pending.pop() {
            for &from in &predecessors[block] {
                // A wide PHI's carrier is written in every predecessor, and those writes pay for the edges.
                if self.marks[from].trace != self.trace || !is_wide(block) {
                    if edges_left == 0 {
                        self.pending.clear();
                        return false;
                    }
                    edges_left -= 1;
                }
                self.reach(lanes, from, self.timeline.points(from).end);
            }
        }
        true
    }

    /// Replaces a partial trace, sorted by start, with one segment. `home` has all its writes.
    fn abandon(&mut self, traced: &[Segment], home: Option<Block>) {
        let end = traced.iter().map(|segment| segment.points.end).max().unwrap_or(0);
        let points = if home.is_some() { traced[0].points.start..end } else { 0..self.timeline.end };
        let contents = traced[0]
            .contents
            .filter(|_| home.is_some() && traced.iter().all(|other| other.contents == traced[0].contents));
        self.abandoned.extend(home.map(|written_in| Abandoned { segment: self.segments.len(), written_in }));
        self.segments.push(Segment { points, lanes: traced[0].lanes, contents });
    }

    /// Past its last read, a value is live only where a backward edge leads to that read without passing its write.
    fn extend_over_loops(&mut self) {
        if self.abandoned.is_empty() {
            return;
        }
        let (timeline, cfg) = (self.timeline, self.timeline.shape.cfg);
        self.abandoned.sort_by_key(|abandoned| timeline.points(abandoned.written_in).start);
        // The stretches that backward edges to later blocks span, merged, the earliest last.
        let mut loops: Vec<Range<Point>> = Vec::new();
        for &block in timeline.shape.order.iter().rev() {
            while let Some(abandoned) = self.abandoned.pop_if(|abandoned| abandoned.written_in == block) {
                let end = &mut self.segments[abandoned.segment].points.end;
                let around = loops.get(loops.partition_point(|stretch| stretch.start >= *end));
                *end = around.map_or(*end, |stretch| stretch.end.max(*end));
            }
            let start = timeline.points(block).start;
            let mut end = cfg.predecessors[block].iter().map(|&from| timeline.points(from).end).max().unwrap_or(0);
            if end > start {
                while let Some(inner) = loops.pop_if(|inner| inner.start < end) {
                    end = end.max(inner.end);
                }
                loops.push(start..end);
            }
        }
    }
}
