//! Executes LLVM IR.
//!
//! [`IrProgram::decode`] turns a function and its callees into flat steps, each of which runs for a whole wave. Threads
//! that branch apart wait for each other, and go on together from the first block that they all reach. That gives
//! convergent intrinsics the meaning that they have in compiled code.
//!
//! The files form layers, and each imports only from those above it:
//!
//! | Layer | Files |
//! |---|---|
//! | Values and text | `registers`, `listing`, `order` |
//! | What is known before a run | `placement`, `linked` |
//! | The state of a run | `wavefront`, `context` |
//! | Steps | `ops`, `code` |
//! | Decoding and running | `decode`, `workgroup` |
//! | What the validator asks | `dataflow`, `dead_code`, `feasibility`, `promises`, `summary`, `symbolic`, `program` |

mod code;
mod context;
mod dataflow;
mod dead_code;
mod decode;
mod feasibility;
mod linked;
mod listing;
mod ops;
mod order;
mod placement;
mod program;
mod promises;
mod registers;
mod summary;
mod symbolic;
#[cfg(test)]
mod tests;
mod wavefront;
mod workgroup;

pub(crate) use program::IrProgram;
