//! Renumbers and respells a function as llc's printer would, so that FileCheck lines written for llc still match.
//!
//! ```text
//! bb.7:                                       bb.0:
//!   successors: %bb.9(3), %bb.8(1)      =>      successors: %bb.2(0x60000000), %bb.1(0x20000000)
//!   %40:vgpr_32 = COPY $vgpr0                   %0:vgpr_32 = COPY $vgpr0
//! ```

use crate::ir::{Edge, Function, Id, Reg, RegFlags, VRegName};
use crate::target::{Flags, PhysReg};

const CERTAIN: u64 = 1 << 31;

/// Changes names and spellings to those that llc would print. The meaning stays.
pub(crate) fn restyle(func: &mut Function) {
    // Ids follow the order of first mention, as llc's numbers do.
    for vreg in func.vregs.ids() {
        if let VRegName::Number(number) = &mut func.vregs[vreg].name {
            *number = vreg.index() as u64;
        }
    }
    for (number, &block) in (0..).zip(&func.layout) {
        func.blocks[block].number = number;
        normalize(&mut func.blocks[block].successors);
    }
    let name = func.name.clone();
    if super::embedded::quoted_if_needed(&name) == name {
        func.mark_edited("name");
    }
    func.mark_edited("registers");

    let vcc = Reg::Physical(func.target.wave.vcc());
    for inst in Vec::from_iter(func.all_insts().filter(|inst| !inst.is_inline_asm()).map(|inst| inst.id)) {
        for index in 0..func.inst(inst).operands().len() {
            let (spec, is_generic) = (func.inst(inst).spec(index), func.inst(inst).is(Flags::GLOBAL_ISEL));
            let Some(operand) = func.operands_mut(inst)[index].reg_mut() else { continue };
            operand.spelled_tie = operand.spelled_tie.filter(|&tie| Some(tie) != spec.and_then(|spec| spec.tied_to));
            if spec.is_some_and(|spec| spec.early_clobber) {
                operand.flags |= RegFlags::EARLY_CLOBBER;
            }
            if !is_generic {
                operand.flags |= RegFlags::SHOWS_TYPE;
            }
            if operand.is(RegFlags::IMPLICIT) && operand.physical_reg() == Some(PhysReg::VCC) {
                operand.reg = vcc;
            }
        }
    }
}

/// Scales the probabilities to add up to one.
fn normalize(edges: &mut [Edge]) {
    let total: u64 = edges.iter().filter_map(|edge| edge.probability).map(u64::from).sum();
    let count = edges.len() as u64;
    for edge in edges {
        let (share, whole) = if total == 0 { (1, count) } else { (edge.probability.unwrap_or(0).into(), total) };
        edge.probability = Some(((share * CERTAIN + whole / 2) / whole) as u32);
    }
}
