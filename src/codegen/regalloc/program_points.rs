//! Numbers the points of a function, block by block.
//!
//! A block starts with a point of its own. Each instruction then has two: it reads at the first
//! and writes at the second, so a result may take the register of a source that dies.

use std::ops::Range;

use super::lane_set::Side;
use crate::analysis::{Cfg, Lists};
use crate::codegen::cfg_info::CfgInfo;
use crate::ir::{Block, Function, IdVec, InstRef};

pub(super) type Point = u32;

/// What stays true of the blocks while the allocator adds instructions to them.
pub(super) struct Shape<'f> {
    pub cfg: &'f Cfg,
    /// Where they differ from the wave's.
    thread_predecessors: Option<Lists<Block, Block>>,
    /// The layout, in which only backward edges lead upwards.
    pub order: Vec<Block>,
    /// A guess at how often each block runs.
    pub frequency: IdVec<Block, f32>,
}

impl<'f> Shape<'f> {
    pub fn new(func: &Function, flow: &'f CfgInfo, thread_predecessors: Option<Lists<Block, Block>>) -> Self {
        let frequency = func.blocks.ids().map(|block| (1_u64 << (3 * flow.depth(block).min(16))) as f32).collect();
        Self { cfg: &flow.cfg, thread_predecessors, order: func.layout.clone(), frequency }
    }

    /// The edges that the values of `side` cross.
    pub fn predecessors(&self, side: Side) -> &Lists<Block, Block> {
        self.thread_predecessors.as_ref().filter(|_| side == Side::Vector).unwrap_or(&self.cfg.predecessors)
    }
}

pub(super) struct Timeline<'s> {
    pub shape: &'s Shape<'s>,
    points: IdVec<Block, Range<Point>>,
    pub end: Point,
}

impl<'s> Timeline<'s> {
    pub fn new(func: &Function, shape: &'s Shape) -> Self {
        let (mut points, mut end) = (IdVec::filled(func.blocks.len(), 0..0), 0);
        for &block in &shape.order {
            let start = end;
            end += 1 + 2 * func.blocks[block].insts.len() as Point;
            points[block] = start..end;
        }
        Self { shape, points, end }
    }

    pub fn points(&self, block: Block) -> Range<Point> {
        self.points[block].clone()
    }

    pub fn inst_at<'f>(&self, func: &'f Function, block: Block, point: Point) -> InstRef<'f> {
        func.inst(func.blocks[block].insts[(point - self.points[block].start - 1) as usize / 2])
    }

    /// The block's instructions, each with the point at which it reads.
    pub fn insts<'f>(&self, func: &'f Function, block: Block) -> impl Iterator<Item = (Point, InstRef<'f>)> {
        let first = self.points[block].start + 1;
        func.block_insts(block).enumerate().map(move |(at, inst)| (first + 2 * at as Point, inst))
    }
}
