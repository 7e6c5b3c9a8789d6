//! Calls and returns.

use super::Op;
use super::opaque::{made_up, record_event};
use crate::interp::operands::Operands;
use crate::interp::outcome::Stop;
use crate::interp::place::{Place, Source};
use crate::interp::wavefront::{Turns, Wavefront};
use crate::interp::workgroup::Context;
use crate::interp::{Cause, Returned, ThreadMask, Word};
use crate::ir::{InstRef, Operand, RegFlags, RegOperand, SymbolKind};
use crate::target::calls::{self, BASE_POINTER, FRAME_POINTER, STACK_POINTER};
use crate::target::{Family, File, Flags, PhysReg, Role, SubReg, op};

/// Where the callee is told that it will return to. Nothing lies there.
const RETURN_ADDRESS: u64 = 0x3000_0000_0000_1000;

pub(in crate::interp) struct Call {
    target: Source,
    return_address: Place,
    is_tail: bool,
    arguments: Vec<Place>,
    results: Vec<Place>,
    /// What a callee in another module may overwrite. `None` if the call's register mask is not known.
    clobbered: Option<Vec<Place>>,
    /// The function has its epilogue, so it answers for the caller's registers.
    is_final: bool,
}

pub(in crate::interp) struct Return {
    /// With nothing yet in their `values`.
    values: Vec<(Returned, Source)>,
    ends_wave: bool,
    /// The function has its epilogue, so it answers for the caller's registers.
    is_final: bool,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Op> {
    match inst.opcode().family() {
        Family::SI_CALL
        | Family::SI_CALL_ISEL
        | Family::S_SWAPPC_B64
        | Family::SI_TCRETURN
        | Family::SI_TCRETURN_GFX => Call::decode(operands, inst).map(Box::new).map(Op::Call),
        Family::S_ENDPGM | Family::SI_RETURN | Family::SI_RETURN_TO_EPILOG | Family::S_SETPC_B64
            if inst.is(Flags::RETURN) =>
        {
            Some(Op::Return(Return::decode(operands, inst)))
        }
        _ => None,
    }
}

/// The registers beyond the opcode's own operands, which carry values into a call or out of a function.
fn passed(inst: InstRef) -> impl Iterator<Item = RegOperand> + Clone {
    let is_state = |reg: &RegOperand| {
        [PhysReg::EXEC, PhysReg::MODE, PhysReg::special("flat_scr")].into_iter().any(|state| reg.overlaps(state))
    };
    let beyond = inst.regs().filter(move |&(index, _)| inst.spec(index).is_none());
    beyond.map(|(_, reg)| reg).filter(move |reg| !is_state(reg))
}

fn clobbered(call: InstRef) -> Option<Vec<Place>> {
    let mask = call.operands().iter().find_map(|operand| {
        let Operand::Symbol(id) = *operand else { return None };
        Some(call.func.symbol(id)).filter(|symbol| matches!(symbol.kind, SymbolKind::RegMask))
    });
    let Some(mask) = mask.filter(|_| !call.is(Flags::RETURN)) else { return Some(Vec::new()) };
    let is_preserved = calls::preserved_by(call.func.text(mask.text))?;
    let sgprs = (0..106).map(|number| File::SGPR.get(number));
    let all =
        sgprs.chain((0..256).map(|number| File::VGPR.get(number))).chain([PhysReg::VCC, PhysReg::SCC, PhysReg::M0]);
    // Every function puts these back, whether or not a mask lists them.
    let is_kept = |reg| [STACK_POINTER, FRAME_POINTER, BASE_POINTER].contains(&reg) || is_preserved(reg);
    Some(all.filter(|&reg| !is_kept(reg)).map(Place::physical).collect())
}

impl Call {
    fn decode(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        let dwords = |is_def: bool| {
            let wanted = passed(inst).filter(move |reg| reg.is_def() == is_def && !reg.is(RegFlags::UNDEF));
            wanted.filter_map(|reg| reg.physical_reg()).flat_map(PhysReg::dwords).map(Place::physical)
        };
        Some(Self {
            target: operands.source_of(inst, Role::Src0)?,
            return_address: inst.result().map_or(Place::NOWHERE, |result| operands.place(inst, result)),
            is_tail: inst.is(Flags::RETURN),
            arguments: dwords(false).collect(),
            results: dwords(true).collect(),
            clobbered: clobbered(inst),
            is_final: operands.has_epilogue,
        })
    }

    pub(super) fn execute(&self, context: &mut Context) -> Result<(), Stop> {
        if self.target.is_per_thread() && !self.is_tail && !self.choose_threads(context.wave) {
            return Ok(());
        }
        context.active = context.wave.exec;
        let (program, spacing, thread) = (context.group.program, context.group.spacing(), context.active.first());
        let wave = &mut *context.wave;
        let target = wave.read(self.target, thread).value();
        let target = target.ok_or_else(|| Stop::undefined(thread, "the target of this call"))?;
        if context.active.iter().any(|other| wave.read(self.target, other) != Word::defined(target)) {
            return Err(Stop::new(Cause::Unsupported, "threads disagree on the target of this tail call"));
        }
        if self.is_tail && self.is_final {
            wave.check_restored(context.code)?;
        }
        wave.set(self.return_address, Word::defined(RETURN_ADDRESS));
        let callee = program.code_at.get(&target).copied();
        if callee.is_none() {
            self.call_elsewhere(context, target)?;
        }
        if self.is_tail {
            context.wave.leave();
        }
        callee.map_or(Ok(()), |callee| context.wave.enter(program, callee, spacing))
    }

    /// Where each thread has its own callee, the call is made once for each that differs.
    /// Activates the threads of the next one and returns true, or after the last activates them all again.
    fn choose_threads(&self, wave: &mut Wavefront) -> bool {
        let scalars = || self.arguments.iter().filter(|place| !place.per_thread);
        let mut turns = wave.take_turns().unwrap_or_else(|| Turns {
            all: wave.exec,
            waiting: wave.exec,
            scalar_arguments: scalars().map(|&place| wave.read(place, 0)).collect(),
        });
        if turns.waiting.is_empty() {
            wave.set_exec(turns.all);
            return false;
        }
        scalars().zip(&turns.scalar_arguments).for_each(|(&place, &value)| wave.set(place, value));
        let callee = wave.read(self.target, turns.waiting.first());
        let chosen = turns.waiting.ballot(|thread| (wave.read(self.target, thread) == callee).into()).bits;
        turns.waiting.0 &= !chosen;
        wave.set_exec(ThreadMask(chosen));
        wave.repeat_step(turns);
        true
    }

    /// Notes the call as an event, and makes its results up.
    fn call_elsewhere(&self, context: &mut Context, target: u64) -> Result<(), Stop> {
        let Some(salt) = context.group.surroundings.salt else {
            return Err(Stop::new(Cause::Unsupported, "the function that this calls is not in the file"));
        };
        let Some(clobbered) = &self.clobbered else {
            return Err(Stop::new(Cause::Unsupported, "the registers that this call preserves are not known"));
        };
        let arguments = Vec::from_iter(self.arguments.iter().map(|&place| (place.first, place.into())));
        let counts = record_event(context, Word::defined(target), &arguments)?;
        let (wave, active) = (&mut *context.wave, context.active);
        clobbered.iter().for_each(|&place| wave.registers.fill(place, active, Word::UNDEFINED));
        for &result in &self.results {
            let first = wave.first_thread as usize;
            let value = |thread: usize| made_up(salt, (target, result.first, counts[thread], first + thread));
            wave.write_with(result, active, false, value);
        }
        Ok(())
    }
}

impl Return {
    fn decode(operands: &Operands, inst: InstRef) -> Self {
        let mut values = Vec::new();
        for (operand, position) in passed(inst).filter(|reg| reg.is_use()).zip(0..) {
            let (source, lanes) = (operands.read(inst, operand), inst.func.lanes(operand));
            let first_lane = Returned::number(operand, position);
            for offset in (0..lanes).step_by(2) {
                let part = Some(operand).filter(|_| lanes <= 2).or_else(|| operand.part(SubReg::at(offset, 2)?));
                let name = inst.func.show(part.unwrap_or(operand)).to_string();
                let (lanes, is_scalar) = (2.min(lanes - offset), !source.is_per_thread());
                let returned = Returned { name, first_lane: first_lane + offset, lanes, is_scalar, values: Vec::new() };
                values.push((returned, source.slice(offset, lanes)));
            }
        }
        let family = inst.opcode().family();
        Self { values, ends_wave: family == Family::S_ENDPGM, is_final: inst.opcode() == op::S_SETPC_B64_return }
    }

    pub(super) fn execute(&self, context: &mut Context) -> Result<(), Stop> {
        let (wave, group) = (&mut *context.wave, &mut *context.group);
        let has_caller = wave.is_in_callee() || !group.program.interface.is_entry();
        if self.is_final && has_caller {
            wave.check_restored(context.code)?;
        }
        for (description, source) in self.values.iter().filter(|_| !wave.is_in_callee()) {
            let all = &mut group.outcome.returned;
            let at = all.iter().position(|known| known.first_lane == description.first_lane).unwrap_or_else(|| {
                all.push(Returned { values: vec![None; group.state.thread_count() as usize], ..description.clone() });
                all.len() - 1
            });
            for thread in wave.launched.iter() {
                all[at].values[wave.first_thread as usize + thread] = Some(wave.read(*source, thread));
            }
        }
        if self.ends_wave {
            wave.end();
        } else {
            wave.leave();
        }
        Ok(())
    }
}
