//! Expands `SI_IF`, `SI_ELSE`, `SI_LOOP` and the other control-flow pseudo-instructions into scalar code.
//!
//! Before: SSA form. After: no terminator defines a virtual register, and a block restores EXEC before it does anything
//! else.
//!
//! An `if` usually saves all of EXEC, as here. [`SavedMask`] has the other choice.
//!
//! ```text
//! %m = SI_IF %c, %bb.2          %m = S_MOV_B32 $exec_lo
//!                               $exec_lo = S_AND_B32_term $exec_lo, %c
//!                               S_CBRANCH_EXECZ %bb.2
//! %n = SI_ELSE %m, %bb.4   =>   %t = S_OR_SAVEEXEC_B32 %m                   ; first in its block
//!                               %n = COPY %m
//!                               $exec_lo = S_XOR_B32_term $exec_lo, %t
//!                               S_CBRANCH_EXECZ %bb.4
//! SI_END_CF %n                  $exec_lo = S_OR_B32 $exec_lo, %n            ; first in its block
//! ```

use rustc_hash::FxHashSet;

use crate::analysis::DefUse;
use crate::codegen::exec_restores::SavedMask;
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Block, Emitter, Function, IdSet, Inst, InstRef, NewInst, Operand, Reg, RegOperand, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{Flags, Opcode, PhysReg, op};

/// Returns the kind of mask that it has saved. That is the `preferred` one, unless the code looks into a mask.
pub(crate) fn lower(func: &mut Function, preferred: SavedMask) -> Result<SavedMask, Diagnostic> {
    if !func.all_insts().any(needs_expansion) {
        return Ok(preferred);
    }
    let def_use = DefUse::new(func);
    let saved_mask = if reads_saved_masks(func, &def_use) { SavedMask::WaitingThreads } else { preferred };
    let mut expander =
        Expander { out: Emitter::new(func), def_use, saved_mask, masked: FxHashSet::default(), then_threads: None };
    for position in 0..expander.out.func.layout.len() {
        expander.block(expander.out.func.layout[position])?;
    }
    Ok(saved_mask)
}

fn needs_expansion(inst: InstRef) -> bool {
    matches!(
        inst.opcode(),
        op::SI_IF | op::SI_ELSE | op::SI_IF_BREAK | op::SI_LOOP | op::SI_END_CF | op::SI_WATERFALL_LOOP
    )
}

/// Whether the function uses the result of `SI_IF` or `SI_ELSE` as a value.
fn reads_saved_masks(func: &Function, def_use: &DefUse) -> bool {
    let opens = func.all_insts().filter(|inst| matches!(inst.opcode(), op::SI_IF | op::SI_ELSE));
    let mut pending: Vec<VReg> = opens.filter_map(|inst| inst.result()?.virtual_reg()).collect();
    let mut seen = IdSet::default();
    while let Some(mask) = pending.pop() {
        for site in &def_use.uses[mask] {
            let user = func.inst(site.inst);
            match (user.opcode(), user.result().and_then(RegOperand::virtual_reg)) {
                (op::SI_ELSE | op::SI_END_CF, _) => {}
                (op::COPY | op::PHI, Some(copy)) => pending.extend(seen.insert(copy).then_some(copy)),
                _ => return true,
            }
        }
    }
    false
}

struct Expander<'f> {
    out: Emitter<'f>,
    def_use: DefUse,
    saved_mask: SavedMask,
    /// The masks whose bits are known to be zero for all inactive threads.
    masked: FxHashSet<VReg>,
    /// In a block that ends with an `else`, the threads that ran the first arm.
    then_threads: Option<VReg>,
}

impl Expander<'_> {
    fn block(&mut self, block: Block) -> Result<(), Diagnostic> {
        if !self.out.func.block_insts(block).any(needs_expansion) {
            return Ok(());
        }
        let insts = self.out.func.blocks[block].insts.clone();
        let (phis, rest) = insts.split_at(self.out.func.phis(block).count());
        self.out.insts.extend(phis);
        for &id in rest {
            self.reconverge(block, id)?;
        }
        self.masked = FxHashSet::default();
        let last_break = rest.iter().rposition(|&id| self.out.func.inst(id).opcode() == op::SI_IF_BREAK);
        for (position, &id) in rest.iter().enumerate() {
            if needs_expansion(self.out.func.inst(id)) {
                self.expand(id);
            } else {
                // Only `SI_IF_BREAK` looks at `masked`, so stop tracking after the last one.
                if Some(position) < last_break {
                    self.note_masks(id);
                }
                self.out.keep(id);
            }
        }
        self.out.finish(block);
        Ok(())
    }

    /// If `id` is an `SI_END_CF` or an `SI_ELSE`, emits the instruction that reactivates threads at the start of its
    /// block.
    fn reconverge(&mut self, block: Block, id: Inst) -> Result<(), Diagnostic> {
        let (inst, wave) = (self.out.func.inst(id), self.out.func.target.wave);
        let index = match inst.opcode() {
            op::SI_END_CF => 0,
            op::SI_ELSE => 1,
            _ => return Ok(()),
        };
        let late =
            || inst.operand_diagnostic(index, Kind::Unsupported, "this mask is not known where its block starts");
        let mask = self.at_start_of(block, inst.operands()[index]).ok_or_else(late)?;
        self.out.origin = inst.text().origin;
        if inst.opcode() == op::SI_END_CF {
            self.update_exec(MaskOps::of(wave).or, mask);
        } else {
            let gather = NewInst::alu(self.out.isa(), wave.pick(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64), [mask]);
            self.then_threads = Some(self.out.define(wave.mask_class(), gather.clobbering(PhysReg::SCC)));
        }
        Ok(())
    }

    /// An operand that holds the value of `mask` just after the PHIs of `block`. It looks through the block's own
    /// copies.
    fn at_start_of(&self, block: Block, mut mask: Operand) -> Option<Operand> {
        let func = &*self.out.func;
        let local = |mask: Operand| {
            let def = self.def_use.defining_inst(func, mask.virtual_reg()?)?;
            (!def.is_phi() && self.def_use.block_of(def.id) == block).then_some(def)
        };
        for _ in 0..func.blocks[block].insts.len() {
            let Some(def) = local(mask) else { return Some(mask.as_use()) };
            mask = *def
                .operands()
                .get(1)
                .filter(|_| def.opcode() == op::COPY && mask.reg().is_some_and(|reg| reg.sub.is_whole()))?;
        }
        None
    }

    fn expand(&mut self, id: Inst) {
        let (inst, wave) = (self.out.func.inst(id), self.out.func.target.wave);
        self.out.origin = inst.text().origin;
        let (opcode, operands) = (inst.opcode(), inst.to_new().operands);
        let (ops, exec) = (MaskOps::of(wave), Operand::from(wave.exec()));
        match (opcode, &operands[..]) {
            (op::SI_IF, &[saved, condition, target, ..]) => {
                match self.saved_mask {
                    SavedMask::AllThreads => self.scalar(ops.mov, saved, [exec]),
                    SavedMask::WaitingThreads => self.scalar(ops.and_not, saved, [exec, condition]),
                }
                self.update_exec(wave.pick(op::S_AND_B32_term, op::S_AND_B64_term), condition);
                self.branch(op::S_CBRANCH_EXECZ, target);
            }
            (op::SI_ELSE, &[saved, all, target, ..]) => {
                let then_threads = self.then_threads.expect("the block starts by gathering its threads");
                let leaving = match self.saved_mask {
                    SavedMask::AllThreads => {
                        self.out.emit(NewInst::listing(self.out.isa(), op::COPY, [saved, all.as_use()]));
                        then_threads.into()
                    }
                    SavedMask::WaitingThreads => {
                        self.scalar(ops.and, saved, [exec, then_threads.into()]);
                        saved
                    }
                };
                self.update_exec(wave.pick(op::S_XOR_B32_term, op::S_XOR_B64_term), leaving);
                self.branch(op::S_CBRANCH_EXECZ, target);
            }
            (op::SI_IF_BREAK, &[result, leaving, left, ..]) => {
                let leaving = self.among_active(leaving);
                self.scalar(MaskOps::of(wave).or, result, [leaving, left]);
            }
            (op::SI_LOOP, &[left, header, ..]) => {
                self.update_exec(wave.pick(op::S_ANDN2_B32_term, op::S_ANDN2_B64_term), left);
                self.branch(op::S_CBRANCH_EXECNZ, header);
            }
            (op::SI_WATERFALL_LOOP, &[header, ..]) => self.branch(op::S_CBRANCH_EXECNZ, header),
            _ => {}
        }
    }

    fn is_masked(&self, operand: RegOperand) -> bool {
        match operand.reg {
            Reg::Virtual(vreg) => self.masked.contains(&vreg),
            Reg::Physical(reg) => reg == self.out.func.target.wave.exec(),
        }
    }

    /// Updates `masked` for the instruction `id`.
    fn note_masks(&mut self, id: Inst) {
        let inst = self.out.func.inst(id);
        if inst.writes_phys(PhysReg::EXEC) {
            self.masked = FxHashSet::default();
        }
        let sources = inst.explicit_operands().iter().skip(1);
        let mut are_masked = sources.map(|source| source.reg().is_some_and(|reg| self.is_masked(reg)));
        let is_masked = match inst.opcode() {
            op::S_AND_B32 | op::S_AND_B64 => are_masked.any(|masked| masked),
            op::S_ANDN2_B32 | op::S_ANDN2_B64 => are_masked.next() == Some(true),
            op::COPY | op::S_OR_B32 | op::S_OR_B64 | op::S_XOR_B32 | op::S_XOR_B64 => are_masked.all(|masked| masked),
            _ => inst.is(Flags::VALU) && inst.spec(0).is_some_and(|spec| spec.is_thread_mask()),
        };
        self.masked.extend(inst.result().and_then(RegOperand::virtual_reg).filter(|_| is_masked));
    }

    /// `mask` with the bits of inactive threads cleared.
    fn among_active(&mut self, mask: Operand) -> Operand {
        if mask.reg().is_some_and(|reg| self.is_masked(reg)) {
            return mask;
        }
        let wave = self.out.func.target.wave;
        let result = self.out.func.new_vreg(wave.mask_class()).into();
        self.scalar(MaskOps::of(wave).and, result, [wave.exec().into(), mask]);
        result
    }

    fn scalar<const N: usize>(&mut self, opcode: Opcode, result: Operand, sources: [Operand; N]) {
        let operands = [result].into_iter().chain(sources.map(Operand::as_use));
        self.out.emit(NewInst::listing(self.out.isa(), opcode, operands).clobbering(PhysReg::SCC));
    }

    fn update_exec(&mut self, opcode: Opcode, mask: Operand) {
        let exec = self.out.func.target.wave.exec().into();
        self.scalar(opcode, exec, [exec, mask]);
    }

    fn branch(&mut self, opcode: Opcode, target: Operand) {
        self.out.emit(NewInst::listing(self.out.isa(), opcode, [target]));
    }
}
