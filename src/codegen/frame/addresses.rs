//! Frame index elimination: replaces each `%stack.N` with its address.
//!
//! Before: registers are physical, and stack objects appear only where [`super::prepare`] left them. After: none is
//! left.
//!
//! ```text
//! $vgpr0 = SCRATCH_LOAD_DWORD_SADDR %stack.0, 4     =>     $vgpr0 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 20
//! $sgpr0 = S_MOV_B32 %stack.0                       =>     $sgpr0 = S_ADD_I32 $sgpr32, 16
//! ```

use super::layout::FrameLayout;
use crate::analysis::scc_live_after;
use crate::codegen::abi::{SAVED_SCC, SPARE_SGPR};
use crate::ir::{Emitter, Function, IdSet, Inst, InstRef, NewInst, Operand, RegOperand, SymbolKind};
use crate::source::{Diagnostic, Kind};
use crate::target::gfx11::MAX_SCRATCH_OFFSET;
use crate::target::{Flags, Isa, Opcode, PhysReg, Role, op};

/// The id of the stack object that `operand` names, and whether it is a fixed one.
pub(super) fn stack_object(func: &Function, operand: Operand) -> Option<(u32, bool)> {
    let Operand::Symbol(symbol) = operand else { return None };
    let SymbolKind::Stack { id, fixed } = func.symbol(symbol).kind else { return None };
    Some((id, fixed))
}

/// Returns the temporary registers that the new code writes, which the caller must save.
pub(super) fn resolve(func: &mut Function, layout: &FrameLayout) -> Result<Vec<PhysReg>, Diagnostic> {
    let named = |inst: InstRef| inst.operands().iter().find_map(|&operand| stack_object(inst.func, operand));
    if !func.has_symbols() || !func.all_insts().any(|inst| named(inst).is_some()) {
        return Ok(Vec::new());
    }
    let mut resolver = Resolver { scc_is_live: scc_live_after(func), temporaries: Vec::new() };
    func.rewrite(|out, _, id| {
        let inst = out.func.inst(id);
        let Some((object, fixed)) = named(inst) else {
            out.keep(id);
            return Ok(());
        };
        let Some((base, offset)) = layout.place(object, fixed) else {
            return Err(inst.diagnostic(Kind::BadInput, "the function has no such stack object"));
        };
        let resolved = resolver.resolve(out, id, base, offset);
        resolved.ok_or_else(|| out.func.inst(id).diagnostic(Kind::Unsupported, "a stack object cannot stand here"))
    })?;
    Ok(resolver.temporaries)
}

struct Resolver {
    scc_is_live: IdSet<Inst>,
    temporaries: Vec<PhysReg>,
}

impl Resolver {
    fn resolve(&mut self, out: &mut Emitter, id: Inst, base: Option<PhysReg>, offset: i64) -> Option<()> {
        let inst = out.func.inst(id);
        if inst.is(Flags::SCRATCH) && inst.desc().has(Role::Saddr) {
            return self.access(out, id, base, offset);
        }
        let result = inst.result().and_then(RegOperand::physical_reg)?;
        match (inst.opcode(), base) {
            (op::S_MOV_B32, _) => self.compute(out, id, result, base, offset),
            (op::V_MOV_B32_e32, None) => _ = out.emit(inst.to_new().with(Role::Src0, offset)),
            (op::V_MOV_B32_e32, Some(base)) => {
                out.emit(NewInst::alu(out.isa(), op::V_ADD_U32_e64, [base.into(), offset.into()]).defining(result));
            }
            _ => return None,
        }
        Some(())
    }

    fn access(&mut self, out: &mut Emitter, id: Inst, base: Option<PhysReg>, offset: i64) -> Option<()> {
        let inst = out.func.inst(id);
        let offset = offset.checked_add(inst.field(Role::Offset))?;
        let new = match base {
            _ if !(0..=MAX_SCRATCH_OFFSET).contains(&offset) => {
                let new = inst.to_new().with(Role::Saddr, SPARE_SGPR).with(Role::Offset, 0);
                self.take(SPARE_SGPR);
                self.compute(out, id, SPARE_SGPR, base, offset);
                new
            }
            Some(base) => inst.to_new().with(Role::Saddr, base).with(Role::Offset, offset),
            None => NewInst::recast(inst, inst.desc().related.without_scratch_base?).with(Role::Offset, offset),
        };
        out.emit(new);
        Some(())
    }

    /// Emits code that puts `base + offset` in `result`. It preserves SCC if that is live across `user`.
    fn compute(&mut self, out: &mut Emitter, user: Inst, result: PhysReg, base: Option<PhysReg>, offset: i64) {
        let isa = out.isa();
        let Some(base) = base.filter(|_| offset != 0) else {
            out.emit(scalar(isa, op::S_MOV_B32, result, [base.map_or(offset.into(), Operand::from)]));
            return;
        };
        let sum = scalar(isa, op::S_ADD_I32, result, [base.into(), offset.into()]);
        if self.scc_is_live.contains(user) {
            self.take(SAVED_SCC);
            out.emit(scalar(isa, op::S_CSELECT_B32, SAVED_SCC, [1.into(), 0.into()]));
            out.emit(sum);
            out.emit(NewInst::alu(isa, op::S_CMP_LG_U32, [SAVED_SCC.into(), 0.into()]));
        } else {
            out.emit(sum);
        }
    }

    fn take(&mut self, temporary: PhysReg) {
        if !self.temporaries.contains(&temporary) {
            self.temporaries.push(temporary);
        }
    }
}

/// A SALU instruction whose SCC, if it sets one, is dead.
pub(super) fn scalar(
    isa: &'static Isa,
    opcode: Opcode,
    result: PhysReg,
    sources: impl IntoIterator<Item = Operand>,
) -> NewInst {
    NewInst::alu(isa, opcode, sources).defining(result).clobbering(PhysReg::SCC)
}
