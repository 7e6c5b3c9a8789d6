//! Rewrites the memory accesses whose scalar address has moved to VGPRs.

use super::plan::class_of;
use super::rewrite::Rewriter;
use super::waterfall::Waterfall;
use crate::analysis::ValueTracking;
use crate::ir::{NewInst, Operand, RegFlags, RegOperand};
use crate::source::Diagnostic;
use crate::target::{Bank, Flags, Opcode, PhysReg, Role, SubReg, op};

/// The vector loads of one, two and four dwords.
const GLOBAL_LOADS: [Opcode; 3] = [op::GLOBAL_LOAD_DWORD, op::GLOBAL_LOAD_DWORDX2, op::GLOBAL_LOAD_DWORDX4];
const GLOBAL_LOADS_FROM_BASE: [Opcode; 3] =
    [op::GLOBAL_LOAD_DWORD_SADDR, op::GLOBAL_LOAD_DWORDX2_SADDR, op::GLOBAL_LOAD_DWORDX4_SADDR];
const BUFFER_LOADS: [Opcode; 3] =
    [op::BUFFER_LOAD_DWORD_OFFEN, op::BUFFER_LOAD_DWORDX2_OFFEN, op::BUFFER_LOAD_DWORDX4_OFFEN];

/// Offsets below this fit the field of both kinds of vector load, even for the last piece of 16 dwords.
const SMALL_OFFSET: i64 = 4096 - 64;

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
        if !inst.desc().is_real() || !lanes.is_power_of_two() {
            return false;
        }
        let base_at = inst.desc().index_of(Role::Sbase).expect("the base was just read");
        let is_buffer =
            inst.desc().operands()[base_at].class(self.func().target.wave).is_some_and(|class| class.lanes() > 4);
        let (text, policy, base_is_divergent) = (inst.text(), inst.field(Role::Cpol), self.is_divergent(base_at));
        let (variable, mut fixed) = (inst.get(Role::Soffset).map(Operand::as_use), inst.field(Role::Offset));

        let (opcodes, mut operands) = if is_buffer {
            let far = if (0..SMALL_OFFSET).contains(&fixed) { 0 } else { std::mem::take(&mut fixed) };
            let offset = match variable {
                Some(variable) if far != 0 => self.offset_by(variable, far.into(), false),
                variable => variable.unwrap_or(far.into()),
            };
            (BUFFER_LOADS, vec![(Role::Srsrc, base.into()), (Role::Vaddr, offset)])
        } else {
            let mut address = base.into();
            if !(0..SMALL_OFFSET).contains(&fixed) {
                address = self.add(address, std::mem::take(&mut fixed).into(), false, None, false, true).0;
            }
            match variable {
                Some(offset) if address.reg().is_some_and(|base| self.is_scalar(base)) => {
                    (GLOBAL_LOADS_FROM_BASE, vec![(Role::Saddr, address), (Role::Vaddr, offset)])
                }
                Some(offset) => (GLOBAL_LOADS, vec![(Role::Vaddr, self.offset_by(address, offset, true))]),
                None => (GLOBAL_LOADS, vec![(Role::Vaddr, address)]),
            }
        };
        operands.push((Role::Cpol, policy.into()));

        let piece_lanes = lanes.min(8);
        let opcode = opcodes[piece_lanes.ilog2() as usize - 1];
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
