//! Reads the attributes and the IR metadata that go into the metadata note, apart from the arguments.

use crate::ir::Function;
use crate::llvm_ir::{IrModule, Metadata, Prototype, TypeKind, globals_named_in, unescape};

pub(super) struct Properties {
    /// `init` or `fini`, for the kernels that run the constructors and the destructors.
    pub kind: Option<&'static str>,
    /// The size in each of three dimensions, or empty if the kernel states none.
    pub required_workgroup_size: Vec<u64>,
    pub workgroup_size_hint: Vec<u64>,
    pub vector_type_hint: Option<String>,
    pub max_workgroups: [Option<u32>; 3],
    pub has_uniform_workgroups: bool,
    /// The variable through which other kernels enqueue this one.
    pub enqueue_handle: Option<String>,
}

impl Properties {
    pub fn of(func: &Function, module: &IrModule, prototype: Option<&Prototype>) -> Self {
        let attached = |kind| prototype.map_or_else(Vec::new, |prototype| module.attachment(prototype, kind));
        let sizes = |kind| {
            let sizes: Option<Vec<_>> = attached(kind).iter().map(Metadata::natural).collect();
            sizes.filter(|sizes| sizes.len() == 3).unwrap_or_default()
        };
        let vector_type_hint = match attached("vec_type_hint")[..] {
            [value, Metadata::Integer(sign)] => module.type_of(value).map(|ty| opencl_name(&ty.kind, sign != 0)),
            _ => None,
        };
        let enqueue_handle = match attached("associated")[..] {
            [Metadata::Value(handle)] => globals_named_in(handle).next().map(unescaped),
            _ => None,
        };
        let mut counts = func.attribute("amdgpu-max-num-workgroups").unwrap_or("").split(',');
        let max_workgroups =
            std::array::from_fn(|_| counts.next()?.trim().parse().ok().filter(|count| (1..u32::MAX).contains(count)));
        let kinds = [("device-init", "init"), ("device-fini", "fini")];
        Self {
            kind: kinds.into_iter().find_map(|(attribute, kind)| func.attribute(attribute).map(|_| kind)),
            required_workgroup_size: sizes("reqd_work_group_size"),
            workgroup_size_hint: sizes("work_group_size_hint"),
            vector_type_hint,
            max_workgroups,
            has_uniform_workgroups: func.attribute("uniform-work-group-size") == Some("true"),
            enqueue_handle,
        }
    }
}

fn opencl_name(kind: &TypeKind, is_signed: bool) -> String {
    match kind {
        TypeKind::Integer(_) if !is_signed => format!("u{}", opencl_name(kind, true)),
        TypeKind::Integer(8) => "char".into(),
        TypeKind::Integer(16) => "short".into(),
        TypeKind::Integer(32) => "int".into(),
        TypeKind::Integer(64) => "long".into(),
        TypeKind::Integer(bits) => format!("i{bits}"),
        TypeKind::Half => "half".into(),
        TypeKind::Float => "float".into(),
        TypeKind::Double => "double".into(),
        TypeKind::Vector(len, element) => format!("{}{len}", opencl_name(&element.kind, is_signed)),
        _ => "unknown".into(),
    }
}

pub(super) const PRINTF_FORMATS: &str = "llvm.printf.fmts";

pub(super) fn code_object_version(module: &IrModule) -> u64 {
    module.module_flag("amdhsa_code_object_version").map_or(6, |version| version / 100)
}

pub(super) fn opencl_version(module: &IrModule) -> Option<Vec<u64>> {
    module.named_metadata("opencl.ocl.version").next()?.get(..2)?.iter().map(Metadata::natural).collect()
}

/// An IR string with its escapes resolved.
pub(super) fn unescaped(text: &str) -> String {
    String::from_utf8_lossy(&unescape(text)).into_owned()
}
