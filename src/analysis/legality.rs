//! Decides which operands an instruction can encode: register classes, constants, literals and the constant bus.

use smallvec::SmallVec;

use crate::ir::{Function, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Flags, InstDesc, OperandSpec, PhysReg, Role, SubReg, op};

/// Whether `operand`, taken alone, may stand where `spec` describes.
#[inline(always)]
pub(crate) fn operand_fits(func: &Function, spec: &OperandSpec, operand: Operand) -> bool {
    let Some(class) = spec.class(func.target.wave) else { return true };
    match operand {
        Operand::Reg(RegOperand { reg: Reg::Physical(reg), .. }) => class.contains(reg) || is_placeholder(reg),
        Operand::Reg(RegOperand { reg: Reg::Virtual(vreg), sub, .. }) => {
            func.class(vreg).part(sub).is_some_and(|part| part.is_within(class))
        }
        Operand::Imm(value) if spec.takes_constants() => {
            spec.ty.is_inline(value) || !spec.inline_only && spec.ty.fits_literal(value)
        }
        Operand::Symbol(_) => spec.takes_constants() && !spec.inline_only,
        _ => false,
    }
}

/// Registers that frame lowering replaces, and that belong to no class until then.
fn is_placeholder(reg: PhysReg) -> bool {
    const PLACEHOLDERS: [PhysReg; 4] =
        [PhysReg::NONE, PhysReg::special("sp_reg"), PhysReg::special("fp_reg"), PhysReg::special("private_rsrc_reg")];
    PLACEHOLDERS.contains(&reg)
}

/// What one instruction reads over the scalar data path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ScalarRead {
    Register(Reg, SubReg),
    Literal(Operand),
}

impl ScalarRead {
    fn is_literal(&self) -> bool {
        matches!(self, Self::Literal(_))
    }
}

/// The position of an operand that exceeds an ALU instruction's limit of one literal, or the limit of the constant bus.
/// If there is a choice, it returns an operand that a VGPR could replace.
pub(crate) fn excess_scalar_operand(func: &Function, desc: &InstDesc, operands: &[Operand]) -> Option<usize> {
    let bus_limit = match (desc.is(Flags::VALU), desc.is(Flags::SALU)) {
        (true, _) if selects_lane_by_m0(desc, operands) => return None,
        (true, _) if desc.is(Flags::VOP1 | Flags::VOP2 | Flags::VOPC | Flags::VOP3 | Flags::SDWA) => {
            func.isa().limits.constant_bus(desc.opcode)
        }
        (false, true) if desc.is_real() => usize::MAX,
        _ => return None,
    };
    let specs = desc.operands();
    let (mut all, mut literals) = (0, 0);
    let mut count = |spec, operand| {
        if let Some(read) = scalar_read(func, spec, operand) {
            (all, literals) = (all + 1, literals + usize::from(read.is_literal()));
        }
    };
    for (index, spec) in desc.inputs() {
        operands.get(index).into_iter().for_each(|operand| count(Some(spec), operand));
    }
    operands.get(specs.len()..).into_iter().flatten().for_each(|operand| count(None, operand));
    if all <= bus_limit && literals <= 1 { None } else { first_excess(func, specs, operands, bus_limit) }
}

/// Such a lane select does not use the constant bus.
fn selects_lane_by_m0(desc: &InstDesc, operands: &[Operand]) -> bool {
    let lane = || operands.get(desc.index_of(Role::Src1)?)?.reg()?.physical_reg();
    desc.opcode == op::V_WRITELANE_B32 && lane() == Some(PhysReg::M0)
}

/// The slow path of [`excess_scalar_operand`], in which a value that is read twice counts only once.
fn first_excess(func: &Function, specs: &[OperandSpec], operands: &[Operand], bus_limit: usize) -> Option<usize> {
    let read_at = |(index, operand)| Some((index, scalar_read(func, specs.get(index), operand)?));
    let is_movable = |index: usize| {
        specs.get(index).and_then(|spec| spec.class(func.target.wave)).is_some_and(|class| class.takes_vgprs())
    };
    let reads = operands.iter().enumerate().filter_map(read_at).map(|(index, read)| (is_movable(index), index, read));
    let mut reads = SmallVec::<[_; 4]>::from_iter(reads);
    reads.sort_by_key(|&(is_movable, index, _)| {
        (is_movable, specs.get(index).is_some_and(|spec| spec.role != Role::Imm))
    });

    let mut distinct = SmallVec::<[ScalarRead; 4]>::new();
    for (_, index, read) in reads {
        if !distinct.contains(&read) {
            if distinct.len() == bus_limit || read.is_literal() && distinct.iter().any(ScalarRead::is_literal) {
                return Some(index);
            }
            distinct.push(read);
        }
    }
    None
}

#[inline(always)]
fn scalar_read(func: &Function, spec: Option<&OperandSpec>, operand: &Operand) -> Option<ScalarRead> {
    let Operand::Reg(read) = operand else {
        let spec = spec.filter(|spec| spec.takes_constants() || spec.role == Role::Imm)?;
        return (!operand.imm().is_some_and(|value| spec.ty.is_inline(value))).then_some(ScalarRead::Literal(*operand));
    };
    let is_scalar = match read.reg {
        _ if read.is_def() => false,
        Reg::Virtual(vreg) => !read.is(RegFlags::IMPLICIT) && func.class(vreg).is_sgpr(),
        Reg::Physical(reg) if read.is(RegFlags::IMPLICIT) => reg.overlaps(PhysReg::VCC) || reg.overlaps(PhysReg::M0),
        Reg::Physical(reg) => !reg.is_vector() && !reg.overlaps(PhysReg::NULL),
    };
    is_scalar.then_some(ScalarRead::Register(read.reg, read.sub))
}

/// Whether the hardware can encode the opcode with these operands.
pub(crate) fn is_legal(func: &Function, desc: &InstDesc, operands: &[Operand]) -> bool {
    desc.operands().iter().zip(operands).all(|(spec, &operand)| operand_fits(func, spec, operand))
        && excess_scalar_operand(func, desc, operands).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_function;

    fn legal(inst: &str) -> bool {
        let func = parse_function(&format!("bb.0:\n {inst}"));
        let inst = func.all_insts().next().unwrap();
        is_legal(&func, inst.desc(), inst.operands())
    }

    #[test]
    fn the_constant_bus_carries_two_distinct_values() {
        assert!(legal("$vgpr0 = V_ADD3_U32_e64 $sgpr0, $sgpr1, $sgpr0, implicit $exec"));
        assert!(legal("$vgpr0 = V_ADD3_U32_e64 $sgpr0, 64, 1000, implicit $exec"));
        assert!(!legal("$vgpr0 = V_ADD3_U32_e64 $sgpr0, $sgpr1, 1000, implicit $exec"));
        assert!(!legal("$vgpr0 = V_CNDMASK_B32_e64 0, $sgpr0, 0, $sgpr1, $vcc_lo, implicit $exec"));
        assert!(!legal("$vgpr0_vgpr1 = V_LSHLREV_B64_e64 $sgpr0, $sgpr2_sgpr3, implicit $exec"));
    }

    #[test]
    fn an_instruction_has_one_literal() {
        assert!(legal("$vgpr0 = V_ADD3_U32_e64 1000, 1000, $vgpr1, implicit $exec"));
        assert!(!legal("$sgpr0 = S_MUL_I32 1000, 1001"));
    }

    #[test]
    fn classes_are_judged_after_the_index() {
        assert!(legal("%0:vgpr_16 = V_MOV_B16_t16_e64 0, %1.sub1_hi16:vreg_64, 0, implicit $exec"));
        assert!(legal("%0:vgpr_16 = V_MOV_B16_t16_e64 0, %1:sreg_32, 0, implicit $exec"));
        assert!(!legal("%0:vgpr_16 = V_MOV_B16_t16_e64 0, %1.lo16:sreg_32, 0, implicit $exec"));
        assert!(!legal("%0:vgpr_32 = V_ADD_U32_e32 %1:vgpr_32, %2:sreg_32, implicit $exec"));
    }
}
