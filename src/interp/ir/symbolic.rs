//! Executes LLVM IR symbolically, from the same decoded steps as the interpreter. See `interp::symbolic`.
//!
//! Each thread of IR takes its own path, so there are no masks here. A step that involves other threads ends the proof.

use super::code::{Code, Scope, Step};
use super::linked::{Initial, Linked};
use super::ops::{AccessKind, Call, Compute, Control, Exit, Gep, MemoryOp, Op, Pointer, Promise, Repack, Update};
use super::registers::Column;
use crate::entity::Id;
use crate::interp::Returned;
use crate::interp::address::STACK_POINTER_AT_ENTRY;
use crate::interp::symbolic::{self, Attempt, Execution, Request, ReturnedLane, Setup, Synchronization, Walker, walk};
use crate::llvm_ir::BlockId;
use crate::semantics::generic::{ElementType, Term};
use crate::semantics::{BitVector, IntType, low_bits};
use crate::symbolic::{Bit, Guard, Guarded, SymWord, merge};
use crate::target::{Action, Addressing, Atomic};

/// Calls are followed to this depth.
const MAX_CALL_DEPTH: usize = 8;
const NO_MEANING: &str = "this instruction has no symbolic meaning";

type Value = Term<SymWord>;

fn value(word: SymWord, is_poison: Bit) -> Value {
    Term { word, is_poison: SymWord::defined(&[is_poison]) }
}

/// What memory or a register holds of `value`.
fn stored(value: Value) -> SymWord {
    value.word.only_if(!value.is_poison.bits[0])
}

struct Run<'e, 'p> {
    execution: &'e mut Execution<'p>,
    program: &'p Linked,
    codes: &'p [Code],
    /// A column that holds `None` has not been written.
    columns: Vec<Guarded<Option<Value>>>,
    /// The routines that are running, each with the paths that have returned from it.
    calls: Vec<(&'p Code, Guard)>,
    /// Where the thread runs the current step.
    path: Guard,
}

/// `codes` has one entry for each of the routines of `program`, and then the code that calls the first of them.
pub(super) fn execute<'p>(program: &'p Linked, codes: &'p [Code], execution: &mut Execution<'p>) -> Attempt {
    let interface = &program.interface;
    let own_stack = if interface.is_entry() { 0 } else { STACK_POINTER_AT_ENTRY + program.incoming_bytes };
    execution.start(Setup {
        interface,
        globals: &program.globals,
        frame: own_stack..own_stack,
        has_stack_objects: false,
    })?;
    if program.has_allocas || program.lds_variables.iter().any(|variable| variable.address.is_none()) {
        return Err("the IR has stack objects or LDS variables, whose addresses are not yet chosen".into());
    }
    execution.assumptions.insert("the arguments and memory hold no poison");
    if execution.is_after() {
        execution.assumptions.insert("the flags of `getelementptr` and the aliasing metadata in AFTER are right");
    }
    let (path, columns) = (execution.launch.launched, vec![Guarded::default(); program.widths.len()]);
    let mut run = Run { execution, program, codes, columns, calls: Vec::new(), path };
    let start = &codes[codes.len() - 1];
    run.steps(start, &start.steps, &mut Vec::new())?;
    run.execution.finish()
}

impl<'p> Run<'_, 'p> {
    fn initial(&self, column: Column) -> Value {
        let (word, is_poison) = match self.program.initial.get(&column) {
            Some(Initial::Constant(element)) if !element.is_poison() => (element.word().into(), false),
            Some(Initial::Register(reg)) => {
                (self.execution.launch.registers.get(reg).copied().unwrap_or_default().low(32), false)
            }
            Some(&Initial::LdsVariable(index)) => {
                (SymWord::constant(self.program.lds_variables[index].address.unwrap_or(0)).low(32), false)
            }
            _ => (SymWord::ZERO, true),
        };
        value(word, is_poison.into())
    }

    fn cases(&self, column: Column) -> Vec<(Guard, Value)> {
        let cases = self.columns[column].cases(self.path).into_iter();
        cases.map(|(guard, value)| (guard, value.unwrap_or_else(|| self.initial(column)))).collect()
    }

    fn read(&mut self, column: Column) -> Value {
        let cases = self.cases(column);
        if let [(_, only)] = cases[..] {
            return only;
        }
        // The word of a value that is surely poison means nothing.
        let words = cases.iter().filter(|(_, value)| value.is_poison.bits[0] != Bit::TRUE);
        let word = merge(words.map(|(guard, value)| (*guard, value.word)));
        let is_poison = merge(cases.iter().map(|(guard, value)| (*guard, value.is_poison)));
        Term { word: self.execution.sweep(word, 4, self.path), is_poison }
    }

    fn write(&mut self, column: Column, mut value: Value) {
        match self.program.widths[column] {
            1 => {
                value.word = self.execution.sweeper.sweep_flag(value.word.part(0), self.path.bit()).part(0);
                // This makes it an atom, so that guards can see what the logic on it does.
                Guard::of(value.word.bits[0]);
            }
            width => value.word = self.execution.sweep(value.word, width.div_ceil(16), self.path),
        }
        self.columns[column].set(self.path, Some(value));
    }

    /// The number in `column`, where the program has no meaning without one.
    fn number(&mut self, column: Column) -> SymWord {
        let Term { word, is_poison } = self.read(column);
        let problem = "a branch or an address in AFTER may be poison or undefined";
        self.execution.require(self.path, !is_poison.bits[0] & word.is_defined(), problem);
        SymWord::defined(&word.bits)
    }

    fn steps(&mut self, code: &Code, steps: &'p [Step], branches: &mut Vec<(usize, Guard)>) -> Attempt {
        for step in steps {
            if self.path == Guard::NEVER {
                break;
            }
            self.execution.step()?;
            let site = self.program.routines[code.routine].listing.site(step.inst);
            self.step(step, branches).map_err(|reason| self.execution.located(&reason.0, site))?;
        }
        Ok(())
    }

    fn step(&mut self, step: &'p Step, branches: &mut Vec<(usize, Guard)>) -> Attempt {
        match &step.op {
            _ if step.scope != Scope::Active => return Err(NO_MEANING.into()),
            Op::Copy(pairs) => {
                for &[to, from] in pairs {
                    self.cases(from).into_iter().for_each(|(guard, value)| self.columns[to].set(guard, Some(value)));
                }
            }
            Op::Repack(repack) => self.repack(repack),
            Op::Compute(compute) => self.compute(compute)?,
            Op::Promise(promise) => self.promise(promise),
            Op::Gep(gep) => self.gep(gep),
            &Op::Special(special, column) => {
                let word = self.execution.special(special);
                self.write(column, value(word, Bit::FALSE));
            }
            Op::Memory(access) => self.access(access)?,
            &Op::Sync(sync) => {
                let kind = Synchronization::of(sync).ok_or(NO_MEANING)?;
                self.execution.synchronize(kind, self.path, self.path)?;
            }
            &Op::Control(control) => self.control(control, branches)?,
            Op::Call(call) => self.call(call)?,
            Op::Exit(exit) => self.exit(exit)?,
            _ => return Err(NO_MEANING.into()),
        }
        Ok(())
    }

    fn repack(&mut self, repack: &Repack) {
        let mut word = SymWord::UNDEFINED;
        for field in &repack.fields {
            word = word.with_field(field.at, field.bits, stored(self.read(field.from)) >> field.offset);
        }
        self.write(repack.result, value(word.low(self.program.widths[repack.result]), Bit::FALSE));
    }

    fn compute(&mut self, compute: &Compute) -> Attempt {
        let arguments = Vec::from_iter(
            compute.arguments.iter().map(|it| Vec::from_iter(it.iter().map(|column| self.read(column)))),
        );
        let arguments = Vec::from_iter(arguments.iter().map(Vec::as_slice));
        let (results, faults) =
            self.execution.evaluate(&compute.operation, self.program.mode, &arguments, self.path)?;
        self.execution.require(self.path, !faults, "AFTER may divide by zero");
        compute.result.iter().zip(results).for_each(|(column, result)| self.write(column, result));
        Ok(())
    }

    fn promise(&mut self, promise: &Promise) {
        for column in promise.value.iter() {
            let Term { word, is_poison } = self.read(column);
            let is_allowed = match promise.element {
                Some(ElementType::Float(format)) if promise.excluded_classes != 0 => !format
                    .class_of(word)
                    .cases(4, |class| SymWord::constant(promise.excluded_classes.into()) >> class)
                    .bit(0),
                Some(ElementType::Integer(bits)) => {
                    let holds = |any: SymWord, &[low, high]: &[i128; 2]| {
                        let length = SymWord::constant(high.wrapping_sub(low) as u64);
                        any | word.wrapping_sub(SymWord::constant(low as u64)).is_less(length, IntType::unsigned(bits))
                    };
                    let is_in_range =
                        promise.ranges.iter().fold(SymWord::constant(promise.ranges.is_empty().into()), holds);
                    let is_misaligned =
                        (word & SymWord::constant(promise.align.unwrap_or(1).wrapping_sub(1))).is_nonzero();
                    is_in_range
                        & !is_misaligned
                        & if promise.is_nonnull { word.is_nonzero() } else { SymWord::constant(1) }
                }
                _ => SymWord::constant(1),
            };
            let is_exact = if is_allowed.bit(0).value().is_some() { Bit::TRUE } else { word.is_defined() };
            self.execution.must_show(
                self.path,
                is_poison.bits[0] | is_exact,
                "an attribute restricts a value that may be undefined",
            );
            let is_poison = is_poison.bits[0] | !is_allowed.bits[0];
            if promise.is_noundef {
                self.execution.require(self.path, !is_poison, "a `noundef` value in AFTER may be poison");
                self.execution.expect(self.path, word.is_defined(), "a `noundef` value in AFTER may be undefined");
            }
            self.columns[column].set(self.path, Some(value(word, is_poison & (!promise.is_noundef).into())));
        }
    }

    fn gep(&mut self, gep: &Gep) {
        let base = self.read(gep.base);
        let (mut sum, mut is_poison, mut is_defined) =
            (SymWord::defined(&base.word.bits), base.is_poison, base.word.is_defined());
        for index in &gep.indices {
            let Term { word, is_poison: own } = self.read(index.column);
            sum = sum.wrapping_add(
                SymWord::defined(&word.bits).sign_extended(index.bits).wrapping_mul(SymWord::constant(index.scale)),
            );
            (is_poison, is_defined) = (is_poison | own, is_defined & word.is_defined());
        }
        self.write(gep.result, Term { word: base.word.with_field(0, gep.bits, sum.only_if(is_defined)), is_poison });
    }

    fn access(&mut self, access: &MemoryOp) -> Attempt {
        let (addressing, column, high) = match access.pointer {
            _ if access.guard.is_some() => return Err(NO_MEANING.into()),
            Pointer::Global(column, high) => (Addressing::Global, column, high),
            Pointer::Local(column) => (Addressing::Lds, column, 0),
            Pointer::Private(column) => (Addressing::Scratch, column, 0),
            Pointer::Flat(column) => (Addressing::Flat, column, 0),
            Pointer::Fat(_) | Pointer::Buffer(_) => return Err(NO_MEANING.into()),
        };
        let pointer =
            symbolic::Pointer { addressing, base: self.number(column) | SymWord::constant(high), index: SymWord::ZERO };
        let is_misaligned = (pointer.base & SymWord::constant(access.align.wrapping_sub(1))).is_nonzero();
        self.execution.require(self.path, !is_misaligned.bits[0], "an access in AFTER may be misaligned");
        for piece in &access.pieces {
            let data = match access.kind {
                AccessKind::Load if piece.bits % 8 != 0 => return Err(NO_MEANING.into()),
                AccessKind::Load | AccessKind::Argument => [SymWord::UNDEFINED; 2],
                AccessKind::Store => [stored(self.read(piece.column)), SymWord::UNDEFINED],
                AccessKind::Atomic(Update::Native(atomic), [data, comparand]) => {
                    let has_comparand = atomic == Atomic::CompareSwap;
                    [
                        stored(self.read(data)),
                        if has_comparand { stored(self.read(comparand)) } else { SymWord::UNDEFINED },
                    ]
                }
                AccessKind::Atomic(..) => return Err(NO_MEANING.into()),
            };
            let (action, semantics, guard) = (access.action(), access.semantics, self.path);
            let (offset, bytes) = (piece.offset, piece.bits.div_ceil(8));
            let request =
                Request { pointer, offset, bytes, action, semantics, is_speculable: false, alignment: 1, data, guard };
            let word = self.execution.access(&request)? & SymWord::constant(low_bits(piece.bits));
            if action != Action::Store {
                // Memory does not tell poison from undefined bits.
                self.execution.must_show(guard, word.is_defined(), "the function may load poison that it has stored");
                self.write(piece.column, value(SymWord::defined(&word.bits), Bit::FALSE));
            }
        }
        Ok(())
    }

    fn control(&mut self, control: Control, branches: &mut Vec<(usize, Guard)>) -> Attempt {
        let path = self.path;
        let leaves = match control {
            Control::Branch(condition, _) => path & Guard::of(self.number(condition).bits[0]),
            Control::Assume(condition) => {
                let holds = self.number(condition).bits[0];
                self.execution.require(path, holds, "an assumption in AFTER may be false");
                Guard::NEVER
            }
            _ => path,
        };
        match (control, self.calls.last_mut()) {
            (Control::Branch(_, edge) | Control::Jump(edge), _) => branches.push((edge.target.index(), leaves)),
            (Control::Return, Some((_, returned))) => *returned = *returned | path,
            (Control::Unreachable, _) => self.execution.require(path, Bit::FALSE, "AFTER may reach `unreachable`"),
            (Control::Trap, _) => self.execution.must_show(path, Bit::FALSE, "the function may trap"),
            (Control::Assume(_), _) => {}
            _ => return Err(NO_MEANING.into()),
        }
        self.path = path.and_not(leaves);
        Ok(())
    }

    fn call(&mut self, call: &Call) -> Attempt {
        let is_plain =
            !call.is_whole_wave && !call.external.as_ref().is_ok_and(|external| external.chain_exec.is_some());
        let routine = self.number(call.target).value().and_then(|target| self.program.routine_at.get(&target).copied());
        let routine = routine.filter(|&routine| is_plain && self.program.routines[routine].signature == call.signature);
        let code = &self.codes[routine.ok_or("the callee is not known")?];
        if self.calls.len() == MAX_CALL_DEPTH || self.calls.iter().any(|(running, _)| running.routine == code.routine) {
            return Err("calls are recursive, or nested too deeply".into());
        }
        self.calls.push((code, Guard::NEVER));
        self.steps(code, &code.steps[..code.extents[BlockId::new(0)][0]], &mut Vec::new())?;
        walk(self, code.extents.len(), 0, self.path)?;
        self.path = self.calls.pop().map_or(Guard::NEVER, |(_, returned)| returned);
        Ok(())
    }

    fn exit(&mut self, exit: &Exit) -> Attempt {
        for (position, &(reg, column)) in (0..).zip(&exit.results) {
            let (word, guard) = (stored(self.read(column)), self.path);
            if !reg.is_vector() && !word.is_uniform() {
                return Err("a result in an SGPR may differ between threads".into());
            }
            self.execution.trace.returned.extend((0..2).map(|index| ReturnedLane {
                number: Returned::number(position) + index,
                physical: Some(reg.lane_range().start as u32 + index),
                guard,
                value: word.part(16 * index as usize),
            }));
        }
        let ends_wave = exit.ends_wave || self.program.interface.ends_with_wave();
        self.execution.trace.exits.push((self.path, (!ends_wave).then_some(self.program.mode.0)));
        Ok(())
    }

    fn block(&self, block: usize) -> (&'p Code, &'p [Step]) {
        let code = self.calls[self.calls.len() - 1].0;
        let [first, last] = code.extents[BlockId::new(block)];
        (code, &code.steps[first..=last])
    }
}

impl<'p> Walker<'p> for Run<'_, 'p> {
    fn execution(&mut self) -> &mut Execution<'p> {
        self.execution
    }

    fn successors(&self, block: usize) -> Vec<usize> {
        let target = |step: &Step| match step.op {
            Op::Control(Control::Branch(_, edge) | Control::Jump(edge)) => Some(edge.target.index()),
            _ => None,
        };
        self.block(block).1.iter().filter_map(target).collect()
    }

    fn step_count(&self, block: usize) -> usize {
        self.block(block).1.iter().map(|step| step.op.size()).sum()
    }

    fn execute(&mut self, block: usize, path: Guard) -> Attempt<Vec<(usize, Guard)>> {
        let ((code, steps), mut branches) = (self.block(block), Vec::new());
        if code.routine == 0 {
            self.execution.note_reached(block, path);
        }
        self.path = path;
        self.steps(code, steps, &mut branches).map(|()| branches)
    }

    fn witness(&mut self, path: Guard) -> Attempt<Guard> {
        Ok(path)
    }
}
