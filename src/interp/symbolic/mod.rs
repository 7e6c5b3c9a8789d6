//! Symbolic execution of BEFORE and then of AFTER, for one thread that stands for all. This is what MIR and LLVM IR share.
//!
//! The thread's ids, its arguments and memory are inputs of a circuit, so every value is a formula that is true of each
//! thread of each launch. Other threads appear only where they can affect this one: in whether a mask is empty, in what a
//! cross-thread instruction gives, and in what memory holds after a barrier or an atomic access. Each of those is an
//! uninterpreted function. That is all that they can do if threads do not race.
//!
//! The result is a list of [`Obligation`]s. If no input violates any of them, AFTER refines BEFORE.
//!
//! | File | Its job |
//! |---|---|
//! | `launch`, `addresses` | The inputs, which the two sides share |
//! | `trace` | What one side does that others can observe |
//! | `execution` | The state of the whole comparison, with its facts and obligations |
//! | `memory`, `unroll` | Accesses and synchronization; the order of blocks, and the bound on loops |
//! | `refinement` | Compares the two traces |
//! | `counterexample` | Turns a solver's model into an input for the interpreter |

mod addresses;
mod counterexample;
mod execution;
mod launch;
mod memory;
mod refinement;
mod trace;
mod unroll;

pub(crate) use counterexample::Template;
pub(super) use execution::{Attempt, Setup};
pub(crate) use execution::{Execution, Limits, Obligation, Unprovable};
pub(super) use launch::Launch;
pub(super) use memory::{Pointer, Request};
pub(super) use trace::{ReturnedLane, Synchronization};
pub(super) use unroll::{Walker, walk};
