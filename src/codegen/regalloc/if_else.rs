//! Lets the two arms of a divergent `if` share VGPRs, as LLVM's `si-opt-vgpr-liverange` does.
//!
//! The wave runs both arms, with a flow block between them, but each thread runs only one. If the flow block has no
//! vector instruction, the liveness of VGPRs can follow the threads' paths instead of the wave's. Then a value that the
//! second arm reads is not live in the first, and a value that the first computes is not live in the second.
//!
//! ```text
//! flow:  %f = PHI undef, %bb.fork, %a, %bb.first
//! join:  %j = PHI %f, %bb.flow, %b, %bb.second    =>    join:  %j = PHI %a, %bb.first, %b, %bb.second
//! ```

use crate::analysis::{Cfg, DefUse, Lists};
use crate::codegen::exec_restores::{is_else, is_restore};
use crate::ir::{Block, Function, IdVec, InstRef, Operand, RegOperand};
use crate::target::{Bank, op};

#[derive(Clone, Copy)]
struct Diamond {
    fork: Block,
    /// The last block of the first arm.
    first_end: Block,
    flow: Block,
    second_start: Block,
    join: Block,
}

/// Removes the vector PHIs from such flow blocks. Returns the predecessors of each block as a single thread sees them,
/// or `None` if the function has no divergent `else`.
pub(super) fn bypass_flow_blocks(func: &mut Function, cfg: &Cfg) -> Option<Lists<Block, Block>> {
    let mut diamonds: Vec<_> = func.layout.iter().filter_map(|&block| diamond_around(func, cfg, block)).collect();
    let def_use = (!diamonds.is_empty()).then(|| DefUse::new(func))?;
    diamonds.retain(|&diamond| has_no_vector_work(func, &def_use, diamond));
    let mut by_flow = IdVec::filled(func.blocks.len(), None);
    for &diamond in &diamonds {
        by_flow[diamond.flow] = Some(diamond);
        bypass(func, &def_use, diamond);
    }
    let source = |from: Block, to: Block| match by_flow[from] {
        Some(diamond) if to == diamond.join => diamond.first_end,
        Some(diamond) => diamond.fork,
        None => from,
    };
    let edges = func.layout.iter().flat_map(|&to| cfg.predecessors[to].iter().map(move |&from| (to, source(from, to))));
    Some(Lists::new(func.blocks.len(), &Vec::from_iter(edges)))
}

fn skip_target(func: &Function, block: Block) -> Option<Block> {
    func.terminators(block).find(|inst| inst.opcode() == op::S_CBRANCH_EXECZ)?.branch_target()
}

fn diamond_around(func: &Function, cfg: &Cfg, flow: Block) -> Option<Diamond> {
    let (&[a, b], &[c, d]) = (&cfg.predecessors[flow], &cfg.successors[flow]) else { return None };
    func.block_insts(flow).find(|inst| !inst.is_phi()).filter(|&inst| is_else(inst))?;
    let (fork, first_end) = match [a, b].map(|block| skip_target(func, block)) {
        [Some(target), None] if target == flow => (a, b),
        [None, Some(target)] if target == flow => (b, a),
        _ => return None,
    };
    let join = skip_target(func, flow)?;
    let second_start = if c == join { d } else { c };
    // Skip a join that ends several branches at once, since its PHIs would be searched once for each.
    (second_start != join && cfg.predecessors[join].len() == 2).then_some(Diamond {
        fork,
        first_end,
        flow,
        second_start,
        join,
    })
}

fn is_vector(func: &Function, operand: RegOperand) -> bool {
    func.bank(operand.reg) == Bank::Vgpr
}

fn vector_phis(func: &Function, block: Block) -> impl Iterator<Item = InstRef<'_>> {
    func.phis(block).filter(|phi| phi.result().is_some_and(|result| is_vector(func, result)))
}

fn input(phi: InstRef, from: Block) -> Option<(usize, RegOperand)> {
    phi.incoming().find(|&(_, _, block)| block == from).map(|(index, value, _)| (index, value))
}

/// Whether the flow block uses VGPRs only to pass the first arm's results on to the PHIs of the join.
fn has_no_vector_work(func: &Function, def_use: &DefUse, Diamond { flow, join, second_start, .. }: Diamond) -> bool {
    let only_reaches_join = |phi: InstRef| {
        let uses = phi.result().and_then(RegOperand::virtual_reg).map_or(&[][..], |result| &def_use.uses[result]);
        uses.iter().all(|site| {
            let user = func.inst(site.inst);
            let is_from_flow = user.is_phi() && user.operands().get(site.index() + 1) == Some(&Operand::Block(flow));
            is_from_flow && def_use.block_of(site.inst) == join && site.operand(func).sub.is_whole()
        })
    };
    let is_scalar = |inst: InstRef| inst.regs().all(|(_, operand)| !is_vector(func, operand));
    let takes_vector = |phi| input(phi, flow).is_some_and(|(_, value)| is_vector(func, value));
    vector_phis(func, flow).all(only_reaches_join)
        && func.block_insts(flow).all(|inst| inst.is_phi() || is_scalar(inst) && !is_restore(inst))
        && vector_phis(func, join).all(takes_vector)
        && vector_phis(func, second_start).next().is_none()
}

fn bypass(func: &mut Function, def_use: &DefUse, Diamond { first_end, flow, join, .. }: Diamond) {
    let from_first_arm = |value: RegOperand| {
        let phi = def_use.defining_inst(func, value.virtual_reg()?).filter(|def| def_use.block_of(def.id) == flow)?;
        input(phi, first_end).map(|(_, value)| value).filter(|_| value.reads())
    };
    let inputs = vector_phis(func, join).filter_map(|phi| Some((phi.id, input(phi, flow)?)));
    let edits: Vec<_> =
        inputs.map(|(phi, (index, value))| (phi, index, from_first_arm(value).unwrap_or(value))).collect();
    for (phi, index, value) in edits {
        func.operands_mut(phi)[index..index + 2].copy_from_slice(&[value.into(), first_end.into()]);
    }
    let is_kept = |inst: &InstRef| !inst.result().is_some_and(|result| is_vector(func, result));
    func.blocks[flow].insts = func.block_insts(flow).filter(is_kept).map(|inst| inst.id).collect();
}
