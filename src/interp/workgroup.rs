//! Runs the waves of a workgroup in turn.

use std::ptr;

use fixedbitset::FixedBitSet;

use super::launch::Image;
use super::memory::Backing;
use super::ops::{Next, Scratch};
use super::outcome::Stop;
use super::program::{Code, Step};
use super::wavefront::{Position, Wavefront};
use super::{
    Address, Cause, Decision, Event, EventKind, Executed, Halt, Observer, Outcome, Page, Program, Recording, State,
    Surroundings, ThreadMask, Touch,
};
use crate::ir::{Id, InstRef};
use crate::semantics::Word;
use crate::target::Flags;

/// How many atomic or volatile reads a wave makes before the next has its turn, so that one may wait
/// for another in a loop. No pass changes their number, so waves interleave alike in every version.
const POLLS_PER_TURN: u32 = 64;

/// An endless loop would otherwise fill the machine's own memory before its steps ran out.
const MAX_EVENTS: u64 = 1 << 20;

/// What the waves share.
pub(super) struct Workgroup<'r, 'm> {
    pub program: &'r Program<'m>,
    pub state: &'r State,
    pub surroundings: Surroundings<'r>,
    pub image: Image<'r>,
    pub outcome: Outcome<'m>,
    /// The accesses of the current step, if somebody is looking.
    pub touches: Option<Vec<Touch>>,
}

/// What an operation works on.
pub(super) struct Context<'c, 'r, 'm> {
    pub group: &'c mut Workgroup<'r, 'm>,
    pub wave: &'c mut Wavefront,
    pub code: &'c Code<'m>,
    pub step: &'c Step,
    /// The threads that take part.
    pub active: ThreadMask,
}

impl<'m> Context<'_, '_, 'm> {
    pub fn inst(&self) -> Option<InstRef<'m>> {
        self.step.inst.map(|inst| self.code.func.inst(inst))
    }

    /// Notes which ways a comparison went, from its result as a thread mask.
    pub fn note_decision(&mut self, mask: Word, has_tie: bool) {
        let Some(inst) = self.step.inst.filter(|_| ptr::eq(self.code, &self.group.program.codes[0])) else { return };
        // A scalar comparison counts even while no thread is active.
        let threads = if self.active.is_empty() && self.inst().is_some_and(|inst| inst.is(Flags::SALU)) {
            1
        } else {
            self.active.0
        };
        let happened = [(!mask).bits & threads != 0, mask.bits & threads != 0, has_tie && threads != 0];
        for (decision, _) in Decision::ALL.into_iter().zip(happened).filter(|&(_, has_happened)| has_happened) {
            self.group.outcome.decisions.insert(decision.index(inst));
        }
    }

    /// Adds to the events of a thread of this wave, if the run records any.
    pub fn record(&mut self, thread: usize, kind: EventKind) -> Result<(), Stop> {
        let is_output = matches!(kind, EventKind::Call(..) | EventKind::Opaque(..));
        let needed = if is_output { Recording::Outputs } else { Recording::Effects };
        let Some(inst) = self.inst().filter(|_| self.group.surroundings.recording >= needed) else {
            return Ok(());
        };
        let outcome = &mut self.group.outcome;
        outcome.events.resize(self.group.state.thread_count() as usize, Vec::new());
        outcome.event_count += match &kind {
            EventKind::Call(_, arguments) | EventKind::Opaque(_, arguments) => 1 + arguments.len() as u64 / 4,
            _ => 1,
        };
        if let Some(events) = outcome.events.get_mut(self.wave.first_thread as usize + thread) {
            events.push(Event { inst, kind });
        }
        match outcome.event_count {
            ..MAX_EVENTS => Ok(()),
            _ => Err(Stop::new(Cause::Limit, format!("no end after {MAX_EVENTS} accesses, calls or effects"))),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    Ready,
    AtBarrier,
    Ended,
}

impl<'m> Program<'m> {
    /// `state` must have passed [`State::check`].
    pub fn run(
        &self,
        state: &State,
        surroundings: Surroundings,
        observer: Option<&mut dyn Observer<'m>>,
    ) -> Outcome<'m> {
        let mut group = Workgroup {
            program: self,
            state,
            surroundings,
            image: Image::new(self, state, surroundings),
            outcome: Outcome {
                reached: FixedBitSet::with_capacity(self.func().blocks.len()),
                decisions: FixedBitSet::with_capacity(Decision::ALL.len() * self.func().inst_count()),
                ..Outcome::default()
            },
            touches: observer.is_some().then(Vec::new),
        };
        group.outcome.halt = group.run(observer).err();
        group.outcome
    }

    /// Says what any page holds at the start of such a run.
    pub fn initial_memory<'r>(
        &'r self,
        state: &'r State,
        surroundings: Surroundings<'r>,
    ) -> impl Fn(Address) -> Page + 'r {
        let image = Image::new(self, state, surroundings);
        move |start| image.page(start)
    }
}

impl<'m> Workgroup<'_, 'm> {
    /// How far apart to put stack objects.
    pub fn spacing(&self) -> u64 {
        self.surroundings.salt.unwrap_or(0) % 64
    }

    fn run(&mut self, mut observer: Option<&mut dyn Observer<'m>>) -> Result<(), Halt<'m>> {
        let size = self.program.func().target.wave.threads() as usize;
        // A wave exists only from its first turn to its end, so without barriers there is one at a time.
        let mut waves: Vec<_> =
            (0..self.state.thread_count()).step_by(size).map(|first| (first, Pause::Ready, None)).collect();
        if self.state.last_wave_first {
            waves.reverse();
        }
        let mut scratch = Scratch::new();
        while !waves.is_empty() {
            for (first_thread, pause, slot) in waves.iter_mut().filter(|(_, pause, _)| *pause == Pause::Ready) {
                let mut wave = slot.take().map_or_else(|| self.start(*first_thread), Ok)?;
                *pause = self.take_turn(&mut wave, &mut scratch, &mut observer)?;
                *slot = (*pause != Pause::Ended).then_some(wave);
            }
            waves.retain(|(_, pause, _)| *pause != Pause::Ended);
            if waves.iter().all(|(_, pause, _)| *pause == Pause::AtBarrier) {
                waves.iter_mut().for_each(|(_, pause, _)| *pause = Pause::Ready);
            }
        }
        Ok(())
    }

    fn start(&self, first_thread: u32) -> Result<Wavefront, Halt<'m>> {
        let mut wave = self.image.wave(self.state, first_thread);
        // Neither hardware nor a caller starts a function for no thread at all.
        if !wave.exec.is_empty() {
            let entered = wave.enter(self.program, 0, self.spacing());
            entered.map_err(|stop| halt(stop, &wave, &self.program.codes[0], None))?;
        }
        Ok(wave)
    }

    fn take_turn(
        &mut self,
        wave: &mut Wavefront,
        scratch: &mut Scratch,
        observer: &mut Option<&mut dyn Observer<'m>>,
    ) -> Result<Pause, Halt<'m>> {
        let program = self.program;
        let mut polls = 0;
        self.outcome.memory.wave = wave.first_thread / wave.size.threads();
        while let Some(Position { code: function, step: index }) = wave.next {
            let code = &program.codes[function];
            let step = &code.steps[index];
            let active = if step.whole_wave { wave.all_threads() } else { wave.exec };
            if step.may_reach_block
                && function == 0
                && !(wave.exec.is_empty() && code.needs_threads.contains(step.block.index()))
            {
                self.outcome.reached.insert(step.block.index());
            }
            wave.next = Some(Position { code: function, step: index + 1 });
            let next = execute(&mut Context { group: self, wave, code, step, active }, scratch);
            if let (Some(observer), Some(touches), Some(inst)) = (observer.as_mut(), &mut self.touches, step.inst) {
                observer.step(&Executed { inst: code.func.inst(inst), active, touches, step, code, wave });
                touches.clear();
            }
            match next.map_err(|stop| halt(stop, wave, code, Some(step)))? {
                Next::Continue => {}
                Next::Jump(block) => wave.next = Some(Position { code: function, step: code.starts[block] }),
                Next::Polled if polls == POLLS_PER_TURN => return Ok(Pause::Ready),
                Next::Polled => polls += 1,
                Next::Wait => return Ok(Pause::AtBarrier),
            }
        }
        Ok(Pause::Ended)
    }
}

#[inline]
fn execute(context: &mut Context, scratch: &mut Scratch) -> Result<Next, Stop> {
    let (step, group) = (context.step, &mut *context.group);
    group.outcome.steps += u64::from(step.counts());
    group.outcome.thread_steps += u64::from(context.wave.exec.0.count_ones());
    if group.outcome.steps > group.surroundings.step_limit {
        return Err(Stop::new(Cause::Limit, format!("no end after {} steps", group.surroundings.step_limit)));
    }
    let next = step.op.execute(context, scratch)?;
    if step.writes_exec {
        context.wave.reload_exec()?;
    }
    Ok(next)
}

#[cold]
fn halt<'m>(stop: Stop, wave: &Wavefront, code: &Code<'m>, step: Option<&Step>) -> Halt<'m> {
    let thread = stop.thread.map(|thread| wave.first_thread + thread as u32);
    let last_of_block = |step: &Step| code.func.blocks[step.block].insts.last().copied();
    let inst = step.and_then(|step| step.inst.or_else(|| last_of_block(step)));
    Halt { cause: stop.cause, message: stop.message, is_undefined: stop.is_undefined, thread, func: code.func, inst }
}
