//! What a step can do.

mod access;
mod address;
mod bulk;
mod call;
mod compute;
mod control;
mod cross_thread;
mod op;
mod opaque;
mod pointer;
mod stack;
mod sync;
mod transfer;
mod tuple;

pub(super) use access::{AccessKind, Aliasing, MemoryOp, Piece, Update};
pub(super) use address::{BufferAddress, Pointer};
pub(super) use bulk::{Bulk, BulkSource};
pub(super) use call::{Call, Exit, External};
pub(super) use compute::{Compute, Promise};
pub(super) use control::Control;
pub(super) use cross_thread::{CrossThread, Shuffle};
pub(super) use op::{Op, Scratch};
pub(super) use opaque::Opaque;
pub(super) use pointer::{Gep, Index, SpaceCast};
pub(super) use stack::Stack;
pub(super) use sync::{ModeOp, Sync};
pub(super) use transfer::{Field, Indexed, Repack};
pub(super) use tuple::Tuple;
