//! The claims that the checker follows: a place, and the value that it must hold.

use rustc_hash::FxHashMap;

use super::if_else::Arm;
use crate::ir::{Block, Function, Inst, Reg, RegOperand, VReg};
use crate::target::PhysReg;

/// One lane of the input's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Value {
    Virtual(VReg, u32),
    /// What the input has in this lane of a physical register.
    Physical(PhysReg),
    Constant(u16),
}

impl Value {
    pub fn is_vector(self, func: &Function) -> bool {
        match self {
            Self::Virtual(vreg, _) => func.class(vreg).is_vgpr(),
            Self::Physical(reg) => reg.is_vector(),
            Self::Constant(_) => false,
        }
    }

    /// Lane `lane` of the operand.
    pub fn of(operand: RegOperand, lane: u32) -> Self {
        match operand.reg {
            Reg::Virtual(vreg) => Self::Virtual(vreg, operand.sub.offset() + lane),
            Reg::Physical(reg) => Self::Physical(reg.slice(lane, 1)),
        }
    }
}

/// One lane of the allocated function's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Cell {
    Register(PhysReg),
    Stack { object: u32, lane: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Place {
    /// An SGPR, or a vector cell in the threads that the input has active.
    Whole(Cell),
    /// A vector cell in this one thread, active or not.
    Thread(Cell, u32),
    Constant(u16),
    /// What was there is gone. That is right only for a value that proves to be undefined.
    Lost,
}

impl Place {
    pub fn of(reg: PhysReg, lane: u32) -> Self {
        Self::Whole(Cell::Register(reg.slice(lane, 1)))
    }

    pub fn register(self) -> Option<PhysReg> {
        match self {
            Self::Whole(Cell::Register(reg)) | Self::Thread(Cell::Register(reg), _) => Some(reg),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub value: Value,
    pub place: Place,
    /// The instruction that raised the need.
    pub reader: Inst,
    /// For a place that is lost, the instruction that lost it.
    pub culprit: Option<Inst>,
    /// Between two arms, the one whose threads have the need, unless all have.
    pub arm: Option<Arm>,
}

/// By a PHI's result, its block and a predecessor, the input on that edge.
pub(super) type PhiInputs = FxHashMap<(VReg, Block, Block), RegOperand>;

pub(super) fn phi_inputs(func: &Function) -> PhiInputs {
    let mut inputs = PhiInputs::default();
    for &block in &func.layout {
        for (phi, result) in func.phis(block).filter_map(|phi| Some((phi, phi.result()?.virtual_reg()?))) {
            inputs.extend(phi.incoming().map(|(_, input, from)| ((result, block, from), input)));
        }
    }
    inputs
}

impl Need {
    pub fn new(value: Value, place: Place, reader: Inst) -> Self {
        Self { value, place, reader, culprit: None, arm: None }
    }

    pub fn lose(&mut self, culprit: Inst) {
        (self.place, self.culprit) = (Place::Lost, self.culprit.or(Some(culprit)));
    }

    /// This need at the start of `to`, as it stands at the end of `from`. `None` if anything would do.
    pub fn across_edge(self, from: Block, to: Block, phi_inputs: &PhiInputs) -> Option<Self> {
        let Value::Virtual(vreg, lane) = self.value else { return Some(self) };
        match phi_inputs.get(&(vreg, to, from)) {
            Some(&input) => input.reads().then(|| Self { value: Value::of(input, lane), ..self }),
            None => Some(self),
        }
    }
}
