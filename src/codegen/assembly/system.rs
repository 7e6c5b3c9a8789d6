//! The system that will load the code, as the target triple names it.

use crate::llvm_ir::IrModule;
use crate::target::Chip;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum System {
    /// `amdhsa`: each kernel has a descriptor, and an entry in the metadata note.
    Hsa,
    /// `amdpal`: one note describes the whole pipeline.
    Pal,
    /// `mesa3d`: like [`Self::Bare`], and each kernel's code starts with a header.
    Mesa,
    /// None: a section lists the values of the hardware's registers for each function.
    Bare,
}

impl System {
    pub fn of(module: &IrModule) -> Self {
        Self::named_in(triple(module))
    }

    fn named_in(triple: &str) -> Self {
        let named = triple.split('-').find_map(|part| match part {
            "amdhsa" => Some(Self::Hsa),
            "amdpal" => Some(Self::Pal),
            "mesa3d" => Some(Self::Mesa),
            _ => None,
        });
        named.unwrap_or(Self::Bare)
    }
}

/// MIR that has no triple is taken to be for the HSA runtime.
pub(super) fn triple<'s>(module: &IrModule<'s>) -> &'s str {
    module.triple().filter(|triple| !triple.is_empty()).unwrap_or("amdgcn-amd-amdhsa")
}

/// The name by which the assembler knows its target, such as `amdgcn-amd-amdhsa--gfx1100`. It spells a part of the
/// triple that is left empty as `unknown`, and one that is left out as nothing.
pub(super) fn target_id(triple: &str, chip: Chip) -> String {
    let mut parts = Vec::from_iter(triple.split('-').map(|part| if part.is_empty() { "unknown" } else { part }));
    if parts.get(1).is_some_and(|&vendor| System::named_in(vendor) != System::Bare) {
        parts.insert(1, "unknown");
    }
    parts.resize(4, "");
    format!("{}-{}", parts.join("-"), chip.name())
}
