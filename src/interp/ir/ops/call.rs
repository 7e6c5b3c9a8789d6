//! Calls, and the return to whoever started the function.

use crate::interp::invention::{ExternalCall, inventor};
use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::linked::Signature;
use crate::interp::ir::registers::{Column, Registers};
use crate::interp::outcome::Stop;
use crate::interp::{self, Cause, EventKind, Returned, Slot, ThreadMask};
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
    /// For each column of the result, the registers that it arrives in, its offset in the first, and its width.
    pub results: Vec<([PhysReg; 2], u32, u32)>,
    /// Only `unreachable` follows, as after `abort`.
    pub never_returns: bool,
    /// Machine code may differ in the result: a tail call never sees it, and a made-up one may break its attributes.
    pub has_unknown_result: bool,
    /// For `llvm.amdgcn.cs.chain`, the EXEC that the callee starts with.
    pub chain_exec: Option<Column>,
}

impl Call {
    pub(super) fn execute(&self, context: &mut Context) -> Result<Next, Stop> {
        let (program, registers, first) = (context.group.program, &context.wave.registers, context.active.first());
        let target = registers.number(self.target, first, "the target of this call")?;
        let has_same_target = |thread| (registers.get(self.target, thread).value() == Some(target)).into();
        let callers = ThreadMask(context.active.ballot(has_same_target).bits);
        // A chain may never end, so the validator compares each of its functions separately.
        let is_chain = self.external.as_ref().is_ok_and(|external| external.chain_exec.is_some());
        match (program.routine_at.get(&target).filter(|_| !is_chain), &self.external) {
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
        let mask = |column| context.wave.registers.number(column, callers.first(), "the EXEC of this chain call");
        let chain_exec = self.chain_exec.map(mask).transpose()?;
        for thread in chain_exec.map_or(callers, ThreadMask).iter() {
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
            arguments.extend(chain_exec.map(|mask| (Slot::Register(PhysReg::EXEC), Word::defined(mask))));
            context.record(thread, EventKind::Call(target, arguments.into()))?;
        }
        let Some(invent) = inventor(context.group.settings) else {
            let problem = match chain_exec {
                Some(_) => "mirlane cannot follow a chain call in LLVM IR",
                None => "the function that this calls is not in the file",
            };
            return Err(Stop::new(Cause::Unsupported, problem));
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
    let sharers = if reg.is_vector() { ThreadMask(threads.0 & 1 << thread) } else { threads };
    sharers
        .iter()
        .map(|other| registers.word(column, other))
        .reduce(Word::either)
        .unwrap_or(Word::UNDEFINED)
        .only_low(32)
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
