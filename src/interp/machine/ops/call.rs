//! Calls, tail calls and chain calls. A callee that is not in the file becomes an event, and we invent its results.

use std::sync::Arc;

use super::opaque::note_uninterpreted;
use super::stack;
use crate::interp::invention::{ExternalCall, hash, inventor};
use crate::interp::machine::context::Context;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::{Turns, Wavefront};
use crate::interp::outcome::Stop;
use crate::interp::{Cause, EventKind, Slot, ThreadMask};
use crate::ir::{InstRef, Operand, RegFlags, RegOperand, SymbolKind};
use crate::semantics::Word;
use crate::target::calls::{FRAME_POINTER, SCRATCH_DESCRIPTOR, STACK_POINTER};
use crate::target::{Family, Flags, PhysReg};

/// The return address that every callee is given. No code lies there.
const RETURN_ADDRESS: u64 = 0x3000_0000_0000_1000;

pub(in crate::interp::machine) struct Call {
    kind: Kind,
    target: Source,
    return_address: Place,
    arguments: Vec<PhysReg>,
    results: Vec<PhysReg>,
    /// What the callee may overwrite besides the results. `None` if the call's register mask is not known.
    clobbered: Option<Arc<[Place]>>,
    /// The function has its epilogue, so it must have restored its caller's registers before a tail call.
    is_final: bool,
    /// Only `unreachable` follows, as after `abort`.
    never_returns: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Returning,
    Tail,
    /// The callee gets the EXEC that this function was called with.
    TailFromWholeWave,
    /// A jump to the next function of a chain, with the EXEC that it is to start with.
    Chain(Source),
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Call> {
    use Family::*;
    match inst.opcode().family() {
        SI_CALL
        | G_SI_CALL
        | SI_CALL_ISEL
        | S_SWAPPC_B64
        | SI_TCRETURN
        | SI_TCRETURN_GFX
        | SI_TCRETURN_GFX_WholeWave
        | SI_TCRETURN_CHAIN
        | SI_CS_CHAIN_TC_W32
        | SI_CS_CHAIN_TC_W32_DVGPR
        | SI_CS_CHAIN_TC_W64_DVGPR
        | SI_CS_CHAIN_TC_W64 => Call::decode(operands, inst),
        _ => None,
    }
}

/// The register operands beyond the opcode's fixed ones. They carry a call's arguments and results, or a return's
/// values.
pub(super) fn passed(inst: InstRef) -> impl Iterator<Item = RegOperand> + Clone {
    let is_state = |reg: &RegOperand| {
        [PhysReg::EXEC, PhysReg::MODE, PhysReg::special("flat_scr")].into_iter().any(|state| reg.overlaps(state))
    };
    let beyond = inst.regs().filter(move |&(index, _)| inst.spec(index).is_none());
    beyond.map(|(_, reg)| reg).filter(move |reg| !is_state(reg))
}

fn clobbered(call: InstRef) -> Option<Arc<[Place]>> {
    let mask = call.operands().iter().find_map(|operand| {
        let Operand::Symbol(id) = *operand else { return None };
        Some(call.func.symbol(id)).filter(|symbol| matches!(symbol.kind, SymbolKind::RegMask))
    });
    let Some(mask) = mask.filter(|_| !call.is(Flags::RETURN)) else { return Some(Arc::default()) };
    let is_preserved = call.isa().callee_saved.preserved_by(call.func.text(mask.text))?;
    let sgprs = call.isa().limits.each_sgpr();
    let target = call.func.target;
    let agprs = call.isa().limits.each_agpr();
    let all = sgprs.chain(call.isa().limits.each_vgpr()).chain(agprs).chain([PhysReg::VCC, PhysReg::SCC, PhysReg::M0]);
    // Every function restores these, whether or not the mask lists them.
    let is_descriptor = |reg| target.has_buffer_scratch() && SCRATCH_DESCRIPTOR.contains(reg);
    let is_kept = |reg| [STACK_POINTER, FRAME_POINTER].contains(&reg) || is_descriptor(reg) || is_preserved(reg);
    let is_result = |reg| passed(call).any(|operand| operand.is_def() && operand.overlaps(reg));
    Some(all.filter(|&reg| !is_kept(reg) && !is_result(reg)).map(Place::physical).collect())
}

impl Call {
    fn decode(operands: &mut Operands, inst: InstRef) -> Option<Self> {
        let dwords = |is_def: bool| {
            let wanted = passed(inst).filter(move |reg| reg.is_def() == is_def && !reg.is(RegFlags::UNDEF));
            wanted.filter_map(|reg| reg.physical_reg()).flat_map(PhysReg::dwords)
        };
        let (kind, target) = match inst.opcode().family() {
            // A request for VGPRs always succeeds here, so the `DVGPR` forms never go to their fallback.
            Family::SI_CS_CHAIN_TC_W32
            | Family::SI_CS_CHAIN_TC_W64
            | Family::SI_CS_CHAIN_TC_W32_DVGPR
            | Family::SI_CS_CHAIN_TC_W64_DVGPR => (Kind::Chain(operands.source_at(inst, 3)?), 0),
            Family::SI_TCRETURN_CHAIN => (Kind::Chain(operands.exec().into()), 0),
            Family::SI_TCRETURN_GFX_WholeWave => (Kind::TailFromWholeWave, 1),
            _ if inst.is(Flags::RETURN) => (Kind::Tail, 0),
            _ => (Kind::Returning, inst.desc().result_count()),
        };
        Some(Self {
            kind,
            target: operands.source_at(inst, target)?,
            return_address: inst.result().map_or(Place::NOWHERE, |result| operands.place(inst, result)),
            arguments: dwords(false).collect(),
            results: dwords(true).collect(),
            clobbered: clobbered(inst),
            is_final: operands.has_epilogue,
            never_returns: operands.is_dead_end(inst),
        })
    }

    /// Whether control never reaches the next instruction.
    pub fn is_last(&self) -> bool {
        self.kind != Kind::Returning || self.never_returns
    }

    pub(super) fn execute(&self, context: &mut Context) -> Result<(), Stop> {
        match self.kind {
            Kind::Returning if self.target.is_per_thread() && !self.choose_threads(context.wave) => return Ok(()),
            Kind::Returning | Kind::Tail => {}
            Kind::TailFromWholeWave => context.wave.restore_exec(),
            Kind::Chain(exec) => {
                context.wave.set(context.wave.exec_place(), context.wave.read(exec, context.active.first()));
                context.wave.reload_exec()?;
            }
        }
        context.active = context.wave.exec;
        let (program, spacing, thread) = (context.group.program, context.group.spacing(), context.active.first());
        let wave = &mut *context.wave;
        let target = wave.read(self.target, thread).value();
        let target = target.ok_or_else(|| Stop::undefined(thread, "the target of this call"))?;
        if context.active.iter().any(|other| wave.read(self.target, other) != Word::defined(target)) {
            return Err(Stop::new(Cause::Unsupported, "threads disagree on the target of this tail call"));
        }
        if self.is_final && self.kind != Kind::Returning {
            wave.check_restored(context.routine)?;
        }
        if self.is_final && self.kind == Kind::Tail {
            wave.check_exec_restored()?;
        }
        wave.set(self.return_address, Word::defined(RETURN_ADDRESS));
        // A chain may never end, so the validator, which sets a salt, compares each of its functions separately.
        let is_followed = !matches!(self.kind, Kind::Chain(_)) || context.group.settings.salt.is_none();
        let callee = program.routine_at.get(&target).copied().filter(|_| is_followed);
        if callee.is_none() {
            self.call_elsewhere(context, target)?;
        }
        // A tail call returns to this function's caller, so that caller's register mask applies.
        let clobbered = match self.kind {
            Kind::Returning => self.clobbered.clone().unwrap_or_default(),
            _ => context.wave.replace_clobbered(Arc::default()),
        };
        match self.kind {
            Kind::Returning if self.never_returns && callee.is_none() => context.wave.end(),
            Kind::Returning => {}
            Kind::Chain(_) => context.wave.end(),
            Kind::Tail | Kind::TailFromWholeWave => context.wave.leave(),
        }
        if let Some(callee) = callee {
            context.wave.enter(program, callee, spacing)?;
            context.wave.replace_clobbered(clobbered);
        }
        Ok(())
    }

    /// Implements a call with a divergent target as a waterfall loop would, once for each distinct target. Activates
    /// the threads that share the next target and returns true. After the last, it restores EXEC and returns false.
    fn choose_threads(&self, wave: &mut Wavefront) -> bool {
        let scalars = || self.arguments.iter().map(|&reg| Place::physical(reg)).filter(|place| !place.per_thread);
        let mut turns = wave.take_turns().unwrap_or_else(|| Turns {
            all: wave.exec,
            waiting: wave.exec,
            scalar_arguments: scalars().map(|place| wave.read(place, 0)).collect(),
        });
        if turns.waiting.is_empty() {
            wave.set_exec(turns.all);
            return false;
        }
        scalars().zip(&turns.scalar_arguments).for_each(|(place, &value)| wave.set(place, value));
        let callee = wave.read(self.target, turns.waiting.first());
        let chosen = turns.waiting.ballot(|thread| (wave.read(self.target, thread) == callee).into()).bits;
        turns.waiting.0 &= !chosen;
        wave.set_exec(ThreadMask(chosen));
        wave.repeat_step(turns);
        true
    }

    /// Records the call as an event of each thread, with every value that the callee could read from registers or the
    /// stack.
    fn record(&self, context: &mut Context, target: u64) -> Result<(), Stop> {
        let active = context.active;
        for thread in active.iter() {
            let wave = &*context.wave;
            let in_register = |&reg: &PhysReg| (Slot::Register(reg), wave.read(Place::physical(reg), thread));
            let mut arguments = Vec::from_iter(self.arguments.iter().map(in_register));
            if self.kind == Kind::Returning {
                stack::add_stack_arguments(context, thread, &mut arguments);
                stack::add_escaped_objects(context, thread, &mut arguments);
            }
            arguments.push((Slot::Register(PhysReg::MODE), Word::defined(context.wave.rules.mode.0.into())));
            if let Kind::Chain(_) = self.kind {
                arguments.push((Slot::Register(PhysReg::EXEC), Word::defined(active.0)));
            }
            context.record(thread, EventKind::Call(target, arguments.into()))?;
        }
        Ok(())
    }

    /// Records a call to a function that we cannot run, and invents its results and its writes to escaped stack
    /// objects.
    fn call_elsewhere(&self, context: &mut Context, target: u64) -> Result<(), Stop> {
        let Some(invent) = inventor(context.group.settings) else {
            self.record(context, target)?;
            return Err(Stop::new(Cause::Unsupported, "the function that this calls is not in the file"));
        };
        let Some(clobbered) = &self.clobbered else {
            return Err(Stop::new(Cause::Unsupported, "the registers that this call preserves are not known"));
        };
        note_uninterpreted(context);
        let active = context.active;
        let counts = context.wave.count_effect(active);
        self.record(context, target)?;
        let first = context.wave.first_thread as usize;
        let call_of =
            |thread: usize| ExternalCall { callee: target, earlier_effects: counts[thread], thread: first + thread };
        for thread in active.iter().filter(|_| self.kind == Kind::Returning) {
            stack::overwrite_escaped_objects(context, thread, |id, offset| invent(hash((call_of(thread), id, offset))));
        }
        if self.kind == Kind::Returning {
            stack::forget_above_stack_pointer(context);
        }
        let wave = &mut *context.wave;
        clobbered.iter().for_each(|&place| wave.registers.fill(place, active, Word::UNDEFINED));
        for &result in &self.results {
            wave.write_with(Place::physical(result), active, false, |thread| invent(call_of(thread).result_in(result)));
        }
        Ok(())
    }
}
