//! Converts between SCC and thread masks. When an instruction that sets SCC moves to the VALU, a mask takes the place
//! of SCC.

use super::branches::promised_uniform;
use super::plan::sets_scc_from_mask;
use super::rewrite::Rewriter;
use crate::analysis::{ValueTracking, is_live_out};
use crate::ir::{Block, Inst, NewInst, Operand, RegFlags, RegOperand, VReg};
use crate::source::Diagnostic;
use crate::target::{Bank, Flags, Opcode, PhysReg, Role, op};

impl Rewriter<'_> {
    fn mask_opcode(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        self.func().target.wave.pick(wave32, wave64)
    }

    /// Records that `mask` now holds the condition, and that SCC does not.
    pub fn set_condition(&mut self, mask: VReg) {
        (self.condition, self.scc_is_current) = (Some(mask), false);
    }

    /// The current SCC as a thread mask.
    pub fn condition_mask(&mut self) -> VReg {
        let select = NewInst::alu(
            self.out.isa(),
            self.mask_opcode(op::S_CSELECT_B32, op::S_CSELECT_B64),
            [(-1).into(), 0.into()],
        );
        let class = self.func().target.wave.mask_class();
        *self.condition.get_or_insert_with(|| self.out.define(class, select))
    }

    /// Converts `value` to a thread mask in an SGPR. If it is divergent, thread N takes bit N of its own value.
    pub fn mask_of(&mut self, value: RegOperand) -> RegOperand {
        let lanes = self.func().target.wave.mask_class().lanes();
        let is_divergent = value.virtual_reg().is_none_or(|vreg| self.plan.uniformity.is_divergent(vreg));
        if self.func().bank(value.reg) == Bank::Boolean {
            return self.out.copy(self.func().target.wave.mask_class(), value).into();
        }
        if self.is_scalar(value) || !is_divergent {
            return self.coerce(value, lanes, Bank::Sgpr);
        }
        let mut thread = self.valu(op::V_MBCNT_LO_U32_B32_e64, [(-1).into(), 0.into()]);
        if lanes == 4 {
            thread = self.valu(op::V_MBCNT_HI_U32_B32_e64, [(-1).into(), thread.into()]);
        }
        self.test_bit(value.as_use().into(), thread.into(), lanes == 4, true).into()
    }

    /// An instruction that ANDs `mask` with EXEC. The caller sets its result.
    fn active_part(&self, mask: Operand) -> NewInst {
        NewInst::alu(
            self.out.isa(),
            self.mask_opcode(op::S_AND_B32, op::S_AND_B64),
            [self.func().target.wave.exec().into(), mask],
        )
    }

    /// Sets SCC if any active thread is in `mask`.
    fn set_scc_from(&mut self, mask: Operand) {
        let unused = RegOperand::from(self.out.func.new_vreg(self.func().target.wave.mask_class()));
        self.out.emit(self.active_part(mask).defining(unused.with(RegFlags::DEF | RegFlags::DEAD)));
    }

    /// Sets SCC again, for a reader that stays scalar although its producer moved.
    pub fn restore_scc(&mut self) -> Result<(), Diagnostic> {
        self.require_uniform_condition()?;
        if let Some(mask) = self.condition.filter(|_| !self.scc_is_current) {
            self.set_scc_from(mask.into());
            self.scc_is_current = true;
        }
        Ok(())
    }

    pub fn restore_live_out_scc(&mut self, block: Block, body: &[Inst]) -> Result<(), Diagnostic> {
        let uniformity = &self.plan.uniformity;
        let Some(&producer) = body.iter().rfind(|&&inst| uniformity.scc.is_live_out(inst)) else { return Ok(()) };
        self.current = producer;
        if uniformity.is_divergent_condition(producer) {
            let number = self.func().blocks[block].number;
            return Err(
                self.unsupported(format!("this SCC can differ between threads, and it is read outside bb.{number}"))
            );
        }
        self.restore_scc()
    }

    /// Refuses the current instruction if it reads a divergent SCC. A scalar instruction acts once for the whole wave,
    /// so no single value would be right. A branch that the IR marks as uniform is accepted.
    pub fn require_uniform_condition(&self) -> Result<(), Diagnostic> {
        let uniformity = &self.plan.uniformity;
        if !uniformity.scc.producer(self.current).is_some_and(|producer| uniformity.is_divergent_condition(producer)) {
            return Ok(());
        }
        if !self.inst().is(Flags::BRANCH) {
            return Err(self.unsupported("this scalar instruction reads a condition that can differ between threads"));
        }
        let promised = self.promised_uniform.get_or_init(|| promised_uniform(self.func()));
        if promised.contains(self.def_use.block_of(self.current)) {
            return Ok(());
        }
        let refusal = self.unsupported("this scalar branch reads a condition that can differ between threads");
        Err(refusal.with_help("branch with `SI_IF`, or make the condition uniform with `V_READFIRSTLANE_B32`"))
    }

    /// The branch on VCC that replaces a branch on an SCC that has become a mask.
    pub fn branch_on_mask(&mut self, block: Block) -> Option<NewInst> {
        let opcode = match self.inst().opcode() {
            op::S_CBRANCH_SCC1 => op::S_CBRANCH_VCCNZ,
            op::S_CBRANCH_SCC0 => op::S_CBRANCH_VCCZ,
            _ => return None,
        };
        let func = self.func();
        let terminators = || func.block_insts(block).skip(func.terminators_start(block));
        let vcc_is_taken =
            is_live_out(func, block, PhysReg::VCC) || terminators().any(|inst| inst.reads_phys(PhysReg::VCC));
        let mask = self.condition.filter(|_| !self.scc_is_current && !vcc_is_taken)?;
        let test = self.active_part(mask.into()).defining(self.func().target.wave.vcc());
        self.out.emit(test.clobbering(PhysReg::SCC));
        Some(NewInst::recast(self.inst(), opcode))
    }

    /// Rewrites `$scc = COPY %mask` or `%mask = COPY $scc`.
    pub fn scc_copy(&mut self, moves: bool) -> Result<(), Diagnostic> {
        let inst = self.inst();
        let [Some(result), Some(source)] = [0, 1].map(|index| inst.operands()[index].reg()) else { return Ok(()) };
        if sets_scc_from_mask(inst) {
            let mask = self.mask_of(source);
            if moves {
                let mask = self.out.copy(self.func().target.wave.mask_class(), mask);
                self.set_condition(mask);
                return Ok(());
            }
            self.set_scc_from(mask.into());
        } else if moves || !self.is_scalar(result) {
            self.select_on_scc(result, (-1).into(), 0.into());
        } else {
            self.restore_scc()?;
            let opcode = if self.func().lanes(result) > 2 { op::S_CSELECT_B64 } else { op::S_CSELECT_B32 };
            self.out.emit(NewInst::alu(self.out.isa(), opcode, [(-1).into(), 0.into()]).with(Role::Sdst, result));
        }
        Ok(())
    }

    /// `result = SCC ? yes : no`, where the result is a VGPR or a thread mask.
    pub fn select_on_scc(&mut self, result: RegOperand, yes: Operand, no: Operand) {
        let mask = Operand::from(self.condition_mask());
        if self.func().bank(result.reg).is_vector() {
            let value = self.select(mask, yes, no, self.func().lanes(result) > 2);
            return self.assign(result, value);
        }
        let constant = |operand| self.def_use.constant(self.func(), operand);
        if (constant(yes), constant(no)) == (Some(-1), Some(0)) {
            self.out.emit(NewInst::copy(result, mask.reg().expect("a mask is a register")));
            return;
        }
        let [yes, no] = [yes, no].map(|operand| operand.reg().map_or(operand, |value| self.mask_of(value).into()));
        let taken = self.scalar(self.mask_opcode(op::S_AND_B32, op::S_AND_B64), [yes, mask]);
        let others = self.scalar(self.mask_opcode(op::S_ANDN2_B32, op::S_ANDN2_B64), [no, mask]);
        let value = self.either(taken, others);
        self.scc_is_current = false;
        self.assign(result, value.into());
    }

    /// The union of two masks. It clobbers SCC.
    pub fn either(&mut self, a: VReg, b: VReg) -> VReg {
        self.scalar(self.mask_opcode(op::S_OR_B32, op::S_OR_B64), [a.into(), b.into()])
    }
}
