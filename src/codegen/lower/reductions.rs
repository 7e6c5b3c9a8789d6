//! Expands an integer reduction over the wave into a scalar loop that visits each active thread.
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
use crate::target::{Bank, Opcode, Role, class, op};

/// Each reduction, the scalar operation that it repeats, and the value that it starts from.
const REDUCTIONS: [(Opcode, Opcode, i64); 14] = [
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
];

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
        let &(_, combine, start) = REDUCTIONS.iter().find(|row| row.0 == inst.opcode())?;
        let (result, source) = (inst.result()?, inst.get(Role::Src0)?);
        let fits =
            source.imm().is_some() || source.reg().is_some_and(|reg| inst.func.lanes(reg) == inst.func.lanes(result));
        (fits && result.virtual_reg().is_some()).then_some(Self { result, source, combine, start })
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
        let start = out.define(value_class, NewInst::alu(isa, MaskOps::of_width(lanes).mov, [self.start.into()]));
        let active = out.copy(wave.mask_class(), wave.exec());
        end_block(out, before, &[body]);

        let rest = out.func.new_vreg(wave.mask_class());
        let so_far = out.define(value_class, NewInst::phi(rest, [(start.into(), before), (self.result, body)]));
        let left = out.define(wave.mask_class(), NewInst::phi(rest, [(active.into(), before), (rest.into(), body)]));
        let first_set = NewInst::alu(isa, wave.pick(op::S_FF1_I32_B32, op::S_FF1_I32_B64), [left.into()]);
        let thread = out.define(class::SREG_32_XM0_XEXEC, first_set);
        let read = |dword: RegOperand| NewInst::alu(isa, op::V_READLANE_B32, [dword.into(), thread.into()]);
        let mut its = Vec::from_iter(dwords.into_iter().map(|dword| out.define(class::SREG_32_XM0_XEXEC, read(dword))));
        if its.len() > 1 {
            let pair = out.func.new_vreg(value_class);
            assemble(out, pair.into(), mem::replace(&mut its, vec![pair]));
        }
        out.emit(NewInst::alu(isa, self.combine, [so_far.into(), its[0].into()]).defining(self.result));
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
