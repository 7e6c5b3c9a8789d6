//! Loads, stores and atomic operations.

mod address;
mod decode;
mod execute;
mod flags;

pub(in crate::interp::machine) use address::AddressForm;
pub(in crate::interp::machine) use decode::MemoryOp;
pub(super) use decode::decode;
pub(super) use execute::MemoryScratch;
