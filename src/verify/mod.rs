//! Checks on a function. None of them changes it.

mod structure;

pub(crate) use structure::{require_gfx11, require_selected, structure, unknown_opcodes};
