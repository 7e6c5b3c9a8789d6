//! Walks over the instructions of a function and its blocks, and the edits that need such a walk.

use smallvec::SmallVec;

use super::{Block, Function, Inst, InstRef, Operand};
use crate::target::{Flags, op};

impl Function {
    pub fn inst(&self, inst: Inst) -> InstRef<'_> {
        InstRef::new(self, inst)
    }

    pub fn block_insts(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = InstRef<'_>> + ExactSizeIterator + Clone {
        self.blocks[block].insts.iter().map(|&inst| self.inst(inst))
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl DoubleEndedIterator<Item = InstRef<'_>> {
        self.layout.iter().flat_map(|&block| self.block_insts(block))
    }

    /// Whether `inst`, at `position` in `block`, has no effect of its own. A debug instruction has none, and the
    /// header of a bundle only repeats the operands of its members.
    #[inline]
    pub fn is_summary(&self, inst: InstRef, block: Block, position: usize) -> bool {
        let has_members =
            || self.blocks[block].insts.get(position + 1).is_some_and(|&next| self.inst(next).is_bundled());
        inst.is_debug() || inst.opcode() == op::BUNDLE && has_members()
    }

    /// Visits every instruction but debug instructions and bundle headers, in layout order.
    #[inline]
    pub fn for_each_working_inst(&self, mut visit: impl FnMut(InstRef)) {
        for &block in &self.layout {
            for (position, inst) in self.block_insts(block).enumerate() {
                if !self.is_summary(inst, block, position) {
                    visit(inst);
                }
            }
        }
    }

    /// Whether control can run off the end of the block, into the next one in the layout.
    pub fn falls_through(&self, block: Block) -> bool {
        let last = self.block_insts(block).rfind(|inst| !inst.is_debug());
        !last.is_some_and(|inst| inst.desc().is(Flags::BARRIER))
    }

    /// The position of the block's first terminator, or its length.
    pub fn terminators_start(&self, block: Block) -> usize {
        let tail = self.block_insts(block).rev().take_while(|inst| inst.is(Flags::TERMINATOR) || inst.is_debug());
        let terminators = tail.enumerate().filter(|(_, inst)| !inst.is_debug()).last().map_or(0, |(at, _)| at + 1);
        self.blocks[block].insts.len() - terminators
    }

    pub fn terminators(&self, block: Block) -> impl DoubleEndedIterator<Item = InstRef<'_>> {
        self.block_insts(block).skip(self.terminators_start(block))
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = InstRef<'_>> {
        self.block_insts(block).take_while(|inst| inst.is_phi())
    }

    /// Makes the PHIs of `block` name `new` where they name `old`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        let phis: SmallVec<[Inst; 8]> = self.phis(block).map(|phi| phi.id).collect();
        for phi in phis {
            let edges = self.operands_mut(phi).iter_mut().filter(|operand| **operand == Operand::Block(old));
            edges.for_each(|operand| *operand = new.into());
        }
    }

    /// Makes the edges and branches of `block` lead to `new` where they lead to `old`. PHIs are left alone.
    pub fn redirect(&mut self, block: Block, old: Block, new: Block) {
        self.blocks[block].successors.iter_mut().filter(|edge| edge.to == old).for_each(|edge| edge.to = new);
        for position in self.terminators_start(block)..self.blocks[block].insts.len() {
            let operands = self.operands_mut(self.blocks[block].insts[position]);
            operands
                .iter_mut()
                .filter(|operand| **operand == Operand::Block(old))
                .for_each(|label| *label = new.into());
        }
    }

    /// Drops the instructions that `keep` refuses.
    pub fn retain_insts(&mut self, mut keep: impl FnMut(InstRef) -> bool) {
        for block in self.blocks.ids() {
            let mut insts = std::mem::take(&mut self.blocks[block].insts);
            insts.retain(|&inst| keep(self.inst(inst)));
            self.blocks[block].insts = insts;
        }
    }
}
