//! Results as people and programs read them. Nothing here decides anything about a function.

mod findings;
mod sarif;

pub(crate) use findings::{CheckReport, FunctionReport};
