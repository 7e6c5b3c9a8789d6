//! How far through the back end a function has come, judged from the function itself.
//!
//! Its form settles most of that. But a fault can look just like another stage: a copy that the
//! fixer missed, a missing wait, a second definition. There the traces of neighbouring passes
//! decide, unless the caller knows.

use std::fmt;

use super::illegal_copies;
use crate::analysis::{DefUse, Site};
use crate::ir::{Function, InstRef, Operand, Property, RegFlags, RegOperand, SymbolKind};
use crate::target::{Flags, op};

/// A fixer that has run may have missed this many copies. With more, it has not run.
const MOST_MISSED: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// SSA as instruction selection leaves it: an SGPR may still hold a VGPR's value.
    Selected,
    /// SSA after the copy fixer.
    Fixed,
    /// Virtual registers that may have several definitions, and no PHIs.
    OutOfSsa,
    /// Physical registers only, before waits are inserted.
    Allocated,
    /// Physical registers only, with all the waits that the code needs.
    Final,
}

impl Stage {
    pub const ALL: [Self; 5] = [Self::Selected, Self::Fixed, Self::OutOfSsa, Self::Allocated, Self::Final];

    /// The name in `--stage` and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Selected => "selected",
            Self::Fixed => "fixed",
            Self::OutOfSsa => "out-of-ssa",
            Self::Allocated => "allocated",
            Self::Final => "final",
        }
    }

    pub fn is_ssa(self) -> bool {
        self <= Self::Fixed
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Selected => "as selected",
            Self::Fixed => "after the copy fixer",
            Self::OutOfSsa => "out of SSA",
            Self::Allocated => "allocated",
            Self::Final => "final code",
        })
    }
}

/// A function's stage. If it is a guess, what would be fine at the stage next to it is a mere warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Staging {
    pub stage: Stage,
    pub is_guess: bool,
}

impl Staging {
    /// `hint` chooses among the stages that the function's form allows.
    pub fn of(func: &Function, def_use: &DefUse, hint: Option<Stage>) -> Self {
        let has_vregs = func.vregs.ids().any(|vreg| !def_use.defs[vreg].is_empty() || !def_use.uses[vreg].is_empty());
        if !has_vregs {
            let by_hint = |hint: Stage| Self::known(hint.max(Stage::Allocated));
            return hint.map_or_else(|| Self::of_physical(func), by_hint);
        }
        match (Self::past_ssa(func, def_use, hint), hint) {
            (Some(staging), _) => staging,
            (None, Some(hint)) => Self::known(hint.min(Stage::Fixed)),
            (None, None) => Self::of_ssa(func),
        }
    }

    /// `None` if a second definition of a register would be a fault.
    fn past_ssa(func: &Function, def_use: &DefUse, hint: Option<Stage>) -> Option<Self> {
        if func.all_insts().any(InstRef::is_phi) {
            return None;
        }
        if let Some(is_ssa) = func.property(Property::IsSsa).or((hint == Some(Stage::OutOfSsa)).then_some(false)) {
            return (!is_ssa).then_some(Self::known(Stage::OutOfSsa));
        }
        let is_partial = |site: &Site| !site.operand(func).sub.is_whole();
        let all_defs = func.vregs.ids().map(|vreg| &def_use.defs[vreg]);
        let unlike_ssa: Vec<_> =
            all_defs.filter(|defs| defs.len() > 1 || defs.iter().any(is_partial)).flatten().collect();
        let replaces_phi = |site: &&Site| {
            let inst = func.inst(site.inst);
            let is_copy = matches!(inst.opcode(), op::COPY | op::IMPLICIT_DEF) || inst.is(Flags::TERMINATOR);
            is_copy && !is_partial(site) && func.layout.len() > 1
        };
        // These outlive SSA only for as long as the copies that replaced PHIs are all that breaks it.
        let has_sequences = func.all_insts().any(|inst| matches!(inst.opcode(), op::REG_SEQUENCE | op::INSERT_SUBREG));
        if unlike_ssa.is_empty() || has_sequences && !unlike_ssa.iter().all(replaces_phi) {
            return None;
        }
        let is_tied = |site: &Site| {
            let inst = func.inst(site.inst);
            inst.regs().any(|(index, _)| inst.tied_def(index) == Some(site.index()))
        };
        let is_deliberate = func.property(Property::NoPhis) == Some(true)
            || unlike_ssa.iter().any(replaces_phi)
            || unlike_ssa.iter().any(|site| is_partial(site) || is_tied(site));
        Some(Self { stage: Stage::OutOfSsa, is_guess: !is_deliberate })
    }

    fn known(stage: Stage) -> Self {
        Self { stage, is_guess: false }
    }

    fn of_ssa(func: &Function) -> Self {
        match func.all_insts().filter(|&inst| illegal_copies::needs_the_fixer(inst)).take(MOST_MISSED + 1).count() {
            0 => Self::known(Stage::Fixed),
            ..=MOST_MISSED if func.all_insts().any(postdates_selection) => Self { stage: Stage::Fixed, is_guess: true },
            _ => Self::known(Stage::Selected),
        }
    }

    fn of_physical(func: &Function) -> Self {
        let is_renamable = |(_, operand): (usize, RegOperand)| operand.is(RegFlags::RENAMABLE);
        if func.all_insts().any(predates_waits) {
            Self::known(Stage::Allocated)
        } else if func.all_insts().any(postdates_waits) {
            Self::known(Stage::Final)
        } else if is_from_llc(func) || func.all_insts().flat_map(InstRef::regs).any(is_renamable) {
            Self::known(Stage::Allocated)
        } else {
            Self { stage: Stage::Final, is_guess: true }
        }
    }
}

/// llc always says whether a function is in SSA, in a MIR file and in a dump. People rarely do.
pub(super) fn is_from_llc(func: &Function) -> bool {
    func.property(Property::IsSsa).is_some()
}

/// Selection puts subregister indices on copies alone, and leaves `undef` to the dead-lane pass.
fn postdates_selection(inst: InstRef) -> bool {
    let is_target_opcode = inst.is(Flags::VALU | Flags::SALU | Flags::VMEM | Flags::SMEM | Flags::DS);
    inst.regs().any(|(_, operand)| match operand.virtual_reg() {
        Some(_) if is_target_opcode => !operand.sub.is_whole(),
        Some(_) => operand.is(RegFlags::UNDEF) && !inst.is_debug(),
        None => false,
    })
}

/// The legalizer replaces fences, and leaves soft waits for the next pass.
pub(super) fn follows_memory_legalizer(func: &Function) -> bool {
    func.all_insts().any(is_soft_wait) && func.all_insts().all(|inst| inst.opcode() != op::ATOMIC_FENCE)
}

fn is_soft_wait(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::S_WAITCNT_soft | op::S_WAITCNT_VSCNT_soft)
}

fn predates_waits(inst: InstRef) -> bool {
    is_soft_wait(inst)
        || matches!(inst.opcode(), op::COPY | op::ATOMIC_FENCE)
        || inst.is(Flags::SPILL)
        || !inst.is(Flags::META) && inst.operands().iter().any(|&operand| is_stack_slot(inst.func, operand))
}

fn postdates_waits(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::S_WAITCNT | op::S_WAITCNT_VSCNT | op::S_DELAY_ALU | op::S_CLAUSE)
}

pub(super) fn is_stack_slot(func: &Function, operand: Operand) -> bool {
    matches!(operand, Operand::Symbol(id) if matches!(func.symbol(id).kind, SymbolKind::Stack { .. }))
}
