//! Results as people and programs read them. Nothing here decides anything about a function.

mod findings;
mod run;
mod sarif;
mod trace;

pub(crate) use findings::{CheckReport, FunctionReport};
pub(crate) use run::RunReport;
pub(crate) use trace::Trace;
