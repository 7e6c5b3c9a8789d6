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

use crate::analysis::{DefUse, FlagPolicy, Lanes, Site};
use crate::ir::{Function, Inst, Operand, RegFlags};
use crate::source::Diagnostic;
use crate::target::{Flags, LaneMask, op};
use crate::verify;

pub(super) fn run(func: &mut Function) -> Result<(), Diagnostic> {
    verify::require_selected(func)?;
    let def_use = DefUse::new(func);
    let lanes = Lanes::new(func, &def_use, FlagPolicy::Obey);
    for vreg in func.vregs.ids() {
        let is_whole = lanes.defined[vreg] == func.class(vreg).lane_mask();
        for &site in &def_use.uses[vreg] {
            let plainly_reads =
                is_whole && func.inst(site.inst).is(Flags::VALU | Flags::SALU) && site.operand(func).sub.is_whole();
            if !plainly_reads && !lanes_that_count(func, &lanes, site).overlaps(lanes.defined[vreg]) {
                add_flags(func, site, RegFlags::UNDEF);
            }
        }
        // As in LLVM, an IMPLICIT_DEF that something reads keeps no flag. It emits no code either way.
        let is_placeholder = def_use.defining_inst(func, vreg).is_some_and(|def| def.opcode() == op::IMPLICIT_DEF);
        let needed = if is_placeholder { lanes.used[vreg] } else { lanes.live(vreg) };
        if needed.is_empty() {
            for &site in &def_use.defs[vreg] {
                // A partial definition reads the rest of its register unless it says `undef`.
                let is_partial = !site.operand(func).sub.is_whole();
                add_flags(func, site, if is_partial { RegFlags::DEAD | RegFlags::UNDEF } else { RegFlags::DEAD });
            }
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

fn add_flags(func: &mut Function, site: Site, flags: RegFlags) {
    if let Operand::Reg(operand) = &mut func.operands_mut(site.inst)[site.index()] {
        operand.flags |= flags;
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
