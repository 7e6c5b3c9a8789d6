//! The checks of `mirlane check`, and the checkers that `asm --validate` runs. None of them changes the function.

pub(crate) mod allocation;
mod call_waits;
mod checker;
mod classes;
mod constants;
mod driver;
mod encoding;
mod final_code;
mod finding;
mod flags;
mod flags_after_ssa;
mod generic;
mod illegal_copies;
mod live_ins;
mod llvm_lanes;
mod lost_lanes;
mod memory_model;
mod paths;
mod readfirstlane;
mod rule;
mod ssa;
mod stage;
mod structure;
mod subregisters;
mod undefined;
mod unfixed_copies;
mod vopd;
mod waits;

pub(crate) use constants::encoded_bits;
pub(crate) use driver::{check, check_at, check_dump, require_valid_final_code};
pub(crate) use finding::{Finding, lane_names};
pub(crate) use rule::Rule;
pub(crate) use stage::may_precede_fixer;
pub(crate) use structure::{require, require_chip, require_selected, require_valid_widths, structure, unknown_opcodes};
pub(crate) use subregisters::first_inexact_width;
pub(crate) use waits::{MissingWait, missing_waits};
