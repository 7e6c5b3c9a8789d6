//! Describes a hazard as a state machine that watches instructions go by.

use smallvec::SmallVec;

use crate::codegen::dataflow::InFlight;
use crate::ir::InstRef;
use crate::target::{Dependency, InstDesc, PhysReg, Target};

/// A sequence of instructions that goes wrong, as a machine that follows it one instruction at a time.
pub(super) struct Hazard {
    pub affects: fn(Target) -> bool,
    /// A function without such an opcode is safe.
    pub needs: fn(&InstDesc) -> bool,
    /// Adds the risks that an instruction begins.
    pub begin: fn(InstRef, &mut Risks),
    /// Adds what a risk becomes after an instruction, if anything.
    pub advance: fn(Risk, InstRef, &mut Risks),
    /// What must come before an instruction that would complete the sequence.
    pub cure: fn(Risk, InstRef) -> Option<Cure>,
}

/// A hazard's sequence, seen in part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Risk {
    pub reg: PhysReg,
    pub stage: Stage,
    /// The VALU instructions since, and the transcendental ones among them.
    pub valus: u8,
    pub transcendentals: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Begun,
    ExecWritten,
    /// With the second VGPR.
    BothWritten(PhysReg),
    MaskOverwritten(Dependency),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cure {
    Await(Dependency),
    Nop,
    /// Any VALU instruction but `V_NOP`. Moving a register to itself is one.
    Touch(PhysReg),
}

#[derive(Clone, Default)]
pub(super) struct Risks(pub SmallVec<[Risk; 8]>);

impl Risks {
    pub fn begin(&mut self, reg: PhysReg) {
        self.add_once(Risk { reg, stage: Stage::Begun, valus: 0, transcendentals: 0 });
    }

    pub fn add(&mut self, risk: Risk) {
        self.0.push(risk);
    }

    /// Returns whether `risk` is new.
    fn add_once(&mut self, risk: Risk) -> bool {
        let is_new = !self.0.contains(&risk);
        self.0.extend(is_new.then_some(risk));
        is_new
    }
}

impl InFlight for Risks {
    fn absorb(&mut self, other: &Self) -> bool {
        other.0.iter().filter(|&&risk| self.add_once(risk)).count() > 0
    }
}
