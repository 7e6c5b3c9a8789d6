//! Builds instructions, and puts them in blocks.

use smallvec::SmallVec;

use super::inst_data::{InstData, OperandKinds};
use super::{Block, Function, Inst, InstFlags, InstRef, InstText, Operand, RegFlags, RegOperand, VReg};
use crate::source::Span;
use crate::target::{InstDesc, Isa, Opcode, PhysReg, RegClass, Role, SubReg};

/// An instruction under construction.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct NewInst {
    pub desc: &'static InstDesc,
    pub flags: InstFlags,
    pub operands: SmallVec<[Operand; 14]>,
    pub text: InstText,
}

impl NewInst {
    /// With zero for each explicit operand, followed by the opcode's implicit ones.
    pub fn new(isa: &'static Isa, opcode: Opcode) -> Self {
        let mut new = Self::bare(isa.desc(opcode));
        new.desc.operands().iter().for_each(|_| new.operands.push(Operand::Imm(0)));
        new.add_own_implicit_operands();
        new
    }

    /// With exactly these explicit operands, followed by the opcode's implicit ones.
    pub fn listing(isa: &'static Isa, opcode: Opcode, explicit: impl IntoIterator<Item = Operand>) -> Self {
        Self::from_operands(isa.desc(opcode), explicit)
    }

    fn from_operands(desc: &'static InstDesc, explicit: impl IntoIterator<Item = Operand>) -> Self {
        let mut new = Self::bare(desc);
        for (index, operand) in explicit.into_iter().enumerate() {
            new.operands.push(operand);
            new.set_at(index, operand);
        }
        new.add_own_implicit_operands();
        new
    }

    fn bare(desc: &'static InstDesc) -> Self {
        Self { desc, flags: InstFlags::empty(), operands: SmallVec::new(), text: InstText::default() }
    }

    fn add_own_implicit_operands(&mut self) {
        for &reg in self.desc.implicit_defs() {
            self.operands.push(RegOperand::from(reg).with(RegFlags::IMPLICIT | RegFlags::DEF).into());
        }
        for &reg in self.desc.implicit_uses() {
            self.operands.push(RegOperand::from(reg).with(RegFlags::IMPLICIT).into());
        }
    }

    /// An ALU instruction with `Src0` onwards given, no modifiers, and its results still to be set.
    pub fn alu(isa: &'static Isa, opcode: Opcode, sources: impl IntoIterator<Item = Operand>) -> Self {
        let mut new = Self::new(isa, opcode);
        Role::SOURCES.iter().zip(sources).for_each(|(&(role, _), source)| new.set(role, source));
        new
    }

    pub fn copy(to: impl Into<RegOperand>, from: impl Into<RegOperand>) -> Self {
        Self::from_operands(InstDesc::COPY, [to.into().into(), from.into().as_use().into()])
    }

    pub fn implicit_def(reg: impl Into<RegOperand>) -> Self {
        Self::from_operands(InstDesc::IMPLICIT_DEF, [reg.into().into()])
    }

    pub fn reg_sequence(to: impl Into<RegOperand>, parts: impl IntoIterator<Item = (RegOperand, SubReg)>) -> Self {
        let parts = parts.into_iter().flat_map(|(part, slot)| [part.as_use().into(), slot.into()]);
        Self::from_operands(InstDesc::REG_SEQUENCE, [to.into().into()].into_iter().chain(parts))
    }

    pub fn phi(to: impl Into<RegOperand>, incoming: impl IntoIterator<Item = (RegOperand, Block)>) -> Self {
        let incoming = incoming.into_iter().flat_map(|(value, from)| [value.as_use().into(), from.into()]);
        Self::from_operands(InstDesc::PHI, [to.into().into()].into_iter().chain(incoming))
    }

    /// `opcode` with the operands of `old` that have the same roles, and with its flags and text.
    pub fn recast(old: InstRef, opcode: Opcode) -> Self {
        let mut new = Self { flags: old.flags(), text: old.text(), ..Self::new(old.isa(), opcode) };
        for (index, spec) in new.desc.operands().iter().enumerate() {
            if let Some(operand) = old.get(spec.role) {
                new.set_at(index, operand);
            }
        }
        new
    }

    /// Sets the operand in `role`, which the opcode must have.
    #[inline]
    pub fn with(mut self, role: Role, operand: impl Into<Operand>) -> Self {
        self.set(role, operand.into());
        self
    }

    fn set(&mut self, role: Role, operand: Operand) {
        let index = self.desc.index_of(role).unwrap_or_else(|| panic!("{} has no {role:?}", self.desc));
        self.set_at(index, operand);
    }

    /// Sets the first result.
    pub fn defining(mut self, result: impl Into<RegOperand>) -> Self {
        self.set_at(0, result.into().into());
        self
    }

    /// Appends an implicit operand. It is a use unless it has [`RegFlags::DEF`].
    pub fn implicit(mut self, operand: impl Into<RegOperand>) -> Self {
        self.operands.push(operand.into().with(RegFlags::IMPLICIT).into());
        self
    }

    /// Marks the opcode's own definition of `reg` as dead.
    pub fn clobbering(mut self, reg: PhysReg) -> Self {
        let defs =
            self.operands.iter_mut().filter_map(Operand::reg_mut).filter(|def| def.is_def() && def.overlaps(reg));
        defs.for_each(|def| def.flags |= RegFlags::DEAD);
        self
    }

    pub fn flagged(mut self, flags: InstFlags) -> Self {
        self.flags |= flags;
        self
    }

    /// Sets operand `index`, with the flags that its position calls for.
    pub fn set_at(&mut self, index: usize, mut operand: Operand) {
        if let Operand::Reg(reg) = &mut operand
            && let Some(spec) = self.desc.operands().get(index)
        {
            let is_result = index < self.desc.result_count();
            if is_result != reg.is_def() {
                reg.flags = if is_result { RegFlags::DEF } else { RegFlags::empty() };
            }
            reg.flags.remove(RegFlags::IMPLICIT);
            reg.flags.set(RegFlags::EARLY_CLOBBER, spec.early_clobber);
            reg.spelled_tie = None;
        }
        self.operands[index] = operand;
    }
}

/// Builds a new list of instructions for a block, from old instructions and new ones.
pub(crate) struct Emitter<'f> {
    pub func: &'f mut Function,
    /// What has been listed so far.
    pub insts: Vec<Inst>,
    /// New instructions point here in diagnostics.
    pub origin: Span,
}

impl<'f> Emitter<'f> {
    pub fn new(func: &'f mut Function) -> Self {
        Self { func, insts: Vec::new(), origin: Span::default() }
    }

    pub fn isa(&self) -> &'static Isa {
        self.func.isa()
    }

    /// Lists an instruction that the function already has.
    pub fn keep(&mut self, inst: Inst) {
        self.insts.push(inst);
    }

    pub fn emit(&mut self, mut new: NewInst) -> Inst {
        if new.text.origin.is_empty() {
            new.text.origin = self.origin;
        }
        let inst = self.func.add_inst(&new);
        self.insts.push(inst);
        inst
    }

    /// Emits `new` with a fresh register of `class` as its first result.
    pub fn define(&mut self, class: RegClass, new: NewInst) -> VReg {
        let result = self.func.new_vreg(class);
        self.emit(new.defining(result));
        result
    }

    /// Copies `from` to a fresh register of `class`.
    pub fn copy(&mut self, class: RegClass, from: impl Into<RegOperand>) -> VReg {
        let result = self.func.new_vreg(class);
        self.emit(NewInst::copy(result, from));
        result
    }

    /// Makes what has been listed the contents of `block`, and starts again.
    pub fn finish(&mut self, block: Block) {
        self.func.blocks[block].insts.clone_from(&self.insts);
        self.insts.clear();
    }
}

impl InstRef<'_> {
    /// A copy to edit and then add or put back.
    pub fn to_new(self) -> NewInst {
        NewInst {
            desc: self.desc(),
            flags: self.flags(),
            operands: SmallVec::from_slice(self.operands()),
            text: self.text(),
        }
    }
}

impl Function {
    /// Adds an instruction that no block lists yet.
    pub fn add_inst(&mut self, new: &NewInst) -> Inst {
        let data = self.store(new);
        self.insts.push(data)
    }

    /// Gives `inst` new contents. It keeps its id, its place and its origin in the input.
    pub fn replace_inst(&mut self, inst: Inst, new: &NewInst) {
        let origin = self.insts[inst].text.origin;
        self.insts[inst] = self.store(new);
        self.insts[inst].text.origin = origin;
    }

    fn store(&mut self, new: &NewInst) -> InstData {
        let first_operand = self.operands.len() as u32;
        self.operands.extend_from_slice(&new.operands);
        let operand_count = new.operands.len() as u32;
        InstData {
            opcode: new.desc.opcode,
            desc: new.desc,
            flags: new.flags,
            operand_kinds: new.operands.iter().map(OperandKinds::of).collect(),
            unedited_len: 0,
            first_operand,
            operand_count,
            text: new.text,
        }
    }

    /// Replaces each instruction for which `expand` gives `Some` with what it has emitted, and keeps the others.
    pub fn expand_insts(&mut self, mut expand: impl FnMut(&mut Emitter, Inst) -> Option<()>) {
        let Ok(()) = self.rewrite(|out, _, inst| {
            if expand(out, inst).is_none() {
                out.keep(inst);
            }
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// Replaces each instruction, in layout order, with whatever `rewrite` emits or keeps for it.
    pub fn rewrite<E>(&mut self, mut rewrite: impl FnMut(&mut Emitter, Block, Inst) -> Result<(), E>) -> Result<(), E> {
        let (mut out, mut old) = (Emitter::new(self), Vec::new());
        for position in 0..out.func.layout.len() {
            let block = out.func.layout[position];
            old.clone_from(&out.func.blocks[block].insts);
            out.insts.reserve(old.len());
            for &inst in &old {
                out.origin = out.func.inst(inst).text().origin;
                rewrite(&mut out, block, inst)?;
            }
            out.finish(block);
        }
        Ok(())
    }
}
