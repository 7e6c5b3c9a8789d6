//! Launches the wave, and steps it through each block.

use rustc_hash::FxHashMap;

use super::wave::{Wave, flag_of, split};
use crate::interp::address::STACK_POINTER_AT_ENTRY;
use crate::interp::machine::decode::{Code, Step};
use crate::interp::machine::frame::STACK_POINTER;
use crate::interp::machine::linked::Linked;
use crate::interp::machine::ops::{Control, Op, ReturnKind};
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::registers::Registers;
use crate::interp::symbolic::{Attempt, Execution, Launch, Setup, Unprovable, Walker, walk};
use crate::ir::{Block, Id};
use crate::semantics::{BitVector, Mode};
use crate::symbolic::{Guard, SymBits, SymWord};
use crate::verify::{self, Rule};

struct Run<'e, 'p> {
    wave: Wave<'e, 'p>,
    program: &'p Linked<'p>,
    code: &'p Code,
    /// The float mode in which the paths that wait at each block have left it.
    modes: FxHashMap<usize, Mode>,
    /// What a function with an epilogue must restore.
    saved: Vec<(Source, SymWord)>,
}

/// `code` is that of the first routine of `program`.
pub(in crate::interp::machine) fn execute<'p>(
    program: &'p Linked<'p>,
    code: &'p Code,
    execution: &mut Execution<'p>,
) -> Attempt {
    let (interface, routine) = (&program.interface, &program.routines[0]);
    let stack_pointer = if interface.is_entry() { 0 } else { STACK_POINTER_AT_ENTRY };
    let mut addresses = Registers::new(program.lanes);
    let frame_end = routine.frame.enter(&mut addresses, stack_pointer, 0, &mut Vec::new());
    let frame = if interface.is_entry() { 0 } else { stack_pointer + routine.frame.incoming_bytes }..frame_end;
    execution.start(Setup {
        interface,
        globals: &program.globals,
        frame,
        has_stack_objects: routine.frame.has_objects(),
    })?;

    let mut wave = Wave::new(execution, program.lanes, program.mode);
    let mut saved = launch(&mut wave, program)?;
    saved.push((STACK_POINTER.into(), SymWord::constant(stack_pointer * interface.stack_scale())));
    for lane in (Place { first: 0, lanes: program.lanes, per_thread: false }).each_lane() {
        let address = addresses.read(lane.into(), 0);
        if address.known != 0 {
            wave.set(lane, Guard::ALWAYS, SymBits::from(address).into());
        }
    }
    wave.has_caller = !interface.ends_with_wave();
    let entry = routine.func.layout[0].index();
    let mut run = Run { wave, program, code, modes: FxHashMap::from_iter([(entry, program.mode)]), saved };
    walk(&mut run, routine.func.blocks.len(), entry, Guard::ALWAYS)?;
    run.wave.execution.finish()?;
    if execution.is_after() {
        // Each instruction completes here before the next begins, so timing must be judged separately.
        let is_unseen = |rule| matches!(rule, Rule::MissingWait | Rule::MemoryModel | Rule::Encoding);
        let finding = verify::check(routine.func, None).into_iter().find(|it| it.is_error() && is_unseen(it.rule));
        execution.objection = finding.map(|finding| format!("`check` reports of AFTER: {}", finding.message));
    }
    Ok(())
}

/// Sets up the registers as `launch::wave` does. Returns the callee-saved ones with their values.
fn launch(wave: &mut Wave, program: &Linked) -> Attempt<Vec<(Source, SymWord)>> {
    let (specials, preserved) = (&program.interface.special_registers, &program.routines[0].preserved.in_all_threads);
    preserved.iter().for_each(|&reg| wave.write_result(Place::physical(reg), &split(Launch::on_entry(reg)), true));
    specials.iter().for_each(|&(_, reg, _)| wave.write_result(Place::physical(reg), &split(SymWord::ZERO), true));
    for &(special, reg, mask) in specials {
        let (place, field) = (Place::physical(reg), wave.execution.special(special) << (mask.trailing_zeros() % 32));
        let merged = wave.read(place.into(), wave.guard())? | field;
        wave.write_result(place, &split(merged), true);
    }
    for (reg, word) in wave.execution.launch.registers.clone() {
        wave.write_result(Place::physical(reg), &split(word), true);
    }
    wave.set_mask(wave.exec_place(), flag_of(wave.exec));
    let saved = |&reg| Ok((Place::physical(reg).into(), wave.read(Place::physical(reg).into(), wave.guard())?));
    preserved.iter().map(saved).collect()
}

impl<'p> Run<'_, 'p> {
    fn steps(&self, block: usize) -> impl Iterator<Item = &'p Step> + use<'p> {
        let block = Block::new(block);
        self.code.steps[self.code.starts[block]..].iter().take_while(move |step| step.block == block)
    }

    fn step(&mut self, step: &Step, branches: &mut Vec<(usize, Guard)>) -> Attempt {
        let (wave, interface) = (&mut self.wave, &self.program.interface);
        wave.active = if step.whole_wave { Guard::ALWAYS } else { wave.exec };
        match &step.op {
            Op::Transfer(transfer) => wave.copy(transfer.moves())?,
            Op::Conversion(conversion) => wave.convert(conversion)?,
            Op::Compute(_) | Op::Dual(_) => {
                let halves = step.op.computations();
                let results = halves.iter().map(|half| wave.evaluate(half)).collect::<Attempt<Vec<_>>>()?;
                halves.iter().zip(results).for_each(|(half, results)| wave.store(half, results));
            }
            Op::Expression(expression) => wave.expression(expression)?,
            Op::CrossThread(operation) => wave.cross_thread(operation)?,
            Op::Memory(operation) => wave.access(operation)?,
            &Op::Sync(sync) => wave.synchronize(sync)?,
            Op::Mode(operation) => wave.change_mode(operation)?,
            &Op::Control(Control::Branch { condition, target }) => {
                let taken = wave.path & wave.holds(condition)?;
                if taken != Guard::NEVER
                    && self.modes.insert(target.index(), wave.mode).is_some_and(|other| other != wave.mode)
                {
                    return Err("the float mode depends on the path".into());
                }
                branches.push((target.index(), taken));
                wave.path = wave.path.and_not(taken);
            }
            Op::Control(control) => wave.control(control)?,
            Op::Return(exit) => {
                if exit.kind == ReturnKind::Finished && !interface.is_entry() {
                    wave.check_restored(&self.saved)?;
                }
                wave.leave(exit, interface.is_graphics)?;
            }
            Op::Call(_) => return Err("a call has no symbolic meaning".into()),
            _ => return Err("this instruction has no symbolic meaning".into()),
        }
        if step.writes_exec && wave.path != Guard::NEVER { wave.reload_exec() } else { Ok(()) }
    }

    fn located(&self, step: &Step, Unprovable(reason): Unprovable) -> Unprovable {
        let Some(inst) = step.inst.map(|inst| self.program.routines[0].func.inst(inst)) else {
            return Unprovable(reason);
        };
        self.wave.execution.located(&reason, inst.into())
    }
}

impl<'p> Walker<'p> for Run<'_, 'p> {
    fn execution(&mut self) -> &mut Execution<'p> {
        self.wave.execution
    }

    fn successors(&self, block: usize) -> Vec<usize> {
        let target = |step: &Step| {
            if let Op::Control(Control::Branch { target, .. }) = step.op { Some(target.index()) } else { None }
        };
        self.steps(block).filter_map(target).collect()
    }

    fn step_count(&self, block: usize) -> usize {
        self.steps(block).count()
    }

    fn execute(&mut self, block: usize, path: Guard) -> Attempt<Vec<(usize, Guard)>> {
        (self.wave.path, self.wave.mode) = (path, self.modes.remove(&block).expect("a branch has led here"));
        self.wave.reload_exec()?;
        let mut branches = Vec::new();
        for step in self.steps(block) {
            if self.wave.path == Guard::NEVER {
                break;
            }
            if step.may_reach_block {
                let threads = if self.code.needs_threads.contains(block) { self.wave.exec } else { Guard::ALWAYS };
                self.wave.execution.note_reached(block, self.wave.path & threads);
            }
            self.wave.execution.step()?;
            self.step(step, &mut branches).map_err(|reason| self.located(step, reason))?;
        }
        Ok(branches)
    }

    fn witness(&mut self, path: Guard) -> Attempt<Guard> {
        self.wave.path = path;
        self.wave.reload_exec()?;
        Ok(self.wave.witness())
    }
}
