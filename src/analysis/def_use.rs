//! Def-use chains for virtual registers, and the position of each instruction.

use super::Lists;
use crate::ir::{Block, Function, IdVec, Inst, InstRef, RegOperand, VReg};

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub inst: Inst,
    index: u32,
}

impl Site {
    pub fn new(inst: Inst, index: usize) -> Self {
        Self { inst, index: index as u32 }
    }

    pub fn index(self) -> usize {
        self.index as usize
    }

    /// The register operand here.
    #[inline]
    pub fn operand(self, func: &Function) -> RegOperand {
        func.inst(self.inst).operands()[self.index()].reg().expect("a site is a register operand")
    }
}

/// The operands of debug instructions and bundle headers are left out, because they only repeat those of other
/// instructions.
pub(crate) struct DefUse {
    pub defs: Lists<VReg, Site>,
    /// The uses in layout order, including those marked `undef`.
    pub uses: Lists<VReg, Site>,
    places: IdVec<Inst, Option<(Block, u32)>>,
}

impl DefUse {
    pub fn new(func: &Function) -> Self {
        let (mut defs, mut uses) = (Vec::with_capacity(func.vregs.len()), Vec::with_capacity(func.vregs.len() * 2));
        let mut places = IdVec::filled(func.inst_count(), None);
        for &block in &func.layout {
            for (position, inst) in func.block_insts(block).enumerate() {
                places[inst.id] = Some((block, position as u32));
                if func.is_summary(inst, block, position) {
                    continue;
                }
                for (index, vreg, operand) in inst.virtual_regs() {
                    if operand.is_def() { &mut defs } else { &mut uses }.push((vreg, Site::new(inst.id, index)));
                }
            }
        }
        Self { defs: Lists::new(func.vregs.len(), &defs), uses: Lists::new(func.vregs.len(), &uses), places }
    }

    /// The register's definition, if it has exactly one.
    pub fn only_def(&self, vreg: VReg) -> Option<Site> {
        match self.defs[vreg] {
            [site] => Some(site),
            _ => None,
        }
    }

    pub fn defining_inst<'f>(&self, func: &'f Function, vreg: VReg) -> Option<InstRef<'f>> {
        self.only_def(vreg).map(|site| func.inst(site.inst))
    }

    /// The block that contains `inst`, and its position there.
    pub fn place(&self, inst: Inst) -> (Block, u32) {
        self.places[inst].expect("a block lists the instruction")
    }

    pub fn block_of(&self, inst: Inst) -> Block {
        self.place(inst).0
    }
}
