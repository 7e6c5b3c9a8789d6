//! Barriers, fences and the float mode.

use crate::interp::Cause;
use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::schedule::{self, is_first_to_signal};
use crate::semantics::{BitVector, Mode, Word};

pub(in crate::interp::ir) type Sync = schedule::Sync<Column>;

impl Sync {
    pub(super) fn execute(self, context: &mut Context) -> Result<Next, Stop> {
        let (interface, state) = (&context.group.program.interface, context.group.state);
        for event in self.events(interface, state) {
            context.active.iter().try_for_each(|thread| context.record(thread, event.clone()))?;
        }
        if let Self::Signal { is_first: Some(column) } = self {
            let is_first = is_first_to_signal(state, interface.wave, context.wave.first_thread);
            context.wave.registers.fill(column, context.active, Word::from(is_first));
        }
        Ok(if self.waits() { Next::Wait } else { Next::Continue })
    }
}

/// For each value of C's `FLT_ROUNDS`, the hardware's field for that rounding.
const ROUNDINGS: [u32; 4] = [3, 0, 1, 2];

#[derive(Clone, Copy)]
pub(in crate::interp::ir) enum ModeOp {
    SetField { value: Column, offset: u32, width: u32 },
    GetField { result: Column, offset: u32, width: u32 },
    SetRounding(Column),
    GetRounding(Column),
}

impl ModeOp {
    pub(super) fn execute(self, context: &mut Context) -> Result<(), Stop> {
        let (wave, active) = (&mut *context.wave, context.active);
        let mode = Word::defined(wave.mode.0.into());
        let read = |column| wave.registers.number(column, active.first(), "the float mode");
        let mixed =
            || Stop::new(Cause::Unsupported, "mirlane cannot execute a rounding mode that differs between types");
        match self {
            Self::SetField { value, offset, width } => {
                let written = Mode(mode.with_field(offset, width, Word::defined(read(value)?)).bits as u32);
                wave.mode = written.on(context.group.program.target.isa.behaviour());
            }
            Self::GetField { result, offset, width } => wave.registers.fill(result, active, mode.field(offset, width)),
            Self::SetRounding(value) => {
                let field = ROUNDINGS.get(read(value)? as usize).ok_or_else(mixed)?;
                wave.mode = Mode(wave.mode.0 & !0xf | field << 2 | field);
            }
            Self::GetRounding(result) => {
                let rounding = ROUNDINGS.iter().position(|field| wave.mode.0 & 0xf == field << 2 | field);
                wave.registers.fill(result, active, Word::defined(rounding.ok_or_else(mixed)? as u64));
            }
        }
        Ok(())
    }
}
