//! The claims that the allocation checker must prove: that a location holds a value.

use rustc_hash::FxHashMap;

use super::if_else::Arm;
use crate::ir::{Block, Function, Inst, Reg, RegOperand, VReg};
use crate::target::PhysReg;

/// The value of one lane in the function before allocation.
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

/// One lane of storage in the allocated function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Cell {
    Register(PhysReg),
    Stack { object: u32, lane: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Location {
    /// An SGPR, or a vector cell in all threads that are active in the input.
    Whole(Cell),
    /// A vector cell in this one thread, active or not.
    Thread(Cell, u32),
    Constant(u16),
    /// The value has been overwritten. That is an error unless the value turns out to be undefined.
    Lost,
}

impl Location {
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
    pub location: Location,
    /// The instruction that raised the need.
    pub reader: Inst,
    /// If the location is [`Location::Lost`], the instruction that overwrote it.
    pub culprit: Option<Inst>,
    /// In a flow block, the arm whose threads have this need. `None` if all threads have it.
    pub arm: Option<Arm>,
}

/// The input of each PHI on each edge. The key is the PHI's result, its block, and the predecessor.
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
    pub fn new(value: Value, location: Location, reader: Inst) -> Self {
        Self { value, location, reader, culprit: None, arm: None }
    }

    pub fn lose(&mut self, culprit: Inst) {
        (self.location, self.culprit) = (Location::Lost, self.culprit.or(Some(culprit)));
    }

    /// Carries this need from the start of `to` back to the end of `from`. `None` if a PHI makes the value undefined
    /// there.
    pub fn across_edge(self, from: Block, to: Block, phi_inputs: &PhiInputs) -> Option<Self> {
        let Value::Virtual(vreg, lane) = self.value else { return Some(self) };
        match phi_inputs.get(&(vreg, to, from)) {
            Some(&input) => input.reads().then(|| Self { value: Value::of(input, lane), ..self }),
            None => Some(self),
        }
    }
}
