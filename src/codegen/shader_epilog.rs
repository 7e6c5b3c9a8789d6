//! Puts a shader's return at the end of its code.
//!
//! A shader that returns values has no last instruction. It runs on into an epilog, which the driver appends.
//!
//! ```text
//! bb.0: SI_RETURN_TO_EPILOG $vgpr0          bb.0: S_BRANCH %bb.2
//! bb.1: S_ENDPGM 0                    =>    bb.1: S_ENDPGM 0
//!                                           bb.2: SI_RETURN_TO_EPILOG $vgpr0
//! ```

use super::blocks;
use crate::ir::{Block, Function};
use crate::target::op;

pub(super) fn place(func: &mut Function) {
    let returns = |&block: &Block| {
        func.block_insts(block).next_back().is_some_and(|last| last.opcode() == op::SI_RETURN_TO_EPILOG)
    };
    let returning = Vec::from_iter(func.layout.iter().copied().filter(returns));
    if returning.iter().all(|block| Some(block) == func.layout.last()) {
        return;
    }
    let end = func.new_block();
    for block in returning {
        func.blocks[end].insts = Vec::from_iter(func.blocks[block].insts.pop());
        if Some(&block) == func.layout.last() {
            func.blocks[block].successors.push(end.into());
        } else {
            blocks::jump(func, block, end);
        }
    }
    func.layout.push(end);
}
