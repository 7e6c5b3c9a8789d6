//! Uniformity analysis: finds the values that can differ between the active threads of a wave.
//!
//! Uniformity belongs to values, not to register classes. A VGPR may be uniform, and before the copy fixer a virtual
//! SGPR may be divergent.
//!
//! Divergence starts at sources such as an incoming VGPR or a load from private memory. It spreads in three ways: from
//! operands to results, into the PHIs where divergent paths join, and to uses after a loop that threads leave in
//! different iterations. When in doubt, the analysis says divergent.

mod divergence;
mod solver;
#[cfg(test)]
mod tests;

pub(crate) use divergence::Uniformity;
