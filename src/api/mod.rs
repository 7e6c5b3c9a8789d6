//! The library's public API. Later releases must keep each item, so there are few.

mod check;
mod compile;
mod lanes;
mod module;
mod run;
mod validate;

pub use compile::CompileOptions;
pub use lanes::RegisterLanes;
pub use validate::Equivalence;
pub(crate) use validate::run_passes_validated;
