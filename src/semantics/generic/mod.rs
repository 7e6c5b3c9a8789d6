//! LLVM's target-independent operations, and the intrinsics that work on one thread's values.
//!
//! The IR interpreter and GlobalISel's generic MIR both compute with these. A caller finds an [`Op`] by its name, gives
//! it types and flags once with [`Operation::new`], and then evaluates it for all the threads of a wave:
//!
//! ```text
//! let add = Operation::new(Op::of_instruction("add")?, InstFlags::NSW, &[i32, i32], &[i32])?;
//! add.eval(&environment, &[a, b], sum)?;
//! ```
//!
//! A value is a run of *columns*, each with one [`Element`] for each thread. A scalar of up to 64 bits is one column.
//! A wider integer has one for each 64 bits, lowest first, and a vector has those of its elements in order. Column `c`
//! of thread `t` is at `c * threads + t`.

mod columns;
mod element;
mod float;
mod formula;
mod freedom;
mod instruction;
mod integer;
mod names;
mod op;
mod operation;
#[cfg(test)]
mod tests;
mod wide;

pub(crate) use columns::Environment;
pub(crate) use element::{Element, ElementType, ValueType};
pub(crate) use formula::Term;
pub(crate) use names::is_type;
pub(crate) use op::{Arithmetic, FpOp, IntegerOp, Op, Sign, SignOp};
pub(crate) use operation::Operation;
