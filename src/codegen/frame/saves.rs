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
use crate::codegen::mask_ops::MaskOps;
use crate::ir::{Function, NewInst, RegOperand};
use crate::target::calls::STACK_POINTER;
use crate::target::{File, Flags, Isa, PhysReg, Role, op};

/// The carrier holds one SGPR for each thread of a wave32. All callee-saved SGPRs fit in two such loads.
const SGPRS_PER_LOAD: usize = 32;
/// One stack slot for the carrier's own value, and one for each load of SGPRs.
const CARRIER_SLOTS: usize = 3;

#[derive(Default)]
pub(super) struct Saves {
    vgprs: Vec<PhysReg>,
    whole_wave_vgprs: Vec<PhysReg>,
    sgprs: Vec<PhysReg>,
    has_stack_objects: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SaveOrRestore {
    Store,
    Restore,
}

impl Saves {
    pub fn of(func: &Function, whole_wave_vgprs: &[PhysReg]) -> Self {
        let defs = func.all_insts().filter(|inst| !inst.is(Flags::META)).flat_map(|inst| inst.defs());
        let written = defs.filter_map(RegOperand::physical_reg).flat_map(PhysReg::dwords);
        let saved =
            BTreeSet::from_iter(written.filter(|&reg| func.isa().callee_saved.contains(reg) && reg != STACK_POINTER));
        let (vgprs, sgprs) =
            saved.into_iter().filter(|reg| !whole_wave_vgprs.contains(reg)).partition(|reg| reg.is_vector());
        let has_stack_objects = !func.frame().objects.is_empty();
        Self { vgprs, sgprs, whole_wave_vgprs: whole_wave_vgprs.to_vec(), has_stack_objects }
    }

    /// An upper bound on the size of the save area. It still holds after [`Self::add_sgprs`].
    pub fn most_bytes(&self) -> u64 {
        let carrier = if self.has_stack_objects || !self.sgprs.is_empty() { CARRIER_SLOTS } else { 0 };
        4 * (self.vgprs.len() + self.whole_wave_vgprs.len() + carrier) as u64
    }

    pub fn add_sgprs(&mut self, more: impl Iterator<Item = PhysReg>) {
        self.sgprs.extend(more);
        self.sgprs.sort();
        self.sgprs.dedup();
    }

    pub fn store(&self, func: &Function, offset: i64) -> Vec<NewInst> {
        self.transfer(func, offset, SaveOrRestore::Store)
    }

    pub fn restore(&self, func: &Function, offset: i64) -> Vec<NewInst> {
        self.transfer(func, offset, SaveOrRestore::Restore)
    }

    fn transfer(&self, func: &Function, offset: i64, direction: SaveOrRestore) -> Vec<NewInst> {
        let isa = func.isa();
        let mut slots = (offset..).step_by(4);
        let mut slotted = |regs: &[PhysReg]| {
            Vec::from_iter(regs.iter().zip(&mut slots).map(|(&reg, slot)| direction.vgpr(isa, reg, slot)))
        };
        let mut code = slotted(&self.vgprs);
        let mut whole_wave = slotted(&self.whole_wave_vgprs);
        if whole_wave.is_empty() && self.sgprs.is_empty() {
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
        let wave = func.target.wave;
        code.push(scalar(isa, wave.pick(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64), saved_exec, [(-1).into()]));
        code.extend(whole_wave);
        code.push(scalar(isa, MaskOps::of(wave).mov, wave.exec(), [saved_exec.into()]));
        code
    }

    /// Chooses the carrier, and a register in which to save EXEC. Neither holds an argument or a result.
    fn temporaries(&self, func: &Function) -> (PhysReg, PhysReg) {
        let arguments = func.layout.iter().take(1).flat_map(|&entry| &func.blocks[entry].live_ins).map(|it| it.reg);
        let exits = func.all_insts().filter(|inst| inst.is(Flags::RETURN)).flat_map(|exit| exit.regs());
        let results = exits.filter_map(|(_, reg)| reg.physical_reg());
        let busy = arguments.chain(func.live_ins.iter().map(|live_in| live_in.0)).chain(results);
        let busy = BTreeSet::from_iter(busy.flat_map(PhysReg::dwords).chain(self.whole_wave_vgprs.iter().copied()));
        let is_free = |reg: &PhysReg| {
            reg.dwords().all(|dword| !busy.contains(&dword) && !func.isa().callee_saved.contains(dword))
        };

        // The convention passes nothing in `v32` or in VCC.
        let carrier = func.isa().limits.each_vgpr().find(is_free).unwrap_or(File::VGPR.get(32));
        let wave = func.target.wave;
        let mut masks = (0..30).step_by(2).map(|first| File::SGPR.tuple(first, wave.pick(1, 2)));
        (carrier, masks.find(is_free).unwrap_or(wave.vcc()))
    }
}

impl SaveOrRestore {
    fn vgpr(self, isa: &'static Isa, vgpr: PhysReg, offset: i64) -> NewInst {
        let access = match self {
            Self::Store => NewInst::new(isa, op::SCRATCH_STORE_DWORD_SADDR).with(Role::Vdata, vgpr),
            Self::Restore => NewInst::new(isa, op::SCRATCH_LOAD_DWORD_SADDR).defining(vgpr),
        };
        access.with(Role::Saddr, STACK_POINTER).with(Role::Offset, offset)
    }

    fn sgprs(self, isa: &'static Isa, sgprs: &[PhysReg], carrier: PhysReg, offset: i64) -> Vec<NewInst> {
        let moves = sgprs.iter().zip(0..).map(|(&sgpr, thread): (_, i64)| match self {
            Self::Store => NewInst::alu(isa, op::V_WRITELANE_B32, [sgpr.into(), thread.into()])
                .defining(carrier)
                .with(Role::VdstIn, carrier),
            Self::Restore => NewInst::alu(isa, op::V_READLANE_B32, [carrier.into(), thread.into()]).defining(sgpr),
        });
        let access = [self.vgpr(isa, carrier, offset)];
        match self {
            Self::Store => moves.chain(access).collect(),
            Self::Restore => access.into_iter().chain(moves).collect(),
        }
    }
}
