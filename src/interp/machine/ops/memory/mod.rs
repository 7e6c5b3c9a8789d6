//! Loads, stores and atomic operations.

mod address;
mod decode;
mod execute;
mod flags;

pub(super) use decode::{MemoryOp, decode};
pub(super) use execute::MemoryScratch;
