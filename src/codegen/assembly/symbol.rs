//! Spells symbol names. A name is quoted if the assembler could mistake it for a register, a keyword or an expression.

use std::fmt;

use super::text::put;
use crate::llvm_ir::{Global, Linkage, Visibility, unescape};

/// Operands that start like this are registers, modifiers or keywords.
const RESERVED_PREFIXES: [&str; 9] =
    ["exec", "flat_scratch", "private_", "shared_", "src_", "tba", "tma", "vcc", "xnack"];
const RESERVED_WORDS: [&str; 17] = [
    "a",
    "abs",
    "acc",
    "lds_direct",
    "lit",
    "lit64",
    "m",
    "neg",
    "null",
    "off",
    "pc",
    "pops_exiting_wave_id",
    "s",
    "scc",
    "sext",
    "ttmp",
    "v",
];

#[derive(Clone)]
pub(super) struct Symbol(String);

impl Symbol {
    /// `None` for a name that no quoting can spell.
    pub fn new(name: &[u8]) -> Option<Self> {
        let name = str::from_utf8(name).ok().filter(|name| !name.is_empty() && !name.contains(char::is_control))?;
        // A name that starts with `.L` could clash with a block label.
        let name = Some(name).filter(|name| !name.starts_with(".L"))?;
        let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(|next| next.is_ascii_alphanumeric() || "_.$".contains(next));
        let stem = name.split('.').next()?.trim_end_matches(|last: char| last.is_ascii_digit());
        let is_reserved =
            RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || RESERVED_WORDS.contains(&stem);
        Some(Self(if is_identifier && !is_reserved {
            name.to_owned()
        } else {
            format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
        }))
    }

    /// The global that IR and MIR spell `@name`, with escapes.
    pub fn of_global(name: &str) -> Option<Self> {
        Self::new(&unescape(name))
    }

    /// Writes the symbol's binding and visibility. A symbol that the IR does not declare is external.
    pub fn declare(&self, out: &mut String, global: Option<&Global>, is_defined: bool) {
        match global.map_or(Linkage::External, |global| global.linkage) {
            Linkage::External if is_defined => put!(out, "\t.globl {self}"),
            Linkage::Weak => put!(out, "\t.weak {self}"),
            Linkage::External | Linkage::Local => {}
        }
        match global.map_or(Visibility::Default, |global| global.visibility) {
            Visibility::Hidden => put!(out, "\t.hidden {self}"),
            Visibility::Protected => put!(out, "\t.protected {self}"),
            Visibility::Default => {}
        }
    }
}

pub(super) fn unspellable(name: &str) -> String {
    format!("assembly cannot spell the name `{}`", name.escape_debug())
}

impl fmt::Display for Symbol {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}
