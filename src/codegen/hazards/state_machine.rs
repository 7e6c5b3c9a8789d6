//! Describes a hazard as a state machine that watches instructions go by.

use smallvec::SmallVec;

use crate::codegen::dataflow::DataflowState;
use crate::ir::{Function, InstRef};
use crate::target::{Dependency, Flags, PhysReg, Target};

/// A sequence of instructions that the hardware gets wrong.
pub(super) struct Hazard {
    pub affects: fn(Target) -> bool,
    /// Whether the function has an instruction that the sequence must contain, given the flags of all its instructions.
    pub needs: fn(&Function, Flags) -> bool,
    /// Adds a partial match if the instruction can start the sequence.
    pub begin: fn(InstRef, &mut PartialMatches),
    /// Adds what a partial match becomes after the instruction. It adds nothing if the danger has passed.
    pub advance: fn(PartialMatch, InstRef, &mut PartialMatches),
    /// What to insert before the instruction, if it would complete the sequence.
    pub fix: fn(PartialMatch, InstRef) -> Option<Fix>,
}

/// The start of a hazard's sequence, as seen on some path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PartialMatch {
    pub reg: PhysReg,
    pub progress: Progress,
    /// How many VALU instructions have run since, and how many of those were transcendental.
    pub valus: u8,
    pub transcendentals: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Begun,
    ExecWritten,
    /// A second VGPR, this one, has been written after EXEC.
    BothWritten(PhysReg),
    MaskOverwritten(Dependency),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fix {
    Await(Dependency),
    Nop,
    /// Move this register to itself. Any VALU instruction other than `V_NOP` would do.
    Touch(PhysReg),
}

#[derive(Clone, Default)]
pub(super) struct PartialMatches(pub SmallVec<[PartialMatch; 8]>);

impl PartialMatches {
    pub fn begin(&mut self, reg: PhysReg) {
        self.add_once(PartialMatch { reg, progress: Progress::Begun, valus: 0, transcendentals: 0 });
    }

    pub fn add(&mut self, partial: PartialMatch) {
        self.0.push(partial);
    }

    fn add_once(&mut self, partial: PartialMatch) {
        if !self.0.contains(&partial) {
            self.0.push(partial);
        }
    }
}

impl DataflowState for PartialMatches {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.0.len();
        other.0.iter().for_each(|&partial| self.add_once(partial));
        self.0.len() > before
    }
}
