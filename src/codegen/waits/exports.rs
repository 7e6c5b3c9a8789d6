//! Inserts the waits on `expcnt`, the counter that only graphics code needs.
//!
//! An export reads its VGPRs and EXEC long after it has issued, so they must not change until it is complete. A load of
//! parameters writes its result late. An access to the global data share both reads late and completes out of order
//! with LDS, so it is simply awaited at once.

use smallvec::SmallVec;

use crate::codegen::dataflow::{self, DataflowState, Insertions};
use crate::ir::{Block, Function, InstRef, NewInst, RegOperand};
use crate::target::gfx11::encode_wait;
use crate::target::{Flags, PhysReg, Role, Wait, op};

/// The bits of `S_WAITCNT` that hold the count. With all of them set it does not wait.
const COUNT_FIELD: u8 = 7;

pub(in crate::codegen) fn insert(func: &mut Function) {
    if func.all_insts().any(|inst| inst.is(Flags::EXPORT | Flags::LDSDIR) || inst.is_gds()) {
        let plan = dataflow::plan(func, Pending::default(), |block, state, out| state.visit_block(func, block, out));
        dataflow::insert(func, plan);
    }
}

#[derive(Clone, Default)]
struct Pending {
    /// The registers that an export has yet to read.
    exported: SmallVec<[PhysReg; 8]>,
    /// The VGPRs that a load has yet to write, each with the number of later loads.
    loaded: SmallVec<[(PhysReg, u8); 8]>,
}

impl Pending {
    fn visit_block(&mut self, func: &Function, block: Block, insertions: &mut Insertions) {
        let wait = |immediate: i64| NewInst::listing(func.isa(), op::S_WAITCNT, [immediate.into()]);
        for (position, inst) in func.block_insts(block).enumerate().filter(|(_, inst)| !inst.is(Flags::META)) {
            if let Some(count) = self.needs(inst) {
                insertions.push((position, wait(encode_wait(Wait::NONE) - i64::from(COUNT_FIELD - count))));
                self.complete(count);
            }
            if inst.is_gds() {
                insertions.push((position + 1, wait(0)));
                self.complete(0);
            } else if inst.opcode() == op::S_WAITCNT_EXPCNT && inst.field(Role::Simm16) == 0 {
                self.complete(0);
            } else if inst.is(Flags::EXPORT) {
                let sources = inst.reads().filter_map(RegOperand::physical_reg);
                sources.filter(|&reg| reg.is_vector()).chain([PhysReg::EXEC]).for_each(|reg| _ = self.export(reg));
            } else if let Some(result) =
                inst.result().and_then(RegOperand::physical_reg).filter(|_| inst.is(Flags::LDSDIR))
            {
                self.loaded.iter_mut().for_each(|(_, younger)| *younger = (*younger + 1).min(COUNT_FIELD - 1));
                self.load(result, 0);
            }
        }
    }

    /// The count that must be reached before `inst`.
    fn needs(&self, inst: InstRef) -> Option<u8> {
        let leaves = inst.is(Flags::CALL | Flags::RETURN) && inst.opcode() != op::S_ENDPGM;
        if self.exported.iter().any(|&reg| leaves || inst.writes_phys(reg)) {
            return Some(0);
        }
        let touched = self.loaded.iter().filter(|&&(reg, _)| leaves || inst.regs().any(|(_, it)| it.overlaps(reg)));
        // Exports and loads do not complete in order with each other.
        touched.map(|&(_, younger)| if self.exported.is_empty() { younger } else { 0 }).min()
    }

    fn complete(&mut self, count: u8) {
        self.loaded.retain(|&mut (_, younger)| younger < count);
        self.exported.retain(|_| count > 0);
    }

    /// Records that an export has yet to read `reg`, and returns whether that is new.
    fn export(&mut self, reg: PhysReg) -> bool {
        let is_new = !self.exported.contains(&reg);
        self.exported.extend(is_new.then_some(reg));
        is_new
    }

    /// Records that a load has yet to write `reg`, and returns whether that makes any wait stricter.
    fn load(&mut self, reg: PhysReg, younger: u8) -> bool {
        match self.loaded.iter_mut().find(|known| known.0 == reg) {
            Some(known) if known.1 <= younger => return false,
            Some(known) => known.1 = younger,
            None => self.loaded.push((reg, younger)),
        }
        true
    }
}

impl DataflowState for Pending {
    fn join(&mut self, other: &Self) -> bool {
        let grew = other.exported.iter().fold(false, |grew, &reg| self.export(reg) | grew);
        other.loaded.iter().fold(grew, |grew, &(reg, younger)| self.load(reg, younger) | grew)
    }
}
