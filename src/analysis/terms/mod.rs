//! Each dword of each SSA register as an expression, whatever instructions and copies spell it.
//!
//! A [`Term`] is a 32-bit value of one thread. Copies vanish, fused instructions come apart, and
//! scalar, vector, packed and 16-bit forms look alike. A 16-bit value is the low half of a term whose
//! high half nothing reads.
//!
//! ```text
//! %1 = V_BFE_I32 %0, 8, 8             Field(%0, bits 8..16, signed)
//! %2 = V_LSHL_ADD_U32 %1, 2, %0       Add(ShiftLeft(Field(...), 2), %0)
//! ```
//! Equal expressions are not merged. So each [`Holder`] that is reached from an instruction's terms
//! dominates that instruction, and still has the same value there.

mod alu;
mod builder;
mod expression;
mod lower;
mod term;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use term::{Field, Holder, Node, Operator, Term, Terms, Wide};
