//! Turns functions into steps.
//!
//! One instruction may take several. Whatever cannot be executed becomes a step that stops the run with the reason, so
//! the rest of the function can still run.

mod builder;
mod call;
mod compound_load;
mod constant;
mod convention;
mod entry;
mod function;
mod instruction;
mod intrinsic;
mod layout;
mod memory;
mod opaque;
mod scopes;
mod selection;
mod wave;

pub(super) use entry::link;
