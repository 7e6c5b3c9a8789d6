//! The note that tells the runtime how to launch each kernel. Assembly has it as YAML.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use super::descriptor::Kernel;
use super::put;
use super::resources::max_workgroup_size;
use crate::syntax::llvm_ir::{IrModule, Metadata, unescape};

pub(super) const PRINTF_FORMATS: &str = "llvm.printf.fmts";

pub(super) fn code_object_version(module: &IrModule) -> u64 {
    module.module_flag("amdhsa_code_object_version").map_or(6, |version| version / 100)
}

pub(super) fn print<'k>(
    out: &mut String,
    module: &IrModule,
    target: &str,
    kernels: impl Iterator<Item = &'k Kernel<'k>>,
) {
    let formats = module.named_metadata(PRINTF_FORMATS).filter_map(|node| node.first()?.string()).map(unescaped);
    let root = Map::default()
        .with("amdhsa.kernels", Vec::from_iter(kernels.map(|kernel| describe(kernel, module))))
        .with_any("amdhsa.printf", non_empty(formats.collect()))
        .with("amdhsa.target", target.to_owned())
        .with("amdhsa.version", vec![1_u64, 2]);
    put!(out, "\n\t.amdgpu_metadata\n---");
    root.write(out, 0);
    put!(out, "...\n\t.end_amdgpu_metadata");
}

fn describe(kernel: &Kernel, module: &IrModule) -> Map {
    let (func, used, arguments) = (kernel.func, &kernel.resources, &kernel.arguments);
    let opencl = module.named_metadata("opencl.ocl.version").next();
    let opencl = opencl.map(|version| Vec::from_iter(version.iter().filter_map(Metadata::natural)));
    let is_uniform = func.attribute("uniform-work-group-size") == Some("true");
    Map::default()
        .with(".args", arguments.entries.clone())
        .with(".group_segment_fixed_size", used.lds_bytes)
        .with(".kernarg_segment_align", arguments.align)
        .with(".kernarg_segment_size", arguments.size)
        .with_any(".language", opencl.is_some().then_some("OpenCL C"))
        .with_any(".language_version", opencl)
        .with(".max_flat_workgroup_size", max_workgroup_size(func))
        .with(".name", func.name.to_string())
        .with(".private_segment_fixed_size", used.scratch_bytes)
        .with_any(".reqd_workgroup_size", non_empty(arguments.required_workgroup_size.clone()))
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

#[derive(Clone, Debug, Default)]
pub(super) struct Map(BTreeMap<&'static str, Value>);

#[derive(Clone, Debug)]
pub(super) enum Value {
    Number(u64),
    Flag(bool),
    Text(Cow<'static, str>),
    List(Vec<Value>),
    Map(Map),
}

impl Map {
    pub fn with(self, key: &'static str, value: impl Into<Value>) -> Self {
        self.with_any(key, Some(value))
    }

    pub fn with_any(mut self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.0.extend(value.map(|value| (key, value.into())));
        self
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The first key goes where the line already is, at column `indent`.
    fn write(&self, out: &mut String, indent: usize) {
        for (index, (key, value)) in self.0.iter().enumerate() {
            let _ = write!(out, "{:1$}{key}:", "", if index == 0 { 0 } else { indent });
            value.write(out, indent + 2);
        }
    }
}

impl Value {
    /// Continues a line that ends in `:` or `-`.
    fn write(&self, out: &mut String, indent: usize) {
        match self {
            Self::Number(number) => put!(out, " {number}"),
            Self::Flag(flag) => put!(out, " {flag}"),
            Self::Text(text) => put!(out, " {}", quoted(text)),
            Self::List(items) if items.is_empty() => put!(out, " []"),
            Self::List(items) => {
                out.push('\n');
                for item in items {
                    let _ = write!(out, "{:indent$}-", "");
                    item.write(out, indent + 2);
                }
            }
            Self::Map(map) => {
                out.push(' ');
                map.write(out, indent);
            }
        }
    }
}

/// LLVM takes even a quoted `n` for a truth value unless a tag says otherwise, and the assembler
/// looks for comments and directives in the text before YAML does.
fn quoted(text: &str) -> Cow<'_, str> {
    const NOT_TEXT: [&str; 12] =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"];
    let is_plain = |next: char| next.is_ascii_alphanumeric() || "_-.".contains(next);
    let is_word =
        text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') && text.chars().all(is_plain);
    if is_word && !NOT_TEXT.iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return text.into();
    }
    let escape = |next: char| match next {
        _ if is_plain(next) || " *:%".contains(next) => next.to_string(),
        _ => format!("\\U{:08x}", u32::from(next)),
    };
    format!("!str \"{}\"", String::from_iter(text.chars().map(escape))).into()
}

macro_rules! value_from {
    ($($source:ty => $variant:ident,)*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    u32 => Number,
    u64 => Number,
    bool => Flag,
    String => Text,
    &'static str => Text,
    Map => Map,
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
