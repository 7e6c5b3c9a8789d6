//! Steps that move bits without computing with them.

use crate::interp::ir::context::Context;
use crate::interp::ir::registers::{Column, Columns};
use crate::semantics::generic::Element;
use crate::semantics::{BitVector, Word};

/// `bits` bits of column `from`, which lie at `offset` there and go to `at`.
#[derive(Clone, Copy)]
pub(in crate::interp::ir) struct Field {
    pub from: Column,
    pub offset: u32,
    pub bits: u32,
    pub at: u32,
}

/// Puts a column together from fields of others. The bits that no field covers are undefined.
pub(in crate::interp::ir) struct Repack {
    pub result: Column,
    pub fields: Vec<Field>,
}

impl Repack {
    pub(super) fn execute(&self, context: &mut Context) {
        let (registers, width) = (&mut context.wave.registers, context.group.program.widths[self.result]);
        for thread in context.active.iter() {
            let add = |word: Word, field: &Field| {
                word.with_field(field.at, field.bits, registers.word(field.from, thread) >> field.offset)
            };
            let word = self.fields.iter().fold(Word::UNDEFINED, add).low(width);
            registers.set(self.result, thread, word);
        }
    }
}

/// `extractelement`, or `insertelement` if there is an `element`, with an index that is not a constant.
pub(in crate::interp::ir) struct Indexed {
    pub vector: Columns,
    pub len: usize,
    pub index: Column,
    pub element: Option<Columns>,
    pub result: Columns,
}

impl Indexed {
    pub(super) fn execute(&self, context: &mut Context) {
        let registers = &mut context.wave.registers;
        for thread in context.active.iter() {
            let Some(index) = registers.get(self.index, thread).value().filter(|&index| index < self.len as u64) else {
                self.result.iter().for_each(|column| registers.set(column, thread, Element::POISON));
                continue;
            };
            let mut copy = |to: Columns, from: Columns| {
                to.iter().zip(from.iter()).for_each(|(to, from)| registers.set(to, thread, registers.get(from, thread)))
            };
            match self.element {
                None => copy(self.result, self.vector.element(index as usize, self.len)),
                Some(element) => {
                    copy(self.result, self.vector);
                    copy(self.result.element(index as usize, self.len), element);
                }
            }
        }
    }
}
