//! Estimates what each connected group of uniform instructions costs on the VALU, and what it would cost on the SALU.
//!
//! The costs are a simple model, in which the VALU is the scarce unit. An instruction counts [`ITERATIONS`] times for
//! each loop around it.

use std::fmt;
use std::ops::AddAssign;

use rustc_hash::FxHashMap;

use super::to_salu::{Analyses, Translation};
use crate::analysis::{Dominators, LaneTransfer, Loops, Site, is_legal};
use crate::ir::{Function, IdSet, IdVec, Inst, InstRef, Operand, VReg};
use crate::passes::optional::{counted, length};
use crate::target::{Family, File, Flags, op};

const SCALAR: u64 = 1;
/// The cost of a VALU instruction for each 32 threads.
const VECTOR: u64 = 4;
/// How many times slower the full multiplies and the 64-bit shifts are.
const SLOW: u64 = 4;
const ITERATIONS: u64 = 8;
const MAX_DEPTH: u32 = 6;

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    units: u64,
    vector_instructions: u64,
}

impl Cost {
    /// Whether `self` is cheaper than `other`, and also has no more VALU instructions.
    pub fn is_below(self, other: Self) -> bool {
        self.units < other.units && self.vector_instructions <= other.vector_instructions
    }

    fn times(self, count: u64) -> Self {
        Self { units: self.units * count, vector_instructions: self.vector_instructions * count }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.units += other.units;
        self.vector_instructions += other.vector_instructions;
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "cost {} ({} on the VALU)", self.units, counted(self.vector_instructions, "instruction"))
    }
}

#[derive(Default)]
pub(super) struct Group {
    pub members: Vec<Inst>,
    pub vector: Cost,
    pub scalar: Cost,
}

pub(super) fn groups(func: &Function, analyses: &Analyses, translations: &[Translation]) -> Vec<Group> {
    let loops = Loops::new(analyses.cfg, &Dominators::new(analyses.cfg));
    let needs = needs(func, analyses, &translations.iter().map(|translation| translation.inst).collect());
    let vector = Cost { units: VECTOR * u64::from(func.target.wave.threads() / 32), vector_instructions: 1 };
    let scalar = Cost { units: SCALAR, vector_instructions: 0 };
    let old_cost = |inst: InstRef| {
        let cost = vector.times(length(inst).into());
        Cost { units: cost.units * if is_slow(inst) { SLOW } else { 1 }, ..cost }
    };
    let mut groups: Vec<Group> = translations.iter().map(|_| Group::default()).collect();
    for (translation, leader) in translations.iter().zip(leaders(translations)) {
        let (group, inst) = (&mut groups[leader], func.inst(translation.inst));
        let iterations = |inst| ITERATIONS.pow(loops.depth(analyses.def_use.block_of(inst)).min(MAX_DEPTH));
        group.members.push(inst.id);
        group.vector += old_cost(inst).times(iterations(inst.id));
        let has_one_use =
            |compare: &Inst| result(func.inst(*compare)).is_some_and(|mask| analyses.def_use.uses[mask].len() == 1);
        if let Some(compare) = translation.comparison.filter(has_one_use) {
            group.vector += vector.times(iterations(compare));
        }
        let count = |flags| translation.insts.iter().filter(|new| new.desc.is(flags)).count() as u64;
        let copied = result(inst).filter(|&vreg| needs[vreg] == OperandDemand::Vgpr);
        let copies = copied.map_or(0, |vreg| func.class(vreg).lanes().div_ceil(2).into());
        // The SALU waits for each value that is read back.
        group.scalar += scalar.times((count(Flags::SALU) + count(Flags::VALU)) * iterations(inst.id));
        group.scalar += vector.times((count(Flags::VALU) + copies) * iterations(inst.id));
    }
    groups.retain(|group| !group.members.is_empty());
    groups
}

fn result(inst: InstRef) -> Option<VReg> {
    inst.result()?.virtual_reg()
}

fn is_slow(inst: InstRef) -> bool {
    use Family::*;
    matches!(
        inst.opcode().family(),
        V_MUL_LO_U32
            | V_MUL_HI_U32
            | V_MUL_HI_I32
            | V_MAD_U64_U32
            | V_MAD_I64_I32
            | V_LSHLREV_B64
            | V_LSHRREV_B64
            | V_ASHRREV_I64
    )
}

/// For each translation, the position of the first in its group.
fn leaders(translations: &[Translation]) -> Vec<usize> {
    fn find(leaders: &mut [usize], mut at: usize) -> usize {
        while leaders[at] != at {
            leaders[at] = leaders[leaders[at]];
            at = leaders[at];
        }
        at
    }
    let positions: FxHashMap<_, _> = translations.iter().zip(0..).map(|(it, at)| (it.inst, at)).collect();
    let mut leaders = Vec::from_iter(0..translations.len());
    for (at, translation) in translations.iter().enumerate() {
        for feeder in &translation.feeders {
            let (a, b) = (find(&mut leaders, at), find(&mut leaders, positions[feeder]));
            leaders[a.max(b)] = a.min(b);
        }
    }
    (0..translations.len()).map(|at| find(&mut leaders, at)).collect()
}

/// How the instructions that stay on the VALU use a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OperandDemand {
    Nothing,
    /// All of them could read an SGPR instead.
    Value,
    Vgpr,
}

fn needs(func: &Function, analyses: &Analyses, moved: &IdSet<Inst>) -> IdVec<VReg, OperandDemand> {
    let mut needs = IdVec::filled(func.vregs.len(), OperandDemand::Vgpr);
    for inst in analyses.cfg.order.iter().flat_map(|&block| func.block_insts(block)).rev() {
        let Some(vreg) = result(inst).filter(|_| moved.contains(inst.id) || LaneTransfer::of(inst).is_some()) else {
            continue;
        };
        let need_at = |&site: &Site| {
            let user = func.inst(site.inst);
            match result(user).map(|passed_to| needs[passed_to]) {
                _ if moved.contains(user.id) => OperandDemand::Nothing,
                Some(need) if user.opcode() == op::COPY => need,
                Some(OperandDemand::Nothing) if LaneTransfer::of(user).is_some() && !user.is_phi() => {
                    OperandDemand::Nothing
                }
                _ if takes_sgpr(user, site.index()) => OperandDemand::Value,
                _ => OperandDemand::Vgpr,
            }
        };
        needs[vreg] = analyses.def_use.uses[vreg].iter().map(need_at).max().unwrap_or(OperandDemand::Nothing);
    }
    needs
}

fn takes_sgpr(user: InstRef, index: usize) -> bool {
    user.is(Flags::VALU)
        && user.operands()[index].reg().is_some_and(|old| {
            let mut operands = user.to_new().operands;
            operands[index] = Operand::from(File::SGPR.tuple(0, user.func.lanes(old).div_ceil(2)));
            is_legal(user.func, user.desc(), &operands)
        })
}
