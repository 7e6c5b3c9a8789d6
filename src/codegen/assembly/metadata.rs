//! Prints the metadata note, which tells the runtime how to launch each kernel.

use super::descriptor::Kernel;
use super::properties::{PRINTF_FORMATS, code_object_version, unescaped};
use super::resources::Total;
use super::text::put;
use super::yaml::Map;
use crate::llvm_ir::IrModule;

/// Writes the text that precedes the kernels' entries.
pub(super) fn open(out: &mut String, has_kernels: bool) {
    put!(out, "\n\t.amdgpu_metadata\n---\namdhsa.kernels:{}", if has_kernels { "" } else { " []" });
}

/// Writes the text that follows the kernels' entries.
pub(super) fn close(out: &mut String, module: &IrModule, target: &str) {
    let formats = module.named_metadata(PRINTF_FORMATS).filter_map(|node| node.first()?.string()).map(unescaped);
    Map::root(out)
        .with_list("amdhsa.printf", &Vec::from_iter(formats))
        .with("amdhsa.target", target)
        .with_list("amdhsa.version", &[1, if code_object_version(module) == 4 { 1_u32 } else { 2 }]);
    put!(out, "...\n\t.end_amdgpu_metadata");
}

pub(super) fn describe(kernel: &Kernel, total: &Total, opencl_version: Option<&[u64]>) -> String {
    const OTHER_BYTES: usize = 768;
    let (used, arguments, properties) = (&total.resources, &kernel.arguments, &kernel.properties);
    let mut out = String::with_capacity(arguments.entries.len() + OTHER_BYTES);
    Map::item(&mut out, 1)
        .with_items(".args", &arguments.entries)
        .with_any(".device_enqueue_symbol", properties.enqueue_handle.as_deref())
        .with(".group_segment_fixed_size", used.lds_bytes)
        .with(".kernarg_segment_align", arguments.align)
        .with(".kernarg_segment_size", arguments.size)
        .with_any(".kind", properties.kind)
        .with_any(".language", opencl_version.map(|_| "OpenCL C"))
        .with_list(".language_version", opencl_version.unwrap_or_default())
        .with(".max_flat_workgroup_size", kernel.bounds.max_workgroup_size)
        .with_any(".max_num_workgroups_x", properties.max_workgroups[0])
        .with_any(".max_num_workgroups_y", properties.max_workgroups[1])
        .with_any(".max_num_workgroups_z", properties.max_workgroups[2])
        .with(".name", kernel.name.as_str())
        .with(".private_segment_fixed_size", used.scratch_bytes)
        .with_list(".reqd_workgroup_size", &properties.required_workgroup_size)
        .with(".sgpr_count", used.sgprs + if used.uses_vcc { 2 } else { 0 })
        .with(".sgpr_spill_count", used.sgpr_spills)
        .with(".symbol", [&kernel.name, ".kd"].concat())
        .with_any(
            ".uniform_work_group_size",
            (properties.has_uniform_workgroups && kernel.version > 4).then_some(1_u32),
        )
        .with_any(".uses_dynamic_stack", (kernel.version > 4).then_some(total.has_dynamic_stack))
        .with_any(".vec_type_hint", properties.vector_type_hint.as_deref())
        .with(".vgpr_count", used.vgprs)
        .with(".vgpr_spill_count", used.vgpr_spills)
        .with(".wavefront_size", kernel.target.wave.threads())
        .with_any(".workgroup_processor_mode", (kernel.version > 4).then_some(u32::from(!kernel.target.cu_mode)))
        .with_list(".workgroup_size_hint", &properties.workgroup_size_hint);
    out
}
