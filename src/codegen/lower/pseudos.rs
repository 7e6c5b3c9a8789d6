//! Expands the pseudo-instructions of instruction selection, one at a time.
//!
//! Before and after: SSA form. An instruction that has no expansion stays, and
//! [`super::unsupported::require_encodable`] later refuses it.
//!
//! ```text
//! %r = V_ADD_U64_PSEUDO %a, %b   =>   %lo, %carry = V_ADD_CO_U32 %a.sub0, %b.sub0
//!                                     %hi, dead %_ = V_ADDC_U32 %a.sub1, %b.sub1, %carry
//!                                     %r = REG_SEQUENCE %lo, sub0, %hi, sub1
//! ```

use super::indexing;
use super::moves::{assemble, dword_in, dword_of, pair_in};
use crate::analysis::is_plain;
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Emitter, Function, Inst, InstRef, NewInst, Operand, RegFlags, RegOperand};
use crate::target::{Bank, Features, Flags, Opcode, OperandType, PhysReg, Role, SubReg, class, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let count = func.inst_count();
    func.expand_insts(expand);
    analyses.record_since(func, count);
}

fn expand(out: &mut Emitter, inst: Inst) -> Option<()> {
    let old = out.func.inst(inst);
    match old.opcode() {
        op::COPY => copy(out, old.result()?, old.operands()[1].reg()?),
        op::S_MOV_B64 | op::S_MOV_B64_IMM_PSEUDO => scalar_pair_move(out, old.result()?, old.get(Role::Src0)?),
        op::V_MOV_B64_PSEUDO => move_by_dwords(out, old.result()?, old.get(Role::Src0)?),
        op::V_ADD_U64_PSEUDO => vector_sum(out, inst, [op::V_ADD_CO_U32_e64, op::V_ADDC_U32_e64]),
        op::V_SUB_U64_PSEUDO => vector_sum(out, inst, [op::V_SUB_CO_U32_e64, op::V_SUBB_U32_e64]),
        op::S_ADD_U64_PSEUDO => scalar_sum(out, inst, [op::S_ADD_U32, op::S_ADDC_U32]),
        op::S_SUB_U64_PSEUDO => scalar_sum(out, inst, [op::S_SUB_U32, op::S_SUBB_U32]),
        op::S_UADDO_PSEUDO => scalar_carry(out, inst, op::S_ADD_U32),
        op::S_USUBO_PSEUDO => scalar_carry(out, inst, op::S_SUB_U32),
        op::S_ADD_CO_PSEUDO => scalar_carry(out, inst, op::S_ADDC_U32),
        op::S_SUB_CO_PSEUDO => scalar_carry(out, inst, op::S_SUBB_U32),
        op::V_CNDMASK_B64_PSEUDO => pair_select(out, inst),
        op::V_MOV_B64_DPP_PSEUDO => pair_dpp_move(out, inst),
        op::V_FMA_MIX_F16_t16 => mixed_fma(out, inst),
        _ if old.is(Flags::VMEM | Flags::SMEM | Flags::DS) => None,
        _ if out.func.inst(inst).desc().has(Role::Vector) => indexing::expand(out, inst),
        _ => one_for_one(old).map(|new| _ = out.emit(new)),
    }
}

/// The replacement for an instruction that expands to exactly one other.
fn one_for_one(old: InstRef) -> Option<NewInst> {
    let isa = old.isa();
    let source = || old.get(Role::Src0);
    let has_early_results = old.func.target.chip.has(Features::MAD_INTRA_FWD_BUG);
    Some(match (old.opcode(), old.operands()) {
        (op::SI_INIT_M0, _) => NewInst::alu(isa, op::S_MOV_B32, source()).defining(PhysReg::M0),
        (op::S_INVERSE_BALLOT_U32, _) => NewInst::recast(old, op::S_MOV_B32),
        (op::S_INVERSE_BALLOT_U64, _) => NewInst::recast(old, op::S_MOV_B64),
        (op::V_MAD_U64_U32_e64, _) if has_early_results => NewInst::recast(old, op::V_MAD_U64_U32_gfx11_e64),
        (op::V_MAD_I64_I32_e64, _) if has_early_results => NewInst::recast(old, op::V_MAD_I64_I32_gfx11_e64),
        // GFX11 has only the VOP3 encoding of these.
        (op::V_ADD_CO_U32_e32 | op::V_SUB_CO_U32_e32 | op::V_SUBREV_CO_U32_e32, _) => {
            NewInst::recast(old, old.desc().related.e64?).with(Role::Sdst, old.func.target.wave.vcc())
        }
        (op::ARITH_FENCE, [_, source, ..]) => NewInst::copy(old.result()?, source.reg()?),
        (op::EXTRACT_SUBREG, [_, whole, index, ..]) => {
            NewInst::copy(old.result()?, whole.reg()?.part(index.sub_reg()?)?)
        }
        (op::SUBREG_TO_REG, [_, _, part, index, ..]) => {
            NewInst::reg_sequence(old.result()?, [(part.reg()?, index.sub_reg()?)])
        }
        (op::SI_BR_UNDEF, &[target, ..]) => {
            let mut branch = NewInst::listing(isa, op::S_CBRANCH_SCC1, [target]);
            branch.operands.iter_mut().filter_map(Operand::reg_mut).for_each(|scc| scc.flags |= RegFlags::UNDEF);
            branch
        }
        _ => widen(old)?,
    })
}

/// The VOP3 form of `old`, which accepts any source and either half of any VGPR. The `shrink` pass undoes this after
/// register allocation.
fn widen(old: InstRef) -> Option<NewInst> {
    let desc = old.desc();
    let is_narrow = desc.is(Flags::VOP1 | Flags::VOP2) && !desc.is(Flags::VOP3) && old.opcode() != op::V_MOV_B32_e32;
    let has_own_operands = || {
        desc.implicit_defs().is_empty()
            && !old.reads_phys(PhysReg::VCC)
            && old.operands().len() == desc.operands().len() + desc.implicit_uses().len()
    };
    let wide = desc.related.e64.filter(|_| is_narrow && has_own_operands() && is_plain(old))?;
    old.isa().desc(wide).is_real().then(|| NewInst::recast(old, wide))
}

fn copy(out: &mut Emitter, to: RegOperand, from: RegOperand) -> Option<()> {
    let isa = out.isa();
    let (func, wave) = (&*out.func, out.func.target.wave);
    let (to_bank, lanes) = (func.bank(to.reg), func.lanes(to));
    if to.overlaps(PhysReg::SCC) {
        // A mask may hold any bit for an inactive thread, so AND it with EXEC.
        let test = match func.lanes(from) {
            lanes if lanes == wave.mask_class().lanes() => {
                NewInst::alu(isa, MaskOps::of(wave).and, [from.into(), wave.exec().into()])
                    .defining(out.func.new_vreg(wave.mask_class()))
            }
            lanes => MaskOps::of_width(lanes).test(isa, from),
        };
        out.emit(test);
    } else if from.overlaps(PhysReg::SCC) && to_bank == Bank::Sgpr {
        out.emit(MaskOps::of_width(lanes).scc_to_mask(isa).defining(to));
    } else if from.overlaps(PhysReg::SCC) {
        let spread = out.define(class::SREG_32_XM0_XEXEC, MaskOps::of_width(2).scc_to_mask(isa));
        out.emit(NewInst::copy(to, spread));
    } else if from.physical_reg().is_some_and(is_aperture) {
        let base = out.define(class::SREG_64_XEXEC_XNULL, NewInst::alu(isa, op::S_MOV_B64, [from.into()]));
        out.emit(NewInst::copy(to, base));
    } else if to_bank == Bank::Vgpr && func.bank(from.reg) == Bank::Sgpr && lanes > 2 {
        // Copy one dword at a time, so that later passes can drop each one or fold a constant into it.
        return move_by_dwords(out, to, from.into());
    } else {
        return None;
    }
    Some(())
}

/// Whether `reg` is an aperture register such as `$src_shared_base`. Its high dword has no name, so it must be read
/// whole.
fn is_aperture(reg: PhysReg) -> bool {
    reg.lanes() == 4 && reg.place().is_none() && !matches!(reg, PhysReg::EXEC | PhysReg::VCC)
}

fn scalar_pair_move(out: &mut Emitter, to: RegOperand, from: Operand) -> Option<()> {
    let value = from.imm()?;
    if !OperandType::I64.is_inline(value) && !OperandType::I64.fits_literal(value) {
        return move_by_dwords(out, to, from);
    }
    out.emit(NewInst::alu(out.isa(), op::S_MOV_B64, [from]).defining(to));
    Some(())
}

fn move_by_dwords(out: &mut Emitter, to: RegOperand, from: Operand) -> Option<()> {
    let (bank, count) = (out.func.bank(to.reg), out.func.lanes(to) / 2);
    let dwords: Option<Vec<_>> = (0..count).map(|index| Some(dword_in(out, bank, dword_of(from, index)?))).collect();
    assemble(out, to, dwords?);
    Some(())
}

/// Returns the result of a 64-bit instruction, and its two sources split in `bank`: first both low dwords, then both
/// high ones.
fn split_sources(out: &mut Emitter, inst: Inst, bank: Bank) -> Option<(RegOperand, [[Operand; 2]; 2])> {
    let old = out.func.inst(inst);
    let (result, a, b) = (old.result()?, old.get(Role::Src0)?, old.get(Role::Src1)?);
    let [a, b] = [pair_in(out, bank, a)?, pair_in(out, bank, b)?];
    Some((result, [0, 1].map(|dword| [a[dword].into(), b[dword].into()])))
}

fn vector_sum(out: &mut Emitter, inst: Inst, [first, second]: [Opcode; 2]) -> Option<()> {
    let isa = out.isa();
    let (result, [low, high]) = split_sources(out, inst, Bank::Vgpr)?;
    let [carry, unused] = [(); 2].map(|()| out.func.new_vreg(out.func.target.wave.mask_class()));
    let low = out.define(class::VGPR_32, NewInst::alu(isa, first, low).with(Role::Sdst, carry));
    let high =
        out.define(class::VGPR_32, NewInst::alu(isa, second, high).with(Role::Src2, carry).with(Role::Sdst, unused));
    assemble(out, result, [low, high]);
    Some(())
}

fn scalar_sum(out: &mut Emitter, inst: Inst, [first, second]: [Opcode; 2]) -> Option<()> {
    let isa = out.isa();
    let (result, [low, high]) = split_sources(out, inst, Bank::Sgpr)?;
    let dwords = [(first, low), (second, high)]
        .map(|(opcode, half)| out.define(class::SREG_32_XM0_XEXEC, NewInst::alu(isa, opcode, half)));
    assemble(out, result, dwords);
    Some(())
}

/// Expands a uniform addition or subtraction whose carries are masks of all ones or all zeros.
fn scalar_carry(out: &mut Emitter, inst: Inst, opcode: Opcode) -> Option<()> {
    let isa = out.isa();
    let old = out.func.inst(inst);
    let (result, carry_out, carry_in) = (old.result()?, old.reg(Role::CarryOut)?, old.reg(Role::Src2));
    let sources = [old.get(Role::Src0)?, old.get(Role::Src1)?].map(|source| dword_in(out, Bank::Sgpr, source).into());
    if let Some(carry) = carry_in {
        out.emit(MaskOps::of_width(out.func.lanes(carry)).test(isa, carry));
    }
    out.emit(NewInst::alu(isa, opcode, sources).defining(result));
    out.emit(MaskOps::of_width(out.func.lanes(carry_out)).scc_to_mask(isa).defining(carry_out));
    Some(())
}

fn pair_select(out: &mut Emitter, inst: Inst) -> Option<()> {
    let isa = out.isa();
    let mask_class = out.func.target.wave.mask_class();
    // The opcode asks for a 64-bit mask even in wave32.
    let mask = match out.func.inst(inst).get(Role::Src2)? {
        Operand::Reg(reg) if out.func.lanes(reg) > mask_class.lanes() => reg.part(SubReg::SUB0)?,
        Operand::Reg(reg) => reg,
        number => {
            let mov = MaskOps::of(out.func.target.wave).mov;
            out.define(mask_class, NewInst::alu(isa, mov, [number])).into()
        }
    };
    let (result, halves) = split_sources(out, inst, Bank::Vgpr)?;
    let select = |half| NewInst::alu(isa, op::V_CNDMASK_B32_e64, half).with(Role::Src2, mask.as_use());
    let dwords = halves.map(|half| out.define(class::VGPR_32, select(half)));
    assemble(out, result, dwords);
    Some(())
}

/// Expands `V_FMA_MIX_F16`. The real instruction names a whole VGPR and writes its low half.
fn mixed_fma(out: &mut Emitter, inst: Inst) -> Option<()> {
    let old = out.func.inst(inst);
    let (result, fma) = (old.result()?, NewInst::recast(old, op::V_FMA_MIXLO_F16));
    let rest = out.func.new_vreg(class::VGPR_32);
    out.emit(NewInst::implicit_def(rest));
    let whole = out.define(class::VGPR_32, fma.with(Role::VdstIn, rest));
    out.emit(NewInst::copy(result, RegOperand::from(whole).part(SubReg::LO16)?));
    Some(())
}

fn pair_dpp_move(out: &mut Emitter, inst: Inst) -> Option<()> {
    let old = out.func.inst(inst);
    let (result, kept, source) = (old.result()?, old.get(Role::Old)?, old.get(Role::Src0)?);
    let mov = NewInst::recast(old, op::V_MOV_B32_dpp);
    let [kept, source] = [pair_in(out, Bank::Vgpr, kept)?, pair_in(out, Bank::Vgpr, source)?];
    let dwords =
        [0, 1].map(|at| out.define(class::VGPR_32, mov.clone().with(Role::Old, kept[at]).with(Role::Src0, source[at])));
    assemble(out, result, dwords);
    Some(())
}
