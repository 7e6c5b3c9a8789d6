//! The names of opcodes: one list for every LLVM release and chip generation.

use std::fmt;

use super::names::{AddedNames, NameTable};

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));

static ADDED: AddedNames<()> = AddedNames::after(&NAMES);

/// An opcode's name. [`Isa::desc`](super::Isa::desc) says what operands it takes, and whether a chip has it at all.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Opcode(u16);

/// The opcodes by LLVM's names: `op::V_ADD_U32_e64`. `op::UNKNOWN` stands for a name that no table has.
#[allow(dead_code, non_upper_case_globals, reason = "generated for every opcode")]
pub(crate) mod constants {
    use super::Opcode;
    include!(concat!(env!("OUT_DIR"), "/opcode_constants.rs"));
}

impl Family {
    /// Whether these are selected for an intrinsic whose result LLVM leaves undefined unless its operand is uniform.
    pub(crate) fn needs_uniform_source(self) -> bool {
        use Family::*;
        matches!(self, S_QUADMASK_B32 | S_QUADMASK_B64 | S_WQM_B32 | S_WQM_B64 | S_BITREPLICATE_B64_B32)
    }
}

impl Opcode {
    #[inline]
    pub fn named(name: impl AsRef<[u8]>) -> Option<Self> {
        NAMES.id(name.as_ref()).or_else(|| ADDED.id(name.as_ref())).map(Self)
    }

    /// As [`Opcode::named`], but a new name becomes an opcode of no known family.
    pub(super) fn intern(name: &str) -> Option<Self> {
        NAMES.id(name.as_bytes()).or_else(|| ADDED.add(name, |_| ())).map(Self)
    }

    #[inline]
    fn is_built_in(self) -> bool {
        self.index() < NAMES.len()
    }

    pub fn suggest(name: &str) -> Option<&'static str> {
        NAMES.nearest(name)
    }

    /// In the order of their names.
    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.ids().map(Self)
    }

    /// Its position among all the names.
    pub(super) fn index(self) -> usize {
        self.0.into()
    }

    pub(super) fn with_index(index: u16) -> Self {
        Self(index)
    }

    pub fn name(self) -> &'static str {
        if self.is_built_in() { NAMES.name(self.0) } else { ADDED.get(self.0).name }
    }

    pub fn family(self) -> Family {
        FAMILY_NUMBERS.get(self.index()).map_or(Family::UNKNOWN, |&it| FAMILIES[usize::from(u16::from_le_bytes(it))])
    }

    /// Debug instructions name registers without using them.
    pub fn is_debug(self) -> bool {
        use constants::*;
        matches!(self, DBG_VALUE | DBG_VALUE_LIST | DBG_INSTR_REF | DBG_PHI | DBG_LABEL)
    }

    /// The opcodes that mark a value for whole-quad or whole-wave mode. They copy within any bank.
    pub fn is_mode_copy(self) -> bool {
        use constants::*;
        matches!(self, WQM | SOFT_WQM | STRICT_WQM | STRICT_WWM)
    }

    /// The memory legalizer leaves such waits, which the pass that inserts waits may then weaken.
    pub fn is_soft_wait(self) -> bool {
        let name = self.name();
        name.starts_with("S_WAIT") && (name.ends_with("_soft") || name.ends_with("_lds_direct"))
    }

    pub fn is_permlane(self) -> bool {
        self.name().starts_with("V_PERMLANE")
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::op;

    #[test]
    fn every_name_finds_its_opcode() {
        assert!(Opcode::all().all(|opcode| Opcode::named(opcode.name()) == Some(opcode)));
        assert_eq!(Opcode::named("V_ADD_F17_e64"), None);
        assert_eq!(Opcode::suggest("V_ADD_U32_e46"), Some("V_ADD_U32_e64"));
    }

    #[test]
    fn a_family_spans_encodings_and_addressing() {
        assert_eq!(op::V_ADD_F16_t16_e64.family(), op::V_ADD_F16_fake16_e32.family());
        assert_eq!(op::GLOBAL_ATOMIC_ADD_SADDR_RTN.family(), Family::GLOBAL_ATOMIC_ADD);
    }
}
