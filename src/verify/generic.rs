//! Checks GlobalISel's generic MIR: that low-level types fit their opcodes, and that register banks fit the values.

use super::checker::Checker;
use super::{Finding, Rule};
use crate::analysis::Site;
use crate::ir::{InstRef, LowLevelType, Property, Reg, RegisterBank, ScalarKind};
use crate::target::{Bank, Family, Flags, op};

pub(super) fn check(checker: &mut Checker) {
    let func = checker.func;
    let has_banks = func.property(Property::RegBankSelected) == Some(true);
    for inst in func.all_insts().filter(|inst| inst.is_generic()) {
        if let Err(finding) = check_types(inst) {
            checker.report(
                (*finding).with_consequence("GlobalISel's passes assume valid types, and may miscompile others."),
            );
        } else if let Err(finding) = check_banks(inst, has_banks) {
            checker.report(*finding);
        }
    }
}

type Checked = Result<(), Box<Finding>>;

fn require(holds: bool, inst: InstRef, index: usize, message: impl FnOnce() -> String) -> Checked {
    if holds {
        return Ok(());
    }
    let label = type_at(inst, index).map_or("here".into(), |ty| format!("this is `{ty}`"));
    Err(Finding::at(inst.func, Rule::LowLevelType, Site::new(inst.id, index), message(), label).into())
}

fn type_at(inst: InstRef, index: usize) -> Option<LowLevelType> {
    inst.func.low_level_type(inst.operands().get(index)?.reg()?.reg)
}

/// One character for each operand. Registers with the same letter have the same type, and `-` is no register.
fn pattern(family: Family) -> Option<&'static str> {
    use Family::*;
    Some(match family {
        G_IMPLICIT_DEF => "a",
        G_CONSTANT | G_FCONSTANT | G_FRAME_INDEX | G_GLOBAL_VALUE | G_BRCOND => "a-",
        G_ABS
        | G_BSWAP
        | G_BITREVERSE
        | G_FREEZE
        | G_FNEG
        | G_FABS
        | G_FSQRT
        | G_FFLOOR
        | G_FCEIL
        | G_FRINT
        | G_FNEARBYINT
        | G_INTRINSIC_TRUNC
        | G_INTRINSIC_ROUND
        | G_INTRINSIC_ROUNDEVEN
        | G_FCANONICALIZE
        | G_FEXP
        | G_FEXP2
        | G_FEXP10
        | G_FLOG
        | G_FLOG2
        | G_FLOG10
        | G_FSIN
        | G_FCOS
        | G_AMDGPU_CLAMP => "aa",
        G_SEXT_INREG | G_ASSERT_SEXT | G_ASSERT_ZEXT | G_ASSERT_ALIGN => "aa-",
        G_ADD | G_SUB | G_MUL | G_UDIV | G_SDIV | G_UREM | G_SREM | G_AND | G_OR | G_XOR | G_UMULH | G_SMULH
        | G_UMIN | G_SMIN | G_UMAX | G_SMAX | G_UADDSAT | G_SADDSAT | G_USUBSAT | G_SSUBSAT | G_ABDS | G_ABDU
        | G_FADD | G_FSUB | G_FMUL | G_FDIV | G_FREM | G_FPOW | G_FMINNUM | G_FMAXNUM | G_FMINNUM_IEEE
        | G_FMAXNUM_IEEE | G_FMINIMUM | G_FMAXIMUM | G_FMINIMUMNUM | G_FMAXIMUMNUM => "aaa",
        G_FMA | G_FMAD | G_UDIVREM | G_SDIVREM | G_AMDGPU_FMED3 | G_AMDGPU_SMED3 | G_AMDGPU_UMED3 => "aaaa",
        G_SHL | G_LSHR | G_ASHR | G_ROTL | G_ROTR | G_USHLSAT | G_SSHLSAT | G_PTR_ADD | G_PTRMASK | G_FCOPYSIGN
        | G_FLDEXP | G_FPOWI => "aab",
        G_FSHL | G_FSHR => "aaab",
        G_UBFX | G_SBFX => "aabb",
        G_INSERT_VECTOR_ELT => "aabc",
        G_INSERT => "aab-",
        G_ANYEXT | G_ZEXT | G_SEXT | G_TRUNC | G_FPEXT | G_FPTRUNC | G_FPTOSI | G_FPTOUI | G_SITOFP | G_UITOFP
        | G_BITCAST | G_PTRTOINT | G_INTTOPTR | G_ADDRSPACE_CAST | G_CTLZ | G_CTTZ | G_CTPOP | G_CTLZ_ZERO_UNDEF
        | G_CTTZ_ZERO_UNDEF | G_LOAD | G_SEXTLOAD | G_ZEXTLOAD | G_STORE => "ab",
        G_EXTRACT | G_IS_FPCLASS => "ab-",
        G_UADDO | G_SADDO | G_USUBO | G_SSUBO | G_UMULO | G_SMULO | G_SELECT | G_ATOMIC_CMPXCHG => "abaa",
        G_UADDE | G_SADDE | G_USUBE | G_SSUBE => "abaab",
        G_SCMP | G_UCMP => "abb",
        G_SHUFFLE_VECTOR => "abb-",
        G_EXTRACT_VECTOR_ELT => "abc",
        G_ICMP | G_FCMP => "a-bb",
        _ => return None,
    })
}

fn check_types(inst: InstRef) -> Checked {
    let (func, opcode, operands) = (inst.func, inst.opcode(), inst.explicit_operands());
    for (index, operand) in inst.regs().filter(|(_, operand)| func.bank(operand.reg) == Bank::Unselected) {
        let message = || format!("{} has neither a class nor a type", func.show(operand));
        require(type_at(inst, index).is_some(), inst, index, message)?;
    }
    let pattern = pattern(opcode.family()).or(opcode.name().starts_with("G_ATOMICRMW_").then_some("aba"));
    if let Some(pattern) = pattern {
        if operands.len() != pattern.len() {
            let message =
                format!("{opcode} takes {} operands, results included, and this has {}", pattern.len(), operands.len());
            return Err(Finding::on(Rule::LowLevelType, inst, message, "here").into());
        }
        for (index, letter) in pattern.char_indices() {
            let (ty, first) = (type_at(inst, index), pattern.find(letter).unwrap_or(index));
            let wanted = if letter == '-' { "no register" } else { "a register with a type" };
            let fits = if letter == '-' { operands[index].reg().is_none() } else { ty.is_some() };
            require(fits, inst, index, || format!("here {opcode} takes {wanted}"))?;
            require_like(inst, index, first)?;
        }
    }
    check_relations(inst)
}

fn require_like(inst: InstRef, index: usize, other: usize) -> Checked {
    let (Some(ty), Some(wanted)) = (type_at(inst, index), type_at(inst, other)) else { return Ok(()) };
    require(ty == wanted, inst, index, || format!("here {} takes `{wanted}`, like its other operand", inst.opcode()))
}

/// The rules that tie one type to another that differs from it.
fn check_relations(inst: InstRef) -> Checked {
    use Family::*;
    let (opcode, count) = (inst.opcode(), inst.explicit_operands().len());
    let Some(first) = type_at(inst, 0) else { return Ok(()) };
    let (second, family) = (type_at(inst, 1).unwrap_or(first), opcode.family());
    let need = |holds: bool, index: usize, what: &str| require(holds, inst, index, || format!("{opcode} {what}"));
    let element = |ty: LowLevelType| LowLevelType { elements: 0, ..ty };
    let is_pointer = |ty: LowLevelType| ty.kind == ScalarKind::Pointer;
    let keeps_length = |index| {
        let is_kept = type_at(inst, index).is_none_or(|ty| ty.elements == first.elements);
        need(is_kept, index, "keeps the number of elements")
    };
    match family {
        G_PHI => (1..count).try_for_each(|index| require_like(inst, index, 0)),
        COPY if inst.regs().all(|(_, operand)| operand.sub.is_whole()) => require_like(inst, 1, 0),
        G_CONSTANT | G_FCONSTANT => {
            let bits = match inst.spelling(1).and_then(|text| text.split(' ').next()) {
                Some("half" | "bfloat") => Some(16),
                Some("float") => Some(32),
                Some("double") => Some(64),
                ty => ty.and_then(|ty| ty.strip_prefix('i')?.parse().ok()),
            };
            need(
                first.elements == 0 && bits.is_none_or(|bits| bits == first.bits()),
                0,
                "gives a scalar as wide as its constant",
            )
        }
        G_ANYEXT | G_ZEXT | G_SEXT | G_FPEXT => {
            keeps_length(1).and(need(first.bits() > second.bits(), 0, "must widen"))
        }
        G_TRUNC | G_FPTRUNC => keeps_length(1).and(need(first.bits() < second.bits(), 0, "must narrow")),
        G_FPTOSI | G_FPTOUI | G_SITOFP | G_UITOFP => keeps_length(1),
        G_ICMP | G_FCMP => keeps_length(2),
        G_SELECT if second.elements != 0 => keeps_length(1),
        G_BITCAST => need(first.bits() == second.bits(), 0, "keeps the size"),
        G_PTRTOINT => need(is_pointer(second) && !is_pointer(first), 1, "makes an integer of a pointer"),
        G_INTTOPTR => need(is_pointer(first) && !is_pointer(second), 0, "makes a pointer of an integer"),
        G_ADDRSPACE_CAST => need(is_pointer(first) && is_pointer(second), 0, "makes a pointer of a pointer"),
        G_PTR_ADD | G_PTRMASK => {
            need(is_pointer(first) && !type_at(inst, 2).is_some_and(is_pointer), 0, "takes a pointer and an integer")
        }
        G_SEXT_INREG => {
            let bits = inst.operands()[2].imm().unwrap_or(0);
            need((1..element(first).bits() as i64).contains(&bits), 2, "extends from fewer bits than its type has")
        }
        G_LOAD | G_SEXTLOAD | G_ZEXTLOAD | G_STORE => {
            need(is_pointer(second), 1, "takes a pointer as its address")?;
            need(inst.mem_operands().len() == 1, 1, "needs one memory operand")?;
            let in_memory = inst.mem_operands().find_map(|access| access.ty);
            match family {
                G_LOAD | G_STORE => need(
                    in_memory.is_none_or(|ty| ty.bytes() <= first.bytes()),
                    0,
                    "accesses more than its value holds",
                ),
                _ => need(in_memory.is_none_or(|ty| ty.bits() < first.bits()), 0, "must widen"),
            }
        }
        G_MERGE_VALUES | G_BUILD_VECTOR | G_CONCAT_VECTORS => {
            (2..count).try_for_each(|index| require_like(inst, index, 1))?;
            need(
                second.bits().checked_mul(count as u64 - 1) == Some(first.bits()),
                0,
                "gives a value as wide as its parts together",
            )
        }
        G_UNMERGE_VALUES => {
            (1..count - 1).try_for_each(|index| require_like(inst, index, 0))?;
            let whole = type_at(inst, count - 1).map(LowLevelType::bits);
            need(
                whole.is_none() || whole == first.bits().checked_mul(count as u64 - 1),
                count - 1,
                "splits a value as wide as its parts together",
            )
        }
        G_EXTRACT | G_INSERT => {
            let (whole, part) = if family == G_EXTRACT { (second, Some(first)) } else { (first, type_at(inst, 2)) };
            let offset = inst.operands()[count - 1].imm().unwrap_or(0) as u64;
            need(
                part.is_none_or(|part| offset.saturating_add(part.bits()) <= whole.bits()),
                count - 1,
                "reaches beyond its value",
            )
        }
        G_EXTRACT_VECTOR_ELT => {
            need(second.elements != 0 && element(second) == first, 0, "gives an element of its vector")
        }
        G_INSERT_VECTOR_ELT => {
            need(first.elements != 0 && Some(element(first)) == type_at(inst, 2), 2, "takes an element of its vector")
        }
        _ => Ok(()),
    }
}

/// `has_banks` says that `regbankselect` has run.
fn check_banks(inst: InstRef, has_banks: bool) -> Checked {
    let func = inst.func;
    let fail = |index, message: String, label: &str, consequence: &str| {
        Err(Finding::at(func, Rule::RegisterBank, Site::new(inst.id, index), message, label)
            .with_consequence(consequence)
            .into())
    };
    // These read other threads, or take any one thread's value on purpose.
    let may_cross = inst.intrinsic().is_some()
        || matches!(inst.opcode(), op::G_AMDGPU_READANYLANE | op::G_AMDGPU_COPY_SCC_VCC)
        || !inst.is(Flags::GLOBAL_ISEL);
    let result_bank = inst.result().and_then(|result| func.register_bank(result.virtual_reg()?));
    for (index, vreg, operand) in inst.virtual_regs() {
        let is_boolean = func.low_level_type(Reg::Virtual(vreg)).is_none_or(|ty| ty == LowLevelType::scalar(1));
        match func.register_bank(vreg) {
            None if has_banks => {
                let message = format!("{} has no bank, after regbankselect", func.show(vreg));
                return fail(index, message, "needs one", "Instruction selection cannot choose a class for it.");
            }
            Some(RegisterBank::Vcc) if !is_boolean => {
                let message = format!("{} is in the `vcc` bank and is no `s1`", func.show(vreg));
                return fail(index, message, "too wide", "A thread mask has one bit for each thread.");
            }
            Some(RegisterBank::Vgpr | RegisterBank::Agpr | RegisterBank::Vcc)
                if has_banks && !may_cross && operand.is_use() && result_bank == Some(RegisterBank::Sgpr) =>
            {
                let message = format!("{} computes an `sgpr` value from one that each thread has", inst.opcode());
                return fail(
                    index,
                    message,
                    "per thread",
                    "One thread's result stands in for all, if it is selected at all.",
                );
            }
            _ => {}
        }
    }
    Ok(())
}
