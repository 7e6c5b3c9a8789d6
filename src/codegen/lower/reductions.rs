//! Expands a reduction over the wave into a scalar loop that visits each active thread.
//!
//! Before and after: SSA form.
//!
//! ```text
//! %r = WAVE_REDUCE_UMIN_PSEUDO_U32 %v   =>   bb.1:  %sofar = PHI -1, %r;  %left = PHI $exec, %rest
//!                                                   %t = S_FF1 %left;  %x = V_READLANE_B32 %v, %t
//!                                                   %r = S_MIN_U32 %sofar, %x
//!                                                   %rest = S_BITSET0 %t, %left
//!                                                   S_CMP_LG %rest, 0;  S_CBRANCH_SCC1 %bb.1
//! ```

use std::mem;

use super::moves::{assemble, dword_in, pair_in};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Block, Emitter, Function, InstRef, NewInst, Operand, RegOperand};
use crate::target::{Bank, Flags, Opcode, Role, class, modifier, op};

/// Each reduction, the operation that it repeats, and the value that it starts from. A comparison stands for
/// keeping the value so far if the comparison holds.
const REDUCTIONS: [(Opcode, Opcode, i64); 22] = [
    (op::WAVE_REDUCE_ADD_PSEUDO_I32, op::S_ADD_I32, 0),
    (op::WAVE_REDUCE_SUB_PSEUDO_I32, op::S_SUB_I32, 0),
    (op::WAVE_REDUCE_AND_PSEUDO_B32, op::S_AND_B32, -1),
    (op::WAVE_REDUCE_OR_PSEUDO_B32, op::S_OR_B32, 0),
    (op::WAVE_REDUCE_XOR_PSEUDO_B32, op::S_XOR_B32, 0),
    (op::WAVE_REDUCE_MIN_PSEUDO_I32, op::S_MIN_I32, i32::MAX as i64),
    (op::WAVE_REDUCE_MAX_PSEUDO_I32, op::S_MAX_I32, i32::MIN as i64),
    (op::WAVE_REDUCE_UMIN_PSEUDO_U32, op::S_MIN_U32, -1),
    (op::WAVE_REDUCE_UMAX_PSEUDO_U32, op::S_MAX_U32, 0),
    (op::WAVE_REDUCE_ADD_PSEUDO_U64, op::S_ADD_U64_PSEUDO, 0),
    (op::WAVE_REDUCE_SUB_PSEUDO_U64, op::S_SUB_U64_PSEUDO, 0),
    (op::WAVE_REDUCE_AND_PSEUDO_B64, op::S_AND_B64, -1),
    (op::WAVE_REDUCE_OR_PSEUDO_B64, op::S_OR_B64, 0),
    (op::WAVE_REDUCE_XOR_PSEUDO_B64, op::S_XOR_B64, 0),
    (op::WAVE_REDUCE_MIN_PSEUDO_I64, op::V_CMP_LT_I64_e64, i64::MAX),
    (op::WAVE_REDUCE_MAX_PSEUDO_I64, op::V_CMP_GT_I64_e64, i64::MIN),
    (op::WAVE_REDUCE_UMIN_PSEUDO_U64, op::V_CMP_LT_U64_e64, -1),
    (op::WAVE_REDUCE_UMAX_PSEUDO_U64, op::V_CMP_GT_U64_e64, 0),
    (op::WAVE_REDUCE_FADD_PSEUDO_F32, op::V_ADD_F32_e64, NEGATIVE_ZERO),
    (op::WAVE_REDUCE_FSUB_PSEUDO_F32, op::V_SUB_F32_e64, 0),
    (op::WAVE_REDUCE_FMIN_PSEUDO_F32, op::V_MIN_F32_e64, QUIET_NAN),
    (op::WAVE_REDUCE_FMAX_PSEUDO_F32, op::V_MAX_F32_e64, QUIET_NAN),
];

const NEGATIVE_ZERO: i64 = i32::MIN as i64;
const QUIET_NAN: i64 = 0x7fc0_0000;

struct Reduction {
    result: RegOperand,
    source: Operand,
    combine: Opcode,
    start: i64,
}

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    if func.all_insts().all(|inst| Reduction::of(inst).is_none()) {
        return;
    }
    analyses.invalidate_all();
    let mut out = Emitter::new(func);
    for first in mem::take(&mut out.func.layout) {
        let (insts, successors) = (out.func.blocks[first].insts.clone(), out.func.blocks[first].successors.clone());
        let mut block = first;
        for inst in insts {
            out.origin = out.func.inst(inst).text().origin;
            match Reduction::of(out.func.inst(inst)) {
                Some(reduction) if reduction.expand_uniform(&mut out).is_some() => {}
                Some(reduction) => block = reduction.expand(&mut out, block),
                None => out.keep(inst),
            }
        }
        out.finish(block);
        out.func.layout.push(block);
        successors.iter().for_each(|edge| out.func.rename_predecessor(edge.to, first, block));
        out.func.blocks[block].successors = successors;
    }
}

impl Reduction {
    fn of(inst: InstRef) -> Option<Self> {
        if inst.desc().is_real() || inst.is(Flags::COPY_LIKE) {
            return None;
        }
        let &(_, combine, start) = REDUCTIONS.iter().find(|row| row.0 == inst.opcode())?;
        let (result, source) = (inst.result()?, inst.get(Role::Src0)?);
        let fits =
            source.imm().is_some() || source.reg().is_some_and(|reg| inst.func.lanes(reg) == inst.func.lanes(result));
        (fits && result.virtual_reg().is_some()).then_some(Self { result, source, combine, start })
    }

    /// Expands the reduction without a loop, if all threads have the same value and that decides the result.
    fn expand_uniform(&self, out: &mut Emitter) -> Option<()> {
        let source = self.source.reg().filter(|source| out.func.bank(source.reg) == Bank::Sgpr)?;
        let (isa, wave) = (out.isa(), out.func.target.wave);
        match self.combine {
            op::S_ADD_I32 | op::S_SUB_I32 | op::S_ADD_U64_PSEUDO | op::S_SUB_U64_PSEUDO => return None,
            op::S_XOR_B32 | op::S_XOR_B64 => return None,
            // A product rounds once where a sum would round at each step. llc multiplies too.
            op::V_ADD_F32_e64 | op::V_SUB_F32_e64 => {
                let count =
                    NewInst::alu(isa, wave.pick(op::S_BCNT1_I32_B32, op::S_BCNT1_I32_B64), [wave.exec().into()]);
                let count = out.define(class::SREG_32_XM0_XEXEC, count);
                let count = out.define(class::VGPR_32, NewInst::alu(isa, op::V_CVT_F32_U32_e64, [count.into()]));
                let sign = if self.combine == op::V_SUB_F32_e64 { modifier::NEG } else { 0 };
                let product = NewInst::alu(isa, op::V_MUL_F32_e64, [source.as_use().into(), count.into()]);
                self.compute_in_valu(out, product.with(Role::Src1Mods, sign));
            }
            _ => _ = out.emit(NewInst::copy(self.result, source)),
        }
        Some(())
    }

    /// Defines the result from the value so far and that of one thread.
    fn combine(&self, out: &mut Emitter, sources: [Operand; 2]) {
        let (isa, wave) = (out.isa(), out.func.target.wave);
        let new = NewInst::alu(isa, self.combine, sources);
        if new.desc.is(Flags::MASK_RESULTS) {
            let holds = out.define(wave.mask_class(), new);
            out.emit(MaskOps::of(wave).test(isa, holds));
            out.emit(NewInst::alu(isa, op::S_CSELECT_B64, sources).defining(self.result));
        } else if new.desc.is(Flags::VALU) {
            self.compute_in_valu(out, new);
        } else {
            out.emit(new.defining(self.result));
        }
    }

    fn compute_in_valu(&self, out: &mut Emitter, new: NewInst) {
        let value = out.define(class::VGPR_32, new);
        out.emit(NewInst::alu(out.isa(), op::V_READFIRSTLANE_B32, [value.into()]).defining(self.result));
    }

    /// Ends `before`, adds the loop, and returns the empty block that follows it.
    fn expand(&self, out: &mut Emitter, before: Block) -> Block {
        let isa = out.isa();
        let (wave, lanes) = (out.func.target.wave, out.func.lanes(self.result));
        let value_class = if lanes > 2 { class::SREG_64_XEXEC_XNULL } else { class::SREG_32_XM0_XEXEC };
        let [body, after] = [(); 2].map(|()| out.func.new_block());
        let dwords = match (lanes > 2).then(|| pair_in(out, Bank::Vgpr, self.source)).flatten() {
            Some(pair) => pair.to_vec(),
            None => vec![dword_in(out, Bank::Vgpr, self.source)],
        };
        let mov = if lanes > 2 { op::S_MOV_B64_IMM_PSEUDO } else { op::S_MOV_B32 };
        let start = out.define(value_class, NewInst::alu(isa, mov, [self.start.into()]));
        let active = out.copy(wave.mask_class(), wave.exec());
        end_block(out, before, &[body]);

        let rest = out.func.new_vreg(wave.mask_class());
        let so_far = out.define(value_class, NewInst::phi(rest, [(start.into(), before), (self.result, body)]));
        let left = out.define(wave.mask_class(), NewInst::phi(rest, [(active.into(), before), (rest.into(), body)]));
        let first_set = NewInst::alu(isa, wave.pick(op::S_FF1_I32_B32, op::S_FF1_I32_B64), [left.into()]);
        let thread = out.define(class::SREG_32_XM0_XEXEC, first_set);
        let read = |dword: RegOperand| NewInst::alu(isa, op::V_READLANE_B32, [dword.into(), thread.into()]);
        let mut read_values =
            Vec::from_iter(dwords.into_iter().map(|dword| out.define(class::SREG_32_XM0_XEXEC, read(dword))));
        if read_values.len() > 1 {
            let pair = out.func.new_vreg(value_class);
            assemble(out, pair.into(), mem::replace(&mut read_values, vec![pair]));
        }
        self.combine(out, [so_far.into(), read_values[0].into()]);
        let clear = NewInst::alu(isa, wave.pick(op::S_BITSET0_B32, op::S_BITSET0_B64), [thread.into()]);
        out.emit(clear.with(Role::SdstIn, left).defining(rest));
        out.emit(MaskOps::of(wave).test(isa, rest));
        out.emit(NewInst::listing(isa, op::S_CBRANCH_SCC1, [body.into()]));
        end_block(out, body, &[body, after]);
        after
    }
}

/// Ends `block` with a jump to the last of `successors`, and puts it next in the layout.
fn end_block(out: &mut Emitter, block: Block, successors: &[Block]) {
    let isa = out.isa();
    out.emit(NewInst::listing(isa, op::S_BRANCH, successors.last().map(|&next| next.into())));
    out.finish(block);
    out.func.blocks[block].successors = successors.iter().map(|&next| next.into()).collect();
    out.func.layout.push(block);
}
