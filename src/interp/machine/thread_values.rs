//! Finds the SGPRs and the values of SCC that are divergent, in code from before the copy fixer.
//!
//! At that stage a virtual SGPR may depend on a VGPR, and then has a value for each thread. So does the SCC that is
//! computed from it. The interpreter stores these like VGPRs. All other SGPRs behave as on hardware and ignore EXEC,
//! which thread masks rely on.
//!
//! ```text
//! %1:sreg_32 = COPY %0:vgpr_32              for each thread
//! %2:sreg_32 = S_ADD_I32 %1, 1              for each thread, and so is its SCC
//! %3:sreg_32 = V_CMP_EQ_U32_e64 %2, 0       for the wave
//! ```
//!
//! An SGPR is also divergent if it merges values from divergent paths, or is read after a loop that threads leave on
//! different iterations. We do not share the copy fixer's uniformity analysis, because these runs are what check it.

use super::subject::Subject;
use crate::analysis::{DefUse, DivergentFlow, LaneTransfer, Lists, Site, ThreadMasks};
use crate::ir::{Function, IdSet, Inst, InstRef, Reg, Stage, VReg};
use crate::target::{Bank, Flags, PhysReg, op};
use crate::verify;

#[derive(Default)]
pub(super) struct ThreadValues {
    /// The code may come before the copy fixer, so it may have illegal copies, and a copy of SCC is a thread mask.
    pub may_precede_fixer: bool,
    /// The virtual SGPRs that have a value for each thread.
    pub sgprs: IdSet<VReg>,
    /// The instructions that write a divergent SCC, and in `scc_readers` those that read one.
    pub scc_writers: IdSet<Inst>,
    pub scc_readers: IdSet<Inst>,
}

impl Subject<'_> {
    /// This subject read as selected MIR, if its stage is unknown and that reading has more divergent SGPRs.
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
        // LLVM never selects an SGPR for a value that control flow makes divergent. If its code has one but no illegal
        // copies, a later pass put it there, and the register must behave as on hardware.
        let is_from_llvm = subject.stage.is_none() && subject.declaration().signature.is_some();
        if may_precede_fixer && !(is_from_llvm && seeds.is_empty()) {
            seeds.extend(divergent_by_control_flow(func));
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

/// The definitions of SGPRs, other than thread masks, that control flow makes divergent: PHIs at the join of a
/// divergent branch, and values that are read after a divergent loop.
fn divergent_by_control_flow(func: &Function) -> Vec<InstRef<'_>> {
    if !func.all_insts().any(|inst| matches!(inst.opcode(), op::SI_IF | op::SI_LOOP)) {
        return Vec::new();
    }
    let def_use = DefUse::new(func);
    let (masks, flow) = (ThreadMasks::new(func, &def_use), DivergentFlow::new(func));
    let is_divergent = |vreg: VReg, def: InstRef| {
        let block = def_use.block_of(def.id);
        let mut inputs = def.incoming().map(|(_, input, _)| input).filter(|&input| !def_use.is_undefined(func, input));
        let is_merge = def.is_phi() && flow.is_join(block) && inputs.nth(1).is_some();
        is_merge
            || def_use.uses[vreg]
                .iter()
                .any(|site: &Site| flow.leaves_divergent_loop(block, def_use.block_of(site.inst)))
    };
    let data = func.vregs.ids().filter(|&vreg| func.class(vreg).is_sgpr() && !masks.is_mask(vreg));
    data.filter_map(|vreg| def_use.defining_inst(func, vreg).filter(|&def| is_divergent(vreg, def))).collect()
}

/// Whether a divergent input makes the results of `inst` divergent. It does not if the result is a thread mask.
fn passes_values_on(inst: InstRef) -> bool {
    let is_scalar_work = inst.is(Flags::SALU | Flags::SMEM)
        && !inst.is(Flags::CALL | Flags::SPILL)
        && !inst.writes_phys(PhysReg::EXEC_LO)
        && inst.opcode() != op::SI_KILL_F32_COND_IMM_TERMINATOR
        && !matches!(inst.opcode(), op::SI_IF_BREAK | op::S_INVERSE_BALLOT_U32 | op::S_INVERSE_BALLOT_U64);
    let is_wave_copy = inst.opcode().is_mode_copy();
    // RDNA4 has transcendental opcodes whose operands are SGPRs.
    let is_scalar_function =
        inst.is(Flags::TRANS) && inst.result().is_some_and(|it| inst.func.bank(it.reg) == Bank::Sgpr);
    is_scalar_work || is_scalar_function || is_wave_copy || LaneTransfer::of(inst).is_some()
}
