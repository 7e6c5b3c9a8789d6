//! Describes the steps of a run of MIR to a [`Watcher`].

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::decode::{Code, Step};
use super::linked::Routine;
use super::observer::{Executed, Observer, lanes_of};
use super::ops::{Compute, Expression, MemoryOp, Op, Tuple};
use super::place::{Place, Source};
use crate::analysis::{Lists, lanes_read};
use crate::interp::{Dataflow, LaneId, LaneUse, MemorySemantics, Probe, Returned, Watched, Watcher};
use crate::ir::{Function, Id, IdSet, Inst, InstRef, RegFlags, RegOperand, VRegName};
use crate::semantics::{BitVector, Format, Word};
use crate::target::{Addressing, Flags, PhysReg, Role};

/// An [`Observer`] of MIR that describes each step to a language-independent [`Watcher`].
pub(super) struct Relay<'r, 'm> {
    /// By function, and then by step.
    pub flows: &'r [Vec<Dataflow>],
    pub watcher: &'r mut dyn Watcher<'m>,
}

impl<'m> Observer<'m> for Relay<'_, 'm> {
    fn step(&mut self, executed: &Executed<'_, 'm>) {
        let &Executed { inst, active, touches, step, position, wave, .. } = executed;
        self.watcher.step(&Watched {
            site: inst.into(),
            block: step.block.index(),
            is_in_callee: position.code != 0,
            first_thread: wave.first_thread,
            active,
            is_in_all_threads: active.covers(wave.launched),
            touches,
            flow: &self.flows[position.code][position.step],
            probe: executed,
        });
    }
}

impl Probe for Executed<'_, '_> {
    fn value(&self, lane: LaneId, thread: usize) -> Word {
        Executed::value(self, lane, thread)
    }

    fn compared(&self, thread: usize) -> Option<[Word; 2]> {
        if let Some(expression) = self.step.op.expression().filter(|it| it.comparison.is_some()) {
            let mut operands = expression.inputs().map(|input| input.read(self.wave, thread));
            return Some([operands.next()?, operands.next()?]);
        }
        let Op::Compute(compute) = &self.step.op else { return None };
        let bits = compute.is_comparison().then(|| self.inst.opcode().comparison())??.bits;
        Some(compute.operands().map(|source| self.wave.read(source, thread).low(bits)))
    }

    fn gives_only_nans(&self) -> bool {
        let gives_nans = |compute: &Compute| {
            let is_nan = |format: Format, thread| {
                self.wave.read(compute.result(), thread).low(format.bits()).bits == format.nan()
            };
            compute.alu().result_format().is_some_and(|format| self.active.iter().all(|thread| is_nan(format, thread)))
        };
        if let Some(expression) = self.step.op.expression() {
            let is_nan = |format: Format, thread| expression.results[0].0.read(self.wave, thread).bits == format.nan();
            return expression
                .result_format
                .is_some_and(|format| self.active.iter().all(|thread| is_nan(format, thread)));
        }
        let computations = self.step.op.computations();
        !computations.is_empty() && computations.iter().all(gives_nans)
    }

    fn argument_lanes(&self, reg: PhysReg) -> Vec<LaneId> {
        Place::physical(reg).lane_ids().collect()
    }
}

/// The data flow of each step of a function.
pub(super) fn dataflows(routine: &Routine, code: &Code) -> Vec<Dataflow> {
    let useful = useful_instructions(routine.func);
    let describe = |step: &Step| {
        let inst = routine.func.inst(step.inst?);
        Some(Describer { routine, step, inst }.dataflow(useful.contains(inst.id)))
    };
    code.steps.iter().map(|step| describe(step).unwrap_or_default()).collect()
}

#[derive(Clone, Copy)]
struct Describer<'d> {
    routine: &'d Routine<'d>,
    step: &'d Step,
    inst: InstRef<'d>,
}

impl Describer<'_> {
    fn lanes(self, operand: RegOperand) -> impl Iterator<Item = LaneId> {
        lanes_of(self.routine, self.step, operand)
    }

    fn dataflow(self, is_useful: bool) -> Dataflow {
        let (op, names) = (&self.step.op, self.names());
        if let Op::Transfer(transfer) = op {
            let first_lane =
                |source| if let Source::Register(place) = source { Place::lane_ids(place).next() } else { None };
            let moves = transfer.moves().filter_map(|(to, from)| Some((to.lane_ids().next()?, first_lane(from))));
            return Dataflow { moves: Some(moves.collect()), names, ..Dataflow::default() };
        }
        let is_comparison = matches!(op, Op::Compute(compute) if compute.is_comparison());
        let by_operands = Dataflow {
            moves: None,
            completion: None,
            inputs: self.inst.reads().flat_map(|operand| self.lanes(operand)).collect(),
            needed: self.needed(),
            uses: self.uses(is_comparison),
            stored: self.stored(),
            outputs: self.outputs(),
            scalar_inputs: match op {
                Op::Memory(access) => access.address.scalar_sources().flat_map(lane_ids).collect(),
                _ => Vec::new(),
            },
            names,
            is_comparison,
            computes_float: op.computations().iter().any(|compute| compute.alu().result_format().is_some()),
            is_useful,
            is_observable: match op {
                Op::Call(_) | Op::Return(_) | Op::Control(_) | Op::Mode(_) => true,
                Op::Opaque(opaque) if opaque.is_event() => true,
                _ => self.step.writes_exec,
            },
            semantics: if let Op::Memory(access) = op { access.semantics } else { MemorySemantics::empty() },
            synchronization: if let Op::Sync(sync) = op { Some(sync.synchronization()) } else { None },
        };
        // These instructions may take several steps, so their operands do not say what one of them does.
        match op {
            Op::Expression(expression) => of_expression(expression, by_operands),
            Op::Memory(access) if access.is_part => of_partial_access(access, by_operands),
            Op::Tuple(tuple) => of_tuple(tuple, by_operands),
            _ => by_operands,
        }
    }

    fn needed(self) -> Vec<(u32, LaneId)> {
        let is_state = |operand: &RegOperand| operand.overlaps(PhysReg::EXEC) || operand.overlaps(PhysReg::MODE);
        let (mut needed, mut position) = (Vec::new(), 0);
        for (index, operand) in self.inst.regs().filter(|(_, operand)| operand.is_use() && !is_state(operand)) {
            let wanted = lanes_read(self.inst, index).moved_down(operand.sub.offset());
            let lanes =
                (0..).zip(self.lanes(operand)).filter(|&(offset, _)| operand.reads() && wanted.0 >> offset & 1 != 0);
            needed.extend(lanes.map(|(offset, lane)| (Returned::number(position) + offset, lane)));
            position += u32::from(self.inst.spec(index).is_none());
        }
        needed
    }

    fn uses(self, is_comparison: bool) -> Vec<(LaneId, LaneUse)> {
        let (inst, mut uses) = (self.inst, Vec::new());
        for compute in self.step.op.computations() {
            for (index, source) in compute.sources().into_iter().enumerate() {
                if let (Source::Register(place), Some(format)) = (source, compute.alu().source_format(index)) {
                    uses.extend(place.lane_ids().map(|lane| (lane, LaneUse::Float(format))));
                }
            }
        }
        let addresses =
            [Role::Vaddr, Role::Addr, Role::Soffset, Role::Saddr].into_iter().filter_map(|role| inst.reg(role));
        let integers = addresses.chain(inst.reads().filter(|_| is_comparison));
        uses.extend(integers.flat_map(|operand| self.lanes(operand)).map(|lane| (lane, LaneUse::Integer)));
        if inst.desc().access().is_some_and(|access| matches!(access.addressing, Addressing::Buffer { .. })) {
            let descriptor = inst.reg(if inst.is(Flags::SMEM) { Role::Sbase } else { Role::Srsrc });
            let lanes = descriptor.into_iter().flat_map(|operand| self.lanes(operand));
            uses.extend(lanes.zip(0..8).map(|(lane, index)| (lane, LaneUse::Descriptor(index / 2))));
        }
        uses
    }

    fn stored(self) -> Vec<Option<LaneId>> {
        let data =
            [Role::Vdata, Role::Sdata, Role::Data0, Role::Data1].into_iter().filter_map(|role| self.inst.reg(role));
        let lanes = data.flat_map(|operand| {
            self.lanes(operand).map(move |lane| (operand.is_use() && operand.reads()).then_some(lane))
        });
        lanes.skip(self.inst.desc().access().and_then(|access| access.lane).unwrap_or(0) as usize).collect()
    }

    fn outputs(self) -> Vec<LaneId> {
        // An implicit def of an SGPR or VGPR only marks a super-register as live, except on a call, where it is a
        // result.
        let is_real = |def: &RegOperand| {
            let is_tuple = def.physical_reg().is_some_and(|reg| reg.place().is_some());
            !(is_tuple && def.is(RegFlags::IMPLICIT)) || self.inst.is(Flags::CALL)
        };
        self.inst.defs().filter(is_real).flat_map(|def| self.lanes(def)).collect()
    }

    fn names(self) -> Vec<(LaneId, u64)> {
        let (func, mut names) = (self.inst.func, Vec::new());
        for vreg in self.inst.defs().filter_map(RegOperand::virtual_reg) {
            let name = match func.vregs[vreg].name {
                VRegName::Number(number) => FxBuildHasher.hash_one(number),
                VRegName::Named(text) => FxBuildHasher.hash_one(func.text(text)),
            };
            names.extend(self.lanes(vreg.into()).zip(0..).map(|(lane, offset)| (lane, name.wrapping_add(offset))));
        }
        names
    }
}

fn lane_ids(source: Source) -> impl Iterator<Item = LaneId> {
    if let Source::Register(place) = source { place } else { Place::NOWHERE }.lane_ids()
}

fn of_expression(expression: &Expression, by_operands: Dataflow) -> Dataflow {
    let inputs = Vec::from_iter(expression.inputs().flat_map(|input| lane_ids(input.source)));
    let compared = expression.comparison.map(|_| LaneUse::Integer);
    let usage = expression.input_format.map(LaneUse::Float).or(compared);
    Dataflow {
        uses: inputs.iter().filter_map(|&lane| Some((lane, usage?))).collect(),
        inputs,
        outputs: expression.results.iter().flat_map(|(result, _)| lane_ids(result.source)).collect(),
        is_comparison: expression.comparison.is_some(),
        computes_float: expression.result_format.is_some(),
        ..by_operands
    }
}

fn of_tuple(tuple: &Tuple, by_operands: Dataflow) -> Dataflow {
    let floats =
        tuple.sources.iter().enumerate().filter_map(|(at, &source)| Some((source, tuple.op.operand_format(at)?)));
    Dataflow {
        inputs: tuple.sources.iter().copied().flat_map(lane_ids).chain(by_operands.inputs.iter().copied()).collect(),
        uses: floats
            .flat_map(|(source, format)| lane_ids(source).map(move |it| (it, LaneUse::Float(format))))
            .collect(),
        ..by_operands
    }
}

fn of_partial_access(access: &MemoryOp, by_operands: Dataflow) -> Dataflow {
    let [base, offsets @ ..] = access.address.sources();
    let descriptor = access.address.descriptor().into_iter().flat_map(lane_ids);
    let words = descriptor.zip(0..8).map(|(lane, index)| (lane, LaneUse::Descriptor(index / 2)));
    let pointer = access.address.descriptor().is_none().then_some(base);
    let integers = offsets.into_iter().chain(pointer).flat_map(lane_ids).map(|lane| (lane, LaneUse::Integer));
    Dataflow {
        inputs: access.address.sources().into_iter().chain(access.data()).flat_map(lane_ids).collect(),
        uses: words.chain(integers).collect(),
        stored: access.data().flat_map(lane_ids).map(Some).collect(),
        outputs: access.results().flat_map(Place::lane_ids).collect(),
        ..by_operands
    }
}

/// The instructions that compute a value from registers, and whose result is not dead.
fn useful_instructions(func: &Function) -> IdSet<Inst> {
    let defs = func.all_insts().flat_map(|inst| inst.defs().filter_map(move |def| Some((def.virtual_reg()?, inst.id))));
    let writers = Lists::new(func.vregs.len(), &Vec::from_iter(defs));
    let has_effect = |inst: &InstRef| inst.is(Flags::STORES | Flags::SIDE_EFFECTS | Flags::TERMINATOR | Flags::CALL);
    let writes_named_register =
        |inst: &InstRef| inst.result().is_some_and(|def| def.physical_reg().is_some() && !def.is(RegFlags::DEAD));
    let decides = |inst: &InstRef| inst.opcode().comparison().is_some() && inst.result().is_none();
    let mut pending = Vec::from_iter(
        func.all_insts().filter(|inst| has_effect(inst) || writes_named_register(inst) || decides(inst)),
    );
    let (mut useful, mut seen) = (IdSet::default(), IdSet::default());
    while let Some(inst) = pending.pop() {
        // Skip constants. They are the same on every input, and selection leaves many in lanes that nothing reads.
        let is_computed = inst.reads().any(|read| !read.is(RegFlags::IMPLICIT));
        if inst.result().is_some() && is_computed && !has_effect(&inst) {
            useful.insert(inst.id);
        }
        for vreg in inst.reads().filter_map(|read| read.virtual_reg()).filter(|&vreg| seen.insert(vreg)) {
            pending.extend(writers[vreg].iter().map(|&writer| func.inst(writer)));
        }
    }
    useful
}
