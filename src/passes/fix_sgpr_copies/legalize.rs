//! Legalizes operands: converts each one that its instruction cannot encode.

use super::plan::class_of;
use super::rewrite::Rewriter;
use super::waterfall::Waterfall;
use crate::analysis::{ValueTracking, combines_masks, excess_scalar_operand, operand_fits, takes_mask};
use crate::ir::{Inst, InstFlags, InstRef, NewInst, Operand, OperandKinds, RegFlags, RegOperand, VReg};
use crate::source::Diagnostic;
use crate::target::{Bank, Flags, Opcode, OperandSpec, PhysReg, RegClass, Role, modifier, op};

impl Rewriter<'_> {
    /// Whether the current instruction can stay as it is.
    pub fn has_legal_operands(&self) -> bool {
        let (func, inst) = (self.func(), self.inst());
        let operands = inst.operands();
        let fits = |(index, spec): (usize, &OperandSpec)| match operands.get(index) {
            Some(&Operand::Reg(operand)) if operand.is_use() => {
                operand_fits(func, spec, operand.into())
                    || operand.physical_reg().is_some_and(|reg| !reg.is_vector())
                        && spec.class(func.target.wave).is_some_and(RegClass::takes_sgprs)
            }
            _ => true,
        };
        let is_stale = |(_, _, &operand): (_, _, &RegOperand)| self.has_stale_index(operand) && operand.is_use();
        let meets_constraint = |(index, class)| {
            let operand: Option<RegOperand> = inst.operands().get(index).and_then(|operand: &Operand| operand.reg());
            operand.is_none_or(|operand| self.satisfies(operand, class))
        };
        inst.desc().inputs().all(fits)
            && !(inst.may_have(OperandKinds::SUBREG) && inst.virtual_regs().any(is_stale))
            && excess_scalar_operand(func, inst.desc(), inst.operands()).is_none()
            && (!inst.is_inline_asm() || self.asm_inputs().into_iter().all(meets_constraint))
    }

    fn satisfies(&self, operand: RegOperand, class: RegClass) -> bool {
        let bank_fits = if self.is_scalar(operand) { class.takes_sgprs() } else { !class.is_sgpr() };
        bank_fits && self.func().lanes(operand) == class.lanes()
    }

    /// Returns a copy of the current instruction with legal operands, and emits the code that they need. The caller
    /// adds the copy to the block.
    pub fn legalized(&mut self) -> Result<Inst, Diagnostic> {
        let mut new = self.inst().to_new();
        let mut divergent = Vec::new();
        for index in 0..new.operands.len() {
            let Some(operand) = new.operands[index].reg().filter(|operand| operand.is_use()) else { continue };
            let is_stale = self.has_stale_index(operand);
            if is_stale {
                new.operands[index] = keeping_place(operand, self.resolved(operand));
            }
            if self.inst().spec(index).is_none() || self.is_scalar(operand) {
                continue;
            }
            if takes_mask(self.inst(), index) || self.defines_only_mask() {
                new.operands[index] = self.mask_of(operand).into();
            } else if needs_waterfall(self.inst(), index) && self.is_divergent(index) {
                divergent.push(index);
            }
        }
        for (index, class) in self.asm_inputs() {
            if let Some(operand) = new.operands[index].reg().filter(|&operand| !self.satisfies(operand, class)) {
                new.operands[index] = keeping_place(operand, self.in_class(operand, class));
            }
        }
        if !divergent.is_empty() && self.inst().is(Flags::TERMINATOR) {
            return Err(self.unsupported("the target of this jump can differ between threads"));
        }
        Ok(self.add_legal(new, divergent, false))
    }

    pub fn defines_only_mask(&self) -> bool {
        let result = self.inst().result().and_then(RegOperand::virtual_reg);
        combines_masks(self.inst()) && result.is_some_and(|result| self.plan.uniformity.masks.is_only_mask(result))
    }

    /// Legalizes the operands of `new`, and adds it to the function but not to a block. The operands at the positions
    /// `divergent` stay in VGPRs, and a waterfall loop will read them.
    pub fn add_legal(&mut self, mut new: NewInst, divergent: Vec<usize>, is_new: bool) -> Inst {
        let wave = self.func().target.wave;
        for (index, spec) in new.desc.inputs() {
            let Some(class) = spec.class(wave) else { continue };
            new.operands[index] = match new.operands[index] {
                Operand::Reg(operand) if divergent.contains(&index) => {
                    let value = self.coerce(operand, class.lanes(), Bank::Vgpr);
                    self.outside_agprs(value).into()
                }
                operand if operand_fits(self.func(), spec, operand) => continue,
                Operand::Reg(_) => {
                    let operand = self.selected_half(&mut new, index);
                    self.in_class(operand, class).into()
                }
                constant if is_new => self
                    .materialize(constant, class.lanes(), if class.takes_sgprs() { Bank::Sgpr } else { Bank::Vgpr })
                    .into(),
                _ => continue,
            };
        }
        while let Some(index) = excess_scalar_operand(self.func(), new.desc, &new.operands) {
            let Some(class) = new.desc.operands().get(index).and_then(|spec| spec.class(wave)) else { break };
            let bank = if class.takes_vgprs() { Bank::Vgpr } else { Bank::Sgpr };
            new.operands[index] = match new.operands[index] {
                Operand::Reg(_) if new.desc.opcode == op::V_WRITELANE_B32 => {
                    self.select_lane_by_m0(&mut new);
                    break;
                }
                Operand::Reg(_) if bank == Bank::Sgpr => break,
                Operand::Reg(_) => {
                    let operand = self.selected_half(&mut new, index);
                    self.coerce(operand, class.lanes(), bank).into()
                }
                constant => self.materialize(constant, class.lanes(), bank).into(),
            };
        }
        if new.text.origin.is_empty() {
            new.text.origin = self.out.origin;
        }
        let inst = self.out.func.add_inst(&new);
        if !divergent.is_empty() {
            self.waterfalls.push(Waterfall { inst, operands: divergent, copy_result_to: None });
        }
        inst
    }

    /// With room for one SGPR, `V_WRITELANE` must have a constant for one of its two sources, or its lane in M0.
    fn select_lane_by_m0(&mut self, new: &mut NewInst) {
        let desc = new.desc;
        let [Some(value), Some(lane)] = [Role::Src0, Role::Src1].map(|role| desc.index_of(role)) else { return };
        for index in [value, lane] {
            let constant = self.def_use.constant(self.func(), new.operands[index]);
            if let Some(constant) = constant.filter(|&constant| desc.operands()[index].ty.is_inline(constant)) {
                new.operands[index] = constant.into();
                return;
            }
        }
        if let Some(sgpr) = new.operands[lane].reg() {
            self.out.emit(NewInst::copy(PhysReg::M0, sgpr));
            new.operands[lane] = PhysReg::M0.into();
        }
    }

    /// Returns operand `index`. If `op_sel` picks its high half, this clears the modifier and returns a `hi16` operand
    /// instead.
    fn selected_half(&self, new: &mut NewInst, index: usize) -> RegOperand {
        let operand = new.operands[index].reg().expect("a register operand");
        let spec = &new.desc.operands()[index];
        let is_half = spec.class(self.func().target.wave).is_some_and(|class| class.lanes() == 1);
        let modifiers =
            Role::SOURCES.iter().find(|(role, _)| *role == spec.role).and_then(|&(_, role)| new.desc.index_of(role));
        match modifiers.map(|at| &mut new.operands[at]) {
            Some(Operand::Imm(bits)) if is_half && *bits & modifier::OP_SEL != 0 => {
                *bits &= !modifier::OP_SEL;
                self.slice(operand, 1, 1)
            }
            _ => operand,
        }
    }

    /// Converts the value to a register of `class`. It keeps its bank if the class allows that.
    fn in_class(&mut self, operand: RegOperand, class: RegClass) -> RegOperand {
        let is_scalar = if self.is_scalar(operand) { class.takes_sgprs() } else { class.is_sgpr() };
        let bank = if is_scalar { Bank::Sgpr } else { Bank::Vgpr };
        let value = self.coerce(operand, class.lanes(), bank);
        let usual = class_of(bank, class.lanes())
            .common(class)
            .or(class.common(class).filter(|class| class.bank() == Bank::Agpr));
        let Some(vreg) = value.virtual_reg() else {
            // A physical register may be in the other file of vector registers.
            let is_foreign = value.physical_reg().is_some_and(|reg| reg.is_vector() && !class.contains(reg));
            return usual.filter(|_| is_foreign).map_or(value, |class| self.out.copy(class, value).into());
        };
        let own = self.func().class(vreg);
        if own.part(value.sub).is_some_and(|part| part.is_within(class)) {
            return value;
        }
        if let Some(narrower) = own.common(class).filter(|_| value.sub.is_whole()) {
            self.out.func.vregs[vreg].class = narrower;
            return value;
        }
        usual.map_or(value, |class| self.out.copy(class, value).into())
    }

    /// The register inputs of inline assembly, with the class that each must be in.
    fn asm_inputs(&self) -> Vec<(usize, RegClass)> {
        let (func, inst) = (self.func(), self.inst());
        let mut inputs = Vec::new();
        for (index, constraint) in inst.asm_constraints() {
            let Some(operand) = inst.operands()[index].reg().filter(|operand| operand.is_use()) else { continue };
            let Some(vreg) = operand.virtual_reg() else { continue };
            let tied = operand.spelled_tie.and_then(|def| inst.operands().get(usize::from(def))?.virtual_reg());
            let lanes = if self.narrowed.contains(vreg) { 2 } else { func.lanes(operand) };
            // Other releases of LLVM number the classes differently, so ignore a constraint whose width does not match.
            let stated = constraint.filter(|class| class.lanes() == lanes && class.bank() != Bank::Mixed);
            let as_selected = || class_of(if self.was_scalar(operand) { Bank::Sgpr } else { Bank::Vgpr }, lanes);
            if func.class(vreg).bank() != Bank::Boolean {
                inputs.push((index, tied.map(|def| func.class(def)).or(stated).unwrap_or_else(as_selected)));
            }
        }
        inputs
    }

    /// Emits a VALU instruction into a fresh register, with legal operands. Further results are dead.
    pub fn valu(&mut self, opcode: Opcode, sources: impl IntoIterator<Item = Operand>) -> VReg {
        let opcode = self.func().target.form_of(opcode);
        self.emit_legal(NewInst::alu(self.out.isa(), opcode, sources))
    }

    /// Like [`Self::valu`], with the modifiers that the current instruction has.
    pub fn valu_with_modifiers(&mut self, opcode: Opcode, sources: impl IntoIterator<Item = Operand>) -> VReg {
        let mut new = NewInst::alu(self.out.isa(), self.func().target.form_of(opcode), sources);
        for role in [Role::Src0Mods, Role::Clamp, Role::Omod] {
            if let Some(modifier) = self.inst().get(role) {
                new = new.with(role, modifier);
            }
        }
        self.emit_legal(new)
    }

    /// Emits a SALU instruction into a fresh register. Any SCC that it sets is dead.
    pub fn scalar(&mut self, opcode: Opcode, sources: impl IntoIterator<Item = Operand>) -> VReg {
        self.emit_legal(NewInst::alu(self.out.isa(), opcode, sources).clobbering(PhysReg::SCC))
    }

    /// Emits `new`, with a fresh register for each result that it lacks, and returns the first.
    pub fn emit_legal(&mut self, mut new: NewInst) -> VReg {
        let wave = self.func().target.wave;
        for (index, spec) in new.desc.operands().iter().enumerate().take(new.desc.result_count()) {
            if new.operands[index].reg().is_none() {
                let class = if spec.is_thread_mask() { Some(wave.mask_class()) } else { spec.class(wave) };
                let result = RegOperand::from(self.out.func.new_vreg(class.expect("ALU results have classes")));
                new.set_at(
                    index,
                    result.with(if index == 0 { RegFlags::DEF } else { RegFlags::DEF | RegFlags::DEAD }).into(),
                );
            }
        }
        if new.desc.implicit_uses().contains(&PhysReg::MODE) {
            new.flags |= self.inst().flags() - InstFlags::BUNDLED;
        }
        let result = new.operands[0].virtual_reg().expect("a virtual result");
        let inst = self.add_legal(new, Vec::new(), true);
        self.out.keep(inst);
        result
    }

    /// V_CNDMASK_B64_PSEUDO takes a 64-bit mask only, so in wave32 it becomes two selects.
    pub fn split_mask_select(&mut self) -> bool {
        let inst = self.inst();
        let (op::V_CNDMASK_B64_PSEUDO, Some(result), [Some(no), Some(yes), Some(mask)]) =
            (inst.opcode(), inst.result(), Role::SOURCES.map(|(role, _)| inst.get(role)))
        else {
            return false;
        };
        let mask = mask.reg().map_or(mask, |mask| self.mask_of(mask).into());
        let value = self.select(mask, yes.as_use(), no.as_use(), true);
        self.assign(result, value);
        true
    }
}

/// `new`, with the flags and the tie that it needs in order to replace `old`.
fn keeping_place(old: RegOperand, new: RegOperand) -> Operand {
    RegOperand { spelled_tie: old.spelled_tie, ..new.with(old.flags & (RegFlags::IMPLICIT | RegFlags::DEBUG_USE)) }
        .into()
}

/// Whether operand `index` must be an SGPR, and the instruction can be repeated for each value of it. Other scalar
/// operands, such as the lane index of `V_READLANE`, are required to be uniform.
fn needs_waterfall(inst: InstRef, index: usize) -> bool {
    let is_scalar = inst.spec(index).and_then(|spec| spec.class(inst.func.target.wave)).is_some_and(RegClass::is_sgpr);
    is_scalar && (inst.is(Flags::VMEM) || inst.is(Flags::CALL) && inst.desc().index_of(Role::Src0) == Some(index))
}
