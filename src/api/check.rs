//! Finding lane faults in a [`Module`].

use rayon::prelude::*;

use crate::ir::Module;
use crate::source::Diagnostic;
use crate::verify;

impl Module {
    /// The findings of `mirlane check`, function by function. Each has the code that the command prints.
    ///
    /// A function that could not be checked in full has one of [`Kind::Unsupported`](crate::Kind::Unsupported).
    pub fn check(&self) -> Vec<Diagnostic> {
        let findings = self.functions.par_iter().flat_map_iter(|func| {
            verify::check(func, None).into_iter().map(move |finding| finding.to_diagnostic(func))
        });
        findings.collect()
    }

    /// Confirms that each source of a copy-like instruction has the width of its slot, as the copy
    /// fixer guarantees. A `vgpr_16 = COPY` may read a whole SGPR.
    ///
    /// # Errors
    /// The first source that does not.
    pub fn check_width_exact(&self) -> Result<(), Diagnostic> {
        let first = self.functions.iter().find_map(|func| Some(verify::first_inexact_width(func)?.to_diagnostic(func)));
        first.map_or(Ok(()), Err)
    }
}
