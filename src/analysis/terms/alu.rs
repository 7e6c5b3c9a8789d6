//! The terms of an ALU instruction's result, which come from evaluating its semantics on expressions.

use std::cell::RefCell;

use smallvec::smallvec;

use super::builder::{Builder, Dwords};
use super::expression::{Expression, Graph, Operation};
use super::lower::Lowering;
use super::term::{Node, Operator};
use crate::ir::Operand;
use crate::semantics::{Alu, BitVector, Carries, FlagPort, Input, Inputs, Mode, Placement, Rules, Workspace};
use crate::target::{Family, Flags, Role};

/// The dwords of the first result of the builder's instruction.
pub(super) fn result_terms(builder: &mut Builder) -> Option<Dwords> {
    let inst = builder.inst;
    if !inst.is(Flags::VALU | Flags::SALU) || inst.is(Flags::DPP) {
        return None;
    }
    let Some(alu) = Alu::decode(inst) else { return thread_count(builder) };
    let lanes = inst.func.lanes(inst.result().filter(|_| alu.ports.value == Some(0) && !alu.is_float())?);

    let (graph, mut result) = (Graph::default(), [Expression::UNKNOWN]);
    let operands = Operands { alu: &alu, builder: RefCell::new(builder), graph: &graph };
    // No integer operation reads the mode.
    let rules = Rules { mode: Mode(0), carries: Carries::Bounded };
    alu.eval(&operands, rules, &mut Workspace::<_, 1>::new(), &mut result)?;

    let (mut lowering, value) = (Lowering { builder: operands.builder.into_inner(), graph: &graph }, result[0].value);
    match (alu.placement, lanes) {
        (None, 1 | 2) => Some(smallvec![lowering.term(value, 0, 16 * lanes)?]),
        (None, 4) => Some(lowering.wide(value)?.into()),
        (Some(Placement { offset, bits: 16, keeps_rest: false }), 2) => {
            let (half, other) = (lowering.term(value, 0, 16)?, lowering.builder.add(Node::Undefined));
            let (low, high) = if offset == 0 { (half, other) } else { (other, half) };
            Some(smallvec![lowering.builder.pack(low, high)])
        }
        _ => None,
    }
}

/// `V_MBCNT` of all ones, which is how code finds its thread's place in the wave.
fn thread_count(builder: &mut Builder) -> Option<Dwords> {
    let in_high_half = match builder.inst.opcode().family() {
        Family::V_MBCNT_LO_U32_B32 => false,
        Family::V_MBCNT_HI_U32_B32 => true,
        _ => return None,
    };
    let [mask, addend] = [Role::Src0, Role::Src1].map(|role| builder.read(builder.inst.get(role)?, 0));
    builder.terms.constant(mask?).filter(|&mask| mask == u32::MAX)?;
    let count = builder.add(Node::ThreadsBefore { in_high_half });
    Some(smallvec![builder.binary(Operator::Add, count, addend?)])
}

struct Operands<'o, 'a> {
    alu: &'o Alu,
    builder: RefCell<&'o mut Builder<'a>>,
    graph: &'o Graph,
}

impl<'o> Inputs<Expression<'o>> for Operands<'o, '_> {
    fn read(&self, input: Input, offset: u32, width: u32, column: &mut [Expression<'o>]) -> Option<()> {
        let builder = &mut **self.builder.borrow_mut();
        let operand_at = |index: Option<u8>| builder.inst.operands().get(usize::from(index?)).copied();
        let operand = match input {
            Input::Old => operand_at(self.alu.ports.old)?,
            Input::Source(number) => match operand_at(self.alu.ports.sources[usize::from(number)])? {
                Operand::Imm(value) => Operand::Imm(self.alu.constant(number.into(), value) as i64),
                other => other,
            },
        };
        let dword = builder.read(operand, 0)?;
        let high = if offset + width > 32 { builder.read(operand, 1)? } else { builder.constant(0) };
        // A half may be a constant, or lie in a register of its own, where the whole dword does not.
        let (low, offset) = match offset {
            _ if width > 16 => (dword, offset),
            0..16 => (builder.low_half(dword), offset),
            _ => (builder.high_half(dword), offset - 16),
        };
        let whole = match builder.terms.constant(low).zip(builder.terms.constant(high)) {
            Some((low, high)) => Expression::constant(u64::from(high) << 32 | u64::from(low)),
            None => self.graph.add(Operation::Operand([low, high])),
        };
        column.fill(whole.field(offset, width));
        Some(())
    }

    fn read_flags(&self, column: &mut [Expression<'o>]) -> Option<()> {
        let (inst, FlagPort::Operand(index)) = (self.builder.borrow().inst, self.alu.ports.flag_in?) else {
            return None;
        };
        let mask = inst.operands().get(usize::from(index))?.reg().filter(|mask| mask.reads() && mask.sub.is_whole())?;
        column.fill(self.graph.add(Operation::Flag(mask.virtual_reg().filter(|_| inst.is(Flags::VALU))?)));
        Some(())
    }
}
