//! The sections that hold code and variables.

use std::fmt;

use crate::llvm_ir::unescape;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SectionAccess {
    Execute,
    Read,
    Write,
}

/// The directive that enters the section of a function, which the IR may name.
pub(super) fn code_section(name: Option<&str>) -> Result<String, String> {
    name.map_or(Ok("\t.text".into()), |name| Ok(NamedSection::new(name, SectionAccess::Execute)?.to_string()))
}

/// A section that the IR names. Displaying it gives the directive that enters it.
pub(super) struct NamedSection {
    name: String,
    access: SectionAccess,
}

impl NamedSection {
    /// `name` is as the IR spells it, with escapes. Fails if assembly cannot spell it.
    pub fn new(name: &str, access: SectionAccess) -> Result<Self, String> {
        let is_plain = |next: char| !next.is_control() && !"\"\\".contains(next);
        let plain = String::from_utf8(unescape(name)).ok().filter(|name| name.chars().all(is_plain));
        let name = plain.ok_or_else(|| format!("assembly cannot spell the section `{}`", name.escape_debug()))?;
        Ok(Self { name, access })
    }

    /// The ELF section type, which some names imply.
    fn kind(&self) -> &'static str {
        let is = |stem| self.name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let kinds =
            [(".bss", "nobits"), (".init_array", "init_array"), (".fini_array", "fini_array"), (".note", "note")];
        kinds.into_iter().find(|(stem, _)| is(*stem)).map_or("progbits", |(_, kind)| kind)
    }
}

impl fmt::Display for NamedSection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // The assembler refuses a second set of flags for one name, unless each set has an id. The linker joins them.
        let (flags, id) = match self.access {
            SectionAccess::Execute => ("ax", 1),
            SectionAccess::Read => ("a", 2),
            SectionAccess::Write => ("aw", 3),
        };
        write!(out, "\t.section \"{}\",\"{flags}\",@{},unique,{id}", self.name, self.kind())
    }
}
