//! Indirect indexing: reads and writes of a vector's element at an index that is in a register.

use crate::interp::ThreadMask;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::outcome::Stop;
use crate::interp::threads::Column;
use crate::ir::{InstRef, RegFlags};
use crate::semantics::{BitVector, Word};
use crate::target::{Flags, Indexing, PhysReg, Role, op};

pub(in crate::interp::machine) struct Indirect {
    /// The vector before any write.
    vector: Source,
    index: Source,
    /// The lane that index zero stands for. An index counts dwords.
    base: i64,
    /// The destination: one element for a read, and the whole vector for a write.
    result: Place,
    /// For a write, the new element and its width in lanes.
    element: Option<(Source, u32)>,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Indirect> {
    let m0 = Place::physical(PhysReg::M0).into();
    let indirect = match inst.desc().indexing().filter(|_| !inst.is(Flags::DPP | Flags::SDWA))? {
        Indexing::Selected => Indirect {
            vector: operands.source_of(inst, Role::Vector)?,
            index: operands.source_of(inst, Role::Index)?,
            base: inst.field(Role::Offset).saturating_mul(2),
            result: operands.place_at(inst, 0)?,
            element: operands.source_of(inst, Role::Value).map(|value| (value, 2)),
        },
        Indexing::WriteOfTuple { lanes } => {
            let element = Some((operands.source_at(inst, 2)?, lanes));
            let (vector, result) = (operands.source_at(inst, 1)?, operands.place_at(inst, 0)?);
            Indirect { vector, index: m0, base: lane_named_by(inst, 3)?, result, element }
        }
        Indexing::IndexMode { writes } => {
            let element = if writes { Some((operands.source_at(inst, 2)?, 2)) } else { None };
            let (vector, result) = (operands.source_at(inst, 1)?, operands.place_at(inst, 0)?);
            let at = 2 + usize::from(writes);
            Indirect {
                vector,
                index: operands.source_at(inst, at)?,
                base: lane_named_by(inst, at + 1)?,
                result,
                element,
            }
        }
        Indexing::Relative { writes } => {
            // The operand names the first element, and an implicit one names the whole vector.
            let first = operands.place_at(inst, if writes { 0 } else { 1 })?;
            let implicit =
                inst.regs().filter(|(_, reg)| reg.is(RegFlags::IMPLICIT)).map(|(_, reg)| operands.place(inst, reg));
            let whole = implicit
                .filter(|place| place.range().contains(&first.range().start))
                .max_by_key(|place| place.lanes)?;
            let element = if writes { Some((operands.source_at(inst, 1)?, first.lanes)) } else { None };
            let result = if writes { whole } else { operands.place_at(inst, 0)? };
            Indirect { vector: whole.into(), index: m0, base: (first.first - whole.first).into(), result, element }
        }
    };
    Some(indirect)
}

/// CDNA's index mode adds M0 to some operands of every VALU instruction, and LLVM means it for two moves alone. Says what
/// is wrong if `inst` is one of those without the mode that it needs, or another instruction within the mode.
pub(super) fn follow_index_mode(operands: &mut Operands, inst: InstRef) -> Option<&'static str> {
    const INDEXES_SRC0: i64 = 1;
    const INDEXES_DST: i64 = 8;
    match (inst.opcode(), operands.index_mode) {
        (op::S_SET_GPR_IDX_ON, _) => operands.index_mode = Some(inst.field(Role::Src1)),
        (op::S_SET_GPR_IDX_OFF, _) => operands.index_mode = None,
        (op::V_MOV_B32_indirect_read, Some(INDEXES_SRC0)) | (op::V_MOV_B32_indirect_write, Some(INDEXES_DST)) => {}
        (op::V_MOV_B32_indirect_read, _) => return Some("without `S_SET_GPR_IDX_ON` for its source alone"),
        (op::V_MOV_B32_indirect_write, _) => return Some("without `S_SET_GPR_IDX_ON` for its destination alone"),
        (_, Some(_)) if inst.is(Flags::VALU) => return Some("after `S_SET_GPR_IDX_ON`"),
        _ => {}
    }
    None
}

/// The first lane of the subregister index that is operand `index`.
fn lane_named_by(inst: InstRef, index: usize) -> Option<i64> {
    let operand = inst.operands().get(index)?;
    Some(operand.sub_reg().or_else(|| inst.isa().subreg_numbered(operand.imm()?))?.offset().into())
}

impl Indirect {
    /// The first lane of the element that `thread` chooses, if it is defined and not negative.
    fn lane(&self, wave: &Wavefront, thread: usize) -> Option<u32> {
        let index = wave.read(self.index, thread).low(32).value()? as i32;
        self.base.saturating_add(2 * i64::from(index)).try_into().ok()
    }

    pub(super) fn execute(&self, wave: &mut Wavefront, active: ThreadMask) -> Result<(), Stop> {
        let is_scalar = !self.result.per_thread;
        let Some((element, lanes)) = self.element else {
            let read = |thread| match self.lane(wave, thread) {
                Some(lane) => wave.read(self.vector.slice(lane, self.result.lanes), thread),
                None => Word::UNDEFINED,
            };
            let column = Column::of(active, is_scalar, read);
            wave.write(self.result, active, &column);
            return Ok(());
        };
        // Hardware would overwrite whatever register lies there.
        let is_outside =
            |&thread: &usize| self.lane(wave, thread).is_none_or(|lane| lane.saturating_add(lanes) > self.result.lanes);
        if let Some(thread) = active.iter().find(is_outside) {
            return Err(Stop::fault(thread, "this index is undefined or lies outside the vector"));
        }
        let new_lane = |lane: u32, thread| match self.lane(wave, thread).and_then(|first| lane.checked_sub(first)) {
            Some(offset) if offset < lanes => wave.read(element.slice(offset, 1), thread),
            _ => wave.read(self.vector.slice(lane, 1), thread),
        };
        let columns: Vec<_> =
            (0..self.result.lanes).map(|lane| Column::of(active, is_scalar, |thread| new_lane(lane, thread))).collect();
        self.result.each_lane().zip(&columns).for_each(|(lane, column)| wave.write(lane, active, column));
        Ok(())
    }
}
