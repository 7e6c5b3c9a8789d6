//! Links each reader of SCC to the instruction that set it. Instruction selection keeps SCC within a block, so the
//! links do not cross blocks.

use super::Lists;
use crate::ir::{Block, Function, IdSet, IdVec, Inst, OperandKinds};
use crate::target::PhysReg;

pub(crate) struct SccFlow {
    producer: IdVec<Inst, Option<Inst>>,
    pub readers: Lists<Inst, Inst>,
    /// The producers whose SCC a successor of their block takes in.
    live_out: IdSet<Inst>,
}

impl SccFlow {
    pub fn new(func: &Function) -> Self {
        let mut producer = IdVec::filled(func.inst_count(), None);
        let (mut pairs, mut live_out) = (Vec::new(), IdSet::default());
        for &block in &func.layout {
            let mut current = None;
            for inst in func.block_insts(block).filter(|inst| inst.may_have(OperandKinds::SCC)) {
                let (mut reads, mut writes) = (false, false);
                for (_, operand) in inst.physical_regs().filter(|&(reg, _)| reg == PhysReg::SCC) {
                    reads |= operand.reads();
                    writes |= operand.is_def();
                }
                if reads {
                    producer[inst.id] = current;
                    pairs.extend(current.map(|current| (current, inst.id)));
                }
                if writes {
                    current = Some(inst.id);
                }
            }
            if let Some(last) = current.filter(|_| is_live_out(func, block, PhysReg::SCC)) {
                live_out.insert(last);
            }
        }
        Self { producer, readers: Lists::new(func.inst_count(), &pairs), live_out }
    }

    /// The instruction that sets the SCC that `reader` reads. `None` if it reads no SCC, or reads one from another
    /// block.
    pub fn producer(&self, reader: Inst) -> Option<Inst> {
        *self.producer.get(reader)?
    }

    pub fn is_live_out(&self, producer: Inst) -> bool {
        self.live_out.contains(producer)
    }

    pub fn is_read(&self, producer: Inst) -> bool {
        !self.readers[producer].is_empty() || self.is_live_out(producer)
    }
}

/// Whether a successor of `block` lists part of `reg` as a live-in.
pub(crate) fn is_live_out(func: &Function, block: Block, reg: PhysReg) -> bool {
    func.successors(block).flat_map(|next| &func.blocks[next].live_ins).any(|live_in| live_in.reg.overlaps(reg))
}

/// The instructions after which SCC holds a value that is still to be read.
pub(crate) fn scc_live_after(func: &Function) -> IdSet<Inst> {
    let mut found = IdSet::with_capacity(func.inst_count());
    for &block in &func.layout {
        let mut is_live = is_live_out(func, block, PhysReg::SCC);
        for inst in func.block_insts(block).rev() {
            if is_live {
                found.insert(inst.id);
            }
            is_live = inst.reads_phys(PhysReg::SCC) || is_live && !inst.writes_phys(PhysReg::SCC);
        }
    }
    found
}
