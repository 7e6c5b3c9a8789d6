//! Which values can differ between the active threads of a wave. It is a property of values, not of
//! classes: a VGPR may be uniform, and before the copy fixer a virtual SGPR may be divergent.
//!
//! Divergence starts at what is each thread's own, such as an incoming VGPR or private memory. It
//! spreads through operands, into PHIs where threads meet again, and to what is read after a loop
//! that threads leave at different times. The answer errs towards divergent.

use super::{DefUse, DivergentFlow, LaneTransfer, Masks, SccFlow, Site, combines_masks, lanes_read, takes_mask};
use crate::ir::{Function, IdSet, IdVec, Inst, InstRef, Operand, Reg, RegOperand, VReg};
use crate::target::{Bank, Family, Flags, LaneMask, PhysReg, op};

const PRIVATE_ADDRESS_SPACE: u32 = 5;
const FLAT_ADDRESS_SPACE: u32 = 0;

/// What is known against a value. Facts only grow.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Facts {
    /// The lanes that can differ between threads.
    divergent: LaneMask,
    /// Read as a thread mask, it may have some active threads' bits set and others clear.
    mixed: bool,
    /// It is in a VGPR, or computed from one by scalar instructions, so it may end up in a VGPR.
    vector_fed: bool,
}

impl Facts {
    const MIXED: Self = Self { divergent: LaneMask::NONE, mixed: true, vector_fed: false };
    const DIVERGENT: Self = Self { divergent: LaneMask::ALL, mixed: true, vector_fed: true };

    fn join(self, other: Self) -> Self {
        Self {
            divergent: self.divergent | other.divergent,
            mixed: self.mixed | other.mixed,
            vector_fed: self.vector_fed | other.vector_fed,
        }
    }

    fn divergent_if(differs: bool, vector_fed: bool) -> Self {
        if differs { Self::DIVERGENT } else { Self { vector_fed, ..Self::default() } }
    }
}

pub(crate) struct Uniformity {
    pub masks: Masks,
    pub scc: SccFlow,
    pub flow: DivergentFlow,
    values: IdVec<VReg, Facts>,
    /// For the SCC that each instruction sets.
    conditions: IdVec<Inst, Facts>,
}

impl Uniformity {
    pub fn new(func: &Function, def_use: &DefUse) -> Self {
        let known = Self {
            masks: Masks::new(func, def_use),
            scc: SccFlow::new(func),
            flow: DivergentFlow::new(func),
            values: IdVec::filled(func.vregs.len(), Facts::default()),
            conditions: IdVec::filled(func.inst_count(), Facts::default()),
        };
        known.solve(func, def_use, IdVec::default())
    }

    /// The answer, given that the `granted` lanes of each register are uniform whatever their inputs are.
    pub(super) fn knowing(self, func: &Function, def_use: &DefUse, granted: IdVec<VReg, LaneMask>) -> Self {
        let values = IdVec::filled(func.vregs.len(), Facts::default());
        let conditions = IdVec::filled(func.inst_count(), Facts::default());
        Self { values, conditions, ..self }.solve(func, def_use, granted)
    }

    fn solve(self, func: &Function, def_use: &DefUse, granted: IdVec<VReg, LaneMask>) -> Self {
        let was_read = IdSet::with_capacity(func.vregs.len());
        let mut solver = Solver { func, def_use, known: self, granted, was_read, pending: Vec::new() };
        for vreg in func.vregs.ids() {
            solver.raise(Value::Register(vreg), solver.own_facts(vreg));
        }
        func.for_each_working_inst(|inst| {
            solver.first_visit(inst);
            solver.settle();
        });
        solver.known
    }

    /// The lanes that can differ between the threads that are active where the register is defined.
    pub fn divergent_lanes(&self, vreg: VReg) -> LaneMask {
        self.values.get(vreg).map_or(LaneMask::ALL, |facts| facts.divergent)
    }

    pub fn is_divergent(&self, vreg: VReg) -> bool {
        !self.divergent_lanes(vreg).is_empty()
    }

    /// Whether the lanes that the use at `site` names can differ between the threads active there.
    pub fn is_divergent_at(&self, func: &Function, def_use: &DefUse, site: Site) -> bool {
        self.facts_at(func, def_use, site).divergent.overlaps(func.lane_mask(site.operand(func)))
    }

    /// Whether, as a thread mask, the register can be true for some active threads and false for others.
    pub fn is_mixed_mask(&self, vreg: VReg) -> bool {
        self.values[vreg].mixed
    }

    /// Whether the SCC that `producer` sets stands for a condition that can differ between threads.
    pub fn is_divergent_condition(&self, producer: Inst) -> bool {
        !self.conditions[producer].divergent.is_empty()
    }

    /// Whether the use at `site` reads what a loop computed, after threads left it at different times.
    #[inline]
    pub fn leaves_divergent_loop(&self, func: &Function, def_use: &DefUse, site: Site) -> bool {
        if !self.flow.has_divergent_loops() {
            return false;
        }
        let operand = site.operand(func);
        let Some(def) = operand.virtual_reg().and_then(|vreg| def_use.only_def(vreg)) else { return false };
        self.flow.leaves_divergent_loop(def_use.block_of(def.inst), def_use.block_of(site.inst))
            && !def_use.is_undefined(func, operand)
            && def_use.constant(func, operand.into()).is_none()
    }

    fn facts_at(&self, func: &Function, def_use: &DefUse, site: Site) -> Facts {
        self.facts_of(func, def_use, site, site.operand(func))
    }

    #[inline]
    fn facts_of(&self, func: &Function, def_use: &DefUse, site: Site, operand: RegOperand) -> Facts {
        match operand.reg {
            _ if !operand.reads() => Facts::default(),
            Reg::Virtual(vreg) if self.leaves_divergent_loop(func, def_use, site) => {
                self.values[vreg].join(self.scattered(vreg))
            }
            Reg::Virtual(vreg) => self.values[vreg],
            Reg::Physical(reg) if reg.is_vector() => Facts::DIVERGENT,
            Reg::Physical(_) => Facts::MIXED,
        }
    }

    /// The facts of a register whose threads got their values at different times or places.
    fn scattered(&self, vreg: VReg) -> Facts {
        if self.masks.is_mask(vreg) { Facts::MIXED } else { Facts::DIVERGENT }
    }
}

#[derive(Clone, Copy)]
enum Value {
    Register(VReg),
    Condition(Inst),
}

/// Visits each instruction once, in layout order. Facts that arrive later, around a loop, spread one
/// operand at a time, so that a wide PHI is never read whole again.
struct Solver<'f> {
    func: &'f Function,
    def_use: &'f DefUse,
    known: Uniformity,
    granted: IdVec<VReg, LaneMask>,
    was_read: IdSet<VReg>,
    /// The values whose facts have grown since their readers saw them.
    pending: Vec<Value>,
}

impl Solver<'_> {
    fn first_visit(&mut self, inst: InstRef) {
        let is_transfer = LaneTransfer::of(inst).is_some();
        let (mut differs, mut inputs) = (false, Facts::default());
        for (index, operand) in inst.regs().filter(|(_, operand)| operand.reads()) {
            match operand.reg {
                Reg::Virtual(vreg) => _ = self.was_read.insert(vreg),
                Reg::Physical(reg) if is_wave_state(reg) => continue,
                Reg::Physical(_) => {}
            }
            let input = self.known.facts_of(self.func, self.def_use, Site::new(inst.id, index), operand);
            if input == Facts::default() {
                continue;
            }
            if is_transfer {
                self.spread(inst, index, input);
            } else {
                differs = differs || tells_threads_apart(inst, index, input);
                inputs = inputs.join(input);
            }
        }
        if inputs != Facts::default() {
            self.spread_to_results(inst, differs, inputs);
        }
    }

    /// What holds of a register whatever its inputs are.
    fn own_facts(&self, vreg: VReg) -> Facts {
        let bank = self.func.class(vreg).bank();
        let is_vector = bank != Bank::Sgpr;
        let Some(site) = self.def_use.only_def(vreg) else {
            return if is_vector { Facts::DIVERGENT } else { Facts::MIXED };
        };
        let def = self.func.inst(site.inst);
        if is_vector && is_own_to_each_thread(def) {
            return Facts::DIVERGENT;
        }
        if def.is_phi() && self.known.flow.is_join(self.def_use.block_of(def.id)) {
            // Scalar data keeps one path's value for the threads whose path gave none. A VGPR or a mask does not.
            let is_shared = !is_vector && !self.known.masks.is_mask(vreg);
            let inputs = def.incoming().map(|(_, input, _)| input);
            let mut given = inputs
                .filter(|&input| !is_shared || !self.def_use.is_undefined(self.func, input))
                .map(RegOperand::as_use);
            if given.next().is_some_and(|first| given.any(|other| other != first)) {
                return self.known.scattered(vreg);
            }
        }
        let mixed = if is_vector { bank != Bank::Boolean } else { !self.makes_even_masks(def, site.index()) };
        Facts { divergent: LaneMask::NONE, mixed, vector_fed: is_vector }
    }

    /// Whether result `index` has one bit for all active threads, given inputs that do not tell them apart.
    fn makes_even_masks(&self, def: InstRef, index: usize) -> bool {
        let func = self.func;
        let mask_lanes = func.target.wave.mask_class().lanes();
        let is_even = |operand: &Operand| match *operand {
            Operand::Reg(reg) => func.lanes(reg) == func.reg_lanes(reg.reg),
            Operand::Imm(bits) => bits == 0 || bits == -1 || mask_lanes == 2 && bits == 0xffff_ffff,
            _ => def.is_phi(),
        };
        let is_comparison =
            def.spec(index).is_some_and(|spec| spec.is_thread_mask()) && !def.is(Flags::DPP | Flags::NEVER_UNIFORM);
        def.opcode() == op::IMPLICIT_DEF
            || is_comparison && (def.is(Flags::VALU) || index > 0)
            || combines_masks(def)
                && def.result().is_some_and(|result| func.lanes(result) == mask_lanes)
                && def.operands().iter().all(is_even)
    }

    fn raise(&mut self, value: Value, mut facts: Facts) {
        let known = match value {
            Value::Register(vreg) => {
                facts.divergent &=
                    self.func.class(vreg).lane_mask() & !self.granted.get(vreg).copied().unwrap_or_default();
                if self.known.masks.is_only_mask(vreg) {
                    facts = Facts { mixed: facts.mixed, ..Facts::default() };
                }
                &mut self.known.values[vreg]
            }
            Value::Condition(inst) => &mut self.known.conditions[inst],
        };
        if known.join(facts) != *known {
            *known = known.join(facts);
            if !matches!(value, Value::Register(vreg) if !self.was_read.contains(vreg)) {
                self.pending.push(value);
            }
        }
    }

    fn settle(&mut self) {
        let (func, def_use) = (self.func, self.def_use);
        while let Some(value) = self.pending.pop() {
            match value {
                Value::Register(vreg) => {
                    for &site in &def_use.uses[vreg] {
                        self.spread(func.inst(site.inst), site.index(), self.known.facts_at(func, def_use, site));
                    }
                }
                Value::Condition(producer) => {
                    let facts = self.known.conditions[producer];
                    for reader in 0..self.known.scc.readers[producer].len() {
                        let reader = func.inst(self.known.scc.readers[producer][reader]);
                        self.spread_to_results(reader, !facts.divergent.is_empty(), Facts { mixed: false, ..facts });
                    }
                }
            }
        }
    }

    /// Lets the facts of operand `index` reach what the instruction defines.
    fn spread(&mut self, inst: InstRef, index: usize, input: Facts) {
        let Some((transfer, step)) =
            LaneTransfer::of(inst).and_then(|transfer| Some((transfer, transfer.move_from(index)?)))
        else {
            return self.spread_to_results(inst, tells_threads_apart(inst, index, input), input);
        };
        let divergent = step.forward(input.divergent);
        let differs = || !divergent.is_empty() || input.mixed && takes_mask(inst, index);
        let Some(result) = transfer.result.virtual_reg() else {
            return self.raise(Value::Condition(inst.id), Facts::divergent_if(differs(), true));
        };
        let facts = if step.converts && self.func.class(result).is_sgpr() {
            Facts { mixed: !divergent.is_empty(), ..Facts::default() }
        } else if step.converts {
            Facts::divergent_if(differs(), true)
        } else if input.vector_fed
            && inst.is_phi()
            && self.known.flow.is_join(self.def_use.block_of(inst.id))
            && self.func.class(result).is_sgpr()
        {
            input.join(self.known.scattered(result))
        } else {
            Facts { divergent, mixed: input.mixed || !divergent.is_empty(), ..input }
        };
        self.raise(Value::Register(result), facts);
    }

    fn spread_to_results(&mut self, inst: InstRef, differs: bool, input: Facts) {
        let is_scalar = !inst.is(Flags::VALU | Flags::TERMINATOR | Flags::CALL) && !inst.is_inline_asm();
        let is_data =
            |result: RegOperand| result.virtual_reg().is_some_and(|vreg| !self.known.masks.is_only_mask(vreg));
        let tests_data = is_scalar && inst.result().is_none_or(is_data);
        let data = Facts::divergent_if(differs, input.vector_fed);
        for (index, def) in inst.regs().filter(|(_, operand)| operand.is_def()) {
            let Some(vreg) = def.virtual_reg() else {
                if tests_data && def.overlaps(PhysReg::SCC) {
                    self.raise(Value::Condition(inst.id), data);
                }
                continue;
            };
            let facts = match self.func.class(vreg).is_sgpr() {
                true if inst.spec(index).is_some_and(|spec| spec.is_thread_mask()) => {
                    Facts { mixed: differs, ..Facts::default() }
                }
                true if !is_scalar => Facts::default(),
                _ => Facts { mixed: differs || input.mixed && combines_masks(inst), ..data },
            };
            self.raise(Value::Register(vreg), facts);
        }
    }
}

/// EXEC and MODE are the same for all threads, and SCC's facts follow [`SccFlow`].
fn is_wave_state(reg: PhysReg) -> bool {
    PhysReg::EXEC.contains(reg) || PhysReg::MODE.contains(reg) || PhysReg::SCC.contains(reg)
}

/// Whether operand `index`, which is no source of a transfer, can give threads different values.
fn tells_threads_apart(inst: InstRef, index: usize, input: Facts) -> bool {
    !input.divergent.is_empty() && input.divergent.overlaps(lanes_read(inst, index))
        || input.mixed && takes_mask(inst, index)
}

/// Whether the instruction can give threads different vector results for the same inputs.
fn is_own_to_each_thread(inst: InstRef) -> bool {
    use Family::*;
    let may_be_private = || {
        let mut spaces = inst.memory_accesses().map(|access| access.address_space()).peekable();
        spaces.peek().is_none() || spaces.any(|space| matches!(space, PRIVATE_ADDRESS_SPACE | FLAT_ADDRESS_SPACE))
    };
    let by_kind = Flags::NEVER_UNIFORM
        | Flags::CONVERGENT
        | Flags::DPP
        | Flags::ATOMIC
        | Flags::STORES
        | Flags::SCRATCH
        | Flags::WMMA
        | Flags::VINTERP
        | Flags::LDSDIR
        | Flags::IMAGE
        | Flags::SPILL
        | Flags::SIDE_EFFECTS;
    let by_thread_index = matches!(
        inst.opcode().family(),
        GLOBAL_LOAD_DWORD_ADDTID
            | DS_READ_ADDTID_B32
            | V_MOVRELS_B32
            | V_PERMLANE16_B32
            | V_PERMLANEX16_B32
            | V_PERMLANE64_B32
    );
    let is_opaque = LaneTransfer::of(inst).is_none() && !inst.is(Flags::VALU | Flags::VMEM | Flags::DS);
    inst.is(by_kind)
        || by_thread_index
        || is_opaque
        || inst.is(Flags::VMEM) && !inst.is(Flags::GLOBAL) && may_be_private()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;

    const INPUTS: &str = "bb.0:
        %own:vgpr_32 = COPY $vgpr0
        %shared:sreg_32 = COPY $sgpr0
        %some:sreg_32_xm0_xexec = V_CMP_EQ_U32_e64 %own, 0, implicit $exec
    ";

    /// The registers of `body` that are divergent.
    fn divergent(body: &str) -> Vec<String> {
        let func = parse_function(&format!("{INPUTS}{body}"));
        let def_use = DefUse::new(&func);
        let uniformity = Uniformity::new(&func, &def_use);
        func.vregs
            .ids()
            .skip(3)
            .filter(|&vreg| uniformity.is_divergent(vreg))
            .map(|vreg| func.show(vreg).to_string())
            .collect()
    }

    #[test]
    fn it_follows_operands_and_not_classes() {
        let body = "%a:vgpr_32 = V_MUL_LO_U32_e64 %shared, 3, implicit $exec
            %b:sreg_32 = COPY %own
            %pair:vreg_64 = REG_SEQUENCE %a, %subreg.sub0, %b, %subreg.sub1
            %low:sreg_32 = COPY %pair.sub0
            %first:sreg_32_xm0 = V_READFIRSTLANE_B32 %own, implicit $exec
            S_CMP_EQ_U32 %b, 0, implicit-def $scc
            %chosen:sreg_32 = S_CSELECT_B32 1, 2, implicit $scc";
        assert_eq!(divergent(body), ["%b", "%pair", "%chosen"]);
    }

    #[test]
    fn a_select_differs_only_if_its_mask_is_mixed() {
        let body = "%all:sreg_32 = V_CMP_EQ_U32_e64 %shared, 0, implicit $exec
            %none:sreg_32_xm0_xexec = S_XOR_B32 %all, -1, implicit-def dead $scc
            %a:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, 2, %none, implicit $exec
            %b:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, 2, %some, implicit $exec
            %bits:sreg_32_xm0_xexec = S_MOV_B32 5
            %c:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, 2, %bits, implicit $exec";
        assert_eq!(divergent(body), ["%b", "%c"]);
    }

    #[test]
    fn phis_differ_where_threads_meet_and_not_at_a_scalar_join_within() {
        let body = "%one:sreg_32 = S_MOV_B32 1
            %rest:sreg_32 = SI_IF %some, %bb.4, implicit-def $exec, implicit-def $scc, implicit $exec
          bb.1:
            S_CBRANCH_SCC1 %bb.3, implicit undef $scc
          bb.2:
          bb.3:
            %inner:sreg_32 = PHI %one, %bb.1, %shared, %bb.2
          bb.4:
            %outer:sreg_32 = PHI %one, %bb.0, %inner, %bb.3
            %same:sreg_32 = PHI %one, %bb.0, %one, %bb.3
            SI_END_CF %rest, implicit-def $exec, implicit-def $scc, implicit $exec";
        assert_eq!(divergent(body), ["%outer"]);
    }

    #[test]
    fn a_counter_differs_only_after_the_loop_that_threads_leave_apart() {
        let body = "%zero:sreg_32 = S_MOV_B32 0
          bb.1:
            %count:sreg_32 = PHI %zero, %bb.0, %next, %bb.1
            %left:sreg_32 = PHI %zero, %bb.0, %gone, %bb.1
            %next:sreg_32 = S_ADD_I32 %count, 1, implicit-def dead $scc
            %done:sreg_32 = V_CMP_GT_U32_e64 %next, %own, implicit $exec
            %gone:sreg_32 = SI_IF_BREAK %done, %left, implicit-def dead $scc
            SI_LOOP %gone, %bb.1, implicit-def $exec, implicit-def $scc, implicit $exec
          bb.2:
            %restored:sreg_32 = PHI %gone, %bb.1
            SI_END_CF %restored, implicit-def $exec, implicit-def $scc, implicit $exec
            %after:sreg_32 = S_MUL_I32 %next, 3";
        assert_eq!(divergent(body), ["%after"]);
    }
}
