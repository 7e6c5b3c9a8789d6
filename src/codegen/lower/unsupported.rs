//! Refuses the functions that the back end cannot compile, with an error at the instruction at fault.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::indexing::is_uniform_access;
use crate::codegen::assembly::has_encoding;
use crate::codegen::definitions::result_bound;
use crate::codegen::frame;
use crate::ir::{Function, IdSet, Inst, InstRef, Operand, Reg, RegFlags, VReg};
use crate::source::{Diagnostic, Kind};
use crate::target::{Bank, Flags, PhysReg, RegClass, class, op};

const SCRATCH_DESCRIPTOR: PhysReg = PhysReg::special("private_rsrc_reg");

/// Checks that `func` is in plain SSA form, and prepares it for the other passes. It removes debug instructions, hints
/// and `killed` flags, which those passes do not maintain, and replaces `$sp_reg` and `$fp_reg` with real registers.
pub(crate) fn admit(func: &mut Function) -> Result<(), Diagnostic> {
    if func.layout.is_empty() {
        return Err(func.diagnostic(Kind::BadInput, format!("`{}` has no body", func.name)));
    }
    let (mut narrowed, mut has_agprs) = (FxHashMap::with_capacity_and_hasher(16, FxBuildHasher), false);
    for vreg in func.vregs.ids() {
        let data = &mut func.vregs[vreg];
        has_agprs |= data.class.bank() == Bank::Agpr;
        data.ty = None;
        if data.class.bank() != Bank::Vgpr {
            data.class = *narrowed.entry(data.class).or_insert_with(|| ordinary(data.class).unwrap_or(data.class));
        }
    }
    let (mut defined, mut has_hints) = (IdSet::with_capacity(func.vregs.len()), false);
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        for position in 0..func.blocks[block].insts.len() {
            let inst = func.inst(func.blocks[block].insts[position]);
            if is_hint(inst) {
                has_hints = true;
                continue;
            }
            if inst.opcode() == op::BUNDLE {
                return Err(refuse(inst));
            }
            if has_agprs {
                refuse_agprs(inst)?;
            }
            admit_operands(func, inst.id, &mut defined)?;
        }
    }
    if has_hints {
        drop_hints(func);
    }
    Ok(())
}

/// Removes the hints, and the operands that name a convergence token. Control flow is structured by now, so the tokens
/// have done their work.
fn drop_hints(func: &mut Function) {
    let tokens = func.all_insts().filter(|&inst| is_convergence_control(inst));
    let tokens: IdSet<VReg> = tokens.filter_map(|inst| inst.result()?.virtual_reg()).collect();
    let is_token = |operand: &Operand| operand.virtual_reg().is_some_and(|vreg| tokens.contains(vreg));
    func.retain_insts(|inst| !is_hint(inst));
    func.expand_insts(|out, id| {
        let inst = Some(out.func.inst(id)).filter(|inst| inst.operands().iter().any(is_token))?;
        let mut new = inst.to_new();
        new.operands.retain(|operand| !is_token(operand));
        out.emit(new);
        Some(())
    });
}

fn is_convergence_control(inst: InstRef) -> bool {
    matches!(
        inst.opcode(),
        op::CONVERGENCECTRL_ANCHOR | op::CONVERGENCECTRL_ENTRY | op::CONVERGENCECTRL_LOOP | op::CONVERGENCECTRL_GLUE
    )
}

fn admit_operands(func: &mut Function, id: Inst, defined: &mut IdSet<VReg>) -> Result<(), Diagnostic> {
    let results = result_bound(func.inst(id));
    for (index, operand) in func.operands_mut(id).iter_mut().enumerate() {
        let Operand::Reg(operand) = operand else { continue };
        operand.flags -= RegFlags::KILLED | RegFlags::SHOWS_TYPE;
        match operand.reg {
            Reg::Physical(SCRATCH_DESCRIPTOR) => {
                let message = "GFX11 does not reach scratch memory through a buffer";
                return Err(func.inst(id).operand_diagnostic(index, Kind::Unsupported, message));
            }
            Reg::Physical(reg) => operand.reg = Reg::Physical(frame::resolve_placeholder(reg)),
            Reg::Virtual(vreg) => {
                operand.flags -= RegFlags::DEAD;
                if operand.is_def() && !(index < results && operand.sub.is_whole() && defined.insert(vreg)) {
                    return Err(refuse_register(func.inst(id), index, vreg, "is not in SSA form"));
                }
            }
        }
    }
    Ok(())
}

fn refuse_agprs(inst: InstRef) -> Result<(), Diagnostic> {
    let agpr = inst.virtual_regs().find(|&(_, vreg, _)| inst.func.class(vreg).bank() == Bank::Agpr);
    agpr.map_or(Ok(()), |(index, vreg, _)| Err(refuse_register(inst, index, vreg, "is an AGPR, which GFX11 lacks")))
}

fn refuse_register(inst: InstRef, index: usize, vreg: VReg, fault: &str) -> Diagnostic {
    inst.operand_diagnostic(index, Kind::Unsupported, format!("`{}` {fault}", inst.func.show(vreg)))
}

/// The subclass of `class` to allocate from. It excludes EXEC and M0, so it fits every operand of its bank.
fn ordinary(class: RegClass) -> Option<RegClass> {
    match (class.bank(), class.lanes()) {
        (Bank::Sgpr, 2) => class.common(class::SREG_32_XM0_XEXEC),
        (Bank::Sgpr, 4) => class.common(class::SREG_64_XEXEC_XNULL),
        (Bank::Sgpr, lanes) => class.common(RegClass::sgpr(lanes)?),
        (Bank::Mixed, lanes) => RegClass::vgpr(lanes),
        _ => None,
    }
}

/// Whether `inst` only advises a debugger, a scheduler or the frame layout.
fn is_hint(inst: InstRef) -> bool {
    inst.is_debug()
        || is_convergence_control(inst)
        || matches!(
            inst.opcode(),
            op::LIFETIME_START
                | op::LIFETIME_END
                | op::FAKE_USE
                | op::PSEUDO_PROBE
                | op::MEMBARRIER
                | op::IGLP_OPT
                | op::SCHED_GROUP_BARRIER
                | op::RELOC_NONE
                | op::SI_MASKED_UNREACHABLE
        )
}

/// Refuses the first opcode that has no encoding and that no later pass replaces. Operands are checked later, when they
/// are printed.
pub(crate) fn require_encodable(func: &mut Function) -> Result<(), Diagnostic> {
    func.all_insts()
        .find(|&inst| !is_transfer(inst) && !has_encoding(inst.desc(), func.target) && !is_left_for_later(inst))
        .map_or(Ok(()), |inst| Err(refuse(inst)))
}

/// Whether `inst` is one of the copy-like instructions that the register allocator replaces.
fn is_transfer(inst: InstRef) -> bool {
    matches!(inst.opcode(), op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG | op::IMPLICIT_DEF)
}

fn is_left_for_later(inst: InstRef) -> bool {
    match inst.opcode() {
        op::SI_IF | op::SI_ELSE | op::SI_IF_BREAK | op::SI_LOOP | op::SI_END_CF | op::SI_WATERFALL_LOOP => true,
        op::SI_CALL | op::SI_TCRETURN | op::SI_RETURN | op::SI_PC_ADD_REL_OFFSET => true,
        op::SI_TCRETURN_GFX | op::SI_CS_CHAIN_TC_W32 | op::SI_CS_CHAIN_TC_W64 => true,
        op::SI_RETURN_TO_EPILOG | op::SI_EARLY_TERMINATE_SCC0 | op::INLINEASM | op::SCHED_BARRIER => true,
        op::ATOMIC_FENCE | op::WAVE_BARRIER | op::S_WAITCNT_soft | op::S_WAITCNT_VSCNT_soft => true,
        op::FPTRUNC_ROUND_F16_F32_PSEUDO_t16_e64 | op::FPTRUNC_ROUND_F16_F32_PSEUDO_fake16_e32 => true,
        op::FPTRUNC_ROUND_F32_F64_PSEUDO | op::SIMULATED_TRAP | op::ENDPGM_TRAP => true,
        // The real opcode of a 16-bit access depends on which half of a VGPR the allocator gives it.
        _ if inst.is(Flags::HALF_OPERANDS) && inst.is(Flags::VMEM | Flags::DS) => true,
        _ if is_uniform_access(inst) => true,
        _ => inst.is(Flags::TERMINATOR) && inst.desc().related.without_term.is_some(),
    }
}

fn refuse(inst: InstRef) -> Diagnostic {
    let message = format!("cannot compile {} for {}", inst.opcode_name(), inst.func.target.chip.name());
    inst.diagnostic(Kind::Unsupported, message)
}
