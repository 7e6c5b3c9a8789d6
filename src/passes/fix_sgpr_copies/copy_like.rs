//! Rewrites COPY, PHI, REG_SEQUENCE and the other copy-like instructions, so that each source is as wide as its slot
//! and is in the result's bank.

use super::plan::class_of;
use super::rewrite::Rewriter;
use crate::analysis::{DefUse, LaneMove, LaneTransfer, takes_mask};
use crate::ir::{Function, IdSet, NewInst, Operand, RegFlags, RegOperand, VReg};
use crate::source::Diagnostic;
use crate::target::{Bank, SubReg, class, op};

impl Rewriter<'_> {
    /// The bank that the sources of `result` must be in.
    fn bank_for(&self, result: RegOperand) -> Bank {
        if self.is_scalar(result) { Bank::Sgpr } else { Bank::Vgpr }
    }

    fn is_exact(&self, result: RegOperand, lane_move: LaneMove) -> bool {
        let (to_scalar, from_scalar) = (self.is_scalar(result), self.is_scalar(lane_move.source));
        let banks_agree = to_scalar == from_scalar || from_scalar && self.inst().opcode() == op::COPY;
        let widths_agree = match (from_scalar, lane_move.slot_lanes) {
            (true, 1) => !to_scalar && lane_move.source_lanes == 2,
            _ => lane_move.source_lanes == lane_move.slot_lanes,
        };
        let extracts_from_half = self.inst().opcode() == op::EXTRACT_SUBREG && self.func().lanes(lane_move.source) == 1;
        banks_agree && widths_agree && !extracts_from_half && !self.has_stale_index(lane_move.source)
    }

    /// Rewrites the current copy-like instruction. PHIs go through [`Self::phi_input`] instead.
    pub fn transfer(&mut self) -> Result<(), Diagnostic> {
        let inst = self.inst();
        let Some(transfer) = LaneTransfer::of(inst).filter(|_| !inst.opcode().is_mode_copy()) else {
            self.mode_copy();
            return Ok(());
        };
        let (result, opcode) = (transfer.result, inst.opcode());
        let is_boolean = |operand: RegOperand| self.func().bank(operand.reg) == Bank::Boolean;
        let is_ready = |lane_move: LaneMove| match lane_move.converts {
            true => {
                is_boolean(lane_move.source) && !self.plan.moves(inst.id)
                    || self.is_scalar(lane_move.source)
                    || !self.was_scalar(lane_move.source)
            }
            false => is_boolean(result) || self.is_exact(result, lane_move),
        };
        if transfer.moves().all(is_ready) {
            self.out.keep(self.current);
            return Ok(());
        }
        let moves: Vec<_> = transfer.moves().collect();
        let (lanes, bank) = (self.func().lanes(result), self.bank_for(result));
        if moves[0].converts {
            self.boolean_copy(result, moves[0].source);
        } else if self.defines_only_mask() || takes_mask(self.inst(), 1) {
            let mask = self.mask_of(moves[0].source);
            self.out.emit(NewInst::copy(result, mask));
        } else if matches!(opcode, op::COPY | op::EXTRACT_SUBREG) {
            let whole = RegOperand { sub: SubReg::WHOLE, ..moves[0].source };
            let part = self.part_of(whole, moves[0]);
            self.copy(result, part, lanes, bank);
        } else if bank == Bank::Sgpr && moves.iter().any(|lane_move| lane_move.slot_lanes == 1) {
            self.pack_halves(result, &moves);
        } else {
            let mut new = self.inst().to_new();
            for lane_move in moves {
                new.operands[lane_move.index] = self.coerce(lane_move.source, lane_move.slot_lanes, bank).into();
            }
            self.out.emit(new);
        }
        Ok(())
    }

    /// An operand for the lanes that `lane_move` reads. For an EXTRACT_SUBREG, that is less than its source operand
    /// names.
    fn part_of(&self, whole: RegOperand, lane_move: LaneMove) -> RegOperand {
        self.slice(whole, lane_move.from, lane_move.source_lanes.max(1))
    }

    fn copy(&mut self, result: RegOperand, source: RegOperand, lanes: u32, bank: Bank) {
        let is_plain = self.is_scalar(source)
            && self.func().lanes(source) >= lanes
            && !self.def_use.is_undefined(self.func(), source);
        // A COPY from an SGPR to a VGPR is legal, so only the width needs fixing.
        let value = self.coerce_uncached(source, lanes, if is_plain { Bank::Sgpr } else { bank });
        let extra = &self.inst().operands()[self.inst().explicit_operands().len()..];
        if extra.is_empty() {
            return self.assign(result, value.into());
        }
        let mut new = NewInst::copy(result, value);
        new.operands.extend_from_slice(extra);
        self.out.emit(new);
    }

    fn mode_copy(&mut self) {
        let mut new = self.inst().to_new();
        if let [Some(result), Some(source)] = [0, 1].map(|index| new.operands[index].reg()) {
            let value = self.coerce(source, self.func().lanes(result), self.bank_for(result));
            if value != source.as_use() {
                new.operands[1] = value.into();
                self.out.emit(new);
                return;
            }
        }
        self.out.keep(self.current);
    }

    /// Rewrites a copy between a `vreg_1` and an SGPR that has moved to a VGPR.
    fn boolean_copy(&mut self, result: RegOperand, source: RegOperand) {
        if self.func().bank(result.reg) == Bank::Boolean {
            let mask = self.mask_of(source);
            self.out.emit(NewInst::copy(result, mask));
        } else {
            let mask = self.out.copy(self.func().target.wave.mask_class(), source);
            self.copy(result, mask.into(), self.func().lanes(result), Bank::Vgpr);
        }
    }

    /// Builds a scalar result a dword at a time, since no instruction writes half an SGPR.
    fn pack_halves(&mut self, result: RegOperand, moves: &[LaneMove]) {
        let (lanes, first) = (self.func().lanes(result), result.sub.offset());
        let zeroed = LaneTransfer::of(self.inst()).map(LaneTransfer::zeroed).unwrap_or_default();
        let mut dwords = Vec::new();
        for dword in 0..lanes / 2 {
            let [low, high] = [0, 1].map(|half| -> Option<(Operand, bool)> {
                let lane = first + dword * 2 + half;
                let Some(lane_move) =
                    moves.iter().rfind(|lane_move| lane_move.filled.iter().any(|filled| filled == lane))
                else {
                    return zeroed.iter().any(|zero| zero == lane).then_some((0.into(), false));
                };
                let at = lane_move.from + lane - lane_move.to;
                let whole = RegOperand { sub: SubReg::WHOLE, ..lane_move.source };
                let holder = self.coerce(self.slice(whole, at & !1, 2), 2, Bank::Sgpr);
                Some((holder.into(), at % 2 == 1))
            });
            let Some(either) = low.or(high) else { continue };
            let ((mut low, low_is_high), (high, high_is_high)) = (low.unwrap_or(either), high.unwrap_or(either));
            let opcode = match (low_is_high, high_is_high) {
                (false, true) if low == high => {
                    dwords.extend(low.reg().map(|whole| (whole, SubReg::dword(dword))));
                    continue;
                }
                (false, false) => op::S_PACK_LL_B32_B16,
                (false, true) => op::S_PACK_LH_B32_B16,
                (true, false) if !self.out.isa().has(op::S_PACK_HL_B32_B16) => {
                    low = self.scalar(op::S_PACK_HH_B32_B16, [low; 2]).into();
                    op::S_PACK_LL_B32_B16
                }
                (true, false) => op::S_PACK_HL_B32_B16,
                (true, true) => op::S_PACK_HH_B32_B16,
            };
            dwords.push((self.scalar(opcode, [low, high]).into(), SubReg::dword(dword)));
        }
        let value = match dwords[..] {
            [] => self.undefined(lanes, Bank::Sgpr),
            [(only, _)] if lanes == 2 => only,
            _ => self.sequence(class_of(Bank::Sgpr, lanes), dwords),
        };
        self.assign(result, value.into());
    }

    /// Converts input `index` of the current PHI. The code goes at the end of the predecessor, which is being
    /// rewritten.
    pub fn phi_input(&mut self, index: usize) {
        let Some((transfer, lane_move)) = LaneTransfer::with_source(self.inst(), index) else {
            return;
        };
        let result = transfer.result;
        let input = match (self.func().bank(result.reg), lane_move.converts) {
            (Bank::Boolean, false) => return,
            (Bank::Boolean, true) => {
                let mask = self.mask_of(lane_move.source);
                self.out.copy(class::VREG_1, mask).into()
            }
            (_, true) => {
                let mask = self.out.copy(self.func().target.wave.mask_class(), lane_move.source);
                self.coerce(mask.into(), lane_move.slot_lanes, self.bank_for(result))
            }
            _ if self.is_exact(result, lane_move) => return,
            _ if result.virtual_reg().is_some_and(|vreg| self.plan.uniformity.masks.is_only_mask(vreg)) => {
                self.mask_of(lane_move.source)
            }
            _ => self.coerce(lane_move.source, lane_move.slot_lanes, self.bank_for(result)),
        };
        self.out.func.operands_mut(self.current)[index] = input.into();
    }
}

/// Marks each source of a copy-like instruction `undef` if an IMPLICIT_DEF defines it. Someone who reads the MIR can
/// then see which slots are padding.
pub(super) fn mark_padding(func: &mut Function, def_use: &DefUse) {
    let is_only_def = |&vreg: &VReg| def_use.defs[vreg].len() <= 1;
    let (mut undefined, mut transfers) = (IdSet::default(), Vec::with_capacity(func.inst_count()));
    func.for_each_working_inst(|inst| match LaneTransfer::of(inst) {
        Some(transfer) if inst.opcode() == op::IMPLICIT_DEF => {
            transfer.result.virtual_reg().into_iter().filter(is_only_def).for_each(|vreg| _ = undefined.insert(vreg));
        }
        Some(_) => transfers.push(inst.id),
        None => {}
    });
    let is_padding =
        |source: &RegOperand| source.reads() && source.virtual_reg().is_some_and(|it| undefined.contains(it));
    for inst in transfers {
        if func.inst(inst).regs().any(|(_, source)| is_padding(&source)) {
            let sources = func.operands_mut(inst).iter_mut().filter_map(Operand::reg_mut);
            sources.filter(|source| is_padding(source)).for_each(|source| source.flags |= RegFlags::UNDEF);
        }
    }
}
