//! What a function is compiled for: a chip, its instruction set, and the options of `-mattr` that matter.

use std::fmt;

use super::chip::VgprFile;
use super::{Bank, Capability, Chip, Features, Isa, Opcode, RegClass, Release, Wave};

/// A chip with the features that change what its code looks like. LLVM calls this a subtarget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub chip: Chip,
    /// An unsupported chip borrows the default one, whose operand lists are enough to read and print its code.
    pub isa: &'static Isa,
    pub wave: Wave,
    /// 16-bit values live in halves of VGPRs.
    pub true16: bool,
    /// A workgroup runs on one compute unit rather than on a pair.
    pub cu_mode: bool,
    /// Code reaches the stack with `SCRATCH` opcodes even if hardware does not set them up.
    pub flat_scratch: bool,
    /// On CDNA, the waves of a workgroup may run on different compute units.
    pub tg_split: bool,
    /// Any float multiplication may be fused with an addition, as with llc's `-fp-contract=fast`.
    pub contracts_floats: bool,
}

impl Target {
    /// Those that [`Target::with_features`] reads.
    pub const FEATURES: [&str; 6] =
        ["real-true16", "cumode", "enable-flat-scratch", "tgsplit", "wavefrontsize32", "wavefrontsize64"];

    /// The chip as the newest built-in release of llc has it by default.
    pub fn new(chip: Chip) -> Self {
        Self::in_release(chip, Release::default())
    }

    pub fn in_release(chip: Chip, release: Release) -> Self {
        let isa = release.isa(chip.generation.unwrap_or(Isa::DEFAULT.generation)).unwrap_or(Isa::DEFAULT);
        let true16 = isa.uses_true16_by_default(chip.name());
        Self {
            chip,
            isa,
            wave: chip.default_wave(),
            true16,
            cu_mode: false,
            flat_scratch: false,
            tg_split: false,
            contracts_floats: false,
        }
    }

    /// Whether `isa` describes this chip, and is not merely borrowed.
    pub fn has_own_isa(self) -> bool {
        self.chip.generation == Some(self.isa.generation)
    }

    pub fn supports(self, capability: Capability) -> bool {
        let has_back_end = self.isa == Isa::DEFAULT && !self.chip.is_generic();
        self.has_own_isa()
            && self.isa.capabilities.contains(&capability)
            && (capability != Capability::Compile || has_back_end)
    }

    /// Names the chips that support `capability`, as in "gfx1100 to gfx1103 and gfx1150 to gfx1153".
    pub fn chips_supporting(capability: Capability) -> String {
        let is_named = |&chip: &Chip| !chip.is_generic() && Self::new(chip).supports(capability);
        let names = Vec::from_iter(Chip::all().filter(is_named).map(Chip::name));
        let runs = names.chunk_by(|a, b| a[..a.len() - 1] == b[..b.len() - 1]).map(|run| match run {
            [first, .., last] => format!("{first} to {last}"),
            one => one.concat(),
        });
        match Vec::from_iter(runs).as_slice() {
            [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
            one => one.concat(),
        }
    }

    /// Applies a list such as `-real-true16,+wavefrontsize64`. Features that change nothing here are ignored.
    pub fn with_features(mut self, list: &str) -> Self {
        for feature in list.split(',').map(str::trim) {
            let enabled = !feature.starts_with('-');
            match feature.trim_start_matches(['+', '-']) {
                "real-true16" => self.true16 = enabled,
                "cumode" => self.cu_mode = enabled,
                "enable-flat-scratch" => self.flat_scratch = enabled,
                "tgsplit" => self.tg_split = enabled,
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
        let true16 = if self.true16 { "+real-true16" } else { "-real-true16" };
        let features = [
            self.chip.has(Features::TRUE16).then_some(true16),
            Some(self.wave.pick("+wavefrontsize32", "+wavefrontsize64")),
            self.cu_mode.then_some("+cumode"),
            self.flat_scratch.then_some("+enable-flat-scratch"),
            self.tg_split.then_some("+tgsplit"),
        ];
        Vec::from_iter(features.into_iter().flatten()).join(",")
    }

    /// Whether code reaches the stack through a buffer descriptor. Its stack pointer then counts the bytes of a whole wave.
    pub fn has_buffer_scratch(self) -> bool {
        !self.flat_scratch && !self.chip.has(Features::ARCHITECTED_FLAT_SCRATCH)
    }

    /// Whether a kernel must have 16 SGPRs set up at its start, which puts the workgroup's ids last among them.
    pub fn pads_preloaded_sgprs(self) -> bool {
        self.chip.has(Features::USER_SGPR_INIT16_BUG) && self.wave == Wave::W32
    }

    /// How many waves of `vgprs` registers fit on one SIMD.
    pub fn waves_with_vgprs(self, vgprs: u32) -> u32 {
        let VgprFile { size, granule } = self.chip.vgpr_file();
        let per_wave = (vgprs.max(1) * self.wave.pick(1, 2)).next_multiple_of(granule);
        (size / per_wave).min(self.isa.limits.waves_per_simd)
    }

    /// The most VGPRs that each of `waves` waves on one SIMD can have.
    pub fn vgprs_with_waves(self, waves: u32) -> u32 {
        let VgprFile { size, granule } = self.chip.vgpr_file();
        let per_wave = size / waves / granule * granule;
        (per_wave / self.wave.pick(1, 2)).min(self.isa.limits.vgprs)
    }

    /// The compute units that run one workgroup. Each has two SIMDs and 64 KiB of LDS.
    pub fn compute_units(self) -> u32 {
        if self.cu_mode { 1 } else { 2 }
    }

    /// Whether the waves of one workgroup may run on several compute units, each with its own cache.
    pub fn splits_workgroups(self) -> bool {
        if self.chip.has(Features::AGPRS) { self.tg_split } else { !self.cu_mode }
    }

    /// The usual VGPR class of `lanes` lanes on this chip.
    pub fn vgpr_class(self, lanes: u32) -> Option<RegClass> {
        let is_aligned = lanes > 2 && self.chip.has(Features::ALIGNED_VGPRS);
        if is_aligned { RegClass::vector(Bank::Vgpr, lanes, true) } else { RegClass::vgpr(lanes) }
    }

    /// The scratch memory that one thread can have.
    pub fn max_scratch_bytes(self) -> u32 {
        self.isa.limits.scratch_bytes_per_wave / self.wave.threads()
    }

    /// The form of `opcode` that this target uses, where `opcode` is the one for GFX11 with true16.
    pub fn form_of(self, opcode: Opcode) -> Opcode {
        let related = &self.isa.desc(opcode).related;
        related.without_true16.filter(|_| !self.true16).or(related.renamed).unwrap_or(opcode)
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
        write!(out, "{} ({flavour}, wave{})", self.chip.name(), self.wave.threads())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chip_that_borrows_its_isa_supports_nothing() {
        let [own, borrowing] = ["gfx1151", "gfx908"].map(|name| Target::new(Chip::named(name).unwrap()));
        assert!(own.supports(Capability::Execute) && !borrowing.supports(Capability::Check));
        assert_eq!(Target::chips_supporting(Capability::Compile), "gfx1100 to gfx1103 and gfx1150 to gfx1153");
    }
}
