//! [`InstRef`], through which passes read an instruction.

use super::inst_data::{InstData, OperandKinds};
use super::{
    Block, Function, Inst, InstFlags, InstText, MemOperand, Operand, Reg, RegFlags, RegOperand, SymbolKind, VReg,
};
use crate::source::{Diagnostic, Kind, Span};
use crate::target::{AsmGroup, Flags, InstDesc, Isa, Opcode, OperandSpec, PhysReg, RegClass, Role, Wait, op};

/// An instruction with the function that it belongs to.
///
/// Results come first among the operands, then the other explicit ones, then the implicit ones.
#[derive(Clone, Copy)]
pub(crate) struct InstRef<'f> {
    pub func: &'f Function,
    pub id: Inst,
    data: &'f InstData,
}

impl<'f> InstRef<'f> {
    pub(super) fn new(func: &'f Function, id: Inst) -> Self {
        Self { func, id, data: &func.insts[id] }
    }

    pub fn opcode(self) -> Opcode {
        self.data.opcode
    }

    pub fn desc(self) -> &'static InstDesc {
        self.data.desc
    }

    pub fn isa(self) -> &'static Isa {
        self.func.isa()
    }

    /// The opcode as the text spells it, known or not.
    pub fn opcode_name(self) -> &'f str {
        match self.opcode() {
            op::UNKNOWN => self.func.text(self.unknown_opcode_span()),
            known => known.name(),
        }
    }

    /// Where the text spells an opcode that the table lacks.
    pub fn unknown_opcode_span(self) -> Span {
        self.func.unknown_opcodes.get(&self.id).copied().unwrap_or_default()
    }

    pub fn is(self, flags: Flags) -> bool {
        self.desc().is(flags)
    }

    pub fn is_phi(self) -> bool {
        matches!(self.opcode(), op::PHI | op::G_PHI)
    }

    /// Debug instructions name registers without using them.
    pub fn is_debug(self) -> bool {
        self.is(Flags::DEBUG)
    }

    pub fn is_inline_asm(self) -> bool {
        matches!(self.opcode(), op::INLINEASM | op::INLINEASM_BR)
    }

    /// Whether it accesses the global data share.
    pub fn is_gds(self) -> bool {
        self.is(Flags::DS) && (self.field(Role::Gds) != 0 || self.desc().is_always_gds())
    }

    pub fn is_bundled(self) -> bool {
        self.flags().contains(InstFlags::BUNDLED)
    }

    pub fn flags(self) -> InstFlags {
        self.data.flags
    }

    pub fn text(self) -> InstText {
        self.data.text
    }

    /// The input's text for all that follows the results, if it is in llc's spelling and no pass has edited it.
    pub fn unedited_text(self) -> Option<&'f str> {
        let (end, len) = (self.data.text.origin.end, u32::from(self.data.unedited_len));
        (len > 0).then(|| self.func.text(Span { start: end - len, end }))
    }

    pub fn operands(self) -> &'f [Operand] {
        &self.func.operands[self.data.operand_range()]
    }

    /// False if no operand is of one of these `kinds`, so that a search for one can pass over the instruction.
    pub fn may_have(self, kinds: OperandKinds) -> bool {
        self.data.operand_kinds.intersects(kinds)
    }

    /// All but the implicit registers and the register masks that follow.
    #[inline(always)]
    pub fn explicit_operands(self) -> &'f [Operand] {
        let operands = self.operands();
        let is_implicit = |operand: &&Operand| match **operand {
            Operand::Reg(reg) => reg.is(RegFlags::IMPLICIT),
            Operand::Symbol(id) => matches!(self.func.symbol(id).kind, SymbolKind::RegMask),
            _ => false,
        };
        &operands[..operands.len() - operands.iter().rev().take_while(is_implicit).count()]
    }

    /// What the opcode asks of operand `index`, unless it is implicit or variadic.
    pub fn spec(self, index: usize) -> Option<&'static OperandSpec> {
        self.desc().operands().get(index)
    }

    #[inline]
    pub fn get(self, role: Role) -> Option<Operand> {
        self.operands().get(self.desc().index_of(role)?).copied()
    }

    pub fn reg(self, role: Role) -> Option<RegOperand> {
        self.get(role)?.reg()
    }

    /// A field such as modifiers or an offset, as hardware reads it. Zero where the opcode has none.
    ///
    /// The widths come from the `Isa`, so an unsupported chip's field is as the text spells it.
    pub fn field(self, role: Role) -> i64 {
        match self.get(role).and_then(Operand::imm) {
            None | Some(0) => 0,
            Some(spelled) if !self.func.target.has_own_isa() => spelled,
            Some(spelled) => {
                self.isa().field_format(self.desc(), role).map_or(spelled, |format| format.decode(spelled))
            }
        }
    }

    /// What the instruction waits for, if it is a wait on the memory counters.
    pub fn wait(self) -> Option<Wait> {
        let is_candidate = !self.is(Flags::VALU | Flags::VMEM);
        is_candidate.then(|| (self.isa().counters.decode_wait)(self.opcode(), self.field(Role::Simm16)))?
    }

    /// The first operand, if it is an explicit definition.
    pub fn result(self) -> Option<RegOperand> {
        self.operands().first()?.reg().filter(|reg| reg.is_def() && !reg.is(RegFlags::IMPLICIT))
    }

    /// The register operands with their positions.
    pub fn regs(self) -> impl DoubleEndedIterator<Item = (usize, RegOperand)> + Clone + use<'f> {
        self.operands().iter().enumerate().filter_map(|(index, operand)| Some((index, operand.reg()?)))
    }

    /// The operands that name a virtual register, with their positions and that register.
    pub fn virtual_regs(self) -> impl Iterator<Item = (usize, VReg, &'f RegOperand)> + Clone + use<'f> {
        self.operands().iter().enumerate().filter_map(|(index, operand)| match operand {
            Operand::Reg(operand @ RegOperand { reg: Reg::Virtual(vreg), .. }) => Some((index, *vreg, operand)),
            _ => None,
        })
    }

    /// The operands that name a physical register, with that register.
    pub fn physical_regs(self) -> impl Iterator<Item = (PhysReg, &'f RegOperand)> + Clone + use<'f> {
        self.operands().iter().filter_map(|operand| match operand {
            Operand::Reg(operand @ RegOperand { reg: Reg::Physical(reg), .. }) => Some((*reg, operand)),
            _ => None,
        })
    }

    pub fn defs(self) -> impl DoubleEndedIterator<Item = RegOperand> + Clone + use<'f> {
        self.regs().map(|(_, reg)| reg).filter(|reg| reg.is_def())
    }

    /// The uses whose values matter. A debug instruction has none.
    pub fn reads(self) -> impl DoubleEndedIterator<Item = RegOperand> + Clone + use<'f> {
        let counts = !self.is_debug();
        self.regs().map(|(_, reg)| reg).filter(move |reg| counts && reg.reads())
    }

    #[inline]
    pub fn reads_phys(self, reg: PhysReg) -> bool {
        (reg != PhysReg::SCC || self.may_have(OperandKinds::SCC))
            && self.physical_regs().any(|(own, operand)| operand.reads() && own.overlaps(reg))
            && !self.is_debug()
    }

    #[inline]
    pub fn writes_phys(self, reg: PhysReg) -> bool {
        self.may_have(OperandKinds::PHYSICAL_DEF)
            && self.physical_regs().any(|(own, operand)| operand.is_def() && own.overlaps(reg))
    }

    /// The position of the result that must share a register with operand `index`.
    pub fn tied_def(self, index: usize) -> Option<usize> {
        let spelled = self.operands()[index].reg()?.spelled_tie;
        spelled.or_else(|| self.spec(index)?.tied_to).map(usize::from)
    }

    /// For a call, the registers that it preserves, as MIR spells them.
    pub fn register_mask(self) -> Option<&'f str> {
        self.operands().iter().find_map(|operand| {
            let Operand::Symbol(id) = *operand else { return None };
            let symbol = self.func.symbol(id);
            matches!(symbol.kind, SymbolKind::RegMask).then(|| self.func.text(symbol.text))
        })
    }

    /// The block that a branch names.
    pub fn branch_target(self) -> Option<Block> {
        self.operands().iter().find_map(|operand| operand.block()).filter(|_| !self.is_phi())
    }

    /// For a PHI, each incoming value with its position and its predecessor.
    pub fn incoming(self) -> impl Iterator<Item = (usize, RegOperand, Block)> + use<'f> {
        let pairs = self.operands().get(1..).unwrap_or_default().chunks_exact(2).enumerate();
        pairs.filter_map(|(pair, operands)| Some((1 + 2 * pair, operands[0].reg()?, operands[1].block()?)))
    }

    /// For inline assembly, each word that describes a group of operands, with its position. The group follows it.
    pub fn asm_groups(self) -> impl Iterator<Item = (usize, AsmGroup)> + use<'f> {
        // The text and its properties come first.
        let operands = if self.is_inline_asm() { self.operands() } else { &[] };
        let word = move |index: usize| Some((index, AsmGroup(operands.get(index)?.imm()? as u32)));
        std::iter::successors(word(2), move |&(index, group)| word(index + 1 + group.operand_count()))
    }

    /// For inline assembly, the position of each operand that a constraint covers, with the class that it names.
    pub fn asm_constraints(self) -> impl Iterator<Item = (usize, Option<RegClass>)> + use<'f> {
        self.asm_groups().flat_map(move |(word, group)| {
            (word + 1..self.operands().len())
                .take(group.operand_count())
                .map(move |index| (index, group.class(self.isa())))
        })
    }

    pub fn mem_operands(self) -> std::slice::Iter<'f, MemOperand> {
        self.data.text.memory.map_or(&[][..], |id| &self.func.mem_operands[id].operands).iter()
    }

    /// The memory operands as the input spells them. Empty if there are none, or if a pass made them.
    pub fn mem_operands_text(self) -> &'f str {
        self.data.text.memory.map_or("", |id| self.func.text(self.func.mem_operands[id].text))
    }

    /// The source span of this instruction, or of the one that it replaces. Failing both, that of the function's name.
    pub fn span(self) -> Span {
        Some(self.data.text.origin).filter(|span| !span.is_empty()).unwrap_or(self.func.span)
    }

    pub fn operand_span(self, index: usize) -> Span {
        self.func.operand_spans.get(self.data.first_operand as usize + index).copied().unwrap_or_else(|| self.span())
    }

    /// A diagnostic that points at this instruction.
    pub fn diagnostic(self, kind: Kind, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(kind, message).label(self.func.source(), self.span(), "")
    }

    /// A diagnostic that points at operand `index`.
    pub fn operand_diagnostic(self, index: usize, kind: Kind, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(kind, message).label(self.func.source(), self.operand_span(index), "")
    }
}
