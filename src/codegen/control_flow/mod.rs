//! Divergent control flow as EXEC code.

use crate::ir::Function;
use crate::source::{Diagnostic, Kind};

/// Replaces `SI_IF` and its kin with EXEC code. Runs last before register allocation.
pub(crate) fn lower(func: &mut Function) -> Result<(), Diagnostic> {
    Err(func.diagnostic(Kind::Unsupported, "control flow is not lowered yet"))
}

/// Shortens the EXEC code and the branches. Runs straight after register allocation.
pub(crate) fn tighten(_func: &mut Function) {}
