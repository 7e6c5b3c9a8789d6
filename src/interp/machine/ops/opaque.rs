//! Runs the instructions that we have no semantics for as uninterpreted functions of their operands.
//!
//! The result is a hash of the opcode and the operands, so BEFORE and AFTER get the same result if they pass the same
//! values. An instruction with side effects is also recorded as an event, which must happen in both. Beside LLVM IR, an
//! instruction instead follows the call that it was selected for: see [`crate::interp::unknown_calls`].

use super::classify::{unsupported_message, writes_exec};
use super::graphics::{self, Quad};
use super::selected::{Input, Selected};
use crate::interp::invention::{hash, inventor};
use crate::interp::machine::context::Context;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::outcome::Stop;
use crate::interp::threads::Column;
use crate::interp::unknown_calls::UnknownCall;
use crate::interp::{Cause, EventKind, Site, Slot, ThreadMask};
use crate::ir::{InstRef, MemFlags, Operand, RegFlags, RegOperand, SymbolKind};
use crate::semantics::{BitVector, MAX_THREADS, Nondeterminism, Word};
use crate::target::{Family, Flags, OperandType, PhysReg};

pub(in crate::interp::machine) struct Opaque {
    /// A hash of the opcode and its immediate fields.
    identity: u64,
    /// The input lanes. Each is numbered `64 * operand + lane`, where only operands that are values count.
    inputs: Vec<(u32, Source)>,
    selected: Selected,
    quad: Quad,
    descriptors: Vec<Source>,
    /// Each result has a number that goes into its hash: its position, or its channel for an image load.
    results: Vec<(usize, Place)>,
    /// The lanes of the first result that hardware may leave as they are, each with the value that it has before.
    presets: Vec<(Place, Source)>,
    is_event: bool,
    /// It loads from global memory that the function itself may have changed.
    sees_stores: bool,
    /// It may change what such a load finds.
    stores: bool,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Opaque> {
    let steers = inst.is(Flags::TERMINATOR | Flags::CALL | Flags::GLOBAL_ISEL) || !inst.desc().is_available();
    // An unknown function of its operands would not see the stores to LDS that come before it.
    let reads_lds = inst.opcode().family() == Family::DS_READ_B96_TR_B6;
    if steers || reads_lds || writes_exec(inst) {
        return None;
    }
    let (mut inputs, mut fixed) = (Vec::new(), Vec::new());
    let (mut values, mut by_operand) = (0.., Vec::new());
    for (index, &operand) in inst.operands().iter().enumerate() {
        let spec = inst.spec(index);
        let is_value = spec.is_some_and(|spec| spec.ty != OperandType::Field && spec.ty != OperandType::Any);
        match operand {
            Operand::Reg(reg) if reg.is_def() || reg.overlaps(PhysReg::EXEC) || reg.overlaps(PhysReg::MODE) => continue,
            // Passes add implicit uses of super-registers, so those are not inputs.
            Operand::Reg(reg)
                if reg.is(RegFlags::IMPLICIT) && reg.physical_reg().is_none_or(|reg| reg.place().is_some()) =>
            {
                continue;
            }
            // LLVM lists M0 because older chips interpolate through it.
            Operand::Reg(reg) if reg.is(RegFlags::IMPLICIT) && inst.is(Flags::VINTERP) => continue,
            // Passes change the register classes that these flag words encode.
            Operand::Imm(_) if inst.is_inline_asm() && is_constraint(inst, index) => continue,
            Operand::Imm(_) if graphics::is_incidental(inst, index) => continue,
            Operand::Imm(value) if !is_value => {
                let name = (spec.map(|spec| spec.role), inst.plain_fields().position(|at| at == index));
                fixed.extend((value != 0).then(|| hash((name, value))))
            }
            Operand::Symbol(id) if index == 0 && inst.is_inline_asm() => {
                fixed.push(hash(inst.func.text(inst.func.symbol(id).text)))
            }
            // The other symbols of inline assembly are metadata, or stack objects that later become numbers.
            Operand::Symbol(id) if inst.is_inline_asm() => {
                if let SymbolKind::Global { name, offset, .. } = inst.func.symbol(id).kind {
                    fixed.push(hash((inst.func.text(name), offset)));
                }
            }
            _ => {
                let declared = spec.and_then(|spec| {
                    spec.ty
                        .bits()
                        .map(|bits| bits / 16)
                        .or(spec.class(inst.func.target.wave).map(|class| class.lanes()))
                });
                let lanes = declared.or(operand.reg().map(|reg| inst.func.lanes(reg))).unwrap_or(2);
                let first = match inputs.last() {
                    Some(&(last, _)) if graphics::continues_address(inst, index) => last + 1,
                    _ => 64 * values.next()?,
                };
                let (source, used) = (operands.source(inst, operand)?, graphics::used_lanes(inst, index));
                let lane_of = |lane: u32| if used >> lane & 1 != 0 { source.slice(lane, 1) } else { Source::ZERO };
                inputs.extend((0..lanes).map(|lane| (first + lane, lane_of(lane))));
                let read = (0..lanes).filter(|lane| used >> lane & 1 != 0);
                by_operand.push(Input { index, lanes: read.map(lane_of).collect() });
            }
        }
    }
    let is_result = |def: &RegOperand| {
        !def.is(RegFlags::IMPLICIT)
            || inst.is_inline_asm()
            || def.physical_reg().is_some_and(|reg| reg.place().is_none())
    };
    let mut results = Vec::from_iter(inst.defs().filter(is_result).map(|def| operands.place(inst, def)).enumerate());
    if let (Some(channels), &[(_, all)]) = (graphics::channels(inst), &results[..]) {
        results = channels.into_iter().zip(0..).map(|(channel, dword)| (channel, all.slice(2 * dword, 2))).collect();
    }
    // All image opcodes share one family, as do all typed buffer accesses, so we add the mnemonic.
    let mnemonic = inst.desc().mnemonic().filter(|_| inst.is(Flags::IMAGE | Flags::MTBUF));
    let is_invariant = inst.mem_operands().any(|access| access.is(MemFlags::INVARIANT));
    Some(Opaque {
        identity: hash((inst.opcode().family(), mnemonic, fixed)),
        inputs,
        selected: Selected::decode(operands, inst, &by_operand)?,
        quad: Quad::decode(operands, inst),
        descriptors: graphics::divergent_descriptors(operands, inst),
        results,
        presets: graphics::preset_lanes(operands, inst),
        is_event: inst.is(Flags::STORES | Flags::SIDE_EFFECTS) || inst.is_inline_asm() && has_side_effects(inst),
        sees_stores: inst.is(Flags::VMEM) && inst.is(Flags::LOADS) && !is_invariant,
        stores: inst.is(Flags::VMEM) && inst.is(Flags::STORES),
    })
}

/// Whether operand `index` of inline assembly is the flag word that describes the registers after it.
fn is_constraint(inst: InstRef, index: usize) -> bool {
    inst.operands().get(index + 1).is_some_and(|next| next.reg().is_some())
}

fn has_side_effects(asm: InstRef) -> bool {
    const SIDE_EFFECTS_OR_STORES: i64 = 0b1_0001;
    asm.operands().get(1).and_then(|flags| flags.imm()).is_none_or(|flags| flags & SIDE_EFFECTS_OR_STORES != 0)
}

pub(super) fn note_uninterpreted(context: &mut Context) {
    if let Some(inst) = context.inst() {
        context.group.outcome.note_uninterpreted(inst.into());
    }
}

impl Opaque {
    pub fn is_event(&self) -> bool {
        self.is_event
    }

    pub(super) fn writes(&self, lane: Place) -> bool {
        self.results.iter().any(|(_, result)| result.overlaps(lane))
    }

    fn record(&self, context: &mut Context, thread: usize) -> Result<(), Stop> {
        let read = |&(at, source): &(u32, Source)| {
            (Slot::Operand { number: at / 64, lane: at % 64 }, context.wave.read(source, thread))
        };
        context.record(thread, EventKind::Opaque(self.identity, self.inputs.iter().map(read).collect()))
    }

    pub(super) fn execute(&self, context: &mut Context) -> Result<(), Stop> {
        let (calls, active) = (context.group.settings.unknown_calls, context.active);
        let mut matched = Vec::new();
        if let Some(inst) = context.inst().filter(|_| !calls.is_empty()) {
            for thread in active.iter() {
                let candidate = self.selected.candidate(context.wave, thread);
                let in_workgroup = context.wave.first_thread as usize + thread;
                let call = context.group.outcome.matching.find(calls, in_workgroup, inst.into(), &candidate);
                // The IR has no helper threads, but a derivative needs the coordinates of those that the launch has.
                let needs_quad =
                    inst.is(Flags::IMAGE) && in_workgroup | 3 < context.group.state.thread_count() as usize;
                let has_quad = !needs_quad || self.quad.has_inputs(context.wave, thread);
                matched.extend(call.map(|call| (thread, call, has_quad)));
            }
        }
        let old_values =
            |&(_, old): &(Place, Source)| Column::of(active, false, |thread| context.wave.read(old, thread));
        let old_values = Vec::from_iter(self.presets.iter().map(old_values));
        context.active.0 &= !matched.iter().map(|(thread, ..)| 1 << thread).sum::<u64>();
        if matched.is_empty() || !context.active.is_empty() {
            self.invent(context)?;
        }
        context.active = active;
        matched.into_iter().try_for_each(|(thread, call, has_quad)| self.follow(context, thread, call, has_quad))?;
        // A result that may or may not have been written is right only if its lanes were zero before.
        for (&(lane, _), old) in self.presets.iter().zip(old_values) {
            let mixed = Column::of(active, false, |thread| context.wave.read(lane, thread) ^ old.get(thread));
            context.wave.write(lane, active, &mixed);
        }
        Ok(())
    }

    /// Does in `thread` what `call` did in the IR. Without its quad, it has no result.
    fn follow(&self, context: &mut Context, thread: usize, call: &UnknownCall, has_quad: bool) -> Result<(), Stop> {
        note_uninterpreted(context);
        if call.is_event {
            context.wave.count_effect(ThreadMask::only(thread));
            context.record(thread, EventKind::Opaque(call.identity, call.inputs.clone()))?;
        }
        let mut dwords = call.results_for(self.selected.channels).into_iter().filter(|_| has_quad);
        for &(_, result) in &self.results {
            let mut dword = Word::UNDEFINED;
            for (lane, offset) in result.each_lane().zip(0_u32..) {
                if offset % 2 == 0 {
                    dword = dwords.next().unwrap_or(Word::UNDEFINED);
                }
                context.wave.write(lane, ThreadMask::only(thread), &Column::Same(dword >> (16 * (offset % 2))));
            }
        }
        Ok(())
    }

    fn invent(&self, context: &mut Context) -> Result<(), Stop> {
        let Some(invent) = inventor(context.group.settings) else {
            context.active.iter().filter(|_| self.is_event).try_for_each(|thread| self.record(context, thread))?;
            if context.inst().is_some_and(|inst| Site::from(inst).only_sends()) {
                return Ok(());
            }
            return Err(Stop::new(Cause::Unsupported, context.inst().map(unsupported_message).unwrap_or_default()));
        };
        note_uninterpreted(context);
        let counts = if self.is_event { context.wave.count_effect(context.active) } else { [0; MAX_THREADS] };
        for thread in context.active.iter().filter(|_| self.is_event) {
            self.record(context, thread)?;
            if let Some(events) = context.group.outcome.events.get_mut(context.wave.first_thread as usize + thread) {
                graphics::put_position_first(events);
            }
        }
        let (wave, active) = (&mut *context.wave, context.active);
        let lacks = |thread: &usize| self.descriptors.iter().any(|&part| wave.read(part, *thread).value().is_none());
        if let Some(thread) = active.iter().find(lacks) {
            return Err(Stop::undefined(thread, "this descriptor"));
        }
        // Undefined input bits count as zeros. Otherwise one unused lane would make the result undefined, and hide
        // everything computed from it.
        let seed = |thread| {
            let inputs = self.inputs.iter().map(|&(_, source)| wave.read(source, thread).low(16).bits);
            // But a pass may give those bits any value, so a run that confirms a difference must not rely on zeros.
            let is_undefined = |&(_, source): &(u32, Source)| wave.read(source, thread).low(16).value().is_none();
            if wave.nondeterminism != Nondeterminism::None && self.inputs.iter().any(is_undefined) {
                return Word::UNDEFINED;
            }
            // We do not know what such a load reads, so a pass that moves it across a store changes its result.
            let stored = if self.sees_stores { wave.stored_bytes[thread] } else { 0 };
            let Some(quad) = self.quad.digest(wave, thread) else { return Word::UNDEFINED };
            Word::defined(
                inputs.fold(hash((self.identity, counts[thread], stored, quad)), |seed, input| hash((seed, input))),
            )
        };
        let seeds = Column::of(active, active.is_empty(), seed);
        if self.stores {
            wave.count_store(active, 1);
        }
        for &(number, result) in &self.results {
            for (lane, offset) in result.each_lane().zip(0_u32..) {
                let column = Column::of(active, !lane.per_thread, |thread| {
                    invent(hash((seeds.get(thread).bits, number, offset / 2))) >> (16 * (offset % 2))
                });
                wave.write(lane, active, &column);
            }
            let undefined = active.ballot(|thread| seeds.get(thread).value().is_none().into()).bits;
            if undefined != 0 {
                wave.registers.fill(result, ThreadMask(undefined), Word::UNDEFINED);
            }
        }
        Ok(())
    }
}
