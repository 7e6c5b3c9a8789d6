//! Writes the assigned registers into the instructions, and turns the remaining copies into moves.
//!
//! No move clobbers SCC, so a copy may stand between a comparison and its branch.
//!
//! ```text
//! %1:vreg_64 = COPY %0        ; v[1:2] and v[0:1]    =>    $vgpr2 = V_MOV_B32_e32 $vgpr1
//!                                                          $vgpr1 = V_MOV_B32_e32 $vgpr0
//! ```

use super::lane_set::first_lane;
use super::operand_scan::{OperandScan, copy_operands, is_mask_operand};
use super::pieces::{self, LaneRun};
use crate::ir::{Block, Emitter, Function, IdVec, Inst, NewInst, Operand, Property, Reg, RegFlags, RegOperand, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{Flags, Isa, LaneMask, PhysReg, op};

/// How many pairs of equal registers are remembered.
const MAX_EQUAL: usize = 64;

pub(super) fn apply(
    func: &mut Function,
    scan: &OperandScan,
    registers: &IdVec<VReg, PhysReg>,
) -> Result<(), Diagnostic> {
    for site in &scan.undefined_reads {
        let operand = site.operand(func).with(RegFlags::UNDEF);
        func.operands_mut(site.inst)[site.index()] = operand.into();
    }
    let mut rewriter = VirtRegRewriter { scan, registers, equal: Vec::new(), block: func.layout[0] };
    func.rewrite(|out, block, id| rewriter.rewrite(out, block, id))?;
    (func.vregs, func.vreg_attributes) = Default::default();
    func.live_ins.iter_mut().for_each(|(_, copy)| *copy = None);
    for (property, value) in [(Property::IsSsa, false), (Property::NoPhis, true), (Property::NoVRegs, true)] {
        func.update_property(property, value);
    }
    Ok(())
}

struct VirtRegRewriter<'a> {
    scan: &'a OperandScan,
    registers: &'a IdVec<VReg, PhysReg>,
    /// Pairs of registers that an earlier move in `block` made equal, and that still are. For example, an argument may
    /// be copied to a callee-saved register and then passed to a call. It need not be copied back.
    equal: Vec<[PhysReg; 2]>,
    block: Block,
}

impl VirtRegRewriter<'_> {
    fn rewrite(&mut self, out: &mut Emitter, block: Block, id: Inst) -> Result<(), Diagnostic> {
        let inst = out.func.inst(id);
        if std::mem::replace(&mut self.block, block) != block || inst.is(Flags::CALL) {
            self.equal.clear();
        }
        match copy_operands(inst) {
            Some((to, from)) => self.copy(out, id, to, from)?,
            None if inst.opcode() == op::IMPLICIT_DEF && inst.result().and_then(RegOperand::virtual_reg).is_some() => {}
            None => self.substitute(out, id),
        }
        Ok(())
    }

    fn physical(&self, operand: RegOperand) -> PhysReg {
        match operand.reg {
            Reg::Physical(reg) => reg,
            Reg::Virtual(vreg) => {
                let whole = self.registers[vreg];
                whole.slice(operand.sub.offset(), operand.sub.lanes_of(whole.lanes()))
            }
        }
    }

    /// Forgets the pairs that a write of `reg` invalidates. A write of EXEC invalidates all, because a vector move made
    /// its registers equal only for the threads that were active.
    fn overwrite(&mut self, reg: PhysReg) {
        self.equal.retain(|pair| !reg.overlaps(PhysReg::EXEC) && pair.iter().all(|own| !own.overlaps(reg)));
    }

    fn substitute(&mut self, out: &mut Emitter, id: Inst) {
        let (desc, wave) = (out.func.inst(id).desc(), out.func.target.wave);
        for (index, operand) in out.func.operands_mut(id).iter_mut().enumerate() {
            let Operand::Reg(old) = *operand else { continue };
            let (mut reg, mut flags) = (self.physical(old), old.flags - RegFlags::KILLED - RegFlags::SHOWS_TYPE);
            if let Some(vreg) = old.virtual_reg().filter(|_| old.is_def()) {
                let is_dead = !self.scan.wanted[vreg].overlaps(old.sub.mask_of(self.registers[vreg].lanes()));
                flags.remove(RegFlags::UNDEF);
                flags.set(RegFlags::DEAD, is_dead);
                // Send an unused mask to the null register, unless it is in VCC and that allows a shorter encoding.
                let could_shrink = || reg == wave.vcc() && desc.related.e32.is_some();
                if is_dead && is_mask_operand(desc, index) && !could_shrink() {
                    reg = PhysReg::NULL.slice(0, reg.lanes());
                }
            }
            if old.is_def() {
                self.overwrite(reg);
            }
            *operand = RegOperand { flags, spelled_tie: old.spelled_tie, ..reg.into() }.into();
        }
        out.keep(id);
    }

    fn copy(&mut self, out: &mut Emitter, id: Inst, to: RegOperand, from: RegOperand) -> Result<(), Diagnostic> {
        let (lanes, is_fixed) = (self.scan.moved[id], to.physical_reg().is_some());
        let constant =
            from.virtual_reg().and_then(|vreg| self.scan.constants.get(&vreg)).filter(|_| lanes == LaneMask::low(2));
        let (to, from) = (self.physical(to), self.physical(from));
        if let Some(&value) = constant.filter(|_| to != from && to.is_vector() && to.lanes() == 2) {
            self.overwrite(to);
            out.emit(NewInst::alu(out.isa(), op::V_MOV_B32_e32, [value.into()]).defining(to));
        } else if to.lane_range().start != from.lane_range().start {
            for piece in pieces::in_safe_order(movable_pieces(to, from, lanes), to > from) {
                self.move_piece(out, id, to.slice(piece.first, piece.lanes), from.slice(piece.first, piece.lanes))?;
            }
        }
        // The reader of a physical register has no `undef` flag, so define the dwords that the copy skips with
        // IMPLICIT_DEF.
        let fixed_lanes = if is_fixed { to.lanes() } else { 0 };
        let dwords = (0..fixed_lanes).step_by(2).filter(|&lane| !lanes.overlaps(LaneMask::low(2).moved_up(lane)));
        for undefined in dwords.map(|lane| to.slice(lane, to.lanes().min(2))) {
            self.overwrite(undefined);
            out.emit(NewInst::implicit_def(undefined));
        }
        Ok(())
    }

    fn move_piece(&mut self, out: &mut Emitter, id: Inst, to: PhysReg, from: PhysReg) -> Result<(), Diagnostic> {
        let message = || format!("no instruction copies `{from}` to `{to}`");
        let new =
            move_of(out.isa(), to, from).ok_or_else(|| out.func.inst(id).diagnostic(Kind::Unsupported, message()))?;
        let pair = [to.min(from), to.max(from)];
        if !self.equal.contains(&pair) {
            out.emit(new);
            self.overwrite(to);
            let is_remembered = self.equal.len() < MAX_EQUAL && pair.iter().all(|reg| reg.place().is_some());
            self.equal.extend(is_remembered.then_some(pair));
        }
        Ok(())
    }
}

/// Splits `lanes` into halves and dwords, or into SGPR pairs where both sides are aligned.
fn movable_pieces(to: PhysReg, from: PhysReg, lanes: LaneMask) -> impl Iterator<Item = LaneRun> {
    pieces::split(lanes, if to.is_vector() { 1 } else { 2 }).flat_map(move |piece| {
        let is_aligned = [to, from].iter().all(|&reg| (first_lane(reg) + piece.first).is_multiple_of(4));
        let step = if is_aligned { piece.lanes } else { piece.lanes.min(2) };
        (piece.first..piece.first + piece.lanes).step_by(step as usize).map(move |first| LaneRun { first, lanes: step })
    })
}

fn move_of(isa: &'static Isa, to: PhysReg, from: PhysReg) -> Option<NewInst> {
    let (opcode, from) = match (to.is_vector(), from.is_vector(), to.lanes()) {
        _ if to == PhysReg::SCC || from == PhysReg::SCC => return None,
        (true, true, 1) => (op::V_MOV_B16_t16_e64, from),
        (true, false, 1) if !from.is_high_half() => (op::V_MOV_B16_t16_e64, from.first_dword()),
        (true, _, 2) => (op::V_MOV_B32_e32, from),
        (false, false, 2) => (op::S_MOV_B32, from),
        (false, false, 4) => (op::S_MOV_B64, from),
        _ => return None,
    };
    Some(NewInst::alu(isa, opcode, [from.into()]).defining(to))
}
