//! Saves and restores the callee-saved registers.
//!
//! An SGPR is written to one thread of a VGPR, the carrier, which is then stored. `V_WRITELANE` ignores EXEC, and the
//! caller may keep values in its inactive threads, so the carrier must itself be saved for the whole wave first.
//!
//! ```text
//! $sgpr0 = S_OR_SAVEEXEC_B32 -1
//! SCRATCH_STORE_DWORD_SADDR $vgpr1, $sgpr32, 0
//! $vgpr1 = V_WRITELANE_B32 $sgpr30, 0, $vgpr1
//! $vgpr1 = V_WRITELANE_B32 $sgpr31, 1, $vgpr1
//! SCRATCH_STORE_DWORD_SADDR $vgpr1, $sgpr32, 4
//! $exec_lo = S_MOV_B32 $sgpr0
//! ```

use std::collections::BTreeSet;

use super::addresses::scalar;
use crate::codegen::abi::{Abi, Callees, is_chain_vgpr};
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Function, NewInst, RegOperand};
use crate::target::calls::STACK_POINTER;
use crate::target::gfx11::MAX_SCRATCH_OFFSET;
use crate::target::{File, Flags, Isa, PhysReg, Role, op};

/// The carrier holds one SGPR for each thread of a wave32.
const SGPRS_PER_LOAD: usize = 32;
/// The SGPRs that the frame itself may come to need: two pointers and two temporaries.
const FRAME_SGPRS: usize = 4;

/// Which VGPRs a function writes in the threads that were inactive on entry.
pub(crate) struct InactiveWrites {
    pub vgprs: Vec<PhysReg>,
    /// Whether it may so write any other too.
    pub anywhere: bool,
}

#[derive(Default)]
pub(super) struct Saves {
    /// The VGPRs that are saved for the active threads, for all threads, and for the inactive threads.
    vgprs: Vec<PhysReg>,
    whole_wave_vgprs: Vec<PhysReg>,
    inactive_vgprs: Vec<PhysReg>,
    sgprs: Vec<PhysReg>,
    /// The register that the save area is relative to. A chain function's starts at address zero.
    base: Option<PhysReg>,
    has_stack_objects: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SaveOrRestore {
    Store,
    Restore,
}

impl Saves {
    pub fn of(func: &Function, abi: Abi, callees: Callees, inactive: &InactiveWrites) -> Self {
        let isa = func.isa();
        let exits = || func.all_insts().filter(|inst| inst.is(Flags::RETURN) && inst.opcode() != op::S_ENDPGM);
        if !abi.has_caller() && exits().next().is_none() {
            return Self::default();
        }
        let passed_on = exits().flat_map(|exit| exit.physical_regs()).map(|(reg, _)| reg);
        let passed_on = BTreeSet::from_iter(passed_on.filter(|reg| reg.is_vector()).flat_map(PhysReg::dwords));
        let defs = func.all_insts().filter(|inst| !inst.is(Flags::META)).flat_map(|inst| inst.defs());
        let mut written = Vec::from_iter(defs.filter_map(RegOperand::physical_reg).flat_map(PhysReg::dwords));
        if !callees.is_empty() {
            written.extend(
                isa.limits.each_sgpr().chain(isa.limits.each_vgpr()).filter(|&reg| !callees.preserve(isa, reg)),
            );
        }
        written.sort_unstable();
        written.dedup();

        let has_stack_objects = abi.has_caller() && !func.frame().objects.is_empty();
        let mut saves = Self { base: abi.has_caller().then_some(STACK_POINTER), has_stack_objects, ..Self::default() };
        // A chain function that starts all threads itself owes nothing to the inactive ones.
        let starts_all = func.info.has_init_whole_wave;
        let anywhere = inactive.anywhere || abi == Abi::WholeWave || starts_all;
        for reg in written.into_iter().filter(|&reg| reg != STACK_POINTER) {
            let is_preserved = abi.preserves(isa, reg) && !passed_on.contains(&reg);
            let is_shared = abi.has_caller() || is_chain_vgpr(reg) && (is_preserved || !starts_all);
            let list = match is_preserved {
                true if !reg.is_vector() => &mut saves.sgprs,
                _ if is_shared && inactive.vgprs.contains(&reg) => &mut saves.whole_wave_vgprs,
                true if anywhere => &mut saves.whole_wave_vgprs,
                true => &mut saves.vgprs,
                false if anywhere && is_shared && matches!(reg.place(), Some((File::VGPR, _))) => {
                    &mut saves.inactive_vgprs
                }
                false => continue,
            };
            list.push(reg);
        }
        saves
    }

    /// An upper bound on the size of the save area. It still holds after [`Self::add_sgprs`].
    pub fn most_bytes(&self) -> u64 {
        // The carrier takes one slot for its own value, and one for each load of SGPRs.
        let loads = (self.sgprs.len() + FRAME_SGPRS).div_ceil(SGPRS_PER_LOAD).max(2);
        let carrier = if self.has_stack_objects || !self.sgprs.is_empty() { 1 + loads } else { 0 };
        4 * (self.vgprs.len() + self.whole_wave_vgprs.len() + self.inactive_vgprs.len() + carrier) as u64
    }

    pub fn add_sgprs(&mut self, more: impl Iterator<Item = PhysReg>) {
        self.sgprs.extend(more);
        self.sgprs.sort();
        self.sgprs.dedup();
    }

    pub fn store(&self, func: &Function, offset: i64) -> Vec<NewInst> {
        self.transfer_at(func, offset, SaveOrRestore::Store)
    }

    pub fn restore(&self, func: &Function, offset: i64) -> Vec<NewInst> {
        self.transfer_at(func, offset, SaveOrRestore::Restore)
    }

    /// If large arguments put the save area beyond the reach of the offset field, the stack pointer moves there and back.
    fn transfer_at(&self, func: &Function, offset: i64, direction: SaveOrRestore) -> Vec<NewInst> {
        let is_far = offset + self.most_bytes() as i64 > MAX_SCRATCH_OFFSET;
        let Some(base) = self.base.filter(|_| is_far) else { return self.transfer(func, offset, direction) };
        let add = |bytes: i64| scalar(func.isa(), op::S_ADD_I32, base, [base.into(), bytes.into()]);
        let code = self.transfer(func, 0, direction);
        if code.is_empty() { code } else { [add(offset)].into_iter().chain(code).chain([add(-offset)]).collect() }
    }

    fn transfer(&self, func: &Function, offset: i64, direction: SaveOrRestore) -> Vec<NewInst> {
        let (isa, wave) = (func.isa(), func.target.wave);
        let mut slots = (offset..).step_by(4);
        let mut slotted = |regs: &[PhysReg]| {
            Vec::from_iter(regs.iter().zip(&mut slots).map(|(&reg, slot)| direction.vgpr(isa, reg, self.base, slot)))
        };
        let [mut code, mut whole_wave, inactive] =
            [&self.vgprs, &self.whole_wave_vgprs, &self.inactive_vgprs].map(|regs| slotted(regs));
        if whole_wave.is_empty() && inactive.is_empty() && self.sgprs.is_empty() {
            return code;
        }
        let (carrier, saved_exec) = self.temporaries(func);
        if !self.sgprs.is_empty() {
            let own = slotted(&[carrier]);
            let loads = self.sgprs.chunks(SGPRS_PER_LOAD).zip(slots);
            let carried = loads.flat_map(|(sgprs, slot)| direction.sgprs(isa, sgprs, carrier, slot));
            match direction {
                SaveOrRestore::Store => whole_wave.extend(own.into_iter().chain(carried)),
                SaveOrRestore::Restore => whole_wave.extend(carried.chain(own)),
            }
        }
        // The inactive threads come first, since the carrier may be among their VGPRs.
        let groups = [
            (wave.pick(op::S_XOR_SAVEEXEC_B32, op::S_XOR_SAVEEXEC_B64), inactive),
            (wave.pick(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64), whole_wave),
        ];
        for (switch, accesses) in groups.into_iter().filter(|(_, accesses)| !accesses.is_empty()) {
            code.push(scalar(isa, switch, saved_exec, [(-1).into()]));
            code.extend(accesses);
            code.push(MaskOps::set_exec(isa, wave, saved_exec));
        }
        code
    }

    /// Chooses the carrier, and a register in which to save EXEC. Neither holds an argument or a result.
    fn temporaries(&self, func: &Function) -> (PhysReg, PhysReg) {
        let abi = Abi::of(func);
        let arguments = func.layout.iter().take(1).flat_map(|&entry| &func.blocks[entry].live_ins).map(|it| it.reg);
        let exits = func.all_insts().filter(|inst| inst.is(Flags::RETURN)).flat_map(|exit| exit.regs());
        let results = exits.filter_map(|(_, reg)| reg.physical_reg());
        let busy = arguments.chain(func.live_ins.iter().map(|live_in| live_in.0)).chain(results);
        let busy = BTreeSet::from_iter(busy.flat_map(PhysReg::dwords).chain(self.whole_wave_vgprs.iter().copied()));
        let is_free =
            |reg: &PhysReg| reg.dwords().all(|dword| !busy.contains(&dword) && !abi.preserves(func.isa(), dword));

        // No convention passes anything in VCC, and none returns anything in the last VGPR that a callee may overwrite.
        let carrier = func.isa().limits.each_vgpr().find(is_free).unwrap_or(File::VGPR.get(247));
        let wave = func.target.wave;
        let mut masks = (0..30).chain(36..64).step_by(2).map(|first| File::SGPR.tuple(first, wave.pick(1, 2)));
        (carrier, masks.find(is_free).unwrap_or(wave.vcc()))
    }
}

impl SaveOrRestore {
    fn vgpr(self, isa: &'static Isa, vgpr: PhysReg, base: Option<PhysReg>, offset: i64) -> NewInst {
        let [store, load] = match base {
            Some(_) => [op::SCRATCH_STORE_DWORD_SADDR, op::SCRATCH_LOAD_DWORD_SADDR],
            None => [op::SCRATCH_STORE_DWORD_ST, op::SCRATCH_LOAD_DWORD_ST],
        };
        let access = match self {
            Self::Store => NewInst::new(isa, store).with(Role::Vdata, vgpr),
            Self::Restore => NewInst::new(isa, load).defining(vgpr),
        };
        base.into_iter().fold(access.with(Role::Offset, offset), |access, base| access.with(Role::Saddr, base))
    }

    fn sgprs(self, isa: &'static Isa, sgprs: &[PhysReg], carrier: PhysReg, offset: i64) -> Vec<NewInst> {
        let moves = sgprs.iter().zip(0..).map(|(&sgpr, thread): (_, i64)| match self {
            Self::Store => NewInst::alu(isa, op::V_WRITELANE_B32, [sgpr.into(), thread.into()])
                .defining(carrier)
                .with(Role::VdstIn, carrier),
            Self::Restore => NewInst::alu(isa, op::V_READLANE_B32, [carrier.into(), thread.into()]).defining(sgpr),
        });
        let access = [self.vgpr(isa, carrier, Some(STACK_POINTER), offset)];
        match self {
            Self::Store => moves.chain(access).collect(),
            Self::Restore => access.into_iter().chain(moves).collect(),
        }
    }
}
