//! Computes the hardware registers that start a wave, for the systems on which the compiler states them itself.
//!
//! Without a system, and for Mesa, they are listed in the section `.AMDGPU.config`. [`super::pal`] puts them in a note.

use super::inputs::Inputs;
use super::resources::Total;
use super::text::put;
use crate::codegen::abi::{Abi, ShaderStage};
use crate::codegen::launch_bounds::LaunchBounds;
use crate::ir::{FloatMode, Function, PreloadedValue};
use crate::source::{Diagnostic, Kind};
use crate::target::{Target, Wave};

/// The numbers of the registers, in dwords.
pub(super) const PS_INPUT_ENA: u32 = 0xa1b3;
pub(super) const PS_INPUT_ADDR: u32 = 0xa1b4;
const COMPUTE_TMPRING_SIZE: u32 = 0x2e18;
const SPI_TMPRING_SIZE: u32 = 0xa1ba;

/// Hardware hands out LDS to a workgroup, and scratch to a wave, in units of this many bytes.
pub(super) const LDS_GRANULE: u32 = 512;
const SCRATCH_GRANULE: u32 = 256;

/// The number of the stage's `PGM_RSRC1` register. `PGM_RSRC2` follows it.
pub(super) fn first_register(stage: ShaderStage) -> u32 {
    match stage {
        ShaderStage::Local => 0x2d4a,
        ShaderStage::Hull => 0x2d0a,
        ShaderStage::Export => 0x2cca,
        ShaderStage::Geometry => 0x2c8a,
        ShaderStage::Vertex => 0x2c4a,
        ShaderStage::Pixel => 0x2c0a,
        ShaderStage::Compute => 0x2e12,
    }
}

/// What the registers say of one function, apart from the resources that it and its callees use.
pub(super) struct Program {
    pub abi: Abi,
    pub target: Target,
    pub mode: FloatMode,
    pub ps_input_addr: u32,
    pub ps_input_enable: u32,
    inputs: Inputs,
    user_sgprs: u32,
    /// The fewest registers that the wave may be given, since hardware fills them.
    least_sgprs: u32,
    least_vgprs: u32,
    /// The fewest VGPRs to allocate, in order to keep further waves out.
    least_allocated_vgprs: u32,
    kernarg_bytes: u32,
    kernarg_align: u32,
}

impl Program {
    pub fn new(func: &Function, bounds: LaunchBounds) -> Result<Self, Diagnostic> {
        const MESA_HIDDEN_BYTES: u32 = 16;
        let (abi, inputs, info) = (Abi::of(func), Inputs::of(func), &func.info);
        let (user_sgprs, filled_sgprs) = match abi {
            Abi::Kernel => inputs.count_sgprs().map_err(|problem| func.diagnostic(Kind::Unsupported, problem))?,
            _ if inputs.has(PreloadedValue::ImplicitBufferPtr) => (2, 2),
            _ => (0, 0),
        };
        let hidden_bytes = if func.attribute("amdgpu-no-implicitarg-ptr").is_some() { 0 } else { MESA_HIDDEN_BYTES };
        Ok(Self {
            abi,
            target: func.target,
            mode: info.mode,
            ps_input_addr: info.ps_input_addr,
            ps_input_enable: info.ps_input_enable,
            inputs,
            user_sgprs,
            least_sgprs: info.dispatch_sgprs.max(filled_sgprs).clamp(1, func.isa().limits.sgprs),
            least_vgprs: info.dispatch_vgprs.clamp(1, func.isa().limits.vgprs),
            least_allocated_vgprs: bounds.min_allocated_vgprs(),
            kernarg_bytes: info.explicit_kernarg_size.unwrap_or(0).saturating_add(hidden_bytes + 3) / 4 * 4,
            kernarg_align: info.max_kernarg_align,
        })
    }

    /// A kernel, and a function that is no shader, count as compute shaders.
    pub fn stage(&self) -> ShaderStage {
        if let Abi::Shader(stage) = self.abi { stage } else { ShaderStage::Compute }
    }

    pub fn vgprs(&self, total: &Total) -> u32 {
        total.resources.vgprs.max(self.least_vgprs).max(self.least_allocated_vgprs)
    }

    /// This includes VCC.
    pub fn sgprs(&self, total: &Total) -> u32 {
        (total.resources.sgprs + if total.resources.uses_vcc { 2 } else { 0 }).max(self.least_sgprs)
    }

    fn vgpr_blocks(&self, total: &Total) -> u32 {
        self.vgprs(total).div_ceil(self.target.wave.pick(8, 4)) - 1
    }

    pub fn rsrc1(&self, total: &Total) -> u32 {
        let bit = |is_set: bool, position: u32| u32::from(is_set) << position;
        let uses_both_units = !self.target.cu_mode;
        // The bits for workgroup-processor mode, ordered memory and forward progress differ between the stages.
        let modes = match self.stage() {
            ShaderStage::Compute => bit(uses_both_units, 29) | 1 << 30 | 1 << 31,
            ShaderStage::Pixel => 1 << 25,
            ShaderStage::Vertex => 1 << 27,
            ShaderStage::Geometry => bit(uses_both_units, 27) | 1 << 25,
            ShaderStage::Hull => bit(uses_both_units, 26) | 1 << 24,
            ShaderStage::Local | ShaderStage::Export => 0,
        };
        let mode = self.mode;
        let denormals = bit(mode.f32_input_denormals, 16)
            | bit(mode.f32_output_denormals, 17)
            | bit(mode.f16_f64_input_denormals, 18)
            | bit(mode.f16_f64_output_denormals, 19);
        self.vgpr_blocks(total) | denormals | bit(mode.dx10_clamp, 21) | bit(mode.ieee, 23) | modes
    }

    pub fn rsrc2(&self, total: &Total) -> u32 {
        let scratch = u32::from(total.uses_scratch());
        let input = |value, position: u32| u32::from(self.inputs.has(value)) << position;
        match self.stage() {
            ShaderStage::Compute => {
                scratch
                    | self.user_sgprs << 1
                    | input(PreloadedValue::WorkgroupIdX, 7)
                    | input(PreloadedValue::WorkgroupIdY, 8)
                    | input(PreloadedValue::WorkgroupIdZ, 9)
                    | input(PreloadedValue::WorkgroupInfo, 10)
                    | self.inputs.last_work_item_dimension() << 11
                    | total.resources.lds_bytes.div_ceil(LDS_GRANULE) << 15
            }
            ShaderStage::Pixel => scratch | extra_lds_blocks(total) << 8,
            _ => scratch,
        }
    }

    /// Prints the function's entry in `.AMDGPU.config`: pairs of a register's address in bytes and its value.
    pub fn print_config(&self, out: &mut String, total: &Total) {
        // Two made-up registers report the spills.
        const SPILLED_SGPRS: u32 = 1;
        const SPILLED_VGPRS: u32 = 2;
        let (used, first) = (&total.resources, first_register(self.stage()));
        let scratch = (used.scratch_bytes * self.target.wave.threads()).div_ceil(SCRATCH_GRANULE) << 12;
        let mut registers = match self.abi {
            Abi::Kernel | Abi::Shader(ShaderStage::Compute) => {
                vec![(first, self.rsrc1(total)), (first + 1, self.rsrc2(total)), (COMPUTE_TMPRING_SIZE, scratch)]
            }
            // No wave starts in such a function, so its entry only keeps the others in their places.
            Abi::Default => vec![(first, 0), (first + 1, 0), (COMPUTE_TMPRING_SIZE, 0)],
            _ => vec![(first, self.vgpr_blocks(total)), (SPI_TMPRING_SIZE, scratch)],
        };
        if self.stage() == ShaderStage::Pixel {
            let inputs = [(PS_INPUT_ENA, self.ps_input_enable), (PS_INPUT_ADDR, self.ps_input_addr)];
            registers.extend([(first + 1, extra_lds_blocks(total) << 8)].into_iter().chain(inputs));
        }
        registers.extend([(SPILLED_SGPRS, used.sgpr_spills), (SPILLED_VGPRS, used.vgpr_spills)]);
        put!(out, "\t.section .AMDGPU.config,\"\",@progbits");
        for (register, value) in registers {
            put!(out, "\t.long {:#x}, {value:#x}", 4 * register);
        }
        put!(out, "\t.text");
    }

    /// Prints the 256 bytes that Mesa expects at the start of a kernel. The fields that it leaves out keep the
    /// assembler's defaults.
    pub fn print_kernel_header(&self, out: &mut String, total: &Total) {
        let has = |value| u64::from(self.inputs.has(value));
        let bits = |register: u32, first: u32, count: u32| u64::from(register >> first & ((1 << count) - 1));
        let (rsrc1, rsrc2) = (self.rsrc1(total), self.rsrc2(total));
        let fields = [
            ("granulated_workitem_vgpr_count", bits(rsrc1, 0, 6)),
            ("float_mode", bits(rsrc1, 12, 8)),
            ("enable_dx10_clamp", bits(rsrc1, 21, 1)),
            ("enable_ieee_mode", bits(rsrc1, 23, 1)),
            ("enable_wgp_mode", bits(rsrc1, 29, 1)),
            ("enable_mem_ordered", bits(rsrc1, 30, 1)),
            ("enable_fwd_progress", bits(rsrc1, 31, 1)),
            ("enable_sgpr_private_segment_wave_byte_offset", bits(rsrc2, 0, 1)),
            ("user_sgpr_count", bits(rsrc2, 1, 5)),
            ("enable_sgpr_workgroup_id_x", bits(rsrc2, 7, 1)),
            ("enable_sgpr_workgroup_id_y", bits(rsrc2, 8, 1)),
            ("enable_sgpr_workgroup_id_z", bits(rsrc2, 9, 1)),
            ("enable_sgpr_workgroup_info", bits(rsrc2, 10, 1)),
            ("enable_vgpr_workitem_id", bits(rsrc2, 11, 2)),
            ("granulated_lds_size", bits(rsrc2, 15, 9)),
            ("enable_sgpr_dispatch_ptr", has(PreloadedValue::DispatchPtr)),
            ("enable_sgpr_queue_ptr", has(PreloadedValue::QueuePtr)),
            ("enable_sgpr_kernarg_segment_ptr", has(PreloadedValue::KernargSegmentPtr)),
            ("enable_sgpr_dispatch_id", has(PreloadedValue::DispatchId)),
            ("enable_sgpr_private_segment_size", has(PreloadedValue::PrivateSegmentSize)),
            ("enable_wavefront_size32", (self.target.wave == Wave::W32).into()),
            ("private_element_size", 1),
            ("is_ptr64", 1),
            ("is_dynamic_callstack", total.has_dynamic_stack.into()),
            ("workitem_private_segment_byte_size", total.resources.scratch_bytes.into()),
            ("workgroup_group_segment_byte_size", total.resources.lds_bytes.into()),
            ("kernarg_segment_byte_size", self.kernarg_bytes.into()),
            ("wavefront_sgpr_count", self.sgprs(total).into()),
            ("workitem_vgpr_count", self.vgprs(total).into()),
            ("kernarg_segment_alignment", self.kernarg_align.max(16).ilog2().into()),
            ("wavefront_size", self.target.wave.threads().ilog2().into()),
        ];
        put!(out, "\t.amd_kernel_code_t");
        for (name, value) in fields {
            put!(out, "\t\t{name} = {value:#x}");
        }
        put!(out, "\t.end_amd_kernel_code_t");
    }
}

/// The LDS of a pixel shader, which is counted in double granules.
pub(super) fn extra_lds_blocks(total: &Total) -> u32 {
    total.resources.lds_bytes.div_ceil(2 * LDS_GRANULE)
}
