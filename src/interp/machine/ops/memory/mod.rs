//! Loads, stores and atomic operations.

mod address;
mod decode;
mod execute;
mod flags;

pub(in crate::interp::machine) use address::AddressForm;
pub(in crate::interp::machine) use decode::MemoryOp;
pub(super) use decode::{decode, decode_load_to_lds, decode_transposing_load};
pub(super) use execute::MemoryScratch;
