//! Lets the back end, which is written for the newest release of LLVM, take the MIR of other releases.

use crate::ir::{Convention, Function, InstRef};
use crate::source::Diagnostic;
use crate::target::{Isa, Target};
use crate::verify;

/// Gives `func` the newest release's descriptors, unless it would then mean something else: its callers may expect
/// other registers to be saved, and inline assembly numbers the classes as its release does.
pub(super) fn adopt_newest(func: &mut Function) -> Result<(), Diagnostic> {
    let (own, newest) = (func.isa(), Isa::DEFAULT);
    if own == newest || own.generation != newest.generation {
        return Ok(());
    }
    let keeps_convention = func.convention() != Convention::Callable || own.callee_saved.is_like(&newest.callee_saved);
    if !keeps_convention || func.all_insts().any(InstRef::is_inline_asm) {
        return Ok(());
    }
    func.set_target(Target { isa: newest, ..func.target });
    verify::structure(func).into_iter().next().map_or(Ok(()), Err)
}
