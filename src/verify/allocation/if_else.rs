//! Finds the paths that a single thread can take through the flow block between the two arms of a divergent branch.
//!
//! The threads that are active on entry to that block have run the first arm, and skip the second. The others have
//! waited since the branch, and run the second.

use crate::analysis::Cfg;
use crate::ir::{Block, Function, IdVec, InstRef};
use crate::target::{PhysReg, Role, op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Arm {
    First,
    Second,
}

#[derive(Clone, Copy)]
struct Switch {
    fork: Block,
    join: Block,
}

pub(super) struct Arms(IdVec<Block, Option<Switch>>);

impl Arms {
    pub fn new(func: &Function, cfg: &Cfg) -> Self {
        Self(func.blocks.ids().map(|block| switch(func, cfg, block)).collect())
    }

    /// The arm of the threads that leave `block` for `next`.
    pub fn leaving(&self, block: Block, next: Block) -> Option<Arm> {
        self.0[block].map(|switch| if next == switch.join { Arm::First } else { Arm::Second })
    }

    /// The arm of the threads that come to `block` from `previous`.
    pub fn entering(&self, block: Block, previous: Block) -> Option<Arm> {
        self.0[block].map(|switch| if previous == switch.fork { Arm::Second } else { Arm::First })
    }
}

fn switch(func: &Function, cfg: &Cfg, block: Block) -> Option<Switch> {
    let changes: Vec<InstRef> = func.block_insts(block).filter(|inst| inst.writes_phys(PhysReg::EXEC)).collect();
    let [gather, flip] = changes[..] else { return None };
    let swaps_threads = matches!(gather.opcode(), op::S_OR_SAVEEXEC_B32 | op::S_OR_SAVEEXEC_B64)
        && matches!(flip.opcode(), op::S_XOR_B32_term | op::S_XOR_B64_term)
        && gather.result()?.reg == flip.reg(Role::Src1)?.reg;
    let skips_to = |from| func.terminators(from).find(|inst| inst.opcode() == op::S_CBRANCH_EXECZ)?.branch_target();
    let forks: Vec<Block> =
        cfg.predecessors[block].iter().copied().filter(|&from| skips_to(from) == Some(block)).collect();
    match forks[..] {
        [fork] if swaps_threads => Some(Switch { fork, join: skips_to(block)? }),
        _ => None,
    }
}
