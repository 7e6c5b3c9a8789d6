//! A function as flat steps.

use compact_str::CompactString;

use super::ops::Op;
use super::registers::Columns;
use crate::entity::IdVec;
use crate::interp::BlockWork;
use crate::llvm_ir::BlockId;

/// Which threads take part in a step. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    #[default]
    Active,
    WholeQuads,
    WholeWave,
}

pub(super) struct Step {
    pub op: Op,
    /// The number of its instruction in the routine's listing.
    pub inst: usize,
    pub block: BlockId,
    pub scope: Scope,
    pub enters_block: bool,
    /// It helps to compute a result that is not dead code.
    pub is_useful: bool,
    /// Set on the step after which the instruction is done.
    pub completes: Option<Box<Defined>>,
}

/// The value that an instruction defines. It has no columns if there is none.
#[derive(Default)]
pub(super) struct Defined {
    pub name: CompactString,
    pub columns: Columns,
}

#[derive(Default)]
pub(super) struct Code {
    /// Its position in `Linked::routines`.
    pub routine: usize,
    pub steps: Vec<Step>,
    /// The first and the last step of each block that a run can reach.
    pub extents: IdVec<BlockId, [usize; 2]>,
    pub work: Vec<BlockWork>,
}
