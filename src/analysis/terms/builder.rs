//! Makes terms, folding constants, and reads operands as terms.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::term::{Field, Holder, Node, Operator, Term, TermData, Terms};
use crate::analysis::{DefUse, DivergentFlow};
use crate::ir::{Function, Id, InstRef, Operand, RegOperand, SymbolKind, VReg};

pub(super) type Dwords = SmallVec<[Term; 2]>;

/// Makes the terms of one instruction.
pub(super) struct Builder<'a> {
    pub terms: &'a mut Terms,
    pub constants: &'a mut FxHashMap<u32, Term>,
    pub def_use: &'a DefUse,
    pub flow: &'a DivergentFlow,
    pub inst: InstRef<'a>,
}

impl Builder<'_> {
    /// Only this instruction's own terms take a holder: it need not dominate the readers of older ones.
    pub fn hold(&mut self, term: Term, holder: Holder) {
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

    pub fn lane_pair(&mut self, operand: RegOperand, lane: u32) -> Option<Term> {
        let first = operand.sub.offset() + lane;
        if operand.reads() && first.is_multiple_of(2) && lane + 2 <= self.inst.func.lanes(operand) {
            return self.register_dword(operand.virtual_reg()?, first / 2);
        }
        let (low, high) = (self.half(operand, lane)?, self.half(operand, lane + 1)?);
        Some(self.pack(low, high))
    }

    /// A term whose low half is lane number `lane` of the operand.
    pub fn half(&mut self, operand: RegOperand, lane: u32) -> Option<Term> {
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
            (Operator::Or | Operator::Xor, _, Some(0)) => a,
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

pub(super) fn dword_of(func: &Function, vreg: VReg, dword: u32) -> Holder {
    Holder { vreg, lane: 2 * dword, lanes: func.class(vreg).lanes().min(2) }
}
