//! Which values can differ between the active threads of a wave. It is a property of values, not of
//! classes: a VGPR may be uniform, and before the copy fixer a virtual SGPR may be divergent.
//!
//! Divergence starts at what is each thread's own, such as an incoming VGPR or private memory. It
//! spreads through operands, into PHIs where threads meet again, and to what is read after a loop
//! that threads leave at different times. The answer errs towards divergent.

mod divergence;
mod solver;
#[cfg(test)]
mod tests;

pub(crate) use divergence::Uniformity;
