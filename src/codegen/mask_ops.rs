//! The scalar opcodes that compute thread masks, for either wave size.

use crate::ir::{NewInst, Operand};
use crate::target::{Isa, Opcode, PhysReg, Wave, op};

/// The scalar opcodes at the width of a thread mask.
pub(super) struct MaskOps {
    pub mov: Opcode,
    pub and: Opcode,
    pub and_not: Opcode,
    pub or: Opcode,
    pub or_not: Opcode,
    pub select: Opcode,
    pub differs: Opcode,
    pub whole_quads: Opcode,
}

impl MaskOps {
    const NARROW: Self = Self {
        mov: op::S_MOV_B32,
        and: op::S_AND_B32,
        and_not: op::S_ANDN2_B32,
        or: op::S_OR_B32,
        or_not: op::S_ORN2_B32,
        select: op::S_CSELECT_B32,
        differs: op::S_CMP_LG_U32,
        whole_quads: op::S_WQM_B32,
    };
    const WIDE: Self = Self {
        mov: op::S_MOV_B64,
        and: op::S_AND_B64,
        and_not: op::S_ANDN2_B64,
        or: op::S_OR_B64,
        or_not: op::S_ORN2_B64,
        select: op::S_CSELECT_B64,
        differs: op::S_CMP_LG_U64,
        whole_quads: op::S_WQM_B64,
    };

    pub fn of(wave: Wave) -> &'static Self {
        wave.pick(&Self::NARROW, &Self::WIDE)
    }

    /// The opcodes for a register of `lanes` 16-bit lanes, whatever the wave size.
    pub fn of_width(lanes: u32) -> &'static Self {
        if lanes > 2 { &Self::WIDE } else { &Self::NARROW }
    }

    /// An instruction that activates all threads, and whose result is the EXEC from before.
    pub fn enable_all(isa: &'static Isa, wave: Wave) -> NewInst {
        let opcode = wave.pick(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64);
        NewInst::alu(isa, opcode, [Operand::Imm(-1)]).clobbering(PhysReg::SCC)
    }

    pub fn set_exec(isa: &'static Isa, wave: Wave, mask: impl Into<Operand>) -> NewInst {
        NewInst::alu(isa, Self::of(wave).mov, [mask.into()]).defining(wave.exec())
    }

    /// An instruction that gives all ones if SCC is set, and zero otherwise.
    pub fn scc_to_mask(&self, isa: &'static Isa) -> NewInst {
        NewInst::alu(isa, self.select, [Operand::Imm(-1), Operand::Imm(0)])
    }

    /// An instruction that sets SCC if any bit of `mask` is set.
    pub fn test(&self, isa: &'static Isa, mask: impl Into<Operand>) -> NewInst {
        NewInst::alu(isa, self.differs, [mask.into(), Operand::Imm(0)])
    }
}
