//! The checks on a single instruction: allocation changed nothing but its registers, and those can be encoded.

use super::moves::constant_of;
use crate::analysis::LaneTransfer;
use crate::ir::{Block, Function, InstRef, Operand, RegFlags, RegOperand};
use crate::source::{Diagnostic, Kind};
use crate::target::{File, Flags, Isa, PhysReg, RegClass, Wave};

/// Whether an instruction of the input must survive allocation. Copies and moves of constants need not.
pub(super) fn must_stay(inst: InstRef) -> bool {
    let names_constant =
        constant_of(inst).is_some() && inst.result().is_some_and(|result| result.virtual_reg().is_some());
    !(names_constant || inst.is_debug() || LaneTransfer::of(inst).is_some())
}

pub(super) fn fault(inst: InstRef, message: impl std::fmt::Display) -> Diagnostic {
    inst.diagnostic(Kind::Finding, format!("wrong allocation: {message}"))
        .with_help("this is a fault in mirlane; please report it")
}

pub(super) fn check_block(before: &Function, after: &Function, block: Block) -> Result<(), Diagnostic> {
    let mut expected = before.block_insts(block).filter(|inst| must_stay(*inst)).peekable();
    for new in after.block_insts(block) {
        for (index, operand) in new.regs() {
            let report = |problem| fault(new, format_args!("`{}` {problem}", after.show(operand)));
            check_operand(new, index, operand).map_err(report)?;
        }
        if let Some(old) = expected.next_if(|old| old.id == new.id).filter(|&old| !is_same(old, new)) {
            return Err(fault(old, "this instruction changed"));
        }
    }
    expected.next().map_or(Ok(()), |missing| Err(fault(missing, "this instruction is missing, or out of order")))
}

fn is_same(old: InstRef, new: InstRef) -> bool {
    let kept = RegFlags::DEF | RegFlags::IMPLICIT | RegFlags::EARLY_CLOBBER;
    let corresponds = |pair: (&Operand, &Operand)| match pair {
        (&Operand::Reg(a), &Operand::Reg(b)) => {
            let is_pinned = a.physical_reg().is_some();
            a.flags & kept == b.flags & kept
                && old.func.lanes(a) == new.func.lanes(b)
                && (!is_pinned || a.reg == b.reg)
                && old.func.bank(a.reg) == new.func.bank(b.reg)
        }
        (a, b) => a == b,
    };
    let (olds, news) = (old.operands(), new.operands());
    old.opcode() == new.opcode() && olds.len() == news.len() && olds.iter().zip(news).all(corresponds)
}

fn check_operand(inst: InstRef, index: usize, operand: RegOperand) -> Result<(), &'static str> {
    let reg = operand.physical_reg().ok_or("is still virtual")?;
    let class = inst.spec(index).and_then(|spec| spec.class(inst.func.target.wave));
    // A 16-bit operand may name a whole register, and take its low half.
    let fits = |class: RegClass| class.lanes() != reg.lanes() && class.lanes() == 1 || class.contains(reg);
    let is_tied_elsewhere =
        |def: usize| inst.operands().get(def).and_then(|def| def.reg()).is_none_or(|def| def.reg != operand.reg);
    let mut sources =
        inst.regs().filter(|&(at, other)| other.reads() && other.overlaps(reg) && inst.tied_def(at) != Some(index));
    let is_mask = |at| inst.is(Flags::VALU) && inst.spec(at).is_some_and(|spec| spec.is_thread_mask());
    match () {
        _ if !exists(inst.isa(), reg) => Err("is no register of this chip"),
        _ if reg != PhysReg::NONE && !class.is_none_or(fits) => Err("is not in the operand's class"),
        _ if inst.tied_def(index).is_some_and(is_tied_elsewhere) => Err("is not the result that it is tied to"),
        _ if operand.is_use() => Ok(()),
        _ if inst
            .regs()
            .any(|(at, other)| at < index && other.is_def() && other.overlaps(reg) && reg.place().is_some()) =>
        {
            Err("overlaps another result")
        }
        _ if operand.is(RegFlags::EARLY_CLOBBER) && sources.next().is_some() => {
            Err("is written before a source in it is read")
        }
        _ if inst.func.target.wave == Wave::W64 && is_mask(index) && sources.any(|(at, _)| !is_mask(at)) => {
            Err("gets the mask of the first 32 threads before the others read it")
        }
        _ => Ok(()),
    }
}

fn exists(isa: &Isa, reg: PhysReg) -> bool {
    let dwords = reg.lanes().div_ceil(2);
    let is_dword_aligned = reg.lanes() == 1 || !reg.is_high_half();
    is_dword_aligned
        && match reg.place() {
            Some((File::SGPR, first)) => {
                first + dwords <= isa.limits.sgprs && first % dwords.next_power_of_two().min(4) == 0
            }
            Some((File::VGPR, first)) => first + dwords <= isa.limits.vgprs,
            _ => !reg.is_vector(),
        }
}
