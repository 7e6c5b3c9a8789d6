//! `machineFunctionInfo`: how a function is entered, and what it needs from hardware.

use crate::target::PhysReg;

/// The keys that mirlane has a use for. An `Option` is `None` where the input lacks the key.
#[derive(Clone, Debug, Default)]
pub(crate) struct FunctionInfo {
    pub is_entry_function: bool,
    pub has_init_whole_wave: bool,
    pub explicit_kernarg_size: Option<u32>,
    pub max_kernarg_align: u32,
    pub lds_size: Option<u32>,
    pub dynamic_lds_align: Option<u32>,
    pub bytes_in_stack_arg_area: u32,
    /// How many registers of each file hold a shader's inputs, whether it reads them or not.
    pub dispatch_sgprs: u32,
    pub dispatch_vgprs: u32,
    /// The inputs of a pixel shader that have VGPRs, and those among them that hardware fills in.
    pub ps_input_addr: u32,
    pub ps_input_enable: u32,
    /// The entries of `argumentInfo` that name a register.
    pub arguments: Option<Vec<ArgumentRegister>>,
    pub mode: FloatMode,
}

impl FunctionInfo {
    pub fn argument(&self, value: PreloadedValue) -> Option<ArgumentRegister> {
        self.arguments.iter().flatten().find(|argument| argument.value == value).copied()
    }
}

/// Where a [`PreloadedValue`] arrives.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ArgumentRegister {
    pub value: PreloadedValue,
    pub reg: PhysReg,
    /// The bits of the register that hold the value. The three work-item ids share one VGPR.
    pub mask: u32,
}

macro_rules! preloaded_values {
    ($($variant:ident $key:literal,)*) => {
        /// A value that hardware or the caller puts in a register before a function starts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum PreloadedValue {
            $($variant,)*
        }

        impl PreloadedValue {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its key in `argumentInfo`.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$variant => $key,)*
                }
            }
        }
    };
}

preloaded_values! {
    PrivateSegmentBuffer "privateSegmentBuffer",
    DispatchPtr "dispatchPtr",
    QueuePtr "queuePtr",
    KernargSegmentPtr "kernargSegmentPtr",
    DispatchId "dispatchID",
    FlatScratchInit "flatScratchInit",
    PrivateSegmentSize "privateSegmentSize",
    FirstKernargPreloadReg "firstKernArgPreloadReg",
    WorkgroupIdX "workGroupIDX",
    WorkgroupIdY "workGroupIDY",
    WorkgroupIdZ "workGroupIDZ",
    WorkgroupInfo "workGroupInfo",
    LdsKernelId "LDSKernelId",
    PrivateSegmentWaveByteOffset "privateSegmentWaveByteOffset",
    ImplicitArgPtr "implicitArgPtr",
    ImplicitBufferPtr "implicitBufferPtr",
    WorkItemIdX "workItemIDX",
    WorkItemIdY "workItemIDY",
    WorkItemIdZ "workItemIDZ",
}

impl PreloadedValue {
    pub const WORK_ITEM_IDS: [Self; 3] = [Self::WorkItemIdX, Self::WorkItemIdY, Self::WorkItemIdZ];
}

/// The float mode that a function starts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatMode {
    pub ieee: bool,
    pub dx10_clamp: bool,
    pub f32_input_denormals: bool,
    pub f32_output_denormals: bool,
    pub f16_f64_input_denormals: bool,
    pub f16_f64_output_denormals: bool,
}

impl Default for FloatMode {
    fn default() -> Self {
        Self {
            ieee: true,
            dx10_clamp: true,
            f32_input_denormals: true,
            f32_output_denormals: true,
            f16_f64_input_denormals: true,
            f16_f64_output_denormals: true,
        }
    }
}
