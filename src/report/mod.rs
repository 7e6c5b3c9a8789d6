//! Formats results as text, JSON, SARIF and HTML. The verdicts themselves come from other modules.

mod blame;
mod effects;
mod equiv;
mod evidence;
mod findings;
mod hunt;
mod lanes;
mod location;
mod page;
mod run;
mod sarif;
mod suite;
mod trace;
mod values;
mod why;

pub(crate) use blame::BlameReport;
pub(crate) use equiv::EquivReport;
pub(crate) use findings::{CheckReport, FunctionReport};
pub(crate) use hunt::{HuntReport, issue_text};
pub(crate) use lanes::LaneReport;
pub(crate) use page::page;
pub(crate) use run::RunReport;
pub(crate) use suite::{SuiteReport, SuiteRun};
pub(crate) use trace::Trace;
pub(crate) use why::Question;
