//! Describes the steps of a run of IR to a [`Watcher`](crate::interp::Watcher).
//!
//! Each column has four lanes, of which it uses as many as its width needs.

use super::code::Step;
use super::linked::{Initial, Linked};
use super::ops::{AccessKind, BulkSource, Compute, Control, ModeOp, Op, Pointer, Stack, Sync};
use super::registers::{Column, Columns};
use super::workgroup::Executed;
use crate::interp::invention::hash;
use crate::interp::{Completion, Dataflow, LaneId, LaneUse, Probe, Returned};
use crate::semantics::Word;
use crate::semantics::generic::{self, ElementType, IntegerOp};
use crate::target::PhysReg;

const LANES: u32 = 4;

fn lane(column: Column, offset: u32) -> LaneId {
    LaneId { index: LANES * column as u32 + offset / 16, is_per_thread: true }
}

pub(super) fn all_lanes(column: Column) -> impl Iterator<Item = LaneId> {
    (0..LANES).map(move |number| lane(column, 16 * number))
}

fn lanes_of(program: &Linked, column: Column) -> impl Iterator<Item = LaneId> + use<> {
    (0..program.widths[column]).step_by(16).map(move |offset| lane(column, offset))
}

impl Probe for Executed<'_, '_> {
    fn value(&self, lane: LaneId, thread: usize) -> Word {
        let registers = &self.wave.registers;
        let word = (thread < registers.threads).then(|| registers.word((lane.index / LANES) as usize, thread));
        (word.unwrap_or_default() >> (16 * (lane.index % LANES))).only_low(16)
    }

    fn compared(&self, thread: usize) -> Option<[Word; 2]> {
        let Op::Compute(compute) = &self.step.op else { return None };
        // The threads of a wave share out the elements of a vector.
        compute.predicate().map(|_| compute.operands(&self.wave.registers, thread, thread))
    }

    fn gives_only_nans(&self) -> bool {
        let Op::Compute(compute) = &self.step.op else { return false };
        compute.format.is_some_and(|format| {
            let is_nan =
                |column, thread| self.wave.registers.word(column, thread).bits & !format.sign() > format.infinity();
            compute.result.iter().all(|column| self.active.iter().all(|thread| is_nan(column, thread)))
        })
    }

    fn argument_lanes(&self, reg: PhysReg) -> Vec<LaneId> {
        let is_own = |(_, initial): &(_, &Initial)| matches!(initial, Initial::Register(own) if *own == reg);
        self.program.initial.iter().filter(is_own).flat_map(|(&column, _)| lanes_of(self.program, column)).collect()
    }
}

pub(super) fn dataflow(program: &Linked, step: &Step) -> Dataflow {
    let lanes = |columns: &[Column]| Vec::from_iter(columns.iter().flat_map(|&column| lanes_of(program, column)));
    let mut flow = Dataflow { is_useful: step.is_useful, moves: moves(program, &step.op), ..Dataflow::default() };
    if let Some(defined) = &step.completes {
        let element = |column| (program.widths[column], lanes(&[column]));
        flow.completion = Some(Completion {
            name: defined.name.to_string(),
            elements: defined.columns.iter().map(element).collect(),
        });
        // LLVM renumbers the values that have no name.
        if !defined.name.bytes().all(|byte| byte.is_ascii_digit()) {
            let own = lanes(&Vec::from_iter(defined.columns.iter())).into_iter().zip(0_u32..);
            flow.names = own.map(|(lane, position)| (lane, hash((&defined.name, position)))).collect();
        }
    }
    if flow.moves.is_some() {
        return flow;
    }
    let [inputs, outputs] = columns(program, &step.op);
    (flow.inputs, flow.outputs) = (lanes(&inputs), lanes(&outputs));
    flow.needed = flow.inputs.iter().map(|&lane| (u32::MAX, lane)).collect();
    let integers = |columns: &[Column]| lanes(columns).into_iter().map(|lane| (lane, LaneUse::Integer));
    match &step.op {
        Op::Compute(compute) => describe_computation(program, compute, &mut flow),
        Op::Gep(gep) => flow.uses.extend(integers(&Vec::from_iter(gep.indices.iter().map(|index| index.column)))),
        Op::Indexed(indexed) => flow.uses.extend(integers(&[indexed.index])),
        Op::Bulk(bulk) => (flow.uses, flow.semantics) = (integers(&[bulk.length]).collect(), bulk.semantics),
        Op::Memory(access) => {
            flow.semantics = access.semantics;
            flow.uses.extend(integers(&access.pointer.numbers()));
            if let Pointer::Buffer(buffer) = access.pointer {
                let descriptor = lanes(&Vec::from_iter(buffer.descriptor.iter())).into_iter().zip(0..);
                flow.uses.extend(descriptor.map(|(lane, index)| (lane, LaneUse::Descriptor(index / 2))));
                flow.scalar_inputs = lanes(&Vec::from_iter(buffer.descriptor.iter().chain([buffer.scalar_offset])));
            }
            if let AccessKind::Store = access.kind {
                let bytes =
                    access.pieces.iter().flat_map(|it| (0..it.bits).step_by(8).map(|offset| lane(it.column, offset)));
                flow.stored = bytes.step_by(2).map(Some).collect();
            }
        }
        Op::Tuple(tuple) => {
            for (index, operand) in tuple.operands.iter().enumerate() {
                let Some(format) = tuple.op.operand_format(index) else { continue };
                flow.uses
                    .extend(lanes(&Vec::from_iter(operand.iter())).into_iter().map(|it| (it, LaneUse::Float(format))));
            }
        }
        Op::Sync(sync) => flow.synchronization = Some(sync.synchronization()),
        Op::Exit(exit) => {
            let halves = |(&(_, column), position): (&(PhysReg, Column), u32)| {
                [0, 1].map(|half| (Returned::number(position) + half, lane(column, 16 * half)))
            };
            (flow.needed, flow.is_observable) = (exit.results.iter().zip(0..).flat_map(halves).collect(), true);
        }
        Op::Opaque(opaque) => flow.is_observable = opaque.is_event,
        Op::Control(_) | Op::Call(_) | Op::Mode(_) | Op::Stack(_) => flow.is_observable = true,
        _ => {}
    }
    flow
}

fn describe_computation(program: &Linked, compute: &Compute, flow: &mut Dataflow) {
    use generic::Op::{Bitcast, Freeze, Integer, Select};
    (flow.is_comparison, flow.computes_float) = (compute.predicate().is_some(), compute.format.is_some());
    for (argument, ty) in compute.arguments.iter().zip(&compute.argument_types) {
        let found = match (compute.op, ty.element) {
            (Bitcast | Select | Freeze, _) => continue,
            (_, ElementType::Float(format)) => LaneUse::Float(format),
            (Integer(IntegerOp::Compare(..)), _) => LaneUse::Integer,
            _ => continue,
        };
        flow.uses.extend(argument.iter().flat_map(|column| lanes_of(program, column)).map(|lane| (lane, found)));
    }
}

fn moves(program: &Linked, op: &Op) -> Option<Vec<(LaneId, Option<LaneId>)>> {
    let lanes = |value: Columns| value.iter().flat_map(|column| lanes_of(program, column));
    let pairs = |to: Columns, from: Columns| lanes(to).zip(lanes(from).map(Some));
    let has_whole_lanes = |value: Columns| value.iter().all(|column| program.widths[column].is_multiple_of(16));
    Some(match op {
        Op::Copy(copies) => copies.iter().flat_map(|&[to, from]| pairs(Columns::one(to), Columns::one(from))).collect(),
        Op::Repack(repack) => {
            let fields =
                repack.fields.iter().flat_map(|field| (0..field.bits).step_by(16).map(move |bit| (field, bit)));
            fields
                .map(|(field, bit)| (lane(repack.result, field.at + bit), Some(lane(field.from, field.offset + bit))))
                .collect()
        }
        Op::Compute(it)
            if it.op == generic::Op::Bitcast && has_whole_lanes(it.result) && has_whole_lanes(it.arguments[0]) =>
        {
            pairs(it.result, it.arguments[0]).collect()
        }
        Op::Promise(_) => Vec::new(),
        _ => return None,
    })
}

/// The columns that a step reads, and those that it writes.
fn columns(program: &Linked, op: &Op) -> [Vec<Column>; 2] {
    let all = |values: &[Columns]| Vec::from_iter(values.iter().flat_map(|value| value.iter()));
    let of_pointer = |pointer: Pointer| match pointer {
        Pointer::Buffer(buffer) => [pointer.numbers(), all(&[buffer.descriptor])].concat(),
        _ => pointer.numbers(),
    };
    match op {
        Op::Indexed(it) => {
            [all(&[it.vector, Columns::one(it.index), it.element.unwrap_or_default()]), all(&[it.result])]
        }
        Op::Compute(it) => [all(&it.arguments), all(&[it.result])],
        Op::Gep(it) => [it.indices.iter().map(|index| index.column).chain([it.base]).collect(), vec![it.result]],
        Op::SpaceCast(it) => [vec![it.pointer], vec![it.result]],
        Op::Memory(it) => {
            let pieces = Vec::from_iter(it.pieces.iter().map(|piece| piece.column));
            let (data, results) = match it.kind {
                AccessKind::Load | AccessKind::Argument => (Vec::new(), pieces),
                AccessKind::Store => (pieces, Vec::new()),
                AccessKind::Atomic(_, operands) => (operands.into(), pieces),
            };
            [[of_pointer(it.pointer), data, Vec::from_iter(it.guard)].concat(), results]
        }
        Op::Bulk(it) => {
            let source = match it.source {
                BulkSource::Byte(column) => vec![column],
                BulkSource::Memory { pointer, .. } => of_pointer(pointer),
            };
            [[of_pointer(it.destination), source, vec![it.length]].concat(), Vec::new()]
        }
        Op::Sync(Sync::Signal { is_first }) => [Vec::new(), Vec::from_iter(*is_first)],
        Op::CrossThread(it) => [[all(&[it.value, it.old]), it.controls.into()].concat(), all(&[it.result])],
        Op::Tuple(it) => [all(&it.operands), all(&[it.result])],
        Op::Call(it) => match &it.external {
            Ok(external) => [
                external.arguments.iter().map(|it| it.1).chain([it.target]).collect(),
                program.transfer[..external.results.len()].into(),
            ],
            Err(_) => [vec![it.target], Vec::new()],
        },
        Op::Exit(it) => [it.results.iter().map(|result| result.1).collect(), Vec::new()],
        Op::Opaque(it) => [all(&it.operands), all(&[it.result])],
        &Op::Stack(Stack::Allocate { result, count, .. }) => [vec![count], vec![result]],
        &(Op::Special(_, result)
        | Op::Stack(Stack::Save(result))
        | Op::Mode(ModeOp::GetField { result, .. } | ModeOp::GetRounding(result))) => [Vec::new(), vec![result]],
        &(Op::Stack(Stack::Restore(value))
        | Op::Mode(ModeOp::SetField { value, .. } | ModeOp::SetRounding(value))
        | Op::Control(Control::Branch(value, _) | Control::Kill(value))) => [vec![value], Vec::new()],
        _ => Default::default(),
    }
}
