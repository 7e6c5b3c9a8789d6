//! The operands of a [`TupleOp`], such as a matrix product.

use crate::interp::ir::context::Context;
use crate::interp::ir::registers::Columns;
use crate::semantics::{TupleOp, TupleOperands, Word};

pub(in crate::interp::ir) struct Tuple {
    pub op: TupleOp,
    /// All the columns of an operand have one width.
    pub operands: Vec<Columns>,
    pub result: Columns,
}

impl Tuple {
    pub(super) fn execute(&self, context: &mut Context) {
        let (program, registers, active) = (context.group.program, &mut context.wave.registers, context.active);
        let width = |value: Columns| program.widths[value.first];
        let read = |index: usize, offset, thread| match (self.operands[index], active.has(thread)) {
            (value, true) => registers.bits_at(value, width(value), offset, thread),
            _ => Word::UNDEFINED,
        };
        let widths = self.operands.iter().map(|&value| width(value) * value.count as u32);
        let operands = TupleOperands::new(program.interface.wave.threads(), active.0, widths, read);
        let (computed, mut offset) = (self.op.eval(&operands, context.wave.mode), 0);
        for column in self.result.iter() {
            let width = program.widths[column];
            active.iter().for_each(|thread| registers.set(column, thread, computed.field(thread, offset, width)));
            offset += width;
        }
    }
}
