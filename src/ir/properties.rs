//! What a function's YAML keys and IR attributes say about it.

use compact_str::CompactString;

use super::{Function, Text, Yaml};
use crate::source::Span;
use crate::target::PhysReg;

/// A top-level YAML key. The printer rebuilds `registers`, `liveins` and `body` from the function.
#[derive(Clone, Debug)]
pub(crate) struct Property {
    pub key: CompactString,
    /// All that follows the colon, up to the next key.
    pub value: Text,
}

/// How a function is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Convention {
    Kernel,
    /// The default convention for calls, and `fastcc`.
    Callable,
    /// `amdgpu_gfx` and its whole-wave kin.
    GraphicsCallable,
    /// A graphics or compute shader that hardware starts.
    Shader,
}

/// A function's `define` in the IR module. The spans lie in that module's source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature {
    pub convention: Convention,
    /// From `define` to the opening brace.
    pub header: Span,
    /// The attribute group that the header names.
    pub attributes: Span,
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

#[derive(Clone, Copy, Debug)]
pub(crate) struct StackObject {
    pub id: u32,
    /// Listed under `fixedStack`, at an offset that the calling convention decides.
    pub fixed: bool,
    pub offset: i64,
    /// `None` when the size is known only at run time.
    pub size: Option<u64>,
    pub alignment: u64,
    pub is_spill_slot: bool,
}

impl Function {
    pub fn property(&self, key: &str) -> Option<Yaml<'_>> {
        let property = self.properties.iter().find(|property| property.key == key)?;
        Some(Yaml::new(self.text(property.value)))
    }

    /// A key of `machineFunctionInfo`.
    pub fn info(&self, key: &str) -> Option<Yaml<'_>> {
        self.property("machineFunctionInfo")?.get(key)
    }

    /// Sets a top-level key to `value`, which is one line or starts with a line break.
    pub fn set_property(&mut self, key: &str, value: &str) {
        let padding = if value.starts_with('\n') { 0 } else { 16_usize.saturating_sub(key.len()).max(1) };
        let value = self.add_text(&format!("{:padding$}{value}\n", ""));
        match self.properties.iter().position(|property| property.key == key) {
            Some(at) => self.properties[at].value = value,
            None => {
                let body = self.properties.iter().position(|property| property.key == "body");
                self.properties.insert(body.unwrap_or(self.properties.len()), Property { key: key.into(), value });
            }
        }
    }

    /// Sets one-line keys of a top-level mapping such as `frameInfo`, keeping its other keys.
    pub fn set_nested_properties(&mut self, section: &str, values: &[(&str, &str)]) {
        let old = self.property(section).into_iter().flat_map(Yaml::entries).flatten();
        let kept = old.filter(|(key, _)| values.iter().all(|(new, _)| key != new));
        let mut text: String = kept.map(|(key, value)| format!("\n  {key}:{}", value.raw().trim_end())).collect();
        text.extend(values.iter().map(|(key, value)| format!("\n  {key}: {value}")));
        self.set_property(section, &text);
    }

    /// Changes a flag such as `noPhis` where the text states it. Elsewhere llc works it out.
    pub fn restate(&mut self, key: &str, value: bool) {
        if self.property(key).is_some() {
            self.set_property(key, if value { "true" } else { "false" });
        }
    }

    /// The value of the IR attribute `"key"="value"`. It is empty for a bare `"key"`.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        let signature = self.signature?;
        [signature.header, signature.attributes].into_iter().find_map(|text| {
            let text = self.ir.part(text);
            let is_key =
                |&at: &usize| text.as_bytes().get(at + key.len()) == Some(&b'"') && text[at..].starts_with(key);
            let at = memchr::memchr_iter(b'"', text.as_bytes()).map(|quote| quote + 1).find(is_key)?;
            let value = text[at + key.len() + 1..].strip_prefix("=\"").and_then(|rest| rest.split('"').next());
            Some(value.unwrap_or(""))
        })
    }

    pub fn convention(&self) -> Convention {
        match self.signature {
            Some(signature) => signature.convention,
            None if self.info("isEntryFunction").and_then(Yaml::boolean) == Some(true) => Convention::Kernel,
            None => Convention::Callable,
        }
    }

    /// Whether the IR gives the function the calling convention `name`, such as `amdgpu_ps`.
    pub fn has_convention(&self, name: &str) -> bool {
        let header = self.signature.map_or("", |signature| self.ir.part(signature.header));
        header.split('@').next().unwrap_or_default().split(' ').any(|word| word == name)
    }

    pub fn is_chain_function(&self) -> bool {
        self.has_convention("amdgpu_cs_chain") || self.has_convention("amdgpu_cs_chain_preserve")
    }

    /// The register and bit mask in which an input of `argumentInfo`, such as `workItemIDX`, arrives.
    pub fn argument_register(&self, name: &str) -> Option<(PhysReg, u32)> {
        self.argument_registers().find(|input| input.0 == name).map(|(_, reg, mask)| (reg, mask))
    }

    /// Each input of `argumentInfo` that arrives in a register: its name, the register and the bit mask.
    pub fn argument_registers(&self) -> impl Iterator<Item = (&str, PhysReg, u32)> {
        self.info("argumentInfo").into_iter().flat_map(Yaml::entries).flatten().filter_map(|(name, entry)| {
            let reg = PhysReg::named(entry.get("reg")?.unquoted().strip_prefix('$')?)?;
            Some((name, reg, entry.get("mask").and_then(Yaml::integer).map_or(u32::MAX, |mask| mask as u32)))
        })
    }

    pub fn float_mode(&self) -> FloatMode {
        let entries = self.info("mode").into_iter().flat_map(Yaml::entries).flatten();
        let off = Vec::from_iter(entries.filter(|(_, value)| value.boolean() == Some(false)).map(|(key, _)| key));
        let is_on = |key| !off.contains(&key);
        FloatMode {
            ieee: is_on("ieee"),
            dx10_clamp: is_on("dx10-clamp"),
            f32_input_denormals: is_on("fp32-input-denormals"),
            f32_output_denormals: is_on("fp32-output-denormals"),
            f16_f64_input_denormals: is_on("fp64-fp16-input-denormals"),
            f16_f64_output_denormals: is_on("fp64-fp16-output-denormals"),
        }
    }

    pub fn stack_objects(&self) -> Vec<StackObject> {
        let object = |item: Yaml, fixed| {
            let number = |key| item.get(key).and_then(Yaml::integer);
            let is_sized = item.get("type").is_none_or(|ty| ty.unquoted() != "variable-sized");
            Some(StackObject {
                id: number("id")?.try_into().ok()?,
                fixed,
                offset: number("offset").unwrap_or(0),
                size: is_sized.then(|| number("size").unwrap_or(0).unsigned_abs()),
                alignment: number("alignment").unwrap_or(1).unsigned_abs().max(1),
                is_spill_slot: item.get("type").is_some_and(|ty| ty.unquoted() == "spill-slot"),
            })
        };
        let section =
            |(key, fixed)| self.property(key).into_iter().flat_map(Yaml::items).map(move |item| (item, fixed));
        let items = [("fixedStack", true), ("stack", false)].into_iter().flat_map(section);
        items.filter_map(|(item, fixed)| object(item, fixed)).collect()
    }
}
