//! Numbers the program points of a function, like LLVM's slot indexes.
//!
//! Each block starts with a point of its own. Each instruction then has two: it reads at the first and writes at the
//! second. So a result may take the register of a source that dies.

use std::ops::Range;

use super::lane_set::RegFile;
use crate::analysis::{Cfg, Lists};
use crate::codegen::cfg_info::CfgInfo;
use crate::ir::{Block, Function, IdVec, InstRef};

pub(super) type Point = u32;

/// The properties of the blocks that do not change when the allocator adds instructions.
pub(super) struct BlockInfo<'f> {
    pub cfg: &'f Cfg,
    /// The predecessors as a single thread sees them, if they differ from the wave's.
    thread_predecessors: Option<Lists<Block, Block>>,
    /// The layout. Only back edges lead to an earlier block.
    pub order: Vec<Block>,
    /// An estimate of how often each block runs: eight times for each loop around it.
    pub frequency: IdVec<Block, f32>,
}

impl<'f> BlockInfo<'f> {
    pub fn new(func: &Function, flow: &'f CfgInfo, thread_predecessors: Option<Lists<Block, Block>>) -> Self {
        let frequency = func.blocks.ids().map(|block| (1_u64 << (3 * flow.depth(block).min(16))) as f32).collect();
        Self { cfg: &flow.cfg, thread_predecessors, order: func.layout.clone(), frequency }
    }

    /// The edges along which the registers of `file` are live.
    pub fn predecessors(&self, file: RegFile) -> &Lists<Block, Block> {
        self.thread_predecessors.as_ref().filter(|_| file == RegFile::Vector).unwrap_or(&self.cfg.predecessors)
    }
}

pub(super) struct ProgramPoints<'s> {
    pub block_info: &'s BlockInfo<'s>,
    points: IdVec<Block, Range<Point>>,
    pub end: Point,
}

impl<'s> ProgramPoints<'s> {
    pub fn new(func: &Function, block_info: &'s BlockInfo) -> Self {
        let (mut points, mut end) = (IdVec::filled(func.blocks.len(), 0..0), 0);
        for &block in &block_info.order {
            let start = end;
            end += 1 + 2 * func.blocks[block].insts.len() as Point;
            points[block] = start..end;
        }
        Self { block_info, points, end }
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
