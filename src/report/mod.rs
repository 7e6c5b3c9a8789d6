//! Results as people and programs read them. Nothing here decides anything about a function.

mod blame;
mod effects;
mod equiv;
mod evidence;
mod findings;
mod lanes;
mod page;
mod place;
mod run;
mod sarif;
mod trace;
mod values;
mod why;

pub(crate) use blame::BlameReport;
pub(crate) use equiv::EquivReport;
pub(crate) use findings::{CheckReport, FunctionReport};
pub(crate) use lanes::LaneReport;
pub(crate) use page::page;
pub(crate) use run::RunReport;
pub(crate) use trace::Trace;
pub(crate) use why::Question;
