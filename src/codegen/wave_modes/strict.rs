//! Finds the instructions that run in a strict mode, and separates their values from all others.
//!
//! Everything that feeds a `STRICT_WWM` runs in the whole wave, and everything that feeds a `STRICT_WQM` in each quad
//! that has an active thread. Such code overwrites inactive threads, so it must touch no VGPR that the register
//! allocator chooses.

use rustc_hash::FxHashMap;

use crate::analysis::{DefUse, LaneTransfer};
use crate::codegen::abi::Callees;
use crate::codegen::definitions::results;
use crate::ir::{Block, Emitter, Function, IdSet, IdVec, Inst, InstRef, NewInst, Operand, Reg, RegOperand, VReg};
use crate::target::{Flags, PhysReg, Role, SubReg, op};

/// The later mode includes the threads of the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum StrictMode {
    WholeQuads,
    WholeWave,
}

#[derive(Default)]
pub(super) struct StrictCode {
    modes: IdVec<Inst, Option<StrictMode>>,
    /// The VGPRs that strict instructions touch.
    pub values: IdSet<VReg>,
}

impl StrictCode {
    pub fn find(func: &Function) -> Self {
        let (mut strict, def_use) = (Self::default(), DefUse::new(func));
        let mut pending = Vec::from_iter(func.all_insts().filter_map(|inst| Some((inst, mode_of_operands(inst)?))));
        while let Some((user, mode)) = pending.pop() {
            for def in operands_in_mode(user).filter_map(|read| definition(user, read, &def_use)) {
                if can_run_in(def, mode) && strict.raise(def.id, mode) {
                    pending.push((def, mode));
                }
            }
        }
        // A load of parameters fills a whole quad, whatever its operand came from.
        for load in func.all_insts().filter(|inst| inst.is(Flags::LDSDIR)) {
            strict.raise(load.id, StrictMode::WholeQuads);
        }
        let defined = func.all_insts().filter(|inst| strict.mode(inst.id).is_some()).flat_map(results);
        strict.values = defined.filter(|&vreg| func.class(vreg).is_vgpr()).collect();
        strict
    }

    pub fn is_used(&self) -> bool {
        self.modes.len() > 0
    }

    pub fn mode(&self, inst: Inst) -> Option<StrictMode> {
        *self.modes.get(inst)?
    }

    /// Makes `inst` run in at least `mode`, and returns whether that is a change.
    fn raise(&mut self, inst: Inst, mode: StrictMode) -> bool {
        let known = self.modes.entry(inst);
        let old = *known;
        *known = old.max(Some(mode));
        old < Some(mode)
    }

    /// Whether strict code writes a VGPR that the input names, as a call and its arguments do.
    pub fn writes_fixed_vgprs(&self, func: &Function) -> bool {
        let is_vector = |def: RegOperand| def.physical_reg().is_some_and(PhysReg::is_vector);
        func.all_insts()
            .any(|inst| self.mode(inst.id).is_some() && (inst.is(Flags::CALL) || inst.defs().any(is_vector)))
    }

    /// The VGPRs that strict code overwrites while threads may be waiting at a join or after a loop. Such a thread can
    /// hold a value in a VGPR that is not live for the wave, such as its input to a PHI.
    pub fn overwritten_while_waiting(&self, func: &Function) -> Vec<PhysReg> {
        if !func.all_insts().any(|inst| matches!(inst.opcode(), op::SI_IF | op::SI_LOOP | op::SI_WATERFALL_LOOP)) {
            return Vec::new();
        }
        let inner_blocks = func.layout.iter().skip(1).filter(|&&block| func.successors(block).next().is_some());
        let (mut vgprs, mut has_call) = (Vec::new(), false);
        for inst in inner_blocks.flat_map(|&block| func.block_insts(block)).filter(|inst| self.mode(inst.id).is_some())
        {
            has_call |= inst.is(Flags::CALL);
            vgprs.extend(inst.defs().filter_map(RegOperand::physical_reg).filter(|reg| reg.is_vector()));
        }
        if has_call {
            let (isa, callees) = (func.isa(), Callees::of(func));
            vgprs.extend(isa.limits.each_vgpr().filter(|&reg| !callees.preserve(isa, reg)));
        }
        vgprs
    }

    /// Rewrites strict code so that it names no VGPR outside [`Self::values`], and builds those with plain copies.
    /// Afterwards they are no longer in SSA form.
    pub fn isolate(&mut self, func: &mut Function) {
        let undefined = func.all_insts().filter(|inst| inst.opcode() == op::IMPLICIT_DEF);
        let undefined: IdSet<VReg> = undefined.flat_map(results).collect();
        let mut edges = self.replace_phis(func);
        let mut out = Emitter::new(func);
        for block in out.func.layout.clone() {
            let mut insts = out.func.blocks[block].insts.clone();
            let end = out.func.terminators_start(block);
            insts.splice(end..end, edges.remove(&block).unwrap_or_default());
            // The copies that replace PHIs must follow those that remain, and the end of the branch.
            insts.sort_by_key(|&id| !out.func.inst(id).is_phi() && out.func.inst(id).opcode() != op::SI_END_CF);
            for id in insts {
                out.origin = out.func.inst(id).text().origin;
                match self.mode(id) {
                    Some(mode) => {
                        self.import_operands(&mut out, id, &undefined);
                        self.untie(&mut out, id, mode);
                        self.emit_as_copies(&mut out, id, mode).unwrap_or_else(|| out.keep(id));
                    }
                    None => out.keep(id),
                }
            }
            out.finish(block);
        }
    }

    /// Turns each strict PHI of VGPRs into a copy from a temporary. Returns the copies to that temporary, which go at
    /// the end of each predecessor.
    fn replace_phis(&mut self, func: &mut Function) -> FxHashMap<Block, Vec<Inst>> {
        let phis = func.all_insts().filter(|inst| inst.is_phi()).filter_map(|phi| {
            let result = phi.result()?.virtual_reg().filter(|&result| self.values.contains(result))?;
            Some((phi.id, result, self.mode(phi.id)?))
        });
        let mut edges: FxHashMap<Block, Vec<Inst>> = FxHashMap::default();
        for (phi, result, mode) in Vec::from_iter(phis) {
            let temporary = func.new_vreg(func.class(result));
            self.values.insert(temporary);
            for (_, input, from) in Vec::from_iter(func.inst(phi).incoming().filter(|(_, input, _)| input.reads())) {
                let copy = func.add_inst(&NewInst::copy(temporary, input));
                self.raise(copy, mode);
                edges.entry(from).or_default().push(copy);
            }
            func.replace_inst(phi, &NewInst::copy(result, temporary));
        }
        edges
    }

    /// Copies each ordinary VGPR that `id` reads, in the active threads alone. A reload of a spilled one would otherwise
    /// run in strict mode.
    fn import_operands(&mut self, out: &mut Emitter, id: Inst, undefined: &IdSet<VReg>) {
        let reads = out.func.inst(id).virtual_regs().filter(|&(_, vreg, read)| {
            read.reads() && out.func.class(vreg).is_vgpr() && !self.values.contains(vreg) && !undefined.contains(vreg)
        });
        for (index, vreg, read) in Vec::from_iter(reads.map(|(index, vreg, &read)| (index, vreg, read))) {
            let copy = out.copy(out.func.class(vreg), vreg);
            self.values.insert(copy);
            out.func.operands_mut(id)[index] = RegOperand { reg: Reg::Virtual(copy), ..read }.into();
        }
    }

    /// Copies each tied source into its result, in `mode`. The allocator does that only for the registers that it chooses.
    fn untie(&mut self, out: &mut Emitter, id: Inst, mode: StrictMode) {
        for index in 0..out.func.inst(id).operands().len() {
            let inst = out.func.inst(id);
            let own = |index: usize| {
                inst.operands()
                    .get(index)?
                    .reg()
                    .filter(|reg| reg.virtual_reg().is_some_and(|vreg| self.values.contains(vreg)))
            };
            if let Some((result, source)) = inst.tied_def(index).and_then(own).zip(own(index)) {
                if source.reads() {
                    self.raise(out.emit(NewInst::copy(result.as_use(), source)), mode);
                }
                out.func.operands_mut(id)[index] = RegOperand { reg: result.reg, sub: result.sub, ..source }.into();
            }
        }
    }

    /// If `id` builds a strict tuple, emits one copy for each part.
    fn emit_as_copies(&mut self, out: &mut Emitter, id: Inst, mode: StrictMode) -> Option<()> {
        let inst =
            Some(out.func.inst(id)).filter(|inst| matches!(inst.opcode(), op::REG_SEQUENCE | op::INSERT_SUBREG))?;
        let transfer = LaneTransfer::of(inst)?;
        let lanes =
            out.func.class(transfer.result.virtual_reg().filter(|&result| self.values.contains(result))?).lanes();
        let copies = transfer.moves().filter(|moved| moved.source.reads()).map(|moved| {
            let sub = if moved.slot_lanes == lanes { SubReg::WHOLE } else { SubReg::at(moved.to, moved.slot_lanes)? };
            Some(NewInst::copy(RegOperand { sub, ..transfer.result }, moved.source))
        });
        for copy in copies.collect::<Option<Vec<_>>>()? {
            self.raise(out.emit(copy), mode);
        }
        Some(())
    }
}

/// The mode in which the operands of `inst` must be computed, if it asks for one.
fn mode_of_operands(inst: InstRef) -> Option<StrictMode> {
    // A blend of two sources takes each from another thread of the quad.
    let blends = || matches!(inst.operands().first(), Some(Operand::Imm(21 | 22)));
    match inst.opcode() {
        op::STRICT_WWM => Some(StrictMode::WholeWave),
        op::STRICT_WQM => Some(StrictMode::WholeQuads),
        _ => (inst.is(Flags::EXPORT) && blends()).then_some(StrictMode::WholeQuads),
    }
}

/// The operands that `inst` reads in every thread that it runs in.
fn operands_in_mode(inst: InstRef) -> impl Iterator<Item = RegOperand> {
    let only = (inst.opcode() == op::V_SET_INACTIVE_B32).then(|| inst.desc().index_of(Role::Src1)).flatten();
    inst.regs()
        .filter(move |&(index, read)| read.reads() && only.is_none_or(|only| only == index))
        .map(|(_, read)| read)
}

fn definition<'f>(user: InstRef<'f>, read: RegOperand, def_use: &DefUse) -> Option<InstRef<'f>> {
    match read.reg {
        Reg::Virtual(vreg) => def_use.defining_inst(user.func, vreg),
        Reg::Physical(reg) if reg.overlaps(PhysReg::EXEC) || reg == PhysReg::MODE => None,
        // Instruction selection sets a physical register shortly before it is read.
        Reg::Physical(reg) => {
            const REACH: usize = 256;
            let (block, position) = def_use.place(user.id);
            let earlier = user.func.block_insts(block).take(position as usize);
            earlier.rev().take(REACH).find(|inst| inst.writes_phys(reg))
        }
    }
}

fn can_run_in(inst: InstRef, mode: StrictMode) -> bool {
    match inst.opcode() {
        op::IMPLICIT_DEF | op::SI_IF_BREAK => false,
        op::V_SET_INACTIVE_B32 => mode == StrictMode::WholeWave,
        _ => !inst.is(Flags::EXACT | Flags::TERMINATOR) && !inst.writes_phys(PhysReg::EXEC),
    }
}
