//! Narrows 32-bit VALU instructions to true16 ones, where only the low half of the result is read.
//!
//! The SALU has no 16-bit arithmetic, so selection extends uniform values to 32 bits. They stay that wide when the copy
//! fixer moves them to VGPRs. Once narrowed, they need no extension and only half a register.
//!
//! Before: constants are folded into their users.
//!
//! ```text
//! %x = V_BFE_I32 %w, 0, 16
//! %c = V_CMP_LT_I32 %x, 100    =>   %c = V_CMP_LT_I16 %w.lo16, 100
//! ```

use Domain::{Signed, Unsigned};
use Requirement::{Extension, LowHalf, ShortShift};

use crate::analysis::{extract_lanes, is_legal, is_plain};
use crate::codegen::analysis_cache::AnalysisCache;
use crate::codegen::definitions::Definitions;
use crate::ir::{Function, IdSet, Inst, InstRef, NewInst, Operand, RegFlags, RegOperand, VReg};
use crate::target::{Bank, Comparison, Domain, Flags, Opcode, Role, SubReg, class, op};

/// What must hold of a source for the 16-bit operation to give the low half of the 32-bit result.
#[derive(Clone, Copy)]
enum Requirement {
    /// Nothing: only its low half matters.
    LowHalf,
    /// It is the sign or zero extension of a 16-bit value.
    Extension(Domain),
    /// It is a constant below 16.
    ShortShift,
}

#[rustfmt::skip]
const OPERATIONS: [(Opcode, Opcode, [Requirement; 2]); 14] = [
    (op::V_AND_B32_e64,     op::V_AND_B16_t16_e64,     [LowHalf; 2]),
    (op::V_OR_B32_e64,      op::V_OR_B16_t16_e64,      [LowHalf; 2]),
    (op::V_XOR_B32_e64,     op::V_XOR_B16_t16_e64,     [LowHalf; 2]),
    (op::V_ADD_U32_e64,     op::V_ADD_NC_U16_t16_e64,  [LowHalf; 2]),
    (op::V_SUB_U32_e64,     op::V_SUB_NC_U16_t16_e64,  [LowHalf; 2]),
    (op::V_MUL_LO_U32_e64,  op::V_MUL_LO_U16_t16_e64,  [LowHalf; 2]),
    (op::V_CNDMASK_B32_e64, op::V_CNDMASK_B16_t16_e64, [LowHalf; 2]),
    (op::V_LSHLREV_B32_e64, op::V_LSHLREV_B16_t16_e64, [ShortShift, LowHalf]),
    (op::V_LSHRREV_B32_e64, op::V_LSHRREV_B16_t16_e64, [ShortShift, Extension(Unsigned)]),
    (op::V_ASHRREV_I32_e64, op::V_ASHRREV_I16_t16_e64, [ShortShift, Extension(Signed)]),
    (op::V_MIN_I32_e64,     op::V_MIN_I16_t16_e64,     [Extension(Signed); 2]),
    (op::V_MAX_I32_e64,     op::V_MAX_I16_t16_e64,     [Extension(Signed); 2]),
    (op::V_MIN_U32_e64,     op::V_MIN_U16_t16_e64,     [Extension(Unsigned); 2]),
    (op::V_MAX_U32_e64,     op::V_MAX_U16_t16_e64,     [Extension(Unsigned); 2]),
];

/// Visits users before definitions, so that narrowing one instruction lets its inputs be narrowed too.
pub(crate) fn run(func: &mut Function, analyses: &mut AnalysisCache) {
    if !func.target.true16 {
        return;
    }
    // The loop below empties each block as it visits it, so build the table of definitions first.
    analyses.definitions(func);
    let mut high_is_read = IdSet::with_capacity(func.vregs.len());
    func.layout.iter().flat_map(|&block| func.phis(block)).for_each(|phi| note_reads(phi, &mut high_is_read));
    let mut listed = Vec::with_capacity(32);
    for position in (0..func.layout.len()).rev() {
        let block = func.layout[position];
        while let Some(id) = func.blocks[block].insts.pop() {
            let added = func
                .inst(id)
                .is(Flags::VOP3)
                .then(|| narrow(func, id, analyses.definitions(func), &high_is_read))
                .flatten();
            listed.push(id);
            if let Some(added) = added {
                listed.push(added);
                analyses.record(func.inst(added), block);
            }
            note_reads(func.inst(added.unwrap_or(id)), &mut high_is_read);
        }
        func.blocks[block].insts.extend(listed.drain(..).rev());
    }
}

/// Narrows `id` if it can. Returns the new instruction that must be inserted before `id`, if there is one.
fn narrow(func: &mut Function, id: Inst, values: &Definitions, high_is_read: &IdSet<VReg>) -> Option<Inst> {
    let inst = func.inst(id);
    if let Some(compare) = narrow_compare(inst, values) {
        func.replace_inst(id, &compare);
        return None;
    }
    let whole = inst
        .result()?
        .virtual_reg()
        .filter(|&vreg| func.class(vreg) == class::VGPR_32 && !high_is_read.contains(vreg))?;
    let narrow = narrow_operation(inst, values)?;
    let half = func.new_vreg(class::VGPR_16);
    let narrow = narrow.defining(half);
    is_legal(func, narrow.desc, &narrow.operands).then(|| {
        let unused = RegOperand::from(half).with(RegFlags::UNDEF);
        func.replace_inst(id, &NewInst::reg_sequence(whole, [(half.into(), SubReg::LO16), (unused, SubReg::HI16)]));
        func.add_inst(&narrow)
    })
}

fn note_reads(inst: InstRef, high_is_read: &mut IdSet<VReg>) {
    if extended(inst).is_none_or(|(half, _)| is_high(half)) {
        for (_, vreg, _) in inst.virtual_regs().filter(|(_, _, read)| read.reads() && read.sub != SubReg::LO16) {
            high_is_read.insert(vreg);
        }
    }
}

fn is_high(half: RegOperand) -> bool {
    half.sub.offset() % 2 == 1
}

/// The half of a VGPR that `inst` extends to 32 bits, and how.
fn extended(inst: InstRef) -> Option<(RegOperand, Domain)> {
    use Operand::{Imm, Reg};
    let sources = || Some([inst.get(Role::Src0)?, inst.get(Role::Src1)?]);
    let (whole, half, domain) = match inst.opcode() {
        op::V_BFE_I32_e64 => match (sources()?, inst.get(Role::Src2)?) {
            ([Reg(whole), Imm(0)], Imm(16)) => (whole, SubReg::LO16, Signed),
            _ => return None,
        },
        op::V_AND_B32_e64 => match sources()? {
            [Reg(whole), Imm(0xffff)] | [Imm(0xffff), Reg(whole)] => (whole, SubReg::LO16, Unsigned),
            _ => return None,
        },
        shift @ (op::V_ASHRREV_I32_e64 | op::V_LSHRREV_B32_e64) => match sources()? {
            [Imm(16), Reg(whole)] => {
                (whole, SubReg::HI16, if shift == op::V_ASHRREV_I32_e64 { Signed } else { Unsigned })
            }
            _ => return None,
        },
        _ => return None,
    };
    let is_virtual_vgpr = whole.virtual_reg().is_some() && inst.func.bank(whole.reg) == Bank::Vgpr;
    Some((whole.part(half).filter(|_| is_virtual_vgpr)?, domain))
}

/// The operand that the 16-bit instruction reads in place of `source`, if `source` meets the requirement.
fn narrow_source(func: &Function, source: Operand, needs: Requirement, values: &Definitions) -> Option<Operand> {
    match (source, needs) {
        (Operand::Imm(value), _) => {
            let fits = match needs {
                LowHalf => true,
                Extension(Signed) => i16::try_from(value).is_ok(),
                Extension(_) => u16::try_from(value).is_ok(),
                ShortShift => (0..16).contains(&value),
            };
            fits.then_some(extract_lanes(value, 0, 1).into())
        }
        (Operand::Reg(reg), LowHalf) if func.bank(reg.reg) == Bank::Sgpr => Some(source),
        (Operand::Reg(reg), LowHalf) => reg.virtual_reg().and(reg.part(SubReg::LO16)).map(Operand::Reg),
        (_, Extension(wanted)) => {
            let (half, domain) = extended(values.producer(func, source)?)?;
            (domain == wanted).then_some(half.into())
        }
        _ => None,
    }
}

fn narrow_sources(inst: InstRef, needs: [Requirement; 2], values: &Definitions) -> Option<[Operand; 2]> {
    let source = |role, needs| narrow_source(inst.func, inst.get(role)?, needs, values);
    Some([source(Role::Src0, needs[0])?, source(Role::Src1, needs[1])?])
}

fn with_sources(inst: InstRef, opcode: Opcode, [a, b]: [Operand; 2]) -> NewInst {
    NewInst::recast(inst, opcode).with(Role::Src0, a).with(Role::Src1, b)
}

/// A 16-bit instruction that computes the low half of the result of `inst`.
fn narrow_operation(inst: InstRef, values: &Definitions) -> Option<NewInst> {
    if let Some((half, _)) = extended(inst) {
        // The result is a placeholder. The caller replaces it with the new 16-bit register.
        return Some(NewInst::copy(half, half));
    }
    let &(_, narrow, needs) = OPERATIONS.iter().find(|row| row.0 == inst.opcode()).filter(|_| is_plain(inst))?;
    let mut new = with_sources(inst, narrow, narrow_sources(inst, needs, values)?);
    // Flags such as `nsw` held for the 32-bit operation, and need not hold for this one.
    new.flags = Default::default();
    Some(new)
}

fn narrow_compare(inst: InstRef, values: &Definitions) -> Option<NewInst> {
    inst.spec(0).filter(|spec| spec.role == Role::Sdst && inst.desc().implicit_defs().is_empty())?;
    [Signed, Unsigned].into_iter().find_map(|extension| {
        let sources = narrow_sources(inst, [Extension(extension); 2], values)?;
        let wide = inst
            .opcode()
            .comparison()
            .filter(|wide| wide.bits == 32 && wide.domain != Domain::Float && is_plain(inst))?;
        // Either extension keeps the unsigned order, and a zero extension makes the signed order the same.
        let domain = if extension == Signed { wide.domain } else { Unsigned };
        let opcode = Comparison { domain, bits: 16, ..wide }.true16_opcode();
        let new = with_sources(inst, opcode.filter(|&opcode| inst.isa().desc(opcode).is_real())?, sources);
        is_legal(inst.func, new.desc, &new.operands).then_some(new)
    })
}
