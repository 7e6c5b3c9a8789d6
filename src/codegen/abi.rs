//! What each calling convention asks of a function, and what the function may expect of its callees.

use crate::ir::{Convention, Function, InstRef};
use crate::target::calls::{
    BASE_POINTER, FIRST_CHAIN_VGPR, FRAME_POINTER, GRAPHICS_REGISTER_MASK, RETURN_ADDRESS, STACK_POINTER,
};
use crate::target::{File, Flags, Isa, PhysReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abi {
    Kernel,
    Shader(ShaderStage),
    Default,
    /// `amdgpu_gfx`.
    Graphics,
    /// `amdgpu_gfx_whole_wave`, whose body runs in all threads of the wave.
    WholeWave,
    /// `amdgpu_cs_chain`, which is entered by a jump and never returns.
    Chain,
    /// `amdgpu_cs_chain_preserve`, which hands the VGPRs from `v8` on to the next function as it found them.
    ChainPreserve,
}

/// The hardware stage that starts a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShaderStage {
    Local,
    Hull,
    Export,
    Geometry,
    Vertex,
    Pixel,
    Compute,
}

const NAMED: [(&str, Abi); 9] = [
    ("amdgpu_ls", Abi::Shader(ShaderStage::Local)),
    ("amdgpu_hs", Abi::Shader(ShaderStage::Hull)),
    ("amdgpu_es", Abi::Shader(ShaderStage::Export)),
    ("amdgpu_gs", Abi::Shader(ShaderStage::Geometry)),
    ("amdgpu_vs", Abi::Shader(ShaderStage::Vertex)),
    ("amdgpu_ps", Abi::Shader(ShaderStage::Pixel)),
    ("amdgpu_cs_chain", Abi::Chain),
    ("amdgpu_cs_chain_preserve", Abi::ChainPreserve),
    ("amdgpu_gfx_whole_wave", Abi::WholeWave),
];

impl Abi {
    pub fn of(func: &Function) -> Self {
        let named = || NAMED.into_iter().find(|(name, _)| func.has_convention(name)).map(|(_, abi)| abi);
        match func.convention() {
            Convention::Kernel => Self::Kernel,
            Convention::Callable => Self::Default,
            Convention::GraphicsCallable => named().unwrap_or(Self::Graphics),
            Convention::Shader => named().unwrap_or(Self::Shader(ShaderStage::Compute)),
        }
    }

    /// Whether hardware starts the function.
    pub fn is_entry(self) -> bool {
        matches!(self, Self::Kernel | Self::Shader(_))
    }

    /// Whether the function returns to a caller, above whose frame its own must lie.
    pub fn has_caller(self) -> bool {
        matches!(self, Self::Default | Self::Graphics | Self::WholeWave)
    }

    /// Whether the function must leave the dword `reg` as it found it.
    pub fn preserves(self, isa: &Isa, reg: PhysReg) -> bool {
        match self {
            Self::Kernel | Self::Shader(_) | Self::Chain => false,
            Self::Default => isa.callee_saved.contains(reg),
            Self::Graphics | Self::WholeWave => {
                matches!(reg, STACK_POINTER | FRAME_POINTER) || isa.callee_saved.contains_in_graphics(reg)
            }
            Self::ChainPreserve => is_chain_vgpr(reg),
        }
    }

    /// The convention of the function that `call` calls, as far as the caller needs to know it.
    pub fn of_callee(call: InstRef) -> Self {
        if call.register_mask() == Some(GRAPHICS_REGISTER_MASK) { Self::Graphics } else { Self::Default }
    }
}

/// The register allocator never assigns the return address, so later steps use its halves as temporaries. A kernel has no
/// return address, and any other function saves the halves that it writes.
pub(super) const SPARE_SGPR: PhysReg = RETURN_ADDRESS.slice(0, 2);
pub(super) const SAVED_SCC: PhysReg = RETURN_ADDRESS.slice(2, 2);

pub(super) fn is_chain_vgpr(reg: PhysReg) -> bool {
    matches!(reg.place(), Some((File::VGPR, FIRST_CHAIN_VGPR..)))
}

/// The conventions of the functions that one function calls. A tail call does not count.
#[derive(Clone, Copy, Default)]
pub(crate) struct Callees {
    default: bool,
    graphics: bool,
}

impl Callees {
    pub fn of(func: &Function) -> Self {
        let mut callees = Self::default();
        for call in func.all_insts().filter(|inst| inst.is(Flags::CALL) && !inst.is(Flags::RETURN)) {
            match Abi::of_callee(call) {
                Abi::Graphics => callees.graphics = true,
                _ => callees.default = true,
            }
        }
        callees
    }

    pub fn conventions(self) -> impl Iterator<Item = Abi> {
        self.default.then_some(Abi::Default).into_iter().chain(self.graphics.then_some(Abi::Graphics))
    }

    pub fn is_empty(self) -> bool {
        !self.default && !self.graphics
    }

    /// Whether the dword `reg` survives every call.
    pub fn preserve(self, isa: &Isa, reg: PhysReg) -> bool {
        self.conventions().all(|abi| abi.preserves(isa, reg))
    }

    /// The register that keeps the incoming stack pointer in a realigned frame. An `amdgpu_gfx` function may overwrite
    /// the usual one.
    pub fn base_pointer(self) -> PhysReg {
        if self.graphics { File::SGPR.get(105) } else { BASE_POINTER }
    }
}
