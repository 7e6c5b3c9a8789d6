//! Gives the values of strict code their VGPRs, before register allocation.
//!
//! The allocator assumes that an instruction leaves inactive threads alone, so these VGPRs are kept from it for the
//! whole function. A value that stays within its block gives its VGPRs back after its last use.

use rustc_hash::FxHashMap;

use crate::codegen::abi::Callees;
use crate::codegen::vgpr_set::VgprSet;
use crate::ir::{Block, Function, IdSet, Inst, Operand, RegOperand, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::PhysReg;

/// Where a value occurs.
#[derive(Clone, Copy)]
struct Extent {
    /// `None` if it occurs in several blocks.
    block: Option<Block>,
    last: Inst,
}

/// Replaces each of `values` with a physical register, and returns the VGPRs that they take.
pub(super) fn assign(func: &mut Function, values: &IdSet<VReg>) -> Result<Vec<PhysReg>, Diagnostic> {
    let extents = extents(func, values);
    if extents.is_empty() {
        return Ok(Vec::new());
    }
    let mut pool = Pool { busy: unavailable(func), used: VgprSet::default(), assigned: FxHashMap::default() };
    for value in values.iter().filter(|value| extents.get(value).is_some_and(|extent| extent.block.is_none())) {
        pool.take(func, value)?;
    }
    for inst in Vec::from_iter(func.all_insts().map(|inst| inst.id)) {
        let operands = func.inst(inst).virtual_regs().filter(|&(_, vreg, _)| values.contains(vreg));
        let operands = Vec::from_iter(operands.map(|(index, vreg, &operand)| (index, vreg, operand)));
        for &(index, value, old) in &operands {
            let whole = pool.take(func, value)?;
            let reg = whole.slice(old.sub.offset(), func.lanes(old));
            let new = RegOperand { flags: old.flags, spelled_tie: old.spelled_tie, ..reg.into() };
            func.operands_mut(inst)[index] = Operand::Reg(new);
        }
        // The sources are freed only now, so no result overlaps one.
        for (_, value, _) in operands {
            if extents[&value].last == inst && extents[&value].block.is_some() {
                pool.busy.remove(pool.assigned[&value]);
            }
        }
    }
    Ok(pool.used.iter().collect())
}

fn extents(func: &Function, values: &IdSet<VReg>) -> FxHashMap<VReg, Extent> {
    let mut extents: FxHashMap<VReg, Extent> = FxHashMap::default();
    for &block in &func.layout {
        for inst in func.block_insts(block) {
            for (_, value, _) in inst.virtual_regs().filter(|&(_, vreg, _)| values.contains(vreg)) {
                let is_local = !inst.is_phi() && extents.get(&value).is_none_or(|known| known.block == Some(block));
                extents.insert(value, Extent { block: is_local.then_some(block), last: inst.id });
            }
        }
    }
    extents
}

/// The VGPRs that the input names, and those that a call would overwrite.
fn unavailable(func: &Function) -> VgprSet {
    let (mut vgprs, callees) = (VgprSet::default(), Callees::of(func));
    let named = func.all_insts().flat_map(|inst| inst.physical_regs()).map(|(reg, _)| reg);
    let clobbered = func.isa().limits.each_vgpr().filter(|&reg| !callees.preserve(func.isa(), reg));
    named.chain(clobbered).for_each(|reg| vgprs.insert(reg));
    vgprs
}

struct Pool {
    busy: VgprSet,
    used: VgprSet,
    assigned: FxHashMap<VReg, PhysReg>,
}

impl Pool {
    /// The register of `value`. One that has none yet gets the lowest that is free.
    fn take(&mut self, func: &Function, value: VReg) -> Result<PhysReg, Diagnostic> {
        if let Some(&known) = self.assigned.get(&value) {
            return Ok(known);
        }
        let Some(reg) = self.busy.first_outside(func.class(value).lanes()) else {
            return Err(
                func.diagnostic(Kind::Unsupported, "the values of inactive threads need more VGPRs than there are")
            );
        };
        self.busy.insert(reg);
        self.used.insert(reg);
        self.assigned.insert(value, reg);
        Ok(reg)
    }
}
