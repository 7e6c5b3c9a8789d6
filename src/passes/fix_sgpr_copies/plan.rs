//! Decides which scalar instructions move to the VALU, and records the reason for each.
//!
//! An instruction with a divergent input must move. One with a uniform input from a VGPR may stay, and read that input
//! with a readfirstlane. Such instructions are grouped into webs, which are connected by the values that they pass to
//! each other. Each web moves or stays as a whole, whichever costs less.

use std::fmt;

use rustc_hash::FxHashSet;

use crate::analysis::{DefUse, FlagPolicy, LaneTransfer, Lanes, Site, Uniformity, ValueTracking, takes_mask};
use crate::ir::{Function, IdSet, IdVec, Inst, InstRef, RegOperand, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::valu_forms::ValuForm;
use crate::target::{Bank, Flags, LaneMask, PhysReg, RegClass, class, op};

/// Keeping this many operations on the SALU is worth one extra instruction, because the SALU runs alongside the VALU
/// and needs no VGPRs.
const SCALAR_OPERATIONS_PER_INSTRUCTION: u32 = 8;

/// A readfirstlane counts as this many instructions, since the SALU must wait for the VALU.
const READ_BACK_COST: u32 = 2;

/// Why a scalar instruction moved to the VALU, or stayed although it has an input in a VGPR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Divergent,
    /// The choice was made by cost. These are the size of the web, and the extra instructions that each choice needs.
    Weighed {
        operations: u32,
        extra_if_scalar: u32,
        extra_if_vector: u32,
    },
}

impl Reason {
    pub fn moves(self) -> bool {
        match self {
            Self::Divergent => true,
            Self::Weighed { operations, extra_if_scalar, extra_if_vector } => {
                extra_if_vector + operations / SCALAR_OPERATIONS_PER_INSTRUCTION <= extra_if_scalar
            }
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self::Weighed { operations, extra_if_scalar, extra_if_vector } = *self else {
            return out.write_str("it moves to a VGPR, since it can differ between threads");
        };
        let choice = if self.moves() { "moves to a VGPR" } else { "stays in an SGPR, behind a readfirstlane" };
        write!(
            out,
            "it is uniform and {choice}: for its web of {operations} operations, the SALU costs {extra_if_scalar} \
             more and the VALU {extra_if_vector}"
        )
    }
}

pub(crate) struct Plan {
    pub uniformity: Uniformity,
    reasons: IdVec<Inst, Option<Reason>>,
    /// The registers that change class, with their new classes.
    pub(super) new_classes: Vec<(VReg, RegClass)>,
}

impl Plan {
    pub fn new(func: &Function, def_use: &DefUse, uniformity: Uniformity) -> Result<Self, Diagnostic> {
        let (reasons, forced) = (IdVec::filled(func.inst_count(), None), IdSet::with_capacity(func.vregs.len()));
        let mut planner = Planner { func, def_use, uniformity: &uniformity, reasons, forced };
        let mut scalar = Vec::with_capacity(func.inst_count());
        func.all_insts().filter(|&inst| !is_vector_work(inst)).for_each(|inst| scalar.push(inst));
        for &inst in &scalar {
            if planner.is_divergent(inst) {
                planner.force(inst);
            }
        }
        planner.weigh_webs(&scalar);
        let new_classes = planner.new_classes()?;
        Ok(Self { reasons: planner.reasons, uniformity, new_classes })
    }

    /// Why `inst` moves or stays. `None` if it is not a scalar instruction, or if no VGPR feeds it.
    pub fn reason(&self, inst: Inst) -> Option<Reason> {
        self.reasons[inst]
    }

    pub fn moves(&self, inst: Inst) -> bool {
        self.reasons[inst].is_some_and(Reason::moves)
    }
}

struct Planner<'a> {
    func: &'a Function,
    def_use: &'a DefUse,
    uniformity: &'a Uniformity,
    reasons: IdVec<Inst, Option<Reason>>,
    /// The results of the instructions that must move.
    forced: IdSet<VReg>,
}

/// Instructions that move or stay together.
#[derive(Default)]
struct Web {
    members: Vec<Inst>,
    /// The VGPR values that the web reads. Each needs only one readfirstlane, however often it is read.
    inputs: FxHashSet<RegOperand>,
    /// The instructions outside the web whose SCC it reads. Each such SCC is turned into a mask only once.
    conditions: FxHashSet<Inst>,
    operations: u32,
    extra_if_scalar: u32,
    extra_if_vector: u32,
}

fn is_vector_work(inst: InstRef) -> bool {
    let fills_vector = || inst.result().is_some_and(|result| inst.func.bank(result.reg).is_vector());
    inst.is(Flags::VALU | Flags::VMEM | Flags::DS) && !inst.is(Flags::PSEUDO_SCALAR)
        || inst.is(Flags::COPY_LIKE) && fills_vector()
}

/// Whether `inst` is `$scc = COPY %mask`.
pub(super) fn sets_scc_from_mask(inst: InstRef) -> bool {
    inst.opcode() == op::COPY && inst.writes_phys(PhysReg::SCC)
}

/// Whether `inst` is `%mask = COPY $scc`.
pub(super) fn copies_scc(inst: InstRef) -> bool {
    inst.opcode() == op::COPY && inst.reads_phys(PhysReg::SCC)
}

impl Planner<'_> {
    /// The result of `inst`, if it is a virtual SGPR that holds data and not just a thread mask.
    #[inline(always)]
    fn data_result(&self, inst: InstRef) -> Option<VReg> {
        let result = inst.result()?.virtual_reg()?;
        (self.func.class(result).is_sgpr() && !self.uniformity.masks.is_only_mask(result)).then_some(result)
    }

    /// Whether `inst` is a scalar instruction that could instead run once for each thread.
    fn is_scalar_work(&self, inst: InstRef) -> bool {
        let is_copy = LaneTransfer::of(inst).is_some() || inst.opcode().is_mode_copy();
        let is_per_thread = inst.is(Flags::SALU | Flags::SMEM | Flags::PSEUDO_SCALAR)
            && !inst.is(Flags::TERMINATOR | Flags::CALL | Flags::SIDE_EFFECTS | Flags::STORES | Flags::CONVERGENT)
            && inst.physical_regs().all(|(reg, operand)| operand.is_use() || reg == PhysReg::SCC);
        let is_comparison = is_per_thread && inst.result().is_none() && inst.writes_phys(PhysReg::SCC);
        sets_scc_from_mask(inst)
            || is_comparison
            || (is_copy || is_per_thread) && self.data_result(inst).is_some()
            || self.selects_masks(inst)
    }

    /// Whether the instruction turns SCC into a thread mask. Moving it only replaces SCC with a mask.
    fn selects_masks(&self, inst: InstRef) -> bool {
        (copies_scc(inst) || matches!(inst.opcode(), op::S_CSELECT_B32 | op::S_CSELECT_B64))
            && inst.result().and_then(RegOperand::virtual_reg).is_some_and(|result| {
                self.uniformity.masks.is_only_mask(result) || self.func.class(result).bank() == Bank::Boolean
            })
    }

    fn is_divergent(&self, inst: InstRef) -> bool {
        let uniformity = self.uniformity;
        let reads_divergent_scc =
            uniformity.scc.producer(inst.id).is_some_and(|producer| uniformity.is_divergent_condition(producer));
        let defines_divergent = self.data_result(inst).is_some_and(|result| uniformity.is_divergent(result));
        (defines_divergent || reads_divergent_scc || uniformity.is_divergent_condition(inst.id))
            && self.is_scalar_work(inst)
    }

    fn force(&mut self, inst: InstRef) {
        self.reasons[inst.id] = Some(Reason::Divergent);
        if let Some(result) = self.data_result(inst).filter(|&result| self.def_use.only_def(result).is_some()) {
            self.forced.insert(result);
        }
    }

    /// Whether `inst` is uniform and has a VALU form, so that cost decides where it runs.
    fn has_choice(&self, inst: InstRef) -> bool {
        self.reasons[inst.id] != Some(Reason::Divergent)
            && self.is_scalar_work(inst)
            && (!inst.is(Flags::SALU | Flags::SMEM) || ValuForm::of(inst.desc()).is_some())
            && !inst.is_bundled()
    }

    /// Whether the operand is in a VGPR whatever the webs decide, and is not a constant.
    fn is_vector(&self, operand: RegOperand) -> bool {
        let is_forced = |vreg| self.forced.contains(vreg);
        (self.func.bank(operand.reg).is_vector() || operand.virtual_reg().is_some_and(is_forced))
            && self.def_use.constant(self.func, operand.into()).is_none()
    }

    /// Whether `inst` reads a VGPR, and so is a candidate for moving. An undefined input does not count.
    fn is_fed_by_vector(&self, inst: InstRef) -> bool {
        let counts = |operand| inst.opcode() == op::COPY || !self.def_use.is_undefined(self.func, operand);
        sets_scc_from_mask(inst)
            || inst.reads().any(|operand| self.is_vector(operand) && counts(operand)) && !self.selects_masks(inst)
    }

    /// The instructions that read the data or the SCC that `inst` defines.
    fn users(&self, inst: InstRef) -> impl Iterator<Item = Inst> {
        let of_result = self.data_result(inst).map_or(&[][..], |result| &self.def_use.uses[result]);
        let of_data = of_result.iter().map(|site| site.inst).filter(|&user| !self.selects_masks(self.func.inst(user)));
        of_data.chain(self.uniformity.scc.readers[inst.id].iter().copied())
    }

    /// The instructions whose data or SCC `inst` reads.
    fn feeders(&self, inst: InstRef) -> impl Iterator<Item = Inst> {
        let defs =
            inst.reads().filter_map(|operand| self.def_use.only_def(operand.virtual_reg()?)).map(|site| site.inst);
        defs.chain(self.uniformity.scc.producer(inst.id))
    }

    fn weigh_webs(&mut self, scalar: &[InstRef]) {
        let func = self.func;
        let is_start = |inst: &&InstRef| self.reasons[inst.id].is_none() && self.is_fed_by_vector(**inst);
        let mut pending = Vec::from_iter(scalar.iter().filter(is_start).map(|inst| inst.id));
        let mut undecided = IdSet::with_capacity(func.inst_count());
        while let Some(inst) = pending.pop() {
            if !undecided.contains(inst) && self.has_choice(func.inst(inst)) {
                undecided.insert(inst);
                self.users(func.inst(inst)).for_each(|user| pending.push(user));
            }
        }

        let mut reached = IdSet::with_capacity(func.inst_count());
        for first in undecided.iter() {
            if reached.contains(first) {
                continue;
            }
            let mut web = Web::default();
            pending.push(first);
            while let Some(inst) = pending.pop() {
                if reached.insert(inst) {
                    self.add_costs(&mut web, func.inst(inst), &undecided);
                    let neighbours = self.users(func.inst(inst)).chain(self.feeders(func.inst(inst)));
                    neighbours.filter(|&next| undecided.contains(next)).for_each(|next| pending.push(next));
                }
            }
            let Web { members, operations, extra_if_scalar, extra_if_vector, .. } = web;
            for member in members {
                self.reasons[member] = Some(Reason::Weighed { operations, extra_if_scalar, extra_if_vector });
            }
        }
    }

    fn add_costs(&self, web: &mut Web, inst: InstRef, undecided: &IdSet<Inst>) {
        let func = self.func;
        let dwords = |operand: RegOperand| func.lanes(operand).div_ceil(2);
        web.members.push(inst.id);

        let is_transfer = LaneTransfer::of(inst).is_some();
        for operand in
            inst.reads().filter(|&operand| !self.def_use.is_undefined(func, operand) || inst.opcode() == op::COPY)
        {
            let def = operand.virtual_reg().and_then(|vreg| self.def_use.only_def(vreg));
            if self.is_vector(operand) {
                let is_high_half = operand.sub.offset() % 2;
                web.extra_if_scalar += if web.inputs.insert(operand.as_use()) {
                    READ_BACK_COST * dwords(operand) + is_high_half
                } else {
                    0
                };
            } else if is_transfer && def.is_some_and(|def| !undecided.contains(def.inst)) && !sets_scc_from_mask(inst) {
                web.extra_if_vector +=
                    if self.def_use.constant(func, operand.into()).is_some() { 0 } else { dwords(operand) };
            }
        }

        // Turning a mask into SCC, or SCC into a mask, takes one scalar instruction.
        let scc = &self.uniformity.scc;
        web.extra_if_scalar += u32::from(sets_scc_from_mask(inst) || self.selects_masks(inst));
        let scalar_condition = scc.producer(inst.id).filter(|&producer| !undecided.contains(producer));
        web.extra_if_vector += u32::from(scalar_condition.is_some_and(|producer| web.conditions.insert(producer)));

        if let Some(form) = ValuForm::of(inst.desc()).filter(|_| !self.selects_masks(inst)) {
            let widest = inst
                .regs()
                .map(|(_, operand)| operand)
                .filter(|operand| operand.virtual_reg().is_some())
                .map(dwords)
                .max();
            let scalar_length = if inst.desc().is_real() { 1 } else { 2 };
            web.operations += 1;
            web.extra_if_vector += form.inst_count(widest.unwrap_or(1)).saturating_sub(scalar_length);
            web.extra_if_vector +=
                u32::from(inst.result().is_some() && scc.is_read(inst.id) && !matches!(form, ValuForm::Add { .. }));
        }

        let Some(result) = self.data_result(inst) else { return };
        let (mut as_vector, mut as_scalar) = (0, 0);
        for &site in self.def_use.uses[result].iter().filter(|site| !undecided.contains(site.inst)) {
            let widest = match self.bank_needed(site) {
                Some(Bank::Vgpr) => &mut as_vector,
                Some(Bank::Sgpr) => &mut as_scalar,
                _ => continue,
            };
            *widest = dwords(site.operand(func)).max(*widest);
        }
        web.extra_if_scalar += as_vector;
        web.extra_if_vector += READ_BACK_COST * as_scalar;
    }

    /// The only bank that the use at `site` can read, if there is only one.
    fn bank_needed(&self, site: Site) -> Option<Bank> {
        let user = self.func.inst(site.inst);
        let is_forced = self.reasons[user.id] == Some(Reason::Divergent);
        if takes_mask(user, site.index()) || user.is_inline_asm() {
            return Some(Bank::Sgpr);
        }
        if let Some(transfer) = LaneTransfer::of(user) {
            let to_vector = is_forced || self.func.bank(transfer.result.reg) != Bank::Sgpr;
            return Some(if to_vector { Bank::Vgpr } else { Bank::Sgpr });
        }
        let class = user.spec(site.index())?.class(self.func.target.wave)?;
        let is_either = class.takes_sgprs() && !class.is_sgpr();
        (!is_forced && !is_either).then(|| if class.is_sgpr() { Bank::Sgpr } else { Bank::Vgpr })
    }

    fn new_classes(&self) -> Result<Vec<(VReg, RegClass)>, Diagnostic> {
        let func = self.func;
        let (mut new_classes, mut copies) = (Vec::new(), Vec::new());
        for (inst, _) in self.reasons.iter().filter(|(_, reason)| reason.is_some_and(Reason::moves)) {
            let inst = func.inst(inst);
            let Some(result) = self.data_result(inst) else { continue };
            if self.def_use.only_def(result).is_none() || inst.result().is_some_and(|result| !result.sub.is_whole()) {
                let message = format!("{} must move to a VGPR, but it is not in SSA form", func.show(result));
                return Err(inst.operand_diagnostic(0, Kind::Unsupported, message));
            }
            let may_be_half = func.target.true16 && func.class(result).lanes() == 2;
            if may_be_half && matches!(inst.opcode(), op::COPY | op::PHI) && !copies_scc(inst) {
                copies.push(result);
                continue;
            }
            let is_half = may_be_half
                && matches!(ValuForm::of(inst.desc()), Some(ValuForm::Same(opcode))
                    if func.isa().desc(opcode).operands()[0].class(func.target.wave) == Some(class::VGPR_16));
            let new_class = func.target.vgpr_class(if is_half { 1 } else { func.class(result).lanes() });
            new_classes.push((
                result,
                new_class
                    .ok_or_else(|| inst.operand_diagnostic(0, Kind::Unsupported, "no VGPR class has this width"))?,
            ));
        }
        if !copies.is_empty() {
            let live = Lanes::live_in_each(func, self.def_use, FlagPolicy::Obey, &copies);
            let new_class = |live| if live == LaneMask::lane(0) { class::VGPR_16 } else { class::VGPR_32 };
            new_classes.extend(copies.into_iter().zip(live.into_iter().map(new_class)));
        }
        // No 16-bit SGPR can be allocated, so one that stays scalar takes a whole register.
        let moves = |&vreg: &VReg| {
            self.def_use.only_def(vreg).is_some_and(|def| self.reasons[def.inst].is_some_and(Reason::moves))
        };
        let halves = func.vregs.ids().filter(|&vreg| func.class(vreg).is_sgpr() && func.class(vreg).bits() == 16);
        new_classes.extend(halves.filter(|vreg| !moves(vreg)).map(|vreg| (vreg, class::SREG_32)));
        Ok(new_classes)
    }
}

/// The register class for `lanes` lanes in `bank`. A 16-bit scalar value takes a whole SGPR.
pub(super) fn class_of(bank: Bank, lanes: u32) -> RegClass {
    let class = if bank == Bank::Sgpr { RegClass::sgpr(lanes.max(2)) } else { RegClass::vgpr(lanes) };
    class.expect("each width of a class or an index has a class in both banks")
}
