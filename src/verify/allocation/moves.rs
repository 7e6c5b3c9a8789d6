//! Decodes the instructions that an allocator may add, and says how each moves values between locations.

use super::needs::{Cell, Location};
use crate::ir::{InstRef, Operand, SymbolKind};
use crate::target::{Role, op};

/// Consecutive lanes of `from`, written to as many of `to`.
#[derive(Clone, Copy)]
pub(super) struct Move {
    to: Location,
    from: Source,
    lanes: u32,
    /// Whether it writes only the active threads.
    pub obeys_exec: bool,
}

#[derive(Clone, Copy)]
enum Source {
    Location(Location),
    Constant(i64),
}

/// The number that `inst` writes, if it does nothing else.
pub(super) fn constant_of(inst: InstRef) -> Option<i64> {
    is_plain_move(inst).then(|| inst.get(Role::Src0)?.imm())?
}

pub(super) fn lane_of_constant(value: i64, lane: u32) -> u16 {
    (value >> (16 * lane).min(63)) as u16
}

fn is_plain_move(inst: InstRef) -> bool {
    let is_move = matches!(
        inst.opcode(),
        op::S_MOV_B32 | op::S_MOV_B64 | op::V_MOV_B32_e32 | op::V_MOV_B32_e64 | op::V_MOV_B16_t16_e64
    );
    is_move && inst.field(Role::Src0Mods) == 0 && inst.field(Role::OpSel) == 0
}

impl Move {
    pub fn decode(inst: InstRef) -> Option<Self> {
        let physical = |role| inst.reg(role)?.physical_reg();
        let read =
            |role, location| Some(Source::Location(if inst.reg(role)?.reads() { location } else { Location::Lost }));
        let read_whole = |role| read(role, Location::of(physical(role)?, 0));
        let in_thread = |role| {
            Some(Location::Thread(
                Cell::Register(physical(role)?.slice(0, 1)),
                inst.get(Role::Src1)?.imm()?.try_into().ok()?,
            ))
        };
        let result = inst.result().and_then(|result| result.physical_reg());
        let into_result =
            |from, obeys_exec| Some(Self { to: Location::of(result?, 0), from, lanes: result?.lanes(), obeys_exec });
        match inst.opcode() {
            _ if is_plain_move(inst) => into_result(
                constant_of(inst).map(Source::Constant).or_else(|| read_whole(Role::Src0))?,
                result?.is_vector(),
            ),
            op::IMPLICIT_DEF => into_result(Source::Location(Location::Lost), false),
            op::V_READLANE_B32 => into_result(read(Role::Src0, in_thread(Role::Src0)?)?, false),
            op::V_WRITELANE_B32 if physical(Role::VdstIn) == result && inst.reg(Role::VdstIn)?.reads() => {
                Some(Self { to: in_thread(Role::Vdst)?, from: read_whole(Role::Src0)?, lanes: 2, obeys_exec: false })
            }
            op::SCRATCH_LOAD_SHORT_D16_SADDR_t16
            | op::SCRATCH_LOAD_DWORD_SADDR
            | op::SCRATCH_LOAD_DWORDX2_SADDR
            | op::SCRATCH_LOAD_DWORDX3_SADDR
            | op::SCRATCH_LOAD_DWORDX4_SADDR => into_result(Source::Location(stack_place(inst)?), true),
            op::SCRATCH_STORE_SHORT_SADDR_t16
            | op::SCRATCH_STORE_DWORD_SADDR
            | op::SCRATCH_STORE_DWORDX2_SADDR
            | op::SCRATCH_STORE_DWORDX3_SADDR
            | op::SCRATCH_STORE_DWORDX4_SADDR => {
                let lanes = physical(Role::Vdata)?.lanes();
                Some(Self { to: stack_place(inst)?, from: read_whole(Role::Vdata)?, lanes, obeys_exec: true })
            }
            _ => None,
        }
    }

    /// The location that held, before the move, the value that `location` holds after it. `None` if the move does not
    /// write `location`.
    pub fn origin(self, location: Location) -> Option<Location> {
        let ((cell, thread), (first, written_thread)) = (parts(location)?, parts(self.to)?);
        let lane = distance(first, cell).filter(|&lane| lane < self.lanes)?;
        let source = match self.from {
            Source::Constant(value) => Location::Constant(lane_of_constant(value, lane)),
            Source::Location(from) => parts(from).map_or(from, |(cell, thread)| assemble(advance(cell, lane), thread)),
        };
        match (thread, written_thread, source) {
            (Some(wanted), Some(written), _) => (wanted == written).then_some(source),
            (None, None, _) => Some(source),
            (Some(_), None, Location::Whole(cell)) if is_vector(cell) => Some(assemble(cell, thread)),
            _ => Some(Location::Lost),
        }
    }

    /// The stack object that the move touches, and how many bytes into it the access ends.
    pub fn stack_extent(self) -> Option<(u32, i64)> {
        let source = if let Source::Location(from) = self.from { from } else { Location::Lost };
        [self.to, source].into_iter().find_map(|location| match location {
            Location::Whole(Cell::Stack { object, lane }) => Some((object, 2 * (lane + i64::from(self.lanes)))),
            _ => None,
        })
    }
}

fn stack_place(inst: InstRef) -> Option<Location> {
    let Operand::Symbol(symbol) = inst.get(Role::Saddr)? else { return None };
    let SymbolKind::Stack { id, fixed: false } = inst.func.symbol(symbol).kind else { return None };
    let offset = u16::try_from(inst.field(Role::Offset)).ok().filter(|offset| offset % 2 == 0)?;
    Some(Location::Whole(Cell::Stack { object: id, lane: (offset / 2).into() }))
}

pub(super) fn is_vector(cell: Cell) -> bool {
    !matches!(cell, Cell::Register(reg) if !reg.is_vector())
}

fn parts(location: Location) -> Option<(Cell, Option<u32>)> {
    match location {
        Location::Whole(cell) => Some((cell, None)),
        Location::Thread(cell, thread) => Some((cell, Some(thread))),
        Location::Constant(_) | Location::Lost => None,
    }
}

fn assemble(cell: Cell, thread: Option<u32>) -> Location {
    thread.map_or(Location::Whole(cell), |thread| Location::Thread(cell, thread))
}

fn advance(cell: Cell, lanes: u32) -> Cell {
    match cell {
        Cell::Register(reg) => Cell::Register(reg.slice(lanes, 1)),
        Cell::Stack { object, lane } => Cell::Stack { object, lane: lane + i64::from(lanes) },
    }
}

/// How many lanes `to` lies above `from`.
fn distance(from: Cell, to: Cell) -> Option<u32> {
    match (from, to) {
        (Cell::Register(from), Cell::Register(to)) => {
            to.lane_range().start.checked_sub(from.lane_range().start)?.try_into().ok()
        }
        (Cell::Stack { object, lane: from }, Cell::Stack { object: other, lane: to }) if object == other => {
            (to - from).try_into().ok()
        }
        _ => None,
    }
}
