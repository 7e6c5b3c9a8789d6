//! Removes instructions that nothing needs, cycles of PHIs included, and marks unused results `dead`.
//!
//! An `undef` use needs nothing, which is how dead-lane detection takes effect.
//!
//! ```text
//! %1 = V_MUL_F16 ...
//! %2 = REG_SEQUENCE %0, lo16, undef %1, hi16   =>   %2 = REG_SEQUENCE %0, lo16, undef %1, hi16
//! ```

use super::EFFECTS;
use crate::analysis::is_live_out;
use crate::codegen::values::Values;
use crate::ir::{Function, IdSet, IdVec, Inst, InstRef, Operand, Reg, RegFlags, VReg};
use crate::target::{Flags, PhysReg};

/// SCC and VCC. Selected code passes values in them, so their definitions may be unused.
const FLAGS: usize = 2;

pub(crate) fn run(func: &mut Function) {
    let flags = [PhysReg::SCC, func.target.wave.vcc()];
    let mut needs = Needs::new(func, flags);
    needs.spread(func);
    func.retain_insts(|inst| needs.insts.contains(inst.id));
    for inst in needs.insts.iter() {
        for def in func.operands_mut(inst).iter_mut().filter_map(Operand::reg_mut).filter(|reg| reg.is_def()) {
            let is_read = match def.reg {
                Reg::Virtual(vreg) => needs.vregs.contains(vreg),
                Reg::Physical(reg) => match flag_set_by(reg, flags) {
                    Some(flag) => needs.flags[flag].contains(inst),
                    None => continue,
                },
            };
            def.flags.set(RegFlags::DEAD, !is_read);
        }
    }
}

fn flag_set_by(reg: PhysReg, flags: [PhysReg; FLAGS]) -> Option<usize> {
    flags.iter().position(|&flag| reg.contains(flag))
}

struct Needs {
    insts: IdSet<Inst>,
    vregs: IdSet<VReg>,
    /// For each flag, the instructions whose value of it is read.
    flags: [IdSet<Inst>; FLAGS],
    /// For each flag that an instruction reads, the one that set it.
    setters: IdVec<Inst, [Option<Inst>; FLAGS]>,
    pending: Vec<Inst>,
}

impl Needs {
    fn new(func: &Function, flags: [PhysReg; FLAGS]) -> Self {
        let mut needs = Self {
            insts: IdSet::with_capacity(func.inst_count()),
            vregs: IdSet::with_capacity(func.vregs.len()),
            flags: Default::default(),
            setters: IdVec::filled(func.inst_count(), [None; FLAGS]),
            pending: Vec::new(),
        };
        for &block in &func.layout {
            let mut latest = [None; FLAGS];
            for inst in func.block_insts(block) {
                let (before, mut is_needed) = (latest, has_effects(inst));
                for (operand, reg) in inst.regs().filter_map(|(_, operand)| Some((operand, operand.physical_reg()?))) {
                    if operand.is_def() {
                        match flag_set_by(reg, flags) {
                            Some(flag) => latest[flag] = Some(inst.id),
                            None => is_needed |= reg != PhysReg::NULL,
                        }
                    } else if let Some(flag) = flags.iter().position(|&flag| operand.reads() && reg.overlaps(flag)) {
                        needs.setters[inst.id][flag] = before[flag];
                    }
                }
                if is_needed {
                    needs.need(inst.id);
                }
            }
            for flag in (0..FLAGS).filter(|&flag| is_live_out(func, block, flags[flag])) {
                needs.need_flag(flag, latest[flag]);
            }
        }
        needs
    }

    fn need(&mut self, inst: Inst) {
        if self.insts.insert(inst) {
            self.pending.push(inst);
        }
    }

    fn need_flag(&mut self, flag: usize, setter: Option<Inst>) {
        if let Some(setter) = setter {
            self.flags[flag].insert(setter);
            self.need(setter);
        }
    }

    fn spread(&mut self, func: &Function) {
        let values = Values::new(func);
        while let Some(inst) = self.pending.pop() {
            for vreg in func.inst(inst).reads().filter_map(|read| read.virtual_reg()) {
                if let Some(def) = self.vregs.insert(vreg).then(|| values.def(func, vreg)).flatten() {
                    self.need(def.id);
                }
            }
            (0..FLAGS).for_each(|flag| self.need_flag(flag, self.setters[inst][flag]));
        }
    }
}

fn has_effects(inst: InstRef) -> bool {
    // Without a memory operand, nothing says that a load is plain.
    let is_ordered =
        || inst.memory_accesses().next().is_none_or(|access| access.is_atomic() || access.says("volatile"));
    inst.is(EFFECTS) || inst.is(Flags::LOADS) && is_ordered() || inst.defs().next().is_none()
}
