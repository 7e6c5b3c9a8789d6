//! Folds constants and SGPRs into the ALU operands that can encode them.
//!
//! An SGPR is not folded past a divergent exit of the loop that writes it: there only the VGPR
//! copy has each thread's value.
//!
//! ```text
//! %k = S_MOV_B32 1023
//! %v = COPY %s              =>   V_AND_B32 %s, 1023
//! V_AND_B32 %v, %k
//! ```

use crate::analysis::is_legal;
use crate::codegen::exits::{Exits, Place};
use crate::codegen::values::{Piece, Value, Values, cut};
use crate::ir::{Block, Function, InstRef, NewInst, Operand};
use crate::target::{Bank, Flags, Opcode, OperandType, Role, modifier, op};

pub(crate) fn run(func: &mut Function) {
    let folder = Folder { values: Values::new(func), exits: Exits::new(func) };
    for &block in &folder.exits.cfg.order {
        for position in 0..func.blocks[block].insts.len() {
            let inst = func.inst(func.blocks[block].insts[position]);
            let folded = match inst.opcode() {
                op::COPY | op::REG_SEQUENCE | op::INSERT_SUBREG => folder.as_constant_move(inst),
                _ if inst.is(Flags::VALU | Flags::SALU) && inst.opcode().mnemonic().is_some() => {
                    folder.fold(inst, block)
                }
                _ => None,
            };
            if let Some(new) = folded {
                func.replace_inst(inst.id, &new);
            }
        }
    }
}

struct Folder {
    values: Values,
    exits: Exits,
}

impl Folder {
    fn as_constant_move(&self, inst: InstRef) -> Option<NewInst> {
        let (func, result) = (inst.func, inst.result()?);
        let mov = match (func.bank(result.reg), func.lanes(result)) {
            (Bank::Sgpr, 2) => op::S_MOV_B32,
            (Bank::Vgpr, 2) => op::V_MOV_B32_e32,
            (Bank::Vgpr, 1) => op::V_MOV_B16_t16_e64,
            _ => return None,
        };
        let moved = if inst.opcode() == op::COPY { inst.operands()[1] } else { result.as_use().into() };
        let value = cut(self.values.constant(func, moved)?, 0, func.lanes(result));
        Some(NewInst::alu(mov, [value.into()]).defining(result))
    }

    fn fold(&self, inst: InstRef, block: Block) -> Option<NewInst> {
        let func = inst.func;
        let mut folded = untied(inst.opcode()).map(|opcode| NewInst::recast(inst, opcode));
        // Few scalars fit, so first those that save a VGPR.
        for bank in [Bank::Vgpr, Bank::Sgpr] {
            for (role, mods) in Role::SOURCES {
                let Some(old) = inst.reg(role).filter(|old| old.reads() && func.bank(old.reg) == bank) else {
                    continue;
                };
                let opcode = folded.as_ref().map_or(inst.opcode(), |new| new.opcode);
                let Some(spec) = opcode.index_of(role).map(|index| &opcode.operands()[index]) else { continue };
                // Such an operand may read either half of its register.
                let selects_half = inst.is(Flags::VOP3P) || inst.field(mods) & modifier::OP_SEL != 0;
                let scalar = match self.values.of(func, old.into()) {
                    Some(Value::Constant(value)) => as_constant(value, spec.ty, selects_half),
                    Some(Value::Held(piece)) if bank == Bank::Vgpr => self.as_sgpr(func, piece, block),
                    _ => None,
                };
                let Some(scalar) = scalar.filter(|_| spec.tied_to.is_none()) else { continue };
                // Equal sources stay equal, which V_DIV_SCALE requires.
                let mut trial = folded.clone().unwrap_or_else(|| inst.to_new());
                for (other, _) in Role::SOURCES.into_iter().filter(|&(other, _)| inst.reg(other) == Some(old)) {
                    let is_alike = inst
                        .opcode()
                        .index_of(other)
                        .and_then(|index| inst.spec(index))
                        .is_some_and(|its| its.ty == spec.ty);
                    if other == role
                        || is_alike
                            && selects_half == (inst.is(Flags::VOP3P) || mods_of(inst, other) & modifier::OP_SEL != 0)
                    {
                        trial = trial.with(other, scalar);
                    }
                }
                if is_legal(func, trial.opcode, &trial.operands) {
                    folded = Some(trial);
                }
            }
        }
        folded
    }

    fn as_sgpr(&self, func: &Function, piece: Piece, block: Block) -> Option<Operand> {
        let is_current = self.exits.is_current(self.values.block(piece.vreg)?, Place::within(block));
        // A 16-bit operand names the SGPR whose low half it reads.
        let named = Piece { lanes: piece.lanes.max(2), ..piece };
        (is_current && func.class(piece.vreg).is_sgpr()).then(|| named.operand(func).map(Operand::Reg))?
    }
}

fn mods_of(inst: InstRef, source: Role) -> i64 {
    Role::SOURCES.iter().find(|pair| pair.0 == source).map_or(0, |pair| inst.field(pair.1))
}

/// The immediate that makes an operand of type `ty` read what a register with `value` would give.
fn as_constant(value: i64, ty: OperandType, selects_half: bool) -> Option<Operand> {
    use OperandType::*;
    let is_exact = match ty {
        I16 | F16 => !selects_half,
        // What an inline constant puts in the high half differs from one opcode to the next.
        V2I16 | V2F16 | V2BF16 | BF16 => value == 0 || ty != BF16 && !ty.is_inline(value),
        _ => true,
    };
    is_exact.then_some(Operand::Imm(cut(value, 0, ty.bits()? / 16)))
}

/// The form whose addend is a source like any other. Shrinking ties it again where it can.
fn untied(opcode: Opcode) -> Option<Opcode> {
    super::shrink::FUSED.iter().find(|forms| forms.tied_wide == opcode).map(|forms| forms.free)
}
