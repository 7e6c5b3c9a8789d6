//! Builds the instructions that would replace an old one. They are in no block yet, so a pass can weigh their cost and
//! discard them.

use rustc_hash::FxHashMap;

use super::UseCounts;
use super::use_counts::used;
use crate::analysis::terms::Holder;
use crate::analysis::{excess_scalar_operand, operand_fits};
use crate::ir::{Function, Inst, NewInst, Operand, RegOperand, VReg};
use crate::target::{Flags, PhysReg, RegClass, SubReg, class, op};

pub(in crate::passes) struct Replacement<'f> {
    pub func: &'f mut Function,
    pub insts: Vec<NewInst>,
}

impl<'f> Replacement<'f> {
    pub fn new(func: &'f mut Function) -> Self {
        Self { func, insts: Vec::new() }
    }

    /// How many of the instructions have any of `flags`.
    pub fn count(&self, flags: Flags) -> u32 {
        self.insts.iter().filter(|inst| inst.desc.is(flags)).count() as u32
    }

    /// Adds an ALU instruction, after moving to registers the sources that it cannot encode.
    pub fn push(&mut self, mut new: NewInst) {
        let is_vector = new.desc.is(Flags::VALU);
        let specs = new.desc.operands();
        for (index, spec) in specs.iter().enumerate().skip(new.desc.result_count()) {
            if !operand_fits(self.func, spec, new.operands[index]) {
                new.set_at(index, self.moved(new.operands[index], is_vector));
            }
        }
        while let Some(index) = excess_scalar_operand(self.func, new.desc, &new.operands) {
            new.set_at(index, self.moved(new.operands[index], is_vector));
        }
        self.insts.push(new);
    }

    fn moved(&mut self, source: Operand, to_vgpr: bool) -> Operand {
        let (opcode, class) =
            if to_vgpr { (op::V_MOV_B32_e32, class::VGPR_32) } else { (op::S_MOV_B32, class::SREG_32) };
        self.plain(class, NewInst::alu(self.func.isa(), opcode, [source])).into()
    }

    /// Adds `new` as it is, with a fresh register of `class` as its result.
    pub fn plain(&mut self, class: RegClass, new: NewInst) -> VReg {
        let result = self.func.new_vreg(class);
        self.insts.push(new.defining(result));
        result
    }

    /// Adds an ALU instruction that computes one dword, and whose SCC nothing reads.
    pub fn compute(&mut self, new: NewInst) -> Operand {
        let result = self.func.new_vreg(if new.desc.is(Flags::VALU) { class::VGPR_32 } else { class::SREG_32 });
        self.push(new.defining(result).clobbering(PhysReg::SCC));
        result.into()
    }

    pub fn copy(&mut self, class: RegClass, source: impl Into<RegOperand>) -> VReg {
        let result = self.func.new_vreg(class);
        self.insts.push(NewInst::copy(result, source));
        result
    }

    pub fn undefined(&mut self, class: RegClass) -> VReg {
        let result = self.func.new_vreg(class);
        self.insts.push(NewInst::implicit_def(result));
        result
    }

    /// A 32-bit operand that contains the holder's lanes. If its first lane is an odd one, the value starts at bit 16.
    pub fn dword_around(&mut self, holder: Holder) -> RegOperand {
        match self.func.class(holder.vreg).lanes() {
            1 => {
                let (high, whole) = (self.undefined(class::VGPR_16), self.func.new_vreg(class::VGPR_32));
                let parts = [(holder.vreg.into(), SubReg::LO16), (high.into(), SubReg::HI16)];
                self.insts.push(NewInst::reg_sequence(whole, parts));
                whole.into()
            }
            2 => holder.vreg.into(),
            _ => RegOperand { sub: SubReg::dword(holder.lane / 2), ..holder.vreg.into() },
        }
    }

    /// Defines the VGPR `result` from one register for each dword. A dword that is `None` is left undefined.
    pub fn assign(&mut self, result: VReg, dwords: &[Option<RegOperand>]) {
        let new = match *dwords {
            [Some(dword)]
                if self.func.class(result).lanes() == 1
                    && dword.virtual_reg().is_some_and(|it| self.func.class(it).is_vgpr()) =>
            {
                NewInst::copy(result, dword.part(SubReg::LO16).expect("a dword has a low half"))
            }
            [Some(dword)] => NewInst::copy(result, dword),
            _ => {
                let part = |(index, dword): (u32, &Option<RegOperand>)| {
                    let part = match *dword {
                        Some(dword) => self.copy(class::VGPR_32, dword),
                        None => self.undefined(class::VGPR_32),
                    };
                    (part.into(), SubReg::dword(index))
                };
                NewInst::reg_sequence(result, Vec::from_iter((0..).zip(dwords).map(part)))
            }
        };
        self.insts.push(new);
    }

    /// Replaces each instruction with its list, and then removes the code that has become dead.
    pub fn install(func: &mut Function, mut replacements: FxHashMap<Inst, Vec<NewInst>>) {
        if replacements.is_empty() {
            return;
        }
        let mut suspects = Vec::new();
        let Ok(()) = func.rewrite::<std::convert::Infallible>(|out, _, inst| {
            let Some(new) = replacements.remove(&inst) else {
                out.keep(inst);
                return Ok(());
            };
            let old = out.func.inst(inst);
            suspects.extend(used(old.operands()).chain(old.defs().filter_map(RegOperand::virtual_reg)));
            let annotations = old.text().annotations;
            for mut new in new {
                new.text.annotations = annotations;
                out.emit(new);
            }
            Ok(())
        });
        UseCounts::sweep(func, suspects);
    }
}

/// An immediate with these 32 bits, sign-extended as llc prints it.
pub(in crate::passes) fn literal(bits: u32) -> Operand {
    Operand::Imm((bits as i32).into())
}
