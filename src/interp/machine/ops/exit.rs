//! Returns, and the end of a wave.

use super::call::passed;
use super::classify::is_wait;
use crate::interp::machine::context::Context;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::outcome::Stop;
use crate::interp::{Exit, Returned, ThreadMask};
use crate::ir::{Block, Convention, InstRef};
use crate::llvm_ir::{IrModule, TypeKind};
use crate::target::{Family, Flags, PhysReg, SubReg, op};

pub(in crate::interp::machine) struct Return {
    /// What is returned, a dword at a time. Each [`Returned`] is a template whose `values` are still empty.
    pub values: Vec<(Returned, Source)>,
    pub kind: Kind,
    /// The function may return with fewer threads than it was called with.
    pub has_kills: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::interp::machine) enum Kind {
    EndOfWave,
    /// `llvm.trap` without a trap handler, which ends the wave if any thread is active.
    EndOfWaveIfActive,
    /// The function has its epilogue, so we check that it has restored its caller's registers.
    Finished,
    /// The function has no epilogue yet, so the interpreter restores the caller's registers.
    Abstract,
    /// Like `Abstract`, but the interpreter restores the caller's EXEC too.
    FromWholeWave,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Return> {
    let kind = match inst.opcode().family() {
        Family::S_ENDPGM => Kind::EndOfWave,
        Family::ENDPGM_TRAP => Kind::EndOfWaveIfActive,
        Family::SI_WHOLE_WAVE_FUNC_RETURN => Kind::FromWholeWave,
        _ if inst.opcode() == op::S_SETPC_B64_return => Kind::Finished,
        Family::SI_RETURN if operands.subject.claims_epilogue => Kind::Finished,
        Family::SI_RETURN | Family::SI_RETURN_TO_EPILOG | Family::S_SETPC_B64 if inst.is(Flags::RETURN) => {
            Kind::Abstract
        }
        _ => return None,
    };
    let mut values = Vec::new();
    for (operand, position) in passed(inst).filter(|reg| reg.is_use()).zip(0..) {
        let (source, lanes) = (operands.read(inst, operand), inst.func.lanes(operand));
        for offset in (0..lanes).step_by(2) {
            let part = Some(operand).filter(|_| lanes <= 2).or_else(|| operand.part(SubReg::at(offset, 2)?));
            let returned = Returned {
                name: inst.func.show(part.unwrap_or(operand)).to_string(),
                first_lane: Returned::number(position) + offset,
                physical_lane: operand.physical_reg().map(|reg| reg.lane_range().start as u32 + offset),
                lanes: 2.min(lanes - offset),
                is_scalar: !source.is_per_thread(),
                values: Vec::new(),
            };
            values.push((returned, source.slice(offset, 2.min(lanes - offset))));
        }
    }
    if inst.opcode() == op::SI_RETURN_TO_EPILOG {
        add_exec(operands, &mut values);
    }
    Some(Return { values, kind, has_kills: operands.modes.has_kills })
}

/// A shader's epilogue runs for the threads that are still active, so EXEC is one of its results.
fn add_exec(operands: &Operands, values: &mut Vec<(Returned, Source)>) {
    if values.is_empty() || operands.declaration.convention() != Convention::Shader {
        return;
    }
    for half in operands.func.target.wave.exec().dwords() {
        add_register(values, half);
    }
}

fn add_register(values: &mut Vec<(Returned, Source)>, dword: PhysReg) {
    let returned = Returned::in_register(dword, values.len() as u32);
    values.push((returned, Place::physical(dword).into()));
}

/// The implied return if `block` is the empty last block of a shader, which falls through to its epilogue. No
/// instruction lists the returned registers, so we derive them from the IR's return type: integers go in SGPRs and
/// floats in VGPRs.
pub(in crate::interp::machine) fn return_to_epilogue(operands: &Operands, block: Block) -> Option<Return> {
    let declaration = operands.declaration;
    let is_empty = operands.func.block_insts(block).all(|inst| inst.is(Flags::META) || is_wait(inst));
    if declaration.convention() != Convention::Shader || !is_empty {
        return None;
    }
    let result = IrModule::of(declaration).prototype(declaration).ok()??.result;
    let limits = declaration.isa().limits;
    let (mut sgprs, mut vgprs) = (limits.each_sgpr(), limits.each_vgpr());
    let mut values = Vec::new();
    for scalar in result.scalars().into_iter().filter(|scalar| scalar.shift == 0) {
        let is_integer = matches!(scalar.kind, TypeKind::Integer(_) | TypeKind::Pointer(_));
        for _ in 0..scalar.bits.div_ceil(32) {
            add_register(&mut values, if is_integer { sgprs.next()? } else { vgprs.next()? });
        }
    }
    add_exec(operands, &mut values);
    (!values.is_empty()).then_some(Return { values, kind: Kind::Abstract, has_kills: operands.modes.has_kills })
}

impl Return {
    pub const END_OF_WAVE: Self = Self { values: Vec::new(), kind: Kind::EndOfWave, has_kills: true };

    pub fn has_values(&self) -> bool {
        !self.values.is_empty()
    }

    /// Whether control may also go on to the next instruction.
    pub fn is_conditional(&self) -> bool {
        self.kind == Kind::EndOfWaveIfActive
    }

    pub(super) fn execute(&self, context: &mut Context) -> Result<(), Stop> {
        let last_of_block = || context.routine.func.block_insts(context.block).next_back();
        let site = context.inst().or_else(last_of_block).map(Into::into);
        let (wave, group) = (&mut *context.wave, &mut *context.group);
        match self.kind {
            Kind::EndOfWaveIfActive if wave.exec.is_empty() => return Ok(()),
            Kind::Finished if wave.is_in_callee() || !group.program.interface.is_entry() => {
                wave.check_restored(context.routine)?;
                if !self.has_kills {
                    wave.check_exec_restored()?;
                }
            }
            Kind::FromWholeWave => wave.restore_exec(),
            _ => {}
        }
        // A killed thread returns nothing to its caller or to a shader's epilogue.
        let is_to_epilogue = self.kind == Kind::Abstract && group.program.interface.is_graphics;
        let threads = ThreadMask(
            wave.launched.0
                & if is_to_epilogue || self.has_kills && self.kind != Kind::EndOfWave { wave.exec.0 } else { u64::MAX },
        );
        for (description, source) in self.values.iter().filter(|_| !wave.is_in_callee()) {
            let all = &mut group.outcome.returned;
            let is_same = |known: &Returned| match description.physical_lane {
                Some(_) => known.physical_lane == description.physical_lane,
                None => known.first_lane == description.first_lane,
            };
            let at = all.iter().position(is_same).unwrap_or_else(|| {
                all.push(Returned { values: vec![None; group.state.thread_count() as usize], ..description.clone() });
                all.len() - 1
            });
            for thread in threads.iter() {
                all[at].values[wave.first_thread as usize + thread] = Some(wave.read(*source, thread));
            }
        }
        let ends_wave = matches!(self.kind, Kind::EndOfWave | Kind::EndOfWaveIfActive);
        if (ends_wave || !wave.is_in_callee()) && !group.program.interface.ends_with_wave() {
            group.outcome.exits.push(Exit { site, mode: (!ends_wave).then_some(wave.rules.mode.0) });
        }
        if ends_wave {
            wave.end();
        } else {
            let is_nested = wave.is_in_callee();
            wave.leave();
            if is_nested {
                super::stack::forget_above_stack_pointer(context);
            }
        }
        Ok(())
    }
}
