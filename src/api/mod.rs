//! The library's public API. Later releases must keep each item, so there are few.

mod check;
mod compile;
mod lanes;
mod llvm_ir;
mod module;
mod run;
mod validate;

pub use compile::CompileOptions;
pub use lanes::RegisterLanes;
pub use llvm_ir::check_llvm_ir;
pub use validate::Equivalence;
pub(crate) use validate::run_passes_validated;
