//! Graphs over integer ids, for the control flow of both LLVM IR and MIR.

mod dominators;
mod lists;

pub(crate) use dominators::DominatorTree;
pub(crate) use lists::Lists;
