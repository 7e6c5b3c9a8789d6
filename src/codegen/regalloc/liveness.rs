//! Computes the live range of each lane.
//!
//! Lanes that all accesses treat alike are traced together, backwards from their reads. If a trace grows too long, it
//! is abandoned, and one conservative range replaces it. That keeps the time linear when thousands of values cross
//! thousands of blocks.
//!
//! SGPRs follow the edges that the wave takes. VGPRs follow the edges that a thread takes: no vector instruction writes
//! an inactive thread, so a value need not be live in an arm that its thread skips.

use std::ops::Range;

use super::lane_set::RegFile;
use super::operand_scan::{AccessKind, Contents, LaneAccess, OperandScan, file_of};
use super::program_points::{Point, ProgramPoints};
use crate::ir::{Block, Function, IdVec, Reg, VReg};
use crate::target::{LaneMask, PhysReg};

/// How many edges one trace may follow out of blocks that do not touch its lanes.
const MAX_TRACE: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub points: Range<Point>,
    pub lanes: LaneMask,
    /// The value that the lanes hold, or `None` if it depends on the path taken.
    pub contents: Option<Contents>,
}

pub(super) struct Liveness {
    /// The registers that some instruction accesses, in order. Most of the others belonged to dead code.
    pub vregs: Vec<VReg>,
    segments: Vec<Segment>,
    of_vreg: IdVec<VReg, Range<usize>>,
    of_dword: Vec<(PhysReg, Range<usize>)>,
}

impl Liveness {
    pub fn new(func: &Function, numbering: &ProgramPoints, scan: &OperandScan) -> Self {
        let mut tracer = Tracer {
            numbering,
            segments: Vec::with_capacity(func.vregs.len() * 2),
            marks: IdVec::filled(func.blocks.len(), Mark::default()),
            trace: 0,
            pending: Vec::with_capacity(16),
            abandoned: Vec::new(),
            traced: Vec::with_capacity(32),
        };
        let mut of_vreg = IdVec::filled(func.vregs.len(), 0..0);
        let mut vregs = Vec::from_iter(func.vregs.ids());
        vregs.retain(|&vreg| !scan.accesses[vreg].is_empty());
        for &vreg in &vregs {
            of_vreg[vreg] = tracer.register(file_of(func, Reg::Virtual(vreg)), scan.accesses[vreg].iter());
        }
        let dwords = scan.fixed_accesses.chunk_by(|a, b| a.0 == b.0);
        let of_dword = dwords
            .map(|list| (list[0].0, tracer.register(RegFile::of(list[0].0), list.iter().map(|(_, access)| access))))
            .collect();
        tracer.extend_over_loops();
        Self { vregs, segments: tracer.segments, of_vreg, of_dword }
    }

    pub fn of(&self, vreg: VReg) -> &[Segment] {
        &self.segments[self.of_vreg[vreg].clone()]
    }

    /// The live ranges of the physical registers that the input already uses, one dword at a time.
    pub fn fixed(&self) -> impl Iterator<Item = (PhysReg, &[Segment])> {
        self.of_dword.iter().map(|(dword, range)| (*dword, &self.segments[range.clone()]))
    }
}

/// What the current trace knows of a block.
#[derive(Clone, Copy, Default)]
struct Mark {
    trace: u32,
    /// The index of the block's last segment. `None` if the lanes are undefined at the block's end.
    last: Option<usize>,
}

/// The segment that replaced an abandoned trace. It runs from the write to the last read, and must still be extended
/// over any loop around that read.
struct Abandoned {
    segment: usize,
    written_in: Block,
}

struct Tracer<'t> {
    numbering: &'t ProgramPoints<'t>,
    segments: Vec<Segment>,
    marks: IdVec<Block, Mark>,
    trace: u32,
    /// The blocks that the lanes are live into, and whose predecessors are still to be visited.
    pending: Vec<Block>,
    abandoned: Vec<Abandoned>,
    /// A buffer for sorting the segments of one trace.
    traced: Vec<Segment>,
}

impl Tracer<'_> {
    fn register<'a>(&mut self, file: RegFile, accesses: impl Iterator<Item = &'a LaneAccess> + Clone) -> Range<usize> {
        let first = self.segments.len();
        let (mut rest, edges) = accesses.clone().fold((LaneMask::NONE, 0), |(all, edges), access| {
            (all | access.lanes, edges | (access.lanes.0 ^ access.lanes.0 << 1))
        });
        while let Some(start) = rest.iter().next() {
            let lanes = rest & LaneMask::low(start + 1 + edges.unbounded_shr(start + 1).trailing_zeros());
            self.lanes(file, lanes, accesses.clone().filter(|access| access.lanes.overlaps(lanes)));
            rest &= !lanes;
        }
        first..self.segments.len()
    }

    fn lanes<'a>(&mut self, file: RegFile, lanes: LaneMask, accesses: impl Iterator<Item = &'a LaneAccess> + Clone) {
        let first = self.segments.len();
        self.trace += 1;
        accesses.clone().for_each(|access| self.within_block(lanes, access));
        if self.pending.is_empty() {
            return;
        }
        let mut writes = accesses.filter(|access| access.action != AccessKind::Read);
        let def_block =
            writes.next().filter(|first| writes.all(|other| other.block == first.block)).map(|first| first.block);
        let is_finished = self.across_blocks(file, lanes);
        let mut traced = std::mem::take(&mut self.traced);
        traced.clear();
        traced.extend(self.segments.drain(first..));
        // If all writes are in one block, then the value that enters any block is that of the last write.
        let contents = def_block.and_then(|def_block| traced[self.marks[def_block].last? - first].contents);
        traced.iter_mut().for_each(|segment| segment.contents = segment.contents.or(contents));
        traced.sort_unstable_by_key(|segment| segment.points.start);
        if is_finished {
            traced.dedup_by(|next, previous| {
                let continues = previous.points.end == next.points.start && previous.contents == next.contents;
                if continues {
                    previous.points.end = next.points.end;
                }
                continues
            });
            self.segments.append(&mut traced);
        } else {
            self.abandon(&traced, def_block);
        }
        self.traced = traced;
    }

    fn within_block(&mut self, lanes: LaneMask, access: &LaneAccess) {
        let LaneAccess { block, point, .. } = *access;
        match access.action {
            AccessKind::Write(contents) => self.open(block, Segment { points: point..point + 1, lanes, contents }),
            AccessKind::Forget => self.marks[block] = Mark { trace: self.trace, last: None },
            AccessKind::Read => self.reach(lanes, block, point + 1),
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
            self.open(block, Segment { points: self.numbering.points(block).start..end, lanes, contents: None });
            self.pending.push(block);
        } else if let Some(last) = mark.last {
            let points = &mut self.segments[last].points;
            points.end = points.end.max(end);
        }
    }

    /// Extends the trace through predecessors. Returns false if it ran out of its budget of edges.
    fn across_blocks(&mut self, file: RegFile, lanes: LaneMask) -> bool {
        let predecessors = self.numbering.block_info.predecessors(file);
        let is_wide = |block: Block| predecessors[block].len() > MAX_TRACE;
        let mut edges_left = MAX_TRACE + self.pending.len() * 2;
        while let Some(block) = self.pending.pop() {
            for &from in &predecessors[block] {
                // The temporary of a PHI with many inputs is written in every predecessor. Those edges are free, since
                // their number is bounded by the writes.
                if self.marks[from].trace != self.trace || !is_wide(block) {
                    if edges_left == 0 {
                        self.pending.clear();
                        return false;
                    }
                    edges_left -= 1;
                }
                self.reach(lanes, from, self.numbering.points(from).end);
            }
        }
        true
    }

    /// Replaces an unfinished trace, sorted by start, with one segment. `def_block` is the block that has all the
    /// writes, if one does.
    fn abandon(&mut self, traced: &[Segment], def_block: Option<Block>) {
        let end = traced.iter().map(|segment| segment.points.end).max().unwrap_or(0);
        let points = if def_block.is_some() { traced[0].points.start..end } else { 0..self.numbering.end };
        let contents = traced[0]
            .contents
            .filter(|_| def_block.is_some() && traced.iter().all(|other| other.contents == traced[0].contents));
        self.abandoned.extend(def_block.map(|written_in| Abandoned { segment: self.segments.len(), written_in }));
        self.segments.push(Segment { points, lanes: traced[0].lanes, contents });
    }

    /// Extends the abandoned segments over loops. After its last read, a value is live only if a back edge leads to
    /// that read without passing the write.
    fn extend_over_loops(&mut self) {
        if self.abandoned.is_empty() {
            return;
        }
        let (numbering, cfg) = (self.numbering, self.numbering.block_info.cfg);
        self.abandoned.sort_by_key(|abandoned| numbering.points(abandoned.written_in).start);
        // The ranges that the loops after the current block span. Overlapping ones are merged, and the earliest comes
        // last.
        let mut loops: Vec<Range<Point>> = Vec::new();
        for &block in numbering.block_info.order.iter().rev() {
            while let Some(abandoned) = self.abandoned.pop_if(|abandoned| abandoned.written_in == block) {
                let end = &mut self.segments[abandoned.segment].points.end;
                let around = loops.get(loops.partition_point(|stretch| stretch.start >= *end));
                *end = around.map_or(*end, |stretch| stretch.end.max(*end));
            }
            let start = numbering.points(block).start;
            let mut end = cfg.predecessors[block].iter().map(|&from| numbering.points(from).end).max().unwrap_or(0);
            if end > start {
                while let Some(inner) = loops.pop_if(|inner| inner.start < end) {
                    end = end.max(inner.end);
                }
                loops.push(start..end);
            }
        }
    }
}
