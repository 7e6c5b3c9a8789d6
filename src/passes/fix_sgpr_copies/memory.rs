//! Rewrites the memory accesses whose scalar address has moved to VGPRs.

use super::plan::class_of;
use super::rewrite::Rewriter;
use super::waterfall::Waterfall;
use crate::analysis::ValueTracking;
use crate::ir::{NewInst, Operand, RegFlags, RegOperand};
use crate::source::Diagnostic;
use crate::target::{Action, Bank, Flags, Opcode, PhysReg, Role, SubReg, op};

/// The vector load, from global memory and from a buffer, of a piece of so many bytes.
fn vector_loads(bytes: u32, is_signed: bool) -> Option<[Opcode; 2]> {
    Some(match (bytes, is_signed) {
        (1, false) => [op::GLOBAL_LOAD_UBYTE, op::BUFFER_LOAD_UBYTE_OFFEN],
        (1, true) => [op::GLOBAL_LOAD_SBYTE, op::BUFFER_LOAD_SBYTE_OFFEN],
        (2, false) => [op::GLOBAL_LOAD_USHORT, op::BUFFER_LOAD_USHORT_OFFEN],
        (2, true) => [op::GLOBAL_LOAD_SSHORT, op::BUFFER_LOAD_SSHORT_OFFEN],
        (4, _) => [op::GLOBAL_LOAD_DWORD, op::BUFFER_LOAD_DWORD_OFFEN],
        (8, _) => [op::GLOBAL_LOAD_DWORDX2, op::BUFFER_LOAD_DWORDX2_OFFEN],
        (12, _) => [op::GLOBAL_LOAD_DWORDX3, op::BUFFER_LOAD_DWORDX3_OFFEN],
        (16, _) => [op::GLOBAL_LOAD_DWORDX4, op::BUFFER_LOAD_DWORDX4_OFFEN],
        _ => return None,
    })
}

/// The bytes of the widest scalar load.
const WIDEST_LOAD: i64 = 64;

impl Rewriter<'_> {
    /// Turns an SADDR access into the form that takes its whole address from VGPRs, and returns whether it did. It does
    /// not if the base is uniform and a readfirstlane costs no more.
    pub fn vector_address(&mut self) -> bool {
        let inst = self.inst();
        let (Some(at), Some(opcode)) = (inst.desc().index_of(Role::Saddr), inst.desc().related.without_saddr) else {
            return false;
        };
        let Some(base) =
            inst.reg(Role::Saddr).filter(|&base| !self.is_scalar(base) && inst.isa().desc(opcode).has(Role::Vaddr))
        else {
            return false;
        };
        let is_wide = !inst.is(Flags::SCRATCH);
        let offset =
            inst.reg(Role::Vaddr).filter(|&offset| self.def_use.constant(self.func(), offset.into()) != Some(0));
        if offset.is_some() && is_wide && !self.is_divergent(at) {
            return false;
        }
        let new = NewInst::recast(inst, opcode);
        let address = match offset {
            Some(offset) => self.offset_by(base.as_use().into(), offset.as_use().into(), is_wide),
            None => base.as_use().into(),
        };
        let mut new = new.with(Role::Vaddr, address);
        self.resolve_uses(&mut new);
        let inst = self.add_legal(new, Vec::new(), true);
        self.out.keep(inst);
        true
    }

    /// Adds an unsigned 32-bit offset to an address.
    fn offset_by(&mut self, base: Operand, offset: Operand, is_wide: bool) -> Operand {
        if !is_wide {
            return self.add(base, offset, false, None, false, false).0;
        }
        let [low, high] = self.dwords(base);
        let (low, carry) = self.add(low, offset, false, None, true, false);
        let (high, _) = self.add(high, 0.into(), false, carry.map(Operand::from), false, false);
        self.pair(low, high)
    }

    fn resolve_uses(&self, new: &mut NewInst) {
        for operand in
            new.operands.iter_mut().filter_map(Operand::reg_mut).filter(|operand| self.has_stale_index(**operand))
        {
            *operand = self.resolved(*operand);
        }
    }

    /// Replaces a scalar load whose address differs between threads with vector loads.
    pub fn vector_load(&mut self) -> bool {
        let inst = self.inst();
        let (Some(result), Some(base)) = (inst.result(), inst.reg(Role::Sbase).map(RegOperand::as_use)) else {
            return false;
        };
        let lanes = self.func().lanes(result);
        let access = inst.desc().access().filter(|access| inst.desc().is_real() && access.action == Action::Load);
        let Some([global, buffer]) = access.and_then(|access| vector_loads(access.bytes.min(16), access.is_signed))
        else {
            return false;
        };
        let (isa, buffer) = (inst.isa(), inst.func.target.form_of(buffer));
        // An offset stays in the field only if that of the last piece fits too.
        let fits = |opcode, offset: i64| {
            let format = isa.field_format(isa.desc(opcode), Role::Offset);
            offset >= 0 && format.is_some_and(|format| format.holds(offset) && format.holds(offset + WIDEST_LOAD))
        };
        let base_at = inst.desc().index_of(Role::Sbase).expect("the base was just read");
        let is_buffer =
            inst.desc().operands()[base_at].class(self.func().target.wave).is_some_and(|class| class.lanes() > 4);
        let (text, policy, base_is_divergent) = (inst.text(), inst.field(Role::Cpol), self.is_divergent(base_at));
        let (variable, mut fixed) = (inst.get(Role::Soffset).map(Operand::as_use), inst.field(Role::Offset));

        let (opcode, mut operands) = if is_buffer {
            let far = if fits(buffer, fixed) { 0 } else { std::mem::take(&mut fixed) };
            let offset = match variable {
                Some(variable) if far != 0 => self.offset_by(variable, far.into(), false),
                variable => variable.unwrap_or(far.into()),
            };
            (buffer, vec![(Role::Srsrc, base.into()), (Role::Vaddr, offset)])
        } else {
            let mut address = base.into();
            if !fits(global, fixed) {
                address = self.add(address, std::mem::take(&mut fixed).into(), false, None, false, true).0;
            }
            match variable {
                Some(offset) if address.reg().is_some_and(|base| self.is_scalar(base)) => {
                    let from_base = isa.desc(global).related.with_saddr.expect("a global load has an SADDR form");
                    (from_base, vec![(Role::Saddr, address), (Role::Vaddr, offset)])
                }
                Some(offset) => (global, vec![(Role::Vaddr, self.offset_by(address, offset, true))]),
                None => (global, vec![(Role::Vaddr, address)]),
            }
        };
        operands.push((Role::Cpol, policy.into()));

        let piece_lanes = lanes.min(8);
        let mut pieces = Vec::new();
        for first_lane in (0..lanes).step_by(piece_lanes as usize) {
            let piece = if piece_lanes == lanes {
                result
            } else {
                self.out.func.new_vreg(class_of(Bank::Vgpr, piece_lanes)).into()
            };
            let load = NewInst { text, ..NewInst::new(self.out.isa(), opcode) }
                .defining(piece)
                .with(Role::Offset, fixed + i64::from(first_lane) * 2);
            let load = operands.iter().fold(load, |load, &(role, operand)| load.with(role, operand));
            let divergent = load.desc.index_of(Role::Srsrc).filter(|_| base_is_divergent);
            let load = self.add_legal(load, Vec::from_iter(divergent), true);
            self.out.keep(load);
            pieces.extend(SubReg::at(first_lane, piece_lanes).map(|slot| (piece, slot)));
        }
        if piece_lanes != lanes {
            self.out.emit(NewInst::reg_sequence(result, pieces));
        }
        true
    }

    /// Keeps a scalar instruction that has no VALU form, and repeats it for each value of its divergent operands.
    pub fn run_in_waterfall(&mut self) -> Result<(), Diagnostic> {
        let inst = self.inst();
        let (Some(result), Some(class)) =
            (inst.result(), inst.spec(0).and_then(|spec| spec.class(self.func().target.wave)))
        else {
            return Err(self.unsupported(format!("{} has no VALU form", inst.opcode())));
        };
        if inst.reads_phys(PhysReg::SCC) || inst.reads_phys(PhysReg::M0) {
            return Err(self
                .unsupported(format!("{} has no VALU form, and its input can differ between threads", inst.opcode())));
        }
        let uses = inst.regs().filter(|(_, operand)| operand.is_use());
        let divergent = uses
            .map(|(index, _)| index)
            .filter(|&index| inst.spec(index).is_some() && self.is_divergent(index))
            .collect();
        let (mut new, wants_scc) = (inst.to_new(), self.plan.uniformity.scc.is_read(inst.id));
        let scalar = self.out.func.new_vreg(class_of(Bank::Sgpr, class.lanes()).common(class).unwrap_or(class));
        new = new.defining(scalar).clobbering(PhysReg::SCC);
        self.resolve_uses(&mut new);
        let inst = self.add_legal(new, divergent, false);
        self.out.keep(inst);
        let result = result.without(RegFlags::DEAD);
        match self.waterfalls.last_mut().filter(|waterfall| waterfall.inst == inst) {
            Some(Waterfall { copy_result_to, .. }) => *copy_result_to = Some(result),
            None => _ = self.out.emit(NewInst::copy(result, scalar)),
        }
        if wants_scc {
            let mask = self.is_nonzero(result);
            self.set_condition(mask);
        }
        Ok(())
    }
}
