//! Which instructions and scalar registers work on one value for each thread.
//!
//! Before the copy fixer, a virtual SGPR that depends on a VGPR holds one value for each thread,
//! and so does SCC. These behave as VGPRs do. All other SGPRs behave as on hardware, where EXEC
//! does not matter; thread masks rely on that.
//!
//! ```text
//! %1:sreg_32 = COPY %0:vgpr_32              for each thread
//! %2:sreg_32 = S_ADD_I32 %1, 1              for each thread, and so is its SCC
//! %3:sreg_32 = V_CMP_EQ_U32_e64 %2, 0       for the wave
//! ```
//!
//! Data that threads get along different paths, or on different trips of a loop, is per thread too.
//! The fixer's own analysis of uniformity is not used here, since this is what checks it.

use super::subject::Subject;
use crate::analysis::{DefUse, DivergentFlow, LaneTransfer, Lists, Site, ThreadMasks};
use crate::ir::{Function, IdSet, Inst, InstRef, Reg, Stage, VReg};
use crate::target::{Bank, Flags, PhysReg, op};
use crate::verify;

#[derive(Default)]
pub(super) struct ThreadValues {
    /// Illegal copies are yet to be fixed, and a copy of SCC is a thread mask.
    pub may_precede_fixer: bool,
    pub sgprs: IdSet<VReg>,
    /// The instructions whose SCC result is one for each thread, and those that read such a result.
    pub scc_writers: IdSet<Inst>,
    pub scc_readers: IdSet<Inst>,
}

impl Subject<'_> {
    /// The function as it reads before the fixer, if it could be there and would then mean something else.
    pub fn other_reading(self) -> Option<Self> {
        let other = self.at(Stage::Selected);
        let per_thread = |subject| ThreadValues::new(subject).sgprs.iter().count();
        (self.stage.is_none() && per_thread(other) > per_thread(self)).then_some(other)
    }
}

impl ThreadValues {
    pub fn new(subject: Subject) -> Self {
        let func = subject.func;
        let may_precede_fixer = verify::may_precede_fixer(func, subject.stage);
        let mut values = Self { may_precede_fixer, ..Self::default() };
        let mut seeds: Vec<_> = func.all_insts().filter(|&inst| may_precede_fixer && is_seed(inst)).collect();
        // LLVM selects no such data into SGPRs, so in its code without illegal copies a later pass has put it there.
        let is_from_llvm = subject.stage.is_none() && subject.declaration().signature.is_some();
        if may_precede_fixer && !(is_from_llvm && seeds.is_empty()) {
            seeds.extend(scattered_data(func));
        }
        if !seeds.is_empty() {
            values.spread(func, seeds);
        }
        values
    }

    fn spread<'f>(&mut self, func: &'f Function, mut pending: Vec<InstRef<'f>>) {
        let (mut vreg_reads, mut scc_reads, mut scc_writer) = (Vec::new(), Vec::new(), None);
        for inst in func.all_insts() {
            vreg_reads.extend(inst.reads().filter_map(|read| Some((read.virtual_reg()?, inst.id))));
            scc_reads.extend(scc_writer.filter(|_| inst.reads_phys(PhysReg::SCC)).map(|writer| (writer, inst.id)));
            scc_writer = if inst.writes_phys(PhysReg::SCC) { Some(inst.id) } else { scc_writer };
        }
        let vreg_readers = Lists::new(func.vregs.len(), &vreg_reads);
        let scc_readers = Lists::new(func.inst_count(), &scc_reads);

        let mut seen = IdSet::with_capacity(func.inst_count());
        while let Some(inst) = pending.pop() {
            if !passes_values_on(inst) || !seen.insert(inst.id) {
                continue;
            }
            for def in inst.defs() {
                match def.reg {
                    Reg::Virtual(vreg) if func.class(vreg).is_sgpr() && self.sgprs.insert(vreg) => {
                        pending.extend(vreg_readers[vreg].iter().map(|&reader| func.inst(reader)));
                    }
                    Reg::Physical(PhysReg::SCC) => {
                        self.scc_writers.insert(inst.id);
                        for &reader in &scc_readers[inst.id] {
                            self.scc_readers.insert(reader);
                            pending.push(func.inst(reader));
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}

fn is_seed(inst: InstRef) -> bool {
    let reads_vgpr = inst.reads().any(|read| inst.func.bank(read.reg).is_vector());
    let copies_mask_to_scc = inst.opcode() == op::COPY
        && inst.writes_phys(PhysReg::SCC)
        && inst.reads().any(|read| read.virtual_reg().is_some());
    passes_values_on(inst) && (reads_vgpr && inst.defs().any(|def| inst.func.bank(def.reg) == Bank::Sgpr))
        || copies_mask_to_scc
}

/// The definitions of SGPR data that is merged where threads meet again, or read after they left a loop apart.
fn scattered_data(func: &Function) -> Vec<InstRef<'_>> {
    if !func.all_insts().any(|inst| matches!(inst.opcode(), op::SI_IF | op::SI_LOOP)) {
        return Vec::new();
    }
    let def_use = DefUse::new(func);
    let (masks, flow) = (ThreadMasks::new(func, &def_use), DivergentFlow::new(func));
    let is_scattered = |vreg: VReg, def: InstRef| {
        let block = def_use.block_of(def.id);
        let mut inputs = def.incoming().map(|(_, input, _)| input).filter(|&input| !def_use.is_undefined(func, input));
        let is_merge = def.is_phi() && flow.is_join(block) && inputs.nth(1).is_some();
        is_merge
            || def_use.uses[vreg]
                .iter()
                .any(|site: &Site| flow.leaves_divergent_loop(block, def_use.block_of(site.inst)))
    };
    let data = func.vregs.ids().filter(|&vreg| func.class(vreg).is_sgpr() && !masks.is_mask(vreg));
    data.filter_map(|vreg| def_use.defining_inst(func, vreg).filter(|&def| is_scattered(vreg, def))).collect()
}

/// Whether each thread's results follow from its own inputs. A result that is a thread mask does not.
fn passes_values_on(inst: InstRef) -> bool {
    let is_scalar_work = inst.is(Flags::SALU | Flags::SMEM)
        && !inst.is(Flags::CALL | Flags::SPILL)
        && !inst.writes_phys(PhysReg::EXEC_LO)
        && inst.opcode() != op::SI_KILL_F32_COND_IMM_TERMINATOR
        && !matches!(inst.opcode(), op::SI_IF_BREAK | op::S_INVERSE_BALLOT_U32 | op::S_INVERSE_BALLOT_U64);
    let is_wave_copy = inst.opcode().is_mode_copy();
    is_scalar_work || is_wave_copy || LaneTransfer::of(inst).is_some()
}
