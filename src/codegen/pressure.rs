//! Estimates the register pressure at each instruction of a function in SSA form.
//!
//! The instructions are numbered in layout order. A value counts as live from its definition to its last use, or to the
//! end of a loop that it enters. That is cheap, and too high only where the layout puts a path in between that does not
//! need the value.

use std::ops::{Add, AddAssign, Sub, SubAssign};

use super::cfg_info::CfgInfo;
use crate::analysis::Loop;
use crate::ir::{Block, Function, IdVec, VReg};

/// A value is followed out of at most this many loops.
const MAX_NESTING: usize = 8;

/// Lanes of each register file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Pressure {
    pub vector: i32,
    pub scalar: i32,
}

impl Pressure {
    pub fn of(func: &Function, vreg: VReg) -> Self {
        let class = func.class(vreg);
        let lanes = class.lanes() as i32;
        if class.is_vgpr() { Self { vector: lanes, scalar: 0 } } else { Self { vector: 0, scalar: lanes } }
    }

    pub fn of_registers(vgprs: i32, sgprs: i32) -> Self {
        Self { vector: 2 * vgprs, scalar: 2 * sgprs }
    }

    pub fn vgprs(self) -> i32 {
        (self.vector + 1) / 2
    }

    pub fn max(self, other: Self) -> Self {
        Self { vector: self.vector.max(other.vector), scalar: self.scalar.max(other.scalar) }
    }

    /// Whether this fits in `room`. A file of which it takes nothing may be overfull already.
    pub fn fits(self, room: Self) -> bool {
        self.vector <= room.vector.max(0) && self.scalar <= room.scalar.max(0)
    }
}

impl Add for Pressure {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { vector: self.vector + other.vector, scalar: self.scalar + other.scalar }
    }
}

impl Sub for Pressure {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { vector: self.vector - other.vector, scalar: self.scalar - other.scalar }
    }
}

impl AddAssign for Pressure {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Pressure {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// A value is live before each instruction after `def`, up to and including `end`.
#[derive(Clone, Copy, Default)]
pub(super) struct LiveRange {
    pub def: u32,
    pub end: u32,
}

pub(super) struct PressureProfile {
    /// The pressure just before each instruction.
    pub before: Vec<Pressure>,
    pub ranges: IdVec<VReg, LiveRange>,
    pub peak: Pressure,
}

impl PressureProfile {
    pub fn new(func: &Function, flow: &CfgInfo) -> Self {
        let blocks = BlockPositions::new(func, flow);
        let (mut ranges, mut position) = (IdVec::filled(func.vregs.len(), LiveRange::default()), 0);
        let mut phis = Vec::new();
        for &block in &func.layout {
            for inst in func.block_insts(block) {
                let is_phi = inst.is_phi();
                phis.extend(is_phi.then_some(inst));
                for (_, vreg, operand) in inst.virtual_regs() {
                    if operand.is_def() {
                        ranges[vreg] = LiveRange { def: position, end: position };
                    } else if operand.reads() && !is_phi {
                        blocks.extend(&mut ranges[vreg], block, position);
                    }
                }
                position += 1;
            }
        }
        for (_, input, from) in phis.into_iter().flat_map(|phi| phi.incoming()) {
            if let Some(vreg) = input.virtual_reg().filter(|_| input.reads()) {
                blocks.extend(&mut ranges[vreg], from, blocks.spans[from].last);
            }
        }

        let mut before = vec![Pressure::default(); position as usize + 1];
        for (vreg, range) in ranges.iter().filter(|(_, range)| range.end > range.def) {
            before[range.def as usize + 1] += Pressure::of(func, vreg);
            before[range.end as usize + 1] -= Pressure::of(func, vreg);
        }
        let (mut live, mut peak) = (Pressure::default(), Pressure::default());
        for change in &mut before {
            live += *change;
            (*change, peak) = (live, peak.max(live));
        }
        Self { before, ranges, peak }
    }
}

#[derive(Clone, Copy, Default)]
struct BlockSpan {
    first: u32,
    last: u32,
    /// For a loop's header, the last position of its last latch.
    loop_end: u32,
}

struct BlockPositions<'a> {
    spans: IdVec<Block, BlockSpan>,
    flow: &'a CfgInfo,
}

impl<'a> BlockPositions<'a> {
    fn new(func: &Function, flow: &'a CfgInfo) -> Self {
        let (mut spans, mut first) = (IdVec::filled(func.blocks.len(), BlockSpan::default()), 0);
        for &block in &func.layout {
            let end = first + func.blocks[block].insts.len() as u32;
            spans[block] = BlockSpan { first, last: end.saturating_sub(1), loop_end: 0 };
            func.successors(block).for_each(|next| spans[next].loop_end = spans[block].last);
            first = end;
        }
        Self { spans, flow }
    }

    /// Makes `range` reach a use at `position`, which is in `block`.
    fn extend(&self, range: &mut LiveRange, block: Block, position: u32) {
        range.end = range.end.max(position);
        if let Some(loops) = self.flow.loops.as_ref().filter(|_| range.def < self.spans[block].first) {
            let around = std::iter::successors(loops.innermost(block), |&inner| loops.parent(inner));
            let spans = around.take(MAX_NESTING).map(|Loop { header }| self.spans[header]);
            range.end = spans.filter(|span| range.def < span.first).fold(range.end, |end, span| end.max(span.loop_end));
        }
    }
}
