//! Merges a block's scalar loads from adjacent constant memory, such as a kernel's arguments, into wider loads.
//!
//! Before and after: SSA form. Only loads that are marked invariant and dereferenceable move.
//!
//! ```text
//! %a = S_LOAD_DWORDX2_IMM %p, 0        %w = S_LOAD_DWORDX4_IMM %p, 0
//! %b = S_LOAD_DWORDX2_IMM %p, 8   =>   %a = COPY %w.sub0_sub1;  %b = COPY %w.sub2_sub3
//! ```

use crate::analysis::Piece;
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::blocks;
use crate::ir::{Block, Function, Inst, InstRef, MemFlags, MemOperand, NewInst, RegOperand, VReg};
use crate::llvm_ir::address_space;
use crate::target::{Flags, Opcode, RegClass, Role, SubReg, op};

/// The loads and their sizes in dwords, widest first. A tuple of 16 SGPRs is too hard to allocate, so that load is left
/// out.
const LOADS: [(Opcode, u32); 4] =
    [(op::S_LOAD_DWORDX8_IMM, 8), (op::S_LOAD_DWORDX4_IMM, 4), (op::S_LOAD_DWORDX2_IMM, 2), (op::S_LOAD_DWORD_IMM, 1)];

/// Loads are merged only within this many instructions, because merging makes the later results live for longer.
const WINDOW: usize = 64;

#[derive(Clone, Copy)]
struct ScalarLoad {
    inst: Inst,
    position: usize,
    result: RegOperand,
    base: (VReg, u32),
    offset: i64,
    dwords: u32,
}

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let mut loads = Vec::with_capacity(16);
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let listed = func.block_insts(block).enumerate().filter(|(_, inst)| inst.is(Flags::SMEM));
        loads.extend(listed.filter_map(|(position, inst)| scalar_load(position, inst)));
        if loads.len() > 1 {
            merge_in_block(func, block, &mut loads, analyses);
        }
        loads.clear();
    }
}

fn merge_in_block(func: &mut Function, block: Block, loads: &mut Vec<ScalarLoad>, analyses: &mut AnalysisCache) {
    loads.retain(|load| reads_constant(func.inst(load.inst)));
    loads.sort_by_key(|load| (load.position / WINDOW, load.base, load.offset));
    let mut added = Vec::new();
    let follows = |a: &ScalarLoad, b: &ScalarLoad| {
        (a.position / WINDOW, a.base, a.offset + 4 * i64::from(a.dwords)) == (b.position / WINDOW, b.base, b.offset)
    };
    for mut rest in loads.chunk_by(follows) {
        while rest.len() > 1 {
            let widest = LOADS.iter().find_map(|&(opcode, dwords)| Some((opcode, filling(rest, dwords)?)));
            added.extend(widest.and_then(|(opcode, group)| merge(func, opcode, group)));
            rest = &rest[widest.map_or(1, |(_, group)| group.len())..];
        }
    }
    added.sort_unstable();
    added.iter().for_each(|&(_, wide)| analyses.record(func.inst(wide), block));
    blocks::insert(func, block, &added);
}

fn scalar_load(position: usize, inst: InstRef) -> Option<ScalarLoad> {
    let &(_, dwords) = LOADS.iter().find(|load| load.0 == inst.opcode())?;
    let base = Piece::of(inst.func, inst.reg(Role::Sbase).filter(|base| base.reads())?)?;
    let offset = inst.get(Role::Offset)?.imm().filter(|offset| (0..1 << 20).contains(offset))?;
    let load =
        ScalarLoad { inst: inst.id, position, result: inst.result()?, base: (base.vreg, base.offset), offset, dwords };
    (inst.field(Role::Cpol) == 0 && load.result.virtual_reg().is_some()).then_some(load)
}

const CONSTANT_LOAD: MemFlags = MemFlags::LOAD.union(MemFlags::INVARIANT).union(MemFlags::DEREFERENCEABLE);

/// Whether the load is invariant and dereferenceable, so that it may run earlier.
fn reads_constant(load: InstRef) -> bool {
    let can_move = |access: &MemOperand| access.is(CONSTANT_LOAD) && !access.is(MemFlags::VOLATILE);
    load.mem_operands().map(can_move).reduce(|a, b| a && b).unwrap_or(false)
}

/// The prefix of `loads` that adds up to exactly `dwords`. It must have at least two loads, each aligned to its own
/// size.
fn filling(loads: &[ScalarLoad], dwords: u32) -> Option<&[ScalarLoad]> {
    let mut filled = 0_u32;
    for (count, load) in (1..).zip(loads) {
        filled = filled.is_multiple_of(load.dwords).then_some(filled + load.dwords)?;
        if filled >= dwords {
            return (filled == dwords && count > 1).then(|| &loads[..count]);
        }
    }
    None
}

/// Replaces the loads of `group` with copies from one wide load. Returns the position for that load, and the load.
fn merge(func: &mut Function, opcode: Opcode, group: &[ScalarLoad]) -> Option<(usize, Inst)> {
    let dwords: u32 = group.iter().map(|load| load.dwords).sum();
    let whole = func
        .new_vreg(RegClass::sgpr(2 * dwords)?.common(func.isa().desc(opcode).operands()[0].class(func.target.wave)?)?);
    let mut wide = NewInst::recast(func.inst(group[0].inst), opcode).defining(whole);
    wide.text.memory =
        Some(func.add_mem_operand(MemOperand::new(CONSTANT_LOAD, 32 * dwords, 4, address_space::CONSTANT)));
    for load in group {
        let sub = SubReg::at((load.offset - group[0].offset) as u32 / 2, 2 * load.dwords).expect("an aligned part");
        func.replace_inst(load.inst, &NewInst::copy(load.result, RegOperand { sub, ..whole.into() }));
    }
    Some((group.iter().map(|load| load.position).min()?, func.add_inst(&wide)))
}
