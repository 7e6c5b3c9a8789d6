//! The chips and their features, which `tools/extract` reads from LLVM.

use super::{Generation, Wave, names};

bitflags::bitflags! {
    /// What sets a chip apart from others. `tools/extract/anchors.txt` names the subtarget feature behind each.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Features: u32 {
        /// It has opcodes that name the halves of VGPRs.
        const TRUE16 = 1 << 0;
        /// The SALU has floating-point instructions.
        const SALU_FLOAT = 1 << 1;
        /// The second source of a DPP instruction may be an SGPR.
        const DPP_SRC1_SGPR = 1 << 2;
        /// The VALU may read a transcendental result before it is written.
        const VALU_TRANS_USE_HAZARD = 1 << 3;
        /// The result of a 64-bit multiply-add must not overlap its sources.
        const MAD_INTRA_FWD_BUG = 1 << 4;
        /// A wave32 kernel must have 16 SGPRs set up at its start, which puts the workgroup's ids last among them.
        const USER_SGPR_INIT16_BUG = 1 << 5;
        /// llc uses true16 unless it is told not to. This differs between releases, so ask the `Target`.
        const TRUE16_BY_DEFAULT = 1 << 6;
        /// A SIMD has half as many VGPRs again.
        const LARGE_VGPR_FILE = 1 << 7;
        /// Hardware sets up scratch memory. Without this, code reaches it through a buffer descriptor in four SGPRs.
        const ARCHITECTED_FLAT_SCRATCH = 1 << 8;
        /// The workgroup's ids arrive in trap registers: x in `$ttmp9`, and y and z in the halves of `$ttmp7`.
        const ARCHITECTED_SGPRS = 1 << 9;
        /// The three work-item ids arrive in `$vgpr0`, ten bits each.
        const PACKED_TID = 1 << 10;
        /// Hardware can load a kernel's first arguments into SGPRs.
        const KERNARG_PRELOAD = 1 << 11;
        /// It has accumulation registers and MFMA.
        const AGPRS = 1 << 12;
        /// A tuple of VGPRs or AGPRs must start at an even number.
        const ALIGNED_VGPRS = 1 << 13;
        /// A VOP3 instruction can have a literal.
        const VOP3_LITERAL = 1 << 14;
        /// Its memory may have error correction, under which a d16 load does not preserve the other half.
        const SRAM_ECC = 1 << 15;
        /// It indexes VGPRs through M0 with `V_MOVREL`. Other chips use `S_SET_GPR_IDX_ON`.
        const MOVREL = 1 << 16;
        /// A wave must lower its priority after its exports, so that they can leave.
        const REQUIRED_EXPORT_PRIORITY = 1 << 17;
    }
}

/// The VGPRs that the waves of one SIMD share, counted as wave32 registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct VgprFile {
    pub size: u32,
    /// A wave gets them in multiples of this.
    pub granule: u32,
}

/// An amdgcn processor that LLVM knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Chip {
    name: &'static str,
    /// `None` if mirlane does not support the chip.
    pub(super) generation: Option<Generation>,
    features: Features,
}

// In the order of their names, with CDNA first.
include!(concat!(env!("OUT_DIR"), "/chips.rs"));

/// Other names that llc takes for `-mcpu`. mirlane reads and prints MIR for these, and follows its lanes.
const UNSUPPORTED: &str = "bonaire carrizo fiji generic generic-hsa gfx10-1-generic gfx1010 gfx1011 gfx1012 gfx1013 \
    gfx1250 gfx1251 gfx600 gfx601 gfx602 gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 gfx801 gfx802 gfx803 gfx805 gfx810 \
    gfx9-generic gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90c gfx940 gfx941 hainan hawaii iceland kabini kaveri \
    mullins oland pitcairn polaris10 polaris11 stoney tahiti tonga tongapro verde";

impl Chip {
    pub const GFX1100: Self = Self::listed("gfx1100");
    /// Stands for a processor that an input names and LLVM lacks.
    pub const UNKNOWN: Self = Self::unsupported("an unknown chip");

    const fn new(name: &'static str, generation: Generation, features: Features) -> Self {
        Self { name, generation: Some(generation), features }
    }

    const fn unsupported(name: &'static str) -> Self {
        Self { name, generation: None, features: Features::empty() }
    }

    /// For constants. A name that is not in the table fails the build.
    const fn listed(name: &str) -> Self {
        let mut row = 0;
        while !names::const_eq(SUPPORTED[row].name, name) {
            row += 1;
        }
        SUPPORTED[row]
    }

    /// The supported chips come first.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        SUPPORTED.iter().copied().chain(UNSUPPORTED.split(' ').map(Self::unsupported))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|chip| chip.name == name)
    }

    pub fn suggest(name: &str) -> Option<&'static str> {
        names::nearest(name, Self::all().map(Self::name))
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether code for it runs on a whole family of chips, as that for `gfx11-generic` does.
    pub(super) fn is_generic(self) -> bool {
        self.name.ends_with("-generic")
    }

    pub fn has(self, features: Features) -> bool {
        self.features.contains(features)
    }

    pub(super) fn vgpr_file(self) -> VgprFile {
        let is_large = self.has(Features::LARGE_VGPR_FILE);
        if is_large { VgprFile { size: 1536, granule: 24 } } else { VgprFile { size: 1024, granule: 16 } }
    }

    /// Chips from GFX10 on have wave32, and prefer it.
    pub(super) fn default_wave(self) -> Wave {
        if self.name.starts_with("gfx1") { Wave::W32 } else { Wave::W64 }
    }
}
