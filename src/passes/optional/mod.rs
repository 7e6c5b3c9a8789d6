//! The driver and the helpers that the optional passes share.
//!
//! Each pass takes GFX11 SSA, ideally from after the copy fixer, and adds only legal, width-exact instructions. It
//! leaves a remark at each place where it considered a change, and makes no change without one.

mod replacement;
#[cfg(test)]
pub(crate) mod testing;
mod use_counts;

use std::fmt::Display;

pub(super) use replacement::{Replacement, literal};
pub(super) use use_counts::UseCounts;

use crate::analysis::{DefUse, LaneTransfer, is_pure, moved_constant};
use crate::ir::{Function, Inst, InstRef, RegFlags};
use crate::source::{Diagnostic, Kind};
use crate::target::{Capability, Family, Flags, PhysReg, op};
use crate::verify;

/// Collects the remarks of one pass: what it changed, and why it left other candidates alone.
pub(super) struct Remarks {
    pass: &'static str,
    notes: Vec<Diagnostic>,
    has_applied: bool,
}

impl Remarks {
    pub fn applied(&mut self, at: InstRef, what: impl Display) {
        self.has_applied = true;
        self.declined(at, what);
    }

    pub fn declined(&mut self, at: InstRef, why: impl Display) {
        self.notes.push(at.diagnostic(Kind::Remark, format!("{}: {why}", self.pass)));
    }
}

/// Checks that `func` is suitable, and then runs `work`, the body of the pass named `pass`.
pub(super) fn run(
    pass: &'static str,
    func: &mut Function,
    work: fn(&mut Function, &DefUse, &mut Remarks),
) -> Result<(), Diagnostic> {
    verify::require(func, Capability::Optimize)?;
    verify::require_valid_widths(func)?;
    let def_use = DefUse::new(func);
    if let Some(inst) = first_outside_ssa(func, &def_use) {
        let error = func.inst(inst).diagnostic(Kind::Unsupported, format!("`{pass}` needs SSA form without bundles"));
        return Err(error.with_help("give it the MIR from `llc -stop-before=si-fix-sgpr-copies`"));
    }
    let mut remarks = Remarks { pass, notes: Vec::new(), has_applied: false };
    let switch = func.all_insts().find(|&inst| revives_threads(inst));
    match switch {
        Some(inst) => remarks.declined(inst, "left the function alone, since its inactive threads' values matter"),
        None => work(func, &def_use, &mut remarks),
    }
    if remarks.has_applied {
        // The pass may have added a use after one that is marked `killed`, so clear that flag on virtual registers.
        func.edit_regs(|operand| {
            operand.flags.set(RegFlags::KILLED, operand.is(RegFlags::KILLED) && operand.virtual_reg().is_none())
        });
    }
    remarks.notes.sort_by_key(|note| note.labels().first().map(|(span, _)| span.start));
    func.notes.append(&mut remarks.notes);
    Ok(())
}

fn first_outside_ssa(func: &Function, def_use: &DefUse) -> Option<Inst> {
    let redefines = |inst: InstRef| {
        inst.defs().any(|def| !def.sub.is_whole() || def.virtual_reg().is_some_and(|vreg| def_use.defs[vreg].len() > 1))
    };
    func.all_insts().find(|&inst| inst.is_bundled() || redefines(inst)).map(|inst| inst.id)
}

/// Whether `inst` belongs to whole-wave or whole-quad mode, in which earlier instructions also run for inactive
/// threads.
fn revives_threads(inst: InstRef) -> bool {
    inst.opcode().is_mode_copy()
        || matches!(inst.opcode().family(), Family::V_SET_INACTIVE_B32 | Family::SI_INIT_WHOLE_WAVE)
}

/// An estimate of how many machine instructions `inst` becomes. Copies and constants count as zero, since they are
/// usually coalesced or folded.
pub(super) fn length(inst: InstRef) -> u32 {
    use Family::*;
    match inst.opcode().family() {
        _ if LaneTransfer::of(inst).is_some() || inst.is(Flags::META) || moved_constant(inst).is_some() => 0,
        S_ADD_U64_PSEUDO | S_SUB_U64_PSEUDO | V_ADD_U64_PSEUDO | V_SUB_U64_PSEUDO | V_CNDMASK_B64_PSEUDO => 2,
        _ => 1,
    }
}

/// Whether `inst` is arithmetic or a copy that can be removed once nothing reads its virtual results.
pub(super) fn is_removable(inst: InstRef) -> bool {
    (inst.is(Flags::VALU | Flags::SALU) || LaneTransfer::of(inst).is_some())
        && is_pure(inst)
        && inst.opcode() != op::PHI
        && inst.defs().all(|def| def.virtual_reg().is_some() || def.is(RegFlags::DEAD) && !def.overlaps(PhysReg::EXEC))
}

/// `1 thing` or `2 things`.
pub(super) fn counted(count: impl TryInto<u64>, thing: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
