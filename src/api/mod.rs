//! The library's public face. Each item here is promised to later releases, so there are few.

mod check;
mod compile;
mod lanes;
mod module;
mod run;
mod validate;

pub use compile::CompileOptions;
pub use lanes::RegisterLanes;
pub use validate::Equivalence;
