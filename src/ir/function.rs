//! A machine function and its blocks and virtual registers.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::inst::InstData;
use super::numbering::FreeNumbers;
use super::{
    Block, FrameInfo, FunctionInfo, IdVec, Inst, InstRef, LowLevelType, MemOperand, MemOperandList, MemOperandsId,
    NewInst, Operand, Properties, Reg, RegOperand, Section, Signature, Symbol, SymbolId, SymbolKind, Text, VReg,
};
use crate::llvm_ir::EmbeddedIr;
use crate::source::{Diagnostic, Kind, Source, Span};
use crate::target::{Bank, Flags, Isa, LaneMask, PhysReg, RegClass, Target, op};

#[derive(Clone, Copy, Debug)]
pub(crate) enum VRegName {
    Number(u64),
    Named(Text),
}

impl VRegName {
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Named(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct VRegData {
    pub name: VRegName,
    pub class: RegClass,
    /// The GlobalISel type, such as `p4`, with its spelling in the input.
    pub ty: Option<(LowLevelType, Text)>,
    /// What `registers:` says after the class, unless it is the default.
    pub attributes: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub to: Block,
    /// Out of 2^31. Without one, the edges of a block are equally likely.
    pub probability: Option<u32>,
}

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Self { to, probability: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LiveIn {
    pub reg: PhysReg,
    pub lanes: LaneMask,
}

impl From<PhysReg> for LiveIn {
    fn from(reg: PhysReg) -> Self {
        Self { reg, lanes: LaneMask::ALL }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    /// The `N` of `bb.N`.
    pub number: u64,
    /// What follows the number in the label: the IR block's name, and attributes.
    pub label: Text,
    pub insts: Vec<Inst>,
    /// Complete, even where the text left them to be inferred.
    pub successors: SmallVec<[Edge; 2]>,
    pub live_ins: Vec<LiveIn>,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub name: CompactString,
    /// Where the input names the function.
    pub span: Span,
    /// Once there are instructions, change it only through [`Function::set_target`].
    pub target: Target,
    /// The function's definition in the IR module, if there is one.
    pub signature: Option<Signature>,
    pub ir: Arc<EmbeddedIr>,
    pub info: FunctionInfo,
    /// The YAML keys in their order.
    pub sections: Vec<Section>,
    /// The `liveins:` key: each incoming register, and the virtual register that copies it.
    pub live_ins: Vec<(PhysReg, Option<VReg>)>,
    /// The blocks in order. The first is the entry.
    pub layout: Vec<Block>,
    pub blocks: IdVec<Block, BlockData>,
    pub vregs: IdVec<VReg, VRegData>,
    /// What passes want the user to hear, though they went on.
    pub notes: Vec<Diagnostic>,
    pub(super) properties: Properties,
    pub(super) frame: FrameInfo,
    pub(super) mem_operands: IdVec<MemOperandsId, MemOperandList>,
    pub(super) insts: IdVec<Inst, InstData>,
    pub(super) operands: Vec<Operand>,
    /// Where the text has each operand. Those that passes add lie past its end.
    pub(super) operand_spans: Vec<Span>,
    /// The spelling of each opcode that the table lacks.
    pub(super) unknown_opcodes: FxHashMap<Inst, Text>,
    symbols: IdVec<SymbolId, Symbol>,
    source: Arc<Source>,
    added_text: String,
    vreg_numbers: FreeNumbers,
    block_numbers: FreeNumbers,
}

impl Function {
    pub fn new(source: Arc<Source>, ir: Arc<EmbeddedIr>, name: &str, span: Span) -> Self {
        Self {
            name: name.into(),
            span,
            target: Target::default(),
            signature: None,
            ir,
            info: FunctionInfo::default(),
            sections: Vec::new(),
            live_ins: Vec::new(),
            layout: Vec::new(),
            blocks: IdVec::default(),
            vregs: IdVec::default(),
            notes: Vec::new(),
            properties: Properties::default(),
            frame: FrameInfo::default(),
            mem_operands: IdVec::default(),
            insts: IdVec::default(),
            operands: Vec::new(),
            operand_spans: Vec::new(),
            unknown_opcodes: FxHashMap::default(),
            symbols: IdVec::default(),
            source,
            added_text: String::new(),
            vreg_numbers: FreeNumbers::ALL,
            block_numbers: FreeNumbers::ALL,
        }
    }

    pub fn isa(&self) -> &'static Isa {
        self.target.isa
    }

    /// Also gives each instruction the descriptor that `target` has for its opcode.
    pub fn set_target(&mut self, target: Target) {
        self.target = target;
        for inst in self.insts.ids() {
            self.insts[inst].desc = target.isa.desc(self.insts[inst].opcode);
        }
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn text(&self, text: Text) -> &str {
        let source = self.source.text();
        match (text.start as usize).checked_sub(source.len()) {
            Some(start) => &self.added_text[start..text.end as usize - source.len()],
            None => &source[text.range()],
        }
    }

    pub fn add_text(&mut self, text: &str) -> Text {
        let start = self.source.text().len() + self.added_text.len();
        self.added_text.push_str(text);
        Text { start: start as u32, end: (start + text.len()) as u32 }
    }

    /// A diagnostic that points at the function's name.
    pub fn diagnostic(&self, kind: Kind, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(kind, message).label(&self.source, self.span, "")
    }

    pub fn symbol(&self, id: SymbolId) -> Symbol {
        self.symbols[id]
    }

    /// If not, no operand is a symbol, and a search for one can be spared.
    pub fn has_symbols(&self) -> bool {
        self.symbols.len() > 0
    }

    pub fn add_symbol(&mut self, kind: SymbolKind, text: Text) -> Operand {
        Operand::Symbol(self.symbols.push(Symbol { kind, text }))
    }

    pub fn add_mem_operands(&mut self, list: MemOperandList) -> MemOperandsId {
        self.mem_operands.push(list)
    }

    /// A list of one operand, for an instruction that a pass makes.
    pub fn add_mem_operand(&mut self, operand: MemOperand) -> MemOperandsId {
        self.add_mem_operands(MemOperandList { operands: [operand].into(), text: Text::default() })
    }

    /// The IR value that gives the address of `operand`, as in `%ir.p`.
    pub fn pointer_of(&self, operand: &MemOperand) -> Option<&str> {
        (!operand.pointer.is_empty()).then(|| self.text(operand.pointer))
    }

    pub fn add_vreg(&mut self, data: VRegData) -> VReg {
        if let VRegName::Number(number) = data.name {
            self.vreg_numbers.claim(number);
        }
        self.vregs.push(data)
    }

    /// A virtual register with a number that the function has not used.
    pub fn new_vreg(&mut self, class: RegClass) -> VReg {
        let used = self.vregs.iter().filter_map(|(_, data)| data.name.number());
        let name = VRegName::Number(self.vreg_numbers.first(used));
        self.add_vreg(VRegData { name, class, ty: None, attributes: Text::default() })
    }

    /// Runs `trial`, and then forgets the registers that it made with [`Function::new_vreg`].
    pub fn tentatively<T>(&mut self, trial: impl FnOnce(&mut Self) -> T) -> T {
        let (count, numbers) = (self.vregs.len(), self.vreg_numbers.clone());
        let outcome = trial(self);
        self.vregs.truncate(count);
        self.vreg_numbers = numbers;
        outcome
    }

    pub fn class(&self, vreg: VReg) -> RegClass {
        self.vregs[vreg].class
    }

    /// A GlobalISel register without a class has those that its type fills, up to the 64 of the widest class.
    pub fn reg_lanes(&self, reg: Reg) -> u32 {
        match reg {
            Reg::Virtual(vreg) => match self.class(vreg).lanes() {
                0 => self.vregs[vreg].ty.map_or(0, |(ty, _)| ty.bits().div_ceil(16).min(64) as u32),
                lanes => lanes,
            },
            Reg::Physical(reg) => reg.lanes(),
        }
    }

    /// How many lanes the operand names, after its subregister index.
    pub fn lanes(&self, operand: RegOperand) -> u32 {
        operand.sub.lanes_of(self.reg_lanes(operand.reg))
    }

    /// Which of its register's lanes the operand names.
    pub fn lane_mask(&self, operand: RegOperand) -> LaneMask {
        operand.sub.mask_of(self.reg_lanes(operand.reg))
    }

    /// Physical registers count as `Sgpr` or `Vgpr`.
    pub fn bank(&self, reg: Reg) -> Bank {
        match reg {
            Reg::Virtual(vreg) => self.class(vreg).bank(),
            Reg::Physical(reg) if reg.is_vector() => Bank::Vgpr,
            Reg::Physical(_) => Bank::Sgpr,
        }
    }

    /// Shows `%5`, `%5.lo16` or `$vgpr0`, without flags.
    pub fn show(&self, operand: impl Into<RegOperand>) -> impl fmt::Display {
        let operand = operand.into();
        fmt::from_fn(move |out| {
            match operand.reg {
                Reg::Physical(reg) => write!(out, "{reg}")?,
                Reg::Virtual(vreg) => match self.vregs[vreg].name {
                    VRegName::Number(number) => write!(out, "%{number}")?,
                    VRegName::Named(name) => write!(out, "%{}", self.text(name))?,
                },
            }
            if operand.sub.is_whole() { Ok(()) } else { write!(out, ".{}", operand.sub.name()) }
        })
    }

    /// Block `bb.number`, not yet in the layout.
    pub fn add_block(&mut self, number: u64) -> Block {
        self.block_numbers.claim(number);
        self.blocks.push(BlockData { number, ..BlockData::default() })
    }

    /// A block with a number that the function has not used, not yet in the layout.
    pub fn new_block(&mut self) -> Block {
        let number = self.block_numbers.first(self.blocks.iter().map(|(_, data)| data.number));
        self.add_block(number)
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone {
        self.blocks[block].successors.iter().map(|edge| edge.to)
    }

    /// Whether control can run off the end of the block, into the next one in the layout.
    pub fn falls_through(&self, block: Block) -> bool {
        let last = self.block_insts(block).rfind(|inst| !inst.is_debug());
        !last.is_some_and(|inst| inst.desc().is(Flags::BARRIER))
    }

    /// The position of the block's first terminator, or its length.
    pub fn terminators_start(&self, block: Block) -> usize {
        let tail = self.block_insts(block).rev().take_while(|inst| inst.is(Flags::TERMINATOR) || inst.is_debug());
        let terminators = tail.enumerate().filter(|(_, inst)| !inst.is_debug()).last().map_or(0, |(at, _)| at + 1);
        self.blocks[block].insts.len() - terminators
    }

    pub fn terminators(&self, block: Block) -> impl DoubleEndedIterator<Item = InstRef<'_>> {
        self.block_insts(block).skip(self.terminators_start(block))
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = InstRef<'_>> {
        self.block_insts(block).take_while(|inst| inst.is_phi())
    }

    /// Makes the PHIs of `block` name `new` where they name `old`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        let phis: SmallVec<[Inst; 8]> = self.phis(block).map(|phi| phi.id).collect();
        for phi in phis {
            let edges = self.operands_mut(phi).iter_mut().filter(|operand| **operand == Operand::Block(old));
            edges.for_each(|operand| *operand = new.into());
        }
    }

    /// Makes the edges and branches of `block` lead to `new` where they lead to `old`. PHIs are left alone.
    pub fn redirect(&mut self, block: Block, old: Block, new: Block) {
        self.blocks[block].successors.iter_mut().filter(|edge| edge.to == old).for_each(|edge| edge.to = new);
        for position in self.terminators_start(block)..self.blocks[block].insts.len() {
            let operands = self.operands_mut(self.blocks[block].insts[position]);
            operands
                .iter_mut()
                .filter(|operand| **operand == Operand::Block(old))
                .for_each(|label| *label = new.into());
        }
    }

    /// Whether the text had an opcode that the table lacks.
    pub fn has_unknown_opcodes(&self) -> bool {
        !self.unknown_opcodes.is_empty()
    }

    /// One past the largest instruction id, for sizing side tables.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    pub fn inst(&self, inst: Inst) -> InstRef<'_> {
        InstRef::new(self, inst)
    }

    pub fn block_insts(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = InstRef<'_>> + ExactSizeIterator + Clone {
        self.blocks[block].insts.iter().map(|&inst| self.inst(inst))
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl DoubleEndedIterator<Item = InstRef<'_>> {
        self.layout.iter().flat_map(|&block| self.block_insts(block))
    }

    /// Whether `inst`, at `position` in `block`, only repeats what others do: a debug instruction, or a bundle's header.
    #[inline]
    pub fn is_summary(&self, inst: InstRef, block: Block, position: usize) -> bool {
        let has_members =
            || self.blocks[block].insts.get(position + 1).is_some_and(|&next| self.inst(next).is_bundled());
        inst.is_debug() || inst.opcode() == op::BUNDLE && has_members()
    }

    /// Visits every instruction but the summaries, in layout order.
    #[inline]
    pub fn for_each_working_inst(&self, mut visit: impl FnMut(InstRef)) {
        for &block in &self.layout {
            for (position, inst) in self.block_insts(block).enumerate() {
                if !self.is_summary(inst, block, position) {
                    visit(inst);
                }
            }
        }
    }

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
            first_operand,
            operand_count,
            text: new.text,
        }
    }

    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        &mut self.operands[self.insts[inst].operand_range()]
    }

    /// Calls `edit` on each register operand of each listed instruction.
    pub fn edit_regs(&mut self, mut edit: impl FnMut(&mut RegOperand)) {
        for &inst in self.layout.iter().flat_map(|&block| &self.blocks[block].insts) {
            self.operands[self.insts[inst].operand_range()].iter_mut().filter_map(Operand::reg_mut).for_each(&mut edit);
        }
    }

    /// Drops the instructions that `keep` refuses.
    pub fn retain_insts(&mut self, mut keep: impl FnMut(InstRef) -> bool) {
        for block in self.blocks.ids() {
            let mut insts = std::mem::take(&mut self.blocks[block].insts);
            insts.retain(|&inst| keep(self.inst(inst)));
            self.blocks[block].insts = insts;
        }
    }
}
