//! `detect-dead-lanes`: marks a definition `dead`, and a use `undef`, if none of its lanes is both defined and used.
//!
//! Before: selected MIR for any chip, which need not be width-exact. After: only those flags have changed.
//!
//! ```text
//! %1:vgpr_16 = V_MUL_F16 ...                 dead %1:vgpr_16 = V_MUL_F16 ...
//! %2 = REG_SEQUENCE %0, lo16, %1, hi16  =>   %2 = REG_SEQUENCE %0, lo16, undef %1, hi16
//! GLOBAL_STORE_SHORT ..., %2.lo16            GLOBAL_STORE_SHORT ..., %2.lo16
//! ```

use rustc_hash::FxHashMap;

use crate::analysis::{FlagPolicy, Lanes, Site};
use crate::ir::{Function, IdVec, Inst, Operand, RegFlags, RegOperand, VReg};
use crate::source::Diagnostic;
use crate::target::{Flags, LaneMask, op};
use crate::verify;

pub(super) fn run(func: &mut Function) -> Result<(), Diagnostic> {
    verify::require_selected(func)?;
    let lanes = Lanes::new(func, FlagPolicy::Obey);
    for (site, flags) in flags_to_add(func, &lanes) {
        if let Operand::Reg(operand) = &mut func.operands_mut(site.inst)[site.index()] {
            operand.flags |= flags;
        }
    }
    for block in func.blocks.ids() {
        for position in 0..func.blocks[block].insts.len() {
            if let [header, rest @ ..] = &func.blocks[block].insts[position..]
                && func.inst(*header).opcode() == op::BUNDLE
            {
                let members: Vec<_> = rest.iter().copied().take_while(|&inst| func.inst(inst).is_bundled()).collect();
                update_header(func, *header, &members, &lanes);
            }
        }
    }
    Ok(())
}

fn flags_to_add(func: &Function, lanes: &Lanes) -> Vec<(Site, RegFlags)> {
    // Most registers are fully defined and fully used. An operand of one can get a flag only in a copy or with a
    // subregister index.
    let is_whole: IdVec<VReg, bool> =
        func.vregs.ids().map(|vreg| lanes.live(vreg) == func.class(vreg).lane_mask()).collect();
    let (mut flags, mut dead) = (Vec::new(), Vec::new());
    func.for_each_working_inst(|inst| {
        let is_merely_passed_on = match inst.opcode() {
            op::COPY | op::PHI => !inst.result().and_then(RegOperand::virtual_reg).is_some_and(|vreg| is_whole[vreg]),
            opcode => inst.is(Flags::COPY_LIKE) || opcode == op::KILL,
        };
        for (index, vreg, operand) in inst.virtual_regs() {
            if is_whole[vreg] && (operand.is_def() || !is_merely_passed_on && operand.sub.is_whole()) {
                continue;
            }
            let site = Site::new(inst.id, index);
            if operand.is_def() && lanes.live(vreg).is_empty() {
                dead.push((vreg, site));
            } else if operand.is_use() && !lanes_that_count(func, lanes, site).overlaps(lanes.defined[vreg]) {
                flags.push((site, RegFlags::UNDEF));
            }
        }
    });
    dead.sort_by_key(|&(vreg, _)| vreg);
    // As in LLVM, an IMPLICIT_DEF that something reads is not marked `dead`. It emits no code either way.
    let is_placeholder = |defs: &[(VReg, Site)]| match *defs {
        [(vreg, only)] => func.inst(only.inst).opcode() == op::IMPLICIT_DEF && !lanes.used[vreg].is_empty(),
        _ => false,
    };
    for &(_, site) in dead.chunk_by(|a, b| a.0 == b.0).filter(|defs| !is_placeholder(defs)).flatten() {
        // A partial definition reads the rest of its register unless it says `undef`.
        let is_partial = !site.operand(func).sub.is_whole();
        flags.push((site, if is_partial { RegFlags::DEAD | RegFlags::UNDEF } else { RegFlags::DEAD }));
    }
    flags
}

/// The lanes of a use that keep it from being marked `undef`. For the base of an INSERT_SUBREG or EXTRACT_SUBREG, LLVM
/// looks at all used lanes of the register. We do the same, so that LLVM's own tests give the same output.
fn lanes_that_count(func: &Function, lanes: &Lanes, site: Site) -> LaneMask {
    let (demand, operand) = (lanes.demand(func, site), site.operand(func));
    let is_container =
        site.index() == 1 && matches!(func.inst(site.inst).opcode(), op::INSERT_SUBREG | op::EXTRACT_SUBREG);
    match operand.virtual_reg() {
        Some(vreg) if is_container && !demand.is_empty() => lanes.used[vreg] & func.lane_mask(operand),
        _ => demand,
    }
}

/// Updates the flags of a bundle header, whose operands summarize those of its members.
fn update_header(func: &mut Function, header: Inst, members: &[Inst], lanes: &Lanes) {
    let mut is_read = FxHashMap::default();
    for (_, operand) in members.iter().flat_map(|&member| func.inst(member).regs()) {
        if operand.is_use() && !operand.is(RegFlags::INTERNAL) {
            *is_read.entry(operand.reg).or_insert(false) |= operand.reads();
        }
    }
    for operand in func.operands_mut(header).iter_mut().filter_map(Operand::reg_mut) {
        let Some(vreg) = operand.virtual_reg() else { continue };
        let is_dead = lanes.live(vreg).is_empty();
        if operand.is_def() && is_dead {
            operand.flags |= RegFlags::DEAD;
        } else if operand.is_use() && (is_dead || is_read.get(&operand.reg) == Some(&false)) {
            operand.flags |= RegFlags::UNDEF;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::{parse_function, print_inst};

    #[test]
    fn outside_ssa_all_definitions_of_a_register_die_together() {
        let mut func = parse_function(
            "bb.0:
              %0:vgpr_32 = IMPLICIT_DEF
              undef %1.sub0:vreg_64 = COPY %0
              %1.sub1:vreg_64 = IMPLICIT_DEF
              S_ENDPGM 0, implicit %1",
        );
        run(&mut func).unwrap();
        let expected = [
            "%0:vgpr_32 = IMPLICIT_DEF",
            "dead undef %1.sub0:vreg_64 = COPY undef %0",
            "dead undef %1.sub1:vreg_64 = IMPLICIT_DEF",
            "S_ENDPGM 0, implicit undef %1",
        ];
        assert_eq!(Vec::from_iter(func.all_insts().map(print_inst)), expected);
    }

    #[test]
    fn a_lane_that_is_unused_after_a_copy_between_banks_is_dead_before_it() {
        let mut func = parse_function(
            "bb.0:
              %0:sreg_32 = S_MOV_B32 0
              %1:sreg_32 = S_MOV_B32 1
              %2:sreg_64 = REG_SEQUENCE %0, %subreg.sub0, %1, %subreg.sub1
              %3:vreg_64 = COPY %2
              S_ENDPGM 0, implicit %3.sub0",
        );
        run(&mut func).unwrap();
        let expected = [
            "%0:sreg_32 = S_MOV_B32 0",
            "dead %1:sreg_32 = S_MOV_B32 1",
            "%2:sreg_64 = REG_SEQUENCE %0, %subreg.sub0, undef %1, %subreg.sub1",
            "%3:vreg_64 = COPY %2",
            "S_ENDPGM 0, implicit %3.sub0",
        ];
        assert_eq!(Vec::from_iter(func.all_insts().map(print_inst)), expected);
    }
}
