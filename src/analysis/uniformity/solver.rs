//! Finds the sources of divergence, and propagates it to a fixed point.

use super::divergence::{Divergence, Uniformity};
use crate::analysis::{
    DefUse, DivergentFlow, LaneTransfer, SccFlow, Site, ThreadMasks, combines_masks, lanes_read, takes_mask,
};
use crate::ir::{Function, IdSet, IdVec, Inst, InstRef, Operand, Reg, RegOperand, VReg};
use crate::target::{Bank, Family, Flags, LaneMask, PhysReg, op};

const PRIVATE_ADDRESS_SPACE: u32 = 5;
const FLAT_ADDRESS_SPACE: u32 = 0;

impl Uniformity {
    pub fn new(func: &Function, def_use: &DefUse) -> Self {
        let known = Self {
            masks: ThreadMasks::new(func, def_use),
            scc: SccFlow::new(func),
            flow: DivergentFlow::new(func),
            values: IdVec::filled(func.vregs.len(), Divergence::default()),
            conditions: IdVec::filled(func.inst_count(), Divergence::default()),
        };
        solve(func, def_use, known, IdVec::default())
    }

    /// Solves again, and treats the `known_uniform` lanes of each register as uniform whatever their inputs are.
    pub(in crate::analysis) fn with_uniform_lanes(
        self,
        func: &Function,
        def_use: &DefUse,
        known_uniform: IdVec<VReg, LaneMask>,
    ) -> Self {
        let values = IdVec::filled(func.vregs.len(), Divergence::default());
        let conditions = IdVec::filled(func.inst_count(), Divergence::default());
        solve(func, def_use, Self { values, conditions, ..self }, known_uniform)
    }
}

/// Fills in `known`, in which every value must still be uniform.
fn solve(func: &Function, def_use: &DefUse, known: Uniformity, known_uniform: IdVec<VReg, LaneMask>) -> Uniformity {
    let was_read = IdSet::with_capacity(func.vregs.len());
    let mut solver = Solver { func, def_use, known, known_uniform, was_read, pending: Vec::new() };
    for vreg in func.vregs.ids() {
        solver.known.values[vreg] = solver.possible(vreg, solver.initial_state(vreg));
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
enum Node {
    Register(VReg),
    Condition(Inst),
}

/// The solver visits each instruction once, in layout order. Divergence that arrives later through a back edge is
/// propagated one operand at a time, so a PHI with many inputs is never scanned again.
struct Solver<'f> {
    func: &'f Function,
    def_use: &'f DefUse,
    known: Uniformity,
    known_uniform: IdVec<VReg, LaneMask>,
    was_read: IdSet<VReg>,
    /// The values whose state has changed since their users were visited.
    pending: Vec<Node>,
}

impl Solver<'_> {
    fn first_visit(&mut self, inst: InstRef) {
        let is_transfer = LaneTransfer::of(inst).is_some();
        let (mut differs, mut inputs) = (false, Divergence::default());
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
            let input = self.known.state_of(self.func, self.def_use, Site::new(inst.id, index), operand);
            if input == Divergence::default() {
                continue;
            }
            if is_transfer {
                self.spread(inst, index, input);
            } else {
                differs = differs || makes_divergent(inst, index, input);
                inputs = inputs.join(input);
            }
        }
        if inputs != Divergence::default() {
            self.spread_to_results(inst, differs, inputs);
        }
    }

    /// The state of a register before any divergence from its inputs is added.
    fn initial_state(&self, vreg: VReg) -> Divergence {
        let bank = self.func.class(vreg).bank();
        let is_vector = bank != Bank::Sgpr;
        let Some(site) = self.def_use.only_def(vreg) else {
            return if is_vector { Divergence::DIVERGENT } else { Divergence::MIXED };
        };
        let def = self.func.inst(site.inst);
        if is_vector && is_source_of_divergence(def) {
            return Divergence::DIVERGENT;
        }
        if def.is_phi() && self.known.flow.is_join(self.def_use.block_of(def.id)) {
            // An undefined input of a scalar PHI can take the other path's value, so it causes no divergence. In a VGPR
            // or a mask, each thread keeps its own.
            let is_shared = !is_vector && !self.known.masks.is_mask(vreg);
            let inputs = def.incoming().map(|(_, input, _)| input);
            let mut given = inputs
                .filter(|&input| !is_shared || !self.def_use.is_undefined(self.func, input))
                .map(RegOperand::as_use);
            if given.next().is_some_and(|first| given.any(|other| other != first)) {
                return self.known.divergent_by_control_flow(vreg);
            }
        }
        let mixed = if is_vector { bank != Bank::Boolean } else { !self.makes_uniform_masks(def, site.index()) };
        Divergence { divergent: LaneMask::NONE, mixed, vector_fed: is_vector }
    }

    /// Whether result `index`, read as a mask, has the same bit for all active threads, provided that the inputs are
    /// uniform.
    fn makes_uniform_masks(&self, def: InstRef, index: usize) -> bool {
        let func = self.func;
        let mask_lanes = func.target.wave.mask_class().lanes();
        let is_uniform_mask = |operand: &Operand| match *operand {
            Operand::Reg(reg) => func.lanes(reg) == func.reg_lanes(reg.reg),
            Operand::Imm(bits) => bits == 0 || bits == -1 || mask_lanes == 2 && bits == 0xffff_ffff,
            _ => def.is_phi(),
        };
        let is_comparison = makes_mask(def, index) && !def.is(Flags::DPP | Flags::NEVER_UNIFORM);
        def.opcode() == op::IMPLICIT_DEF
            || is_comparison && (def.is(Flags::VALU) || index > 0)
            || combines_masks(def)
                && def.result().is_some_and(|result| func.lanes(result) == mask_lanes)
                && def.operands().iter().all(is_uniform_mask)
    }

    /// Removes from `state` what cannot apply to `vreg`: lanes that it lacks, and lanes that are known to be uniform.
    #[inline(always)]
    fn possible(&self, vreg: VReg, state: Divergence) -> Divergence {
        if self.known.masks.is_only_mask(vreg) {
            return Divergence { mixed: state.mixed, ..Divergence::default() };
        }
        let lanes = self.func.class(vreg).lane_mask() & !self.known_uniform.get(vreg).copied().unwrap_or_default();
        Divergence { divergent: state.divergent & lanes, ..state }
    }

    /// Joins `state` into that of `value`, and queues its users if that changed it.
    #[inline(always)]
    fn raise(&mut self, value: Node, state: Divergence) {
        let (state, known) = match value {
            Node::Register(vreg) => (self.possible(vreg, state), &mut self.known.values[vreg]),
            Node::Condition(inst) => (state, &mut self.known.conditions[inst]),
        };
        if known.join(state) != *known {
            *known = known.join(state);
            if !matches!(value, Node::Register(vreg) if !self.was_read.contains(vreg)) {
                self.pending.push(value);
            }
        }
    }

    fn settle(&mut self) {
        let (func, def_use) = (self.func, self.def_use);
        while let Some(value) = self.pending.pop() {
            match value {
                Node::Register(vreg) => {
                    for &site in &def_use.uses[vreg] {
                        self.spread(func.inst(site.inst), site.index(), self.known.state_at(func, def_use, site));
                    }
                }
                Node::Condition(producer) => {
                    let state = self.known.conditions[producer];
                    for reader in 0..self.known.scc.readers[producer].len() {
                        let reader = func.inst(self.known.scc.readers[producer][reader]);
                        self.spread_to_results(
                            reader,
                            !state.divergent.is_empty(),
                            Divergence { mixed: false, ..state },
                        );
                    }
                }
            }
        }
    }

    /// Propagates the state of operand `index` to the results of `inst`.
    fn spread(&mut self, inst: InstRef, index: usize, input: Divergence) {
        let Some((transfer, lane_move)) = LaneTransfer::with_source(inst, index) else {
            return self.spread_to_results(inst, makes_divergent(inst, index, input), input);
        };
        let divergent = lane_move.forward(input.divergent);
        let differs = || !divergent.is_empty() || input.mixed && takes_mask(inst, index);
        let Some(result) = transfer.result.virtual_reg() else {
            return self.raise(Node::Condition(inst.id), Divergence::divergent_if(differs(), true));
        };
        let state = if lane_move.converts && self.func.class(result).is_sgpr() {
            Divergence { mixed: !divergent.is_empty(), ..Divergence::default() }
        } else if lane_move.converts {
            Divergence::divergent_if(differs(), true)
        } else if input.vector_fed
            && inst.is_phi()
            && self.known.flow.is_join(self.def_use.block_of(inst.id))
            && self.func.class(result).is_sgpr()
        {
            input.join(self.known.divergent_by_control_flow(result))
        } else {
            Divergence { divergent, mixed: input.mixed || !divergent.is_empty(), ..input }
        };
        self.raise(Node::Register(result), state);
    }

    fn spread_to_results(&mut self, inst: InstRef, differs: bool, input: Divergence) {
        let is_scalar = !inst.is(Flags::VALU | Flags::TERMINATOR | Flags::CALL) && !inst.is_inline_asm()
            || inst.is(Flags::PSEUDO_SCALAR);
        let is_data =
            |result: RegOperand| result.virtual_reg().is_some_and(|vreg| !self.known.masks.is_only_mask(vreg));
        let tests_data = is_scalar && inst.result().is_none_or(is_data);
        let data = Divergence::divergent_if(differs, input.vector_fed);
        if tests_data && inst.writes_phys(PhysReg::SCC) {
            self.raise(Node::Condition(inst.id), data);
        }
        for (index, vreg, _) in inst.virtual_regs().filter(|(_, _, operand)| operand.is_def()) {
            let state = match self.func.class(vreg).is_sgpr() {
                true if makes_mask(inst, index) => Divergence { mixed: differs, ..Divergence::default() },
                true if !is_scalar => Divergence::default(),
                _ => Divergence { mixed: differs || input.mixed && combines_masks(inst), ..data },
            };
            self.raise(Node::Register(vreg), state);
        }
    }
}

fn makes_mask(inst: InstRef, index: usize) -> bool {
    inst.is(Flags::MASK_RESULTS) && inst.spec(index).is_some_and(|spec| spec.is_thread_mask())
}

/// Whether to ignore a read of `reg`. EXEC and MODE are the same for all threads, and SCC is tracked through
/// [`SccFlow`].
fn is_wave_state(reg: PhysReg) -> bool {
    PhysReg::EXEC.contains(reg) || PhysReg::MODE.contains(reg) || PhysReg::SCC.contains(reg)
}

/// Whether operand `index` makes the results of `inst` divergent. `inst` must not be copy-like.
#[inline(always)]
fn makes_divergent(inst: InstRef, index: usize, input: Divergence) -> bool {
    !input.divergent.is_empty() && input.divergent.overlaps(lanes_read(inst, index))
        || input.mixed && takes_mask(inst, index)
}

/// Whether the instruction can give threads different vector results for the same inputs.
fn is_source_of_divergence(inst: InstRef) -> bool {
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
        | Flags::SWMMAC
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
