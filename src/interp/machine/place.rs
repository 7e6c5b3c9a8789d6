//! The locations of values. Physical and virtual registers share one numbering of lanes.

use std::ops::Range;

use crate::interp::LaneId;
use crate::interp::state::ADDRESSABLE_VGPRS_END;
use crate::semantics::Word;
use crate::target::{File, PhysReg};

const FIRST_AGPR: usize = File::AGPR.get(0).lane_range().start;
/// The lanes of all physical registers. The AGPRs come straight after the VGPRs that any chip here can name.
pub(super) const PHYSICAL_LANES: u32 = (ADDRESSABLE_VGPRS_END + PhysReg::LANE_SPACE - FIRST_AGPR) as u32;

/// A range of consecutive lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub first: u32,
    pub lanes: u32,
    /// Each thread has its own value, as in a VGPR, and only active threads write it.
    pub per_thread: bool,
}

impl Place {
    /// An empty place. A write to it is discarded.
    pub const NOWHERE: Self = Self { first: 0, lanes: 0, per_thread: false };

    /// A register that the interpreter lacks, such as `$vgpr256`, is [`Self::NOWHERE`]. An instruction that names one is
    /// decoded as unsupported.
    pub const fn physical(reg: PhysReg) -> Self {
        let Range { start, end } = reg.lane_range();
        let first = match start {
            FIRST_AGPR.. => start - FIRST_AGPR + ADDRESSABLE_VGPRS_END,
            _ if end > ADDRESSABLE_VGPRS_END => return Self::NOWHERE,
            _ => start,
        };
        Self { first: first as u32, lanes: reg.lanes(), per_thread: reg.is_vector() }
    }

    /// The `lanes` lanes from `offset` on, cut short at the end of this place.
    pub fn slice(self, offset: u32, lanes: u32) -> Self {
        let offset = offset.min(self.lanes);
        Self { first: self.first + offset, lanes: lanes.min(self.lanes - offset), ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.first as usize..(self.first + self.lanes) as usize
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first.max(other.first) < (self.first + self.lanes).min(other.first + other.lanes)
    }

    pub fn lane_ids(self) -> impl Iterator<Item = LaneId> {
        (self.first..self.first + self.lanes).map(move |index| LaneId { index, is_per_thread: self.per_thread })
    }

    pub fn each_lane(self) -> impl Iterator<Item = Self> {
        (0..self.lanes).map(move |lane| self.slice(lane, 1))
    }
}

/// What an operand reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Register(Place),
    Constant(Word),
}

impl Source {
    pub const UNDEFINED: Self = Self::Constant(Word::UNDEFINED);
    pub const ZERO: Self = Self::Constant(Word::ZERO);

    pub fn slice(self, offset: u32, lanes: u32) -> Self {
        match self {
            Self::Register(place) => Self::Register(place.slice(offset, lanes)),
            Self::Constant(word) if offset < 4 => {
                Self::Constant((word >> (16 * offset)).only_low(16 * lanes.min(4 - offset)))
            }
            Self::Constant(_) => Self::UNDEFINED,
        }
    }

    pub fn is_per_thread(self) -> bool {
        matches!(self, Self::Register(place) if place.per_thread)
    }
}

impl From<Place> for Source {
    fn from(place: Place) -> Self {
        Self::Register(place)
    }
}
