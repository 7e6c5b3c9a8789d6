//! Prints the kernel descriptor, which tells the hardware how to set up a wave.

use compact_str::CompactString;

use super::arguments::Arguments;
use super::inputs::Inputs;
use super::properties::Properties;
use super::resources::{Resources, Total};
use super::symbol::{Symbol, unspellable};
use super::text::put;
use super::yaml::YamlScalar;
use crate::codegen::launch_bounds::LaunchBounds;
use crate::ir::{FloatMode, Function, PreloadedValue};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Kind};
use crate::target::{Target, Wave};

const MAX_LDS_BYTES: u32 = 64 << 10;

/// The parts of a kernel's descriptor and metadata that do not depend on its callees.
pub(super) struct Kernel {
    pub name: CompactString,
    pub target: Target,
    pub arguments: Arguments,
    pub bounds: LaunchBounds,
    pub properties: Properties,
    symbol: Symbol,
    mode: FloatMode,
    inputs: Inputs,
    user_sgprs: u32,
    /// How many SGPRs the hardware initializes: the user SGPRs and the system SGPRs.
    filled_sgprs: u32,
}

impl Kernel {
    pub fn new(
        func: &Function,
        module: &IrModule,
        symbol: &Symbol,
        inputs: Inputs,
        used: &Resources,
    ) -> Result<Self, Diagnostic> {
        let refuse = |problem: String| func.diagnostic(Kind::Unsupported, problem);
        if used.lds_bytes > MAX_LDS_BYTES {
            return Err(refuse("this kernel needs more than the 64 KiB of LDS".into()));
        }
        // `.amdhsa_kernel` reads a quoted name, but not the escapes in it.
        if func.name.contains(['"', '\\']) {
            return Err(refuse(unspellable(&func.name)));
        }
        let (user_sgprs, filled_sgprs) = inputs.count_sgprs().map_err(refuse)?;
        inputs.require_live_ins(func)?;
        Ok(Self {
            name: func.name.clone(),
            target: func.target,
            arguments: Arguments::of(func, module, &inputs)?,
            bounds: LaunchBounds::of(func),
            properties: Properties::of(func, module)?,
            symbol: symbol.clone(),
            mode: func.info.mode,
            inputs,
            user_sgprs,
            filled_sgprs,
        })
    }

    /// `total`, raised to cover the registers that the hardware initializes.
    pub fn with_inputs(&self, mut total: Total) -> Total {
        total.resources.sgprs = total.resources.sgprs.max(self.filled_sgprs);
        total.resources.vgprs = total.resources.vgprs.max(1);
        total
    }

    /// Fails if the kernel and its callees need more VGPRs or stack than a launch can give them.
    pub fn require_launchable(&self, total: &Total) -> Result<(), String> {
        let Resources { vgprs, scratch_bytes, .. } = total.resources;
        let (most_vgprs, most_scratch) = (self.bounds.launchable_vgprs(), self.target.max_scratch_bytes());
        if scratch_bytes > most_scratch {
            return Err(format!(
                "with its callees this kernel needs {scratch_bytes} bytes of stack, and a thread can have {most_scratch}"
            ));
        }
        if vgprs > most_vgprs {
            let threads = self.bounds.max_workgroup_size;
            return Err(format!(
                "with its callees this kernel needs {vgprs} VGPRs, and a workgroup of {threads} threads can have {most_vgprs}"
            ));
        }
        Ok(())
    }

    pub fn print_descriptor(&self, out: &mut String, total: &Total) {
        put!(out, "\t.section .rodata,\"a\",@progbits\n\t.p2align 6\n\t.amdhsa_kernel {}", self.symbol);
        for (directive, value) in self.directives(total) {
            out.push_str("\t\t.amdhsa_");
            out.push_str(directive);
            out.push(' ');
            value.write(out);
            out.push('\n');
        }
        put!(out, "\t.end_amdhsa_kernel\n\t.text");
    }

    /// Each `.amdhsa_` directive with its value.
    fn directives(&self, total: &Total) -> impl Iterator<Item = (&'static str, u64)> {
        let (used, mode) = (&total.resources, self.mode);
        let has = |input| self.inputs.has(input);
        let denormals = |inputs: bool, outputs: bool| u64::from(inputs) | u64::from(outputs) << 1;
        let sizes = [
            ("group_segment_fixed_size", used.lds_bytes.into()),
            ("private_segment_fixed_size", used.scratch_bytes.into()),
            ("kernarg_size", self.arguments.size),
            ("user_sgpr_count", self.user_sgprs.into()),
        ];
        let inputs = self.inputs.sgpr_directives().map(|(directive, is_on)| (directive, is_on.into()));
        sizes.into_iter().chain(inputs).chain([
            (
                "system_vgpr_workitem_id",
                if has(PreloadedValue::WorkItemIdZ) { 2 } else { has(PreloadedValue::WorkItemIdY).into() },
            ),
            ("wavefront_size32", (self.target.wave == Wave::W32).into()),
            ("uses_dynamic_stack", total.has_dynamic_stack.into()),
            ("enable_private_segment", (used.scratch_bytes > 0 || total.has_dynamic_stack).into()),
            ("next_free_vgpr", used.vgprs.max(self.bounds.min_allocated_vgprs()).into()),
            ("next_free_sgpr", used.sgprs.into()),
            ("reserve_vcc", used.uses_vcc.into()),
            ("float_round_mode_32", 0),
            ("float_round_mode_16_64", 0),
            ("float_denorm_mode_32", denormals(mode.f32_input_denormals, mode.f32_output_denormals)),
            ("float_denorm_mode_16_64", denormals(mode.f16_f64_input_denormals, mode.f16_f64_output_denormals)),
            ("dx10_clamp", mode.dx10_clamp.into()),
            ("ieee_mode", mode.ieee.into()),
            ("workgroup_processor_mode", (!self.target.cu_mode).into()),
            ("memory_ordered", 1),
            ("forward_progress", 1),
            // How many cache lines to fetch before the wave starts.
            ("inst_pref_size", used.code_bytes.div_ceil(128).min(63).into()),
        ])
    }
}
