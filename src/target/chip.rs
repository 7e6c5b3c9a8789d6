//! The chips, each a row of one table.

use super::{Generation, Wave, names};

bitflags::bitflags! {
    /// What sets a chip apart from others of its generation. The names are those of LLVM's subtarget features.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Features: u8 {
        /// It has opcodes that name the halves of VGPRs, and llc uses them by default.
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
    pub(super) vgpr_file: VgprFile,
}

const GFX11_0: Features = Features::TRUE16.union(Features::VALU_TRANS_USE_HAZARD).union(Features::MAD_INTRA_FWD_BUG);
const GFX11_5: Features = Features::TRUE16.union(Features::SALU_FLOAT).union(Features::DPP_SRC1_SGPR);

const USUAL_FILE: VgprFile = VgprFile { size: 1024, granule: 16 };
const LARGE_FILE: VgprFile = VgprFile { size: 1536, granule: 24 };

/// In the order of their names.
const SUPPORTED: &[Chip] = &[
    Chip::new("gfx1100", Generation::Gfx11, GFX11_0.union(Features::USER_SGPR_INIT16_BUG), LARGE_FILE),
    Chip::new("gfx1101", Generation::Gfx11, GFX11_0, LARGE_FILE),
    Chip::new("gfx1102", Generation::Gfx11, GFX11_0.union(Features::USER_SGPR_INIT16_BUG), USUAL_FILE),
    Chip::new("gfx1103", Generation::Gfx11, GFX11_0, USUAL_FILE),
    Chip::new("gfx1150", Generation::Gfx11, GFX11_5, USUAL_FILE),
    Chip::new("gfx1151", Generation::Gfx11, GFX11_5, LARGE_FILE),
    Chip::new("gfx1152", Generation::Gfx11, GFX11_5, USUAL_FILE),
    Chip::new("gfx1153", Generation::Gfx11, GFX11_5, USUAL_FILE),
];

/// Other names that llc takes for `-mcpu`. mirlane reads and prints MIR for these, and follows its lanes.
const UNSUPPORTED: &str = "bonaire carrizo fiji generic generic-hsa gfx10-1-generic gfx10-3-generic gfx1010 gfx1011 \
    gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx11-generic gfx12-generic gfx1200 \
    gfx1201 gfx1250 gfx1251 gfx600 gfx601 gfx602 gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 gfx801 gfx802 gfx803 \
    gfx805 gfx810 gfx9-4-generic gfx9-generic gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 gfx950 \
    hainan hawaii iceland kabini kaveri mullins oland pitcairn polaris10 polaris11 stoney tahiti tonga tongapro verde";

impl Chip {
    pub const GFX1100: Self = Self::listed("gfx1100");
    pub const GFX1150: Self = Self::listed("gfx1150");
    /// Stands for a processor that an input names and LLVM lacks.
    pub const UNKNOWN: Self = Self::unsupported("an unknown chip");

    const fn new(name: &'static str, generation: Generation, features: Features, vgpr_file: VgprFile) -> Self {
        Self { name, generation: Some(generation), features, vgpr_file }
    }

    const fn unsupported(name: &'static str) -> Self {
        Self { name, generation: None, features: Features::empty(), vgpr_file: USUAL_FILE }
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

    pub fn has(self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Chips from GFX10 on have wave32, and prefer it.
    pub(super) fn default_wave(self) -> Wave {
        if self.name.starts_with("gfx1") { Wave::W32 } else { Wave::W64 }
    }
}
