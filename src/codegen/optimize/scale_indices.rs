//! Computes `base + size * index` with one 64-bit multiply-add, if the index has 32 bits.
//!
//! That takes no more of the VALU's time than the four instructions that it replaces, and a load gets its address much
//! sooner.
//!
//! Before: 64-bit additions are still `V_ADD_U64_PSEUDO`.
//!
//! ```text
//! %s = V_ASHRREV_I32 31, %i
//! %w = REG_SEQUENCE %i, sub0, %s, sub1
//! %o = V_LSHLREV_B64 2, %w                 =>   %p = V_MAD_I64_I32 %i, 4, %base
//! %p = V_ADD_U64_PSEUDO %base, %o
//! ```

use rustc_hash::FxHashMap;

use crate::analysis::{Piece, Value, ValueTracking, is_legal};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::definitions::Definitions;
use crate::ir::{Block, Function, Inst, InstRef, NewInst, Operand, RegOperand};
use crate::target::{Opcode, Role, op};

/// A multiply-add runs at a quarter of the usual rate, so a shift that more additions share is cheaper.
const MAX_SHARING: usize = 2;

/// The parts of `base + (index << amount)`.
struct ScaledIndex {
    sum: Inst,
    block: Block,
    shift: Inst,
    opcode: Opcode,
    sources: [Operand; 3],
}

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let (mut found, mut sharing) = (Vec::new(), FxHashMap::<Inst, usize>::default());
    for &block in &func.layout {
        let sums = func.block_insts(block).filter(|inst| inst.opcode() == op::V_ADD_U64_PSEUDO);
        found.extend(sums.filter_map(|sum| ScaledIndex::of(sum, block, analyses.definitions(func))));
    }
    found.iter().for_each(|scaled| *sharing.entry(scaled.shift).or_default() += 1);
    for ScaledIndex { sum, block, opcode, sources, .. } in
        found.into_iter().filter(|it| sharing[&it.shift] <= MAX_SHARING)
    {
        let carry = func.new_vreg(func.target.wave.mask_class());
        let Some(result) = func.inst(sum).result() else { continue };
        let new = NewInst::alu(func.isa(), opcode, sources).defining(result).with(Role::Sdst, carry);
        if is_legal(func, new.desc, &new.operands) {
            func.replace_inst(sum, &new);
            analyses.record(func.inst(sum), block);
        }
    }
}

impl ScaledIndex {
    fn of(sum: InstRef, block: Block, values: &Definitions) -> Option<Self> {
        let (func, [a, b]) = (sum.func, [sum.get(Role::Src0)?, sum.get(Role::Src1)?]);
        [(a, b), (b, a)].into_iter().find_map(|(base, offset)| {
            let offset = in_vgprs(func, values, Piece::of(func, offset.reg().filter(|reg| reg.reads())?)?)?;
            // A shift in another block may run much less often.
            let is_local = values.block(offset.virtual_reg()?) == Some(block);
            let shift =
                values.producer(func, offset.into()).filter(|def| def.opcode() == op::V_LSHLREV_B64_e64 && is_local)?;
            let amount = values.constant(func, shift.get(Role::Src0)?).filter(|amount| (0..31).contains(amount))?;
            let (index, opcode) = extended(func, values, shift.reg(Role::Src1).filter(|reg| reg.reads())?)?;
            let sources = [index.into(), Operand::Imm(1 << amount), base.reg()?.as_use().into()];
            Some(Self { sum: sum.id, block, shift: shift.id, opcode, sources })
        })
    }
}

/// The earliest VGPRs that hold `piece`.
fn in_vgprs(func: &Function, values: &Definitions, piece: Piece) -> Option<RegOperand> {
    values.trace(func, piece, |vreg| func.class(vreg).is_vgpr())?.operand(func)
}

/// If `pair` is an extension of its low dword: that dword, and the multiply-add that extends it in the same way.
fn extended(func: &Function, values: &Definitions, pair: RegOperand) -> Option<(RegOperand, Opcode)> {
    let pair = Piece::of(func, pair)?;
    let low = in_vgprs(func, values, pair.slice(0, 2))?;
    if values.value_of_piece(func, pair.slice(2, 2)) == Value::Constant(0) {
        return Some((low, op::V_MAD_U64_U32_e64));
    }
    let high = values.producer(func, in_vgprs(func, values, pair.slice(2, 2))?.into())?;
    let is_sign = high.opcode() == op::V_ASHRREV_I32_e64
        && values.constant(func, high.get(Role::Src0)?) == Some(31)
        && in_vgprs(func, values, Piece::of(func, high.reg(Role::Src1)?)?) == Some(low);
    is_sign.then_some((low, op::V_MAD_I64_I32_e64))
}
