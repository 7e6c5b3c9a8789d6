//! Looks for new faults of llc, in generated kernels or in mutants of given IR.
//!
//! ```text
//! seed -> program and flags -> llc -> compare with the source -> reduce -> blame -> group by signature
//! ```
//!
//! A program depends only on its seed and the campaign's settings, so ranges of seeds are independent.

mod campaign;
mod corpus;
mod finding;
mod flags;
mod folder;
mod generator;
mod investigate;
mod signature;

pub(crate) use campaign::{Campaign, Event};
pub(crate) use corpus::Corpus;
pub(crate) use finding::{Diagnosis, Finding, Group, Verdict};
pub(crate) use folder::{Folder, Summary};
