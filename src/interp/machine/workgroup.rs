//! Runs the waves of a workgroup in turn.

use fixedbitset::FixedBitSet;

use super::context::{Context, Next, Workgroup};
use super::decode::{Code, Step};
use super::launch;
use super::linked::Linked;
use super::observer::{Executed, Observer};
use super::ops::Scratch;
use super::wavefront::{Position, Wavefront};
use crate::interp::outcome::Stop;
use crate::interp::schedule::{POLLS_PER_TURN, Pause, take_turns};
use crate::interp::{Decision, Halt, Outcome, RunSettings, State};
use crate::ir::{Function, Id};

/// `codes` has one entry for each of the routines of `program`.
pub(super) fn run<'m>(
    program: &Linked<'m>,
    codes: &[Code],
    state: &State,
    settings: RunSettings,
    observer: Option<&mut dyn Observer<'m>>,
) -> Outcome<'m> {
    let func = program.routines[0].func;
    let outcome = Outcome {
        reached: FixedBitSet::with_capacity(func.blocks.len()),
        decisions: FixedBitSet::with_capacity(Decision::ALL.len() * func.inst_count()),
        ..Outcome::default()
    };
    let (image, touches) = (program.image(state, settings), observer.is_some().then(Vec::new));
    let group = Workgroup { program, state, settings, image, outcome, touches };
    let mut scheduler = Scheduler { group, codes, scratch: Scratch::new(), observer };
    scheduler.group.outcome.halt = scheduler.run().err();
    scheduler.group.outcome
}

struct Scheduler<'r, 'o, 'm> {
    group: Workgroup<'r, 'm>,
    codes: &'r [Code],
    scratch: Scratch,
    observer: Option<&'o mut dyn Observer<'m>>,
}

impl<'m> Scheduler<'_, '_, 'm> {
    fn run(&mut self) -> Result<(), Halt<'m>> {
        let (state, size) = (self.group.state, self.group.program.interface.wave);
        take_turns(state, size, |first_thread, wave| {
            let wave = match wave {
                Some(wave) => wave,
                None => wave.insert(self.start(first_thread)?),
            };
            self.take_turn(wave)
        })
    }

    fn start(&self, first_thread: u32) -> Result<Wavefront, Halt<'m>> {
        let group = &self.group;
        let mut wave = launch::wave(group, first_thread);
        // Neither hardware nor a caller starts a function for no thread at all.
        if !wave.exec.is_empty() {
            let entered = wave.enter(group.program, 0, group.spacing());
            entered.map_err(|stop| halt(stop, &wave, group.program.routines[0].func, None))?;
        }
        Ok(wave)
    }

    fn take_turn(&mut self, wave: &mut Wavefront) -> Result<Pause, Halt<'m>> {
        let (group, mut polls) = (&mut self.group, 0);
        group.outcome.memory.wave = wave.first_thread / wave.size.threads();
        while let Some(position) = wave.next {
            let (routine, code) = (&group.program.routines[position.code], &self.codes[position.code]);
            let step @ &Step { inst, block, .. } = &code.steps[position.step];
            let active = if step.whole_wave { wave.all_threads() } else { wave.exec };
            let is_idle = || wave.exec.is_empty() && code.needs_threads.contains(block.index());
            if step.may_reach_block && position.code == 0 && !is_idle() {
                group.outcome.reached.insert(block.index());
            }
            wave.next = Some(Position { step: position.step + 1, ..position });
            let next = execute(step, &mut Context { group, wave, routine, inst, block, active }, &mut self.scratch);
            if let (Some(observer), Some(touches), Some(inst)) = (&mut self.observer, &mut group.touches, inst) {
                let inst = routine.func.inst(inst);
                observer.step(&Executed { inst, active, touches, step, position, routine, wave });
                touches.clear();
            }
            match next.map_err(|stop| halt(stop, wave, routine.func, Some(step)))? {
                Next::Continue => {}
                Next::Jump(block) => wave.next = Some(Position { step: code.starts[block], ..position }),
                Next::Polled if polls == POLLS_PER_TURN => {
                    group.outcome.was_preempted = true;
                    return Ok(Pause::Ready);
                }
                Next::Polled => polls += 1,
                Next::Wait => return Ok(Pause::AtBarrier),
            }
        }
        Ok(Pause::Ended)
    }
}

#[inline]
fn execute(step: &Step, context: &mut Context, scratch: &mut Scratch) -> Result<Next, Stop> {
    let group = &mut *context.group;
    group.outcome.steps += u64::from(step.counts());
    group.outcome.thread_steps += u64::from(context.wave.exec.0.count_ones());
    group.settings.check_steps(group.outcome.steps)?;
    let next = step.op.execute(context, scratch)?;
    if step.writes_exec {
        context.wave.reload_exec()?;
    }
    Ok(next)
}

#[cold]
fn halt<'m>(stop: Stop, wave: &Wavefront, func: &'m Function, step: Option<&Step>) -> Halt<'m> {
    let last_of_block = |step: &Step| func.blocks[step.block].insts.last().copied();
    let site = step.and_then(|step| step.inst.or_else(|| last_of_block(step))).map(|inst| func.inst(inst).into());
    stop.at(func, site, wave.first_thread)
}
