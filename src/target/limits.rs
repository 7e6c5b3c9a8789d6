//! How much of each resource a generation gives a wave.

use super::{Family, File, Opcode, PhysReg};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The numbered SGPRs. VCC is not among them.
    pub sgprs: u32,
    pub vgprs: u32,
    /// CDNA's accumulation registers.
    pub agprs: u32,
    /// What one workgroup can have.
    pub lds_bytes: u32,
    pub waves_per_simd: u32,
    pub scratch_bytes_per_wave: u32,
    pub(super) constant_bus: usize,
    pub(super) constant_bus_of_64_bit_shifts: usize,
    pub(super) has_vop3_literal: bool,
    /// Two moves that are issued together may read from one bank of VGPRs.
    pub dual_moves_share_banks: bool,
}

impl Limits {
    /// How many distinct SGPRs and literals one VALU instruction may read.
    pub fn constant_bus(&self, opcode: Opcode) -> usize {
        match opcode.family() {
            Family::V_LSHLREV_B64 | Family::V_LSHRREV_B64 | Family::V_ASHRREV_I64 => self.constant_bus_of_64_bit_shifts,
            _ => self.constant_bus,
        }
    }

    pub fn each_sgpr(&self) -> impl Iterator<Item = PhysReg> + use<> {
        (0..self.sgprs).map(|number| File::SGPR.get(number))
    }

    pub fn each_vgpr(&self) -> impl Iterator<Item = PhysReg> + use<> {
        (0..self.vgprs).map(|number| File::VGPR.get(number))
    }

    pub fn each_agpr(&self) -> impl Iterator<Item = PhysReg> + use<> {
        (0..self.agprs).map(|number| File::AGPR.get(number))
    }
}
