//! Puts the assigned registers in the instructions, and turns the copies that remain into moves.
//!
//! No move touches SCC, so a copy may stand between a comparison and its branch.
//!
//! ```text
//! %1:vreg_64 = COPY %0        ; v[1:2] and v[0:1]    =>    $vgpr2 = V_MOV_B32_e32 $vgpr1
//!                                                          $vgpr1 = V_MOV_B32_e32 $vgpr0
//! ```

use super::lane_set::first_lane;
use super::pieces::{self, Piece};
use super::survey::{Survey, copy_operands, is_mask_operand};
use crate::ir::{Emitter, Function, IdVec, Inst, NewInst, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{LaneMask, PhysReg, SubReg, op};

pub(super) fn apply(func: &mut Function, survey: &Survey, registers: &IdVec<VReg, PhysReg>) -> Result<(), Diagnostic> {
    for site in &survey.undefined_reads {
        let operand = site.operand(func).with(RegFlags::UNDEF);
        func.operands_mut(site.inst)[site.index()] = operand.into();
    }
    let physical = |func: &Function, operand: RegOperand| match operand.reg {
        Reg::Physical(reg) => reg,
        Reg::Virtual(vreg) => registers[vreg].slice(operand.sub.offset(), func.lanes(operand)),
    };
    func.rewrite(|out, _, id| {
        let inst = out.func.inst(id);
        let defines_fixed = inst.result().is_some_and(|result| result.physical_reg().is_some());
        match copy_operands(inst).map(|(to, from)| (physical(out.func, to), physical(out.func, from))) {
            Some((to, from)) => {
                copy(out, id, to, from, survey.moved[id])?;
                // Whatever reads a register that the function names will not say that it is undefined.
                let unmoved =
                    to.dwords().zip(0..).filter(|&(_, at)| !survey.moved[id].overlaps(SubReg::dword(at).mask_of(2)));
                for (dword, _) in unmoved.filter(|_| defines_fixed) {
                    out.emit(NewInst::implicit_def(if to.lanes() == 1 { to } else { dword }));
                }
            }
            None if inst.opcode() == op::IMPLICIT_DEF && !defines_fixed => {}
            None => substitute(out, id, survey, physical),
        }
        Ok(())
    })?;
    func.vregs = IdVec::default();
    func.live_ins.iter_mut().for_each(|(_, copy)| *copy = None);
    for (key, value) in [("isSSA", false), ("noPhis", true), ("noVRegs", true)] {
        func.restate(key, value);
    }
    Ok(())
}

fn substitute(out: &mut Emitter, id: Inst, survey: &Survey, physical: impl Fn(&Function, RegOperand) -> PhysReg) {
    for index in 0..out.func.inst(id).operands().len() {
        let (func, inst) = (&*out.func, out.func.inst(id));
        let Operand::Reg(old) = inst.operands()[index] else { continue };
        let (mut reg, mut flags) = (physical(func, old), old.flags - RegFlags::KILLED - RegFlags::SHOWS_TYPE);
        if let Some(vreg) = old.virtual_reg().filter(|_| old.is_def()) {
            let is_dead = !survey.wanted[vreg].overlaps(func.lane_mask(old));
            flags.remove(RegFlags::UNDEF);
            flags.set(RegFlags::DEAD, is_dead);
            // An unread mask need go nowhere, though VCC may yet allow a shorter encoding.
            if is_dead
                && is_mask_operand(inst, index)
                && !(reg == func.target.wave.vcc() && inst.opcode().as_e32().is_some())
            {
                reg = PhysReg::NULL.slice(0, reg.lanes());
            }
        }
        out.func.operands_mut(id)[index] = RegOperand { flags, spelled_tie: old.spelled_tie, ..reg.into() }.into();
    }
    out.keep(id);
}

fn copy(out: &mut Emitter, id: Inst, to: PhysReg, from: PhysReg, lanes: LaneMask) -> Result<(), Diagnostic> {
    if to.lane_range().start == from.lane_range().start {
        return Ok(());
    }
    let pairs_up = |piece: &Piece| [to, from].iter().all(|&reg| (first_lane(reg) + piece.first).is_multiple_of(4));
    let pieces = pieces::split(lanes, if to.is_vector() { 1 } else { 2 }).flat_map(|piece| {
        let step = if pairs_up(&piece) { piece.lanes } else { piece.lanes.min(2) };
        (piece.first..piece.first + piece.lanes).step_by(step as usize).map(move |first| Piece { first, lanes: step })
    });
    for piece in pieces::in_safe_order(pieces, to > from) {
        let (to, from) = (to.slice(piece.first, piece.lanes), from.slice(piece.first, piece.lanes));
        let refusal =
            || out.func.inst(id).diagnostic(Kind::Unsupported, format!("no instruction copies `{from}` to `{to}`"));
        let new = move_of(to, from).ok_or_else(refusal)?;
        out.emit(new);
    }
    Ok(())
}

fn move_of(to: PhysReg, from: PhysReg) -> Option<NewInst> {
    let (opcode, from) = match (to.is_vector(), from.is_vector(), to.lanes()) {
        _ if to == PhysReg::SCC || from == PhysReg::SCC => return None,
        (true, true, 1) => (op::V_MOV_B16_t16_e64, from),
        (true, false, 1) if !from.is_high_half() => (op::V_MOV_B16_t16_e64, from.first_dword()),
        (true, _, 2) => (op::V_MOV_B32_e32, from),
        (false, false, 2) => (op::S_MOV_B32, from),
        (false, false, 4) => (op::S_MOV_B64, from),
        _ => return None,
    };
    Some(NewInst::alu(opcode, [from.into()]).defining(to))
}
