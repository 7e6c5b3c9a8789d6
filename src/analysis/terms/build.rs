//! Walks the function, reads operands as terms, and gives each register its own.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Field, Holder, Node, Operator, Term, TermData, Terms, Wide};
use crate::analysis::{Cfg, DefUse, DivergentFlow, LaneTransfer};
use crate::ir::{Convention, Function, Id, IdVec, InstRef, Operand, PreloadedValue, RegOperand, SymbolKind, VReg};
use crate::target::{Flags, LaneMask, Role, op};

pub(super) type Dwords = SmallVec<[Term; 2]>;

impl Terms {
    pub fn new(func: &Function, def_use: &DefUse, flow: &DivergentFlow) -> Self {
        let mut terms = Self {
            terms: IdVec::default(),
            dwords: IdVec::filled(func.vregs.len(), Dwords::new()),
            phi_inputs: FxHashMap::default(),
            operands: FxHashMap::default(),
        };
        let mut constants = FxHashMap::default();
        let cfg = Cfg::new(func);
        let insts = cfg.order.iter().flat_map(|&block| func.block_insts(block)).filter(|inst| !inst.is_debug());
        let id_copies = work_item_id_copies(func, &cfg);
        for inst in insts.clone() {
            let mut builder = Builder { terms: &mut terms, constants: &mut constants, def_use, flow, inst };
            builder.define_results(id_copies.iter().any(|copy| copy.id == inst.id));
        }
        for inst in insts.filter(|inst| inst.is_phi()) {
            Builder { terms: &mut terms, constants: &mut constants, def_use, flow, inst }.connect_phi();
        }
        terms
    }
}

/// The copies that read a kernel's work-item ids before anything can have replaced them.
fn work_item_id_copies<'f>(func: &'f Function, cfg: &Cfg) -> SmallVec<[InstRef<'f>; 1]> {
    let entry = cfg.order.first().filter(|&&entry| cfg.predecessors[entry].is_empty());
    let ids = func
        .info
        .argument(PreloadedValue::WorkItemIdX)
        .map(|ids| ids.reg)
        .filter(|_| func.convention() == Convention::Kernel);
    let Some((&entry, ids)) = entry.zip(ids) else { return SmallVec::new() };
    let copies_ids = |inst: &InstRef| {
        inst.opcode() == op::COPY
            && inst.reads().next().is_some_and(|source| source.physical_reg() == Some(ids))
            && inst.result().is_some_and(|result| func.lanes(result) == 2)
    };
    let intact = func.block_insts(entry).take_while(|inst| !inst.writes_phys(ids) && !inst.is(Flags::CALL));
    intact.filter(copies_ids).take(4).collect()
}

/// Makes the terms of one instruction.
pub(super) struct Builder<'a> {
    pub terms: &'a mut Terms,
    constants: &'a mut FxHashMap<u32, Term>,
    def_use: &'a DefUse,
    flow: &'a DivergentFlow,
    pub inst: InstRef<'a>,
}

impl Builder<'_> {
    fn define_results(&mut self, copies_ids: bool) {
        let (inst, func) = (self.inst, self.inst.func);
        let mut understood = match LaneTransfer::of(inst) {
            _ if copies_ids => Some(smallvec![self.add(Node::WorkItemIds)]),
            Some(transfer) => self.transfer(transfer),
            None => self.decode(),
        };
        if understood.is_none() {
            self.record_operands();
        }
        for def in inst.defs() {
            let dwords = understood.take();
            let Some(vreg) = def.virtual_reg().filter(|&vreg| def.sub.is_whole() && self.is_tracked(vreg)) else {
                continue;
            };
            let count = func.class(vreg).lanes().div_ceil(2);
            let dwords = dwords.filter(|dwords| dwords.len() == count as usize);
            let dwords = dwords.unwrap_or_else(|| (0..count).map(|dword| self.unknown(vreg, dword)).collect());
            for (dword, &term) in (0..).zip(&dwords) {
                self.hold(term, dword_of(func, vreg, dword));
            }
            self.terms.dwords[vreg] = dwords;
        }
    }

    fn is_tracked(&self, vreg: VReg) -> bool {
        let class = self.inst.func.class(vreg);
        self.def_use.only_def(vreg).is_some() && (class.is_vgpr() || class.is_sgpr() && class.lanes() > 1)
    }

    /// A result that is no expression, though a narrow load still says how it was extended.
    fn unknown(&mut self, vreg: VReg, dword: u32) -> Term {
        let term = self.add(if self.inst.is_phi() { Node::Phi } else { Node::Opaque });
        self.hold(term, dword_of(self.inst.func, vreg, dword));
        let Some(load) = self.inst.desc().access().filter(|load| load.bytes < 4) else { return term };
        let loaded = Field { offset: 16 * load.lane.unwrap_or(0), bits: 8 * load.bytes, signed: load.is_signed };
        let value = self.field(term, loaded);
        match load.lane.filter(|_| self.inst.func.class(vreg).lanes() > 1) {
            None => value,
            Some(0) => {
                let kept = self.high_half(term);
                self.pack(value, kept)
            }
            Some(_) => self.pack(term, value),
        }
    }

    /// Only this instruction's own terms take a holder: it need not dominate the readers of older ones.
    fn hold(&mut self, term: Term, holder: Holder) {
        let data = &mut self.terms.terms[term];
        if data.maker != self.inst.id || matches!(data.node, Node::Constant(_) | Node::Undefined) {
            return;
        }
        data.holder.get_or_insert(holder);
        if let (Node::Pack(low, high), 2) = (data.node, holder.lanes) {
            self.hold(low, Holder { lanes: 1, ..holder });
            self.hold(high, Holder { lane: holder.lane + 1, lanes: 1, ..holder });
        }
    }

    fn record_operands(&mut self) {
        let roles: &[Role] = match self.inst.is(Flags::VALU) {
            true => &[Role::Src0, Role::Src1, Role::Src2],
            false => &[Role::Vaddr, Role::Saddr, Role::Sbase, Role::Soffset, Role::Addr],
        };
        for &role in roles {
            let Some(operand) = self.inst.get(role) else { continue };
            let is_wide = operand.reg().is_some_and(|reg| self.inst.func.lanes(reg) > 2);
            let high = if is_wide { self.read(operand, 1) } else { Some(self.constant(0)) };
            if let Some((low, high)) = self.read(operand, 0).zip(high) {
                self.terms.operands.insert((self.inst.id, role), [low, high]);
            }
        }
    }

    fn connect_phi(&mut self) {
        let (inst, func) = (self.inst, self.inst.func);
        let Some(result) = inst.result().and_then(RegOperand::virtual_reg) else { return };
        for (dword, phi) in (0..).zip(Dwords::from(self.terms.of(result))) {
            if self.terms[phi] == Node::Phi && self.terms.maker(phi) == inst.id {
                let is_half = func.class(result).lanes() == 1;
                let input = |(_, input, _)| if is_half { self.half(input, 0) } else { self.read(input.into(), dword) };
                let inputs: Option<Vec<_>> = inst.incoming().map(input).collect();
                self.terms.phi_inputs.extend(inputs.map(|inputs| (phi, inputs)));
            }
        }
    }

    fn transfer(&mut self, transfer: LaneTransfer) -> Option<Dwords> {
        if self.inst.is_phi() && self.inst.incoming().nth(1).is_some() {
            return None;
        }
        let lanes = self.inst.func.lanes(transfer.result);
        let mut sources: SmallVec<[_; 8]> = smallvec![None; lanes as usize];
        for step in transfer.moves() {
            let first = step.from.checked_sub(step.source.sub.offset()).filter(|_| !step.converts)?;
            for lane in step.filled.iter() {
                *sources.get_mut(lane as usize)? = Some((step.source.as_use(), first + lane - step.to));
            }
        }
        let half = |builder: &mut Self, lane: u32| match sources[lane as usize] {
            Some((source, lane)) => builder.half(source, lane),
            None if transfer.zeroed().overlaps(LaneMask::lane(lane)) => Some(builder.constant(0)),
            None => Some(builder.add(Node::Undefined)),
        };
        let dword = |lane: u32| match sources[lane as usize..] {
            [_] => half(self, lane),
            [Some((source, first)), next, ..] if next == Some((source, first + 1)) => self.lane_pair(source, first),
            _ => {
                let (low, high) = (half(self, lane)?, half(self, lane + 1)?);
                Some(self.pack(low, high))
            }
        };
        (0..lanes).step_by(2).map(dword).collect()
    }

    /// Dword number `dword` of an operand.
    pub fn read(&mut self, operand: Operand, dword: u32) -> Option<Term> {
        match operand {
            Operand::Reg(reg) => self.lane_pair(reg, 2 * dword),
            Operand::Imm(value) => Some(self.constant(value.unbounded_shr(32 * dword) as u32)),
            Operand::Symbol(id) => match self.inst.func.symbol(id).kind {
                SymbolKind::Stack { id, fixed: false } if dword == 0 => Some(self.add(Node::StackObject(id))),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn read_wide(&mut self, operand: Operand) -> Option<Wide> {
        Some([self.read(operand, 0)?, self.read(operand, 1)?])
    }

    fn lane_pair(&mut self, operand: RegOperand, lane: u32) -> Option<Term> {
        let first = operand.sub.offset() + lane;
        if operand.reads() && first.is_multiple_of(2) && lane + 2 <= self.inst.func.lanes(operand) {
            return self.register_dword(operand.virtual_reg()?, first / 2);
        }
        let (low, high) = (self.half(operand, lane)?, self.half(operand, lane + 1)?);
        Some(self.pack(low, high))
    }

    /// A term whose low half is lane number `lane` of the operand.
    fn half(&mut self, operand: RegOperand, lane: u32) -> Option<Term> {
        if !operand.reads() || lane >= self.inst.func.lanes(operand) {
            return Some(self.add(Node::Undefined));
        }
        let (vreg, lane) = (operand.virtual_reg()?, operand.sub.offset() + lane);
        let dword = self.register_dword(vreg, lane / 2)?;
        let half = if lane % 2 == 0 { self.low_half(dword) } else { self.high_half(dword) };
        self.hold(half, Holder { vreg, lane, lanes: 1 });
        Some(half)
    }

    fn register_dword(&mut self, vreg: VReg, dword: u32) -> Option<Term> {
        let term = *self.terms.of(vreg).get(dword as usize)?;
        let (from, to) =
            (self.def_use.block_of(self.def_use.only_def(vreg)?.inst), self.def_use.block_of(self.inst.id));
        if matches!(self.terms[term], Node::Constant(_) | Node::Undefined) || !self.flow.leaves_divergent_loop(from, to)
        {
            return Some(term);
        }
        let escaped = self.add(Node::Escaped);
        self.hold(escaped, dword_of(self.inst.func, vreg, dword));
        Some(escaped)
    }

    pub fn add(&mut self, node: Node) -> Term {
        self.terms.terms.push(TermData { node, holder: None, maker: self.inst.id })
    }

    pub fn constant(&mut self, value: u32) -> Term {
        let next = Term::new(self.terms.len());
        let term = *self.constants.entry(value).or_insert(next);
        if term == next { self.add(Node::Constant(value)) } else { term }
    }

    pub fn binary(&mut self, operator: Operator, a: Term, b: Term) -> Term {
        let is_low_mask = |mask: u32| mask != 0 && mask & mask.wrapping_add(1) == 0;
        match (operator, self.terms.constant(a), self.terms.constant(b)) {
            (_, Some(a), Some(b)) => self.constant(operator.apply(a, b)),
            (Operator::Add | Operator::Multiply | Operator::And | Operator::Or | Operator::Xor, Some(_), None) => {
                self.binary(operator, b, a)
            }
            (Operator::And, _, Some(mask)) if is_low_mask(mask) => self.field(a, Field::low(mask.count_ones(), false)),
            (Operator::ShiftRight { signed }, _, Some(amount)) => self.field(a, Field::above(amount % 32, 32, signed)),
            _ => self.add(Node::Binary(operator, a, b)),
        }
    }

    pub fn field(&mut self, of: Term, field: Field) -> Term {
        match self.terms[of] {
            _ if field.bits == 32 => of,
            Node::Constant(value) => self.constant(field.apply(value)),
            Node::Pack(low, _) if field.offset + field.bits <= 16 => self.field(low, field),
            Node::Pack(_, high) if field.offset >= 16 => self.field(high, Field { offset: field.offset - 16, ..field }),
            _ => self.add(Node::Field(of, field)),
        }
    }

    pub fn pack(&mut self, low: Term, high: Term) -> Term {
        let (low, high) = (self.low_half(low), self.low_half(high));
        match (self.terms[low], self.terms[high]) {
            (Node::Undefined, Node::Undefined) => low,
            (Node::Constant(low), Node::Constant(high)) => self.constant(low & 0xffff | high << 16),
            _ => self.add(Node::Pack(low, high)),
        }
    }

    pub fn low_half(&self, of: Term) -> Term {
        match self.terms[of] {
            Node::Pack(low, _) => low,
            _ => of,
        }
    }

    pub fn high_half(&mut self, of: Term) -> Term {
        match self.terms[of] {
            Node::Pack(_, high) => high,
            Node::Undefined => of,
            _ => self.field(of, Field::above(16, 32, false)),
        }
    }
}

fn dword_of(func: &Function, vreg: VReg, dword: u32) -> Holder {
    Holder { vreg, lane: 2 * dword, lanes: func.class(vreg).lanes().min(2) }
}
