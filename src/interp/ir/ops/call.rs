//! Calls, the return to whoever started the function, and intrinsics whose meaning we lack.

use crate::interp::invention::{ExternalCall, hash, inventor};
use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::linked::Signature;
use crate::interp::ir::registers::{Column, Columns, Registers};
use crate::interp::outcome::Stop;
use crate::interp::{self, Cause, EventKind, Returned, Slot, ThreadMask};
use crate::semantics::generic::Element;
use crate::semantics::{BitVector, Word};
use crate::target::PhysReg;

pub(in crate::interp::ir) struct Call {
    /// The callee's address.
    pub target: Column,
    pub signature: Signature,
    /// The callee starts with every thread of the wave.
    pub is_whole_wave: bool,
    /// How to make the call if the callee is in another module, or why we cannot.
    pub external: Result<External, String>,
}

/// A call to another module, in the registers of the calling convention.
pub(in crate::interp::ir) struct External {
    pub arguments: Vec<(PhysReg, Column)>,
    /// For each column of the result, the registers that it arrives in its offset in the first, and its width.
    pub results: Vec<([PhysReg; 2], u32, u32)>,
    /// Only `unreachable` follows, as after `abort`.
    pub never_returns: bool,
    /// Machine code may differ in the result: a tail call never sees it, and a made-up one may break its attributes.
    pub has_unknown_result: bool,
}

impl Call {
    pub(super) fn execute(&self, context: &mut Context) -> Result<Next, Stop> {
        let (program, registers, first) = (context.group.program, &context.wave.registers, context.active.first());
        let target = registers.number(self.target, first, "the target of this call")?;
        let has_same_target = |thread| (registers.get(self.target, thread).value() == Some(target)).into();
        let callers = ThreadMask(context.active.ballot(has_same_target).bits);
        match (program.routine_at.get(&target), &self.external) {
            (Some(&routine), _) if program.routines[routine].signature != self.signature => {
                Err(Stop::fault(first, "this call does not match the type of its callee"))
            }
            (Some(&routine), _) => {
                let threads = if self.is_whole_wave { context.wave.all_threads() } else { callers };
                Ok(Next::Call { routine, callers, threads })
            }
            (None, _) if target == 0 => Err(Stop::fault(first, "the target of this call is null")),
            (None, Err(problem)) => Err(Stop::new(Cause::Unsupported, problem)),
            (None, Ok(external)) => {
                external.execute(context, target, callers)?;
                Ok(if external.never_returns { Next::EndOfWave } else { Next::Called(callers) })
            }
        }
    }
}

impl External {
    fn execute(&self, context: &mut Context, target: u64, callers: ThreadMask) -> Result<(), Stop> {
        for thread in callers.iter() {
            let registers = &context.wave.registers;
            let passed = |&(reg, column): &(PhysReg, Column)| {
                (Slot::Register(reg), in_register(registers, reg, column, callers, thread))
            };
            let mut arguments = Vec::from_iter(self.arguments.iter().map(passed));
            let is_own_object = |address: u64| context.wave.has_object(address..address);
            if arguments.iter().filter_map(|(_, word)| word.low(32).value()).any(is_own_object) {
                let message = "mirlane cannot execute IR that passes a stack object to a function in another module";
                return Err(Stop::new(Cause::Unsupported, message));
            }
            arguments.push((Slot::Register(PhysReg::MODE), Word::defined(context.wave.mode.0.into())));
            context.record(thread, EventKind::Call(target, arguments.into()))?;
        }
        let Some(invent) = inventor(context.group.settings) else {
            return Err(Stop::new(Cause::Unsupported, "the function that this calls is not in the file"));
        };
        context.group.outcome.note_uninterpreted(context.site);
        let is_unknown = self.has_unknown_result && context.group.is_free();
        for thread in callers.iter() {
            let (earlier_effects, in_workgroup) = (context.wave.effects[thread], context.in_workgroup(thread) as usize);
            let call = ExternalCall { callee: target, earlier_effects, thread: in_workgroup };
            context.wave.effects[thread] += 1;
            for (&column, &(registers, offset, bits)) in context.group.program.transfer.iter().zip(&self.results) {
                let [low, high] = registers.map(|reg| invent(call.result_in(reg)));
                let word = if is_unknown { Word::UNDEFINED } else { low.with_field(32, 32, high) >> offset };
                context.wave.registers.set(column, thread, word.low(bits));
            }
        }
        Ok(())
    }
}

/// What `thread` passes in `reg`. An SGPR has one value for all `threads`, so it is undefined if they disagree.
fn in_register(registers: &Registers, reg: PhysReg, column: Column, threads: ThreadMask, thread: usize) -> Word {
    let sharers = if reg.is_vector() { ThreadMask::only(thread) } else { threads };
    sharers.iter().map(|other| registers.word(column, other)).reduce(Word::either).unwrap_or_default().only_low(32)
}

/// Hands the result to the function's caller, in the registers of the calling convention.
pub(in crate::interp::ir) struct Exit {
    pub results: Vec<(PhysReg, Column)>,
    /// A shader without results has no epilogue to return to.
    pub ends_wave: bool,
}

impl Exit {
    pub(super) fn execute(&self, context: &mut Context) -> Next {
        let Context { group, wave, active, .. } = context;
        for (position, &(reg, column)) in self.results.iter().enumerate() {
            if group.outcome.returned.len() == position {
                let values = vec![None; group.state.thread_count() as usize];
                group.outcome.returned.push(Returned { values, ..Returned::in_register(reg, position as u32) });
            }
            for thread in active.iter() {
                let word = in_register(&wave.registers, reg, column, *active, thread);
                group.outcome.returned[position].values[wave.first_thread as usize + thread] = Some(word);
            }
        }
        if !group.program.interface.ends_with_wave() {
            let mode = (!self.ends_wave).then_some(wave.mode.0);
            group.outcome.exits.push(interp::Exit { site: Some(context.site), mode });
        }
        Next::EndOfWave
    }
}

/// An intrinsic or inline assembly as an uninterpreted function.
///
/// It may read other threads and memory, so its results depend on the operands of all active threads, and on how many
/// bytes the workgroup has stored.
pub(in crate::interp::ir) struct Opaque {
    pub identity: u64,
    pub operands: Vec<Columns>,
    pub result: Columns,
    /// It may have side effects, so each execution is an event.
    pub is_event: bool,
    /// What to say if the run allows nothing to be made up.
    pub refusal: String,
}

impl Opaque {
    fn inputs(&self, context: &Context, thread: usize) -> Box<[(Slot, Word)]> {
        let lanes = |column| {
            let word = context.wave.registers.word(column, thread);
            (0..context.group.program.widths[column]).step_by(16).map(move |offset| word.field(offset, 16))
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
        for thread in active.iter() {
            let effects = context.wave.effects[thread];
            context.wave.effects[thread] += u32::from(self.is_event);
            for (index, column) in self.result.iter().enumerate() {
                let [low, high] = [0, 1].map(|half| invent(hash((seed, effects, thread, index, half))));
                let element = Element::from(low.with_field(32, 32, high).low(context.group.program.widths[column]));
                context.wave.registers.set(column, thread, element);
            }
        }
        Ok(())
    }
}
