//! Looks through copies and moves to find what a register holds: a constant, nothing, or lanes of an earlier register.
//!
//! ```text
//! %0:sreg_32 = S_MOV_B32 7
//! %2:sreg_64 = REG_SEQUENCE %0, %subreg.sub0, %1, %subreg.sub1
//! %3:vreg_64 = COPY %2          ; %3.sub0 is the constant 7, and %3.sub1 is %1
//! ```

use super::inst_kinds::{moved_constant, moved_operand};
use super::{DefUse, LaneTransfer};
use crate::ir::{Function, InstRef, Operand, RegFlags, RegOperand, VReg};
use crate::target::{Flags, LaneMask, SubReg, op};

/// The longest chain of copies that is followed. Real chains are short, so this only bounds the work on odd input.
const MAX_COPIES: usize = 16;
/// A PHI with more inputs than this is not searched for a single value.
const MAX_PHI_INPUTS: usize = 8;

/// A run of lanes in a virtual register. There need not be a subregister index for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub vreg: VReg,
    pub offset: u32,
    pub lanes: u32,
}

impl Piece {
    /// The lanes that `operand` names, if its register is virtual.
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

    fn mask(self) -> LaneMask {
        LaneMask::low(self.lanes).moved_up(self.offset)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Undefined,
    /// A constant, sign-extended from the width of the lanes that were asked about.
    Constant(i64),
    /// The contents of these lanes, which are not known to be a copy of anything else.
    Held(Piece),
}

/// Value tracking for any table of definitions: [`DefUse`], or the one that the back end updates as it goes.
pub(crate) trait ValueTracking {
    /// The instruction that defines `vreg`, if there is exactly one.
    fn def<'f>(&self, func: &'f Function, vreg: VReg) -> Option<InstRef<'f>>;

    /// The value of an operand, unless it is a physical register or a symbol.
    fn value(&self, func: &Function, operand: Operand) -> Option<Value> {
        match operand {
            Operand::Imm(value) => Some(Value::Constant(value)),
            Operand::Reg(reg) if !reg.reads() => Some(Value::Undefined),
            Operand::Reg(reg) => Some(self.value_of_piece(func, Piece::of(func, reg)?)),
            _ => None,
        }
    }

    /// The constant that `operand` holds. If its high half is undefined, that half may come back as anything.
    fn constant(&self, func: &Function, operand: Operand) -> Option<i64> {
        match self.value(func, operand)? {
            Value::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The value of `piece`. If only some of its lanes are undefined, they may come back with a value.
    fn value_of_piece(&self, func: &Function, piece: Piece) -> Value {
        let Some(piece) = self.trace(func, piece, |_| true) else { return Value::Undefined };
        let found = definition(self, func, piece).and_then(|def| match def.is(Flags::COPY_LIKE) {
            true => {
                converted_constant(self, func, piece).map(Value::Constant).or_else(|| join_halves(self, func, piece))
            }
            false => moved_constant(def).map(|value| Value::Constant(extract_lanes(value, piece.offset, piece.lanes))),
        });
        found.unwrap_or(Value::Held(piece))
    }

    /// The earliest lanes that hold the same value as `piece`, or `None` if it is undefined. The search stops before a
    /// register that `accept` rejects.
    fn trace(&self, func: &Function, mut piece: Piece, accept: impl Fn(VReg) -> bool) -> Option<Piece> {
        for _ in 0..MAX_COPIES {
            match definition(self, func, piece).and_then(|def| source_of(def, piece)) {
                Some(Value::Held(source)) if accept(source.vreg) => piece = source,
                Some(Value::Undefined) => return None,
                _ => break,
            }
        }
        Some(piece)
    }
}

impl ValueTracking for DefUse {
    fn def<'f>(&self, func: &'f Function, vreg: VReg) -> Option<InstRef<'f>> {
        self.defining_inst(func, vreg)
    }
}

impl DefUse {
    /// Whether the operand is marked `undef`, or comes straight from an IMPLICIT_DEF.
    pub fn is_undefined(&self, func: &Function, operand: RegOperand) -> bool {
        let def = operand.virtual_reg().and_then(|vreg| self.defining_inst(func, vreg));
        operand.is(RegFlags::UNDEF) || def.is_some_and(|def| def.opcode() == op::IMPLICIT_DEF)
    }
}

/// The instruction whose first result is the whole register of `piece`.
fn definition<'f>(defs: &(impl ValueTracking + ?Sized), func: &'f Function, piece: Piece) -> Option<InstRef<'f>> {
    let is_whole = |result: RegOperand| result.virtual_reg() == Some(piece.vreg) && result.sub.is_whole();
    defs.def(func, piece.vreg).filter(|def| def.result().is_some_and(is_whole))
}

/// What `def` copies into `piece`: lanes of a virtual register, or nothing. `None` if no single source supplies them.
#[inline(always)]
fn source_of(def: InstRef, piece: Piece) -> Option<Value> {
    let (source, first_lane) = match LaneTransfer::of(def) {
        Some(transfer) => {
            let lane_move = match def.is_phi() {
                true => Some(transfer.move_from(sole_input(def)?)?),
                false => transfer.moves().find(|lane_move| lane_move.filled.overlaps(piece.mask())),
            };
            let Some(lane_move) = lane_move else {
                return (!transfer.zeroed().overlaps(piece.mask())).then_some(Value::Undefined);
            };
            if lane_move.converts || !lane_move.filled.contains(piece.mask()) {
                return None;
            }
            (lane_move.source, lane_move.from + piece.offset - lane_move.to)
        }
        None => {
            let source =
                moved_operand(def)?.reg().filter(|&source| piece.offset + piece.lanes <= def.func.lanes(source))?;
            (source, source.sub.offset() + piece.offset)
        }
    };
    if !source.reads() {
        return Some(Value::Undefined);
    }
    Some(Value::Held(Piece { vreg: source.virtual_reg()?, offset: first_lane, lanes: piece.lanes }))
}

/// The position of a PHI's input, if it has only one value apart from its own result.
fn sole_input(phi: InstRef) -> Option<usize> {
    let own = phi.result().filter(|_| phi.operands().len() <= 1 + 2 * MAX_PHI_INPUTS)?.as_use();
    let mut inputs = phi.incoming().map(|(index, input, _)| (index, input.as_use())).filter(|&(_, input)| input != own);
    let (index, first) = inputs.next()?;
    inputs.all(|(_, input)| input == first).then_some(index)
}

/// The value of a dword or a pair of dwords whose two halves come from different sources.
fn join_halves(defs: &(impl ValueTracking + ?Sized), func: &Function, piece: Piece) -> Option<Value> {
    let half = matches!(piece.lanes, 2 | 4).then_some(piece.lanes / 2)?;
    Some(match [0, half].map(|offset| defs.value_of_piece(func, piece.slice(offset, half))) {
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

/// The value of `piece`, if it is 0 or -1 copied into a `vreg_1` and perhaps out again. Only those two constants mean
/// the same in both forms.
fn converted_constant(defs: &(impl ValueTracking + ?Sized), func: &Function, mut piece: Piece) -> Option<i64> {
    for _ in 0..2 {
        let copy = definition(defs, func, piece).filter(|def| def.opcode() == op::COPY)?;
        let source = LaneTransfer::of(copy)?.move_from(1).filter(|lane_move| lane_move.converts)?.source;
        piece = defs.trace(func, Piece::of(func, source).filter(|_| source.reads())?, |_| true)?;
        if let Some(value) = moved_constant(definition(defs, func, piece)?) {
            return Some(extract_lanes(value, piece.offset, piece.lanes)).filter(|value| matches!(value, 0 | -1));
        }
    }
    None
}

/// `lanes` lanes of `value`, starting at lane `offset`, extended by their sign.
pub(crate) fn extract_lanes(value: i64, offset: u32, lanes: u32) -> i64 {
    let unused = 64 - 16 * lanes.clamp(1, 4);
    value.unbounded_shr(16 * offset) << unused >> unused
}
