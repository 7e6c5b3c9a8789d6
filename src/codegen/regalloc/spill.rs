//! Spills bundles. Each instruction that uses one gets a short-lived temporary instead.
//!
//! A live range is first split where its uses lie close together: they share one reload, which then competes for a
//! register like any other value. Only if that is spilled in turn does each use load for itself.
//!
//! A store directly follows the definition and a load directly precedes the use, so each runs under the same EXEC as
//! its instruction. SGPRs are spilled to single threads of whole-wave VGPRs, which ignores EXEC. Constants are
//! rematerialized.
//!
//! ```text
//! %1 = V_ADD_U32_e64 %0, 1    =>    %2 = SCRATCH_LOAD_DWORD_SADDR %stack.0, 0
//!                                   %3 = V_ADD_U32_e64 %2, 1
//!                                   SCRATCH_STORE_DWORD_SADDR %3, %stack.1, 0
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::assign::AllocProblem;
use super::lane_set::RegFile;
use super::operand_scan::{OperandScan, copy_operands, file_of};
use super::pieces;
use super::spill_slots::{SpillSlot, SpillSlots, stack_operand};
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{
    Emitter, Function, IdSet, IdVec, Inst, InstRef, MemFlags, MemOperand, NewInst, Operand, Reg, RegOperand, VReg,
};
use crate::llvm_ir::address_space;
use crate::target::{Flags, LaneMask, PhysReg, RegClass, Role, SubReg, class, op};

/// Where a spilled register lives.
#[derive(Clone, Copy)]
pub(super) enum SpillLocation {
    Stored(SlotAddress),
    /// It holds a constant, and this instruction is repeated at each use.
    Constant(Inst),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SlotAddress {
    slot: SpillSlot,
    lane: u32,
}

impl SlotAddress {
    fn plus(self, lanes: u32) -> Self {
        Self { lane: self.lane + lanes, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LoadOrStore {
    Load,
    Store,
}

/// Uses share a reload if at most this many instructions lie between one and the next.
const MAX_GAP: usize = 24;

/// The registers that hold a reload for several uses, each with the place that it was loaded from.
pub(super) type Splits = FxHashMap<VReg, SlotAddress>;

/// The reloads that the next instruction could share.
#[derive(Default)]
pub(super) struct Reloaded {
    /// For each spilled operand, its temporary and the position of its last use.
    by_operand: FxHashMap<(Reg, SubReg), (VReg, usize)>,
    /// The position of the last write of each spilled register.
    written: FxHashMap<VReg, usize>,
    position: usize,
    /// A reload from before this position is for other threads or another block.
    valid_from: usize,
}

/// Chooses a location for each bundle of `leaders`, all of which are in `file`. Returns how many need a spill
/// slot.
pub(super) fn find_locations(
    problem: &AllocProblem,
    file: RegFile,
    leaders: &[VReg],
    slots: &mut SpillSlots,
    splits: &Splits,
    locations: &mut IdVec<VReg, Option<SpillLocation>>,
) -> Option<u32> {
    let (mut stored, mut requests) = (Vec::new(), Vec::new());
    for &leader in leaders {
        let home = splits.get(&leader).filter(|_| problem.bundles.members(leader).nth(1).is_none());
        let constant = problem.constant_definition(leader).map(SpillLocation::Constant);
        locations[leader] = home.map(|&home| SpillLocation::Stored(home)).or(constant);
        if locations[leader].is_none() {
            let bundle = problem.bundles.get(leader);
            stored.push(leader);
            requests.push((bundle.span.clone(), (bundle.phase() % 2 + bundle.lanes()).div_ceil(2)));
        }
    }
    for (&leader, slot) in stored.iter().zip(slots.reserve(problem.func, file, &requests)?) {
        let start = SlotAddress { slot, lane: problem.bundles.get(leader).phase() % 2 };
        problem
            .bundles
            .members(leader)
            .for_each(|(vreg, offset)| locations[vreg] = Some(SpillLocation::Stored(start.plus(offset))));
    }
    Some(stored.len() as u32)
}

pub(super) struct Spiller<'a> {
    pub locations: &'a IdVec<VReg, Option<SpillLocation>>,
    pub scan: &'a OperandScan,
    pub slots: &'a SpillSlots,
    pub temporaries: &'a mut IdSet<VReg>,
    pub splits: &'a mut Splits,
    pub reloaded: Reloaded,
}

/// The temporary that replaces a spilled operand in one instruction.
#[derive(Clone, Copy)]
struct Substitute {
    old: (Reg, SubReg),
    temporary: VReg,
}

impl Spiller<'_> {
    pub fn run(mut self, func: &mut Function) {
        let firsts: IdSet<Inst> =
            func.layout.iter().filter_map(|&block| func.blocks[block].insts.first().copied()).collect();
        func.expand_insts(|out, id| {
            let inst = out.func.inst(id);
            self.advance(inst, firsts.contains(id));
            inst.regs().find_map(|(_, operand)| self.location(operand))?;
            let result = inst.result().and_then(|result| self.location(result));
            // A shared reload that is spilled in turn goes back to where it came from, so it needs no load and no store.
            let home = inst.result().and_then(RegOperand::virtual_reg).and_then(|vreg| self.splits.get(&vreg));
            let is_needless = match result {
                Some(SpillLocation::Stored(address)) => home == Some(&address),
                other => other.is_some(),
            };
            if !is_needless && inst.opcode() != op::IMPLICIT_DEF {
                self.rematerialize(out, id);
                match copy_operands(out.func.inst(id)) {
                    Some((to, from)) if file_of(out.func, to.reg) == file_of(out.func, from.reg) => {
                        self.copy(out, id, to, from)
                    }
                    _ => self.computation(out, id),
                }
            }
            Some(())
        });
    }

    /// Moves on to `inst`, and forgets the reloads that it or the start of a block makes useless.
    fn advance(&mut self, inst: InstRef, starts_block: bool) {
        self.reloaded.position += 1;
        for (_, vreg, &operand) in inst.virtual_regs() {
            if operand.is_def() && self.location(operand).is_some() {
                self.reloaded.written.insert(vreg, self.reloaded.position);
            }
        }
        if inst.is(Flags::CALL) || inst.is_inline_asm() || inst.writes_phys(PhysReg::EXEC) {
            self.reloaded.valid_from = self.reloaded.position + 1;
        } else if starts_block {
            self.reloaded.valid_from = self.reloaded.position;
        }
    }

    /// The temporary of a recent reload of `old`, which an instruction with these `operands` can read too.
    fn shared_reload(
        &mut self,
        operands: &[(usize, RegOperand)],
        old: (Reg, SubReg),
        address: SlotAddress,
    ) -> Option<VReg> {
        let &(temporary, used) = self.reloaded.by_operand.get(&old)?;
        let is_stale = matches!(old.0, Reg::Virtual(vreg) if self.reloaded.written.get(&vreg) >= Some(&used));
        let is_recent = !is_stale && used >= self.reloaded.valid_from && self.reloaded.position - used <= MAX_GAP;
        (is_recent && self.can_share(operands, old.0)).then(|| {
            self.temporaries.remove(temporary);
            self.splits.insert(temporary, address);
            temporary
        })
    }

    /// Whether `operands` read `reg` in a way that another instruction can share: once, and without writing it.
    fn can_share(&self, operands: &[(usize, RegOperand)], reg: Reg) -> bool {
        let mut own = operands.iter().map(|&(_, operand)| operand).filter(|operand| operand.reg == reg);
        let is_split = matches!(reg, Reg::Virtual(vreg) if self.splits.contains_key(&vreg));
        own.next().is_some_and(RegOperand::reads) && own.next().is_none() && !is_split
    }

    fn location(&self, operand: RegOperand) -> Option<SpillLocation> {
        *self.locations.get(operand.virtual_reg()?)?
    }

    fn address(&self, operand: RegOperand) -> Option<SlotAddress> {
        match self.location(operand)? {
            SpillLocation::Stored(address) => Some(address.plus(operand.sub.offset())),
            SpillLocation::Constant(_) => None,
        }
    }

    fn temporary(&mut self, func: &mut Function, class: RegClass) -> VReg {
        let vreg = func.new_vreg(class);
        self.temporaries.insert(vreg);
        vreg
    }

    fn rematerialize(&mut self, out: &mut Emitter, id: Inst) {
        let constant = |this: &Self, inst: InstRef| {
            inst.regs().find_map(|(_, operand)| match this.location(operand)? {
                SpillLocation::Constant(definition) => Some((operand.virtual_reg()?, definition)),
                SpillLocation::Stored(_) => None,
            })
        };
        while let Some((old, definition)) = constant(self, out.func.inst(id)) {
            let new = self.temporary(out.func, out.func.class(old));
            out.emit(out.func.inst(definition).to_new().defining(new));
            let operands = out.func.operands_mut(id).iter_mut().filter_map(Operand::reg_mut);
            operands
                .filter(|operand| operand.virtual_reg() == Some(old))
                .for_each(|operand| operand.reg = Reg::Virtual(new));
        }
    }

    /// Rewrites a copy within one register file. It becomes the load or the store itself, and needs no temporary.
    fn copy(&mut self, out: &mut Emitter, id: Inst, to: RegOperand, from: RegOperand) {
        let lanes = self.scan.moved[id];
        match (self.address(to), self.address(from)) {
            (None, None) => out.keep(id),
            (Some(address), None) => self.transfer(out, LoadOrStore::Store, from, address, lanes),
            (None, Some(address)) => {
                if lanes != LaneMask::low(out.func.lanes(to)) {
                    out.emit(NewInst::implicit_def(to));
                }
                self.transfer(out, LoadOrStore::Load, to, address, lanes);
            }
            (Some(target), Some(source)) if target == source => {}
            (Some(target), Some(source)) => {
                for piece in pieces::in_safe_order(pieces::split(lanes, 1), target > source) {
                    let class = plain_class(file_of(out.func, to.reg), piece.lanes);
                    let (between, lanes) = (self.temporary(out.func, class).into(), LaneMask::low(piece.lanes));
                    self.transfer(out, LoadOrStore::Load, between, source.plus(piece.first), lanes);
                    self.transfer(out, LoadOrStore::Store, between, target.plus(piece.first), lanes);
                }
            }
        }
    }

    fn computation(&mut self, out: &mut Emitter, id: Inst) {
        let operands: SmallVec<[_; 8]> = out.func.inst(id).regs().collect();
        let copied = copy_operands(out.func.inst(id)).map(|_| self.scan.moved[id]);
        let (mut substitutes, mut loads, mut stores) = (SmallVec::<[Substitute; 4]>::new(), Vec::new(), Vec::new());
        for &(index, old) in &operands {
            let (Some(address), Some(vreg)) = (self.address(old), old.virtual_reg()) else { continue };
            // If the instruction also names the whole tuple, the subregister must stay a part of the same temporary.
            let with_whole = operands.iter().any(|(_, other)| other.reg == old.reg && other.sub.is_whole());
            let (held, rest) = if with_whole { (SubReg::WHOLE, old.sub) } else { (old.sub, SubReg::WHOLE) };
            let known = substitutes.iter().find(|substitute| substitute.old == (old.reg, held));
            let shared = self.shared_reload(&operands, (old.reg, held), address);
            let temporary = known.map(|substitute| substitute.temporary).or(shared).unwrap_or_else(|| {
                let (class, lanes) = (out.func.class(vreg), out.func.lanes(old));
                let class = if held.is_whole() { class } else { plain_class(file_of(out.func, old.reg), lanes) };
                self.temporary(out.func, class)
            });
            substitutes.push(Substitute { old: (old.reg, held), temporary });
            if self.can_share(&operands, old.reg) {
                self.reloaded.by_operand.insert((old.reg, held), (temporary, self.reloaded.position));
            }
            let new = RegOperand { reg: Reg::Virtual(temporary), sub: rest, ..old };
            out.func.operands_mut(id)[index] = new.into();
            let named = LaneMask::low(out.func.lanes(old));
            if old.is_def() {
                let wanted = self.scan.wanted[vreg].moved_down(old.sub.offset());
                stores.push((new.as_use(), address, copied.unwrap_or(named & wanted)));
            } else if old.reads() && shared.is_none() && !loads.contains(&(new.as_use(), address, named)) {
                loads.push((new.as_use(), address, named));
            }
        }
        loads.into_iter().for_each(|(reg, address, lanes)| self.transfer(out, LoadOrStore::Load, reg, address, lanes));
        out.keep(id);
        stores
            .into_iter()
            .for_each(|(reg, address, lanes)| self.transfer(out, LoadOrStore::Store, reg, address, lanes));
    }

    /// Loads or stores `lanes` of `reg`, whose first lane belongs at `address`.
    fn transfer(
        &mut self,
        out: &mut Emitter,
        direction: LoadOrStore,
        reg: RegOperand,
        address: SlotAddress,
        lanes: LaneMask,
    ) {
        let reg = reg.as_use();
        let is_vector = file_of(out.func, reg.reg) == RegFile::Vector;
        for piece in pieces::split(lanes, if is_vector { 4 } else { 1 }) {
            let (part, lane) = (piece.of(out.func, reg), address.lane + piece.first);
            match address.slot {
                SpillSlot::Stack(object) if is_vector => scratch_access(out, direction, part, object, lane),
                SpillSlot::Stack(object) => self.through_staging(out, direction, part, object, lane),
                SpillSlot::Threads(first) => {
                    thread_access(out, direction, part, self.slots.thread(out.func, first + lane / 2))
                }
            }
        }
    }

    /// Spills or reloads an SGPR through the scratch memory of thread 0, which it activates for the access. This is the
    /// last resort, when the whole-wave VGPRs are full.
    fn through_staging(&mut self, out: &mut Emitter, direction: LoadOrStore, reg: RegOperand, object: u32, lane: u32) {
        let (wave, staging) = (out.func.target.wave, self.slots.staging());
        let saved = self.temporary(out.func, wave.mask_class());
        if direction == LoadOrStore::Store {
            thread_access(out, direction, reg, (staging, 0));
        }
        out.emit(NewInst::copy(saved, wave.exec()));
        out.emit(NewInst::alu(out.isa(), MaskOps::of(wave).mov, [Operand::Imm(1)]).defining(wave.exec()));
        scratch_access(out, direction, staging.into(), object, lane);
        out.emit(NewInst::copy(wave.exec(), saved));
        if direction == LoadOrStore::Load {
            thread_access(out, direction, reg, (staging, 0));
        }
    }
}

/// A class of at least `lanes` lanes that any operand of that width accepts.
fn plain_class(file: RegFile, lanes: u32) -> RegClass {
    let class = match (file, lanes) {
        (RegFile::Scalar, ..=2) => Some(class::SGPR_32),
        (RegFile::Scalar, 4) => Some(class::SGPR_64),
        (RegFile::Scalar, _) => RegClass::sgpr(lanes),
        (RegFile::Vector, _) => RegClass::vgpr(lanes),
    };
    class.expect("each subregister index has a class of its width")
}

fn thread_access(out: &mut Emitter, direction: LoadOrStore, reg: RegOperand, (holder, thread): (PhysReg, u32)) {
    let isa = out.isa();
    let thread = Operand::Imm(thread.into());
    out.emit(match direction {
        LoadOrStore::Load => NewInst::alu(isa, op::V_READLANE_B32, [holder.into(), thread]).defining(reg),
        LoadOrStore::Store => {
            NewInst::alu(isa, op::V_WRITELANE_B32, [reg.into(), thread]).with(Role::VdstIn, holder).defining(holder)
        }
    });
}

fn scratch_access(out: &mut Emitter, direction: LoadOrStore, reg: RegOperand, object: u32, lane: u32) {
    let isa = out.isa();
    let lanes = out.func.lanes(reg);
    let (load, store) = match lanes {
        1 => (op::SCRATCH_LOAD_SHORT_D16_SADDR_t16, op::SCRATCH_STORE_SHORT_SADDR_t16),
        2 => (op::SCRATCH_LOAD_DWORD_SADDR, op::SCRATCH_STORE_DWORD_SADDR),
        4 => (op::SCRATCH_LOAD_DWORDX2_SADDR, op::SCRATCH_STORE_DWORDX2_SADDR),
        6 => (op::SCRATCH_LOAD_DWORDX3_SADDR, op::SCRATCH_STORE_DWORDX3_SADDR),
        _ => (op::SCRATCH_LOAD_DWORDX4_SADDR, op::SCRATCH_STORE_DWORDX4_SADDR),
    };
    let (new, flags) = match direction {
        LoadOrStore::Load => (NewInst::new(isa, load).defining(reg), MemFlags::LOAD),
        LoadOrStore::Store => (NewInst::new(isa, store).with(Role::Vdata, reg), MemFlags::STORE),
    };
    let mut new = new.with(Role::Saddr, stack_operand(out.func, object)).with(Role::Offset, i64::from(2 * lane));
    let alignment = 2 * lanes.min(2);
    new.text.memory =
        Some(out.func.add_mem_operand(MemOperand::new(flags, 16 * lanes, alignment.into(), address_space::SCRATCH)));
    out.emit(new);
}
