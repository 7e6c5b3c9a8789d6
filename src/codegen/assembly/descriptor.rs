//! Prints the kernel descriptor, which tells the hardware how to set up a wave.

use compact_str::CompactString;

use super::arguments::Arguments;
use super::inputs::Inputs;
use super::properties::{Properties, code_object_version};
use super::resources::Total;
use super::symbol::{Symbol, unspellable};
use super::text::put;
use super::yaml::YamlScalar;
use crate::codegen::launch_bounds::LaunchBounds;
use crate::ir::{FloatMode, Function};
use crate::llvm_ir::IrModule;
use crate::source::{Diagnostic, Kind};
use crate::target::{Target, Wave};

/// Version 4 cannot say that a stack is dynamic, so such a stack gets this many bytes more, as it does from llc.
const ASSUMED_STACK_BYTES: u32 = 16 << 10;

/// The parts of a kernel's descriptor and metadata that do not depend on its callees.
pub(super) struct Kernel {
    pub name: CompactString,
    pub target: Target,
    pub arguments: Arguments,
    pub bounds: LaunchBounds,
    pub properties: Properties,
    /// The version of the code object.
    pub version: u64,
    symbol: Symbol,
    mode: FloatMode,
    inputs: Inputs,
    user_sgprs: u32,
    /// How many SGPRs the hardware initializes: the user SGPRs and the system SGPRs.
    filled_sgprs: u32,
}

impl Kernel {
    pub fn new(func: &Function, module: &IrModule, symbol: &Symbol, bounds: LaunchBounds) -> Result<Self, Diagnostic> {
        let refuse = |problem: String| func.diagnostic(Kind::Unsupported, problem);
        let inputs = Inputs::of(func);
        // `.amdhsa_kernel` reads a quoted name, but not the escapes in it.
        if func.name.contains(['"', '\\']) {
            return Err(refuse(unspellable(&func.name)));
        }
        let (user_sgprs, filled_sgprs) = inputs.count_sgprs().map_err(refuse)?;
        inputs.require_live_ins(func)?;
        let prototype = module.prototype(func)?;
        Ok(Self {
            name: func.name.clone(),
            target: func.target,
            arguments: Arguments::of(func, module, prototype.as_ref(), &inputs)?,
            bounds,
            properties: Properties::of(func, module, prototype.as_ref()),
            version: code_object_version(module),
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
        if self.version < 5 && total.has_dynamic_stack {
            total.resources.scratch_bytes += ASSUMED_STACK_BYTES;
        }
        total
    }

    pub fn print_descriptor(&self, out: &mut String, total: &Total) {
        put!(out, "\t.section .rodata,\"a\",@progbits\n\t.p2align 6\n\t.amdhsa_kernel {}", self.symbol);
        for (directive, value) in
            self.directives(total).filter(|&(name, _)| self.version > 4 || name != "uses_dynamic_stack")
        {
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

        let denormals = |inputs: bool, outputs: bool| u64::from(inputs) | u64::from(outputs) << 1;
        let sizes = [
            ("group_segment_fixed_size", used.lds_bytes.into()),
            ("private_segment_fixed_size", used.scratch_bytes.into()),
            ("kernarg_size", self.arguments.size),
            ("user_sgpr_count", self.user_sgprs.into()),
        ];
        let inputs = self.inputs.sgpr_directives().map(|(directive, is_on)| (directive, is_on.into()));
        sizes.into_iter().chain(inputs).chain([
            ("system_vgpr_workitem_id", self.inputs.last_work_item_dimension().into()),
            ("wavefront_size32", (self.target.wave == Wave::W32).into()),
            ("uses_dynamic_stack", total.has_dynamic_stack.into()),
            ("enable_private_segment", total.uses_scratch().into()),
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
