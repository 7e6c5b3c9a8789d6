//! Runs inline assembly, and the intrinsics whose meaning we lack, as uninterpreted functions.

use std::sync::Arc;

use super::transfer::Field;
use crate::interp::invention::{hash, inventor};
use crate::interp::ir::context::Context;
use crate::interp::ir::registers::{Column, Columns};
use crate::interp::outcome::Stop;
use crate::interp::selection::Selection;
use crate::interp::unknown_calls::UnknownCall;
use crate::interp::{Cause, EventKind, Slot};
use crate::semantics::{BitVector, Word};

/// It may read other threads and memory, so its results depend on the operands of all active threads, and on how many
/// bytes the workgroup has stored. [`UnknownCall`] explains the fields that it shares.
pub(in crate::interp::ir) struct Opaque {
    pub identity: u64,
    pub selection: Arc<Selection>,
    pub operands: Vec<Columns>,
    pub result: Columns,
    /// For each register that the result would take, the parts of `result` that lie in it.
    pub dwords: Vec<Vec<Field>>,
    /// The part of `result` that it leaves undefined.
    pub unfilled: Vec<Column>,
    /// The result arrives in SGPRs.
    pub is_uniform: bool,
    /// It may have side effects, so each execution is an event.
    pub is_event: bool,
    /// What to say if the run allows nothing to be made up.
    pub refusal: String,
}

impl Opaque {
    fn inputs(&self, context: &Context, thread: usize) -> Box<[(Slot, Word)]> {
        let lanes = |column: Column| {
            let bits = context.group.program.widths[column];
            let word = context.wave.registers.word(column, thread).only_low(bits);
            (0..bits).step_by(16).map(move |offset| (word >> offset).only_low(16))
        };
        let slots = |(operand, number): (&Columns, u32)| {
            operand.iter().flat_map(lanes).zip(0..).map(move |(word, lane)| (Slot::Operand { number, lane }, word))
        };
        self.operands.iter().zip(0..).flat_map(slots).collect()
    }

    pub(super) fn execute(&self, context: &mut Context) -> Result<(), Stop> {
        let active = context.active;
        let inputs = Vec::from_iter(active.iter().map(|thread| self.inputs(context, thread)));
        for (thread, inputs) in active.iter().zip(&inputs).filter(|_| self.is_event) {
            context.record(thread, EventKind::Opaque(self.identity, inputs.clone()))?;
        }
        let invent = inventor(context.group.settings).ok_or_else(|| Stop::new(Cause::Unsupported, &self.refusal))?;
        context.group.outcome.note_uninterpreted(context.site);
        let words = inputs.iter().flatten().map(|(_, word)| word.bits);
        let seed = words.fold(hash((self.identity, active.0, context.group.stored_bytes)), |seed, it| hash((seed, it)));
        let effects = context.wave.effects;
        for (thread, inputs) in active.iter().zip(inputs) {
            let owner = if self.is_uniform { active.first() } else { thread };
            let dwords = (0..self.dwords.len()).map(|index| invent(hash((seed, effects[owner], owner, index))));
            let results = self.set_result(context, thread, dwords);
            context.wave.effects[thread] += u32::from(self.is_event);
            let (identity, selection, is_event) = (self.identity, Arc::clone(&self.selection), self.is_event);
            let call = UnknownCall { identity, selection, inputs, results, is_event };
            let (thread, threads) = (context.in_workgroup(thread), context.group.state.thread_count());
            let outcome = &mut context.group.outcome;
            outcome.count_events(1 + call.inputs.len() as u64 / 4)?;
            let calls = Arc::make_mut(&mut outcome.unknown_calls);
            calls.resize(threads as usize, Vec::new());
            if let Some(own) = calls.get_mut(thread as usize) {
                own.push(call);
            }
        }
        Ok(())
    }

    /// Takes the result from `dwords`. Returns them with zeros in their unused bits, as a narrow load leaves them.
    fn set_result(&self, context: &mut Context, thread: usize, dwords: impl Iterator<Item = Word>) -> Box<[Word]> {
        let registers = &mut context.wave.registers;
        self.result.iter().for_each(|column| registers.set(column, thread, Word::ZERO));
        let mut results = Vec::new();
        for (fields, dword) in self.dwords.iter().zip(dwords) {
            let mut used = Word::ZERO;
            for &Field { from: column, offset, bits, at } in fields {
                let part = dword.field(at, bits);
                registers.set(column, thread, registers.word(column, thread).with_field(offset, bits, part));
                used = used.with_field(at, bits, part);
            }
            results.push(used);
        }
        self.unfilled.iter().for_each(|&column| registers.set(column, thread, Word::UNDEFINED));
        results.into()
    }
}
