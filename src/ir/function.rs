//! A machine function and its blocks and virtual registers.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::inst_data::InstData;
use super::numbering::FreeNumbers;
use super::{
    Block, FrameInfo, FunctionInfo, IdVec, Inst, LowLevelType, MemOperand, MemOperandList, MemOperandsId, Operand,
    Properties, Reg, RegOperand, Section, Signature, Symbol, SymbolId, SymbolKind, Text, VReg,
};
use crate::llvm_ir::EmbeddedIr;
use crate::source::{Diagnostic, Kind, Source, Span};
use crate::target::{Bank, Isa, LaneMask, PhysReg, RegClass, Target};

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
    /// All the successors, including those that the text leaves to be inferred.
    pub successors: SmallVec<[Edge; 2]>,
    pub live_ins: Vec<LiveIn>,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub name: CompactString,
    /// The span of the function's name in the input.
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
    /// What `registers:` says after a register's class, where that is not the default.
    pub vreg_attributes: FxHashMap<VReg, Text>,
    /// Warnings and remarks from passes.
    pub notes: Vec<Diagnostic>,
    pub(super) properties: Properties,
    pub(super) frame: FrameInfo,
    pub(super) mem_operands: IdVec<MemOperandsId, MemOperandList>,
    pub(super) insts: IdVec<Inst, InstData>,
    pub(super) operands: Vec<Operand>,
    /// The source span of each parsed operand. Operands that passes add come later in the pool, and have none.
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
            vreg_attributes: FxHashMap::default(),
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

    /// Whether any operand may be a symbol. If not, a pass can skip its search for one.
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
        self.add_vreg(VRegData { name, class, ty: None })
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

    /// Whether the text had an opcode that the table lacks.
    pub fn has_unknown_opcodes(&self) -> bool {
        !self.unknown_opcodes.is_empty()
    }

    /// One past the largest instruction id, for sizing side tables.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        &mut self.operands[self.insts[inst].range_to_edit()]
    }

    /// Calls `edit` on each register operand of each listed instruction.
    pub fn edit_regs(&mut self, mut edit: impl FnMut(&mut RegOperand)) {
        for &inst in self.layout.iter().flat_map(|&block| &self.blocks[block].insts) {
            self.operands[self.insts[inst].range_to_edit()].iter_mut().filter_map(Operand::reg_mut).for_each(&mut edit);
        }
    }
}
