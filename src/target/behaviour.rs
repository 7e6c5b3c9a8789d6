//! The ways in which one opcode, or one field, means different things in different generations.
//!
//! LLVM's tables do not record these. They come from AMD's ISA manuals, and from what LLVM relies on.

use super::{Generation, Isa};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Behaviour {
    /// A 16-bit VALU opcode without `op_sel` writes zeros to the high half of its VGPR.
    pub zeroes_high_half: bool,
    /// `MODE` has the `IEEE` and `DX10_CLAMP` bits. Without them, a NaN always loses a minimum and clamps to zero.
    pub has_ieee_mode: bool,
    /// fp8 and bf8 are the `FNUZ` formats, and not those of the Open Compute Project.
    pub has_fnuz_floats: bool,
    /// DPP can shift the whole wave and broadcast to later rows, and lacks `row_xmask`.
    pub dpp_crosses_rows: bool,
    /// `DS_PERMUTE` and `DS_BPERMUTE` reach all of a wave64. Otherwise each half keeps to itself.
    pub permutes_whole_wave: bool,
    /// [`Self::DEALLOC_VGPRS`] gives up the wave's VGPRs. Otherwise it ends a geometry shader.
    pub can_release_vgprs: bool,
    /// `llvm.amdgcn.s.barrier` becomes a signal and a wait.
    pub has_split_barriers: bool,
    pub matrices: MatrixLayout,
    pub descriptors: DescriptorFormat,
    pub cache_policy: CachePolicyFormat,
}

/// How the threads of a wave share out the operands of a matrix product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MatrixLayout {
    /// RDNA3's WMMA, where each group of 16 threads has all of `A` and `B`.
    Replicated,
    /// RDNA4's WMMA, where the groups share them out.
    Split,
    Mfma,
}

/// What the fields of a buffer descriptor are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DescriptorFormat {
    /// One bit enables swizzling. The range check depends on whether the access has an index.
    Gfx9,
    /// `OOB_SELECT` chooses the range check.
    Gfx10,
    /// As in GFX10, but two bits give the size of a swizzled element.
    Gfx11,
}

/// What the bits of a `Cpol` field are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CachePolicyFormat {
    /// `glc`, `slc` and `dlc`, and on gfx90a `scc`.
    Glc,
    /// `sc0`, `nt` and `sc1`.
    ScopeBits,
    /// Three bits of `th`, and two of `scope`.
    TemporalHint,
}

impl CachePolicyFormat {
    /// The bit of a buffer intrinsic's last argument that says that the buffer may be swizzled.
    pub fn swizzle_bit(self) -> i64 {
        if self == Self::TemporalHint { 1 << 6 } else { 1 << 3 }
    }
}

impl Behaviour {
    /// The message of `S_SENDMSG` that gives a wave's VGPRs back early, on the chips that can.
    pub const DEALLOC_VGPRS: i64 = 3;

    /// Whether sending `message` only gives the VGPRs back, which nothing can observe.
    pub fn only_releases_vgprs(&self, message: i64) -> bool {
        self.can_release_vgprs && message == Self::DEALLOC_VGPRS
    }
}

const RDNA3: Behaviour = Behaviour {
    zeroes_high_half: false,
    has_ieee_mode: true,
    has_fnuz_floats: false,
    dpp_crosses_rows: false,
    permutes_whole_wave: false,
    can_release_vgprs: true,
    has_split_barriers: false,
    matrices: MatrixLayout::Replicated,
    descriptors: DescriptorFormat::Gfx11,
    cache_policy: CachePolicyFormat::Glc,
};

const RDNA2: Behaviour = Behaviour { can_release_vgprs: false, descriptors: DescriptorFormat::Gfx10, ..RDNA3 };

const RDNA4: Behaviour = Behaviour {
    has_ieee_mode: false,
    permutes_whole_wave: true,
    has_split_barriers: true,
    matrices: MatrixLayout::Split,
    cache_policy: CachePolicyFormat::TemporalHint,
    ..RDNA3
};

const CDNA2: Behaviour = Behaviour {
    zeroes_high_half: true,
    has_ieee_mode: true,
    has_fnuz_floats: false,
    dpp_crosses_rows: true,
    permutes_whole_wave: true,
    can_release_vgprs: false,
    has_split_barriers: false,
    matrices: MatrixLayout::Mfma,
    descriptors: DescriptorFormat::Gfx9,
    cache_policy: CachePolicyFormat::Glc,
};

const CDNA4: Behaviour = Behaviour { cache_policy: CachePolicyFormat::ScopeBits, ..CDNA2 };

const CDNA3: Behaviour = Behaviour { has_fnuz_floats: true, ..CDNA4 };

impl Isa {
    pub fn behaviour(&self) -> &'static Behaviour {
        match self.generation {
            Generation::Gfx10 => &RDNA2,
            Generation::Gfx11 => &RDNA3,
            Generation::Gfx12 => &RDNA4,
            Generation::Gfx90a => &CDNA2,
            Generation::Gfx942 => &CDNA3,
            Generation::Gfx950 => &CDNA4,
        }
    }
}
