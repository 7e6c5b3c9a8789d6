//! Branches, and the ways in which a function ends.

use crate::interp::ir::context::{Context, Next};
use crate::interp::ir::order::Edge;
use crate::interp::ir::registers::Column;
use crate::interp::outcome::Stop;
use crate::interp::{Cause, Exit, ThreadMask};

#[derive(Clone, Copy)]
pub(in crate::interp::ir) enum Control {
    /// The threads in which the condition is false go on to the next step.
    Branch(Column, Edge),
    Jump(Edge),
    Return,
    Assume(Column),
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
            Self::Unreachable => return Err(Stop::fault(active.first(), "the program reaches `unreachable`")),
            Self::Trap => return Err(Stop { cause: Cause::Trap, ..Stop::fault(active.first(), "the program traps") }),
            Self::EndOfWave => {
                if !context.group.program.interface.ends_with_wave() {
                    context.group.outcome.exits.push(Exit { site: Some(context.site), mode: None });
                }
                Next::EndOfWave
            }
        })
    }
}
