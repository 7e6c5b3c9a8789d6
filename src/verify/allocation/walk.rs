//! Follows needs backwards through one block.

use rustc_hash::FxHashMap;

use super::moves::{Move, constant_of, is_vector, lane_of_constant};
use super::needs::{Cell, Location, Need, Value};
use super::operands::{fault, must_stay};
use crate::analysis::LaneTransfer;
use crate::ir::{Block, Function, Inst, InstRef, Reg, RegFlags, RegOperand};
use crate::source::{Diagnostic, Kind};
use crate::syntax::print_inst;
use crate::target::calls::{FRAME_POINTER, GRAPHICS_REGISTER_MASK, STACK_POINTER};
use crate::target::{File, Flags, Isa, LaneMask, PhysReg, Role, op};

/// How many times in all a need may be carried past an instruction, which bounds the time.
const MAX_STEPS: u64 = 1 << 32;

pub(super) struct Walk<'f> {
    before: &'f Function,
    after: &'f Function,
    /// The size of each stack object that allocation added.
    spill_slots: FxHashMap<u32, u64>,
    needs: Vec<Need>,
    steps: u64,
}

impl<'f> Walk<'f> {
    pub fn new(before: &'f Function, after: &'f Function) -> Self {
        let mut spill_slots: FxHashMap<_, _> =
            after.frame().locals().map(|object| (object.id, object.size.unwrap_or(0))).collect();
        before.frame().locals().for_each(|object| _ = spill_slots.remove(&object.id));
        Self { before, after, spill_slots, needs: Vec::new(), steps: 0 }
    }

    /// Carries `at_end` to the start of `block`. If `raises` is set, it also adds the needs of the block's own
    /// instructions.
    pub fn through(&mut self, block: Block, at_end: Vec<Need>, raises: bool) -> Result<Vec<Need>, Diagnostic> {
        self.needs = at_end;
        let (before, after) = (self.before, self.after);
        let gathers = last_exec_restore(before, block);
        let narrows = before.terminators(block).find(|inst| inst.writes_phys(PhysReg::EXEC)).map(|inst| inst.id);
        let mut has_all_threads = narrows.is_none();
        let (mut olds, mut news) = (before.block_insts(block).rev().peekable(), after.block_insts(block).rev());
        loop {
            let renames: Vec<_> = std::iter::from_fn(|| olds.next_if(|inst| !must_stay(*inst))).collect();
            let kept = olds.next();
            for added in news.by_ref().take_while(|new| kept.is_none_or(|kept| kept.id != new.id)) {
                self.undo_move(added, has_all_threads)?;
            }
            renames.into_iter().filter(|inst| !inst.is_phi()).for_each(|inst| self.undo_rename(inst));
            self.settle_gap()?;
            let Some(kept) = kept else { return Ok(std::mem::take(&mut self.needs)) };
            self.undo_results(kept, after.inst(kept.id))?;
            if raises {
                self.raise(kept, after.inst(kept.id));
            }
            has_all_threads = (has_all_threads || narrows == Some(kept.id)) && gathers != Some(kept.id);
        }
    }

    fn undo_move(&mut self, inst: InstRef, has_all_threads: bool) -> Result<(), Diagnostic> {
        self.steps += self.needs.len() as u64;
        let moved =
            Move::decode(inst).ok_or_else(|| fault(inst, format_args!("`{}` is no move", print_inst(inst).trim())))?;
        let is_inside =
            |(object, end): (u32, i64)| self.spill_slots.get(&object).is_some_and(|&size| end as u64 <= size);
        if !moved.stack_extent().is_none_or(is_inside) {
            return Err(fault(inst, "a spill lies outside the stack objects made for spills"));
        }
        let is_dead = inst.result().is_some_and(|result| result.is(RegFlags::DEAD));
        let mut threads = Vec::new();
        for need in &mut self.needs {
            let Some(origin) = moved.origin(need.location) else { continue };
            let thread = if let Location::Thread(_, thread) = need.location { Some(thread) } else { None };
            need.location = origin;
            if origin == Location::Lost || is_dead || moved.obeys_exec && thread.is_none() && !has_all_threads {
                need.lose(inst.id);
            } else if moved.obeys_exec {
                threads.push(thread);
            }
        }
        threads.into_iter().for_each(|thread| self.need_exec(inst.id, thread));
        Ok(())
    }

    /// Adds the needs of a vector move on EXEC. It must select only `thread` if there is one, and otherwise equal the
    /// input's EXEC.
    fn need_exec(&mut self, reader: Inst, thread: Option<u32>) {
        let exec = self.after.target.wave.exec();
        for lane in 0..exec.lanes() {
            let alone = |thread| Value::Constant(lane_of_constant(1_i64.unbounded_shl(thread), lane));
            let value = thread.map_or(Value::of(exec.into(), lane), alone);
            self.add(Need::new(value, Location::of(exec, lane), reader));
        }
    }

    fn add(&mut self, new: Need) {
        if !self.needs.iter().any(|need| (need.value, need.location, need.arm) == (new.value, new.location, None)) {
            self.needs.push(new);
        }
    }

    /// Steps back over a copy or a constant of the input. A need for its result becomes a need for its source.
    fn undo_rename(&mut self, inst: InstRef) {
        self.steps += self.needs.len() as u64;
        let Some(result) = inst.result() else { return };
        let (constant, transfer) = (constant_of(inst), LaneTransfer::of(inst));
        self.needs.retain_mut(|need| {
            let Some(lane) = lane_in(inst.func, result, need.value) else { return true };
            let mut moves = transfer.into_iter().flat_map(LaneTransfer::moves);
            let moved = moves.find(|moved| moved.filled.overlaps(LaneMask::lane(lane)) && moved.source.reads());
            let copied = moved.map(|moved| Value::of(moved.source, lane - moved.to));
            let value = constant.map(|value| Value::Constant(lane_of_constant(value, lane))).or(copied);
            need.value = value.unwrap_or(need.value);
            value.is_some()
        });
    }

    /// Resolves the needs for constants, once all moves and copies between two kept instructions have been stepped
    /// over.
    fn settle_gap(&mut self) -> Result<(), Diagnostic> {
        self.steps += self.needs.len() as u64;
        if self.steps > MAX_STEPS {
            return Err(self
                .after
                .diagnostic(Kind::Unsupported, "too many values are live for too long to check the allocation"));
        }
        self.needs.retain(
            |need| !matches!((need.value, need.location), (Value::Constant(a), Location::Constant(b)) if a == b),
        );
        match self.needs.iter().find(|need| {
            matches!((need.value, need.location), (Value::Constant(_), Location::Constant(_) | Location::Lost))
        }) {
            Some(need) => Err(self.unmet(need)),
            None => Ok(()),
        }
    }

    /// Steps back over a kept instruction. A need for one of its results must be in the register that it writes. Any
    /// other need in such a register is lost.
    fn undo_results(&mut self, old: InstRef, new: InstRef) -> Result<(), Diagnostic> {
        let results: Vec<_> =
            old.defs().zip(new.defs()).filter_map(|(old, new)| Some((old, new, new.physical_reg()?))).collect();
        let mut needs = std::mem::take(&mut self.needs);
        let mut unmet = None;
        needs.retain_mut(|need| {
            if self.holds_vector_in_scalar(need) {
                need.lose(new.id);
            }
            let made = results
                .iter()
                .rev()
                .find_map(|&(old, new, reg)| Some((old, new, reg, lane_in(self.before, old, need.value)?)));
            if let Some((old, new, reg, lane)) = made {
                let is_met = need.location == Location::of(reg, lane) && !new.is(RegFlags::DEAD);
                unmet = unmet.or((!is_met && !old.is(RegFlags::DEAD)).then_some(*need));
                return false;
            }
            let is_clobbered = |reg: PhysReg| old.is(Flags::CALL) && is_clobbered_by(old, reg);
            if need
                .location
                .register()
                .is_some_and(|own| is_clobbered(own) || results.iter().any(|(.., written)| written.overlaps(own)))
            {
                need.lose(new.id);
            }
            !matches!(need.value, Value::Physical(reg) if is_clobbered(reg))
        });
        self.needs = needs;
        unmet.map_or(Ok(()), |need| Err(self.unmet(&need)))
    }

    /// Whether a VGPR value is expected in a scalar location. That is not safe across an instruction: each thread took
    /// the SGPR's value when the input copied it, and may have left a loop since.
    fn holds_vector_in_scalar(&self, need: &Need) -> bool {
        let is_scalar = matches!(need.location, Location::Thread(..))
            || matches!(need.location, Location::Whole(cell) if !is_vector(cell));
        is_scalar && need.value.is_vector(self.before)
    }

    /// Adds a need for each lane that the instruction reads.
    fn raise(&mut self, old: InstRef, new: InstRef) {
        for ((_, old_operand), (_, new_operand)) in old.regs().zip(new.regs()).filter(|((_, old), _)| old.reads()) {
            let Some(reg) = new_operand.physical_reg() else { continue };
            for lane in 0..reg.lanes() {
                let place = if new_operand.reads() { Location::of(reg, lane) } else { Location::Lost };
                self.add(Need::new(Value::of(old_operand, lane), place, new.id));
            }
        }
    }

    /// Checks a need that has reached the function's entry, where only arguments and special registers hold values.
    pub fn settle_at_entry(&self, need: &Need) -> Result<(), Diagnostic> {
        let is_given = |reg: PhysReg| {
            let live_ins = &self.before.blocks[self.before.layout[0]].live_ins;
            !is_clobbered_by_calls(self.before.isa(), reg) || live_ins.iter().any(|live| live.reg.overlaps(reg))
        };
        match need.value {
            Value::Virtual(..) => Ok(()),
            Value::Physical(reg) if need.location == Location::Whole(Cell::Register(reg)) || !is_given(reg) => Ok(()),
            _ => Err(self.unmet(need)),
        }
    }

    fn unmet(&self, need: &Need) -> Diagnostic {
        let value = match need.value {
            Value::Virtual(vreg, lane) => format!("lane {lane} of `{}`", self.before.show(vreg)),
            Value::Physical(reg) => format!("what `{reg}` held"),
            Value::Constant(bits) => format!("the constant {bits:#x}"),
        };
        let show = |inst| print_inst(self.after.inst(inst)).trim().to_owned();
        let cause = need.culprit.map(|culprit| format!(", which is lost at `{}`", show(culprit))).unwrap_or_default();
        fault(self.after.inst(need.reader), format_args!("`{}` does not get {value}{cause}", show(need.reader)))
    }
}

/// Which lane of the input's `operand` the value is.
fn lane_in(func: &Function, operand: RegOperand, value: Value) -> Option<u32> {
    let lane = match (operand.reg, value) {
        (Reg::Virtual(own), Value::Virtual(vreg, lane)) if own == vreg => lane.checked_sub(operand.sub.offset())?,
        (Reg::Physical(own), Value::Physical(reg)) => {
            reg.lane_range().start.checked_sub(own.lane_range().start)? as u32
        }
        _ => return None,
    };
    (lane < func.lanes(operand)).then_some(lane)
}

fn is_clobbered_by(call: InstRef, reg: PhysReg) -> bool {
    match reg.place() {
        Some((File::SGPR, _)) if call.register_mask() == Some(GRAPHICS_REGISTER_MASK) => {
            !call.isa().callee_saved.contains_in_graphics(reg)
                && !matches!(reg.first_dword(), STACK_POINTER | FRAME_POINTER)
        }
        _ => is_clobbered_by_calls(call.isa(), reg),
    }
}

fn is_clobbered_by_calls(isa: &Isa, reg: PhysReg) -> bool {
    let is_general = matches!(reg.place(), Some((File::SGPR | File::VGPR, _)));
    is_general && !isa.callee_saved.contains(reg)
        || [PhysReg::VCC, PhysReg::SCC, PhysReg::M0].iter().any(|special| special.overlaps(reg))
}

/// The last of the instructions at the start of `block` that reactivate waiting threads.
fn last_exec_restore(func: &Function, block: Block) -> Option<Inst> {
    let wakes = |inst: &InstRef| match inst.opcode() {
        op::S_OR_SAVEEXEC_B32 | op::S_OR_SAVEEXEC_B64 => inst.reg(Role::Src0).is_some(),
        op::S_OR_B32 | op::S_OR_B64 => inst.writes_phys(PhysReg::EXEC),
        op::S_MOV_B32 | op::S_MOV_B64 => inst.writes_phys(PhysReg::EXEC) && inst.reg(Role::Src0).is_some(),
        _ => false,
    };
    func.block_insts(block).filter(|inst| must_stay(*inst)).take_while(wakes).last().map(|inst| inst.id)
}
