//! Warns of a `V_READFIRSTLANE` whose source is divergent, where nothing seems to call for it.
//!
//! LLVM's copy fixer chooses a readfirstlane by cost alone, without checking uniformity. But one is right in a
//! waterfall loop, where the user can take only an SGPR, and where the program calls the intrinsic. This rule cannot
//! recognize every such case, so it only warns.

use super::checker::Checker;
use super::stage::is_from_llc;
use super::{Finding, Rule};
use crate::analysis::{LaneTransfer, Site, Strides, WorkItems};
use crate::ir::{Function, IdSet, IdVec, InstRef, Stage, VReg};
use crate::llvm_ir::IrModule;
use crate::target::{Family, Flags, PhysReg, Role, op};

pub(super) fn check(checker: &mut Checker) {
    let (func, def_use) = (checker.func, checker.def_use);
    let mut reads = func.all_insts().filter(|inst| inst.opcode() == op::V_READFIRSTLANE_B32).peekable();
    if reads.peek().is_none() || is_asked_for(func) || checker.stage == Stage::Selected && is_from_llc(func) {
        return;
    }
    let mut narrowing_blocks = IdSet::default();
    for inst in func.all_insts().filter(|inst| inst.writes_phys(PhysReg::EXEC)) {
        narrowing_blocks.insert(def_use.block_of(inst.id));
    }
    let picks_threads = reaching(checker, |inst, _| {
        let is_equality = matches!(inst.opcode().family(), Family::V_CMP_EQ_U32 | Family::V_CMP_EQ_U64);
        is_equality && narrowing_blocks.contains(def_use.block_of(inst.id))
    });
    let has_choice = reaching(checker, |inst, index| !demands_an_sgpr(inst, index));
    let uniformity = Strides::new(func, def_use, &WorkItems::of(func)).uniformity;
    for inst in reads {
        if let Some(result) = inst.result().and_then(|result| result.virtual_reg())
            && let (Some(user), None) = (has_choice[result], picks_threads[result])
            && let Some(site) = inst.desc().index_of(Role::Src0).map(|index| Site::new(inst.id, index))
            && let Some(source) = inst.reg(Role::Src0)
            && uniformity.is_divergent_at(func, def_use, site)
            && !is_broadcast(checker, site)
        {
            let message = format!("readfirstlane of {}, which can differ between threads", func.show(source));
            let finding = Finding::at(func, Rule::DivergentReadfirstlane, site, message, "only one thread's is read")
                .label(func, checker.definition(site), "each thread has its own")
                .label(func, user, "used for all threads here");
            checker.report(
                finding.with_consequence("Every thread goes on with the value of the first active one.").warning(),
            );
        }
    }
}

/// Whether the function's IR calls `llvm.amdgcn.readfirstlane`.
fn is_asked_for(func: &Function) -> bool {
    IrModule::of(func).body(func).any(|line| line.contains("@llvm.amdgcn.readfirstlane"))
}

/// Whether only the threads that took one branch have a value at `site`, as after an atomic
/// operation that the first thread did for the whole wave.
fn is_broadcast(checker: &Checker, site: Site) -> bool {
    let phi = checker.definition(site).map(|def| checker.func.inst(def.inst)).filter(|inst| inst.is_phi());
    let mut incoming = phi.into_iter().flat_map(|phi| phi.incoming().map(move |(index, ..)| Site::new(phi.id, index)));
    incoming.any(|value| checker.carried(value).is_empty())
}

/// Whether operand `index` must be an SGPR, with no VALU form to fall back on.
fn demands_an_sgpr(inst: InstRef, index: usize) -> bool {
    let class = inst.spec(index).and_then(|spec| spec.class(inst.func.target.wave));
    match LaneTransfer::of(inst) {
        Some(transfer) => transfer.result.physical_reg().is_some_and(|reg| !reg.is_vector()),
        None if inst.is(Flags::VALU | Flags::SIDE_EFFECTS) => class.is_none_or(|class| class.is_sgpr()),
        None => inst.is_inline_asm() || inst.is(Flags::RETURN) || inst.writes_phys(PhysReg::M0),
    }
}

/// For each register, a use that its value reaches through any copies, and that `is_wanted` accepts.
fn reaching(checker: &Checker, is_wanted: impl Fn(InstRef, usize) -> bool) -> IdVec<VReg, Option<Site>> {
    let (func, def_use) = (checker.func, checker.def_use);
    let is_final = |inst| LaneTransfer::of(inst).is_none_or(|transfer| transfer.result.virtual_reg().is_none());
    let is_seed = |site: &&Site| is_final(func.inst(site.inst)) && is_wanted(func.inst(site.inst), site.index());
    let seeds = func.vregs.ids().filter_map(|vreg| Some((vreg, *def_use.uses[vreg].iter().find(is_seed)?)));
    let mut pending: Vec<_> = seeds.collect();
    let mut reached = IdVec::filled(func.vregs.len(), None);
    while let Some((vreg, user)) = pending.pop() {
        if reached[vreg].is_none() {
            reached[vreg] = Some(user);
            let moves =
                def_use.defining_inst(func, vreg).and_then(LaneTransfer::of).into_iter().flat_map(LaneTransfer::moves);
            pending.extend(moves.filter_map(|lane_move| Some((lane_move.source.virtual_reg()?, user))));
        }
    }
    reached
}
