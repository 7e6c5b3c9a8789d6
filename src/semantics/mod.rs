//! The semantics of each ALU and atomic operation, written once and generic over the type of value.
//!
//! A value type implements [`BitVector`] and [`Value`]. There are four:
//!
//! - [`Word`] tracks which of its bits are undefined. It is the reference.
//! - [`Defined`] is a plain number. The interpreter uses it whenever an instruction reads no undefined bit.
//! - `analysis::terms` has one that records the operations, so that the analyses see an instruction as an expression.
//! - `symbolic` has one whose bits are the nodes of a circuit, for proofs. It is also a [`Formula`].
//!
//! `table` maps an opcode to an operation and its types. [`Alu`] adds the modifiers of one instruction, and evaluates
//! it for a whole batch of threads. [`generic`] has the operations of LLVM IR and of GlobalISel, and
//! [`TupleOp`] those that are too wide for an [`Alu`].

mod alu;
mod argument;
mod atomic;
mod batch;
mod bit_vector;
mod defined;
mod float;
mod format;
pub(crate) mod generic;
mod integer;
mod meaning;
mod minifloat;
mod mode;
mod nondeterminism;
mod ports;
mod reduction;
mod sdwa;
mod table;
#[cfg(test)]
pub(crate) mod tests;
mod tuple;
mod types;
mod word;

pub(crate) use alu::{Alu, Placement, Rules, Workspace, evaluate};
pub(crate) use argument::Inputs;
pub(crate) use atomic::{apply_atomic, atomic_identity};
pub(crate) use batch::{Batch, MAX_THREADS};
pub(crate) use bit_vector::{BitVector, Count, IntType, low_bits};
pub(crate) use defined::Defined;
pub(crate) use float::{FloatFunction, Formula, Value};
pub(crate) use format::{Format, Rounding};
pub(crate) use integer::Carries;
pub(crate) use meaning::Input;
pub(crate) use mode::Mode;
pub(crate) use nondeterminism::Nondeterminism;
pub(crate) use ports::FlagPort;
pub(crate) use reduction::Reduction;
pub(crate) use table::{is_bitwise, is_move};
pub(crate) use tuple::{IntrinsicArgument, IntrinsicCall, Transposition, TupleOp, TupleOperands};
pub(crate) use word::Word;
