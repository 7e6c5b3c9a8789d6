//! Copy propagation: makes each use read the earliest register of its bank that holds the same lanes.
//!
//! It looks through COPY, REG_SEQUENCE, INSERT_SUBREG, and PHIs that have only one value. As long as the bank stays the
//! same, that is right whatever happens to EXEC between the copy and the use.
//!
//! ```text
//! %p = REG_SEQUENCE %a, sub0, %b, sub1
//! %c = COPY %p.sub1                      =>   V_NOT_B32 %b
//! V_NOT_B32 %c
//! ```

use crate::analysis::{Piece, Value, ValueTracking, moved_operand, operand_fits};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::definitions::Definitions;
use crate::ir::{Function, Inst, InstRef, NewInst, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Family, Role, SubReg, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let values = analyses.definitions(func);
    let mut phis = Vec::with_capacity(2 * func.layout.len());
    for index in 0..func.layout.len() {
        let block = func.layout[index];
        for position in 0..func.blocks[block].insts.len() {
            let id = func.blocks[block].insts[position];
            propagate(func, values, id);
            let inst = func.inst(id);
            if inst.is_phi() {
                phis.push(id);
            } else if let Some(copy) = as_copy(inst, values) {
                func.replace_inst(id, &copy);
            }
        }
    }
    // Visit the PHIs again, because their inputs from back edges were simplified after the first visit.
    phis.into_iter().for_each(|phi| propagate(func, values, phi));
}

fn propagate(func: &mut Function, values: &Definitions, id: Inst) {
    let mut next = 0;
    while let Some((index, earlier)) = first_edit(func.inst(id), next, values) {
        func.operands_mut(id)[index] = earlier.into();
        next = index + 1;
    }
}

/// The first operand at or after `start` that can read an earlier register, and that register.
#[inline]
fn first_edit(inst: InstRef, start: usize, values: &Definitions) -> Option<(usize, RegOperand)> {
    for (index, operand) in inst.operands().iter().enumerate().skip(start) {
        if let &Operand::Reg(operand @ RegOperand { reg: Reg::Virtual(vreg), .. }) = operand
            && operand.reads()
            && !operand.is(RegFlags::IMPLICIT)
            && let Some(def) = values.def(inst.func, vreg)
            && (only_moves(def) || def.opcode() == op::IMPLICIT_DEF)
            && let Some(earlier) = earlier_operand(inst, index, operand, def, values)
        {
            return Some((index, earlier));
        }
    }
    None
}

/// The earliest register that holds what `operand` reads, which `def` has defined.
#[inline(never)]
fn earlier_operand(
    inst: InstRef,
    index: usize,
    operand: RegOperand,
    def: InstRef,
    values: &Definitions,
) -> Option<RegOperand> {
    let func = inst.func;
    // The constraints of inline assembly ask for the operand's own class.
    let piece = Piece::of(func, operand).filter(|_| !inst.is_inline_asm())?;
    let bank = func.class(piece.vreg).bank();
    let is_same_bank = |vreg| func.class(vreg).bank() == bank;
    let traced = match (def.opcode(), def.operands()) {
        // Most definitions are plain copies. One that has been visited already names the earliest register.
        (op::COPY, &[_, Operand::Reg(source)]) if source.reads() && operand.sub.is_whole() && !inst.is_phi() => {
            let source = Piece::of(func, source).filter(|source| is_same_bank(source.vreg))?;
            if source.lanes == piece.lanes { Some(source) } else { values.trace(func, piece, is_same_bank) }
        }
        _ => values.trace(func, piece, is_same_bank),
    };
    let Some(source) = traced else {
        // Only a copy gets an `undef` flag. Another instruction may have a defined result, as `x ^ x` does.
        return only_moves(inst).then(|| operand.with(RegFlags::UNDEF));
    };
    let earlier = (source != piece).then(|| source.operand(func))??;
    inst.spec(index).is_none_or(|spec| operand_fits(func, spec, earlier.into())).then_some(earlier)
}

fn only_moves(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG | op::COPY)
}

/// A COPY to replace `inst`, if it only passes a register on.
fn as_copy(inst: InstRef, values: &Definitions) -> Option<NewInst> {
    let source = match inst.opcode().family() {
        Family::REG_SEQUENCE => reassembled(inst)?,
        Family::V_READFIRSTLANE_B32 => scalar_behind(inst, values)?,
        _ => moved_operand(inst)?.reg().filter(|source| source.virtual_reg().is_some() && super::is_movable(inst))?,
    };
    Some(NewInst::copy(inst.result()?, source))
}

/// If a REG_SEQUENCE only puts the parts of one register back where they were, that register. Its other slots may be
/// undefined.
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

/// If a `V_READFIRSTLANE` reads a copy of an SGPR that the same block defines, that SGPR.
fn scalar_behind(read: InstRef, values: &Definitions) -> Option<RegOperand> {
    let Value::Held(piece) = values.value(read.func, read.get(Role::Src0)?)? else { return None };
    let is_local = values.block(piece.vreg) == values.block(read.result()?.virtual_reg()?);
    (is_local && read.func.class(piece.vreg).is_sgpr()).then(|| piece.operand(read.func))?
}
