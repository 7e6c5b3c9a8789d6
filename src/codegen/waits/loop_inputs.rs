//! Finds the VGPRs that each loop reads, so that their loads can be awaited before the loop.

use std::cmp::Reverse;

use bitvec::BitArr;

use crate::analysis::{Cfg, Dominators, Loop, Loops};
use crate::ir::{Block, Function, IdVec};
use crate::target::{File, PhysReg};

#[derive(Clone, Copy, Default)]
pub(super) struct Vgprs(BitArr!(for 256, in u64));

impl Vgprs {
    fn numbers(reg: PhysReg) -> impl Iterator<Item = usize> {
        let first = reg.place().filter(|&(file, _)| file == File::VGPR).map(|(_, first)| first as usize);
        first.into_iter().flat_map(move |first| first..(first + reg.dwords().len()).min(256))
    }

    pub fn overlaps(&self, reg: PhysReg) -> bool {
        Self::numbers(reg).any(|number| self.0[number])
    }
}

/// For each block, the VGPRs that are read in the loops that it enters.
pub(super) fn read_by_next_loop(func: &Function) -> IdVec<Block, Vgprs> {
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let mut by_header = IdVec::filled(func.blocks.len(), Vgprs::default());
    for (block, around) in cfg.order.iter().filter_map(|&block| Some((block, loops.innermost(block)?))) {
        let uses = func.block_insts(block).flat_map(|inst| inst.regs()).filter(|(_, reg)| reg.is_use());
        for number in uses.filter_map(|(_, reg)| reg.physical_reg()).flat_map(Vgprs::numbers) {
            by_header[around.header].0.set(number, true);
        }
    }

    let is_header = |&header: &Block| loops.innermost(header) == Some(Loop { header });
    let mut headers = Vec::from_iter(cfg.order.iter().copied().filter(is_header));
    headers.sort_by_key(|&header| Reverse(loops.depth(header)));
    let mut by_entry = IdVec::filled(func.blocks.len(), Vgprs::default());
    for header in headers {
        let read = by_header[header].0;
        if let Some(parent) = loops.parent(Loop { header }) {
            by_header[parent.header].0 |= read;
        }
        for &entry in cfg.predecessors[header].iter().filter(|&&from| !loops.contains(Loop { header }, from)) {
            by_entry[entry].0 |= read;
        }
    }
    by_entry
}
