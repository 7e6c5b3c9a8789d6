//! Decodes GlobalISel's generic instructions into the operations that run all other MIR.
//!
//! `generic_values` says how registers hold their values. An instruction may take more than one operation, as a load
//! that then extends its result does.

mod arithmetic;
mod builder;
mod decode;
mod intrinsics;
mod memory;
#[cfg(test)]
mod tests;

pub(super) use builder::copy;
pub(super) use decode::{branch, decode};
