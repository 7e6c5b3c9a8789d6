//! Says which lanes each copy-like opcode moves, and where to. The analyses, the passes and the interpreter all use it.
//!
//! If a source is wider than its slot, its low lanes are moved. If it is narrower, it fills the low lanes of the slot
//! and leaves the others undefined. A subregister index is always taken literally.
//!
//! For example, this moves lane 0 of `%0` to lane 0 of `%2`, and lane 0 of `%1` to lane 1:
//!
//! ```text
//! %2:vgpr_32 = REG_SEQUENCE %0:vgpr_16, %subreg.lo16, %1:sreg_32, %subreg.hi16
//! ```

use crate::ir::{InstRef, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Bank, Features, Flags, LaneMask, PhysReg, Role, SubReg, modifier, op};

/// A COPY, PHI, REG_SEQUENCE, INSERT_SUBREG, EXTRACT_SUBREG, SUBREG_TO_REG or IMPLICIT_DEF.
///
/// Lanes of the result that no move fills, and that are not [`LaneTransfer::zeroed`], are undefined.
#[derive(Clone, Copy)]
pub(crate) struct LaneTransfer<'f> {
    inst: InstRef<'f>,
    pub result: RegOperand,
}

/// The lanes that one source gives to the result. Lane numbers count from the start of the whole register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaneMove {
    /// The source's position among the operands.
    pub index: usize,
    pub source: RegOperand,
    /// The first lane of the source that moves, and the lane of the result that it lands in.
    pub from: u32,
    pub to: u32,
    /// How many lanes the source offers and how many its slot holds. They are equal in width-exact MIR.
    pub source_lanes: u32,
    pub slot_lanes: u32,
    /// The lanes of the result that this source fills.
    pub filled: LaneMask,
    /// Whether the copy converts between a one-bit value (`vreg_1` or SCC) and an ordinary register. Every lane of the
    /// result then depends on the whole source.
    pub converts: bool,
}

impl LaneMove {
    /// The lanes of the result that come from these lanes of the source.
    pub fn forward(&self, source: LaneMask) -> LaneMask {
        match self.converts {
            true if source.overlaps(self.offered()) => self.filled,
            true => LaneMask::NONE,
            false => source.moved_down(self.from).moved_up(self.to) & self.filled,
        }
    }

    /// The lanes of the source that these lanes of the result come from.
    pub fn backward(&self, result: LaneMask) -> LaneMask {
        match self.converts {
            true if result.overlaps(self.filled) => self.offered(),
            true => LaneMask::NONE,
            false => (result & self.filled).moved_down(self.to).moved_up(self.from),
        }
    }

    fn offered(&self) -> LaneMask {
        LaneMask::low(self.source_lanes).moved_up(self.from)
    }
}

impl<'f> LaneTransfer<'f> {
    pub fn of(inst: InstRef<'f>) -> Option<Self> {
        Some(Self { inst, result: inst.is(Flags::COPY_LIKE).then(|| inst.result())?? })
    }

    /// The transfer and its move, if operand `index` of `inst` is the source of one.
    #[inline]
    pub fn with_source(inst: InstRef<'f>, index: usize) -> Option<(Self, LaneMove)> {
        let transfer = Self::of(inst)?;
        Some((transfer, transfer.move_from(index)?))
    }

    /// One move for each source, in operand order. A PHI performs one of its moves, and any other opcode performs all.
    pub fn moves(self) -> impl Iterator<Item = LaneMove> + use<'f> {
        (1..self.inst.operands().len()).filter_map(move |index| self.move_from(index))
    }

    /// The move of operand `index`, or `None` if that is not a source. An implicit operand is not one.
    #[inline(always)]
    pub fn move_from(self, index: usize) -> Option<LaneMove> {
        let operands = self.inst.operands();
        let source = operands[index].reg().filter(|source| source.is_use() && !source.is(RegFlags::IMPLICIT))?;
        let index_at = |at: usize| operands.get(at).copied().and_then(Operand::sub_reg);
        let whole = SubReg::WHOLE;
        Some(match (self.inst.opcode(), index) {
            (op::COPY | op::PHI | op::IMPLICIT_DEF, _) => self.step(index, source, whole, whole, None),
            (op::EXTRACT_SUBREG, _) => self.step(index, source, index_at(2)?, whole, None),
            (op::INSERT_SUBREG, 1) => self.step(index, source, whole, whole, index_at(3)),
            _ => self.step(index, source, whole, index_at(index + 1)?, None),
        })
    }

    /// Builds the move of `part` of the source into `slot` of the result. It leaves out the `hole`, which another
    /// source fills.
    #[inline(always)]
    fn step(self, index: usize, source: RegOperand, part: SubReg, slot: SubReg, hole: Option<SubReg>) -> LaneMove {
        let func = self.inst.func;
        let (offered, result_lanes) = (func.lanes(source), func.lanes(self.result));
        let source_lanes = part.lanes_of(offered).min(offered.saturating_sub(part.offset()));
        let slot_lanes = slot.lanes_of(result_lanes);
        let converts = self.is_one_bit(source.reg) != self.is_one_bit(self.result.reg);
        let moved =
            LaneMask::low(if converts { slot_lanes } else { source_lanes.min(slot_lanes) }).moved_up(slot.offset());
        let kept = !hole.map_or(LaneMask::NONE, |hole| hole.mask_of(result_lanes)) & LaneMask::low(result_lanes);
        let base = self.result.sub.offset();
        LaneMove {
            index,
            source,
            from: source.sub.offset() + part.offset(),
            to: base + slot.offset(),
            source_lanes,
            slot_lanes,
            filled: (moved & kept).moved_up(base),
            converts,
        }
    }

    /// The lanes that SUBREG_TO_REG promises to be zero: all outside its slot.
    #[inline]
    pub fn zeroed(self) -> LaneMask {
        if self.inst.opcode() != op::SUBREG_TO_REG {
            return LaneMask::NONE;
        }
        let (lanes, slot) =
            (self.inst.func.lanes(self.result), self.inst.operands().get(3).and_then(|slot| slot.sub_reg()));
        (LaneMask::low(lanes) & !slot.unwrap_or_default().mask_of(lanes)).moved_up(self.result.sub.offset())
    }

    fn is_one_bit(self, reg: Reg) -> bool {
        reg == Reg::Physical(PhysReg::SCC) || self.inst.func.bank(reg) == Bank::Boolean
    }
}

/// The lanes of its register that operand `index` reads. `inst` must not be a [`LaneTransfer`] with that operand as a
/// source.
///
/// A 16-bit operand that names a wider register reads its lowest lane, unless a modifier selects the high half.
#[inline]
pub(crate) fn lanes_read(inst: InstRef, index: usize) -> LaneMask {
    let Some(operand) = inst.operands()[index].reg() else { return LaneMask::NONE };
    let named = inst.func.lane_mask(operand);
    let Some(spec) = inst.is(Flags::HALF_OPERANDS).then(|| inst.spec(index)).flatten() else { return named };
    let selects_high =
        || Role::SOURCES.iter().any(|&(role, mods)| role == spec.role && inst.field(mods) & modifier::OP_SEL != 0);
    match spec.class(inst.func.target.wave) {
        Some(class) if class.lanes() == 1 && inst.func.target.chip.has(Features::TRUE16) && !selects_high() => {
            LaneMask::lane(operand.sub.offset())
        }
        _ => named,
    }
}
