//! Reads and writes of the float mode.

use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::outcome::Stop;
use crate::ir::InstRef;
use crate::semantics::{BitVector, Mode, Word};
use crate::target::{Behaviour, Family, Role};

pub(in crate::interp::machine) struct ModeOp {
    pub offset: u32,
    pub width: u32,
    pub direction: Direction,
    pub behaviour: &'static Behaviour,
}

pub(in crate::interp::machine) enum Direction {
    Set(Source),
    Get(Place),
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<ModeOp> {
    let named = Mode::field(inst.field(Role::Simm16) as u32);
    let ((offset, width), direction) = match inst.opcode().family() {
        Family::S_ROUND_MODE => ((0, 4), Direction::Set(operands.source_of(inst, Role::Simm16)?)),
        Family::S_DENORM_MODE => ((4, 4), Direction::Set(operands.source_of(inst, Role::Simm16)?)),
        Family::S_SETREG_B32 | Family::S_SETREG_IMM32_B32 => (named?, Direction::Set(operands.source_at(inst, 0)?)),
        Family::S_GETREG_B32 => (named?, Direction::Get(operands.place_at(inst, 0)?)),
        _ => return None,
    };
    Some(ModeOp { offset, width, direction, behaviour: inst.isa().behaviour() })
}

impl ModeOp {
    pub(super) fn execute(&self, wave: &mut Wavefront) -> Result<(), Stop> {
        let (mode, thread) = (Word::defined(wave.rules.mode.0.into()), wave.exec.first());
        match self.direction {
            Direction::Get(result) => wave.set(result, mode.field(self.offset, self.width)),
            Direction::Set(source) => {
                let new = mode.with_field(self.offset, self.width, wave.read(source, thread)).low(32).value();
                let new = new.ok_or_else(|| Stop::undefined(thread, "the float mode"))?;
                wave.rules.mode = Mode(new as u32).on(self.behaviour);
            }
        }
        Ok(())
    }
}
