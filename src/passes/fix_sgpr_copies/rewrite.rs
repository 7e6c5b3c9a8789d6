//! Carries out a [`Plan`], one block at a time. The other files of this pass add the methods that rewrite each kind of
//! instruction.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::plan::{Plan, copies_scc, sets_scc_from_mask};
use super::waterfall::Waterfall;
use crate::analysis::{DefUse, LaneTransfer, Lists, Site};
use crate::ir::{
    Block, Emitter, Function, Id, IdSet, Inst, InstRef, NewInst, Operand, OperandKinds, Reg, RegFlags, RegOperand, VReg,
};
use crate::source::{Diagnostic, Kind};
use crate::target::valu_forms::ValuForm;
use crate::target::{Bank, Flags, PhysReg, op};

pub(super) struct Rewriter<'a> {
    pub out: Emitter<'a>,
    /// The def-use chains of the input. They stay valid, because the rewrite changes no input instruction except the
    /// operands of PHIs.
    pub def_use: &'a DefUse,
    pub plan: &'a Plan,
    /// The input instruction that is being rewritten.
    pub current: Inst,
    /// The SGPRs that have become VGPRs.
    pub moved: IdSet<VReg>,
    /// The 32-bit SGPRs that became 16-bit VGPRs, since their high halves never mattered.
    pub narrowed: IdSet<VReg>,
    /// The index of the first virtual register that the rewrite created.
    pub first_fresh: usize,
    /// The conversions that the block has made since EXEC last changed, keyed by source, lanes and bank.
    pub conversions: FxHashMap<(RegOperand, u32, Bank), RegOperand>,
    /// A thread mask that holds the value which SCC has at this point of the input.
    pub condition: Option<VReg>,
    /// Whether SCC itself holds that value too. It does not once its producer has moved to the VALU.
    pub scc_is_current: bool,
    pub waterfalls: Vec<Waterfall>,
    /// The blocks whose branch the IR marks as uniform. It is computed on demand, since few functions need it.
    pub promised_uniform: OnceCell<IdSet<Block>>,
}

/// Returns the instructions that still need a waterfall loop, in layout order.
pub(super) fn apply(func: &mut Function, def_use: &DefUse, plan: &Plan) -> Result<Vec<Waterfall>, Diagnostic> {
    let Some(current) = func.all_insts().next().map(|inst| inst.id) else { return Ok(Vec::new()) };
    let (mut moved, mut narrowed) = (IdSet::default(), IdSet::default());
    for &(vreg, new_class) in &plan.new_classes {
        if new_class.is_vgpr() {
            moved.insert(vreg);
        }
        if new_class.lanes() < func.class(vreg).lanes() {
            narrowed.insert(vreg);
        }
        func.vregs[vreg].class = new_class;
    }
    let phis = func.layout.iter().flat_map(|&block| func.phis(block));
    let phi_inputs: Vec<_> =
        phis.flat_map(|phi| phi.incoming().map(move |(index, _, from)| (from, Site::new(phi.id, index)))).collect();
    let phi_inputs = Lists::new(func.blocks.len(), &phi_inputs);

    let mut rewriter = Rewriter {
        first_fresh: func.vregs.len(),
        out: Emitter::new(func),
        def_use,
        plan,
        current,
        moved,
        narrowed,
        conversions: FxHashMap::default(),
        condition: None,
        scc_is_current: true,
        waterfalls: Vec::new(),
        promised_uniform: OnceCell::new(),
    };
    for position in 0..rewriter.func().layout.len() {
        let block = rewriter.func().layout[position];
        rewriter.block(block, &phi_inputs[block])?;
    }
    Ok(rewriter.waterfalls)
}

impl Rewriter<'_> {
    pub fn func(&self) -> &Function {
        self.out.func
    }

    pub fn inst(&self) -> InstRef<'_> {
        self.func().inst(self.current)
    }

    pub fn unsupported(&self, message: impl Into<String>) -> Diagnostic {
        self.inst().diagnostic(Kind::Unsupported, message)
    }

    /// Whether operand `index` of the current instruction can differ between threads.
    pub fn is_divergent(&self, index: usize) -> bool {
        let Some(operand) = self.inst().operands()[index].reg().filter(|operand| operand.reads()) else { return false };
        let site = Site::new(self.current, index);
        match operand.reg {
            Reg::Virtual(vreg) if self.narrowed.contains(vreg) && operand.sub.offset() > 0 => false,
            _ => self.plan.uniformity.is_divergent_at(self.func(), self.def_use, site),
        }
    }

    fn visit(&mut self, inst: Inst) {
        self.current = inst;
        self.out.origin = self.inst().text().origin;
    }

    fn block(&mut self, block: Block, phi_inputs: &[Site]) -> Result<(), Diagnostic> {
        let (body_len, insts) = (self.func().terminators_start(block), self.func().blocks[block].insts.clone());
        let (body, terminators) = insts.split_at(body_len);
        self.out.insts.reserve(insts.len() + insts.len() / 4);
        (self.condition, self.scc_is_current) = (None, true);
        self.forget_conversions();
        for &inst in body {
            self.visit(inst);
            self.instruction()?;
        }
        for &site in phi_inputs {
            self.visit(site.inst);
            self.phi_input(site.index());
        }
        // Any code that a terminator needs must be emitted before the first terminator.
        let mut last = Vec::with_capacity(terminators.len());
        for &inst in terminators {
            self.visit(inst);
            last.push(self.terminator(block)?);
        }
        self.restore_live_out_scc(block, body)?;
        self.out.insts.extend(last);
        self.out.finish(block);
        Ok(())
    }

    fn forget_conversions(&mut self) {
        // Replace the table instead of clearing it. Clearing takes time in proportion to its largest size, in every
        // later block.
        if !self.conversions.is_empty() {
            self.conversions = FxHashMap::default();
        }
    }

    /// Refuses to write a divergent value to M0 or to a physical SGPR. Unlike a virtual register, it cannot move to a
    /// VGPR, and a readfirstlane would silently give every thread the first one's value.
    fn require_uniform_physical_result(&self) -> Result<(), Diagnostic> {
        let inst = self.inst();
        let holds_data = |reg: &PhysReg| reg.overlaps(PhysReg::M0) || reg.place().is_some() && !reg.is_vector();
        let result = match inst.opcode() {
            op::SI_INIT_M0 if self.sets_base_of_load_to_lds() => None,
            op::SI_INIT_M0 => Some(PhysReg::M0),
            _ if !inst.may_have(OperandKinds::PHYSICAL_DEF) => None,
            _ if inst.is(Flags::COPY_LIKE | Flags::SALU | Flags::SMEM) && !inst.is(Flags::CALL) => {
                inst.result().and_then(RegOperand::physical_reg).filter(holds_data)
            }
            _ => None,
        };
        let Some(result) = result else { return Ok(()) };
        let is_mask = |source: RegOperand| self.func().bank(source.reg) == Bank::Boolean;
        let divergent = inst.regs().find(|&(index, source)| !is_mask(source) && self.is_divergent(index));
        let Some((index, _)) = divergent else { return Ok(()) };
        let message = format!("this value can differ between threads, and {result} holds one value for the whole wave");
        let help = "if the first active thread's value is meant, read it with `V_READFIRSTLANE_B32`";
        Err(inst.operand_diagnostic(index, Kind::Unsupported, message).with_help(help))
    }

    /// Whether the current instruction sets M0 for a load to LDS, whose intrinsic requires a uniform address.
    fn sets_base_of_load_to_lds(&self) -> bool {
        let (func, (block, position)) = (self.func(), self.def_use.place(self.current));
        let mut later = func.blocks[block].insts[position as usize + 1..].iter().map(|&inst| func.inst(inst));
        let user = later.find(|inst| inst.reads_phys(PhysReg::M0) || inst.writes_phys(PhysReg::M0));
        user.is_some_and(|user| user.desc().loads_to_lds())
    }

    fn instruction(&mut self) -> Result<(), Diagnostic> {
        self.require_uniform_physical_result()?;
        let inst = self.inst();
        let (moves, is_bundled) = (self.plan.moves(inst.id), inst.is_bundled());
        let listed = self.out.insts.len();
        if inst.is_phi() {
            self.out.keep(self.current);
        } else if sets_scc_from_mask(inst) || copies_scc(inst) {
            self.scc_copy(moves)?;
        } else if LaneTransfer::of(inst).is_some() || inst.opcode().is_mode_copy() {
            self.transfer()?;
        } else if !moves {
            self.unmoved()?;
        } else if let Some(form) = ValuForm::of(inst.desc()) {
            self.expand(form);
        } else if !(inst.is(Flags::SMEM) && self.vector_load()) {
            self.run_in_waterfall()?;
        }
        if is_bundled && self.out.insts[listed..] != [self.current] {
            return Err(self.unsupported("this instruction must be rewritten, and it is inside a bundle"));
        }
        let has_condition = self.condition.is_some() || !self.scc_is_current;
        if has_condition && !moves && self.inst().writes_phys(PhysReg::SCC) {
            (self.condition, self.scc_is_current) = (None, true);
        }
        if (has_condition || !self.conversions.is_empty()) && self.inst().writes_phys(PhysReg::EXEC) {
            self.forget_conversions();
            self.condition = self.condition.filter(|_| !self.scc_is_current);
        }
        Ok(())
    }

    fn unmoved(&mut self) -> Result<(), Diagnostic> {
        if !self.scc_is_current && self.inst().reads_phys(PhysReg::SCC) {
            self.restore_scc()?;
        }
        if self.has_legal_operands() {
            self.out.keep(self.current);
        } else if !(self.vector_address() || self.split_mask_select()) {
            let legal = self.legalized()?;
            self.out.keep(legal);
        }
        Ok(())
    }

    fn terminator(&mut self, block: Block) -> Result<Inst, Diagnostic> {
        self.require_uniform_condition()?;
        if let Some(branch) = self.branch_on_mask(block) {
            return Ok(self.out.func.add_inst(&branch));
        }
        if !self.scc_is_current && self.inst().reads_phys(PhysReg::SCC) {
            self.restore_scc()?;
        }
        if self.has_legal_operands() { Ok(self.current) } else { self.legalized() }
    }

    /// Gives `value` to `result`. If the last emitted instruction just defined `value`, it is made to define `result`
    /// instead, which saves a copy.
    pub fn assign(&mut self, result: RegOperand, value: Operand) {
        let Operand::Reg(value) = value else {
            let made = self.materialize(value, self.func().lanes(result), self.func().bank(result.reg));
            return self.assign(result, made.into());
        };
        let func = self.func();
        let last = self.out.insts.last().map(|&last| func.inst(last));
        if let (Some(vreg), Some(fresh), Some(last)) = (result.virtual_reg(), value.virtual_reg(), last)
            && let Some(made) = last.result().filter(|made| made.reg == value.reg && fresh.index() >= self.first_fresh)
            && let Some(class) = func.class(vreg).common(func.class(fresh))
            && value.sub.is_whole()
            && result.sub.is_whole()
        {
            let last = last.id;
            self.out.func.operands_mut(last)[0] = result.with(made.flags & RegFlags::EARLY_CLOBBER).into();
            self.out.func.vregs[vreg].class = class;
        } else {
            self.out.emit(NewInst::copy(result, value));
        }
    }
}
