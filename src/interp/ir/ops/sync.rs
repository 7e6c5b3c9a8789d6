//! Barriers, fences and the float mode.

use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::{Cause, EventKind, Fence};
use crate::semantics::{BitVector, Mode, Word};

#[derive(Clone, Copy)]
pub(in crate::interp::ir) enum Sync {
    Barrier,
    /// It only keeps the compiler from moving accesses across it.
    WaveBarrier,
    Fence(Fence),
    /// `llvm.debugtrap`, after which the wave goes on.
    DebugTrap,
}

impl Sync {
    pub(super) fn execute(self, context: &mut Context) -> Result<Next, Stop> {
        // A workgroup of one wave has nobody to wait for, and nobody on another compute unit.
        let interface = &context.group.program.interface;
        let most = if interface.is_entry() { context.group.state.thread_count() } else { interface.thread_limits.1 };
        let is_alone = most <= interface.wave.threads();
        let event = match self {
            Self::WaveBarrier => None,
            Self::Barrier => (!is_alone).then_some(EventKind::Barrier),
            Self::Fence(fence) => Some(EventKind::Fence(if is_alone { fence.for_one_wave() } else { fence })),
            Self::DebugTrap => Some(EventKind::Opaque(0, Box::default())),
        };
        if let Some(event) = event {
            context.active.iter().try_for_each(|thread| context.record(thread, event.clone()))?;
        }
        Ok(if matches!(self, Self::Barrier) { Next::Wait } else { Next::Continue })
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
                wave.mode = Mode(mode.with_field(offset, width, Word::defined(read(value)?)).bits as u32)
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
