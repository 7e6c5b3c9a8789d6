//! Symbolic values, and the solvers that answer questions about them.
//!
//! A value is a row of [`Bit`]s, each a node of one hash-consed Boolean circuit. Slicing, joining, masking and extending
//! only rearrange the row, and an adder or a multiplier has the same low bits at every width. So two instruction
//! sequences that compute alike mostly give the very same nodes, and need no solver.
//!
//! | File | Its job |
//! |---|---|
//! | `circuit` | The nodes, and the budget for making them |
//! | `arithmetic` | Adders, multipliers and comparators |
//! | `word` | Values with undefined bits, on which `semantics` evaluates instructions |
//! | `uninterpreted` | Float arithmetic and other functions of which only equal arguments are known to give equal results |
//! | `guard`, `guarded` | Path conditions in a canonical form, and locations whose contents depend on them |
//! | `sat`, `smt` | The embedded solver, and SMT-LIB for another |
//! | `sweep` | Replaces a value of AFTER by one of BEFORE that is proved equal |
//!
//! `semantics` makes constants and combines values without any context, so the circuit belongs to the thread. Everything
//! here must happen inside [`scope`], and no [`Bit`] or [`Guard`] means anything after it.

mod arithmetic;
mod circuit;
mod guard;
mod guarded;
mod sat;
mod smt;
mod sweep;
#[cfg(test)]
mod tests;
mod uninterpreted;
mod word;

pub(crate) use arithmetic::{add, equal};
pub(crate) use circuit::{Bit, failure, spend, work_left};
pub(crate) use guard::Guard;
pub(crate) use guarded::{Cases, Guarded, merge};
pub(crate) use sat::{Answer, Model, Solver};
pub(crate) use smt::{ask, to_smt_lib};
pub(crate) use sweep::Sweeper;
pub(crate) use uninterpreted::{Varies, correct_floats, uninterpreted};
pub(crate) use word::{SymBits, SymWord};

/// Calls `work` with an empty circuit, which may take `budget` units of work to build. One unit is about one gate.
pub(crate) fn scope<T>(budget: u64, work: impl FnOnce() -> T) -> T {
    let reset = |budget| {
        circuit::reset(budget);
        guard::reset();
        uninterpreted::reset();
    };
    reset(budget);
    let result = work();
    reset(0);
    result
}
