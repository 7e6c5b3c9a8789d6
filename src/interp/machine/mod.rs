//! Executes MIR of any stage, from GlobalISel's generic MIR to final code.
//!
//! [`Program::decode`] reads a function once, with its callees and globals. It can then run as often as wanted. The
//! function must have passed `verify::structure`. A run always ends, and its outcome says how.
//!
//! The files form layers, and each imports only from those above it:
//!
//! | Layer | Files |
//! |---|---|
//! | Registers | `place`, `dword`, `concrete`, `registers` |
//! | What is known of a function before it runs | `subject`, `calling`, `frame`, `preserved`, `thread_values`, `generic_values`, `wave_modes`, `linked` |
//! | The state of a run | `wavefront`, `context`, `launch` |
//! | Instructions | `operands`, `ops`, `generic` |
//! | Decoding and running | `decode`, `observer`, `workgroup` |
//! | What the validator asks | `dataflow`, `promises`, `summary`, `symbolic`, `program` |

mod calling;
mod concrete;
mod context;
mod dataflow;
mod decode;
mod dword;
mod frame;
mod generic;
mod generic_values;
mod launch;
mod linked;
mod listing;
mod observer;
mod operands;
mod ops;
mod place;
mod preserved;
mod program;
mod promises;
mod registers;
mod slice;
mod subject;
mod summary;
mod symbolic;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_chips;
mod thread_values;
mod wave_modes;
mod wavefront;
mod workgroup;

pub(crate) use observer::{Executed, Observer};
pub(crate) use program::Program;
pub(crate) use subject::Subject;
pub(crate) use summary::constants;
