//! Checks the two operations of a `V_DUAL` instruction against each other. They share the read ports of the VGPR banks,
//! one literal, and the constant bus.

use super::finding::EncodingFault;
use crate::ir::{InstRef, Operand, Reg};
use crate::target::{Bank, File, OperandType, PhysReg, Role, Wave, op};

pub(super) fn fault(inst: InstRef) -> Option<EncodingFault> {
    let first = inst.desc().index_of(Role::VdstX)?;
    if inst.func.target.wave == Wave::W64 {
        return Some(EncodingFault {
            index: first,
            message: "dual issue exists only in wave32".to_owned(),
            label: "in a function for wave64",
        });
    }
    bank_conflict(inst).or_else(|| excess_scalar(inst))
}

fn bank_conflict(inst: InstRef) -> Option<EncodingFault> {
    let (x, y) = inst.opcode().name().split_once("_X_")?;
    let are_moves = inst.desc().related.dual_halves == Some([op::V_MOV_B32_e32; 2]);
    let first_source = Some(Role::Src0Y).filter(|_| !(are_moves && inst.isa().limits.dual_moves_share_banks));
    // FMAMK's constant is its second source, which makes its VGPR the third.
    let later = |name: &str, [second, third]: [Role; 2]| match name.contains("FMAMK") {
        true => [None, Some(second)],
        false => [Some(second), Some(third)],
    };
    let (x, y) = (later(x, [Role::Src1X, Role::Src2X]), later(y, [Role::Src1Y, Role::Src2Y]));
    let vgpr = |role: Option<Role>| match inst.reg(role?)?.physical_reg()?.place()? {
        (File::VGPR, number) => Some(number),
        _ => None,
    };
    let ports = [
        (
            Some(Role::VdstX),
            Some(Role::VdstY),
            2,
            "one result of a dual instruction must be an even VGPR and the other odd",
        ),
        (Some(Role::Src0X), first_source, 4, "the first sources of a dual instruction are in one VGPR bank"),
        (x[0], y[0], 4, "the second sources of a dual instruction are in one VGPR bank"),
        (x[1], y[1], 2, "one addend of a dual instruction must be an even VGPR and the other odd"),
    ];
    ports.into_iter().find_map(|(x, y, banks, message)| {
        let index =
            inst.desc().index_of(y?).filter(|_| vgpr(x).zip(vgpr(y)).is_some_and(|(x, y)| x % banks == y % banks))?;
        let label = if banks == 2 { "same parity" } else { "same number modulo 4" };
        Some(EncodingFault { index, message: message.to_owned(), label })
    })
}

#[derive(PartialEq)]
enum ScalarValue {
    Register(Reg),
    Literal(Operand),
}

fn excess_scalar(inst: InstRef) -> Option<EncodingFault> {
    let selects = inst.desc().implicit_uses().contains(&PhysReg::VCC);
    let mut read = Vec::from_iter(selects.then_some(ScalarValue::Register(Reg::Physical(PhysReg::VCC_LO))));
    for (index, (spec, &operand)) in inst.desc().operands().iter().zip(inst.operands()).enumerate() {
        let scalar = match operand {
            Operand::Reg(reg) if inst.func.bank(reg.reg) != Bank::Sgpr || reg.overlaps(PhysReg::NULL) => continue,
            Operand::Reg(reg) => ScalarValue::Register(reg.reg),
            Operand::Imm(value) if spec.ty != OperandType::Field && spec.ty.is_inline(value) => continue,
            Operand::Imm(value) => ScalarValue::Literal(Operand::Imm((value as u32).into())),
            _ => ScalarValue::Literal(operand),
        };
        if read.contains(&scalar) {
            continue;
        }
        read.push(scalar);
        if read.len() > 2 || read.iter().filter(|scalar| matches!(scalar, ScalarValue::Literal(_))).count() > 1 {
            let message = "a dual instruction reads at most two scalar values, of which one may be a literal";
            return Some(EncodingFault { index, message: message.to_owned(), label: "one too many" });
        }
    }
    None
}
