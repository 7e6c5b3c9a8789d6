//! Checks definitions. At any stage, a virtual register that is read must have one. In SSA form:
//!
//! - it has only one, which writes the whole register;
//! - the definition dominates each use, or for a PHI the end of the predecessor;
//! - PHIs come first in their block, and each has one value for each predecessor.

use rustc_hash::FxHashMap;

use super::checker::Checker;
use super::{Finding, Rule};
use crate::analysis::{Dominators, Site};
use crate::ir::{Block, Function, InstRef, Stage, VReg};

const ONE_DEFINITION: &str =
    "Passes that expect SSA look at one definition and take it for the register's whole value.";
const NO_VALUE: &str = "On some path the use reads a register that nothing has written.";

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    for vreg in func.vregs.ids().filter(|&vreg| checker.def_use.defs[vreg].is_empty()) {
        require_unread(checker, vreg);
    }
    if checker.stage == Stage::OutOfSsa && checker.is_guess {
        return doubt_redefinition(checker);
    }
    if !checker.stage.is_ssa() {
        return;
    }
    let dominators = Dominators::new(checker.cfg);
    for vreg in func.vregs.ids() {
        match checker.def_use.defs[vreg] {
            [] => {}
            [def] if def.operand(func).sub.is_whole() => require_dominance(checker, &dominators, vreg, def),
            [def] => {
                let message = format!("{} is defined in part, in SSA form", func.show(vreg));
                checker.report(
                    Finding::at(func, Rule::BrokenSsa, def, message, "needs a REG_SEQUENCE")
                        .with_consequence(ONE_DEFINITION),
                );
            }
            [first, second, ..] => {
                let message = format!("{} is defined more than once, in SSA form", func.show(vreg));
                let finding = Finding::at(func, Rule::BrokenSsa, second, message, "defined again here");
                checker.report(finding.label(func, first, "first defined here").with_consequence(ONE_DEFINITION));
            }
        }
    }
    for &block in &func.layout {
        check_phis(checker, block);
    }
}

/// Warns of a second definition, in a function that shows no other sign of having left SSA form.
fn doubt_redefinition(checker: &mut Checker) {
    let func = checker.func;
    if let Some(&[first, second, ..]) =
        func.vregs.ids().map(|vreg| &checker.def_use.defs[vreg]).find(|defs| defs.len() > 1)
    {
        let message =
            format!("{} is defined more than once, in what otherwise looks like SSA", func.show(first.operand(func)));
        let finding = Finding::at(func, Rule::BrokenSsa, second, message, "defined again here");
        let consequence = "llc will refuse to run the passes that need SSA (if that is meant, state `isSSA: false`).";
        checker.report(finding.label(func, first, "first defined here").with_consequence(consequence).warning());
    }
}

fn require_unread(checker: &mut Checker, vreg: VReg) {
    let func = checker.func;
    let is_live_in = || func.live_ins.iter().any(|&(_, copy)| copy == Some(vreg));
    if let Some(&site) = checker.def_use.uses[vreg].iter().find(|site| site.operand(func).reads())
        && !is_live_in()
    {
        let message = format!("{} is read and never defined", func.show(vreg));
        let finding = Finding::at(func, Rule::NoDefinition, site, message, "read here");
        checker.report(finding.with_consequence("The use reads whatever the allocated register happens to hold."));
    }
}

fn require_dominance(checker: &mut Checker, dominators: &Dominators, vreg: VReg, def: Site) {
    let (func, def_use) = (checker.func, checker.def_use);
    let (def_block, def_position) = def_use.place(def.inst);
    let is_undominated = |site: &&Site| {
        let inst = func.inst(site.inst);
        let incoming = inst.operands().get(site.index() + 1).and_then(|next| next.block()).filter(|_| inst.is_phi());
        let (block, position) = incoming.map_or_else(|| def_use.place(site.inst), |from| (from, u32::MAX));
        let is_dominated =
            if block == def_block { def_position < position } else { dominators.dominates(def_block, block) };
        !is_dominated && site.operand(func).reads() && checker.cfg.is_reachable(block)
    };
    if let Some(&site) = def_use.uses[vreg].iter().find(is_undominated) {
        let message = format!("the definition of {} does not dominate this use", func.show(vreg));
        let finding = Finding::at(func, Rule::BrokenSsa, site, message, "used here");
        checker.report(finding.label(func, def, "defined here").with_consequence(NO_VALUE));
    }
}

fn check_phis(checker: &mut Checker, block: Block) {
    let func = checker.func;
    let leading = func.phis(block).count();
    for late in func.block_insts(block).skip(leading).filter(|inst| inst.is_phi()) {
        let message = format!("this PHI does not open {}", block_name(func, block));
        let finding = Finding::at(func, Rule::BrokenSsa, Site::new(late.id, 0), message, "follows another instruction");
        checker.report(
            finding.with_consequence("PHI elimination looks only at the head of a block, so it leaves this one."),
        );
    }
    if checker.cfg.is_reachable(block) {
        for phi in func.phis(block) {
            if let Some(finding) = mismatched_edge(func, phi, block, &checker.cfg.predecessors[block]) {
                checker.report(finding);
            }
        }
    }
}

fn mismatched_edge(func: &Function, phi: InstRef, block: Block, predecessors: &[Block]) -> Option<Finding> {
    let at = |index, message, label| Finding::at(func, Rule::BrokenSsa, Site::new(phi.id, index), message, label);
    let mut values: FxHashMap<Block, _> = predecessors.iter().map(|&from| (from, None)).collect();
    for (index, value, from) in phi.incoming() {
        let Some(known) = values.get_mut(&from) else {
            let message = format!("{} is no predecessor of {}", block_name(func, from), block_name(func, block));
            return Some(
                at(index + 1, message, "no such edge")
                    .with_consequence("The value is copied on a path that never leads here."),
            );
        };
        if *known.get_or_insert((value.reg, value.sub)) != (value.reg, value.sub) {
            let message = format!("this PHI has two values for {}", block_name(func, from));
            return Some(at(index, message, "the second").with_consequence("One of the two is dropped."));
        }
    }
    let missing = match predecessors.iter().find(|from| values[from].is_none()) {
        Some(&from) => block_name(func, from),
        None if func.layout.first() == Some(&block) => "the function's entry".to_owned(),
        None => return None,
    };
    Some(
        at(0, format!("this PHI has no value for {missing}"), "defined on the other edges only")
            .with_consequence(NO_VALUE),
    )
}

fn block_name(func: &Function, block: Block) -> String {
    format!("bb.{}", func.blocks[block].number)
}
