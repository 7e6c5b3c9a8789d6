//! Merges a block's scalar loads of adjacent constant memory, such as a kernel's arguments.
//!
//! ```text
//! %a = S_LOAD_DWORDX2_IMM %p, 0        %w = S_LOAD_DWORDX4_IMM %p, 0
//! %b = S_LOAD_DWORDX2_IMM %p, 8   =>   %a = COPY %w.sub0_sub1;  %b = COPY %w.sub2_sub3
//! ```

use rustc_hash::FxHashMap;

use crate::codegen::values::Piece;
use crate::ir::{Block, Function, Inst, InstRef, NewInst, RegOperand, VReg};
use crate::target::{Opcode, RegClass, Role, SubReg, op};

/// Widest first, with their dwords. A wider tuple than these is hard to place.
const LOADS: [(Opcode, u32); 4] =
    [(op::S_LOAD_DWORDX8_IMM, 8), (op::S_LOAD_DWORDX4_IMM, 4), (op::S_LOAD_DWORDX2_IMM, 2), (op::S_LOAD_DWORD_IMM, 1)];

/// Merging extends the later results' lives, so it reaches only this many instructions ahead.
const WINDOW: usize = 64;

#[derive(Clone, Copy)]
struct Load {
    inst: Inst,
    position: usize,
    result: RegOperand,
    base: (VReg, u32),
    offset: i64,
    dwords: u32,
}

pub(crate) fn run(func: &mut Function) {
    for position in 0..func.layout.len() {
        merge_in_block(func, func.layout[position]);
    }
}

fn merge_in_block(func: &mut Function, block: Block) {
    let mut loads = Vec::from_iter(func.block_insts(block).enumerate().filter_map(constant_load));
    loads.sort_by_key(|load| (load.position / WINDOW, load.base, load.offset));
    let mut added_before = FxHashMap::default();
    let follows = |a: &Load, b: &Load| {
        (a.position / WINDOW, a.base, a.offset + 4 * i64::from(a.dwords)) == (b.position / WINDOW, b.base, b.offset)
    };
    for mut rest in loads.chunk_by(follows) {
        while rest.len() > 1 {
            let widest = LOADS.iter().find_map(|&(opcode, dwords)| Some((opcode, filling(rest, dwords)?)));
            added_before.extend(widest.and_then(|(opcode, group)| merge(func, opcode, group)));
            rest = &rest[widest.map_or(1, |(_, group)| group.len())..];
        }
    }
    if !added_before.is_empty() {
        let insts = &mut func.blocks[block].insts;
        *insts = insts.iter().flat_map(|inst| added_before.get(inst).into_iter().chain([inst])).copied().collect();
    }
}

fn constant_load((position, inst): (usize, InstRef)) -> Option<Load> {
    let &(_, dwords) = LOADS.iter().find(|load| load.0 == inst.opcode())?;
    let access = inst.memory_accesses().next()?;
    let can_move = access.says("invariant") && access.says("dereferenceable") && !access.says("volatile");
    let base = Piece::of(inst.func, inst.reg(Role::Sbase).filter(|base| base.reads())?)?;
    let offset = inst.get(Role::Offset)?.imm().filter(|offset| (0..1 << 20).contains(offset))?;
    let load = Load { inst: inst.id, position, result: inst.result()?, base: (base.vreg, base.offset), offset, dwords };
    (can_move && inst.field(Role::Cpol) == 0 && load.result.virtual_reg().is_some()).then_some(load)
}

/// The first two or more loads, if they make exactly `dwords` and each is aligned within them.
fn filling(loads: &[Load], dwords: u32) -> Option<&[Load]> {
    let mut filled = 0_u32;
    for (count, load) in (1..).zip(loads) {
        filled = filled.is_multiple_of(load.dwords).then_some(filled + load.dwords)?;
        if filled >= dwords {
            return (filled == dwords && count > 1).then(|| &loads[..count]);
        }
    }
    None
}

/// Turns `group` into copies from a new load. Returns the earliest of them, and the load.
fn merge(func: &mut Function, opcode: Opcode, group: &[Load]) -> Option<(Inst, Inst)> {
    let dwords: u32 = group.iter().map(|load| load.dwords).sum();
    let whole = func.new_vreg(RegClass::sgpr(2 * dwords)?.common(opcode.operands()[0].class(func.target.wave)?)?);
    let mut wide = NewInst::recast(func.inst(group[0].inst), opcode).defining(whole);
    wide.text.memory =
        func.add_text(&format!("(dereferenceable invariant load (s{}), align 4, addrspace 4)", 32 * dwords));
    for load in group {
        let sub = SubReg::at((load.offset - group[0].offset) as u32 / 2, 2 * load.dwords).expect("an aligned part");
        func.replace_inst(load.inst, &NewInst::copy(load.result, RegOperand { sub, ..whole.into() }));
    }
    Some((group.iter().min_by_key(|load| load.position)?.inst, func.add_inst(&wide)))
}
