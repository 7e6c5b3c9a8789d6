//! Folds constants and SGPRs into the ALU operands that can encode them, as LLVM's `si-fold-operands` does.
//!
//! An SGPR that a divergent loop writes is not folded into a use after the loop. There, only its VGPR copy holds each
//! thread's value.
//!
//! ```text
//! %k = S_MOV_B32 1023
//! %v = COPY %s              =>   V_AND_B32 %s, 1023
//! V_AND_B32 %v, %k
//! ```

use smallvec::SmallVec;

use super::replace_each;
use crate::analysis::{Piece, Value, ValueTracking, extract_lanes, is_legal, moved_operand};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::cfg_info::{CfgInfo, UseLocation};
use crate::codegen::definitions::Definitions;
use crate::ir::{Block, Function, InstRef, NewInst, Operand, RegOperand};
use crate::target::{Bank, Flags, Opcode, OperandType, Role, modifier, op};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let folder = Folder { values: analyses.definitions(func), flow: analyses.cfg_info(func) };
    replace_each(func, |inst, block| match inst.opcode() {
        op::COPY | op::REG_SEQUENCE | op::INSERT_SUBREG => folder.as_constant_move(inst),
        _ if inst.is(Flags::VALU | Flags::SALU) && inst.desc().is_real() => folder.fold(inst, block),
        _ => None,
    });
}

struct Folder<'a> {
    values: &'a Definitions,
    flow: &'a CfgInfo,
}

impl Folder<'_> {
    fn as_constant_move(&self, inst: InstRef) -> Option<NewInst> {
        let (func, result) = (inst.func, inst.result()?);
        let mov = match (func.bank(result.reg), func.lanes(result)) {
            (Bank::Sgpr, 2) => op::S_MOV_B32,
            (Bank::Vgpr, 2) => op::V_MOV_B32_e32,
            (Bank::Vgpr, 1) => op::V_MOV_B16_t16_e64,
            _ => return None,
        };
        let moved = if inst.opcode() == op::COPY { inst.operands()[1] } else { result.as_use().into() };
        let value = extract_lanes(self.values.constant(func, moved)?, 0, func.lanes(result));
        Some(NewInst::alu(inst.isa(), mov, [value.into()]).defining(result))
    }

    fn fold(&self, inst: InstRef, block: Block) -> Option<NewInst> {
        let func = inst.func;
        let mut offers = SmallVec::<[(RegOperand, Operand); 3]>::new();
        for (role, _) in Role::SOURCES {
            if let Some(source) = inst.reg(role)
                && let Some(scalar) = self.scalar_for(func, source, block)
            {
                offers.push((source, scalar));
            }
        }
        let untied = untied(inst.opcode());
        if offers.is_empty() && untied.is_none() {
            return None;
        }
        let mut new = untied.map_or_else(|| inst.to_new(), |opcode| NewInst::recast(inst, opcode));
        let mut is_better = untied.is_some();
        // The constant bus has room for few scalars, so try first the ones that save a VGPR.
        for bank in [Bank::Vgpr, Bank::Sgpr] {
            for &(source, scalar) in offers.iter().filter(|(source, _)| func.bank(source.reg) == bank) {
                let places = Role::SOURCES.map(|(role, _)| new.desc.index_of(role).unwrap_or(0));
                let before = places.map(|index| new.operands[index]);
                if substitute(&mut new, inst, source, scalar).is_some() && is_legal(func, new.desc, &new.operands) {
                    is_better = true;
                } else {
                    places.into_iter().zip(before).for_each(|(index, operand)| new.operands[index] = operand);
                }
            }
        }
        is_better.then_some(new)
    }

    fn scalar_for(&self, func: &Function, source: RegOperand, block: Block) -> Option<Operand> {
        // Most sources are computed, which is quicker to see than to trace.
        let def = self.values.def(func, source.virtual_reg()?)?;
        if !def.is(Flags::COPY_LIKE) && moved_operand(def).is_none() {
            return None;
        }
        match self.values.value(func, source.into())? {
            Value::Constant(value) => Some(Operand::Imm(value)),
            Value::Held(piece) if func.bank(source.reg) == Bank::Vgpr => self.as_sgpr(func, piece, block),
            _ => None,
        }
    }

    fn as_sgpr(&self, func: &Function, piece: Piece, block: Block) -> Option<Operand> {
        let is_current = self.flow.holds_value_at(self.values.block(piece.vreg)?, UseLocation::within(block));
        // A 16-bit operand names the SGPR whose low half it reads.
        let named = Piece { lanes: piece.lanes.max(2), ..piece };
        (is_current && func.class(piece.vreg).is_sgpr()).then(|| named.operand(func).map(Operand::Reg))?
    }
}

/// Puts `scalar` in every operand of `inst` that reads `source`. `V_DIV_SCALE` needs equal sources to stay equal.
fn substitute(new: &mut NewInst, inst: InstRef, source: RegOperand, scalar: Operand) -> Option<()> {
    for (role, mods) in Role::SOURCES.into_iter().filter(|&(role, _)| inst.reg(role) == Some(source)) {
        let index = new.desc.index_of(role)?;
        let spec = Some(&new.desc.operands()[index]).filter(|spec| spec.tied_to.is_none())?;
        let operand = match scalar {
            Operand::Imm(value) => immediate(value, spec.ty, inst.field(mods), inst.is(Flags::VOP3P))?.into(),
            sgpr => sgpr,
        };
        new.set_at(index, operand);
    }
    Some(())
}

/// The immediate that has the same effect on an operand of type `ty` as a register that holds `value`, if there is one.
fn immediate(value: i64, ty: OperandType, modifiers: i64, is_packed: bool) -> Option<i64> {
    use OperandType::*;
    let is_exact = match ty {
        // A packed instruction, or one with `op_sel`, may read the high half, which an immediate would not supply.
        I16 | F16 => !is_packed && modifiers & modifier::OP_SEL == 0,
        // What an inline constant puts in the high half differs from one opcode to the next.
        V2I16 | V2F16 | V2BF16 => value == 0 || !ty.is_inline(value),
        BF16 => value == 0,
        // Assembly cannot spell a modifier on the high dword of a double.
        F64 => modifiers == 0 || ty.is_inline(value),
        _ => true,
    };
    is_exact.then_some(extract_lanes(value, 0, ty.bits()? / 16))
}

/// The `V_FMA` form of a `V_FMAC`, whose addend is not tied to the result and so can be folded. The `shrink` pass ties
/// it again where it can.
fn untied(opcode: Opcode) -> Option<Opcode> {
    super::shrink::FUSED.iter().find(|forms| forms.tied_wide == opcode).map(|forms| forms.free)
}
