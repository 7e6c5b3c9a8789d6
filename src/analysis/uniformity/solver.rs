//! Where divergence starts, and how it spreads to a fixed point.

use super::divergence::{Facts, Uniformity};
use crate::analysis::{
    DefUse, DivergentFlow, LaneTransfer, Masks, SccFlow, Site, combines_masks, lanes_read, takes_mask,
};
use crate::ir::{Function, IdSet, IdVec, Inst, InstRef, Operand, Reg, RegOperand, VReg};
use crate::target::{Bank, Family, Flags, LaneMask, PhysReg, op};

const PRIVATE_ADDRESS_SPACE: u32 = 5;
const FLAT_ADDRESS_SPACE: u32 = 0;

impl Uniformity {
    pub fn new(func: &Function, def_use: &DefUse) -> Self {
        let known = Self {
            masks: Masks::new(func, def_use),
            scc: SccFlow::new(func),
            flow: DivergentFlow::new(func),
            values: IdVec::filled(func.vregs.len(), Facts::default()),
            conditions: IdVec::filled(func.inst_count(), Facts::default()),
        };
        solve(func, def_use, known, IdVec::default())
    }

    /// The answer, given that the `granted` lanes of each register are uniform whatever their inputs are.
    pub(in crate::analysis) fn knowing(
        self,
        func: &Function,
        def_use: &DefUse,
        granted: IdVec<VReg, LaneMask>,
    ) -> Self {
        let values = IdVec::filled(func.vregs.len(), Facts::default());
        let conditions = IdVec::filled(func.inst_count(), Facts::default());
        solve(func, def_use, Self { values, conditions, ..self }, granted)
    }
}

/// Fills in the facts of `known`, which has none yet.
fn solve(func: &Function, def_use: &DefUse, known: Uniformity, granted: IdVec<VReg, LaneMask>) -> Uniformity {
    let was_read = IdSet::with_capacity(func.vregs.len());
    let mut solver = Solver { func, def_use, known, granted, was_read, pending: Vec::new() };
    for vreg in func.vregs.ids() {
        solver.known.values[vreg] = solver.possible(vreg, solver.own_facts(vreg));
    }
    func.for_each_working_inst(|inst| {
        solver.first_visit(inst);
        if !solver.pending.is_empty() {
            solver.settle();
        }
    });
    solver.known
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
        for (index, operand) in inst.operands().iter().enumerate() {
            let Operand::Reg(operand) = *operand else { continue };
            if !operand.reads() {
                continue;
            }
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
        let is_comparison = makes_mask(def, index) && !def.is(Flags::DPP | Flags::NEVER_UNIFORM);
        def.opcode() == op::IMPLICIT_DEF
            || is_comparison && (def.is(Flags::VALU) || index > 0)
            || combines_masks(def)
                && def.result().is_some_and(|result| func.lanes(result) == mask_lanes)
                && def.operands().iter().all(is_even)
    }

    /// Those of `facts` that can hold of the register.
    #[inline(always)]
    fn possible(&self, vreg: VReg, facts: Facts) -> Facts {
        if self.known.masks.is_only_mask(vreg) {
            return Facts { mixed: facts.mixed, ..Facts::default() };
        }
        let lanes = self.func.class(vreg).lane_mask() & !self.granted.get(vreg).copied().unwrap_or_default();
        Facts { divergent: facts.divergent & lanes, ..facts }
    }

    #[inline(always)]
    fn raise(&mut self, value: Value, facts: Facts) {
        let (facts, known) = match value {
            Value::Register(vreg) => (self.possible(vreg, facts), &mut self.known.values[vreg]),
            Value::Condition(inst) => (facts, &mut self.known.conditions[inst]),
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
        let Some((transfer, step)) = LaneTransfer::with_source(inst, index) else {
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
        if tests_data && inst.writes_phys(PhysReg::SCC) {
            self.raise(Value::Condition(inst.id), data);
        }
        for (index, vreg, _) in inst.virtual_regs().filter(|(_, _, operand)| operand.is_def()) {
            let facts = match self.func.class(vreg).is_sgpr() {
                true if makes_mask(inst, index) => Facts { mixed: differs, ..Facts::default() },
                true if !is_scalar => Facts::default(),
                _ => Facts { mixed: differs || input.mixed && combines_masks(inst), ..data },
            };
            self.raise(Value::Register(vreg), facts);
        }
    }
}

fn makes_mask(inst: InstRef, index: usize) -> bool {
    inst.is(Flags::MASK_RESULTS) && inst.spec(index).is_some_and(|spec| spec.is_thread_mask())
}

/// EXEC and MODE are the same for all threads, and SCC's facts follow [`SccFlow`].
fn is_wave_state(reg: PhysReg) -> bool {
    PhysReg::EXEC.contains(reg) || PhysReg::MODE.contains(reg) || PhysReg::SCC.contains(reg)
}

/// Whether operand `index`, which is no source of a transfer, can give threads different values.
#[inline(always)]
fn tells_threads_apart(inst: InstRef, index: usize, input: Facts) -> bool {
    !input.divergent.is_empty() && input.divergent.overlaps(lanes_read(inst, index))
        || input.mixed && takes_mask(inst, index)
}

/// Whether the instruction can give threads different vector results for the same inputs.
fn is_own_to_each_thread(inst: InstRef) -> bool {
    use Family::*;
    let may_be_private = || {
        let mut spaces = inst.mem_operands().map(|access| access.address_space).peekable();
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
