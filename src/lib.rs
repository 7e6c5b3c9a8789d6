//! A toolkit for the register lanes of LLVM's AMDGPU machine IR (MIR).
//!
//! All work goes through [`Module`]: parse it, [analyse](Module::lanes) it, [check](Module::check) it,
//! [transform](Module::run_passes) it, [execute](Module::run) it, [compare](Module::equiv) it with another,
//! [compile](Module::compile) it, and print it with `Display`. Whatever goes wrong is a [`Diagnostic`], which
//! [`miette`] can render.
//!
//! ```
//! use mirlane::{CompileOptions, Equivalence, Module, Pass, TargetOptions};
//!
//! let text = "
//! name: square
//! tracksRegLiveness: true
//! body: |
//!   bb.0:
//!     liveins: $vgpr0
//!     %0:sreg_32 = COPY $vgpr0
//!     %1:sreg_32 = S_MUL_I32 %0, %0
//!     $vgpr0 = COPY %1
//!     SI_RETURN implicit $vgpr0
//! ";
//! let selected = Module::parse("square.mir", text, &TargetOptions::default())?;
//! assert!(selected.check().is_empty());
//!
//! // Each thread has its own value, so the multiply moves to the VALU.
//! let mut fixed = selected.clone();
//! fixed.run_passes(Pass::DEFAULT)?;
//! assert!(fixed.to_string().contains("%1:vgpr_32 = V_MUL_LO_U32_e64 %0, %0"));
//! assert!(matches!(selected.equiv(&fixed, 0)[0].1, Equivalence::Agreed));
//!
//! let assembly = fixed.compile(&CompileOptions::default())?;
//! assert!(assembly.contains("v_mul_lo_u32 v0, v0, v0"));
//! # Ok::<(), Vec<mirlane::Diagnostic>>(())
//! ```

// Each module imports only from those listed before it.
mod entity;

mod graph;

mod source;

mod target;

mod llvm_ir;

mod ir;

mod semantics;

mod syntax;

mod analysis;

mod verify;

mod passes;

mod symbolic;

mod interp;

mod validate;

mod codegen;

mod blame;

mod hunt;

mod report;

mod api;

#[doc(hidden)]
pub mod cli;

pub use api::{CompileOptions, Equivalence, RegisterLanes, check_llvm_ir};
pub use ir::Module;
pub use passes::Pass;
pub use source::{Diagnostic, Kind};
pub use syntax::TargetOptions;

/// Entry points for the fuzz targets. They are no part of the library's interface.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::llvm_ir::fuzzing::read_whole_module;
    pub use crate::syntax::differential::assert_parsers_agree;
    pub use crate::target::table_file::read_table;

    /// Reads the RUN lines of a test, and mutates its functions as `hunt --corpus` does.
    pub fn read_as_test(text: &str) {
        crate::blame::run_lines(text);
        let mut corpus = crate::hunt::Corpus::default();
        _ = crate::source::Source::new("fuzz.ll", text.to_owned()).map(|source| corpus.add(source));
        corpus.mutant(&mut fastrand::Rng::with_seed(text.len() as u64));
    }
}
