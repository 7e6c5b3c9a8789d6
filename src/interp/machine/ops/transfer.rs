//! Copy-like instructions, other plain moves, and spills.

use smallvec::{SmallVec, smallvec};

use crate::analysis::{LaneMove, LaneTransfer};
use crate::interp::ThreadMask;
use crate::interp::globals::PROGRAM_COUNTER;
use crate::interp::machine::operands::Operands;
use crate::interp::machine::place::{Place, Source};
use crate::interp::machine::registers::Registers;
use crate::interp::machine::wavefront::Wavefront;
use crate::interp::threads::Column;
use crate::ir::{InstRef, MemFlags, MemOperand, Operand, Reg, RegFlags, RegOperand};
use crate::semantics::{BitVector, Word};
use crate::target::{Bank, Family, Features, Flags, PhysReg, Role, SubReg, Wave, op};

pub(in crate::interp::machine) enum Move {
    Lanes(Transfer),
    Converting(Conversion),
}

/// A parallel copy of lanes: all are read before any is written.
pub(in crate::interp::machine) struct Transfer {
    /// Each is one lane or one whole dword.
    pieces: SmallVec<[(Place, Source); 1]>,
    /// A piece overwrites what a later one reads.
    has_overlap: bool,
}

/// A copy that converts a boolean between SCC, a thread mask and a value in each thread.
pub(in crate::interp::machine) struct Conversion {
    pub result: Place,
    pub source: Source,
    /// The source is a thread mask. Otherwise it is true if it is not zero.
    pub from_mask: bool,
    pub form: Form,
}

#[derive(Clone, Copy)]
pub(in crate::interp::machine) enum Form {
    /// This number for true, and zero for false.
    Value(u64),
    Mask,
    /// See [`Wavefront::full_mask`].
    FullMask,
}

pub(super) fn decode(operands: &mut Operands, inst: InstRef) -> Option<Move> {
    if let Some(transfer) = LaneTransfer::of(inst) {
        return Some(lane_moves(operands, inst, operands.place(inst, transfer.result), transfer.moves()));
    }
    let constant = |value| Source::Constant(Word::defined(value));
    let source = match inst.opcode().family() {
        Family::KILL if inst.result()?.virtual_reg().is_none() => return None,
        Family::KILL | Family::ARITH_FENCE | Family::COPY_TO_REGCLASS | Family::WWM_COPY => {
            operands.source_at(inst, 1)?
        }
        _ if inst.opcode().is_mode_copy() => operands.source_at(inst, 1)?,
        Family::S_INVERSE_BALLOT_U32 | Family::S_INVERSE_BALLOT_U64 => operands.source_at(inst, 1)?,
        Family::EXIT_STRICT_WWM | Family::EXIT_STRICT_WQM => operands.source_at(inst, 1)?,
        Family::SI_LIVE_MASK | Family::SI_PS_LIVE => operands.live_mask.into(),
        // A wave of 32 threads has no halves to swap, so this does nothing there.
        Family::V_PERMLANE64_B32 if inst.func.target.wave == Wave::W32 => {
            return Some(Move::Lanes(Transfer::forgetting([])));
        }
        Family::INIT_UNDEF => Source::UNDEFINED,
        Family::S_GETPC_B64 => constant(PROGRAM_COUNTER),
        Family::SI_PC_ADD_REL_OFFSET => constant(operands.symbol_address(inst.operands()[1])?.0),
        Family::GET_GROUPSTATICSIZE => constant(operands.globals.lds_bytes),
        _ if loads_scratch_base(operands, inst) => Source::UNDEFINED,
        Family::S_ADD_U32 | Family::S_ADDC_U32 if is_branch_distance(inst) => Source::UNDEFINED,
        _ => return other_moves(operands, inst).map(Move::Lanes),
    };
    Some(Move::Lanes(Transfer::copy(operands.place_at(inst, 0)?, source)))
}

/// Whether `inst` computes the target of a long branch. We follow the CFG edge instead, so its result is not needed.
fn is_branch_distance(inst: InstRef) -> bool {
    spelling(inst, inst.get(Role::Src1)).is_some_and(|text| text.contains("<mcsymbol"))
}

/// Whether `inst` is the part of a prologue that finds out where the stack lies, for a system other than HSA. The answer
/// comes from a relocation, or from PAL's global information table, which lies near the code. We do not need it.
fn loads_scratch_base(operands: &Operands, inst: InstRef) -> bool {
    if inst.func.target.chip.has(Features::ARCHITECTED_FLAT_SCRATCH) {
        return false;
    }
    let is_relocation =
        spelling(inst, inst.get(Role::Src0)).is_some_and(|text| text.starts_with("&SCRATCH_RSRC_DWORD"));
    let base = inst.reg(Role::Sbase).filter(|base| Some(base.reg) == operands.getpc_result);
    let replaces_base = base.and_then(RegOperand::physical_reg).is_some_and(|base| inst.writes_phys(base));
    let is_anonymous =
        |access: &MemOperand| access.is(MemFlags::INVARIANT) && inst.func.text(access.pointer).is_empty();
    is_relocation || replaces_base && inst.mem_operands().any(is_anonymous)
}

/// How MIR spells `operand`, if it is a symbol.
fn spelling(inst: InstRef<'_>, operand: Option<Operand>) -> Option<&str> {
    let Operand::Symbol(id) = operand? else { return None };
    Some(inst.func.text(inst.func.symbol(id).text))
}

fn other_moves(operands: &mut Operands, inst: InstRef) -> Option<Transfer> {
    let mut copies = Vec::new();
    match inst.opcode() {
        // A request for VGPRs always succeeds.
        op::S_ALLOC_VGPR => copies.push((operands.scc_result(inst), Source::Constant(Word::defined(1)))),
        // The move that follows `S_SET_GPR_IDX_ON` reads the index from M0.
        op::SI_INIT_M0 | op::S_SET_GPR_IDX_ON => {
            copies.push((Place::physical(PhysReg::M0), operands.source_at(inst, 0)?))
        }
        op::V_SWAP_B16 | op::V_SWAP_B32 => {
            copies.push((operands.place(inst, inst.reg(Role::Vdst)?), operands.source_of(inst, Role::Src0)?));
            copies.push((operands.place(inst, inst.reg(Role::Vdst1)?), operands.source_of(inst, Role::Src1)?));
        }
        op::SI_BLOCK_SPILL_V1024_SAVE | op::SI_BLOCK_SPILL_V1024_RESTORE => return None,
        _ if inst.is(Flags::SPILL) && inst.is(Flags::LOADS | Flags::STORES) => {
            let register = inst.operands()[0].reg()?;
            let slot = operands.spill_slot(inst.get(Role::Vaddr).or(inst.get(Role::Addr))?, inst.is(Flags::VALU))?;
            let slot = slot.slice(inst.field(Role::Offset) as u32 / 2, inst.func.lanes(register));
            match register.is_def() {
                true => copies.push((operands.place(inst, register), slot.into())),
                false => copies.push((slot, operands.read(inst, register))),
            }
        }
        _ if is_empty_asm(inst) && inst.defs().next().is_some() => {
            for (index, def) in inst.regs().filter(|(_, reg)| reg.is_def() && !reg.is(RegFlags::IMPLICIT)) {
                let tied = inst.regs().find(|&(at, _)| inst.tied_def(at) == Some(index))?;
                copies.push((operands.place(inst, def), operands.read(inst, tied.1)));
            }
        }
        _ => return None,
    }
    Some(Transfer::new(copies.into_iter().flat_map(|(to, from)| lane_by_lane(to, from))))
}

/// Whether `inst` is inline assembly with no text, which is only an optimization barrier. Each output must be tied to
/// an input.
pub(super) fn is_empty_asm(inst: InstRef) -> bool {
    let is_blank = |text: &str| text.trim_start_matches('&').trim_matches(['"', ' ']).is_empty();
    let has_free_result = || {
        let mut results = inst.regs().filter(|(_, reg)| reg.is_def() && !reg.is(RegFlags::IMPLICIT));
        results.any(|(index, _)| inst.regs().all(|(at, _)| inst.tied_def(at) != Some(index)))
    };
    inst.is_inline_asm() && spelling(inst, inst.operands().first().copied()).is_some_and(is_blank) && !has_free_result()
}

/// Decodes `moves` of the copy-like `inst`. They write `to`, which is its result or, for a PHI, its hidden register.
pub(in crate::interp::machine) fn lane_moves(
    operands: &Operands,
    inst: InstRef,
    to: Place,
    moves: impl Iterator<Item = LaneMove>,
) -> Move {
    let Some(transfer) = LaneTransfer::of(inst) else { return Move::Lanes(Transfer::copy(to, Source::UNDEFINED)) };
    let base = transfer.result.sub.offset();
    let mut sources: SmallVec<[_; 8]> = smallvec![Source::UNDEFINED; to.lanes as usize];
    let mut fill =
        |lane: u32, source| sources.get_mut((lane - base) as usize).into_iter().for_each(|slot| *slot = source);
    transfer.zeroed().iter().for_each(|lane| fill(lane, Source::ZERO));
    for moved in moves {
        let source = operands.read(inst, RegOperand { sub: SubReg::WHOLE, ..moved.source });
        if let Some(whole) = whole_value(operands, inst, transfer.result, to, moved.source) {
            return whole;
        }
        moved.filled.iter().for_each(|lane| fill(lane, source.slice(moved.from + lane - moved.to, 1)));
    }
    Move::Lanes(Transfer::new(to.each_lane().zip(sources)))
}

/// Decodes the copies that cannot go lane by lane: those of SCC and `vreg_1`, and of per-thread masks to VCC or EXEC.
fn whole_value(operands: &Operands, inst: InstRef, result: RegOperand, to: Place, from: RegOperand) -> Option<Move> {
    let source = operands.read(inst, from);
    let is_scc = |operand: RegOperand| operand.reg == Reg::Physical(PhysReg::SCC);
    // Before the copy fixer, a virtual register that is copied to or from SCC holds a thread mask. Anywhere else it
    // holds 0 or 1.
    let is_mask = |other: RegOperand| operands.values.may_precede_fixer && other.virtual_reg().is_some();
    let (from_mask, form) = match (inst.func.bank(result.reg), inst.func.bank(from.reg)) {
        (_, bank) if is_scc(result) => (is_mask(from) && !bank.is_vector(), Form::Value(1)),
        (bank, _) if is_scc(from) => {
            (false, Form::Value(if is_mask(result) || bank == Bank::Boolean { u64::MAX } else { 1 }))
        }
        (Bank::Boolean, bank) if bank.is_vector() => (false, Form::Value(u64::MAX)),
        (Bank::Boolean, _) => return Some(Move::Lanes(Transfer::copy(to, source))),
        (bank, Bank::Boolean) if bank.is_vector() => (true, Form::Value(u64::MAX)),
        (_, Bank::Boolean) => (true, Form::Mask),
        (_, Bank::Sgpr) if source.is_per_thread() && [operands.vcc(), operands.exec()].contains(&to) => {
            (true, Form::FullMask)
        }
        _ => return None,
    };
    Some(Move::Converting(Conversion { result: to, source, from_mask, form }))
}

/// A source that is too narrow leaves the other lanes undefined.
fn lane_by_lane(to: Place, from: Source) -> impl Iterator<Item = (Place, Source)> {
    to.each_lane().zip(0..).map(move |(lane, offset)| (lane, from.slice(offset, 1)))
}

/// Combines the moves of two lanes into one move of a dword, if they are its two halves.
fn joined((to, from): (Place, Source), (next_to, next_from): (Place, Source)) -> Option<(Place, Source)> {
    let dword = |low: Place, high: Place| {
        let is_pair = low.lanes == 1 && low.first.is_multiple_of(2) && high == Place { first: low.first + 1, ..low };
        is_pair.then_some(Place { lanes: 2, ..low })
    };
    let from = match (from, next_from) {
        (Source::Register(low), Source::Register(high)) => dword(low, high)?.into(),
        (Source::Constant(low), Source::Constant(high)) => Source::Constant(low.with_field(16, 16, high)),
        _ => return None,
    };
    Some((dword(to, next_to)?, from))
}

impl Transfer {
    pub fn new(lanes: impl Iterator<Item = (Place, Source)>) -> Self {
        let mut pieces: SmallVec<[_; 1]> = SmallVec::new();
        for (to, from) in lanes {
            let from = if matches!(from, Source::Register(Place { lanes: 0, .. })) { Source::UNDEFINED } else { from };
            match pieces.last_mut().and_then(|last| Some((joined(*last, (to, from))?, last))) {
                Some((dword, last)) => *last = dword,
                None => pieces.push((to, from)),
            }
        }
        let is_overwritten = |(index, &(_, from)): (usize, &(Place, Source))| matches!(from, Source::Register(from) if pieces[..index].iter().any(|(to, _)| to.overlaps(from)));
        Self { has_overlap: pieces.iter().enumerate().any(is_overwritten), pieces }
    }

    pub fn copy(to: Place, from: Source) -> Self {
        Self::new(lane_by_lane(to, from))
    }

    /// A transfer that makes `lanes` undefined.
    pub fn forgetting(lanes: impl IntoIterator<Item = Place>) -> Self {
        Self::new(lanes.into_iter().map(|lane| (lane, Source::UNDEFINED)))
    }

    /// Each lane that is written, with its source.
    pub fn moves(&self) -> impl Iterator<Item = (Place, Source)> {
        self.pieces.iter().flat_map(|&(to, from)| lane_by_lane(to, from))
    }

    #[inline]
    pub(super) fn execute(&self, registers: &mut Registers, active: ThreadMask) {
        if self.has_overlap {
            return self.execute_at_once(registers, active);
        }
        self.pieces.iter().for_each(|&(to, from)| registers.copy(to, active, from));
    }

    #[inline(never)]
    fn execute_at_once(&self, registers: &mut Registers, active: ThreadMask) {
        let read = |&(to, from): &(Place, Source)| {
            Column::of(active, !to.per_thread || registers.agree(from, active), |thread| registers.read(from, thread))
        };
        let columns = Vec::from_iter(self.pieces.iter().map(read));
        self.pieces.iter().zip(&columns).for_each(|(&(to, _), column)| registers.write(to, active, column));
    }
}

impl Conversion {
    pub(super) fn execute(&self, wave: &mut Wavefront, active: ThreadMask) {
        let mask = if self.from_mask { wave.mask(self.source) } else { Word::UNDEFINED };
        let truth = match self.form {
            Form::Value(truth) => Word::defined(truth),
            Form::Mask => return wave.set(self.result, mask),
            Form::FullMask => return wave.set(self.result, wave.full_mask(self.source, active)),
        };
        let column = if self.from_mask {
            Column::of(active, active.agree_in(mask), |thread| mask.bit(thread as u32).select(truth, Word::ZERO))
        } else {
            let width = if let Source::Register(place) = self.source { 16 * place.lanes } else { 64 };
            let value = |thread| wave.read(self.source, thread).low(width).is_nonzero().select(truth, Word::ZERO);
            Column::of(active, wave.registers.agree(self.source, active), value)
        };
        wave.write(self.result, active, &column);
    }
}
