//! A toolkit for the register lanes of LLVM's AMDGPU machine IR.

#![allow(dead_code, unused_imports)]

// Each module imports only from those listed before it.
mod source;

mod target;

mod ir;

mod syntax;

mod analysis;

mod verify;

mod passes;

mod interp;

mod validate;

mod codegen;

mod report;

mod api;

#[doc(hidden)]
pub mod cli;

pub use api::{CompileOptions, Equivalence};
pub use ir::Module;
pub use passes::Pass;
pub use source::{Diagnostic, Kind};
pub use syntax::TargetOptions;
