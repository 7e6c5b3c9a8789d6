//! Helpers that split basic blocks and insert instructions into them.

use crate::ir::{Block, Function, Inst, NewInst};
use crate::target::op;

/// Splits `block` before each of `positions`, which must be sorted and must precede its terminators. Returns the
/// resulting blocks, `block` first. Each falls through to the next, and the caller adds them to the layout.
pub(super) fn split(func: &mut Function, block: Block, positions: &[usize]) -> Vec<Block> {
    let mut pieces = vec![block];
    pieces.extend(positions.iter().map(|_| func.new_block()));
    let mut successors = std::mem::take(&mut func.blocks[block].successors);
    for (&position, &piece) in positions.iter().zip(&pieces[1..]).rev() {
        func.blocks[piece].insts = func.blocks[block].insts.split_off(position);
        func.blocks[piece].successors = std::mem::replace(&mut successors, [piece.into()].into_iter().collect());
    }
    func.blocks[block].successors = successors;
    pieces
}

/// Inserts each instruction of `added` before the position that it is paired with. The positions must be sorted.
pub(super) fn insert(func: &mut Function, block: Block, added: &[(usize, Inst)]) {
    let insts = &mut func.blocks[block].insts;
    let mut unmoved = insts.len();
    insts.extend(added.iter().map(|&(_, inst)| inst));
    for (earlier, &(position, inst)) in added.iter().enumerate().rev() {
        insts.copy_within(position..unmoved, position + earlier + 1);
        insts[position + earlier] = inst;
        unmoved = position;
    }
}

pub(super) fn append(func: &mut Function, block: Block, insts: impl IntoIterator<Item = NewInst>) {
    for new in insts {
        let inst = func.add_inst(&new);
        func.blocks[block].insts.push(inst);
    }
}

/// Ends `block` with a branch to `target`.
pub(super) fn jump(func: &mut Function, block: Block, target: Block) {
    append(func, block, [NewInst::listing(func.isa(), op::S_BRANCH, [target.into()])]);
    func.blocks[block].successors.push(target.into());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;
    use crate::target::Role;

    #[test]
    fn insertions_at_one_position_keep_their_order() {
        let mut func = parse_function("bb.0:\nS_NOP 1\nS_NOP 4\nS_NOP 5");
        let mut nop = |number: i64| func.add_inst(&NewInst::listing(func.isa(), op::S_NOP, [number.into()]));
        let added = [(0, nop(0)), (1, nop(2)), (1, nop(3)), (3, nop(6))];
        let entry = func.layout[0];
        insert(&mut func, entry, &added);
        assert!(func.all_insts().map(|inst| inst.field(Role::Simm16)).eq(0..=6));
    }
}
