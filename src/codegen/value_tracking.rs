//! What a register holds, seen through the copies that carry it. The function must be in SSA form.

use std::ops::Range;

use crate::ir::{Block, Function, IdVec, Inst, InstRef, Operand, RegOperand, VReg};
use crate::target::{Family, Role, SubReg, op};

/// Copy propagation keeps chains short, so this only bounds the work on odd input.
const MAX_STEPS: usize = 16;
/// A PHI with more inputs is not searched for a single value.
const MAX_PHI_INPUTS: usize = 8;

/// A run of lanes in a virtual register. Unlike an operand's, it needs no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub vreg: VReg,
    pub offset: u32,
    pub lanes: u32,
}

impl Piece {
    /// What `operand` names, if that is virtual.
    pub fn of(func: &Function, operand: RegOperand) -> Option<Self> {
        Some(Self { vreg: operand.virtual_reg()?, offset: operand.sub.offset(), lanes: func.lanes(operand) })
    }

    pub fn slice(self, offset: u32, lanes: u32) -> Self {
        Self { offset: self.offset + offset, lanes, ..self }
    }

    /// An operand for exactly these lanes, if the register's class has an index for them.
    pub fn operand(self, func: &Function) -> Option<RegOperand> {
        let class = func.class(self.vreg);
        if (self.offset, self.lanes) == (0, class.lanes()) {
            return Some(self.vreg.into());
        }
        let sub = SubReg::at(self.offset, self.lanes)?;
        let is_allocatable = class.part(sub).is_some() && !(class.is_sgpr() && self.lanes == 1);
        is_allocatable.then(|| RegOperand { sub, ..self.vreg.into() })
    }

    fn range(self) -> Range<u32> {
        self.offset..self.offset + self.lanes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Undefined,
    /// Extended by its sign from the width that was asked about.
    Constant(i64),
    /// Computed by the instruction that defines this register.
    Held(Piece),
}

/// The definition of each virtual register. It outlives dead code, so ask only about operands that read.
pub(crate) struct Values(IdVec<VReg, Option<(Inst, Block)>>);

impl Values {
    pub fn new(func: &Function) -> Self {
        let mut values = Self(IdVec::filled(func.vregs.len(), None));
        for &block in &func.layout {
            func.block_insts(block).for_each(|inst| values.record(inst, block));
        }
        values
    }

    /// Whether each definition in `func` is recorded.
    pub fn cover(&self, func: &Function) -> bool {
        Self::new(func).0.iter().all(|(vreg, def)| def.is_none() || self.0.get(vreg) == Some(def))
    }

    /// Notes the definitions of an instruction that a pass has added.
    #[inline]
    pub fn record(&mut self, inst: InstRef, block: Block) {
        results(inst).for_each(|vreg| *self.0.entry(vreg) = Some((inst.id, block)));
    }

    pub fn def<'f>(&self, func: &'f Function, vreg: VReg) -> Option<InstRef<'f>> {
        self.0.get(vreg).copied()?.map(|(inst, _)| func.inst(inst))
    }

    pub fn block(&self, vreg: VReg) -> Option<Block> {
        self.0.get(vreg).copied()?.map(|(_, block)| block)
    }

    /// The instruction whose whole first result `operand` names.
    pub fn producer<'f>(&self, func: &'f Function, operand: Operand) -> Option<InstRef<'f>> {
        let operand = operand.reg().filter(|reg| reg.reads() && reg.sub.is_whole())?;
        self.def(func, operand.virtual_reg()?).filter(|def| def.result().is_some_and(|own| own.reg == operand.reg))
    }

    /// The value of an operand, unless it is a physical register or a symbol.
    pub fn of(&self, func: &Function, operand: Operand) -> Option<Value> {
        match operand {
            Operand::Imm(value) => Some(Value::Constant(value)),
            Operand::Reg(reg) if !reg.reads() => Some(Value::Undefined),
            Operand::Reg(reg) => Some(self.of_piece(func, Piece::of(func, reg)?)),
            _ => None,
        }
    }

    pub fn constant(&self, func: &Function, operand: Operand) -> Option<i64> {
        match self.of(func, operand)? {
            Value::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Lanes that are undefined may come back with a value.
    pub fn of_piece(&self, func: &Function, piece: Piece) -> Value {
        let Some(piece) = self.trace(func, piece, |_| true) else { return Value::Undefined };
        let found = self.def(func, piece.vreg).and_then(|def| match def.opcode() {
            op::REG_SEQUENCE | op::INSERT_SUBREG => self.join_halves(func, piece),
            _ => moved_constant(def).map(|value| Value::Constant(cut(value, piece.offset, piece.lanes))),
        });
        found.unwrap_or(Value::Held(piece))
    }

    /// The earliest register with the same contents that `accept` allows, or `None` if they are undefined.
    pub fn trace(&self, func: &Function, mut piece: Piece, accept: impl Fn(VReg) -> bool) -> Option<Piece> {
        for _ in 0..MAX_STEPS {
            let def = self.def(func, piece.vreg);
            if def.is_some_and(|def| def.opcode() == op::IMPLICIT_DEF) {
                return None;
            }
            let Some((source, offset)) = def.and_then(|def| copied_from(def, piece)) else { break };
            if !source.reads() {
                return None;
            }
            match Piece::of(func, source) {
                Some(whole) if offset + piece.lanes <= whole.lanes && accept(whole.vreg) => {
                    piece = whole.slice(offset, piece.lanes);
                }
                _ => break,
            }
        }
        Some(piece)
    }

    /// A dword or a pair that was put together from two halves.
    fn join_halves(&self, func: &Function, piece: Piece) -> Option<Value> {
        let half = matches!(piece.lanes, 2 | 4).then_some(piece.lanes / 2)?;
        Some(match [0, half].map(|offset| self.of_piece(func, piece.slice(offset, half))) {
            [Value::Constant(low), Value::Constant(high)] => {
                Value::Constant(high << (16 * half) | low & ((1 << (16 * half)) - 1))
            }
            [Value::Held(low), Value::Held(high)] if high == low.slice(half, half) => {
                Value::Held(low.slice(0, piece.lanes))
            }
            [Value::Held(low), Value::Undefined] if func.class(low.vreg).is_sgpr() => {
                let widened = low.slice(0, piece.lanes);
                widened.operand(func).map(|_| Value::Held(widened))?
            }
            [low @ (Value::Constant(_) | Value::Undefined), Value::Undefined] => low,
            _ => return None,
        })
    }
}

/// The virtual registers that `inst` defines. In SSA form only explicit results can.
pub(super) fn results(inst: InstRef) -> impl Iterator<Item = VReg> {
    let results = inst.operands().iter().take(inst.desc().result_count());
    results.filter_map(|result| result.reg().filter(|reg| reg.is_def())?.virtual_reg())
}

/// The operand of `def` that supplies all of `piece`, and the lane of it where `piece` starts.
#[inline(always)]
fn copied_from(def: InstRef, piece: Piece) -> Option<(RegOperand, u32)> {
    let wanted = piece.range();
    let slot_of = |index: &Operand| Some(index.sub_reg()?.range_of(0));
    let holds = |slot: &Range<u32>| slot.start <= wanted.start && wanted.end <= slot.end;
    match (def.opcode(), def.operands()) {
        (op::COPY, [_, source, ..]) => Some((source.reg()?, piece.offset)),
        (op::PHI, _) => Some((sole_input(def)?, piece.offset)),
        (op::REG_SEQUENCE, [_, parts @ ..]) => parts.as_chunks().0.iter().find_map(|[part, index]| {
            let slot = slot_of(index).filter(holds)?;
            Some((part.reg()?, piece.offset - slot.start))
        }),
        (op::INSERT_SUBREG, [_, base, inserted, index, ..]) => match slot_of(index)? {
            slot if holds(&slot) => Some((inserted.reg()?, piece.offset - slot.start)),
            slot if slot.end <= wanted.start || wanted.end <= slot.start => Some((base.reg()?, piece.offset)),
            _ => None,
        },
        _ => None,
    }
}

/// The one value that a PHI takes besides its own.
fn sole_input(phi: InstRef) -> Option<RegOperand> {
    let own = phi.result().filter(|_| phi.operands().len() <= 1 + 2 * MAX_PHI_INPUTS)?.as_use();
    let mut inputs = phi.incoming().map(|(_, input, _)| input.as_use()).filter(|&input| input != own);
    let first = inputs.next()?;
    inputs.all(|input| input == first).then_some(first)
}

/// The number that a plain move writes.
pub(super) fn moved_constant(inst: InstRef) -> Option<i64> {
    use Family::*;
    let is_move = matches!(
        inst.opcode().family(),
        S_MOV_B32 | S_MOV_B64 | S_MOV_B64_IMM_PSEUDO | V_MOV_B16 | V_MOV_B32 | V_MOV_B64_PSEUDO
    );
    is_move.then(|| inst.get(Role::Src0)?.imm().filter(|_| is_plain(inst)))?
}

/// Whether an ALU instruction has no modifiers, and reads each thread's own sources.
pub(super) fn is_plain(inst: InstRef) -> bool {
    let mut operands = inst.desc().operands().iter().zip(inst.operands());
    operands.all(|(spec, &operand)| match spec.role {
        Role::Src0Mods | Role::Src1Mods | Role::Src2Mods | Role::Clamp | Role::Omod | Role::OpSel => {
            operand == Operand::Imm(0)
        }
        role => role != Role::Old,
    })
}

/// `lanes` lanes of `value` from `offset`, extended by their sign.
pub(super) fn cut(value: i64, offset: u32, lanes: u32) -> i64 {
    let unused = 64 - 16 * lanes.clamp(1, 4);
    value.unbounded_shr(16 * offset) << unused >> unused
}
