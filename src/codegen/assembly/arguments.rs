//! Lays out a kernel's explicit and hidden arguments, and describes them in the metadata.

use super::inputs::Inputs;
use super::properties;
use super::yaml::{Keyword, Map};
use crate::ir::{Function, PreloadedValue};
use crate::llvm_ir::{IrModule, KernelArgument, Metadata, Prototype, TypeKind, address_space, globals_named_in};
use crate::source::{Diagnostic, Kind};

const HIDDEN_BYTES: u64 = 256;
const HIDDEN_BYTES_V4: u64 = 56;
/// An estimate of the length of one argument's metadata, for reserving space.
const ENTRY_BYTES: usize = 90;

/// When the runtime must fill in a hidden argument.
#[derive(Clone, Copy)]
enum Needed {
    Always,
    /// Unless the function has this attribute.
    Unless(&'static str),
    WithPrintf,
    WithDynamicLds,
    WithQueue,
}

/// The offset, size and kind of each hidden argument, in code objects of versions 5 and 6.
const HIDDEN: [(u64, u64, &str, Needed); 21] = [
    (0, 4, "hidden_block_count_x", Needed::Always),
    (4, 4, "hidden_block_count_y", Needed::Always),
    (8, 4, "hidden_block_count_z", Needed::Always),
    (12, 2, "hidden_group_size_x", Needed::Always),
    (14, 2, "hidden_group_size_y", Needed::Always),
    (16, 2, "hidden_group_size_z", Needed::Always),
    (18, 2, "hidden_remainder_x", Needed::Always),
    (20, 2, "hidden_remainder_y", Needed::Always),
    (22, 2, "hidden_remainder_z", Needed::Always),
    (40, 8, "hidden_global_offset_x", Needed::Always),
    (48, 8, "hidden_global_offset_y", Needed::Always),
    (56, 8, "hidden_global_offset_z", Needed::Always),
    (64, 2, "hidden_grid_dims", Needed::Always),
    (72, 8, "hidden_printf_buffer", Needed::WithPrintf),
    (80, 8, "hidden_hostcall_buffer", Needed::Unless("amdgpu-no-hostcall-ptr")),
    (88, 8, "hidden_multigrid_sync_arg", Needed::Unless("amdgpu-no-multigrid-sync-arg")),
    (96, 8, "hidden_heap_v1", Needed::Unless("amdgpu-no-heap-ptr")),
    (104, 8, "hidden_default_queue", Needed::Unless("amdgpu-no-default-queue")),
    (112, 8, "hidden_completion_action", Needed::Unless("amdgpu-no-completion-action")),
    (120, 4, "hidden_dynamic_lds_size", Needed::WithDynamicLds),
    (200, 8, "hidden_queue_ptr", Needed::WithQueue),
];

/// In version 4 each has eight bytes. Each place lists the kinds that it can hold, of which the first needed one counts.
const HIDDEN_V4: [&[(&str, Needed)]; 7] = [
    &[("hidden_global_offset_x", Needed::Always)],
    &[("hidden_global_offset_y", Needed::Always)],
    &[("hidden_global_offset_z", Needed::Always)],
    &[
        ("hidden_printf_buffer", Needed::WithPrintf),
        ("hidden_hostcall_buffer", Needed::Unless("amdgpu-no-hostcall-ptr")),
    ],
    &[("hidden_default_queue", Needed::Unless("amdgpu-no-default-queue"))],
    &[("hidden_completion_action", Needed::Unless("amdgpu-no-completion-action"))],
    &[("hidden_multigrid_sync_arg", Needed::Unless("amdgpu-no-multigrid-sync-arg"))],
];

#[derive(Default)]
pub(super) struct Arguments {
    /// The items of `.args` in the metadata.
    pub entries: String,
    pub size: u64,
    pub align: u64,
    has_lds_pointer: bool,
}

impl Arguments {
    pub fn of(
        func: &Function,
        module: &IrModule,
        prototype: Option<&Prototype>,
        inputs: &Inputs,
    ) -> Result<Self, Diagnostic> {
        let version = properties::code_object_version(module);
        if !matches!(version, 4..=6) {
            return Err(func.diagnostic(Kind::Unsupported, "only code objects of versions 4 to 6 are supported"));
        }
        let mut arguments = match prototype {
            Some(prototype) => Self::explicit(module, prototype),
            None => Self::opaque(func),
        };
        let stated = func.attribute("amdgpu-implicitarg-num-bytes").and_then(|bytes| bytes.parse::<u32>().ok());
        let hidden_bytes = stated.map_or(if version == 4 { HIDDEN_BYTES_V4 } else { HIDDEN_BYTES }, u64::from);
        if hidden_bytes > 0 && func.attribute("amdgpu-no-implicitarg-ptr").is_none() {
            arguments.add_hidden(func, module, inputs, version, hidden_bytes);
        }
        arguments.size = arguments.size.next_multiple_of(4);
        arguments.align = arguments.align.max(4);
        arguments.entries.shrink_to_fit();
        Ok(arguments)
    }

    fn explicit(module: &IrModule, prototype: &Prototype) -> Self {
        let layout = prototype.kernel_arguments();
        let notes = [
            "kernel_arg_name",
            "kernel_arg_type",
            "kernel_arg_base_type",
            "kernel_arg_access_qual",
            "kernel_arg_type_qual",
        ]
        .map(|kind| module.attachment(prototype, kind));
        let mut entries = String::with_capacity(ENTRY_BYTES * (layout.arguments.len() + HIDDEN.len()));
        for (index, argument) in layout.arguments.iter().enumerate() {
            let notes = notes.each_ref().map(|list| list.get(index).and_then(Metadata::string).unwrap_or(""));
            describe(&mut entries, argument, notes);
        }
        let is_lds_pointer =
            |argument: &KernelArgument| matches!(argument.ty.kind, TypeKind::Pointer(address_space::LDS));
        Self {
            entries,
            size: layout.size,
            align: layout.align,
            has_lds_pointer: layout.arguments.iter().any(is_lds_pointer),
        }
    }

    /// The arguments of a kernel without IR. Only their total size is known, so they become one entry.
    fn opaque(func: &Function) -> Self {
        let (size, align) = (func.info.explicit_kernarg_size.unwrap_or(0).into(), func.info.max_kernarg_align.into());
        let mut arguments = Self { size, align, ..Self::default() };
        if size > 0 {
            plain_entry(&mut arguments.entries, 0, size, "by_value");
        }
        arguments
    }

    /// Appends the hidden arguments. From version 5 on, like llc, it lists all of them even if they do not fit in `bytes`.
    fn add_hidden(&mut self, func: &Function, module: &IrModule, inputs: &Inputs, version: u64, bytes: u64) {
        let is_needed = |needed| match needed {
            Needed::Always => true,
            Needed::Unless(attribute) => func.attribute(attribute).is_none(),
            Needed::WithPrintf => module.named_metadata(properties::PRINTF_FORMATS).next().is_some(),
            Needed::WithDynamicLds => self.has_lds_pointer || uses_dynamic_lds(func, module),
            Needed::WithQueue => inputs.has(PreloadedValue::QueuePtr),
        };
        let start = self.size.next_multiple_of(8);
        if version == 4 {
            for (offset, kinds) in (start..start + bytes / 8 * 8).step_by(8).zip(HIDDEN_V4) {
                let kind =
                    kinds.iter().find(|&&(_, needed)| is_needed(needed)).map_or("hidden_none", |&(kind, _)| kind);
                plain_entry(&mut self.entries, offset, 8, kind);
            }
        } else {
            for (offset, size, kind, _) in HIDDEN.into_iter().filter(|&(.., needed)| is_needed(needed)) {
                plain_entry(&mut self.entries, start + offset, size, kind);
            }
        }
        (self.size, self.align) = (start + bytes, self.align.max(8));
    }
}

/// Whether the kernel uses the LDS that is added at launch, which the IR declares as a variable of size zero. If only a
/// callee uses it, LLVM's LDS lowering has made the kernel refer to such a variable too.
fn uses_dynamic_lds(func: &Function, module: &IrModule) -> bool {
    let is_dynamic = |name| {
        let variable = module.global(name).ok().flatten().and_then(|global| global.variable.as_ref());
        variable.is_some_and(|variable| variable.address_space == address_space::LDS && variable.size == 0)
    };
    func.info.dynamic_lds_align.is_some_and(|align| align > 1)
        || module.has_lds_variables() && module.body(func).flat_map(globals_named_in).any(is_dynamic)
}

fn plain_entry(out: &mut String, offset: u64, size: u64, kind: &'static str) {
    Map::item(out, 2).with(".offset", offset).with(".size", size).with(".value_kind", Keyword(kind));
}

/// Writes the metadata entry of one argument. The strings come from OpenCL's `kernel_arg_*` metadata, and are empty for
/// other languages.
fn describe(out: &mut String, argument: &KernelArgument, [name, type_name, base_type, access, qualifiers]: [&str; 5]) {
    let parameter = argument.parameter;
    let space = if let TypeKind::Pointer(space) = argument.ty.kind { Some(space) } else { None };
    let is = |qualifier| !qualifiers.is_empty() && qualifiers.split(' ').any(|word| word == qualifier);
    let kind = match (base_type, space) {
        _ if is("pipe") => "pipe",
        ("sampler_t", _) => "sampler",
        ("queue_t", _) => "queue",
        _ if base_type.starts_with("image") && base_type.ends_with("_t") => "image",
        (_, Some(address_space::LDS)) => "dynamic_shared_pointer",
        (_, Some(_)) => "global_buffer",
        (_, None) => "by_value",
    };
    let space_name = match space.filter(|_| matches!(kind, "global_buffer" | "dynamic_shared_pointer")) {
        Some(address_space::FLAT) => Some("generic"),
        Some(address_space::GLOBAL) => Some("global"),
        Some(address_space::GDS) => Some("region"),
        Some(address_space::LDS) => Some("local"),
        Some(address_space::CONSTANT) => Some("constant"),
        Some(address_space::SCRATCH) => Some("private"),
        _ => None,
    };
    let actual_access = match (parameter.has("noalias"), parameter.has("readonly") || parameter.has("readnone")) {
        (true, true) => Some("read_only"),
        (true, false) if parameter.has("writeonly") => Some("write_only"),
        _ => None,
    };
    let stated = |text: &str| (!text.is_empty()).then(|| properties::unescaped(text));
    let access = ["read_only", "write_only", "read_write"].into_iter().find(|&known| known == access);
    Map::item(out, 2)
        .with_any(".access", access.map(Keyword))
        .with_any(".actual_access", actual_access.map(Keyword))
        .with_any(".address_space", space_name.map(Keyword))
        .with_any(".is_const", is("const").then_some(true))
        .with_any(".is_pipe", is("pipe").then_some(true))
        .with_any(".is_restrict", is("restrict").then_some(true))
        .with_any(".is_volatile", is("volatile").then_some(true))
        .with_any(".name", stated(name).or_else(|| stated(parameter.name?)))
        .with(".offset", argument.offset)
        .with_any(".pointee_align", (space == Some(address_space::LDS)).then(|| parameter.align.unwrap_or(1)))
        .with(".size", argument.ty.size)
        .with_any(".type_name", stated(type_name))
        .with(".value_kind", Keyword(kind));
}
