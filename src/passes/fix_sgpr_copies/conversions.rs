//! Converts a value to the bank and the width that its user needs.

use super::plan::class_of;
use super::rewrite::Rewriter;
use crate::analysis::ValueTracking;
use crate::ir::{NewInst, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Bank, PhysReg, RegClass, SubReg, class, op};

impl Rewriter<'_> {
    pub fn is_scalar(&self, operand: RegOperand) -> bool {
        self.func().bank(operand.reg) == Bank::Sgpr
    }

    /// Whether the operand was an SGPR in the input.
    pub fn was_scalar(&self, operand: RegOperand) -> bool {
        self.is_scalar(operand) || operand.virtual_reg().is_some_and(|vreg| self.moved.contains(vreg))
    }

    /// Whether the operand has a subregister index, but its register has since been narrowed to 16 bits.
    pub fn has_stale_index(&self, operand: RegOperand) -> bool {
        !operand.sub.is_whole() && operand.virtual_reg().is_some_and(|vreg| self.narrowed.contains(vreg))
    }

    /// The operand as a plain use that is valid for its register's new class. The high half of a narrowed register is
    /// `undef`.
    pub fn resolved(&self, operand: RegOperand) -> RegOperand {
        match self.has_stale_index(operand) {
            true if operand.sub == SubReg::LO16 => RegOperand { sub: SubReg::WHOLE, ..operand.as_use() },
            true => RegOperand { sub: SubReg::WHOLE, ..operand.as_use() }.with(RegFlags::UNDEF),
            false => operand.as_use(),
        }
    }

    /// An operand for up to `lanes` lanes of the value, starting at `offset`. It is `undef` if the value ends before
    /// `offset`. This emits no code.
    pub fn slice(&self, operand: RegOperand, offset: u32, lanes: u32) -> RegOperand {
        let value = self.resolved(operand);
        let has = self.func().lanes(value);
        let (offset, value) = if offset < has { (offset, value) } else { (0, value.with(RegFlags::UNDEF)) };
        let lanes = lanes.min(has - offset);
        if lanes == has { value } else { SubReg::at(offset, lanes).and_then(|part| value.part(part)).unwrap_or(value) }
    }

    /// Returns the low `lanes` lanes of the value in `bank`, and emits any code that this needs. If the value is
    /// narrower, the extra lanes are undefined. A conversion is reused within the block.
    pub fn coerce(&mut self, operand: RegOperand, lanes: u32, bank: Bank) -> RegOperand {
        self.coerce_with(Self::convert_once_per_block, operand, lanes, bank)
    }

    /// Like [`Self::coerce`], but the conversion is not reused. [`Self::assign`] may then rename its result.
    pub fn coerce_uncached(&mut self, operand: RegOperand, lanes: u32, bank: Bank) -> RegOperand {
        self.coerce_with(Self::convert, operand, lanes, bank)
    }

    fn coerce_with(
        &mut self,
        convert: fn(&mut Self, RegOperand, u32, Bank) -> RegOperand,
        operand: RegOperand,
        lanes: u32,
        bank: Bank,
    ) -> RegOperand {
        let value = self.slice(operand, 0, lanes);
        let lanes = if bank == Bank::Sgpr { lanes.max(2) } else { lanes };
        let is_ready = self.func().lanes(value) == lanes && self.is_scalar(value) == (bank == Bank::Sgpr);
        if is_ready { value } else { convert(self, value, lanes, bank) }
    }

    fn convert_once_per_block(&mut self, value: RegOperand, lanes: u32, bank: Bank) -> RegOperand {
        if let Some(&known) = self.conversions.get(&(value, lanes, bank)) {
            return known;
        }
        let made = self.convert(value, lanes, bank);
        if value.virtual_reg().is_some_and(|vreg| self.def_use.only_def(vreg).is_some()) {
            self.conversions.insert((value, lanes, bank), made);
        }
        made
    }

    fn convert(&mut self, value: RegOperand, lanes: u32, bank: Bank) -> RegOperand {
        if self.def_use.is_undefined(self.func(), value) {
            return self.undefined(lanes, bank);
        }
        match (bank, self.is_scalar(value)) {
            (Bank::Sgpr, true) => self.widen_scalar(value, lanes),
            (Bank::Sgpr, false) => self.read_first_lane(value, lanes),
            (_, true) => self.copy_to_vector(value, lanes),
            (_, false) => self.widen_vector(value, lanes),
        }
    }

    pub fn undefined(&mut self, lanes: u32, bank: Bank) -> RegOperand {
        let result = self.out.func.new_vreg(class_of(bank, lanes));
        self.out.emit(NewInst::implicit_def(result));
        result.into()
    }

    /// A register made of `parts`, each as wide as its slot.
    pub fn sequence(&mut self, class: RegClass, parts: impl IntoIterator<Item = (RegOperand, SubReg)>) -> RegOperand {
        let result = self.out.func.new_vreg(class);
        self.out.emit(NewInst::reg_sequence(result, parts));
        result.into()
    }

    /// The dword that contains `half`, or `None` if `half` is a whole 16-bit register.
    fn enclosing_dword(&self, half: RegOperand) -> Option<RegOperand> {
        Some(match half.reg {
            Reg::Physical(reg) => RegOperand { reg: Reg::Physical(reg.first_dword()), ..half },
            Reg::Virtual(_) if half.sub.is_whole() => return None,
            Reg::Virtual(_) => self.slice(RegOperand { sub: SubReg::WHOLE, ..half }, half.sub.offset() & !1, 2),
        })
    }

    fn is_high_half(half: RegOperand) -> bool {
        half.sub.offset() % 2 == 1 || half.physical_reg().is_some_and(|reg| reg.is_high_half())
    }

    /// Puts a value that is at least a dword wide in the low lanes of a wider register.
    fn extend(&mut self, value: RegOperand, lanes: u32, bank: Bank) -> RegOperand {
        let has = self.func().lanes(value);
        if has == lanes {
            return value;
        }
        let dwords: Vec<_> =
            (0..has / 2).map(|dword| (self.slice(value, dword * 2, 2), SubReg::dword(dword))).collect();
        self.sequence(class_of(bank, lanes), dwords)
    }

    fn widen_scalar(&mut self, value: RegOperand, lanes: u32) -> RegOperand {
        let value = match self.enclosing_dword(value).filter(|_| self.func().lanes(value) == 1) {
            // A shift would do as well, but it would clobber SCC.
            Some(dword) if Self::is_high_half(value) => self.scalar(op::S_PACK_HH_B32_B16, [dword.into(); 2]).into(),
            Some(dword) => dword,
            None => value,
        };
        self.extend(value, lanes, Bank::Sgpr)
    }

    fn widen_vector(&mut self, value: RegOperand, lanes: u32) -> RegOperand {
        if self.func().lanes(value) > 1 {
            return self.extend(value, lanes, Bank::Vgpr);
        }
        let dword = match self.enclosing_dword(value) {
            Some(dword) if !Self::is_high_half(value) => dword,
            Some(dword) if !self.func().target.true16 => {
                self.valu(op::V_LSHRREV_B32_e64, [16.into(), dword.into()]).into()
            }
            _ => {
                let high = self.undefined(1, Bank::Vgpr);
                self.sequence(class::VGPR_32, [(value, SubReg::LO16), (high, SubReg::HI16)])
            }
        };
        self.extend(dword, lanes, Bank::Vgpr)
    }

    fn copy_to_vector(&mut self, value: RegOperand, lanes: u32) -> RegOperand {
        let has = self.func().lanes(value);
        let source = if has == 1 { self.coerce(value, 2, Bank::Sgpr) } else { value };
        let copy = self.out.copy(class_of(Bank::Vgpr, lanes.min(has.max(2))), source).into();
        self.extend(copy, lanes, Bank::Vgpr)
    }

    /// Copies a vector value to VGPRs if it may be in AGPRs, which the VALU cannot read.
    pub fn outside_agprs(&mut self, value: RegOperand) -> RegOperand {
        let func = self.func();
        let may_be_agpr = matches!(func.bank(value.reg), Bank::Agpr | Bank::Mixed)
            || value.physical_reg().is_some_and(PhysReg::is_agpr);
        if may_be_agpr { self.out.copy(class_of(Bank::Vgpr, func.lanes(value)), value).into() } else { value }
    }

    fn read_first_lane(&mut self, value: RegOperand, lanes: u32) -> RegOperand {
        if let Some(constant) = self.def_use.constant(self.func(), value.into()).filter(|_| lanes <= 4) {
            return self.materialize(constant.into(), lanes, Bank::Sgpr);
        }
        let has = self.func().lanes(value);
        if has == 1
            && Self::is_high_half(value)
            && let Some(dword) = self.enclosing_dword(value)
        {
            let both = self.coerce(dword, 2, Bank::Sgpr);
            return self.widen_scalar(self.slice(both, 1, 1), lanes);
        }
        let value = self.coerce(value, has.max(2), Bank::Vgpr);
        let value = self.outside_agprs(value);
        let dwords: Vec<_> = (0..has.div_ceil(2))
            .map(|dword| {
                let read =
                    NewInst::alu(self.out.isa(), op::V_READFIRSTLANE_B32, [self.slice(value, dword * 2, 2).into()]);
                (self.out.define(class::SREG_32_XM0, read).into(), SubReg::dword(dword))
            })
            .collect();
        if lanes == 2 { dwords[0].0 } else { self.sequence(class_of(Bank::Sgpr, lanes), dwords) }
    }

    /// Puts a constant or a symbol of at most 64 bits in a register.
    pub fn materialize(&mut self, constant: Operand, lanes: u32, bank: Bank) -> RegOperand {
        let narrowed =
            |bits: u32| constant.imm().map_or(constant, |value| (value << (64 - bits) >> (64 - bits)).into());
        let (opcode, source) = match (bank, lanes) {
            (Bank::Sgpr, ..=2) => (op::S_MOV_B32, narrowed(32)),
            (Bank::Sgpr, _) => (op::S_MOV_B64_IMM_PSEUDO, constant),
            (_, 1) => (op::V_MOV_B16_t16_e64, narrowed(16)),
            (_, 2) => (op::V_MOV_B32_e32, narrowed(32)),
            (_, _) => (op::V_MOV_B64_PSEUDO, constant),
        };
        self.out.define(class_of(bank, lanes), NewInst::alu(self.out.isa(), opcode, [source])).into()
    }
}
