//! The note that tells the runtime how to launch each kernel.

use super::descriptor::Kernel;
use super::put;
use super::resources::max_workgroup_size;
use super::yaml::Map;
use crate::syntax::llvm_ir::{IrModule, Metadata, unescape};

pub(super) const PRINTF_FORMATS: &str = "llvm.printf.fmts";

pub(super) fn code_object_version(module: &IrModule) -> u64 {
    module.module_flag("amdhsa_code_object_version").map_or(6, |version| version / 100)
}

pub(super) fn print(out: &mut String, module: &IrModule, target: &str, kernels: Vec<Map>) {
    let formats = module.named_metadata(PRINTF_FORMATS).filter_map(|node| node.first()?.string()).map(unescaped);
    let root = Map::default()
        .with("amdhsa.kernels", kernels)
        .with_any("amdhsa.printf", non_empty(formats.collect()))
        .with("amdhsa.target", target.to_owned())
        .with("amdhsa.version", vec![1_u64, 2]);
    put!(out, "\n\t.amdgpu_metadata\n---");
    root.write(out, 0);
    put!(out, "...\n\t.end_amdgpu_metadata");
}

pub(super) fn describe(kernel: Kernel, module: &IrModule) -> Map {
    let (func, used, arguments) = (kernel.func, kernel.resources, kernel.arguments);
    let opencl = module.named_metadata("opencl.ocl.version").next();
    let opencl = opencl.map(|version| Vec::from_iter(version.iter().filter_map(Metadata::natural)));
    let is_uniform = func.attribute("uniform-work-group-size") == Some("true");
    Map::default()
        .with(".args", arguments.entries)
        .with(".group_segment_fixed_size", used.lds_bytes)
        .with(".kernarg_segment_align", arguments.align)
        .with(".kernarg_segment_size", arguments.size)
        .with_any(".language", opencl.is_some().then_some("OpenCL C"))
        .with_any(".language_version", opencl)
        .with(".max_flat_workgroup_size", max_workgroup_size(func))
        .with(".name", func.name.to_string())
        .with(".private_segment_fixed_size", used.scratch_bytes)
        .with_any(".reqd_workgroup_size", non_empty(arguments.required_workgroup_size))
        .with(".sgpr_count", used.sgprs + if used.uses_vcc { 2 } else { 0 })
        .with(".sgpr_spill_count", used.sgpr_spills)
        .with(".symbol", format!("{}.kd", func.name))
        .with_any(".uniform_work_group_size", is_uniform.then_some(1_u32))
        .with(".uses_dynamic_stack", kernel.has_dynamic_stack)
        .with(".vgpr_count", used.vgprs)
        .with(".vgpr_spill_count", used.vgpr_spills)
        .with(".wavefront_size", func.target.wave.threads())
        .with(".workgroup_processor_mode", u32::from(!func.target.cu_mode))
}

fn non_empty<T>(list: Vec<T>) -> Option<Vec<T>> {
    (!list.is_empty()).then_some(list)
}

/// An IR string as text.
pub(super) fn unescaped(text: &str) -> String {
    String::from_utf8_lossy(&unescape(text)).into_owned()
}
