//! What the back end takes, and a clear refusal of the rest.

use rustc_hash::FxHashMap;

use super::indexing::is_uniform_access;
use crate::codegen::assembly::has_encoding;
use crate::ir::{Function, IdSet, InstRef, RegFlags, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{Bank, Flags, RegClass, class, op};

/// Checks for plain SSA, and drops the hints and flags that later steps would have to keep true.
pub(crate) fn admit(func: &mut Function) -> Result<(), Diagnostic> {
    if func.layout.is_empty() {
        return Err(func.diagnostic(Kind::BadInput, format!("`{}` has no body", func.name)));
    }
    let has_agprs = func.vregs.iter().any(|(_, data)| data.class.bank() == Bank::Agpr);
    let (mut defined, mut has_hints) = (IdSet::with_capacity(func.vregs.len()), false);
    for &block in &func.layout {
        for inst in func.block_insts(block) {
            if is_hint(inst) {
                has_hints = true;
            } else {
                require_ssa(inst, &mut defined, has_agprs)?;
            }
        }
    }
    if has_hints {
        func.retain_insts(|inst| !is_hint(inst));
    }
    func.edit_regs(|operand| {
        operand.flags -= RegFlags::KILLED | RegFlags::SHOWS_TYPE;
        if operand.virtual_reg().is_some() {
            operand.flags -= RegFlags::DEAD;
        }
    });
    let mut narrowed = FxHashMap::default();
    for vreg in func.vregs.ids() {
        let data = &mut func.vregs[vreg];
        data.ty = Default::default();
        data.class = *narrowed.entry(data.class).or_insert_with(|| ordinary(data.class).unwrap_or(data.class));
    }
    Ok(())
}

fn require_ssa(inst: InstRef, defined: &mut IdSet<VReg>, has_agprs: bool) -> Result<(), Diagnostic> {
    if inst.opcode() == op::BUNDLE || inst.is_inline_asm() {
        return Err(refuse(inst));
    }
    for (index, operand) in inst.regs().filter(|(_, operand)| operand.is_def() || has_agprs) {
        let Some(vreg) = operand.virtual_reg() else { continue };
        let is_result = index < inst.opcode().result_count();
        let fault = if has_agprs && inst.func.class(vreg).bank() == Bank::Agpr {
            "is an AGPR, which GFX11 lacks"
        } else if operand.is_def() && !(is_result && operand.sub.is_whole() && defined.insert(vreg)) {
            "is not in SSA form"
        } else {
            continue;
        };
        return Err(inst.operand_diagnostic(index, Kind::Unsupported, format!("`{}` {fault}", inst.func.show(vreg))));
    }
    Ok(())
}

/// The part of `class` that a value can be given. Without EXEC and M0, it fits every operand of its bank.
fn ordinary(class: RegClass) -> Option<RegClass> {
    match (class.bank(), class.lanes()) {
        (Bank::Sgpr, 2) => class.common(class::SREG_32_XM0_XEXEC),
        (Bank::Sgpr, 4) => class.common(class::SREG_64_XEXEC_XNULL),
        (Bank::Sgpr, lanes) => class.common(RegClass::sgpr(lanes)?),
        (Bank::Mixed, lanes) => RegClass::vgpr(lanes),
        _ => None,
    }
}

/// Instructions that only advise a debugger, a scheduler or a frame layout.
fn is_hint(inst: InstRef) -> bool {
    inst.is_debug()
        || matches!(
            inst.opcode(),
            op::LIFETIME_START
                | op::LIFETIME_END
                | op::FAKE_USE
                | op::PSEUDO_PROBE
                | op::MEMBARRIER
                | op::IGLP_OPT
                | op::SCHED_BARRIER
                | op::SCHED_GROUP_BARRIER
                | op::SI_MASKED_UNREACHABLE
        )
}

/// Refuses the first opcode that has no encoding and that no later step replaces. Operands are judged
/// when they are printed.
pub(crate) fn require_encodable(func: &mut Function) -> Result<(), Diagnostic> {
    func.all_insts()
        .find(|&inst| !is_transfer(inst) && !has_encoding(inst.opcode(), func.target) && !is_left_for_later(inst))
        .map_or(Ok(()), |inst| Err(refuse(inst)))
}

/// The allocator replaces these.
fn is_transfer(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG | op::IMPLICIT_DEF)
}

fn is_left_for_later(inst: InstRef) -> bool {
    match inst.opcode() {
        op::SI_IF | op::SI_ELSE | op::SI_IF_BREAK | op::SI_LOOP | op::SI_END_CF | op::SI_WATERFALL_LOOP => true,
        op::SI_CALL | op::SI_TCRETURN | op::SI_RETURN | op::SI_PC_ADD_REL_OFFSET => true,
        op::ATOMIC_FENCE | op::WAVE_BARRIER | op::S_WAITCNT_soft | op::S_WAITCNT_VSCNT_soft => true,
        op::FPTRUNC_ROUND_F16_F32_PSEUDO_t16_e64 | op::FPTRUNC_ROUND_F16_F32_PSEUDO_fake16_e32 => true,
        op::FPTRUNC_ROUND_F32_F64_PSEUDO | op::SIMULATED_TRAP | op::ENDPGM_TRAP => true,
        // The half that such an access gets decides its real opcode.
        _ if inst.is(Flags::HALF_OPERANDS) && inst.is(Flags::VMEM | Flags::DS) => true,
        _ if is_uniform_access(inst) => true,
        other => inst.is(Flags::TERMINATOR) && other.without_term().is_some(),
    }
}

fn refuse(inst: InstRef) -> Diagnostic {
    let message = format!("cannot compile {} for {}", inst.opcode_name(), inst.func.target.chip.name());
    inst.diagnostic(Kind::Unsupported, message)
}
