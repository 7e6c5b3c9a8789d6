//! Marks a definition `dead`, and a use `undef`, when none of its lanes is both defined and used.
//!
//! It takes selected MIR for any chip, width-exact or not, and changes nothing but flags.
//!
//! ```text
//! %1:vgpr_16 = V_MUL_F16 ...                 dead %1:vgpr_16 = V_MUL_F16 ...
//! %2 = REG_SEQUENCE %0, lo16, %1, hi16  =>   %2 = REG_SEQUENCE %0, lo16, undef %1, hi16
//! GLOBAL_STORE_SHORT ..., %2.lo16            GLOBAL_STORE_SHORT ..., %2.lo16
//! ```

use rustc_hash::FxHashMap;

use crate::analysis::{FlagPolicy, Lanes, Site};
use crate::ir::{Function, IdVec, Inst, InstRef, Operand, RegFlags, RegOperand, VReg};
use crate::source::Diagnostic;
use crate::target::{Flags, LaneMask, op};
use crate::verify;

pub(super) fn run(func: &mut Function) -> Result<(), Diagnostic> {
    verify::require_selected(func)?;
    let lanes = Lanes::new(func, FlagPolicy::Obey);
    // Most registers are wholly defined and wholly used. Only a copy can then fail to need one.
    let is_whole = |vreg| lanes.live(vreg) == func.class(vreg).lane_mask();
    let whole: IdVec<VReg, bool> = func.vregs.ids().map(is_whole).collect();
    let mut marks = Vec::new();
    func.for_each_working_inst(|inst| {
        let is_alu = inst.is(Flags::VALU | Flags::SALU);
        for (index, operand) in inst.regs() {
            let is_plain = operand.is_def() || is_alu && operand.sub.is_whole();
            if !(is_plain && operand.virtual_reg().is_some_and(|vreg| whole[vreg])) {
                let site = Site::new(inst.id, index);
                marks.extend(earned_flags(&lanes, inst, site, operand).map(|flags| (site, flags)));
            }
        }
    });
    for (site, flags) in marks {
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

fn earned_flags(lanes: &Lanes, inst: InstRef, site: Site, operand: RegOperand) -> Option<RegFlags> {
    let (func, vreg) = (inst.func, operand.virtual_reg()?);
    if operand.is_def() {
        // As in LLVM, an IMPLICIT_DEF that something reads keeps no flag. It emits no code either way.
        let needed = if inst.opcode() == op::IMPLICIT_DEF { lanes.used[vreg] } else { lanes.live(vreg) };
        // A partial definition reads the rest of its register unless it says `undef`.
        let flags = if operand.sub.is_whole() { RegFlags::DEAD } else { RegFlags::DEAD | RegFlags::UNDEF };
        return needed.is_empty().then_some(flags);
    }
    (!lanes_that_count(func, lanes, site).overlaps(lanes.defined[vreg])).then_some(RegFlags::UNDEF)
}

/// The lanes of a use that keep it from being `undef`. LLVM judges the register that is inserted into or
/// extracted from by all of its used lanes, and lit tests hold us to that.
fn lanes_that_count(func: &Function, lanes: &Lanes, site: Site) -> LaneMask {
    let (demand, operand) = (lanes.demand(func, site), site.operand(func));
    let is_container =
        site.index() == 1 && matches!(func.inst(site.inst).opcode(), op::INSERT_SUBREG | op::EXTRACT_SUBREG);
    match operand.virtual_reg() {
        Some(vreg) if is_container && !demand.is_empty() => lanes.used[vreg] & func.lane_mask(operand),
        _ => demand,
    }
}

/// A header's operands sum up its members': `dead` if they say so, and `undef` if none of them reads.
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
