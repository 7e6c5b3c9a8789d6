//! Runs the waves of a workgroup, step by step.

use fixedbitset::FixedBitSet;

use super::code::{Code, Scope, Step};
use super::context::{Context, Next, Workgroup};
use super::linked::Linked;
use super::ops::Scratch;
use super::placement::Placement;
use super::registers::{Columns, Registers};
use super::wavefront::{Rank, Wavefront};
use crate::entity::Id;
use crate::interp::outcome::Stop;
use crate::interp::schedule::{MAX_CALL_DEPTH, POLLS_PER_TURN, Pause, take_turns};
use crate::interp::{Cause, Decision, Halt, Outcome, RunSettings, Site, State, ThreadMask, Touch};

/// A step that a wave has just taken.
pub(super) struct Executed<'s, 'm> {
    pub program: &'m Linked,
    pub wave: &'s Wavefront,
    pub step: &'s Step,
    /// The positions of its code, and of the step in that.
    pub position: [usize; 2],
    pub site: Site<'m>,
    pub is_in_callee: bool,
    pub active: ThreadMask,
    pub touches: &'s [Touch],
}

pub(super) type Observer<'o, 'm> = &'o mut dyn FnMut(&Executed<'_, 'm>);

/// `codes` has one entry for each of the routines of `program`, and then the code that calls the first of them.
pub(super) fn run<'m>(
    program: &'m Linked,
    codes: &[Code],
    state: &State,
    settings: RunSettings,
    observer: Option<Observer<'_, 'm>>,
) -> Outcome<'m> {
    let outcome = Outcome {
        reached: FixedBitSet::with_capacity(codes[0].extents.len()),
        decisions: FixedBitSet::with_capacity(Decision::ALL.len() * program.routines[0].listing.len()),
        ..Outcome::default()
    };
    let placement = Placement::new(&program.lds_variables, program.target.isa.limits.lds_bytes, state, settings);
    let (image, touches) = (program.image(state, settings, &placement), observer.is_some().then(Vec::new));
    let group = Workgroup {
        program,
        state,
        settings,
        placement,
        image,
        outcome,
        poisoned: Default::default(),
        stored_bytes: 0,
        touches,
    };
    let mut scheduler = Scheduler { group, codes, scratch: Scratch::new(), observer, spare: None };
    scheduler.group.outcome.halt = scheduler.run().err();
    scheduler.group.outcome
}

struct Scheduler<'r, 'o, 'm> {
    group: Workgroup<'r, 'm>,
    codes: &'r [Code],
    scratch: Scratch,
    observer: Option<Observer<'o, 'm>>,
    /// The registers of a wave that has ended.
    spare: Option<Registers>,
}

impl<'m> Scheduler<'_, '_, 'm> {
    fn run(&mut self) -> Result<(), Halt<'m>> {
        let Workgroup { program, state, .. } = self.group;
        take_turns(state, program.interface.wave, |first_thread, slot| {
            let wave = slot.get_or_insert_with(|| {
                let mut wave = Wavefront::new(program, state, &self.group.placement, first_thread, self.spare.take());
                wave.enter(self.codes.len() - 1, wave.launched, None);
                wave
            });
            let pause = self.take_turn(wave)?;
            if pause == Pause::Ended {
                self.spare = slot.take().map(|wave| wave.registers);
            }
            Ok(pause)
        })
    }

    fn take_turn(&mut self, wave: &mut Wavefront) -> Result<Pause, Halt<'m>> {
        let (program, mut polls) = (self.group.program, 0);
        self.group.outcome.memory.wave = wave.first_thread / program.interface.wave.threads();
        while let Some(frame) = wave.frames.last() {
            let position = [frame.code, wave.step];
            if wave.exec.is_empty() {
                if !wave.resume() {
                    self.leave(wave);
                }
                continue;
            }
            let code = &self.codes[position[0]];
            let step = &code.steps[wave.step];
            let site = program.routines[code.routine].listing.site(step.inst);
            wave.step += 1;
            let next = self.execute(wave, step, position, site);
            match next.map_err(|stop| stop.at(site.listing, Some(site), wave.first_thread))? {
                Next::Continue => {}
                Next::Branch(threads, edge) => {
                    let start = code.extents[edge.target][0];
                    let back = |last| Rank::of_back_edge(start, code.extents[last][1]);
                    wave.park(threads, start, edge.after.map_or(Rank::of_step(start), back));
                }
                Next::Call { routine, callers, threads } => self.call(wave, routine, callers, threads),
                Next::Called(callers) => wave.part_at_call(callers),
                Next::Return => wave.exec = ThreadMask(0),
                Next::EndOfWave => break,
                Next::Polled if polls == POLLS_PER_TURN => {
                    self.group.outcome.was_preempted = true;
                    return Ok(Pause::Ready);
                }
                Next::Polled => polls += 1,
                Next::Wait => return Ok(Pause::AtBarrier),
            }
        }
        Ok(Pause::Ended)
    }

    #[inline]
    fn execute(
        &mut self,
        wave: &mut Wavefront,
        step: &Step,
        position: [usize; 2],
        site: Site<'m>,
    ) -> Result<Next, Stop> {
        let (group, is_in_callee) = (&mut self.group, self.codes[position[0]].routine != 0);
        let active = match step.scope {
            Scope::Active => wave.exec,
            Scope::WholeQuads => wave.exec.whole_quads(),
            Scope::WholeWave => wave.all_threads(),
        };
        if step.enters_block && !is_in_callee {
            group.outcome.reached.insert(step.block.index());
        }
        group.outcome.steps += u64::from(step.completes.is_some());
        group.outcome.thread_steps += (active.count() * step.op.size()) as u64;
        group.settings.check_steps(group.outcome.steps)?;
        let next = step.op.execute(&mut Context { group, wave, site, is_in_callee, active }, &mut self.scratch);
        if let (Some(observer), Some(touches)) = (&mut self.observer, &mut group.touches) {
            observer(&Executed { program: group.program, wave, step, position, site, is_in_callee, active, touches });
            touches.clear();
        }
        match next {
            Ok(Next::Call { .. }) if wave.frames.len() > MAX_CALL_DEPTH => {
                Err(Stop::new(Cause::Limit, format!("calls are nested more than {MAX_CALL_DEPTH} deep")))
            }
            next => next,
        }
    }

    fn call(&mut self, wave: &mut Wavefront, routine: usize, callers: ThreadMask, threads: ThreadMask) {
        wave.part_at_call(callers);
        let is_recursive = wave.frames.iter().any(|frame| frame.code == routine);
        let saved = is_recursive.then(|| wave.registers.all(self.group.program.routines[routine].columns).to_vec());
        // Saving is work too, and counting it keeps endless recursion from filling the host's memory.
        self.group.outcome.steps += saved.as_ref().map_or(0, |saved| saved.len() as u64 / 256);
        wave.enter(routine, threads, saved);
    }

    /// Ends the innermost call, from which all threads have returned.
    fn leave(&mut self, wave: &mut Wavefront) {
        let Some(frame) = wave.frames.pop() else { return };
        // Nothing runs after the function itself, so its stack can stay as it is.
        if wave.frames.len() > 1 {
            self.group.free_objects(wave, frame.outer_objects);
        }
        if let Some(values) = frame.outer_values {
            let (program, registers) = (self.group.program, &mut wave.registers);
            let transfer = program.transfer.iter().map(|&column| Columns::one(column));
            let result = Vec::from_iter(transfer.map(|column| (column, registers.all(column).to_vec())));
            registers.all_mut(program.routines[frame.code].columns).copy_from_slice(&values);
            result.into_iter().for_each(|(column, values)| registers.all_mut(column).copy_from_slice(&values));
        }
    }
}
