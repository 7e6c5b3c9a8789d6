//! Emits the VALU form of a scalar instruction, and the thread mask that replaces its SCC.

use super::rewrite::Rewriter;
use crate::ir::{NewInst, Operand, RegFlags, RegOperand, VReg};
use crate::target::valu_forms::{Bitwise, ValuForm};
use crate::target::{Bank, Opcode, Role, SubReg, class, op};

/// The sources of a scalar instruction. `is_wide` says whether it operates on 64 bits.
struct Sources {
    a: Operand,
    b: Operand,
    is_wide: bool,
}

impl Rewriter<'_> {
    pub fn expand(&mut self, form: ValuForm) {
        let Sources { a, b, is_wide } = self.sources();
        let inst = self.inst();
        let (result, wants_scc) = (inst.result(), self.plan.uniformity.scc.is_read(inst.id));
        let extra = [Role::Src2, Role::Imm, Role::SdstIn]
            .into_iter()
            .find_map(|role| inst.get(role))
            .map_or(b, Operand::as_use);
        let mut condition = None;
        let value: Operand = match form {
            ValuForm::Select => return self.select_on_scc(result.expect("a select has a result"), a, b),
            ValuForm::Compare(opcode) => {
                let mask = self.valu(opcode, [a, b]);
                return self.set_condition(mask);
            }
            ValuForm::TestBit { set } => {
                let mask = self.test_bit(a, b, is_wide, set);
                return self.set_condition(mask);
            }
            ValuForm::Add { subtract, signed, carry_in } => {
                let carry_in = carry_in.then(|| self.carry_in(extra));
                let wants_carry = wants_scc && !signed || self.inst().desc().has(Role::CarryOut);
                let (sum, carry) = self.add(a, b, subtract, carry_in, wants_carry, is_wide);
                if let (Some(carry_out), Some(carry)) = (self.inst().reg(Role::CarryOut), carry) {
                    self.out.emit(NewInst::copy(carry_out, carry));
                }
                condition = if signed && wants_scc { Some(self.overflow(a, b, sum, subtract)) } else { carry };
                sum
            }
            ValuForm::ShiftAdd(by) => {
                condition = wants_scc.then(|| self.shift_add_carry(a, by, b));
                self.valu(op::V_LSHL_ADD_U32_e64, [a, by.into(), b]).into()
            }
            ValuForm::MinMax { operation: opcode, comparison } => {
                condition = wants_scc.then(|| self.valu(comparison, [a, b]));
                self.valu(opcode, [a, b]).into()
            }
            ValuForm::Move => a,
            ValuForm::Same(opcode) => {
                let count = Role::SOURCES.iter().filter(|(role, _)| self.out.isa().desc(opcode).has(*role)).count();
                self.valu_with_modifiers(opcode, [a, b, extra].into_iter().take(count)).into()
            }
            ValuForm::Shift(opcode) => self.valu(opcode, [b, a]).into(),
            ValuForm::Bitwise(kind) => self.each_dword(is_wide, [a, b], |this, [a, b]| this.bitwise(kind, a, b)),
            ValuForm::WideMultiply => self.wide_multiply(a, b),
            ValuForm::WideningMultiply(high) => {
                let factors = [a, b].map(|factor| self.dwords(factor)[0]);
                let [low, high] = [op::V_MUL_LO_U32_e64, high].map(|opcode| self.valu(opcode, factors));
                self.pair(low.into(), high.into())
            }
            ValuForm::Abs => self.abs(a),
            ValuForm::AbsDiff => {
                let difference = self.valu(op::V_SUB_U32_e64, [a, b]);
                self.abs(difference.into())
            }
            ValuForm::SetBit { set } => self.set_bit(extra, a, set, is_wide),
            ValuForm::Extract { signed } => self.extract(a, b, signed, is_wide),
            ValuForm::SignExtend(bits) => self.valu(op::V_BFE_I32_e64, [a, 0.into(), bits.into()]).into(),
            ValuForm::FieldMask => self.wide_field_mask(a, b),
            ValuForm::Reverse => self.reverse(a, is_wide),
            ValuForm::CountBits { ones } => self.count_bits(a, ones, is_wide),
            ValuForm::FindBit(search) => self.find_bit(a, search, is_wide),
            ValuForm::Pack { low, high } => self.pack((a, low), (b, high)),
            ValuForm::ConvertHighHalf => {
                let half = self.half(a, SubReg::HI16);
                self.valu(op::V_CVT_F32_F16_t16_e64, [half]).into()
            }
            ValuForm::FmaConstant { is_factor: true } => self.valu(op::V_FMA_F32_e64, [a, extra, b]).into(),
            ValuForm::FmaConstant { is_factor: false } => self.valu(op::V_FMA_F32_e64, [a, b, extra]).into(),
        };
        let result = result.expect("all but comparisons have a result");
        let result = if wants_scc { result.without(RegFlags::DEAD) } else { result };
        let value = value
            .reg()
            .map_or(value, |value| self.coerce_uncached(value, self.func().lanes(result), Bank::Vgpr).into());
        self.assign(result, value);
        if wants_scc {
            let mask = condition.unwrap_or_else(|| self.is_nonzero(result));
            self.set_condition(mask);
        }
    }

    fn sources(&self) -> Sources {
        let inst = self.inst();
        let wave = self.func().target.wave;
        let short = inst.desc().has(Role::Simm16).then(|| inst.field(Role::Simm16));
        // An S_CMPK reads the register in the place of a result.
        let a = inst.get(Role::Src0).or(inst.get(Role::Sdst)).expect("a scalar operation has a source").as_use();
        let b = inst.get(Role::Src1).map(Operand::as_use).or(short.map(Operand::Imm)).unwrap_or(a);
        let mut data = inst.desc().operands().iter().filter(|spec| !spec.is_thread_mask());
        Sources { a, b, is_wide: data.any(|spec| spec.class(wave).is_some_and(|class| class.lanes() == 4)) }
    }

    /// A mask of the threads in which `value` is not zero. Most scalar operations set SCC in this way.
    pub fn is_nonzero(&mut self, value: RegOperand) -> VReg {
        let opcode = if self.func().lanes(value) > 2 { op::V_CMP_NE_U64_e64 } else { op::V_CMP_NE_U32_e64 };
        self.valu(opcode, [0.into(), value.as_use().into()])
    }

    /// The incoming carry as a thread mask. It comes from `operand` if the opcode has a carry operand, and otherwise
    /// from SCC.
    fn carry_in(&mut self, operand: Operand) -> Operand {
        match operand.reg().filter(|_| self.inst().desc().has(Role::Src2)) {
            Some(mask) => self.mask_of(mask).into(),
            None => self.condition_mask().into(),
        }
    }

    /// The sum or difference, and its carry if that is wanted.
    pub fn add(
        &mut self,
        a: Operand,
        b: Operand,
        subtract: bool,
        carry_in: Option<Operand>,
        wants_carry: bool,
        is_wide: bool,
    ) -> (Operand, Option<VReg>) {
        let isa = self.out.isa();
        if is_wide {
            let ([a_low, a_high], [b_low, b_high]) = (self.dwords(a), self.dwords(b));
            let (low, carry) = self.add(a_low, b_low, subtract, carry_in, true, false);
            let (high, carry) = self.add(a_high, b_high, subtract, carry.map(Operand::from), wants_carry, false);
            return (self.pair(low, high), carry);
        }
        let pick = |add: Opcode, sub: Opcode| if subtract { sub } else { add };
        let new = match carry_in {
            Some(carry) => NewInst::alu(isa, pick(op::V_ADDC_U32_e64, op::V_SUBB_U32_e64), [a, b, carry]),
            None if wants_carry => NewInst::alu(isa, pick(op::V_ADD_CO_U32_e64, op::V_SUB_CO_U32_e64), [a, b]),
            None => NewInst::alu(isa, pick(op::V_ADD_U32_e64, op::V_SUB_U32_e64), [a, b]),
        };
        let carry = wants_carry.then(|| self.out.func.new_vreg(self.func().target.wave.mask_class()));
        let sum = self.emit_legal(carry.into_iter().fold(new, |new, carry| new.with(Role::Sdst, carry)));
        (sum.into(), carry)
    }

    /// A mask of the threads in which signed arithmetic overflowed. An addition did if `result < a` disagrees with `b <
    /// 0`.
    fn overflow(&mut self, a: Operand, b: Operand, result: Operand, subtract: bool) -> VReg {
        let fell = self.valu(op::V_CMP_LT_I32_e64, [result, a]);
        let should_fall = self.valu(if subtract { op::V_CMP_GT_I32_e64 } else { op::V_CMP_LT_I32_e64 }, [b, 0.into()]);
        self.scalar(self.func().target.wave.pick(op::S_XOR_B32, op::S_XOR_B64), [fell.into(), should_fall.into()])
    }

    /// Whether `(a << by) + b` needs more than 32 bits.
    fn shift_add_carry(&mut self, a: Operand, by: i64, b: Operand) -> VReg {
        let loses_bits = self.valu(op::V_CMP_GE_U32_e64, [a, (1 << (32 - by)).into()]);
        let shifted = self.valu(op::V_LSHLREV_B32_e64, [by.into(), a]);
        let (_, carry) = self.add(shifted.into(), b, false, None, true, false);
        self.either(loses_bits, carry.expect("the carry was asked for"))
    }

    pub fn bitwise(&mut self, kind: Bitwise, a: Operand, b: Operand) -> VReg {
        match kind {
            Bitwise::Plain(opcode) => {
                self.valu(opcode, [a, b].into_iter().take(1 + usize::from(self.out.isa().desc(opcode).has(Role::Src1))))
            }
            Bitwise::Inverted(opcode) => {
                let plain = self.valu(opcode, [a, b]);
                self.valu(op::V_NOT_B32_e64, [plain.into()])
            }
            Bitwise::AndNot => self.valu(op::V_BFI_B32_e64, [b, 0.into(), a]),
            Bitwise::OrNot => self.valu(op::V_BFI_B32_e64, [b, a, (-1).into()]),
        }
    }

    fn abs(&mut self, value: Operand) -> Operand {
        let negated = self.valu(op::V_SUB_U32_e64, [0.into(), value]);
        self.valu(op::V_MAX_I32_e64, [value, negated.into()]).into()
    }

    /// A half of a dword, as a 16-bit instruction of this target reads it.
    fn half(&mut self, dword: Operand, half: SubReg) -> Operand {
        match dword {
            Operand::Reg(reg) if self.func().target.true16 => self.slice(reg, half.offset(), 1).into(),
            Operand::Imm(bits) => i64::from((bits >> (16 * half.offset())) as i16).into(),
            _ if half == SubReg::HI16 => self.valu(op::V_LSHRREV_B32_e64, [16.into(), dword]).into(),
            _ => dword,
        }
    }

    fn pack(&mut self, low: (Operand, SubReg), high: (Operand, SubReg)) -> Operand {
        if !self.func().target.true16 {
            // V_PERM_B32 numbers the bytes of its second source from 0, and those of its first from 4.
            let bytes = |first: u32| i64::from((first + 1) << 8 | first);
            let ((low, low_half), (high, high_half)) = (low, high);
            let selector = bytes(4 + 2 * high_half.offset()) << 16 | bytes(2 * low_half.offset());
            return self.valu(op::V_PERM_B32_e64, [high, low, selector.into()]).into();
        }
        let halves =
            [(low, SubReg::LO16), (high, SubReg::HI16)].map(|((dword, half), slot)| match self.half(dword, half) {
                Operand::Reg(half) => (self.coerce(half, 1, Bank::Vgpr), slot),
                constant => (self.materialize(constant, 1, Bank::Vgpr), slot),
            });
        self.sequence(class::VGPR_32, halves).into()
    }
}
