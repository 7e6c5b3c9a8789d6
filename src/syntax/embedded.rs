//! Finds each function's `define` in the embedded IR module, without parsing the rest.

use memchr::memmem;
use rustc_hash::FxHashMap;

use crate::ir::{Convention, Signature};
use crate::source::Source;

pub(super) struct Definitions<'s> {
    pub text: &'s str,
    headers: FxHashMap<&'s str, &'s str>,
    attribute_groups: FxHashMap<&'s str, &'s str>,
}

impl<'s> Definitions<'s> {
    pub fn scan(text: &'s str) -> Self {
        let headers = statements(text, "define ").filter_map(|rest| {
            let header = header(rest);
            Some((defined_name(header)?, header))
        });
        let groups = statements(text, "attributes #").filter_map(|rest| {
            let (name, group) = rest["attributes ".len()..].split_once('=')?;
            Some((name.trim(), group.split('}').next()?))
        });
        Self { text, headers: headers.collect(), attribute_groups: groups.collect() }
    }

    pub fn triple(&self) -> Option<&'s str> {
        statements(self.text, "target triple").next()?.split('"').nth(1)
    }

    pub fn signature(&self, source: &Source, name: &str) -> Option<Signature> {
        let header = *self.headers.get(name)?;
        let group = header.rsplit([' ', ')']).find(|word| word.starts_with('#'));
        let attributes = group.and_then(|name| self.attribute_groups.get(name.trim_end())).copied().unwrap_or_default();
        let before_name = header.split('@').next().unwrap_or_default();
        let convention = before_name.split(' ').find_map(convention).unwrap_or(Convention::Callable);
        Some(Signature { convention, header: source.span_of(header), attributes: source.span_of(attributes) })
    }
}

/// The rest of the text from each line that starts with `keyword`.
fn statements<'s>(text: &'s str, keyword: &'static str) -> impl Iterator<Item = &'s str> {
    let starts_line = |&at: &usize| matches!(text[..at].trim_end_matches([' ', '\t']).as_bytes(), [] | [.., b'\n']);
    memmem::find_iter(text.as_bytes(), keyword).filter(starts_line).map(|at| &text[at..])
}

/// Up to the brace that opens the body. Braces before the parameters, or among them, are types.
fn header(text: &str) -> &str {
    let (mut named, mut quoted, mut depth) = (false, false, 0_i32);
    let end = text.bytes().enumerate().position(|(at, byte)| {
        match byte {
            b'"' => quoted = !quoted,
            b'\n' if text[at..].trim_start().starts_with("define ") => return true,
            _ if quoted => {}
            b'@' => named = true,
            b'(' => depth += 1,
            b')' => depth -= 1,
            _ => return byte == b'{' && named && depth == 0,
        }
        false
    });
    &text[..end.unwrap_or(text.len())]
}

fn defined_name(header: &str) -> Option<&str> {
    let (_, name) = header.split_once('@')?;
    match name.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => name.split(['(', ' ']).next(),
    }
}

fn convention(word: &str) -> Option<Convention> {
    match word {
        "amdgpu_kernel" | "spir_kernel" => Some(Convention::Kernel),
        "amdgpu_gfx" | "amdgpu_gfx_whole_wave" => Some(Convention::GraphicsCallable),
        _ => word.starts_with("amdgpu_").then_some(Convention::Shader),
    }
}
