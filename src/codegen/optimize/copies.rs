//! Makes each use name the earliest register of its bank that holds the same lanes.
//!
//! It sees through COPY, REG_SEQUENCE, INSERT_SUBREG and PHIs of one value. Within a bank that is
//! right on every path, whatever EXEC does between the copy and the use.
//!
//! ```text
//! %p = REG_SEQUENCE %a, sub0, %b, sub1
//! %c = COPY %p.sub1                      =>   V_NOT_B32 %b
//! V_NOT_B32 %c
//! ```

use crate::analysis::operand_fits;
use crate::codegen::values::{Piece, Value, Values, is_plain};
use crate::ir::{Function, Inst, InstRef, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{Family, Role, SubReg, op};

pub(crate) fn run(func: &mut Function) {
    let values = Values::new(func);
    let mut phis = Vec::new();
    for inst in Vec::from_iter(func.all_insts().map(|inst| inst.id)) {
        propagate(func, &values, inst);
        if func.inst(inst).is_phi() {
            phis.push(inst);
        } else if let Some(copy) = as_copy(func.inst(inst), &values) {
            func.replace_inst(inst, &copy);
        }
    }
    // Their inputs from back edges have been simplified since.
    phis.into_iter().for_each(|phi| propagate(func, &values, phi));
}

fn propagate(func: &mut Function, values: &Values, inst: Inst) {
    for index in func.inst(inst).opcode().result_count()..func.inst(inst).operands().len() {
        if let Some(earlier) = earlier_operand(func.inst(inst), index, values) {
            func.operands_mut(inst)[index] = earlier.into();
        }
    }
}

fn earlier_operand(inst: InstRef, index: usize, values: &Values) -> Option<RegOperand> {
    let func = inst.func;
    let operand = inst.operands()[index].reg().filter(|reg| reg.reads() && !reg.is(RegFlags::IMPLICIT))?;
    values.def(func, operand.virtual_reg()?).filter(|&def| only_moves(def) || def.opcode() == op::IMPLICIT_DEF)?;
    let piece = Piece::of(func, operand)?;
    let bank = func.class(piece.vreg).bank();
    let Some(source) = values.trace(func, piece, |vreg| func.class(vreg).bank() == bank) else {
        // Other instructions keep a definition to read, since their result may not depend on it.
        return only_moves(inst).then(|| operand.with(RegFlags::UNDEF));
    };
    let earlier = (source != piece).then(|| source.operand(func))??;
    inst.spec(index).is_none_or(|spec| operand_fits(func, spec, earlier.into())).then_some(earlier)
}

fn only_moves(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG | op::COPY)
}

/// A COPY for an instruction that only passes a register on.
fn as_copy(inst: InstRef, values: &Values) -> Option<NewInst> {
    let source = match inst.opcode().family() {
        Family::REG_SEQUENCE => reassembled(inst)?,
        Family::S_MOV_B32 | Family::S_MOV_B64 | Family::V_MOV_B32 | Family::V_MOV_B16 => {
            let is_ordinary = super::is_movable(inst) && is_plain(inst);
            inst.reg(Role::Src0).filter(|source| is_ordinary && source.virtual_reg().is_some())?
        }
        Family::V_READFIRSTLANE_B32 => scalar_behind(inst, values)?,
        _ => return None,
    };
    Some(NewInst::copy(inst.result()?, source))
}

/// The register whose parts a REG_SEQUENCE puts back as they were. It may fill undefined slots too.
fn reassembled(sequence: InstRef) -> Option<RegOperand> {
    let (func, result) = (sequence.func, sequence.result()?);
    let mut parts = sequence.explicit_operands()[1..].chunks_exact(2).filter_map(|part| match *part {
        [Operand::Reg(source), Operand::SubReg(slot)] if source.reads() => Some((source, slot)),
        _ => None,
    });
    let whole_behind = |(source, slot): (RegOperand, SubReg)| {
        let piece = Piece::of(func, source)?;
        Some(Piece { offset: piece.offset.checked_sub(slot.offset())?, lanes: func.lanes(result), ..piece })
    };
    let whole = whole_behind(parts.next()?)?;
    let is_same_bank = func.class(whole.vreg).bank() == func.bank(result.reg);
    (is_same_bank && parts.all(|part| whole_behind(part) == Some(whole))).then(|| whole.operand(func))?
}

/// The SGPR that the same block has just spread over the threads.
fn scalar_behind(read: InstRef, values: &Values) -> Option<RegOperand> {
    let Value::Held(piece) = values.of(read.func, read.get(Role::Src0)?)? else { return None };
    let is_local = values.block(piece.vreg) == values.block(read.result()?.virtual_reg()?);
    (is_local && read.func.class(piece.vreg).is_sgpr()).then(|| piece.operand(read.func))?
}
