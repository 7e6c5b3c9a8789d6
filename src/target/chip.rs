//! Chips and their features.

use std::fmt;

use super::{Isa, Opcode, Wave, names, op};

/// The chips whose facts mirlane has.
const GFX11: [&str; 8] = ["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"];

const OTHER_CHIPS: &str = "bonaire carrizo fiji generic generic-hsa gfx10-1-generic gfx10-3-generic gfx1010 gfx1011 \
    gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx11-generic gfx12-generic gfx1200 \
    gfx1201 gfx1250 gfx1251 gfx600 gfx601 gfx602 gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 gfx801 gfx802 gfx803 \
    gfx805 gfx810 gfx9-4-generic gfx9-generic gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 gfx950 \
    hainan hawaii iceland kabini kaveri mullins oland pitcairn polaris10 polaris11 stoney tahiti tonga tongapro verde";

/// An amdgcn processor that LLVM 22 knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Chip {
    name: &'static str,
    is_gfx11: bool,
}

impl Chip {
    pub const GFX1100: Self = Self { name: GFX11[0], is_gfx11: true };
    pub const GFX1150: Self = Self { name: GFX11[4], is_gfx11: true };
    /// Stands for a processor that an input names and LLVM 22 lacks.
    pub const UNKNOWN: Self = Self { name: "an unknown chip", is_gfx11: false };

    fn names() -> impl Iterator<Item = &'static str> {
        GFX11.into_iter().chain(OTHER_CHIPS.split(' '))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::names().find(|&known| known == name).map(|name| Self { name, is_gfx11: GFX11.contains(&name) })
    }

    pub fn suggest(name: &str) -> Option<&'static str> {
        names::nearest(name, Self::names())
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn is_gfx11(self) -> bool {
        self.is_gfx11
    }

    /// gfx1150 to gfx1153.
    pub fn is_gfx11_5(self) -> bool {
        self.name.starts_with("gfx115")
    }

    /// gfx1100 to gfx1103 may read a transcendental result before it is written.
    pub fn has_transcendental_hazard(self) -> bool {
        self.is_gfx11 && !self.is_gfx11_5()
    }

    /// The VGPRs that the wave32 waves of one SIMD share, and the blocks in which they get them.
    fn vgpr_file(self) -> (u32, u32) {
        if matches!(self.name, "gfx1100" | "gfx1101" | "gfx1151") { (1536, 24) } else { (1024, 16) }
    }

    fn default_wave(self) -> Wave {
        if self.name.starts_with("gfx1") { Wave::W32 } else { Wave::W64 }
    }
}

/// A chip with the features that change what its code looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub chip: Chip,
    pub isa: &'static Isa,
    pub wave: Wave,
    /// 16-bit values live in halves of VGPRs.
    pub true16: bool,
    /// A workgroup runs on one compute unit rather than on a pair.
    pub cu_mode: bool,
}

impl Target {
    pub const MAX_WAVES_PER_SIMD: u32 = 16;

    /// Those that [`Target::with_features`] reads.
    pub const FEATURES: [&str; 4] = ["real-true16", "cumode", "wavefrontsize32", "wavefrontsize64"];

    /// The chip as llc 22 has it by default.
    pub fn new(chip: Chip) -> Self {
        Self { chip, isa: Isa::DEFAULT, wave: chip.default_wave(), true16: chip.is_gfx11(), cu_mode: false }
    }

    /// Applies a list such as `-real-true16,+wavefrontsize64`. Features that change nothing here pass.
    pub fn with_features(mut self, list: &str) -> Self {
        for feature in list.split(',').map(str::trim) {
            let enabled = !feature.starts_with('-');
            match feature.trim_start_matches(['+', '-']) {
                "real-true16" => self.true16 = enabled,
                "cumode" => self.cu_mode = enabled,
                "wavefrontsize32" if enabled => self.wave = Wave::W32,
                "wavefrontsize64" if enabled => self.wave = Wave::W64,
                "wavefrontsize64" => self.wave = self.chip.default_wave(),
                _ => {}
            }
        }
        self
    }

    /// The list that makes llc agree with this target.
    pub fn features(self) -> String {
        let true16 = self.chip.is_gfx11.then_some(if self.true16 { "+real-true16" } else { "-real-true16" });
        let wave = self.wave.pick("+wavefrontsize32", "+wavefrontsize64");
        Vec::from_iter([true16, Some(wave), self.cu_mode.then_some("+cumode")].into_iter().flatten()).join(",")
    }

    /// Whether a kernel must have 16 SGPRs set up at its start, which puts the workgroup's ids last among them.
    pub fn pads_preloaded_sgprs(self) -> bool {
        matches!(self.chip.name, "gfx1100" | "gfx1102") && self.wave == Wave::W32
    }

    /// How many waves of `vgprs` registers fit on one SIMD.
    pub fn waves_with_vgprs(self, vgprs: u32) -> u32 {
        let (file, block) = self.chip.vgpr_file();
        (file / (vgprs.max(1) * self.wave.pick(1, 2)).next_multiple_of(block)).min(Self::MAX_WAVES_PER_SIMD)
    }

    /// The most VGPRs that each of `waves` waves on one SIMD can have.
    pub fn vgprs_with_waves(self, waves: u32) -> u32 {
        let (file, block) = self.chip.vgpr_file();
        (file / waves / block * block / self.wave.pick(1, 2)).min(256)
    }

    /// The compute units that run one workgroup. Each has two SIMDs and 64 KiB of LDS.
    pub fn compute_units(self) -> u32 {
        if self.cu_mode { 1 } else { 2 }
    }

    /// The scratch memory that one thread can have. A wave may have 8 MiB, less 256 bytes.
    pub fn max_scratch_bytes(self) -> u32 {
        256 * 0x7fff / self.wave.threads()
    }

    pub fn has_scalar_floats(self) -> bool {
        self.chip.is_gfx11_5()
    }

    /// The form of the true16 `opcode` that this target uses.
    pub fn form_of(self, opcode: Opcode) -> Opcode {
        if self.true16 { opcode } else { self.isa.desc(opcode).related.without_true16.unwrap_or(opcode) }
    }

    /// How many distinct SGPRs and literals one VALU instruction may read.
    pub fn constant_bus_limit(self, opcode: Opcode) -> usize {
        if matches!(opcode, op::V_LSHLREV_B64_e64 | op::V_LSHRREV_B64_e64 | op::V_ASHRREV_I64_e64) { 1 } else { 2 }
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::new(Chip::GFX1100)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let flavour = if self.true16 { "true16" } else { "no true16" };
        write!(out, "{} ({flavour}, wave{})", self.chip.name, self.wave.threads())
    }
}
