//! Leaves SSA form: turns PHIs, REG_SEQUENCEs, INSERT_SUBREGs and tied operands into plain copies.
//!
//! Each PHI gets a temporary that every predecessor writes and the PHI's block reads. Nothing else touches that
//! temporary, so the copies can run in any order, and no edge needs to be split. Splitting would be wrong for the edge
//! on which waiting threads reach a join, because those threads are inactive there.
//!
//! ```text
//! bb.2:                                          bb.0:  %c = COPY %a     ; before the terminators
//!   %p = PHI %a, %bb.0, %b, %bb.1                bb.1:  %c = COPY %b
//!   $exec_lo = S_OR_B32 $exec_lo, %saved    =>   bb.2:  $exec_lo = S_OR_B32 $exec_lo, %saved
//!   %r = V_FMAC_F32_e32 %x, %y, %p                      %p = COPY %c     ; once all threads are back
//!                                                       %r = COPY %p
//!                                                       %r = V_FMAC_F32_e32 %x, %y, %r
//! ```

use smallvec::SmallVec;

use super::pieces;
use crate::analysis::{LaneTransfer, Lists};
use crate::codegen::exec_restores::reconvergence_end;
use crate::ir::{Block, Emitter, Function, IdSet, Inst, InstRef, NewInst, Operand, RegOperand, VReg};
use crate::source::{Diagnostic, Kind, Span};
use crate::target::{Bank, Flags, SubReg, op};

#[derive(Clone, Copy)]
struct PhiCopy {
    to: RegOperand,
    from: RegOperand,
    origin: Span,
}

/// Returns the PHI temporaries.
pub(super) fn leave_ssa(func: &mut Function, layout: &[Block]) -> Result<IdSet<VReg>, Diagnostic> {
    let mut phi_temps = IdSet::with_capacity(2 * func.vregs.len());
    let [mut entering, mut leaving] = [1, 2].map(|per_block| Vec::with_capacity(per_block * layout.len()));
    for &block in layout {
        plan_phis(func, block, &mut phi_temps, &mut entering, &mut leaving);
    }
    let (entering, leaving) = (Lists::new(func.blocks.len(), &entering), Lists::new(func.blocks.len(), &leaving));

    let mut defined = IdSet::with_capacity(func.vregs.len());
    let (mut out, mut insts) = (Emitter::new(func), Vec::new());
    for &block in layout {
        let (joined, terminators) = (reconvergence_end(out.func, block), out.func.terminators_start(block));
        insts.clone_from(&out.func.blocks[block].insts);
        out.insts.reserve(insts.len() + insts.len() / 4 + leaving[block].len());
        let mut list = |copies: &[PhiCopy], bank: Option<Bank>, insts: &[Inst]| {
            for copy in copies {
                if bank.is_none_or(|bank| out.func.bank(copy.to.reg) == bank) {
                    out.origin = copy.origin;
                    out.emit(NewInst::copy(copy.to, copy.from));
                }
            }
            insts.iter().try_for_each(|&inst| expand(&mut out, inst, &mut defined))
        };
        list(&entering[block], Some(Bank::Sgpr), &insts[..joined])?;
        list(&entering[block], Some(Bank::Vgpr), &insts[joined..terminators])?;
        list(&leaving[block], None, &insts[terminators..])?;
        out.finish(block);
    }
    Ok(phi_temps)
}

fn require_ssa(inst: InstRef, defined: &mut IdSet<VReg>) -> Result<(), Diagnostic> {
    for (index, vreg, &operand) in inst.virtual_regs() {
        let class = inst.func.class(vreg);
        let problem = if !matches!(class.bank(), Bank::Sgpr | Bank::Vgpr) {
            "is neither an SGPR nor a VGPR"
        } else if !operand.sub.fits(class.lanes()) {
            "names lanes that its register lacks"
        } else if operand.is_def() && !(operand.sub.is_whole() && defined.insert(vreg)) {
            "is not in SSA form"
        } else if operand.is_def() && inst.is(Flags::TERMINATOR) {
            "is defined by a terminator"
        } else {
            continue;
        };
        let message = format!("cannot allocate `{}`, which {problem}", inst.func.show(operand));
        return Err(inst.operand_diagnostic(index, Kind::Unsupported, message));
    }
    Ok(())
}

fn plan_phis(
    func: &mut Function,
    block: Block,
    phi_temps: &mut IdSet<VReg>,
    entering: &mut Vec<(Block, PhiCopy)>,
    leaving: &mut Vec<(Block, PhiCopy)>,
) {
    for position in 0..func.phis(block).count() {
        let phi = func.blocks[block].insts[position];
        let Some((to, result)) = func.inst(phi).result().and_then(|to| Some((to, to.virtual_reg()?))) else { continue };
        let origin = func.inst(phi).text().origin;
        if let [_, Operand::Reg(from), _] = *func.inst(phi).operands()
            && func.bank(from.reg) == func.bank(to.reg)
        {
            entering.push((block, PhiCopy { to, from, origin }));
            continue;
        }
        let phi_temp = func.new_vreg(func.class(result));
        phi_temps.insert(phi_temp);
        entering.push((block, PhiCopy { to, from: phi_temp.into(), origin }));
        let incoming = func.inst(phi).incoming();
        leaving.extend(incoming.map(|(_, from, source)| (source, PhiCopy { to: phi_temp.into(), from, origin })));
    }
}

fn expand(out: &mut Emitter, id: Inst, defined: &mut IdSet<VReg>) -> Result<(), Diagnostic> {
    let inst = out.func.inst(id);
    if inst.is_debug() {
        return Ok(());
    }
    require_ssa(inst, defined)?;
    out.origin = inst.text().origin;
    match inst.opcode() {
        op::REG_SEQUENCE | op::INSERT_SUBREG if let Some(transfer) = LaneTransfer::of(inst) => {
            for (to, from) in part_copies(inst, transfer) {
                out.emit(NewInst::copy(to, from));
            }
        }
        _ if inst.is_phi() => {}
        _ if has_ties(inst) => untie(out, id),
        _ => out.keep(id),
    }
    Ok(())
}

/// The copies that replace a REG_SEQUENCE or an INSERT_SUBREG, each as a destination and a source.
fn part_copies(inst: InstRef, transfer: LaneTransfer) -> SmallVec<[(RegOperand, RegOperand); 4]> {
    let mut copies = SmallVec::new();
    for moved in transfer.moves().filter(|moved| moved.source.reads()) {
        let whole = moved.filled.count() == moved.slot_lanes;
        match SubReg::at(moved.to, moved.slot_lanes)
            .filter(|_| whole && moved.slot_lanes < inst.func.lanes(transfer.result))
        {
            Some(slot) => copies.push((RegOperand { sub: slot, ..transfer.result }, moved.source)),
            None => copies.extend(pieces::split(moved.filled, 1).map(|piece| {
                let source = pieces::LaneRun { first: piece.first - moved.to, ..piece };
                (piece.of(inst.func, transfer.result), source.of(inst.func, moved.source))
            })),
        }
    }
    copies
}

fn has_ties(inst: InstRef) -> bool {
    inst.desc().operands().iter().any(|spec| spec.tied_to.is_some())
        || inst.regs().any(|(_, operand)| operand.spelled_tie.is_some())
}

/// Copies each tied source into its result before the instruction, and makes the instruction read the result instead.
fn untie(out: &mut Emitter, id: Inst) {
    for index in 0..out.func.inst(id).operands().len() {
        let inst = out.func.inst(id);
        let tied = inst
            .tied_def(index)
            .and_then(|def| Some((inst.operands().get(def)?.reg()?, inst.operands()[index].reg()?)));
        let Some((result, source)) = tied.filter(|(result, source)| result.reg != source.reg) else { continue };
        if source.reads() {
            out.emit(NewInst::copy(result.as_use(), source));
        }
        out.func.operands_mut(id)[index] = RegOperand { reg: result.reg, sub: result.sub, ..source }.into();
    }
    out.keep(id);
}
