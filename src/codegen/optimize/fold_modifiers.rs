//! Folds an AND, OR or XOR of a float's sign bit into the `neg` and `abs` modifiers of the operand that reads it.
//!
//! Before: constants are folded into their users.
//!
//! ```text
//! %n = V_XOR_B32 0x80000000, %x
//! V_MUL_F32 0, %n, 0, %y          =>   V_MUL_F32 NEG, %x, 0, %y
//! ```

use crate::analysis::{ValueTracking, is_legal};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::definitions::Definitions;
use crate::ir::{Block, Function, InstRef, NewInst, Operand};
use crate::target::{Family, Flags, OperandType, Role, modifier};

pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    let values = analyses.definitions(func);
    let mut has_folded = false;
    for index in 0..func.layout.len() {
        let block = func.layout[index];
        for position in 0..func.blocks[block].insts.len() {
            let id = func.blocks[block].insts[position];
            if !takes_sign_modifiers(func.inst(id)) {
                continue;
            }
            for roles in Role::SOURCES {
                if let Some(new) = fold(func.inst(id), roles, values, block) {
                    func.replace_inst(id, &new);
                    has_folded = true;
                }
            }
        }
    }
    analyses.needs_cleanup |= has_folded;
}

/// Packed and DPP opcodes interpret their modifiers differently, and an opcode with a second result has no `abs`.
fn takes_sign_modifiers(inst: InstRef) -> bool {
    let desc = inst.desc();
    desc.is(Flags::VOP3) && !desc.is(Flags::VOP3P | Flags::DPP) && desc.result_count() == 1 && desc.has(Role::Src0Mods)
}

/// Whether the operand is an exponent or a class mask. LLVM gives those a float type, but they take no sign modifier.
fn is_integer(inst: InstRef, role: Role) -> bool {
    role == Role::Src1 && matches!(inst.opcode().family(), Family::V_LDEXP_F16 | Family::V_CMP_CLASS_F16)
}

fn fold(inst: InstRef, (role, mods): (Role, Role), values: &Definitions, block: Block) -> Option<NewInst> {
    let func = inst.func;
    let spec =
        inst.spec(inst.desc().index_of(role)?).filter(|spec| spec.tied_to.is_none() && !is_integer(inst, role))?;
    let bits = matches!(spec.ty, OperandType::F16 | OperandType::F32).then(|| spec.ty.bits())??;
    let source = inst.reg(role).filter(|source| source.reads())?;
    let old = inst.get(mods)?.imm().filter(|mods| mods & modifier::OP_SEL == 0)?;
    // Fold only within a block, where the original value is sure to be valid for the same threads.
    let vreg = source.virtual_reg().filter(|&vreg| source.sub.is_whole() && values.block(vreg) == Some(block))?;
    let (unsigned, change) = sign_change(values.def(func, vreg)?, bits)?;
    let new_mods = if old & modifier::ABS == 0 { old ^ change } else { old };
    let new = inst.to_new().with(role, unsigned).with(mods, new_mods);
    is_legal(func, new.desc, &new.operands).then_some(new)
}

/// If `def` only changes the sign of a float of `bits` bits, returns that float and the modifiers with the same effect.
fn sign_change(def: InstRef, bits: u32) -> Option<(Operand, i64)> {
    use Family::*;
    let (value, constant) = match (def.get(Role::Src0)?, def.get(Role::Src1)?) {
        (Operand::Reg(value), Operand::Imm(constant)) | (Operand::Imm(constant), Operand::Reg(value)) => {
            (value, constant)
        }
        _ => return None,
    };
    let is_plain = !def.is(Flags::DPP | Flags::SDWA) && def.field(Role::Src0Mods) | def.field(Role::Src1Mods) == 0;
    let sign = 1 << (bits - 1);
    let change = match (def.opcode().family(), constant & (2 * sign - 1)) {
        (V_XOR_B16 | V_AND_B16 | V_OR_B16, _) if bits > 16 => return None,
        (V_XOR_B32 | V_XOR_B16, mask) if mask == sign => modifier::NEG,
        (V_AND_B32 | V_AND_B16, mask) if mask == sign - 1 => modifier::ABS,
        (V_OR_B32 | V_OR_B16, mask) if mask == sign => modifier::NEG | modifier::ABS,
        _ => return None,
    };
    (is_plain && value.virtual_reg().is_some()).then(|| (value.as_use().into(), change))
}
