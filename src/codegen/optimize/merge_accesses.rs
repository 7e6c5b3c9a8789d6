//! Merges neighbouring global accesses into wider ones, and pairs of LDS accesses into their two-address forms.
//!
//! Before and after: SSA form. A load moves up to its partner and a store moves down, past nothing that may overlap it.
//!
//! ```text
//! %a = DS_READ_B32 %p, 0             %w = DS_READ2_B32 %p, 0, 8
//! %b = DS_READ_B32 %p, 32     =>     %a = COPY %w.sub0;  %b = COPY %w.sub1
//! ```

use crate::codegen::alias::{AliasAnalysis, Effect, have_same_base};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::ir::{Function, Inst, InstRef, MemFlags, MemOperandList, NewInst, RegOperand};
use crate::target::{Flags, Opcode, RegClass, Role, SubReg, op};

/// Accesses are merged only within this many instructions, because merging makes values live for longer.
const WINDOW: usize = 64;

/// The global accesses of one kind, from one dword to four.
#[rustfmt::skip]
const GLOBAL: [[Opcode; 4]; 4] = [
    [op::GLOBAL_LOAD_DWORD, op::GLOBAL_LOAD_DWORDX2, op::GLOBAL_LOAD_DWORDX3, op::GLOBAL_LOAD_DWORDX4],
    [op::GLOBAL_STORE_DWORD, op::GLOBAL_STORE_DWORDX2, op::GLOBAL_STORE_DWORDX3, op::GLOBAL_STORE_DWORDX4],
    [op::GLOBAL_LOAD_DWORD_SADDR, op::GLOBAL_LOAD_DWORDX2_SADDR,
     op::GLOBAL_LOAD_DWORDX3_SADDR, op::GLOBAL_LOAD_DWORDX4_SADDR],
    [op::GLOBAL_STORE_DWORD_SADDR, op::GLOBAL_STORE_DWORDX2_SADDR,
     op::GLOBAL_STORE_DWORDX3_SADDR, op::GLOBAL_STORE_DWORDX4_SADDR],
];

/// An LDS access, its size in dwords, and its forms whose two offsets count in elements and in 64 elements.
const LDS: [(Opcode, u32, [Opcode; 2]); 4] = [
    (op::DS_READ_B32_gfx9, 1, [op::DS_READ2_B32_gfx9, op::DS_READ2ST64_B32_gfx9]),
    (op::DS_READ_B64_gfx9, 2, [op::DS_READ2_B64_gfx9, op::DS_READ2ST64_B64_gfx9]),
    (op::DS_WRITE_B32_gfx9, 1, [op::DS_WRITE2_B32_gfx9, op::DS_WRITE2ST64_B32_gfx9]),
    (op::DS_WRITE_B64_gfx9, 2, [op::DS_WRITE2_B64_gfx9, op::DS_WRITE2ST64_B64_gfx9]),
];

/// One access that does the work of two. Its data is yet to be filled in.
struct Merged {
    new: NewInst,
    /// The two accesses in the order of their data, each with its size in dwords.
    parts: [(Inst, u32); 2],
}

pub(in crate::codegen) fn run(func: &mut Function, analyses: &mut AnalysisCache, aliases: &mut AliasAnalysis) {
    let (count, mut listed) = (func.inst_count(), Vec::new());
    for index in 0..func.layout.len() {
        let block = func.layout[index];
        if func.block_insts(block).filter(|inst| inst.is(Flags::GLOBAL | Flags::DS)).nth(1).is_none() {
            continue;
        }
        for position in 0..func.blocks[block].insts.len() {
            let id = func.blocks[block].insts[position];
            match find_partner(func.inst(id), &listed, aliases) {
                Some((partner, merged)) => merge(func, merged, &mut listed, partner),
                None => listed.push(id),
            }
        }
        func.blocks[block].insts.clone_from(&listed);
        listed.clear();
    }
    if func.inst_count() > count {
        analyses.record_since(func, count);
        analyses.needs_cleanup = true;
    }
}

/// The position among the `earlier` instructions of one that `access` can be merged with.
fn find_partner(access: InstRef, earlier: &[Inst], aliases: &mut AliasAnalysis) -> Option<(usize, Merged)> {
    let (func, kind) = (access.func, if access.is(Flags::DS) { Flags::DS } else { Flags::GLOBAL });
    if !access.is(kind) {
        return None;
    }
    let nearby = earlier.iter().map(|&inst| func.inst(inst)).enumerate().rev().take(WINDOW);
    let mut partners = nearby.filter(|&(_, other)| other.is(kind) && have_same_base(other, access));
    let (position, partner, merged) = partners.find_map(|(at, other)| Some((at, other, merged(other, access)?)))?;

    let effect = Some(Effect::of(access))
        .filter(|&own| matches!(own, Effect::Load | Effect::Store) && own == Effect::of(partner))?;

    let can_cross = |other: InstRef| match Effect::of(other) {
        Effect::None => true,
        Effect::Load if effect == Effect::Load => true,
        Effect::Store if effect == Effect::Load => !aliases.may_alias(other, access),
        Effect::Load | Effect::Store => !aliases.may_alias(partner, other),
        Effect::Ordered | Effect::Boundary => false,
    };
    earlier[position + 1..].iter().map(|&inst| func.inst(inst)).all(can_cross).then_some((position, merged))
}

fn merged(first: InstRef, second: InstRef) -> Option<Merged> {
    let merged = if first.is(Flags::DS) { merged_in_lds(first, second) } else { merged_in_global(first, second) }?;
    let policy =
        |inst: InstRef| Some((inst.field(Role::Cpol), inst.mem_operands().next()?.flags - MemFlags::NO_CLOBBER));
    let alignment = if first.is(Flags::DS) { 4 * u64::from(merged.parts[0].1) } else { 4 };
    let is_usable = |inst: InstRef| {
        let is_virtual = inst.physical_regs().all(|(reg, _)| reg.place().is_none());
        is_virtual
            && !inst.mem_operands_text().is_empty()
            && inst.mem_operands().all(|it| it.alignment >= Some(alignment))
    };
    (policy(first) == policy(second) && is_usable(first) && is_usable(second)).then_some(merged)
}

fn merged_in_global(first: InstRef, second: InstRef) -> Option<Merged> {
    let widths = GLOBAL.iter().find(|widths| widths.contains(&first.opcode()))?;
    let dwords = |inst: InstRef| Some(widths.iter().position(|&opcode| opcode == inst.opcode())? as u32 + 1);
    let [low, high] =
        if first.field(Role::Offset) < second.field(Role::Offset) { [first, second] } else { [second, first] };
    let parts = [(low.id, dwords(low)?), (high.id, dwords(high)?)];
    let opcode = *widths.get((parts[0].1 + parts[1].1) as usize - 1)?;
    let is_adjacent = low.field(Role::Offset) + 4 * i64::from(parts[0].1) == high.field(Role::Offset);
    is_adjacent.then(|| Merged { new: NewInst::recast(low, opcode), parts })
}

fn merged_in_lds(first: InstRef, second: InstRef) -> Option<Merged> {
    let &(_, dwords, forms) = LDS.iter().find(|row| row.0 == first.opcode() && row.0 == second.opcode())?;
    let offsets = Some([first, second].map(|inst| inst.field(Role::Offset))).filter(|[a, b]| a != b)?;
    let mut forms = forms.into_iter().zip([4, 4 * 64].map(|bytes| bytes * i64::from(dwords)));
    let (opcode, unit) =
        forms.find(|&(_, unit)| offsets.iter().all(|offset| offset % unit == 0 && offset / unit < 256))?;
    let new =
        NewInst::recast(first, opcode).with(Role::Offset0, offsets[0] / unit).with(Role::Offset1, offsets[1] / unit);
    Some(Merged { new, parts: [(first.id, dwords), (second.id, dwords)] })
}

/// Puts the merged access in `listed`, where its earlier part is at `partner` and its later part would come next.
fn merge(func: &mut Function, Merged { mut new, parts }: Merged, listed: &mut Vec<Inst>, partner: usize) {
    let [low, high] = parts.map(|(inst, _)| func.inst(inst));
    let operands = low.mem_operands().chain(high.mem_operands()).copied().collect();
    let text = format!("{}, {}", low.mem_operands_text(), high.mem_operands_text());
    let data = [low, high]
        .map(|inst| inst.result().or(inst.reg(Role::Vdata)).or(inst.reg(Role::Data0)).expect("an access has data"));
    let text = func.add_text(&text);
    new.text.memory = Some(func.add_mem_operands(MemOperandList { operands, text }));

    let [low_lanes, high_lanes] = parts.map(|(_, dwords)| 2 * dwords);
    let slots =
        [(0, low_lanes), (low_lanes, high_lanes)].map(|(at, lanes)| SubReg::at(at, lanes).expect("a run of dwords"));
    let whole = func.new_vreg(RegClass::vgpr(low_lanes + high_lanes).expect("at most four dwords"));
    if new.desc.is(Flags::LOADS) {
        let copies = [0, 1].map(|part| NewInst::copy(data[part], RegOperand { sub: slots[part], ..whole.into() }));
        let load = func.add_inst(&new.defining(whole));
        listed.splice(partner..=partner, [load].into_iter().chain(copies.map(|copy| func.add_inst(&copy))));
        return;
    }
    listed.remove(partner);
    if new.desc.is(Flags::DS) {
        listed.push(func.add_inst(&new.with(Role::Data0, data[0]).with(Role::Data1, data[1])));
    } else {
        listed.push(func.add_inst(&NewInst::reg_sequence(whole, data.into_iter().zip(slots))));
        listed.push(func.add_inst(&new.with(Role::Vdata, whole)));
    }
}
