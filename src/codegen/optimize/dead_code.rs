//! Dead code elimination. It also removes dead cycles of PHIs, and marks unused results `dead`.
//!
//! An `undef` use does not keep its definition alive. That is how dead-lane detection takes effect.
//!
//! ```text
//! %1 = V_MUL_F16 ...
//! %2 = REG_SEQUENCE %0, lo16, undef %1, hi16   =>   %2 = REG_SEQUENCE %0, lo16, undef %1, hi16
//! ```

use rustc_hash::FxHashMap;

use crate::analysis::{EFFECTS, is_live_out};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::ir::{Block, Function, IdSet, IdVec, Inst, InstRef, Operand, Reg, RegFlags, VReg};
use crate::target::{Flags, PhysReg};

/// The number of condition registers, SCC and VCC. They are the only physical registers whose definitions may be
/// removed.
const FLAGS: usize = 2;

/// One backward sweep finds everything that is live, except for values that only a back edge reads. Those are revived
/// afterwards.
pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let mut sweep = DeadCodeSweep {
        flags: [PhysReg::SCC, func.target.wave.vcc()],
        insts: IdSet::with_capacity(func.inst_count()),
        vregs: IdVec::filled(func.vregs.len(), Demand::None),
        dead_readers: Default::default(),
        setters: FxHashMap::default(),
        missed: Vec::new(),
    };
    for position in (0..func.layout.len()).rev() {
        sweep.block(func, func.layout[position]);
    }
    sweep.revive(func);
    for &block in &func.layout {
        func.blocks[block].insts.retain(|&inst| sweep.insts.contains(inst));
    }
    analyses.needs_cleanup = false;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Demand {
    None,
    Read,
    /// The sweep has passed this definition, and saw no reader.
    Passed(Inst),
}

struct DeadCodeSweep {
    flags: [PhysReg; FLAGS],
    insts: IdSet<Inst>,
    vregs: IdVec<VReg, Demand>,
    /// For each condition register, the readers that seem dead and whose definition the sweep has not reached yet.
    dead_readers: [Vec<Inst>; FLAGS],
    /// For such a reader and register, the definition, which must be revived if the reader is.
    setters: FxHashMap<(Inst, usize), Inst>,
    /// Results that were marked dead and have turned out to be read.
    missed: Vec<(Inst, Reg)>,
}

impl DeadCodeSweep {
    fn block(&mut self, func: &mut Function, block: Block) {
        let mut is_live = self.flags.map(|flag| is_live_out(func, block, flag));
        self.dead_readers.iter_mut().for_each(Vec::clear);
        for position in (0..func.blocks[block].insts.len()).rev() {
            let id = func.blocks[block].insts[position];
            let is_needed = self.mark_results(id, func.operands_mut(id), &mut is_live) || has_effects(func.inst(id));
            if is_needed {
                self.insts.insert(id);
            }
            for (_, read) in func.inst(id).regs().filter(|(_, operand)| operand.reads()) {
                match read.reg {
                    Reg::Virtual(vreg) if is_needed => self.need(vreg),
                    Reg::Virtual(_) => {}
                    Reg::Physical(reg) => match self.flag_read_by(reg) {
                        Some(flag) if is_needed => is_live[flag] = true,
                        Some(flag) => self.dead_readers[flag].push(id),
                        None => {}
                    },
                }
            }
        }
    }

    /// Sets or clears the `dead` flag of each result, and returns whether any result is live.
    fn mark_results(&mut self, id: Inst, operands: &mut [Operand], is_live: &mut [bool; FLAGS]) -> bool {
        let (live_after, mut matters) = (*is_live, false);
        for def in operands.iter_mut().filter_map(Operand::reg_mut).filter(|reg| reg.is_def()) {
            let is_read = match def.reg {
                Reg::Virtual(vreg) if self.vregs[vreg] == Demand::Read => true,
                Reg::Virtual(vreg) => {
                    self.vregs[vreg] = Demand::Passed(id);
                    false
                }
                Reg::Physical(reg) => {
                    let Some(flag) = self.flags.iter().position(|&flag| reg.contains(flag)) else {
                        matters |= reg != PhysReg::NULL;
                        continue;
                    };
                    while let Some(reader) = self.dead_readers[flag].pop() {
                        self.setters.insert((reader, flag), id);
                    }
                    is_live[flag] = false;
                    live_after[flag]
                }
            };
            def.flags.set(RegFlags::DEAD, !is_read);
            matters |= is_read;
        }
        matters
    }

    fn flag_read_by(&self, reg: PhysReg) -> Option<usize> {
        self.flags.iter().position(|&flag| reg.overlaps(flag))
    }

    fn need(&mut self, vreg: VReg) {
        if let Demand::Passed(def) = std::mem::replace(&mut self.vregs[vreg], Demand::Read) {
            self.missed.push((def, Reg::Virtual(vreg)));
        }
    }

    fn revive(&mut self, func: &mut Function) {
        while let Some((id, result)) = self.missed.pop() {
            for def in func.operands_mut(id).iter_mut().filter_map(Operand::reg_mut).filter(|reg| reg.is_def()) {
                if def.reg == result || matches!(result, Reg::Physical(flag) if def.overlaps(flag)) {
                    def.flags -= RegFlags::DEAD;
                }
            }
            if self.insts.insert(id) {
                func.inst(id).reads().filter_map(|read| read.virtual_reg()).for_each(|vreg| self.need(vreg));
                let setter = |flag: usize| Some((*self.setters.get(&(id, flag))?, Reg::Physical(self.flags[flag])));
                self.missed.extend((0..FLAGS).filter_map(setter));
            }
        }
    }
}

fn has_effects(inst: InstRef) -> bool {
    // A load without a memory operand may be volatile.
    let is_ordered = || {
        let each = inst.mem_operands().map(|access| !access.is_simple());
        each.reduce(|a, b| a || b).unwrap_or(true)
    };
    inst.is(EFFECTS) || inst.is_inline_asm() || inst.is(Flags::LOADS) && is_ordered() || inst.defs().next().is_none()
}
