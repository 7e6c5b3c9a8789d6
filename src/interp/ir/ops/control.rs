//! Branches, and the ways in which a function ends.

use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::order::Edge;
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::{Cause, Exit, ThreadMask};
use crate::semantics::low_bits;

#[derive(Clone, Copy)]
pub(in crate::interp::ir) enum Control {
    /// The threads in which the condition is false go on to the next step.
    Branch(Column, Edge),
    Jump(Edge),
    Return,
    Assume(Column),
    /// The threads in which the condition is false end.
    Kill(Column),
    /// The shader runs in the threads of this mask.
    InitExec(Column),
    /// Seven bits of an argument say in how many threads it runs.
    InitExecFromCount {
        input: Column,
        shift: u32,
    },
    Unreachable,
    Trap,
    EndOfWave,
}

impl Control {
    #[inline]
    pub(super) fn execute(self, context: &mut Context) -> Result<Next, Stop> {
        let (registers, active) = (&context.wave.registers, context.active);
        let holds = |condition| {
            let bit = |thread| Ok(registers.number(condition, thread, "this condition")? << thread);
            active.iter().map(bit).sum::<Result<u64, Stop>>().map(ThreadMask)
        };
        Ok(match self {
            Self::Branch(condition, edge) => Next::Branch(holds(condition)?, edge),
            Self::Jump(edge) => Next::Branch(active, edge),
            Self::Return => Next::Return,
            Self::Assume(condition) => match ThreadMask(active.0 & !holds(condition)?.0) {
                broken if broken.is_empty() => Next::Continue,
                broken => return Err(Stop::fault(broken.first(), "this assumption is false")),
            },
            Self::Kill(condition) => {
                let victims = ThreadMask(active.0 & !holds(condition)?.0);
                end_threads(context, victims)
            }
            Self::InitExec(mask) => {
                let mask = registers.number(mask, active.first(), "this mask")?;
                return start_threads(context, mask);
            }
            Self::InitExecFromCount { input, shift } => {
                let count = registers.number(input, active.first(), "this count")? >> shift & 0x7f;
                if count > context.group.program.interface.wave.threads().into() {
                    return Err(Stop::fault(active.first(), "this is more threads than a wave has"));
                }
                return start_threads(context, low_bits(count as u32));
            }
            Self::Unreachable => return Err(Stop::fault(active.first(), "the program reaches `unreachable`")),
            Self::Trap => return Err(Stop { cause: Cause::Trap, ..Stop::fault(active.first(), "the program traps") }),
            Self::EndOfWave => end_wave(context),
        })
    }
}

fn end_wave(context: &mut Context) -> Next {
    if !context.group.program.interface.ends_with_wave() {
        context.group.outcome.exits.push(Exit { site: Some(context.site), mode: None });
    }
    Next::EndOfWave
}

fn end_threads(context: &mut Context, threads: ThreadMask) -> Next {
    if context.wave.retire(threads) { Next::Continue } else { end_wave(context) }
}

/// Only the threads that the wave started with have arguments, so the launch must include all of `mask`.
fn start_threads(context: &mut Context, mask: u64) -> Result<Next, Stop> {
    let (active, mask) = (context.active.0, mask & low_bits(context.group.program.interface.wave.threads()));
    match ThreadMask(mask & !active) {
        _ if mask == 0 => Err(Stop::fault(context.active.first(), "this leaves no thread active")),
        missing if missing.is_empty() => Ok(end_threads(context, ThreadMask(active & !mask))),
        missing => Err(Stop::fault(missing.first(), "this activates a thread that the launch does not have")),
    }
}
