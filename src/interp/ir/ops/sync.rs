//! Barriers, fences and the float mode.

use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::schedule::is_first_to_signal;
use crate::interp::{Cause, EventKind, Fence};
use crate::semantics::{BitVector, Mode, Word};

#[derive(Clone, Copy)]
pub(in crate::interp::ir) enum Sync {
    Barrier,
    /// The first half of a split barrier. `is_first` learns whether no other wave has signalled it yet.
    Signal {
        is_first: Option<Column>,
    },
    /// The second half. The wave goes on once all the others have come as far.
    Wait,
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
        let (active, is_split) = (context.active, interface.isa.behaviour().has_split_barriers);
        let mut record = |event: EventKind| active.iter().try_for_each(|thread| context.record(thread, event.clone()));
        match self {
            Self::WaveBarrier => {}
            Self::Barrier | Self::Signal { .. } | Self::Wait if is_alone => {}
            Self::Barrier if is_split => {
                [EventKind::Barrier, EventKind::BarrierWait].into_iter().try_for_each(record)?
            }
            Self::Barrier | Self::Signal { .. } => record(EventKind::Barrier)?,
            Self::Wait => record(EventKind::BarrierWait)?,
            Self::Fence(fence) => record(EventKind::Fence(if is_alone { fence.for_one_wave() } else { fence }))?,
            Self::DebugTrap => record(EventKind::Opaque(0, Box::default()))?,
        }
        if let Self::Signal { is_first: Some(column) } = self {
            let group = &context.group;
            let is_first = is_first_to_signal(group.state, group.program.interface.wave, context.wave.first_thread);
            context.wave.registers.fill(column, context.active, Word::from(is_first));
        }
        Ok(if matches!(self, Self::Barrier | Self::Wait) { Next::Wait } else { Next::Continue })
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
