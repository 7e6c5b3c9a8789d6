//! Warns of lanes that no path defines, and that reach memory as data or as an address.
//!
//! It is only a warning, because a program may store padding. An undefined lane stays undefined through copies, and
//! through arithmetic whose result depends on it.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;

use super::checker::Checker;
use super::{Finding, Rule, lane_names};
use crate::analysis::{LaneTransfer, Site, lanes_read};
use crate::ir::{Block, Function, IdVec, InstRef, Property, Reg, RegOperand, Stage};
use crate::llvm_ir::address_space::SCRATCH;
use crate::target::{Access, Family, File, Flags, LaneMask, PhysReg, Role, op};

pub(super) fn check(checker: &mut Checker) {
    // A wrong `undef` or `dead` flag makes lanes undefined too. It has been reported already, so do not report its
    // effects.
    let is_flag = |finding: &Finding| matches!(finding.rule, Rule::UndefOnUsedLane | Rule::DeadOnUsedLane);
    if checker.findings().iter().any(is_flag) {
        return;
    }
    if checker.stage < Stage::Allocated { check_virtual(checker) } else { check_physical(checker) }
}

/// The lane analysis treats every result of arithmetic as defined. This refines its answer in one pass over the
/// function.
fn check_virtual(checker: &mut Checker) {
    let func = checker.func;
    let mut defined = checker.lanes.defined.clone();
    for inst in checker.cfg.order.iter().flat_map(|&block| func.block_insts(block)) {
        let lookup = |reg| match reg {
            Reg::Virtual(vreg) => defined[vreg],
            Reg::Physical(_) => LaneMask::ALL,
        };
        check_access(checker, inst, lookup);
        if let Some(result) = inst.result()
            && let Some(vreg) = result.virtual_reg().filter(|&vreg| checker.def_use.only_def(vreg).is_some())
        {
            let lanes = defined_by(inst, result, lookup);
            defined[vreg] &= lanes;
        }
    }
}

/// The physical lanes that some path defines.
#[derive(Clone)]
struct Written(FixedBitSet);

impl Written {
    fn at_entry(func: &Function, entry: Block) -> Self {
        let mut lanes = FixedBitSet::with_capacity(PhysReg::LANE_SPACE);
        let lists_live_ins = func.property(Property::TracksLiveness) == Some(true);
        // Reserved scalar registers appear in no live-in list, so treat all scalar registers as defined.
        lanes.insert_range(..if lists_live_ins { File::VGPR.get(0).lane_range().start } else { PhysReg::LANE_SPACE });
        func.blocks[entry].live_ins.iter().for_each(|live_in| lanes.insert_range(live_in.reg.lane_range()));
        Self(lanes)
    }

    fn get(&self, reg: Reg) -> LaneMask {
        let Reg::Physical(reg) = reg else { return LaneMask::ALL };
        LaneMask(reg.lane_range().rev().fold(0, |mask, lane| mask << 1 | u64::from(self.0.contains(lane))))
    }

    /// Applies the writes of `inst`. If `is_masked`, some threads may be inactive and keep their old values.
    fn step(&mut self, inst: InstRef, is_masked: bool) {
        if inst.opcode() == op::BUNDLE {
            return;
        }
        let result = inst.result().map(|result| (result, defined_by(inst, result, |reg| self.get(reg))));
        let others = inst.defs().skip(result.iter().len()).map(|def| (def, LaneMask::ALL));
        for (def, lanes) in result.into_iter().chain(others) {
            for (lane, at) in def.physical_reg().into_iter().flat_map(PhysReg::lane_range).zip(0..) {
                self.0.set(lane, lanes.overlaps(LaneMask::lane(at)) || is_masked && self.0[lane]);
            }
        }
    }
}

fn check_physical(checker: &mut Checker) {
    let (func, cfg) = (checker.func, checker.cfg);
    let Some(&entry) = cfg.order.first() else { return };
    let is_masked = func.all_insts().any(|inst| inst.writes_phys(PhysReg::EXEC));
    let mut at_start = IdVec::filled(func.blocks.len(), Written(FixedBitSet::new()));
    at_start[entry] = Written::at_entry(func, entry);
    let mut pending = BTreeSet::from([(Some(0), entry)]);
    while let Some((_, block)) = pending.pop_first() {
        let mut written = at_start[block].clone();
        func.block_insts(block).for_each(|inst| written.step(inst, is_masked));
        for next in func.successors(block) {
            if !written.0.is_subset(&at_start[next].0) {
                at_start[next].0.union_with(&written.0);
                pending.insert((cfg.position(next), next));
            }
        }
    }
    for &block in &cfg.order {
        for inst in func.block_insts(block) {
            check_access(checker, inst, |reg| at_start[block].get(reg));
            at_start[block].step(inst, is_masked);
        }
    }
}

/// The lanes of `result` that `inst` defines. `lookup` gives the defined lanes of each input.
fn defined_by(inst: InstRef, result: RegOperand, lookup: impl Fn(Reg) -> LaneMask) -> LaneMask {
    let offered = |operand: RegOperand| if operand.reads() { lookup(operand.reg) } else { LaneMask::NONE };
    if let Some(transfer) = LaneTransfer::of(inst) {
        return transfer.moves().fold(transfer.zeroed(), |lanes, step| lanes | step.forward(offered(step.source)));
    }
    let is_plain = !inst.is(Flags::DPP | Flags::SDWA | Flags::LOADS | Flags::SIDE_EFFECTS | Flags::CONVERGENT);
    if !is_plain || !inst.is(Flags::VALU | Flags::SALU) {
        return LaneMask::ALL;
    }
    let is_state = |operand: RegOperand| operand.overlaps(PhysReg::EXEC) || operand.overlaps(PhysReg::MODE);
    let mut inputs = inst.regs().filter(|&(_, operand)| operand.is_use() && !is_state(operand)).peekable();
    let is_undefined = |(index, operand)| !offered(operand).overlaps(lanes_read(inst, index));
    if needs_each_lane(inst) && inputs.clone().all(|(_, operand)| inst.func.lanes(operand) == inst.func.lanes(result)) {
        let common =
            inputs.fold(LaneMask::ALL, |lanes, (_, input)| lanes & offered(input).moved_down(input.sub.offset()));
        common.moved_up(result.sub.offset())
    } else if inputs.peek().is_some() && inputs.all(is_undefined) {
        LaneMask::NONE
    } else {
        LaneMask::ALL
    }
}

/// Whether each lane of the result depends on that lane of every input, whatever the others hold.
fn needs_each_lane(inst: InstRef) -> bool {
    use Family::*;
    #[rustfmt::skip]
    const FAMILIES: &[Family] = &[
        V_MOV_B16, V_MOV_B32, S_MOV_B32, S_MOV_B64, V_NOT_B16, V_NOT_B32, S_NOT_B32, V_XOR_B16, V_XOR_B32, S_XOR_B32,
        V_ADD_NC_U16, V_SUB_NC_U16, V_ADD_U32, V_SUB_U32, V_SUBREV_U32, S_ADD_I32, S_SUB_I32,
        V_ADD_F16, V_ADD_F32, V_MUL_F16, V_MUL_F32,
    ];
    let is_unmodified = Role::SOURCES.iter().all(|&(_, modifiers)| inst.field(modifiers) == 0);
    is_unmodified && FAMILIES.contains(&inst.opcode().family())
}

fn check_access(checker: &mut Checker, inst: InstRef, lookup: impl Fn(Reg) -> LaneMask) {
    // After allocation, a store to the stack may be a spill, which saves a whole register even if half of it is
    // undefined.
    let is_stack = || inst.is(Flags::SCRATCH) || inst.mem_operands().any(|access| access.address_space == SCRATCH);
    if !inst.is(Flags::VMEM | Flags::DS | Flags::SMEM) || checker.stage >= Stage::Allocated && is_stack() {
        return;
    }
    for (index, operand) in inst.regs().filter(|(_, operand)| operand.is_use()) {
        let (needed, is_data) = match inst.spec(index).map(|spec| spec.role) {
            Some(Role::Vdata | Role::VdataIn | Role::Data0 | Role::Data1) if inst.is(Flags::STORES) => {
                (stored_lanes(inst, index, operand), true)
            }
            Some(Role::Vaddr | Role::Saddr) if inst.is(Flags::FLAT) => (lanes_read(inst, index), false),
            Some(Role::Addr | Role::Sbase) => (lanes_read(inst, index), false),
            _ => continue,
        };
        let undefined = needed & !if operand.reads() { lookup(operand.reg) } else { LaneMask::NONE };
        if !undefined.is_empty() {
            checker.report(undefined_access(checker, Site::new(inst.id, index), undefined, is_data));
        }
    }
}

/// The lanes of its register that a store takes from its data operand.
fn stored_lanes(inst: InstRef, index: usize, operand: RegOperand) -> LaneMask {
    let (named, first) = (lanes_read(inst, index), operand.sub.offset());
    let lanes = match inst.desc().access() {
        Some(Access { lane: Some(lane), .. }) => LaneMask::lane(lane),
        Some(Access { bytes: ..=2, .. }) => LaneMask::lane(0),
        Some(_) => return named,
        // The buffer's format decides which lanes are stored, and it is not known here. Assume only the first.
        None if inst.opcode().family() == Family::BUFFER_STORE_FORMAT_D16_HI_X => LaneMask::lane(1),
        None => LaneMask::lane(0),
    };
    named & lanes.moved_up(first)
}

fn undefined_access(checker: &Checker, site: Site, lanes: LaneMask, is_data: bool) -> Finding {
    let (func, operand) = (checker.func, site.operand(checker.func));
    let names = lane_names(func, operand.reg, lanes);
    let (label, consequence) = match is_data {
        true => ("stored here", "Memory gets whatever the register happens to hold."),
        false => ("used as an address here", "The access goes wherever the register happens to point."),
    };
    let origin = operand.virtual_reg().and_then(|vreg| checker.origin(vreg, lanes));
    let is_computed = origin.is_some_and(|origin| LaneTransfer::of(func.inst(origin.inst)).is_none());
    Finding::at(func, Rule::UndefinedStore, site, format!("no path defines {names}, which reaches memory"), label)
        .label(func, origin, if is_computed { "computed from undefined lanes here" } else { "left undefined here" })
        .with_consequence(consequence)
        .warning()
}
