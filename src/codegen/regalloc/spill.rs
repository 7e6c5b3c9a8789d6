//! Moves bundles out of registers for good. Each instruction gets a temporary in their place.
//!
//! A store follows its definition and a load precedes its use, so both run under the same EXEC.
//! SGPRs go to single threads of whole-wave VGPRs, whatever EXEC says. Constants are made again.
//!
//! ```text
//! %1 = V_ADD_U32_e64 %0, 1    =>    %2 = SCRATCH_LOAD_DWORD_SADDR %stack.0, 0
//!                                   %3 = V_ADD_U32_e64 %2, 1
//!                                   SCRATCH_STORE_DWORD_SADDR %3, %stack.1, 0
//! ```

use smallvec::SmallVec;

use super::assign::Problem;
use super::lane_set::Side;
use super::operand_scan::{Survey, copy_operands, side};
use super::pieces;
use super::spill_slots::{Slot, Slots, stack_operand};
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{
    Emitter, Function, IdSet, IdVec, Inst, InstRef, MemFlags, MemOperand, NewInst, Operand, Reg, RegOperand, VReg,
};
use crate::llvm_ir::address_space;
use crate::target::{LaneMask, PhysReg, RegClass, Role, SubReg, class, op};

/// Where a spilled register lives.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Stored(Address),
    /// This instruction makes it from nothing.
    Constant(Inst),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    slot: Slot,
    lane: u32,
}

impl Address {
    fn plus(self, lanes: u32) -> Self {
        Self { lane: self.lane + lanes, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Load,
    Store,
}

/// Finds homes for the bundles of `leaders`, which are all of `side`. Returns how many need storage.
pub(super) fn find_homes(
    problem: &Problem,
    side: Side,
    leaders: &[VReg],
    slots: &mut Slots,
    homes: &mut IdVec<VReg, Option<Home>>,
) -> Option<u32> {
    let (mut stored, mut requests) = (Vec::new(), Vec::new());
    for &leader in leaders {
        homes[leader] = problem.constant_definition(leader).map(Home::Constant);
        if homes[leader].is_none() {
            let bundle = problem.bundles.get(leader);
            stored.push(leader);
            requests.push((bundle.span.clone(), (bundle.phase() % 2 + bundle.lanes()).div_ceil(2)));
        }
    }
    for (&leader, slot) in stored.iter().zip(slots.reserve(problem.func, side, &requests)?) {
        let start = Address { slot, lane: problem.bundles.get(leader).phase() % 2 };
        problem.bundles.members(leader).for_each(|(vreg, offset)| homes[vreg] = Some(Home::Stored(start.plus(offset))));
    }
    Some(stored.len() as u32)
}

pub(super) struct Spiller<'a> {
    pub homes: &'a IdVec<VReg, Option<Home>>,
    pub survey: &'a Survey,
    pub slots: &'a Slots,
    pub temporaries: &'a mut IdSet<VReg>,
}

/// An operand's stand-in at one instruction.
#[derive(Clone, Copy)]
struct StandIn {
    old: (Reg, SubReg),
    temporary: VReg,
}

impl Spiller<'_> {
    pub fn run(mut self, func: &mut Function) {
        func.expand_insts(|out, id| {
            let inst = out.func.inst(id);
            inst.regs().find_map(|(_, operand)| self.home(operand))?;
            let result = inst.result().and_then(|result| self.home(result));
            if !matches!(result, Some(Home::Constant(_))) && inst.opcode() != op::IMPLICIT_DEF {
                self.remake_constants(out, id);
                match copy_operands(out.func.inst(id)) {
                    Some((to, from)) if side(out.func, to.reg) == side(out.func, from.reg) => {
                        self.copy(out, id, to, from)
                    }
                    _ => self.computation(out, id),
                }
            }
            Some(())
        });
    }

    fn home(&self, operand: RegOperand) -> Option<Home> {
        *self.homes.get(operand.virtual_reg()?)?
    }

    fn address(&self, operand: RegOperand) -> Option<Address> {
        match self.home(operand)? {
            Home::Stored(address) => Some(address.plus(operand.sub.offset())),
            Home::Constant(_) => None,
        }
    }

    fn temporary(&mut self, func: &mut Function, class: RegClass) -> VReg {
        let vreg = func.new_vreg(class);
        self.temporaries.insert(vreg);
        vreg
    }

    fn remake_constants(&mut self, out: &mut Emitter, id: Inst) {
        let constant = |this: &Self, inst: InstRef| {
            inst.regs().find_map(|(_, operand)| match this.home(operand)? {
                Home::Constant(definition) => Some((operand.virtual_reg()?, definition)),
                Home::Stored(_) => None,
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

    /// A copy within one file becomes the load or the store itself.
    fn copy(&mut self, out: &mut Emitter, id: Inst, to: RegOperand, from: RegOperand) {
        let lanes = self.survey.moved[id];
        match (self.address(to), self.address(from)) {
            (None, None) => out.keep(id),
            (Some(address), None) => self.transfer(out, Direction::Store, from, address, lanes),
            (None, Some(address)) => {
                if lanes != LaneMask::low(out.func.lanes(to)) {
                    out.emit(NewInst::implicit_def(to));
                }
                self.transfer(out, Direction::Load, to, address, lanes);
            }
            (Some(target), Some(source)) if target == source => {}
            (Some(target), Some(source)) => {
                for piece in pieces::in_safe_order(pieces::split(lanes, 1), target > source) {
                    let class = plain_class(side(out.func, to.reg), piece.lanes);
                    let (between, lanes) = (self.temporary(out.func, class).into(), LaneMask::low(piece.lanes));
                    self.transfer(out, Direction::Load, between, source.plus(piece.first), lanes);
                    self.transfer(out, Direction::Store, between, target.plus(piece.first), lanes);
                }
            }
        }
    }

    fn computation(&mut self, out: &mut Emitter, id: Inst) {
        let operands: SmallVec<[_; 8]> = out.func.inst(id).regs().collect();
        let copied = copy_operands(out.func.inst(id)).map(|_| self.survey.moved[id]);
        let (mut stand_ins, mut loads, mut stores) = (SmallVec::<[StandIn; 4]>::new(), Vec::new(), Vec::new());
        for &(index, old) in &operands {
            let (Some(address), Some(vreg)) = (self.address(old), old.virtual_reg()) else { continue };
            // Where the instruction names a whole tuple as well, a part must stay a part of it.
            let with_whole = operands.iter().any(|(_, other)| other.reg == old.reg && other.sub.is_whole());
            let (held, rest) = if with_whole { (SubReg::WHOLE, old.sub) } else { (old.sub, SubReg::WHOLE) };
            let known = stand_ins.iter().find(|stand_in| stand_in.old == (old.reg, held));
            let temporary = known.map(|stand_in| stand_in.temporary).unwrap_or_else(|| {
                let (class, lanes) = (out.func.class(vreg), out.func.lanes(old));
                let class = if held.is_whole() { class } else { plain_class(side(out.func, old.reg), lanes) };
                self.temporary(out.func, class)
            });
            stand_ins.push(StandIn { old: (old.reg, held), temporary });
            let new = RegOperand { reg: Reg::Virtual(temporary), sub: rest, ..old };
            out.func.operands_mut(id)[index] = new.into();
            let named = LaneMask::low(out.func.lanes(old));
            if old.is_def() {
                let wanted = self.survey.wanted[vreg].moved_down(old.sub.offset());
                stores.push((new.as_use(), address, copied.unwrap_or(named & wanted)));
            } else if old.reads() && !loads.contains(&(new.as_use(), address, named)) {
                loads.push((new.as_use(), address, named));
            }
        }
        loads.into_iter().for_each(|(reg, address, lanes)| self.transfer(out, Direction::Load, reg, address, lanes));
        out.keep(id);
        stores.into_iter().for_each(|(reg, address, lanes)| self.transfer(out, Direction::Store, reg, address, lanes));
    }

    /// Loads or stores `lanes` of `reg`, whose first lane belongs at `address`.
    fn transfer(
        &mut self,
        out: &mut Emitter,
        direction: Direction,
        reg: RegOperand,
        address: Address,
        lanes: LaneMask,
    ) {
        let reg = reg.as_use();
        let is_vector = side(out.func, reg.reg) == Side::Vector;
        for piece in pieces::split(lanes, if is_vector { 4 } else { 1 }) {
            let (part, lane) = (piece.of(out.func, reg), address.lane + piece.first);
            match address.slot {
                Slot::Stack(object) if is_vector => scratch_access(out, direction, part, object, lane),
                Slot::Stack(object) => self.through_staging(out, direction, part, object, lane),
                Slot::Threads(first) => {
                    thread_access(out, direction, part, self.slots.thread(out.func, first + lane / 2))
                }
            }
        }
    }

    /// The last resort for an SGPR is the scratch memory of thread 0, which must be made active for it.
    fn through_staging(&mut self, out: &mut Emitter, direction: Direction, reg: RegOperand, object: u32, lane: u32) {
        let (wave, staging) = (out.func.target.wave, self.slots.staging());
        let saved = self.temporary(out.func, wave.mask_class());
        if direction == Direction::Store {
            thread_access(out, direction, reg, (staging, 0));
        }
        out.emit(NewInst::copy(saved, wave.exec()));
        out.emit(NewInst::alu(out.isa(), MaskOps::of(wave).mov, [Operand::Imm(1)]).defining(wave.exec()));
        scratch_access(out, direction, staging.into(), object, lane);
        out.emit(NewInst::copy(wave.exec(), saved));
        if direction == Direction::Load {
            thread_access(out, direction, reg, (staging, 0));
        }
    }
}

/// A class of at least `lanes` lanes that any operand of that width accepts.
fn plain_class(side: Side, lanes: u32) -> RegClass {
    let class = match (side, lanes) {
        (Side::Scalar, ..=2) => Some(class::SGPR_32),
        (Side::Scalar, 4) => Some(class::SGPR_64),
        (Side::Scalar, _) => RegClass::sgpr(lanes),
        (Side::Vector, _) => RegClass::vgpr(lanes),
    };
    class.expect("each subregister index has a class of its width")
}

fn thread_access(out: &mut Emitter, direction: Direction, reg: RegOperand, (holder, thread): (PhysReg, u32)) {
    let isa = out.isa();
    let thread = Operand::Imm(thread.into());
    out.emit(match direction {
        Direction::Load => NewInst::alu(isa, op::V_READLANE_B32, [holder.into(), thread]).defining(reg),
        Direction::Store => {
            NewInst::alu(isa, op::V_WRITELANE_B32, [reg.into(), thread]).with(Role::VdstIn, holder).defining(holder)
        }
    });
}

fn scratch_access(out: &mut Emitter, direction: Direction, reg: RegOperand, object: u32, lane: u32) {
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
        Direction::Load => (NewInst::new(isa, load).defining(reg), MemFlags::LOAD),
        Direction::Store => (NewInst::new(isa, store).with(Role::Vdata, reg), MemFlags::STORE),
    };
    let mut new = new.with(Role::Saddr, stack_operand(out.func, object)).with(Role::Offset, i64::from(2 * lane));
    let alignment = 2 * lanes.min(2);
    new.text.memory =
        Some(out.func.add_mem_operand(MemOperand::new(flags, 16 * lanes, alignment.into(), address_space::SCRATCH)));
    out.emit(new);
}
